//! Someone else's module, and launches of its kernels.

use std::mem::MaybeUninit;
use std::sync::Mutex;

use super::api::{Handle, call};
use super::context::Context;
use super::geometry::Geometry;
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
    /// There must be a valid argument for each of the kernel's parameters.
    pub unsafe fn launch<'a>(
        &self,
        kernel: &str,
        shape: Shape,
        arguments: impl Iterator<Item = &'a [MaybeUninit<u8>]>,
    ) -> Result<(), Error> {
        let geometry = Geometry {
            grid: shape.blocks,
            block: shape.threads,
        };
        let (module, _current) = (lock(&self.module), self.context.enter()?);
        let function = self.context.function(*module, kernel)?;
        // SAFETY: the caller vouches for the arguments.
        unsafe {
            self.context
                .launch(function, &geometry, shape.shared_bytes, arguments)
        }?;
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
