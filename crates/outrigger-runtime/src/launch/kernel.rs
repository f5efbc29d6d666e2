//! Runs an extracted kernel.

use std::panic::Location;
use std::sync::atomic::Ordering::Relaxed;

use outrigger_abi::bounds::partition;
use outrigger_abi::fault::{Kind, Record};
use outrigger_abi::kernel::Tile;
use outrigger_abi::manifest::Target;

use super::messages::Outputs;
use super::queued::{Pace, Queued};
use super::{Closure, Fallback, Launch, Manner, Moment, blocks, messages};
use crate::driver::{Aftermath, Dispatch};
use crate::program::Loop;
use crate::transfer::{Captures, Transfer};
use crate::{Device, Error, ErrorKind, lock, log};

pub enum Failure {
    Final(Error),
    /// The device cannot finish the loop, and nothing of the attempt can be seen.
    Unseen(Error, Kind),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Failure::Final(error)
    }
}

/// What a launch may do besides running to its end.
#[derive(Clone, Copy)]
pub struct Terms<'a> {
    /// Says whether another device could take over.
    pub can_move: &'a dyn Fn() -> bool,
    pub fallback: Fallback,
    pub pace: Pace<'a>,
}

impl Terms<'_> {
    /// The host's closure can always take over.
    pub const OF_PROCESSOR: Self = Terms {
        can_move: &|| true,
        fallback: Fallback::None,
        pace: Pace::Finished,
    };
}

pub fn refusal(device: &Device, site: &Location, why: &str) -> Error {
    let message = format!("`{}` cannot run the loop at {site}: {why}", device.name());
    Error::new(ErrorKind::Unsupported, message)
}

