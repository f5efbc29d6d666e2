//! Moves the constants that an output may come to point at into memory that the host lends to each launch.
//!
//! The address of a string literal then leads back to the host as that of any capture does.

use std::collections::HashMap;

use outrigger_abi::captures::{Hold, PartKind, Plan};
use outrigger_abi::kernel::{Literals, Parameter};
use outrigger_llvm::{Kind, Module, Value};

use super::parameters::Table;
use crate::analysis::address::{self, escapes};
use crate::analysis::calls::globals_in;
use crate::ir::edit;

const LITERALS: &str = "literals";

pub fn lend(module: &Module, plan: &Plan) -> Option<Table> {
    let borrows = |kind: &PartKind| {
        matches!(
            kind,
            PartKind::Pointer {
                hold: Hold::Shared,
                ..
            }
        )
    };
    plan.outputs_have(borrows).then_some(())?;
    let is_data = |global: &Value| {
        let is_plain = |inner: &Value| {
            inner.kind() == Kind::Variable && inner.is_read_only() && !inner.is_declaration()
        };
        globals_in(*global).iter().all(is_plain)
    };
    let constants = module.variables().into_iter().filter(is_data);
    let is_seen = |&constant: &Value| escapes(constant) || globals_in(constant).len() > 1;
    let constants = Vec::from_iter(constants.filter(is_seen));

    let (mut literals, mut offsets, mut images) = (Literals::default(), HashMap::new(), Vec::new());
    for &constant in &constants {
        let (image, align) = (
            module.image_of(constant.initialiser()?),
            constant.alignment().max(1),
        );
        let offset = literals.bytes.len().next_multiple_of(align as usize);
        literals.bytes.resize(offset, 0);
        literals.bytes.extend(&image.bytes);
        literals.align = literals.align.max(align.into());
        offsets.insert(constant, offset as u64);
        images.push((offset as u64, image.addresses));
    }
    for (start, addresses) in images {
        for (offset, pointer) in addresses {
            // Only unsafe code can make a constant with other arithmetic on an address.
            let (base, distance) = address::split(module, pointer);
            let target = offsets.get(&base)?.wrapping_add_signed(distance);
            literals.pointers.push((start + offset, target));
        }
    }
    let table = Table::declare(module, LITERALS).with_alignment(literals.align.max(1) as u32);
    for constant in constants {
        edit::replace_global(module, constant, |builder| {
            builder.offset(table, offsets[&constant])
        });
    }
    Some(Table::new(LITERALS, Parameter::Literals(literals)))
}
