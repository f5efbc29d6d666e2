//! Joins a declaration to a function of the device crate, whose signature need only be near enough.

use outrigger_llvm::{Builder, Linkage, Opcode, Type, TypeKind, Value};

use crate::ir::edit;

/// Has every call of `declaration` call `definition`.
pub fn bind<'c>(declaration: Value<'c>, definition: Value<'c>) {
    // Only a call knows the types of its further arguments, and crates may disagree on those of the others.
    for old in declaration
        .calls()
        .into_iter()
        .filter(|old| old.is(Opcode::Call))
    {
        if let Some(result) = call(
            &Builder::before(old),
            definition,
            &old.arguments(),
            old.ty(),
        ) {
            old.replace_uses(result);
        }
        old.erase();
    }
    let result = declaration.contents_type().result();
    define(declaration, |builder| {
        builder.ret(call(builder, definition, &declaration.parameters(), result))
    });
}

/// Gives a declaration a body.
pub fn define<'c>(declaration: Value<'c>, body: impl FnOnce(&Builder<'c>)) {
    body(&Builder::at_end(declaration.add_block("")));
    declaration.set_linkage(Linkage::Internal);
}

/// Calls a function as C would through a wrong prototype: spare arguments are dropped, missing ones are zero, and
/// integers and pointers take the sizes that are wanted.
pub fn call<'c>(
    builder: &Builder<'c>,
    function: Value<'c>,
    arguments: &[Value<'c>],
    result: Type<'c>,
) -> Option<Value<'c>> {
    let wanted = function
        .contents_type()
        .parameters()
        .into_iter()
        .enumerate();
    let arguments = wanted.map(|(index, ty)| {
        arguments
            .get(index)
            .map_or(ty.zero(), |&value| convert(builder, value, ty))
    });
    let value = builder.call(function, &arguments.collect::<Vec<_>>());
    match result.kind() {
        TypeKind::Void => None,
        _ if edit::is_value(value) => Some(convert(builder, value, result)),
        _ => Some(result.zero()),
    }
}

/// Gives an integer or a pointer another size, as C does.
pub fn convert<'c>(builder: &Builder<'c>, value: Value<'c>, to: Type<'c>) -> Value<'c> {
    match (value.ty().is_pointer(), to.is_pointer()) {
        _ if value.ty() == to => value,
        (true, _) => builder.cast(Opcode::PtrToInt, value, to),
        (_, true) => builder.cast(Opcode::IntToPtr, value, to),
        _ => builder.resize_signed(value, to),
    }
}
