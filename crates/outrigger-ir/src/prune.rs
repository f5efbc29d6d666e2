//! Removes what has no effect. This is what makes wide integers and pointers cheap: most of their upper words are
//! never read.

use std::collections::{HashMap, HashSet};

use crate::{Block, Kernel, Op, Statement, Value, Variable};

/// Removes the locals and variables that no store, atomic operation or branch depends on, and empty `if`s.
pub fn prune(kernel: &mut Kernel) {
    let mut graph = Graph::default();
    graph.record(&mut kernel.body, None);
    let mut live = HashSet::new();
    while let Some(node) = graph.needed.pop() {
        if live.insert(node) {
            graph
                .needed
                .extend(graph.inputs.remove(&node).unwrap_or_default());
        }
    }
    sweep(&mut kernel.body, &live);
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Need {
    Value(Value),
    Variable(Variable),
    /// The `if` with this number.
    Branch(usize),
}

#[derive(Default)]
struct Graph {
    inputs: HashMap<Need, Vec<Need>>,
    needed: Vec<Need>,
    branches: usize,
}

impl Graph {
    /// `guard` is the innermost `if` around the block.
    fn record(&mut self, block: &mut Block, guard: Option<Need>) {
        for statement in block {
            let operands = statement
                .operands_mut()
                .into_iter()
                .filter(|value| value.bits().is_none());
            let mut inputs: Vec<Need> = operands
                .map(|value| Need::Value(*value))
                .chain(guard)
                .collect();
            let node = match statement {
                Statement::Let(_, Op::Atomic(..)) => None,
                Statement::Let(result, op) => {
                    if let Op::Get(variable) = op {
                        inputs.push(Need::Variable(*variable));
                    }
                    Some(Need::Value(*result))
                }
                Statement::Set(variable, _) => Some(Need::Variable(*variable)),
                Statement::If(..) => {
                    self.branches += 1;
                    Some(Need::Branch(self.branches))
                }
                _ => None,
            };
            match node {
                Some(node) => self.inputs.entry(node).or_default().extend(inputs),
                None => self.needed.extend(inputs),
            }
            statement
                .blocks_mut()
                .into_iter()
                .for_each(|inner| self.record(inner, node.or(guard)));
        }
    }
}

fn sweep(block: &mut Block, live: &HashSet<Need>) {
    block.retain_mut(|statement| {
        statement
            .blocks_mut()
            .into_iter()
            .for_each(|inner| sweep(inner, live));
        match statement {
            Statement::Let(result, op) => {
                matches!(op, Op::Atomic(..)) || live.contains(&Need::Value(*result))
            }
            Statement::Set(variable, _) => live.contains(&Need::Variable(*variable)),
            Statement::If(_, then, otherwise) => !then.is_empty() || !otherwise.is_empty(),
            _ => true,
        }
    });
}
