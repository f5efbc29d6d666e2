//! The heap and the RPC ports of loops that allocate or print. A context gets each with the first loop that needs it.

use outrigger_abi::fault::Record;
use outrigger_abi::manifest::Kernel;
use outrigger_device::heap::{self, Books};
use outrigger_device::{Region, rpc};

use super::api::{Attribute, Handle};
use super::context::Context;
use crate::driver::DeviceMemory;
use crate::rpc::Ports;
use crate::rpc::printing::print_during;
use crate::{Error, ErrorKind, size};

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
                    *self
                        .heap
                        .insert(Heap::allocate(context, bytes, HEAP_VARIABLE)?)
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

    /// Serves a launch, which `run` starts and waits for. No address outlives one, so each gets an empty heap.
    pub fn provide(
        &self,
        context: &Context,
        kernel: &Kernel,
        record: &Record,
        run: impl FnOnce() -> Result<(), Error> + Send,
    ) -> Result<(), Error> {
        let heap = self.heap.filter(|_| kernel.allocates);
        heap.map(|heap| heap.clear(context)).transpose()?;
        match self.ports.filter(|_| kernel.prints) {
            Some(ports) => print_during(ports, || context.enter().and_then(|_current| run())),
            None => run(),
        }?;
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
        let zeros = vec![0; size_of::<Books>()];
        // SAFETY: there are that many zeros.
        unsafe { context.write(self.0.start, zeros.as_ptr(), zeros.len()) }
    }

    /// Says so, if it has refused a request.
    pub fn exhaustion(&self, context: &Context, setting: &str) -> Result<Option<Error>, Error> {
        let mut refused = [0; 8];
        // SAFETY: the array is that long.
        unsafe { context.read(self.0.start, refused.as_mut_ptr(), refused.len()) }?;
        let (refused, size) = (
            u64::from_le_bytes(refused),
            self.0.size - size_of::<Books>() as u64,
        );
        let message = format!(
            "the device's heap of {size} bytes had no room for {refused} more; enlarge it with {setting}, such as {}M",
            ((size.saturating_add(refused)) >> 19).max(1)
        );
        Ok((refused != 0).then(|| Error::new(ErrorKind::OutOfMemory, message)))
    }
}
