//! The `opencl` devices.

mod api;
mod compiler;
mod queue;

use std::ptr::null_mut;

use outrigger_abi::manifest::Target;

use self::api::{Functions, Handle, info, text};
use self::compiler::Compiler;
use self::queue::Queue;
use super::{Capacity, adapter, best_first};
use crate::Limits;
use crate::driver::{Adapter, Rank};

const PLATFORM_NAME: u32 = 0x902;
const ALL_DEVICES: u64 = 0xffff_ffff;

/// The values of `cl_device_info` in use.
#[derive(Clone, Copy)]
enum Property {
    Type = 0x1000,
    ComputeUnits = 0x1002,
    GroupSize = 0x1004,
    ItemSizes = 0x1005,
    LargestAllocation = 0x1010,
    SingleConfig = 0x101b,
    Memory = 0x101f,
    LocalMemory = 0x1023,
    IsLittleEndian = 0x1026,
    HasCompiler = 0x1028,
    Name = 0x102b,
    Version = 0x102f,
    Extensions = 0x1030,
    HasUnifiedMemory = 0x1035,
}

pub fn list() -> Result<Vec<Adapter>, String> {
    let (functions, mut adapters) = (Functions::load()?, Vec::new());
    // SAFETY: here and below, `handles` passes an array with its length.
    let list = |room, found, count| unsafe { (functions.clGetPlatformIDs)(room, found, count) };
    for platform in handles(list) {
        // SAFETY: see above.
        let devices = handles(|room, found, count| unsafe {
            (functions.clGetDeviceIDs)(platform, ALL_DEVICES, room, found, count)
        });
        adapters.extend(
            devices
                .into_iter()
                .filter_map(|device| describe(functions, platform, device)),
        );
    }
    Ok(best_first(adapters))
}

/// What a `clGet*IDs` function lists. Having none is one of its errors.
fn handles(query: impl Fn(u32, *mut Handle, *mut u32) -> i32) -> Vec<Handle> {
    let mut count = 0;
    query(0, null_mut(), &mut count);
    let mut found = vec![Handle::NULL; count as usize];
    if count != 0 && query(count, found.as_mut_ptr(), null_mut()) == 0 {
        found
    } else {
        Vec::new()
    }
}

/// `None` for a device that cannot run our kernels.
fn describe(functions: &'static Functions, platform: Handle, device: Handle) -> Option<Adapter> {
    const CPU: u64 = 1 << 1;
    const GPU: u64 = 1 << 2;
    const ROUNDS_DIVISION: u64 = 1 << 7;
    /// Subnormals, infinities, rounding to nearest, `fma`, and exact division and square roots.
    const IEEE: u64 = 0b10_0111 | ROUNDS_DIVISION;
    let bytes = |property: Property| {
        // SAFETY: here and below, `info` passes a buffer with its length.
        info(|room, answer, length| unsafe {
            (functions.clGetDeviceInfo)(device, property as u32, room, answer, length)
        })
    };
    let number = |property| {
        bytes(property)
            .into_iter()
            .take(8)
            .rev()
            .fold(0, |number, byte| number << 8 | u64::from(byte))
    };
    if number(Property::IsLittleEndian) == 0 || number(Property::HasCompiler) == 0 {
        return None;
    }
    // SAFETY: see above.
    let vendor = text(&info(|room, answer, length| unsafe {
        (functions.clGetPlatformInfo)(platform, PLATFORM_NAME, room, answer, length)
    }));
    let (extensions, floats) = (
        text(&bytes(Property::Extensions)),
        number(Property::SingleConfig),
    );
    let has = |extension| extensions.split(' ').any(|own| own == extension);
    // NVIDIA's compiler adds a few bytes to each kernel's local memory, and then holds it to the stated size.
    let taken = if has("cl_nv_compiler_options") {
        128
    } else {
        0
    };
    let limits = Limits {
        memory: Some(number(Property::Memory)),
        processors: number(Property::ComputeUnits) as usize,
        shared_memory: number(Property::LocalMemory)
            .saturating_sub(taken)
            .min(1 << 30) as u32,
        f64: has("cl_khr_fp64"),
        atomics_64: has("cl_khr_int64_base_atomics") && has("cl_khr_int64_extended_atomics"),
        exact_rounding: floats & IEEE == IEEE,
    };
    let capacity = Capacity {
        bindings: 32,
        page_bits: outrigger_ir::address::OFFSET_BITS,
        allocation: number(Property::LargestAllocation)
            .min(1 << outrigger_ir::address::OFFSET_BITS),
        // OpenCL states no limit. This is the least that a GPU's hardware has.
        groups: 65_535,
        threads: number(Property::GroupSize)
            .min(number(Property::ItemSizes))
            .clamp(1, 1 << 16) as u32,
        binds_twice: false,
        has_fences: true,
        is_processor: number(Property::Type) & GPU == 0,
        is_llvmpipe: false,
    };
    let rank = match number(Property::HasUnifiedMemory) {
        _ if capacity.is_processor => Rank::Emulated,
        0 => Rank::DiscreteGpu,
        _ => Rank::IntegratedGpu,
    };
    let compiler = Compiler {
        version: Compiler::major_version(&text(&bytes(Property::Version))),
        rounds_division: floats & ROUNDS_DIVISION != 0,
        is_coherent: number(Property::Type) & CPU != 0,
        mistakes_barriers: capacity.is_processor && vendor == "Portable Computing Language",
    };
    let description = format!("{} ({vendor})", text(&bytes(Property::Name)));
    Some(adapter(
        Target::OpenCl,
        description,
        rank,
        limits,
        capacity,
        move || Queue::open(functions, platform, device, compiler),
    ))
}
