//! A GPU kernel's further entries: one for the launches that most programs make, and one for items with long rows.
//!
//! Each runs one variant, the direct entry the last. Its grid must cover the tile, so it has no loop around the items. It takes the tile's
//! bounds and the sizes among its arguments as 32-bit numbers, and may move 16 bytes in one access.

use serde::{Deserialize, Serialize};

use crate::bounds::{FormulaId, Formulas, Sign};
use crate::kernel::Tile;

/// What each 32-bit number is below. A block beyond the end of the tile then still has indices that fit an `i32`.
pub const LIMIT: u64 = (1 << 31) - (1 << 16);
/// The bytes of the widest access.
pub const WIDEST: u64 = 16;
/// The threads that work together in a [`Rows`] entry. The width of its blocks must be a multiple of this.
pub const WARP: u64 = 32;
/// The most threads in one of those blocks.
pub const ROW_THREADS: u32 = 128;

/// What a launch must keep to.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Direct {
    /// The entry's name.
    pub symbol: String,
    /// The 8-byte parameters that it takes in 4 bytes.
    pub narrow: Vec<usize>,
    /// The pointers and numbers that must be multiples of [`WIDEST`].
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

/// An entry in which the threads of a warp help each other along their items' rows.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Rows {
    /// What a launch must keep to.
    pub entry: Direct,
    /// The variant that it runs. It also serves the tiles of any later one.
    pub variant: usize,
    /// How many threads along `x` run one item.
    pub lanes: u64,
    /// What `lengths` speak of.
    pub formulas: Formulas,
    /// The rounds of each inner loop along a row, with the least number of them at which the entry pays.
    pub lengths: Vec<(FormulaId, u64)>,
}

impl Rows {
    /// The threads that run a tile, if the entry can run it and is likely to be the fastest.
    pub fn threads(&self, arguments: &[u64], tile: Tile) -> Option<[u64; 3]> {
        /// So few items leave a card idle, so that a warp for each costs little even if their rows are short.
        const FEW_ITEMS: u64 = 1 << 16;
        let [width, height, depth] = self.entry.split(arguments, tile)?.0.size();
        let values = self.formulas.evaluate(arguments, &tile);
        let pays = |&(rounds, least): &(FormulaId, u64)| {
            let most = values[rounds.index()].bounds(Sign::Unsigned).1;
            match most < LIMIT.into() {
                true => most >= least.into(),
                // The length comes from memory.
                false => self.lanes == 1 || tile.count() <= FEW_ITEMS,
            }
        };
        let width = width * self.lanes;
        ((WARP..LIMIT).contains(&width) && self.lengths.iter().any(pays))
            .then_some([width, height, depth])
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::bounds::{Formula, Term};

    #[test]
    fn a_warp_shares_only_long_rows_or_few() {
        let formulas = [Term::Parameter(0), Term::Unknown].map(|term| Formula { bits: 64, term });
        let threads = |formula, lanes, length, items| {
            let rows = Rows {
                entry: Direct {
                    symbol: String::new(),
                    narrow: Vec::new(),
                    aligned: Vec::new(),
                    items: 1,
                },
                variant: 0,
                lanes,
                formulas: Formulas(formulas.to_vec()),
                lengths: vec![(FormulaId(formula), 64)],
            };
            rows.threads(&[length], Tile::of_size([items, 1, 1]))
                .map(|size| size[0])
        };
        assert_eq!(
            [63, 64].map(|length| threads(0, WARP, length, 3)),
            [None, Some(96)]
        );
        assert_eq!(
            [31, 32].map(|items| threads(0, 1, 64, items)),
            [None, Some(32)]
        );
        assert_eq!(threads(0, WARP, 64, 1 << 26), None);
        assert_eq!(
            [2, 1 << 20].map(|items| threads(1, WARP, 0, items)),
            [Some(64), None]
        );
    }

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
