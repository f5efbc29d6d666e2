//! Reading debug info. The C API has few getters for it, so most fields are read as operands, by their positions in
//! `llvm/IR/DebugInfoMetadata.h`.

use std::collections::HashSet;
use std::marker::PhantomData;
use std::path::{Path, PathBuf};
use std::ptr::null_mut;

use crate::sys::{self, Ref, llvm};
use crate::{Context, Kind, Module, Value};

/// A metadata node, with the context that is needed to look inside it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Metadatum<'c> {
    pub raw: Ref,
    context: Ref,
    lifetime: PhantomData<&'c Context>,
}

const GLOBAL_VARIABLE_EXPRESSION: u32 = 7;
const COMPOSITE_TYPE: u32 = 13;
const SUBPROGRAM: u32 = 17;
/// For MSVC's targets, rustc describes each of its numbers as another name for one of C's.
const TYPEDEF: u16 = 0x16;
const SCOPE: usize = 1;
const NAME: usize = 2;

impl<'c> Metadatum<'c> {
    fn new(context: Ref, raw: Ref) -> Option<Self> {
        (!raw.is_null()).then_some(Metadatum {
            raw,
            context,
            lifetime: PhantomData,
        })
    }

    /// An operand, as LLVM hands it out: a constant, or metadata wrapped in a value.
    fn operand(self, index: usize) -> Option<Value<'c>> {
        self.operands().get(index).copied().flatten()
    }

    fn operands(self) -> Vec<Option<Value<'c>>> {
        let wrapped = llvm!(LLVMMetadataAsValue(self.context, self.raw));
        if llvm!(LLVMIsAMDNode(wrapped)).is_null() {
            return Vec::new();
        }
        let mut operands = vec![null_mut(); llvm!(LLVMGetMDNodeNumOperands(wrapped)) as usize];
        llvm!(LLVMGetMDNodeOperands(wrapped, operands.as_mut_ptr()));
        operands.into_iter().map(Value::maybe).collect()
    }

    fn unwrap(self, operand: Option<Value<'c>>) -> Option<Self> {
        let operand = operand.filter(|operand| operand.kind() == Kind::Metadata)?;
        Metadatum::new(self.context, llvm!(LLVMValueAsMetadata(operand.raw)))
    }

    pub fn child(self, index: usize) -> Option<Self> {
        self.unwrap(self.operand(index))
    }

    /// The nodes of the tuple at an operand.
    fn children(self, index: usize) -> Vec<Self> {
        let items = self
            .child(index)
            .map(Metadatum::operands)
            .unwrap_or_default();
        items
            .into_iter()
            .filter_map(|item| self.unwrap(item))
            .collect()
    }

    fn text(self, index: usize) -> String {
        let read =
            |operand: Value| sys::short_text(|length| llvm!(LLVMGetMDString(operand.raw, length)));
        self.operand(index).map(read).unwrap_or_default()
    }

    /// The types of the template parameters at an operand.
    fn type_parameters(self, index: usize) -> Vec<DebugType<'c>> {
        self.children(index)
            .into_iter()
            .filter_map(|parameter| parameter.child(1).map(DebugType))
            .collect()
    }

    fn kind(self) -> u32 {
        llvm!(LLVMGetMetadataKind(self.raw))
    }

    /// The function that a scope lies in.
    pub fn subprogram(self) -> Self {
        let mut scopes = std::iter::successors(Some(self), |scope| scope.child(SCOPE));
        scopes
            .find(|scope| scope.kind() == SUBPROGRAM)
            .expect("a local scope is in a function")
    }

    /// A subprogram's symbol, or its plain name if it has none.
    pub fn symbol(self) -> String {
        Some(self.text(3))
            .filter(|symbol| !symbol.is_empty())
            .unwrap_or_else(|| self.text(NAME))
    }

    /// A subprogram's name, without its path and its generic arguments.
    pub fn plain_name(self) -> String {
        let mut name = self.text(NAME);
        name.truncate(name.find('<').filter(|&at| at > 0).unwrap_or(name.len()));
        name
    }

    /// A scope's file.
    pub fn file(self) -> PathBuf {
        let file = llvm!(LLVMDIScopeGetFile(self.raw));
        if file.is_null() {
            return PathBuf::new();
        }
        let directory = sys::short_text(|length| llvm!(LLVMDIFileGetDirectory(file, length)));
        Path::new(&directory).join(sys::short_text(|length| {
            llvm!(LLVMDIFileGetFilename(file, length))
        }))
    }
}

