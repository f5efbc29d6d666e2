//! What the host makes once for a kernel, before its first launch.

use std::alloc::{Layout, alloc, handle_alloc_error};
use std::collections::HashMap;

use outrigger_abi::captures::{Plan, VtableId};
use outrigger_abi::kernel::{Literals, Parameter};

use super::address;

#[derive(Default)]
pub struct Tables {
    /// For [`Parameter::Functions`].
    pub functions: Vec<usize>,
    /// The address of the host's copy of [`Parameter::Literals`].
    pub literals: usize,
    /// Those of the plan, by their addresses.
    pub vtables: HashMap<usize, VtableId>,
}

impl Tables {
    pub fn new(plan: &Plan, parameters: &[Parameter], preparations: &[String]) -> Self {
        let number = |symbol: &String| {
            address(symbol)
                .expect("the manifest lists it")
                .expose_provenance()
        };
        for symbol in preparations {
            // SAFETY: the compiler lists only functions that take nothing, and may be called at any time.
            unsafe { std::mem::transmute::<usize, fn()>(number(symbol))() };
        }
        let vtables = plan.vtables.iter().zip(0..);
        let vtables = vtables
            .filter_map(|(one, index)| Some((address(&one.symbol)?.addr(), VtableId(index))));
        let mut this = Tables {
            vtables: vtables.collect(),
            ..Tables::default()
        };
        for parameter in parameters {
            match parameter {
                Parameter::Functions(symbols) => {
                    this.functions = symbols.iter().map(number).collect()
                }
                Parameter::Literals(literals) => this.literals = keep_for_good(literals),
                _ => {}
            }
        }
        this
    }
}

/// Results may point into the copy as `&'static`.
fn keep_for_good(literals: &Literals) -> usize {
    let layout =
        Layout::from_size_align(literals.bytes.len().max(1), literals.align.max(1) as usize);
    let layout = layout.expect("the compiler has laid them out");
    // SAFETY: the size is not 0, and each write lies within it.
    unsafe {
        let copy = alloc(layout);
        if copy.is_null() {
            handle_alloc_error(layout);
        }
        copy.copy_from_nonoverlapping(literals.bytes.as_ptr(), literals.bytes.len());
        for &(offset, target) in &literals.pointers {
            let slot = copy.add(offset as usize).cast::<*mut u8>();
            slot.write_unaligned(copy.wrapping_add(target as usize));
        }
        copy.expose_provenance()
    }
}
