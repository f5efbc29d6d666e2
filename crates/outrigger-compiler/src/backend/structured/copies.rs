//! `memcpy`, `memmove` and `memset`.

use outrigger_ir::{Builder, Operator, Type};

use super::memory::Pointer;
use super::number::Number;

/// A copy of at most this many bytes is written out, and a longer one is a loop.
const UNROLLED: u64 = 128;

/// Where the bytes come from.
pub enum Filling {
    /// Memory apart from the target.
    Apart(Pointer),
    /// Memory that may overlap the target.
    Overlapping(Pointer),
    /// One byte, over and over.
    Byte(Number),
}

pub fn copy(b: &mut Builder, target: &Pointer, source: &Filling, length: &Number) {
    let length = length.resize(b, 64);
    let word = u64::from(length.word.bits() / 8);
    let fixed = length.limbs[0]
        .bits()
        .filter(|_| length.limbs[1..].iter().all(|limb| limb.bits() == Some(0)));
    if let Some(bytes) = fixed.filter(|&bytes| bytes <= UNROLLED) {
        let starts = (0..bytes).step_by(word as usize);
        let pieces: Vec<_> = starts
            .map(|start| {
                (
                    start,
                    source.read(
                        b,
                        &length.like(start.into()),
                        start,
                        word.min(bytes - start),
                    ),
                )
            })
            .collect();
        return pieces
            .iter()
            .for_each(|(start, piece)| target.offset(b, *start).store(b, piece));
    }

    // No allocation has more bytes than a word can count.
    let length = length.resize(b, length.word.bits());
    let below = |b: &mut Builder, size: u64| {
        length.bitwise(b, Operator::And, &length.like(!(u128::from(size) - 1)))
    };
    // The odd bytes at the end are read first and written last, which suits a move in either direction.
    let mut tail = Vec::new();
    for size in (0..word.ilog2()).map(|power| 1u64 << power) {
        let (is_absent, start) = (
            length.field(b, size.ilog2(), 1).is_zero(b),
            below(b, 2 * size).resize(b, 64),
        );
        let (is_there, nothing) = (
            b.not(is_absent),
            Number::constant(length.word, 8 * size as u32, 0),
        );
        let limbs = b.choose(
            is_there,
            |b| source.read(b, &start, size, size).limbs,
            |_| nothing.limbs.clone(),
        );
        tail.push((is_there, start, size, nothing.with_limbs(limbs)));
    }

    let (body, done) = (below(b, word).limbs[0], b.variable(length.word));
    let goes_down = if let Filling::Overlapping(source) = source {
        source.address.is_less(b, &target.address)
    } else {
        Type::Bool.constant(0)
    };
    let has_body = b.less(length.word.constant(0), body);
    b.when(has_body, |b| {
        b.set(done, length.word.constant(0));
        b.repeat_until(|b| {
            let before = b.get(done);
            let after = b.with(Operator::Add, before, word);
            let from_end = b.sub(body, after);
            let start = length
                .with_limbs(vec![b.select(goes_down, from_end, before)])
                .resize(b, 64);
            let piece = source.read(b, &start, word, word);
            target.advance(b, &start, word).store(b, &piece);
            b.set(done, after);
            b.equal(after, body)
        });
    });
    for (is_there, start, size, piece) in tail {
        b.when(is_there, |b| {
            target.advance(b, &start, size).store(b, &piece)
        });
    }
}

impl Filling {
    /// `start` is a multiple of `step`.
    fn read(&self, b: &mut Builder, start: &Number, step: u64, bytes: u64) -> Number {
        match self {
            Filling::Apart(source) | Filling::Overlapping(source) => {
                source.advance(b, start, step).load(b, bytes as u32)
            }
            Filling::Byte(byte) => Number::concatenate(b, &vec![byte.clone(); bytes as usize]),
        }
    }
}
