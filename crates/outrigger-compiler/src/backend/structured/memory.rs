//! Turns an address into a memory and an offset, and any access into those that the target has.

use std::collections::{HashMap, HashSet};

use outrigger_ir::{
    Access, Builder, Memory, Op, Operator, Region, Statement, Type, Update, Value, address,
};
use outrigger_llvm::{self as llvm, Module};

use super::number::{Number, spill};
use super::origins::{Origin, Origins, addresses};

/// Where a kernel's data lies.
pub struct Memories<'c> {
    origins: Origins<'c>,
    /// The array and the offset of each `alloca`.
    homes: Vec<(u32, u64)>,
    pub arrays: Vec<u64>,
    pub regions: Vec<Region>,
}

/// An address, with all memories that it may lie in.
#[derive(Clone)]
pub struct Pointer {
    pub address: Number,
    pub align: u32,
    /// Each with the number of its allocation. Device memory comes last, and its number means nothing.
    places: Vec<(u64, Candidate)>,
}

#[derive(Clone)]
struct Candidate {
    memory: Memory,
    /// The address of its first byte, unless it spans several allocations.
    base: Option<Number>,
}

/// An address in one memory.
#[derive(Clone, Copy)]
pub struct Spot {
    pub memory: Memory,
    offset: Value,
    allocation: Value,
}

impl<'c> Memories<'c> {
    /// Each `alloca` gets an array of its own, which a driver can keep in registers. Those that one access may
    /// choose among share one.
    pub fn plan(
        module: &Module<'c>,
        function: llvm::Value<'c>,
        instructions: &[llvm::Value<'c>],
    ) -> Self {
        let (origins, mut mixed) = (Origins::find(function, instructions), HashSet::new());
        for address in instructions
            .iter()
            .flat_map(|&instruction| addresses(instruction))
        {
            let locals: Vec<_> = origins
                .of(address)
                .filter(|origin| matches!(origin, Origin::Local(_)))
                .collect();
            mixed.extend(if locals.len() > 1 { locals } else { Vec::new() });
        }
        let (mut arrays, mut homes) = (vec![0u64; usize::from(!mixed.is_empty())], Vec::new());
        for (index, local) in origins.locals.iter().enumerate() {
            let array = if mixed.contains(&Origin::Local(index)) {
                0
            } else {
                arrays.len()
            };
            arrays.resize(arrays.len().max(array + 1), 0);
            let size = module
                .size_of(local.allocated_type())
                .saturating_mul(local.operand(0).as_unsigned().unwrap_or(u64::MAX));
            let offset = arrays[array].next_multiple_of(local.alignment().max(8).into());
            arrays[array] = offset + size.clamp(1, u32::MAX.into()).next_multiple_of(8);
            homes.push((array as u32, offset));
        }
        Memories {
            origins,
            homes,
            arrays,
            regions: Vec::new(),
        }
    }

    /// The address of each `alloca`.
    pub fn locals(&self) -> impl Iterator<Item = (llvm::Value<'c>, u64)> {
        self.origins
            .locals
            .iter()
            .zip(&self.homes)
            .map(|(&local, &(array, offset))| {
                (local, address::join(address::FIRST_PRIVATE + array, offset))
            })
    }

    /// `bases` has the start of each pointer parameter's allocation.
    pub fn pointer(
        &mut self,
        source: llvm::Value<'c>,
        address: Number,
        align: u32,
        bases: &HashMap<u32, Number>,
    ) -> Pointer {
        let (mut places, mut region) = (Vec::new(), Region::default());
        let fixed = |number: u32, memory| {
            (
                number.into(),
                Candidate {
                    memory,
                    base: Some(address.like(address::join(number, 0).into())),
                },
            )
        };
        for origin in self.origins.of(source) {
            match origin {
                Origin::Local(index) => places.push(fixed(
                    address::FIRST_PRIVATE + self.homes[index].0,
                    Memory::Private(self.homes[index].0),
                )),
                Origin::Shared => places.push(fixed(address::SHARED, Memory::Shared)),
                Origin::Parameter(index) => region.parameters.push(index),
                Origin::Constants => region.constants = true,
                Origin::Stored => region.stored = true,
                Origin::Number => {}
            }
        }
        places.dedup_by_key(|place| place.0);
        if region != Region::default() {
            let base = match (&region.parameters[..], region.constants, region.stored) {
                ([only], false, false) => Some(bases[only].clone()),
                ([], true, false) => {
                    Some(address.like(address::join(address::CONSTANTS, 0).into()))
                }
                _ => None,
            };
            let index = self
                .regions
                .iter()
                .position(|known| *known == region)
                .unwrap_or_else(|| {
                    self.regions.push(region);
                    self.regions.len() - 1
                });
            places.push((
                0,
                Candidate {
                    memory: Memory::Region(index as u32),
                    base,
                },
            ));
        }
        Pointer {
            address,
            align: align.max(1),
            places,
        }
    }
}

impl Pointer {
    /// The pointer `bytes` further on, which are a multiple of `step`.
    pub fn advance(&self, b: &mut Builder, bytes: &Number, step: u64) -> Self {
        let align = self.align.min(1 << step.trailing_zeros().min(16));
        Pointer {
            address: self.address.add(b, bytes),
            align,
            places: self.places.clone(),
        }
    }

    pub fn offset(&self, b: &mut Builder, bytes: u64) -> Self {
        self.advance(b, &self.address.like(bytes.into()), bytes)
    }

