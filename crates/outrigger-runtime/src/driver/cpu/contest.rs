//! Finds the faster of a kernel's two codes by timing pieces of its launches. Both give the same bits.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Instant;

use outrigger_abi::manifest::CpuCode;

/// The most pieces of one launch that the code which seems slower gets, and the least share of the launch that is left.
const MOST_TRIALS: u64 = 3;
const PIECES_PER_TRIAL: u64 = 24;
/// A code that takes so many times as long needs no second trial in the same launch.
const CLEAR_RATIO: u64 = 2;

/// What is known of one kernel on launches of about one shape. Launches may race for it, which costs only time.
#[derive(Default)]
pub struct Standing {
    launches: AtomicU64,
    /// For each code, picoseconds for an item, or 0.
    times: [AtomicU64; 2],
}

/// One launch's share in that.
pub struct Contest<'a> {
    standing: &'a Standing,
    favourite: CpuCode,
    items: u64,
    /// Whether it times any pieces. Ever fewer launches do.
    is_open: bool,
    is_first: bool,
    pieces: AtomicU64,
}

impl Standing {
    pub fn enter(&self, favourite: CpuCode, items: u64) -> Contest<'_> {
        let number = self.launches.fetch_add(1, Relaxed) + 1;
        Contest {
            standing: self,
            favourite,
            items,
            is_open: number.is_power_of_two(),
            is_first: number == 1,
            pieces: AtomicU64::new(0),
        }
    }

    pub fn leader(&self, favourite: CpuCode) -> CpuCode {
        match (self.time(favourite), self.time(other(favourite))) {
            (own, rival @ 1..) if rival < own => other(favourite),
            _ => favourite,
        }
    }

    fn time(&self, code: CpuCode) -> u64 {
        self.times[code as usize].load(Relaxed)
    }

    /// Cold caches and interruptions only ever add time, so a longer one counts for less than a shorter one.
    fn note(&self, code: CpuCode, time: u64) {
        let new = match self.time(code) {
            0 => time,
            old if time < old => (old + 3 * time) / 4,
            old => old + (time - old).min(old) / 4,
        };
        self.times[code as usize].store(new.max(1), Relaxed);
    }
}

impl Contest<'_> {
    /// Runs a piece of so many items.
    pub fn run<T>(&self, items: u64, work: impl FnOnce(CpuCode) -> T) -> T {
        let leader = self.standing.leader(self.favourite);
        let turn = self.is_open.then(|| self.pieces.fetch_add(1, Relaxed));
        let Some(code) = turn.and_then(|turn| self.on_trial(leader, turn, self.items / items))
        else {
            return work(leader);
        };
        let start = Instant::now();
        let result = work(code);
        self.standing.note(
            code,
            (start.elapsed().as_nanos() * 1000 / u128::from(items)) as u64,
        );
        result
    }

    /// Each trial of the rival lies between two of the leader, since neighbouring pieces are most alike.
    fn on_trial(&self, leader: CpuCode, turn: u64, pieces: u64) -> Option<CpuCode> {
        // A program that launches a few long pieces once should not pay for a trial.
        let trials = (pieces / PIECES_PER_TRIAL).clamp((!self.is_first).into(), MOST_TRIALS);
        let is_clear = self.standing.time(other(leader)) > CLEAR_RATIO * self.standing.time(leader);
        match turn {
            _ if pieces == 1 && !self.is_first => Some(other(leader)),
            _ if turn > 2 * trials => None,
            _ if turn.is_multiple_of(2) => Some(leader),
            _ => (turn == 1 || !is_clear).then_some(other(leader)),
        }
    }
}

fn other(code: CpuCode) -> CpuCode {
    match code {
        CpuCode::Gangs => CpuCode::Items,
        CpuCode::Items => CpuCode::Gangs,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_faster_code_leads_and_the_other_gets_few_pieces() {
        let standing = Standing::default();
        standing.note(CpuCode::Gangs, 9000);
        assert_eq!(standing.leader(CpuCode::Gangs), CpuCode::Gangs);
        standing.note(CpuCode::Items, 1000);
        // One interruption does not undo that.
        standing.note(CpuCode::Items, 1_000_000);
        assert_eq!(standing.leader(CpuCode::Gangs), CpuCode::Items);

        let mut trials = 0;
        for _ in 0..100 {
            let contest = standing.enter(CpuCode::Gangs, 128);
            let turns = (0..128).filter(|_| contest.is_open);
            let codes = turns.filter_map(|turn| contest.on_trial(CpuCode::Items, turn, 128));
            trials += codes.filter(|&code| code == CpuCode::Gangs).count();
        }
        assert_eq!(trials, 7);
    }
}
