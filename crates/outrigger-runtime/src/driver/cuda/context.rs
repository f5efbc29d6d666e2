//! A card's context, its stream, its memory and its modules.

use std::ffi::{CStr, CString, c_int, c_void};
use std::ptr::{from_ref, null_mut};

use super::api::{Api, Attribute, Handle, Vendor, call};
use super::chip::Chip;
use super::geometry::Geometry;
use super::memory::{Copies, Progress};
use crate::driver::DeviceMemory;
use crate::{Error, ErrorKind};

/// A card's primary context, which other libraries in the process share. It stays open until the process ends.
pub struct Context {
    pub api: &'static Api,
    pub device: c_int,
    pub chip: Chip,
    context: Handle,
    /// All of our work is ordered on this stream.
    pub stream: Handle,
    pub(super) progress: Progress,
    pub(super) copies: Copies,
}

// SAFETY: the driver's handles may be used from any thread.
unsafe impl Send for Context {}
// SAFETY: the driver's functions are thread-safe.
unsafe impl Sync for Context {}

/// Keeps a context current on this thread, and restores the one before it.
pub struct Current(&'static Api);

impl Drop for Current {
    fn drop(&mut self) {
        // It fails only after a sticky error, which the call before it has reported.
        let _ = call!(self.0, cuCtxPopCurrent_v2(&mut null_mut()));
    }
}

impl Context {
    pub fn open(api: &'static Api, device: c_int) -> Result<Self, Error> {
        let mut this = Context {
            api,
            device,
            chip: api.chip(device)?,
            context: null_mut(),
            stream: null_mut(),
            progress: Progress::default(),
            copies: Copies::on(null_mut()),
        };
        call!(api, cuDevicePrimaryCtxRetain(&mut this.context, device))?;
        let _current = this.enter()?;
        this.stream = this.new_stream()?;
        this.copies = Copies::on(this.stream);
        Ok(this)
    }

    pub(super) fn new_stream(&self) -> Result<Handle, Error> {
        const NON_BLOCKING: u32 = 1;
        let mut stream = null_mut();
        call!(self.api, cuStreamCreate(&mut stream, NON_BLOCKING))?;
        Ok(stream)
    }

    pub(super) fn new_event(&self) -> Result<Handle, Error> {
        const DISABLE_TIMING: u32 = 2;
        let mut event = null_mut();
        call!(self.api, cuEventCreate(&mut event, DISABLE_TIMING))?;
        Ok(event)
    }

    pub fn enter(&self) -> Result<Current, Error> {
        call!(self.api, cuCtxPushCurrent_v2(self.context))?;
        Ok(Current(self.api))
    }

    pub fn attribute(&self, attribute: Attribute) -> Result<u32, Error> {
        self.api.attribute(self.device, attribute)
    }

    /// Starts a kernel. The driver reads each parameter's own size, from the start of its argument.
    ///
    /// # Safety
    ///
    /// There must be a valid argument for each parameter.
    pub unsafe fn launch<'a, T: ?Sized + 'a>(
        &self,
        kernel: Handle,
        geometry: &Geometry,
        shared_bytes: u32,
        arguments: impl Iterator<Item = &'a T>,
    ) -> Result<(), Error> {
        self.allow_shared_memory(kernel, shared_bytes)?;
        let Geometry {
            grid: [x, y, z],
            block: [width, height, depth],
        } = *geometry;
        let mut arguments: Vec<Handle> = arguments
            .map(|one| from_ref(one).cast_mut().cast())
            .collect();
        call!(
            self.api,
            cuLaunchKernel(
                kernel,
                x,
                y,
                z,
                width,
                height,
                depth,
                shared_bytes,
                self.stream,
                arguments.as_mut_ptr(),
                null_mut()
            )
        )?;
        self.progress.add_kernel();
        Ok(())
    }

    pub fn synchronise(&self) -> Result<(), Error> {
        (self.progress).catch_up(|| call!(self.api, cuStreamSynchronize(self.stream)))
    }

    /// Host memory that the card can reach. It is never freed.
    pub(super) fn pin(&self, bytes: usize) -> Result<*mut c_void, Error> {
        const DEVICE_MAP: u32 = 2;
        let mut host = null_mut();
        call!(self.api, cuMemHostAlloc(&mut host, bytes, DEVICE_MAP))?;
        Ok(host)
    }

    /// Zeroed host memory that kernels can reach, with its device address. It is never freed.
    pub fn map_host_memory(&self, bytes: usize) -> Result<(*mut c_void, u64), Error> {
        let (host, mut device) = (self.pin(bytes)?, 0);
        call!(self.api, cuMemHostGetDevicePointer_v2(&mut device, host, 0))?;
        // SAFETY: the driver has just allocated that many bytes.
        unsafe { host.cast::<u8>().write_bytes(0, bytes) };
        Ok((host, device))
    }

    /// Loads PTX, a cubin, a fatbin or an hsaco. An error carries the JIT's log.
    pub fn load_module(&self, image: &[u8]) -> Result<Handle, Error> {
        const ERROR_LOG: c_int = 5;
        const ERROR_LOG_SIZE: c_int = 6;
        let terminated = [image, &[0]].concat();
        let (mut module, mut log) = (null_mut(), vec![0u8; 1 << 14]);
        let mut options = [ERROR_LOG, ERROR_LOG_SIZE];
        let mut values = [
            log.as_mut_ptr().cast(),
            std::ptr::without_provenance_mut(log.len() - 1),
        ];
        call!(
            self.api,
            cuModuleLoadDataEx(
                &mut module,
                terminated.as_ptr(),
                2,
                options.as_mut_ptr(),
                values.as_mut_ptr()
            )
        )
        .map_err(|error| {
            let log = match self.api.vendor {
                Vendor::Amd => c"Outrigger's own code needs ROCm 6.4 or later",
                _ => CStr::from_bytes_until_nul(&log).unwrap_or_default(),
            };
            Error::new(
                error.kind(),
                format!("{error}\n{}", log.to_string_lossy()).trim_end(),
            )
        })?;
        // HIP does not promise to copy an image.
        if self.api.vendor == Vendor::Amd {
            terminated.leak();
        }
        Ok(module)
    }

    pub fn function(&self, module: Handle, name: &str) -> Result<Handle, Error> {
        let (mut function, name) = (null_mut(), CString::new(name).unwrap_or_default());
        call!(
            self.api,
            cuModuleGetFunction(&mut function, module, name.as_ptr())
        )?;
        Ok(function)
    }

    /// The address and the size of a module's variable, if it has one of that name.
    pub fn variable(&self, module: Handle, name: &str) -> Result<Option<(u64, usize)>, Error> {
        const NOT_FOUND: c_int = 500;
        let (mut address, mut size, name) = (0, 0, CString::new(name).unwrap_or_default());
        // SAFETY: the signature is that of `cuda.h`, and the pointers are those of locals.
        let status = unsafe {
            (self.api.cuModuleGetGlobal_v2)(&mut address, &mut size, module, name.as_ptr())
        };
        match self.api.check("cuModuleGetGlobal", status) {
            Err(_) if status == NOT_FOUND => Ok(None),
            result => result.map(|()| Some((address, size))),
        }
    }

    /// Overwrites a module's variable, and says whether it has one of that name.
    pub fn set_variable<T>(&self, module: Handle, name: &str, value: &T) -> Result<bool, Error> {
        let Some((address, size)) = self.variable(module, name)? else {
            return Ok(false);
        };
        if size != size_of::<T>() {
            let message = format!(
                "the image's `{name}` has {size} bytes, where {} are expected",
                size_of::<T>()
            );
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
        // SAFETY: the value has that size.
        unsafe { self.write(address, from_ref(value).cast(), size) }?;
        Ok(true)
    }

    /// Lets a kernel's blocks have that much dynamic shared memory. Unasked, they get 48 KiB less their static arrays.
    fn allow_shared_memory(&self, kernel: Handle, bytes: u32) -> Result<(), Error> {
        const MAX_DYNAMIC_SHARED: c_int = 8;
        if bytes == 0 {
            return Ok(());
        }
        let (wanted, mut allowed) = (bytes.try_into().unwrap_or(c_int::MAX), 0);
        call!(
            self.api,
            cuFuncGetAttribute(&mut allowed, MAX_DYNAMIC_SHARED, kernel)
        )?;
        if wanted > allowed {
            call!(
                self.api,
                cuFuncSetAttribute(kernel, MAX_DYNAMIC_SHARED, wanted)
            )?;
        }
        Ok(())
    }

    /// The bytes of the card's memory.
    pub fn total_memory(&self) -> Result<usize, Error> {
        let mut bytes = 0;
        call!(self.api, cuDeviceTotalMem_v2(&mut bytes, self.device))?;
        Ok(bytes)
    }

    /// Gives each thread at least this much stack.
    pub fn reserve_stack(&self, bytes: usize) -> Result<(), Error> {
        const STACK_SIZE: c_int = 0;
        let mut current = 0;
        call!(self.api, cuCtxGetLimit(&mut current, STACK_SIZE))?;
        if current < bytes {
            call!(self.api, cuCtxSetLimit(STACK_SIZE, bytes))
        } else {
            Ok(())
        }
    }
}
