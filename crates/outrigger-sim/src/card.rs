//! The card that the simulator stands for: the limits of compute capability 9.0, with few processors.

pub const NAME: &str = "Outrigger PTX simulator";
pub const ARCHITECTURE: u32 = 90;
pub const DRIVER_VERSION: i32 = 13_000;
pub const NEWEST_PTX_MAJOR: u32 = 9;
pub const MEMORY: u64 = 16 << 30;

pub const PROCESSORS: u32 = 16;
pub const THREADS_PER_PROCESSOR: u32 = 2048;
pub const BLOCKS_PER_PROCESSOR: u32 = 32;
pub const SHARED_PER_PROCESSOR: u32 = 228 << 10;

pub const MAX_THREADS: u32 = 1024;
pub const MAX_BLOCK: [u32; 3] = [1024, 1024, 64];
pub const MAX_GRID: [u32; 3] = [i32::MAX as u32, 65_535, 65_535];
pub const DEFAULT_SHARED: u32 = 48 << 10;
pub const MAX_SHARED: u32 = 227 << 10;
/// What each block has besides, for cooperative groups.
pub const RESERVED_SHARED: u32 = 1024;
pub const MAX_CONSTANT: u64 = 64 << 10;
pub const MAX_LOCAL: u32 = 512 << 10;
pub const BARRIERS: usize = 16;

/// Where parameters start in the constant bank. It decides the offsets of those aligned to more than 16 bytes.
pub const PARAMETER_BANK: u32 = 0x210;

/// How many bytes of parameters a kernel may have.
pub fn max_parameters(ptx_version: (u32, u32)) -> u32 {
    if ptx_version >= (8, 1) { 32_764 } else { 4352 }
}

/// How many blocks of this shape one processor holds at once.
pub fn blocks_per_processor(threads: u32, shared: u64) -> u32 {
    let by_threads = THREADS_PER_PROCESSOR / threads.clamp(1, 1 << 20).next_multiple_of(32);
    let by_shared = u64::from(SHARED_PER_PROCESSOR) / shared.saturating_add(RESERVED_SHARED.into());
    BLOCKS_PER_PROCESSOR.min(by_threads).min(by_shared as u32)
}
