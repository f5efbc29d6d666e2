//! From what a program passes as a module's image to a loaded program.

use std::ffi::CStr;

use super::ffi::invalid;
use super::{Result, cubin, host};
use crate::check::Checks;
use crate::program::{self, LoadError, Program};
use crate::status::{Failure, Status};

const FATBIN: [u8; 4] = 0xba55_ed50_u32.to_le_bytes();
/// What nvcc puts in a host object: this, a version, and a pointer to the fatbin.
const WRAPPER: [u8; 4] = 0x4662_43b1_u32.to_le_bytes();
const ELF: [u8; 4] = *b"\x7fELF";

/// The bytes of an image, which comes without a length. `image` must be null, a C string, a cubin or a fatbin.
pub unsafe fn measure<'a>(image: *const u8) -> Result<&'a [u8]> {
    if image.is_null() {
        return invalid("the image is null");
    }
    // SAFETY: no magic number holds a NUL, so the comparison stops within a string. A fatbin's 16-byte header ends with
    // the size of the rest, and a wrapper has its pointer there.
    unsafe {
        let starts_with = |magic: [u8; 4]| (0..4).all(|index| *image.add(index) == magic[index]);
        if starts_with(WRAPPER) {
            measure(image.add(8).cast::<*const u8>().read_unaligned())
        } else if starts_with(FATBIN) {
            match image.add(8).cast::<u64>().read_unaligned() {
                size @ ..0x1_0000_0000 => Ok(std::slice::from_raw_parts(image, 16 + size as usize)),
                _ => Err(Failure::new(
                    Status::INVALID_IMAGE,
                    "the fatbin claims to be over 4 GiB",
                )),
            }
        } else if starts_with(ELF) {
            cubin::measure(image).ok_or_else(|| {
                Failure::new(Status::INVALID_IMAGE, "the cubin is no 64-bit ELF file")
            })
        } else {
            Ok(CStr::from_ptr(image.cast()).to_bytes())
        }
    }
}

fn unusable(text: String) -> Failure {
    Failure::new(Status::NO_BINARY_FOR_GPU, text)
}

/// The PTX that an image is, or holds.
pub fn text(image: &[u8]) -> Result<String> {
    let unpacked = if image.starts_with(&FATBIN) {
        Some(host::ptx_in_fatbin(image).map_err(unusable)?)
    } else if image.starts_with(&ELF) || image.starts_with(b"!<arch>") {
        let text = "this is a cubin or other machine code without its PTX, and the simulator runs only PTX; compile it with -lineinfo, or with nvcc -ptx";
        Some(cubin::ptx(image).ok_or_else(|| unusable(text.into()))?)
    } else {
        None
    };
    let text = String::from_utf8_lossy(unpacked.as_deref().unwrap_or(image));
    Ok(text.split('\0').next().unwrap_or_default().into())
}

pub fn load(image: &[u8], checks: Checks) -> Result<Program> {
    match program::load(&text(image)?, checks) {
        Err(LoadError::Target(target)) => Err(unusable(format!(
            "the PTX is for sm_{target}; compile for sm_90 or older"
        ))),
        Ok(program) => Ok(program),
        Err(LoadError::Invalid(error)) => Err(Failure::new(Status::INVALID_PTX, error.to_string())),
        Err(LoadError::TooNew(text)) => Err(Failure::new(Status::UNSUPPORTED_PTX_VERSION, text)),
    }
}
