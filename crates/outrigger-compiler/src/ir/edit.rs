//! Changes to LLVM IR that several passes make.

use std::collections::{HashMap, HashSet};

use outrigger_llvm::{
    Block, Builder, Kind, Linkage, Module, On, Opcode, Predicate, Type, TypeKind, Value,
};

use crate::report::Error;

/// Whether an instruction has a result.
pub fn is_value(instruction: Value) -> bool {
    instruction.ty().kind() != TypeKind::Void
}

/// Copies the attributes of the result and the first parameters between functions or calls.
pub fn copy_value_attributes<'c>(from: Value<'c>, to: Value<'c>, parameters: usize) {
    for place in (0..parameters).map(On::Parameter).chain([On::Result]) {
        copy_attributes((from, place), (to, place));
    }
}

pub fn copy_attributes<'c>(from: (Value<'c>, On), to: (Value<'c>, On)) {
    from.0
        .attributes(from.1)
        .into_iter()
        .for_each(|attribute| to.0.add_attribute(to.1, attribute));
}

/// A function without a body, which LLVM will not turn into calls of the host's C library.
pub fn new_function<'c>(module: &Module<'c>, name: &str, signature: Type<'c>) -> Value<'c> {
    let function = module.add_function(name, signature);
    function.add_flag(On::Function, "nounwind");
    function.add_attribute(
        On::Function,
        module.context().text_attribute("no-builtins", ""),
    );
    function
}

/// Lets a panic leave a [new function](new_function). LLVM would otherwise drop the stores that only the panic's
/// aftermath can see.
pub fn let_unwind(function: Value) {
    function.remove_attribute(On::Function, "nounwind");
}

/// Makes room for new faults anywhere in an optimised module, where LLVM has noted which functions always return.
pub fn let_all_unwind(module: &Module) {
    let functions = module.functions().into_iter();
    for function in functions.filter(|function| !function.is_declaration()) {
        for holder in function.calls().into_iter().chain([function]) {
            for name in ["nounwind", "willreturn", "memory", "speculatable"] {
                holder.remove_attribute(On::Function, name);
            }
        }
    }
    for call in module.instructions() {
        if call
            .callee()
            .is_some_and(|callee| !callee.is_constant() && callee.kind() != Kind::Assembly)
        {
            let_unwind(call);
        }
    }
}

/// Whether a function or a call may unwind, as far as its attributes tell.
pub fn may_unwind(value: Value) -> bool {
    let mut declared = [Some(value), value.called_function()].into_iter().flatten();
    !declared.any(|one| one.has_attribute(On::Function, "nounwind"))
}

/// Has a call or an invoke call another function, with the same result if that is used.
pub fn replace_call<'c>(old: Value<'c>, function: Value<'c>, arguments: &[Value<'c>]) {
    let builder = Builder::before(old);
    let new = if old.is(Opcode::Invoke) {
        let targets = [0, 1].map(|index| old.block().successors()[index]);
        builder.invoke(function.contents_type(), function, arguments, targets)
    } else {
        builder.call(function, arguments)
    };
    if is_value(old) {
        old.replace_uses(new);
    }
    old.erase();
}

/// A block that runs just before an instruction if a condition holds, and never comes back. `fill` makes its contents.
pub fn end_if<'c>(
    before: Value<'c>,
    condition: impl FnOnce(&Builder<'c>) -> Value<'c>,
    fill: impl FnOnce(&Builder<'c>),
) {
    let function = before.block().function();
    let failed = function.add_block("failed");
    let builder = Builder::at_end(failed);
    builder.set_location(before.location().or(function.start_location()));
    fill(&builder);
    builder.unreachable();
    leave_if(before, failed, condition);
}

/// The first instruction of a function that is no local's.
pub fn first_step(function: Value) -> Value {
    let entry = function.blocks()[0].instructions();
    let last_local = entry.iter().rposition(|one| one.is(Opcode::Alloca));
    entry[last_local.map_or(0, |position| position + 1)]
}

/// Ends the builder's block with a branch that seldom goes to `exit`.
pub fn branch_out<'c>(
    builder: &Builder<'c>,
    condition: Value<'c>,
    exit: Block<'c>,
    rest: Block<'c>,
) {
    builder
        .branch_if(condition, exit, rest)
        .set_weights(1, 2000);
}

/// [Branches out](branch_out) just before an instruction, on a condition that is worked out there.
pub fn leave_if<'c>(
    before: Value<'c>,
    exit: Block<'c>,
    condition: impl FnOnce(&Builder<'c>) -> Value<'c>,
) {
    let rest = before.block();
    let jump = rest.split_before(before).terminator();
    let builder = Builder::before(jump);
    branch_out(&builder, condition(&builder), exit, rest);
    jump.erase();
}

/// The declaration of that name, which is added if it is not there.
pub fn declare<'c>(
    module: &Module<'c>,
    name: &str,
    signature: Type<'c>,
    attributes: &[(&str, u64)],
) -> Value<'c> {
    module.global(name).unwrap_or_else(|| {
        let function = module.add_function(name, signature);
        function.add_flag(On::Function, "nounwind");
        for &(name, number) in attributes {
            function.add_attribute(On::Function, module.context().attribute(name, number));
        }
        function
    })
}

