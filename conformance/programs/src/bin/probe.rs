//! `probe TASK`: tries the corners of `std` and of the language.

use std::hint::black_box;
use std::io::{self, IsTerminal};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::mpsc;
use std::time::{Duration, Instant, SystemTime};
use std::{env, net, process, thread};

struct Ring(u8, &'static Ring);
static FIRST: Ring = Ring(1, &SECOND);
static SECOND: Ring = Ring(2, &FIRST);

#[repr(C, packed)]
struct Packed(u8, &'static str);
static PACKED: Packed = Packed(3, "packed");

#[repr(align(4096))]
struct Page(#[expect(dead_code)] u8);

static CONSTRUCTED: AtomicU32 = AtomicU32::new(0);
#[used]
#[unsafe(link_section = ".init_array")]
static CONSTRUCTOR: extern "C" fn() = {
    extern "C" fn construct() {
        CONSTRUCTED.store(7, Relaxed);
    }
    construct
};

unsafe extern "C" {
    safe fn rand() -> i32;
}

#[derive(Clone, Copy)]
#[repr(C)]
struct Large([u64; 5]);

extern "C" fn change(mut large: Large) -> u64 {
    black_box(&mut large).0[4] += 1;
    large.0[4]
}

fn main() {
    match env::args().nth(1).unwrap_or_default().as_str() {
        "portable" => portable(),
        "unsupported" => {
            let kind =
                |result: io::Result<()>| println!("{:?}", result.map_err(|error| error.kind()));
            kind(thread::Builder::new().spawn(|| ()).map(drop));
            kind(net::TcpListener::bind("127.0.0.1:0").map(drop));
            kind(process::Command::new("true").status().map(drop));
            kind(process::Command::new("true").output().map(drop));
        }
        "c" => println!("{}", rand()),
        "wait" => thread::park(),
        "frames" => println!("{}", frames::<{ 1 << 20 }>(black_box(100))),
        "recursion" => println!("{}", frames::<1>(1 << 20)),
        "memory" => println!("{}", black_box(vec![1u8; 8 << 20]).len()),
        _ => env::vars_os().for_each(|variable| println!("{variable:?}")),
    }
}

/// What is the same on the host.
fn portable() {
    let (ring, packed, page) = (black_box(&FIRST), black_box(&PACKED), Page(0));
    println!("{} {} {}", ring.1.0, ring.1.1.0, CONSTRUCTED.load(Relaxed));
    println!(
        "{} {} {}",
        packed.0,
        { packed.1 },
        (&raw const *black_box(&page)).addr() % 4096
    );
    let (large, change) = black_box((Large([4; 5]), change as extern "C" fn(Large) -> u64));
    println!(
        "{} {} {}",
        frames::<100>(5000),
        change(large),
        change(large)
    );

    let (start, (_sender, receiver)) = (Instant::now(), mpsc::channel::<()>());
    thread::sleep(Duration::from_millis(20));
    println!("{:?}", receiver.recv_timeout(Duration::from_millis(20)));
    let years = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs() / (365 * 24 * 3600);
    println!("{} {years}", start.elapsed() >= Duration::from_millis(40));

    // SAFETY: there is one thread.
    unsafe {
        env::set_var("ADDED", "é");
        env::remove_var("WORDS");
    }
    println!("{:?} {:?}", env::var("ADDED"), env::var("WORDS"));
    println!(
        "{:?} {}",
        env::current_exe().unwrap().file_name(),
        io::stdout().is_terminal()
    );

    let result: usize;
    // SAFETY: this is `getpid`, as crates that go round the C library make it.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        std::arch::asm!("syscall", inout("rax") 39usize => result, out("rcx") _, out("r11") _, options(nostack));
        #[cfg(target_arch = "aarch64")]
        std::arch::asm!("svc 0", in("x8") 172usize, lateout("x0") result, options(nostack));
    };
    println!("{}", result == process::id() as usize);
}

#[inline(never)]
fn frames<const BYTES: usize>(depth: usize) -> usize {
    let mut frame = std::mem::MaybeUninit::<[u8; BYTES]>::uninit();
    // With a constant index, the optimiser would keep that byte alone.
    let byte = frame.as_mut_ptr().cast::<u8>().wrapping_add(depth % BYTES);
    // SAFETY: it lies in the array.
    unsafe { byte.write_volatile(1) };
    let below = if depth == 0 {
        0
    } else {
        frames::<BYTES>(depth - 1)
    };
    // SAFETY: it was written above.
    below + usize::from(unsafe { byte.read_volatile() })
}
