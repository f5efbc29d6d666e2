//! Has a warp run one item. Each lane takes every 32nd piece of an inner loop, and the lanes then combine their totals.

use outrigger_abi::direct::{LIMIT, WARP, WIDEST};
use outrigger_llvm::{Opcode, Predicate, Value};

use super::folds::Fold;
use super::pieces::{self, Pieces, Window, unit_of};
use super::streams::Stream;
use super::warp::{self, Warp, Way};
use super::{Item, Walk, choose, leader, least, or_zero, power_below, repeat, small};
use crate::analysis::flow::Loop;
use crate::report::Error;

/// On a shorter row, a warp spends more on its total than it saves.
const LEAST_BYTES: u64 = 256;
/// The pieces of a lane whose loads are under way together, if they are small.
const MOST_UNROLLED: u64 = 4;
/// The instructions of a round that is that small.
const SMALL_ROUND: u64 = 24;

/// Whether the item has a row, and no loop that one lane would have to run while the others wait.
pub fn suits<'c>(item: &Item<'_, 'c>, loops: &[Loop<'c>], walks: &[Walk<'c>]) -> bool {
    let is_spread = |one: &Loop<'c>| {
        let mut bodies = walks.iter().map(|walk| &walk.counted.body);
        bodies.any(|body| one.blocks.contains(&body.header))
    };
    let starts = Vec::from_iter(walks.iter().map(|walk| walk.counted.preheader));
    walks
        .iter()
        .all(|walk| walk.streams.are_independent && folds(walk).is_some())
        && loops.iter().all(is_spread)
        && leader::can_lead(item, &starts)
}

/// From how many rounds on a loop is a reason to spread.
pub fn least_rounds(walk: &Walk) -> Option<u64> {
    let rows = walk.streams.all.iter().filter(|stream| stream.is_row);
    Some(LEAST_BYTES.div_ceil(rows.map(Stream::step).max()?))
}

fn folds<'c>(walk: &Walk<'c>) -> Option<Vec<Fold<'c>>> {
    let carried = walk.counted.carried.iter();
    carried.map(|one| Fold::of(&walk.counted, one)).collect()
}

/// Each walk comes with its number of rounds.
pub fn reshape<'c>(
    item: &Item<'_, 'c>,
    warp: &Warp<'_, 'c>,
    walks: &[(Walk<'c>, Value<'c>)],
) -> Result<(), Error> {
    let stores = leader::stores(item);
    let mut ends = Vec::new();
    for (walk, rounds) in walks {
        let folds = folds(walk).expect("the item suits");
        let pairs = || folds.iter().zip(&walk.counted.carried);
        let starts = Vec::from_iter(pairs().map(|(fold, carried)| fold.start(carried.start).0));
        let regrouped = folds.iter().flat_map(|fold| fold.chain.clone()).collect();
        let pieces = Pieces::open(item.module, warp, &walk.counted, &starts, regrouped);
        let builder = &pieces.builder;

        let rounds = least(item.module, builder, *rounds, rounds.ty().constant(LIMIT));
        let rounds = builder.resize(rounds, warp.lane.ty());
        let wait_for_stores = || walk.streams.writes.then(|| warp.barrier(builder));
        wait_for_stores();
        run_rounds(&pieces, warp, walk, rounds);
        wait_for_stores();

        let totals = Vec::from_iter(pairs().zip(pieces.values()).map(|((fold, carried), own)| {
            let mut total = warp.reduce(builder, own, |a, b| fold.combine(builder, a, b));
            if !fold.start(carried.start).1 {
                total = fold.combine(builder, carried.start, total);
            }
            // The lanes must agree on each bit, or they could part ways.
            match total.ty().integer_bits() {
                Some(_) => total,
                None => warp.first(builder, total),
            }
        }));
        let mut has_failed = pieces.has_failed();
        if !walk.counted.checks.is_empty() {
            let not = |truth| small(builder, Opcode::Xor, truth, 1);
            has_failed = not(warp.all(builder, not(has_failed)));
        }
        ends.push(builder.block());
        let rest = item.function.add_block("rest");
        builder.branch(rest);
        builder.move_to(rest);
        pieces.close(rounds, &totals, has_failed);
    }
    leader::lead(item, warp, &ends, &stores)
}

