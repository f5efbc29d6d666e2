//! Modules and libraries, and the kernels and variables in them.

use std::collections::HashMap;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use super::device::{require_device, require_initialised};
use super::ffi::{In, Out, Text, invalid};
use super::handles::{self, Handle};
use super::logs::Logs;
use super::{Result, context, image};
use crate::program::{Body, Kernel, Program};
use crate::status::{Failure, Status};
use crate::{card, lock};

struct Module {
    program: Arc<Program>,
    functions: Mutex<HashMap<usize, Handle>>,
}

pub struct Function {
    pub kernel: Arc<Kernel>,
    pub max_dynamic_shared: AtomicU32,
    pub legacy: Mutex<super::legacy::Settings>,
    /// A hint about caches, which is only kept.
    carveout: AtomicU32,
    name: std::ffi::CString,
}

/// A module belongs to the current context, and a library to none.
fn load(module: &Out<Handle>, image: &[u8], owner: Option<&context::Context>) -> Result {
    let program = Arc::new(image::load(
        image,
        owner.map_or_else(context::checks_wanted, context::Context::checks),
    )?);
    module.put(handles::insert(
        handles::fresh(),
        owner.map_or(0, |context| context.handle),
        Module {
            program,
            functions: Mutex::default(),
        },
    ))
}

pub fn read(path: &Text) -> Result<Vec<u8>> {
    let path = path.get()?;
    std::fs::read(path).map_err(|error| {
        Failure::new(
            Status::FILE_NOT_FOUND,
            format!("cannot read {path}: {error}"),
        )
    })
}

/// The names of a module's kernels.
fn kernels(module: Handle) -> Result<Vec<String>> {
    let module = handles::get::<Module>(module)?;
    let functions = module.program.functions.iter();
    let kernels =
        functions.filter(|function| function.is_kernel && matches!(function.body, Body::Code(_)));
    Ok(kernels.map(|kernel| kernel.name.clone()).collect())
}

fn function(handle: Handle, name: &str) -> Result<Handle> {
    let module = handles::get::<Module>(handle)?;
    let found = module.program.functions.iter().position(|function| {
        function.is_kernel && function.name == name && matches!(function.body, Body::Code(_))
    });
    let index = found.ok_or(Status::NOT_FOUND)?;
    let mut functions = lock(&module.functions);
    if let Some(&known) = functions.get(&index) {
        return Ok(known);
    }
    let kernel = Kernel::new(module.program.clone(), index);
    let Some(room) = u64::from(card::DEFAULT_SHARED).checked_sub(kernel.static_shared) else {
        let text = format!(
            "`{name}` has {} bytes of static shared memory; above 48 KiB it must be dynamic",
            kernel.static_shared
        );
        return Err(Failure::new(Status::INVALID_PTX, text));
    };
    let function = Function {
        kernel: Arc::new(kernel),
        max_dynamic_shared: AtomicU32::new(room as u32),
        legacy: Mutex::default(),
        carveout: AtomicU32::new(u32::MAX),
        name: std::ffi::CString::new(name).unwrap_or_default(),
    };
    Ok(*functions
        .entry(index)
        .or_insert(handles::insert(handles::fresh(), handle, function)))
}

/// By the numbers of `CUfunction_attribute`.
fn attribute(function: Handle, attribute: i32) -> Result<u32> {
    let function = handles::get::<Function>(function)?;
    let kernel = &function.kernel;
    Ok(match attribute {
        0 => kernel.max_threads(),
        1 => kernel.static_shared as u32,
        2 => kernel
            .program
            .variables
            .iter()
            .filter(|(_, variable)| variable.kind == crate::memory::Kind::Constant)
            .map(|(_, variable)| variable.size as u32)
            .sum(),
        3 => kernel.known_stack as u32,
        // Registers never limit a launch here, and 32 is the most for which that holds on a card.
        4 => 32,
        5 => kernel.program.target,
        6 => card::ARCHITECTURE,
        8 => function.max_dynamic_shared.load(Relaxed),
        9 => function.carveout.load(Relaxed),
        7 | 10..=15 => 0,
        _ => return invalid(format!("there is no function attribute {attribute}")),
    })
}

fn set_attribute(function: Handle, attribute: i32, value: i32) -> Result {
    let function = handles::get::<Function>(function)?;
    let room = card::MAX_SHARED - function.kernel.static_shared as u32;
    match attribute {
        8 if value as u32 > room => {
            return invalid(format!(
                "this kernel can have at most {room} bytes of dynamic shared memory"
            ));
        }
        8 => function.max_dynamic_shared.store(value as u32, Relaxed),
        9 => function.carveout.store(value as u32, Relaxed),
        _ => {
            return invalid(format!(
                "the simulator cannot set function attribute {attribute}"
            ));
        }
    }
    Ok(())
}

