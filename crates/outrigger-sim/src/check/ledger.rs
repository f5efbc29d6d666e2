//! Which bytes each line of work has used, so that two uses which nothing orders are found, whichever ran first.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use super::clock::{Clock, Stamp};
use crate::memory;
use crate::program::Kernel;
use crate::program::op::{Op, Pc};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Use {
    Read,
    Write,
    /// A volatile or atomic load.
    Poll,
    /// A volatile or atomic store.
    Signal,
    /// An atomic that reads and writes.
    Update,
    /// One that changed nothing.
    Check,
}

impl Use {
    fn writes(self) -> bool {
        !matches!(self, Self::Read | Self::Poll | Self::Check)
    }

    pub fn is_atomic(self) -> bool {
        self >= Self::Poll
    }

    /// It is meant to be seen, or to see others, while its kernel runs.
    pub fn is_message(self) -> bool {
        matches!(self, Self::Poll | Self::Signal)
    }
}

#[derive(Clone)]
pub enum Actor {
    Kernel(Arc<Kernel>),
    /// Such as "a copy".
    Other(&'static str),
}

pub struct Span {
    pub addresses: Range<u64>,
    pub usage: Use,
    /// Only in a kernel.
    pub pc: Pc,
}

/// All that one piece of work did to memory.
pub struct Footprint {
    pub actor: Actor,
    pub spans: Vec<Span>,
    /// It has a fence or a release, with which it may have handed data to another kernel.
    pub has_released: bool,
}

impl Footprint {
    /// That of anything but a kernel.
    pub fn of(actor: &'static str, spans: impl IntoIterator<Item = (Use, Range<u64>)>) -> Self {
        let span = |(usage, addresses)| Span {
            addresses,
            usage,
            pc: 0,
        };
        Self {
            actor: Actor::Other(actor),
            spans: spans.into_iter().map(span).collect(),
            has_released: false,
        }
    }
}

/// One of the two sides of a [`Conflict`].
#[derive(Clone)]
pub struct Party {
    pub stamp: Stamp,
    actor: Actor,
    usage: Use,
    pc: Pc,
    has_released: bool,
}

impl Party {
    fn describe(&self, place: &str) -> String {
        let verb = [
            "read",
            "write",
            "atomic read",
            "atomic write",
            "atomic",
            "atomic",
        ][self.usage as usize];
        match &self.actor {
            Actor::Other(actor) => format!("{verb} by {actor}{place}"),
            Actor::Kernel(kernel) => {
                // A store that changed nothing counts as a read.
                let is_store = matches!(kernel.program.code[self.pc as usize].op, Op::Store(..));
                format!(
                    "{} by kernel `{}`{place}, at {}",
                    if is_store && !self.usage.writes() {
                        "write"
                    } else {
                        verb
                    },
                    kernel.function().name,
                    kernel.program.describe(self.pc)
                )
            }
        }
    }

    /// Whether the two look like the ends of a protocol by which running work synchronises.
    fn meets(&self, other: &Self) -> bool {
        match (&self.actor, &other.actor) {
            (Actor::Kernel(_), Actor::Kernel(_)) => {
                self.usage.is_atomic()
                    && other.usage.is_atomic()
                    && (self.has_released || other.has_released)
            }
            _ => self.usage.is_message() || other.usage.is_message(),
        }
    }
}

pub struct Conflict {
    address: u64,
    pub parties: [Party; 2],
}

impl Conflict {
    /// `place` says where a line's work ran, with a space before it.
    pub fn describe(&self, mistake: &str, place: impl Fn(u64) -> String, way_out: &str) -> String {
        let byte = match memory::find(self.address) {
            Some(allocation) => format!("byte {} of {allocation}", self.address - allocation.base),
            None => format!("address {:#x}", self.address),
        };
        let [first, second] = self
            .parties
            .each_ref()
            .map(|party| party.describe(&place(party.stamp.line)));
        format!("{mistake}: nothing orders two uses of {byte}\n  {first}\n  {second}\n  {way_out}")
    }
}

/// The latest use of one kind for each byte, by the first address of a run, with the end of that run.
#[derive(Default)]
struct Runs(BTreeMap<u64, (u64, Party)>);

impl Runs {
    fn overlapping(&self, addresses: &Range<u64>) -> impl Iterator<Item = (u64, &(u64, Party))> {
        let before = self.0.range(..addresses.start).next_back();
        let runs = before
            .filter(|(_, run)| run.0 > addresses.start)
            .into_iter();
        runs.chain(self.0.range(addresses.clone()))
            .map(|(&start, run)| (start, run))
    }

