//! Instantiating a graph, and changing and launching the result.

use std::collections::HashMap;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use super::memory::Reservation;
use super::nodes::{discard, successor};
use super::parameters::{self, Any, Kernel, OldKernel};
use super::plan::{Flight, Plan, Step};
use super::{Node, kind};
use crate::driver::Result;
use crate::driver::copy::Copy3D;
use crate::driver::event::Point;
use crate::driver::ffi::{In, Out, invalid};
use crate::driver::fill::Pattern;
use crate::driver::handles::{self, Handle};
use crate::driver::launch::refuse;
use crate::driver::stream::Stream;
use crate::driver::work::{HostCall, Time, Work};
use crate::lock;
use crate::profile::{self, Tally};
use crate::status::Status;

/// `CUgraphInstantiate_flags`
const FREE_ON_LAUNCH: u64 = 1;
const UPLOAD: u64 = 2;
const DEVICE_LAUNCH: u64 = 4;

struct Exec {
    /// Launches keep the one that they started with.
    plan: Arc<Plan>,
    flags: u64,
    /// Each launch follows the last, in whichever stream.
    last: Option<Point>,
}

/// `CUDA_GRAPH_INSTANTIATE_PARAMS`
#[repr(C)]
struct Instantiation {
    flags: u64,
    upload_stream: Handle,
    error_node: Handle,
    result: u32,
}

/// `CUgraphExecUpdateResultInfo`
#[derive(Default)]
#[repr(C)]
struct Verdict {
    result: u32,
    node: Handle,
    from_node: Handle,
}

fn with_exec<T>(exec: Handle, action: impl FnOnce(&mut Exec) -> Result<T>) -> Result<T> {
    let exec = handles::get::<Mutex<Exec>>(exec)
        .or_else(|_| invalid("there is no such executable graph"))?;
    action(&mut lock(&exec))
}

fn with_step<T>(
    exec: Handle,
    node: Handle,
    action: impl FnOnce(&mut Step) -> Result<T>,
) -> Result<T> {
    with_exec(exec, |exec| {
        match Arc::make_mut(&mut exec.plan).find(node) {
            Some(step) => action(step),
            None => invalid("the node was not in the graph when that was instantiated"),
        }
    })
}

fn instantiate(result: &Out<Handle>, graph: Handle, flags: u64) -> Result {
    if flags & DEVICE_LAUNCH != 0 {
        return Err(refuse(
            "the simulator's kernels cannot launch graphs; launch this one from the host".into(),
        ));
    }
    result.put(0)?;
    let exec = Exec {
        plan: Arc::new(Plan::new(graph, 0)?),
        flags: flags & !UPLOAD,
        last: None,
    };
    result.put(handles::insert(handles::fresh(), 0, Mutex::new(exec)))
}

fn set(exec: Handle, node: Handle, new: Node) -> Result {
    let planned = new.map(|&inner| Plan::new(inner, 1));
    discard(&new);
    let mut planned = planned?;
    with_step(exec, node, |step| {
        for (old, new) in step.node.inner().iter().zip(planned.inner_mut()) {
            inherit(old, new).or_else(|_| invalid("the new graph has another shape"))?;
        }
        step.node = successor(&step.node, planned)?;
        Ok(())
    })
}

/// Has the steps of a new plan answer to the nodes of the old one, if the two have one shape.
fn inherit(old: &Plan, new: &mut Plan) -> std::result::Result<(), Verdict> {
    const TOPOLOGY_CHANGED: u32 = 2;
    const TYPE_CHANGED: u32 = 3;
    if old.steps.len() != new.steps.len() {
        return Err(Verdict {
            result: TOPOLOGY_CHANGED,
            ..Verdict::default()
        });
    }
    for (old, new) in old.steps.iter().zip(&mut new.steps) {
        let refusal = |result| {
            Err(Verdict {
                result,
                node: new.origin,
                from_node: 0,
            })
        };
        if old.earlier != new.earlier || old.node.inner().len() != new.node.inner().len() {
            return refusal(TOPOLOGY_CHANGED);
        }
        if old.node.kind() != new.node.kind() {
            return refusal(TYPE_CHANGED);
        }
        (new.origin, new.is_enabled) = (old.origin, old.is_enabled);
        old.node
            .inner()
            .iter()
            .zip(new.node.inner_mut())
            .try_for_each(|(old, new)| inherit(old, new))?;
    }
    Ok(())
}

