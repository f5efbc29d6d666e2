//! Keeps one thread for each item, and its rounds in their order. The warp moves a *tile* of its 32 rows at a time
//! between global and shared memory, with neighbouring lanes on neighbouring bytes.

use outrigger_abi::direct::{LIMIT, WARP, WIDEST};
use outrigger_llvm::{Opcode, Predicate, Value};

use super::pieces::{self, Pieces, Window, unit_of};
use super::streams::Stream;
use super::warp::{self, Warp, Way};
use super::{Item, Walk, choose, least, or_zero, power_below, repeat, small};

/// The bytes of a row in a tile: a line of the cache, or at least a sector.
const MOST_BYTES: u64 = 128;
const LEAST_BYTES: u64 = 32;

/// How one loop uses shared memory.
struct Plan<'a, 'c> {
    /// The rounds of a tile, and of a piece.
    rounds: u64,
    length: u64,
    areas: Vec<Area<'a, 'c>>,
    bytes: u64,
}

/// A stream's part of a tile. Each lane's row is followed by its address. If all lanes have the same, it is there once.
struct Area<'a, 'c> {
    stream: &'a Stream<'c>,
    offset: u64,
    /// Of a row, and from one to the next.
    bytes: u64,
    pitch: u64,
}

/// From how many rounds on a loop is a reason to stage.
pub fn least_rounds(walk: &Walk) -> Option<u64> {
    Plan::of(walk).map(|plan| plan.rounds)
}

/// Each walk comes with its number of rounds.
pub fn reshape<'c>(item: &Item<'_, 'c>, warp: &Warp<'_, 'c>, walks: &[(Walk<'c>, Value<'c>)]) {
    for (walk, rounds) in walks {
        let Some(plan) = Plan::of(walk) else {
            continue;
        };
        let starts = Vec::from_iter(walk.counted.carried.iter().map(|carried| carried.start));
        let pieces = Pieces::open(item.module, warp, &walk.counted, &starts, Vec::new());
        let (builder, word) = (&pieces.builder, warp.lane.ty());
        let rounds = least(item.module, builder, *rounds, rounds.ty().constant(LIMIT));
        // A warp that lacks some lanes, or whose lanes have parted ways, leaves it all to the loop.
        let done = or_zero(builder, warp.is_whole(builder), || {
            let least = |a, b| least(item.module, builder, a, b);
            let rounds = warp.reduce(builder, builder.resize(rounds, word), least);
            let rounds = builder.select(plan.have_same_starts(&pieces, warp), rounds, word.zero());
            let first = plan.run_until_aligned(&pieces, warp, rounds);
            let odd = small(
                builder,
                Opcode::URem,
                builder.binary(Opcode::Sub, rounds, first),
                plan.rounds,
            );
            let end = builder.binary(Opcode::Sub, rounds, odd);
            plan.run(&pieces, warp, [first, end]);
            end
        });
        let (values, has_failed) = (pieces.values(), pieces.has_failed());
        pieces.close(done, &values, has_failed);
    }
}

impl<'a, 'c> Plan<'a, 'c> {
    fn of(walk: &'a Walk<'c>) -> Option<Self> {
        let movable = || {
            let all = walk.streams.all.iter();
            all.filter(|stream| {
                stream.is_movable && (stream.is_row || !(stream.varies || stream.writes))
            })
        };
        let widest = movable()
            .filter(|stream| stream.is_row)
            .map(Stream::step)
            .max()?;
        let halves = std::iter::successors(Some(power_below(MOST_BYTES / widest)), |rounds| {
            Some(rounds / 2)
        });
        halves
            .take_while(|rounds| rounds * widest >= LEAST_BYTES)
            .find_map(|rounds| {
                let (mut areas, mut offset) = (Vec::new(), 0);
                for stream in movable() {
                    let bytes = rounds * stream.step();
                    // With an odd number of the widest units, the lanes' rows start in different banks.
                    let pitch =
                        ((bytes.div_ceil(WIDEST) + 1) | 1) * WIDEST * u64::from(stream.is_row);
                    areas.push(Area {
                        stream,
                        offset,
                        bytes,
                        pitch,
                    });
                    offset += (WARP * pitch).max(bytes.next_multiple_of(WARP * stream.alignment()));
                }
                let length = pieces::length(&walk.counted, widest);
                (offset <= warp::MOST_SHARED).then_some(Plan {
                    rounds,
                    length,
                    areas,
                    bytes: offset,
                })
            })
    }

