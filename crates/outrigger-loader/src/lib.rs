//! Runs a whole program on a GPU, as LLVM's `llvm-gpu-loader` does.
//!
//! One thread serves the program and another waits for its kernels. The caller waits for whichever ends first, since
//! the other may never do so: warps go on spinning after an `exit`, and a server may be reading when a kernel faults.

#![cfg(target_os = "linux")]

mod image;
mod program;
mod protocol;
mod server;
mod strings;

use std::ffi::OsString;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Release;
use std::sync::{Arc, mpsc};
use std::thread::{self, JoinHandle};
use std::time::Duration;

pub use self::image::{Image, choose, devices};
use self::program::{Finished, Program};
use outrigger_runtime::rpc::Halt;
use outrigger_runtime::{Device, Error, ErrorKind};

/// How long the server gets to flush after a fault, and a kernel to end after an abort.
const GRACE: Duration = Duration::from_secs(2);

/// How to run a program.
pub struct Options {
    /// Its arguments, after the image's path.
    pub arguments: Vec<OsString>,
    /// The extent of the grid of `_start`.
    pub blocks: [u32; 3],
    /// The extent of each block.
    pub threads: [u32; 3],
    /// The bytes of each thread's stack.
    pub stack: Option<usize>,
    /// The bytes of the heap.
    pub heap: Option<usize>,
    /// Whether C's `system` works.
    pub allows_system: bool,
    /// Whether to print how many registers each kernel uses.
    pub prints_resource_usage: bool,
}

/// How a program has ended. Its streams are flushed, but its kernel may still run, so the process must end without
/// the driver's teardown.
pub enum Ending {
    /// With a status.
    Exit(i32),
    /// By `abort`, with what the loader knows of the cause.
    Abort(Option<Error>),
}

enum Event {
    Served(Result<(), Halt>),
    Ran(Result<Finished, Error>),
}

/// Runs a program with this process's environment, streams and working folder.
pub fn run(device: &'static Device, image: &Image, options: &Options) -> Result<Ending, Error> {
    let (program, server) = Program::load(image::context(device)?, image, options)?;
    // A program starts with C's default, which this one's runtime has changed.
    // SAFETY: no handler is involved.
    unsafe { libc::signal(libc::SIGPIPE, libc::SIG_DFL) };

    let ((sender, events), stop) = (mpsc::channel(), Arc::new(AtomicBool::new(false)));
    let start =
        |name: &str, work: Box<dyn FnOnce() -> Event + Send>| -> Result<JoinHandle<()>, Error> {
            let sender = sender.clone();
            let thread = thread::Builder::new()
                .name(name.into())
                .spawn(move || drop(sender.send(work())));
            thread.map_err(|error| {
                Error::new(ErrorKind::Driver, format!("cannot start a thread: {error}"))
            })
        };
    let flag = stop.clone();
    let serving = start(
        "outrigger-rpc",
        Box::new(move || Event::Served(server.run(&flag))),
    )?;
    start(
        "outrigger-launch",
        Box::new(move || Event::Ran(program.run())),
    )?;
    drop(sender);

    let (mut served, mut ran) = (None, None);
    let mut patience = Duration::MAX;
    while let Ok(event) = events.recv_timeout(patience) {
        patience = match &event {
            Event::Ran(Ok(_)) => Duration::MAX,
            Event::Ran(Err(_)) | Event::Served(Err(Halt::Abort)) => GRACE,
            Event::Served(_) => Duration::ZERO,
        };
        match event {
            Event::Served(result) => served = result.err(),
            Event::Ran(result) => ran = Some(result),
        }
        stop.store(true, Release);
        serving.thread().unpark();
    }
    let failure = |why: &str| {
        Err(Error::new(
            ErrorKind::Unsupported,
            format!("the program {why}"),
        ))
    };
    match (served, ran) {
        (Some(Halt::Exit(status)), _) => Ok(Ending::Exit(status)),
        (Some(Halt::Abort), ran) => Ok(Ending::Abort(ran.and_then(|ran| ran.ok()?.exhaustion))),
        (Some(Halt::Refused(why)), _) => failure(&why),
        (_, Some(Err(error))) => Err(error),
        (None, Some(Ok(finished))) => Ok(Ending::Exit(finished.status)),
        _ => failure("ended in the middle of an exchange with the loader"),
    }
}
