//! Runs programs under limits, and leaves none of them or their files behind when the user interrupts.

use std::collections::BTreeSet;
use std::fmt;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

/// The most that a program may print, and the largest file that is read back from one.
const MAX_OUTPUT: u64 = 2 << 30;
/// How much of the start and of the end of a program's messages is quoted.
const QUOTED: u64 = 16 << 10;

/// A temporary folder.
pub struct Scratch(tempfile::TempDir);

impl Scratch {
    pub fn new() -> Result<Self> {
        let mut live = live();
        let folder = tempfile::Builder::new().prefix("outrigger-").tempdir();
        let folder =
            folder.context("cannot make a temporary folder; set TMPDIR to a writable one")?;
        live.folders.insert(folder.path().to_owned());
        Ok(Self(folder))
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        live().folders.remove(self.0.path());
    }
}

/// A program that has ended.
pub struct Finished {
    /// `None` if it succeeded.
    pub failure: Option<Failure>,
    stdout: PathBuf,
    stderr: PathBuf,
    _logs: Scratch,
}

pub enum Failure {
    Status(ExitStatus),
    Timeout(Duration),
    Flood,
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Status(status) => write!(f, "failed with {status}"),
            Self::Timeout(limit) => write!(f, "was stopped after {} s", limit.as_secs()),
            Self::Flood => write!(f, "was stopped after printing {} GiB", MAX_OUTPUT >> 30),
        }
    }
}

impl Finished {
    pub fn stdout(&self) -> Result<Vec<u8>> {
        read_output(&self.stdout)
    }

    pub fn stderr(&self) -> Result<Vec<u8>> {
        read_output(&self.stderr)
    }

    /// The start and the end of what it printed on standard error.
    pub fn complaints(&self) -> String {
        quote(&self.stderr).unwrap_or_default()
    }

    /// What it printed on either stream.
    pub fn words(&self) -> String {
        let stdout = quote(&self.stdout).unwrap_or_default();
        format!("{stdout}\n{}", self.complaints()).trim().to_owned()
    }
}

/// Runs `command` with no input. Its output goes to files, which unlike pipes a lingering child of its own cannot hold open.
pub fn run(command: &mut Command, limit: Duration) -> Result<Finished> {
    let logs = Scratch::new()?;
    let [stdout, stderr] = ["stdout", "stderr"].map(|name| logs.path().join(name));
    command
        .stdin(Stdio::null())
        .stdout(File::create(&stdout)?)
        .stderr(File::create(&stderr)?);
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(command, 0);
    let mut child = {
        let mut live = live();
        let child = command.spawn();
        let child =
            child.with_context(|| format!("cannot start {}", command.get_program().display()))?;
        live.groups.insert(child.id());
        child
    };

    let start = Instant::now();
    let size = |path: &Path| path.metadata().map_or(0, |metadata| metadata.len());
    let failure = loop {
        if let Some(status) = child.try_wait()? {
            break (!status.success()).then_some(Failure::Status(status));
        }
        let timed_out = start.elapsed() > limit;
        if timed_out || size(&stdout) + size(&stderr) > MAX_OUTPUT {
            #[cfg(unix)]
            kill_group(child.id());
            child.kill()?;
            child.wait()?;
            break Some(if timed_out {
                Failure::Timeout(limit)
            } else {
                Failure::Flood
            });
        }
        std::thread::sleep(
            (start.elapsed() / 8).clamp(Duration::from_millis(1), Duration::from_millis(50)),
        );
    };
    live().groups.remove(&child.id());
    Ok(Finished {
        failure,
        stdout,
        stderr,
        _logs: logs,
    })
}

/// Reads a file that a program wrote.
pub fn read_output(path: &Path) -> Result<Vec<u8>> {
    let size = path.metadata()?.len();
    ensure!(
        size <= MAX_OUTPUT,
        "its output is over the limit of {} GiB",
        MAX_OUTPUT >> 30
    );
    Ok(std::fs::read(path)?)
}

fn quote(path: &Path) -> std::io::Result<String> {
    let mut file = File::open(path)?;
    let mut bytes = Vec::new();
    if file.metadata()?.len() > 2 * QUOTED {
        (&file).take(QUOTED).read_to_end(&mut bytes)?;
        bytes.extend(b"\n[...]\n");
        file.seek(SeekFrom::End(-(QUOTED as i64)))?;
    }
    file.take(2 * QUOTED).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).trim_end().to_owned())
}

/// What an interruption must clean up. Programs run in process groups of their own, which Ctrl-C does not reach.
struct Live {
    groups: BTreeSet<u32>,
    folders: BTreeSet<PathBuf>,
}

fn live() -> MutexGuard<'static, Live> {
    static LIVE: Mutex<Live> = Mutex::new(Live {
        groups: BTreeSet::new(),
        folders: BTreeSet::new(),
    });
    #[cfg(unix)]
    {
        static WATCH: std::sync::Once = std::sync::Once::new();
        WATCH.call_once(clean_up_on_signal);
    }
    LIVE.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(unix)]
fn clean_up_on_signal() {
    let Ok(mut signals) =
        signal_hook::iterator::Signals::new([libc::SIGINT, libc::SIGTERM, libc::SIGHUP])
    else {
        return;
    };
    std::thread::spawn(move || {
        let Some(signal) = signals.forever().next() else {
            return;
        };
        // The lock is kept to the end, so nothing new starts.
        let live = live();
        live.groups.iter().copied().for_each(kill_group);
        for folder in &live.folders {
            let _ = std::fs::remove_dir_all(folder);
        }
        let _ = signal_hook::low_level::emulate_default_handler(signal);
    });
}

#[cfg(unix)]
fn kill_group(leader: u32) {
    // SAFETY: `killpg` touches no memory, and the group is one that `run` made.
    unsafe { libc::killpg(leader as libc::pid_t, libc::SIGKILL) };
}
