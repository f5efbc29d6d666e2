//! Finds the slices of which a loop reads only items that are the same for all, as in `layers[l].weights[i]`.

use outrigger_llvm::{Module, Opcode, Value};

use crate::analysis::address;
use crate::ir::names;

/// A load at a fixed place in the item `number + shift`.
pub struct Picked<'c> {
    pub load: Value<'c>,
    pub number: Option<Value<'c>>,
    pub shift: i64,
    pub offset: u64,
}

/// `number * scale + constant`.
#[derive(Clone, Copy, Default)]
struct Distance<'c> {
    scaled: Option<(Value<'c>, i64)>,
    constant: i64,
}

/// The loads from a slice with items of some size, unless it has any other use.
pub fn loads<'c>(module: &Module<'c>, slice: Value<'c>, size: u64) -> Option<Vec<Picked<'c>>> {
    let size = i64::try_from(size).ok().filter(|&size| size != 0)?;
    let (mut found, mut pending) = (Vec::new(), vec![(slice, Distance::default())]);
    while let Some((pointer, distance)) = pending.pop() {
        for user in pointer.users() {
            match user.opcode()? {
                Opcode::GetElementPtr => pending.push((user, distance.plus(step(module, user)?)?)),
                Opcode::Load if distance.scaled.is_none_or(|(_, scale)| scale == size) => found
                    .push(Picked {
                        load: user,
                        number: distance.scaled.map(|scaled| scaled.0),
                        shift: distance.constant.div_euclid(size),
                        offset: distance.constant.rem_euclid(size) as u64,
                    }),
                _ if only_assumes(user) => {}
                _ => return None,
            }
        }
    }
    Some(found)
}

/// Whether the code tests a slice's length. Otherwise it may mean to read beyond it, as in a vector's spare room.
pub fn is_tested(length: Value) -> bool {
    let is_test = |user: Value| user.is(Opcode::ICmp) && !only_assumes(user);
    length.users().into_iter().any(is_test)
}

fn only_assumes(user: Value) -> bool {
    let assumes = |call: Value| names::intrinsic(call).is_some_and(|name| name == "assume");
    assumes(user) || (user.is(Opcode::ICmp) && user.users().into_iter().all(assumes))
}

/// What a `getelementptr` adds.
fn step<'c>(module: &Module<'c>, pointer: Value<'c>) -> Option<Distance<'c>> {
    if let Some(constant) = address::constant_step(module, pointer) {
        return Some(Distance {
            scaled: None,
            constant,
        });
    }
    let &[_, index] = &pointer.operands()[..] else {
        return None;
    };
    let stride = module.size_of(pointer.indexed_type()).try_into().ok()?;
    scale(index, stride).filter(|_| index.ty().integer_bits() == Some(64))
}

fn scale(index: Value, by: i64) -> Option<Distance> {
    let constant = || index.operand(1).as_signed();
    match index.opcode() {
        Some(Opcode::Mul) => scale(index.operand(0), by.checked_mul(constant()?)?),
        Some(Opcode::Shl) => {
            let factor = 2i64.checked_pow(constant()?.try_into().ok()?)?;
            scale(index.operand(0), by.checked_mul(factor)?)
        }
        Some(Opcode::Add) => scale(index.operand(0), by)?.plus(Distance {
            scaled: None,
            constant: constant()?.checked_mul(by)?,
        }),
        opcode => Some(Distance {
            scaled: Some(match opcode {
                Some(Opcode::ZExt) => (index.operand(0), by),
                _ => (index, by),
            }),
            constant: 0,
        }),
    }
}

impl Distance<'_> {
    fn plus(self, other: Self) -> Option<Self> {
        (self.scaled.is_none() || other.scaled.is_none()).then_some(Distance {
            scaled: self.scaled.or(other.scaled),
            constant: self.constant.checked_add(other.constant)?,
        })
    }
}
