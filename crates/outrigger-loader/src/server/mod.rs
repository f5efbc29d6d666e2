//! Serves a whole program: LLVM's C library, the system calls of Rust's `std`, and LLVM's first protocol.

#[cfg(target_arch = "aarch64")]
mod aarch64;
mod arena;
mod original;
mod printf;
mod stdio;
mod streams;
mod system;

use std::sync::atomic::AtomicBool;

use outrigger_device::Region;
use outrigger_device::rpc::opcode;

use self::arena::Arena;
pub use self::original::Original;
use self::streams::Streams;
pub use self::system::System;
use outrigger_runtime::rpc::{self, Halt, Port, Ports};

/// What LLVM's opcodes have in their low bytes. `stdio` has those of streams and files.
const NOOP: u32 = 0;
const MALLOC: u32 = 10;
const FREE: u32 = 11;
const HOST_CALL: u32 = 12;
const SYSTEM: u32 = 29;
const TEST_INCREMENT: u32 = 0x8000;
const TEST_INTERFACE: u32 = 0x8001;
const TEST_STREAM: u32 = 0x8002;

pub struct Server {
    pub ports: Ports,
    pub original: Original,
    pub client: Client,
}

/// What a program may ask for, and what it holds.
pub enum Client {
    C {
        streams: Streams,
        arena: Arena,
        allows_system: bool,
    },
    Rust(System),
}

impl Server {
    /// Serves until the program halts or `stop` is set, and then flushes its streams.
    pub fn run(mut self, stop: &AtomicBool) -> Result<(), Halt> {
        let result = rpc::serve(stop, || {
            let answered = self.ports.answer(stop, |port| self.client.answer(port))?;
            Ok(self.original.answer()? || answered)
        });
        streams::flush_all();
        result
    }
}

impl Client {
    pub fn c(heap: Region, allows_system: bool) -> Self {
        Client::C {
            streams: Streams::default(),
            arena: Arena::new(heap),
            allows_system,
        }
    }

    fn answer(&mut self, port: &mut Port) -> Result<(), Halt> {
        match (port.opcode, self) {
            (code @ (opcode::EXIT | opcode::ABORT), _) => {
                port.reply(|_| Ok(0))?;
                let status = port.receive()?[0][0] as i32;
                Err(match code {
                    opcode::EXIT => Halt::Exit(status),
                    _ => Halt::Abort,
                })
            }
            (opcode::SYSTEM_CALL, Client::Rust(system)) => port.reply(|slot| system.call(slot)),
            (_, Client::Rust(_)) => Err(port.unknown()),
            (
                code,
                Client::C {
                    streams,
                    arena,
                    allows_system,
                },
            ) => match code ^ opcode::LIBC {
                NOOP => port.receive().map(drop),
                MALLOC => port.reply(|slot| Ok(arena.allocate(slot[0]).unwrap_or(0))),
                FREE => port
                    .receive()?
                    .iter()
                    .try_for_each(|slot| arena.free(slot[0])),
                HOST_CALL => Err(Halt::Refused(
                    "asked to call a function of the host, which the loader never does".into(),
                )),
                SYSTEM if *allows_system => run_commands(port),
                SYSTEM => Err(Halt::Refused(
                    "called `system`; pass --allow-system to let it run commands".into(),
                )),
                TEST_INCREMENT => port.reply(|slot| Ok(slot[0].wrapping_add(1))),
                TEST_INTERFACE => test_interface(port),
                TEST_STREAM => port.receive_bytes().and_then(|runs| port.send_bytes(&runs)),
                other => stdio::answer(other, port, streams),
            },
        }
    }
}

fn run_commands(port: &mut Port) -> Result<(), Halt> {
    let commands = port.receive_strings()?;
    // SAFETY: each is a C string.
    let statuses = commands
        .iter()
        .map(|command| [unsafe { libc::system(command.as_ptr()) } as u64]);
    port.send(statuses)
}

/// Every order of two steps, with a count that the server raises each time that it sends.
fn test_interface(port: &mut Port) -> Result<(), Halt> {
    let ends_by_receiving = port.receive()?[0][0] != 0;
    let steps = [true, false, true, false, true, true, false, false];
    let mut slots = Vec::new();
    for receives in steps.into_iter().chain([ends_by_receiving]) {
        if receives {
            slots = port.receive()?;
        } else {
            for slot in &mut slots {
                slot[0] = slot[0].wrapping_add(1);
            }
            port.send(slots.iter().map(|slot| [slot[0]]))?;
        }
    }
    Ok(())
}
