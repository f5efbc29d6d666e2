//! Finds the outputs that need not be copied to the device: no item reads its element, and each writes all of it.

use std::ops::Range;

use outrigger_abi::captures::{Extent, PartKind, Plan};
use outrigger_abi::kernel::Parameter;
use outrigger_llvm::{Block, Module, Opcode, Value};

use crate::analysis::address;
use crate::analysis::flow::postorder;
use crate::extract::Layouts;
use crate::ir::names::{self, Known};

/// Bytes of the element that a block is sure to write.
type Write<'c> = (Block<'c>, Range<i64>);

/// Also removes the markers that it goes by.
pub fn find(module: &Module, layouts: &Layouts, parameters: &mut [Parameter]) {
    let (item, markers) = (super::item(module), Known::OwnElement.calls(module));
    for (parameter, value) in parameters.iter_mut().zip(item.parameters()) {
        let Parameter::Pointer {
            holder,
            part,
            overwritten,
            ..
        } = parameter
        else {
            continue;
        };
        let PartKind::Pointer { item: shape, .. } = layouts.plan[*holder].parts[*part].kind else {
            continue;
        };
        let (Some(data), Some(elements)) =
            (layouts.data_bytes.get(&shape), elements(value, &markers))
        else {
            continue;
        };
        let mut writes = Vec::new();
        *overwritten = elements
            .into_iter()
            .all(|element| collect_writes(module, element, Some(0), &mut writes))
            && data.iter().all(|range| {
                is_always_written(item, &writes, range.start as i64..range.end as i64)
            });
    }
    markers
        .into_iter()
        .for_each(|marker| marker.replace(marker.operand(0)));
}

/// The item function's parameters for the outputs whose old contents count for nothing.
pub fn without_contents<'c>(
    module: &Module<'c>,
    plan: &Plan,
    parameters: &[Parameter],
) -> Vec<Value<'c>> {
    let is_one = |parameter: &Parameter| match *parameter {
        Parameter::Pointer {
            holder,
            part,
            overwritten,
            ..
        } => overwritten || matches!(plan[holder].parts[part].kind.extent(), Some(Extent::Fresh)),
        _ => false,
    };
    let pairs = parameters.iter().zip(super::item(module).parameters());
    Vec::from_iter(pairs.filter(|pair| is_one(pair.0)).map(|pair| pair.1))
}

/// The markers that an output leads to, if it has no other use.
fn elements<'c>(pointer: Value<'c>, markers: &[Value<'c>]) -> Option<Vec<Value<'c>>> {
    let found = pointer
        .users()
        .into_iter()
        .map(|user| match user.is(Opcode::GetElementPtr) {
            true => elements(user, markers),
            false => markers.contains(&user).then(|| vec![user]),
        });
    Some(found.collect::<Option<Vec<_>>>()?.concat())
}

/// Says whether a pointer into the element is only written through.
fn collect_writes<'c>(
    module: &Module<'c>,
    pointer: Value<'c>,
    offset: Option<i64>,
    writes: &mut Vec<Write<'c>>,
) -> bool {
    pointer.users().into_iter().all(|user| {
        let fills = names::intrinsic(user).is_some_and(|name| name.starts_with("mem"));
        let size = match user.opcode() {
            Some(Opcode::GetElementPtr) => {
                let offset = offset
                    .zip(address::constant_step(module, user))
                    .map(|(offset, step)| offset.wrapping_add(step));
                return collect_writes(module, user, offset, writes);
            }
            Some(Opcode::Store) if user.operand(0) != pointer => {
                Some(module.access_size_of(user.operand(0).ty()))
            }
            Some(Opcode::Call) if fills && user.operand(1) != pointer => {
                user.operand(2).as_unsigned()
            }
            _ => return false,
        };
        writes.extend(
            offset
                .zip(size)
                .map(|(offset, size)| (user.block(), offset..offset.saturating_add_unsigned(size))),
        );
        true
    })
}

/// Whether every way to the function's end writes all of these bytes.
fn is_always_written<'c>(function: Value<'c>, writes: &[Write<'c>], bytes: Range<i64>) -> bool {
    // Coverage can only get worse where a write ends.
    let ends = writes
        .iter()
        .map(|write| write.1.end)
        .filter(|end| bytes.contains(end));
    std::iter::once(bytes.start).chain(ends).all(|byte| {
        let writes_it = |block: Block<'c>| {
            writes
                .iter()
                .any(|write| write.0 == block && write.1.contains(&byte))
        };
        let unwritten = postorder(function.blocks()[0], |block| {
            if writes_it(block) {
                Vec::new()
            } else {
                block.successors()
            }
        });
        !unwritten
            .into_iter()
            .any(|block| !writes_it(block) && block.terminator().is(Opcode::Return))
    })
}
