//! Sorts a kernel's statements into those that run once, and sweeps of those that each thread runs.

use std::collections::{HashMap, HashSet};

use super::varying::{Varying, holds, may_break};
use crate::{Block, Builder, Index, Kernel, Op, Statement, Type, Value, Variable, walk};

/// The most operations that are repeated to spare a later sweep a load. An address that is computed again also shows
/// the driver's vectoriser its stride.
const MOST_REPEATED: u32 = 24;

/// Leaves each sweep as an `if` on the value that it gives, and other sweeps' locals outside their scopes.
///
/// No barrier may be where threads [part](Varying::parts_threads).
pub fn form(kernel: &mut Kernel, varying: &Varying) -> Value {
    let mut builder = Builder::extending(kernel);
    let unused = builder.variable(Type::Bool);
    let marker = builder.get(unused);
    let mut body = builder.take();

    let own = kernel.variables().into_iter();
    let own = own.filter(|&variable| varying.has_variable(variable));
    let start = own.map(|variable| Statement::Set(variable, variable.0.constant(0)));
    let mut former = Former {
        builder,
        varying,
        marker,
        formulas: HashMap::new(),
    };
    body.extend(former.block(start.chain(std::mem::take(&mut kernel.body)).collect()));
    kernel.body = body;
    marker
}

struct Former<'v> {
    builder: Builder,
    varying: &'v Varying,
    marker: Value,
    /// The locals that follow from the thread's index alone, each with its number of operations.
    formulas: HashMap<Value, (Op, u32)>,
}

/// A sweep in the making. What runs once is put before it, unless it would see or change the difference.
#[derive(Default)]
struct Sweep {
    body: Block,
    writes_memory: bool,
    reads: HashSet<Variable>,
}

impl Former<'_> {
    fn block(&mut self, block: Block) -> Block {
        let (mut code, mut sweep) = (Block::new(), Sweep::default());
        for mut statement in block {
            if !self.runs_once(&statement) {
                self.add(&mut sweep, statement);
                continue;
            }
            let can_go_first = match &statement {
                Statement::Let(_, Op::Load(_)) => !sweep.writes_memory,
                Statement::Let(..) => true,
                Statement::Set(variable, _) => !sweep.reads.contains(variable),
                _ => false,
            };
            if !can_go_first {
                code.extend(self.finish(std::mem::take(&mut sweep)));
            }
            for inner in statement.blocks_mut() {
                *inner = self.block(std::mem::take(inner));
            }
            code.extend(Some(statement).filter(|one| *one != Statement::Barrier));
        }
        code.extend(self.finish(sweep));
        code
    }

    fn runs_once(&self, statement: &Statement) -> bool {
        let concerns_all = |statement: &Statement| match statement {
            Statement::Set(variable, _) => !self.varying.has_variable(*variable),
            other => *other == Statement::Barrier,
        };
        match statement {
            Statement::Let(result, _) => !self.varying.has(*result),
            _ if self.varying.parts_threads(statement) => false,
            _ => may_break(statement) || holds(statement, &concerns_all),
        }
    }

    fn add(&mut self, sweep: &mut Sweep, statement: Statement) {
        if let Statement::Let(result, op) = &statement
            && let Some(cost) = self.cost(op).filter(|&cost| cost <= MOST_REPEATED)
        {
            self.formulas.insert(*result, (op.clone(), cost));
            return;
        }
        walk(
            std::slice::from_ref(&statement),
            |statement| match statement {
                Statement::Store(..) | Statement::Let(_, Op::Atomic(..)) => {
                    sweep.writes_memory = true
                }
                Statement::Let(_, Op::Get(variable)) => _ = sweep.reads.insert(*variable),
                _ => {}
            },
        );
        sweep.body.push(statement);
    }

    fn cost(&self, op: &Op) -> Option<u32> {
        let of_operand = |&operand: &Value| match self.varying.has(operand) {
            true => self.formulas.get(&operand).map(|formula| formula.1),
            false => Some(0),
        };
        match op {
            Op::Index(Index::Thread) => Some(0),
            Op::Apply(_, operands) => operands.iter().map(of_operand).chain([Some(1)]).sum(),
            _ => None,
        }
    }

    fn finish(&mut self, mut sweep: Sweep) -> Option<Statement> {
        self.use_formulas(&mut sweep.body, &mut HashMap::new());
        let body = [self.builder.take(), sweep.body].concat();
        (!body.is_empty()).then(|| Statement::If(self.marker, body, Block::new()))
    }

    /// The builder gets the statements that compute them.
    fn use_formulas(&mut self, block: &mut Block, computed: &mut HashMap<Value, Value>) {
        for statement in block {
            for operand in statement.operands_mut() {
                *operand = self.compute(*operand, computed);
            }
            for inner in statement.blocks_mut() {
                self.use_formulas(inner, computed);
            }
        }
    }

    fn compute(&mut self, value: Value, computed: &mut HashMap<Value, Value>) -> Value {
        if let Some(&known) = computed.get(&value) {
            return known;
        }
        let Some((mut op, _)) = self.formulas.get(&value).cloned() else {
            return value;
        };
        if let Op::Apply(_, operands) = &mut op {
            for operand in operands {
                *operand = self.compute(*operand, computed);
            }
        }
        let result = self.builder.define(value.ty(), op);
        computed.insert(value, result);
        result
    }
}
