//! Graphs as a program builds them. A [plan](plan) is what instantiating one gives.

mod edges;
mod exec;
mod memory;
mod nodes;
mod parameters;
mod plan;
mod user;

use std::collections::{BTreeMap, HashSet};
use std::ffi::c_void;
use std::sync::{Arc, Mutex};

use self::memory::Condition;
pub use self::memory::Reservation;
pub use self::plan::Flight;
use super::Result;
use super::event::Event;
use super::ffi::{Out, Text, invalid};
use super::handles::{self, Handle};
use super::work::Work;
use crate::lock;
use crate::status::{Failure, Status};

/// How deep graphs may lie in each other.
const MAX_DEPTH: usize = 64;

/// `CUgraphEdgeData`. It is kept for queries, and every edge is a full dependency whatever it says.
pub type EdgeData = [u8; 8];
/// The nodes that one depends on.
pub type Edges = Vec<(Handle, EdgeData)>;

/// `G` stands for a graph within this one.
#[derive(Clone)]
pub enum Node<G = Handle> {
    Empty,
    Work(Work),
    Child(G),
    Record(Handle, Arc<Event>),
    Wait(Handle, Arc<Event>),
    Conditional(Arc<Condition>, Choice, Vec<G>),
}

/// `CUgraphConditionalNodeType`
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Choice {
    If,
    While,
    Switch,
}

/// `CUgraphNodeType`
mod kind {
    pub const KERNEL: u32 = 0;
    pub const COPY: u32 = 1;
    pub const FILL: u32 = 2;
    pub const HOST: u32 = 3;
    pub const CHILD: u32 = 4;
    pub const EMPTY: u32 = 5;
    pub const WAIT: u32 = 6;
    pub const RECORD: u32 = 7;
    pub const ALLOCATE: u32 = 10;
    pub const FREE: u32 = 11;
    pub const CONDITIONAL: u32 = 13;
}

impl<G> Node<G> {
    fn kind(&self) -> u32 {
        match self {
            Self::Work(Work::Kernel(_)) => kind::KERNEL,
            Self::Work(Work::Copy(_)) => kind::COPY,
            Self::Work(Work::Fill(_)) => kind::FILL,
            Self::Work(Work::Allocate(_)) => kind::ALLOCATE,
            Self::Work(Work::Free(_)) => kind::FREE,
            Self::Work(_) => kind::HOST,
            Self::Child(_) => kind::CHILD,
            Self::Empty => kind::EMPTY,
            Self::Wait(..) => kind::WAIT,
            Self::Record(..) => kind::RECORD,
            Self::Conditional(..) => kind::CONDITIONAL,
        }
    }

    fn inner(&self) -> &[G] {
        match self {
            Self::Child(graph) => std::slice::from_ref(graph),
            Self::Conditional(_, _, bodies) => bodies,
            _ => &[],
        }
    }

    fn inner_mut(&mut self) -> &mut [G] {
        match self {
            Self::Child(graph) => std::slice::from_mut(graph),
            Self::Conditional(_, _, bodies) => bodies,
            _ => &mut [],
        }
    }

    /// The same node with something else for each graph within it.
    fn map<H>(&self, mut change: impl FnMut(&G) -> Result<H>) -> Result<Node<H>> {
        Ok(match self {
            Self::Empty => Node::Empty,
            Self::Work(work) => Node::Work(work.clone()),
            Self::Child(graph) => Node::Child(change(graph)?),
            Self::Record(handle, event) => Node::Record(*handle, event.clone()),
            Self::Wait(handle, event) => Node::Wait(*handle, event.clone()),
            Self::Conditional(condition, choice, bodies) => Node::Conditional(
                condition.clone(),
                *choice,
                bodies.iter().map(change).collect::<Result<_>>()?,
            ),
        })
    }
}

#[derive(Clone)]
struct Entry {
    node: Node,
    edges: Edges,
    /// The node that it is a clone of, or 0.
    original: Handle,
}

#[derive(Clone, Default)]
struct Graph {
    /// Handles grow, so these are in the order of their making.
    entries: BTreeMap<Handle, Entry>,
    held: Vec<user::Hold>,
    conditions: Vec<Arc<Condition>>,
    /// A node owns it.
    is_inner: bool,
}

/// What a node's handle stands for: its graph.
struct Membership(Handle);

fn with_graph<T>(graph: Handle, action: impl FnOnce(&mut Graph) -> Result<T>) -> Result<T> {
    let graph =
        handles::get::<Mutex<Graph>>(graph).or_else(|_| invalid("there is no such graph"))?;
    action(&mut lock(&graph))
}

fn graph_of(node: Handle) -> Result<Handle> {
    Ok(handles::get::<Membership>(node)
        .or_else(|_| invalid("there is no such node"))?
        .0)
}

fn with_entry<T>(node: Handle, action: impl FnOnce(&mut Entry) -> Result<T>) -> Result<T> {
    with_graph(graph_of(node)?, |graph| action(graph.entry(node)?))
}

impl Graph {
    fn entry(&mut self, node: Handle) -> Result<&mut Entry> {
        self.entries
            .get_mut(&node)
            .map_or_else(|| invalid("a node is not in this graph"), Ok)
    }
}

pub fn create() -> Handle {
    handles::insert(handles::fresh(), 0, Mutex::new(Graph::default()))
}

