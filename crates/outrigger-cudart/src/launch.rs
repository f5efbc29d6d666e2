//! Launching kernels, and asking about them.

use std::cell::RefCell;
use std::mem::ManuallyDrop;

use crate::call::{Pointer, Result, Word, fail};
use crate::errors::{INVALID_CONFIGURATION, INVALID_VALUE, MISSING_CONFIGURATION};
use crate::registry::kernel;

/// `dim3`
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Extents([u32; 3]);

/// `cudaLaunchConfig_t`. It is also a `CUlaunchConfig`, as long as the shared memory fits in 32 bits.
#[repr(C)]
struct Config {
    grid: Extents,
    block: Extents,
    shared: usize,
    stream: Word,
    attributes: *const Attribute,
    count: u32,
}

/// `cudaLaunchAttribute`
#[repr(C)]
struct Attribute {
    id: u64,
    value: [u64; 8],
}

const COOPERATIVE: Attribute = Attribute {
    id: 2,
    value: [1, 0, 0, 0, 0, 0, 0, 0],
};

impl Config {
    fn new(grid: Extents, block: Extents, shared: usize, stream: Word) -> Self {
        Self {
            grid,
            block,
            shared,
            stream,
            attributes: std::ptr::null(),
            count: 0,
        }
    }

    /// Whether any kernel could have this shape.
    fn suits_the_device(&self) -> bool {
        let limit = |attribute: i32| {
            let mut value = 0u32;
            cu!(cuDeviceGetAttribute(&raw mut value, attribute, 0i32)).map_or(0, |()| value)
        };
        let extents = self.block.0.into_iter().chain(self.grid.0);
        extents
            .zip(2..)
            .all(|(extent, attribute)| (1..=limit(attribute)).contains(&extent))
            && self.block.0.iter().product::<u32>() <= limit(1)
    }

    fn launch(mut self, key: Word, arguments: Word) -> Result {
        self.shared = self.shared.min(u32::MAX as usize);
        match cu!(cuLaunchKernelEx(
            &raw const self,
            kernel(key)?,
            arguments,
            0usize
        )) {
            Err(INVALID_VALUE) if !self.suits_the_device() => Err(INVALID_CONFIGURATION),
            outcome => outcome,
        }
    }
}

thread_local! {
    /// What is between `<<<` and `>>>`, while the arguments are evaluated. It has no destructor, since launches may
    /// come from exit handlers.
    static PENDING: RefCell<ManuallyDrop<Vec<Config>>> = const { RefCell::new(ManuallyDrop::new(Vec::new())) };
}

/// The part of `cudaFuncAttributes` that every version has.
#[repr(C)]
struct FunctionAttributes {
    sizes: [usize; 3],
    numbers: [i32; 13],
}

api! {
    fn __cudaPushCallConfiguration(grid: Extents, block: Extents, shared: usize, stream: Word) {
        PENDING.with_borrow_mut(|pending| pending.push(Config::new(grid, block, shared, stream)));
        Ok(())
    }

    fn __cudaPopCallConfiguration(grid: Pointer<Extents>, block: Pointer<Extents>, shared: Pointer<usize>, stream: Pointer<Word>) {
        let top = PENDING.with_borrow_mut(|pending| {
            let top = pending.pop();
            pending.shrink_to_fit();
            top
        });
        let Some(top) = top else {
            return fail(MISSING_CONFIGURATION, "a kernel was called without <<<...>>>");
        };
        grid.put(top.grid).and(block.put(top.block)).and(shared.put(top.shared)).and(stream.put(top.stream))
    }

    fn cudaLaunchKernel | __cudaLaunchKernel(key: Word, grid: Extents, block: Extents, arguments: Word, shared: usize, stream: Word) {
        Config::new(grid, block, shared, stream).launch(key, arguments)
    }

    fn cudaLaunchCooperativeKernel(key: Word, grid: Extents, block: Extents, arguments: Word, shared: usize, stream: Word) {
        Config { attributes: &COOPERATIVE, count: 1, ..Config::new(grid, block, shared, stream) }.launch(key, arguments)
    }

    fn cudaLaunchKernelExC(config: Pointer<Config>, key: Word, arguments: Word) {
        config.get()?.launch(key, arguments)
    }

    fn cudaFuncGetAttributes(result: Pointer<FunctionAttributes>, key: Word) {
        let (function, mut values) = (kernel(key)?, [0i32; 16]);
        for (which, value) in (0i32..).zip(&mut values) {
            cu!(cuFuncGetAttribute(&raw mut *value, which, function))?;
        }
        // The driver has the most threads first, and the struct has that after the three sizes.
        let [threads, shared, constant, local, ..] = values;
        let numbers = std::array::from_fn(|index| match index {
            0 => threads,
            // The last two have changed places.
            11 | 12 => values[26 - index],
            _ => values[index + 3],
        });
        result.put(FunctionAttributes { sizes: [shared, constant, local].map(|size| size as usize), numbers })
    }

    fn cudaFuncSetAttribute(key: Word, which: i32, value: i32) {
        cu!(cuFuncSetAttribute(kernel(key)?, which, value))
    }

    fn cudaKernelSetAttributeForDevice(key: Word, which: i32, value: i32, device: i32) {
        cu!(cuKernelSetAttribute(which, value, kernel(key)?, device))
    }

    fn cudaFuncSetCacheConfig | cudaFuncSetSharedMemConfig(key: Word, preference: i32) {
        cu!(cuFuncSetCacheConfig(kernel(key)?, preference))
    }

    fn cudaFuncGetName(name: Word, key: Word) {
        cu!(cuFuncGetName(name, kernel(key)?))
    }

    fn cudaFuncGetParamInfo(key: Word, index: usize, offset: Word, size: Word) {
        cu!(cuFuncGetParamInfo(kernel(key)?, index, offset, size))
    }

    fn cudaOccupancyMaxActiveBlocksPerMultiprocessor | cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(
        blocks: Word, key: Word, threads: i32, shared: usize,
    ) {
        cu!(cuOccupancyMaxActiveBlocksPerMultiprocessor(blocks, kernel(key)?, threads, shared))
    }

    fn cudaOccupancyAvailableDynamicSMemPerBlock(bytes: Word, key: Word, blocks: i32, threads: i32) {
        cu!(cuOccupancyAvailableDynamicSMemPerBlock(bytes, kernel(key)?, blocks, threads))
    }
}
