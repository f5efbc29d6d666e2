//! A context's work: held back until the program waits, and then done by threads of its own.
//!
//! Jobs run one at a time, oldest first, so that a report is the same in each run. Another starts beside them only if
//! they look as if they were waiting for it. The [`Audit`] judges by what orders jobs, and not by how they ran.

mod audit;
mod lines;
mod watch;

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, OnceLock, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use self::audit::Audit;
pub use self::lines::DEFAULT_LINE;
use self::lines::{Job, Lines, Release};
use super::ffi::print;
use super::work::{Observer, Setting, Work};
use super::{Result, host};
use crate::check::Checks;
use crate::check::clock::Clock;
use crate::check::ledger::Footprint;
use crate::exec::Surroundings;
use crate::lock;
use crate::status::{Failure, Status};

/// How long an idle thread stays.
const LINGER: Duration = Duration::from_secs(1);
/// How often it looks for work that has been held for too long, and for a job that needs company.
const IDLE_TICK: Duration = Duration::from_millis(50);
const BUSY_TICK: Duration = Duration::from_millis(2);

thread_local! {
    static IS_WORKER: Cell<bool> = const { Cell::new(false) };
}

pub struct Schedule {
    pub checks: Checks,
    pub surroundings: Arc<Surroundings>,
    pub stack_limit: AtomicU64,
    failure: OnceLock<Failure>,
    state: Mutex<State>,
    has_work: Condvar,
    has_finished: Condvar,
}

struct State {
    lines: Lines,
    audit: Audit,
    idle_workers: usize,
}

impl Schedule {
    pub fn new(checks: Checks) -> Arc<Self> {
        Arc::new(Self {
            checks,
            surroundings: Arc::default(),
            stack_limit: AtomicU64::new(1024),
            failure: OnceLock::new(),
            state: Mutex::new(State {
                lines: Lines::new(),
                audit: Audit::default(),
                idle_workers: 0,
            }),
            has_work: Condvar::new(),
            has_finished: Condvar::new(),
        })
    }

    pub fn health(&self) -> Result {
        self.failure
            .get()
            .map_or(Ok(()), |failure| Err(failure.clone()))
    }

    /// Makes a failure the answer to every later call, unless an earlier one is.
    fn fail(&self, failure: Failure) {
        self.failure.get_or_init(|| {
            let failure = Failure {
                is_report: true,
                ..failure
            };
            host::check_failed(&failure);
            failure
        });
        self.surroundings.cancelled.store(true, SeqCst);
    }

