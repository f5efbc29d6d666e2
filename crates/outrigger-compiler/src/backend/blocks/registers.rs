//! Keeps in registers the arrays of which each thread touches only its own elements.

use std::collections::HashMap;

use outrigger_abi::blocks::Blocks;
use outrigger_llvm::{Builder, Module, Value};

use crate::ir::markers::{Marker, ThreadLoop};

/// The most elements of such an array. Each round of a loop over it is compiled on its own.
const MOST_ELEMENTS: u64 = 4096;

/// The numbers of the arrays that can be kept so. `arrays` has their parameters.
pub fn choose(variants: &[Value], arrays: &[usize], blocks: &Blocks) -> Vec<usize> {
    let fits = |&index: &usize| {
        let (array, parameters) = (
            &blocks.arrays[index],
            variants
                .iter()
                .map(|variant| variant.parameters()[arrays[index]]),
        );
        let extents = blocks.constant(&array.extents).filter(|extents| {
            extents.iter().copied().fold(1, u64::saturating_mul) <= MOST_ELEMENTS
        });
        array.item_size != 0
            && extents.is_some_and(|extents| {
                parameters
                    .into_iter()
                    .all(|parameter| is_private(parameter, extents))
            })
    };
    (0..arrays.len()).filter(fits).collect()
}

fn is_private(array: Value, extents: [u64; 3]) -> bool {
    array
        .users()
        .into_iter()
        .all(|user| match ThreadLoop::of(user) {
            Some(threads) => {
                let mut users = threads
                    .parameters_for(array)
                    .into_iter()
                    .flat_map(Value::users);
                threads.small_extents() == Some(extents)
                    && users.all(|user| Marker::of(user) == Some(Marker::OwnSlot))
            }
            None => Marker::of(user) == Some(Marker::ShuffleDown),
        })
}

/// Whether all arrays that are shuffled can be kept in registers.
pub fn hold_all_shuffled(variants: &[Value], arrays: &[usize], blocks: &Blocks) -> bool {
    let chosen = choose(variants, arrays, blocks);
    variants.iter().all(|&variant| {
        let held: Vec<_> = chosen
            .iter()
            .map(|&index| variant.parameters()[arrays[index]])
            .collect();
        Marker::ShuffleDown
            .calls_in(variant)
            .into_iter()
            .all(|call| held.contains(&call.operand(0)) && held.contains(&call.operand(1)))
    })
}

/// For each such array's parameter, a thread's local for each round of the loops over it.
pub struct Registers<'c>(HashMap<Value<'c>, Vec<Value<'c>>>);

impl<'c> Registers<'c> {
    pub fn allocate(
        module: &Module<'c>,
        variant: Value<'c>,
        arrays: &[usize],
        blocks: &Blocks,
        chosen: &[usize],
        threads: Option<u32>,
    ) -> Self {
        let (builder, word) = (Builder::at_start(variant), module.context().integer(32));
        let allocate = |&index: &usize| {
            let array = &blocks.arrays[index];
            let count: u64 = blocks.constant(&array.extents)?.iter().product();
            let local = |_| {
                builder
                    .alloca(word.array(array.item_size.div_ceil(4)))
                    .with_alignment(array.align as u32)
            };
            Some((
                variant.parameters()[arrays[index]],
                (0..count.div_ceil(threads?.into())).map(local).collect(),
            ))
        };
        Registers(
            chosen
                .iter()
                .map(|index| allocate(index).expect("its size and the block's are constants"))
                .collect(),
        )
    }

    /// Whether a value is one of the arrays.
    pub fn hold(&self, array: Value<'c>) -> bool {
        self.0.contains_key(&array)
    }

    /// Whether a local is one of those that hold them.
    pub fn own(&self, local: Value<'c>) -> bool {
        self.0.values().any(|locals| locals.contains(&local))
    }

    /// What a thread loop's body gets in place of an argument in one round.
    pub fn argument(&self, argument: Value<'c>, round: usize) -> Value<'c> {
        self.0
            .get(&argument)
            .map_or(argument, |locals| locals[round])
    }

    /// Makes a body take what it gets for one of the arrays as its own element.
    pub fn bind_slots(&self, threads: &ThreadLoop<'c>) {
        for parameter in self
            .0
            .keys()
            .flat_map(|&array| threads.parameters_for(array))
        {
            parameter
                .users()
                .into_iter()
                .for_each(|slot| slot.replace(parameter));
        }
    }

    /// Replaces a shuffle of arrays by shuffles of words.
    pub fn shuffle(&self, module: &Module<'c>, call: Value<'c>) {
        let (builder, word) = (Builder::before(call), module.context().integer(32));
        let distance = builder.resize(call.operand(2), word);
        for (&to, &from) in self.0[&call.operand(0)]
            .iter()
            .zip(&self.0[&call.operand(1)])
        {
            for offset in (0..module.size_of(from.allocated_type())).step_by(4) {
                let value = builder.freeze(builder.load(word, builder.offset(from, offset)));
                builder.store(
                    Marker::Shuffle.call(module, &builder, &[value, distance]),
                    builder.offset(to, offset),
                );
            }
        }
        call.erase();
    }
}
