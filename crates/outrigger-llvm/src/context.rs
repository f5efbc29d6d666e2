//! The owner of all types, constants and modules.

use std::cell::RefCell;
use std::ptr::null_mut;

use crate::sys::{self, Ref, llvm};
use crate::{Error, Module};

/// An LLVM context. Each thread needs its own.
pub struct Context {
    pub(crate) raw: Ref,
    /// Boxed, because LLVM holds its address.
    errors: Box<RefCell<Vec<String>>>,
}

impl Context {
    /// A context that collects LLVM's errors, where LLVM's own handler would exit.
    #[allow(clippy::new_without_default)]
    pub fn new() -> Self {
        extern "C" fn collect(diagnostic: Ref, errors: Ref) {
            const ERROR: i32 = 0;
            if llvm!(LLVMGetDiagInfoSeverity(diagnostic)) == ERROR {
                let message = sys::take_message(llvm!(LLVMGetDiagInfoDescription(diagnostic)));
                // SAFETY: this is the box below, which lives as long as the context.
                unsafe { &*errors.cast::<RefCell<Vec<String>>>() }
                    .borrow_mut()
                    .push(message);
            }
        }
        let context = Context {
            raw: llvm!(LLVMContextCreate()),
            errors: Box::default(),
        };
        let errors = std::ptr::from_ref(&*context.errors).cast_mut().cast();
        llvm!(LLVMContextSetDiagnosticHandler(
            context.raw,
            collect,
            errors
        ));
        context
    }

    /// An empty module.
    pub fn module(&self, name: &str) -> Module<'_> {
        let name = sys::c_string(name);
        Module::new(
            self,
            llvm!(LLVMModuleCreateWithNameInContext(name.as_ptr(), self.raw)),
        )
    }

    /// Reads all of a module's bitcode.
    pub fn read_bitcode(&self, bitcode: &[u8]) -> Result<Module<'_>, Error> {
        let (buffer, mut module) = (borrowed_buffer(bitcode), null_mut());
        llvm!(LLVMParseBitcodeInContext2(self.raw, buffer, &mut module));
        llvm!(LLVMDisposeMemoryBuffer(buffer));
        self.check()?;
        Ok(Module::new(self, module))
    }

    /// Reads a module's globals. Each body is read by [`Module::materialise`].
    pub fn read_bitcode_lazily<'c>(&'c self, bitcode: &'c [u8]) -> Result<Module<'c>, Error> {
        let mut module = null_mut();
        llvm!(LLVMGetBitcodeModuleInContext2(
            self.raw,
            borrowed_buffer(bitcode),
            &mut module
        ));
        self.check()?;
        Ok(Module::new(self, module))
    }

    /// Parses LLVM's text form.
    pub fn read_text(&self, text: &str) -> Result<Module<'_>, Error> {
        let buffer = llvm!(LLVMCreateMemoryBufferWithMemoryRangeCopy(
            text.as_ptr().cast(),
            text.len(),
            sys::UNNAMED
        ));
        let (mut module, mut message) = (null_mut(), null_mut());
        let failed = llvm!(LLVMParseIRInContext2(
            self.raw,
            buffer,
            &mut module,
            &mut message
        ));
        llvm!(LLVMDisposeMemoryBuffer(buffer));
        if failed != 0 {
            return Err(Error::Reported(sys::take_message(message)));
        }
        Ok(Module::new(self, module))
    }

    /// Fails with the errors that LLVM has reported since the last check.
    pub(crate) fn check(&self) -> Result<(), Error> {
        let errors = self.errors.take();
        if errors.is_empty() {
            Ok(())
        } else {
            Err(Error::Reported(errors.join("\n")))
        }
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        llvm!(LLVMContextDispose(self.raw));
    }
}

fn borrowed_buffer(bytes: &[u8]) -> Ref {
    llvm!(LLVMCreateMemoryBufferWithMemoryRange(
        bytes.as_ptr().cast(),
        bytes.len(),
        sys::UNNAMED,
        0
    ))
}
