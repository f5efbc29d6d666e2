//! `outrigger sim`: runs a program with the PTX simulator as its CUDA driver and runtime.

mod child;
mod profile;

use std::ffi::{OsStr, OsString};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::{env, fs};

use anyhow::{Context, anyhow, ensure};
use outrigger_sim::driver;
use outrigger_sim::profile::Profile;

use crate::system::exit_code;

macro_rules! libraries {
    ($($name:literal),*) => { [$(($name, include_bytes!(concat!(env!("OUT_DIR"), "/", $name)))),*] };
}

/// Each is empty on systems for which `build.rs` cannot make it.
const LIBRARIES: [(&str, &[u8]); 4] = libraries!(
    "libcuda.so.1",
    "libcudart.so.12",
    "libcudart.so.13",
    "hooks.so"
);
/// It tells the hooks where the others are.
const LIBRARIES_VARIABLE: &str = "OUTRIGGER_SIM_LIBRARIES";
/// The static runtime needs NVIDIA's driver. Line information gives reports their lines, and cubins their PTX.
const NVCC_FLAGS: &str = "-cudart shared -lineinfo";
const NVCC_VARIABLE: &str = "NVCC_PREPEND_FLAGS";

/// Run a CUDA program on the CPU, and check it for bad accesses, races, missing waits and deadlocks
#[derive(clap::Args)]
#[command(after_help = "Examples:
  outrigger sim -- make test
  outrigger sim --profile -- ./vector_add
  outrigger sim --no-check -- python3 pipeline.py")]
pub struct Sim {
    /// Run faster, without looking for races, missing waits, uninitialised values and divergent barriers
    #[arg(long)]
    no_check: bool,
    /// Count instructions, sectors, bank conflicts and atomics for each source line, and print them to standard error
    #[arg(long)]
    profile: bool,
    /// Write those counts to a file, as JSON
    #[arg(long, value_name = "FILE")]
    profile_json: Option<PathBuf>,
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
            !LIBRARIES[0].1.is_empty(),
            "`outrigger sim` needs Linux with glibc; use a container, or OUTRIGGER_DEVICE=sim for an Outrigger program"
        );
        // A path that cannot be written should not cost a whole run.
        let create = |path: &PathBuf| {
            fs::File::create(path).with_context(|| format!("cannot write {}", path.display()))
        };
        let json = self.profile_json.as_ref().map(create).transpose()?;
        let signals = child::Signals::hold();
        let folder = install()
            .context("cannot write the simulator's libraries; set TMPDIR to a writable folder")?;
        let [reports, counts] = ["reports", "counts"].map(|name| folder.path().join(name));
        let mut command = self.command(folder.path())?;
        command.env(driver::REPORTS_VARIABLE, &reports);
        if self.profile || json.is_some() {
            command.env(outrigger_sim::profile::VARIABLE, &counts);
        }
        let status = signals
            .run(&mut command)
            .with_context(|| format!("cannot run {:?}", self.command[0]))?;

        let counts = Profile::decode(&String::from_utf8_lossy(
            &fs::read(counts).unwrap_or_default(),
        ));
        if self.profile {
            io::stderr().write_all(profile::table(&counts).as_bytes())?;
        }
        if let Some(mut file) = json {
            writeln!(file, "{:#}", profile::json(&counts)).context("cannot write the profile")?;
        }

        // The library creates the file when it starts, and adds each report.
        match fs::read_to_string(&reports).map(|text| repeat_hidden(&text)) {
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

    fn command(&self, folder: &Path) -> anyhow::Result<Command> {
        let in_list =
            |path: &Path| env::join_paths([path]).context("cannot use TMPDIR in a search path");
        let mut command = Command::new(&self.command[0]);
        // nvcc warns of flags that contradict a build's own, so whoever chooses a runtime there gets none of ours.
        let has_chosen = env::var(NVCC_VARIABLE).is_ok_and(|flags| flags.contains("-cudart"));
        let lists = [
            ("LD_LIBRARY_PATH", in_list(folder)?, ":"),
            ("LD_AUDIT", in_list(&folder.join("hooks.so"))?, ":"),
            // With hooks, glibc fixes the room for thread-locals before it has seen the libraries. rustc's need 24 KiB.
            (
                "GLIBC_TUNABLES",
                "glibc.rtld.optional_static_tls=65536".into(),
                ":",
            ),
        ];
        let flags = (!has_chosen).then(|| (NVCC_VARIABLE, NVCC_FLAGS.into(), " "));
        for (name, first, separator) in lists.into_iter().chain(flags) {
            let others = env::var_os(name).filter(|others| !others.is_empty());
            command.env(
                name,
                Vec::from_iter([first].into_iter().chain(others)).join(OsStr::new(separator)),
            );
        }
        command
            .args(&self.command[1..])
            .env(
                driver::CHECK_VARIABLE,
                if self.no_check { "0" } else { "1" },
            )
            .env(LIBRARIES_VARIABLE, folder)
            .env(driver::EXECUTABLE_VARIABLE, env::current_exe()?);
        Ok(command)
    }
}

/// Prints the first reports that went elsewhere, as into a test harness. Gives the number of all.
fn repeat_hidden(reports: &str) -> usize {
    const MOST: usize = 10;
    let own = driver::error_stream();
    let reports = reports
        .split_terminator('\0')
        .filter_map(|report| report.split_once(' '));
    reports
        .clone()
        .filter(|(stream, _)| *stream != own)
        .take(MOST)
        .for_each(|(_, text)| eprint!("{text}"));
    reports.count()
}

fn install() -> io::Result<tempfile::TempDir> {
    let folder = tempfile::TempDir::with_prefix("outrigger-sim-")?;
    let path = |name| folder.path().join(name);
    LIBRARIES
        .into_iter()
        .try_for_each(|(name, bytes)| fs::write(path(name), bytes))?;
    // Both names must lead to one file, or a program that opens both gets two devices.
    fs::hard_link(path("libcuda.so.1"), path("libcuda.so"))?;
    Ok(folder)
}

fn unpack_fatbin() -> anyhow::Result<ExitCode> {
    let mut fatbin = Vec::new();
    io::stdin().read_to_end(&mut fatbin)?;
    io::stdout().write_all(&driver::ptx_in_fatbin(&fatbin).map_err(|reason| anyhow!(reason))?)?;
    Ok(ExitCode::SUCCESS)
}
