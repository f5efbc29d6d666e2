//! Runs an extracted kernel.

mod blocks;

use std::sync::atomic::Ordering::Relaxed;

use outrigger_abi::bounds::partition;
use outrigger_abi::fault::Record;
use outrigger_abi::kernel::Tile;

use crate::driver::Dispatch;
use crate::transfer::{Captures, Transfer};
use crate::{Device, Error, ErrorKind, Launch, log, program};

/// Runs a loop on any device but `host`, and waits for it.
///
/// # Safety
///
/// The job must be of the type that the key stands for, and valid for every index of the space.
pub unsafe fn launch(device: &Device, launch: &Launch) -> Result<(), Error> {
    let mut stopwatch = log::Stopwatch::start();
    let (target, driver) = device
        .target()
        .zip(device.driver()?)
        .expect("`host` runs no kernels");
    let unsupported = |why| {
        let message = format!(
            "`{}` cannot run the loop at {}: {why}",
            device.name(),
            launch.site
        );
        Error::new(ErrorKind::Unsupported, message)
    };
    let explain = |error: Error| match error.kind() {
        ErrorKind::Unsupported => unsupported(error.to_string()),
        _ => error,
    };
    let (compiled, images) = program::find(launch.key, target).map_err(unsupported)?;
    let (kernel, whole) = (&compiled.kernel, Tile::of_size(launch.size));

    // SAFETY: the plan was made from the job's type.
    let mut captures =
        unsafe { Captures::gather(device, compiled, launch.job) }.map_err(explain)?;
    let (threads, shared_bytes) = blocks::prepare(
        kernel,
        target,
        device.limits(),
        &mut captures.arguments,
        &whole,
    )
    .map_err(unsupported)?;
    // SAFETY: the job borrows all that was gathered until this function returns.
    let transfer = driver
        .memory()
        .map(|memory| unsafe { Transfer::send(device, memory, &mut captures) })
        .transpose()?;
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
        threads,
        shared_bytes,
    };
    // SAFETY: the arguments are the kernel's, and each variant's guard is proved for its tile.
    unsafe { driver.run(&dispatch) }.map_err(explain)?;
    let run = stopwatch.lap();

    let bytes_in = transfer.as_ref().map_or(0, Transfer::bytes_sent);
    // SAFETY: as for sending.
    let fetched = transfer.map_or(Ok(0), |transfer| unsafe { transfer.fetch(&record) });
    log::Entry {
        items: whole.count(),
        unchecked_items: tiles
            .iter()
            .filter(|tile| tile.1 != 0)
            .map(|tile| tile.0.count())
            .sum(),
        bytes_in,
        bytes_out: *fetched.as_ref().unwrap_or(&0),
        copy_in,
        run,
        copy_out: stopwatch.lap(),
        remark: log::is_enabled()
            .then(|| driver.remark(&dispatch))
            .flatten(),
    }
    .write(launch.site, device.name());

    fetched?;
    if record.is_set() {
        let (message, location) = kernel.faults.describe(&record);
        return Err(Error::panic(
            record.item.load(Relaxed) as usize,
            location,
            &message,
        ));
    }
    Ok(())
}
