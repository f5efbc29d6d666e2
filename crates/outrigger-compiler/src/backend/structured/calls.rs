//! Turns each call through a pointer into a choice among the functions that it can be.

use outrigger_ir::address;
use outrigger_llvm::{Builder, Module, On, Predicate, Value};

use crate::analysis::calls::{is_address_taken, is_indirect};
use crate::ir::edit;

/// Afterwards a function's address is a plain number, and all calls are direct.
pub fn make_direct<'c>(module: &Module<'c>) {
    let (context, mut targets) = (module.context(), Vec::new());
    let indirect: Vec<_> = module
        .instructions()
        .into_iter()
        .filter(|&call| is_indirect(call))
        .collect();
    for (function, index) in module
        .functions()
        .into_iter()
        .filter(|&function| is_address_taken(function))
        .zip(0..)
    {
        let number = context
            .integer(64)
            .constant(address::join(address::FUNCTIONS, 16 * index));
        let (calls, number) = (function.calls(), number.as_pointer(context.pointer()));
        function.replace_uses(number);
        calls
            .into_iter()
            .for_each(|call| call.set_operand(call.operands().len() - 1, function));
        targets.push((function, number));
    }
    for call in indirect {
        let fitting: Vec<_> = targets
            .iter()
            .copied()
            .filter(|target| target.0.contents_type() == call.called_type())
            .collect();
        choose_among(call, &fitting);
    }
}

/// `targets` are functions, each with the number that stands for it.
fn choose_among<'c>(call: Value<'c>, targets: &[(Value<'c>, Value<'c>)]) {
    let (rest, builder, pointer) = (
        call.block(),
        Builder::before(call),
        call.callee().expect("it is a call"),
    );
    let head = rest.split_before(call);
    let result = edit::is_value(call).then(|| builder.phi(call.ty()));
    head.terminator().erase();
    builder.move_to(head);
    for &(function, number) in targets {
        let [taken, next] = ["target", "other"].map(|name| rest.function().add_block(name));
        builder.branch_if(builder.compare(Predicate::Eq, pointer, number), taken, next);
        builder.move_to(taken);
        let direct = builder.call(function, &call.arguments());
        (0..call.arguments().len())
            .map(On::Parameter)
            .for_each(|place| edit::copy_attributes((call, place), (direct, place)));
        result
            .into_iter()
            .for_each(|result| result.add_incoming(direct, taken));
        builder.branch(rest);
        builder.move_to(next);
    }
    // Safe code calls a pointer only with its function's own signature.
    builder.unreachable();
    result
        .into_iter()
        .for_each(|result| call.replace_uses(result));
    call.erase();
}
