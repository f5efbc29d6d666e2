//! Opening a device.

use std::fmt;
use std::marker::PhantomData;
use std::panic::Location;

use outrigger_runtime::batch::Timing;
use outrigger_runtime::{self as runtime, Fallback, Manner, Moment, registry};

use crate::{Error, Limits};

/// Something that runs loops. Handles are cheap to clone, and all handles to one device share its buffers.
///
/// | Name | What it is |
/// | --- | --- |
/// | `host` | The closure as rustc compiled it, on rayon |
/// | `cpu` | The extracted kernel, vectorised, on all cores |
/// | `cuda`, `cuda:1`, ... | NVIDIA's cards |
/// | `sim` | The PTX simulator, with its checks on |
///
/// Every loop waits for its items, except in a [`batch`](Self::batch). A device that was named runs it or returns an error. A GPU that [`open`](Self::open)
/// has chosen hands `cpu` the loops that it cannot finish.
#[derive(Clone)]
pub struct Device<M: Math = Exact> {
    pub(crate) inner: &'static runtime::Device,
    /// Where the user called the loop, if another thread or a closure launches it.
    pub(crate) site: Option<&'static Location<'static>>,
    pub(crate) manner: Manner,
    pub(crate) fallback: Fallback,
    pub(crate) timing: Timing,
    math: PhantomData<M>,
}

/// How a [`Device`] treats floats: [`Exact`] or [`FastMath`].
pub trait Math: sealed::Mode + Clone + Send + Sync + 'static {}

/// Floats mean what they mean on the host.
#[derive(Clone, Copy, Debug)]
pub enum Exact {}

/// Products may be fused with sums, sums regrouped, and division and math functions approximated.
#[derive(Clone, Copy, Debug)]
pub enum FastMath {}

mod sealed {
    pub trait Mode {
        const FAST: bool;
    }
}

impl Math for Exact {}
impl sealed::Mode for Exact {
    const FAST: bool = false;
}

impl Math for FastMath {}
impl sealed::Mode for FastMath {
    const FAST: bool = true;
}

impl Device {
    /// The device that `OUTRIGGER_DEVICE` names, or else the best one that the program has code for: a real GPU, then
    /// `cpu`, then `host`.
    pub fn open() -> Result<Self, Error> {
        match registry::chosen() {
            Some(name) => Self::named(&name),
            None => Ok(Self::new(registry::best()).falling_back(Fallback::Processor)),
        }
    }

    /// The device of that name.
    ///
    /// ```
    /// assert_eq!(outrigger::Device::named("host")?.name(), "host");
    /// assert!(outrigger::Device::named("abacus").is_err());
    /// # Ok::<(), outrigger::Error>(())
    /// ```
    pub fn named(name: &str) -> Result<Self, Error> {
        registry::named(name).map(Self::new)
    }

    /// The devices here that the program has code for, the best first. Listing them opens none.
    pub fn all() -> Vec<Self> {
        registry::all().into_iter().map(Self::new).collect()
    }
}

impl<M: Math> Device<M> {
    pub(crate) fn new(inner: &'static runtime::Device) -> Self {
        Device {
            inner,
            site: None,
            manner: Manner::Alone,
            fallback: Fallback::None,
            timing: Timing::Finished,
            math: PhantomData,
        }
    }

    pub(crate) fn falling_back(self, fallback: Fallback) -> Self {
        Device { fallback, ..self }
    }

    pub(crate) fn timed(self, timing: Timing) -> Self {
        Device { timing, ..self }
    }

    /// Where the user has called the loop.
    #[track_caller]
    pub(crate) fn site(&self) -> &'static Location<'static> {
        self.site.unwrap_or(Location::caller())
    }

    /// Runs loops that share buffers of their own, with one wait. If one cannot be finished, and they may move, all run
    /// on the processor.
    #[track_caller]
    pub(crate) fn or_on_processor<T>(
        &self,
        may_move: bool,
        mut loops: impl FnMut(&Self) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let dev = self.called(self.manner, self.site());
        if !may_move || self.fallback != Fallback::Processor {
            return dev.together(loops);
        }
        let moving = dev.clone().falling_back(Fallback::Caller(Moment::now()));
        match moving.apart(&mut loops) {
            Err(error) if error.may_move() => loops(&dev.on_processor()),
            result => result,
        }
    }

    pub(crate) fn called(&self, manner: Manner, site: &'static Location<'static>) -> Self {
        Device {
            site: Some(site),
            manner,
            ..self.clone()
        }
    }

    pub(crate) fn on_processor(&self) -> Self {
        Device {
            inner: registry::processor(),
            ..self.clone()
        }
    }

    pub(crate) fn is_processor(&self) -> bool {
        self.limits().memory.is_none()
    }

    /// Whether its blocks may wait for those that have started before them.
    pub(crate) fn is_card(&self) -> bool {
        runtime::is_card(self.inner)
    }

    /// Runs host code that may use rayon as the one item of a loop. The device must be the processor.
    #[track_caller]
    pub(crate) fn as_one_item(&self, work: impl FnOnce() + Send) -> Result<(), Error> {
        runtime::host::run_once(self.inner, self.site(), self.manner, work)
    }

    /// The name that opens it.
    pub fn name(&self) -> &str {
        self.inner.name()
    }

    /// What it is, such as the card's model.
    pub fn description(&self) -> &str {
        self.inner.description()
    }

    /// Its limits and abilities.
    pub fn limits(&self) -> &Limits {
        self.inner.limits()
    }

    /// The same device, for loops that trade exact floats for speed.
    ///
    /// ```
    /// let dev = outrigger::Device::open()?;
    /// let y = dev.fast_math().map(0..3, |i| (i as f32).exp())?;
    /// assert!((y[1] - std::f32::consts::E).abs() < 1e-5);
    /// # Ok::<(), outrigger::Error>(())
    /// ```
    pub fn fast_math(&self) -> Device<FastMath> {
        Device::new(self.inner)
            .falling_back(self.fallback)
            .timed(self.timing)
    }
}

impl<M: Math> fmt::Debug for Device<M> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_tuple("Device").field(&self.name()).finish()
    }
}
