//! The `host` device: the closure as rustc compiled it, on rayon's threads.

use std::alloc::Layout;
use std::any::Any;
use std::cell::{Cell, RefCell};
use std::ops::ControlFlow;
use std::panic::{self, AssertUnwindSafe, Location};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, Once, OnceLock};

use outrigger_abi::kernel::Tile;

use crate::driver::{Adapter, Rank};
use crate::{Device, Error, Limits, Memory, device, lock, log, schedule};

thread_local! {
    /// The number of the device whose loop this thread is in.
    static IN_LOOP: Cell<Option<usize>> = const { Cell::new(None) };
    /// Whether its panics are shown although it is.
    static IS_SHOWN: Cell<bool> = const { Cell::new(false) };
    /// Whether that loop has enough items for all threads.
    static IS_WIDE: Cell<bool> = const { Cell::new(false) };
    static PANIC_LOCATION: Cell<Option<String>> = const { Cell::new(None) };
    static COPIES: RefCell<Option<Copies>> = const { RefCell::new(None) };
}

/// The device whose item is [being run again](try_item), and the parts of its buffers that the item has asked for.
type Copies = (&'static Device, Vec<((usize, Layout), Memory)>);

static RUNNING_LOOPS: AtomicUsize = AtomicUsize::new(0);
/// The number of `cpu`, once it has run a closure.
static STANDING_IN: AtomicUsize = AtomicUsize::new(Device::HOST);

/// How a loop was called.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Manner {
    /// As a method of one device.
    Alone,
    /// Other devices run other parts of it.
    Grouped,
    /// As a chain. Its closures then run on rayon's own threads, and their panics are shown and passed on, as there.
    Chain,
}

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
pub(crate) fn run(
    device: &Device,
    site: &Location,
    size: [u64; 3],
    manner: Manner,
    work: &(dyn Fn(&Tile, &mut usize) + Sync),
    remark: Option<String>,
) -> Result<(), Error> {
    watch_panics();
    let (tile, failure, mut stopwatch) = (
        Tile::of_size(size),
        OnceLock::new(),
        log::Stopwatch::start(),
    );
    if device.number() != Device::HOST {
        STANDING_IN.store(device.number(), Relaxed);
    }
    let is_wide = schedule::is_wide(tile.count());
    RUNNING_LOOPS.fetch_add(1, Relaxed);
    schedule::spread(tile, schedule::Grain::ITEM, &|piece| {
        let mut item = 0;
        let Some(panic) = as_item(device, manner, is_wide, || work(piece, &mut item)) else {
            return ControlFlow::Continue(());
        };
        let _first_wins = failure.set(match panic.payload.is::<ForeignBuffer>() {
            true => device::foreign_buffer(device.name()),
            false => panic.into_error(item),
        });
        ControlFlow::Break(())
    });
    RUNNING_LOOPS.fetch_sub(1, Relaxed);
    log::Entry {
        items: tile.count(),
        run: stopwatch.lap(),
        remark,
        ..Default::default()
    }
    .write(site, device.name());
    failure.into_inner().map_or(Ok(()), Err)
}

/// Runs host code, which may use rayon, as the one item of a loop.
pub fn run_once(
    device: &Device,
    site: &Location,
    manner: Manner,
    work: impl FnOnce() + Send,
) -> Result<(), Error> {
    let work = Mutex::new(Some(work));
    let item = |_: &Tile, _: &mut usize| lock(&work).take().into_iter().for_each(|work| work());
    run(device, site, [1; 3], manner, &item, Some("on rayon".into()))
}

/// An item's panic on the host.
pub(crate) struct Panic {
    payload: Box<dyn Any + Send>,
    pub location: Option<String>,
    manner: Manner,
}

impl Panic {
    pub fn into_error(self, item: usize) -> Error {
        let owned = || self.payload.downcast_ref::<String>().map(String::as_str);
        let text = self.payload.downcast_ref::<&str>().copied().or_else(owned);
        let text = text.unwrap_or("a payload that is not text");
        let error = Error::panic(item, self.location.as_deref(), text);
        match self.manner {
            Manner::Chain => error.with_payload(self.payload),
            _ => error,
        }
    }
}

