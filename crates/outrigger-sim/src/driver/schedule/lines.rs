//! The jobs of each stream, and the choice of which runs next.

use std::collections::{BTreeMap, VecDeque};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use crate::check::clock::{Clock, Stamp};
use crate::driver::Result;
use crate::driver::work::Work;
use crate::status::Status;

/// That of the legacy default stream.
pub const DEFAULT_LINE: u64 = 0;

/// A program may wait without telling the driver, by polling memory or for a callback. So work is held only this long,
/// and half as long after each time that it came to that.
const LONGEST_HOLD: Duration = Duration::from_millis(250);
const MOST_HELD: usize = 1024;
/// How long a job runs before another starts beside it, in case it waits for that in a way that cannot be seen.
const TIME_ALONE: Duration = Duration::from_secs(2);
/// The same for a job that can wait without polling.
const HOST_TIME_ALONE: Duration = Duration::from_millis(10);

/// Why a job may run.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Release {
    /// The host has blocked, so it is not polling what the job writes.
    Awaited,
    Early,
}

pub struct Job {
    pub stamp: Stamp,
    pub after: Clock,
    pub work: Work,
    /// That of its work, which for a graph takes long to find.
    pub calls_host: bool,
    pub stack_limit: u64,
    pub release: Option<Release>,
    /// Its place among the jobs of all lines.
    age: u64,
}

#[derive(Default)]
struct Line {
    is_blocking: bool,
    is_closed: bool,
    /// All that its next job follows.
    tail: Clock,
    queue: VecDeque<Job>,
    /// What the running job follows, and when it may get company.
    running: Option<(Clock, Instant)>,
    done: u64,
}

pub struct Lines {
    /// A line that has gone counts as done.
    lines: BTreeMap<u64, Line>,
    opened: u64,
    pushed: u64,
    held: usize,
    held_since: Option<Instant>,
    hold: Duration,
}

impl Lines {
    pub fn new() -> Self {
        let mut lines = Self {
            lines: BTreeMap::new(),
            opened: DEFAULT_LINE,
            pushed: 0,
            held: 0,
            held_since: None,
            hold: LONGEST_HOLD,
        };
        lines.open(true);
        lines
    }

    pub fn open(&mut self, is_blocking: bool) -> u64 {
        self.lines.insert(
            self.opened,
            Line {
                is_blocking,
                ..Line::default()
            },
        );
        self.opened += 1;
        self.opened - 1
    }

    pub fn close(&mut self, line: u64) {
        self.lines
            .entry(line)
            .and_modify(|line| line.is_closed = true);
    }

    pub fn exists(&self, line: u64) -> bool {
        self.lines.contains_key(&line)
    }

    /// Drops the closed lines that are done, if `is_forgotten` agrees for their last job.
    pub fn sweep(&mut self, is_forgotten: impl Fn(Stamp) -> bool) {
        self.lines.retain(|&id, line| {
            let last = Stamp {
                line: id,
                number: line.tail.get(id),
            };
            !(line.is_closed && line.done == last.number && is_forgotten(last))
        });
    }

    pub fn earlier_work(&self, id: u64) -> Clock {
        let Some(line) = self.lines.get(&id) else {
            return Clock::default();
        };
        let mut clock = line.tail.clone();
        if id == DEFAULT_LINE {
            let blocking = self.lines.values().filter(|other| other.is_blocking);
            blocking.for_each(|other| clock.join(&other.tail));
        } else if line.is_blocking {
            clock.join(&self.lines[&DEFAULT_LINE].tail);
        }
        clock.retain_lines(|line| self.exists(line));
        clock
    }

    pub fn all_work(&self) -> Clock {
        let mut clock = Clock::default();
        self.lines.values().for_each(|line| clock.join(&line.tail));
        clock
    }

    pub fn follow(&mut self, id: u64, clock: &Clock) {
        let mut tail = self.earlier_work(id);
        tail.join(clock);
        self.lines.entry(id).and_modify(|line| line.tail = tail);
    }

