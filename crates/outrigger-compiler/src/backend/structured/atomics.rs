//! Atomics of any width and operation, from those that all devices have on words.

use outrigger_ir::{Builder, Memory, Op, Operator, Statement, Type, Update, Value};
use outrigger_llvm::{self as llvm, Opcode, Ordering};

use super::memory::{Pointer, Spot};
use super::number::Number;
use crate::ir::names;

/// What an atomic instruction does.
pub enum Action {
    Load,
    Update(llvm::Update, Number),
    /// With the expected value and the new one.
    CompareExchange(Number, Number),
}

/// Whether an instruction is a 64-bit atomic.
pub fn is_wide(instruction: llvm::Value) -> bool {
    let is_wide =
        |value: llvm::Value| value.ty().is_pointer() || value.ty().integer_bits() == Some(64);
    match instruction.ordering().and(instruction.opcode()) {
        Some(Opcode::Load) => is_wide(instruction),
        Some(Opcode::Store) => is_wide(instruction.operand(0)),
        Some(Opcode::AtomicUpdate | Opcode::CompareExchange) => is_wide(instruction.operand(1)),
        _ => false,
    }
}

/// Whether an atomic adds or subtracts, and nobody looks at the old value.
pub fn only_counts(instruction: llvm::Value) -> bool {
    instruction.is(Opcode::AtomicUpdate)
        && matches!(
            instruction.update(),
            Some(llvm::Update::Add | llvm::Update::Sub)
        )
        && instruction.users().is_empty()
}

/// Whether no item could see half an update, if a kernel's 64-bit atomics were done one half at a time.
pub fn can_be_split(kernel: &[llvm::Value]) -> bool {
    let wide = || kernel.iter().copied().filter(|&one| is_wide(one));
    wide().all(only_counts) || wide().all(|one| one.is(Opcode::Load))
}

/// Whether an instruction releases what its item has done to other items.
pub fn publishes(instruction: llvm::Value) -> bool {
    instruction.ordering().is_some_and(Ordering::releases)
        && !instruction.is(Opcode::Load)
        && !counts_owners(instruction)
}

/// Whether an instruction acquires that, and its item can tell.
pub fn observes(instruction: llvm::Value) -> bool {
    instruction.ordering().is_some_and(Ordering::acquires)
        && (instruction.is(Opcode::Fence) || !instruction.users().is_empty())
        && !counts_owners(instruction)
}

/// An `Arc` needs an order only to free its value, which these devices never do.
fn counts_owners(instruction: llvm::Value) -> bool {
    let frames = instruction.location().map(|location| location.frames());
    let mut frames = frames.iter().flatten();
    // The innermost are `core`'s atomics.
    let caller = frames.find(|frame| !names::is_from(&frame.symbol, &["core"]));
    caller.is_some_and(|frame| names::is_of_arc(&frame.symbol))
}

/// Does an action, and gives the old contents.
pub fn act(
    b: &mut Builder,
    pointer: &Pointer,
    bits: u32,
    action: &Action,
    ordering: Ordering,
) -> Number {
    let shape = Number::constant(pointer.address.word, bits, 0);
    if ordering.releases() {
        b.push(Statement::Fence);
    }
    let old = pointer.resolve(b, bits, |b, spot| on_spot(b, spot, &shape, action).limbs);
    if ordering.acquires() {
        b.push(Statement::Fence);
    }
    old
}

/// Adds to a 64-bit counter one half at a time. The sum is right once all threads are done, so this serves a kernel
/// that never reads its counters.
pub fn count_in_halves(b: &mut Builder, pointer: &Pointer, update: llvm::Update, amount: &Number) {
    let amount = amount.negate_if(b, Type::Bool.constant((update == llvm::Update::Sub).into()));
    let [low, high] = [0, 32].map(|start| amount.field(b, start, 32));
    let sum = act(
        b,
        pointer,
        32,
        &Action::Update(llvm::Update::Add, low.clone()),
        Ordering::Relaxed,
    )
    .add(b, &low);
    let (wrapped, more) = (sum.is_less(b, &low), high.add(b, &high.like(1)));
    let high = Number::select(b, wrapped, &more, &high);
    let is_needed = high.like(0).is_less(b, &high);
    b.when(is_needed, |b| {
        let upper = pointer.offset(b, 4);
        act(
            b,
            &upper,
            32,
            &Action::Update(llvm::Update::Add, high),
            Ordering::Relaxed,
        );
    });
}

/// For a kernel that changes no such atomic. On macOS, that of each lazy value has 64 bits.
pub fn load_in_halves(b: &mut Builder, pointer: &Pointer, ordering: Ordering) -> Number {
    let halves = [0, 4].map(|offset| {
        let half = pointer.offset(b, offset);
        act(b, &half, 32, &Action::Load, ordering)
    });
    Number::concatenate(b, &halves)
}

