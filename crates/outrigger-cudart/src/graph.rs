//! Graphs. Only the descriptions of kernels and of copies differ from the driver's.

use crate::call::{Pointer, Result, Word};
use crate::copy::{Copy3D, DriverCopy};
use crate::registry::{kernel, key_of};

/// The driver's nodes belong to no context, so it reads none.
const NO_CONTEXT: Word = 0;

/// `cudaGraphNodeType`
const KERNEL: u32 = 0;
const COPY: u32 = 1;

/// `cudaKernelNodeParams`. With a handle for its function, it is the first `CUDA_KERNEL_NODE_PARAMS`.
#[derive(Clone, Copy)]
#[repr(C)]
struct Kernel {
    function: Word,
    rest: [Word; 6],
}

/// `cudaGraphNodeParams` or `CUgraphNodeParams`, with one member of the union.
#[repr(C)]
struct Any<T> {
    kind: u32,
    reserved: [u32; 3],
    member: T,
}

/// `cudaMemcpyNodeParams` or `CUDA_MEMCPY_NODE_PARAMS`
#[repr(C)]
struct CopyNode<T> {
    flags: [u32; 4],
    copy: T,
}

fn for_driver(given: Kernel) -> Result<Kernel> {
    Ok(Kernel {
        function: kernel(given.function)?,
        ..given
    })
}

/// Passes on a description of any node. Those that have results go as they are.
fn with_any(given: Pointer<Any<()>>, driver: impl FnOnce(Word) -> Result) -> Result {
    let Any { kind, reserved, .. } = given.get()?;
    // SAFETY: the kind says which member the union holds, and `Pointer` is an address.
    unsafe {
        match kind {
            KERNEL => {
                let Kernel { function, rest } =
                    for_driver(given.cast::<Any<Kernel>>().get()?.member)?;
                // The driver's has two more handles, which may be null.
                let mut member = [function, 0, 0, 0, 0, 0, 0, 0, 0];
                member[1..=rest.len()].copy_from_slice(&rest);
                driver(&Any {
                    kind,
                    reserved,
                    member,
                } as *const _ as Word)
            }
            COPY => {
                let CopyNode { flags, copy } = given.cast::<Any<CopyNode<Copy3D>>>().get()?.member;
                let member = CopyNode {
                    flags,
                    copy: copy.for_driver()?,
                };
                driver(&Any {
                    kind,
                    reserved,
                    member,
                } as *const _ as Word)
            }
            _ => driver(std::mem::transmute::<Pointer<Any<()>>, Word>(given)),
        }
    }
}

fn add_copy([node, graph, after, count]: [Word; 4], copy: &Copy3D) -> Result {
    cu!(cuGraphAddMemcpyNode(
        node,
        graph,
        after,
        count,
        &copy.for_driver()?,
        NO_CONTEXT
    ))
}

fn set_copy(node: Word, copy: &Copy3D) -> Result {
    cu!(cuGraphMemcpyNodeSetParams(node, &copy.for_driver()?))
}

fn update_copy(exec: Word, node: Word, copy: &Copy3D) -> Result {
    cu!(cuGraphExecMemcpyNodeSetParams(
        exec,
        node,
        &copy.for_driver()?,
        NO_CONTEXT
    ))
}

