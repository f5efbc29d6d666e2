//! Hides an operand from a code generator, so that it cannot match a pattern that it gets wrong.
//!
//! A `freeze` will not do, since code generators move and drop it. An exclusive or with a zero that comes from empty
//! assembly stays. It costs one instruction at most, and what is the same for all threads is still known to be.

use outrigger_llvm::{Builder, Module, On, Opcode, TypeKind, Value, memory};

use super::Target;

/// Hides all that is known of the low 32 bits of each lane.
pub fn operand<'c>(module: &Module<'c>, user: Value<'c>, index: usize) {
    bits_from(module, user, index, 0);
}

/// Hides all that is known of the high half of each 64-bit lane.
pub fn high_half<'c>(module: &Module<'c>, user: Value<'c>, index: usize) {
    bits_from(module, user, index, 32);
}

/// A 32-bit zero that LLVM does not know to be one.
pub fn zero<'c>(module: &Module<'c>, builder: &Builder<'c>) -> Value<'c> {
    let class = match Target::of(module) {
        Target::Amdgpu => "s",
        _ => "r",
    };
    let zero = builder.through_register(module.context().integer(32).zero(), class);
    zero.add_attribute(
        On::Function,
        module.context().attribute("memory", memory::NONE),
    );
    for flag in ["nounwind", "willreturn"] {
        zero.add_flag(On::Function, flag);
    }
    zero
}

fn bits_from<'c>(module: &Module<'c>, user: Value<'c>, index: usize, first: u64) {
    let (value, builder) = (user.operand(index), Builder::before(user));
    let (TypeKind::Integer(bits) | TypeKind::Float(bits)) = value.ty().item().kind() else {
        unreachable!("only numbers are hidden");
    };
    let lane = module.context().integer(bits);
    let mut mask = builder.resize(zero(module, &builder), lane);
    if first > 0 {
        mask = builder.binary(Opcode::Shl, mask, lane.constant(first));
    }
    if let TypeKind::Vector(lanes) = value.ty().kind() {
        let none = lane.vector(lanes).poison();
        let one = builder.with_lane(none, module.context().integer(32).zero(), mask);
        mask = builder.shuffle(one, none, &vec![0; lanes as usize]);
    }
    let number = builder.cast(Opcode::BitCast, value, mask.ty());
    let hidden = builder.binary(Opcode::Xor, number, mask);
    user.set_operand(index, builder.cast(Opcode::BitCast, hidden, value.ty()));
}
