//! An open device: its errors, its pipelines and its dispatches.

use std::borrow::Cow;
use std::num::NonZeroU64;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex};

use ::wgpu::{self as wgpu, BufferBindingType, BufferUsages, Features};
use outrigger_ir::Kernel;
use outrigger_shader::Group;
use outrigger_shader::naga::{self as shader, Dialect};

use super::now;
use super::witness::Witness;
use crate::driver::portable::Api;
use crate::driver::portable::run::refuse;
use crate::{Error, ErrorKind, lock};

/// Room for every argument that a kernel can have.
const ARGUMENT_BYTES: u64 = 8 << 10;

pub struct Queue {
    pub(super) device: wgpu::Device,
    pub(super) queue: wgpu::Queue,
    /// What reads go through. It grows as needed.
    pub(super) readback: Option<wgpu::Buffer>,
    pub(super) witness: Option<Witness>,
    arguments: wgpu::Buffer,
    dialect: Dialect,
    trouble: Arc<Mutex<Trouble>>,
}

/// What wgpu has reported.
#[derive(Default)]
struct Trouble {
    /// The first error since the last look.
    error: Option<Error>,
    lost: Option<Error>,
}

pub struct Pipeline {
    pipeline: wgpu::ComputePipeline,
    layout: wgpu::BindGroupLayout,
    /// The buffer that each binding takes, but for the last.
    buffers: Vec<u32>,
}

impl Queue {
    pub fn open(adapter: &wgpu::Adapter, required_features: Features) -> Result<Self, Error> {
        let descriptor = wgpu::DeviceDescriptor {
            required_features,
            required_limits: adapter.limits(),
            ..Default::default()
        };
        let (device, queue) = now(adapter.request_device(&descriptor)).map_err(|error| {
            Error::new(
                ErrorKind::NoDevice,
                format!("cannot open the device: {error}"),
            )
        })?;
        let trouble = Arc::<Mutex<Trouble>>::default();
        let (on_error, on_loss) = (trouble.clone(), trouble.clone());
        device.on_uncaptured_error(Arc::new(move |error| {
            let kind = if matches!(error, wgpu::Error::OutOfMemory { .. }) {
                ErrorKind::OutOfMemory
            } else {
                ErrorKind::Driver
            };
            lock(&on_error)
                .error
                .get_or_insert(Error::new(kind, error.to_string().trim()));
        }));
        device.set_device_lost_callback(move |_, why| {
            lock(&on_loss).lost = Some(Error::new(ErrorKind::Driver, format!("the device was lost ({why}); if a loop ran for seconds, split it, and start the program again")));
        });
        let backend = adapter.get_info().backend;
        let dialect = Dialect {
            has_u64: required_features.contains(Features::SHADER_INT64),
            marks_coherence: required_features.contains(Features::MEMORY_DECORATION_COHERENT),
            is_metal: backend == wgpu::Backend::Metal,
        };
        let arguments = buffer(
            &device,
            ARGUMENT_BYTES,
            BufferUsages::UNIFORM | BufferUsages::COPY_DST,
        );
        let mut queue = Queue {
            device,
            queue,
            readback: None,
            witness: None,
            arguments,
            dialect,
            trouble,
        };
        if matches!(backend, wgpu::Backend::Metal | wgpu::Backend::Gl) {
            queue.witness = Some(queue.attempt(Witness::new)?);
        }
        Ok(queue)
    }

    /// Turns all of wgpu's ways to fail into a result: its handlers, and the panics of what it holds to be fatal.
    pub(super) fn attempt<T>(
        &mut self,
        work: impl FnOnce(&mut Self) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let result = catch_unwind(AssertUnwindSafe(|| work(self))).unwrap_or_else(|payload| {
            let text = payload
                .downcast_ref::<String>()
                .map_or("it panicked", String::as_str);
            Err(Error::new(
                ErrorKind::Driver,
                format!("wgpu failed: {text}"),
            ))
        });
        let mut trouble = lock(&self.trouble);
        let error = trouble.error.take();
        trouble.lost.clone().or(error).map_or(result, Err)
    }

    pub(super) fn submit(&self, record: impl FnOnce(&mut wgpu::CommandEncoder)) {
        let mut encoder = self.device.create_command_encoder(&Default::default());
        record(&mut encoder);
        self.queue.submit([encoder.finish()]);
    }

    pub(super) fn bind(
        &self,
        pipeline: &Pipeline,
        views: &[(&wgpu::Buffer, Range<u64>)],
    ) -> wgpu::BindGroup {
        let view = |&number: &u32| {
            let (buffer, range) = &views[number as usize];
            wgpu::BindingResource::Buffer(wgpu::BufferBinding {
                buffer,
                offset: range.start,
                size: NonZeroU64::new(range.end - range.start),
            })
        };
        let resources = pipeline
            .buffers
            .iter()
            .map(view)
            .chain([self.arguments.as_entire_binding()]);
        let entries: Vec<_> = (0..)
            .zip(resources)
            .map(|(binding, resource)| wgpu::BindGroupEntry { binding, resource })
            .collect();
        self.device.create_bind_group(&wgpu::BindGroupDescriptor {
            label: None,
            layout: &pipeline.layout,
            entries: &entries,
        })
    }

    /// Waits for the dispatches that the witness has yet to vouch for, and says whether there were any.
    pub(super) fn hear_witness(&mut self) -> Result<bool, Error> {
        let Some(mut witness) = self.witness.take_if(|witness| witness.pending != 0) else {
            return Ok(false);
        };
        let verdict = self.attempt(|this| witness.check(this));
        self.witness = Some(witness);
        verdict.map(|()| true)
    }

