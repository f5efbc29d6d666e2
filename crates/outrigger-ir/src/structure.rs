//! Turns a graph of basic blocks into nested `if`s and `loop`s, without copying any code.
//!
//! Each node has a flag, which an edge to it sets. A node is placed in the innermost block that holds all edges to
//! it, under an `if` on its flag unless control can only be on its way there. A loop's exits are `break`s. Every path
//! runs to the kernel's end, so threads that part always meet again, and most flags are never read.

use std::collections::{BTreeMap, BTreeSet};

use crate::{Block, Builder, Statement, Type, Value, Variable};

/// Beyond this depth, nodes follow each other under their flags. Drivers limit nesting, llvmpipe to 80.
const NESTING: usize = 24;

/// A basic block.
#[derive(Clone, Debug, Default)]
pub struct BasicBlock {
    /// Its code.
    pub body: Block,
    /// Where it goes next.
    pub exit: Exit,
}

/// The end of a [`BasicBlock`].
#[derive(Clone, Debug, Default)]
pub enum Exit {
    /// The thread is done.
    #[default]
    Return,
    /// Takes the edge.
    Jump(Edge),
    /// Takes the first edge if the condition holds, and else the second.
    Branch(Value, Edge, Edge),
}

/// A way from one [`BasicBlock`] to another.
#[derive(Clone, Debug)]
pub struct Edge {
    /// The node's position.
    pub to: usize,
    /// What runs on the way, such as the assignments for phis.
    pub moves: Block,
}

/// Appends the code of a graph that starts at its first node.
///
/// The nodes must be in reverse postorder. Each loop must have one entry, one edge back to it, and no edge that leads
/// straight to the entry of a loop around it. The code may use locals [outside their scope](crate::repair_scopes).
pub fn structure(builder: &mut Builder, nodes: Vec<BasicBlock>) {
    let mut sources = vec![Vec::new(); nodes.len()];
    for (from, node) in nodes.iter().enumerate() {
        match &node.exit {
            Exit::Return => {}
            Exit::Jump(edge) => sources[edge.to].push(from),
            Exit::Branch(_, then, otherwise) => [then, otherwise]
                .into_iter()
                .for_each(|edge| sources[edge.to].push(from)),
        }
    }
    let entries = sources
        .iter()
        .enumerate()
        .map(|(to, sources)| sources.iter().filter(|&&from| from < to).count())
        .collect();
    let flags = nodes.iter().map(|_| builder.variable(Type::Bool)).collect();
    let mut structurer = Structurer {
        nodes,
        loops: find_loops(&sources),
        entries,
        flags,
        builder,
    };
    let mut flow = Flow::default();
    flow.onward.insert(0, 0);
    let code = structurer.sequence(&mut flow, None, 0);
    code.into_iter()
        .for_each(|statement| builder.push(statement));
}

/// The nodes of each loop, by its entry.
fn find_loops(sources: &[Vec<usize>]) -> BTreeMap<usize, BTreeSet<usize>> {
    let mut loops = BTreeMap::new();
    for (entry, own) in sources.iter().enumerate() {
        let mut pending: Vec<usize> = own.iter().copied().filter(|&from| from >= entry).collect();
        if pending.is_empty() {
            continue;
        }
        assert!(pending.len() == 1, "a loop has one edge back to its entry");
        let mut members = BTreeSet::from([entry]);
        while let Some(node) = pending.pop() {
            assert!(node >= entry, "a loop has one entry");
            if members.insert(node) {
                pending.extend(&sources[node]);
            }
        }
        loops.insert(entry, members);
    }
    loops
}

/// Where control may be going, each node with the number of edges to it that have been placed.
#[derive(Default)]
struct Flow {
    /// If it reaches the end of the code so far.
    onward: BTreeMap<usize, usize>,
    /// If it has left the innermost loop.
    broken: BTreeMap<usize, usize>,
}

/// Stands for the kernel's end, and for a loop's next round.
const END: usize = usize::MAX;

impl Flow {
    fn absorb(&mut self, other: Flow) {
        other
            .onward
            .into_iter()
            .for_each(|(to, edges)| *self.onward.entry(to).or_default() += edges);
        other
            .broken
            .into_iter()
            .for_each(|(to, edges)| *self.broken.entry(to).or_default() += edges);
    }
}

struct Structurer<'b> {
    nodes: Vec<BasicBlock>,
    loops: BTreeMap<usize, BTreeSet<usize>>,
    /// The number of forward edges to each node.
    entries: Vec<usize>,
    flags: Vec<Variable>,
    builder: &'b mut Builder,
}

