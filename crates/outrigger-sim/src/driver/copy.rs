//! Copying memory.

use std::sync::Arc;

use super::Result;
use super::ffi::{In, invalid};
use super::handles::Handle;
use super::stream::Stream;
use crate::memory::{self, Allocation, Kind};
use crate::status::{Failure, Status};

/// An asynchronous copy of this much pageable memory returns without waiting for its stream, as with a card.
const STAGING: u64 = 64 << 10;

/// `CUmemorytype`
const HOST: u32 = 1;
pub const DEVICE: u32 = 2;
const ARRAY: u32 = 3;
const UNIFIED: u32 = 4;

/// Bytes in a row, rows and layers.
type Extent = [u64; 3];

/// One end of a copy, checked against its allocation if it has one.
pub struct Side {
    pub allocation: Option<Arc<Allocation>>,
    /// In the allocation, or else in the host's address space.
    start: u64,
    /// From row to row, and from layer to layer.
    strides: [u64; 2],
}

impl Side {
    pub fn new(
        address: u64,
        memory_type: u32,
        strides: [u64; 2],
        [width, rows, layers]: Extent,
    ) -> Result<Self> {
        let length = width
            .saturating_add(strides[0].saturating_mul(rows - 1))
            .saturating_add(strides[1].saturating_mul(layers - 1));
        match memory::find(address) {
            _ if memory_type == ARRAY => Err(Failure::new(
                Status::NOT_SUPPORTED,
                "the simulator has no CUDA arrays",
            )),
            _ if rows > 1 && strides[0] < width => invalid("a pitch is less than the width"),
            Some(allocation) if length <= allocation.size - (address - allocation.base) => {
                Ok(Self {
                    start: address - allocation.base,
                    allocation: Some(allocation),
                    strides,
                })
            }
            Some(allocation) if allocation.kind != Kind::Registered || memory_type == DEVICE => {
                invalid(format!(
                    "{length} bytes from {address:#x} run past the end of {allocation}"
                ))
            }
            _ if memory::is_device_address(address) => {
                invalid(format!("{address:#x} {}", memory::diagnose(address).1))
            }
            _ if memory_type == DEVICE || address == 0 => invalid(format!(
                "{address:#x} is not a valid {} pointer",
                if memory_type == DEVICE {
                    "device"
                } else {
                    "host"
                }
            )),
            _ => Ok(Self {
                allocation: None,
                start: address,
                strides,
            }),
        }
    }

    pub fn rows(&self, [_, rows, layers]: Extent) -> impl Iterator<Item = u64> {
        (0..layers).flat_map(move |layer| {
            (0..rows).map(move |row| self.start + row * self.strides[0] + layer * self.strides[1])
        })
    }
}

fn transfer(to: &Side, from: &Side, extent: Extent) -> Result {
    let length = extent[0] as usize;
    let reaches_host = to
        .allocation
        .as_ref()
        .is_none_or(|allocation| allocation.kind.host_can_reach());
    for (target, source) in to.rows(extent).zip(from.rows(extent)) {
        if reaches_host
            && let Some(report) = from
                .allocation
                .as_ref()
                .and_then(|allocation| allocation.spoiled(source, length))
        {
            return Err(Failure::new(Status::LAUNCH_FAILED, report));
        }
        // SAFETY: a side without an allocation is host memory that the API's caller vouches for during the call.
        unsafe {
            match (&to.allocation, &from.allocation) {
                (Some(to), Some(from)) => to.copy_within_device(target, from, source, length),
                (Some(to), None) => to.copy_from(target, source as *const u8, length),
                (None, Some(from)) => from.copy_to(source, target as *mut u8, length),
                (None, None) => std::ptr::copy(source as *const u8, target as *mut u8, length),
            }
        }
    }
    Ok(())
}

/// An address, its memory type and its strides.
type End = (u64, u32, [u64; 2]);

/// Without a stream, the copy is synchronous.
fn copy(to: End, from: End, extent: Extent, stream: Option<Handle>) -> Result {
    let (is_async, stream) = (stream.is_some(), Stream::find(stream.unwrap_or(0))?);
    if extent.contains(&0) {
        return Ok(());
    }
    let (to, from) = (
        Side::new(to.0, to.1, to.2, extent)?,
        Side::new(from.0, from.1, from.2, extent)?,
    );
    if is_async && to.allocation.is_some() {
        if from.allocation.is_some() {
            return stream.submit(move || transfer(&to, &from, extent));
        }
        if extent[0] <= STAGING && extent[1..] == [1, 1] && !stream.is_idle() {
            // SAFETY: the API's caller passes that many readable bytes.
            let staged =
                unsafe { std::slice::from_raw_parts(from.start as *const u8, extent[0] as usize) }
                    .to_vec();
            return stream.submit(move || {
                transfer(
                    &to,
                    &Side {
                        start: staged.as_ptr() as u64,
                        ..from
                    },
                    extent,
                )
            });
        }
    }
    stream.synchronise()?;
    transfer(&to, &from, extent).map_err(|failure| stream.context.fail(failure))
}

