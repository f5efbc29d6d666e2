//! Puts a value, with all that it reaches, in its device's [store](crate::device::store).

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};

use outrigger_abi::captures::{Hold, Omission, Plan};

use super::atomics::Snapshot;
use super::objects::{Object, Objects};
use super::reach::{Reach, Role, Span};
use super::regions::Regions;
use super::walk::{Terrain, Walk};
use crate::device::store::{Allocations, Piece, Store};
use crate::driver::DeviceMemory;
use crate::log::{self, Way};
use crate::program::{self, Launch};
use crate::{Device, Error, ErrorKind, image, lock};

/// Frees a copy when it is dropped. It holds no pointer, so that a loop may capture it.
pub struct Kept(usize);

/// How long a copy lasts.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Term {
    /// It is sure to be dropped.
    Scoped,
    /// It may be leaked, and then so is its value. What that only borrows may then change.
    Open,
}

/// The device of each kept value, and the starts of its pieces.
static VALUES: Mutex<BTreeMap<usize, (&Device, Vec<usize>)>> = Mutex::new(BTreeMap::new());

impl Kept {
    /// Copies what a job that is one reference refers to, unless the device uses the host's memory.
    ///
    /// # Safety
    ///
    /// The job must be of the type that the key stands for. What it reaches must stay as it is, and where it is, until
    /// the result is dropped, but for what the term allows.
    pub unsafe fn new(device: &'static Device, launch: &Launch, term: Term) -> Result<Self, Error> {
        static NEXT: AtomicUsize = AtomicUsize::new(0);
        let id = NEXT.fetch_add(1, Relaxed);
        let Some(memory) = device.memory()? else {
            return Ok(Kept(id));
        };
        let stopwatch = log::Stopwatch::start();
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
        let found = program::find(launch.key).map_err(unsupported)?;
        let (route, terrain) = (&found.routes.copying.inside, Terrain::ToCopy(None));
        // SAFETY: the walk starts at the job's only part.
        let mut walk = unsafe { Walk::new(found, route, device, terrain) };
        for part in &found.plan()[Plan::JOB].parts {
            let slot = launch.job.expose_provenance() + part.offset as usize;
            walk.pointer(slot, &part.kind, Role::Input)?;
        }
        let reach = walk.finish()?;
        if !reach.atomics.is_empty() {
            return Err(unsupported("it holds atomics, which could change; put them in a `Buffer`, or capture them on their own".into()));
        }
        let mut store = device.store.write().unwrap_or_else(PoisonError::into_inner);
        // SAFETY: the caller vouches for all that was reached.
        let (pieces, bytes) = unsafe { send(device, memory, &store, &reach, term) }?;
        log::tell_of_copy(launch.site, device.name(), Way::In, bytes, stopwatch);
        let starts = pieces.iter().map(|piece| piece.range.start).collect();
        pieces.into_iter().for_each(|piece| store.insert(id, piece));
        lock(&VALUES).insert(id, (device, starts));
        Ok(Kept(id))
    }
}

impl Drop for Kept {
    fn drop(&mut self) {
        let found = lock(&VALUES).remove(&self.0);
        let Some((device, starts)) = found.filter(|found| found.0.check_process().is_ok()) else {
            return;
        };
        let mut store = device.store.write().unwrap_or_else(PoisonError::into_inner);
        starts
            .into_iter()
            .for_each(|start| store.remove(self.0, start));
    }
}

