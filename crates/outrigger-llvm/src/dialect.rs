//! All that differs between the versions of LLVM that we know. Each difference is told by asking the library, and not by
//! its version, so that a later one may do either.

use std::sync::OnceLock;

use crate::sys::{Ref, llvm, offered};
use crate::{Attribute, Context, Kind, Opcode};

/// What a value is. The numbers of the kinds move when one is added, so each is asked for by name when it is first met.
pub fn kind(value: Ref) -> Kind {
    static KINDS: [OnceLock<Kind>; 64] = [const { OnceLock::new() }; 64];
    let Some(slot) = KINDS.get(llvm!(LLVMGetValueKind(value)) as usize) else {
        return Kind::Other;
    };
    slot.get().copied().unwrap_or_else(|| {
        let kind = kind_by_name(value);
        // Some metadata answers to none of the names.
        if kind != Kind::Other {
            slot.get_or_init(|| kind);
        }
        kind
    })
}

fn kind_by_name(value: Ref) -> Kind {
    macro_rules! first_of {
        ($($($test:ident)|+ => $kind:ident,)*) => {
            $(if $(!llvm!($test(value)).is_null())||+ { Kind::$kind } else)* { Kind::Other }
        };
    }
    first_of! {
        LLVMIsAInstruction => Instruction,
        LLVMIsAArgument => Parameter,
        LLVMIsABasicBlock => Block,
        LLVMIsAFunction => Function,
        LLVMIsAGlobalAlias => Alias,
        LLVMIsAGlobalVariable => Variable,
        LLVMIsAConstantExpr => Expression,
        LLVMIsAConstantArray | LLVMIsAConstantStruct | LLVMIsAConstantVector => Aggregate,
        LLVMIsAConstantDataSequential => Data,
        LLVMIsAConstantAggregateZero | LLVMIsAConstantPointerNull => Zero,
        LLVMIsAUndefValue => Undefined,
        LLVMIsAConstantInt => Integer,
        LLVMIsAConstantFP => Float,
        LLVMIsAMDNode | LLVMIsAMDString | LLVMIsAValueAsMetadata => Metadata,
        LLVMIsAInlineAsm => Assembly,
    }
}

/// An instruction's opcode. From LLVM 23 on, a branch with a condition and one without have one each.
pub fn opcode(instruction: Ref) -> Option<Opcode> {
    Opcode::from_number(llvm!(LLVMGetInstructionOpcode(instruction))).or_else(|| {
        let answers = [
            offered!(LLVMIsAUncondBrInst(instruction))?,
            offered!(LLVMIsACondBrInst(instruction))?,
        ];
        let is_branch = answers.iter().any(|answer| !answer.is_null());
        is_branch.then_some(Opcode::Branch)
    })
}

impl Context {
    /// Lets a function take subnormal `f32`s for zeros of their sign. LLVM 23 ignores the attribute that 22 had for it.
    pub fn flushing_subnormals(&self) -> Attribute<'_> {
        const EXACT: i32 = 0;
        const KEEPS_SIGN: i32 = 1;
        offered!(LLVMCreateDenormalFPEnvAttribute(
            self.raw, EXACT, EXACT, KEEPS_SIGN, KEEPS_SIGN
        ))
        .map(Attribute::new)
        .unwrap_or_else(|| self.text_attribute("denormal-fp-math-f32", "preserve-sign"))
    }
}

/// How each version prints that attribute.
pub const FLUSHING_SUBNORMALS: [&str; 2] = [
    r#""denormal-fp-math-f32"="preserve-sign""#,
    "denormal_fpenv(float: preservesign)",
];
