//! Finds missing waits: between streams, and between a stream and the host.
//!
//! The host's uses of guarded memory are one more line of work. All its threads count as one, which can hide a
//! missing wait but never invents one.

use super::lines::{DEFAULT_LINE, Job, Lines, Release};
use super::watch::Watch;
use crate::check::clock::{Clock, Stamp};
use crate::check::ledger::{Conflict, Footprint, Ledger, Use};
use crate::driver::Result;
use crate::memory;
use crate::status::{Failure, Status};

const HOST: u64 = u64::MAX;

#[derive(Default)]
pub struct Audit {
    pub watch: Watch,
    ledger: Ledger,
    /// What the host knows to be done.
    known: Clock,
    /// What it has begun to wait for.
    expected: Clock,
}

fn report(conflict: &Conflict) -> Failure {
    let place = |line| match line {
        HOST => String::new(),
        DEFAULT_LINE => " in the default stream".into(),
        _ => format!(" in stream {line}"),
    };
    let way_out = if conflict
        .parties
        .iter()
        .any(|party| party.stamp.line == HOST)
    {
        "synchronise with the stream before the host uses the memory"
    } else {
        "have the later stream wait for an event in the earlier one"
    };
    Failure::new(
        Status::LAUNCH_FAILED,
        conflict.describe("missing wait", place, way_out),
    )
}

impl Audit {
    pub fn known(&self) -> &Clock {
        &self.known
    }

    pub fn expect(&mut self, clock: &Clock) {
        self.expected.join(clock);
    }

    /// It must come before anything else that changes what the host knows, or what it has submitted.
    pub fn hear_host(&mut self) -> Result {
        let uses = self.watch.take_uses();
        if uses.is_empty() {
            return Ok(());
        }
        let spans = uses.iter().map(|each| {
            let usage = if each.is_write { Use::Write } else { Use::Read };
            (usage, each.address..each.address + 1)
        });
        let stamp = Stamp {
            line: HOST,
            number: self.known.get(HOST) + 1,
        };
        self.known.add(stamp);
        let footprint = Footprint::of("the host", spans);
        self.ledger
            .enter(&footprint, stamp, &self.known)
            .map_err(|conflict| report(&conflict))
    }

    /// Notes that the host knows some work to be done, and forgets what can no longer matter.
    pub fn learn(&mut self, clock: &Clock, lines: &mut Lines) {
        self.known.join(clock);
        self.watch.end_claims(|stamp| self.known.has(stamp));
        self.ledger
            .settle(|stamp| self.known.has(stamp) && lines.all_follow(stamp));
        lines.sweep(|last| self.known.has(last) && !self.ledger.has_line(last.line));
        for clock in [&mut self.known, &mut self.expected] {
            clock.retain_lines(|line| line == HOST || lines.exists(line));
        }
    }

    /// A job that can tell the host that it has begun also tells it that all before it is done.
    pub fn begin(&mut self, job: &Job, lines: &mut Lines) {
        if job.calls_host {
            self.watch.pause();
        }
        if job.calls_host || (job.release == Some(Release::Early) && job.work.can_signal()) {
            self.watch.end_claims(|stamp| stamp == job.stamp);
            self.learn(&job.after, lines);
        }
    }

    pub fn end(&mut self, stamp: Stamp, calls_host: bool, lines: &mut Lines) {
        if calls_host {
            let mut clock = Clock::default();
            clock.add(stamp);
            self.learn(&clock, lines);
            self.watch.resume();
        }
    }

    /// Whether any work, past or to come, may be unordered with a job. With one stream none mostly is.
    pub fn is_curious(&self, job: &Job, lines: &Lines) -> bool {
        let mut own = job.after.clone();
        own.add(job.stamp);
        !job.calls_host
            && (self.ledger.is_ahead_of(&own)
                || !self.expected.has(job.stamp)
                || !lines.all_follow(job.stamp))
    }

    pub fn note(&mut self, job: &Job, footprint: &Footprint) -> Result {
        let is_early = job.release == Some(Release::Early);
        let talks_to_host = footprint.spans.iter().any(|span| {
            (span.usage.is_message() || (is_early && span.usage.is_atomic()))
                && memory::find(span.addresses.start)
                    .is_some_and(|found| found.kind.host_can_reach())
        });
        if talks_to_host {
            return Ok(());
        }
        self.ledger
            .enter(footprint, job.stamp, &job.after)
            .map_err(|conflict| report(&conflict))
    }
}
