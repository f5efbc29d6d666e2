//! A graph in an order in which it can run. A launch runs its nodes one at a time, and checks them by its edges.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::memory::Condition;
use super::user::Hold;
use super::{Choice, Node, snapshot};
use crate::check::clock::{Clock, Stamp};
use crate::check::ledger::{Footprint, Ledger};
use crate::driver::Result;
use crate::driver::ffi::invalid;
use crate::driver::handles::Handle;
use crate::driver::work::{Observer, Setting, Time, Work, reach};
use crate::status::{Failure, Status};

#[derive(Clone)]
pub struct Plan {
    pub steps: Vec<Step>,
    /// Some steps have no order between them.
    has_branches: bool,
    conditions: Vec<Arc<Condition>>,
    _held: Vec<Hold>,
}

#[derive(Clone)]
pub struct Step {
    /// The graph's node.
    pub origin: Handle,
    pub node: Node<Plan>,
    /// The indices of the steps that it depends on.
    pub earlier: Vec<usize>,
    pub is_enabled: bool,
    /// Its place in a chain of steps, and that with all that it follows.
    stamp: Stamp,
    clock: Clock,
}

impl Plan {
    pub fn new(graph: Handle, depth: usize) -> Result<Self> {
        let graph = snapshot(graph, depth)?;
        let (mut later, mut unmet) = (HashMap::<_, Vec<_>>::new(), HashMap::new());
        for (&handle, entry) in &graph.entries {
            entry
                .edges
                .iter()
                .for_each(|edge| later.entry(edge.0).or_default().push(handle));
            unmet.insert(handle, entry.edges.len());
        }
        let mut ready = BTreeSet::from_iter(
            unmet
                .iter()
                .filter(|(_, count)| **count == 0)
                .map(|(&root, _)| root),
        );
        let (mut steps, mut indices) = (Vec::<Step>::new(), HashMap::new());
        // How long each chain is.
        let mut chains = Vec::<u64>::new();
        while let Some(origin) = ready.pop_first() {
            let entry = &graph.entries[&origin];
            let earlier = Vec::from_iter(entry.edges.iter().map(|edge| indices[&edge.0]));
            let mut clock = Clock::default();
            earlier
                .iter()
                .for_each(|&index: &usize| clock.join(&steps[index].clock));
            let open = clock
                .stamps()
                .find(|stamp| chains[stamp.line as usize] == stamp.number);
            let line = open.map_or(chains.len(), |stamp| stamp.line as usize);
            chains.resize(chains.len().max(line + 1), 0);
            chains[line] += 1;
            let stamp = Stamp {
                line: line as u64,
                number: chains[line],
            };
            clock.add(stamp);
            indices.insert(origin, steps.len());
            let node = entry.node.map(|&inner| Self::new(inner, depth + 1))?;
            steps.push(Step {
                origin,
                node,
                earlier,
                is_enabled: true,
                stamp,
                clock,
            });
            for next in later.get(&origin).into_iter().flatten() {
                unmet.entry(*next).and_modify(|count| *count -= 1);
                ready.extend((unmet[next] == 0).then_some(next));
            }
        }
        if steps.len() != graph.entries.len() {
            return invalid("the graph's edges form a cycle");
        }
        Ok(Self {
            steps,
            has_branches: chains.len() > 1,
            conditions: graph.conditions,
            _held: graph.held,
        })
    }

    /// Visits the nodes that are enabled, with those in graphs within.
    pub fn visit(&self, visit: &mut dyn FnMut(&Node<Plan>)) {
        for step in self.steps.iter().filter(|step| step.is_enabled) {
            visit(&step.node);
            step.node
                .inner()
                .iter()
                .for_each(|inner| inner.visit(visit));
        }
    }

    pub fn find(&mut self, node: Handle) -> Option<&mut Step> {
        self.steps.iter_mut().find_map(|step| {
            if step.origin == node {
                return Some(step);
            }
            step.node
                .inner_mut()
                .iter_mut()
                .find_map(|inner| inner.find(node))
        })
    }
}

/// One launch of a plan.
pub struct Flight {
    pub plan: Arc<Plan>,
    /// By the events that it records.
    pub times: HashMap<Handle, Time>,
}

impl Flight {
    pub fn visit_work(&self, mut visit: impl FnMut(&Work)) {
        self.plan.visit(&mut |node| {
            if let Node::Work(work) = node {
                visit(work);
            }
        });
    }

    pub fn run(&self, setting: &Setting, observer: &mut dyn Observer) -> Result {
        let reset = |plan: &Plan| {
            plan.conditions
                .iter()
                .for_each(|condition| condition.reset())
        };
        reset(&self.plan);
        self.plan
            .visit(&mut |node| node.inner().iter().for_each(reset));
        self.run_plan(&self.plan, setting, observer)?;
        // An event in a body that did not run still counts as reached.
        self.times.values().for_each(reach);
        Ok(())
    }

    fn run_plan(&self, plan: &Plan, setting: &Setting, outer: &mut dyn Observer) -> Result {
        let mut ledger = (plan.has_branches && setting.checks.are_on()).then(Ledger::default);
        for step in plan.steps.iter().filter(|step| step.is_enabled) {
            let observer = &mut InGraph {
                ledger: ledger.as_mut(),
                step,
                outer,
            };
            match &step.node {
                Node::Empty | Node::Wait(..) => {}
                Node::Work(work) => work.run(setting, observer)?,
                Node::Record(event, _) => reach(&self.times[event]),
                Node::Child(inner) => self.run_plan(inner, setting, observer)?,
                Node::Conditional(condition, Choice::While, bodies) => {
                    while condition.value() != 0 && !setting.surroundings.cancelled.load(Relaxed) {
                        self.run_plan(&bodies[0], setting, observer)?;
                    }
                }
                Node::Conditional(condition, choice, bodies) => {
                    let value = condition.value() as usize;
                    if let Some(body) = bodies.get(if *choice == Choice::If {
                        (value == 0).into()
                    } else {
                        value
                    }) {
                        self.run_plan(body, setting, observer)?;
                    }
                }
            }
        }
        Ok(())
    }
}

struct InGraph<'a> {
    ledger: Option<&'a mut Ledger>,
    step: &'a Step,
    outer: &'a mut dyn Observer,
}

impl Observer for InGraph<'_> {
    fn is_curious(&self) -> bool {
        self.ledger.is_some() || self.outer.is_curious()
    }

    fn note(&mut self, footprint: &Footprint) -> Result {
        if let Some(ledger) = &mut self.ledger {
            ledger.enter(footprint, self.step.stamp, &self.step.clock).map_err(|conflict| {
                let way_out = "add an edge between the two nodes; in a capture, have one stream wait for an event in the other";
                let text = conflict.describe("missing dependency in a graph", |_| String::new(), way_out);
                Failure::new(Status::LAUNCH_FAILED, text)
            })?;
        }
        if self.outer.is_curious() {
            self.outer.note(footprint)
        } else {
            Ok(())
        }
    }
}
