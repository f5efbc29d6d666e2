//! Copies. Each becomes the driver's description of one in three dimensions.

use crate::call::{Pointer, Result, Word, fail};
use crate::device::require_device;
use crate::errors::{INVALID_DIRECTION, INVALID_PITCH, INVALID_VALUE};
use crate::registry::variable;

/// `CUmemorytype`
const HOST: u32 = 1;
const DEVICE: u32 = 2;
const ARRAY: u32 = 3;
const UNIFIED: u32 = 4;

/// The source's and the target's, for each `cudaMemcpyKind`.
const DIRECTIONS: [[u32; 2]; 5] = [
    [HOST, HOST],
    [HOST, DEVICE],
    [DEVICE, HOST],
    [DEVICE, DEVICE],
    [UNIFIED, UNIFIED],
];
const WITHIN_DEVICE: u32 = 3;

/// `cudaExtent` or `cudaPos`
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Volume(pub [usize; 3]);

/// `cudaPitchedPtr`
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Pitched {
    pub address: Word,
    pub pitch: usize,
    pub width: usize,
    pub height: usize,
}

#[derive(Clone, Copy, Default)]
#[repr(C)]
struct Side {
    array: Word,
    origin: Volume,
    memory: Pitched,
}

/// `cudaMemcpy3DParms`
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Copy3D {
    from: Side,
    to: Side,
    extent: Volume,
    kind: u32,
}

/// `cudaMemcpy3DPeerParms`
#[repr(C)]
struct PeerCopy {
    from: Side,
    from_device: i32,
    to: Side,
    to_device: i32,
    extent: Volume,
}

#[derive(Clone, Copy, Default)]
#[repr(C)]
struct DriverSide {
    origin: Volume,
    level: usize,
    memory_type: u32,
    host: Word,
    device: Word,
    array: Word,
    reserved: Word,
    pitch: usize,
    height: usize,
}

/// `CUDA_MEMCPY3D`
#[derive(Default)]
#[repr(C)]
pub struct DriverCopy {
    sides: [DriverSide; 2],
    extent: Volume,
}

impl Copy3D {
    fn rows([to, from]: [(Word, usize); 2], width: usize, height: usize, kind: u32) -> Self {
        let side = |(address, pitch)| Side {
            memory: Pitched {
                address,
                pitch,
                width,
                height,
            },
            ..Side::default()
        };
        Self {
            from: side(from),
            to: side(to),
            extent: Volume([width, height, 1]),
            kind,
        }
    }

    pub fn linear(to: Word, from: Word, size: usize, kind: u32) -> Self {
        Self::rows([(to, size), (from, size)], size, 1, kind)
    }

    pub fn to_symbol(key: Word, from: Word, size: usize, offset: usize, kind: u32) -> Result<Self> {
        Ok(Self::linear(
            in_variable(key, size, offset, kind, 1)?,
            from,
            size,
            kind,
        ))
    }

    pub fn from_symbol(to: Word, key: Word, size: usize, offset: usize, kind: u32) -> Result<Self> {
        Ok(Self::linear(
            to,
            in_variable(key, size, offset, kind, 0)?,
            size,
            kind,
        ))
    }

    pub fn for_driver(&self) -> Result<DriverCopy> {
        let Some(types) = DIRECTIONS.get(self.kind as usize) else {
            return fail(
                INVALID_DIRECTION,
                &format!("there is no direction {}", self.kind),
            );
        };
        let [width, rows, layers] = self.extent.0;
        if rows.max(layers) > 1
            && self.from.memory.pitch.min(self.to.memory.pitch) < width
            && self.from.array | self.to.array == 0
        {
            return fail(INVALID_PITCH, "a pitch is less than the width");
        }
        let side = |Side {
                        array,
                        origin,
                        memory,
                    },
                    memory_type| DriverSide {
            origin,
            memory_type: if array == 0 { memory_type } else { ARRAY },
            host: memory.address,
            device: memory.address,
            pitch: memory.pitch,
            height: memory.height,
            ..DriverSide::default()
        };
        Ok(DriverCopy {
            sides: [side(self.from, types[0]), side(self.to, types[1])],
            extent: self.extent,
        })
    }

    pub fn of_driver(copy: &DriverCopy) -> Self {
        let [from, to] = copy.sides.map(|side| {
            let address = if side.memory_type == HOST {
                side.host
            } else {
                side.device
            };
            let memory = Pitched {
                address,
                pitch: side.pitch,
                width: copy.extent.0[0],
                height: side.height,
            };
            Side {
                array: 0,
                origin: side.origin,
                memory,
            }
        });
        let types = copy.sides.map(|side| side.memory_type);
        let kind = DIRECTIONS
            .iter()
            .position(|known| *known == types)
            .unwrap_or(DIRECTIONS.len() - 1);
        Self {
            from,
            to,
            extent: copy.extent,
            kind: kind as u32,
        }
    }

