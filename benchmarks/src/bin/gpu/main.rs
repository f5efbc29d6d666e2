//! Checks a GPU with the conformance suite, and times it beside CUDA C++. `benchmarks/gpu.sh` builds the bundle in
//! which it runs, next to the suite and the twins.

mod cases;

use std::num::NonZeroUsize;
use std::process::{Command, ExitCode};

use anyhow::{Result, ensure};
use benchmarks::contest::{self, Contestant};
use clap::{Parser, ValueEnum};
use outrigger::Device;

use crate::cases::Case;

/// Checks a GPU with Outrigger's conformance suite, times it beside CUDA C++, and prints one table.
#[derive(Parser)]
#[command(name = "check")]
struct Arguments {
    /// The workloads to time [default: all]
    cases: Vec<Case>,
    /// The device to check
    #[arg(long, default_value = "cuda")]
    device: String,
    /// How many turns each gets at each workload
    #[arg(long, default_value = "7")]
    rounds: NonZeroUsize,
    /// Is Outrigger's contestant
    #[arg(long, hide = true)]
    serve: bool,
}

fn main() -> Result<ExitCode> {
    let arguments = Arguments::parse();
    let dev = Device::named(&arguments.device)?;
    if arguments.serve {
        return arguments.cases[0]
            .serve(&dev.fast_math())
            .map(|()| ExitCode::SUCCESS);
    }
    let suite = beside("conformance")?
        .env("OUTRIGGER_DEVICE", dev.name())
        .output()?;
    let verdicts = String::from_utf8_lossy(&suite.stdout);
    println!(
        "Outrigger {} on {}\n",
        env!("CARGO_PKG_VERSION"),
        dev.description()
    );
    verdicts
        .lines()
        .filter(|line| !line.ends_with(" ok"))
        .for_each(|line| println!("Conformance: {line}"));
    eprint!("{}", String::from_utf8_lossy(&suite.stderr));

    println!(
        "\n| Workload | Outrigger (ms) | CUDA C++ (ms) | Speed | Of the copy's bandwidth |\n| --- | ---: | ---: | ---: | ---: |"
    );
    let (mut bandwidth, mut is_sound) = (None, suite.status.success());
    for &case in if arguments.cases.is_empty() {
        Case::value_variants()
    } else {
        &arguments.cases
    } {
        match race(case, &arguments) {
            Ok([ours, twin]) => {
                let rate = |time: f64| case.traffic().map(|bytes| bytes as f64 / time);
                bandwidth = if case == Case::Copy {
                    rate(twin)
                } else {
                    bandwidth
                };
                let share = rate(ours)
                    .zip(bandwidth)
                    .map_or(String::new(), |(rate, most)| {
                        format!("{:.0}%", 100.0 * rate / most)
                    });
                println!(
                    "| {} | {ours:.4} | {twin:.4} | {:.2}x | {share} |",
                    case.name(),
                    twin / ours
                );
            }
            Err(error) => {
                println!("| {} | FAILED: {error:#} | | | |", case.name());
                is_sound = false;
            }
        }
    }
    Ok(ExitCode::from(u8::from(!is_sound)))
}

/// Another program of the bundle.
fn beside(name: &str) -> Result<Command> {
    let path = std::env::current_exe()?.with_file_name(name);
    ensure!(
        path.exists(),
        "{} is missing; build the whole bundle with benchmarks/gpu.sh",
        path.display()
    );
    Ok(Command::new(path))
}

/// The milliseconds of Outrigger and of the twin, if their outputs agree.
fn race(case: Case, arguments: &Arguments) -> Result<[f64; 2]> {
    const TOLERANCE: f64 = 1e-3;
    let mut own = Command::new(std::env::current_exe()?);
    own.args(["--serve", "--device", &arguments.device]);
    let ((ours, got), (twin, want)) = (
        Contestant::open(&mut own, &case.name())?,
        Contestant::open(&mut beside("twins")?, &case.name())?,
    );
    ensure!(
        (got - want).abs() <= TOLERANCE * want.abs(),
        "the checksum is {got:e}, and the twin's {want:e}"
    );
    let times = contest::hold(&mut [ours, twin], arguments.rounds.get())?;
    Ok([times[0], times[1]])
}
