//! Which pieces of work come before which, among streams or among the nodes of a graph.

/// A piece of work, by its place in a line of work that is done in order.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Stamp {
    pub line: u64,
    /// It counts from 1.
    pub number: u64,
}

/// Some work, and all that is before it in each line.
#[derive(Clone, Default)]
pub struct Clock(Vec<Stamp>);

impl Clock {
    fn search(&self, line: u64) -> Result<usize, usize> {
        self.0.binary_search_by_key(&line, |stamp| stamp.line)
    }

    /// The number of the last piece of a line that it has, or 0.
    pub fn get(&self, line: u64) -> u64 {
        self.search(line).map_or(0, |index| self.0[index].number)
    }

    pub fn has(&self, stamp: Stamp) -> bool {
        self.get(stamp.line) >= stamp.number
    }

    pub fn add(&mut self, stamp: Stamp) {
        match self.search(stamp.line) {
            Ok(index) => self.0[index].number = self.0[index].number.max(stamp.number),
            Err(index) => self.0.insert(index, stamp),
        }
    }

    pub fn join(&mut self, other: &Self) {
        other.stamps().for_each(|stamp| self.add(stamp));
    }

    pub fn stamps(&self) -> impl Iterator<Item = Stamp> {
        self.0.iter().copied()
    }

    pub fn retain_lines(&mut self, keep: impl Fn(u64) -> bool) {
        self.0.retain(|stamp| keep(stamp.line));
    }
}
