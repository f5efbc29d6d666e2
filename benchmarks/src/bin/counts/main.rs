//! Counts the instructions and sectors of our CUDA kernels beside those of their twins. Run it with
//! `benchmarks/counts.sh`.

mod cases;
mod rows;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use anyhow::{Context, Result, ensure};
use clap::Parser;
use serde_json::Value;

use crate::cases::CASES;

/// How many times a twin's count ours may be.
const MOST: f64 = 1.15;

/// Prints a table of counts from the simulator's profile, and fails if one is too far above its twin's.
#[derive(Parser)]
struct Arguments {
    /// The cases to count [default: all]
    cases: Vec<String>,
    /// The `outrigger` command
    #[arg(long, default_value = "outrigger")]
    outrigger: PathBuf,
    /// The program that `peers/counts.cu` compiles to
    #[arg(long, default_value = "target/counts/twins")]
    twins: PathBuf,
    /// Sets a case up, runs it so many times and prints its checksum, as the twins do
    #[arg(long, hide = true)]
    runs: Option<usize>,
}

/// What one process did, over all its kernels.
struct Counts {
    instructions: f64,
    sectors: f64,
    checksum: f64,
}

fn main() -> Result<ExitCode> {
    let arguments = Arguments::parse();
    for name in &arguments.cases {
        ensure!(
            CASES.iter().any(|case| case.0 == name),
            "there is no case `{name}`"
        );
    }
    let is_wanted = |name: &str| arguments.cases.iter().any(|one| one == name);
    let cases = CASES
        .iter()
        .filter(|case| arguments.cases.is_empty() || is_wanted(case.0));
    if let Some(runs) = arguments.runs {
        for (_, run) in cases {
            println!("{:e}", run(&cases::Bench::new(runs)?)?);
        }
        return Ok(ExitCode::SUCCESS);
    }
    println!("| Workload | Instructions | CUDA C++ | Ratio | Sectors | CUDA C++ | Ratio |");
    println!("| --- | ---: | ---: | ---: | ---: | ---: | ---: |");
    let mut are_near = true;
    for (name, _) in cases {
        let ours = one_run(&arguments, &std::env::current_exe()?, name)?;
        let twin = one_run(&arguments, &arguments.twins, name)?;
        ensure!(
            (ours.checksum - twin.checksum).abs() <= 1e-3 * twin.checksum.abs(),
            "the checksum of `{name}` is {:e}, and its twin's {:e}",
            ours.checksum,
            twin.checksum
        );
        print!("| {name} |");
        for (own, other) in [
            (ours.instructions, twin.instructions),
            (ours.sectors, twin.sectors),
        ] {
            print!(" {own} | {other} | {:.2} |", own / other);
            are_near &= own <= MOST * other;
        }
        println!();
    }
    Ok(ExitCode::from(u8::from(!are_near)))
}

/// The counts of one run, without those of setting it up.
fn one_run(arguments: &Arguments, program: &Path, name: &str) -> Result<Counts> {
    let setup = profile(arguments, program, name, 0)?;
    let all = profile(arguments, program, name, 1)?;
    Ok(Counts {
        instructions: all.instructions - setup.instructions,
        sectors: all.sectors - setup.sectors,
        checksum: all.checksum,
    })
}

fn profile(arguments: &Arguments, program: &Path, name: &str, runs: usize) -> Result<Counts> {
    let file = arguments.twins.with_file_name("profile.json");
    let output = Command::new(&arguments.outrigger)
        .args(["sim", "--no-check", "--profile-json"])
        .args([&file, Path::new("--"), program])
        .args(["--runs", &runs.to_string(), name])
        .output()
        .with_context(|| format!("cannot run {}", arguments.outrigger.display()))?;
    ensure!(
        output.status.success(),
        "{} failed on `{name}`: {}",
        program.display(),
        String::from_utf8_lossy(&output.stderr)
    );
    let profile: Value = serde_json::from_slice(&fs::read(file)?)?;
    let total = |key: &str| {
        let kernels = profile["kernels"].as_array().into_iter().flatten();
        let counts = kernels.map(|kernel| kernel["counts"][key].as_f64());
        counts
            .sum::<Option<f64>>()
            .with_context(|| format!("the profile has no `{key}`"))
    };
    Ok(Counts {
        instructions: total("warp_instructions")?,
        sectors: total("global_load_sectors")? + total("global_store_sectors")?,
        checksum: str::from_utf8(&output.stdout)?.trim().parse()?,
    })
}
