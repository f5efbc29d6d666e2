//! Takes barriers out of the `if`s and loops in which threads are not known to stay together.
//!
//! All threads then pass through all of such a statement, and each has a *guard* that says whether it takes part.

use super::varying::{Varying, holds_barrier, may_break};
use crate::{Block, Builder, Kernel, Statement, Type, Variable};

/// Gives the variables by which threads vote for another round of a loop. Locals may be left outside their scopes.
pub fn flatten(kernel: &mut Kernel) -> Vec<Variable> {
    let mut flattener = Flattener {
        builder: Builder::extending(kernel),
        varying: Varying::of(kernel, &[]),
        votes: Vec::new(),
    };
    flattener.search(&mut kernel.body);
    flattener.votes
}

struct Flattener {
    builder: Builder,
    varying: Varying,
    votes: Vec<Variable>,
}

impl Flattener {
    fn search(&mut self, block: &mut Block) {
        for mut statement in std::mem::take(block) {
            if self.varying.parts_threads(&statement) && holds_barrier(&statement) {
                let all = self.builder.variable(Type::Bool);
                block.push(assign(all, true));
                block.extend(self.flatten(vec![statement], &[all]));
            } else {
                for inner in statement.blocks_mut() {
                    self.search(inner);
                }
                block.push(statement);
            }
        }
    }

    /// `guards` go from that of the innermost loop to the block's own.
    fn flatten(&mut self, block: Block, guards: &[Variable]) -> Block {
        let (guard, mut code, mut plain) = (guards[guards.len() - 1], Block::new(), Block::new());
        for statement in block {
            if !holds_barrier(&statement) && !may_break(&statement) {
                plain.push(statement);
                continue;
            }
            let (mut before, mut after) = (Block::new(), Block::new());
            match statement {
                Statement::If(condition, then, otherwise) => {
                    let arms = [(); 2].map(|()| self.builder.variable(Type::Bool));
                    before.extend(arms.map(|arm| assign(arm, false)));
                    let [first, second] = arms.map(|arm| vec![assign(arm, true)]);
                    plain.push(Statement::If(condition, first, second));
                    for (block, arm) in [then, otherwise].into_iter().zip(arms) {
                        after.extend(self.flatten(block, &[guards, &[arm]].concat()));
                    }
                }
                Statement::Loop(body) => {
                    let inside = self.builder.variable(Type::Bool);
                    before.push(assign(inside, false));
                    plain.push(assign(inside, true));
                    after.push(self.repeat(body, inside));
                }
                Statement::Break => plain.extend(guards.iter().map(|&one| assign(one, false))),
                barrier => after.push(barrier),
            }
            code.extend(before);
            code.extend(self.guarded(guard, std::mem::take(&mut plain)));
            code.extend(after);
        }
        code.extend(self.guarded(guard, plain));
        code
    }

    /// A loop that goes on while any thread is inside it.
    fn repeat(&mut self, body: Block, inside: Variable) -> Statement {
        let vote = self.builder.variable(Type::Bool);
        self.votes.push(vote);
        let mut round = self.flatten(body, &[inside]);
        round.push(assign(vote, false));
        round.extend(self.guarded(inside, vec![assign(vote, true)]));
        round.push(Statement::Barrier);
        let goes_on = self.builder.get(vote);
        round.extend(self.builder.take());
        round.push(Statement::If(goes_on, Block::new(), vec![Statement::Break]));
        Statement::Loop(round)
    }

    fn guarded(&mut self, guard: Variable, code: Block) -> Block {
        if !code.is_empty() {
            let takes_part = self.builder.get(guard);
            self.builder
                .push(Statement::If(takes_part, code, Block::new()));
        }
        self.builder.take()
    }
}

fn assign(variable: Variable, value: bool) -> Statement {
    Statement::Set(variable, Type::Bool.constant(value.into()))
}
