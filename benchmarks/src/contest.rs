//! Times programs that follow the [protocol](crate::protocol), in turns, so that all meet the same noise.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use crate::workloads::Workload;

/// A turn repeats a workload until it has taken this many milliseconds.
const TURN: f64 = 60.0;
/// Idle threads of OpenMP and Halide spin for a while, and would take cores from the next turn.
const REST: Duration = Duration::from_millis(15);

/// A program that is ready to run one workload.
pub struct Contestant {
    process: Child,
    answers: BufReader<ChildStdout>,
}

impl Contestant {
    /// Starts a program with the workload's name as its last argument, and checks its checksum.
    pub fn start(mut command: Command, workload: Workload) -> Result<Self> {
        let (contestant, checksum) = Self::open(&mut command, &workload.name())?;
        ensure!(
            workload.accepts(checksum),
            "{command:?} gave the wrong checksum {checksum:e}"
        );
        Ok(contestant)
    }

    /// Starts a program with a name as its last argument, and gives its checksum.
    pub fn open(command: &mut Command, name: &str) -> Result<(Self, f64)> {
        command
            .arg(name)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped());
        let mut process = command
            .spawn()
            .with_context(|| format!("cannot start {command:?}"))?;
        let answers = BufReader::new(process.stdout.take().expect("it is piped"));
        let mut contestant = Contestant { process, answers };
        let checksum = contestant
            .answer()
            .with_context(|| format!("{command:?} failed"))?;
        Ok((contestant, checksum))
    }

    fn answer(&mut self) -> Result<f64> {
        let mut line = String::new();
        ensure!(self.answers.read_line(&mut line)? != 0, "it ended early");
        Ok(line.trim().parse()?)
    }

    /// The fastest run of one turn, in milliseconds.
    fn take_turn(&mut self) -> Result<f64> {
        std::thread::sleep(REST);
        let (mut total, mut best) = (0.0, f64::INFINITY);
        while total < TURN {
            writeln!(self.process.stdin.as_ref().expect("it is piped"))?;
            let time = self.answer()?;
            (total, best) = (total + time, best.min(time));
        }
        Ok(best)
    }
}

impl Drop for Contestant {
    fn drop(&mut self) {
        // This closes its input, which ends it. Its status says nothing that its answers did not.
        let _ = self.process.wait();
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
