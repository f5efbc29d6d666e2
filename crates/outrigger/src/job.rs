//! The one form that all loops take: a value that can run any item of an index space.

use std::cell::Cell;
use std::hash::{Hash, Hasher};
use std::marker::PhantomData;
use std::panic::Location;

use outrigger_abi::kernel::Tile;
use outrigger_abi::{Descriptor, Form, OUTRIGGER_LOOP_MARK, VERSION, intrinsic};
use outrigger_runtime::{self as runtime, Closure, Launch};

use crate::{Device, Error, Math};

/// A loop's closure, by reference, with its outputs and its shape. The compiler makes the capture plan from this type.
pub trait Job: Sync {
    /// How many axes its index space has.
    const AXES: u8 = 1;
    /// Which devices it may be launched on.
    const FORM: Form = Form::Portable;

    /// Runs one item.
    ///
    /// # Safety
    ///
    /// The index must lie in the space that the job was made for, and each may be run only once.
    unsafe fn run(&self, index: [usize; 3], cursor: &mut impl Cursor);

    /// Runs an item on the host that has panicked in a kernel, for the sake of its message.
    ///
    /// # Safety
    ///
    /// The item must be one that the job has [begun](Cursor::begin) and not finished.
    unsafe fn repeat(&self, _item: usize, _run: Rerun<Self>) {}
}

/// Runs one index of a job on the host.
pub type Rerun<'a, J> = &'a dyn Fn(&J, [usize; 3]);

/// What a job tells the device that runs it.
pub trait Cursor {
    /// Names the item that any later panic belongs to.
    fn begin(&self, item: usize);

    /// Passes through the address of the item's own element of an output.
    fn own<T>(&self, element: *mut T) -> *mut T;
}

struct OnHost<'a>(&'a Cell<usize>);

impl Cursor for OnHost<'_> {
    #[inline]
    fn begin(&self, item: usize) {
        self.0.set(item);
    }

    #[inline]
    fn own<T>(&self, element: *mut T) -> *mut T {
        element
    }
}

struct InKernel;

impl Cursor for InKernel {
    #[inline]
    fn begin(&self, item: usize) {
        intrinsic::begin_item(item);
    }

    #[inline]
    fn own<T>(&self, element: *mut T) -> *mut T {
        intrinsic::own_element(element.cast()).cast()
    }
}

impl<M: Math> Device<M> {
    /// Runs a job for each index of a space.
    ///
    /// # Safety
    ///
    /// The job must have been made for that space, and not run before.
    #[track_caller]
    pub(crate) unsafe fn run<J: Job>(&self, job: &J, size: [usize; 3]) -> Result<(), Error> {
        if size.contains(&0) {
            return Ok(());
        }
        let launch = self.describe(job, size);
        // SAFETY: the tiles are disjoint parts of the space.
        let work = |tile: &Tile, item: &mut usize| unsafe { run_tile(job, tile, item) };
        let run = |job: &J, index: [usize; 3]| {
            let start = index.map(|index| index as u64);
            let end = start.map(|index| index + 1);
            // SAFETY: `repeat` gives the index of an item that has not been finished.
            unsafe { run_tile(job, &Tile { start, end }, &mut 0) }
        };
        let closure = Closure {
            work: &work,
            // SAFETY: the runtime repeats only the item of a kernel's fault.
            repeat: &|item| unsafe { job.repeat(item, &run) },
            unwinds: cfg!(panic = "unwind"),
            is_optimised: !cfg!(debug_assertions),
            is_grouped: self.is_grouped,
        };
        // SAFETY: the key is this job's, and the caller vouches for the space.
        unsafe { runtime::launch(self.inner, &launch, &closure, self.fallback) }
    }

    /// Whether a job's results must lie in host memory, even if only later loops read them.
    pub(crate) fn needs_host_results<J: Job>(&self) -> bool {
        runtime::needs_host_results(self.inner, key::<Keyed<J, M>>(), self.fallback)
    }

    /// Also tells the compiler of the job's type.
    #[track_caller]
    pub(crate) fn describe<J: Job>(&self, job: &J, size: [usize; 3]) -> Launch<'static> {
        if cfg!(outrigger_offload) {
            std::hint::black_box(
                const {
                    &Descriptor {
                        mark: &OUTRIGGER_LOOP_MARK,
                        version: VERSION,
                        fast_math: M::FAST,
                        axes: J::AXES,
                        form: J::FORM,
                        entry: entry::<J>,
                        key: key::<Keyed<J, M>>,
                    }
                },
            );
        }
        Launch {
            key: key::<Keyed<J, M>>(),
            site: self.site.unwrap_or(Location::caller()),
            job: std::ptr::from_ref(job).cast(),
            size: size.map(|length| length as u64),
        }
    }
}

#[inline(never)]
unsafe fn run_tile<J: Job>(job: &J, tile: &Tile, item: &mut usize) {
    /// Keeps the item's number in a register until the loop ends or unwinds.
    struct Report<'a>(usize, &'a mut usize);
    impl Drop for Report<'_> {
        fn drop(&mut self) {
            *self.1 = self.0;
        }
    }
    let mut current = Report(0, item);
    let [xs, ys, zs] = [0, 1, 2].map(|axis| tile.start[axis] as usize..tile.end[axis] as usize);
    for z in zs {
        for y in ys.clone() {
            for x in xs.clone() {
                // SAFETY: the caller vouches for the tile.
                unsafe { job.run([x, y, z], &mut OnHost(Cell::from_mut(&mut current.0))) };
            }
        }
    }
}

/// What the compiler extracts. The host never calls it.
unsafe fn entry<J: Job>(job: *const (), x: usize, y: usize, z: usize) {
    // SAFETY: the runtime passes the job that was launched, and each index of its space once.
    unsafe { (*job.cast::<J>()).run([x, y, z], &mut InKernel) }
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
