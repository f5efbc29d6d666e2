//! Runs `peers/kernels.wgsl` through wgpu, with wgpu's checks off.

use anyhow::{Context, Result};
use benchmarks::protocol;
use benchmarks::workloads::Workload;
use outrigger::Device;
use wgpu::BufferUsages;
use wgpu::util::{BufferInitDescriptor, DeviceExt};

/// `ROW` and the size of a group in the kernels.
const ROW: usize = 1 << 20;
const GROUP: usize = 256;

/// Plays a contestant's part on the Vulkan adapter that `ours` is.
pub fn serve(workload: Workload, ours: &Device) -> Result<()> {
    let (backends, shape) = (wgpu::Backends::VULKAN, workload.shape());
    let flags = wgpu::InstanceFlags::ALLOW_UNDERLYING_NONCOMPLIANT_ADAPTER;
    let instance = wgpu::Instance::new(wgpu::InstanceDescriptor {
        backends,
        flags,
        ..wgpu::InstanceDescriptor::new_without_display_handle()
    });
    let mut adapters = pollster::block_on(instance.enumerate_adapters(backends)).into_iter();
    let adapter = adapters
        .find(|adapter| ours.description().starts_with(&adapter.get_info().name))
        .context("wgpu does not list the device")?;
    let (device, queue) = pollster::block_on(adapter.request_device(&wgpu::DeviceDescriptor {
        required_limits: adapter.limits(),
        ..Default::default()
    }))?;

    // SAFETY: the kernels stay within the buffers of their workloads, and their loops end.
    let module = unsafe {
        device.create_shader_module_trusted(
            wgpu::include_wgsl!("../../../peers/kernels.wgsl"),
            wgpu::ShaderRuntimeChecks::unchecked(),
        )
    };
    let pipeline = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
        label: None,
        layout: None,
        module: &module,
        entry_point: Some(workload.name().trim_end_matches("_naive")),
        compilation_options: Default::default(),
        cache: None,
    });
    let (length, size) = (
        shape.width * shape.height,
        (4 * shape.width * shape.height * shape.outputs) as u64,
    );
    let output = |usage| {
        device.create_buffer(&wgpu::BufferDescriptor {
            label: None,
            size,
            usage,
            mapped_at_creation: false,
        })
    };
    let mut buffers = vec![output(BufferUsages::STORAGE | BufferUsages::COPY_SRC)];
    for &(seed, low, span) in shape.inputs {
        let contents: Vec<u8> = protocol::input(length, seed, low, span)
            .into_iter()
            .flat_map(f32::to_le_bytes)
            .collect();
        buffers.push(device.create_buffer_init(&BufferInitDescriptor {
            label: None,
            contents: &contents,
            usage: BufferUsages::STORAGE,
        }));
    }
    let entries: Vec<_> = (0..)
        .zip(&buffers)
        .map(|(binding, buffer)| wgpu::BindGroupEntry {
            binding,
            resource: buffer.as_entire_binding(),
        })
        .collect();
    let bindings = device.create_bind_group(&wgpu::BindGroupDescriptor {
        label: None,
        layout: &pipeline.get_bind_group_layout(0),
        entries: &entries,
    });

    let finish = |record: &dyn Fn(&mut wgpu::CommandEncoder)| {
        let mut encoder = device.create_command_encoder(&Default::default());
        record(&mut encoder);
        queue.submit([encoder.finish()]);
        device
            .poll(wgpu::PollType::wait_indefinitely())
            .expect("the device works");
    };
    let run = || {
        finish(&|encoder| {
            let (mut pass, width) = (
                encoder.begin_compute_pass(&Default::default()),
                shape.width.min(ROW),
            );
            pass.set_pipeline(&pipeline);
            pass.set_bind_group(0, &bindings, &[]);
            pass.dispatch_workgroups((width / GROUP) as u32, (length / width) as u32, 1);
        });
    };
    run();
    let readback = output(BufferUsages::MAP_READ | BufferUsages::COPY_DST);
    finish(&|encoder| {
        encoder.copy_buffer_to_buffer(&buffers[0], 0, &readback, 0, size);
        encoder.map_buffer_on_submit(&readback, wgpu::MapMode::Read, .., |result| {
            result.expect("it can be mapped")
        });
    });
    let results: Vec<f32> = readback
        .get_mapped_range(..)?
        .as_chunks()
        .0
        .iter()
        .map(|&bytes| f32::from_le_bytes(bytes))
        .collect();
    protocol::serve(protocol::checksum(&workload.name(), &results), run);
    Ok(())
}
