//! Spreads a tile over the host's threads, for the `host` and `cpu` devices.

use std::ops::ControlFlow;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use outrigger_abi::kernel::Tile;

/// Enough pieces that uneven items even out, and few enough that taking one costs nothing.
const PIECES_PER_THREAD: u64 = 64;
/// Pieces of a row are multiples of this many items, so that vector loops have no remainder.
const VECTOR_ITEMS: u64 = 64;
/// About what it costs to wake other threads and wait for them.
const WAKING_TIME: Duration = Duration::from_micros(20);
/// A loop of more items takes longer than that, whatever they do.
const SURELY_WORTH_WAKING: u64 = 1 << 17;

/// Runs `work` on disjoint pieces that cover a tile, until one of them breaks.
pub fn spread(tile: Tile, work: &(dyn Fn(&Tile) -> ControlFlow<()> + Sync)) {
    let threads = rayon::current_num_threads() as u64;
    if threads == 1 || tile.count() == 1 {
        let _only_piece = work(&tile);
        return;
    }
    let (pieces, next) = (Pieces::new(tile, threads), AtomicU64::new(0));
    let run_one = || {
        let index = next.fetch_add(1, Relaxed);
        let more = index < pieces.count && work(&pieces.get(index)).is_continue();
        if !more {
            next.store(pieces.count, Relaxed);
        }
        more
    };

    // A short loop is over before another thread could wake. With few pieces, trying one alone risks too much.
    if tile.count() < SURELY_WORTH_WAKING && pieces.count >= 4 * threads {
        let start = Instant::now();
        for done in 1..=pieces.count as u32 {
            if !run_one() {
                return;
            }
            if done.is_power_of_two()
                && start.elapsed() * (pieces.count as u32 - done) > WAKING_TIME * done
            {
                break;
            }
        }
    }
    let helpers = threads.min(pieces.count.saturating_sub(next.load(Relaxed)));
    if helpers != 0 {
        rayon::in_place_scope(|scope| {
            for _ in 1..helpers {
                scope.spawn(|_| while run_one() {});
            }
            while run_one() {}
        });
    }
}

/// A tile cut into equal boxes.
struct Pieces {
    tile: Tile,
    size: [u64; 3],
    per_axis: [u64; 3],
    count: u64,
}

impl Pieces {
    fn new(tile: Tile, threads: u64) -> Self {
        let mut items = tile.count().div_ceil(threads * PIECES_PER_THREAD);
        if tile.count() >= 4 * threads * VECTOR_ITEMS {
            items = items.next_multiple_of(VECTOR_ITEMS);
        }
        let size = tile.size().map(|length| {
            let taken = items.clamp(1, length);
            items /= length;
            taken
        });
        let per_axis = [0, 1, 2].map(|axis| tile.size()[axis].div_ceil(size[axis]));
        Pieces {
            tile,
            size,
            per_axis,
            count: per_axis.iter().product(),
        }
    }

    fn get(&self, mut index: u64) -> Tile {
        let mut piece = self.tile;
        for axis in 0..3 {
            piece.start[axis] += index % self.per_axis[axis] * self.size[axis];
            piece.end[axis] =
                piece.end[axis].min(piece.start[axis].saturating_add(self.size[axis]));
            index /= self.per_axis[axis];
        }
        piece
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pieces_cover_a_tile_once() {
        for size in [
            [1, 1, 1],
            [1000, 1, 1],
            [7, 300, 1],
            [5000, 3, 1],
            [9, 8, 70],
            [1, 1, 513],
        ] {
            let tile = Tile {
                start: [3, 2, 1],
                end: [3 + size[0], 2 + size[1], 1 + size[2]],
            };
            let pieces = Pieces::new(tile, 3);
            let mut seen = std::collections::HashSet::new();
            for Tile { start, end } in (0..pieces.count).map(|index| pieces.get(index)) {
                assert!(
                    (0..3)
                        .all(|axis| tile.start[axis] <= start[axis] && end[axis] <= tile.end[axis])
                );
                for z in start[2]..end[2] {
                    for y in start[1]..end[1] {
                        assert!((start[0]..end[0]).all(|x| seen.insert([x, y, z])));
                    }
                }
            }
            assert_eq!(seen.len() as u64, tile.count());
        }
    }

    #[test]
    fn the_largest_range_ends_where_it_should() {
        let pieces = Pieces::new(Tile::of_size([u64::MAX, 1, 1]), 2);
        assert_eq!(pieces.get(pieces.count - 1).end[0], u64::MAX);
    }
}
