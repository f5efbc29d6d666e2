//! What a device must do, and one module for each way to do it.

mod adapter;
pub(crate) mod cpu;
#[expect(
    clippy::not_unsafe_ptr_arg_deref,
    reason = "a handle comes from the driver, and only goes back to it"
)]
pub mod cuda;
pub(crate) mod portable;

use std::mem::MaybeUninit;
use std::sync::Mutex;
use std::sync::atomic::AtomicBool;

use outrigger_abi::fault::{QUEUE_STEP, QUEUED, Record, STRAY_ADDRESS};
use outrigger_abi::kernel::Tile;
use outrigger_abi::manifest::{Image, Kernel};

pub(crate) use self::adapter::{Adapter, Rank};
use crate::Error;

/// An open device.
pub(crate) trait Driver: Send + Sync {
    /// Its own memory, or `None` if its kernels use the host's.
    fn memory(&self) -> Option<&dyn DeviceMemory>;

    /// Where launches can wait for their turn. A device has one if it has its own memory.
    fn queue(&self) -> Option<&dyn Queue> {
        None
    }

    /// Where other compilers' CUDA kernels can run, if anywhere.
    fn cuda_context(&self) -> Option<&cuda::Context> {
        None
    }

    /// What the log should say of how a launch runs.
    fn remark(&self, _dispatch: &Dispatch) -> Option<String> {
        None
    }

    /// Runs a kernel and waits for it. A panic goes into the record, and is no error here.
    ///
    /// # Safety
    ///
    /// The arguments must be valid for the kernel on every tile.
    unsafe fn run(&self, dispatch: &Dispatch) -> Result<(), Error>;
}

/// A device that runs its launches and copies in the order in which it gets them.
pub(crate) trait Queue: Sync {
    /// Starts a kernel that does not print, and does not wait for it. `status` is the [queued](QUEUED) place for its
    /// [`Status`]. Without one, the kernel must have no faults.
    ///
    /// # Safety
    ///
    /// As for [`Driver::run`]. The dispatch's record and aftermath are not used.
    unsafe fn submit(&self, dispatch: &Dispatch, status: Option<u64>) -> Result<(), Error>;

    /// Fails if there is more to say of a kernel's failure than its record does.
    fn diagnose(&self, kernel: &Kernel, status: &Status) -> Result<(), Error>;
}

/// What a kernel tells its driver.
#[derive(Default)]
#[repr(C)]
pub(crate) struct Status {
    pub record: Record,
    /// Not 0 if a portable kernel has met an address that is not the device's.
    pub stray: u64,
    /// Not 0 if its driver has ended a loop early.
    pub cut_short: u64,
}

const _: () = assert!(std::mem::offset_of!(Status, stray) == STRAY_ADDRESS);
const _: () = assert!(QUEUED + size_of::<Status>() as u64 <= QUEUE_STEP);

impl Status {
    pub fn is_set(&self) -> bool {
        self.record.is_set() || self.stray != 0 || self.cut_short != 0
    }
}

/// A place in the order of a device's work. The default is before all of it.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Ticket(pub u64);

/// Some of a device's bytes, and where the host wants them.
#[derive(Clone, Copy)]
pub struct Download {
    pub from: u64,
    pub to: *mut u8,
    pub bytes: usize,
}

/// Memory that the host reaches only by copying. Addresses are what the device's kernels use as pointers.
///
/// Copies and launches take effect in the order of their calls, and memory may be freed while those still use it.
pub trait DeviceMemory: Send + Sync {
    /// The alignment of every allocation.
    fn alignment(&self) -> usize;

    fn allocate(&self, bytes: usize) -> Result<u64, Error>;

    fn free(&self, address: u64);

    /// It may return before the bytes have arrived, and no longer needs the source then.
    ///
    /// # Safety
    ///
    /// `from` must be readable for that many bytes, though they need not be initialised.
    unsafe fn write(&self, to: u64, from: *const u8, bytes: usize) -> Result<(), Error>;

    /// The place after all the work that it has got so far.
    fn ticket(&self) -> Ticket {
        Ticket::default()
    }

    /// If a write of so many bytes could run beside a kernel now: the place up to which all work is known to be over.
    fn would_overlap(&self, _bytes: usize) -> Option<Ticket> {
        None
    }

    /// A write that may overtake the kernels before it.
    ///
    /// # Safety
    ///
    /// As for [`write`](Self::write), and no work that is not over may use the target.
    unsafe fn write_aside(&self, to: u64, from: *const u8, bytes: usize) -> Result<(), Error> {
        // SAFETY: the caller vouches for the source.
        unsafe { self.write(to, from, bytes) }
    }

    /// Several reads, with one wait if it can.
    ///
    /// # Safety
    ///
    /// As for [`read`](Self::read).
    unsafe fn read_all(&self, parts: &[Download]) -> Result<(), Error> {
        // SAFETY: the caller vouches for the targets.
        (parts.iter()).try_for_each(|part| unsafe { self.read(part.from, part.to, part.bytes) })
    }

    /// Waits for the work before it.
    ///
    /// # Safety
    ///
    /// `to` must be writable for that many bytes.
    unsafe fn read(&self, from: u64, to: *mut u8, bytes: usize) -> Result<(), Error>;
}

/// A copy of a device's memory.
pub(crate) type Bytes = Vec<MaybeUninit<u8>>;

/// What a driver tells of a launch, besides its fault.
#[derive(Default)]
pub(crate) struct Aftermath {
    pub has_printed: AtomicBool,
    /// Whether outputs may point into the device's heap.
    pub wants_heap: bool,
    /// Then the address and the contents of all that is in use there. The next launch empties it.
    pub heap: Mutex<Option<(u64, Bytes)>>,
}

/// One launch, ready to run.
pub(crate) struct Dispatch<'a> {
    pub kernel: &'static Kernel,
    /// The kernel's images for this driver's target.
    pub images: &'static [Image],
    /// One word for each of the kernel's parameters.
    pub arguments: &'a [u64],
    /// An address in each allocation that a pointer inside the captured data leads to.
    pub stored: &'a [u64],
    /// The index space.
    pub whole: Tile,
    /// The same in pieces, each with the variant that runs it.
    pub tiles: &'a [(Tile, usize)],
    pub record: &'a Record,
    pub aftermath: &'a Aftermath,
    /// The threads of each item, if the items are blocks, or else 0.
    pub threads: u32,
    /// The memory that each block needs.
    pub shared_bytes: u32,
}
