//! What all values have in common.

use std::fmt;
use std::marker::PhantomData;

use crate::sys::{self, Ref, llvm};
use crate::{Context, Type, dialect};

/// An instruction, a parameter, a constant or a global.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Value<'c> {
    pub(crate) raw: Ref,
    context: PhantomData<&'c Context>,
}

/// What sort of value it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Kind {
    Parameter,
    Block,
    Function,
    Alias,
    Variable,
    /// A constant computed from others, such as an address with an offset.
    Expression,
    /// A constant array, struct or vector whose items are its operands.
    Aggregate,
    /// A constant array or vector of plain numbers.
    Data,
    /// A null pointer, or an aggregate of zeros.
    Zero,
    /// `undef` or `poison`.
    Undefined,
    Integer,
    Float,
    Metadata,
    Assembly,
    Instruction,
    Other,
}

impl<'c> Value<'c> {
    pub(crate) fn new(raw: Ref) -> Self {
        Self::maybe(raw).expect("LLVM gave no value")
    }

    pub(crate) fn maybe(raw: Ref) -> Option<Self> {
        (!raw.is_null()).then_some(Value {
            raw,
            context: PhantomData,
        })
    }

    /// What sort of value it is.
    pub fn kind(self) -> Kind {
        dialect::kind(self.raw)
    }

    /// Whether it is a constant. The addresses of globals are.
    pub fn is_constant(self) -> bool {
        llvm!(LLVMIsConstant(self.raw)) != 0
    }

    /// Its type.
    pub fn ty(self) -> Type<'c> {
        Type::new(llvm!(LLVMTypeOf(self.raw)))
    }

    /// Its name, which may be empty.
    pub fn name(self) -> String {
        sys::text(|length| llvm!(LLVMGetValueName2(self.raw, length)))
    }

    /// Renames it.
    pub fn set_name(self, name: &str) {
        llvm!(LLVMSetValueName2(
            self.raw,
            name.as_ptr().cast(),
            name.len()
        ));
    }

    /// The values that it is made from.
    pub fn operands(self) -> Vec<Self> {
        (0..self.operand_count())
            .map(|index| Value::new(llvm!(LLVMGetOperand(self.raw, index as u32))))
            .collect()
    }

    /// One of its operands.
    pub fn operand(self, index: usize) -> Self {
        assert!(index < self.operand_count());
        Value::new(llvm!(LLVMGetOperand(self.raw, index as u32)))
    }

    /// Replaces an operand of an instruction.
    pub fn set_operand(self, index: usize, operand: Self) {
        assert!(index < self.operand_count());
        llvm!(LLVMSetOperand(
            self.instruction(),
            index as u32,
            operand.raw
        ));
    }

    fn operand_count(self) -> usize {
        match self.kind() {
            Kind::Instruction | Kind::Expression | Kind::Aggregate => {
                llvm!(LLVMGetNumOperands(self.raw)) as usize
            }
            _ => 0,
        }
    }

    /// The values that have it as an operand, once for each use. LLVM keeps no such list for plain numbers.
    pub fn users(self) -> Vec<Self> {
        if matches!(
            self.kind(),
            Kind::Integer | Kind::Float | Kind::Zero | Kind::Undefined | Kind::Data
        ) {
            return Vec::new();
        }
        sys::list(llvm!(LLVMGetFirstUse(self.raw)), |one| {
            llvm!(LLVMGetNextUse(one))
        })
        .map(|one| Value::new(llvm!(LLVMGetUser(one))))
        .collect()
    }

    /// Has this instruction alone use `new` wherever it uses `old`.
    pub fn replace_operand(self, old: Self, new: Self) {
        for (index, operand) in self.operands().into_iter().enumerate() {
            if operand == old {
                self.set_operand(index, new);
            }
        }
    }

    /// Makes all its users use another value of the same type.
    pub fn replace_uses(self, new: Self) {
        assert_eq!(self.ty(), new.ty());
        if self != new {
            llvm!(LLVMReplaceAllUsesWith(self.raw, new.raw));
        }
    }

    /// The text and the constraints of inline assembly.
    pub fn assembly(self) -> Option<(String, String)> {
        (self.kind() == Kind::Assembly).then(|| {
            (
                sys::text(|length| llvm!(LLVMGetInlineAsmAsmString(self.raw, length))),
                sys::text(|length| llvm!(LLVMGetInlineAsmConstraintString(self.raw, length))),
            )
        })
    }

    /// The raw handle, after a check of its kind.
    pub(crate) fn of_kind(self, kinds: &[Kind]) -> Ref {
        assert!(
            kinds.contains(&self.kind()),
            "expected one of {kinds:?}, found {:?}",
            self.kind()
        );
        self.raw
    }

    pub(crate) fn raw_context(self) -> Ref {
        self.ty().raw_context()
    }
}

impl fmt::Debug for Value<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.kind() {
            Kind::Function => write!(f, "@{}", self.name()),
            _ => f.write_str(sys::take_message(llvm!(LLVMPrintValueToString(self.raw))).trim()),
        }
    }
}
