//! Gets a loop's captures to its device, and its results back.

mod atomics;
mod homecoming;
mod image;
mod kept;
mod objects;
mod omissions;
mod reach;
mod regions;
mod seen;
mod stored;
mod turns;
mod walk;

use std::sync::{Arc, PoisonError};

use outrigger_abi::captures::Plan;
use outrigger_abi::kernel::{Parameter, Path};

use self::atomics::Snapshot;
use self::image::Image;
pub use self::kept::{Kept, Term};
use self::objects::Objects;
pub use self::omissions::Omissions;
use self::reach::{Reach, Role, Span};
use self::regions::Regions;
pub use self::turns::Turn;
use self::walk::{Followed, Terrain, Walk};
use crate::device::pool::Lease;
use crate::device::store::Allocations;
use crate::driver::{Bytes, DeviceMemory};
use crate::program::{self, Loop, Route};
use crate::{Device, Error};

/// What a kernel gets for a pointer in an item that its slice lacks. It is aligned for any type.
const DANGLING: usize = 1 << 29;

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
        program: &Loop,
        parameters: &[Parameter],
        job: *const (),
    ) -> Result<Self, Error> {
        let (routes, job) = (&program.routes, job.expose_provenance());
        // SAFETY: the caller vouches for the job.
        let walk = |route, terrain| unsafe {
            Self::walk(device, program, parameters, job, route, terrain)
        };
        if device.memory()?.is_none() {
            let is_watched = routes.has_atomics && Turn::is_contested();
            let route = if is_watched {
                &routes.watching
            } else {
                &routes.sharing
            };
            let mut this = walk(route, Terrain::InPlace)?;
            this.turn = routes.has_atomics.then(|| match is_watched {
                true => Turn::in_place(this.reach.spans.iter().map(Span::range).collect()),
                false => Turn::anywhere(),
            });
            return Ok(this);
        }
        let store = device.store.read().unwrap_or_else(PoisonError::into_inner);
        // A kept copy of an `Arc` does not count the holders that have come since.
        let usable = Some(&*store).filter(|_| !routes.has_counted_outputs);
        let mut this = walk(&routes.copying, Terrain::ToCopy(usable))?;
        if usable.is_some() && this.reach.clashes_with(&store) {
            this = walk(&routes.copying, Terrain::ToCopy(None))?;
            if !routes.has_deep_outputs {
                this.reach.take_from(&store);
            }
        }
        this.kept = this.reach.used_in(&store);
        Ok(this)
    }

    /// How many bytes would cross the bus, either way.
    pub fn traffic(&self) -> usize {
        let objects = Objects::of(&self.reach);
        let is_sent = |span: &Span| span.kept.is_none();
        let spans = || self.reach.spans.iter().zip(&objects.of_span);
        let mut inputs =
            Vec::from_iter(spans().filter_map(|(span, one)| one.filter(|_| is_sent(span))));
        inputs.sort_unstable();
        inputs.dedup();
        let outputs = spans().map(|(span, _)| match span.role {
            Role::Input => 0,
            Role::Result => span.bytes,
            _ => 2 * span.bytes,
        });
        let inputs = inputs.into_iter().map(|one| objects.all[one].range.len());
        inputs.chain(outputs).sum()
    }

    /// Whether nothing of the host's can change: no output and no atomic.
    pub fn are_only_read(&self) -> bool {
        self.reach.atomics.is_empty()
            && self.reach.spans.iter().all(|span| span.role == Role::Input)
    }

    /// Whether the loop writes a buffer whose old contents count.
    pub fn writes_buffer(&self) -> bool {
        self.reach.writes_buffer
    }

    /// # Safety
    ///
    /// As for [`gather`](Self::gather).
    unsafe fn walk(
        device: &Device,
        program: &Loop,
        parameters: &[Parameter],
        job: usize,
        route: &Route,
        terrain: Terrain,
    ) -> Result<Self, Error> {
        let (plan, tables) = (program.plan(), program.tables());
        // SAFETY: the walk is only led to the job and to statics, with the shapes of their types.
        let mut walk = unsafe { Walk::new(program, &route.inside, device, terrain) };
        let (mut arguments, mut pointers) = (Vec::with_capacity(parameters.len()), Vec::new());
        for parameter in parameters {
            let (argument, span) = match *parameter {
                Parameter::Scalar { ref path, size } => (number(&walk, job, path, size), None),
                Parameter::Pointer {
                    ref path,
                    holder,
                    part,
                    overwritten,
                } => 'pointer: {
                    let kind = &plan[holder].parts[part].kind;
                    let Some(slot) = locate(&walk, job, path) else {
                        break 'pointer (DANGLING, None);
                    };
                    let is_within_kept = slots(&walk, job, path).any(|slot| walk.is_kept(slot));
                    walk.is_within_kept = is_within_kept;
                    let followed = route
                        .follows(kind)
                        .then(|| walk.pointer(slot, kind, Role::Input));
                    walk.is_within_kept = false;
                    match followed.transpose()?.unwrap_or(Followed::Same) {
                        Followed::Same => (walk.word(slot), None),
                        Followed::Word(value) => (value as usize, None),
                        Followed::Span(span) => {
                            if overwritten {
                                walk.reach.spans[span].role = Role::Result;
                            }
                            (walk.word(slot), Some(span))
                        }
                    }
                }
                Parameter::Array(_) | Parameter::Room(_) => (0, None),
                Parameter::Job => (job, Some(walk.root((job, Plan::JOB, 1), Role::Input))),
                Parameter::Static { ref symbol, shape } => {
                    let address = program::address(symbol)
                        .expect("the manifest lists it")
                        .expose_provenance();
                    (address, Some(walk.root((address, shape, 1), Role::Input)))
                }
                Parameter::Functions(_) => {
                    let (words, address) = (
                        &tables.functions[..],
                        tables.functions.as_ptr().expose_provenance(),
                    );
                    (
                        address,
                        Some(walk.bytes(address, size_of_val(words), align_of_val(words))),
                    )
                }
                Parameter::Literals(ref literals) => {
                    let span = walk.bytes(
                        tables.literals,
                        literals.bytes.len(),
                        literals.align as usize,
                    );
                    let slots = literals
                        .pointers
                        .iter()
                        .map(|one| (tables.literals + one.0 as usize, span));
                    let is_sent = walk.reach.spans[span].kept.is_none();
                    walk.reach.slots.extend(slots.filter(|_| is_sent));
                    (tables.literals, Some(span))
                }
                Parameter::LeftOut => (omissions::NONE.as_ptr().expose_provenance(), None),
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

/// Whether all buffers that a job holds, in use or not, are ones that a device can use in place.
///
/// # Safety
///
/// As for [`Captures::gather`].
pub unsafe fn is_at_hand(device: &Device, program: &Loop, job: *const ()) -> bool {
    // SAFETY: the caller vouches for the job.
    let mut walk = unsafe {
        Walk::new(
            program,
            &program.routes.sharing.inside,
            device,
            Terrain::InPlace,
        )
    };
    walk.root((job.expose_provenance(), Plan::JOB, 1), Role::Input);
    walk.finish().is_ok()
}

/// The addresses along a path, each of a pointer but the last. They end early where a slice lacks the item.
fn slots(walk: &Walk, job: usize, path: &Path) -> impl Iterator<Item = usize> {
    path.iter().scan(None, move |last, step| {
        let mut start = last.map_or(job, |slot| walk.word(slot));
        if let Some((pick, slot)) = step.pick.as_ref().zip(*last) {
            let index =
                (pick.number.as_ref()).map_or(0, |(path, size)| number(walk, job, path, *size));
            let index = index.wrapping_add_signed(pick.shift as isize);
            let length = walk.word(usize::wrapping_add_signed(slot, pick.length as isize));
            start += (index < length).then(|| index * pick.size as usize)?;
        }
        *last = Some(start + step.offset as usize);
        *last
    })
}

fn locate(walk: &Walk, job: usize, path: &Path) -> Option<usize> {
    slots(walk, job, path).nth(path.len() - 1)
}

fn number(walk: &Walk, job: usize, path: &Path, size: u8) -> usize {
    locate(walk, job, path).map_or(0, |slot| walk.number(slot, size) as usize)
}

/// The copy of a launch's captures in a device's own memory.
pub struct Transfer<'d> {
    device: &'d Device,
    regions: Regions<'d>,
    snapshot: Snapshot,
    _omissions: Option<Lease<'d>>,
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
        parameters: &[Parameter],
        captures: &mut Captures,
    ) -> Result<Self, Error> {
        let reach = &captures.reach;
        // SAFETY: here and below, the addresses are those of the borrowed job.
        let snapshot = unsafe { Snapshot::take(&reach.atomics) };
        // SAFETY: see above.
        let mut regions = unsafe { Regions::send(&device.pool, memory, reach, &snapshot) }?;
        for &(argument, span) in &captures.pointers {
            let argument = &mut captures.arguments[argument];
            *argument = regions.translate(span, *argument as usize);
        }
        let mut table = None;
        if let Some(argument) = parameters
            .iter()
            .rposition(|one| matches!(one, Parameter::LeftOut))
        {
            let words = omissions::table(reach, &regions);
            let lease = table.insert(device.pool.lease(memory, size_of_val(&words[..]), 8)?);
            // SAFETY: the lease has room for the words.
            unsafe {
                memory.write(
                    lease.address,
                    words.as_ptr().cast(),
                    size_of_val(&words[..]),
                )
            }?;
            captures.arguments[argument] = lease.address;
            regions.bytes_sent += size_of_val(&words[..]);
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
        Ok(Transfer {
            device,
            regions,
            snapshot,
            _omissions: table,
        })
    }

    pub fn bytes_sent(&self) -> usize {
        self.regions.bytes_sent
    }

    /// What a kernel may report as left out.
    pub fn omissions(&self, captures: &Captures) -> Omissions {
        Omissions::of(&captures.reach, &self.regions)
    }

    /// Copies the outputs back, and gives the number of bytes moved. If it is unsupported, nothing has changed.
    ///
    /// # Safety
    ///
    /// As for [`send`](Self::send), and the kernel must have run to its end.
    pub unsafe fn fetch_outputs(
        &self,
        program: &Loop,
        captures: &Captures,
        heap: Option<(u64, Bytes)>,
    ) -> Result<usize, Error> {
        if captures.reach.roots.is_empty() {
            // SAFETY: the job borrows its outputs exclusively.
            return unsafe { self.regions.fetch_outputs() };
        }
        let image = Image::fetch(self.device, &self.regions, &captures.reach, heap)?;
        // SAFETY: as above.
        unsafe {
            homecoming::bring_back(self.device, program, &self.regions, &captures.reach, &image)
        }?;
        Ok(image.bytes())
    }

    /// Likewise, for the atomics that have changed. Also says whether there were any.
    ///
    /// # Safety
    ///
    /// As for [`send`](Self::send).
    pub unsafe fn fetch_atomics(&self) -> Result<(usize, bool), Error> {
        // SAFETY: the job still borrows the atomics.
        unsafe { self.snapshot.write_back(&self.regions) }
    }
}