/// Runs code as part of a device's loop.
fn as_item(device: &Device, manner: Manner, is_wide: bool, work: impl FnOnce()) -> Option<Panic> {
    let was_wide = IS_WIDE.replace(is_wide);
    let was_in_loop = IN_LOOP.replace(Some(device.number()));
    let was_shown = IS_SHOWN.replace(manner == Manner::Chain);
    // After a panic, outputs are documented to hold valid but unspecified values.
    let result = panic::catch_unwind(AssertUnwindSafe(work));
    IN_LOOP.set(was_in_loop);
    IS_SHOWN.set(was_shown);
    IS_WIDE.set(was_wide);
    result.err().map(|payload| Panic {
        payload,
        location: PANIC_LOCATION.take(),
        manner,
    })
}

/// Whether this thread runs an item of a loop that keeps all threads busy.
#[inline]
pub fn is_in_wide_loop() -> bool {
    IS_WIDE.get()
}

/// Runs one item of a device's loop. It gets copies of the device's buffers, so it must not keep a pointer into one.
pub(crate) fn try_item(
    device: &'static Device,
    manner: Manner,
    work: impl FnOnce(),
) -> Option<Panic> {
    watch_panics();
    let outer = COPIES.replace(Some((device, Vec::new())));
    let panic = as_item(device, manner, true, work);
    COPIES.set(outer);
    panic.filter(|panic| !panic.payload.is::<ForeignBuffer>())
}

/// Where host code finds items of a buffer of the device numbered `owner`. It may only inside a loop of that device.
#[cold]
#[track_caller]
pub fn reach_buffer(owner: usize, address: *mut u8, items: Layout) -> *mut u8 {
    // A loop's closure may hand work to rayon itself.
    let helps_a_loop =
        || RUNNING_LOOPS.load(Relaxed) != 0 && rayon::current_thread_index().is_some();
    match IN_LOOP.get() {
        Some(device) if device == owner => {
            let copy = COPIES.with_borrow_mut(|copies| {
                copies
                    .as_mut()
                    .map(|copies| copy_of(copies, address, items))
            });
            return copy
                .unwrap_or(Ok(address))
                .unwrap_or_else(|_| panic::resume_unwind(Box::new(ForeignBuffer)));
        }
        None if [Device::HOST, STANDING_IN.load(Relaxed)].contains(&owner) && helps_a_loop() => {}
        Some(_) => panic::resume_unwind(Box::new(ForeignBuffer)),
        None => panic!(
            "a buffer's items can be read only inside a loop of its device; copy them out with `to_vec`"
        ),
    }
    address
}

fn copy_of(
    (device, copies): &mut Copies,
    address: *mut u8,
    items: Layout,
) -> Result<*mut u8, Error> {
    let Some(memory) = device.memory()?.filter(|_| items.size() != 0) else {
        return Ok(address);
    };
    let key = (address.addr(), items);
    if let Some((_, copy)) = copies.iter().find(|copy| copy.0 == key) {
        return Ok(copy.address());
    }
    let copy = Memory::on_host(device, items)?;
    let stopwatch = log::Stopwatch::start();
    // SAFETY: the copy has room.
    unsafe { memory.read(address.addr() as u64, copy.address(), items.size()) }?;
    let site = "repeating a panicked item";
    log::tell_of_copy(site, device.name(), log::Way::Out, items.size(), stopwatch);
    copies.push((key, copy));
    Ok(copies[copies.len() - 1].1.address())
}

/// A payload has no location, so a hook notes it. Panics outside loops go on to the hook that was there before.
fn watch_panics() {
    static HOOK: Once = Once::new();
    // An aborting panic should be printed, and `std` forbids changing the hook during a panic.
    if cfg!(panic = "unwind") && !std::thread::panicking() {
        HOOK.call_once(|| {
            let previous = panic::take_hook();
            panic::set_hook(Box::new(move |info| {
                if IN_LOOP.get().is_some() {
                    PANIC_LOCATION.set(info.location().map(Location::to_string));
                }
                if IN_LOOP.get().is_none() || IS_SHOWN.get() {
                    previous(info);
                }
            }));
        });
    }
}
