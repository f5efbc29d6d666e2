//! Turns each panic into a call of [`names::FAULT`], whose code stands for a message and a location in the manifest.
//! No formatting code is left in the kernel.

mod message;
mod ways;

use std::collections::HashMap;

use outrigger_abi::fault::{self, Faults, MAX_VALUES, Piece};
use outrigger_llvm::{Builder, Kind, Linkage, Module, Opcode, Type, Value};

use self::message::Message;
use crate::analysis::calls::{callees, is_recursive};
use crate::analysis::constant::Constant;
use crate::analysis::effects::History;
use crate::ir::edit;
use crate::ir::names::{self, Exit, Known, Wording};
use crate::report::Error;

/// Whether the arguments of `std`'s functions that panic mean what we take them for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Messages {
    Read,
    /// A panic then has its item, and its place as far as debug info tells.
    Unread,
}

pub fn lower(module: &Module, messages: Messages) -> Result<Faults, Error> {
    inline_forwarders(module)?;
    for call in Known::Terminate.calls(module) {
        edit::replace_call(call, declare(module, names::TERMINATE, &[]), &[]);
    }

    let (mut faults, history) = (Faults::default(), History::of(module));
    let panics = panics(module).into_iter();
    for ((call, wording, exit), effects) in
        Vec::from_iter(panics.map(|one| (one, history.of_panic(one.0))))
    {
        let mut arguments = ways::describe_each(call, &mut |at, arguments| {
            let mut message = Message::new(module, at);
            let location = location_of(arguments).filter(|_| messages == Messages::Read);
            match (wording, arguments) {
                (Wording::Formatted | Wording::Literal, _) if messages == Messages::Unread => {
                    message.text(names::UNREAD)
                }
                (Wording::Formatted, &[template, arguments, _, ..]) => {
                    message.formatted(template, arguments)
                }
                (Wording::Literal, &[text, length, _]) => message.literal(text, length),
                (Wording::Fixed(text), _) => message.text(text),
                _ => message.unknown(),
            }
            let (pieces, values) = message.finish();
            let is_unread = pieces == [Piece::Text(names::UNREAD.into())];
            let kind = match pieces.contains(&Piece::Gap) || is_unread {
                _ if exit != Exit::Unwinding => fault::Kind::Panic,
                true => fault::Kind::PanicInPart(effects),
                false => fault::Kind::WholePanic(effects),
            };
            let message = fault::Message { pieces, kind };
            describe(module, at, location, message, values, &mut faults)
        });
        arguments.push(leaving(module, exit));
        edit::replace_call(call, fault(module), &arguments);
    }
    if faults.messages.len().max(faults.locations.len()) >= Faults::LIMIT {
        return Err(Error::internal(format!(
            "it can panic in more than {} ways",
            Faults::LIMIT
        )));
    }
    edit::simplify(module)?;
    Ok(faults)
}

/// Has the item end with a message, just before an instruction of the item function, unless a condition holds.
pub fn require<'c>(
    module: &Module<'c>,
    holds: Value<'c>,
    before: Value<'c>,
    text: &str,
    faults: &mut Faults,
) {
    edit::let_unwind(before.block().function());
    let fails = |builder: &Builder<'c>| builder.binary(Opcode::Xor, holds, holds.ty().constant(1));
    edit::end_if(before, fails, |builder| {
        stop(module, builder, fault::Kind::Panic, text, None, faults)
    });
}

/// Has the item end where a builder is, with a message and perhaps a value, and without running its destructors.
pub fn stop<'c>(
    module: &Module<'c>,
    builder: &Builder<'c>,
    kind: fault::Kind,
    text: &str,
    value: Option<Value<'c>>,
    faults: &mut Faults,
) {
    let parameters = fault(module).contents_type().parameters();
    let zeros = Vec::from_iter(parameters.into_iter().map(Type::zero));
    let (call, pieces) = (
        builder.call(fault(module), &zeros),
        vec![Piece::Text(text.into())],
    );
    let message = fault::Message { pieces, kind };
    let mut arguments = describe(module, call, None, message, Vec::from_iter(value), faults);
    arguments.push(leaving(module, Exit::AtOnce));
    for (index, argument) in arguments.into_iter().enumerate() {
        call.set_operand(index, argument);
    }
}

/// The code and the values of a fault at an instruction.
fn describe<'c>(
    module: &Module<'c>,
    at: Value<'c>,
    location: Option<Value<'c>>,
    message: fault::Message,
    mut values: Vec<Value<'c>>,
    faults: &mut Faults,
) -> Vec<Value<'c>> {
    let (word, code) = (module.context().integer(64), module.context().integer(32));
    let message = Faults::code(Some(intern(&mut faults.messages, message)), None);
    let location = location_code(
        module,
        at,
        location,
        &mut faults.locations,
        &mut HashMap::new(),
    );
    let both = Builder::before(at).binary(Opcode::Or, code.constant(message.into()), location);
    values.resize(MAX_VALUES, word.zero());
    [vec![both], values].concat()
}