/// The place in the source that an instruction comes from.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Location<'c> {
    pub(crate) raw: Ref,
    pub(crate) context: Ref,
    lifetime: PhantomData<&'c Context>,
}

/// A place in one function of the source.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Frame {
    /// The function's symbol.
    pub symbol: String,
    /// The file, with the directory that it was compiled in.
    pub file: PathBuf,
    /// Counted from 1, or 0 if unknown.
    pub line: u32,
    /// Counted from 1, or 0 if unknown.
    pub column: u32,
}

impl<'c> Location<'c> {
    pub(crate) fn new(context: Ref, raw: Ref) -> Option<Self> {
        (!raw.is_null()).then_some(Location {
            raw,
            context,
            lifetime: PhantomData,
        })
    }

    pub(crate) fn scope(self) -> Metadatum<'c> {
        Metadatum::new(self.context, llvm!(LLVMDILocationGetScope(self.raw)))
            .expect("a location has a scope")
    }

    /// The call that its function was inlined at.
    pub fn inlined_at(self) -> Option<Self> {
        Location::new(self.context, llvm!(LLVMDILocationGetInlinedAt(self.raw)))
    }

    /// The same place, in code that is inlined at another.
    pub fn within(self, call: Self) -> Self {
        let outer = self.inlined_at().map_or(call, |outer| outer.within(call));
        let (line, column) = (
            llvm!(LLVMDILocationGetLine(self.raw)),
            llvm!(LLVMDILocationGetColumn(self.raw)),
        );
        let raw = llvm!(LLVMDIBuilderCreateDebugLocation(
            self.context,
            line,
            column,
            self.scope().raw,
            outer.raw
        ));
        Location { raw, ..self }
    }

    /// Its line, or 0 for code that has no one line.
    pub fn line(self) -> u32 {
        llvm!(LLVMDILocationGetLine(self.raw))
    }

    /// The place itself.
    pub fn frame(self) -> Frame {
        Frame {
            symbol: self.scope().subprogram().symbol(),
            file: self.scope().file(),
            line: self.line(),
            column: llvm!(LLVMDILocationGetColumn(self.raw)),
        }
    }

    /// The place, then each call that it was inlined at.
    pub fn frames(self) -> Vec<Frame> {
        std::iter::successors(Some(self), |location| location.inlined_at())
            .map(Self::frame)
            .collect()
    }
}

