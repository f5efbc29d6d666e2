//! Modules: their globals, their data layout, and passes over them.

use std::fmt;
use std::ptr::null_mut;

use crate::sys::{self, Ref, llvm};
use crate::{Context, Error, Machine, Type, TypeKind, Value};

/// An LLVM module.
pub struct Module<'c> {
    pub(crate) raw: Ref,
    context: &'c Context,
}

impl<'c> Module<'c> {
    pub(crate) fn new(context: &'c Context, raw: Ref) -> Self {
        assert!(!raw.is_null(), "LLVM gave neither a module nor an error");
        Module { raw, context }
    }

    /// The context that owns it.
    pub fn context(&self) -> &'c Context {
        self.context
    }

    /// Its target triple.
    pub fn triple(&self) -> String {
        sys::c_text(llvm!(LLVMGetTarget(self.raw)))
    }

    /// Takes over another module's triple and data layout.
    pub fn copy_target(&self, from: &Module) {
        llvm!(LLVMSetTarget(self.raw, llvm!(LLVMGetTarget(from.raw))));
        llvm!(LLVMSetDataLayout(
            self.raw,
            llvm!(LLVMGetDataLayoutStr(from.raw))
        ));
    }

    /// Its functions, declarations included.
    pub fn functions(&self) -> Vec<Value<'c>> {
        let first = llvm!(LLVMGetFirstFunction(self.raw));
        sys::list(first, |f| llvm!(LLVMGetNextFunction(f)))
            .map(Value::new)
            .collect()
    }

    /// Its global variables, declarations included.
    pub fn variables(&self) -> Vec<Value<'c>> {
        let first = llvm!(LLVMGetFirstGlobal(self.raw));
        sys::list(first, |g| llvm!(LLVMGetNextGlobal(g)))
            .map(Value::new)
            .collect()
    }

    /// Its aliases.
    pub fn aliases(&self) -> Vec<Value<'c>> {
        let first = llvm!(LLVMGetFirstGlobalAlias(self.raw));
        sys::list(first, |alias| llvm!(LLVMGetNextGlobalAlias(alias)))
            .map(Value::new)
            .collect()
    }

    /// The instructions of all its functions.
    pub fn instructions(&self) -> Vec<Value<'c>> {
        self.functions()
            .into_iter()
            .flat_map(Value::instructions)
            .collect()
    }

    /// The function, variable or alias of that name.
    pub fn global(&self, name: &str) -> Option<Value<'c>> {
        let (start, length) = (name.as_ptr().cast(), name.len());
        Value::maybe(llvm!(LLVMGetNamedFunctionWithLength(
            self.raw, start, length
        )))
        .or_else(|| Value::maybe(llvm!(LLVMGetNamedGlobalWithLength(self.raw, start, length))))
        .or_else(|| Value::maybe(llvm!(LLVMGetNamedGlobalAlias(self.raw, start, length))))
    }

    /// Whether a global belongs to this module.
    pub fn owns(&self, global: Value<'c>) -> bool {
        llvm!(LLVMGetGlobalParent(global.global())) == self.raw
    }

    /// Declares a function. If the name is taken, LLVM adds a number to it.
    pub fn add_function(&self, name: &str, signature: Type<'c>) -> Value<'c> {
        let name = sys::c_string(name);
        Value::new(llvm!(LLVMAddFunction(
            self.raw,
            name.as_ptr(),
            signature.signature()
        )))
    }

    /// Declares a global variable. If the name is taken, LLVM adds a number to it.
    pub fn add_variable(&self, name: &str, contents: Type<'c>, address_space: u32) -> Value<'c> {
        let name = sys::c_string(name);
        Value::new(llvm!(LLVMAddGlobalInAddressSpace(
            self.raw,
            contents.raw,
            name.as_ptr(),
            address_space
        )))
    }

    /// Declares one of LLVM's intrinsics, by its name without the overloaded types.
    pub fn intrinsic(&self, name: &str, overloads: &[Type<'c>]) -> Value<'c> {
        let id = llvm!(LLVMLookupIntrinsicID(name.as_ptr().cast(), name.len()));
        assert!(id != 0, "LLVM has no intrinsic `{name}`");
        Value::new(llvm!(LLVMGetIntrinsicDeclaration(
            self.raw,
            id,
            overloads.as_ptr().cast(),
            overloads.len()
        )))
    }

    /// Reads the body of a function in a lazily read module, unless that was done before.
    pub fn materialise(&self, function: Value<'c>) {
        // The C API reads a single body only on the way to running passes on it, so run none.
        let passes = llvm!(LLVMCreateFunctionPassManagerForModule(self.raw));
        llvm!(LLVMRunFunctionPassManager(passes, function.function()));
        llvm!(LLVMDisposePassManager(passes));
    }

    /// The distance in bytes between neighbours in an array of the type.
    pub fn size_of(&self, ty: Type<'c>) -> u64 {
        llvm!(LLVMABISizeOfType(self.layout(), ty.raw))
    }

    /// The number of bytes that a load or store of the type touches.
    pub fn access_size_of(&self, ty: Type<'c>) -> u64 {
        llvm!(LLVMStoreSizeOfType(self.layout(), ty.raw))
    }

    /// The offset of a struct's field.
    pub fn offset_of(&self, ty: Type<'c>, field: usize) -> u64 {
        assert!(ty.kind() == TypeKind::Struct && field < ty.fields().len());
        llvm!(LLVMOffsetOfElement(self.layout(), ty.raw, field as u32))
    }

    fn layout(&self) -> Ref {
        llvm!(LLVMGetModuleDataLayout(self.raw))
    }

    /// Runs a pipeline, written as for `opt -passes`. A machine supplies cost models and its own passes.
    pub fn run_passes(&self, pipeline: &str, machine: Option<&Machine>) -> Result<(), Error> {
        self.run_pipeline(None, pipeline, machine)
    }

    /// Runs function passes on one function. The others may be unfinished.
    pub fn run_passes_on(&self, function: Value<'c>, pipeline: &str) -> Result<(), Error> {
        self.run_pipeline(Some(function), pipeline, None)
    }

    fn run_pipeline(
        &self,
        only: Option<Value>,
        pipeline: &str,
        machine: Option<&Machine>,
    ) -> Result<(), Error> {
        let (pipeline, options) = (
            sys::c_string(pipeline),
            llvm!(LLVMCreatePassBuilderOptions()),
        );
        llvm!(LLVMPassBuilderOptionsSetLoopVectorization(options, 1));
        llvm!(LLVMPassBuilderOptionsSetSLPVectorization(options, 1));
        let machine = machine.map_or(null_mut(), |machine| machine.raw);
        let error = match only {
            Some(function) => llvm!(LLVMRunPassesOnFunction(
                function.function(),
                pipeline.as_ptr(),
                machine,
                options
            )),
            None => llvm!(LLVMRunPasses(self.raw, pipeline.as_ptr(), machine, options)),
        };
        llvm!(LLVMDisposePassBuilderOptions(options));
        if !error.is_null() {
            let start = llvm!(LLVMGetErrorMessage(error));
            let message = sys::c_text(start);
            llvm!(LLVMDisposeErrorMessage(start));
            return Err(Error::Reported(message));
        }
        self.context.check()
    }

    /// Adds the globals of another module, as if it had this one's target.
    pub fn link(&self, other: Module<'c>) -> Result<(), Error> {
        other.copy_target(self);
        // LLVM frees the other module, and reports a failure to the context.
        llvm!(LLVMLinkModules2(
            self.raw,
            std::mem::ManuallyDrop::new(other).raw
        ));
        self.context.check()
    }

    /// Checks LLVM's invariants.
    pub fn verify(&self) -> Result<(), Error> {
        const RETURN_STATUS: i32 = 2;
        let mut message = null_mut();
        let broken = llvm!(LLVMVerifyModule(self.raw, RETURN_STATUS, &mut message)) != 0;
        let message = sys::take_message(message);
        if broken {
            Err(Error::Reported(message))
        } else {
            Ok(())
        }
    }

    /// Removes all debug info.
    pub fn strip_debug_info(&self) {
        llvm!(LLVMStripModuleDebugInfo(self.raw));
    }

    /// Its bitcode.
    pub fn to_bitcode(&self) -> Vec<u8> {
        sys::take_buffer(llvm!(LLVMWriteBitcodeToMemoryBuffer(self.raw)))
    }
}

impl Clone for Module<'_> {
    fn clone(&self) -> Self {
        Module::new(self.context, llvm!(LLVMCloneModule(self.raw)))
    }
}

impl fmt::Display for Module<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&sys::take_message(llvm!(LLVMPrintModuleToString(self.raw))))
    }
}

impl Drop for Module<'_> {
    fn drop(&mut self) {
        llvm!(LLVMDisposeModule(self.raw));
    }
}