    /// Adds a job that also follows what the host `knows`. Gives its stamp, and that with all that it follows.
    pub fn push(
        &mut self,
        id: u64,
        work: Work,
        knows: &Clock,
        stack_limit: u64,
    ) -> Result<(Stamp, Clock)> {
        let mut after = self.earlier_work(id);
        let line = self.lines.get_mut(&id).ok_or(Status::INVALID_HANDLE)?;
        let stamp = Stamp {
            line: id,
            number: after.get(id) + 1,
        };
        line.tail.clone_from(&after);
        line.tail.add(stamp);
        after.join(knows);
        line.queue.push_back(Job {
            stamp,
            after,
            calls_host: work.calls_host(),
            work,
            stack_limit,
            release: None,
            age: self.pushed,
        });
        let clock = line.tail.clone();
        self.pushed += 1;
        self.held += 1;
        self.held_since.get_or_insert_with(Instant::now);
        if self.held == MOST_HELD {
            self.release(Release::Early);
        }
        Ok((stamp, clock))
    }

    /// Lets all jobs run.
    pub fn release(&mut self, why: Release) {
        if why == Release::Awaited && self.held != 0 {
            self.hold = LONGEST_HOLD;
        }
        for line in self.lines.values_mut() {
            let held = line
                .queue
                .iter_mut()
                .rev()
                .take_while(|job| job.release.is_none());
            held.for_each(|job| job.release = Some(why));
        }
        (self.held, self.held_since) = (0, None);
    }

    pub fn is_done(&self, clock: &Clock) -> bool {
        let is_done = |stamp: Stamp| {
            self.lines
                .get(&stamp.line)
                .is_none_or(|line| line.done >= stamp.number)
        };
        clock.stamps().all(is_done)
    }

    pub fn is_running(&self, line: u64) -> bool {
        self.lines
            .get(&line)
            .is_some_and(|line| line.running.is_some())
    }

    /// The first job of each line that runs none.
    fn heads(&self) -> impl Iterator<Item = &Job> {
        let idle = self.lines.values().filter(|line| line.running.is_none());
        idle.filter_map(|line| line.queue.front())
    }

    pub fn has_waiting_line(&self) -> bool {
        self.heads().next().is_some()
    }

    /// Whether a job could soon start.
    pub fn is_urgent(&self) -> bool {
        self.heads()
            .any(|job| job.release.is_some() || self.hold < LONGEST_HOLD)
    }

    /// Whether all the unfinished jobs of other lines follow this one.
    pub fn all_follow(&self, stamp: Stamp) -> bool {
        let others = self.lines.iter().filter(|(id, _)| **id != stamp.line);
        others.map(|(_, line)| line).all(|line| {
            let running = line.running.as_ref().map(|(after, _)| after);
            running
                .or(line.queue.front().map(|job| &job.after))
                .is_none_or(|after| after.has(stamp))
        })
    }

    /// `is_polling` is set by kernels that may be waiting for others.
    pub fn start_next(&mut self, is_polling: &AtomicBool) -> Option<Job> {
        let now = Instant::now();
        if self
            .held_since
            .is_some_and(|since| now - since >= self.hold)
        {
            self.hold /= 2;
            self.release(Release::Early);
        }
        let mut running = self.lines.values().filter_map(|line| line.running.as_ref());
        if !is_polling.load(Relaxed) && running.any(|(_, until)| now < *until) {
            return None;
        }
        let ready = self
            .heads()
            .filter(|job| job.release.is_some() && self.is_done(&job.after));
        let id = ready.min_by_key(|job| job.age)?.stamp.line;
        let line = self.lines.get_mut(&id)?;
        let job = line.queue.pop_front()?;
        let alone = if job.calls_host || matches!(job.work, Work::Foreign(..)) {
            HOST_TIME_ALONE
        } else {
            TIME_ALONE
        };
        line.running = Some((job.after.clone(), now + alone));
        is_polling.store(false, Relaxed);
        Some(job)
    }

    pub fn finish(&mut self, stamp: Stamp) {
        if let Some(line) = self.lines.get_mut(&stamp.line) {
            line.running = None;
            line.done = stamp.number;
        }
    }
}
