//! Checks a GPU with the conformance suite, and times it beside CUDA C++. `benchmarks/gpu.sh` builds the bundle in
//! which it runs, next to the suite and the twins.

mod cases;

use std::num::NonZeroUsize;
use std::process::{Command, ExitCode};
use std::time::Duration;

use anyhow::{Result, ensure};
use benchmarks::contest::{Contestant, median};
use benchmarks::process::Process;
use clap::{Parser, ValueEnum};
use outrigger::Device;

use crate::cases::Case;

/// Checks a GPU with Outrigger's conformance suite, and times it beside CUDA C++. Each case has a process of its own.
#[derive(Parser)]
#[command(name = "check")]
struct Arguments {
    /// The workloads to time [default: all, after the conformance suite]
    cases: Vec<Case>,
    /// The device to check
    #[arg(long, default_value = "cuda")]
    device: String,
    /// How many turns each gets at each workload
    #[arg(long, default_value = "7")]
    rounds: NonZeroUsize,
    /// The seconds after which a silent process is killed
    #[arg(long, default_value = "120")]
    limit: u32,
    /// Is Outrigger's contestant
    #[arg(long, hide = true)]
    serve: bool,
}

fn main() -> Result<ExitCode> {
    let arguments = Arguments::parse();
    let dev = Device::named(&arguments.device)?;
    if arguments.serve {
        let serve = |case: &Case| case.serve(&dev.fast_math());
        return (arguments.cases.iter().try_for_each(serve)).map(|()| ExitCode::SUCCESS);
    }
    println!(
        "Outrigger {} on {}\n",
        env!("CARGO_PKG_VERSION"),
        dev.description()
    );
    let (mut cases, mut is_sound) = (&arguments.cases[..], true);
    if cases.is_empty() {
        cases = Case::value_variants();
        is_sound = conforms(&arguments).unwrap_or_else(|error| {
            println!("The conformance suite FAILED: {error:#}");
            false
        });
        println!();
    }
    println!(
        "| Workload | Outrigger (ms) | Twin (ms) | Speed | Target | Of the copy's bandwidth | Trouble |"
    );
    println!("| --- | ---: | ---: | ---: | ---: | ---: | --- |");
    let mut bandwidth = None;
    for &case in cases {
        let Race {
            times: [ours, twin],
            trouble,
        } = race(case, &arguments);
        let rate = |time: Option<f64>| Some(case.traffic()? as f64 / time?);
        if case == Case::Copy {
            bandwidth = rate(twin.or(ours));
        }
        let speed = ours.zip(twin).map(|(ours, twin)| twin / ours);
        let share = rate(ours)
            .zip(bandwidth)
            .map(|(rate, most)| 100.0 * rate / most);
        let cells = [
            (ours, 4, ""),
            (twin, 4, ""),
            (speed, 2, "x"),
            (case.target(), 2, "x"),
            (share, 0, "%"),
        ];
        let cells = cells.map(|(number, digits, unit)| {
            number.map_or(String::new(), |number| format!("{number:.digits$}{unit}"))
        });
        println!(
            "| {} | {} | {} |",
            case.name(),
            cells.join(" | "),
            trouble.join("; ")
        );
        is_sound &= trouble.is_empty();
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

/// A fault leaves a card's context unusable, so cases that shared a process would all fail after it.
fn conforms(arguments: &Arguments) -> Result<bool> {
    let run = |words: &[&str]| {
        let mut suite = beside("conformance")?;
        suite.args(words).env("OUTRIGGER_DEVICE", &arguments.device);
        let mut process = Process::start(&mut suite, arguments.limit())?;
        let lines = std::iter::from_fn(|| process.line().transpose());
        anyhow::Ok((lines.collect::<Result<Vec<_>>>()?, process.status()?))
    };
    let (names, status) = run(&["--list"])?;
    ensure!(status.success(), "it ended with {status}");
    let mut have_passed = true;
    for name in names {
        let ended = run(&["--exact", &name]);
        have_passed &= ended.as_ref().is_ok_and(|ended| ended.1.success());
        match ended {
            // The last line sums up.
            Ok((lines, _)) if lines.len() > 1 => {
                println!("{}", lines[..lines.len() - 1].join("\n"))
            }
            Ok((_, status)) => println!("{name:24}FAILED: it ended with {status}"),
            Err(error) => println!("{name:24}FAILED: {error:#}"),
        }
    }
    Ok(have_passed)
}

struct Race {
    /// The milliseconds of Outrigger and of the twin, of those that have lasted.
    times: [Option<f64>; 2],
    trouble: Vec<String>,
}

/// Each goes on if the other fails.
fn race(case: Case, arguments: &Arguments) -> Race {
    const TOLERANCE: f64 = 1e-3;
    let open =
        |mut command: Command| Contestant::open(&mut command, &case.name(), arguments.limit());
    let ours = std::env::current_exe()
        .map(Command::new)
        .map_err(Into::into)
        .and_then(|mut own| {
            own.args(["--serve", "--device", &arguments.device]);
            open(own)
        });
    let twin = case.target().map(|_| beside("twins").and_then(open));
    let mut trouble = Vec::new();
    if let (Ok((_, got)), Some(Ok((_, want)))) = (&ours, &twin) {
        let agree = (got - want).abs() <= TOLERANCE * want.abs();
        trouble
            .extend((!agree).then(|| format!("the checksum is {got:e}, and the twin's {want:e}")));
    }
    let with_times =
        |opened: Result<(Contestant, f64)>| opened.map(|opened| (opened.0, Vec::new()));
    let mut all = Vec::from_iter([ours].into_iter().chain(twin).map(with_times));
    for round in 0..arguments.rounds.get() {
        for place in 0..all.len() {
            let index = (round + place) % all.len();
            if let Ok((contestant, times)) = &mut all[index] {
                match contestant.take_turn() {
                    Ok(time) => times.push(time),
                    Err(error) => all[index] = Err(error),
                }
            }
        }
    }
    let mut times = [None; 2];
    for ((result, time), who) in all
        .into_iter()
        .zip(&mut times)
        .zip(["Outrigger", "the twin"])
    {
        match result {
            Ok((_, turns)) => *time = Some(median(turns)),
            Err(error) => trouble.push(format!("{who} FAILED: {error:#}")),
        }
    }
    Race { times, trouble }
}

impl Arguments {
    fn limit(&self) -> Duration {
        Duration::from_secs(self.limit.into())
    }
}
