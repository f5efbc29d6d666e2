//! Times programs that follow the [protocol](crate::protocol), in turns, so that all meet the same noise.

use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

use crate::process::Process;
use crate::workloads::Workload;

/// A turn repeats a workload until it has taken this many milliseconds.
const TURN: f64 = 60.0;
/// Idle threads of OpenMP and Halide spin for a while, and would take cores from the next turn.
const REST: Duration = Duration::from_millis(15);

/// A program that is ready to run one workload.
pub struct Contestant(Process);

impl Contestant {
    /// Starts a program with the workload's name as its last argument, and checks its checksum.
    pub fn start(mut command: Command, workload: Workload) -> Result<Self> {
        const LIMIT: Duration = Duration::from_secs(600);
        let opened = Self::open(&mut command, &workload.name(), LIMIT);
        let (contestant, checksum) = opened.with_context(|| format!("{command:?} failed"))?;
        ensure!(
            workload.accepts(checksum),
            "{command:?} gave the wrong checksum {checksum:e}"
        );
        Ok(contestant)
    }

    /// Starts a program with a name as its last argument, and gives its checksum. No answer may take longer than the limit.
    pub fn open(command: &mut Command, name: &str, limit: Duration) -> Result<(Self, f64)> {
        let mut contestant = Contestant(Process::start(command.arg(name), limit)?);
        let checksum = contestant.answer()?;
        Ok((contestant, checksum))
    }

    fn answer(&mut self) -> Result<f64> {
        match self.0.line()? {
            Some(line) => Ok(line.trim().parse()?),
            None => bail!("it ended early, with {}", self.0.status()?),
        }
    }

    /// The fastest run of one turn, in milliseconds.
    pub fn take_turn(&mut self) -> Result<f64> {
        std::thread::sleep(REST);
        let (mut total, mut best) = (0.0, f64::INFINITY);
        while total < TURN {
            self.0.prompt()?;
            let time = self.answer()?;
            (total, best) = (total + time, best.min(time));
        }
        Ok(best)
    }
}

/// Each contestant's median turn, in milliseconds. Each round starts with another contestant.
pub fn hold(contestants: &mut [Contestant], rounds: usize) -> Result<Vec<f64>> {
    let mut times = vec![Vec::new(); contestants.len()];
    for round in 0..rounds {
        for place in 0..contestants.len() {
            let index = (round + place) % contestants.len();
            times[index].push(contestants[index].take_turn()?);
        }
    }
    Ok(times.into_iter().map(median).collect())
}

/// The middle of some numbers, of which there must be one.
pub fn median(mut numbers: Vec<f64>) -> f64 {
    numbers.sort_by(f64::total_cmp);
    numbers[(numbers.len() - 1) / 2].midpoint(numbers[numbers.len() / 2])
}
