//! An address or an integer of up to 64 bits as a sum of other values, in wrapping arithmetic.

use outrigger_llvm::{Builder, Module, Opcode, Value};

use crate::analysis::address;

/// How many instructions are looked through, since a value may be used many times over.
const MOST_STEPS: usize = 64;

#[derive(Clone, Default)]
pub struct Sum<'c> {
    /// Each value once, with a factor that is not 0. An address has one pointer among them, with the factor 1.
    pub terms: Vec<(Value<'c>, i64)>,
    pub constant: i64,
}

impl<'c> Sum<'c> {
    /// The sum of some values with their factors. It looks only through the instructions that pass a test.
    pub fn of(
        module: &Module<'c>,
        parts: &[(Value<'c>, i64)],
        is_open: impl Fn(Value<'c>) -> bool,
    ) -> Self {
        let (mut sum, mut pending, mut steps) = (Sum::default(), parts.to_vec(), 0..MOST_STEPS);
        while let Some((value, factor)) = pending.pop() {
            if let Some(constant) = value.as_signed() {
                sum.constant = sum.constant.wrapping_add(constant.wrapping_mul(factor));
                continue;
            }
            let is_open = !value.is_constant()
                && value.opcode().is_some()
                && is_open(value)
                && steps.next().is_some();
            match is_open.then(|| parts_of(module, value)).flatten() {
                Some(inner) => pending.extend(
                    inner
                        .into_iter()
                        .map(|(value, own)| (value, own.wrapping_mul(factor))),
                ),
                None => match sum.terms.iter_mut().find(|term| term.0 == value) {
                    Some(term) => term.1 = term.1.wrapping_add(factor),
                    None => sum.terms.push((value, factor)),
                },
            }
        }
        sum.terms.retain(|term| term.1 != 0);
        sum
    }

    /// The address of a load or a store, in terms of what its block has at hand.
    pub fn of_access(module: &Module<'c>, access: Value<'c>) -> Self {
        let pointer = access.accessed_address().expect("an access");
        Self::of(module, &[(pointer, 1)], |one| one.block() == access.block())
    }

    /// Whether the two differ by a constant.
    pub fn is_beside(&self, other: &Self) -> bool {
        self.terms.len() == other.terms.len()
            && self.terms.iter().all(|term| other.terms.contains(term))
    }
}

fn parts_of<'c>(module: &Module<'c>, value: Value<'c>) -> Option<Vec<(Value<'c>, i64)>> {
    let (word, operand) = (module.context().integer(64), |index| value.operand(index));
    Some(match value.opcode()? {
        Opcode::GetElementPtr => match address::constant_step(module, value) {
            Some(step) => vec![(operand(0), 1), (word.constant(1), step)],
            None if value.operands().len() == 2 && operand(1).ty() == word => {
                vec![
                    (operand(0), 1),
                    (operand(1), module.size_of(value.indexed_type()) as i64),
                ]
            }
            None => return None,
        },
        _ if value.ty().integer_bits().is_none_or(|bits| bits > 64) => return None,
        Opcode::Add => vec![(operand(0), 1), (operand(1), 1)],
        Opcode::Or if value.is_disjoint_or() => vec![(operand(0), 1), (operand(1), 1)],
        Opcode::Sub => vec![(operand(0), 1), (operand(1), -1)],
        Opcode::Mul => vec![(operand(0), operand(1).as_signed()?)],
        Opcode::Shl => vec![(
            operand(0),
            1i64.checked_shl(operand(1).as_unsigned()?.try_into().ok()?)?,
        )],
        _ => return None,
    })
}

/// Adds up integers, or vectors of them, each times a factor of its type.
pub fn add_up<'c>(
    builder: &Builder<'c>,
    products: impl IntoIterator<Item = [Value<'c>; 2]>,
) -> Option<Value<'c>> {
    let products = Vec::from_iter(
        products
            .into_iter()
            .map(|[value, factor]| builder.binary(Opcode::Mul, value, factor)),
    );
    products
        .into_iter()
        .reduce(|sum, next| builder.binary(Opcode::Add, sum, next))
}
