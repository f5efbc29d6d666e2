//! What a pointer's 64 bits mean: the number of an allocation, above an offset into it.

/// The bits of the offset.
pub const OFFSET_BITS: u32 = 40;

/// Lower numbers are not used, so that no address of the host's is taken for a device's.
pub const LOWEST: u32 = 256;
/// The module's [constants](crate::Module::constants).
pub const CONSTANTS: u32 = LOWEST + 1;
/// Functions, whose addresses are only ever compared.
pub const FUNCTIONS: u32 = LOWEST + 2;
/// A group's shared memory.
pub const SHARED: u32 = LOWEST + 3;
/// The first number that a driver gives to device memory.
pub const FIRST_GLOBAL: u32 = LOWEST + 4;
/// The number of a kernel's first private array. A driver's numbers stay below it.
pub const FIRST_PRIVATE: u32 = 1 << 23;

/// The address of a byte of an allocation.
pub fn join(allocation: u32, offset: u64) -> u64 {
    (u64::from(allocation) << OFFSET_BITS).wrapping_add(offset)
}

/// An address's allocation and offset.
pub fn split(address: u64) -> (u32, u64) {
    (
        (address >> OFFSET_BITS) as u32,
        address & ((1 << OFFSET_BITS) - 1),
    )
}
