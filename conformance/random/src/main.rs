//! Runs the random closures of a range of seeds on some devices, and shrinks those that fail.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::time::{Duration, Instant};
use std::{fs, path};

use clap::Parser;
use random_closures::build::{ALLOWANCES, Bench};
use random_closures::judge::{Device, Finding, Verdict};
use random_closures::shrink::shrink;
use random_generator::{Closure, Program};

/// Compares random closures on some devices with an unoptimised build for the host.
#[derive(Parser)]
struct Arguments {
    /// Such as 0..2000
    #[arg(value_parser = range)]
    seeds: Range<u64>,
    /// Such as cpu, sim or opencl. With cpu/x86-64-v3, only that instruction set is compiled
    #[arg(required = true)]
    devices: Vec<String>,
    /// The tool to build with
    #[arg(long, default_value = "cargo-outrigger")]
    tool: PathBuf,
    /// The repository that the tool was built from
    #[arg(long, default_value_os_t = repository().into())]
    checkout: PathBuf,
    /// For builds and findings. Runs at the same time need one each
    #[arg(long, default_value_os_t = repository().join("target/random"))]
    folder: PathBuf,
    /// Of the build with device code. With 0, both builds check for overflow
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u8).range(0..=3))]
    opt_level: u8,
    /// How many closures one program has
    #[arg(long, default_value_t = 256, value_parser = clap::value_parser!(u16).range(1..))]
    batch: u16,
    /// How many closures may share a loop. That spares a driver's cost for each kernel, but hides optimisers' faults
    #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u8).range(1..=8))]
    per_loop: u8,
    /// How many findings to shrink
    #[arg(long, default_value_t = 3)]
    shrink: usize,
    /// After how many seconds a closure counts as hung
    #[arg(long, default_value_t = 120)]
    patience: u64,
}

#[derive(Clone, Default)]
struct Tally {
    agree: usize,
    refused: usize,
    fail: usize,
}

fn main() -> anyhow::Result<ExitCode> {
    let mut arguments = Arguments::parse();
    let is_path = arguments.tool.components().count() > 1;
    let bench = Bench {
        folder: path::absolute(&arguments.folder)?,
        tool: if is_path {
            path::absolute(&arguments.tool)?
        } else {
            arguments.tool
        },
        checkout: path::absolute(&arguments.checkout)?,
        devices: arguments.devices.into_iter().map(Device).collect(),
        opt_level: arguments.opt_level,
        patience: Duration::from_secs(arguments.patience),
    };
    bench.prepare()?;

    let (start, first) = (Instant::now(), arguments.seeds.start);
    let (mut tallies, mut panics) = (vec![Tally::default(); bench.devices.len()], 0);
    for from in arguments.seeds.clone().step_by(arguments.batch.into()) {
        let end = arguments
            .seeds
            .end
            .min(from.saturating_add(arguments.batch.into()));
        let program = Program::of_seeds(&Vec::from_iter(from..end), arguments.per_loop.into());
        let (trial, mut findings) = (bench.try_out(&program, &bench.devices)?, Vec::new());
        panics += trial.panics;
        let mut line = format!(
            "{first}..{end} in {:.0?}, {panics} with a panic",
            start.elapsed()
        );
        for ((device, tally), verdicts) in
            bench.devices.iter().zip(&mut tallies).zip(trial.verdicts)
        {
            for (closure, verdict) in program.closures.iter().zip(verdicts) {
                match verdict {
                    Verdict::Agrees => tally.agree += 1,
                    Verdict::Refused => tally.refused += 1,
                    Verdict::Fails(finding) => {
                        tally.fail += 1;
                        println!("seed {} on {device}: {finding}", closure.seed);
                        findings.push((device, closure, finding));
                    }
                }
            }
            let Tally {
                agree,
                refused,
                fail,
            } = tally;
            line +=
                &format!("; {device}: {agree} agree, {refused} refused as documented, {fail} fail");
        }
        println!("{line}");
        if !findings.is_empty() {
            let source = format!("{ALLOWANCES}{}", program.source(&program.loops()));
            save(&bench, &format!("seeds_{from}_to_{end}"), &source)?;
        }
        for (device, closure, finding) in findings.into_iter().take(arguments.shrink) {
            arguments.shrink -= 1;
            save_shrunk(&bench, device, closure, &finding)?;
        }
        bench.forget_kernels()?;
    }
    let is_good = tallies
        .iter()
        .all(|tally| tally.fail == 0 && tally.agree != 0);
    Ok(ExitCode::from(u8::from(!is_good)))
}

fn save_shrunk(
    bench: &Bench,
    device: &Device,
    closure: &Closure,
    finding: &Finding,
) -> anyhow::Result<()> {
    let seed = closure.seed;
    let Some((closure, finding)) = shrink(bench, device, closure, &finding.kind)? else {
        println!("seed {seed} fails on {device} only among the others of its program");
        return Ok(());
    };
    let program = Program::of_closures(vec![closure]);
    let source = program.source(&program.loops());
    let source = format!("//! On {device}, {finding}\n{ALLOWANCES}\n{source}");
    let file = save(bench, &format!("seed_{seed}_{}", device.family()), &source)?;
    let _only_for_looks = Command::new("rustfmt")
        .arg("--edition=2024")
        .arg(file)
        .output();
    Ok(())
}

fn save(bench: &Bench, name: &str, source: &str) -> anyhow::Result<PathBuf> {
    let folder = bench.folder.join("findings");
    let file = folder.join(name).with_extension("rs");
    fs::create_dir_all(folder)?;
    fs::write(&file, source)?;
    println!("wrote {}", file.display());
    Ok(file)
}

fn repository() -> &'static Path {
    let mut folders = Path::new(env!("CARGO_MANIFEST_DIR")).ancestors();
    folders.nth(2).expect("this package lies two folders deep")
}

fn range(text: &str) -> Result<Range<u64>, &'static str> {
    let ends = text.split_once("..");
    let range = ends.and_then(|(start, end)| Some(start.parse().ok()?..end.parse().ok()?));
    (range.filter(|range| !range.is_empty())).ok_or("give a range such as 0..2000")
}
