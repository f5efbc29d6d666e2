//! Serves the `print!`s of a loop.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Release;
use std::thread::{self, JoinHandle};

use outrigger_abi::intrinsic;
use outrigger_device::rpc::{PRINT_PREFIX, opcode};

use super::{Halt, Port, Ports};
use crate::{Error, ErrorKind};

/// A running server. Dropping it stops it.
pub struct Printer {
    stop: Arc<AtomicBool>,
    thread: Option<JoinHandle<Option<String>>>,
}

impl Printer {
    pub fn start(ports: Ports) -> Result<Self, Error> {
        let stop = Arc::new(AtomicBool::new(false));
        let flag = stop.clone();
        let serve = move || {
            // After a failure the kernel must still be able to finish, so its text is taken and dropped.
            let mut failure = None;
            let mut print = |port: &mut Port| {
                let (stream, text) = receive(port)?;
                if failure.is_none() && !intrinsic::write(stream, &String::from_utf8_lossy(&text)) {
                    let name = if stream == 1 { "stdout" } else { "stderr" };
                    failure = Some(format!("failed printing to {name}"));
                }
                Ok(())
            };
            match super::serve(&flag, || ports.answer(&flag, &mut print)) {
                Err(Halt::Refused(why)) => Some(why),
                _ => failure,
            }
        };
        let thread = thread::Builder::new()
            .name("outrigger-rpc".into())
            .spawn(serve);
        let thread = thread.map_err(|error| {
            Error::new(
                ErrorKind::Driver,
                format!("cannot start a thread to print for the loop: {error}"),
            )
        })?;
        Ok(Printer {
            stop,
            thread: Some(thread),
        })
    }

    /// Prints what is left, once the kernel has ended.
    pub fn finish(&mut self) -> Result<(), Error> {
        self.stop.store(true, Release);
        let failure = self.thread.take().and_then(|thread| {
            thread.thread().unpark();
            thread.join().unwrap_or(Some("failed printing".into()))
        });
        failure.map_or(Ok(()), |why| {
            Err(Error::new(ErrorKind::Panic, format!("the loop {why}")))
        })
    }
}

impl Drop for Printer {
    fn drop(&mut self) {
        // A launch that ends without `finish` has an error of its own to report.
        let _ = self.finish();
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