/// Gives the pieces of a value, and how many bytes it has copied for those that the store lacks. It leaves out an object that can be no piece,
/// with those that lead to it, and each launch copies them.
///
/// # Safety
///
/// All that was reached must be readable.
unsafe fn send(
    device: &'static Device,
    memory: &'static dyn DeviceMemory,
    store: &Store,
    reach: &Reach,
    term: Term,
) -> Result<(Vec<Piece>, usize), Error> {
    let mut bytes = 0;
    let objects = Objects::of(reach);
    // To use part of a piece would keep pointers in the rest whose targets this value does not keep.
    let find = |object: &Object| {
        let found = store.own_piece(&object.range, object.align);
        let is_whole = |piece: &Piece| piece.range == object.range && !object.has_holes();
        found
            .filter(|piece| piece.beyond.is_none() || is_whole(piece))
            .cloned()
    };
    let mut pieces = Vec::from_iter(objects.all.iter().map(find));
    let misfits = (0..pieces.len()).filter(|&index| {
        let object = &objects.all[index];
        pieces[index].is_none() && (object.has_holes() || store.overlaps(&object.range))
    });
    // Each launch must find these for itself.
    let cells = reach
        .omitted
        .iter()
        .filter(|one| one.how != Omission::Pointer);
    let cells = cells
        .map(|one| one.range.start)
        .chain(reach.unmade.iter().copied());
    let is_left_out = objects.leading_to(misfits.chain(cells.map(|address| objects.at(address))));
    let spans = || reach.spans.iter().zip(&objects.of_span);
    let is_shared = objects
        .reached_from(spans().filter_map(|(span, one)| one.filter(|_| span.hold != Hold::Owned)));

    let is_owned = objects.owned_by_root(reach);
    // What a later value may share gets allocations of its own, so that the rest is freed with this one.
    for round in [true, false] {
        let is_sent = Vec::from_iter((0..pieces.len()).map(|index| {
            is_shared[index] == round && !is_left_out[index] && pieces[index].is_none()
        }));
        if !is_sent.contains(&true) {
            continue;
        }
        let place = |(span, object): (&Span, &Option<usize>)| {
            let kept = match *object {
                None => store.address(&span.range(), span.align),
                Some(object) if is_sent[object] => None,
                // Nothing that is sent now points at an object without a piece.
                Some(object) => Some(
                    pieces[object]
                        .as_ref()
                        .map_or(0, |piece| piece.translate(span.start)),
                ),
            };
            Span {
                kept,
                ..span.clone()
            }
        };
        let slots = reach
            .slots
            .iter()
            .filter(|slot| is_sent[objects.at(slot.0)]);
        let part = Reach {
            spans: spans().map(place).collect(),
            slots: slots.copied().collect(),
            patches: Vec::from_iter(
                reach
                    .patches
                    .iter()
                    .copied()
                    .filter(|one| is_sent[objects.at(one.address)]),
            ),
            ..Reach::default()
        };
        // SAFETY: the caller vouches for the memory.
        let mut regions =
            unsafe { Regions::send(&device.pool, memory, &part, &Snapshot::take(&[])) }?;
        bytes += regions.bytes_sent;
        let mut leases = Vec::from_iter(regions.take_leases().into_iter().map(Arc::new));
        leases.sort_unstable_by_key(|lease| lease.address);
        for (index, object) in objects.all.iter().enumerate().filter(|one| is_sent[one.0]) {
            let address = regions.address_of(object.range.start);
            let lease = &leases[leases.partition_point(|lease| lease.address <= address) - 1];
            pieces[index] = Some(Piece {
                range: object.range.clone(),
                address,
                lease: Arc::clone(lease),
                beyond: None,
                is_borrowed: false,
            });
        }
    }

    let pieces = pieces.into_iter().zip(&objects.all).zip(is_left_out);
    let pieces = pieces.filter_map(|((piece, object), is_left_out)| {
        Some((piece.filter(|_| !is_left_out)?, object))
    });
    let pieces = Vec::from_iter(pieces);
    let all = Arc::new(Allocations {
        buffers: reach.buffers.iter().map(|slot| slot.1).collect(),
        ..Allocations::under(pieces.iter().map(|one| &one.0))
    });
    let own = |(piece, object): (Piece, &Object)| Piece {
        is_borrowed: term == Term::Open
            && !is_owned[objects.at(object.range.start)]
            && !image::is_constant(&object.range),
        beyond: object.has_pointers.then(|| Arc::clone(&all)),
        ..piece
    };
    Ok((pieces.into_iter().map(own).collect(), bytes))
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use outrigger_abi::captures::{Extent, Part, PartKind, Shape, ShapeId};

    use outrigger_abi::manifest;

    use super::*;
    use crate::program::Loop;
    use crate::registry;

    /// The bytes that have been written to each allocation.
    #[derive(Default)]
    struct Counting(Mutex<HashMap<u64, usize>>);

    impl DeviceMemory for Counting {
        fn alignment(&self) -> usize {
            256
        }

        fn allocate(&self, _: usize) -> Result<u64, Error> {
            let mut all = lock(&self.0);
            let address = (all.len() as u64 + 1) << 32;
            all.insert(address, 0);
            Ok(address)
        }

        fn free(&self, _: u64) {}

        unsafe fn write(&self, to: u64, _: *const u8, bytes: usize) -> Result<(), Error> {
            *lock(&self.0).get_mut(&(to >> 32 << 32)).unwrap() += bytes;
            Ok(())
        }

        unsafe fn read(&self, _: u64, _: *mut u8, _: usize) -> Result<(), Error> {
            unreachable!("nothing comes back")
        }
    }

    /// A slice, with a layout that a plan can rely on.
    #[repr(C)]
    struct List<T>(*const T, usize);

    fn list<T>(items: &[T]) -> List<T> {
        List(items.as_ptr(), items.len())
    }

    /// What some lists of lists of bytes reach.
    fn reach(lists: &[List<List<u8>>], store: Option<&Store>) -> Reach {
        let list_of = |item| {
            let extent = Extent::Slice {
                length: 8,
                capacity: None,
                header: None,
            };
            let kind = PartKind::Pointer {
                item: ShapeId(item),
                extent,
                hold: Hold::Shared,
            };
            Shape {
                size: 16,
                align: 8,
                parts: vec![Part {
                    offset: 0,
                    size: 8,
                    kind,
                }],
            }
        };
        let byte = Shape {
            size: 1,
            align: 1,
            parts: Vec::new(),
        };
        let plan = Plan {
            shapes: vec![list_of(1), list_of(2), byte],
            ..Plan::default()
        };
        let program = Loop::new(manifest::Loop {
            key: 0,
            site: String::new(),
            is_internal: true,
            has_warned: false,
            kernel: Err(String::new()),
            plan: Some(plan),
        });
        let device = registry::named("host").unwrap();
        // SAFETY: the plan is that of the lists, whose items the tests keep alive.
        let mut walk = unsafe {
            Walk::new(
                &program,
                &[true, true, false],
                device,
                Terrain::ToCopy(store),
            )
        };
        walk.root(
            (lists.as_ptr().expose_provenance(), ShapeId(0), lists.len()),
            Role::Input,
        );
        walk.finish().unwrap()
    }

    #[test]
    fn overlapping_slices_are_looked_into_once() {
        let words = Vec::from_iter((0..500).map(|_| list(b"word")));
        let suffixes = Vec::from_iter((0..500).map(|start| list(&words[start..])));
        assert_eq!(reach(&suffixes, None).slots.len(), 1000);
    }

    #[test]
    fn values_share_one_copy_which_outlives_the_first_of_them() {
        let device = registry::named("host").unwrap();
        let memory: &Counting = Box::leak(Box::default());
        let (text, mut store) = (vec![7; 5000], Store::default());
        let words = [list(&text)];
        let values = Vec::from_iter((0..100).map(|_| [list(&words)]));
        let mut starts = Vec::new();
        for (id, value) in values.iter().enumerate() {
            let reach = reach(value, None);
            // SAFETY: all of it is alive.
            for piece in unsafe { send(device, memory, &store, &reach, Term::Scoped) }
                .unwrap()
                .0
            {
                starts.push((id, piece.range.start));
                store.insert(id, piece);
            }
        }
        let sent: usize = lock(&memory.0).values().sum();
        assert!((5000..5000 + 100 * 48).contains(&sent), "{sent} bytes");

        let first = reach(&values[0], Some(&store));
        let own = Arc::downgrade(&store.piece(&first.spans[0].range(), 1).unwrap().lease);
        let gone = starts.into_iter().filter(|start| start.0 != 99);
        gone.for_each(|(id, start)| store.remove(id, start));
        assert_eq!(own.strong_count(), 0);

        let last = reach(&values[99], Some(&store));
        assert_eq!((last.spans.len(), last.spans[0].kept.is_some()), (1, true));
        let mut used = Vec::from_iter(last.used_in(&store).iter().flat_map(|one| one.addresses()));
        used.sort_unstable();
        used.dedup();
        assert_eq!(used.len(), 2);
    }
}
