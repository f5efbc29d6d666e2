//! Copies of host memory that stay on a device. A launch uses them for whatever it reaches inside that memory.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use outrigger_abi::captures::Plan;

use super::atomics::Snapshot;
use super::regions::Regions;
use super::walk::{Span, Walk};
use crate::pool::Lease;
use crate::{Device, Error, ErrorKind, Launch, lock, program};

/// Frees a copy when it is dropped. It holds no pointer, so that a loop may capture it.
pub struct Kept(usize);

/// All that one value reaches.
pub struct Mirror {
    id: usize,
    device: usize,
    /// Host addresses in rising order, each with its start on the device.
    ranges: Vec<(Range<usize>, u64)>,
    /// The buffers that it points at.
    buffers: Vec<u64>,
    _leases: Vec<Lease<'static>>,
}

static MIRRORS: Mutex<Vec<Arc<Mirror>>> = Mutex::new(Vec::new());

impl Kept {
    /// Copies what a job that is one reference refers to, unless the device uses the host's memory.
    ///
    /// # Safety
    ///
    /// The job must be of the type that the key stands for. What it reaches must stay as it is, and where it is, until
    /// the result is dropped.
    pub unsafe fn new(device: &'static Device, launch: &Launch) -> Result<Self, Error> {
        static NEXT: AtomicUsize = AtomicUsize::new(0);
        let id = NEXT.fetch_add(1, Relaxed);
        let Some((memory, target)) = device.memory()?.zip(device.target()) else {
            return Ok(Kept(id));
        };
        let unsupported = |why| {
            Error::new(
                ErrorKind::Unsupported,
                format!(
                    "`{}` cannot keep the value at {}: {why}",
                    device.name(),
                    launch.site
                ),
            )
        };
        let compiled = program::find(launch.key, target).map_err(unsupported)?.0;
        let plan = &compiled.kernel.plan;
        // SAFETY: the walk starts at the job's only part.
        let mut walk = unsafe { Walk::new(plan, &compiled.routes.copying, device, &[]) };
        for part in &plan[Plan::JOB].parts {
            walk.pointer(
                launch.job.expose_provenance() + part.offset as usize,
                &part.kind,
            )?;
        }
        let reach = walk.finish()?;
        if !reach.atomics.is_empty() {
            return Err(unsupported("it holds atomics, which could change; put them in a `Buffer`, or capture them on their own".into()));
        }
        // SAFETY: the caller vouches for all that was reached.
        let (ranges, _leases) =
            unsafe { Regions::send(&device.pool, memory, &reach, &Snapshot::take(&[])) }?
                .into_inputs();
        lock(&MIRRORS).push(Arc::new(Mirror {
            id,
            device: device.number(),
            ranges,
            buffers: reach.buffers,
            _leases,
        }));
        Ok(Kept(id))
    }
}

impl Drop for Kept {
    fn drop(&mut self) {
        lock(&MIRRORS).retain(|mirror| mirror.id != self.0);
    }
}

/// The copies on a device. They last while a launch holds them.
pub fn mirrors_on(device: &Device) -> Vec<Arc<Mirror>> {
    lock(&MIRRORS)
        .iter()
        .filter(|mirror| mirror.device == device.number())
        .cloned()
        .collect()
}

/// An address in all that the pointers inside the copies of these spans can lead to.
pub fn reached_from(mirrors: &[Arc<Mirror>], spans: &[Span]) -> impl Iterator<Item = u64> {
    let is_used = |mirror: &&Arc<Mirror>| {
        spans
            .iter()
            .any(|span| find(std::slice::from_ref(mirror), span.start, span.bytes).is_some())
    };
    let addresses = |mirror: &Arc<Mirror>| {
        Vec::from_iter(
            mirror
                .ranges
                .iter()
                .map(|range| range.1)
                .chain(mirror.buffers.iter().copied()),
        )
    };
    mirrors.iter().filter(is_used).flat_map(addresses)
}

/// Where one of the copies has these host bytes.
pub fn find(mirrors: &[Arc<Mirror>], start: usize, bytes: usize) -> Option<u64> {
    mirrors.iter().find_map(|mirror| {
        let (range, address) = &mirror.ranges[mirror
            .ranges
            .partition_point(|one| one.0.start <= start)
            .checked_sub(1)?];
        (start + bytes <= range.end).then(|| address + (start - range.start) as u64)
    })
}
