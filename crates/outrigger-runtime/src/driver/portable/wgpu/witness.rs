//! Tells whether each dispatch has run to its end.
//!
//! A system stops a kernel that keeps the screen waiting. On Metal and OpenGL, wgpu does not ask whether that has
//! happened, and the outputs would be half written. So a kernel that counts follows each dispatch in its pass, and is
//! stopped with it.

use ::wgpu::{self as wgpu, BufferUsages};
use outrigger_shader::Group;

use super::queue::{Pipeline, Queue, buffer};
use crate::driver::portable::Api;
use crate::{Error, ErrorKind};

const KERNEL: &str = "kernel count items {
  %0:u32 = load buffer.0 4 0:u32 0:u32
  %1:u32 = add %0 1:u32
  store buffer.0 4 0:u32 0:u32 %1
}";
const BYTES: u64 = 4;

pub struct Witness {
    pipeline: Pipeline,
    bindings: wgpu::BindGroup,
    count: wgpu::Buffer,
    readback: wgpu::Buffer,
    /// What the count was when it was last read.
    seen: u32,
    /// How many dispatches there have been since.
    pub pending: u32,
}

impl Witness {
    pub fn new(queue: &mut Queue) -> Result<Self, Error> {
        let module = outrigger_ir::parse(KERNEL).expect("the kernel is well formed");
        let group = Group {
            size: [1; 3],
            shared_bytes: 0,
        };
        let (pipeline, count) = (
            queue.compile(&module.kernels[0], group)?,
            queue.create(BYTES)?,
        );
        let usage = BufferUsages::MAP_READ | BufferUsages::COPY_DST;
        Ok(Witness {
            bindings: queue.bind(&pipeline, &[(&count, 0..BYTES)]),
            readback: buffer(&queue.device, BYTES, usage),
            pipeline,
            count,
            seen: 0,
            pending: 0,
        })
    }

    pub fn follow(&self, pass: &mut wgpu::ComputePass) {
        self.pipeline.record(pass, &self.bindings, [1; 3]);
    }

    /// Waits for the device, and fails if a pending dispatch was stopped.
    pub fn check(&mut self, queue: &Queue) -> Result<(), Error> {
        queue.read_through(&self.readback, &self.count, 0..BYTES, |bytes| {
            let count = u32::from_le_bytes(bytes.try_into().expect("it is one word"));
            let finished = count.wrapping_sub(std::mem::replace(&mut self.seen, count));
            match finished == std::mem::take(&mut self.pending) {
                true => Ok(()),
                false => Err(Error::new(
                    ErrorKind::Driver,
                    "the system stopped a loop before its end, as it does when one runs for seconds; split it, or run it on `cpu`",
                )),
            }
        })?
    }
}

#[cfg(test)]
mod tests {
    use super::super::now;
    use super::*;

    #[test]
    fn a_dispatch_that_did_not_end_fails_one_wait() {
        let instance = wgpu::Instance::new(wgpu::InstanceDescriptor::new_without_display_handle());
        let Some(adapter) = now(instance.enumerate_adapters(wgpu::Backends::GL)).pop() else {
            return outrigger_testkit::skip("there is no OpenGL device (see .ci/tools)");
        };
        let mut queue = Queue::open(&adapter, wgpu::Features::empty()).unwrap();
        let counter = Witness::new(&mut queue).unwrap();
        let mut finish = |lost| {
            // SAFETY: the kernel reaches one word of its buffer.
            unsafe {
                queue.dispatch(
                    &counter.pipeline,
                    &[(&counter.count, 0..BYTES)],
                    &[],
                    [1; 3],
                )
            }?;
            queue.witness.as_mut().unwrap().pending += lost;
            queue.finish()
        };
        assert!(finish(0).is_ok());
        assert!(finish(1).unwrap_err().to_string().contains("stopped"));
        assert!(finish(0).is_ok());
    }
}