    fn now(&self) -> Result {
        cu!(cuMemcpy3D_v2(&self.for_driver()?))
    }

    fn in_stream(&self, stream: Word) -> Result {
        cu!(cuMemcpy3DAsync_v2(&self.for_driver()?, stream))
    }
}

/// The address of some bytes of a variable, which is the source (0) or the target (1).
fn in_variable(key: Word, size: usize, offset: usize, kind: u32, side: usize) -> Result<Word> {
    let (address, length) = variable(key)?;
    if DIRECTIONS
        .get(kind as usize)
        .is_none_or(|types| types[side] == HOST)
    {
        return fail(
            INVALID_DIRECTION,
            "the direction does not have the variable on the device",
        );
    }
    if offset.saturating_add(size) > length {
        return fail(
            INVALID_VALUE,
            &format!(
                "{size} bytes from byte {offset} run past the end of a {length}-byte variable"
            ),
        );
    }
    Ok(address + offset)
}

fn between_peers(
    PeerCopy {
        from,
        from_device,
        to,
        to_device,
        extent,
    }: PeerCopy,
) -> Result<Copy3D> {
    require_device(from_device | to_device)?;
    Ok(Copy3D {
        from,
        to,
        extent,
        kind: WITHIN_DEVICE,
    })
}

api! {
    fn cudaMemcpy(to: Word, from: Word, size: usize, kind: u32) {
        Copy3D::linear(to, from, size, kind).now()
    }

    fn cudaMemcpyAsync(to: Word, from: Word, size: usize, kind: u32, stream: Word) {
        Copy3D::linear(to, from, size, kind).in_stream(stream)
    }

    fn cudaMemcpy2D(to: Word, to_pitch: usize, from: Word, from_pitch: usize, width: usize, rows: usize, kind: u32) {
        Copy3D::rows([(to, to_pitch), (from, from_pitch)], width, rows, kind).now()
    }

    fn cudaMemcpy2DAsync(to: Word, to_pitch: usize, from: Word, from_pitch: usize, width: usize, rows: usize, kind: u32, stream: Word) {
        Copy3D::rows([(to, to_pitch), (from, from_pitch)], width, rows, kind).in_stream(stream)
    }

    fn cudaMemcpy3D(copy: Pointer<Copy3D>) {
        copy.get()?.now()
    }

    fn cudaMemcpy3DAsync(copy: Pointer<Copy3D>, stream: Word) {
        copy.get()?.in_stream(stream)
    }

    fn cudaMemcpyToSymbol(key: Word, from: Word, size: usize, offset: usize, kind: u32) {
        Copy3D::to_symbol(key, from, size, offset, kind)?.now()
    }

    fn cudaMemcpyToSymbolAsync(key: Word, from: Word, size: usize, offset: usize, kind: u32, stream: Word) {
        Copy3D::to_symbol(key, from, size, offset, kind)?.in_stream(stream)
    }

    fn cudaMemcpyFromSymbol(to: Word, key: Word, size: usize, offset: usize, kind: u32) {
        Copy3D::from_symbol(to, key, size, offset, kind)?.now()
    }

    fn cudaMemcpyFromSymbolAsync(to: Word, key: Word, size: usize, offset: usize, kind: u32, stream: Word) {
        Copy3D::from_symbol(to, key, size, offset, kind)?.in_stream(stream)
    }

    fn cudaMemcpyPeer(to: Word, to_device: i32, from: Word, from_device: i32, size: usize) {
        require_device(to_device | from_device)?;
        Copy3D::linear(to, from, size, WITHIN_DEVICE).now()
    }

    fn cudaMemcpyPeerAsync(to: Word, to_device: i32, from: Word, from_device: i32, size: usize, stream: Word) {
        require_device(to_device | from_device)?;
        Copy3D::linear(to, from, size, WITHIN_DEVICE).in_stream(stream)
    }

    fn cudaMemcpy3DPeer(copy: Pointer<PeerCopy>) {
        between_peers(copy.get()?)?.now()
    }

    fn cudaMemcpy3DPeerAsync(copy: Pointer<PeerCopy>, stream: Word) {
        between_peers(copy.get()?)?.in_stream(stream)
    }
}
