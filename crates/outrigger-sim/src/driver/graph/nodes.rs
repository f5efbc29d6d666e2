//! Adding nodes to a graph, and reading and changing what they do.

use std::sync::Arc;

use super::parameters::{self, Allocate, Any, Kernel, OldKernel};
use super::{EdgeData, Node, add_node, destroy, edges, kind, with_entry};
use crate::driver::Result;
use crate::driver::copy::Copy3D;
use crate::driver::ffi::{In, Out, invalid};
use crate::driver::fill::Pattern;
use crate::driver::handles::Handle;
use crate::driver::launch::Invocation;
use crate::driver::pool::Properties;
use crate::driver::stream::{AttributeValue, Attributes};
use crate::driver::work::{HostCall, Work};

/// A node that has not found a place takes its own graphs with it.
pub fn discard(node: &Node) {
    node.inner().iter().for_each(|&inner| drop(destroy(inner)));
}

fn add(
    result: &Out<Handle>,
    graph: Handle,
    (after, data, count): (&In<Handle>, &In<EdgeData>, usize),
    node: Node,
) -> Result {
    let inner = node.inner().to_vec();
    // SAFETY: the API's caller passes `count` nodes, and as much data or none.
    let edges = result
        .put(0)
        .and_then(|()| unsafe { edges::read(after, data, count) });
    let added = edges.and_then(|edges| add_node(graph, edges, node));
    result.put(added.inspect_err(|_| inner.into_iter().for_each(|inner| drop(destroy(inner))))?)
}

fn get(node: Handle) -> Result<Node> {
    with_entry(node, |entry| Ok(entry.node.clone()))
}

fn other_type<T>() -> Result<T> {
    invalid("the node is of another type")
}

/// What a node becomes with new parameters. A kernel keeps its attributes.
pub fn successor<G>(old: &Node<G>, new: Node<G>) -> Result<Node<G>> {
    match (old, new) {
        (_, new) if new.kind() != old.kind() => other_type(),
        (_, new) if matches!(new.kind(), kind::ALLOCATE | kind::FREE | kind::CONDITIONAL) => {
            invalid("a node of this type cannot be changed")
        }
        (Node::Work(Work::Kernel(old)), Node::Work(Work::Kernel(new))) => {
            with_attributes(&new, old.attributes.clone())
        }
        (_, new) => Ok(new),
    }
}

fn with_attributes<G>(invocation: &Invocation, attributes: Attributes) -> Result<Node<G>> {
    Ok(Node::Work(Work::Kernel(Arc::new(
        invocation.clone().with(attributes)?,
    ))))
}

fn set(node: Handle, new: Node) -> Result {
    let replaced = with_entry(node, |entry| {
        let next = successor(&entry.node, new.clone())?;
        Ok(std::mem::replace(&mut entry.node, next))
    });
    discard(replaced.as_ref().unwrap_or(&new));
    replaced.map(drop)
}

fn invocation(node: Handle) -> Result<Arc<Invocation>> {
    match get(node)? {
        Node::Work(Work::Kernel(invocation)) => Ok(invocation),
        _ => other_type(),
    }
}

fn set_attributes(node: Handle, attributes: Attributes) -> Result {
    let changed = with_attributes(&*invocation(node)?, attributes)?;
    with_entry(node, |entry| {
        entry.node = changed;
        Ok(())
    })
}

fn describe_kernel(node: Handle) -> Result<OldKernel> {
    let invocation = invocation(node)?;
    Ok(OldKernel {
        function: invocation.function,
        shape: invocation.shape,
        arguments: invocation.arguments(),
    })
}