fn on_spot(b: &mut Builder, spot: Spot, shape: &Number, action: &Action) -> Number {
    let (word, bits) = (shape.word, shape.bits);
    let (cell, shift) = spot.in_word(b, bits / 8);
    let (ty, cell_bits) = if bits == 64 {
        (Type::U64, 64)
    } else {
        (Type::U32, 32)
    };
    let own_part = |b: &mut Builder, contents: &Number| {
        contents.shift(b, Operator::Shr, shift).resize(b, bits)
    };
    let placed = |b: &mut Builder, number: &Number| {
        number.resize(b, cell_bits).shift(b, Operator::Shl, shift)
    };
    let changed = |b: &mut Builder, contents: &Number| {
        let old = own_part(b, contents);
        let difference = action.result(b, &old).bitwise(b, Operator::Xor, &old);
        placed(b, &difference).bitwise(b, Operator::Xor, contents)
    };

    if let Memory::Private(_) = spot.memory {
        let (step, count) = (
            cell_bits.min(word.bits()) / 8,
            cell_bits.div_ceil(word.bits()),
        );
        let accesses: Vec<_> = (0..count)
            .map(|index| cell.at(b, index * step).access(step))
            .collect();
        let contents = Number {
            bits: cell_bits,
            word,
            limbs: accesses.iter().map(|&access| b.load(access)).collect(),
        };
        accesses
            .into_iter()
            .zip(changed(b, &contents).limbs)
            .for_each(|(access, limb)| b.push(Statement::Store(access, limb)));
        return own_part(b, &contents);
    }

    let atomic = |b: &mut Builder, update, operands: &[Number]| -> Value {
        let operands = operands.iter().map(|operand| operand.whole(b)).collect();
        b.define(ty, Op::Atomic(update, cell.access(cell_bits / 8), operands))
    };
    let is_whole = bits == cell_bits;
    let native = match action {
        Action::Load => Some((Update::Load, Vec::new())),
        Action::CompareExchange(expected, new) => {
            is_whole.then(|| (Update::CompareExchange, vec![expected.clone(), new.clone()]))
        }
        Action::Update(update, value) => match update {
            llvm::Update::Or => Some((Update::Or, placed(b, value))),
            llvm::Update::Xor => Some((Update::Xor, placed(b, value))),
            llvm::Update::And => {
                let cleared = value.not(b);
                Some((Update::And, placed(b, &cleared).not(b)))
            }
            llvm::Update::Exchange if is_whole => Some((Update::Exchange, value.clone())),
            llvm::Update::Add if is_whole => Some((Update::Add, value.clone())),
            llvm::Update::Sub if is_whole => Some((Update::Add, value.like(0).sub(b, value))),
            llvm::Update::UMin if is_whole => Some((Update::Min, value.clone())),
            llvm::Update::UMax if is_whole => Some((Update::Max, value.clone())),
            _ => None,
        }
        .map(|(update, operand)| (update, vec![operand])),
    };
    let contents = if let Some((update, operands)) = native {
        atomic(b, update, &operands)
    } else {
        let (seen, first) = (b.variable(ty), atomic(b, Update::Load, &[]));
        b.set(seen, first);
        b.repeat_until(|b| {
            let expected = b.get(seen);
            let old = Number::of(b, word, expected);
            let new = changed(b, &old);
            // Most candidates for an extreme change nothing, and need not contend for it.
            let is_idle = if action.is_extreme() {
                old.equals(b, &new)
            } else {
                Type::Bool.constant(0)
            };
            let exchange = |b: &mut Builder| vec![atomic(b, Update::CompareExchange, &[old, new])];
            let found = b.choose(is_idle, |_| vec![expected], exchange)[0];
            b.set(seen, found);
            b.equal(found, expected)
        });
        b.get(seen)
    };
    let contents = Number::of(b, word, contents);
    own_part(b, &contents)
}

impl Action {
    fn is_extreme(&self) -> bool {
        use llvm::Update::*;
        matches!(self, Action::Update(Min | Max | UMin | UMax, _))
    }

    /// What it leaves in place of `old`.
    fn result(&self, b: &mut Builder, old: &Number) -> Number {
        use llvm::Update::*;
        let (takes_new, new) = match self {
            Action::Load => return old.clone(),
            Action::CompareExchange(expected, new) => (old.equals(b, expected), new),
            Action::Update(update, value) => match update {
                Exchange => return value.clone(),
                Add => return old.add(b, value),
                Sub => return old.sub(b, value),
                FAdd => return super::floats::apply(b, Operator::Add, &[old, value]),
                And => return old.bitwise(b, Operator::And, value),
                Nand => return old.bitwise(b, Operator::And, value).not(b),
                Or => return old.bitwise(b, Operator::Or, value),
                Xor => return old.bitwise(b, Operator::Xor, value),
                Max => (old.is_less_signed(b, value), value),
                Min => (value.is_less_signed(b, old), value),
                UMax => (old.is_less(b, value), value),
                UMin => (value.is_less(b, old), value),
            },
        };
        Number::select(b, takes_new, new, old)
    }
}
