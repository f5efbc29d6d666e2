//! The heap and the RPC ports of loops that allocate or print. A context gets each with the first loop that needs it.

use outrigger_abi::fault::Record;
use outrigger_abi::manifest::Kernel;
use outrigger_device::heap::{self, Books};
use outrigger_device::{Region, rpc};

use super::api::{Attribute, Handle};
use super::context::Context;
use crate::driver::{Bytes, DeviceMemory, Dispatch};
use crate::rpc::Ports;
use crate::rpc::printing::print_during;
use crate::{Error, ErrorKind, lock, size};

const HEAP_VARIABLE: &str = "OUTRIGGER_HEAP";
const PORTS: usize = 1024;

#[derive(Default)]
pub struct Services {
    heap: Option<Heap>,
    ports: Option<Ports>,
}

impl Services {
    /// Tells a module where they are.
    pub fn connect(
        &mut self,
        context: &Context,
        module: Handle,
        kernel: &Kernel,
    ) -> Result<(), Error> {
        if kernel.allocates {
            let heap = match self.heap {
                Some(heap) => heap,
                None => {
                    let default = (context.total_memory()? / 16).min(512 << 20);
                    let bytes = size::from_environment(HEAP_VARIABLE)?.unwrap_or(default);
                    let heap = Heap::allocate(context, bytes, HEAP_VARIABLE)?;
                    heap.clear(context)?;
                    *self.heap.insert(heap)
                }
            };
            context.set_variable(module, heap::HEAP, &heap.0)?;
        }
        if kernel.prints {
            let ports = match self.ports {
                Some(ports) => ports,
                None => {
                    let lanes = context.attribute(Attribute::WarpSize)? as usize;
                    let memory = context.map_host_memory(Ports::size(PORTS, lanes))?;
                    // SAFETY: the memory is zeroed and never freed, and launches take turns.
                    *self
                        .ports
                        .insert(unsafe { Ports::new(memory, PORTS, lanes) })
                }
            };
            context.set_variable(module, rpc::CLIENT, &ports.client())?;
        }
        Ok(())
    }

    /// Serves a launch, which `run` starts and waits for. What outlives one is copied out, so each gets an empty heap.
    pub fn provide(
        &self,
        context: &Context,
        dispatch: &Dispatch,
        record: &Record,
        run: impl FnOnce() -> Result<(), Error> + Send,
    ) -> Result<(), Error> {
        let (kernel, aftermath) = (dispatch.kernel, dispatch.aftermath);
        let heap = self.heap.filter(|_| kernel.allocates);
        self.prepare(context, kernel)?;
        match self.ports.filter(|_| kernel.prints) {
            Some(ports) => print_during(ports, &aftermath.has_printed, || {
                context.enter().and_then(|_current| run())
            }),
            None => run(),
        }?;
        if let Some(heap) = heap.filter(|_| aftermath.wants_heap && !record.is_set()) {
            *lock(&aftermath.heap) = Some(heap.contents(context)?);
        }
        self.diagnose(context, kernel, record)
    }

    /// Empties the heap for a launch.
    pub fn prepare(&self, context: &Context, kernel: &Kernel) -> Result<(), Error> {
        // A refusal stays on record, since a batch asks for it only after its later launches.
        let heap = self.heap.filter(|_| kernel.allocates);
        heap.map_or(Ok(()), |heap| heap.clear_from(context, size_of::<u64>()))
    }

    /// Fails if the heap is the cause of a fault.
    pub fn diagnose(
        &self,
        context: &Context,
        kernel: &Kernel,
        record: &Record,
    ) -> Result<(), Error> {
        let heap = self.heap.filter(|_| kernel.allocates);
        let out_of_memory = record.is_set()
            && kernel.faults.describe(record).0 == outrigger_abi::fault::ALLOCATION_FAILED;
        let exhausted = heap
            .filter(|_| out_of_memory)
            .map(|heap| heap.exhaustion(context, HEAP_VARIABLE));
        exhausted.transpose()?.flatten().map_or(Ok(()), Err)
    }
}

/// Device memory for `outrigger_device::heap`.
#[derive(Clone, Copy)]
pub struct Heap(pub Region);

impl Heap {
    /// `setting` is how the user changes its size.
    pub fn allocate(context: &Context, bytes: usize, setting: &str) -> Result<Self, Error> {
        let size = (bytes as u64)
            .saturating_add(size_of::<Books>() as u64)
            .min(heap::MAX_SIZE)
            & !15;
        let start = context
            .allocate(size as usize)
            .map_err(|error| Self::blame(&error, setting))?;
        Ok(Heap(Region { start, size }))
    }

    /// Says that the memory which could not be had was for a heap.
    pub fn blame(error: &Error, setting: &str) -> Error {
        Error::new(
            error.kind(),
            format!("{error}\nthis is the heap; set {setting} to fewer bytes"),
        )
    }

    pub fn clear(&self, context: &Context) -> Result<(), Error> {
        self.clear_from(context, 0)
    }

    fn clear_from(&self, context: &Context, offset: usize) -> Result<(), Error> {
        let zeros = vec![0; size_of::<Books>() - offset];
        // SAFETY: there are that many zeros.
        unsafe { context.write(self.0.start + offset as u64, zeros.as_ptr(), zeros.len()) }
    }

    /// The size of a request that it has refused, and how many bytes it has cut into blocks.
    fn state(&self, context: &Context) -> Result<[u64; 2], Error> {
        let mut words = [0u64; 2];
        // SAFETY: the array is that long.
        unsafe { context.read(self.0.start, words.as_mut_ptr().cast(), size_of_val(&words)) }?;
        Ok(words)
    }

    fn capacity(&self) -> u64 {
        self.0.size - size_of::<Books>() as u64
    }

    /// The address and the bytes of all its blocks.
    fn contents(&self, context: &Context) -> Result<(u64, Bytes), Error> {
        let (start, [_, used]) = (
            self.0.start + size_of::<Books>() as u64,
            self.state(context)?,
        );
        let mut bytes = vec![std::mem::MaybeUninit::uninit(); used.min(self.capacity()) as usize];
        if !bytes.is_empty() {
            // SAFETY: the vector is that long.
            unsafe { context.read(start, bytes.as_mut_ptr().cast(), bytes.len()) }?;
        }
        Ok((start, bytes))
    }

    /// Says so, if it has refused a request.
    pub fn exhaustion(&self, context: &Context, setting: &str) -> Result<Option<Error>, Error> {
        let ([refused, _], size) = (self.state(context)?, self.capacity());
        let message = format!(
            "the device's heap of {size} bytes had no room for {refused} more; enlarge it with {setting}, such as {}M",
            ((size.saturating_add(refused)) >> 19).max(1)
        );
        Ok((refused != 0).then(|| Error::new(ErrorKind::OutOfMemory, message)))
    }
}
