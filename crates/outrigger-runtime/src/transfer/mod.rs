//! Gets a loop's captures to its device, and its results back.

mod atomics;
mod kept;
mod objects;
mod regions;
mod seen;
mod stored;
mod turns;
mod walk;

use std::sync::{Arc, PoisonError};

use outrigger_abi::captures::Plan;
use outrigger_abi::fault::Record;
use outrigger_abi::kernel::{Parameter, Path};
use outrigger_abi::manifest::Kernel;

use self::atomics::Snapshot;
pub use self::kept::Kept;
use self::regions::Regions;
pub use self::turns::Turn;
use self::walk::{Reach, Role, Span, Walk};
use crate::device::store::{Allocations, Store};
use crate::driver::DeviceMemory;
use crate::program::{self, Compiled, Route};
use crate::{Device, Error};

/// A kernel's arguments, and the host memory that they reach.
pub struct Captures {
    /// One word for each parameter. Pointers are the host's until a [`Transfer`] replaces them.
    pub arguments: Vec<u64>,
    /// See [`Dispatch::stored`](crate::driver::Dispatch::stored). A [`Transfer`] fills it in.
    pub stored: Vec<u64>,
    /// The arguments that point at host memory, each with the span that it belongs to.
    pointers: Vec<(usize, usize)>,
    reach: Reach,
    /// The kept copies that the arguments may point into.
    kept: Vec<Arc<Allocations>>,
    /// For atomics that are used in place. A [`Transfer`] takes its own.
    turn: Option<Turn>,
}

impl Captures {
    /// Reads the arguments out of a job, and follows its pointers. It may wait for a launch that has copied its atomics.
    ///
    /// # Safety
    ///
    /// The job must be a valid value of the type that the kernel's plan was made from.
    pub unsafe fn gather(
        device: &Device,
        compiled: &Compiled,
        job: *const (),
    ) -> Result<Self, Error> {
        let (routes, job) = (&compiled.routes, job.expose_provenance());
        // SAFETY: the caller vouches for the job.
        let walk =
            |route, store| unsafe { Self::walk(device, &compiled.kernel, job, route, store) };
        if device.memory()?.is_none() {
            let is_watched = routes.has_atomics && Turn::is_contested();
            let route = if is_watched {
                &routes.watching
            } else {
                &routes.sharing
            };
            let mut this = walk(route, None)?;
            this.turn = routes.has_atomics.then(|| match is_watched {
                true => Turn::in_place(this.reach.spans.iter().map(Span::range).collect()),
                false => Turn::anywhere(),
            });
            return Ok(this);
        }
        let store = device.store.read().unwrap_or_else(PoisonError::into_inner);
        let mut this = walk(&routes.copying, Some(&*store))?;
        if this.reach.clashes_with(&store) {
            this = walk(&routes.copying, None)?;
            this.reach.take_from(&store);
        }
        this.kept = this.reach.used_in(&store);
        Ok(this)
    }

    /// # Safety
    ///
    /// As for [`gather`](Self::gather).
    unsafe fn walk(
        device: &Device,
        kernel: &Kernel,
        job: usize,
        route: &Route,
        store: Option<&Store>,
    ) -> Result<Self, Error> {
        // SAFETY: the walk is only led to the job and to statics, with the shapes of their types.
        let mut walk = unsafe { Walk::new(&kernel.plan, &route.inside, device, store) };
        let (mut arguments, mut pointers) =
            (Vec::with_capacity(kernel.parameters.len()), Vec::new());
        for parameter in &kernel.parameters {
            let (argument, span) = match *parameter {
                Parameter::Scalar { ref path, size } => {
                    (walk.number(follow(&walk, job, path), size) as usize, None)
                }
                Parameter::Pointer {
                    ref path,
                    holder,
                    part,
                    overwritten,
                } => {
                    let (slot, kind) = (
                        follow(&walk, job, path),
                        &kernel.plan[holder].parts[part].kind,
                    );
                    let span = if route.follows(kind) {
                        walk.pointer(slot, kind)?
                    } else {
                        None
                    };
                    if let Some(span) = span.filter(|_| overwritten) {
                        walk.reach.spans[span].role = Role::Result;
                    }
                    (walk.word(slot), span)
                }
                Parameter::Array(_) | Parameter::Room(_) => (0, None),
                Parameter::Job => (job, Some(walk.items(job, Plan::JOB, 1))),
                Parameter::Static { ref symbol, shape } => {
                    let address = program::address(symbol).expose_provenance();
                    (address, Some(walk.items(address, shape, 1)))
                }
            };
            pointers.extend(span.map(|span| (arguments.len(), span)));
            arguments.push(argument as u64);
        }
        Ok(Captures {
            arguments,
            stored: Vec::new(),
            pointers,
            reach: walk.finish()?,
            kept: Vec::new(),
            turn: None,
        })
    }
}

fn follow(walk: &Walk, job: usize, path: &Path) -> usize {
    let (last, pointers) = path.split_last().expect("a path has an offset");
    pointers
        .iter()
        .fold(job, |address, &offset| walk.word(address + offset as usize))
        + *last as usize
}

/// The copy of a launch's captures in a device's own memory.
pub struct Transfer<'d> {
    regions: Regions<'d>,
    snapshot: Snapshot,
}

impl<'d> Transfer<'d> {
    /// Copies all that the captures reach, and turns their arguments into device addresses.
    ///
    /// # Safety
    ///
    /// The job that they were gathered from must still be borrowed.
    pub unsafe fn send(
        device: &'d Device,
        memory: &'d dyn DeviceMemory,
        captures: &mut Captures,
    ) -> Result<Self, Error> {
        let reach = &captures.reach;
        // SAFETY: here and below, the addresses are those of the borrowed job.
        let snapshot = unsafe { Snapshot::take(&reach.atomics) };
        // SAFETY: see above.
        let regions = unsafe { Regions::send(&device.pool, memory, reach, &snapshot) }?;
        for &(argument, span) in &captures.pointers {
            let argument = &mut captures.arguments[argument];
            *argument = regions.translate(span, *argument as usize);
        }
        let copies = reach
            .slots
            .iter()
            .map(|&(_, span)| regions.translate(span, reach.spans[span].start));
        let kept = captures.kept.iter().flat_map(|kept| kept.addresses());
        captures.stored = copies
            .chain(kept)
            .chain(reach.buffers.iter().map(|slot| slot.1))
            .collect();
        Ok(Transfer { regions, snapshot })
    }

    pub fn bytes_sent(&self) -> usize {
        self.regions.bytes_sent
    }

    /// Copies the outputs and the changed atomics back, and gives the number of bytes moved. After a fault the
    /// outputs keep their old values, since an item may be half written.
    ///
    /// # Safety
    ///
    /// As for [`send`](Self::send).
    pub unsafe fn fetch(self, record: &Record) -> Result<usize, Error> {
        let outputs = if record.is_set() {
            0
        } else {
            // SAFETY: the job borrows its outputs exclusively.
            unsafe { self.regions.fetch_outputs() }?
        };
        // SAFETY: the job still borrows the atomics.
        let atomics = unsafe { self.snapshot.write_back(&self.regions) }?;
        Ok(outputs + atomics)
    }
}