    /// The state, once it has what the host has done to guarded memory so far.
    fn enter(&self) -> MutexGuard<'_, State> {
        let mut state = lock(&self.state);
        self.hear_host(&mut state);
        state
    }

    fn hear_host(&self, state: &mut State) {
        if let Err(failure) = state.audit.hear_host() {
            self.fail(failure);
        }
    }

    /// A blocking line takes turns with the default one.
    pub fn open_line(&self, is_blocking: bool) -> u64 {
        lock(&self.state).lines.open(is_blocking)
    }

    /// Its work goes on.
    pub fn close_line(&self, line: u64) {
        let mut state = self.enter();
        state.lines.close(line);
        state.learn(&Clock::default());
    }

    /// All that new work on a line would follow.
    pub fn earlier_work(&self, line: u64) -> Clock {
        lock(&self.state).lines.earlier_work(line)
    }

    pub fn all_work(&self) -> Clock {
        lock(&self.state).lines.all_work()
    }

    /// Has a line's later work follow `clock`.
    pub fn follow(&self, line: u64, clock: &Clock) {
        lock(&self.state).lines.follow(line, clock);
    }

    /// Gives the work with all that it follows. If it fails, so does the context, and nothing more is run.
    pub fn submit(self: &Arc<Self>, line: u64, work: Work) -> Result<Clock> {
        let claims = if self.checks.are_on() {
            work.claims()
        } else {
            Vec::new()
        };
        let mut guard = self.enter();
        let state = &mut *guard;
        if state.idle_workers == 0 && !state.lines.is_running(line) {
            self.hire(state)?;
        }
        let stack_limit = self.stack_limit.load(Relaxed);
        let (stamp, clock) = state
            .lines
            .push(line, work, state.audit.known(), stack_limit)?;
        state.audit.watch.claim(stamp, claims);
        if state.lines.is_urgent() {
            self.has_work.notify_one();
        }
        Ok(clock)
    }

    /// Tells whether some work is done. Asking lets it start.
    pub fn poll(&self, clock: &Clock) -> Result {
        let mut state = self.enter();
        if !state.lines.is_done(clock) {
            state.lines.release(Release::Early);
            self.has_work.notify_one();
            drop(state);
            // The caller is likely to ask again at once, on a core that the work needs.
            thread::yield_now();
            return Err(Status::NOT_READY.into());
        }
        state.learn(clock);
        drop(state);
        self.flush_output();
        self.health()
    }

    pub fn wait(&self, clock: &Clock) -> Result {
        if IS_WORKER.get() {
            let text = "a stream's host function may not wait for the device";
            return Err(Failure::new(Status::NOT_PERMITTED, text));
        }
        self.wait_until(clock, None);
        self.health()
    }

    /// Tells whether the work is done.
    pub fn wait_until(&self, clock: &Clock, deadline: Option<Instant>) -> bool {
        let mut state = self.enter();
        if !state.lines.is_done(clock) {
            state.audit.expect(clock);
            state.lines.release(Release::Awaited);
            self.has_work.notify_one();
            self.surroundings.waiters.fetch_add(1, SeqCst);
            let is_pending = |state: &mut State| !state.lines.is_done(clock);
            state = match deadline {
                None => self
                    .has_finished
                    .wait_while(state, is_pending)
                    .unwrap_or_else(PoisonError::into_inner),
                Some(deadline) => {
                    let time = deadline.saturating_duration_since(Instant::now());
                    let outcome = self
                        .has_finished
                        .wait_timeout_while(state, time, is_pending);
                    outcome.unwrap_or_else(PoisonError::into_inner).0
                }
            };
            self.surroundings.waiters.fetch_sub(1, SeqCst);
            self.hear_host(&mut state);
        }
        let is_done = state.lines.is_done(clock);
        if is_done {
            state.learn(clock);
        }
        drop(state);
        self.flush_output();
        crate::profile::flush();
        is_done
    }

    fn flush_output(&self) {
        let mut output = lock(&self.surroundings.output);
        print(&std::mem::take(&mut *output));
    }

    fn hire(self: &Arc<Self>, state: &mut State) -> Result {
        let schedule = self.clone();
        let worker = thread::Builder::new().name("outrigger-sim".into());
        worker.spawn(move || schedule.serve()).map_err(|error| {
            Failure::new(
                Status::OUT_OF_MEMORY,
                format!("cannot start a thread for the stream: {error}"),
            )
        })?;
        state.idle_workers += 1;
        Ok(())
    }

    fn serve(self: &Arc<Self>) {
        IS_WORKER.set(true);
        let (mut state, mut last_job) = (lock(&self.state), Instant::now());
        loop {
            let Some(job) = state.lines.start_next(&self.surroundings.is_polling) else {
                let is_needed = state.idle_workers == 1 && state.lines.has_waiting_line();
                if !is_needed && last_job.elapsed() > LINGER {
                    state.idle_workers -= 1;
                    return;
                }
                let tick = if state.lines.is_urgent() {
                    BUSY_TICK
                } else {
                    IDLE_TICK
                };
                state = self
                    .has_work
                    .wait_timeout(state, tick)
                    .unwrap_or_else(PoisonError::into_inner)
                    .0;
                continue;
            };
            state.idle_workers -= 1;
            if state.idle_workers == 0 && state.lines.has_waiting_line() {
                // If the system has no thread to spare, the other lines wait for this one.
                let _ = self.hire(&mut state);
            }
            self.hear_host(&mut state);
            let (stamp, calls_host) = (job.stamp, job.calls_host);
            let State { lines, audit, .. } = &mut *state;
            audit.begin(&job, lines);
            drop(state);
            // It ends out here, since what it holds may have the program's own destructors.
            self.run(job);
            state = self.enter();
            state.idle_workers += 1;
            state.lines.finish(stamp);
            let State { lines, audit, .. } = &mut *state;
            audit.end(stamp, calls_host, lines);
            self.has_finished.notify_all();
            last_job = Instant::now();
        }
    }

    fn run(&self, job: Job) {
        let setting = Setting {
            checks: self.checks,
            surroundings: &self.surroundings,
            stack_limit: job.stack_limit,
            status: self.failure.get().map_or(0, |failure| failure.status.0),
        };
        self.surroundings.working_streams.fetch_add(1, SeqCst);
        let work = || job.work.run(&setting, &mut Running(self, &job));
        if let Err(failure) =
            catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| Err(Failure::internal()))
        {
            self.fail(failure);
        }
        self.surroundings.working_streams.fetch_sub(1, SeqCst);
    }
}

impl State {
    /// Notes that the host knows some work to be done.
    fn learn(&mut self, clock: &Clock) {
        self.audit.learn(clock, &mut self.lines);
    }
}

struct Running<'a>(&'a Schedule, &'a Job);

impl Observer for Running<'_> {
    fn is_curious(&self) -> bool {
        self.0.checks.are_on() && {
            let state = self.0.enter();
            state.audit.is_curious(self.1, &state.lines)
        }
    }

    fn note(&mut self, footprint: &Footprint) -> Result {
        self.0.enter().audit.note(self.1, footprint)
    }
}
