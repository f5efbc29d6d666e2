//! `cudaDeviceProp`, which is the device's attributes in one struct.

use self::Field::{Int, Old, Size, Zeros};
use crate::call::{Pointer, Result};

const BYTES: usize = if cfg!(cuda_12) { 1032 } else { 1008 };
const NAME_BYTES: usize = 256;
/// After the name come two ids and a mask.
const TOTAL_MEMORY: usize = 288;

/// Each but the last has the number of its `cudaDeviceAttr`.
#[derive(Clone, Copy)]
enum Field {
    Int(i32),
    Size(i32),
    /// An `int` that CUDA 13 has dropped.
    Old(i32),
    /// So many `int`s.
    Zeros(usize),
}

/// The fields that follow the total memory. Those after them are zero.
#[rustfmt::skip]
const FIELDS: &[Field] = &[
    // The limits of a launch.
    Size(8), Int(12), Int(10), Size(11), Int(1), Int(2), Int(3), Int(4), Int(5), Int(6), Int(7), Old(13), Size(9),
    // The version, alignments and the kind of card.
    Int(75), Int(76), Size(14), Size(51), Old(15), Int(16), Old(17), Int(18), Int(19), Old(20),
    // Textures and surfaces.
    Old(69), Zeros(39), Size(30),
    // The bus and the memory.
    Int(31), Int(32), Int(33), Int(34), Int(50), Int(35), Int(40), Int(41), Old(36), Int(37), Int(38), Int(108),
    // A processor.
    Int(39), Int(78), Int(79), Int(80), Size(81), Int(82),
    // Managed memory and cooperative launches.
    Int(83), Int(84), Int(85), Int(86), Old(87), Int(88), Int(89), Int(90), Int(91), Int(95), Old(96),
    Size(97), Int(100), Int(101), Int(106), Int(109), Size(111),
    // Registered memory and pools.
    Int(99), Int(112), Int(113), Int(114), Int(115),
];

fn properties(device: i32) -> Result<[u8; BYTES]> {
    let (mut bytes, mut end) = ([0u8; BYTES], TOTAL_MEMORY + 8);
    cu!(cuDeviceGetName(
        bytes.as_mut_ptr(),
        NAME_BYTES as i32,
        device
    ))?;
    cu!(cuDeviceGetUuid_v2(bytes[NAME_BYTES..].as_mut_ptr(), device))?;
    cu!(cuDeviceTotalMem_v2(
        bytes[TOTAL_MEMORY..].as_mut_ptr(),
        device
    ))?;
    for &field in FIELDS {
        let (size, attribute) = match field {
            Old(_) if !cfg!(cuda_12) => continue,
            Zeros(count) => {
                end += 4 * count;
                continue;
            }
            Int(attribute) | Old(attribute) => (4, attribute),
            Size(attribute) => (8, attribute),
        };
        let start = end.next_multiple_of(size);
        // The driver writes an `int`, which is the low half of a size.
        cu!(cuDeviceGetAttribute(
            bytes[start..].as_mut_ptr(),
            attribute,
            device
        ))?;
        end = start + size;
    }
    Ok(bytes)
}

api! {
    fn cudaGetDeviceProperties[not(cuda_12)] | cudaGetDeviceProperties_v2[cuda_12](result: Pointer<[u8; BYTES]>, device: i32) {
        result.put(properties(device)?)
    }
}
