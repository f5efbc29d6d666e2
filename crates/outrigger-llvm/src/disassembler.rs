//! Machine code to text.

use std::ptr::null_mut;

use crate::Error;
use crate::sys::{self, Ref, offered};

/// Decodes the instructions of one processor.
pub struct Disassembler(Ref);

impl Disassembler {
    /// `features` is a list such as `+wavefrontsize64`. LLVM aborts on an AMD processor that it cannot decode.
    pub fn new(triple: &str, processor: &str, features: &str) -> Result<Self, Error> {
        let names = [triple, processor, features].map(sys::c_string);
        let raw = offered!(LLVMCreateDisasmCPUFeatures(
            names[0].as_ptr(),
            names[1].as_ptr(),
            names[2].as_ptr(),
            null_mut(),
            0,
            null_mut(),
            null_mut()
        ));
        let missing = || Error::Reported(format!("this LLVM has no disassembler for {triple}"));
        raw.filter(|raw| !raw.is_null())
            .map(Self)
            .ok_or_else(missing)
    }

    /// The length and the text of the instruction that starts `code`, if one does.
    pub fn decode(&mut self, code: &[u8], address: u64) -> Option<(usize, String)> {
        let mut text = [0; 512];
        let length = offered!(LLVMDisasmInstruction(
            self.0,
            code.as_ptr(),
            code.len() as u64,
            address,
            text.as_mut_ptr(),
            text.len()
        ))?;
        (length != 0).then(|| (length, sys::c_text(text.as_ptr())))
    }
}

impl Drop for Disassembler {
    fn drop(&mut self) {
        offered!(LLVMDisasmDispose(self.0));
    }
}
