//! Guesses what holds away from the edges of the index space. A wrong guess costs only speed, since the runtime then
//! finds no tile for the variant.

use std::collections::HashSet;

use outrigger_abi::bounds::{Guard, Operator, Sign};
use outrigger_abi::kernel::Tile;
use outrigger_llvm::{Block, Kind, Opcode, TypeKind, Value};

use super::formulas::{Relation, Translator, clamp_of, relation, width};
use super::{Assumption, Assumptions};

/// An index beyond the reach of most stencils, and below the width of most grids.
const TYPICAL_INDEX: u64 = 20;

/// It guesses nothing of the `doomed` blocks, in which what is usual is just what does not hold.
pub fn likely<'c>(
    item: Value<'c>,
    doomed: &HashSet<Block<'c>>,
    decided: &Assumptions<'c>,
    translator: &mut Translator<'c>,
) -> Assumptions<'c> {
    let open = item
        .instructions()
        .into_iter()
        .filter(|instruction| !doomed.contains(&instruction.block()))
        .filter(|&instruction| decided.iter().all(|known| known.0 != instruction));
    let mut guesses: Assumptions = open
        .filter_map(|instruction| Some((instruction, guess(instruction, translator)?)))
        .collect();
    // One guess against what is required already would leave the fastest variant without any item.
    let mut required = Guard::new();
    for &(value, assumption) in decided {
        required.extend(translator.require(value, assumption));
    }
    guesses.retain(|&(value, assumption)| {
        let guard = translator.require(value, assumption);
        let agrees = guard
            .iter()
            .all(|&(id, truth)| !required.contains(&(id, !truth)));
        required.extend(guard.into_iter().filter(|_| agrees));
        agrees
    });
    guesses
}

fn guess<'c>(instruction: Value<'c>, translator: &mut Translator<'c>) -> Option<Assumption<'c>> {
    match instruction.opcode()? {
        Opcode::UiToFp | Opcode::SiToFp | Opcode::UDiv | Opcode::URem => {
            let is_scalar = !matches!(instruction.ty().kind(), TypeKind::Vector(_));
            let operands = instruction
                .operands()
                .into_iter()
                .map(|operand| (width(operand) == Some(64)).then(|| translator.translate(operand)));
            let operands: Vec<_> = operands.collect::<Option<_>>()?;
            let are_small = operands
                .iter()
                .all(|operand| operand.bounded && operand.tame);
            (is_scalar && are_small && operands[0].varies).then_some(Assumption::Narrow)
        }
        Opcode::ICmp => {
            let moving = moving_operand(instruction, translator)?;
            edge_test(instruction, moving, translator).map(Assumption::Truth)
        }
        _ => match (
            clamp_of(instruction)?,
            moving_operand(instruction, translator)?,
        ) {
            ((Operator::Min | Operator::Max, _), moving)
            | ((Operator::SaturatingSubtract, Sign::Unsigned), moving @ 0) => {
                Some(Assumption::Unclamped(moving))
            }
            _ => None,
        },
    }
}

/// Which of two operands is a shifted index, if the other does not vary.
fn moving_operand<'c>(instruction: Value<'c>, translator: &mut Translator<'c>) -> Option<usize> {
    width(instruction.operand(0))?;
    let operands = [0, 1].map(|index| translator.translate(instruction.operand(index)));
    (0..2).find(|&index| {
        operands[index].shifted_index
            && operands[index].bounded
            && operands[1 - index].bounded
            && !operands[1 - index].varies
    })
}

fn edge_test<'c>(
    comparison: Value<'c>,
    moving: usize,
    translator: &mut Translator<'c>,
) -> Option<bool> {
    let edge = comparison.operand(1 - moving);
    match relation(comparison.predicate()?) {
        Relation::Equal(truth) => Some(!truth),
        Relation::Less { .. } if edge.is_constant() => {
            let id = translator.translate(comparison).id;
            let typical = Tile {
                start: [TYPICAL_INDEX; 3],
                end: [TYPICAL_INDEX + 1; 3],
            };
            translator
                .formulas()
                .evaluate(&vec![1; translator.captured()], &typical)[id.index()]
            .truth()
        }
        Relation::Less { swapped, truth, .. } => {
            // What is subtracted somewhere is a radius, and anything else the far edge.
            let is_radius = edge.kind() == Kind::Parameter
                && edge
                    .users()
                    .iter()
                    .any(|user| user.is(Opcode::Sub) && user.operand(1) == edge);
            let is_on_the_left = moving == usize::from(swapped);
            Some(truth == (is_on_the_left != is_radius))
        }
    }
}