fn linear(to: (u64, u32), from: (u64, u32), size: u64, stream: Option<Handle>) -> Result {
    copy(
        (to.0, to.1, [0; 2]),
        (from.0, from.1, [0; 2]),
        [size, 1, 1],
        stream,
    )
}

/// One end of a `CUDA_MEMCPY2D`.
#[repr(C)]
struct Plane {
    origin: [u64; 2],
    memory_type: u32,
    host: u64,
    device: u64,
    array: usize,
    pitch: u64,
}

/// One end of a `CUDA_MEMCPY3D`.
#[repr(C)]
struct Volume {
    origin: [u64; 3],
    level: u64,
    memory_type: u32,
    host: u64,
    device: u64,
    array: usize,
    reserved: usize,
    pitch: u64,
    height: u64,
}

#[repr(C)]
struct Description<T, const N: usize> {
    from: T,
    to: T,
    extent: [u64; N],
}

fn end(memory_type: u32, [host, device]: [u64; 2], [x, y, z]: Extent, strides: [u64; 2]) -> End {
    let offset = x
        .wrapping_add(y.wrapping_mul(strides[0]))
        .wrapping_add(z.wrapping_mul(strides[1]));
    (
        offset.wrapping_add(if memory_type == HOST { host } else { device }),
        memory_type,
        strides,
    )
}

fn copy_plane(description: &In<Description<Plane, 2>>, stream: Option<Handle>) -> Result {
    let Description {
        from,
        to,
        extent: [width, rows],
    } = description.get()?;
    let [to, from] = [to, from].map(|side| {
        end(
            side.memory_type,
            [side.host, side.device],
            [side.origin[0], side.origin[1], 0],
            [side.pitch, 0],
        )
    });
    copy(to, from, [width, rows, 1], stream)
}

fn copy_volume(description: &In<Description<Volume, 3>>, stream: Option<Handle>) -> Result {
    let Description { from, to, extent } = description.get()?;
    let [to, from] = [to, from].map(|side| {
        end(
            side.memory_type,
            [side.host, side.device],
            side.origin,
            [side.pitch, side.pitch.saturating_mul(side.height)],
        )
    });
    copy(to, from, extent, stream)
}

api!(
    fn cuMemcpy(to: u64, from: u64, size: u64) -> Result {
        linear((to, UNIFIED), (from, UNIFIED), size, None)
    }

    fn cuMemcpyAsync(to: u64, from: u64, size: u64, stream: Handle) -> Result {
        linear((to, UNIFIED), (from, UNIFIED), size, Some(stream))
    }

    fn cuMemcpyHtoD_v2(to: u64, from: u64, size: u64) -> Result {
        linear((to, DEVICE), (from, HOST), size, None)
    }

    fn cuMemcpyHtoDAsync_v2(to: u64, from: u64, size: u64, stream: Handle) -> Result {
        linear((to, DEVICE), (from, HOST), size, Some(stream))
    }

    fn cuMemcpyDtoH_v2(to: u64, from: u64, size: u64) -> Result {
        linear((to, HOST), (from, DEVICE), size, None)
    }

    fn cuMemcpyDtoHAsync_v2(to: u64, from: u64, size: u64, stream: Handle) -> Result {
        linear((to, HOST), (from, DEVICE), size, Some(stream))
    }

    fn cuMemcpyDtoD_v2(to: u64, from: u64, size: u64) -> Result {
        linear((to, DEVICE), (from, DEVICE), size, Some(0))
    }

    fn cuMemcpyDtoDAsync_v2(to: u64, from: u64, size: u64, stream: Handle) -> Result {
        linear((to, DEVICE), (from, DEVICE), size, Some(stream))
    }

    fn cuMemcpyPeer(
        to: u64,
        _to_context: Handle,
        from: u64,
        _from_context: Handle,
        size: u64,
    ) -> Result {
        linear((to, DEVICE), (from, DEVICE), size, None)
    }

    fn cuMemcpyPeerAsync(
        to: u64,
        _to_context: Handle,
        from: u64,
        _from_context: Handle,
        size: u64,
        stream: Handle,
    ) -> Result {
        linear((to, DEVICE), (from, DEVICE), size, Some(stream))
    }

    #[also(cuMemcpy2DUnaligned_v2)]
    fn cuMemcpy2D_v2(description: In<Description<Plane, 2>>) -> Result {
        copy_plane(&description, None)
    }

    fn cuMemcpy2DAsync_v2(description: In<Description<Plane, 2>>, stream: Handle) -> Result {
        copy_plane(&description, Some(stream))
    }

    fn cuMemcpy3D_v2(description: In<Description<Volume, 3>>) -> Result {
        copy_volume(&description, None)
    }

    fn cuMemcpy3DAsync_v2(description: In<Description<Volume, 3>>, stream: Handle) -> Result {
        copy_volume(&description, Some(stream))
    }
);
