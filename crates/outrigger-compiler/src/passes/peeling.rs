//! Keeps LLVM from peeling a round off each loop that reads a capture behind a bounds check.
//!
//! It does that to move the capture's load out of the loop, which `parameters` does for nothing. What is left of the
//! loop would start at 1, where its checks are harder to prove and its rows are no longer aligned.

use std::collections::HashSet;

use outrigger_llvm::{Block, Module};

use crate::analysis::flow::reverse_postorder;

pub fn put_off(module: &Module) {
    let functions = module.functions().into_iter();
    for function in functions.filter(|function| !function.is_declaration()) {
        let mut seen = HashSet::new();
        for block in reverse_postorder(function, Block::successors) {
            seen.insert(block);
            if block.successors().iter().any(|next| seen.contains(next)) {
                block.terminator().forbid_peeling();
            }
        }
    }
}

pub fn allow(module: &Module) {
    let blocks = module.functions().into_iter().flat_map(|one| one.blocks());
    blocks.for_each(|block| block.terminator().forget_loop_hints());
}
