//! Batches: launches that are queued, and whose failures are looked for at the next wait.
//!
//! **Invariant:** a launch is queued only through a batch's own handle, and on the thread that opened it. Whatever else
//! that thread does with the device first waits for the batch. So no result of a failed or a skipped loop is ever read
//! there, and a job that rayon runs on that thread meanwhile joins no batch.
//!
//! **Invariant:** a queued launch borrows nothing. Its captures are copied, and the device's memory is freed and used
//! again in the order of its work.

mod ledger;

use std::cell::RefCell;
use std::mem::MaybeUninit;
use std::panic::Location;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

pub(crate) use self::ledger::Explain;
use self::ledger::Ledger;
use crate::driver::Download;
use crate::log::{self, Way};
use crate::{Device, Error, Memory, lock};

/// When a launch returns.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Timing {
    /// After its last item.
    Finished,
    /// At once if it can, while the batch of that number is open.
    InBatch(u64),
    /// At once, and it runs even after a batch has failed. A loop that could fail or that needs the host is unsupported.
    Detached,
}

/// Whom a batch is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// The user, who has asked for errors to come late.
    User,
    /// The loops of one primitive, whose errors are to be what they would be without it.
    Primitive,
}

pub(crate) struct Batch {
    number: u64,
    device: &'static Device,
    pub purpose: Purpose,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The launches that nobody has waited for.
    ledger: Option<Ledger>,
    /// The first, which all later calls get too.
    failure: Option<Error>,
}

static OPEN: Mutex<Vec<Arc<Batch>>> = Mutex::new(Vec::new());

thread_local! {
    static OWN: RefCell<Vec<Arc<Batch>>> = const { RefCell::new(Vec::new()) };
}

/// Runs loops as a batch of their own, and waits for them. A failure also ends the batch that `outer` names.
pub fn run<T>(
    device: &'static Device,
    site: &Location,
    (purpose, outer): (Purpose, Timing),
    loops: impl FnOnce(Timing) -> Result<T, Error>,
) -> Result<T, Error> {
    let open = Open::new(device, purpose);
    let result = loops(Timing::InBatch(open.0.number));
    let waited = open.0.wait(site);
    if let Some((error, outer)) = waited.as_ref().err().zip(Batch::of(outer)) {
        outer.fail(error);
    }
    match (result, waited) {
        // Only the original has a panic's payload.
        (Err(own), Err(first)) if own.to_string() == first.to_string() => Err(own),
        (result, waited) => waited.and(result),
    }
}

/// Whether launches of this thread are queued with that timing.
pub fn is_open(timing: Timing) -> bool {
    Batch::of(timing).is_some_and(|batch| batch.is_own())
}

/// Waits for this thread's batches on a device, and fails if one has.
pub fn wait(device: &Device, site: &Location) -> Result<(), Error> {
    wait_except(device, site, None)
}

pub(crate) fn wait_except(
    device: &Device,
    site: &Location,
    spared: Option<&Batch>,
) -> Result<(), Error> {
    let is_spared = |batch: &Batch| spared.is_some_and(|spared| spared.number == batch.number);
    let batches = own(|batch| std::ptr::eq(batch.device, device) && !is_spared(batch));
    batches.iter().try_for_each(|batch| batch.wait(site))
}

/// As [`Memory::read`], after [`wait`]. A short read needs no wait of its own. On an error the target is untouched.
///
/// # Safety
///
/// As for that.
pub unsafe fn read(
    memory: &Memory,
    site: &Location,
    from: *const u8,
    to: *mut u8,
    bytes: usize,
) -> Result<(), Error> {
    const SHORT: usize = 1 << 20;
    let (device, stopwatch) = (memory.device(), log::Stopwatch::start());
    let is_busy =
        |batch: &Batch| std::ptr::eq(batch.device, device) && lock(&batch.state).ledger.is_some();
    let busy = own(is_busy).pop().filter(|_| (1..=SHORT).contains(&bytes));
    wait_except(device, site, busy.as_deref())?;
    if let Some(batch) = busy {
        let mut copy = vec![MaybeUninit::<u8>::uninit(); bytes];
        let also = Download {
            from: from.addr() as u64,
            to: copy.as_mut_ptr().cast(),
            bytes,
        };
        // SAFETY: the vector has room.
        if unsafe { lock(&batch.state).wait(device, site, Some(also)) }? {
            // SAFETY: the caller vouches for the target.
            unsafe { to.copy_from_nonoverlapping(also.to, bytes) };
            log::tell_of_copy(site, device.name(), Way::Out, bytes, stopwatch);
            return Ok(());
        }
    }
    // SAFETY: the caller vouches for the ranges.
    unsafe { memory.read(site, from, to, bytes) }
}