fn update(exec: Handle, graph: Handle, tell: impl FnOnce(Verdict)) -> Result {
    let mut plan = Plan::new(graph, 0)?;
    // The old plan ends outside the lock, since it may hold the program's own destructors.
    let _old = with_exec(exec, |exec| {
        let verdict = inherit(&exec.plan, &mut plan).err();
        let outcome = match verdict {
            None => Ok(std::mem::replace(&mut exec.plan, Arc::new(plan))),
            Some(_) => Err(Status::GRAPH_EXEC_UPDATE_FAILURE.into()),
        };
        tell(verdict.unwrap_or_default());
        outcome
    })?;
    Ok(())
}

/// Notes which of its allocations a launch leaves behind. Gives those that the last launch left, to be freed first.
fn book_memory(exec: &Exec) -> Result<Vec<Work>> {
    let (mut made, mut freed) = (Vec::new(), Vec::new());
    exec.plan.visit(&mut |node| match node {
        Node::Work(Work::Allocate(reservation)) => made.push(reservation.clone()),
        Node::Work(Work::Free(allocation)) => freed.push(allocation.base),
        _ => {}
    });
    let left = made
        .iter()
        .filter(|reservation| reservation.is_outstanding.load(Relaxed));
    let frees = Vec::from_iter(left.map(|reservation| Work::Free(reservation.allocation.clone())));
    if !frees.is_empty() && exec.flags & FREE_ON_LAUNCH == 0 {
        return invalid("memory that the graph's last launch allocated has not been freed");
    }
    made.iter().for_each(|reservation| reservation.promise());
    freed
        .into_iter()
        .for_each(|address| drop(Reservation::give_up(address)));
    Ok(frees)
}

/// The whole graph follows the events that it waits for, and comes before those that it records.
fn launch(exec: &mut Exec, stream: &Stream) -> Result {
    stream.require_no_capture("launch a graph; add it as a child node")?;
    let (mut waits, mut records) = (Vec::new(), HashMap::new());
    exec.plan.visit(&mut |node| match node {
        Node::Wait(_, event) => waits.push(event.clone()),
        Node::Record(handle, event) => drop(records.insert(*handle, event.clone())),
        _ => {}
    });
    for event in waits {
        event
            .live()?
            .map(|(point, _)| point.precede(stream))
            .transpose()?;
    }
    exec.last
        .as_ref()
        .map(|last| last.precede(stream))
        .transpose()?;
    book_memory(exec)?
        .into_iter()
        .try_for_each(|free| stream.submit(free))?;
    let times = HashMap::from_iter(records.keys().map(|&event| (event, Time::default())));
    let flight = Arc::new(Flight {
        plan: exec.plan.clone(),
        times,
    });
    let schedule = stream.context.schedule.clone();
    let clock = schedule.submit(stream.line, Work::Graph(flight.clone()))?;
    let point = exec.last.insert(Point { schedule, clock });
    for (handle, event) in records {
        event.set(point.clone(), flight.times[&handle].clone());
    }
    profile::add(Tally::GraphLaunches, 1);
    Ok(())
}

