//! The opcodes of `stdio.h`. A call on a handle that is not open fails, as it would on a closed descriptor.

use std::ffi::{CStr, c_int};

use outrigger_device::rpc::Slot;

use super::printf::{self, Packing};
use super::streams::{self, Stream, Streams};
use outrigger_runtime::rpc::{self, Halt, Port};

/// This and each `PRINTF` is followed by the opcodes for standard error and for a stream.
const WRITE_TO_STDOUT: u32 = 2;
const WRITE_TO_STREAM: u32 = 4;
const WRITE_LINE: u32 = 5;
const READ: u32 = 6;
const READ_LINE: u32 = 7;
const OPEN: u32 = 8;
const CLOSE: u32 = 9;
const FEOF: u32 = 14;
const FERROR: u32 = 15;
const CLEARERR: u32 = 16;
const FSEEK: u32 = 17;
const FTELL: u32 = 18;
const FFLUSH: u32 = 19;
const UNGETC: u32 = 20;
const PRINTF: u32 = 21;
const PRINTF_PACKED: u32 = 24;
const REMOVE: u32 = 27;
const RENAME: u32 = 28;

const EOF: i64 = -1;

pub fn answer(opcode: u32, port: &mut Port, streams: &mut Streams) -> Result<(), Halt> {
    match opcode {
        WRITE_TO_STDOUT..=WRITE_TO_STREAM => {
            let targets = receive_targets(opcode - WRITE_TO_STDOUT, port, streams)?;
            let runs = port.receive_bytes()?;
            port.send(
                targets.iter().zip(runs).map(|(target, bytes)| {
                    [target.map_or(0, |stream| stream.write(&bytes) as u64)]
                }),
            )
        }
        WRITE_LINE => {
            let lines = port.receive_bytes()?.into_iter();
            port.send(
                lines.map(|line| [Stream::output().write(&[&line[..], b"\n"].concat()) as u64]),
            )
        }
        READ | READ_LINE => {
            let read = |slot: &Slot| {
                let (size, stream) = (slot[0], streams.tagged(slot[1]));
                Ok(match (stream, opcode) {
                    (Some(stream), READ) => stream.read(Port::check_length(size)?),
                    (Some(stream), _) if size.cast_signed() > 0 => {
                        stream.read_line(Port::check_length(size)? as c_int)
                    }
                    _ => Vec::new(),
                })
            };
            let runs = port
                .receive()?
                .iter()
                .map(read)
                .collect::<Result<Vec<_>, _>>()?;
            port.send_bytes(&runs)?;
            match opcode {
                READ => port.send(runs.iter().map(|run| [run.len() as u64])),
                _ => Ok(()),
            }
        }
        OPEN => {
            let mut paths = port.receive_strings()?.into_iter();
            port.reply(|slot| {
                let (path, mode) = (paths.next().unwrap_or_default(), rpc::bytes_of(slot));
                let mode = CStr::from_bytes_until_nul(&mode).map_err(|_| Port::endless_string())?;
                Ok(streams.open(&path, mode).unwrap_or(0))
            })
        }
        CLOSE => port.reply(|slot| Ok(streams.close(slot[0]).map_or(EOF, i64::from) as u64)),
        FEOF..=UNGETC => port.reply(|slot| Ok(control(opcode, slot, streams) as u64)),
        PRINTF..PRINTF_PACKED => {
            let targets = receive_targets(opcode - PRINTF, port, streams)?;
            printf::answer(port, &targets, Packing::Aligned)
        }
        PRINTF_PACKED..REMOVE => {
            let targets = receive_targets(opcode - PRINTF_PACKED, port, streams)?;
            printf::answer(port, &targets, Packing::Packed)
        }
        REMOVE => {
            let paths = port.receive_strings()?.into_iter();
            // SAFETY: each is a C string.
            port.send(paths.map(|path| [unsafe { libc::remove(path.as_ptr()) } as u64]))
        }
        RENAME => {
            let pairs = port
                .receive_strings()?
                .into_iter()
                .zip(port.receive_strings()?);
            // SAFETY: each is a C string.
            port.send(
                pairs
                    .map(|(old, new)| [unsafe { libc::rename(old.as_ptr(), new.as_ptr()) } as u64]),
            )
        }
        _ => Err(port.unknown()),
    }
}

/// Each lane's stream, for the first, the second or the third of a family of opcodes.
fn receive_targets<'a>(
    member: u32,
    port: &mut Port,
    streams: &'a Streams,
) -> Result<Vec<Option<&'a Stream>>, Halt> {
    Ok(match member {
        0 => vec![Some(Stream::output()); port.width()],
        1 => vec![Some(Stream::error()); port.width()],
        _ => Vec::from_iter(port.receive()?.iter().map(|slot| streams.file(slot[0]))),
    })
}

/// The calls whose arguments and result are all numbers.
fn control(opcode: u32, slot: &Slot, streams: &Streams) -> i64 {
    let handle = slot[usize::from(opcode == UNGETC)];
    let Some(stream) = streams.tagged(handle) else {
        return match (opcode, handle) {
            (FFLUSH, 0) => streams::flush_all().into(),
            _ => EOF,
        };
    };
    // LLVM 22 sends `ftell` as FSEEK, and sets only the handle. The third word then holds the end of the server's last
    // packet, which is text or filler, and never an `int`.
    match (opcode, c_int::try_from(slot[2].cast_signed())) {
        (FSEEK, Ok(whence)) => stream.seek(slot[1].cast_signed(), whence).into(),
        (FSEEK | FTELL, _) => stream.position(),
        (FEOF, _) => stream.is_at_end().into(),
        (FERROR, _) => stream.has_failed().into(),
        (FFLUSH, _) => stream.flush().into(),
        (UNGETC, _) => stream.unread(slot[0] as c_int).into(),
        (other, _) => {
            debug_assert_eq!(other, CLEARERR);
            stream.clear_error();
            0
        }
    }
}
