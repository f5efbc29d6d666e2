//! Times loops as people first write them, on `cpu` beside rayon. Run it with `benchmarks/everyday.sh`.

#![allow(
    clippy::precedence,
    clippy::needless_range_loop,
    reason = "the loops are first drafts"
)]

/// Prints a name, the milliseconds of the best of five runs, and a checksum.
macro_rules! case {
    ($name:literal, $run:expr, $sum:expr) => {{
        let mut best = f64::MAX;
        for _ in 0..5 {
            let start = std::time::Instant::now();
            $run;
            best = best.min(start.elapsed().as_secs_f64() * 1e3);
        }
        println!("{} {best} {}", $name, $sum);
    }};
}

mod assorted;
mod data;
mod forms;
mod grids;
mod hard;
mod primitives;
mod rows;
mod science;
mod short;

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use benchmarks::contest::median;
use clap::Parser;
use outrigger::{Device, Error};

use self::forms::Form;

type Part = fn(&Device) -> Result<(), Error>;

/// What a set is timed beside.
enum Peer {
    /// Itself, on `host` and built by plain cargo.
    Rayon,
    /// The first set, on `cpu`.
    IndexForms,
}

const SETS: [(&str, Part, Peer); 5] = [
    ("everyday", |dev| everyday(&Form::Index(dev)), Peer::Rayon),
    ("assorted", assorted::run, Peer::Rayon),
    ("hard", hard::run, Peer::Rayon),
    ("chains", |_| everyday(&Form::Chain), Peer::IndexForms),
    ("short", short::run, Peer::Rayon),
];

fn everyday(form: &Form) -> Result<(), Error> {
    let parts = [rows::run, grids::run, science::run, primitives::run];
    parts.into_iter().try_for_each(|part| part(form))
}

#[derive(Parser)]
#[command(name = "benchmarks/everyday.sh")]
struct Arguments {
    /// How many turns each gets
    #[arg(long, default_value = "7")]
    rounds: NonZeroUsize,
    /// Times only the sets with these names
    sets: Vec<String>,
    /// This program as plain cargo builds it
    #[arg(long, hide = true)]
    rayon: Option<PathBuf>,
    /// Takes one turn at a set
    #[arg(long, hide = true)]
    turn: Option<usize>,
}

struct Timing {
    name: String,
    milliseconds: f64,
    checksum: f64,
}

fn main() -> Result<()> {
    let arguments = Arguments::parse();
    if let Some(set) = arguments.turn {
        return Ok(SETS[set].1(&Device::open()?)?);
    }
    let (ours, rayon) = (
        std::env::current_exe()?,
        arguments.rayon.context("run benchmarks/everyday.sh")?,
    );
    println!(
        "{} threads; {}",
        rayon::current_num_threads(),
        Device::named("cpu")?.description()
    );
    for (set, (title, _, peer)) in SETS.iter().enumerate() {
        if !arguments.sets.is_empty() && !arguments.sets.iter().any(|name| name == title) {
            continue;
        }
        let (program, device, other_set, peer) = match peer {
            Peer::Rayon => (&rayon, "host", set, "rayon-native"),
            Peer::IndexForms => (&ours, "cpu", 0, "its index form"),
        };
        let round = |_| {
            let own = take_turn(&ours, "cpu", set)?;
            let mut other = take_turn(program, device, other_set)?;
            other.retain(|other| own.iter().any(|own| own.name == other.name));
            Ok([own, other])
        };
        let rounds: Vec<_> = (0..arguments.rounds.get())
            .map(round)
            .collect::<Result<_>>()?;
        println!("\n{title}:");
        report(&rounds, peer)?;
    }
    Ok(())
}

fn take_turn(program: &Path, device: &str, set: usize) -> Result<Vec<Timing>> {
    let output = Command::new(program)
        .arg(format!("--turn={set}"))
        .env("OUTRIGGER_DEVICE", device)
        .output()?;
    ensure!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    let read = |line: &str| {
        let mut words = line.split(' ');
        Some(Timing {
            name: words.next()?.into(),
            milliseconds: words.next()?.parse().ok()?,
            checksum: words.next()?.parse().ok()?,
        })
    };
    let lines = String::from_utf8(output.stdout)?;
    lines
        .lines()
        .map(|line| read(line).with_context(|| format!("cannot read {line:?}")))
        .collect()
}

fn report(rounds: &[[Vec<Timing>; 2]], peer: &str) -> Result<()> {
    let mut ratios = Vec::new();
    for (index, Timing { name, .. }) in rounds[0][0].iter().enumerate() {
        let pairs = || {
            rounds
                .iter()
                .map(|[ours, theirs]| (&ours[index], &theirs[index]))
        };
        let agree =
            pairs().all(|(ours, theirs)| (ours.checksum / theirs.checksum - 1.0).abs() < 1e-5);
        ensure!(agree, "the checksums of {name} differ");
        let ratio = median(
            pairs()
                .map(|(ours, theirs)| theirs.milliseconds / ours.milliseconds)
                .collect(),
        );
        let time = median(pairs().map(|pair| pair.0.milliseconds).collect());
        println!("  {name:16} {ratio:6.2} times {peer} {time:8.3} ms");
        ratios.push(ratio);
    }
    let mean = (ratios.iter().map(|ratio| ratio.ln()).sum::<f64>() / ratios.len() as f64).exp();
    println!(
        "  geometric mean {mean:.2}, worst {:.2}",
        ratios.into_iter().fold(f64::MAX, f64::min)
    );
    Ok(())
}
