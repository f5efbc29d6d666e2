//! Tests the guesses.

use outrigger_llvm::{Opcode, Predicate, Value};

use super::super::guess::Test;
use super::Emitter;

impl<'c> Emitter<'_, 'c> {
    /// Gives up unless a guess holds for one row, whose first item has these operands and this result.
    pub(super) fn test_guess(
        &self,
        instruction: Value<'c>,
        operands: &[Value<'c>],
        result: Value<'c>,
    ) {
        let (plan, builder) = (self.plan, &self.builder);
        let guess = plan.guess(self.node, instruction).expect("it has a stride");
        let steps = i64::from(plan.layout.width() - 1);
        let span = plan
            .stride(instruction.operand(guess.moving))
            .expect("it is linear")
            * steps;
        let (first, last) = (
            operands[guess.moving],
            self.add(operands[guess.moving], span),
        );
        let (low, high) = if span > 0 {
            (first, last)
        } else {
            (last, first)
        };
        let fails = match guess.test {
            Test::Chosen => builder.compare(
                Predicate::Ne,
                operands[0],
                operands[0].ty().constant((guess.moving == 1).into()),
            ),
            // A period is longer than any row, so a last result below 0 wraps to one beyond the period.
            Test::Within { period } => builder.compare(
                Predicate::Ugt,
                self.add(result, span),
                result.ty().constant(period - 1),
            ),
            Test::Apart => {
                let number = |value: Value<'c>| {
                    if value.ty().is_pointer() {
                        builder.cast(Opcode::PtrToInt, value, self.integer(64))
                    } else {
                        value
                    }
                };
                let distance =
                    builder.binary(Opcode::Sub, number(operands[1 - guess.moving]), number(low));
                builder.compare(
                    Predicate::Ule,
                    distance,
                    distance.ty().constant(span.unsigned_abs()),
                )
            }
            Test::Ends { signed } => {
                let wraps = builder.compare(
                    if signed {
                        Predicate::Slt
                    } else {
                        Predicate::Ult
                    },
                    high,
                    low,
                );
                if matches!(instruction.opcode(), Some(Opcode::ZExt | Opcode::SExt)) {
                    wraps
                } else {
                    let mut operands = operands.to_vec();
                    operands[guess.moving] = last;
                    let (found, guessed) = (
                        self.compute(instruction, &operands, instruction.ty()),
                        self.add(result, guess.stride * steps),
                    );
                    builder.binary(
                        Opcode::Or,
                        wraps,
                        builder.compare(Predicate::Ne, found, guessed),
                    )
                }
            }
        };
        // LLVM may compute `poison` ahead of the test that makes it unused.
        self.redo_if(builder.freeze(fails));
    }
}
