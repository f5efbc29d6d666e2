//! Ties a kernel to a launch: its regions to the buffers, and its threads to the items.
//!
//! Which allocations a region spans is only known then. Mostly it is one, and the access just changes its name.

use crate::{
    Access, Argument, Block, Builder, Half, Index, Kernel, Memory, Op, Operator, Statement, Type,
    Value, prune,
};

/// Where a launch's regions lie. Launches with equal layouts share a pipeline.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Layout {
    /// One for each of the kernel's regions.
    pub regions: Vec<Placement>,
    /// A buffer shows at most 2 to this power of an allocation's bytes, and the buffers after it show the rest.
    pub page_bits: u32,
    /// The axes on which the last group has more threads than there are items.
    pub overhang: [bool; 3],
}

/// Where one region lies.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Placement {
    /// The buffers that it may touch, in rising order. A region of empty slices has none.
    pub buffers: Vec<u32>,
    /// How an access finds its allocation among them.
    pub lookup: Lookup,
    /// Whether any of its allocations takes several buffers.
    pub paged: bool,
}

/// How an access finds its allocation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Lookup {
    /// There is one, at the start of the first buffer.
    Direct,
    /// There is one, [`Argument::Shift`] bytes into the first buffer.
    Shifted,
    /// This buffer has two `u32`s for each allocation's number: its first buffer, and how far into that it lies.
    Table(u32),
}

/// A copy of a kernel that names buffers where the original names regions, and whose threads do nothing without an item.
pub fn bind(kernel: &Kernel, layout: &Layout) -> Kernel {
    let (mut bound, mut builder) = (kernel.clone(), Builder::extending(kernel));
    bind_block(&mut bound.body, layout, &mut builder);
    bound.regions.clear();
    let has_item = has_item(&mut builder, layout);
    builder.when(has_item, |builder| {
        bound
            .body
            .drain(..)
            .for_each(|statement| builder.push(statement));
    });
    bound.body = builder.take();
    prune(&mut bound);
    bound
}

fn has_item(builder: &mut Builder, layout: &Layout) -> Value {
    let axes = (0..3).filter(|&axis| layout.overhang[axis as usize]);
    axes.fold(Type::Bool.constant(1), |so_far, axis| {
        let position = builder.define(Type::U32, Op::Index(Index::Item(axis)));
        let length = builder.define(Type::U32, Op::Argument(Argument::Length(axis), Half::Low));
        let fits = builder.less(position, length);
        builder.and(so_far, fits)
    })
}

fn bind_block(block: &mut Block, layout: &Layout, builder: &mut Builder) {
    for mut statement in std::mem::take(block) {
        statement
            .blocks_mut()
            .into_iter()
            .for_each(|inner| bind_block(inner, layout, builder));
        match statement.access_mut().copied() {
            Some(
                access @ Access {
                    memory: Memory::Region(region),
                    ..
                },
            ) => {
                let (buffer, offset) = locate(builder, access, region, layout);
                dispatch(
                    builder,
                    statement,
                    &layout.regions[region as usize].buffers,
                    buffer,
                    offset,
                );
                block.extend(builder.take());
            }
            _ => block.push(statement),
        }
    }
}

/// The buffer of an access, and its offset there.
fn locate(builder: &mut Builder, access: Access, region: u32, layout: &Layout) -> (Value, Value) {
    let (placement, word) = (&layout.regions[region as usize], Type::U32);
    let first = word.constant(placement.buffers.first().copied().unwrap_or(0).into());
    let (buffer, shift) = match placement.lookup {
        Lookup::Direct => (first, word.constant(0)),
        Lookup::Shifted => (
            first,
            builder.define(word, Op::Argument(Argument::Shift(region), Half::Low)),
        ),
        Lookup::Table(table) => {
            let entry = builder.with(Operator::Shl, access.allocation, 3);
            let field = |offset| {
                let offset = builder.with(Operator::Add, entry, offset);
                builder.load(Access {
                    memory: Memory::Buffer(table),
                    bytes: 4,
                    offset,
                    allocation: word.constant(0),
                })
            };
            [0, 4].map(field).into()
        }
    };
    let shift = builder.convert(shift, access.offset.ty());
    let offset = builder.add(access.offset, shift);
    if !placement.paged {
        return (buffer, offset);
    }
    let page = builder.with(Operator::Shr, offset, layout.page_bits.into());
    let page = builder.convert(page, word);
    (
        builder.add(buffer, page),
        builder.with(Operator::And, offset, (1 << layout.page_bits) - 1),
    )
}

/// Runs a statement on the one of `buffers` that `buffer` names.
fn dispatch(
    builder: &mut Builder,
    statement: Statement,
    buffers: &[u32],
    buffer: Value,
    offset: Value,
) {
    let on = |buffer: u32| {
        let mut statement = statement.clone();
        let access = statement.access_mut().expect("it has an access");
        *access = Access {
            memory: Memory::Buffer(buffer),
            offset,
            allocation: Type::U32.constant(0),
            ..*access
        };
        statement
    };
    if let [only] = *buffers {
        return builder.push(on(only));
    }
    let result = if let Statement::Let(result, _) = statement {
        Some((result, builder.variable(result.ty())))
    } else {
        None
    };
    for &candidate in buffers {
        let matches = builder.with(Operator::Equal, buffer, candidate.into());
        builder.when(matches, |builder| match (on(candidate), result) {
            (Statement::Let(_, op), Some((_, variable))) => {
                let value = builder.define(variable.0, op);
                builder.set(variable, value);
            }
            (store, _) => builder.push(store),
        });
    }
    result
        .into_iter()
        .for_each(|(result, variable)| builder.push(Statement::Let(result, Op::Get(variable))));
}
