//! Serves the `print!`s of a loop.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Release;
use std::thread::{self, Thread};

use outrigger_abi::intrinsic;
use outrigger_device::rpc::{PRINT_PREFIX, opcode};

use super::{Halt, Port, Ports};
use crate::{Error, ErrorKind};

/// Prints until `run`, which waits for the kernel, has returned.
///
/// It is `run` that gets another thread, since the calling one may hold the lock of a stream.
pub fn print_during(
    ports: Ports,
    has_printed: &AtomicBool,
    run: impl FnOnce() -> Result<(), Error> + Send,
) -> Result<(), Error> {
    let stop = AtomicBool::new(false);
    thread::scope(|scope| {
        let stopper = Stopper(&stop, thread::current());
        let waiter = thread::Builder::new().name("outrigger-launch".into());
        let waiter = waiter.spawn_scoped(scope, move || {
            let _stopper = stopper;
            run()
        });
        let waiter = waiter.map_err(|error| {
            let why = format!("cannot start a thread for a loop that prints: {error}");
            Error::new(ErrorKind::Driver, why)
        })?;
        let failure = serve(ports, &stop, has_printed);
        waiter
            .join()
            .unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
        failure.map_or(Ok(()), |why| {
            Err(Error::new(ErrorKind::Panic, format!("the loop {why}")))
        })
    })
}

/// Stops the server on that thread when it is dropped.
struct Stopper<'a>(&'a AtomicBool, Thread);

impl Drop for Stopper<'_> {
    fn drop(&mut self) {
        self.0.store(true, Release);
        self.1.unpark();
    }
}

/// Gives what has gone wrong, if anything has.
fn serve(ports: Ports, stop: &AtomicBool, has_printed: &AtomicBool) -> Option<String> {
    // After a failure the kernel must still be able to finish, so its text is taken and dropped.
    let mut failure = None;
    let mut print = |port: &mut Port| {
        let (stream, text) = receive(port)?;
        has_printed.store(true, Release);
        if failure.is_none() && !intrinsic::write(stream, &String::from_utf8_lossy(&text)) {
            let name = if stream == 1 { "stdout" } else { "stderr" };
            failure = Some(format!("failed printing to {name}"));
        }
        Ok(())
    };
    match super::serve(stop, || ports.answer(stop, &mut print)) {
        Err(Halt::Refused(why)) => Some(why),
        _ => failure,
    }
}

fn receive(port: &mut Port) -> Result<(u32, Vec<u8>), Halt> {
    if port.opcode != opcode::PRINT {
        return Err(port.unknown());
    }
    let mut text = Vec::new();
    loop {
        let packet = port.receive_whole()?;
        let (prefix, piece) = packet.split_at(PRINT_PREFIX);
        let [stream, rest] = [0, 1].map(|index| u64::from_le_bytes(prefix.as_chunks().0[index]));
        text.extend_from_slice(&piece[..piece.len().min(rest as usize)]);
        if rest <= piece.len() as u64 {
            return Ok((stream as u32, text));
        }
    }
}
