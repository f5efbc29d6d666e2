//! Runs a built program, and compares what its cases print with the reference.

use std::collections::BTreeMap;
use std::fmt;
use std::io::{BufRead, BufReader, Read, Seek};
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use anyhow::{Context, bail};
use random_generator::{Closure, Program};

/// Names an emulator, if the programs are for another machine.
const RUNNER: &str = "OUTRIGGER_TEST_RUNNER";
/// The devices that have the limits of `docs/portable-devices.md`.
const PORTABLE: [&str; 5] = ["vulkan", "metal", "dx12", "gl", "opencl"];

/// A device, by its name. That of `cpu` may be followed by `/` and a value for `OUTRIGGER_CPU`, and that by `/` and one
/// for `OUTRIGGER_CPU_CODE`.
#[derive(Clone)]
pub struct Device(pub String);

/// The lines that each case printed, or how it failed to.
pub type Transcript = BTreeMap<usize, Result<Vec<String>, Finding>>;

/// How a case went on a device.
pub enum Verdict {
    /// It did as the reference does.
    Agrees,
    /// The device refused it, as the manual says.
    Refused,
    /// Anything else.
    Fails(Finding),
}

/// A fault.
#[derive(Clone, Debug)]
pub struct Finding {
    /// A word for its kind, which shrinking keeps.
    pub kind: String,
    /// What happened.
    pub details: String,
}

impl Device {
    /// Its name for `--devices`.
    pub fn family(&self) -> &str {
        self.0.split(['/', ':']).next().unwrap_or_default()
    }

    /// Runs all cases of a program. After a crash, or a case that takes longer than `patience`, it goes on with the next.
    pub fn run(&self, program: &Path, patience: Duration) -> anyhow::Result<Transcript> {
        let (mut transcript, mut first) = (Transcript::new(), 0);
        loop {
            let runner = std::env::var_os(RUNNER);
            let mut command = Command::new(runner.as_deref().unwrap_or(program.as_ref()));
            command.args(runner.as_ref().map(|_| program));
            let variables = ["OUTRIGGER_DEVICE", "OUTRIGGER_CPU", "OUTRIGGER_CPU_CODE"];
            command
                .arg(first.to_string())
                .envs(variables.into_iter().zip(self.0.split('/')));
            // PoCL would keep thousands of kernels that never run again.
            command.env("POCL_KERNEL_CACHE", "0");
            let Some(finding) = record(&mut command, patience, &mut transcript)? else {
                return Ok(transcript);
            };
            let Some((&case, result)) = transcript.range_mut(first..).next_back() else {
                bail!("{} does not start on {self}: {finding}", program.display());
            };
            *result = Err(finding);
            first = case + 1;
        }
    }

    /// The verdict of each case of a program.
    pub fn judge(&self, program: &Program, wanted: &Transcript, got: &Transcript) -> Vec<Verdict> {
        let is_complete = |lines: &[String]| lines.iter().any(|line| line.starts_with("atomics:"));
        let judge = |(case, closure)| match (wanted.get(&case), got.get(&case)) {
            (_, Some(Err(finding))) => Verdict::Fails(finding.clone()),
            (_, None) => Verdict::Fails(Finding::new("crash", "the case did not start")),
            (Some(Ok(wanted)), Some(Ok(got))) if is_complete(wanted) => {
                self.compare(closure, wanted, got)
            }
            (wanted, _) => Verdict::Fails(Finding::new("reference", format!("{wanted:?}"))),
        };
        program.closures.iter().enumerate().map(judge).collect()
    }

    fn compare(&self, closure: &Closure, wanted: &[String], got: &[String]) -> Verdict {
        let Some(at) = (0..wanted.len().max(got.len())).find(|&at| wanted.get(at) != got.get(at))
        else {
            return Verdict::Agrees;
        };
        let [wanted, line] = [wanted, got].map(|lines| lines.get(at).map_or("", String::as_str));
        let (kind, details) = line.split_once(": ").unwrap_or(("output", line));
        match kind {
            "Unsupported" if PORTABLE.contains(&self.family()) && closure.may_be_refused(line) => {
                Verdict::Refused
            }
            "item" | "atomics" | "panic" => {
                Verdict::Fails(Finding::new("wrong", format!("`{line}`, not `{wanted}`")))
            }
            _ => Verdict::Fails(Finding::new(kind, details)),
        }
    }
}

/// Adds what a process prints to the transcript, and says how it failed, if it did.
fn record(
    command: &mut Command,
    patience: Duration,
    transcript: &mut Transcript,
) -> anyhow::Result<Option<Finding>> {
    let mut errors = tempfile::tempfile()?;
    let mut child = (command
        .stdout(Stdio::piped())
        .stderr(errors.try_clone()?)
        .spawn())
    .with_context(|| format!("cannot run {}", command.get_program().display()))?;
    let output = BufReader::new(child.stdout.take().expect("it is piped"));
    let (progress, watch) = mpsc::channel();
    let has_hung = std::thread::scope(|scope| {
        scope.spawn(move || {
            for line in output.split(b'\n').map_while(Result::ok) {
                let line = String::from_utf8_lossy(&line);
                if let Some(case) = line
                    .strip_prefix("case ")
                    .and_then(|case| case.parse().ok())
                {
                    transcript.insert(case, Ok(Vec::new()));
                    let _unless_killed = progress.send(());
                } else if let Some(Ok(lines)) = transcript.values_mut().next_back() {
                    lines.push(line.into());
                }
            }
        });
        loop {
            match watch.recv_timeout(patience) {
                Ok(()) => {}
                Err(RecvTimeoutError::Disconnected) => return Ok(false),
                Err(RecvTimeoutError::Timeout) => return child.kill().map(|()| true),
            }
        }
    })?;
    let (status, mut said) = (child.wait()?, Vec::new());
    errors.rewind()?;
    errors.read_to_end(&mut said)?;
    Ok(if has_hung {
        Some(Finding::new("hang", format!("no end after {patience:?}")))
    } else {
        let details = format!("{status} {}", String::from_utf8_lossy(&said));
        (!status.success()).then(|| Finding::new("crash", details))
    })
}

impl Finding {
    pub(crate) fn new(kind: &str, details: impl AsRef<str>) -> Self {
        let words = Vec::from_iter(details.as_ref().split_whitespace());
        Finding {
            kind: kind.into(),
            details: words.join(" ").chars().take(600).collect(),
        }
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}: {}", self.kind, self.details)
    }
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0)
    }
}