/// Moves a function's name, body and uses to a new one with other parameters. `old` says, for each of them, which
/// of the old ones it is. Those left out must be unused. The caller mends any calls.
pub fn change_signature<'c>(
    module: &Module<'c>,
    function: Value<'c>,
    signature: Type<'c>,
    old: &[Option<usize>],
) -> Value<'c> {
    let name = function.name();
    let new = new_function(module, "", signature);
    new.set_linkage(function.linkage());
    new.take_body(function);
    if may_unwind(function) {
        let_unwind(new);
    }
    for flag in ["cold", "noinline"] {
        if function.has_attribute(On::Function, flag) {
            new.add_flag(On::Function, flag);
        }
    }
    let (before, after) = (function.parameters(), new.parameters());
    for (index, old) in old
        .iter()
        .enumerate()
        .filter_map(|(index, old)| Some((index, (*old)?)))
    {
        before[old].replace_uses(after[index]);
        copy_attributes((function, On::Parameter(old)), (new, On::Parameter(index)));
    }
    function.replace(new);
    new.set_name(&name);
    new
}

/// Has a function inlined everywhere by the next [`inline_marked`], and then removed.
pub fn mark_inline(function: Value) {
    function.set_linkage(Linkage::Internal);
    function.remove_attribute(On::Function, "noinline");
    function.add_flag(On::Function, "alwaysinline");
}

/// Inlines what is marked, and folds what that makes obvious.
pub fn inline_marked(module: &Module) -> Result<(), Error> {
    Ok(module.run_passes("always-inline,globaldce,function(sroa,early-cse,instcombine<no-verify-fixpoint>,simplifycfg)", None)?)
}

/// Runs LLVM's optimisations that suit every target: no vectorising, and no unrolling but the full kind.
pub fn simplify(module: &Module) -> Result<(), Error> {
    Ok(module.run_passes("thinlto-pre-link<O3>,globaldce", None)?)
}

/// Replaces a global by a value that `make` computes in each function that uses it.
pub fn replace_global<'c>(
    module: &Module<'c>,
    global: Value<'c>,
    make: impl Fn(&Builder<'c>) -> Value<'c>,
) {
    fn holds(constant: Value, global: Value) -> bool {
        constant == global
            || (matches!(constant.kind(), Kind::Expression | Kind::Aggregate)
                && constant
                    .operands()
                    .into_iter()
                    .any(|inner| holds(inner, global)))
    }
    fn expand<'c>(
        builder: &Builder<'c>,
        constant: Value<'c>,
        global: Value<'c>,
        value: Value<'c>,
    ) -> Value<'c> {
        if constant == global || !holds(constant, global) {
            return if constant == global { value } else { constant };
        }
        let operands: Vec<_> = constant
            .operands()
            .into_iter()
            .map(|inner| expand(builder, inner, global, value))
            .collect();
        builder.rebuild(constant, &operands)
    }
    fn instructions_using(constant: Value) -> Vec<Value> {
        let inner = constant.users().into_iter().map(|user| match user.kind() {
            Kind::Instruction => vec![user],
            Kind::Expression | Kind::Aggregate => instructions_using(user),
            _ => Vec::new(),
        });
        inner.flatten().collect()
    }
    let users: HashSet<_> = instructions_using(global).into_iter().collect();
    let holders: HashSet<_> = users.iter().map(|user| user.block().function()).collect();
    for function in module
        .functions()
        .into_iter()
        .filter(|function| holders.contains(function))
    {
        let uses = function
            .instructions()
            .into_iter()
            .filter(|one| users.contains(one))
            .flat_map(|user| {
                user.operands()
                    .into_iter()
                    .enumerate()
                    .map(move |(index, operand)| (user, index, operand))
            });
        let uses: Vec<_> = uses.filter(|one| holds(one.2, global)).collect();
        let builder = Builder::at_start(function);
        let (value, mut expanded) = (make(&builder), HashMap::new());
        for (user, index, operand) in uses {
            user.set_operand(
                index,
                *expanded
                    .entry(operand)
                    .or_insert_with(|| expand(&builder, operand, global, value)),
            );
        }
    }
}

/// A loop's first index, its end and its step.
pub struct Steps<'c> {
    pub start: Value<'c>,
    pub end: Value<'c>,
    pub step: Value<'c>,
}

/// Builds nested loops at the end of the builder's block, the first axis innermost. `body` gets the indices. No index
/// may wrap.
pub fn nest<'c>(builder: &Builder<'c>, axes: &[Steps<'c>], body: &mut dyn FnMut(&[Value<'c>])) {
    fn nest_within<'c>(
        builder: &Builder<'c>,
        axes: &[Steps<'c>],
        outer: &[Value<'c>],
        body: &mut dyn FnMut(&[Value<'c>]),
    ) {
        let Some((axis, inner)) = axes.split_last() else {
            return body(outer);
        };
        let before = builder.block();
        let [header, after] = ["loop", "done"].map(|name| before.function().add_block(name));
        builder.branch_if(
            builder.compare(Predicate::Ult, axis.start, axis.end),
            header,
            after,
        );
        builder.move_to(header);
        let index = builder.phi(axis.start.ty());
        nest_within(builder, inner, &[&[index], outer].concat(), body);
        let next = builder
            .binary(Opcode::Add, index, axis.step)
            .without_unsigned_wrap();
        index.add_incoming(axis.start, before);
        index.add_incoming(next, builder.block());
        builder.branch_if(
            builder.compare(Predicate::Ult, next, axis.end),
            header,
            after,
        );
        builder.move_to(after);
    }
    nest_within(builder, axes, &[], body);
}