fn own(is_wanted: impl Fn(&Batch) -> bool) -> Vec<Arc<Batch>> {
    let find = |own: &RefCell<Vec<Arc<Batch>>>| {
        Vec::from_iter(
            own.borrow()
                .iter()
                .filter(|batch| is_wanted(batch))
                .cloned(),
        )
    };
    // A thread that is running its destructors has left its batches.
    OWN.try_with(find).unwrap_or_default()
}

impl Batch {
    /// The batch that a timing names, if it is still open.
    pub fn of(timing: Timing) -> Option<Arc<Batch>> {
        let Timing::InBatch(number) = timing else {
            return None;
        };
        let is_it = |batch: &Batch| batch.number == number;
        let elsewhere = || lock(&OPEN).iter().find(|batch| is_it(batch)).cloned();
        own(is_it).pop().or_else(elsewhere)
    }

    fn is_own(&self) -> bool {
        !own(|batch| batch.number == self.number).is_empty()
    }

    /// Whether this thread may queue a launch of that device in it.
    pub fn takes(&self, device: &Device) -> bool {
        std::ptr::eq(self.device, device) && self.is_own()
    }

    /// Fails if it is known to have failed.
    pub fn check(&self) -> Result<(), Error> {
        lock(&self.state).check()
    }

    pub fn wait(&self, site: &Location) -> Result<(), Error> {
        // SAFETY: there is no other read.
        unsafe { lock(&self.state).wait(self.device, site, None) }.map(drop)
    }

    /// Ends it, unless the error only asks its caller to use the processor.
    pub fn fail(&self, error: &Error) {
        if !error.may_move() {
            lock(&self.state)
                .failure
                .get_or_insert_with(|| error.echo());
        }
    }

    /// `submit` starts a launch, given the address of its status.
    pub fn queue(
        &self,
        site: &Location,
        explain: Explain,
        submit: impl FnOnce(u64) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let state = &mut *lock(&self.state);
        if state.ledger.as_ref().is_some_and(Ledger::is_full) {
            // SAFETY: there is no other read.
            unsafe { state.wait(self.device, site, None) }?;
        }
        let ledger = match &mut state.ledger {
            Some(ledger) => ledger,
            none => none.insert(Ledger::open(self.device)?),
        };
        submit(ledger.add(explain))
    }
}

impl State {
    fn check(&self) -> Result<(), Error> {
        self.failure.clone().map_or(Ok(()), Err)
    }

    /// Says whether there was anything to wait for, and so whether the other read was made.
    ///
    /// # Safety
    ///
    /// As for [`Ledger::close`].
    unsafe fn wait(
        &mut self,
        device: &Device,
        site: &Location,
        also: Option<Download>,
    ) -> Result<bool, Error> {
        let Some(ledger) = self.ledger.take() else {
            return self.check().map(|()| false);
        };
        let (stopwatch, count) = (log::Stopwatch::start(), ledger.count());
        // SAFETY: the caller vouches for the read.
        let closed = (device.check_process()).and_then(|()| unsafe { ledger.close(also) });
        log::tell_of_wait(site, device.name(), count, stopwatch);
        self.failure = closed.err().or(self.failure.take());
        self.check().map(|()| true)
    }
}

/// Closes a batch, also when its closure panics. Its loops then run on, and nobody asks how they end.
struct Open(Arc<Batch>);

impl Open {
    fn new(device: &'static Device, purpose: Purpose) -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        let batch = Arc::new(Batch {
            number: NEXT.fetch_add(1, Relaxed),
            device,
            purpose,
            state: Mutex::default(),
        });
        // Without that list, its launches simply wait.
        let _ = OWN.try_with(|own| own.borrow_mut().push(Arc::clone(&batch)));
        lock(&OPEN).push(Arc::clone(&batch));
        Open(batch)
    }
}

impl Drop for Open {
    fn drop(&mut self) {
        let is_other = |batch: &Arc<Batch>| !Arc::ptr_eq(batch, &self.0);
        let _ = OWN.try_with(|own| own.borrow_mut().retain(is_other));
        lock(&OPEN).retain(is_other);
    }
}
