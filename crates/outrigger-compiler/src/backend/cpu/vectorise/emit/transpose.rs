//! Loads and stores a [piece](Piece) for each lane, and turns the lanes' words into vectors and back.

use outrigger_llvm::{Builder, Opcode, Predicate, Type, Value};

use super::super::pieces::{PIECE_BYTES, Piece};
use super::super::private::accessed_type;
use super::Emitter;
use super::lanes::Part;
use crate::analysis::sum::add_up;

impl<'c> Emitter<'_, 'c> {
    pub(super) fn load_piece(&mut self, leader: Value<'c>, piece: &Piece<'c>) {
        let (word, side) = self.words_of(piece);
        let mut results = vec![Vec::new(); piece.members.len()];
        for part in self.parts_of(self.plan.shape(leader)) {
            let places = self.places(piece, part);
            let padded =
                Vec::from_iter((0..side as u32).map(|index| index.min(piece.words as u32)));
            let load = |&place: &Value<'c>| {
                let own = self
                    .builder
                    .load(word.vector(piece.words as u32), place)
                    .with_alignment(1);
                self.builder.shuffle(own, own.ty().poison(), &padded)
            };
            let rows = Vec::from_iter(places.iter().map(load));
            let joined = (0..side)
                .map(|first| self.join(rows.iter().copied().skip(first).step_by(side).collect()));
            let words = self.transpose(joined.collect());
            for (results, &(distance, member)) in results.iter_mut().zip(&piece.members) {
                let (own, shift) = (
                    words[(distance / piece.word_bytes) as usize],
                    self.shift_of(piece, distance),
                );
                let bits = self.narrow(self.builder.binary(Opcode::LShr, own, shift), member);
                results.push(self.reinterpret(bits, self.widen(member.ty())));
            }
        }
        for (member, pieces) in piece.members.iter().zip(results) {
            self.define(member.1, pieces);
        }
    }

    pub(super) fn store_piece(&mut self, piece: &Piece<'c>) {
        let (word, side) = self.words_of(piece);
        for part in self.parts() {
            let mut words = vec![self.widen(word).zero(); side];
            for &(distance, member) in &piece.members {
                let value = self.vector(member.operand(0), part);
                // Padding may be `poison`, which must not spread to the other bytes of its word.
                let mut bits = self
                    .builder
                    .freeze(self.reinterpret(value, self.bits_type(member)));
                if bits.ty() != self.widen(word) {
                    bits = self.builder.cast(Opcode::ZExt, bits, self.widen(word));
                }
                let bits = self
                    .builder
                    .binary(Opcode::Shl, bits, self.shift_of(piece, distance));
                let own = &mut words[(distance / piece.word_bytes) as usize];
                *own = self.builder.binary(Opcode::Or, *own, bits);
            }
            let rows = self.transpose(words);
            for (lane, place) in self.places(piece, part).into_iter().enumerate() {
                let (row, first) = (rows[lane % side], (lane - lane % side) as u32);
                let own = self.builder.shuffle(
                    row,
                    row,
                    &Vec::from_iter(first..first + piece.words as u32),
                );
                self.builder.store(own, place).with_alignment(1);
            }
        }
    }

    /// The type of its words, and how many a whole piece has.
    fn words_of(&self, piece: &Piece) -> (Type<'c>, usize) {
        (
            self.integer(8 * piece.word_bytes as u32),
            (PIECE_BYTES / piece.word_bytes) as usize,
        )
    }

    fn shift_of(&self, piece: &Piece, distance: u64) -> Value<'c> {
        self.splat(
            self.words_of(piece)
                .0
                .constant(8 * (distance % piece.word_bytes)),
        )
    }

    fn bits_type(&self, access: Value<'c>) -> Type<'c> {
        self.widen(self.integer(8 * self.plan.module.access_size_of(accessed_type(access)) as u32))
    }

    fn narrow(&self, words: Value<'c>, access: Value<'c>) -> Value<'c> {
        match self.bits_type(access) {
            ty if ty == words.ty() => words,
            ty => self.builder.cast(Opcode::Trunc, words, ty),
        }
    }

    /// Each lane's address. What differs between lanes is added first, so that it can stay outside a loop along the rows.
    fn places(&mut self, piece: &Piece<'c>, part: Part) -> Vec<Value<'c>> {
        let (plan, word, byte) = (self.plan, self.integer(64), self.integer(8));
        let (mut base, mut varying, mut common) = (None, Vec::new(), Vec::new());
        let (first, mut step) = (part.column * plan.layout.lanes, 0i64);
        for &(value, factor) in &piece.address.terms {
            let (stride, constant) = (plan.stride(value), word.constant(factor as u64));
            let own = match stride {
                Some(_) => self.scalar_at(value, part.row, first),
                None => self.vector(value, part),
            };
            step = step.wrapping_add(stride.unwrap_or(0).wrapping_mul(factor));
            match stride {
                _ if value.ty().is_pointer() => base = Some(own),
                Some(_) => common.push([own, constant]),
                None => varying.push([own, self.splat(constant)]),
            }
        }
        let (builder, base) = (&self.builder, base.expect("an address has a pointer"));
        let (varying, common) = (add_up(builder, varying), add_up(builder, common));
        // An idle lane gets a spare slot, which takes no branch.
        let idle = self.mask_of(part).map(|mask| {
            let spare = Builder::before(self.entry.terminator()).alloca(byte.array(PIECE_BYTES));
            (self.bits(mask), spare)
        });
        let place = |lane: u32| {
            let number = self.integer(32).constant(lane.into());
            let start = if base.ty().is_pointer() {
                base
            } else {
                builder.lane(base, number)
            };
            let distances = varying
                .map(|all| builder.lane(all, number))
                .into_iter()
                .chain(common);
            let place = distances.fold(start, |place, distance| {
                builder.index(byte, place, distance)
            });
            let place = self.add(
                place,
                piece
                    .address
                    .constant
                    .wrapping_add(step.wrapping_mul(lane.into())),
            );
            idle.map_or(place, |(active, spare)| {
                let bit = builder.binary(Opcode::And, active, active.ty().constant(1 << lane));
                builder.select(
                    builder.compare(Predicate::Ne, bit, bit.ty().zero()),
                    place,
                    spare,
                )
            })
        };
        (0..plan.layout.lanes).map(place).collect()
    }

    /// One vector of all lanes, from a power of two of shorter ones.
    fn join(&self, mut vectors: Vec<Value<'c>>) -> Value<'c> {
        while vectors.len() > 1 {
            let both = Vec::from_iter(0..2 * self.plan.layout.lanes / vectors.len() as u32);
            let pairs = vectors.chunks(2);
            vectors = pairs
                .map(|pair| self.builder.shuffle(pair[0], pair[1], &both))
                .collect();
        }
        vectors[0]
    }

    /// Transposes each square that the vectors make with as many neighbouring lanes as they are.
    fn transpose(&self, mut vectors: Vec<Value<'c>>) -> Vec<Value<'c>> {
        let (side, lanes) = (vectors.len() as u32, self.plan.layout.lanes);
        for _ in 0..side.ilog2() {
            let interleave = |index: u32| {
                let pick = |lane: u32| {
                    lane / side * side + index % 2 * side / 2 + lane % side / 2 + lane % 2 * lanes
                };
                let [first, second] =
                    [0, side / 2].map(|skipped| vectors[(index / 2 + skipped) as usize]);
                self.builder
                    .shuffle(first, second, &Vec::from_iter((0..lanes).map(pick)))
            };
            vectors = (0..side).map(interleave).collect();
        }
        vectors
    }
}