impl Structurer<'_> {
    /// Places each node that all its edges have reached. `within` is the entry of the innermost loop.
    fn sequence(&mut self, flow: &mut Flow, within: Option<usize>, depth: usize) -> Block {
        let mut code = Block::new();
        while let Some((&node, _)) = flow
            .onward
            .iter()
            .find(|&(&node, edges)| self.entries.get(node) == Some(edges))
        {
            flow.onward.remove(&node);
            if flow.onward.is_empty() {
                code.extend(self.place(node, flow, within, depth));
                continue;
            }
            let mut inner = Flow::default();
            let mut guarded = self.place(node, &mut inner, within, depth + 1);
            if depth < NESTING {
                guarded.extend(self.sequence(&mut inner, within, depth + 1));
            }
            flow.absorb(inner);
            code.extend(self.when_bound_for(&[node], guarded));
        }
        code
    }

    /// Places a node, or the whole loop that it is the entry of.
    fn place(
        &mut self,
        node: usize,
        flow: &mut Flow,
        within: Option<usize>,
        depth: usize,
    ) -> Block {
        let Some(members) = self.loops.get(&node) else {
            return self.place_node(node, flow, within, depth);
        };
        // Each round starts with no flag set inside the loop.
        let mut body: Block = members
            .iter()
            .skip(1)
            .map(|&member| Statement::Set(self.flags[member], Type::Bool.constant(0)))
            .collect();
        let mut inner = Flow::default();
        body.extend(self.place_node(node, &mut inner, Some(node), depth + 1));
        body.extend(self.sequence(&mut inner, Some(node), depth + 1));

        let mut code = vec![Statement::Loop(body)];
        let (broken, onward): (BTreeMap<_, _>, _) = inner
            .broken
            .into_iter()
            .partition(|&(to, _)| self.leaves(within, to));
        if !broken.is_empty() {
            code.extend(self.when_bound_for(
                &broken.keys().copied().collect::<Vec<_>>(),
                vec![Statement::Break],
            ));
        }
        flow.absorb(Flow { onward, broken });
        code
    }

    fn place_node(
        &mut self,
        node: usize,
        flow: &mut Flow,
        within: Option<usize>,
        depth: usize,
    ) -> Block {
        let BasicBlock {
            body: mut code,
            exit,
        } = std::mem::take(&mut self.nodes[node]);
        match exit {
            Exit::Return => _ = flow.onward.entry(END).or_default(),
            Exit::Jump(edge) => code.extend(self.take_edge(edge, flow, within)),
            Exit::Branch(condition, then, otherwise) => {
                // What follows a conditional `break` needs no nesting.
                let is_flat = depth >= NESTING
                    || self.leaves(within, then.to)
                    || self.leaves(within, otherwise.to);
                let [then, otherwise] = [then, otherwise].map(|edge| {
                    let mut inner = Flow::default();
                    let mut arm = self.take_edge(edge, &mut inner, within);
                    if !is_flat {
                        arm.extend(self.sequence(&mut inner, within, depth + 1));
                    }
                    flow.absorb(inner);
                    arm
                });
                if then.last() == Some(&Statement::Break) {
                    code.push(Statement::If(condition, then, Block::new()));
                    code.extend(otherwise);
                } else if otherwise.last() == Some(&Statement::Break) {
                    code.push(Statement::If(condition, Block::new(), otherwise));
                    code.extend(then);
                } else {
                    code.push(Statement::If(condition, then, otherwise));
                }
            }
        }
        code
    }

    fn take_edge(
        &self,
        Edge {
            to,
            moves: mut code,
        }: Edge,
        flow: &mut Flow,
        within: Option<usize>,
    ) -> Block {
        if Some(to) == within {
            flow.onward.entry(END).or_default();
            return code;
        }
        code.push(Statement::Set(self.flags[to], Type::Bool.constant(1)));
        let leaves = self.leaves(within, to);
        code.extend(leaves.then_some(Statement::Break));
        *(if leaves {
            &mut flow.broken
        } else {
            &mut flow.onward
        })
        .entry(to)
        .or_default() += 1;
        code
    }

    fn leaves(&self, within: Option<usize>, to: usize) -> bool {
        within.is_some_and(|entry| !self.loops[&entry].contains(&to))
    }

    /// Runs code if control is on its way to one of the nodes.
    fn when_bound_for(&mut self, nodes: &[usize], code: Block) -> Block {
        self.builder.nested(|builder| {
            let any = nodes.iter().fold(Type::Bool.constant(0), |any, &node| {
                let flag = builder.get(self.flags[node]);
                builder.or(any, flag)
            });
            builder.push(Statement::If(any, code, Block::new()));
        })
    }
}