api!(
    // A failure's text is printed, and not put in the buffer.
    #[also(cuGraphInstantiate)]
    fn cuGraphInstantiate_v2(
        exec: Out<Handle>,
        graph: Handle,
        error_node: Out<Handle>,
        log: Out<u8>,
        size: usize,
    ) -> Result {
        error_node.offer(0);
        log.put_text("", size);
        instantiate(&exec, graph, 0)
    }

    fn cuGraphInstantiateWithFlags(exec: Out<Handle>, graph: Handle, flags: u64) -> Result {
        instantiate(&exec, graph, flags)
    }

    fn cuGraphInstantiateWithParams(
        exec: Out<Handle>,
        graph: Handle,
        given: Out<Instantiation>,
    ) -> Result {
        let asked = given.get()?;
        let outcome = instantiate(&exec, graph, asked.flags);
        given.put(Instantiation {
            error_node: 0,
            result: outcome.is_err().into(),
            ..asked
        })?;
        outcome
    }

    fn cuGraphExecGetFlags(exec: Handle, flags: Out<u64>) -> Result {
        with_exec(exec, |exec| flags.put(exec.flags))
    }

    fn cuGraphExecDestroy(exec: Handle) -> Result {
        with_exec(exec, |_| Ok(()))?;
        handles::remove::<Mutex<Exec>>(exec).map(drop)
    }

    fn cuGraphUpload(exec: Handle, stream: Handle) -> Result {
        with_exec(exec, |_| Stream::find(stream).map(drop))
    }

    fn cuGraphLaunch(exec: Handle, stream: Handle) -> Result {
        let stream = Stream::find(stream)?;
        with_exec(exec, |exec| launch(exec, &stream))
    }

    fn cuGraphExecUpdate(
        exec: Handle,
        graph: Handle,
        node: Out<Handle>,
        result: Out<u32>,
    ) -> Result {
        update(exec, graph, |verdict| {
            node.offer(verdict.node);
            result.offer(verdict.result);
        })
    }

    fn cuGraphExecUpdate_v2(exec: Handle, graph: Handle, result: Out<Verdict>) -> Result {
        update(exec, graph, |verdict| result.offer(verdict))
    }

    fn cuGraphNodeSetEnabled(exec: Handle, node: Handle, is_enabled: u32) -> Result {
        with_step(exec, node, |step| {
            if step.node.kind() > kind::FILL {
                return invalid("only a kernel, a copy or a memset can be disabled");
            }
            step.is_enabled = is_enabled != 0;
            Ok(())
        })
    }

    fn cuGraphNodeGetEnabled(exec: Handle, node: Handle, is_enabled: Out<u32>) -> Result {
        with_step(exec, node, |step| is_enabled.put(step.is_enabled.into()))
    }

    fn cuGraphExecKernelNodeSetParams(exec: Handle, node: Handle, given: In<OldKernel>) -> Result {
        set(exec, node, parameters::old_kernel(&given.get()?)?)
    }

    fn cuGraphExecKernelNodeSetParams_v2(exec: Handle, node: Handle, given: In<Kernel>) -> Result {
        set(exec, node, parameters::kernel(given.get()?)?)
    }

    fn cuGraphExecMemcpyNodeSetParams(exec: Handle, node: Handle, given: In<Copy3D>) -> Result {
        set(exec, node, parameters::copy(given.get()?)?)
    }

    fn cuGraphExecMemsetNodeSetParams(exec: Handle, node: Handle, given: In<Pattern>) -> Result {
        set(exec, node, parameters::fill(given.get()?)?)
    }

    fn cuGraphExecHostNodeSetParams(exec: Handle, node: Handle, given: In<HostCall>) -> Result {
        set(exec, node, parameters::host(given.get()?)?)
    }

    fn cuGraphExecEventRecordNodeSetEvent(exec: Handle, node: Handle, event: Handle) -> Result {
        set(exec, node, parameters::record(event)?)
    }

    fn cuGraphExecEventWaitNodeSetEvent(exec: Handle, node: Handle, event: Handle) -> Result {
        set(exec, node, parameters::wait(event)?)
    }

    fn cuGraphExecChildGraphNodeSetParams(exec: Handle, node: Handle, child: Handle) -> Result {
        set(exec, node, parameters::child(child)?)
    }

    fn cuGraphExecNodeSetParams(exec: Handle, node: Handle, given: Out<Any>) -> Result {
        set(exec, node, parameters::any(&given)?)
    }
);
