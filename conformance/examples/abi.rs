//! The kernel ABI in both directions. It exports 45 kernels, each of which asserts that its arguments are the samples.
//! Run with an image of their CUDA C++ twins, it passes the samples to those.
#![allow(
    non_snake_case,
    non_camel_case_types,
    reason = "the names are the twins'"
)]

use std::any::TypeId;

use outrigger::{Call, Device, Error, ErrorKind, Module, Thread};

macro_rules! structs {
    ($($name:ident($($repr:meta)?) { $($field:ident: $ty:ty),* })*) => {$(
        #[derive(Clone, Copy, PartialEq)]
        #[repr(C $(, $repr)?)]
        struct $name { $($field: $ty),* }
    )*};
}

structs! {
    S_u8() { f0: u8 }
    S_u8_u8() { f0: u8, f1: u8 }
    S_u8_u16() { f0: u8, f1: u16 }
    S_u8_u8_u32() { f0: u8, f1: u8, f2: u32 }
    S_f32x2() { f0: f32, f1: f32 }
    S_f32x3() { f0: f32, f1: f32, f2: f32 }
    S_u64_u8() { f0: u64, f1: u8 }
    S_u8a5() { a: [u8; 5] }
    S_align32(align(32)) { f0: u32 }
    S_empty() {}
    S_nested() { f0: u8, f1: S_u8_u16, f2: S_u64_u8 }
    S_ptr_len() { f0: *mut f32, f1: u64 }
    S_u8_i128() { f0: u8, f1: i128 }
    S_align16(align(16)) { f0: f32 }
    S_align64(align(64)) { f0: u32 }
    S_packed(packed) { a: u8, b: u32 }
}

#[derive(Clone, Copy)]
#[repr(C)]
union U_mixed {
    f0: u8,
    f1: u32,
    f2: f64,
}

impl PartialEq for U_mixed {
    fn eq(&self, other: &Self) -> bool {
        // SAFETY: a sample fills all of it.
        unsafe { self.f2 == other.f2 }
    }
}

/// The value for a kernel's parameter. No two of its bytes are equal, and they have the sign bit. `caller.cpp` has this too.
fn sample<T: Copy + 'static>(parameter: u8) -> T {
    let is_bool = TypeId::of::<T>() == TypeId::of::<bool>();
    read(&std::array::from_fn::<u8, 64, _>(|index| {
        if is_bool {
            1
        } else {
            0x81 + 8 * parameter + index as u8
        }
    }))
}

fn read<T: Copy>(bytes: &[u8]) -> T {
    // SAFETY: the slice is long enough, and the bytes are those of a sample.
    unsafe {
        bytes[..size_of::<T>()]
            .as_ptr()
            .cast::<T>()
            .read_unaligned()
    }
}

fn run(call: Call, threads: u32) -> Result<(), Error> {
    // SAFETY: the twins write only to their own variable, and `read_seen` a byte for each thread.
    unsafe { call.launch([1; 3], [threads, 1, 1]) }
}

macro_rules! kernels {
    ($($name:ident($($parameter:ident: $ty:ty),*))*) => {
        $(outrigger::export! {
            fn $name(_thread: Thread, $($parameter: $ty),*) {
                let mut numbers = 0..;
                $(assert!($parameter == sample::<$ty>(numbers.next().unwrap()), "an argument is not its sample");)*
            }
        })*

        fn call_twins(dev: &Device, twins: &Module) -> Result<(), Error> {
            let mut seen = dev.buffer(256, 0u8)?;
            $(
                let (mut numbers, call) = (0.., twins.call(stringify!($name)));
                $(let $parameter = sample::<$ty>(numbers.next().unwrap());)*
                run(call $(.value($parameter))*, 1)?;
                run(twins.call("read_seen").buffer_mut(&mut seen), 256)?;
                let mut bytes = seen.to_vec()?;
                $(assert!(read::<$ty>(bytes.drain(..size_of::<$ty>().max(1)).as_slice()) == $parameter, stringify!($name));)*
            )*
            Ok(())
        }
    };
}

