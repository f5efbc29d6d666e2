//! Finds what must be aligned for LLVM to make one wide load of a thread's neighbouring ones.

use outrigger_abi::direct::WIDEST;
use outrigger_llvm::{Module, Opcode, Value};

use crate::analysis::sum::Sum;

/// The pointers and the numbers among a variant's first parameters that must be multiples of [`WIDEST`].
pub fn aligned<'c>(module: &Module<'c>, variant: Value<'c>, captured: usize) -> Vec<usize> {
    let (parameters, mut found) = (variant.parameters(), Vec::new());
    let number = |value: Value<'c>| parameters[..captured].iter().position(|&one| one == value);
    for block in variant.blocks() {
        let loads = block
            .instructions()
            .into_iter()
            .filter(|one| one.is(Opcode::Load));
        let address = |load: Value<'c>| Sum::of(module, &[(load.operand(0), 1)], |_| true);
        let loads = Vec::from_iter(
            loads.map(|load| (address(load), module.access_size_of(load.ty()) as i64)),
        );
        for (first, size) in &loads {
            let is_next = |(other, _): &(Sum<'c>, i64)| {
                first.is_beside(other) && other.constant == first.constant + size
            };
            let is_captured =
                |term: &(Value<'c>, i64)| term.0.ty().is_pointer() && number(term.0).is_some();
            if first.terms.iter().any(is_captured) && loads.iter().any(is_next) {
                let loose = first
                    .terms
                    .iter()
                    .filter(|term| term.1 % WIDEST as i64 != 0);
                found.extend(loose.filter_map(|term| number(term.0)));
            }
        }
    }
    found.sort_unstable();
    found.dedup();
    found
}