api!(
    fn cuModuleLoad(module: Out<Handle>, path: Text) -> Result {
        let context = context::current()?;
        load(&module, &read(&path)?, Some(&context))
    }

    #[also(cuModuleLoadFatBinary)]
    fn cuModuleLoadData(module: Out<Handle>, image: *const u8) -> Result {
        let context = context::current()?;
        // SAFETY: the API's caller passes an image.
        load(&module, unsafe { image::measure(image) }?, Some(&context))
    }

    fn cuModuleLoadDataEx(
        module: Out<Handle>,
        image: *const u8,
        count: u32,
        options: In<i32>,
        values: *mut usize,
    ) -> Result {
        let context = context::current()?;
        // SAFETY: the API's caller passes an image, and `count` options and values.
        unsafe {
            Logs::find(count, &options, values).fill(load(
                &module,
                image::measure(image)?,
                Some(&context),
            ))
        }
    }

    fn cuLibraryLoadData(
        library: Out<Handle>,
        image: *const u8,
        options: In<i32>,
        values: *mut usize,
        count: u32,
    ) -> Result {
        require_initialised()?;
        // SAFETY: the API's caller passes an image, and `count` options and values.
        unsafe {
            Logs::find(count, &options, values).fill(load(&library, image::measure(image)?, None))
        }
    }

    fn cuLibraryLoadFromFile(
        library: Out<Handle>,
        path: Text,
        options: In<i32>,
        values: *mut usize,
        count: u32,
    ) -> Result {
        require_initialised()?;
        // SAFETY: the API's caller passes `count` options and values.
        unsafe { Logs::find(count, &options, values).fill(load(&library, &read(&path)?, None)) }
    }

    #[also(cuLibraryUnload)]
    fn cuModuleUnload(module: Handle) -> Result {
        let unloaded = handles::remove::<Module>(module)?;
        lock(&unloaded.functions)
            .values()
            .try_for_each(|&function| handles::remove::<Function>(function).map(drop))
    }

    fn cuModuleGetLoadingMode(mode: Out<i32>) -> Result {
        const EAGER: i32 = 1;
        mode.put(EAGER)
    }

    fn cuLibraryGetModule(module: Out<Handle>, library: Handle) -> Result {
        handles::get::<Module>(library).and_then(|_| module.put(library))
    }

    #[also(cuLibraryGetKernel)]
    fn cuModuleGetFunction(result: Out<Handle>, module: Handle, name: Text) -> Result {
        result.put(function(module, name.get()?)?)
    }

    #[also(cuLibraryGetKernelCount)]
    fn cuModuleGetFunctionCount(count: Out<u32>, module: Handle) -> Result {
        count.put(kernels(module)?.len() as u32)
    }

    #[also(cuLibraryEnumerateKernels)]
    fn cuModuleEnumerateFunctions(functions: Out<Handle>, capacity: u32, module: Handle) -> Result {
        let names = kernels(module)?;
        let mut wanted = names.iter().take(capacity as usize).enumerate();
        wanted.try_for_each(|(index, name)| {
            // SAFETY: the API's caller passes an array of that capacity.
            unsafe { functions.at(index) }.put(function(module, name)?)
        })
    }

    fn cuKernelGetFunction(function: Out<Handle>, kernel: Handle) -> Result {
        handles::get::<Function>(kernel).and_then(|_| function.put(kernel))
    }

    #[also(cuLibraryGetGlobal, cuLibraryGetManaged)]
    fn cuModuleGetGlobal_v2(
        address: Out<u64>,
        size: Out<u64>,
        module: Handle,
        name: Text,
    ) -> Result {
        let (module, name) = (handles::get::<Module>(module)?, name.get()?);
        let (_, variable) = module
            .program
            .variables
            .iter()
            .find(|(known, _)| known == name)
            .ok_or(Status::NOT_FOUND)?;
        address.offer(variable.base);
        size.offer(variable.size);
        Ok(())
    }

    fn cuFuncGetAttribute(value: Out<u32>, which: i32, function: Handle) -> Result {
        value.put(attribute(function, which)?)
    }

    fn cuKernelGetAttribute(value: Out<u32>, which: i32, kernel: Handle, device: i32) -> Result {
        require_device(device)?;
        value.put(attribute(kernel, which)?)
    }

    fn cuFuncSetAttribute(function: Handle, which: i32, value: i32) -> Result {
        set_attribute(function, which, value)
    }

    fn cuKernelSetAttribute(which: i32, value: i32, kernel: Handle, device: i32) -> Result {
        require_device(device)?;
        set_attribute(kernel, which, value)
    }

    // A function is loaded with its module, and there are no caches to configure.
    #[also(cuFuncSetCacheConfig, cuFuncSetSharedMemConfig, cuKernelSetCacheConfig)]
    fn cuFuncLoad(function: Handle) -> Result {
        handles::get::<Function>(function).map(drop)
    }

    fn cuFuncIsLoaded(is_loaded: Out<i32>, function: Handle) -> Result {
        handles::get::<Function>(function).and_then(|_| is_loaded.put(1))
    }

    #[also(cuKernelGetLibrary)]
    fn cuFuncGetModule(module: Out<Handle>, function: Handle) -> Result {
        handles::get::<Function>(function)
            .and_then(|_| module.put(handles::owner(function).unwrap_or(0)))
    }

    #[also(cuKernelGetName)]
    fn cuFuncGetName(name: Out<*const std::ffi::c_char>, function: Handle) -> Result {
        name.put(handles::get::<Function>(function)?.name.as_ptr())
    }

    #[also(cuKernelGetParamInfo)]
    fn cuFuncGetParamInfo(
        function: Handle,
        index: usize,
        offset: Out<usize>,
        size: Out<usize>,
    ) -> Result {
        let function = handles::get::<Function>(function)?;
        let parameter = function
            .kernel
            .function()
            .parameters
            .get(index)
            .ok_or(Status::INVALID_VALUE)?;
        size.offer(parameter.size as usize);
        offset.put(parameter.offset as usize)
    }
);