    pub(super) fn wait(&self) -> Result<(), Error> {
        self.device
            .poll(wgpu::PollType::wait_indefinitely())
            .map(drop)
            .map_err(|error| {
                Error::new(
                    ErrorKind::Driver,
                    format!("waiting for the device failed: {error}"),
                )
            })
    }
}

impl Pipeline {
    pub fn record(
        &self,
        pass: &mut wgpu::ComputePass,
        bindings: &wgpu::BindGroup,
        [x, y, z]: [u32; 3],
    ) {
        pass.set_pipeline(&self.pipeline);
        pass.set_bind_group(0, bindings, &[]);
        pass.dispatch_workgroups(x, y, z);
    }
}

pub fn buffer(device: &wgpu::Device, size: u64, usage: BufferUsages) -> wgpu::Buffer {
    device.create_buffer(&wgpu::BufferDescriptor {
        label: None,
        size,
        usage,
        mapped_at_creation: false,
    })
}

impl Api for Queue {
    type Buffer = wgpu::Buffer;
    type Pipeline = Pipeline;

    fn create(&mut self, bytes: u64) -> Result<wgpu::Buffer, Error> {
        self.attempt(|this| {
            Ok(buffer(
                &this.device,
                bytes,
                BufferUsages::STORAGE | BufferUsages::COPY_SRC | BufferUsages::COPY_DST,
            ))
        })
    }

    unsafe fn write(
        &mut self,
        to: &wgpu::Buffer,
        offset: u64,
        from: *const u8,
        bytes: usize,
    ) -> Result<(), Error> {
        // SAFETY: the caller vouches for the source.
        self.attempt(|this| unsafe { this.upload(to, offset, from, bytes) })
    }

    unsafe fn read(
        &mut self,
        from: &wgpu::Buffer,
        offset: u64,
        to: *mut u8,
        bytes: usize,
    ) -> Result<(), Error> {
        self.hear_witness()?;
        // SAFETY: the caller vouches for the target.
        self.attempt(|this| unsafe { this.download(from, offset, to, bytes) })
    }

    fn copy(
        &mut self,
        from: (&wgpu::Buffer, u64),
        to: (&wgpu::Buffer, u64),
        bytes: u64,
    ) -> Result<(), Error> {
        self.attempt(|this| {
            this.submit(|encoder| encoder.copy_buffer_to_buffer(from.0, from.1, to.0, to.1, bytes));
            Ok(())
        })
    }

    fn compile(&mut self, kernel: &Kernel, group: Group) -> Result<Pipeline, Error> {
        let (module, slots) = (
            shader::module(kernel, group, self.dialect).map_err(|why| refuse(&why))?,
            shader::slots(kernel),
        );
        let kinds = slots
            .iter()
            .map(|slot| BufferBindingType::Storage {
                read_only: !slot.usage.writes,
            })
            .chain([BufferBindingType::Uniform]);
        let entry = |(binding, ty)| wgpu::BindGroupLayoutEntry {
            binding,
            visibility: wgpu::ShaderStages::COMPUTE,
            ty: wgpu::BindingType::Buffer {
                ty,
                has_dynamic_offset: false,
                min_binding_size: None,
            },
            count: None,
        };
        let entries: Vec<_> = (0..).zip(kinds).map(entry).collect();
        self.attempt(|Queue { device, .. }| {
            let (label, source) = (
                Some(kernel.name.as_str()),
                wgpu::ShaderSource::Naga(Cow::Owned(module)),
            );
            // SAFETY: the kernel is Rust code with its own checks, and is as safe here as it is on the host.
            let module = unsafe {
                device.create_shader_module_trusted(
                    wgpu::ShaderModuleDescriptor { label, source },
                    wgpu::ShaderRuntimeChecks::unchecked(),
                )
            };
            let layout = device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor {
                label,
                entries: &entries,
            });
            let pipeline = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
                label,
                layout: Some(
                    &device.create_pipeline_layout(&wgpu::PipelineLayoutDescriptor {
                        label,
                        bind_group_layouts: &[Some(&layout)],
                        immediate_size: 0,
                    }),
                ),
                module: &module,
                entry_point: Some(shader::ENTRY),
                compilation_options: wgpu::PipelineCompilationOptions {
                    constants: &[],
                    zero_initialize_workgroup_memory: false,
                },
                cache: None,
            });
            Ok(Pipeline {
                pipeline,
                layout,
                buffers: slots.iter().map(|slot| slot.buffer).collect(),
            })
        })
    }

    unsafe fn dispatch(
        &mut self,
        pipeline: &Pipeline,
        views: &[(&wgpu::Buffer, Range<u64>)],
        arguments: &[u8],
        groups: [u32; 3],
    ) -> Result<(), Error> {
        self.attempt(|this| {
            let bindings = this.bind(pipeline, views);
            this.queue.write_buffer(&this.arguments, 0, arguments);
            this.submit(|encoder| {
                let mut pass = encoder.begin_compute_pass(&Default::default());
                pipeline.record(&mut pass, &bindings, groups);
                this.witness.iter().for_each(|one| one.follow(&mut pass));
            });
            Ok(())
        })?;
        self.witness.iter_mut().for_each(|one| one.pending += 1);
        Ok(())
    }

    fn finish(&mut self) -> Result<(), Error> {
        match self.hear_witness()? {
            true => Ok(()),
            false => self.attempt(|this| this.wait()),
        }
    }
}
