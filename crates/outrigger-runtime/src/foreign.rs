//! Kernels that other compilers made, launched with checked arguments.

use std::mem::MaybeUninit;

use outrigger_abi::captures::Place;
use outrigger_abi::signature::{self, Class, Slot};
use outrigger_bundle::cuda::{Signatures, signatures};

pub use crate::driver::cuda::Shape;
use crate::driver::cuda::{Chip, Loaded};
use crate::{Device, Error, ErrorKind};

/// A loaded image.
pub struct Module {
    device: &'static Device,
    loaded: Loaded,
    signatures: Signatures,
}

/// One argument, as the kernel gets it.
pub struct Argument {
    slot: Slot,
    /// As many as the slot has.
    bytes: Vec<MaybeUninit<u8>>,
    /// For a buffer, the device that its [`Place`] names.
    owner: Option<usize>,
}

impl Argument {
    /// A value of that class.
    pub fn value<T: Copy>(class: Class, value: T) -> Self {
        let slot = Slot::of(class, size_of::<T>() as u64, align_of::<T>() as u64);
        let mut bytes = vec![MaybeUninit::new(0); slot.size as usize];
        // SAFETY: a slot is at least as large as its type.
        unsafe { bytes.as_mut_ptr().cast::<T>().write_unaligned(value) };
        Argument {
            slot,
            bytes,
            owner: None,
        }
    }

    /// The address of some items.
    pub fn pointer(place: Place) -> Self {
        Argument {
            owner: Some(place.device),
            ..Self::value(Class::Pointer, place.address.addr() as u64)
        }
    }

    /// Their address and their number.
    pub fn slice(place: Place) -> Self {
        let words = [place.address.addr() as u64, place.length as u64];
        Argument {
            owner: Some(place.device),
            ..Self::value(Class::Bytes, words)
        }
    }
}

impl Module {
    /// Loads PTX, a cubin or a fatbin.
    pub fn load(device: &'static Device, image: &[u8]) -> Result<Self, Error> {
        let refuse = |why: &str| {
            Error::new(
                ErrorKind::Unsupported,
                format!("`{}` cannot load the image: {why}", device.name()),
            )
        };
        let context = device.cuda_context()?;
        let context = context.filter(|context| !matches!(context.chip, Chip::Amd(_)));
        let context = context.ok_or_else(|| refuse("only `cuda` and `sim` run CUDA kernels"))?;
        let signatures = signatures(image).map_err(|why| refuse(&why))?;
        Ok(Module {
            device,
            loaded: Loaded::new(context, image)?,
            signatures,
        })
    }

    /// The device that it is loaded on.
    pub fn device(&self) -> &'static Device {
        self.device
    }

    /// Runs a kernel and waits for it, if the arguments fit its parameters.
    ///
    /// # Safety
    ///
    /// All that the kernel does to the arguments' memory must be sound.
    pub unsafe fn launch(
        &self,
        kernel: &str,
        arguments: &[Argument],
        shape: Shape,
    ) -> Result<(), Error> {
        let refuse =
            |kind, why: String| Error::new(kind, format!("cannot launch `{kernel}`: {why}"));
        self.device.check_process()?;
        let Some(versions) = self.signatures.get(kernel) else {
            return Err(refuse(ErrorKind::Unsupported, self.describe_kernels()));
        };
        let slots: Vec<Slot> = arguments.iter().map(|argument| argument.slot).collect();
        // The driver chooses among a fatbin's images, so the arguments must fit them all.
        for parameters in versions {
            signature::check(parameters, &slots).map_err(|why| refuse(ErrorKind::Shape, why))?;
        }
        let is_elsewhere = |argument: &Argument| {
            argument
                .owner
                .is_some_and(|owner| owner != self.device.number())
        };
        if let Some(index) = arguments.iter().position(is_elsewhere) {
            let why = format!(
                "argument {index} is no buffer of `{}`; upload it there",
                self.device.name()
            );
            return Err(refuse(ErrorKind::WrongDevice, why));
        }
        let bytes = arguments.iter().map(|argument| &argument.bytes[..]);
        // SAFETY: each parameter has an argument of its size, and the caller vouches for the rest.
        unsafe { self.loaded.launch(kernel, shape, bytes) }
    }

    fn describe_kernels(&self) -> String {
        const SHOWN: usize = 8;
        let names: Vec<_> = self
            .signatures
            .keys()
            .take(SHOWN)
            .map(|name| format!("`{name}`"))
            .collect();
        let more = if self.signatures.len() > SHOWN {
            ", ..."
        } else {
            ""
        };
        format!(
            "the module's kernels are [{}{more}]; C++ keeps a name as it is only with `extern \"C\"`",
            names.join(", ")
        )
    }
}
