//! Times the `cpu` device beside rayon, ISPC and Halide. Run it with `benchmarks/cpu.sh`.

mod chart;
mod results;
mod small_loop;

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use benchmarks::contest::{self, Contestant};
use benchmarks::workloads::Workload;
use clap::{Parser, ValueEnum};
use outrigger::Device;

use crate::results::Results;

#[derive(Parser)]
#[command(name = "benchmarks/cpu.sh")]
struct Arguments {
    /// The workloads to run [default: all]
    workloads: Vec<Workload>,
    /// Who takes part [default: all]
    #[arg(long, value_delimiter = ',')]
    peers: Vec<Peer>,
    /// How many turns each gets at each workload
    #[arg(long, default_value = "7")]
    rounds: NonZeroUsize,
    /// Draws the results as SVG, such as docs/images/cpu.svg
    #[arg(long, value_name = "FILE")]
    chart: Option<PathBuf>,
    /// Is one of Outrigger's contestants
    #[arg(long, hide = true)]
    serve: Option<Peer>,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Peer {
    RayonNative,
    IspcNofma,
    Outrigger,
    Ispc,
    Halide,
    OutriggerFast,
}

impl Peer {
    fn name(self) -> String {
        self.to_possible_value()
            .expect("no peer is hidden")
            .get_name()
            .into()
    }

    fn command(self) -> Result<Command> {
        let mut command;
        if matches!(self, Peer::Outrigger | Peer::OutriggerFast) {
            command = Command::new(std::env::current_exe()?);
            command.arg("--serve");
        } else {
            command = Command::new(Path::new(env!("CARGO_MANIFEST_DIR")).join("peers/run.sh"));
        }
        command.arg(self.name());
        for variable in ["RAYON_NUM_THREADS", "OMP_NUM_THREADS", "HL_NUM_THREADS"] {
            command.env(variable, rayon::current_num_threads().to_string());
        }
        Ok(command)
    }
}

fn main() -> Result<()> {
    let (arguments, dev) = (Arguments::parse(), Device::named("cpu")?);
    let (workloads, peers) = (or_all(arguments.workloads), or_all(arguments.peers));
    match arguments.serve {
        Some(Peer::OutriggerFast) => return Ok(workloads[0].serve(&dev.fast_math())?),
        Some(_) => return Ok(workloads[0].serve(&dev)?),
        None => {}
    }

    let setting = format!(
        "{} threads; {}",
        rayon::current_num_threads(),
        dev.description()
    );
    println!("{setting}\n");
    let compares_blurs =
        workloads.contains(&Workload::Blur) && workloads.contains(&Workload::BlurNaive);
    let mut results = Results::new(peers);
    for workload in workloads {
        let start = |peer: &Peer| Contestant::start(peer.command()?, workload);
        let mut contestants: Vec<_> = results.peers.iter().map(start).collect::<Result<_>>()?;
        results.add(
            workload,
            contest::hold(&mut contestants, arguments.rounds.get())?,
        );
    }
    results.print_ratios();
    if compares_blurs {
        compare_blurs(arguments.rounds.get())?;
    }
    small_loop::compare(&dev)?;
    if let Some(path) = arguments.chart {
        std::fs::write(&path, chart::draw(&results, &setting)?)
            .with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(())
}

/// The two blurs take turns with each other, since the machine's speed drifts from one contest to the next.
fn compare_blurs(rounds: usize) -> Result<()> {
    /// One process differs from the next by about as much as the blurs do.
    const CONTESTS: usize = 5;
    for peer in [Peer::Outrigger, Peer::OutriggerFast] {
        let start = |workload| Contestant::start(peer.command()?, workload);
        let contest = |_| {
            let times = contest::hold(
                &mut [start(Workload::BlurNaive)?, start(Workload::Blur)?],
                rounds,
            )?;
            Ok(times[0] / times[1])
        };
        let ratios = (0..CONTESTS).map(contest).collect::<Result<_>>()?;
        println!(
            "{}: blur_naive takes {:.2} times as long as blur",
            peer.name(),
            contest::median(ratios)
        );
    }
    Ok(())
}

fn or_all<T: ValueEnum>(chosen: Vec<T>) -> Vec<T> {
    if chosen.is_empty() {
        T::value_variants().to_vec()
    } else {
        chosen
    }
}
