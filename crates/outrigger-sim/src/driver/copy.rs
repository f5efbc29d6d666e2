//! Copying memory.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use super::Result;
use super::ffi::{In, invalid};
use super::handles::Handle;
use super::stream::Stream;
use super::work::{Claim, IS_EXITING, Observer, Work};
use crate::check::ledger::{Footprint, Use};
use crate::memory::{self, Allocation, Guard, Kind};
use crate::profile::{self, Tally};
use crate::status::{Failure, Status};

/// An asynchronous copy from this much pageable memory takes the bytes, and returns without waiting for its stream.
const STAGING: u64 = 16 << 20;
/// It waits all the same while other copies hold this much.
const ALL_STAGING: usize = 256 << 20;
static STAGED: AtomicUsize = AtomicUsize::new(0);

/// `CUmemorytype`
const HOST: u32 = 1;
pub const DEVICE: u32 = 2;
const ARRAY: u32 = 3;
const UNIFIED: u32 = 4;

/// Bytes in a row, rows and layers.
pub type Extent = [u64; 3];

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
            _ if layers > 1 && strides[1] < width.saturating_mul(rows) => {
                invalid("a layer has fewer rows than are copied")
            }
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

    /// The addresses that work uses here. Pageable memory is beyond the checks.
    pub fn spans(&self, usage: Use, extent: Extent) -> impl Iterator<Item = (Use, Range<u64>)> {
        self.allocation.iter().flat_map(move |allocation| {
            let starts = self.rows(extent).map(|row| allocation.base + row);
            starts.map(move |start| (usage, start..start + extent[0]))
        })
    }

    /// Rows with gaps between them claim nothing, since the gaps are the host's.
    pub fn claim(&self, guard: Guard, [width, rows, layers]: Extent) -> Option<Claim> {
        let is_dense = (rows == 1 || self.strides[0] == width)
            && (layers == 1 || self.strides[1] == width * rows);
        Some(Claim {
            allocation: self.allocation.clone().filter(|_| is_dense)?,
            bytes: self.start..self.start + width * rows * layers,
            guard,
        })
    }

    pub fn host_can_reach(&self) -> bool {
        self.allocation
            .as_ref()
            .is_none_or(|allocation| allocation.kind.host_can_reach())
    }

    fn is_on_host(&self) -> bool {
        self.allocation
            .as_ref()
            .is_none_or(|allocation| matches!(allocation.kind, Kind::Pinned | Kind::Registered))
    }

    /// The memory may have been freed since the work was submitted, or was put in a graph.
    pub fn require_live(&self, actor: &str) -> Result {
        match &self.allocation {
            // On a card, unloading a module waits for the copies to its variables.
            Some(allocation) if matches!(allocation.kind, Kind::Variable | Kind::Constant) => {
                Ok(())
            }
            Some(allocation) if allocation.freed.load(Relaxed) => Err(Failure::new(
                Status::ILLEGAL_ADDRESS,
                format!("use after free: {actor} reaches {allocation}, which has been freed"),
            )),
            _ => Ok(()),
        }
    }
}

/// A copy that has been checked against its allocations.
pub struct Transfer {
    pub description: Copy3D,
    /// The target and the source, unless there is nothing to copy.
    sides: Option<[Side; 2]>,
    /// The source's bytes, if it points to them.
    staged: Vec<u8>,
}

impl Drop for Transfer {
    fn drop(&mut self) {
        STAGED.fetch_sub(self.staged.len(), Relaxed);
    }
}

impl Transfer {
    pub fn new(description: Copy3D) -> Result<Self> {
        let Description { from, to, extent } = description;
        let sides = match extent.contains(&0) {
            true => None,
            false => Some([to.side(extent)?, from.side(extent)?]),
        };
        Ok(Self {
            description,
            sides,
            staged: Vec::new(),
        })
    }

    pub fn claims(&self) -> Vec<Claim> {
        let sides = self.sides.iter().flatten().zip([Guard::All, Guard::Writes]);
        sides
            .filter_map(|(side, guard)| side.claim(guard, self.description.extent))
            .collect()
    }

