//! Checks loops that could come to what only the host can do: they run anywhere until an item gets there.

use std::cell::Cell;
use std::hint::black_box;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use outrigger::Device;

use crate::support::{Outcome, only_on_processor, same};

thread_local!(static CALLS: Cell<u32> = const { Cell::new(0) });

/// MinGW's thread-locals are calls of Windows.
const THREAD_LOCAL: &str = match cfg!(all(windows, target_env = "gnu")) {
    true => "LocalKey<",
    false => "CALLS`",
};

/// The name of an instruction that no device has.
#[cfg(target_arch = "x86_64")]
const CLOCK: &str = "rdtsc";
#[cfg(target_arch = "aarch64")]
const CLOCK: &str = "cntvct_el0";

#[cfg(target_arch = "x86_64")]
fn clock() -> u64 {
    // SAFETY: it has no effect.
    unsafe { std::arch::x86_64::_rdtsc() }
}

#[cfg(target_arch = "aarch64")]
fn clock() -> u64 {
    let ticks;
    // SAFETY: it has no effect.
    unsafe { std::arch::asm!("mrs {}, cntvct_el0", out(reg) ticks) };
    ticks
}

fn host_work(dev: &Device, kind: usize) -> bool {
    match kind {
        // SAFETY: it takes nothing.
        1 => (unsafe { libc::getpid() }) > 0,
        2 => CALLS.replace(CALLS.get() + 1) < u32::MAX,
        3 => dev
            .reduce(0..4, 0, |i| i, |a, b| a + b)
            .is_ok_and(|sum| sum == 6),
        4 => clock() > 0,
        _ => false,
    }
}

pub fn check(dev: &Device) -> Outcome {
    let causes = ["", "getpid`", THREAD_LOCAL, "an item is one thread", CLOCK];
    for (kind, cause) in causes.into_iter().enumerate().map(black_box) {
        let work = |i| i == 2 && host_work(dev, kind);
        let results = dev.map(0..4, work);

        // No effect is lost or repeated, though the kernel of `cpu` could get only so far.
        let (mut items, calls) = ([10; 4], AtomicU32::new(0));
        let changed = dev.for_each(&mut items, |i, item| {
            calls.fetch_add(1, Relaxed);
            *item += 1;
            *item += u32::from(work(i));
        });
        let changed = changed.map(|()| (items, calls.into_inner()));
        if kind == 0 {
            same("results", &results?, &[false; 4])?;
            same("effects", &[changed?], &[([11; 4], 4)])?;
            continue;
        }
        only_on_processor(
            dev,
            "results",
            results,
            vec![false, false, true, false],
            &["item 2", cause],
        )?;
        only_on_processor(
            dev,
            "effects",
            changed,
            ([11, 11, 12, 11], 4),
            &["item 2", cause],
        )?;
    }
    Ok(())
}
