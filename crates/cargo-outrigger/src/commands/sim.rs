//! `outrigger sim`: runs a program with the PTX simulator as its CUDA driver.

use std::ffi::OsString;
use std::io::{self, Read, Write};
use std::path::Path;
use std::process::{Command, ExitCode, ExitStatus};
use std::{env, fs};

use anyhow::{Context, anyhow, ensure};
use outrigger_sim::driver;

use crate::wrappers::exit_code;

/// Empty on systems for which `build.rs` cannot make it.
const LIBRARY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/libcuda.so.1"));
const SEARCH_PATH: &str = "LD_LIBRARY_PATH";

/// Run a CUDA driver-API program on the CPU, and check its kernels for bad accesses, races and deadlocks
#[derive(clap::Args)]
#[command(after_help = "Examples:
  outrigger sim -- ./vector_add
  outrigger sim --no-check -- python3 pipeline.py")]
pub struct Sim {
    /// Run faster, without looking for races, uninitialised values and divergent barriers
    #[arg(long)]
    no_check: bool,
    /// How the library has a fatbin's PTX decompressed: from standard input to standard output
    #[arg(long, hide = true, exclusive = true)]
    unpack_fatbin: bool,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

impl Sim {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        if self.unpack_fatbin {
            return unpack_fatbin();
        }
        ensure!(
            !LIBRARY.is_empty(),
            "`outrigger sim` needs Linux with glibc; use a container, or OUTRIGGER_DEVICE=sim for an Outrigger program"
        );
        let folder = install()
            .context("cannot write the simulator's library; set TMPDIR to a writable folder")?;
        let reports = folder.path().join("reports");
        let status = self.execute(folder.path(), &reports)?;

        // The library creates the file when it starts, and adds a line for each report.
        match fs::read_to_string(&reports).map(|text| text.lines().count()) {
            Err(_) => eprintln!(
                "outrigger sim: the program never started the simulator, so nothing was checked"
            ),
            Ok(0) => {}
            Ok(count) => {
                eprintln!(
                    "outrigger sim: {count} error{}",
                    if count == 1 { "" } else { "s" }
                );
                if status.success() {
                    return Ok(ExitCode::FAILURE);
                }
            }
        }
        if status.code().is_none() {
            eprintln!("outrigger sim: the program ended with {status}");
        }
        Ok(exit_code(status))
    }

    fn execute(&self, folder: &Path, reports: &Path) -> anyhow::Result<ExitStatus> {
        let mut search_path =
            env::join_paths([folder]).context("cannot use TMPDIR in a search path")?;
        if let Some(others) = env::var_os(SEARCH_PATH).filter(|others| !others.is_empty()) {
            search_path.extend([":".into(), others]);
        }
        Command::new(&self.command[0])
            .args(&self.command[1..])
            .env(SEARCH_PATH, search_path)
            .env(
                driver::CHECK_VARIABLE,
                if self.no_check { "0" } else { "1" },
            )
            .env(driver::REPORTS_VARIABLE, reports)
            .env(driver::EXECUTABLE_VARIABLE, env::current_exe()?)
            .status()
            .with_context(|| format!("cannot run {:?}", self.command[0]))
    }
}

fn install() -> io::Result<tempfile::TempDir> {
    let folder = tempfile::TempDir::with_prefix("outrigger-sim-")?;
    let library = folder.path().join("libcuda.so.1");
    fs::write(&library, LIBRARY)?;
    // Both names must lead to one file, or a program that opens both gets two devices.
    fs::hard_link(library, folder.path().join("libcuda.so"))?;
    Ok(folder)
}

fn unpack_fatbin() -> anyhow::Result<ExitCode> {
    let mut fatbin = Vec::new();
    io::stdin().read_to_end(&mut fatbin)?;
    io::stdout().write_all(&driver::ptx_in_fatbin(&fatbin).map_err(|reason| anyhow!(reason))?)?;
    Ok(ExitCode::SUCCESS)
}
