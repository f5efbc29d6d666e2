//! What a stream or a graph's node can be given to do.

use std::ops::Range;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use super::Result;
use super::copy::Transfer;
use super::fill::Fill;
use super::graph::{Flight, Reservation};
use super::handles::Handle;
use super::launch::Invocation;
use super::schedule::Schedule;
use crate::check::Checks;
use crate::check::clock::Clock;
use crate::check::ledger::{Footprint, Use};
use crate::exec::Surroundings;
use crate::memory::{self, Allocation, Guard};

/// The program is exiting. Work that is left is still checked, but the host's functions and its stack have gone.
pub static IS_EXITING: AtomicBool = AtomicBool::new(false);

/// When a stream reached an event.
pub type Time = Arc<OnceLock<Instant>>;

pub fn reach(time: &Time) {
    time.get_or_init(Instant::now);
}

/// `CUDA_HOST_NODE_PARAMS`
#[derive(Clone, Copy)]
#[repr(C)]
pub struct HostCall {
    pub function: Option<extern "C" fn(usize)>,
    pub data: usize,
}

#[derive(Clone)]
pub enum Work {
    Kernel(Arc<Invocation>),
    Copy(Arc<Transfer>),
    Fill(Arc<Fill>),
    Host(HostCall),
    /// Unlike other work it runs after a failure, to hear of it. It gets its stream, the status and its data.
    Callback(extern "C" fn(Handle, i32, usize), Handle, usize),
    Allocate(Arc<Reservation>),
    Free(Arc<Allocation>),
    Time(Time),
    /// Waits for work in another context.
    Foreign(Arc<Schedule>, Clock),
    Graph(Arc<Flight>),
}

/// What work needs of its context.
pub struct Setting<'a> {
    pub checks: Checks,
    pub surroundings: &'a Arc<Surroundings>,
    pub stack_limit: u64,
    /// The context's sticky error, or 0.
    pub status: i32,
}

/// Hears what work has done to memory, and objects if other work is in its way.
pub trait Observer {
    fn is_curious(&self) -> bool;
    fn note(&mut self, footprint: &Footprint) -> Result;
}

impl dyn Observer + '_ {
    pub fn tell(&mut self, footprint: impl FnOnce() -> Footprint) -> Result {
        if self.is_curious() {
            self.note(&footprint())
        } else {
            Ok(())
        }
    }
}

/// Bytes that work may use, and that the host should leave alone until it has waited.
pub struct Claim {
    pub allocation: Arc<Allocation>,
    pub bytes: Range<u64>,
    pub guard: Guard,
}

impl Work {
    pub fn run(&self, setting: &Setting, observer: &mut dyn Observer) -> Result {
        match self {
            Self::Host(_) | Self::Callback(..) if IS_EXITING.load(Relaxed) => {}
            Self::Callback(callback, stream, data) => callback(*stream, setting.status, *data),
            _ if setting.status != 0 || setting.surroundings.cancelled.load(Relaxed) => {}
            Self::Kernel(invocation) => invocation.run(setting, observer)?,
            Self::Copy(transfer) => transfer.run(observer)?,
            Self::Fill(fill) => fill.run(observer)?,
            Self::Host(call) => call
                .function
                .iter()
                .for_each(|function| function(call.data)),
            Self::Allocate(reservation) => reservation.take_up(),
            Self::Free(allocation) => {
                let addresses = allocation.base..allocation.base + allocation.size;
                observer.tell(|| Footprint::of("a free", [(Use::Write, addresses)]))?;
                memory::release(allocation, "a stream or a graph reached its free".into());
            }
            Self::Time(time) => reach(time),
            Self::Foreign(schedule, clock) => drop(schedule.wait_until(clock, None)),
            Self::Graph(flight) => flight.run(setting, observer)?,
        }
        Ok(())
    }

    fn any_part(&self, test: fn(&Self) -> bool) -> bool {
        let mut found = test(self);
        if let Self::Graph(flight) = self {
            flight.visit_work(|work| found |= test(work));
        }
        found
    }

    pub fn calls_host(&self) -> bool {
        self.any_part(|work| matches!(work, Self::Host(_) | Self::Callback(..)))
    }

    /// It may tell the host something through memory while it runs.
    pub fn can_signal(&self) -> bool {
        self.any_part(
            |work| matches!(work, Self::Kernel(invocation) if invocation.kernel.can_signal),
        )
    }

    pub fn claims(&self) -> Vec<Claim> {
        match self {
            Self::Kernel(invocation) => invocation.claims(),
            Self::Copy(transfer) => transfer.claims(),
            Self::Fill(fill) => Vec::from_iter(fill.claim()),
            Self::Graph(flight) => {
                let mut claims = Vec::new();
                flight.visit_work(|work| claims.extend(work.claims()));
                claims
            }
            _ => Vec::new(),
        }
    }
}
