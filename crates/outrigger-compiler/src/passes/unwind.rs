//! Makes a fault leave the item by ordinary returns, since a device can neither unwind nor survive a trap.
//!
//! Each item has a context: a private [`Record`], the [`Exit`] that is in flight, the end of its stack, and the addresses of the statics. A
//! fault fills it in and goes to its [landing pad](landing_pads) or returns, and each caller that may have met one
//! looks and does the same. The variant then copies the record to the launch's. Only the functions that need the
//! context get it, and where all is inlined it melts into registers.

use std::collections::HashSet;
use std::mem::offset_of;

use outrigger_abi::fault::{MAX_VALUES, Record};
use outrigger_abi::kernel::Parameter;
use outrigger_llvm::{Block, Builder, Module, On, Opcode, Ordering, Predicate, Value};

use super::landing_pads::{self, InFlight};
use crate::analysis::calls::{is_address_taken, is_indirect};
use crate::ir::edit;
use crate::ir::markers::{Marker, ThreadLoop};
use crate::ir::names::{self, Exit, Known};
use crate::report::Error;

const CODE: u64 = offset_of!(Record, code) as u64;
const ITEM: u64 = offset_of!(Record, item) as u64;
const VALUES: u64 = offset_of!(Record, values) as u64;
const IN_FLIGHT: u64 = size_of::<Record>() as u64;
const STACK_END: u64 = IN_FLIGHT + 4;
const STATICS: u64 = IN_FLIGHT + 8;

/// Leaves each variant as `i1 (parameters.., ptr record, i64 x, i64 y, i64 z)`, which says whether the item faulted.
pub fn lower(module: &Module, variants: usize, parameters: &[Parameter]) -> Result<(), Error> {
    let statics = parameters
        .iter()
        .rev()
        .take_while(|parameter| parameter.is_ambient())
        .count();
    // The body of a thread loop reports its faults as a variant does.
    let bodies = ThreadLoop::all(module)
        .into_iter()
        .map(|threads| threads.body.name());
    let variants: Vec<String> = (0..variants).map(names::variant).chain(bodies).collect();
    let (needy, through_pointers) = needing_context(module);
    let mut changed = HashSet::new();
    for function in module
        .functions()
        .into_iter()
        .filter(|function| needy.contains(function) && !variants.contains(&function.name()))
    {
        let (signature, count) = (function.contents_type(), function.parameters().len());
        let signature = signature
            .result()
            .function(&[signature.parameters(), vec![module.context().pointer()]].concat());
        changed.insert(edit::change_signature(
            module,
            function,
            signature,
            &(0..count).map(Some).chain([None]).collect::<Vec<_>>(),
        ));
    }
    let takes_context = |call: Value| {
        call.callee()
            .is_some_and(|callee| changed.contains(&callee))
            || (through_pointers && is_indirect(call))
    };

    for function in module.functions() {
        let (function, context, exit) = if variants.contains(&function.name()) {
            open_variant(module, function, statics)
        } else if changed.contains(&function) {
            let context = *function.parameters().last().expect("it has the context");
            (function, context, landing_pads::add_exit(function))
        } else if function.personality().is_some() {
            // Nothing that it calls can fault, which LLVM cannot tell of a call through a pointer.
            (
                function,
                new_context(module, function, 0),
                landing_pads::add_exit(function),
            )
        } else {
            continue;
        };
        lower_landing_pads(module, function, context, exit, &takes_context);
        thread_context(module, function, context, &takes_context);
    }
    let definitions = module
        .functions()
        .into_iter()
        .filter(|function| !function.is_declaration());
    definitions.for_each(landing_pads::finish);
    edit::simplify(module)
}

/// The functions that need the context, and whether calls through pointers must pass it.
fn needing_context<'c>(module: &Module<'c>) -> (HashSet<Value<'c>>, bool) {
    let markers = [names::FAULT, names::TERMINATE, names::STATIC_ADDRESS]
        .into_iter()
        .filter_map(|name| module.global(name))
        .flat_map(Value::calls);
    let mut pending: Vec<Value> = markers
        .chain(Known::BeginItem.calls(module))
        .map(|call| call.block().function())
        .collect();
    let (mut needy, mut through_pointers) = (HashSet::new(), false);
    while let Some(function) = pending.pop() {
        if !needy.insert(function) {
            continue;
        }
        pending.extend(
            function
                .calls()
                .into_iter()
                .map(|call| call.block().function()),
        );
        if is_address_taken(function) && !std::mem::replace(&mut through_pointers, true) {
            pending.extend(
                module
                    .functions()
                    .into_iter()
                    .filter(|&other| !other.is_declaration() && is_address_taken(other)),
            );
            pending.extend(
                module
                    .instructions()
                    .into_iter()
                    .filter(|&call| is_indirect(call))
                    .map(|call| call.block().function()),
            );
        }
    }
    (needy, through_pointers)
}

