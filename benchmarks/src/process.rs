//! A program whose lines are read as they come, with a limit on each wait.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};

/// It is killed when it is dropped.
pub struct Process {
    child: Child,
    lines: Receiver<String>,
    limit: Duration,
}

impl Process {
    /// Its standard error is ours.
    pub fn start(command: &mut Command, limit: Duration) -> Result<Self> {
        let child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
        let mut child = child.with_context(|| format!("cannot start {command:?}"))?;
        let output = BufReader::new(child.stdout.take().expect("it is piped"));
        let (sender, lines) = mpsc::channel();
        std::thread::spawn(move || {
            let mut lines = output.lines().map_while(Result::ok);
            lines.try_for_each(|line| sender.send(line))
        });
        Ok(Process {
            child,
            lines,
            limit,
        })
    }

    /// Gives it an empty line.
    pub fn prompt(&mut self) -> Result<()> {
        Ok(writeln!(self.child.stdin.as_ref().expect("it is piped"))?)
    }

    /// Its next line, or none at its end.
    pub fn line(&mut self) -> Result<Option<String>> {
        match self.lines.recv_timeout(self.limit) {
            Err(RecvTimeoutError::Timeout) => bail!("it gave no answer in {:?}", self.limit),
            line => Ok(line.ok()),
        }
    }

    /// How it has ended. A driver that hangs can keep a process from ending at all.
    pub fn status(&mut self) -> Result<ExitStatus> {
        let start = Instant::now();
        while start.elapsed() < self.limit {
            match self.child.try_wait()? {
                Some(status) => return Ok(status),
                None => std::thread::sleep(Duration::from_millis(5)),
            }
        }
        bail!("it did not end in {:?}", self.limit)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // The next one should have the device to itself. Its status says nothing that its lines did not.
        let _ = self.child.kill();
        let _ = self.status();
    }
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn a_silent_program_is_given_up_and_killed() {
        let mut command = Command::new("sh");
        command.args(["-c", "echo $$; exec sleep 1000"]);
        let mut process = Process::start(&mut command, Duration::from_secs(60)).unwrap();
        let id = process.line().unwrap().unwrap();
        process.limit = Duration::from_millis(50);
        assert!(
            process
                .line()
                .unwrap_err()
                .to_string()
                .contains("no answer")
        );
        process.limit = Duration::from_secs(60);
        drop(process);
        let probe = Command::new("sh")
            .args(["-c", &format!("kill -0 {id}")])
            .output();
        assert!(!probe.unwrap().status.success());
    }
}
