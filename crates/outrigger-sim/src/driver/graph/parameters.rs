//! From the structs that describe a node to the node.

use std::sync::Arc;

use super::memory::{Condition, Reservation};
use super::{Choice, Node, clone, create, kind, with_graph};
use crate::driver::Result;
use crate::driver::copy::{Copy3D, Transfer};
use crate::driver::ffi::{In, Out, invalid};
use crate::driver::fill::{Fill, Pattern};
use crate::driver::handles::{self, Handle};
use crate::driver::launch::{Arguments, Invocation, Shape, refuse};
use crate::driver::pool::Properties;
use crate::driver::stream::Attributes;
use crate::driver::work::{HostCall, Work};
use crate::memory::Kind;

const MAX_BODIES: u32 = 1 << 16;

/// The first version of `CUDA_KERNEL_NODE_PARAMS`.
#[repr(C)]
pub struct OldKernel {
    pub function: Handle,
    pub shape: Shape,
    pub arguments: Arguments,
}

/// The later ones.
#[repr(C)]
pub struct Kernel {
    pub old: OldKernel,
    /// It counts if the function is null.
    pub kernel: Handle,
    pub context: Handle,
}

/// `CUDA_MEM_ALLOC_NODE_PARAMS`
#[repr(C)]
pub struct Allocate {
    pub properties: Properties,
    pub access: [usize; 2],
    pub size: u64,
    /// A result.
    pub address: u64,
}

/// `CUDA_MEMCPY_NODE_PARAMS`
#[repr(C)]
struct Copy {
    flags_and_context: [u64; 2],
    description: Copy3D,
}

/// `CUDA_CONDITIONAL_NODE_PARAMS`
#[repr(C)]
struct Conditional {
    handle: Handle,
    choice: u32,
    count: u32,
    /// A result.
    bodies: In<Handle>,
}

/// `CUgraphNodeParams`, of which this is only the part before the union.
#[repr(C)]
pub struct Any {
    pub kind: u32,
    reserved: [u32; 3],
}

pub fn old_kernel(parameters: &OldKernel) -> Result<Node> {
    let invocation = Invocation::new(
        parameters.function,
        parameters.shape,
        &parameters.arguments,
        Attributes::new(),
    )?;
    Ok(Node::Work(Work::Kernel(Arc::new(invocation))))
}

pub fn kernel(
    Kernel {
        mut old, kernel, ..
    }: Kernel,
) -> Result<Node> {
    if old.function == 0 {
        old.function = kernel;
    }
    old_kernel(&old)
}

pub fn copy(description: Copy3D) -> Result<Node> {
    Ok(Node::Work(Work::Copy(Arc::new(Transfer::new(
        description,
    )?))))
}

pub fn fill(pattern: Pattern) -> Result<Node> {
    Ok(Node::Work(Work::Fill(Arc::new(Fill::new(pattern)?))))
}

pub fn host(call: HostCall) -> Result<Node> {
    match call.function {
        Some(_) => Ok(Node::Work(Work::Host(call))),
        None => invalid("the function is null"),
    }
}

pub fn child(graph: Handle) -> Result<Node> {
    clone(graph, 1).map(Node::Child)
}

pub fn record(event: Handle) -> Result<Node> {
    Ok(Node::Record(event, handles::get(event)?))
}

pub fn wait(event: Handle) -> Result<Node> {
    Ok(Node::Wait(event, handles::get(event)?))
}

pub fn allocate(parameters: &Out<Allocate>) -> Result<Node> {
    let asked = parameters.get()?;
    if asked.size == 0 {
        return invalid("the size is 0");
    }
    let reservation = Reservation::new(Kind::Device, asked.size)?;
    parameters.put(Allocate {
        address: reservation.allocation.base,
        ..asked
    })?;
    Ok(Node::Work(Work::Allocate(reservation)))
}

pub fn free(address: u64) -> Result<Node> {
    Ok(Node::Work(Work::Free(
        Reservation::find(address)?.allocation.clone(),
    )))
}

fn conditional(parameters: &Out<Conditional>) -> Result<Node> {
    let asked = parameters.get()?;
    let choice = match (asked.choice, asked.count) {
        (0, 1 | 2) => Choice::If,
        (1, 1) => Choice::While,
        (2, 1..=MAX_BODIES) => Choice::Switch,
        _ => {
            return invalid(format!(
                "an if has 1 or 2 bodies, a while 1, and a switch up to {MAX_BODIES}"
            ));
        }
    };
    let condition = Condition::find(asked.handle)?;
    let bodies = Vec::from_iter((0..asked.count).map(|_| create()));
    for &body in &bodies {
        with_graph(body, |body| {
            body.is_inner = true;
            Ok(())
        })?;
    }
    parameters.put(Conditional {
        bodies: In::of(&bodies),
        ..asked
    })?;
    Ok(Node::Conditional(condition, choice, bodies))
}

pub fn any(parameters: &Out<Any>) -> Result<Node> {
    let kind = parameters.get()?.kind;
    // SAFETY: the union follows, and the kind says which of its members it holds.
    unsafe {
        let union = parameters.at(1);
        match kind {
            kind::KERNEL => kernel(union.cast().get()?),
            kind::COPY => copy(union.cast::<Copy>().get()?.description),
            kind::FILL => fill(union.cast().get()?),
            kind::HOST => host(union.cast().get()?),
            kind::CHILD => child(union.cast().get()?),
            kind::EMPTY => Ok(Node::Empty),
            kind::WAIT => wait(union.cast().get()?),
            kind::RECORD => record(union.cast().get()?),
            kind::ALLOCATE => allocate(&union.cast()),
            kind::FREE => free(union.cast().get()?),
            kind::CONDITIONAL => conditional(&union.cast()),
            8 | 9 | 12 => Err(refuse(
                "the simulator lacks nodes for semaphores and batches of memory operations; test this graph on a card".into(),
            )),
            _ => invalid(format!("there is no type of node {kind}")),
        }
    }
}
