//! One launch: a part of a producer, in an index space.

use std::cell::Cell;
use std::hash::{Hash, Hasher};
use std::marker::PhantomData;

use outrigger_abi::captures::Place;
use outrigger_abi::kernel::Tile;
use outrigger_abi::{Descriptor, OUTRIGGER_LOOP_MARK, VERSION, intrinsic};
use outrigger_runtime::{self as runtime, Closure, Launch};

use crate::block::{flatten, narrow, widen};
use crate::producer::{Cursor, Part};
use crate::{Device, Error, Math, view};

/// The compiler makes the capture plan from this type.
pub struct Job<P, O, const AXES: usize> {
    /// Its indices run through the space in row-major order.
    pub part: P,
    pub size: [usize; AXES],
    /// Where the space starts on the last axis of the whole loop.
    pub origin: O,
}

pub trait Origin: Copy + Sync {
    fn get(self) -> usize;
}

impl Origin for usize {
    #[inline]
    fn get(self) -> usize {
        self
    }
}

/// An origin that the compiler can see.
#[derive(Clone, Copy)]
pub struct Zero;

impl Origin for Zero {
    #[inline]
    fn get(self) -> usize {
        0
    }
}

impl<P: Part<Item = ()>, O: Origin, const AXES: usize> Job<P, O, AXES> {
    /// # Safety
    ///
    /// The index must lie in the space, and each may be run only once.
    #[inline]
    unsafe fn run<C: Cursor>(&self, index: [usize; 3], cursor: impl FnOnce([usize; 3]) -> C) {
        let mut position = index;
        position[AXES - 1] = self.origin.get().wrapping_add(index[AXES - 1]);
        let cursor = cursor(position);
        cursor.begin(flatten(narrow(position), self.size));
        // SAFETY: the part has an item for each index of the space.
        unsafe { self.part.get(flatten(narrow(index), self.size), &cursor) }
    }

    /// # Safety
    ///
    /// The item must have been begun and not finished.
    unsafe fn repeat(&self, item: usize) {
        let (mut position, mut rest) = ([0; 3], item);
        for (place, side) in position.iter_mut().zip(&self.size[..AXES - 1]) {
            (*place, rest) = (rest % side, rest / side);
        }
        position[AXES - 1] = rest;
        let layer: usize = self.size[..AXES - 1].iter().product();
        let first = self.origin.get().wrapping_mul(layer);
        // SAFETY: the caller vouches for the item.
        unsafe { self.part.repeat(item.wrapping_sub(first), &Again(position)) }
    }
}

struct OnHost<'a>([usize; 3], &'a Cell<usize>);

impl Cursor for OnHost<'_> {
    #[inline]
    fn begin(&self, item: usize) {
        self.1.set(item);
    }

    #[inline]
    fn position(&self) -> [usize; 3] {
        self.0
    }
}

struct InKernel([usize; 3]);

impl Cursor for InKernel {
    #[inline]
    fn begin(&self, item: usize) {
        intrinsic::begin_item(item);
    }

    #[inline]
    fn position(&self) -> [usize; 3] {
        self.0
    }

    #[inline]
    fn own<T>(&self, element: *mut T) -> *mut T {
        intrinsic::own_element(element.cast()).cast()
    }
}

/// For an item that the host runs again. It gets copies of a GPU's buffers.
struct Again([usize; 3]);

impl Cursor for Again {
    fn begin(&self, _: usize) {}

    fn position(&self) -> [usize; 3] {
        self.0
    }

    unsafe fn reach<T>(&self, place: &Place, start: usize, length: usize) -> *mut T {
        let Place {
            address, device, ..
        } = view::part::<T>(*place, start..start + length);
        match device {
            Place::BORROWED => address.cast(),
            _ => runtime::host::reach_buffer(device, address, view::layout::<T>(length)).cast(),
        }
    }
}

impl<M: Math> Device<M> {
    /// # Safety
    ///
    /// The part must have an item for each index of the space that has not been asked for, in memory that the device can use.
    #[track_caller]
    pub(crate) unsafe fn run<P: Part<Item = ()>, O: Origin, const AXES: usize>(
        &self,
        job: &Job<P, O, AXES>,
    ) -> Result<(), Error> {
        if job.size.contains(&0) {
            return Ok(());
        }
        let closure = Closure {
            // SAFETY: the tiles are disjoint parts of the space.
            work: &|tile: &Tile, item: &mut usize| unsafe { run_tile(job, tile, item) },
            repeat: &|item| {
                if cfg!(outrigger_offload) {
                    // SAFETY: the runtime repeats only the item of a kernel's fault.
                    unsafe { job.repeat(item) }
                }
            },
            unwinds: cfg!(panic = "unwind"),
            is_optimised: !cfg!(debug_assertions),
            manner: self.manner,
        };
        // SAFETY: the key is this job's, and the caller vouches for the space.
        unsafe {
            runtime::launch(
                self.inner,
                &self.describe(job),
                &closure,
                self.fallback,
                self.timing,
            )
        }
    }

