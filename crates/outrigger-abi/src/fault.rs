//! How a kernel reports a panic, or that an item has come to something that the device cannot do.

use std::fmt::Write;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};

use serde::{Deserialize, Serialize};

/// The most run-time values that a message can show.
pub const MAX_VALUES: usize = 3;

/// The message of the panic that follows a failed allocation.
pub const ALLOCATION_FAILED: &str = "memory allocation failed";

/// How far after its [`Record`] a kernel of structured IR sets a word if it meets an address that is not the device's.
pub const STRAY_ADDRESS: usize = size_of::<Record>();

/// The records of a batch's launches lie in a row, so many bytes apart.
pub const QUEUE_STEP: u64 = 64;

/// Only the address of such a record has this bit. Its kernel first looks at the record before it. If that is set, it
/// sets its own to [`SKIPPED`], and runs no item.
pub const QUEUED: u64 = 8;

/// The code of a launch that follows a failed one.
pub const SKIPPED: u32 = u32::MAX;

/// A launch's first fault. The item that changes `code` from 0 fills in the rest.
#[derive(Debug, Default)]
#[repr(C)]
pub struct Record {
    /// See [`Faults::code`].
    pub code: AtomicU32,
    /// The item that panicked.
    pub item: AtomicU64,
    /// What the message's [`Piece::Value`]s show.
    pub values: [AtomicU64; MAX_VALUES],
}

impl Record {
    /// Whether an item has panicked.
    pub fn is_set(&self) -> bool {
        self.code.load(Relaxed) != 0
    }

    /// Takes over the contents of a record that a finished kernel wrote.
    pub fn copy_from(&self, other: &Record) {
        self.code.store(other.code.load(Relaxed), Relaxed);
        self.item.store(other.item.load(Relaxed), Relaxed);
        for (own, other) in self.values.iter().zip(&other.values) {
            own.store(other.load(Relaxed), Relaxed);
        }
    }
}

/// All the faults that a kernel can report.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Faults {
    /// Their messages.
    pub messages: Vec<Message>,
    /// Their places, as `file:line:column`.
    pub locations: Vec<String>,
}

/// What a fault says.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[allow(missing_docs)]
pub struct Message {
    pub pieces: Vec<Piece>,
    pub kind: Kind,
}

/// The sort of a fault.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Kind {
    /// A panic whose item cannot be run again.
    Panic,
    /// A panic whose message is whole. The host can find its payload by running the item again, if these effects allow.
    WholePanic(Effects),
    /// A panic whose message has gaps. The host can find the rest by running the item again, if these effects allow.
    PanicInPart(Effects),
    /// The item has come to what the device cannot do. The message is the words that follow "item 7".
    Obstacle,
    /// Likewise, to the first use of a lazy value. The next launch may find it made.
    FirstUse,
    /// Likewise, to a [left-out](crate::captures::PartKind::LeftOut) part. The first value is its address.
    LeftOut,
}

/// What an item may have done that can be seen outside it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Effects {
    /// Changed its outputs.
    pub writes: bool,
    /// Changed an atomic, or read one that other items change.
    pub shares: bool,
    /// Printed.
    pub prints: bool,
}

impl std::ops::BitOr for Effects {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Effects {
            writes: self.writes | other.writes,
            shares: self.shares | other.shares,
            prints: self.prints | other.prints,
        }
    }
}

/// A piece of a panic's message.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Piece {
    /// Literal text.
    Text(String),
    /// The record's next value.
    Value(Format),
    /// What only the host can format.
    Gap,
}

/// The type of a recorded value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[allow(missing_docs)]
pub enum Format {
    Unsigned,
    Signed,
    Bool,
    /// `debug` tells `{:?}` from `{}`.
    F32 {
        debug: bool,
    },
    F64 {
        debug: bool,
    },
}

impl Faults {
    /// The most messages, and the most locations, that a code can tell apart.
    pub const LIMIT: usize = 0xffff;

    /// The code of a fault. It is never 0. Either half may be left 0 and `or`ed in later.
    pub fn code(message: Option<usize>, location: Option<usize>) -> u32 {
        let half = |index: Option<usize>| index.map_or(0, |index| index as u32 + 1);
        half(message) | half(location) << 16
    }

    /// The message and the location that a [code](Self::code) stands for.
    pub fn split(code: u32) -> [Option<usize>; 2] {
        [code & 0xffff, code >> 16].map(|half| (half as usize).checked_sub(1))
    }

    /// Whether a kernel can fault other than by a panic.
    pub fn has_obstacles(&self) -> bool {
        self.messages.iter().any(|one| !one.kind.is_panic())
    }

    /// The sort of a recorded fault.
    pub fn kind(&self, record: &Record) -> Kind {
        self.message(record).map_or(Kind::Panic, |one| one.kind)
    }

    fn message(&self, record: &Record) -> Option<&Message> {
        let [message, _] = Self::split(record.code.load(Relaxed));
        self.messages.get(message?)
    }

    /// The message and the location of a recorded fault.
    pub fn describe(&self, record: &Record) -> (String, Option<&str>) {
        let [_, location] = Self::split(record.code.load(Relaxed));
        let pieces = self.message(record).map(|message| &message.pieces);
        let location = location.and_then(|index| self.locations.get(index));
        let mut values = record.values.iter().map(|value| value.load(Relaxed));
        let mut message = String::new();
        for piece in pieces.into_iter().flatten() {
            let _infallible = match piece {
                Piece::Text(text) => message.write_str(text),
                Piece::Gap => message.write_str("{..}"),
                Piece::Value(format) => {
                    format.write(&mut message, values.next().unwrap_or_default())
                }
            };
        }
        (message, location.map(String::as_str))
    }
}

impl Kind {
    /// Whether the host's closure would fail there too.
    pub fn is_panic(self) -> bool {
        matches!(
            self,
            Kind::Panic | Kind::WholePanic(_) | Kind::PanicInPart(_)
        )
    }
}

impl Format {
    fn write(self, text: &mut String, bits: u64) -> std::fmt::Result {
        match self {
            Format::Unsigned => write!(text, "{bits}"),
            Format::Signed => write!(text, "{}", bits.cast_signed()),
            Format::Bool => write!(text, "{}", bits != 0),
            Format::F32 { debug: false } => write!(text, "{}", f32::from_bits(bits as u32)),
            Format::F32 { debug: true } => write!(text, "{:?}", f32::from_bits(bits as u32)),
            Format::F64 { debug: false } => write!(text, "{}", f64::from_bits(bits)),
            Format::F64 { debug: true } => write!(text, "{:?}", f64::from_bits(bits)),
        }
    }
}