/// Runs a loop on any device but `host`.
///
/// # Safety
///
/// The job must be of the loop's type, and valid for every index of the space.
pub unsafe fn run(
    device: &'static Device,
    program: &'static Loop,
    launch: &Launch,
    closure: &Closure,
    terms: Terms,
) -> Result<(), Failure> {
    let (site, can_move) = (launch.site, terms.can_move);
    let mut stopwatch = log::Stopwatch::start();
    let (target, driver) = device
        .target()
        .zip(device.driver()?)
        .expect("`host` runs no kernels");
    let aftermath = Aftermath {
        wants_heap: program.routes.has_deep_outputs,
        ..Aftermath::default()
    };
    let stop = |error: Error, kind| match !aftermath.has_printed.load(Relaxed) && can_move() {
        true => Failure::Unseen(error, kind),
        false => Failure::Final(error),
    };
    let unsupported = |why: String| stop(refusal(device, site, &why), Kind::Obstacle);
    let explain = |error: Error| match error.kind() {
        ErrorKind::Unsupported => unsupported(error.to_string()),
        _ => Failure::Final(error),
    };
    // The processor's limits are documented, and its kernels are not dropped in silence.
    let beyond_limits = |why: String| match target {
        Target::Cpu => Failure::Final(refusal(device, site, &why)),
        _ => unsupported(why),
    };
    let (kernel, images) = program.code(target).map_err(unsupported)?;
    let whole = Tile::of_size(launch.size);

    // SAFETY: the plan was made from the job's type.
    let mut captures = unsafe { Captures::gather(device, program, &kernel.parameters, launch.job) }
        .map_err(explain)?;
    let (threads, shared_bytes) = blocks::prepare(
        kernel,
        target,
        device.limits(),
        &mut captures.arguments,
        &whole,
    )
    .map_err(beyond_limits)?;
    let pace = match driver.queue() {
        Some(_) => terms.pace_of(program, kernel, &captures, closure.manner),
        None => Some(Pace::Finished),
    };
    let pace = pace.ok_or_else(|| refusal(device, site, "it would have to be waited for"))?;
    // SAFETY: the job borrows all that was gathered until this function returns.
    let transfer = driver
        .memory()
        .map(|memory| unsafe { Transfer::send(device, memory, &kernel.parameters, &mut captures) })
        .transpose()
        .map_err(|error| match (error.kind(), closure.manner) {
            (ErrorKind::OutOfMemory, Manner::Chain) => stop(error, Kind::Obstacle),
            _ => Failure::Final(error),
        })?;
    let tiles = partition(
        &kernel.formulas,
        &kernel.variants,
        &captures.arguments,
        whole,
        threads.max(1).into(),
    );
    let copy_in = stopwatch.lap();

    let record = Record::default();
    let dispatch = Dispatch {
        kernel,
        images,
        arguments: &captures.arguments,
        stored: &captures.stored,
        whole,
        tiles: &tiles,
        record: &record,
        aftermath: &aftermath,
        threads,
        shared_bytes,
    };
    let omissions = || transfer.as_ref().map(|sent| sent.omissions(&captures));
    // SAFETY: the arguments are the kernel's, and each variant's guard is proved for its tile.
    let started = unsafe {
        match (pace, driver.queue()) {
            (Pace::Queued(batch), Some(queue)) => {
                let queued = Queued {
                    device,
                    queue,
                    program,
                    site,
                    omissions: omissions().unwrap_or_default(),
                    may_move: matches!(terms.fallback, Fallback::Caller(_)) && can_move(),
                };
                queued.submit(batch, &dispatch)
            }
            (Pace::Detached, Some(queue)) => queue.submit(&dispatch, None),
            _ => {
                if let Pace::Queued(batch) = terms.pace {
                    batch.wait(site)?;
                }
                driver.run(&dispatch)
            }
        }
    };
    started.map_err(|error| match error.kind() {
        ErrorKind::Unsupported => beyond_limits(error.to_string()),
        _ => Failure::Final(error),
    })?;
    let mut entry = log::Entry {
        items: whole.count(),
        unchecked_items: tiles
            .iter()
            .filter(|tile| tile.1 != 0)
            .map(|tile| tile.0.count())
            .sum(),
        bytes_in: transfer.as_ref().map_or(0, Transfer::bytes_sent),
        copy_in,
        run: stopwatch.lap(),
        is_queued: !matches!(pace, Pace::Finished),
        remark: log::is_enabled()
            .then(|| driver.remark(&dispatch))
            .flatten(),
        ..log::Entry::default()
    };
    if entry.is_queued {
        entry.write(site, device.name());
        return Ok(());
    }

    // After a fault the outputs keep their old values, since an item may be half written.
    let mut result = match (
        record.is_set().then(|| kernel.faults.kind(&record)),
        &transfer,
    ) {
        (Some(kind), _) if !kind.is_panic() => {
            let omissions = omissions().unwrap_or_default();
            let error = messages::of_obstacle(device, site, kernel, &record, &omissions);
            Err(stop(error, kind))
        }
        (None, Some(transfer)) => {
            let heap = lock(&aftermath.heap).take();
            // SAFETY: as for sending.
            unsafe { transfer.fetch_outputs(program, &captures, heap) }.map_err(explain)
        }
        _ => Ok(0),
    };
    if let Some(transfer) = transfer
        .as_ref()
        .filter(|_| !matches!(result, Err(Failure::Unseen(..))))
    {
        // SAFETY: as for sending.
        let atomics = unsafe { transfer.fetch_atomics() };
        if aftermath.has_printed.load(Relaxed) || !matches!(atomics, Ok((_, false))) {
            Moment::advance();
        }
        result = atomics
            .map_err(Failure::Final)
            .and_then(|(bytes, _)| Ok(bytes + result?));
    }
    entry.bytes_out = *result.as_ref().unwrap_or(&0);
    entry.copy_out = stopwatch.lap();
    entry.write(site, device.name());

    result?;
    if record.is_set() {
        let are_untouched = transfer.is_some() && !captures.writes_buffer();
        let outputs = if are_untouched {
            Outputs::Untouched
        } else {
            Outputs::Written
        };
        return Err(messages::of_panic(device, program, kernel, &record, closure, outputs).into());
    }
    Ok(())
}
