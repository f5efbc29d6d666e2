//! Splits an index space into an interior, where a fast variant is proved, and the edges around it.

use super::{Formulas, Guard};
use crate::kernel::Tile;

/// Below this many items, the search for an interior costs more than the interior saves.
const WORTH_SPLITTING: u64 = 1 << 13;

/// Covers a tile with disjoint tiles, and gives each the fastest variant that is proved for it. Each item counts as
/// `weight` items, such as the threads of a block.
pub fn partition(
    formulas: &Formulas,
    guards: &[Guard],
    arguments: &[u64],
    whole: Tile,
    weight: u64,
) -> Vec<(Tile, usize)> {
    if whole.count().saturating_mul(weight) < WORTH_SPLITTING {
        return vec![(whole, formulas.best_variant(guards, arguments, &whole))];
    }
    let mut tiles = Vec::new();
    cover(
        &|tile| formulas.best_variant(guards, arguments, tile),
        guards.len() - 1,
        whole,
        &mut tiles,
    );
    tiles
}

fn cover(
    best: &impl Fn(&Tile) -> usize,
    wanted: usize,
    whole: Tile,
    tiles: &mut Vec<(Tile, usize)>,
) {
    let everywhere = best(&whole);
    if everywhere >= wanted || (whole.count() < WORTH_SPLITTING && !tiles.is_empty()) {
        return tiles.push((whole, everywhere));
    }
    let Some(interior) = grow(|tile| best(tile) >= wanted, whole) else {
        return cover(best, wanted - 1, whole, tiles);
    };
    tiles.push((interior, wanted));
    // The outer axes go first, so that the edges keep whole rows.
    let mut rest = whole;
    for axis in (0..3).rev() {
        let (before, from) = rest.split(axis, interior.start[axis]);
        let (within, after) = from.split(axis, interior.end[axis]);
        for edge in [before, after].into_iter().filter(|edge| edge.count() != 0) {
            cover(best, wanted - 1, edge, tiles);
        }
        rest = within;
    }
}

/// Grows the item at the centre into a tile that is still proved, one side at a time.
fn grow(proved: impl Fn(&Tile) -> bool, whole: Tile) -> Option<Tile> {
    let start = [0, 1, 2].map(|axis| whole.start[axis].midpoint(whole.end[axis]));
    let mut interior = Some(Tile {
        start,
        end: start.map(|index| index + 1),
    })
    .filter(&proved)?;
    for axis in 0..3 {
        let margin = least(interior.start[axis] - whole.start[axis], |margin| {
            let mut tile = interior;
            tile.start[axis] = whole.start[axis] + margin;
            proved(&tile)
        });
        interior.start[axis] = whole.start[axis] + margin;
        let margin = least(whole.end[axis] - interior.end[axis], |margin| {
            let mut tile = interior;
            tile.end[axis] = whole.end[axis] - margin;
            proved(&tile)
        });
        interior.end[axis] = whole.end[axis] - margin;
    }
    Some(interior)
}

/// A small margin that works, given that `most` does. Margins are mostly tiny, so it doubles before it bisects.
fn least(most: u64, works: impl Fn(u64) -> bool) -> u64 {
    let (mut low, mut high) = (0, 0);
    while high < most && !works(high) {
        (low, high) = (high + 1, high.saturating_mul(2).clamp(1, most));
    }
    while low < high {
        let middle = low.midpoint(high);
        if works(middle) {
            high = middle
        } else {
            low = middle + 1
        }
    }
    high
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_edges_of_a_stencil_get_the_slower_variant() {
        let inside = |tile: &Tile| tile.start[0] >= 3 && tile.end[0] <= 195 && tile.start[1] >= 1;
        let mut tiles = Vec::new();
        cover(
            &|tile| 1 + usize::from(inside(tile)),
            2,
            Tile::of_size([200, 100, 1]),
            &mut tiles,
        );
        let tile = |start: [u64; 2], end: [u64; 2]| Tile {
            start: [start[0], start[1], 0],
            end: [end[0], end[1], 1],
        };
        let expected = [
            (tile([3, 1], [195, 100]), 2),
            (tile([0, 0], [200, 1]), 1),
            (tile([0, 1], [3, 100]), 1),
            (tile([195, 1], [200, 100]), 1),
        ];
        assert_eq!(tiles, expected);
    }

    #[test]
    fn a_space_with_no_interior_stays_whole() {
        let (whole, mut tiles) = (Tile::of_size([u64::MAX, 1, 1]), Vec::new());
        cover(&|_| 0, 2, whole, &mut tiles);
        assert_eq!(tiles, [(whole, 0)]);
    }
}
