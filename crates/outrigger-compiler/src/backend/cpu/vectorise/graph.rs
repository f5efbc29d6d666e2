//! Puts a function's blocks in the order in which a gang runs them: each after those that lead to it, and each loop in
//! one stretch. Every edge then goes forward, since a loop's back edge goes to a node at its end.

use std::collections::{HashMap, HashSet};

use outrigger_llvm::{Block, Opcode, Value};

use super::private::Private;
use super::{Obstacle, calls};
use crate::analysis::flow::{Dominators, postorder, reverse_postorder};

#[derive(Default)]
pub struct Graph<'c> {
    pub nodes: Vec<Node<'c>>,
    positions: HashMap<Block<'c>, usize>,
    /// The instructions that no effect can come before, so that a gang may still give up at them.
    harmless: HashSet<Value<'c>>,
}

pub struct Node<'c> {
    pub kind: Kind<'c>,
    /// One for each of a block's successors. A return leads to the end.
    pub edges: Vec<Edge>,
    /// The header of the innermost loop that holds it.
    pub header: Option<usize>,
    depth: u32,
    /// Those of a block that a gang can reach, with its phis and its terminator.
    pub instructions: Vec<Value<'c>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind<'c> {
    Block(Block<'c>),
    /// Starts another round of its loop.
    Repeat,
    End,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Edge {
    To(usize),
    /// It leads to a fault, and the gang gives up if any lane takes it.
    Redo,
    /// No item takes it.
    Never,
}

impl<'c> Graph<'c> {
    pub fn of(function: Value<'c>, private: &Private<'c>) -> Result<Self, Obstacle> {
        let order = reverse_postorder(function, Block::successors);
        let mut graph = Graph::default();
        let mut repeats = HashMap::new();
        graph.place(&order, &find_loops(function, &order)?, None, &mut repeats);
        graph.push(Kind::End, None, 0);

        let doomed = doomed_blocks(&order);
        if doomed.contains(&order[0]) {
            return Err("every item panics".into());
        }
        graph.find_harmless(private, &doomed);
        let (end, mut reached) = (graph.nodes.len() - 1, HashSet::from([0]));
        for node in 0..end {
            let (Kind::Block(block), true) = (graph.nodes[node].kind, reached.contains(&node))
            else {
                continue;
            };
            let edge = |to: Block<'c>| match graph.positions[&to] {
                _ if to.instructions()[0].is(Opcode::Unreachable) => Edge::Never,
                _ if graph.is_harmless(block.terminator())
                    && leads_to_fault(block, to, &doomed) =>
                {
                    Edge::Redo
                }
                header if header <= node => Edge::To(repeats[&header]),
                next => Edge::To(next),
            };
            let edges = block.successors().into_iter().map(edge).collect();
            (graph.nodes[node].edges, graph.nodes[node].instructions) =
                (edges, block.instructions());
            reached.extend(graph.targets(node));
        }
        Ok(graph)
    }

    /// Appends the blocks of the function or of one loop, which are given in reverse postorder.
    fn place(
        &mut self,
        blocks: &[Block<'c>],
        loops: &HashMap<Block<'c>, Vec<Block<'c>>>,
        header: Option<(usize, u32)>,
        repeats: &mut HashMap<usize, usize>,
    ) {
        let (header, depth) = (header.map(|one| one.0), header.map_or(0, |one| one.1));
        for &block in blocks {
            let position = self.nodes.len();
            match loops.get(&block) {
                _ if self.positions.contains_key(&block) => {}
                Some(inner) if header != Some(position) => {
                    self.place(inner, loops, Some((position, depth + 1)), repeats);
                    repeats.insert(position, self.nodes.len());
                    self.push(Kind::Repeat, Some(position), depth + 1);
                }
                _ => {
                    self.positions.insert(block, position);
                    self.push(Kind::Block(block), header, depth);
                }
            }
        }
    }

    fn push(&mut self, kind: Kind<'c>, header: Option<usize>, depth: u32) {
        self.nodes.push(Node {
            kind,
            edges: Vec::new(),
            header,
            depth,
            instructions: Vec::new(),
        });
    }

    /// An effect in a loop comes before all of the next round. A doomed block runs only after some other effect.
    fn find_harmless(&mut self, private: &Private<'c>, doomed: &HashSet<Block<'c>>) {
        let mut in_open_loop = Vec::new();
        for node in &self.nodes {
            if node.depth == 0 {
                self.harmless.extend(in_open_loop.drain(..));
            }
            let Kind::Block(block) = node.kind else {
                continue;
            };
            for instruction in block
                .instructions()
                .into_iter()
                .filter(|_| !doomed.contains(&block))
            {
                if calls::has_effect(instruction, private) {
                    return;
                } else if node.depth == 0 {
                    self.harmless.insert(instruction);
                } else {
                    in_open_loop.push(instruction);
                }
            }
        }
    }

    pub fn is_harmless(&self, instruction: Value<'c>) -> bool {
        self.harmless.contains(&instruction)
    }

    pub fn position(&self, block: Block<'c>) -> Option<usize> {
        self.positions.get(&block).copied()
    }

    /// How many loops hold a node.
    pub fn depth(&self, node: usize) -> u32 {
        self.nodes[node].depth
    }

    pub fn is_header(&self, node: usize) -> bool {
        self.nodes[node].header == Some(node)
    }

    /// The nodes that lanes can go to from a block, in order.
    pub fn targets(&self, node: usize) -> Vec<usize> {
        let edges = self.nodes[node].edges.iter();
        let mut targets: Vec<_> = edges
            .filter_map(|&edge| {
                if let Edge::To(next) = edge {
                    Some(next)
                } else {
                    None
                }
            })
            .collect();
        targets.sort_unstable();
        targets.dedup();
        if targets.is_empty() {
            vec![self.nodes.len() - 1]
        } else {
            targets
        }
    }

    /// The node whose phis an edge to this one feeds.
    pub fn receiver(&self, node: usize) -> usize {
        match (self.nodes[node].kind, self.nodes[node].header) {
            (Kind::Repeat, Some(header)) => header,
            _ => node,
        }
    }

    /// The instructions that a gang can reach, each with its node.
    pub fn instructions(&self) -> impl Iterator<Item = (usize, Value<'c>)> {
        let nodes = self.nodes.iter().enumerate();
        nodes.flat_map(|(index, node)| node.instructions.iter().map(move |&one| (index, one)))
    }
}

/// The blocks of each loop by its header, in the order given.
fn find_loops<'c>(
    function: Value<'c>,
    order: &[Block<'c>],
) -> Result<HashMap<Block<'c>, Vec<Block<'c>>>, Obstacle> {
    let numbers: HashMap<Block, usize> = order.iter().copied().zip(0..).collect();
    let (dominators, mut loops) = (Dominators::of(function), HashMap::new());
    for (number, &header) in order.iter().enumerate() {
        let predecessors = header
            .predecessors()
            .into_iter()
            .filter(|from| numbers.contains_key(from));
        let (latches, entries): (Vec<_>, Vec<_>) =
            predecessors.partition(|from| numbers[from] >= number);
        if latches.is_empty() {
            continue;
        }
        let has_preheader = entries == [order[number - 1]] && entries[0].successors().len() == 1;
        if !has_preheader
            || !latches
                .iter()
                .all(|&latch| dominators.dominates(header, latch))
        {
            return Err("one of its loops has several entries".into());
        }
        let mut blocks = postorder(header, |block| {
            if block == header {
                latches.clone()
            } else {
                block.predecessors()
            }
        });
        blocks.retain(|block| numbers.contains_key(block));
        blocks.sort_by_key(|block| numbers[block]);
        loops.insert(header, blocks);
    }
    Ok(loops)
}

/// The blocks from which every way leads to a fault. Missing one costs only speed.
fn doomed_blocks<'c>(order: &[Block<'c>]) -> HashSet<Block<'c>> {
    let mut doomed = HashSet::new();
    for &block in order.iter().rev() {
        let (last, successors) = (block.terminator(), block.successors());
        let is_doomed = match last.opcode() {
            Some(Opcode::Return) => last.operand(0).as_unsigned() == Some(1),
            _ => successors
                .iter()
                .all(|&next| leads_to_fault(block, next, &doomed)),
        };
        if is_doomed {
            doomed.insert(block);
        }
    }
    doomed
}

fn leads_to_fault<'c>(from: Block<'c>, mut to: Block<'c>, doomed: &HashSet<Block<'c>>) -> bool {
    if doomed.contains(&to) {
        return true;
    }
    // The result is a phi, perhaps of further phis on the way to the return.
    let mut way = vec![(from, to)];
    while let (&[next], ..4) = (&to.successors()[..], way.len()) {
        way.push((std::mem::replace(&mut to, next), next));
    }
    if !to.terminator().is(Opcode::Return) {
        return false;
    }
    let result = way
        .iter()
        .rev()
        .fold(to.terminator().operand(0), |value, &(from, to)| {
            let incoming = if value.is(Opcode::Phi) && value.block() == to {
                value.incoming()
            } else {
                Vec::new()
            };
            incoming
                .into_iter()
                .find(|edge| edge.1 == from)
                .map_or(value, |edge| edge.0)
        });
    let is_tested =
        from.terminator().condition() == Some(result) && from.successors()[0] == way[0].1;
    is_tested || result.as_unsigned() == Some(1)
}