    /// Whether the streams that are there once do start at the same place in each lane. An outer loop could differ.
    fn have_same_starts(&self, pieces: &Pieces<'_, 'c>, warp: &Warp<'_, 'c>) -> Value<'c> {
        let (builder, types) = (&pieces.builder, pieces.module.context());
        let common = self.areas.iter().filter(|area| !area.stream.is_row);
        let are_same = common.fold(types.integer(1).constant(1), |all, area| {
            let start = pieces.address(area.stream, warp.lane.ty().zero());
            let start = builder.cast(Opcode::PtrToInt, start, types.integer(64));
            builder.binary(
                Opcode::And,
                all,
                builder.compare(Predicate::Eq, start, warp.first(builder, start)),
            )
        });
        warp.all(builder, are_same)
    }

    /// Runs the few rounds after which the first lane's widest row is aligned, and gives their number.
    fn run_until_aligned(
        &self,
        pieces: &Pieces<'_, 'c>,
        warp: &Warp<'_, 'c>,
        most: Value<'c>,
    ) -> Value<'c> {
        let rows = self.areas.iter().filter(|area| area.stream.is_row);
        let lead = rows.max_by_key(|area| area.bytes).expect("there is a row");
        if lead.stream.step() >= WIDEST {
            return most.ty().zero();
        }
        let count = warp.first(
            &pieces.builder,
            pieces.until_aligned(lead.stream, WIDEST, most),
        );
        repeat(&pieces.builder, [most.ty().zero(), count], 1, 1, |round| {
            pieces.run(round, 1, &[])
        });
        count
    }

    /// Runs the rounds between two bounds, which make whole tiles.
    fn run(&self, pieces: &Pieces<'_, 'c>, warp: &Warp<'_, 'c>, bounds: [Value<'c>; 2]) {
        let (builder, memory) = (&pieces.builder, warp.memory(self.bytes));
        let are_aligned = Vec::from_iter(self.areas.iter().map(|area| {
            area.stream.is_row.then(|| {
                let [start, first] = [bounds[0].ty().zero(), bounds[0]]
                    .map(|round| pieces.address(area.stream, round));
                builder.store(start, area.address_of_row(pieces, warp, memory, warp.lane));
                warp.all(
                    builder,
                    warp.is_aligned(builder, first, unit_of(area.bytes)),
                )
            })
        }));
        warp.barrier(builder);
        repeat(builder, bounds, self.rounds, 1, |first| {
            let copy = |way| {
                for (area, &is_aligned) in self.areas.iter().zip(&are_aligned) {
                    let is_needed = match way {
                        Way::In => area.stream.reads,
                        Way::Out => area.stream.writes,
                    };
                    if is_needed {
                        area.copy(pieces, warp, memory, way, first, is_aligned);
                    }
                }
            };
            copy(Way::In);
            warp.barrier(builder);
            self.run_tile(pieces, warp, memory, first);
            warp.barrier(builder);
            copy(Way::Out);
        });
        warp.barrier(builder);
    }

    fn run_tile(
        &self,
        pieces: &Pieces<'_, 'c>,
        warp: &Warp<'_, 'c>,
        memory: Value<'c>,
        first: Value<'c>,
    ) {
        let (builder, count) = (&pieces.builder, self.rounds / self.length);
        let size = self.length * pieces.counted.body.instructions().len() as u64;
        let unrolled = power_below(count.min(pieces::MOST_INSTRUCTIONS / size));
        let bounds = [0, count].map(|bound| first.ty().constant(bound));
        repeat(builder, bounds, 1, unrolled, |piece| {
            let windows = Vec::from_iter(self.areas.iter().map(|area| {
                let (stream, row) = (area.stream, area.row(pieces, warp, memory, warp.lane));
                let address = warp.advance(builder, row, piece, self.length * stream.step());
                Window { stream, address }
            }));
            let before = small(builder, Opcode::Mul, piece, self.length);
            let round = builder.binary(Opcode::Add, first, before);
            pieces.run(round.without_unsigned_wrap(), self.length, &windows);
        });
    }
}

impl<'c> Area<'_, 'c> {
    fn row(
        &self,
        pieces: &Pieces<'_, 'c>,
        warp: &Warp<'_, 'c>,
        memory: Value<'c>,
        lane: Value<'c>,
    ) -> Value<'c> {
        warp.advance(
            &pieces.builder,
            pieces.builder.offset(memory, self.offset),
            lane,
            self.pitch,
        )
    }

    fn address_of_row(
        &self,
        pieces: &Pieces<'_, 'c>,
        warp: &Warp<'_, 'c>,
        memory: Value<'c>,
        lane: Value<'c>,
    ) -> Value<'c> {
        pieces
            .builder
            .offset(self.row(pieces, warp, memory, lane), self.pitch - WIDEST)
    }

    /// Moves the tile that starts with the round `first`. `is_aligned` says whether all rows allow the widest unit.
    fn copy(
        &self,
        pieces: &Pieces<'_, 'c>,
        warp: &Warp<'_, 'c>,
        memory: Value<'c>,
        way: Way,
        first: Value<'c>,
        is_aligned: Option<Value<'c>>,
    ) {
        let (builder, stream) = (&pieces.builder, self.stream);
        let [wide, narrow] = [unit_of(self.bytes), stream.alignment().min(WIDEST)];
        let Some(is_aligned) = is_aligned else {
            let (from, units) = (pieces.address(stream, first), self.bytes / narrow);
            return warp.copy(
                builder,
                stream,
                way,
                [narrow, units.div_ceil(WARP)],
                |pass| {
                    let turn = warp.turn(builder, pass);
                    let within = least(pieces.module, builder, turn, turn.ty().constant(units - 1));
                    let to = builder.offset(memory, self.offset);
                    [
                        warp.advance(builder, from, within, narrow),
                        warp.advance(builder, to, turn, narrow),
                    ]
                },
            );
        };
        let global = pieces.module.context().pointer_in(warp::GLOBAL_MEMORY);
        let copy = |unit| {
            warp.copy(builder, stream, way, [unit, self.bytes / unit], |pass| {
                let [owner, slot] = warp.owner(builder, pass, self.bytes / unit);
                let start = builder.load(global, self.address_of_row(pieces, warp, memory, owner));
                let [word, byte] = [64, 8].map(|bits| pieces.module.context().integer(bits));
                let scaled = |count, by| {
                    builder.binary(Opcode::Mul, builder.resize(count, word), word.constant(by))
                };
                let distance = builder.binary(
                    Opcode::Add,
                    scaled(first, stream.step()),
                    scaled(slot, unit),
                );
                let row = self.row(pieces, warp, memory, owner);
                [
                    builder.index(byte, start, distance),
                    warp.advance(builder, row, slot, unit),
                ]
            })
        };
        match wide == narrow {
            true => copy(wide),
            false => choose(builder, is_aligned, || copy(wide), || copy(narrow)),
        }
    }
}