kernels! {
    k_u8(a0: u8)
    k_i8(a0: i8)
    k_u16(a0: u16)
    k_i16(a0: i16)
    k_u32(a0: u32)
    k_i32(a0: i32)
    k_u64(a0: u64)
    k_i64(a0: i64)
    k_i128(a0: i128)
    k_u128(a0: u128)
    k_bool(a0: bool)
    k_f32(a0: f32)
    k_f64(a0: f64)
    k_ptr(a0: *mut f32)
    k_S_u8(a0: S_u8)
    k_S_u8_u8(a0: S_u8_u8)
    k_S_u8_u16(a0: S_u8_u16)
    k_S_u8_u8_u32(a0: S_u8_u8_u32)
    k_S_f32x2(a0: S_f32x2)
    k_S_f32x3(a0: S_f32x3)
    k_S_u64_u8(a0: S_u64_u8)
    k_S_u8a5(a0: S_u8a5)
    k_S_align32(a0: S_align32)
    k_S_empty(a0: S_empty)
    k_S_nested(a0: S_nested)
    k_U_mixed(a0: U_mixed)
    k_S_ptr_len(a0: S_ptr_len)
    k_S_u8_i128(a0: S_u8_i128)
    k_S_align16(a0: S_align16)
    k_S_align64(a0: S_align64)
    k_S_packed(a0: S_packed)
    k_mix0(a0: u8, a1: u16, a2: u32, a3: u64)
    k_mix1(a0: u8, a1: u64, a2: u8, a3: f32)
    k_mix2(a0: bool, a1: i8, a2: i16, a3: f64, a4: *mut f32)
    k_mix3(a0: u8, a1: S_u8, a2: S_u8_u8, a3: S_u8a5, a4: S_u8_u16)
    k_mix4(a0: u8, a1: i128, a2: u8)
    k_mix5(a0: S_f32x3, a1: f64, a2: S_u64_u8, a3: u8)
    k_mix6(a0: u8, a1: S_align32, a2: u8)
    k_mix7(a0: u32, a1: S_empty, a2: u32)
    k_mix8(a0: u8, a1: S_empty, a2: u8)
    k_mix9(a0: u16, a1: S_nested, a2: U_mixed, a3: bool)
    k_mix10(a0: i32, a1: *mut f32, a2: *mut f32, a3: *mut f32)
    k_mix11(a0: u8, a1: S_packed, a2: u16)
    k_mix12(a0: u8, a1: S_align16, a2: u8)
    k_mix13(a0: u8, a1: S_align64, a2: u8)
}

/// Its fields are in rustc's order, and not in this one.
#[derive(Clone, Copy)]
struct Line {
    flip: bool,
    slope: f64,
    offset: (u8, f32),
}

/// Types that only Rust has, or that C has no name for.
#[allow(dead_code, reason = "only the header needs it")]
struct Odd<'a> {
    class: Option<u16>,
    next: Option<&'a Odd<'a>>,
    previous: *const Odd<'a>,
    rows: *mut [[i16; 3]; 2],
    text: &'a str,
    order: std::cmp::Ordering,
    unit: (),
    aligned: [u128; 0],
    counters: &'a [std::sync::atomic::AtomicU32],
}

outrigger::export! {
    fn odd(_thread: Thread, _odd: Odd, _kernel: [u16; 3], _unit: (), _none: [u32; 0], r#new: char) {
        assert_ne!(r#new, 'x');
    }
}

outrigger::export! {
    /// # Safety
    ///
    /// `out` must have an item for each thread of the launch.
    unsafe fn transform(thread: Thread, line: Line, x: &[f32], out: *mut f64) {
        let [column, row, _] = thread.global();
        let index = row * (thread.grid_size[0] * thread.block_size[0]) as usize + column;
        let value = line.slope * f64::from(x[index].exp2()) + f64::from(line.offset.0) + f64::from(line.offset.1); // panics
        // SAFETY: the item is this thread's.
        unsafe { out.add(index).write(if line.flip { -value } else { value }) };
    }
}

fn mismatches_are_errors(dev: &Device, twins: &Module) -> Result<(), Error> {
    let elsewhere = Device::named("host")?.buffer(1, 0f32)?;
    let check = |call, kind, text: &str| {
        let error = run(call, 1).unwrap_err();
        assert!(
            error.kind() == kind && error.to_string().contains(text),
            "{error:?}"
        );
    };
    let shape = ErrorKind::Shape;
    check(
        twins.call("k_u8").value(1u32),
        shape,
        "parameter 0 (`k_u8_param_0`) is an 8-bit integer, but its argument is a 32-bit",
    );
    check(
        twins.call("k_f32").value(1),
        shape,
        "is a 32-bit float, but its argument is a 32-bit integer",
    );
    check(
        twins.call("k_S_align16").value([0f32; 4]),
        shape,
        "aligned to 16, but its argument is 16 bytes aligned to 4",
    );
    check(
        twins.call("k_mix8").value(1u8).value(2u8),
        shape,
        "parameter 2 (`k_mix8_param_2`)",
    );
    check(
        twins.call("k_u8").value(1u8).value(2u8),
        shape,
        "argument 1",
    );
    check(
        twins.call("k_ptr").buffer(&[0f32]),
        ErrorKind::WrongDevice,
        "argument 0",
    );
    check(
        twins.call("k_ptr").buffer(&elsewhere),
        ErrorKind::WrongDevice,
        "argument 0",
    );
    check(twins.call("k_u9"), ErrorKind::Unsupported, "`k_S_align16`");
    check(
        twins.call("k_u8").value(1u8).shared_bytes(1 << 30),
        ErrorKind::Driver,
        "dynamic shared memory",
    );
    run(
        twins
            .call("k_S_ptr_len")
            .slice(&dev.buffer(1, 0f32)?)
            .shared_bytes(100 << 10),
        1,
    )
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let dev = Device::open()?;
    let twins = dev.load(std::fs::read(
        std::env::args().nth(1).ok_or("name the twins' image")?,
    )?)?;
    call_twins(&dev, &twins)?;
    Ok(mismatches_are_errors(&dev, &twins)?)
}
