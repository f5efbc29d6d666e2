//! The devices that run structured IR. All that they share is here, over the small [`Api`] in which they differ.
//!
//! These APIs have buffers and no addresses, so the driver makes addresses up: each allocation is one buffer, and its
//! number is the [upper part](outrigger_ir::address) of a pointer. A launch [plans](plan) which buffers it binds, and
//! gets a pipeline that is specialised on that plan.

mod groups;
mod memory;
pub mod opencl;
mod pipelines;
mod plan;
mod reach;
mod run;
#[cfg(any(outrigger_wgpu, feature = "wgpu"))]
pub mod wgpu;

use std::ops::Range;
use std::sync::Mutex;

use outrigger_abi::manifest::{self, Target};
use outrigger_ir::Kernel;
use outrigger_shader::Group;

use self::memory::Allocations;
use self::pipelines::Pipelines;
use super::{DeviceMemory, Dispatch, Driver, Queue, Status};
use crate::driver::{Adapter, Rank};
use crate::{Error, Limits, lock};

#[cfg(not(any(outrigger_wgpu, feature = "wgpu")))]
pub mod wgpu {
    pub use {
        missing as list_dx12, missing as list_gl, missing as list_metal, missing as list_vulkan,
    };

    pub fn missing() -> Result<Vec<super::Adapter>, String> {
        Err("built without wgpu; give `cargo outrigger` this device in `--devices`, or for `outrigger devices`, install it with `--features wgpu`".into())
    }
}

/// One in-order queue of a device. Only [`read`](Self::read) and [`finish`](Self::finish) need to wait.
trait Api: Send + 'static {
    type Buffer: Send;
    type Pipeline: Send;

    fn create(&mut self, bytes: u64) -> Result<Self::Buffer, Error>;

    /// # Safety
    ///
    /// `from` must be readable for that many bytes, though they need not be initialised.
    unsafe fn write(
        &mut self,
        to: &Self::Buffer,
        offset: u64,
        from: *const u8,
        bytes: usize,
    ) -> Result<(), Error>;

    /// # Safety
    ///
    /// `to` must be writable for that many bytes.
    unsafe fn read(
        &mut self,
        from: &Self::Buffer,
        offset: u64,
        to: *mut u8,
        bytes: usize,
    ) -> Result<(), Error>;

    /// Copies between two buffers. The offsets and the length are multiples of 16.
    fn copy(
        &mut self,
        from: (&Self::Buffer, u64),
        to: (&Self::Buffer, u64),
        bytes: u64,
    ) -> Result<(), Error>;

    /// Compiles a bound kernel.
    fn compile(&mut self, kernel: &Kernel, group: Group) -> Result<Self::Pipeline, Error>;

    /// `views` has one entry for each number of a buffer.
    ///
    /// # Safety
    ///
    /// With these buffers and arguments, the kernel must stay within its memory.
    unsafe fn dispatch(
        &mut self,
        pipeline: &Self::Pipeline,
        views: &[(&Self::Buffer, Range<u64>)],
        arguments: &[u8],
        groups: [u32; 3],
    ) -> Result<(), Error>;

    /// Sees to it that the work so far starts.
    fn flush(&mut self) -> Result<(), Error> {
        Ok(())
    }

    fn finish(&mut self) -> Result<(), Error>;
}

/// What bounds a launch on a device.
#[derive(Clone, Debug)]
struct Capacity {
    /// The most buffers of one dispatch.
    bindings: usize,
    /// One binding shows at most 2 to this power of bytes.
    page_bits: u32,
    /// The most bytes of one allocation.
    allocation: u64,
    /// The most groups of one dispatch on each axis.
    groups: u32,
    /// The most threads of one group.
    threads: u32,
    /// Whether 64-bit atomics take a second binding.
    binds_twice: bool,
    /// Whether it can order atomics between groups. OpenCL's compiler says so itself.
    has_fences: bool,
    /// Whether it runs a group as a loop on one processor.
    is_processor: bool,
    /// Whether its kernels need [`outrigger_ir::llvmpipe::protect`].
    is_llvmpipe: bool,
}

/// An open device. Launches and transfers take turns.
struct Portable<A: Api>(Mutex<State<A>>);

struct State<A: Api> {
    api: A,
    capacity: Capacity,
    limits: Limits,
    allocations: Allocations<A::Buffer>,
    pipelines: Pipelines<A>,
    /// The address of the fault record, which is all zeros between launches.
    record: Option<u64>,
}

impl<A: Api> Driver for Portable<A> {
    fn memory(&self) -> Option<&dyn DeviceMemory> {
        Some(self)
    }

    unsafe fn run(&self, dispatch: &Dispatch) -> Result<(), Error> {
        // SAFETY: the caller vouches for the arguments.
        unsafe { lock(&self.0).run(dispatch) }
    }

    fn queue(&self) -> Option<&dyn Queue> {
        Some(self)
    }
}

impl<A: Api> Queue for Portable<A> {
    unsafe fn submit(&self, dispatch: &Dispatch, status: Option<u64>) -> Result<(), Error> {
        // SAFETY: the caller vouches for the arguments.
        unsafe { lock(&self.0).submit(dispatch, status) }
    }

    fn diagnose(&self, _: &manifest::Kernel, status: &Status) -> Result<(), Error> {
        run::diagnose(status)
    }
}

/// A device of this kind, as its driver lists it.
fn adapter<A: Api>(
    target: Target,
    description: String,
    rank: Rank,
    limits: Limits,
    capacity: Capacity,
    open: impl Fn() -> Result<A, Error> + Send + Sync + 'static,
) -> Adapter {
    let own_limits = limits.clone();
    let open = move || {
        let (capacity, limits) = (capacity.clone(), own_limits.clone());
        let state = State {
            api: open()?,
            capacity,
            limits,
            allocations: Allocations::default(),
            pipelines: Pipelines::default(),
            record: None,
        };
        Ok(Box::new(Portable(Mutex::new(state))) as Box<dyn Driver>)
    };
    Adapter {
        description,
        limits,
        rank,
        driver: Some((target, Box::new(open))),
    }
}

/// Puts the best device first, where its family's bare name finds it.
fn best_first(mut adapters: Vec<Adapter>) -> Vec<Adapter> {
    adapters.sort_by_key(|adapter| std::cmp::Reverse(adapter.rank));
    adapters
}