/// The last argument of a fault.
fn leaving<'c>(module: &Module<'c>, exit: Exit) -> Value<'c> {
    module.context().integer(32).constant(exit as u64)
}

fn fault<'c>(module: &Module<'c>) -> Value<'c> {
    let (word, code) = (module.context().integer(64), module.context().integer(32));
    declare(
        module,
        names::FAULT,
        &[&[code][..], &[word; MAX_VALUES], &[code]].concat(),
    )
}

fn declare<'c>(module: &Module<'c>, name: &str, parameters: &[Type<'c>]) -> Value<'c> {
    let signature = module.context().void().function(parameters);
    let marker = edit::declare(module, name, signature, &[("noreturn", 0), ("cold", 0)]);
    edit::let_unwind(marker);
    marker
}

fn panics<'c>(module: &Module<'c>) -> Vec<(Value<'c>, Wording, Exit)> {
    let mut panics = Vec::new();
    for function in module.functions() {
        if function.is_declaration()
            && let Some(Known::Panic(wording, exit)) = Known::of(function)
        {
            panics.extend(
                function
                    .calls()
                    .into_iter()
                    .map(|call| (call, wording, exit)),
            );
        }
    }
    panics
}

fn location_of<'c>(arguments: &[Value<'c>]) -> Option<Value<'c>> {
    arguments
        .last()
        .copied()
        .filter(|last| last.ty().is_pointer())
}

/// Inlines the `#[track_caller]` functions that were too large to be inlined for their own sake.
fn inline_forwarders(module: &Module) -> Result<(), Error> {
    loop {
        let forwards = |call: &Value| {
            location_of(&call.arguments())
                .is_some_and(|location| location.kind() == Kind::Parameter)
        };
        let functions = panics(module)
            .into_iter()
            .map(|one| one.0)
            .filter(forwards)
            .map(|call| call.block().function());
        let can_inline = |&function: &Value| {
            function.linkage() == Linkage::Internal
                && !function.calls().is_empty()
                && !is_recursive(function, callees)
        };
        let functions: Vec<_> = functions
            .filter(can_inline)
            .filter(|function| {
                !function.has_attribute(outrigger_llvm::On::Function, "alwaysinline")
            })
            .collect();
        if functions.is_empty() {
            return Ok(());
        }
        functions.into_iter().for_each(edit::mark_inline);
        edit::inline_marked(module)?;
    }
}

/// The location's half of a fault's code. Where LLVM has merged panics, it is chosen as the `&Location` is.
fn location_code<'c>(
    module: &Module<'c>,
    call: Value<'c>,
    location: Option<Value<'c>>,
    locations: &mut Vec<String>,
    phis: &mut HashMap<Value<'c>, Value<'c>>,
) -> Value<'c> {
    let code = module.context().integer(32);
    match location {
        Some(phi) if phi.is(Opcode::Phi) => phis.get(&phi).copied().unwrap_or_else(|| {
            let twin = Builder::before(phi).phi(code);
            phis.insert(phi, twin);
            for (value, from) in phi.incoming() {
                twin.add_incoming(
                    location_code(module, call, Some(value), locations, phis),
                    from,
                );
            }
            twin
        }),
        Some(select) if select.is(Opcode::Select) => {
            phis.get(&select).copied().unwrap_or_else(|| {
                let [then, otherwise] = [1, 2].map(|index| {
                    location_code(module, call, Some(select.operand(index)), locations, phis)
                });
                *phis.entry(select).or_insert(Builder::before(select).select(
                    select.operand(0),
                    then,
                    otherwise,
                ))
            })
        }
        _ => {
            let from_constant = location.and_then(|location| {
                let fields = Constant::at(module, location)?;
                Some(format!(
                    "{}:{}:{}",
                    fields.text(0)?,
                    fields.number(16, 4)?,
                    fields.number(20, 4)?
                ))
            });
            let text = from_constant.or_else(|| {
                let frames = call.location()?.frames();
                let frame = frames
                    .iter()
                    .find(|frame| !frame.file.starts_with("/rustc"))
                    .or(frames.first())?;
                Some(format!(
                    "{}:{}:{}",
                    frame.file.display(),
                    frame.line,
                    frame.column
                ))
            });
            code.constant(Faults::code(None, text.map(|text| intern(locations, text))).into())
        }
    }
}

fn intern<T: PartialEq>(table: &mut Vec<T>, value: T) -> usize {
    table
        .iter()
        .position(|known| *known == value)
        .unwrap_or_else(|| {
            table.push(value);
            table.len() - 1
        })
}