/// Runs whole pieces as far as they go, if the streams can be aligned for them, and the other rounds one by one.
fn run_rounds<'c>(
    pieces: &Pieces<'_, 'c>,
    warp: &Warp<'_, 'c>,
    walk: &Walk<'c>,
    rounds: Value<'c>,
) {
    let (builder, zero) = (&pieces.builder, rounds.ty().zero());
    let movable = || walk.streams.all.iter().filter(|stream| stream.is_movable);
    let widest = movable().map(Stream::step).max().unwrap_or(WIDEST);
    let length = pieces::length(&walk.counted, widest);
    let is_wider = |stream: &&Stream| length * stream.step() > stream.alignment();
    let wide = Vec::from_iter(movable().filter(is_wider));
    let run_singly = |from| {
        deal(pieces, warp, [from, rounds], |round, ahead| {
            pieces.run(small(builder, Opcode::Add, round, ahead), 1, &[]);
        });
    };
    let Some(lead) = wide
        .iter()
        .max_by_key(|stream| (stream.is_row, stream.step()))
    else {
        return run_singly(zero);
    };

    let unit = |stream: &Stream| unit_of(length * stream.step());
    let is_aligned =
        |stream, round| warp.is_aligned(builder, pieces.address(stream, round), unit(stream));
    let first = match length {
        1 => zero,
        _ => or_zero(
            builder,
            small(builder, Opcode::Xor, is_aligned(lead, zero), 1),
            || {
                let count = pieces.until_aligned(lead, unit(lead), rounds);
                let is_own = builder.compare(Predicate::Ult, warp.lane, count);
                choose(builder, is_own, || pieces.run(warp.lane, 1, &[]), || {});
                count
            },
        ),
    };
    let count = small(
        builder,
        Opcode::UDiv,
        builder.binary(Opcode::Sub, rounds, first),
        length,
    );
    let count = wide.iter().fold(count, |count, stream| {
        builder.select(is_aligned(stream, first), count, zero)
    });
    run_pieces(pieces, warp, &wide, length, [first, count]);
    let done = builder.binary(
        Opcode::Add,
        first,
        small(builder, Opcode::Mul, count, length),
    );
    choose(
        builder,
        builder.compare(Predicate::Ne, done, rounds),
        || run_singly(done),
        || {},
    );
}

