//! Takes a gang from node to node, along its route.

use outrigger_llvm::{Block, Opcode, Predicate, Value};

use super::super::Shape;
use super::super::graph::{Edge, Kind};
use super::super::shape::{may_trap, selector};
use super::{Emitter, Mask, Variable};

/// A block of no more instructions costs less than the test whether any lane is in it.
const CHEAPER_THAN_A_TEST: usize = 12;

impl<'c> Emitter<'_, 'c> {
    /// Finds a block's lanes, and skips it if there are none. What is uniform in it is then some item's value.
    pub(super) fn enter(&mut self) {
        let (plan, node) = (self.plan, self.node);
        let Some(skip) = plan.route.next(node, &[]) else {
            self.mask = self.everyone.clone();
            return;
        };
        let arrived = self.arrivals(node);
        let mask = self.read(&arrived);
        if !plan.graph.is_header(node) && !self.is_never_empty(node) && !self.may_run_empty(node) {
            let body = self.new_block();
            self.builder
                .branch_if(self.any(&mask), body, self.start_of(skip));
            self.builder.move_to(body);
        }
        self.mask = Some(mask);
    }

    fn may_run_empty(&self, node: usize) -> bool {
        let (plan, graph) = (self.plan, &self.plan.graph);
        let (instructions, targets) = (&graph.nodes[node].instructions, graph.targets(node));
        let is_busy = |one: &&Value<'c>| !one.is(Opcode::Phi);
        instructions.iter().filter(is_busy).count() <= CHEAPER_THAN_A_TEST
            && instructions
                .iter()
                .all(|&one| !may_trap(one) && (one.next().is_none() || !plan.is_guessed(one)))
            && (plan.route.diverges[node] || targets.len() == 1)
            && !graph.nodes[node].edges.contains(&Edge::Redo)
            && !graph.is_header(targets[0])
    }

    /// Whether the gang comes to a node only by bringing lanes to it.
    fn is_never_empty(&self, node: usize) -> bool {
        let (graph, route) = (&self.plan.graph, &self.plan.route);
        (0..node).all(|from| {
            let is_source =
                !graph.nodes[from].instructions.is_empty() && graph.targets(from).contains(&node);
            let is_running = || {
                route.waiting[from].is_empty() || graph.is_header(from) || !self.may_run_empty(from)
            };
            !route.joins(from, node) && (!is_source || (!route.diverges[from] && is_running()))
        })
    }

    /// Starts another round if any lane has come back for one.
    pub(super) fn repeat(&mut self) {
        let (node, header) = (self.node, self.plan.graph.receiver(self.node));
        let Some(exit) = self.plan.route.next(node, &[]) else {
            self.builder.branch(self.start_of(header));
            return;
        };
        let (back, next_round) = (self.arrivals(node), self.arrivals(header));
        let mask = self.read(&back);
        self.write(&next_round, &mask);
        let again = if self.is_never_empty(node) {
            self.integer(1).constant(1)
        } else {
            self.any(&mask)
        };
        self.builder
            .branch_if(again, self.start_of(header), self.start_of(exit));
    }

    pub(super) fn leave(&mut self, last: Value<'c>) {
        let (plan, node) = (self.plan, self.node);
        let (edges, targets) = (&plan.graph.nodes[node].edges, plan.graph.targets(node));
        if last.is(Opcode::Return) {
            let lanes = self.lanes_where(last.operand(0), &|_, faulted| faulted);
            let faulted =
                self.builder
                    .binary(Opcode::Or, self.read(&self.faulted)[0], self.any(&lanes));
            self.write(&self.faulted, &[faulted]);
        }
        let selector = selector(&plan.graph, node);
        if let Some(selector) = selector.filter(|&one| {
            plan.shape(one) == Shape::UNIFORM && (targets.len() > 1 || edges.contains(&Edge::Redo))
        }) {
            return self.branch_together(last, selector);
        }
        match selector.filter(|_| edges.contains(&Edge::Redo)) {
            Some(selector) if self.mask.is_none() && plan.stride(selector) == Some(0) => {
                for part in self.parts_of(plan.shape(selector)) {
                    let scalar = self.scalar(selector, part.row);
                    self.redo_if(self.takes(last, Edge::Redo, scalar));
                }
            }
            Some(selector) => {
                let lanes =
                    self.lanes_where(selector, &|this, value| this.takes(last, Edge::Redo, value));
                self.redo_if(self.any(&lanes));
            }
            None => {}
        }
        for &target in &targets {
            let lanes = match selector.filter(|_| targets.len() > 1) {
                Some(selector) => Some(self.lanes_where(selector, &|this, value| {
                    this.takes(last, Edge::To(target), value)
                })),
                None => self.mask.clone(),
            };
            self.send(target, &lanes);
        }
        self.go_towards(&targets);
    }

    /// Keeps a branch on which all lanes agree.
    fn branch_together(&mut self, last: Value<'c>, selector: Value<'c>) {
        let (selector, own) = (self.scalar(selector, 0), self.builder.block());
        self.builder.copy(last).set_operand(0, selector);
        let edges = self.plan.graph.nodes[self.node]
            .edges
            .iter()
            .zip(last.block().successors());
        let before = (self.pieces.clone(), self.spread.clone());
        for (&edge, successor) in edges.filter(|edge| own.successors().contains(&edge.1)) {
            let block = self.new_block();
            own.redirect(successor, block);
            self.builder.move_to(block);
            match edge {
                Edge::Never => self.builder.unreachable(),
                Edge::Redo => _ = self.builder.branch(self.redo),
                Edge::To(target) => {
                    self.send(target, &self.mask.clone());
                    self.go_towards(&[target]);
                    (self.pieces, self.spread) = before.clone();
                }
            }
        }
    }

    fn go_towards(&self, targets: &[usize]) {
        let next = self
            .plan
            .route
            .next(self.node, targets)
            .expect("a block has a target");
        self.builder.branch(self.start_of(next));
    }

    fn start_of(&self, node: usize) -> Block<'c> {
        self.resets.get(&node).copied().unwrap_or(self.starts[node])
    }

    /// The active lanes in which a value passes a test.
    fn lanes_where(
        &mut self,
        value: Value<'c>,
        test: &dyn Fn(&Self, Value<'c>) -> Value<'c>,
    ) -> Vec<Value<'c>> {
        let mut lanes = Vec::new();
        for part in self.parts() {
            let vector = self.vector(value, part);
            let passes = test(self, vector);
            lanes.push(self.mask_of(part).map_or(passes, |mask| {
                self.builder.select(mask, passes, passes.ty().zero())
            }));
        }
        lanes
    }

    /// Whether a terminator takes an edge, given a scalar or a vector of its selector.
    fn takes(&self, last: Value<'c>, edge: Edge, selector: Value<'c>) -> Value<'c> {
        let like = |constant: Value<'c>| {
            if constant.ty() == selector.ty() {
                constant
            } else {
                self.splat(constant)
            }
        };
        let edges = &self.plan.graph.nodes[self.node].edges;
        let cases = match last.is(Opcode::Switch) {
            true => last.cases().into_iter().map(|case| case.0).collect(),
            false => vec![self.integer(1).zero()],
        };
        // The first edge is taken when no case holds.
        let is_default = edges[0] == edge;
        let (predicate, join) = if is_default {
            (Predicate::Ne, Opcode::And)
        } else {
            (Predicate::Eq, Opcode::Or)
        };
        let deciding = cases
            .into_iter()
            .zip(&edges[1..])
            .filter(|case| (*case.1 == edge) != is_default);
        let tests = deciding.map(|case| self.builder.compare(predicate, selector, like(case.0)));
        tests
            .reduce(|a, b| self.builder.binary(join, a, b))
            .unwrap_or_else(|| {
                let zero = selector.ty().zero();
                self.builder.compare(Predicate::Eq, zero, zero)
            })
    }

    /// Moves lanes along an edge, with their values for its phis.
    fn send(&mut self, target: usize, lanes: &Mask<'c>) {
        let (plan, lanes) = (self.plan, self.explicit(lanes));
        let joins = plan.route.joins(self.node, target);
        if let (Kind::Block(from), Kind::Block(to)) = (
            plan.graph.nodes[self.node].kind,
            plan.graph.nodes[plan.graph.receiver(target)].kind,
        ) {
            for phi in to.phis() {
                let value = phi
                    .incoming()
                    .into_iter()
                    .find(|edge| edge.1 == from)
                    .expect("a phi has each edge")
                    .0;
                let (mut pieces, inbox) = (self.pieces_as(value, plan.shape(phi)), self.inbox(phi));
                if joins {
                    let merged = lanes.iter().zip(pieces).zip(self.read(&inbox));
                    pieces = merged
                        .map(|((&lanes, new), old)| self.blend(lanes, new, old))
                        .collect();
                }
                self.write(&inbox, &pieces);
            }
        }
        if !plan.route.waiting[target].is_empty() {
            let arrived = self.arrivals(target);
            let all = lanes.iter().zip(self.read(&arrived)).map(|(&new, old)| {
                if joins {
                    self.builder.binary(Opcode::Or, old, new)
                } else {
                    new
                }
            });
            self.write(&arrived, &all.collect::<Vec<_>>());
        }
    }

    /// The loop at whose start a node forgets what was sent to it. A header keeps it from the round before.
    fn scope(&self, node: usize) -> Option<usize> {
        self.plan.graph.nodes[node]
            .header
            .filter(|&header| header != node)
    }

    fn arrivals(&mut self, node: usize) -> Variable<'c> {
        if !self.arrivals.contains_key(&node) {
            let nobody = self.widen(self.integer(1)).zero();
            self.arrivals.insert(
                node,
                self.variable(self.scope(node), nobody, self.plan.layout.parts() as usize),
            );
        }
        self.arrivals[&node].clone()
    }

    pub(super) fn inbox(&mut self, phi: Value<'c>) -> Variable<'c> {
        if !self.inboxes.contains_key(&phi) {
            let (shape, node) = (
                self.plan.shape(phi),
                self.plan
                    .graph
                    .position(phi.block())
                    .expect("it is reached"),
            );
            let ty = if shape.stride.is_some() {
                phi.ty()
            } else {
                self.widen(phi.ty())
            };
            self.inboxes.insert(
                phi,
                self.variable(self.scope(node), ty.poison(), self.parts_of(shape).len()),
            );
        }
        self.inboxes[&phi].clone()
    }
}
