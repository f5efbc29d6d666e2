//! Kernels that other compilers made.

use std::any::TypeId;
use std::fmt;

use outrigger_abi::signature::Class;
use outrigger_runtime::batch;
use outrigger_runtime::foreign::{self, Argument};

use crate::{Device, Error, Math, View, ViewMut};

/// PTX, a cubin or a fatbin, loaded on a `cuda` or `sim` device.
///
/// ```
/// # #[cfg(feature = "sim")] {
/// const PTX: &str = ".version 7.0 .target sm_70 .address_size 64
///     .visible .entry add(.param .u64 total, .param .u32 amount) {
///         .reg .b64 address; .reg .b32 value;
///         ld.param.u64 address, [total]; ld.param.u32 value, [amount]; red.add.u32 [address], value;
///     }";
///
/// let dev = outrigger::Device::named("sim")?;
/// let (module, mut total) = (dev.load(PTX)?, dev.buffer(1, 0u32)?);
/// // SAFETY: the kernel adds to one `u32`, atomically.
/// unsafe { module.call("add").buffer_mut(&mut total).value(5u32).launch([2, 1, 1], [32, 1, 1]) }?;
/// assert_eq!(total.to_vec()?, [320]);
///
/// // SAFETY: as above.
/// let wrong = unsafe { module.call("add").buffer_mut(&mut total).value(5u64).launch([1; 3], [1; 3]) };
/// assert!(wrong.unwrap_err().to_string().contains("parameter 1 (`amount`) is a 32-bit integer"));
/// # }
/// # Ok::<(), outrigger::Error>(())
/// ```
pub struct Module(foreign::Module);

/// A launch of one of a [`Module`]'s kernels, while its arguments are given in order.
#[must_use = "nothing runs until `launch`"]
pub struct Call<'a> {
    module: &'a foreign::Module,
    kernel: &'a str,
    arguments: Vec<Argument>,
    shared_bytes: u32,
}

impl<M: Math> Device<M> {
    /// Loads PTX, a cubin or a fatbin. `sim` needs PTX, which may be inside a fatbin.
    pub fn load(&self, image: impl AsRef<[u8]>) -> Result<Module, Error> {
        foreign::Module::load(self.inner, image.as_ref()).map(Module)
    }
}

impl Module {
    /// Begins a launch of the kernel with this symbol.
    pub fn call<'a>(&'a self, kernel: &'a str) -> Call<'a> {
        Call {
            module: &self.0,
            kernel,
            arguments: Vec::new(),
            shared_bytes: 0,
        }
    }
}

impl<'a> Call<'a> {
    /// Passes a number, an array or a `#[repr(C)]` struct by value.
    pub fn value<T: Copy + 'static>(self, value: T) -> Self {
        macro_rules! is_among {
            ($($ty:ty),*) => { [$(TypeId::of::<$ty>()),*].contains(&TypeId::of::<T>()) };
        }
        let class = if is_among!(f32, f64) {
            Class::Float
        } else if is_among!(
            bool, char, u8, u16, u32, u64, usize, i8, i16, i32, i64, isize
        ) {
            Class::Integer
        } else {
            Class::Bytes
        };
        self.with(Argument::value(class, value))
    }

    /// Passes a pointer to the items of a [`Buffer`](crate::Buffer) or of a view of one, for the kernel to read.
    pub fn buffer<T: 'a>(self, items: impl Into<View<'a, T>>) -> Self {
        self.with(Argument::pointer(items.into().place))
    }

    /// As [`buffer`](Self::buffer), for the kernel to write.
    pub fn buffer_mut<T: 'a>(self, items: impl Into<ViewMut<'a, T>>) -> Self {
        self.with(Argument::pointer(items.into().place))
    }

    /// Passes a struct of that pointer and a 64-bit length, which is how an [exported](crate::export) kernel takes a
    /// slice. For a kernel that takes the two apart, use [`buffer`](Self::buffer) and [`value`](Self::value).
    pub fn slice<T: 'a>(self, items: impl Into<View<'a, T>>) -> Self {
        self.with(Argument::slice(items.into().place))
    }

    /// As [`slice`](Self::slice), for the kernel to write.
    pub fn slice_mut<T: 'a>(self, items: impl Into<ViewMut<'a, T>>) -> Self {
        self.with(Argument::slice(items.into().place))
    }

    /// Gives each block this much dynamic shared memory.
    pub fn shared_bytes(self, shared_bytes: u32) -> Self {
        Call {
            shared_bytes,
            ..self
        }
    }

    /// Runs a grid of `blocks`, each of `threads`, and waits for it.
    ///
    /// If the count, a size or an alignment of the arguments is not the kernel's, or a float meets an integer, nothing
    /// runs: the error is of the kind [`Shape`](crate::ErrorKind::Shape) and names the parameter. A fault in the kernel
    /// leaves the device unusable until the process ends.
    ///
    /// # Safety
    ///
    /// The kernel must stay within its arguments, write only those passed as `_mut`, and leave valid values there.
    #[track_caller]
    pub unsafe fn launch(self, blocks: [u32; 3], threads: [u32; 3]) -> Result<(), Error> {
        let shape = foreign::Shape {
            blocks,
            threads,
            shared_bytes: self.shared_bytes,
        };
        batch::wait(self.module.device(), std::panic::Location::caller())?;
        // SAFETY: the caller vouches for the kernel, and the buffers are borrowed until this returns.
        unsafe { self.module.launch(self.kernel, &self.arguments, shape) }
    }

    fn with(mut self, argument: Argument) -> Self {
        self.arguments.push(argument);
        self
    }
}

impl fmt::Debug for Module {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Module").finish_non_exhaustive()
    }
}

impl fmt::Debug for Call<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Call")
            .field("kernel", &self.kernel)
            .finish_non_exhaustive()
    }
}