/// Runs `count` pieces of a length from the round `first` on, where the streams are aligned.
fn run_pieces<'c>(
    pieces: &Pieces<'_, 'c>,
    warp: &Warp<'_, 'c>,
    streams: &[&Stream<'c>],
    length: u64,
    [first, count]: [Value<'c>; 2],
) {
    let (builder, zero, tiles) = (
        &pieces.builder,
        first.ty().zero(),
        Tile::plan(streams, length),
    );
    let starts = Vec::from_iter(streams.iter().map(|stream| pieces.address(stream, first)));
    let address = |index: usize, piece| {
        warp.advance(
            builder,
            starts[index],
            piece,
            length * streams[index].step(),
        )
    };
    let run = |piece, ahead: u64| {
        let windows = Vec::from_iter(streams.iter().enumerate().map(|(index, &stream)| {
            let address = match tiles.iter().find(|tile| tile.stream == index) {
                Some(tile) => {
                    warp.advance(builder, tile.start(pieces, warp), warp.lane, tile.pitch)
                }
                None => builder.offset(address(index, piece), ahead * length * stream.step()),
            };
            Window { stream, address }
        }));
        let before = small(
            builder,
            Opcode::Mul,
            small(builder, Opcode::Add, piece, ahead),
            length,
        );
        pieces.run(
            builder
                .binary(Opcode::Add, first, before)
                .without_unsigned_wrap(),
            length,
            &windows,
        );
    };
    if tiles.is_empty() {
        return deal(pieces, warp, [zero, count], run);
    }
    repeat(builder, [zero, count], WARP, 1, |before| {
        let left = builder.binary(Opcode::Sub, count, before);
        let fill = |left| {
            for tile in &tiles {
                tile.fill(
                    pieces,
                    warp,
                    streams[tile.stream],
                    address(tile.stream, before),
                    left,
                );
            }
            warp.barrier(builder);
        };
        let is_full = builder.compare(Predicate::Uge, left, left.ty().constant(WARP));
        choose(builder, is_full, || fill(None), || fill(Some(left)));
        let own = || run(builder.binary(Opcode::Add, before, warp.lane), 0);
        choose(
            builder,
            builder.compare(Predicate::Ult, warp.lane, left),
            own,
            || {},
        );
        warp.barrier(builder);
    });
}

/// Deals out the numbers of pieces to the lanes, several at a time while so many are left. `run` gets
/// each as a number and a constant to add, from which the addresses of several can share a register.
fn deal<'c>(
    pieces: &Pieces<'_, 'c>,
    warp: &Warp<'_, 'c>,
    [start, end]: [Value<'c>; 2],
    run: impl Fn(Value<'c>, u64),
) {
    let (builder, size) = (
        &pieces.builder,
        pieces.counted.body.instructions().len() as u64,
    );
    let together = power_below(MOST_UNROLLED.min(MOST_UNROLLED * SMALL_ROUND / size));
    let own = |first| {
        builder
            .binary(Opcode::Add, first, warp.lane)
            .without_unsigned_wrap()
    };
    let mut rest = start;
    if together > 1 {
        let odd = small(
            builder,
            Opcode::URem,
            builder.binary(Opcode::Sub, end, start),
            together * WARP,
        );
        rest = builder.binary(Opcode::Sub, end, odd);
        repeat(builder, [own(start), rest], together * WARP, 1, |number| {
            (0..together).for_each(|turn| run(number, turn * WARP));
        });
    }
    repeat(builder, [own(rest), end], WARP, 1, |number| run(number, 0));
}

/// The warp's next pieces of a stream, in shared memory. A lane that read a long piece by itself would take only a part
/// of a sector with each load.
struct Tile {
    /// Its number among the wide ones.
    stream: usize,
    offset: u64,
    /// Of a piece, and from one to the next.
    bytes: u64,
    pitch: u64,
}

impl Tile {
    fn plan(streams: &[&Stream], length: u64) -> Vec<Self> {
        let (mut tiles, mut offset) = (Vec::new(), 0);
        for (stream, one) in streams.iter().enumerate() {
            let bytes = length * one.step();
            // The lanes' pieces then start in different banks.
            let pitch = bytes
                + if bytes.is_multiple_of(2 * WIDEST) {
                    WIDEST
                } else {
                    0
                };
            if bytes >= 2 * WIDEST && !one.writes && offset + WARP * pitch <= warp::MOST_SHARED {
                tiles.push(Tile {
                    stream,
                    offset,
                    bytes,
                    pitch,
                });
                offset += WARP * pitch;
            }
        }
        tiles
    }

    fn start<'c>(&self, pieces: &Pieces<'_, 'c>, warp: &Warp<'_, 'c>) -> Value<'c> {
        pieces
            .builder
            .offset(warp.memory(self.offset + WARP * self.pitch), self.offset)
    }

    /// `left` is the number of pieces from that address on, if there is not one for each lane.
    fn fill<'c>(
        &self,
        pieces: &Pieces<'_, 'c>,
        warp: &Warp<'_, 'c>,
        stream: &Stream<'c>,
        from: Value<'c>,
        left: Option<Value<'c>>,
    ) {
        let (builder, unit) = (&pieces.builder, unit_of(self.bytes));
        let units = self.bytes / unit;
        let last = left.map(|left| {
            small(
                builder,
                Opcode::Sub,
                small(builder, Opcode::Mul, left, units),
                1,
            )
        });
        warp.copy(builder, stream, Way::In, [unit, units], |pass| {
            let (turn, [owner, slot]) =
                (warp.turn(builder, pass), warp.owner(builder, pass, units));
            let turn = last.map_or(turn, |last| least(pieces.module, builder, turn, last));
            let piece = warp.advance(builder, self.start(pieces, warp), owner, self.pitch);
            [
                warp.advance(builder, from, turn, unit),
                warp.advance(builder, piece, slot, unit),
            ]
        });
    }
}
