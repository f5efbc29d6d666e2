//! Runs an instruction once for each active lane, in order.

use outrigger_llvm::{Opcode, Predicate, Value};

use super::Emitter;
use crate::ir::edit;

impl<'c> Emitter<'_, 'c> {
    pub(super) fn serialise(&mut self, instruction: Value<'c>) -> Vec<Value<'c>> {
        let mut pieces = Vec::new();
        for part in self.parts_of(self.plan.shape(instruction)) {
            let operands = instruction.operands().into_iter().map(|original| {
                match self.plan.stride(original) {
                    Some(0) => (original.ty(), self.scalar(original, part.row)),
                    _ => (original.ty(), self.vector(original, part)),
                }
            });
            let operands: Vec<_> = operands.collect();
            let (builder, active) = (
                &self.builder,
                self.bits(self.mask_of(part).unwrap_or(self.all_lanes())),
            );
            let (before, [test, body, after]) =
                (builder.block(), [(); 3].map(|()| self.new_block()));
            builder.branch(test);

            builder.move_to(test);
            let (left, results) = (
                builder.phi(active.ty()),
                edit::is_value(instruction).then(|| builder.phi(self.widen(instruction.ty()))),
            );
            builder.branch_if(
                builder.compare(Predicate::Ne, left, left.ty().zero()),
                body,
                after,
            );

            builder.move_to(body);
            let lane = builder.call(
                self.plan.module.intrinsic("llvm.cttz", &[left.ty()]),
                &[left, self.integer(1).constant(1)],
            );
            let pick = |&(ty, operand): &(_, Value<'c>)| match operand.ty() == ty {
                true => operand,
                false => self.by_fields(ty, &[operand], &|vector| builder.lane(vector[0], lane)),
            };
            let result =
                self.copy_with(instruction, &operands.iter().map(pick).collect::<Vec<_>>());
            if let Some(results) = results {
                results.add_incoming(results.ty().poison(), before);
                results.add_incoming(
                    self.by_fields(results.ty(), &[results, result], &|pair| {
                        builder.with_lane(pair[0], lane, pair[1])
                    }),
                    body,
                );
            }
            left.add_incoming(active, before);
            left.add_incoming(builder.binary(Opcode::And, left, self.add(left, -1)), body);
            builder.branch(test);

            builder.move_to(after);
            pieces.extend(results);
        }
        pieces
    }
}
