//! Moves a module from the host's data layout to AMDGPU's, in which `i128` is less aligned, and locals and variables
//! have address spaces of their own. All pointers stay generic, until LLVM infers better.

use outrigger_llvm::{Builder, Linkage, Machine, Module, Opcode, Type, TypeKind, Value};

use crate::ir::names;

const GLOBAL: u32 = 1;
const CONSTANT: u32 = 4;

pub fn adopt(module: &Module, machine: &Machine) {
    let instructions = module.instructions().into_iter();
    let (locals, others): (Vec<_>, Vec<_>) = instructions.partition(|one| one.is(Opcode::Alloca));
    let steps = others
        .into_iter()
        .filter(|one| one.is(Opcode::GetElementPtr));
    steps
        .filter(|step| depends_on_layout(step.indexed_type()))
        .for_each(|step| step_in_bytes(module, step));
    let size = |local: &Value| {
        let count = local
            .operand(0)
            .as_unsigned()
            .expect("Rust's locals have fixed sizes");
        count * module.size_of(local.allocated_type())
    };
    let sizes: Vec<_> = locals.iter().map(size).collect();

    machine.adopt(module);
    locals
        .into_iter()
        .zip(sizes)
        .for_each(|(local, size)| move_local(module, local, size));
    let generic = module.context().pointer();
    for variable in module
        .variables()
        .into_iter()
        .filter(|variable| variable.ty() == generic)
    {
        move_variable(module, variable);
    }
}

fn depends_on_layout(ty: Type) -> bool {
    let is_wide = |field: Type| field.integer_bits().is_some_and(|bits| bits > 64);
    match ty.kind() {
        TypeKind::Struct => ty
            .fields()
            .into_iter()
            .any(|field| is_wide(field) || is_wide(field.item()) || depends_on_layout(field)),
        TypeKind::Array(_) => depends_on_layout(ty.item()),
        _ => false,
    }
}

fn step_in_bytes<'c>(module: &Module<'c>, step: Value<'c>) {
    let (builder, types) = (Builder::before(step), module.context());
    let (mut ty, mut address) = (step.indexed_type().array(0), step.operand(0));
    for &index in &step.operands()[1..] {
        (address, ty) = match index
            .as_unsigned()
            .filter(|_| ty.kind() == TypeKind::Struct)
        {
            Some(field) => (
                builder.offset(address, module.offset_of(ty, field as usize)),
                ty.fields()[field as usize],
            ),
            None => (
                builder.index(
                    types.integer(8).array(module.size_of(ty.item())),
                    address,
                    index,
                ),
                ty.item(),
            ),
        };
    }
    step.replace(address);
}

fn move_local<'c>(module: &Module<'c>, old: Value<'c>, size: u64) {
    let (builder, bytes) = (
        Builder::before(old),
        module.context().integer(8).array(size),
    );
    let local = builder.alloca(bytes).with_alignment(old.alignment());
    // These must name the local itself.
    for marker in old.users() {
        if let Some(name) = names::intrinsic(marker).filter(|name| name.starts_with("lifetime")) {
            let name = format!("llvm.{}", name.trim_end_matches(".p0"));
            Builder::before(marker).call(module.intrinsic(&name, &[local.ty()]), &[local]);
            marker.erase();
        }
    }
    old.replace(builder.cast(Opcode::AddrSpaceCast, local, old.ty()));
}

fn move_variable<'c>(module: &Module<'c>, old: Value<'c>) {
    let (name, space) = (
        old.name(),
        if old.is_read_only() { CONSTANT } else { GLOBAL },
    );
    let variable = module
        .add_variable("", old.contents_type(), space)
        .with_alignment(old.alignment());
    variable.set_initialiser(old.initialiser());
    variable.set_linkage(Linkage::Internal);
    if old.is_read_only() {
        variable.set_read_only();
    }
    if !old.has_significant_address() {
        variable.set_address_insignificant();
    }
    old.replace(variable.in_address_space(old.ty()));
    variable.set_name(&name);
}
