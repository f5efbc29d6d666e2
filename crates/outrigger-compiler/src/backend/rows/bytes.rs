//! Works on the bytes of a piece in the words that they were loaded as. Its *windows* here are locals of whole words,
//! which are filled once, before the rounds.

use outrigger_llvm::{Builder, Module, Opcode, Value};

use crate::analysis::address;

/// A byte of a window, as a 32-bit number.
#[derive(Clone, Copy, PartialEq)]
struct Byte<'c> {
    window: Value<'c>,
    offset: i64,
    is_signed: bool,
}

/// A byte, and the one that it is multiplied by.
type Term<'c> = (Byte<'c>, Option<Byte<'c>>);

/// Has a byte go to a float from a 32-bit register. By way of a 16-bit one, it would take an instruction more.
pub fn convert_from_words<'c>(module: &Module<'c>, windows: &[Value<'c>]) {
    let word = module.context().integer(32);
    for &window in windows {
        let loads = address::loads_from(module, window).into_iter();
        for (offset, load) in loads.filter(|load| load.1.ty().integer_bits() == Some(8)) {
            for user in load.users() {
                let down = match user.opcode() {
                    Some(Opcode::SiToFp) => Opcode::AShr,
                    Some(Opcode::UiToFp) => Opcode::LShr,
                    _ => continue,
                };
                let (builder, offset) = (Builder::before(user), offset as u64);
                let all = builder.load(word, builder.offset(window, offset & !3));
                let top = builder.binary(Opcode::Shl, all, word.constant(24 - offset % 4 * 8));
                let wide = builder.binary(down, top, word.constant(24));
                user.replace(builder.cast(Opcode::SiToFp, wide, user.ty()));
            }
        }
    }
}

/// Adds up bytes, or their products, four at a time. `stem` starts the names of the intrinsics for that.
pub fn pack_sums<'c>(module: &Module<'c>, windows: &[Value<'c>], stem: &str) {
    let is_sum = |value: Value| value.is(Opcode::Add) && value.ty().integer_bits() == Some(32);
    let is_inner =
        |value: Value| is_sum(value) && matches!(value.users()[..], [user] if is_sum(user));
    let mut sums = Vec::new();
    for load in windows
        .iter()
        .flat_map(|&window| address::loads_from(module, window))
    {
        let mut ahead = std::iter::successors(Some(load.1), |value| {
            let users = value.users();
            let user = users
                .first()
                .filter(|first| users.iter().all(|user| user == *first));
            user.copied().filter(|user| !user.is(Opcode::Phi))
        });
        let root = ahead.find(|&value| is_sum(value) && !is_inner(value));
        sums.extend(root.filter(|root| !sums.contains(root)));
    }
    for root in sums {
        let (mut pending, mut leaves) = (root.operands(), Vec::new());
        while let Some(value) = pending.pop() {
            match !value.is_constant() && is_inner(value) {
                true => pending.extend(value.operands()),
                false => leaves.push((value, term(module, windows, value))),
            }
        }
        let (builder, mut fours) = (Builder::before(root), Vec::new());
        while let Some(first) = take_four(&mut leaves) {
            fours.push(first);
        }
        if fours.is_empty() {
            continue;
        }
        let add = |sum, leaf: (Value<'c>, _)| builder.binary(Opcode::Add, sum, leaf.0);
        let rest = leaves.into_iter().fold(root.ty().zero(), add);
        let word = |byte: Byte<'c>| {
            let sign = if byte.is_signed { 's' } else { 'u' };
            (
                builder.load(root.ty(), builder.offset(byte.window, byte.offset as u64)),
                sign,
            )
        };
        root.replace_uses(fours.into_iter().rev().fold(rest, |sum, (a, b)| {
            let (a, b) = (
                word(a),
                b.map_or((root.ty().constant(0x0101_0101), 'u'), word),
            );
            builder.call(
                module.intrinsic(&format!("{stem}.{}.{}", a.1, b.1), &[]),
                &[a.0, b.0, sum],
            )
        }));
    }
}

/// Removes the terms of a whole word's bytes, and gives the first.
fn take_four<'c>(leaves: &mut Vec<(Value<'c>, Option<Term<'c>>)>) -> Option<Term<'c>> {
    let position = |(a, b): Term<'c>, by: i64| {
        let moved = |byte: Byte<'c>| Byte {
            offset: byte.offset + by,
            ..byte
        };
        let (a, b) = (moved(a), b.map(moved));
        let swapped = b.map(|b| (b, Some(a)));
        leaves
            .iter()
            .position(|leaf| leaf.1 == Some((a, b)) || (leaf.1.is_some() && leaf.1 == swapped))
    };
    let terms = leaves.iter().filter_map(|leaf| leaf.1);
    let mut starts =
        terms.filter(|(a, b)| a.offset % 4 == 0 && b.is_none_or(|b| b.offset % 4 == 0));
    let (first, mut positions) = starts.find_map(|first| {
        Some((
            first,
            (0..4)
                .map(|by| position(first, by))
                .collect::<Option<Vec<_>>>()?,
        ))
    })?;
    positions.sort_unstable();
    positions
        .into_iter()
        .rev()
        .for_each(|position| _ = leaves.remove(position));
    Some(first)
}

fn term<'c>(module: &Module<'c>, windows: &[Value<'c>], value: Value<'c>) -> Option<Term<'c>> {
    let byte = |wide: Value<'c>| {
        let is_signed = wide.is(Opcode::SExt);
        let load = (is_signed || wide.is(Opcode::ZExt)).then(|| wide.operand(0))?;
        let address = (load.is(Opcode::Load) && load.ty().integer_bits() == Some(8))
            .then(|| load.operand(0))?;
        let (window, offset) = address::split(module, address);
        windows.contains(&window).then_some(Byte {
            window,
            offset,
            is_signed,
        })
    };
    match value.is(Opcode::Mul) {
        true => Some((byte(value.operand(0))?, Some(byte(value.operand(1))?))),
        false => Some((byte(value)?, None)),
    }
}
