//! The `vulkan`, `metal`, `dx12` and `gl` devices.

mod queue;
mod transfer;
mod witness;

use std::pin::pin;
use std::task::{Context, Poll, Waker};

use ::wgpu::{self as wgpu, Backend, Backends, DeviceType, Features};
use outrigger_abi::manifest::Target;

use self::queue::Queue;
use super::{Capacity, adapter, best_first};
use crate::Limits;
use crate::driver::{Adapter, Rank};

/// Each `f64` passes through a `u64` on its way to and from memory.
const F64: Features = Features::SHADER_F64.union(Features::SHADER_INT64);
const ATOMICS_64: Features = Features::SHADER_INT64_ATOMIC_ALL_OPS.union(Features::SHADER_INT64);

pub fn list_vulkan() -> Result<Vec<Adapter>, String> {
    list(Backends::VULKAN, "Vulkan")
}

pub fn list_metal() -> Result<Vec<Adapter>, String> {
    list(Backends::METAL, "Metal")
}

pub fn list_dx12() -> Result<Vec<Adapter>, String> {
    list(Backends::DX12, "Direct3D 12")
}

pub fn list_gl() -> Result<Vec<Adapter>, String> {
    list(Backends::GL, "OpenGL")
}

fn list(backends: Backends, api: &str) -> Result<Vec<Adapter>, String> {
    if !wgpu::Instance::enabled_backend_features().contains(backends) {
        return Err(format!("this operating system has no {api}"));
    }
    let flags = wgpu::InstanceFlags::ALLOW_UNDERLYING_NONCOMPLIANT_ADAPTER;
    let instance = wgpu::Instance::new(wgpu::InstanceDescriptor {
        backends,
        flags,
        ..wgpu::InstanceDescriptor::new_without_display_handle()
    });
    let computes = |found: &wgpu::Adapter| {
        found
            .get_downlevel_capabilities()
            .flags
            .contains(wgpu::DownlevelFlags::COMPUTE_SHADERS)
    };
    let adapters: Vec<_> = now(instance.enumerate_adapters(backends))
        .into_iter()
        .filter(computes)
        .map(describe)
        .collect();
    if adapters.is_empty() {
        Err(format!("no {api} driver with compute shaders is installed"))
    } else {
        Ok(best_first(adapters))
    }
}

fn describe(found: wgpu::Adapter) -> Adapter {
    let (info, features, most) = (found.get_info(), found.features(), found.limits());
    let is_llvmpipe = info.name.contains("llvmpipe");
    let capacity = Capacity {
        bindings: most
            .max_storage_buffers_per_shader_stage
            .min(
                most.max_buffers_and_acceleration_structures_per_shader_stage
                    .saturating_sub(1),
            )
            .min(32) as usize,
        page_bits: most
            .max_storage_buffer_binding_size
            .clamp(1, 1 << 30)
            .ilog2(),
        // An offset is a `u32`.
        allocation: most.max_buffer_size.min(1 << 32),
        groups: most.max_compute_workgroups_per_dimension.clamp(1, 65_535),
        threads: most
            .max_compute_invocations_per_workgroup
            .min(most.max_compute_workgroup_size_x)
            .max(1),
        binds_twice: true,
        has_fences: info.backend != Backend::Metal,
        is_processor: is_llvmpipe || info.device_type == DeviceType::Cpu,
        is_llvmpipe,
    };
    let limits = Limits {
        // wgpu tells neither a device's memory nor its processors, but it can surely hold its largest buffer.
        memory: Some(capacity.allocation),
        processors: 1,
        shared_memory: most.max_compute_workgroup_storage_size,
        f64: features.contains(F64),
        atomics_64: features.contains(ATOMICS_64),
        exact_rounding: false,
    };
    let rank = match info.device_type {
        _ if capacity.is_processor => Rank::Emulated,
        DeviceType::DiscreteGpu => Rank::DiscreteGpu,
        _ => Rank::IntegratedGpu,
    };
    // SPIR-V and Metal have atomic loads. The others have ordinary ones, which may come from a core's own cache.
    let coherence = match info.backend {
        Backend::Dx12 | Backend::Gl => Features::MEMORY_DECORATION_COHERENT,
        _ => Features::empty(),
    };
    let description = format!(
        "{} ({})",
        info.name,
        format!("{} {}", info.driver, info.driver_info).trim()
    );
    adapter(
        Target::Wgpu,
        description,
        rank,
        limits,
        capacity,
        move || Queue::open(&found, features & (F64 | ATOMICS_64 | coherence)),
    )
}

/// The result of one of wgpu's futures. Outside a browser they never wait.
fn now<T>(future: impl Future<Output = T>) -> T {
    match pin!(future).poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(result) => result,
        Poll::Pending => unreachable!("wgpu's native futures are ready at once"),
    }
}
