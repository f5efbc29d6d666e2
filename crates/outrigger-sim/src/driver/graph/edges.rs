//! Changing and asking about the shape of a graph.

use super::{EdgeData, destroy, graph_of, with_entry, with_graph};
use crate::driver::Result;
use crate::driver::ffi::{In, Out, invalid};
use crate::driver::handles::{self, Handle};
use crate::status::Status;

/// From, to, and how.
type Edge = (Handle, Handle, EdgeData);

/// Without an array, gives only the count. With one, fills as much of it as `count` says, and pads it with zeros.
fn answer<T: Copy + Default>(array: &Out<T>, count: &Out<usize>, items: &[T]) -> Result<usize> {
    if array.is_null() {
        return Ok(items.len());
    }
    let room = count.get()?;
    for index in 0..room {
        // SAFETY: the API's caller passes an array of that length.
        unsafe { array.at(index) }.put(items.get(index).copied().unwrap_or_default())?;
    }
    Ok(room.min(items.len()))
}

fn list(
    array: &Out<Handle>,
    data: &Out<EdgeData>,
    count: &Out<usize>,
    edges: &[(Handle, EdgeData)],
) -> Result {
    let (nodes, details): (Vec<_>, Vec<_>) = edges.iter().copied().unzip();
    if !array.is_null() && data.is_null() && details.iter().any(|data| *data != EdgeData::default())
    {
        return Err(Status::LOSSY_QUERY.into());
    }
    answer(data, count, &details)?;
    count.put(answer(array, count, &nodes)?)
}

fn all_edges(graph: Handle) -> Result<Vec<Edge>> {
    with_graph(graph, |graph| {
        let entries = graph.entries.iter();
        Ok(entries
            .flat_map(|(&to, entry)| {
                entry
                    .edges
                    .iter()
                    .map(move |&(from, data)| (from, to, data))
            })
            .collect())
    })
}

fn list_edges(
    graph: Handle,
    [from, to]: [Out<Handle>; 2],
    data: &Out<EdgeData>,
    count: &Out<usize>,
) -> Result {
    let edges = all_edges(graph)?;
    answer(
        &from,
        count,
        &Vec::from_iter(edges.iter().map(|edge| edge.0)),
    )?;
    list(
        &to,
        data,
        count,
        &Vec::from_iter(edges.iter().map(|edge| (edge.1, edge.2))),
    )
}

fn list_earlier(
    node: Handle,
    nodes: &Out<Handle>,
    data: &Out<EdgeData>,
    count: &Out<usize>,
) -> Result {
    with_entry(node, |entry| list(nodes, data, count, &entry.edges))
}

fn list_later(
    node: Handle,
    nodes: &Out<Handle>,
    data: &Out<EdgeData>,
    count: &Out<usize>,
) -> Result {
    let edges = all_edges(graph_of(node)?)?
        .into_iter()
        .filter(|edge| edge.0 == node);
    list(
        nodes,
        data,
        count,
        &Vec::from_iter(edges.map(|edge| (edge.1, edge.2))),
    )
}

/// Each node with its edge's data, which is zeros if there is no array of it. Both arrays must have `count` items.
pub unsafe fn read(nodes: &In<Handle>, data: &In<EdgeData>, count: usize) -> Result<super::Edges> {
    // SAFETY: the caller's promise.
    let edge = |index| unsafe { Ok((nodes.at(index)?, data.at(index).unwrap_or_default())) };
    (0..count).map(edge).collect()
}

#[derive(Clone, Copy)]
enum Change {
    Add,
    Remove,
}

fn change(
    change: Change,
    graph: Handle,
    [from, to]: [In<Handle>; 2],
    data: &In<EdgeData>,
    count: usize,
) -> Result {
    // SAFETY: the API's caller passes `count` of each.
    let (edges, targets) = unsafe { (read(&from, data, count)?, to.list(count)?) };
    with_graph(graph, |graph| {
        for (edge, target) in edges.into_iter().zip(targets) {
            graph.entry(edge.0)?;
            let edges = &mut graph.entry(target)?.edges;
            match (change, edges.iter().position(|known| known.0 == edge.0)) {
                (Change::Add, None) if edge.0 != target => edges.push(edge),
                (Change::Add, _) => {
                    return invalid("the edge is already there, or leads from a node to itself");
                }
                (Change::Remove, Some(index)) => drop(edges.remove(index)),
                (Change::Remove, None) => return invalid("there is no such edge"),
            }
        }
        Ok(())
    })
}

