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

use outrigger_abi::fault::Record;
use outrigger_abi::kernel::Tile;
use outrigger_abi::manifest::{Image, Kernel};

pub(crate) use self::adapter::{Adapter, Rank};
use crate::Error;

/// An open device.
pub(crate) trait Driver: Send + Sync {
    /// Its own memory, or `None` if its kernels use the host's.
    fn memory(&self) -> Option<&dyn DeviceMemory>;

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

/// Memory that the host reaches only by copying. Addresses are what the device's kernels use as pointers.
pub trait DeviceMemory: Send + Sync {
    /// The alignment of every allocation.
    fn alignment(&self) -> usize;

    fn allocate(&self, bytes: usize) -> Result<u64, Error>;

    fn free(&self, address: u64);

    /// # Safety
    ///
    /// `from` must be readable for that many bytes, though they need not be initialised.
    unsafe fn write(&self, to: u64, from: *const u8, bytes: usize) -> Result<(), Error>;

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
