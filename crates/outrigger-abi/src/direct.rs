//! A GPU kernel's second entry, for the launches that most programs make.
//!
//! It runs the last variant. Its grid must cover the tile, so it has no loop around the items. It takes the tile's
//! bounds and the sizes among its arguments as 32-bit numbers, and may move 16 bytes in one access.

use serde::{Deserialize, Serialize};

use crate::kernel::Tile;

/// What each 32-bit number is below. A block beyond the end of the tile then still has indices that fit an `i32`.
pub const LIMIT: u64 = (1 << 31) - (1 << 16);
/// The bytes of the widest access.
pub const WIDEST: u64 = 16;

/// What a launch must keep to.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Direct {
    /// The entry's name.
    pub symbol: String,
    /// The 8-byte parameters that it takes in 4 bytes.
    pub narrow: Vec<usize>,
    /// The pointers that must be multiples of [`WIDEST`].
    pub aligned: Vec<usize>,
    /// How many neighbours along `x` each thread runs. A tile's bounds must be multiples of it.
    pub items: u64,
}

impl Direct {
    /// The part of a tile that the entry can run, and the rest, which is shorter than one thread's items.
    pub fn split(&self, arguments: &[u64], tile: Tile) -> Option<(Tile, Tile)> {
        let numbers = self.narrow.iter().map(|&index| arguments[index]);
        let fits = numbers.chain(tile.end).all(|number| number < LIMIT)
            && self
                .aligned
                .iter()
                .all(|&index| arguments[index].is_multiple_of(WIDEST))
            && tile.start[0].is_multiple_of(self.items);
        let end = tile.end[0] - tile.end[0] % self.items;
        (fits && end > tile.start[0]).then(|| tile.split(0, end))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_runs_only_what_keeps_to_its_terms() {
        let direct = Direct {
            symbol: String::new(),
            narrow: vec![0],
            aligned: vec![1],
            items: 4,
        };
        let lengths = |arguments: [u64; 2], start, end| {
            let parts = direct.split(
                &arguments,
                Tile {
                    start: [start, 0, 0],
                    end: [end, 1, 1],
                },
            );
            parts.map(|(own, rest)| (own.count(), rest.count()))
        };
        assert_eq!(lengths([LIMIT - 1, 32], 4, 103), Some((96, 3)));
        assert_eq!(lengths([LIMIT, 32], 4, 103), None);
        assert_eq!(lengths([0, 36], 4, 103), None);
        assert_eq!(lengths([0, 32], 5, 103), None);
        assert_eq!(lengths([0, 32], 4, 7), None);
        assert_eq!(lengths([0, 32], 4, LIMIT), None);
    }
}
