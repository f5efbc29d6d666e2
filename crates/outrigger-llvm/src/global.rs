//! Functions, global variables and aliases.

use std::ptr::null_mut;

use crate::sys::{self, Ref, llvm};
use crate::{Block, Kind, Type, Value};

/// Who can see a global, and whose definition counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Linkage {
    /// Visible to other modules.
    External = 0,
    /// A copy of a definition that another module has.
    AvailableElsewhere = 1,
    /// Visible in its module only.
    Internal = 8,
}

/// How a function is called.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Convention {
    C = 0,
    PtxKernel = 71,
    AmdKernel = 91,
}

const EXTERNAL_WEAK: i32 = 12;

impl<'c> Value<'c> {
    /// Whether it is a function, a global variable or an alias.
    pub fn is_global(self) -> bool {
        matches!(self.kind(), Kind::Function | Kind::Variable | Kind::Alias)
    }

    /// A function's signature, or the type of a variable's contents.
    pub fn contents_type(self) -> Type<'c> {
        Type::new(llvm!(LLVMGlobalGetValueType(self.global())))
    }

    /// Whether a global lacks a body or an initialiser.
    pub fn is_declaration(self) -> bool {
        llvm!(LLVMIsDeclaration(self.global())) != 0
    }

    /// A global's linkage. Private counts as internal, and the weak kinds as external.
    pub fn linkage(self) -> Linkage {
        match llvm!(LLVMGetLinkage(self.global())) {
            1 => Linkage::AvailableElsewhere,
            8 | 9 => Linkage::Internal,
            _ => Linkage::External,
        }
    }

    /// Sets a global's linkage.
    pub fn set_linkage(self, linkage: Linkage) {
        llvm!(LLVMSetLinkage(self.global(), linkage as i32));
    }

    /// Keeps a global out of the dynamic symbol table.
    pub fn hide(self) {
        llvm!(LLVMSetVisibility(self.global(), 1));
    }

    /// Whether the program may compare a global's address with others.
    pub fn has_significant_address(self) -> bool {
        llvm!(LLVMGetUnnamedAddress(self.global())) != 2
    }

    /// Lets LLVM merge a global with an equal one.
    pub fn set_address_insignificant(self) {
        llvm!(LLVMSetUnnamedAddress(self.global(), 2));
    }

    /// Puts a variable in a section.
    pub fn set_section(self, name: &str) {
        let name = sys::c_string(name);
        llvm!(LLVMSetSection(self.variable(), name.as_ptr()));
    }

    /// A variable's section, or nothing.
    pub fn section(self) -> String {
        let name = llvm!(LLVMGetSection(self.variable()));
        if name.is_null() {
            String::new()
        } else {
            sys::c_text(name)
        }
    }

    /// Whether a declaration is null if nothing defines it.
    pub fn is_optional(self) -> bool {
        llvm!(LLVMGetLinkage(self.global())) == EXTERNAL_WEAK
    }

    /// Makes a declaration null if nothing defines it.
    pub fn set_optional(self) {
        llvm!(LLVMSetLinkage(self.global(), EXTERNAL_WEAK));
    }

    /// Lets a loader find a variable by its name, and overwrite its first contents.
    pub fn leave_to_loader(self) {
        const PROTECTED: i32 = 2;
        llvm!(LLVMSetVisibility(self.variable(), PROTECTED));
        llvm!(LLVMSetExternallyInitialized(self.variable(), 1));
    }

    /// The function that interprets a function's landing pads.
    pub fn personality(self) -> Option<Self> {
        (llvm!(LLVMHasPersonalityFn(self.function())) != 0)
            .then(|| Value::new(llvm!(LLVMGetPersonalityFn(self.raw))))
    }

    /// Sets or removes the function that interprets a function's landing pads.
    pub fn set_personality(self, personality: Option<Self>) {
        llvm!(LLVMSetPersonalityFn(
            self.function(),
            personality.map_or(null_mut(), |function| function.raw)
        ));
    }

    /// A variable's first contents.
    pub fn initialiser(self) -> Option<Self> {
        Value::maybe(llvm!(LLVMGetInitializer(self.variable())))
    }

    /// Sets a variable's first contents, or makes it a declaration.
    pub fn set_initialiser(self, contents: Option<Self>) {
        assert!(
            contents.is_none_or(
                |contents| contents.is_constant() && contents.ty() == self.contents_type()
            )
        );
        llvm!(LLVMSetInitializer(
            self.variable(),
            contents.map_or(null_mut(), |contents| contents.raw)
        ));
    }

    /// Whether a variable is never written.
    pub fn is_read_only(self) -> bool {
        llvm!(LLVMIsGlobalConstant(self.variable())) != 0
    }

    /// Marks a variable as never written.
    pub fn set_read_only(self) {
        llvm!(LLVMSetGlobalConstant(self.variable(), 1));
    }

    /// Lets a variable be written.
    pub fn set_writable(self) {
        llvm!(LLVMSetGlobalConstant(self.variable(), 0));
    }

    /// Whether each thread has its own copy of a variable.
    pub fn is_thread_local(self) -> bool {
        llvm!(LLVMIsThreadLocal(self.variable())) != 0
    }

    /// Gives each thread its own copy of a variable.
    pub fn set_thread_local(self) {
        llvm!(LLVMSetThreadLocal(self.variable(), 1));
    }

    /// What an alias stands for.
    pub fn aliasee(self) -> Self {
        Value::new(llvm!(LLVMAliasGetAliasee(self.of_kind(&[Kind::Alias]))))
    }

    /// A function's parameters.
    pub fn parameters(self) -> Vec<Self> {
        (0..llvm!(LLVMCountParams(self.function())))
            .map(|index| Value::new(llvm!(LLVMGetParam(self.raw, index))))
            .collect()
    }

    /// The function that a parameter belongs to.
    pub fn owner(self) -> Self {
        Value::new(llvm!(LLVMGetParamParent(self.of_kind(&[Kind::Parameter]))))
    }

    /// A function's blocks, the entry first.
    pub fn blocks(self) -> Vec<Block<'c>> {
        let first = llvm!(LLVMGetFirstBasicBlock(self.function()));
        sys::list(first, |block| llvm!(LLVMGetNextBasicBlock(block)))
            .map(Block::new)
            .collect()
    }

    /// A function's instructions.
    pub fn instructions(self) -> Vec<Self> {
        self.blocks()
            .into_iter()
            .flat_map(Block::instructions)
            .collect()
    }

    /// Appends an empty block to a function.
    pub fn add_block(self, name: &str) -> Block<'c> {
        let name = sys::c_string(name);
        Block::new(llvm!(LLVMAppendBasicBlockInContext(
            self.raw_context(),
            self.function(),
            name.as_ptr()
        )))
    }

    /// Moves another function's blocks, personality and debug info here. Uses of its parameters are the caller's to replace.
    pub fn take_body(self, from: Self) {
        for block in from.blocks() {
            llvm!(LLVMRemoveBasicBlockFromParent(block.raw));
            llvm!(LLVMAppendExistingBasicBlock(self.function(), block.raw));
        }
        llvm!(LLVMSetSubprogram(
            self.function(),
            llvm!(LLVMGetSubprogram(from.raw))
        ));
        llvm!(LLVMSetSubprogram(from.raw, null_mut()));
        self.set_personality(from.personality());
    }

    /// Whether a function has a calling convention.
    pub fn has_calling_convention(self, convention: Convention) -> bool {
        llvm!(LLVMGetFunctionCallConv(self.raw)) == convention as u32
    }

    /// Sets the calling convention of a function or a call.
    pub fn set_calling_convention(self, convention: Convention) {
        let convention = convention as u32;
        match self.kind() {
            Kind::Function => llvm!(LLVMSetFunctionCallConv(self.raw, convention)),
            _ => llvm!(LLVMSetInstructionCallConv(self.call(), convention)),
        }
    }

    /// Removes and frees an instruction, a function or a variable. What still uses it gets `poison`.
    pub fn erase(self) {
        if !self.users().is_empty() {
            self.replace_uses(self.ty().poison());
        }
        match self.kind() {
            Kind::Function => llvm!(LLVMDeleteFunction(self.raw)),
            Kind::Variable => llvm!(LLVMDeleteGlobal(self.raw)),
            _ => llvm!(LLVMInstructionEraseFromParent(self.instruction())),
        }
    }

    pub(crate) fn global(self) -> Ref {
        self.of_kind(&[Kind::Function, Kind::Variable, Kind::Alias])
    }

    pub(crate) fn function(self) -> Ref {
        self.of_kind(&[Kind::Function])
    }

    pub(crate) fn variable(self) -> Ref {
        self.of_kind(&[Kind::Variable])
    }
}