forward! {
    cudaGraphCreate => cuGraphCreate(graph, flags);
    cudaGraphDestroy => cuGraphDestroy(graph);
    cudaGraphClone => cuGraphClone(copy, graph);
    cudaGraphDebugDotPrint => cuGraphDebugDotPrint(graph, path, flags);
    cudaGraphNodeFindInClone => cuGraphNodeFindInClone(found, node, copy);
    cudaGraphNodeGetType => cuGraphNodeGetType(node, kind);
    cudaGraphDestroyNode => cuGraphDestroyNode(node);
    cudaGraphGetNodes => cuGraphGetNodes(graph, nodes, count);
    cudaGraphGetRootNodes => cuGraphGetRootNodes(graph, nodes, count);

    cudaGraphAddEmptyNode => cuGraphAddEmptyNode(node, graph, after, count);
    cudaGraphAddHostNode => cuGraphAddHostNode(node, graph, after, count, call);
    cudaGraphAddChildGraphNode => cuGraphAddChildGraphNode(node, graph, after, count, child);
    cudaGraphAddEventRecordNode => cuGraphAddEventRecordNode(node, graph, after, count, event);
    cudaGraphAddEventWaitNode => cuGraphAddEventWaitNode(node, graph, after, count, event);
    cudaGraphAddMemAllocNode => cuGraphAddMemAllocNode(node, graph, after, count, given);
    cudaGraphAddMemFreeNode => cuGraphAddMemFreeNode(node, graph, after, count, address);

    cudaGraphHostNodeGetParams => cuGraphHostNodeGetParams(node, call);
    cudaGraphHostNodeSetParams => cuGraphHostNodeSetParams(node, call);
    cudaGraphMemsetNodeGetParams => cuGraphMemsetNodeGetParams(node, pattern);
    cudaGraphMemsetNodeSetParams => cuGraphMemsetNodeSetParams(node, pattern);
    cudaGraphChildGraphNodeGetGraph => cuGraphChildGraphNodeGetGraph(node, graph);
    cudaGraphEventRecordNodeGetEvent => cuGraphEventRecordNodeGetEvent(node, event);
    cudaGraphEventRecordNodeSetEvent => cuGraphEventRecordNodeSetEvent(node, event);
    cudaGraphEventWaitNodeGetEvent => cuGraphEventWaitNodeGetEvent(node, event);
    cudaGraphEventWaitNodeSetEvent => cuGraphEventWaitNodeSetEvent(node, event);
    cudaGraphMemAllocNodeGetParams => cuGraphMemAllocNodeGetParams(node, result);
    cudaGraphMemFreeNodeGetParams => cuGraphMemFreeNodeGetParams(node, address);
    cudaGraphKernelNodeGetAttribute => cuGraphKernelNodeGetAttribute(node, which, value);
    cudaGraphKernelNodeSetAttribute => cuGraphKernelNodeSetAttribute(node, which, value);
    cudaGraphKernelNodeCopyAttributes => cuGraphKernelNodeCopyAttributes(to, from);

    cudaGraphInstantiateWithFlags => cuGraphInstantiateWithFlags(exec, graph, flags);
    cudaGraphInstantiateWithParams => cuGraphInstantiateWithParams(exec, graph, given);
    cudaGraphExecGetFlags => cuGraphExecGetFlags(exec, flags);
    cudaGraphExecDestroy => cuGraphExecDestroy(exec);
    cudaGraphUpload => cuGraphUpload(exec, stream);
    cudaGraphLaunch => cuGraphLaunch(exec, stream);
    cudaGraphExecHostNodeSetParams => cuGraphExecHostNodeSetParams(exec, node, call);
    cudaGraphExecChildGraphNodeSetParams => cuGraphExecChildGraphNodeSetParams(exec, node, child);
    cudaGraphExecEventRecordNodeSetEvent => cuGraphExecEventRecordNodeSetEvent(exec, node, event);
    cudaGraphExecEventWaitNodeSetEvent => cuGraphExecEventWaitNodeSetEvent(exec, node, event);
    cudaGraphNodeSetEnabled => cuGraphNodeSetEnabled(exec, node, is_enabled);
    cudaGraphNodeGetEnabled => cuGraphNodeGetEnabled(exec, node, is_enabled);

    cudaGraphRetainUserObject => cuGraphRetainUserObject(graph, object, count, flags);
    cudaGraphReleaseUserObject => cuGraphReleaseUserObject(graph, object, count);
    cudaUserObjectCreate => cuUserObjectCreate(object, data, destroy, count, flags);
    cudaUserObjectRetain => cuUserObjectRetain(object, count);
    cudaUserObjectRelease => cuUserObjectRelease(object, count);

    cudaGraphInstantiate => cuGraphInstantiateWithFlags(exec, graph, flags);
    cudaGraphExecUpdate => cuGraphExecUpdate_v2(exec, graph, result);
    cudaDeviceGraphMemTrim => cuDeviceGraphMemTrim(device);

    // CUDA 13 has given these the data of edges.
    cudaGraphGetEdges[cuda_12] => cuGraphGetEdges(graph, from, to, count);
    cudaGraphGetEdges_v2 | cudaGraphGetEdges[not(cuda_12)]
        => cuGraphGetEdges_v2(graph, from, to, data, count);
    cudaGraphAddDependencies[cuda_12] => cuGraphAddDependencies(graph, from, to, count);
    cudaGraphAddDependencies_v2 | cudaGraphAddDependencies[not(cuda_12)]
        => cuGraphAddDependencies_v2(graph, from, to, data, count);
    cudaGraphRemoveDependencies[cuda_12] => cuGraphRemoveDependencies(graph, from, to, count);
    cudaGraphRemoveDependencies_v2 | cudaGraphRemoveDependencies[not(cuda_12)]
        => cuGraphRemoveDependencies_v2(graph, from, to, data, count);
    cudaGraphNodeGetDependencies[cuda_12] => cuGraphNodeGetDependencies(node, nodes, count);
    cudaGraphNodeGetDependencies_v2 | cudaGraphNodeGetDependencies[not(cuda_12)]
        => cuGraphNodeGetDependencies_v2(node, nodes, data, count);
    cudaGraphNodeGetDependentNodes[cuda_12] => cuGraphNodeGetDependentNodes(node, nodes, count);
    cudaGraphNodeGetDependentNodes_v2 | cudaGraphNodeGetDependentNodes[not(cuda_12)]
        => cuGraphNodeGetDependentNodes_v2(node, nodes, data, count);
}

