//! Sends the items of a chain to a device, and turns a failure there into a panic.

use std::cell::RefCell;
use std::ops::Range;
use std::panic::Location;
use std::sync::LazyLock;

use outrigger_abi::captures::Place;
use outrigger_runtime::batch::Timing;
use outrigger_runtime::choice::{self, Step, Work};
use outrigger_runtime::{Launch, Manner, host, registry};

use super::inner;
use crate::job::Job;
use crate::producer::Producer;
use crate::{Device, Error, ErrorKind};

thread_local! {
    static INSTALLED: RefCell<Option<Device>> = const { RefCell::new(None) };
}

static NAMED: LazyLock<Option<Result<Device, Error>>> =
    LazyLock::new(|| registry::chosen().map(|name| Device::named(&name)));

impl Device {
    /// Calls a function, and runs the [chains](crate::iter) that this thread starts meanwhile on this device. One over a
    /// buffer still runs on the buffer's.
    ///
    /// ```
    /// use outrigger::prelude::*;
    ///
    /// let host = outrigger::Device::named("host")?;
    /// assert!(!host.install(|| (0..9).into_par_iter().any(|_| outrigger::on_device())));
    /// # Ok::<(), outrigger::Error>(())
    /// ```
    pub fn install<R>(&self, work: impl FnOnce() -> R) -> R {
        struct Restore(Option<Device>);
        impl Drop for Restore {
            fn drop(&mut self) {
                INSTALLED.set(self.0.take());
            }
        }
        let _outer = Restore(INSTALLED.replace(Some(self.clone())));
        work()
    }
}

/// Shows the main launch for some items, without running it.
pub type Probe<'a> = &'a dyn Fn(&Device, Range<usize>, &mut dyn FnMut(&Launch) -> Step) -> Step;

/// Runs some items on a device that can use their memory.
pub type Runner<'a> = &'a mut dyn FnMut(&Device, Range<usize>) -> Result<(), Error>;

/// The compiler knows this type by its path, and copies none of its methods into a kernel.
pub struct Route {
    /// The device of the chain's buffers, or the one that the user has chosen.
    pinned: Option<Device>,
    site: &'static Location<'static>,
}

impl Route {
    /// Whether a chain is better run by the item of the host's that has started it.
    #[inline(never)]
    pub fn is_needless(length: usize, owner: usize) -> bool {
        /// Beside so many items a launch costs little, and it may even out the threads' work.
        const LONG: usize = 1 << 14;
        length < LONG
            && owner == Place::BORROWED
            && host::is_in_wide_loop()
            && INSTALLED.with_borrow(Option::is_none)
    }

    /// For a chain whose sources have this [owner](crate::producer::Outline::owner).
    #[inline(never)]
    #[track_caller]
    pub fn new(owner: usize) -> Self {
        let in_batch = |inner| {
            let installed =
                INSTALLED.with_borrow(|device| device.as_ref().map(|device| device.timing));
            Device::new(inner).timed(installed.unwrap_or(Timing::Finished))
        };
        let pinned = match owner {
            Place::BORROWED => match INSTALLED.with_borrow(Option::clone) {
                Some(device) => Some(Ok(device)),
                None => NAMED.clone(),
            },
            _ => Some(registry::numbered(owner).map(in_batch).ok_or_else(|| {
                let message = "a chain has buffers of several devices; copy them to one with `to_vec` and `upload`";
                Error::new(ErrorKind::WrongDevice, message)
            })),
        };
        let site = Location::caller();
        Route {
            pinned: raised(pinned.transpose()).map(|device| device.called(Manner::Chain, site)),
            site,
        }
    }

    pub fn is_pinned_to_gpu(&self) -> bool {
        (self.pinned.as_ref()).is_some_and(|device| !device.is_processor())
    }

    /// Runs consecutive parts of a range. All but the last are subtrees of a reduction of the range.
    #[track_caller]
    pub fn run(&self, range: Range<usize>, probe: Probe, runner: Runner) {
        self.follow(range, true, probe, runner);
    }

    /// Runs all items on one device.
    #[track_caller]
    pub fn run_whole(&self, length: usize, probe: Probe, runner: Runner) {
        self.follow(0..length, false, probe, runner);
    }

    /// Likewise, on the processor unless the chain is pinned.
    #[track_caller]
    pub fn run_unmeasured(&self, length: usize, runner: Runner) {
        let processor = || Device::new(registry::processor()).called(Manner::Chain, self.site);
        raised(runner(
            &self.pinned.clone().unwrap_or_else(processor),
            0..length,
        ));
    }

    #[track_caller]
    fn follow(&self, range: Range<usize>, is_divisible: bool, probe: Probe, runner: Runner) {
        let open = |device| Device::new(device).called(Manner::Chain, self.site);
        let mut rest = range.clone();
        if let Some(device) = self.pinned.as_ref().filter(|_| !rest.is_empty()) {
            return raised(runner(device, rest));
        }
        while !rest.is_empty() {
            let work = Work {
                items: rest.len(),
                done: rest.start - range.start,
                is_divisible,
            };
            let step = choice::at_a_glance(self.site, work).unwrap_or_else(|| {
                // SAFETY: the launch is that of a live job.
                let choose = &mut |launch: &Launch| unsafe { choice::choose(launch, work) };
                probe(&open(registry::host()), rest.clone(), choose)
            });
            let (device, start) = (open(step.device).falling_back(step.fallback), rest.start);
            rest.start += step.items;
            raised(step.time(|| runner(&device, start..rest.start)));
        }
    }

    /// # Safety
    ///
    /// The items must be dense, and not have run before.
    #[inline(never)]
    #[track_caller]
    unsafe fn for_each(&self, items: &impl Producer<Item = ()>) {
        let job = |range: Range<usize>| Job {
            size: [range.len()],
            origin: range.start,
            part: items.part(range),
        };
        self.run(
            0..items.outline().length,
            &|device, range, look| look(&device.describe(&job(range))),
            // SAFETY: the parts are disjoint, and the device can use them.
            &mut |device, range| unsafe { device.run(&job(range)) },
        );
    }
}

/// # Safety
///
/// The items must be dense, and not have run before.
#[inline]
#[track_caller]
pub unsafe fn for_each(items: &impl Producer<Item = ()>) {
    let outline = items.outline();
    // SAFETY: the caller vouches for the items, and the route is theirs.
    unsafe {
        match inner::is_inner(outline) {
            true => inner::items(items).for_each(drop),
            false => Route::new(outline.owner).for_each(items),
        }
    }
}

#[inline]
#[track_caller]
pub fn raised<T>(result: Result<T, Error>) -> T {
    match result {
        Ok(value) => value,
        Err(error) => error.raise(),
    }
}
