//! Someone else's module, and launches of its kernels.

use std::ffi::c_int;
use std::ptr::null_mut;
use std::sync::Mutex;

use super::api::{Handle, call};
use super::context::Context;
use crate::{Error, lock};

/// The extent of a launch.
#[derive(Clone, Copy)]
#[allow(missing_docs)]
pub struct Shape {
    pub blocks: [u32; 3],
    pub threads: [u32; 3],
    pub shared_bytes: u32,
}

pub struct Loaded {
    context: &'static Context,
    /// Launches take turns, since each may change an attribute of its kernel.
    module: Mutex<Handle>,
}

// SAFETY: the driver's handles may be used from any thread.
unsafe impl Send for Loaded {}
// SAFETY: as above.
unsafe impl Sync for Loaded {}

impl Loaded {
    pub fn new(context: &'static Context, image: &[u8]) -> Result<Self, Error> {
        let _current = context.enter()?;
        Ok(Loaded {
            context,
            module: Mutex::new(context.load_module(image)?),
        })
    }

    /// # Safety
    ///
    /// There must be a pointer to a valid argument for each of the kernel's parameters.
    pub unsafe fn launch(
        &self,
        kernel: &str,
        shape: Shape,
        mut arguments: Vec<Handle>,
    ) -> Result<(), Error> {
        const MAX_DYNAMIC_SHARED: c_int = 8;
        let Shape {
            blocks: [x, y, z],
            threads: [width, height, depth],
            shared_bytes,
        } = shape;
        let (Context { api, stream, .. }, module) = (self.context, lock(&self.module));
        let _current = self.context.enter()?;
        let (function, mut allowed) = (self.context.function(*module, kernel)?, 0);
        call!(
            api,
            cuFuncGetAttribute(&mut allowed, MAX_DYNAMIC_SHARED, function)
        )?;
        let wanted = shared_bytes.try_into().unwrap_or(c_int::MAX);
        if wanted > allowed {
            call!(
                api,
                cuFuncSetAttribute(function, MAX_DYNAMIC_SHARED, wanted)
            )?;
        }
        let arguments = arguments.as_mut_ptr();
        call!(
            api,
            cuLaunchKernel(
                function,
                x,
                y,
                z,
                width,
                height,
                depth,
                shared_bytes,
                *stream,
                arguments,
                null_mut()
            )
        )?;
        self.context.synchronise()
    }
}

impl Drop for Loaded {
    fn drop(&mut self) {
        let module = *lock(&self.module);
        // It fails only in a context that a fault has ruined.
        let _ = self
            .context
            .enter()
            .and_then(|_current| call!(self.context.api, cuModuleUnload(module)));
    }
}
