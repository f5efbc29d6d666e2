//! Allocating, freeing, filling and asking about memory.

use crate::call::{Pointer, Result, Word};
use crate::copy::{Pitched, Volume};

/// `cudaMemoryType`. The first two are the driver's too.
const UNREGISTERED: u32 = 0;
const MANAGED: u32 = 3;

/// The part of `cudaPointerAttributes` that every version has.
#[repr(C)]
struct PointerAttributes {
    memory_type: u32,
    device: i32,
    on_device: Word,
    on_host: Word,
}

/// Unlike the driver, the runtime answers a size of 0 with a null pointer.
fn allocate(address: Pointer<Word>, size: usize, driver: impl FnOnce() -> Result) -> Result {
    if size == 0 { address.put(0) } else { driver() }
}

fn allocate_rows(address: Pointer<Word>, pitch: *mut usize, width: usize, rows: usize) -> Result {
    allocate(address, width.min(rows), || {
        cu!(cuMemAllocPitch_v2(address, pitch, width, rows, 4u32))
    })
}

fn fill_layers(to: &Pitched, extent: Volume, mut fill: impl FnMut(Word) -> Result) -> Result {
    let layer = to.pitch.wrapping_mul(to.height);
    let layers = if extent.0.contains(&0) {
        0
    } else {
        extent.0[2]
    };
    (0..layers).try_for_each(|index| fill(to.address.wrapping_add(index.wrapping_mul(layer))))
}

forward! {
    cudaMemGetInfo => cuMemGetInfo_v2(free, total);
    cudaFree => cuMemFree_v2(address);
    cudaMallocHost => cuMemAllocHost_v2(address, size);
    cudaHostAlloc => cuMemHostAlloc(address, size, flags);
    cudaFreeHost => cuMemFreeHost(address);
    cudaHostRegister => cuMemHostRegister_v2(address, size, flags);
    cudaHostUnregister => cuMemHostUnregister(address);
    cudaHostGetDevicePointer => cuMemHostGetDevicePointer_v2(address, host, flags);
    cudaHostGetFlags => cuMemHostGetFlags(flags, address);
    cudaMallocAsync => cuMemAllocAsync(address, size, stream);
    cudaMallocFromPoolAsync => cuMemAllocFromPoolAsync(address, size, pool, stream);
    cudaFreeAsync => cuMemFreeAsync(address, stream);
    // These only say where managed memory should live, so the driver reads none of the arguments that vary by version.
    cudaMemAdvise | cudaMemAdvise_v2 | cudaMemPrefetchAsync | cudaMemPrefetchAsync_v2 => cuMemAdvise(address);
}

api! {
    fn cudaMalloc(address: Pointer<Word>, size: usize) {
        allocate(address, size, || cu!(cuMemAlloc_v2(address, size)))
    }

    fn cudaMallocManaged(address: Pointer<Word>, size: usize, flags: u32) {
        allocate(address, size, || cu!(cuMemAllocManaged(address, size, flags)))
    }

    fn cudaMallocPitch(address: Pointer<Word>, pitch: Pointer<usize>, width: usize, rows: usize) {
        let mut found = 0;
        allocate_rows(address, &raw mut found, width, rows)?;
        pitch.put(found)
    }

    fn cudaMalloc3D(result: Pointer<Pitched>, extent: Volume) {
        let ([width, height, depth], mut pitch) = (extent.0, 0);
        // SAFETY: the address is the first field.
        let address = unsafe { result.cast() };
        allocate_rows(address, &raw mut pitch, width, height.saturating_mul(depth))?;
        result.put(Pitched { address: address.get()?, pitch, width, height })
    }

    fn cudaMemset(address: Word, value: i32, size: usize) {
        cu!(cuMemsetD8_v2(address, value as u8, size))
    }

    fn cudaMemsetAsync(address: Word, value: i32, size: usize, stream: Word) {
        cu!(cuMemsetD8Async(address, value as u8, size, stream))
    }

    fn cudaMemset2D(address: Word, pitch: usize, value: i32, width: usize, rows: usize) {
        cu!(cuMemsetD2D8_v2(address, pitch, value as u8, width, rows))
    }

    fn cudaMemset2DAsync(address: Word, pitch: usize, value: i32, width: usize, rows: usize, stream: Word) {
        cu!(cuMemsetD2D8Async(address, pitch, value as u8, width, rows, stream))
    }

    fn cudaMemset3D(to: Pitched, value: i32, extent: Volume) {
        let [width, rows, _] = extent.0;
        fill_layers(&to, extent, |layer| cu!(cuMemsetD2D8_v2(layer, to.pitch, value as u8, width, rows)))
    }

    fn cudaMemset3DAsync(to: Pitched, value: i32, extent: Volume, stream: Word) {
        let [width, rows, _] = extent.0;
        fill_layers(&to, extent, |layer| cu!(cuMemsetD2D8Async(layer, to.pitch, value as u8, width, rows, stream)))
    }

    fn cudaPointerGetAttributes(result: Pointer<PointerAttributes>, address: Word) {
        // Each is at most a word, which starts as zero.
        let (which, mut values): ([i32; 4], [Word; 4]) = ([2, 8, 3, 4], [0; 4]);
        let places = values.each_mut().map(std::ptr::from_mut);
        cu!(cuPointerGetAttributes(4u32, which.as_ptr(), places.as_ptr(), address))?;
        let [memory_type, is_managed, on_device, on_host] = values;
        result.put(match memory_type as u32 {
            UNREGISTERED => PointerAttributes { memory_type: UNREGISTERED, device: -2, on_device: 0, on_host: address },
            _ if is_managed != 0 => PointerAttributes { memory_type: MANAGED, device: 0, on_device, on_host },
            memory_type => PointerAttributes { memory_type, device: 0, on_device, on_host },
        })
    }
}