    fn put(&mut self, addresses: &Range<u64>, party: Party) {
        let starts = Vec::from_iter(self.overlapping(addresses).map(|(start, _)| start));
        for start in starts {
            let Some((end, old)) = self.0.remove(&start) else {
                continue;
            };
            if start < addresses.start {
                self.0.insert(start, (addresses.start, old.clone()));
            }
            if end > addresses.end {
                self.0.insert(addresses.end, (end, old));
            }
        }
        self.0.insert(addresses.start, (addresses.end, party));
    }
}

#[derive(Default)]
struct Account {
    latest: u64,
    runs: BTreeMap<Use, Runs>,
}

/// Work must be entered in an order in which it could have run.
#[derive(Default)]
pub struct Ledger(BTreeMap<u64, Account>);

impl Ledger {
    /// Whether it holds any work that `clock` lacks.
    pub fn is_ahead_of(&self, clock: &Clock) -> bool {
        self.0
            .iter()
            .any(|(&line, account)| account.latest > clock.get(line))
    }

    pub fn has_line(&self, line: u64) -> bool {
        self.0.contains_key(&line)
    }

    /// Forgets each line whose last work is before all that is still to come.
    pub fn settle(&mut self, is_settled: impl Fn(Stamp) -> bool) {
        self.0.retain(|&line, account| {
            !is_settled(Stamp {
                line,
                number: account.latest,
            })
        });
    }

    /// Enters the work with this stamp, which follows all of `after`.
    pub fn enter(
        &mut self,
        footprint: &Footprint,
        stamp: Stamp,
        after: &Clock,
    ) -> Result<(), Box<Conflict>> {
        let party = |span: &Span| Party {
            stamp,
            actor: footprint.actor.clone(),
            usage: span.usage,
            pc: span.pc,
            has_released: footprint.has_released,
        };
        let (mut conflict, mut met) = (None, Vec::new());
        for (&line, account) in &self.0 {
            let known = after.get(line);
            if line == stamp.line || account.latest <= known {
                continue;
            }
            let mut first = None;
            'line: for span in &footprint.spans {
                let rivals = account
                    .runs
                    .iter()
                    .filter(|(usage, _)| usage.writes() || span.usage.writes());
                for (start, (_, other)) in
                    rivals.flat_map(|(_, runs)| runs.overlapping(&span.addresses))
                {
                    if other.stamp.number <= known {
                        continue;
                    }
                    if other.meets(&party(span)) {
                        met.push(line);
                        first = None;
                        break 'line;
                    }
                    if first.is_none() && !(span.usage.is_atomic() && other.usage.is_atomic()) {
                        first = Some(Box::new(Conflict {
                            address: start.max(span.addresses.start),
                            parties: [party(span), other.clone()],
                        }));
                    }
                }
            }
            conflict = conflict.or(first);
        }
        if let Some(conflict) = conflict {
            return Err(conflict);
        }
        // What work that has met hands on to others cannot be told, so neither side is held against them.
        if !met.is_empty() {
            self.0.retain(|line, _| !met.contains(line));
            return Ok(());
        }
        let account = self.0.entry(stamp.line).or_default();
        account.latest = stamp.number;
        for span in &footprint.spans {
            account
                .runs
                .entry(span.usage)
                .or_default()
                .put(&span.addresses, party(span));
        }
        Ok(())
    }
}
