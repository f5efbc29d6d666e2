//! Runs the command so that a signal for us ends it too, and leaves us to clean up.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitStatus};

/// Those that ask a program to end.
const ENDINGS: [i32; 4] = [libc::SIGTERM, libc::SIGINT, libc::SIGHUP, libc::SIGQUIT];

/// The signals stay blocked until the process ends, which it does once it has cleaned up.
pub struct Signals {
    held: libc::sigset_t,
    before: libc::sigset_t,
}

impl Signals {
    pub fn hold() -> Self {
        // SAFETY: zeros are an empty set, and the calls get valid sets.
        unsafe {
            let [mut held, mut before] = [std::mem::zeroed(); 2];
            for signal in ENDINGS.into_iter().chain([libc::SIGCHLD]) {
                libc::sigaddset(&mut held, signal);
            }
            // If it were ignored, as a parent may have left it, none would come.
            libc::signal(libc::SIGCHLD, libc::SIG_DFL);
            libc::pthread_sigmask(libc::SIG_BLOCK, &held, &mut before);
            Self { held, before }
        }
    }

    pub fn run(&self, command: &mut Command) -> io::Result<ExitStatus> {
        let before = self.before;
        // SAFETY: both calls are safe between a fork and an exec.
        unsafe {
            command.pre_exec(move || {
                libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
                libc::pthread_sigmask(libc::SIG_SETMASK, &before, std::ptr::null_mut());
                Ok(())
            })
        };
        adopt_orphans();
        let (mut child, mut ending) = (command.spawn()?, None);
        loop {
            if let Some(status) = child.try_wait()? {
                // A shell passes no signal on to what it has started.
                ending.into_iter().for_each(end_orphans);
                return Ok(status);
            }
            reap_orphans(Some(child.id() as i32));
            if let Some(signal) = self.next() {
                send(child.id() as i32, *ending.insert(signal));
            }
        }
    }

    /// Waits for a signal, and gives it if it must be passed on. One from the terminal has reached the child already.
    fn next(&self) -> Option<i32> {
        // SAFETY: zeros are a valid `siginfo_t`, and both pointers are valid.
        let (signal, cause) = unsafe {
            let mut cause: libc::siginfo_t = std::mem::zeroed();
            (libc::sigwaitinfo(&self.held, &mut cause), cause.si_code)
        };
        Some(signal).filter(|signal| {
            ENDINGS.contains(signal) && (cause != libc::SI_KERNEL || *signal == libc::SIGHUP)
        })
    }
}

/// Passes a signal to each generation of orphans in turn. It waits a moment for them, but not for one that stays.
fn end_orphans(signal: i32) {
    let mut told = Vec::new();
    for _ in 0..200 {
        reap_orphans(None);
        let orphans = children();
        if orphans.is_empty() {
            return;
        }
        orphans
            .iter()
            .filter(|orphan| !told.contains(*orphan))
            .for_each(|&orphan| send(orphan, signal));
        told = orphans;
        std::thread::sleep(std::time::Duration::from_millis(10));
    }
}

fn adopt_orphans() {
    // SAFETY: it takes only numbers.
    unsafe { libc::prctl(libc::PR_SET_CHILD_SUBREAPER, 1) };
}

/// Lets go of those that have ended, which would otherwise stay as zombies.
fn reap_orphans(except: Option<i32>) {
    for orphan in children()
        .into_iter()
        .filter(|&orphan| Some(orphan) != except)
    {
        // SAFETY: it takes no pointer but null.
        unsafe { libc::waitpid(orphan, std::ptr::null_mut(), libc::WNOHANG) };
    }
}

fn children() -> Vec<i32> {
    let own = std::process::id().to_string();
    let child = |entry: std::fs::DirEntry| {
        // The parent is the second field after the name, which may hold anything.
        let status = std::fs::read(entry.path().join("stat")).ok()?;
        let status = String::from_utf8_lossy(&status);
        (status.rsplit_once(") ")?.1.split(' ').nth(1)? == own)
            .then(|| entry.file_name().to_str()?.parse().ok())?
    };
    std::fs::read_dir("/proc")
        .into_iter()
        .flatten()
        .flatten()
        .filter_map(child)
        .collect()
}

fn send(process: i32, signal: i32) {
    // SAFETY: it takes only numbers, and the process is a child that has not been reaped.
    unsafe { libc::kill(process, signal) };
}
