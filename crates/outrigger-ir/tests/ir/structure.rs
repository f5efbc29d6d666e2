//! Structured code must visit a graph's nodes in the graph's own order, whichever way each branch goes.

use std::collections::HashMap;

use outrigger_ir::{
    self as ir, BasicBlock, Block, Builder, Edge, Exit, Index, Op, Operator, Statement, Type,
    Value, Variable,
};

/// The variable that each node sets to its number.
const TRACE: Variable = Variable(Type::U32, 1 << 20);

struct Random(u64);

impl Random {
    fn below(&mut self, bound: usize) -> usize {
        self.0 = self
            .0
            .wrapping_mul(6_364_136_223_846_793_005)
            .wrapping_add(1);
        (self.0 >> 33) as usize % bound
    }
}

/// The successors of each node. Loops are nested ranges of nodes, whose last goes back to their first.
fn graph(random: &mut Random) -> Vec<Vec<usize>> {
    let (count, mut loops) = (2 + random.below(70), Vec::<(usize, usize)>::new());
    for _ in 0..random.below(12) {
        let first = 1 + random.below(count);
        let last = first + random.below(20);
        let nests = |&(start, end): &(usize, usize)| {
            last < start
                || end < first
                || (start < first && last < end)
                || (first < start && end < last)
        };
        loops.extend((last + 1 < count && loops.iter().all(nests)).then_some((first, last)));
    }
    let successors = |from: usize| {
        let enters_midway = |to: usize| {
            loops
                .iter()
                .any(|&(first, last)| from < first && first < to && to <= last)
        };
        let far =
            Some(from + 2 + random.below(count)).filter(|&to| to < count && !enters_midway(to));
        let back = loops.iter().find(|own| own.1 == from).map(|own| own.0);
        let mut both: Vec<_> = Some(from + 1)
            .filter(|&next| next < count)
            .into_iter()
            .chain(back.or(far))
            .collect();
        if random.below(2) == 0 {
            both.reverse();
        }
        both
    };
    (0..count).map(successors).collect()
}

/// Runs the statements that `structure` writes. Each `index` stands for a branch's random condition.
struct Machine {
    coin: Random,
    locals: HashMap<Value, u64>,
    variables: HashMap<Variable, u64>,
    trace: Vec<usize>,
}

impl Machine {
    fn read(&self, value: Value) -> u64 {
        value.bits().unwrap_or_else(|| self.locals[&value])
    }

    /// Says whether it has met a `break`.
    fn run(&mut self, block: &Block) -> bool {
        block.iter().any(|statement| {
            match statement {
                Statement::Let(result, op) => {
                    let bits = match op {
                        Op::Get(variable) => self.variables.get(variable).copied().unwrap_or(0),
                        Op::Apply(Operator::Or, operands) => {
                            self.read(operands[0]) | self.read(operands[1])
                        }
                        Op::Index(_) => self.coin.below(2) as u64,
                        _ => panic!("unexpected: {op}"),
                    };
                    self.locals.insert(*result, bits);
                }
                Statement::Set(TRACE, node) => self.trace.push(self.read(*node) as usize),
                Statement::Set(variable, value) => {
                    _ = self.variables.insert(*variable, self.read(*value))
                }
                Statement::If(condition, then, otherwise) => {
                    return self.run(if self.read(*condition) != 0 {
                        then
                    } else {
                        otherwise
                    });
                }
                Statement::Loop(body) => while !self.run(body) {},
                _ => return true,
            }
            false
        })
    }
}

#[test]
fn random_graphs_keep_their_paths() {
    for seed in 0..400 {
        let (graph, b) = (graph(&mut Random(seed)), &mut Builder::default());
        let node = |(successors, number): (&Vec<usize>, u64)| {
            b.set(TRACE, Type::U32.constant(number));
            let edge = |index: usize| Edge {
                to: successors[index],
                moves: Block::new(),
            };
            let exit = match successors.len() {
                0 => Exit::Return,
                1 => Exit::Jump(edge(0)),
                _ => Exit::Branch(
                    b.define(Type::Bool, Op::Index(Index::Thread)),
                    edge(1),
                    edge(0),
                ),
            };
            BasicBlock {
                body: b.take(),
                exit,
            }
        };
        let nodes = graph.iter().zip(0..).map(node).collect();
        ir::structure(b, nodes);
        let code = b.take();
        for walk in 0..10 {
            let mut machine = Machine {
                coin: Random(walk),
                locals: HashMap::new(),
                variables: HashMap::new(),
                trace: Vec::new(),
            };
            machine.run(&code);
            let mut coin = Random(walk);
            let next = |&node: &usize| {
                graph[node]
                    .get(if graph[node].len() == 2 {
                        coin.below(2)
                    } else {
                        0
                    })
                    .copied()
            };
            assert_eq!(
                machine.trace,
                std::iter::successors(Some(0), next).collect::<Vec<_>>(),
                "seed {seed}: {graph:?}"
            );
        }
    }
}
