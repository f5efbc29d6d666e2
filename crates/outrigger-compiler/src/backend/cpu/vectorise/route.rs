//! Decides where a gang goes after each node. This is Moll and Hack's partial linearisation (PLDI 2018).
//!
//! Where lanes may disagree, the gang runs the earliest target while the other lanes *wait* at theirs. It always goes
//! on to the earliest node at which lanes may be waiting, so no lane is left behind, and a branch on which the lanes
//! agree stays a branch. Where none may be waiting, all lanes are present and no mask is needed.

use std::collections::BTreeSet;

use super::graph::{Graph, Kind};

#[derive(Default)]
pub struct Route {
    /// For each node, the later ones at which lanes may be waiting while it runs.
    pub waiting: Vec<BTreeSet<usize>>,
    /// Whether the lanes may leave a node by different edges.
    pub diverges: Vec<bool>,
}

impl Route {
    pub fn new(graph: &Graph, diverges: Vec<bool>) -> Self {
        let mut route = Route {
            waiting: vec![BTreeSet::new(); graph.nodes.len()],
            diverges,
        };
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for node in 0..graph.nodes.len() {
                for (next, rest) in route.steps(graph, node) {
                    let before = route.waiting[next].len();
                    route.waiting[next].extend(rest);
                    changed |= next <= node && route.waiting[next].len() != before;
                }
            }
        }
        route
    }

    /// Each node that the gang may go to from this one, with those that are then waiting.
    fn steps(&self, graph: &Graph, node: usize) -> Vec<(usize, BTreeSet<usize>)> {
        let towards = |targets: &[usize]| {
            let mut rest = self.waiting[node].clone();
            rest.extend(targets);
            Some((rest.pop_first()?, rest))
        };
        let taken = match graph.nodes[node].kind {
            Kind::Repeat => vec![Some((graph.receiver(node), self.waiting[node].clone()))],
            _ if graph.nodes[node].instructions.is_empty() => Vec::new(),
            _ if self.diverges[node] => vec![towards(&graph.targets(node))],
            _ => graph
                .targets(node)
                .into_iter()
                .map(|target| towards(&[target]))
                .collect(),
        };
        let skipped = towards(&[]).filter(|_| !graph.is_header(node));
        taken.into_iter().chain([skipped]).flatten().collect()
    }

    /// Where the gang goes from a node once its lanes are bound for these targets.
    pub fn next(&self, node: usize, targets: &[usize]) -> Option<usize> {
        self.waiting[node]
            .first()
            .into_iter()
            .chain(targets)
            .copied()
            .min()
    }

    /// Whether lanes that take an edge may find others already at its target.
    pub fn joins(&self, from: usize, to: usize) -> bool {
        self.waiting[from].contains(&to)
    }
}