impl<'c> Value<'c> {
    /// Where an instruction comes from.
    pub fn location(self) -> Option<Location<'c>> {
        Location::new(
            self.raw_context(),
            llvm!(LLVMInstructionGetDebugLoc(self.instruction())),
        )
    }

    /// Says where an instruction comes from.
    pub fn set_location(self, location: Option<Location<'c>>) {
        llvm!(LLVMInstructionSetDebugLoc(
            self.instruction(),
            location.map_or(null_mut(), |location| location.raw)
        ));
    }

    /// The first line of a function that has debug info.
    pub fn start_location(self) -> Option<Location<'c>> {
        let (subprogram, context) = (self.subprogram()?.raw, self.raw_context());
        let line = llvm!(LLVMDISubprogramGetLine(subprogram));
        Location::new(
            context,
            llvm!(LLVMDIBuilderCreateDebugLocation(
                context,
                line,
                0,
                subprogram,
                null_mut()
            )),
        )
    }

    pub(crate) fn subprogram(self) -> Option<Metadatum<'c>> {
        Metadatum::new(
            self.raw_context(),
            llvm!(LLVMGetSubprogram(self.function())),
        )
    }

    /// The types that a generic function was instantiated with.
    pub fn type_parameters(self) -> Vec<DebugType<'c>> {
        self.subprogram()
            .map(|subprogram| subprogram.type_parameters(9))
            .unwrap_or_default()
    }

    /// The source's types of a function's result and of its parameters. A result may have none.
    pub fn debug_signature(self) -> Vec<Option<DebugType<'c>>> {
        let list = self.subprogram().and_then(|one| one.child(4)?.child(5));
        let types = list.iter().flat_map(|&list| {
            let operands = list.operands().into_iter();
            operands.map(move |operand| list.unwrap(operand).map(DebugType))
        });
        types.collect()
    }

    /// The source's type of a global variable.
    pub fn debug_type(self) -> Option<DebugType<'c>> {
        let mut count = 0;
        let entries = llvm!(LLVMGlobalCopyAllMetadata(self.variable(), &mut count));
        let expression = (0..count as u32)
            .map(|index| llvm!(LLVMValueMetadataEntriesGetMetadata(entries, index)))
            .find(|&node| llvm!(LLVMGetMetadataKind(node)) == GLOBAL_VARIABLE_EXPRESSION);
        llvm!(LLVMDisposeValueMetadataEntries(entries));
        let variable = llvm!(LLVMDIGlobalVariableExpressionGetVariable(expression?));
        Metadatum::new(self.raw_context(), variable)?
            .child(3)
            .map(DebugType)
    }
}

impl<'c> Module<'c> {
    /// The structs, unions and enums that its variables and the functions that have been read refer to.
    pub fn debug_types(&self) -> Vec<DebugType<'c>> {
        let variables = self.variables().into_iter();
        let mut pending = Vec::from_iter(variables.filter_map(|one| Some(one.debug_type()?.0)));
        for function in self.functions() {
            pending.extend(function.subprogram());
            let instructions = function.instructions().into_iter();
            let locations = instructions.filter_map(Value::location);
            pending.extend(locations.filter_map(|at| Metadatum::new(at.context, at.raw)));
        }
        let (mut seen, mut types) = (HashSet::new(), Vec::new());
        while let Some(node) = pending.pop() {
            if seen.insert(node) {
                let operands = node.operands().into_iter();
                pending.extend(operands.filter_map(|operand| node.unwrap(operand)));
                types.extend((node.kind() == COMPOSITE_TYPE).then_some(DebugType(node)));
            }
        }
        types.retain(|ty| ty.identifier().is_some() && !ty.is_variant());
        types
    }
}

/// A type of the source, or a member of one.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct DebugType<'c>(Metadatum<'c>);

/// The DWARF tag of a [`DebugType`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Tag {
    Array,
    Enumeration,
    Member,
    Pointer,
    Struct,
    Function,
    Union,
    Basic,
    /// The variants of an enum with fields.
    Variants,
    Other,
}

impl<'c> DebugType<'c> {
    /// What it describes.
    pub fn tag(self) -> Tag {
        match llvm!(LLVMGetDINodeTag(self.0.raw)) {
            0x01 => Tag::Array,
            0x04 => Tag::Enumeration,
            0x0d => Tag::Member,
            0x0f => Tag::Pointer,
            0x13 => Tag::Struct,
            0x15 => Tag::Function,
            0x17 => Tag::Union,
            0x24 | TYPEDEF => Tag::Basic,
            0x33 => Tag::Variants,
            _ => Tag::Other,
        }
    }

    /// Its name, with any generic arguments.
    pub fn name(self) -> String {
        self.0.text(NAME)
    }

    /// The names of the modules and types around it, the outermost first.
    pub fn namespaces(self) -> Vec<String> {
        let scopes = std::iter::successors(self.0.child(SCOPE), |scope| scope.child(SCOPE));
        let mut names: Vec<String> = scopes.map(|scope| scope.text(NAME)).collect();
        names.reverse();
        names
    }