    /// Runs a part that is a loop of its own, of so many items.
    ///
    /// # Safety
    ///
    /// As for [`run`](Self::run).
    #[track_caller]
    pub(crate) unsafe fn run_part<const AXES: usize>(
        &self,
        part: impl Part<Item = ()>,
        size: [usize; AXES],
    ) -> Result<(), Error> {
        let origin = Zero;
        // SAFETY: the caller vouches for the part.
        unsafe { self.run(&Job { part, size, origin }) }
    }

    /// Whether a job's results must lie in host memory, even if only later loops read them.
    pub(crate) fn needs_host_results<J>(&self, _job: &J) -> bool {
        runtime::needs_host_results(self.inner, key::<Keyed<J, M>>(), self.fallback)
    }

    /// Whether it has a kernel for a job's type.
    pub(crate) fn has_code<J>(&self, _job: &J) -> bool {
        runtime::has_code(self.inner, key::<Keyed<J, M>>())
    }

    /// Also tells the compiler of the job's type.
    #[track_caller]
    pub(crate) fn describe<P: Part<Item = ()>, O: Origin, const AXES: usize>(
        &self,
        job: &Job<P, O, AXES>,
    ) -> Launch {
        if cfg!(outrigger_offload) {
            std::hint::black_box(
                const {
                    &Descriptor {
                        mark: &OUTRIGGER_LOOP_MARK,
                        version: VERSION,
                        fast_math: M::FAST,
                        axes: AXES as u8,
                        form: P::FORM,
                        entry: entry::<P, O, AXES>,
                        key: key::<Keyed<Job<P, O, AXES>, M>>,
                    }
                },
            );
        }
        Launch {
            key: key::<Keyed<Job<P, O, AXES>, M>>(),
            site: self.site(),
            job: std::ptr::from_ref(job).cast(),
            size: widen(job.size, 1).map(|length| length as u64),
        }
    }
}

#[inline(never)]
unsafe fn run_tile<P: Part<Item = ()>, O: Origin, const AXES: usize>(
    job: &Job<P, O, AXES>,
    tile: &Tile,
    item: &mut usize,
) {
    /// Keeps the item's number in a register until the loop ends or unwinds.
    struct Report<'a>(usize, &'a mut usize);
    impl Drop for Report<'_> {
        fn drop(&mut self) {
            *self.1 = self.0;
        }
    }
    let mut current = Report(0, item);
    let current = Cell::from_mut(&mut current.0);
    let [xs, ys, zs] = [0, 1, 2].map(|axis| tile.start[axis] as usize..tile.end[axis] as usize);
    for z in zs {
        for y in ys.clone() {
            for x in xs.clone() {
                // SAFETY: the caller vouches for the tile.
                unsafe { job.run([x, y, z], |position| OnHost(position, current)) };
            }
        }
    }
}

/// What the compiler extracts. The host never calls it.
unsafe fn entry<P: Part<Item = ()>, O: Origin, const AXES: usize>(
    job: *const (),
    x: usize,
    y: usize,
    z: usize,
) {
    // SAFETY: the runtime passes the job that was launched, and each index of its space once.
    unsafe { (*job.cast::<Job<P, O, AXES>>()).run([x, y, z], InKernel) }
}

/// All that tells one loop from another. The compiler reads the job's type out of it.
struct Keyed<J, M>(PhantomData<(J, M)>);

/// A hash of a type. The compiler gets the same number by folding this function to a constant.
fn key<T>() -> u64 {
    /// A `TypeId` is a hash already.
    struct Fold(u64);
    impl Hasher for Fold {
        #[inline]
        fn write(&mut self, bytes: &[u8]) {
            bytes
                .iter()
                .for_each(|&byte| self.0 = self.0.rotate_left(8) ^ u64::from(byte));
        }
        #[inline]
        fn write_u64(&mut self, word: u64) {
            self.0 = self.0.rotate_left(1) ^ word;
        }
        #[inline]
        fn finish(&self) -> u64 {
            self.0
        }
    }
    let mut hasher = Fold(0);
    typeid::of::<T>().hash(&mut hasher);
    hasher.finish()
}
