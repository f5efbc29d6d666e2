//! Loops that are queued, and waited for together.

use outrigger_runtime::batch::{self, Purpose};

use crate::{Device, Error, Math};

impl<M: Math> Device<M> {
    /// Calls a function with a handle whose loops do not wait, and waits once at its end.
    ///
    /// ```
    /// let dev = outrigger::Device::open()?;
    /// let (mut now, mut next) = (dev.buffer(100, 0)?, dev.buffer(100, 0)?);
    /// dev.batch(|dev| {
    ///     for step in 0..50 {
    ///         dev.for_each(&mut next, |i, cell| *cell = now[(i + 1) % 100] + step)?;
    ///         std::mem::swap(&mut now, &mut next);
    ///     }
    ///     Ok(())
    /// })?;
    /// assert_eq!(now.to_vec()?, [1225; 100]);
    /// # Ok::<(), outrigger::Error>(())
    /// ```
    ///
    /// A GPU queues each loop whose effects stay in buffers. Its captures are copied at once, so they may change or be
    /// dropped before it runs, and so may its buffers. Whatever needs a result on the host waits first: an output or
    /// an atomic of the host's, printing, [`reduce`](Self::reduce), [`filter`](Self::filter) or
    /// [`to_vec`](crate::Buffer::to_vec). `host` and `cpu` run each loop at once.
    ///
    /// Results are those of the same calls outside a batch. A queued loop's error comes from a later call or from
    /// `batch`, and names the loop. On every device, no later loop of the batch has any effect, and `batch` returns
    /// the first error even if the function has ignored it.
    ///
    /// A batch that is started from a batch's handle is part of that one.
    #[track_caller]
    pub fn batch<T>(&self, loops: impl FnOnce(&Self) -> Result<T, Error>) -> Result<T, Error> {
        match batch::is_open(self.timing) {
            true => loops(self),
            false => self.new_batch(Purpose::User, loops),
        }
    }

    /// Runs the loops of a primitive with one wait, or with none in a batch.
    #[track_caller]
    pub(crate) fn together<T>(
        &self,
        loops: impl FnOnce(&Self) -> Result<T, Error>,
    ) -> Result<T, Error> {
        match batch::is_open(self.timing) {
            true => loops(&self.called(self.manner, self.site())),
            false => self.apart(loops),
        }
    }

    /// Likewise, but they are over when it returns.
    #[track_caller]
    pub(crate) fn apart<T>(
        &self,
        loops: impl FnOnce(&Self) -> Result<T, Error>,
    ) -> Result<T, Error> {
        match self.is_processor() {
            true => loops(&self.called(self.manner, self.site())),
            false => (self.called(self.manner, self.site())).new_batch(Purpose::Primitive, loops),
        }
    }

    #[track_caller]
    fn new_batch<T>(
        &self,
        purpose: Purpose,
        loops: impl FnOnce(&Self) -> Result<T, Error>,
    ) -> Result<T, Error> {
        batch::run(self.inner, self.site(), (purpose, self.timing), |timing| {
            loops(&self.clone().timed(timing))
        })
    }
}
