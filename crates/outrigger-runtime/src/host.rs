//! The `host` device: the closure as rustc compiled it, on rayon's threads.

use std::any::Any;
use std::cell::Cell;
use std::ops::ControlFlow;
use std::panic::{self, AssertUnwindSafe, Location};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Once, OnceLock};

use outrigger_abi::kernel::Tile;
use outrigger_abi::manifest::Target;

use crate::driver::{Adapter, Rank};
use crate::transfer::Turn;
use crate::{Device, Error, Limits, device, log, program, schedule};

thread_local! {
    /// The number of the device whose loop this thread is in.
    static IN_LOOP: Cell<Option<usize>> = const { Cell::new(None) };
    static PANIC_LOCATION: Cell<Option<String>> = const { Cell::new(None) };
}
static RUNNING_LOOPS: AtomicUsize = AtomicUsize::new(0);

/// The payload that leaves a loop which read another device's buffer.
struct ForeignBuffer;

pub(crate) fn list() -> Result<Vec<Adapter>, String> {
    let description = "the closure as rustc compiled it, on rayon".into();
    Ok(vec![Adapter {
        description,
        limits: Limits::of_host(),
        rank: Rank::Host,
        driver: None,
    }])
}

/// Runs a loop. `work` runs the items of a tile, and keeps the number of the current one in its second argument.
pub fn run(
    device: &Device,
    site: &Location,
    size: [u64; 3],
    work: &(dyn Fn(&Tile, &mut usize) + Sync),
) -> Result<(), Error> {
    watch_panics();
    let (tile, failure, mut stopwatch) = (
        Tile::of_size(size),
        OnceLock::new(),
        log::Stopwatch::start(),
    );
    RUNNING_LOOPS.fetch_add(1, Relaxed);
    schedule::spread(tile, schedule::Grain::ITEM, &|piece| {
        let (mut item, was_in_loop) = (0, IN_LOOP.replace(Some(device.number())));
        // After a panic, outputs are documented to hold valid but unspecified values.
        let result = panic::catch_unwind(AssertUnwindSafe(|| work(piece, &mut item)));
        IN_LOOP.set(was_in_loop);
        let Err(payload) = result else {
            return ControlFlow::Continue(());
        };
        let _first_wins = failure.set(describe(device, &*payload, item));
        ControlFlow::Break(())
    });
    RUNNING_LOOPS.fetch_sub(1, Relaxed);
    log::Entry {
        items: tile.count(),
        run: stopwatch.lap(),
        remark: (device.number() != Device::HOST && log::is_enabled())
            .then(|| "as the host's code, for a crate's fast path".into()),
        ..Default::default()
    }
    .write(site, device.name());
    failure.into_inner().map_or(Ok(()), Err)
}

/// Whether a device leaves a loop to [`run`], because the host's own code is faster.
pub fn stands_in(device: &Device, key: u64) -> bool {
    device.target() == Some(Target::Cpu)
        && program::find(key, Target::Cpu).is_ok_and(|found| found.0.kernel.prefers_host)
}

/// Waits for the launches that have copied atomics, if the loop has any, and keeps later ones waiting until the result
/// is dropped. The loop itself must then launch none.
pub fn take_turn(key: u64) -> impl Sized {
    program::has_atomics(key).then(Turn::anywhere)
}

/// Lets host code read the buffer of the device numbered `owner` only inside a loop of that device.
#[cold]
#[track_caller]
pub fn check_buffer_read(owner: usize) {
    // A loop's closure may hand work to rayon itself.
    let helps_a_loop =
        || RUNNING_LOOPS.load(Relaxed) != 0 && rayon::current_thread_index().is_some();
    match IN_LOOP.get() {
        Some(device) if device == owner => {}
        None if owner == Device::HOST && helps_a_loop() => {}
        Some(_) => panic::resume_unwind(Box::new(ForeignBuffer)),
        None => panic!(
            "a buffer's items can be read only inside a loop of its device; copy them out with `to_vec`"
        ),
    }
}

/// A payload has no location, so a hook notes it. Panics outside loops go on to the hook that was there before.
fn watch_panics() {
    static HOOK: Once = Once::new();
    // An aborting panic should be printed, and `std` forbids changing the hook during a panic.
    if cfg!(panic = "unwind") && !std::thread::panicking() {
        HOOK.call_once(|| {
            let previous = panic::take_hook();
            panic::set_hook(Box::new(move |info| match IN_LOOP.get().is_some() {
                true => PANIC_LOCATION.set(info.location().map(Location::to_string)),
                false => previous(info),
            }));
        });
    }
}

fn describe(device: &Device, payload: &(dyn Any + Send), item: usize) -> Error {
    if payload.is::<ForeignBuffer>() {
        return device::foreign_buffer(device.name());
    }
    let text = payload
        .downcast_ref::<&str>()
        .copied()
        .or_else(|| payload.downcast_ref::<String>().map(String::as_str));
    Error::panic(
        item,
        PANIC_LOCATION.take().as_deref(),
        text.unwrap_or("a payload that is not text"),
    )
}
