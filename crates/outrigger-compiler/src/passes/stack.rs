//! Makes recursion fault before it overflows a GPU's stack, which would cost the device its context and all its buffers.
//!
//! An item notes where its room ends, and one function of each cycle of calls compares that with the stack pointer.
//! The driver reserves the room, and a margin for the frames that lie between two such checks.
//!
//! It does so for each thread that the card can hold, which comes to gigabytes. So where calls through pointers make no
//! cycle, they become direct calls, and nothing is reserved.

use std::collections::{HashMap, HashSet};

use outrigger_abi::fault::Faults;
use outrigger_llvm::{Builder, Module, Opcode, Predicate, Type, Value, memory};

use super::{dispatch, panics};
use crate::analysis::calls::{callees, is_address_taken, is_indirect};
use crate::analysis::flow::postorder;
use crate::ir::edit::first_step;
use crate::ir::markers::ThreadLoop;
use crate::ir::{bind, edit, names};

/// For the heap and the RPC client, which are linked in later.
const LIBRARY_FRAMES: u64 = 1024;

/// Comes before `unwind`, and gives the margin in bytes. That is 0 if the driver's compiler can tell the stack's size.
pub fn guard<'c>(module: &Module<'c>, variants: usize, faults: &mut Faults) -> u64 {
    let variants = (0..variants).filter_map(|index| module.global(&names::variant(index)));
    let graph = Graph::of(module, variants.collect());
    if graph.guarded.is_empty() {
        graph.make_direct(module);
        return 0;
    }

    let margin = graph.margin(module);
    let (types, half) = (module.context(), module.context().integer(32));
    let ask = |builder: &Builder<'c>, name, ty: Type<'c>| {
        let pure = [("memory", memory::NONE), ("willreturn", 0)];
        builder.call(edit::declare(module, name, ty.function(&[]), &pure), &[])
    };
    let bodies = ThreadLoop::all(module).into_iter().map(|one| one.body);
    for item in graph.roots.iter().copied().chain(bodies) {
        let builder = Builder::before(first_step(item));
        let [pointer, room] =
            [names::STACK_POINTER, names::STACK_ROOM].map(|name| ask(&builder, name, half));
        let end = builder.binary(Opcode::Add, pointer, room);
        builder.store(end, ask(&builder, names::STACK_END, types.pointer()));
    }
    for &function in &graph.guarded {
        let step = first_step(function);
        let builder = Builder::before(step);
        let end = builder.load(half, ask(&builder, names::STACK_END, types.pointer()));
        let left = builder.binary(Opcode::Sub, end, ask(&builder, names::STACK_POINTER, half));
        let has_room = builder.compare(Predicate::Sge, left, half.zero());
        let text = format!(
            "the stack has overflowed in `{}`; if the recursion has an end, set OUTRIGGER_STACK to more bytes, such as 64K",
            names::path(&function.name())
        );
        panics::require(module, has_room, step, &text, faults);
    }
    margin
}

struct Graph<'c> {
    roots: Vec<Value<'c>>,
    callees: HashMap<Value<'c>, Vec<Value<'c>>>,
    /// Each function comes after those that it calls, but for the guarded ones.
    order: Vec<Value<'c>>,
    guarded: Vec<Value<'c>>,
}

impl<'c> Graph<'c> {
    fn of(module: &Module<'c>, roots: Vec<Value<'c>>) -> Self {
        let mut defined = module.functions();
        defined.retain(|function| !function.is_declaration());
        let taken = Vec::from_iter(defined.iter().copied().filter(|&one| is_address_taken(one)));
        let reached_from = |function: Value<'c>| {
            let mut reached = callees(function);
            for call in function.instructions() {
                reached.extend(ThreadLoop::of(call).map(|threads| threads.body));
                if is_indirect(call) {
                    let fits = |one: &&Value| one.contents_type() == call.called_type();
                    reached.extend(taken.iter().filter(fits));
                }
            }
            (function, reached)
        };
        let callees: HashMap<_, _> = defined.iter().copied().map(reached_from).collect();
        let order = postorder(None, |caller| {
            let called = caller.map_or(&roots, |caller| &callees[&caller]);
            called.iter().copied().map(Some).collect()
        });
        let order: Vec<Value> = order.into_iter().flatten().collect();

        let (mut earlier, mut guarded) = (HashSet::new(), HashSet::<Value>::new());
        for function in &order {
            guarded.extend(
                callees[function]
                    .iter()
                    .filter(|one| !earlier.contains(one)),
            );
            earlier.insert(function);
        }
        let guarded = order.iter().copied().filter(|one| guarded.contains(one));
        Graph {
            guarded: guarded.collect(),
            roots,
            callees,
            order,
        }
    }

    /// Leaves no call through a pointer, and no code in the functions that only have an address.
    fn make_direct(&self, module: &Module<'c>) {
        let reached = HashSet::<_>::from_iter(&self.order);
        let mut idle = module.functions();
        idle.retain(|one| {
            !one.is_declaration() && !reached.contains(one) && is_address_taken(*one)
        });
        for function in idle {
            let empty =
                edit::new_function(module, "outrigger.never_called", function.contents_type());
            bind::define(empty, |builder| builder.unreachable());
            function.replace(empty);
        }
        if dispatch::make_direct(module) {
            edit::let_all_unwind(module);
        }
    }

    /// The most that is taken up to the first check, and then from one check to the next.
    fn margin(&self, module: &Module) -> u64 {
        let frames = self.order.iter().map(|&one| (one, frame(module, one)));
        let (frames, mut deepest): (HashMap<_, _>, _) = (frames.collect(), HashMap::new());
        for function in &self.order {
            let below =
                self.callees[function]
                    .iter()
                    .map(|callee| match self.guarded.contains(callee) {
                        true => frames[callee],
                        false => deepest[callee],
                    });
            let depth = frames[function] + below.max().unwrap_or(0);
            deepest.insert(*function, depth);
        }
        let most = |starts: &[Value]| starts.iter().map(|start| deepest[start]).max();
        most(&self.roots).unwrap_or(0) + most(&self.guarded).unwrap_or(0) + LIBRARY_FRAMES
    }
}

/// A function's locals, and an allowance for the registers that the card's compiler saves and spills.
fn frame(module: &Module, function: Value) -> u64 {
    let instructions = function.instructions();
    let locals = instructions.iter().filter(|one| one.is(Opcode::Alloca));
    let bytes = locals.map(|local| {
        let count = local.operand(0).as_unsigned().unwrap_or(1);
        count * module.size_of(local.allocated_type()) + u64::from(local.alignment())
    });
    bytes.sum::<u64>() + 32 + (4 * instructions.len() as u64).min(768)
}