api!(
    fn cuGraphAddKernelNode(
        node: Out<Handle>,
        graph: Handle,
        after: In<Handle>,
        count: usize,
        given: In<OldKernel>,
    ) -> Result {
        add(
            &node,
            graph,
            (&after, &In::NULL, count),
            parameters::old_kernel(&given.get()?)?,
        )
    }

    fn cuGraphAddKernelNode_v2(
        node: Out<Handle>,
        graph: Handle,
        after: In<Handle>,
        count: usize,
        given: In<Kernel>,
    ) -> Result {
        add(
            &node,
            graph,
            (&after, &In::NULL, count),
            parameters::kernel(given.get()?)?,
        )
    }

    fn cuGraphAddMemcpyNode(
        node: Out<Handle>,
        graph: Handle,
        after: In<Handle>,
        count: usize,
        given: In<Copy3D>,
    ) -> Result {
        add(
            &node,
            graph,
            (&after, &In::NULL, count),
            parameters::copy(given.get()?)?,
        )
    }

    fn cuGraphAddMemsetNode(
        node: Out<Handle>,
        graph: Handle,
        after: In<Handle>,
        count: usize,
        given: In<Pattern>,
    ) -> Result {
        add(
            &node,
            graph,
            (&after, &In::NULL, count),
            parameters::fill(given.get()?)?,
        )
    }

    fn cuGraphAddHostNode(
        node: Out<Handle>,
        graph: Handle,
        after: In<Handle>,
        count: usize,
        given: In<HostCall>,
    ) -> Result {
        add(
            &node,
            graph,
            (&after, &In::NULL, count),
            parameters::host(given.get()?)?,
        )
    }

    fn cuGraphAddEventRecordNode(
        node: Out<Handle>,
        graph: Handle,
        after: In<Handle>,
        count: usize,
        event: Handle,
    ) -> Result {
        add(
            &node,
            graph,
            (&after, &In::NULL, count),
            parameters::record(event)?,
        )
    }

    fn cuGraphAddEventWaitNode(
        node: Out<Handle>,
        graph: Handle,
        after: In<Handle>,
        count: usize,
        event: Handle,
    ) -> Result {
        add(
            &node,
            graph,
            (&after, &In::NULL, count),
            parameters::wait(event)?,
        )
    }

    fn cuGraphAddChildGraphNode(
        node: Out<Handle>,
        graph: Handle,
        after: In<Handle>,
        count: usize,
        child: Handle,
    ) -> Result {
        add(
            &node,
            graph,
            (&after, &In::NULL, count),
            parameters::child(child)?,
        )
    }

    fn cuGraphAddEmptyNode(
        node: Out<Handle>,
        graph: Handle,
        after: In<Handle>,
        count: usize,
    ) -> Result {
        add(&node, graph, (&after, &In::NULL, count), Node::Empty)
    }

    fn cuGraphAddMemAllocNode(
        node: Out<Handle>,
        graph: Handle,
        after: In<Handle>,
        count: usize,
        given: Out<Allocate>,
    ) -> Result {
        add(
            &node,
            graph,
            (&after, &In::NULL, count),
            parameters::allocate(&given)?,
        )
    }

    fn cuGraphAddMemFreeNode(
        node: Out<Handle>,
        graph: Handle,
        after: In<Handle>,
        count: usize,
        address: u64,
    ) -> Result {
        add(
            &node,
            graph,
            (&after, &In::NULL, count),
            parameters::free(address)?,
        )
    }

    fn cuGraphAddNode(
        node: Out<Handle>,
        graph: Handle,
        after: In<Handle>,
        count: usize,
        given: Out<Any>,
    ) -> Result {
        add(
            &node,
            graph,
            (&after, &In::NULL, count),
            parameters::any(&given)?,
        )
    }

    fn cuGraphAddNode_v2(
        node: Out<Handle>,
        graph: Handle,
        after: In<Handle>,
        data: In<EdgeData>,
        count: usize,
        given: Out<Any>,
    ) -> Result {
        add(
            &node,
            graph,
            (&after, &data, count),
            parameters::any(&given)?,
        )
    }

    fn cuGraphKernelNodeSetParams(node: Handle, given: In<OldKernel>) -> Result {
        set(node, parameters::old_kernel(&given.get()?)?)
    }

    fn cuGraphKernelNodeSetParams_v2(node: Handle, given: In<Kernel>) -> Result {
        set(node, parameters::kernel(given.get()?)?)
    }

    fn cuGraphMemcpyNodeSetParams(node: Handle, given: In<Copy3D>) -> Result {
        set(node, parameters::copy(given.get()?)?)
    }

    fn cuGraphMemsetNodeSetParams(node: Handle, given: In<Pattern>) -> Result {
        set(node, parameters::fill(given.get()?)?)
    }

    fn cuGraphHostNodeSetParams(node: Handle, given: In<HostCall>) -> Result {
        set(node, parameters::host(given.get()?)?)
    }

    fn cuGraphEventRecordNodeSetEvent(node: Handle, event: Handle) -> Result {
        set(node, parameters::record(event)?)
    }

    fn cuGraphEventWaitNodeSetEvent(node: Handle, event: Handle) -> Result {
        set(node, parameters::wait(event)?)
    }

    fn cuGraphNodeSetParams(node: Handle, given: Out<Any>) -> Result {
        set(node, parameters::any(&given)?)
    }

    fn cuGraphNodeGetType(node: Handle, kind: Out<u32>) -> Result {
        kind.put(get(node)?.kind())
    }

    fn cuGraphKernelNodeGetParams(node: Handle, result: Out<OldKernel>) -> Result {
        result.put(describe_kernel(node)?)
    }

    fn cuGraphKernelNodeGetParams_v2(node: Handle, result: Out<Kernel>) -> Result {
        let old = describe_kernel(node)?;
        result.put(Kernel {
            kernel: old.function,
            context: 0,
            old,
        })
    }

    fn cuGraphMemcpyNodeGetParams(node: Handle, result: Out<Copy3D>) -> Result {
        match get(node)? {
            Node::Work(Work::Copy(transfer)) => result.put(transfer.description),
            _ => other_type(),
        }
    }

    fn cuGraphMemsetNodeGetParams(node: Handle, result: Out<Pattern>) -> Result {
        match get(node)? {
            Node::Work(Work::Fill(fill)) => result.put(fill.pattern),
            _ => other_type(),
        }
    }

    fn cuGraphHostNodeGetParams(node: Handle, result: Out<HostCall>) -> Result {
        match get(node)? {
            Node::Work(Work::Host(call)) => result.put(call),
            _ => other_type(),
        }
    }

    fn cuGraphChildGraphNodeGetGraph(node: Handle, result: Out<Handle>) -> Result {
        match get(node)? {
            Node::Child(graph) => result.put(graph),
            _ => other_type(),
        }
    }

    fn cuGraphEventRecordNodeGetEvent(node: Handle, result: Out<Handle>) -> Result {
        match get(node)? {
            Node::Record(event, _) => result.put(event),
            _ => other_type(),
        }
    }

    fn cuGraphEventWaitNodeGetEvent(node: Handle, result: Out<Handle>) -> Result {
        match get(node)? {
            Node::Wait(event, _) => result.put(event),
            _ => other_type(),
        }
    }

    fn cuGraphMemFreeNodeGetParams(node: Handle, result: Out<u64>) -> Result {
        match get(node)? {
            Node::Work(Work::Free(allocation)) => result.put(allocation.base),
            _ => other_type(),
        }
    }

    fn cuGraphMemAllocNodeGetParams(node: Handle, result: Out<Allocate>) -> Result {
        match get(node)? {
            Node::Work(Work::Allocate(reservation)) => result.put(Allocate {
                properties: Properties::DEFAULT,
                access: [0; 2],
                size: reservation.allocation.size,
                address: reservation.allocation.base,
            }),
            _ => other_type(),
        }
    }

    fn cuGraphKernelNodeGetAttribute(
        node: Handle,
        which: u32,
        value: Out<AttributeValue>,
    ) -> Result {
        value.put(
            invocation(node)?
                .attributes
                .get(&which)
                .copied()
                .unwrap_or_default(),
        )
    }

    fn cuGraphKernelNodeSetAttribute(
        node: Handle,
        which: u32,
        value: In<AttributeValue>,
    ) -> Result {
        let mut attributes = invocation(node)?.attributes.clone();
        attributes.insert(which, value.get()?);
        set_attributes(node, attributes)
    }

    fn cuGraphKernelNodeCopyAttributes(to: Handle, from: Handle) -> Result {
        set_attributes(to, invocation(from)?.attributes.clone())
    }
);
