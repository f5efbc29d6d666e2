//! Code generation.

use std::ptr::null_mut;

use crate::sys::{self, Ref, llvm};
use crate::{Error, Module};

/// A code generator for one processor. It optimises fully and makes position-independent code.
pub struct Machine {
    pub(crate) raw: Ref,
    triple: std::ffi::CString,
}

/// The form of generated code.
#[derive(Clone, Copy)]
pub enum Output {
    /// Text.
    Assembly = 0,
    /// An object file.
    Object = 1,
}

impl Machine {
    /// `features` is a list such as `+ptx63,+avx2`.
    pub fn new(triple: &str, processor: &str, features: &str) -> Result<Self, Error> {
        const AGGRESSIVE: i32 = 3;
        const PIC: i32 = 2;
        let [triple, processor, features] = [triple, processor, features].map(sys::c_string);
        let (mut target, mut message) = (null_mut(), null_mut());
        if llvm!(LLVMGetTargetFromTriple(
            triple.as_ptr(),
            &mut target,
            &mut message
        )) != 0
        {
            return Err(Error::Reported(sys::take_message(message)));
        }
        let (processor, features) = (processor.as_ptr(), features.as_ptr());
        let raw = llvm!(LLVMCreateTargetMachine(
            target,
            triple.as_ptr(),
            processor,
            features,
            AGGRESSIVE,
            PIC,
            0
        ));
        Ok(Machine { raw, triple })
    }

    /// Gives a module this machine's triple and data layout.
    pub fn adopt(&self, module: &Module) {
        llvm!(LLVMSetTarget(module.raw, self.triple.as_ptr()));
        let layout = llvm!(LLVMCreateTargetDataLayout(self.raw));
        llvm!(LLVMSetModuleDataLayout(module.raw, layout));
        llvm!(LLVMDisposeTargetData(layout));
    }

    /// Generates code. This lowers the module in place, so it consumes it.
    pub fn emit(&self, module: Module, output: Output) -> Result<Vec<u8>, Error> {
        let (mut message, mut buffer) = (null_mut(), null_mut());
        if llvm!(LLVMTargetMachineEmitToMemoryBuffer(
            self.raw,
            module.raw,
            output as i32,
            &mut message,
            &mut buffer
        )) != 0
        {
            return Err(Error::Reported(sys::take_message(message)));
        }
        let code = sys::take_buffer(buffer);
        module.context().check()?;
        Ok(code)
    }
}

impl Drop for Machine {
    fn drop(&mut self) {
        llvm!(LLVMDisposeTargetMachine(self.raw));
    }
}
