//! One exchange on one port. Lists of values have one entry for each lane that takes part.

use std::ffi::{CStr, CString};
use std::sync::atomic::AtomicBool;

use outrigger_device::rpc::{Header, Slot};

use super::{HEADERS, Halt, Ports, SLOTS};

/// The most bytes that one lane may send or ask for at once.
const MOST_BYTES: u64 = 1 << 30;
/// The first packet of a run of bytes starts with their number.
const LENGTH: usize = size_of::<u64>();

/// What the server leaves in the unused bytes of a slot, so that it can tell a word that the client has not set.
pub const FILLER: u8 = 0xa5;

pub struct Port<'a> {
    pub opcode: u32,
    ports: &'a Ports,
    index: usize,
    lanes: Vec<usize>,
    stop: &'a AtomicBool,
    /// The last packet was the client's, and has been neither answered nor acknowledged.
    just_received: bool,
}

impl<'a> Port<'a> {
    pub(super) fn open(ports: &'a Ports, index: usize, stop: &'a AtomicBool) -> Result<Self, Halt> {
        // SAFETY: the entry lies in the memory, and any bits are a header.
        let header = unsafe { ports.entry::<Header>(HEADERS, index).read_volatile() };
        let lanes: Vec<_> = (0..64)
            .filter(|lane| header.lanes >> lane & 1 != 0)
            .collect();
        if lanes.last().is_none_or(|&last| last >= ports.lanes) {
            let (mask, width) = (header.lanes, ports.lanes);
            return Err(Halt::Refused(format!(
                "sent the lane mask {mask:#x}, which does not fit a warp of {width} lanes"
            )));
        }
        Ok(Port {
            opcode: header.opcode,
            ports,
            index,
            lanes,
            stop,
            just_received: false,
        })
    }

    pub(super) fn close(self) {
        if self.just_received {
            self.ports.hand_over(self.index);
        }
    }

    /// How many lanes take part.
    pub fn width(&self) -> usize {
        self.lanes.len()
    }

    pub fn unknown(&self) -> Halt {
        Halt::Refused(format!("sent the unknown opcode {:#x}", self.opcode))
    }

    pub fn endless_string() -> Halt {
        Halt::Refused("sent a string without a NUL".into())
    }

    /// Refuses a length that only a broken client would send.
    pub fn check_length(length: u64) -> Result<usize, Halt> {
        match length {
            ..=MOST_BYTES => Ok(length as usize),
            _ => Err(Halt::Refused(format!(
                "asked to transfer {length} bytes at once, and the most is {MOST_BYTES}"
            ))),
        }
    }

    pub fn receive(&mut self) -> Result<Vec<Slot>, Halt> {
        self.await_packet()?;
        // SAFETY: each lane's slot lies in the memory.
        Ok(self
            .lanes
            .iter()
            .map(|&lane| unsafe { self.slot(lane).read_volatile() })
            .collect())
    }

    /// Receives a packet that fills the slots of all lanes.
    pub fn receive_whole(&mut self) -> Result<Vec<u8>, Halt> {
        self.await_packet()?;
        let mut bytes = vec![0; self.ports.lanes * size_of::<Slot>()];
        // SAFETY: a port's slots are neighbours, and take that many bytes.
        unsafe {
            bytes
                .as_mut_ptr()
                .copy_from_nonoverlapping(self.slot(0).cast(), bytes.len())
        };
        Ok(bytes)
    }

    /// Sends the first words of each lane's slot.
    pub fn send<const N: usize>(
        &mut self,
        packets: impl IntoIterator<Item = [u64; N]>,
    ) -> Result<(), Halt> {
        self.await_slots()?;
        for (&lane, packet) in self.lanes.iter().zip(packets) {
            let mut slot = slot_of(&[]);
            slot[..N].copy_from_slice(&packet);
            // SAFETY: the slot lies in the memory.
            unsafe { self.slot(lane).write_volatile(slot) };
        }
        self.ports.hand_over(self.index);
        self.just_received = false;
        Ok(())
    }

    /// Receives a packet, and answers each lane with one word.
    pub fn reply(&mut self, answer: impl FnMut(&Slot) -> Result<u64, Halt>) -> Result<(), Halt> {
        let words = self
            .receive()?
            .iter()
            .map(answer)
            .collect::<Result<Vec<_>, _>>()?;
        self.send(words.into_iter().map(|word| [word]))
    }

    /// Runs of bytes that each end with a NUL.
    pub fn receive_strings(&mut self) -> Result<Vec<CString>, Halt> {
        let string = |run: &Vec<u8>| CStr::from_bytes_until_nul(run).map(CString::from).ok();
        let strings: Option<_> = self.receive_bytes()?.iter().map(string).collect();
        strings.ok_or_else(Self::endless_string)
    }

    /// LLVM's `recv_n`.
    pub fn receive_bytes(&mut self) -> Result<Vec<Vec<u8>>, Halt> {
        let first = self.receive()?;
        let lengths = first
            .iter()
            .map(|slot| Self::check_length(slot[0]))
            .collect::<Result<Vec<_>, _>>()?;
        // The runs grow as their bytes arrive, so a false length allocates nothing.
        let mut runs: Vec<_> = first
            .iter()
            .map(|slot| bytes_of(slot)[LENGTH..].to_vec())
            .collect();
        while runs
            .iter()
            .zip(&lengths)
            .any(|(run, &length)| run.len() < length)
        {
            for ((run, &length), slot) in runs.iter_mut().zip(&lengths).zip(self.receive()?) {
                if run.len() < length {
                    run.extend_from_slice(&bytes_of(&slot));
                }
            }
        }
        runs.iter_mut()
            .zip(lengths)
            .for_each(|(run, length)| run.truncate(length));
        Ok(runs)
    }

    /// LLVM's `send_n`.
    pub fn send_bytes(&mut self, runs: &[Vec<u8>]) -> Result<(), Halt> {
        let framed: Vec<_> = runs
            .iter()
            .map(|run| [&(run.len() as u64).to_le_bytes()[..], run].concat())
            .collect();
        let longest = framed.iter().map(Vec::len).max().unwrap_or(0);
        for start in (0..longest).step_by(size_of::<Slot>()) {
            self.send(
                framed
                    .iter()
                    .map(|run| slot_of(run.get(start..).unwrap_or_default())),
            )?;
        }
        Ok(())
    }

    fn await_packet(&mut self) -> Result<(), Halt> {
        if std::mem::replace(&mut self.just_received, true) {
            self.ports.hand_over(self.index);
        }
        self.await_slots()
    }

    fn await_slots(&self) -> Result<(), Halt> {
        let owns = super::wait(self.stop, || Ok(self.ports.owns(self.index)))?;
        owns.then_some(()).ok_or(Halt::Abandoned)
    }

    fn slot(&self, lane: usize) -> *mut Slot {
        self.ports
            .entry(SLOTS, self.index * self.ports.lanes + lane)
    }
}

pub fn bytes_of(slot: &Slot) -> [u8; size_of::<Slot>()] {
    // SAFETY: the sizes agree, and any bits are bytes. Every GPU and every supported host is little-endian.
    unsafe { std::mem::transmute(*slot) }
}

fn slot_of(bytes: &[u8]) -> Slot {
    let (mut padded, length) = (
        [FILLER; size_of::<Slot>()],
        bytes.len().min(size_of::<Slot>()),
    );
    padded[..length].copy_from_slice(&bytes[..length]);
    // SAFETY: as above.
    unsafe { std::mem::transmute(padded) }
}
