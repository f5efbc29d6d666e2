//! The faults that a function can still come to, each with the user's line.

use std::collections::HashSet;
use std::path::Path;

use outrigger_abi::fault::Faults;
use outrigger_llvm::{Opcode, Value};

use super::calls::Reach;
use crate::ir::names;
use crate::report::Position;

pub struct Reachable {
    /// Its place among the [`Faults::messages`], unless the code for it is computed.
    pub message: Option<usize>,
    pub place: Option<Position>,
}

/// Works between the passes `panics` and `unwind`.
pub fn reachable(root: Value, faults: &Faults, workspace: &Path) -> Vec<Reachable> {
    let (reach, mut found) = (Reach::of(root), Vec::new());
    let is_fault = |call: &Value| {
        call.called_function()
            .is_some_and(|callee| callee.name() == names::FAULT)
    };
    for call in reach.instructions().filter(is_fault) {
        for (code, way) in codes(call.operand(0), call, &mut HashSet::new()) {
            let [message, location] = Faults::split(code);
            let stated = location.and_then(|index| own(faults.locations.get(index)?, workspace));
            let inlined = || {
                let places = reach
                    .chain(way, workspace)
                    .into_iter()
                    .map(|step| step.place);
                places.rev().find(|place| place.is_own() && place.line != 0)
            };
            found.push(Reachable {
                message,
                place: stated.or_else(inlined),
            });
        }
    }
    found
}

/// LLVM merges the calls of faults. Each value that a code can have comes with the last instruction that only its
/// own way runs.
fn codes<'c>(
    code: Value<'c>,
    way: Value<'c>,
    seen: &mut HashSet<Value<'c>>,
) -> Vec<(u32, Value<'c>)> {
    if let Some(constant) = code.as_unsigned() {
        return vec![(constant as u32, way)];
    }
    if !seen.insert(code) {
        return Vec::new();
    }
    match code.opcode() {
        Some(Opcode::Phi) => {
            let incoming = code.incoming().into_iter();
            incoming
                .flat_map(|(value, from)| codes(value, from.terminator(), seen))
                .collect()
        }
        Some(Opcode::Select) => [1, 2]
            .map(|index| codes(code.operand(index), way, seen))
            .concat(),
        Some(Opcode::Or) => {
            let [left, right] = [0, 1].map(|index| codes(code.operand(index), way, seen));
            let pairs = left.iter().flat_map(|a| right.iter().map(move |b| (a, b)));
            pairs
                .filter(|(a, b)| a.1 == b.1 || a.1 == way || b.1 == way)
                .map(|(a, b)| (a.0 | b.0, if a.1 == way { b.1 } else { a.1 }))
                .collect()
        }
        _ => vec![(0, way)],
    }
}

/// The place that `file:line:column` names, if it is the user's.
fn own(location: &str, workspace: &Path) -> Option<Position> {
    let mut parts = location.rsplitn(3, ':');
    let [column, line] = [(); 2].map(|()| parts.next()?.parse().ok());
    let file = workspace.join(parts.next()?);
    let place = Position::within(&file, workspace, line?, column?);
    // `std` names its own files by relative paths too.
    (place.is_own() && file.exists()).then_some(place)
}
