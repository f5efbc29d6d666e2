//! The one device, its limits and its memory pools.

use crate::call::{Pointer, Result, Word, fail, primary};
use crate::errors::INVALID_DEVICE;
use crate::registry;

const VERSION: i32 = if cfg!(cuda_12) { 12_090 } else { 13_000 };
/// `cudaDeviceMapHost`, which always holds.
const MAP_HOST: u32 = 8;

pub fn require_device(device: i32) -> Result {
    let mut found = 0i32;
    cu!(cuDeviceGet(&raw mut found, device))
}

forward! {
    cudaDriverGetVersion => cuDriverGetVersion(version);
    cudaGetDeviceCount => cuDeviceGetCount(count);
    cudaGetDevice => cuCtxGetDevice(device);
    cudaDeviceGetAttribute => cuDeviceGetAttribute(value, which, device);
    cudaDeviceGetPCIBusId => cuDeviceGetPCIBusId(id, capacity, device);
    cudaDeviceGetByPCIBusId => cuDeviceGetByPCIBusId(device, id);
    cudaDeviceCanAccessPeer => cuDeviceCanAccessPeer(can, device, peer);
    cudaDeviceSynchronize | cudaThreadSynchronize => cuCtxSynchronize();
    cudaDeviceSetLimit | cudaThreadSetLimit => cuCtxSetLimit(limit, value);
    cudaDeviceGetLimit | cudaThreadGetLimit => cuCtxGetLimit(value, limit);
    cudaDeviceSetCacheConfig | cudaThreadSetCacheConfig => cuCtxSetCacheConfig(preference);
    cudaDeviceGetCacheConfig | cudaThreadGetCacheConfig => cuCtxGetCacheConfig(preference);
    cudaDeviceSetSharedMemConfig => cuCtxSetSharedMemConfig(preference);
    cudaDeviceGetSharedMemConfig => cuCtxGetSharedMemConfig(preference);
    cudaDeviceGetStreamPriorityRange => cuCtxGetStreamPriorityRange(least, greatest);
    cudaCtxResetPersistingL2Cache => cuCtxResetPersistingL2Cache();
    cudaProfilerStart => cuProfilerStart();
    cudaProfilerStop => cuProfilerStop();
    cudaGetDriverEntryPointByVersion => cuGetProcAddress_v2(name, address, version, flags, status);

    cudaDeviceGetDefaultMemPool => cuDeviceGetDefaultMemPool(pool, device);
    cudaDeviceGetMemPool => cuDeviceGetMemPool(pool, device);
    cudaDeviceSetMemPool => cuDeviceSetMemPool(device, pool);
    cudaMemGetDefaultMemPool => cuMemGetDefaultMemPool(pool, location, kind);
    cudaMemGetMemPool => cuMemGetMemPool(pool, location, kind);
    cudaMemSetMemPool => cuMemSetMemPool(location, kind, pool);
    cudaMemPoolCreate => cuMemPoolCreate(pool, properties);
    cudaMemPoolDestroy => cuMemPoolDestroy(pool);
    cudaMemPoolTrimTo => cuMemPoolTrimTo(pool, bytes);
    cudaMemPoolGetAttribute => cuMemPoolGetAttribute(pool, which, value);
    cudaMemPoolSetAttribute => cuMemPoolSetAttribute(pool, which, value);
    cudaMemPoolGetAccess => cuMemPoolGetAccess(flags, pool, location);
    cudaMemPoolSetAccess => cuMemPoolSetAccess(pool, list, count);
}

api! {
    fn cudaRuntimeGetVersion(version: Pointer<i32>) {
        version.put(VERSION)
    }

    fn cudaGetDriverEntryPoint(name: Word, address: Word, flags: u64, status: Word) {
        cu!(cuGetProcAddress_v2(name, address, VERSION, flags, status))
    }

    fn cudaSetDevice(device: i32) {
        require_device(device)?;
        cu!(cuCtxSetCurrent(primary()?))
    }

    fn cudaInitDevice(device: i32, device_flags: u32, flags: u32) {
        require_device(device)?;
        if flags == 0 { Ok(()) } else { cu!(cuDevicePrimaryCtxSetFlags_v2(device, device_flags)) }
    }

    fn cudaChooseDevice(device: Pointer<i32>, _wanted: Word) {
        device.put(0)
    }

    fn cudaSetValidDevices(devices: Pointer<i32>, count: i32) {
        // SAFETY: the API's caller passes `count` devices.
        (0..count).try_for_each(|index| require_device(unsafe { devices.at(index as usize) }?))
    }

    fn cudaSetDeviceFlags(flags: u32) {
        cu!(cuDevicePrimaryCtxSetFlags_v2(0i32, flags))
    }

    fn cudaGetDeviceFlags(flags: Pointer<u32>) {
        cu!(cuCtxGetFlags(flags))?;
        flags.put(flags.get()? | MAP_HOST)
    }

    fn cudaDeviceEnablePeerAccess | cudaDeviceDisablePeerAccess(_peer: i32) {
        fail(INVALID_DEVICE, "the simulator has one device, which has no peer")
    }

    fn cudaDeviceReset | cudaThreadExit() {
        cu!(cuDevicePrimaryCtxReset_v2(0i32))?;
        registry::unload()
    }
}