api!(
    fn cuGraphGetNodes(graph: Handle, nodes: Out<Handle>, count: Out<usize>) -> Result {
        with_graph(graph, |graph| {
            count.put(answer(
                &nodes,
                &count,
                &Vec::from_iter(graph.entries.keys().copied()),
            )?)
        })
    }

    fn cuGraphGetRootNodes(graph: Handle, nodes: Out<Handle>, count: Out<usize>) -> Result {
        with_graph(graph, |graph| {
            let roots = graph
                .entries
                .iter()
                .filter(|(_, entry)| entry.edges.is_empty());
            count.put(answer(
                &nodes,
                &count,
                &Vec::from_iter(roots.map(|(&root, _)| root)),
            )?)
        })
    }

    fn cuGraphGetEdges(
        graph: Handle,
        from: Out<Handle>,
        to: Out<Handle>,
        count: Out<usize>,
    ) -> Result {
        list_edges(graph, [from, to], &Out::NULL, &count)
    }

    fn cuGraphGetEdges_v2(
        graph: Handle,
        from: Out<Handle>,
        to: Out<Handle>,
        data: Out<EdgeData>,
        count: Out<usize>,
    ) -> Result {
        list_edges(graph, [from, to], &data, &count)
    }

    fn cuGraphNodeGetDependencies(node: Handle, nodes: Out<Handle>, count: Out<usize>) -> Result {
        list_earlier(node, &nodes, &Out::NULL, &count)
    }

    fn cuGraphNodeGetDependencies_v2(
        node: Handle,
        nodes: Out<Handle>,
        data: Out<EdgeData>,
        count: Out<usize>,
    ) -> Result {
        list_earlier(node, &nodes, &data, &count)
    }

    fn cuGraphNodeGetDependentNodes(node: Handle, nodes: Out<Handle>, count: Out<usize>) -> Result {
        list_later(node, &nodes, &Out::NULL, &count)
    }

    fn cuGraphNodeGetDependentNodes_v2(
        node: Handle,
        nodes: Out<Handle>,
        data: Out<EdgeData>,
        count: Out<usize>,
    ) -> Result {
        list_later(node, &nodes, &data, &count)
    }

    fn cuGraphAddDependencies(
        graph: Handle,
        from: In<Handle>,
        to: In<Handle>,
        count: usize,
    ) -> Result {
        change(Change::Add, graph, [from, to], &In::NULL, count)
    }

    fn cuGraphAddDependencies_v2(
        graph: Handle,
        from: In<Handle>,
        to: In<Handle>,
        data: In<EdgeData>,
        count: usize,
    ) -> Result {
        change(Change::Add, graph, [from, to], &data, count)
    }

    fn cuGraphRemoveDependencies(
        graph: Handle,
        from: In<Handle>,
        to: In<Handle>,
        count: usize,
    ) -> Result {
        change(Change::Remove, graph, [from, to], &In::NULL, count)
    }

    fn cuGraphRemoveDependencies_v2(
        graph: Handle,
        from: In<Handle>,
        to: In<Handle>,
        data: In<EdgeData>,
        count: usize,
    ) -> Result {
        change(Change::Remove, graph, [from, to], &data, count)
    }

    fn cuGraphDestroyNode(node: Handle) -> Result {
        let removed = with_graph(graph_of(node)?, |graph| {
            graph
                .entries
                .values_mut()
                .for_each(|entry| entry.edges.retain(|edge| edge.0 != node));
            Ok(graph.entries.remove(&node))
        })?;
        handles::remove::<super::Membership>(node)?;
        removed
            .iter()
            .flat_map(|entry| entry.node.inner())
            .try_for_each(|&inner| destroy(inner))
    }
);