pub fn destroy(graph: Handle) -> Result {
    let mut pending = vec![graph];
    while let Some(graph) = pending.pop() {
        let taken = with_graph(graph, |graph| Ok(std::mem::take(graph)))?;
        handles::remove::<Mutex<Graph>>(graph)?;
        for (&handle, entry) in &taken.entries {
            handles::remove::<Membership>(handle)?;
            pending.extend(entry.node.inner());
        }
    }
    Ok(())
}

pub fn add_node(handle: Handle, edges: Edges, node: Node) -> Result<Handle> {
    with_graph(handle, |graph| {
        let mut seen = HashSet::new();
        for &(earlier, _) in &edges {
            graph.entry(earlier)?;
            if !seen.insert(earlier) {
                return invalid("a dependency is listed twice");
            }
        }
        let added = handles::insert(handles::fresh(), 0, Membership(handle));
        graph.entries.insert(
            added,
            Entry {
                node,
                edges,
                original: 0,
            },
        );
        Ok(added)
    })
}

/// Some nodes of a graph, and all that they depend on.
pub fn ancestors(graph: Handle, nodes: &[Handle]) -> Result<HashSet<Handle>> {
    with_graph(graph, |graph| {
        let (mut found, mut pending) = (HashSet::new(), nodes.to_vec());
        while let Some(node) = pending.pop() {
            if found.insert(node) {
                pending.extend(graph.entry(node)?.edges.iter().map(|edge| edge.0));
            }
        }
        Ok(found)
    })
}

/// A copy that can be read without the lock, at some depth in other graphs.
fn snapshot(graph: Handle, depth: usize) -> Result<Graph> {
    if depth > MAX_DEPTH {
        return invalid(format!(
            "graphs lie over {MAX_DEPTH} deep in each other; flatten them"
        ));
    }
    with_graph(graph, |graph| Ok(graph.clone()))
}

fn clone(original: Handle, depth: usize) -> Result<Handle> {
    let (
        Graph {
            entries,
            held,
            conditions,
            ..
        },
        copy,
    ) = (snapshot(original, depth)?, create());
    let names = BTreeMap::from_iter(entries.keys().map(|&old| (old, handles::fresh())));
    let fill = |graph: &mut Graph| {
        graph.held = held;
        graph.conditions = conditions;
        graph.is_inner = depth != 0;
        for (original, entry) in entries {
            let node = entry.node.map(|&inner| clone(inner, depth + 1))?;
            let edges = entry
                .edges
                .iter()
                .map(|(earlier, data)| (names[earlier], *data))
                .collect();
            graph.entries.insert(
                handles::insert(names[&original], 0, Membership(copy)),
                Entry {
                    node,
                    edges,
                    original,
                },
            );
        }
        Ok(copy)
    };
    with_graph(copy, fill).inspect_err(|_| drop(destroy(copy)))
}

/// In Graphviz's language.
fn drawing(graph: &Graph) -> String {
    const NAMES: [&str; 14] = [
        "kernel",
        "memcpy",
        "memset",
        "host",
        "graph",
        "empty",
        "wait",
        "record",
        "",
        "",
        "allocate",
        "free",
        "",
        "conditional",
    ];
    let mut text = String::from("digraph {\n");
    for (handle, entry) in &graph.entries {
        let label = match &entry.node {
            Node::Work(Work::Kernel(invocation)) => &invocation.kernel.function().name,
            node => NAMES[node.kind() as usize],
        };
        text += &format!("  n{handle:x} [label={label:?}];\n");
        text.extend(
            entry
                .edges
                .iter()
                .map(|(earlier, _)| format!("  n{earlier:x} -> n{handle:x};\n")),
        );
    }
    text + "}\n"
}

mod whole {
    use super::*;

    api!(
        fn cuGraphCreate(graph: Out<Handle>, flags: u32) -> Result {
            if flags != 0 || graph.is_null() {
                return invalid("the flags must be 0, and the result's pointer not null");
            }
            graph.put(create())
        }

        fn cuGraphDestroy(graph: Handle) -> Result {
            if with_graph(graph, |graph| Ok(graph.is_inner))? {
                return invalid("the graph belongs to a node, and ends with that");
            }
            destroy(graph)
        }

        fn cuGraphClone(copy: Out<Handle>, graph: Handle) -> Result {
            copy.put(clone(graph, 0)?)
        }

        fn cuGraphNodeFindInClone(found: Out<Handle>, node: Handle, copy: Handle) -> Result {
            with_graph(copy, |graph| {
                match graph
                    .entries
                    .iter()
                    .find(|(_, entry)| entry.original == node && node != 0)
                {
                    Some((&handle, _)) => found.put(handle),
                    None => invalid("the graph has no clone of the node"),
                }
            })
        }

        fn cuGraphDebugDotPrint(graph: Handle, path: Text, _flags: u32) -> Result {
            let path = path.get()?;
            std::fs::write(path, drawing(&snapshot(graph, 0)?)).map_err(|error| {
                Failure::new(
                    Status::OPERATING_SYSTEM,
                    format!("cannot write {path}: {error}"),
                )
            })
        }

        // Memory that a graph has freed is given back at once.
        fn cuDeviceGraphMemTrim(device: i32) -> Result {
            crate::driver::device::require_device(device)
        }
    );
}

pub fn symbol(name: &str) -> Option<[*const c_void; 2]> {
    let parts = [
        whole::symbol,
        edges::symbol,
        nodes::symbol,
        exec::symbol,
        memory::symbol,
        user::symbol,
    ];
    parts.iter().find_map(|symbol| symbol(name))
}