/// Gives a variant its record, its result, its context, and a block that reports the context's fault.
fn open_variant<'c>(
    module: &Module<'c>,
    variant: Value<'c>,
    statics: usize,
) -> (Value<'c>, Value<'c>, Block<'c>) {
    let types = module.context();
    let (flag, code, word) = (types.integer(1), types.integer(32), types.integer(64));
    let (mut parameters, captured) = (
        variant.contents_type().parameters(),
        variant.parameters().len() - 3,
    );
    parameters.insert(captured, types.pointer());
    let old: Vec<_> = (0..captured)
        .map(Some)
        .chain([None])
        .chain((captured..captured + 3).map(Some))
        .collect();
    let variant = edit::change_signature(module, variant, flag.function(&parameters), &old);
    for end in variant
        .instructions()
        .into_iter()
        .filter(|instruction| instruction.is(Opcode::Return))
    {
        Builder::before(end).ret(Some(flag.zero()));
        end.erase();
    }

    let context = new_context(module, variant, statics);
    let (builder, parameters) = (Builder::after(context), variant.parameters());
    for (index, &address) in (0..).zip(&parameters[captured - statics..captured]) {
        builder.store(address, builder.offset(context, STATICS + 8 * index));
    }

    let [exit, claim, fill, leave] =
        ["fault", "claim", "fill", "leave"].map(|name| variant.add_block(name));
    let (builder, record) = (Builder::at_end(exit), parameters[captured]);
    // When all items fault, a load is much cheaper for the rest than a failing exchange.
    let seen = builder.load(code, builder.offset(record, CODE));
    seen.set_ordering(Some(Ordering::Relaxed));
    builder.branch_if(
        builder.compare(Predicate::Eq, seen, code.zero()),
        claim,
        leave,
    );
    builder.move_to(claim);
    let own = builder.load(code, builder.offset(context, CODE));
    builder.branch_if(
        builder.field(
            builder.compare_exchange(builder.offset(record, CODE), code.zero(), own),
            1,
        ),
        fill,
        leave,
    );
    builder.move_to(fill);
    for offset in (0..MAX_VALUES as u64)
        .map(|index| VALUES + 8 * index)
        .chain([ITEM])
    {
        builder.store(
            builder.load(word, builder.offset(context, offset)),
            builder.offset(record, offset),
        );
    }
    builder.branch(leave);
    builder.move_to(leave);
    builder.ret(Some(flag.constant(1)));
    let rethrows = !Marker::Rethrow.calls_in(variant).is_empty();
    for call in Marker::ThreadLoop.calls_in(variant) {
        let (builder, arguments) = (
            Builder::before(call),
            [call.arguments(), vec![record]].concat(),
        );
        let faulted = Marker::ThreadLoop.call(module, &builder, &arguments);
        if rethrows {
            let exit = builder.select(faulted, code.constant(Exit::Unwinding as u64), code.zero());
            builder.store(exit, builder.offset(context, IN_FLIGHT));
        } else {
            edit::leave_if(call, leave, |_| faulted);
        }
        call.erase();
    }
    (variant, context, exit)
}

fn new_context<'c>(module: &Module<'c>, function: Value<'c>, statics: usize) -> Value<'c> {
    let (types, builder) = (module.context(), Builder::at_start(function));
    let context = builder.alloca(types.integer(64).array(STATICS / 8 + statics as u64));
    for offset in [CODE, IN_FLIGHT] {
        builder.store(types.integer(32).zero(), builder.offset(context, offset));
    }
    context
}

fn lower_landing_pads<'c>(
    module: &Module<'c>,
    function: Value<'c>,
    context: Value<'c>,
    exit: Block<'c>,
    takes_context: &impl Fn(Value<'c>) -> bool,
) {
    let ty = module.context().integer(32);
    for pad in function
        .instructions()
        .into_iter()
        .filter(|one| one.is(Opcode::LandingPad))
    {
        let (next, past) = (
            pad.next().expect("it ends no block"),
            function.add_block("past"),
        );
        Builder::at_end(past).resume(pad);
        let at_once = ty.constant(Exit::AtOnce as u64);
        edit::leave_if(next, past, |builder| {
            builder.compare(Predicate::Eq, builder.field(pad, 1), at_once)
        });
    }
    let builder = match context.is(Opcode::Alloca) {
        true => Builder::after(context),
        false => Builder::at_start(function),
    };
    let address = builder.offset(context, IN_FLIGHT);
    landing_pads::lower(function, InFlight { address, ty }, exit, |call| {
        let is_marker = |callee: Value| callee.is_declaration() && edit::may_unwind(callee);
        takes_context(call) || call.called_function().is_some_and(is_marker)
    });
}

/// Lowers the markers that go by the context, and passes it on.
fn thread_context<'c>(
    module: &Module<'c>,
    function: Value<'c>,
    context: Value<'c>,
    takes_context: &impl Fn(Value<'c>) -> bool,
) {
    for call in function.instructions() {
        let Some(callee) = call.callee() else {
            continue;
        };
        let (builder, arguments) = (Builder::before(call), call.arguments());
        let store = |value, offset| builder.store(value, builder.offset(context, offset));
        if callee.name() == names::FAULT {
            let values = (0..MAX_VALUES as u64).map(|index| VALUES + 8 * index);
            let offsets = [CODE].into_iter().chain(values).chain([IN_FLIGHT]);
            for (&value, offset) in arguments.iter().zip(offsets) {
                store(value, offset);
            }
        } else if callee.name() == names::TERMINATE {
            store(
                module.context().integer(32).constant(Exit::AtOnce as u64),
                IN_FLIGHT,
            );
        } else if callee.name() == names::STATIC_ADDRESS {
            let slot = builder.index(call.ty(), builder.offset(context, STATICS), arguments[0]);
            call.replace_uses(builder.load(call.ty(), slot));
        } else if callee.name() == names::STACK_END {
            call.replace_uses(builder.offset(context, STACK_END));
        } else if callee.is_global() && Known::of(callee) == Some(Known::BeginItem) {
            store(arguments[0], ITEM);
        } else if takes_context(call) {
            let signature = call
                .ty()
                .function(&[call.called_type().parameters(), vec![context.ty()]].concat());
            let new = builder.call_as(signature, callee, &[&arguments[..], &[context]].concat());
            (0..arguments.len())
                .map(On::Parameter)
                .for_each(|place| edit::copy_attributes((call, place), (new, place)));
            call.replace_uses(new);
        } else if Marker::of(call) != Some(Marker::Rethrow) {
            continue;
        }
        call.erase();
    }
}