api! {
    fn cudaGraphAddKernelNode(node: Word, graph: Word, after: Word, count: usize, given: Pointer<Kernel>) {
        cu!(cuGraphAddKernelNode(node, graph, after, count, &for_driver(given.get()?)?))
    }

    fn cudaGraphKernelNodeSetParams(node: Word, given: Pointer<Kernel>) {
        cu!(cuGraphKernelNodeSetParams(node, &for_driver(given.get()?)?))
    }

    fn cudaGraphExecKernelNodeSetParams(exec: Word, node: Word, given: Pointer<Kernel>) {
        cu!(cuGraphExecKernelNodeSetParams(exec, node, &for_driver(given.get()?)?))
    }

    fn cudaGraphKernelNodeGetParams(node: Word, result: Pointer<Kernel>) {
        cu!(cuGraphKernelNodeGetParams(node, result))?;
        let found = result.get()?;
        result.put(Kernel { function: key_of(found.function), ..found })
    }

    fn cudaGraphAddMemsetNode(node: Word, graph: Word, after: Word, count: usize, pattern: Word) {
        cu!(cuGraphAddMemsetNode(node, graph, after, count, pattern, NO_CONTEXT))
    }

    fn cudaGraphExecMemsetNodeSetParams(exec: Word, node: Word, pattern: Word) {
        cu!(cuGraphExecMemsetNodeSetParams(exec, node, pattern, NO_CONTEXT))
    }

    fn cudaGraphConditionalHandleCreate(handle: Word, graph: Word, default: u32, flags: u32) {
        cu!(cuGraphConditionalHandleCreate(handle, graph, NO_CONTEXT, default, flags))
    }

    fn cudaGraphAddNode[cuda_12](node: Word, graph: Word, after: Word, count: usize, given: Pointer<Any<()>>) {
        with_any(given, |given| cu!(cuGraphAddNode(node, graph, after, count, given)))
    }

    fn cudaGraphAddNode_v2 | cudaGraphAddNode[not(cuda_12)](
        node: Word, graph: Word, after: Word, data: Word, count: usize, given: Pointer<Any<()>>,
    ) {
        with_any(given, |given| cu!(cuGraphAddNode_v2(node, graph, after, data, count, given)))
    }

    fn cudaGraphNodeSetParams(node: Word, given: Pointer<Any<()>>) {
        with_any(given, |given| cu!(cuGraphNodeSetParams(node, given)))
    }

    fn cudaGraphExecNodeSetParams(exec: Word, node: Word, given: Pointer<Any<()>>) {
        with_any(given, |given| cu!(cuGraphExecNodeSetParams(exec, node, given)))
    }

    fn cudaGraphMemcpyNodeGetParams(node: Word, result: Pointer<Copy3D>) {
        let mut found = DriverCopy::default();
        cu!(cuGraphMemcpyNodeGetParams(node, &raw mut found))?;
        result.put(Copy3D::of_driver(&found))
    }

    fn cudaGraphAddMemcpyNode(node: Word, graph: Word, after: Word, count: usize, copy: Pointer<Copy3D>) {
        add_copy([node, graph, after, count], &copy.get()?)
    }

    fn cudaGraphMemcpyNodeSetParams(node: Word, copy: Pointer<Copy3D>) {
        set_copy(node, &copy.get()?)
    }

    fn cudaGraphExecMemcpyNodeSetParams(exec: Word, node: Word, copy: Pointer<Copy3D>) {
        update_copy(exec, node, &copy.get()?)
    }

    fn cudaGraphAddMemcpyNode1D(
        node: Word, graph: Word, after: Word, count: usize, to: Word, from: Word, size: usize, kind: u32,
    ) {
        add_copy([node, graph, after, count], &Copy3D::linear(to, from, size, kind))
    }

    fn cudaGraphMemcpyNodeSetParams1D(node: Word, to: Word, from: Word, size: usize, kind: u32) {
        set_copy(node, &Copy3D::linear(to, from, size, kind))
    }

    fn cudaGraphExecMemcpyNodeSetParams1D(exec: Word, node: Word, to: Word, from: Word, size: usize, kind: u32) {
        update_copy(exec, node, &Copy3D::linear(to, from, size, kind))
    }

    fn cudaGraphAddMemcpyNodeToSymbol(
        node: Word, graph: Word, after: Word, count: usize, key: Word, from: Word, size: usize, offset: usize, kind: u32,
    ) {
        add_copy([node, graph, after, count], &Copy3D::to_symbol(key, from, size, offset, kind)?)
    }

    fn cudaGraphMemcpyNodeSetParamsToSymbol(node: Word, key: Word, from: Word, size: usize, offset: usize, kind: u32) {
        set_copy(node, &Copy3D::to_symbol(key, from, size, offset, kind)?)
    }

    fn cudaGraphExecMemcpyNodeSetParamsToSymbol(
        exec: Word, node: Word, key: Word, from: Word, size: usize, offset: usize, kind: u32,
    ) {
        update_copy(exec, node, &Copy3D::to_symbol(key, from, size, offset, kind)?)
    }

    fn cudaGraphAddMemcpyNodeFromSymbol(
        node: Word, graph: Word, after: Word, count: usize, to: Word, key: Word, size: usize, offset: usize, kind: u32,
    ) {
        add_copy([node, graph, after, count], &Copy3D::from_symbol(to, key, size, offset, kind)?)
    }

    fn cudaGraphMemcpyNodeSetParamsFromSymbol(node: Word, to: Word, key: Word, size: usize, offset: usize, kind: u32) {
        set_copy(node, &Copy3D::from_symbol(to, key, size, offset, kind)?)
    }

    fn cudaGraphExecMemcpyNodeSetParamsFromSymbol(
        exec: Word, node: Word, to: Word, key: Word, size: usize, offset: usize, kind: u32,
    ) {
        update_copy(exec, node, &Copy3D::from_symbol(to, key, size, offset, kind)?)
    }
}
