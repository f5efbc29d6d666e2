//! Decides where a loop runs: as a kernel on its device, or, if that cannot finish it, on the processor.

mod blocks;
mod kernel;
mod messages;
mod queued;

use std::cell::Cell;
use std::sync::atomic::Ordering::Relaxed;

use outrigger_abi::fault::Kind;
use outrigger_abi::kernel::Tile;
use outrigger_abi::manifest::Target;

use self::kernel::{Failure, Terms};
use self::queued::Pace;
use crate::batch::{self, Batch, Timing};
use crate::device::memory;
use crate::host::Manner;
use crate::program::{self, Launch, Loop};
use crate::transfer::{self, Captures, Turn};
use crate::{Device, Error, host, log, registry, schedule};

/// A loop stays off the GPU after so many strikes. The first use of a lazy value is one, and any other obstacle all.
pub(crate) const MOST_STRIKES: u32 = 8;

/// The loop as rustc compiled it.
pub struct Closure<'a> {
    /// Runs the items of a tile, and keeps the number of the current one in its second argument.
    pub work: &'a (dyn Fn(&Tile, &mut usize) + Sync),
    /// Runs the item of that number once more, if the loop has such a thing.
    pub repeat: &'a dyn Fn(usize),
    /// Whether its panics can be caught.
    pub unwinds: bool,
    /// Whether it is optimised.
    pub is_optimised: bool,
    /// How it was called.
    pub manner: Manner,
}

/// What becomes of a loop that a GPU cannot finish.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fallback {
    /// It is an error.
    None,
    /// It moves to the processor, if nothing of the attempt can be seen.
    Processor,
    /// It is one of several loops that must move together. If none has had an effect since that moment, its error
    /// [says so](Error::may_move).
    Caller(Moment),
}

/// A point in a thread's history. It changes when one of its launches on a GPU prints, or changes an atomic.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Moment(u64);

thread_local! {
    static EFFECTS: Cell<u64> = const { Cell::new(0) };
}

impl Moment {
    /// The present.
    pub fn now() -> Self {
        Moment(EFFECTS.get())
    }

    fn advance() {
        EFFECTS.set(EFFECTS.get() + 1);
    }
}

/// Runs a loop, and waits for it unless its timing allows otherwise.
///
/// # Safety
///
/// The job must be of the type that the key stands for, and valid for every index of the space.
pub unsafe fn launch(
    device: &'static Device,
    launch: &Launch,
    closure: &Closure,
    fallback: Fallback,
    timing: Timing,
) -> Result<(), Error> {
    if timing == Timing::Detached {
        // SAFETY: the caller vouches for the job, here and below.
        return unsafe { place(device, launch, closure, fallback, Pace::Detached) };
    }
    let batch = Batch::of(timing);
    let own = batch.as_deref().filter(|batch| batch.takes(device));
    batch::wait_except(device, launch.site, own)?;
    match (own, &batch) {
        (Some(own), _) => own.check()?,
        (None, Some(other)) => other.wait(launch.site)?,
        (None, None) => {}
    }
    let pace = own.map_or(Pace::Finished, Pace::Queued);
    // SAFETY: see above.
    let result = unsafe { place(device, launch, closure, fallback, pace) };
    if let Some((error, batch)) = result.as_ref().err().zip(batch) {
        // A loop before it may have failed first.
        batch.wait(launch.site)?;
        batch.fail(error);
    }
    result
}

/// # Safety
///
/// As for [`launch`].
unsafe fn place(
    device: &'static Device,
    launch: &Launch,
    closure: &Closure,
    fallback: Fallback,
    pace: Pace,
) -> Result<(), Error> {
    let Some(target) = device.target() else {
        // A loop on `host` alone is host code. One of a group is not.
        let found = (closure.manner == Manner::Grouped).then(|| program::find(launch.key).ok());
        return as_closure(device, found.flatten(), launch, closure, None);
    };
    let found =
        program::find(launch.key).map_err(|why| kernel::refusal(device, launch.site, &why))?;
    if target == Target::Cpu {
        // SAFETY: the caller vouches for the job, here and below.
        return unsafe { on_processor(device, found, launch, closure) };
    }
    let can_move = || match fallback {
        _ if program::is_strict() => false,
        Fallback::None => false,
        // SAFETY: see above.
        Fallback::Processor => unsafe {
            transfer::is_at_hand(registry::processor(), found, launch.job)
        },
        Fallback::Caller(start) => start == Moment::now(),
    };
    let error = if found.strikes.load(Relaxed) >= MOST_STRIKES && can_move() {
        kernel::refusal(device, launch.site, "an earlier launch has shown that")
    } else {
        let terms = Terms {
            can_move: &can_move,
            fallback,
            pace,
        };
        // SAFETY: see above.
        match unsafe { kernel::run(device, found, launch, closure, terms) } {
            Ok(()) => return Ok(()),
            Err(Failure::Final(error)) => return Err(error),
            Err(Failure::Unseen(error, kind)) => {
                strike(found, &error, kind);
                error
            }
        }
    };
    if let Fallback::Caller(_) = fallback {
        return Err(error.movable());
    }
    batch::wait(device, launch.site)?;
    let processor = registry::processor();
    // SAFETY: see above.
    unsafe { place(processor, launch, closure, Fallback::None, Pace::Finished) }
}