    pub fn run(&self, observer: &mut dyn Observer) -> Result {
        let Some([to, from]) = &self.sides else {
            return Ok(());
        };
        if to.allocation.is_none() && IS_EXITING.load(Relaxed) {
            return Ok(());
        }
        let extent = self.description.extent;
        to.require_live("a copy")?;
        from.require_live("a copy")?;
        observer.tell(|| {
            Footprint::of(
                "a copy",
                to.spans(Use::Write, extent)
                    .chain(from.spans(Use::Read, extent)),
            )
        })?;
        let direction = match (from.is_on_host(), to.is_on_host()) {
            (true, false) => Tally::BytesToDevice,
            (false, true) => Tally::BytesToHost,
            (false, false) => Tally::BytesWithinDevice,
            (true, true) => Tally::BytesWithinHost,
        };
        profile::add(Tally::Copies, 1);
        profile::add(direction, extent.iter().product());
        let length = extent[0] as usize;
        for (target, source) in to.rows(extent).zip(from.rows(extent)) {
            let checked = from.allocation.as_ref().filter(|_| to.host_can_reach());
            if let Some(report) = checked.and_then(|allocation| allocation.spoiled(source, length))
            {
                return Err(Failure::new(Status::LAUNCH_FAILED, report));
            }
            // SAFETY: a side without an allocation is staged, or is host memory that the API's caller vouches for until
            // the copy is done.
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
}

/// Without a stream, the call is the synchronous one. Even that does not wait for a copy within the device.
fn copy(description: Copy3D, stream: Option<Handle>) -> Result {
    let (is_async, stream) = (stream.is_some(), Stream::find(stream.unwrap_or(0))?);
    let mut transfer = Transfer::new(description)?;
    let Some([to, from]) = &mut transfer.sides else {
        return Ok(());
    };
    let [width, rows, layers] = description.extent;
    let waits = match (&to.allocation, &from.allocation) {
        _ if !is_async => to.host_can_reach() || from.host_can_reach(),
        _ if stream.is_captured()? => false,
        (Some(_), Some(_)) => false,
        (Some(_), None)
            if width.saturating_mul(rows).saturating_mul(layers) <= STAGING
                && STAGED.load(Relaxed) < ALL_STAGING =>
        {
            for row in from.rows(description.extent) {
                // SAFETY: the API's caller passes that many readable bytes.
                transfer.staged.extend(unsafe {
                    std::slice::from_raw_parts(row as *const u8, width as usize)
                });
            }
            from.start = transfer.staged.as_ptr() as u64;
            STAGED.fetch_add(transfer.staged.len(), Relaxed);
            from.strides = [width, width * rows];
            false
        }
        _ => true,
    };
    let work = Work::Copy(Arc::new(transfer));
    if waits {
        stream.complete(work)
    } else {
        stream.submit(work)
    }
}

fn linear(to: (u64, u32), from: (u64, u32), size: u64, stream: Option<Handle>) -> Result {
    let [to, from] = [to, from].map(|(address, memory_type)| Volume {
        memory_type,
        host: if memory_type == HOST { address } else { 0 },
        device: if memory_type == HOST { 0 } else { address },
        pitch: size,
        height: 1,
        ..Volume::default()
    });
    copy(
        Description {
            from,
            to,
            extent: [size, 1, 1],
        },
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
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Volume {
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

impl Volume {
    fn side(&self, extent: Extent) -> Result<Side> {
        let ([x, y, z], strides) = (
            self.origin,
            [self.pitch, self.pitch.saturating_mul(self.height)],
        );
        let offset = x
            .wrapping_add(y.wrapping_mul(strides[0]))
            .wrapping_add(z.wrapping_mul(strides[1]));
        let start = if self.memory_type == HOST {
            self.host
        } else {
            self.device
        };
        Side::new(
            start.wrapping_add(offset),
            self.memory_type,
            strides,
            extent,
        )
    }
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Description<T, const N: usize> {
    from: T,
    to: T,
    extent: [u64; N],
}

/// `CUDA_MEMCPY3D`
pub type Copy3D = Description<Volume, 3>;

fn copy_plane(description: &In<Description<Plane, 2>>, stream: Option<Handle>) -> Result {
    let Description {
        from,
        to,
        extent: [width, rows],
    } = description.get()?;
    let [to, from] = [to, from].map(|side| Volume {
        origin: [side.origin[0], side.origin[1], 0],
        memory_type: side.memory_type,
        host: side.host,
        device: side.device,
        pitch: side.pitch,
        height: rows,
        ..Volume::default()
    });
    copy(
        Description {
            from,
            to,
            extent: [width, rows, 1],
        },
        stream,
    )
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

    fn cuMemcpy3D_v2(description: In<Copy3D>) -> Result {
        copy(description.get()?, None)
    }

    fn cuMemcpy3DAsync_v2(description: In<Copy3D>, stream: Handle) -> Result {
        copy(description.get()?, Some(stream))
    }
);