    /// What tells a struct, union or enum from all others, in any module.
    pub fn identifier(self) -> Option<String> {
        let text = (self.0.kind() == COMPOSITE_TYPE).then(|| self.0.text(9));
        text.filter(|text| !text.is_empty())
    }

    /// Whether it describes a part of an enum.
    pub fn is_variant(self) -> bool {
        let scope = self.0.child(SCOPE);
        scope.is_some_and(|scope| scope.kind() == COMPOSITE_TYPE)
    }

    /// The number of an array's items.
    pub fn length(self) -> Option<u64> {
        let range = (self.tag() == Tag::Array).then(|| self.0.children(6).pop())??;
        range.operand(0)?.as_unsigned()
    }

    /// The discriminants of a [`Tag::Enumeration`].
    pub fn enumerators(self) -> Vec<i128> {
        // The C API gives an enumerator's value only in its printed form.
        let value = |enumerator: Option<Value>| {
            let text = format!("{:?}", enumerator?);
            let rest = text.rsplit_once("value: ")?.1;
            rest.split([',', ')']).next()?.parse().ok()
        };
        let list = (self.tag() == Tag::Enumeration).then(|| self.0.child(6));
        let enumerators = list.flatten().map(Metadatum::operands).unwrap_or_default();
        let values: Option<_> = enumerators.into_iter().map(value).collect();
        values.unwrap_or_default()
    }

    /// Its size in bytes.
    pub fn size(self) -> u64 {
        let is_typedef = llvm!(LLVMGetDINodeTag(self.0.raw)) == TYPEDEF;
        let sized = is_typedef.then(|| self.0.child(5)).flatten();
        llvm!(LLVMDITypeGetSizeInBits(sized.unwrap_or(self.0).raw)) / 8
    }

    /// Its alignment in bytes. A basic type, which records none, is aligned to its size.
    pub fn align(self) -> u64 {
        match llvm!(LLVMDITypeGetAlignInBits(self.0.raw)) / 8 {
            0 => self.size().clamp(1, 16).next_power_of_two(),
            bytes => bytes.into(),
        }
    }

    /// A member's offset in bytes.
    pub fn offset(self) -> u64 {
        llvm!(LLVMDITypeGetOffsetInBits(self.0.raw)) / 8
    }

    /// A member's type, a pointer's target or an array's item.
    pub fn base(self) -> Option<Self> {
        matches!(self.tag(), Tag::Member | Tag::Pointer | Tag::Array)
            .then(|| self.0.child(5).map(DebugType))?
    }

    /// The members of a struct or union, or the variants of an enum. An enum's struct holds one [`Tag::Variants`].
    pub fn members(self) -> Vec<Self> {
        if !matches!(self.tag(), Tag::Struct | Tag::Union | Tag::Variants) {
            return Vec::new();
        }
        let elements = self.0.children(6).into_iter().map(DebugType);
        elements
            .filter(|element| matches!(element.tag(), Tag::Member | Tag::Variants))
            .collect()
    }

    /// The generic arguments of a struct or union that are types.
    pub fn type_parameters(self) -> Vec<Self> {
        if matches!(self.tag(), Tag::Struct | Tag::Union) {
            self.0.type_parameters(8)
        } else {
            Vec::new()
        }
    }

    /// The type that a vtable's type belongs to.
    pub fn vtable_holder(self) -> Option<Self> {
        (self.tag() == Tag::Struct).then(|| self.0.child(7).map(DebugType))?
    }

    /// The member that tells [`Tag::Variants`] apart, if there are several.
    pub fn discriminant(self) -> Option<Self> {
        (self.tag() == Tag::Variants).then(|| self.0.child(10).map(DebugType))?
    }

    /// The discriminant of a variant, or `None` for the one that takes all other values. Also a static member's value.
    pub fn discriminant_value(self) -> Option<u128> {
        (self.tag() == Tag::Member).then(|| self.0.operand(6)?.as_wide())?
    }
}
