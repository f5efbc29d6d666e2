//! Basic blocks.

use std::marker::PhantomData;

use crate::sys::{self, Ref, llvm};
use crate::{Builder, Context, Kind, Opcode, Value};

/// A basic block.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Block<'c> {
    pub(crate) raw: Ref,
    context: PhantomData<&'c Context>,
}

impl<'c> Block<'c> {
    pub(crate) fn new(raw: Ref) -> Self {
        assert!(!raw.is_null(), "LLVM gave no block");
        Block {
            raw,
            context: PhantomData,
        }
    }

    /// The block as the operand of a branch.
    pub fn as_value(self) -> Value<'c> {
        Value::new(llvm!(LLVMBasicBlockAsValue(self.raw)))
    }

    /// The function that holds it.
    pub fn function(self) -> Value<'c> {
        Value::new(llvm!(LLVMGetBasicBlockParent(self.raw)))
    }

    /// Its instructions.
    pub fn instructions(self) -> Vec<Value<'c>> {
        let first = llvm!(LLVMGetFirstInstruction(self.raw));
        sys::list(first, |one| llvm!(LLVMGetNextInstruction(one)))
            .map(Value::new)
            .collect()
    }

    /// The phis that it starts with.
    pub fn phis(self) -> Vec<Value<'c>> {
        let first = Value::maybe(llvm!(LLVMGetFirstInstruction(self.raw)));
        std::iter::successors(first, |one| one.next())
            .take_while(|one| one.is(Opcode::Phi))
            .collect()
    }

    /// Its last instruction.
    pub fn terminator(self) -> Value<'c> {
        Value::new(llvm!(LLVMGetBasicBlockTerminator(self.raw)))
    }

    /// The blocks that it can branch to, once for each edge. A true branch and a switch's default come first.
    pub fn successors(self) -> Vec<Self> {
        let branch = self.terminator().raw;
        (0..llvm!(LLVMGetNumSuccessors(branch)))
            .map(|index| Block::new(llvm!(LLVMGetSuccessor(branch, index))))
            .collect()
    }

    /// The blocks that can branch to it, once for each edge.
    pub fn predecessors(self) -> Vec<Self> {
        let branches = self.as_value().users().into_iter();
        branches
            .filter(|user| user.kind() == Kind::Instruction)
            .map(Value::block)
            .collect()
    }

    /// Sends its edges to `old` to `new` instead. Phis are the caller's to mend.
    pub fn redirect(self, old: Self, new: Self) {
        for (index, successor) in self.successors().into_iter().enumerate() {
            if successor == old {
                llvm!(LLVMSetSuccessor(
                    self.terminator().raw,
                    index as u32,
                    new.raw
                ));
            }
        }
    }

    /// Moves everything before `first` into a new block, which takes this one's place and branches to it.
    pub fn split_before(self, first: Value<'c>) -> Self {
        assert!(first.block() == self && !first.is(Opcode::Phi));
        let head = self.function().add_block("");
        llvm!(LLVMMoveBasicBlockBefore(head.raw, self.raw));
        for predecessor in self.predecessors() {
            predecessor.redirect(self, head);
        }
        let builder = Builder::at_end(head);
        for instruction in self
            .instructions()
            .into_iter()
            .take_while(|&one| one != first)
        {
            builder.take(instruction);
        }
        builder.branch(self);
        head
    }
}

impl<'c> Value<'c> {
    /// The block that an operand of a branch stands for.
    pub fn as_block(self) -> Option<Block<'c>> {
        (self.kind() == Kind::Block).then(|| Block::new(llvm!(LLVMValueAsBasicBlock(self.raw))))
    }
}