/// Notes that a loop leaves its GPU.
fn strike(found: &Loop, error: &Error, kind: Kind) {
    let strikes = match kind {
        Kind::FirstUse => 1,
        _ => MOST_STRIKES,
    };
    let is_first = found.strikes.fetch_add(strikes, Relaxed) == 0;
    let is_news = is_first && kind != Kind::FirstUse && !found.has_warned();
    log::tell_of_move(error, registry::processor().name(), is_news);
}

/// Whether a loop has a kernel for a device's kind.
pub fn has_code(device: &Device, key: u64) -> bool {
    let has = |target| program::find(key).is_ok_and(|found| found.code(target).is_ok());
    device.target().is_some_and(has)
}

/// How many bytes a launch would copy, either way. It is 0 for one that cannot run.
///
/// # Safety
///
/// The job must be of the type that the key stands for.
pub unsafe fn traffic(device: &Device, launch: &Launch) -> usize {
    let captures = || {
        let found = program::find(launch.key).ok()?;
        let (kernel, _) = found.code(device.target()?).ok()?;
        // SAFETY: the caller vouches for the job.
        unsafe { Captures::gather(device, found, &kernel.parameters, launch.job) }.ok()
    };
    captures().map_or(0, |captures| captures.traffic())
}

/// Whether a device's blocks may wait for those that have started before them.
pub fn is_card(device: &Device) -> bool {
    device.target().is_some_and(Target::runs_programs)
}

/// Whether the results of a loop should lie in host memory, even if only later loops read them.
pub fn needs_host_results(device: &Device, key: u64, fallback: Fallback) -> bool {
    let target = device.target().filter(|&target| target != Target::Cpu);
    let Some((target, found)) = target.zip(target.and_then(|_| program::find(key).ok())) else {
        return false;
    };
    // A portable device may lack something that a kernel needs.
    let is_sure = || {
        target.runs_programs()
            && found
                .code(target)
                .is_ok_and(|code| !code.0.faults.has_obstacles())
    };
    found.routes.has_deep_outputs || (fallback == Fallback::Processor && !is_sure())
}

/// # Safety
///
/// As for [`launch`].
unsafe fn on_processor(
    device: &'static Device,
    found: &'static Loop,
    launch: &Launch,
    closure: &Closure,
) -> Result<(), Error> {
    let why = match found.code(Target::Cpu) {
        Err(why) => why,
        // An unoptimised closure is slower than any kernel, and one that aborts cannot report a panic.
        Ok((kernel, _)) if kernel.prefers_host && closure.unwinds && closure.is_optimised => {
            "a crate has a fast path there".into()
        }
        Ok((kernel, _))
            if kernel.has_chains && !schedule::is_wide(Tile::of_size(launch.size).count()) =>
        {
            "its items are few, and have chains of their own".into()
        }
        Ok((kernel, _)) if kernel.faults.has_obstacles() && found.needs_host.load(Relaxed) => {
            "its kernel has come to an obstacle before".into()
        }
        // Only the closure would notice another device's buffer behind a part that is left out.
        Ok((kernel, _))
            if memory::is_any_on_a_device()
                && kernel
                    .faults
                    .messages
                    .iter()
                    .any(|one| one.kind == Kind::LeftOut) =>
        {
            "it may reach a GPU's buffer".into()
        }
        Ok(_) => {
            // SAFETY: the caller vouches for the job. A kernel with obstacles is only made if it can be run again.
            match unsafe { kernel::run(device, found, launch, closure, Terms::OF_PROCESSOR) } {
                Ok(()) => return Ok(()),
                Err(Failure::Final(error)) => return Err(error),
                Err(Failure::Unseen(error, kind)) => {
                    found.needs_host.fetch_or(kind != Kind::FirstUse, Relaxed);
                    error.to_string()
                }
            }
        }
    };
    as_closure(device, Some(found), launch, closure, Some(why))
}

/// With `found`, it waits for the launches that have copied atomics, and keeps later ones waiting.
fn as_closure(
    device: &Device,
    found: Option<&Loop>,
    launch: &Launch,
    closure: &Closure,
    why: Option<String>,
) -> Result<(), Error> {
    let turn = found
        .filter(|found| found.routes.has_atomics)
        .map(|_| Turn::anywhere());
    let remark = why.map(|why| format!("as the host's code: {why}"));
    let items = closure.work;
    let work = |tile: &Tile, item: &mut usize| match &turn {
        Some(turn) => turn.lend(|| items(tile, item)),
        None => items(tile, item),
    };
    let (site, size, manner) = (launch.site, launch.size, closure.manner);
    let run = || host::run(device, site, size, manner, &work, remark);
    match manner {
        Manner::Chain => schedule::in_pool(run),
        _ => run(),
    }
}