    /// Runs `access` on the memory that the pointer is in. It gives a number of that many bits, or nothing for 0.
    pub fn resolve(
        &self,
        b: &mut Builder,
        bits: u32,
        mut access: impl FnMut(&mut Builder, Spot) -> Vec<Value>,
    ) -> Number {
        let nothing = Number::constant(self.address.word, bits, 0);
        if self.places.is_empty() {
            return nothing;
        }
        let is_known = matches!(self.places[..], [(_, Candidate { base: Some(_), .. })]);
        let (zero, whole) = (Type::U32.constant(0), self.address.limbs[0]);
        let allocation = if is_known {
            zero
        } else {
            self.address.field(b, address::OFFSET_BITS, 32).low(b)
        };
        nothing.with_limbs(b.switch(
            allocation,
            &self.places,
            &mut |b, Candidate { memory, base }| {
                // A difference, unlike a mask, lets the driver see that neighbouring items have neighbouring offsets.
                let (offset, allocation) = match base {
                    Some(base) => (b.sub(whole, base.limbs[0]), zero),
                    None => (
                        b.with(Operator::And, whole, (1 << address::OFFSET_BITS) - 1),
                        allocation,
                    ),
                };
                access(
                    b,
                    Spot {
                        memory: *memory,
                        offset,
                        allocation,
                    },
                )
            },
        ))
    }

    pub fn load(&self, b: &mut Builder, bytes: u32) -> Number {
        self.resolve(b, 8 * bytes, |b, spot| {
            let pieces = self.pieces(bytes).map(|(start, size, align)| {
                let piece = spot.at(b, start).load(b, size, align);
                Number::of(b, self.address.word, piece).resize(b, 8 * size)
            });
            let pieces: Vec<_> = pieces.collect();
            Number::concatenate(b, &pieces).limbs
        })
    }

    /// Stores a number of whole bytes.
    pub fn store(&self, b: &mut Builder, number: &Number) {
        self.resolve(b, 0, |b, spot| {
            for (start, size, align) in self.pieces(number.bits / 8) {
                let piece = number.field(b, 8 * start, 8 * size).limbs[0];
                spot.at(b, start).store(b, size, align, piece);
            }
            Vec::new()
        });
    }

    /// Cuts an access into pieces that the target can do: the start, the size and the alignment of each.
    fn pieces(&self, bytes: u32) -> impl Iterator<Item = (u32, u32, u32)> {
        let piece = move |start: u32| {
            let (left, align) = (
                bytes.checked_sub(start).filter(|&left| left != 0)?,
                self.align.min(1 << start.trailing_zeros().min(3)),
            );
            Some((
                start,
                if self.address.word == Type::U32 {
                    left.min(4)
                } else {
                    1 << left.min(align).ilog2()
                },
                align,
            ))
        };
        std::iter::successors(piece(0), move |&(start, size, _)| piece(start + size))
    }
}

impl Spot {
    pub fn at(self, b: &mut Builder, bytes: u32) -> Spot {
        Spot {
            offset: b.with(Operator::Add, self.offset, bytes.into()),
            ..self
        }
    }

    pub fn access(self, bytes: u32) -> Access {
        Access {
            memory: self.memory,
            bytes,
            offset: self.offset,
            allocation: self.allocation,
        }
    }

    /// The word that holds this byte, and the bits below the byte there.
    pub fn in_word(self, b: &mut Builder, align: u32) -> (Spot, Value) {
        if align >= 4 {
            return (self, Type::U32.constant(0));
        }
        let low = b.convert(self.offset, Type::U32);
        let byte = b.with(Operator::And, low, 3);
        (
            Spot {
                offset: b.with(Operator::And, self.offset, !3),
                ..self
            },
            b.with(Operator::Shl, byte, 3),
        )
    }

    fn has_bytes(self) -> bool {
        self.offset.ty() == Type::U64
    }

    /// The bits beyond `size` bytes may be anything.
    fn load(self, b: &mut Builder, size: u32, align: u32) -> Value {
        if self.has_bytes() {
            return b.load(self.access(size));
        }
        let (word, shift) = self.in_word(b, align);
        let first = b.load(word.access(4));
        let first = b.shr(first, shift);
        if size <= align {
            return first;
        }
        let last = self.at(b, size - 1).in_word(b, 1).0;
        let last = b.load(last.access(4));
        let last = spill(b, Operator::Shl, last, shift);
        b.or(first, last)
    }

    fn store(self, b: &mut Builder, size: u32, align: u32, value: Value) {
        if self.has_bytes() {
            return b.push(Statement::Store(self.access(size), value));
        }
        let ((word, shift), mask) = (
            self.in_word(b, align),
            Type::U32.constant((1 << (8 * size)) - 1),
        );
        let first = [mask, value].map(|bits| b.shl(bits, shift));
        word.store_bits(b, first);
        if size > align {
            let last = [mask, value].map(|bits| spill(b, Operator::Shr, bits, shift));
            self.at(b, size - 1).in_word(b, 1).0.store_bits(b, last);
        }
    }

    /// Changes the bits of a word that a mask has. Another thread may be changing the rest.
    fn store_bits(self, b: &mut Builder, [mask, value]: [Value; 2]) {
        let (access, kept) = (self.access(4), b.not(mask));
        match (mask.bits(), self.memory) {
            (Some(0), _) => {}
            (Some(0xffff_ffff), _) => b.push(Statement::Store(access, value)),
            (_, Memory::Private(_)) => {
                let old = b.load(access);
                let old = b.and(old, kept);
                let new = b.or(old, value);
                b.push(Statement::Store(access, new));
            }
            _ => {
                b.define(Type::U32, Op::Atomic(Update::And, access, vec![kept]));
                b.define(Type::U32, Op::Atomic(Update::Or, access, vec![value]));
            }
        }
    }
}
