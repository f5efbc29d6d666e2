//! Decides when all the kernels of a context are stuck for good.

use std::time::{Duration, Instant};

/// How long kernels may repeat themselves while the host waits. Another host thread could still write what they wait for.
const PATIENCE: Duration = Duration::from_secs(2);

/// How many rounds each stuck core must run in vain during that time. One that the system has not let run may hold
/// a block whose wait is over.
const ROUNDS: u32 = 64;

#[derive(Default)]
pub struct Stall {
    /// When nothing last worked, if nothing has since.
    since: Option<Instant>,
    stuck_cores: usize,
    /// The cores that have run their rounds since then.
    confirmed: usize,
}

/// One core's rounds in vain since some time.
#[derive(Default)]
pub struct Vigil {
    since: Option<Instant>,
    rounds: u32,
}

impl Stall {
    /// Something has made progress, or could have.
    pub fn interrupt(&mut self) {
        (self.since, self.confirmed) = (None, 0);
    }

    pub fn count_core(&mut self, is_stuck: bool) {
        self.stuck_cores = if is_stuck {
            self.stuck_cores + 1
        } else {
            self.stuck_cores - 1
        };
    }

    /// Notes a round in vain while nothing else works, and tells whether that settles it.
    pub fn is_final(&mut self, vigil: &mut Vigil) -> bool {
        let since = *self.since.get_or_insert_with(Instant::now);
        if vigil.since.replace(since) != Some(since) {
            vigil.rounds = 0;
        }
        vigil.rounds = vigil.rounds.saturating_add(1);
        self.confirmed += usize::from(vigil.rounds == ROUNDS);
        self.confirmed >= self.stuck_cores && since.elapsed() > PATIENCE
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_core_that_has_not_run_is_no_deadlock() {
        let mut stall = Stall {
            since: Instant::now().checked_sub(2 * PATIENCE),
            stuck_cores: 2,
            confirmed: 0,
        };
        let [mut busy, mut starved] = [(); 2].map(|()| Vigil::default());
        assert!((0..10 * ROUNDS).all(|_| !stall.is_final(&mut busy)));
        assert!((0..ROUNDS).any(|_| stall.is_final(&mut starved)));
    }
}
