//! A device's context and command queue.

use std::ffi::CString;
use std::ops::Range;
use std::ptr::{from_ref, null, null_mut};

use outrigger_ir::Kernel;
use outrigger_shader::{Group, opencl};

use super::api::{self, Functions, Handle, call, info, text};
use super::compiler::Compiler;
use crate::Error;
use crate::driver::portable::Api;
use crate::driver::portable::memory::Allocation;

const BLOCKING: u32 = 1;

/// It stays open until the process ends.
pub struct Queue {
    functions: &'static Functions,
    device: Handle,
    context: Handle,
    queue: Handle,
    compiler: Compiler,
    /// Whether a kernel may be running, which a blocking write would wait for.
    is_busy: bool,
}

pub struct Buffer(&'static Functions, Handle);

impl Drop for Buffer {
    fn drop(&mut self) {
        // SAFETY: this is our one reference, and the driver keeps the buffer for commands that are still queued.
        unsafe { (self.0.clReleaseMemObject)(self.1) };
    }
}

pub struct Pipeline {
    kernel: Handle,
    /// The buffer that each parameter takes, but for the last.
    buffers: Vec<u32>,
    group: [u32; 3],
}

impl Queue {
    pub fn open(
        functions: &'static Functions,
        platform: Handle,
        device: Handle,
        compiler: Compiler,
    ) -> Result<Self, Error> {
        const PLATFORM: isize = 0x1084;
        let properties = [PLATFORM, platform.0 as isize, 0];
        // SAFETY: the handles are the driver's, and the list of properties ends with 0.
        unsafe {
            let context = call!(new functions, clCreateContext(properties.as_ptr(), 1, &device, null_mut(), null_mut()))?;
            Ok(Queue {
                functions,
                device,
                context,
                queue: call!(new functions, clCreateCommandQueue(context, device, 0))?,
                compiler,
                is_busy: false,
            })
        }
    }

    fn build(&self, program: Handle, kernel: &Kernel) -> Result<Handle, Error> {
        const LOG: u32 = 0x1183;
        let functions = self.functions;
        let name = CString::new(&*kernel.name).unwrap_or_default();
        let options = self.compiler.options(kernel);
        // SAFETY: the program is alive, the strings end with 0, and `info` passes a buffer with its length.
        unsafe {
            call!(
                functions,
                clBuildProgram(
                    program,
                    1,
                    &self.device,
                    options.as_ptr(),
                    null_mut(),
                    null_mut()
                )
            )
            .map_err(|error| {
                let log = info(|room, answer, length| {
                    (functions.clGetProgramBuildInfo)(
                        program,
                        self.device,
                        LOG,
                        room,
                        answer,
                        length,
                    )
                });
                Error::new(error.kind(), format!("{error}\n{}", text(&log)))
            })?;
            call!(new functions, clCreateKernel(program, name.as_ptr()))
        }
    }
}

impl Api for Queue {
    type Buffer = Buffer;
    type Pipeline = Pipeline;

    fn create(&mut self, bytes: u64) -> Result<Buffer, Error> {
        const READ_WRITE: u64 = 1;
        // SAFETY: no host memory is passed.
        let buffer = unsafe {
            call!(new self.functions, clCreateBuffer(self.context, READ_WRITE, bytes as usize, null_mut()))
        }?;
        Ok(Buffer(self.functions, buffer))
    }

    unsafe fn write(
        &mut self,
        to: &Buffer,
        offset: u64,
        from: *const u8,
        bytes: usize,
    ) -> Result<(), Error> {
        const COPY_HOST_POINTER: u64 = 1 << 5;
        /// A second copy of more would be too much memory to spend on a wait.
        const MOST_COPIED: usize = 16 << 20;
        if self.is_busy && bytes <= MOST_COPIED {
            let from = from.cast_mut().cast();
            // SAFETY: the caller vouches for the source, which the driver only reads, and is done with on return.
            let copy = unsafe {
                call!(new self.functions, clCreateBuffer(self.context, COPY_HOST_POINTER, bytes, from))
            }?;
            return self.copy(
                (&Buffer(self.functions, copy), 0),
                (to, offset),
                bytes as u64,
            );
        }
        // SAFETY: the caller vouches for the source, which the driver is done with on return.
        unsafe {
            call!(
                self.functions,
                clEnqueueWriteBuffer(
                    self.queue,
                    to.1,
                    BLOCKING,
                    offset as usize,
                    bytes,
                    from,
                    0,
                    null_mut(),
                    null_mut()
                )
            )
        }
    }

    unsafe fn read(
        &mut self,
        from: &Buffer,
        offset: u64,
        to: *mut u8,
        bytes: usize,
    ) -> Result<(), Error> {
        self.is_busy = false;
        // SAFETY: the caller vouches for the target, which the driver is done with on return.
        unsafe {
            call!(
                self.functions,
                clEnqueueReadBuffer(
                    self.queue,
                    from.1,
                    BLOCKING,
                    offset as usize,
                    bytes,
                    to,
                    0,
                    null_mut(),
                    null_mut()
                )
            )
        }
    }

    fn copy(&mut self, from: (&Buffer, u64), to: (&Buffer, u64), bytes: u64) -> Result<(), Error> {
        let [start, target, bytes] = [from.1, to.1, bytes].map(|number| number as usize);
        // SAFETY: the driver checks the ranges.
        unsafe {
            call!(
                self.functions,
                clEnqueueCopyBuffer(
                    self.queue,
                    from.0.1,
                    to.0.1,
                    start,
                    target,
                    bytes,
                    0,
                    null_mut(),
                    null_mut()
                )
            )
        }
    }

    fn compile(&mut self, kernel: &Kernel, group: Group) -> Result<Pipeline, Error> {
        let (kernel, group) = self.compiler.adapt(kernel, group)?;
        let kernel = &*kernel;
        let source = opencl::source(kernel, group);
        // SAFETY: the text comes with its length.
        let program = unsafe {
            call!(new self.functions, clCreateProgramWithSource(self.context, 1, &source.as_ptr(), &source.len()))
        }?;
        let built = self.build(program, kernel);
        // SAFETY: a kernel keeps its program alive.
        unsafe { (self.functions.clReleaseProgram)(program) };
        Ok(Pipeline {
            kernel: built?,
            buffers: outrigger_shader::bindings(kernel)
                .iter()
                .map(|binding| binding.0)
                .collect(),
            group: group.size,
        })
    }

    unsafe fn dispatch(
        &mut self,
        pipeline: &Pipeline,
        views: &[(&Buffer, Range<u64>)],
        arguments: &[u8],
        groups: [u32; 3],
    ) -> Result<(), Error> {
        let mut block = arguments.to_vec();
        block.resize(arguments.len() / 8 * 8 + 8, 0);
        let spilled = (!opencl::is_by_value(block.len()))
            .then(|| Allocation::holding(self, &block))
            .transpose()?;
        let (functions, kernel) = (self.functions, pipeline.kernel);
        let buffers = pipeline
            .buffers
            .iter()
            .map(|&number| views[number as usize].0)
            .chain(spilled.iter().map(|spilled| &spilled.buffer));
        let values = buffers
            .map(|buffer| (size_of::<Handle>(), from_ref(&buffer.1).cast()))
            .chain(spilled.is_none().then_some((block.len(), block.as_ptr())));
        self.is_busy = true;
        let local = pipeline.group.map(|length| length as usize);
        let global = [0, 1, 2].map(|axis| local[axis] * groups[axis] as usize);
        // SAFETY: each argument comes with its size, and is copied. The caller vouches for the kernel.
        unsafe {
            (0..).zip(values).try_for_each(|(index, (size, value))| {
                call!(functions, clSetKernelArg(kernel, index, size, value))
            })?;
            call!(
                functions,
                clEnqueueNDRangeKernel(
                    self.queue,
                    kernel,
                    3,
                    null(),
                    global.as_ptr(),
                    local.as_ptr(),
                    0,
                    null_mut(),
                    null_mut()
                )
            )
        }
    }

    fn flush(&mut self) -> Result<(), Error> {
        // SAFETY: the queue is alive.
        unsafe { call!(self.functions, clFlush(self.queue)) }
    }

    fn finish(&mut self) -> Result<(), Error> {
        self.is_busy = false;
        // SAFETY: the queue is alive.
        unsafe { call!(self.functions, clFinish(self.queue)) }
    }
}
