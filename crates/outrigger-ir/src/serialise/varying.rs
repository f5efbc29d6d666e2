//! Which values may differ between the threads of a group.

use std::collections::HashSet;

use crate::{Block, Index, Kernel, Memory, Op, Statement, Value, Variable};

#[derive(Default)]
pub struct Varying {
    locals: HashSet<Value>,
    variables: HashSet<Variable>,
}

impl Varying {
    /// `votes` are variables that any thread may set for the whole group.
    pub fn of(kernel: &Kernel, votes: &[Variable]) -> Self {
        let mut this = Varying::default();
        loop {
            let before = this.locals.len() + this.variables.len();
            this.mark(&kernel.body, false, votes);
            if this.locals.len() + this.variables.len() == before {
                return this;
            }
        }
    }

    pub fn has(&self, value: Value) -> bool {
        self.locals.contains(&value)
    }

    pub fn has_variable(&self, variable: Variable) -> bool {
        self.variables.contains(&variable)
    }

    /// Whether it is an `if` that only some threads may enter, or a loop that only some may leave.
    pub fn parts_threads(&self, statement: &Statement) -> bool {
        match statement {
            Statement::If(condition, ..) => self.has(*condition),
            Statement::Loop(body) => self.may_break_apart(body),
            _ => false,
        }
    }

    fn may_break_apart(&self, block: &Block) -> bool {
        block.iter().any(|statement| match statement {
            Statement::If(condition, ..) if self.has(*condition) => may_break(statement),
            Statement::If(_, then, otherwise) => {
                self.may_break_apart(then) || self.may_break_apart(otherwise)
            }
            _ => false,
        })
    }

    fn mark(&mut self, block: &Block, are_apart: bool, votes: &[Variable]) {
        for statement in block {
            let are_apart = are_apart || self.parts_threads(statement);
            match statement {
                Statement::Let(result, op) if self.varies(op) => _ = self.locals.insert(*result),
                Statement::Set(variable, value)
                    if (are_apart || self.has(*value)) && !votes.contains(variable) =>
                {
                    self.variables.insert(*variable);
                }
                Statement::If(_, then, otherwise) => {
                    self.mark(then, are_apart, votes);
                    self.mark(otherwise, are_apart, votes);
                }
                Statement::Loop(body) => self.mark(body, are_apart, votes),
                _ => {}
            }
        }
    }

    fn varies(&self, op: &Op) -> bool {
        match op {
            Op::Apply(_, operands) => operands.iter().any(|&operand| self.has(operand)),
            Op::Get(variable) => self.has_variable(*variable),
            Op::Load(access) => {
                matches!(access.memory, Memory::Private(_))
                    || self.has(access.offset)
                    || self.has(access.allocation)
            }
            Op::Index(Index::Thread | Index::Item(_)) | Op::Atomic(..) => true,
            Op::Index(Index::Group(_) | Index::Threads) | Op::Argument(..) => false,
        }
    }
}

/// Whether a statement may leave the loop around it.
pub fn may_break(statement: &Statement) -> bool {
    match statement {
        Statement::If(_, then, otherwise) => then.iter().chain(otherwise).any(may_break),
        other => *other == Statement::Break,
    }
}

/// Whether a statement, or one inside it, passes a test.
pub fn holds(statement: &Statement, test: &impl Fn(&Statement) -> bool) -> bool {
    let any = |block: &Block| block.iter().any(|inner| holds(inner, test));
    test(statement)
        || match statement {
            Statement::If(_, then, otherwise) => any(then) || any(otherwise),
            Statement::Loop(body) => any(body),
            _ => false,
        }
}

pub fn holds_barrier(statement: &Statement) -> bool {
    holds(statement, &|inner| *inner == Statement::Barrier)
}
