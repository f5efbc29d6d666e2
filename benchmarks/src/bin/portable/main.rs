//! Times the `opencl` and `vulkan` devices beside kernels in their drivers' own languages. Run it with
//! `benchmarks/portable.sh`.

mod wgsl;

use std::num::NonZeroUsize;
use std::path::Path;
use std::process::Command;

use anyhow::Result;
use benchmarks::contest::{self, Contestant};
use benchmarks::workloads::Workload;
use clap::{Parser, ValueEnum};
use outrigger::Device;

#[derive(Parser)]
#[command(name = "benchmarks/portable.sh")]
struct Arguments {
    /// The workloads to run [default: all]
    workloads: Vec<Workload>,
    /// The devices to time
    #[arg(long, value_delimiter = ',', default_value = "opencl,vulkan", value_parser = ["opencl", "vulkan"])]
    on: Vec<String>,
    /// How many turns each contestant gets at each workload
    #[arg(long, default_value = "5")]
    rounds: NonZeroUsize,
    /// Is one of the contestants
    #[arg(long, hide = true, value_parser = ["wgsl", "exact", "fast"])]
    serve: Option<String>,
}

fn main() -> Result<()> {
    let Arguments {
        mut workloads,
        on,
        rounds,
        serve,
    } = Arguments::parse();
    if workloads.is_empty() {
        workloads = Workload::value_variants().into();
    }
    match serve.as_deref() {
        Some("wgsl") => return wgsl::serve(workloads[0], &Device::named(&on[0])?),
        Some("exact") => return Ok(workloads[0].serve(&Device::named(&on[0])?)?),
        Some(_) => return Ok(workloads[0].serve(&Device::named(&on[0])?.fast_math())?),
        None => {}
    }
    for device in on {
        // WGSL has no way to forbid fusing.
        let peers: &[_] = if device == "opencl" {
            &["opencl-nofma", "opencl"]
        } else {
            &["wgsl"]
        };
        let names = [peers, &["exact", "fast"]].concat();
        let (plain, fused) = (0, peers.len() - 1);
        println!("{}\n", Device::named(&device)?.description());
        println!(
            "| Milliseconds | {} | Speed, exact / {} | Speed, fast / {} |",
            names.join(" | "),
            peers[plain],
            peers[fused]
        );
        println!("| --- |{}", " ---: |".repeat(names.len() + 2));
        for &workload in &workloads {
            let start = |name: &&str| Contestant::start(command(name, &device)?, workload);
            let mut contestants: Vec<_> = names.iter().map(start).collect::<Result<_>>()?;
            let times = contest::hold(&mut contestants, rounds.get())?;
            let cells: String = times.iter().map(|time| format!(" {time:.1} |")).collect();
            println!(
                "| {} |{cells} {:.2} | {:.2} |",
                workload.name(),
                times[plain] / times[fused + 1],
                times[fused] / times[fused + 2]
            );
        }
        println!();
    }
    Ok(())
}

fn command(contestant: &str, device: &str) -> Result<Command> {
    let mut command;
    if contestant.starts_with("opencl") {
        command = Command::new(Path::new(env!("CARGO_MANIFEST_DIR")).join("peers/run.sh"));
    } else {
        command = Command::new(std::env::current_exe()?);
        command.args(["--on", device, "--serve"]);
    }
    command.arg(contestant);
    Ok(command)
}
