//! Starts a kernel without waiting for it.

use std::panic::Location;

use outrigger_abi::fault::Kind;
use outrigger_abi::manifest::Kernel;

use super::kernel::{Terms, refusal};
use super::{Fallback, Manner, messages, strike};
use crate::batch::{Batch, Purpose};
use crate::driver::{Dispatch, Queue, Status};
use crate::program::Loop;
use crate::transfer::{Captures, Omissions};
use crate::{Device, Error, ErrorKind};

/// When a kernel's launch returns.
#[derive(Clone, Copy)]
pub enum Pace<'a> {
    Finished,
    Queued(&'a Batch),
    Detached,
}

impl<'a> Terms<'a> {
    /// The pace that a launch can have, or `None` if it cannot be detached.
    pub fn pace_of(
        &self,
        program: &Loop,
        kernel: &Kernel,
        captures: &Captures,
        manner: Manner,
    ) -> Option<Pace<'a>> {
        let stays_there =
            || captures.are_only_read() && !kernel.prints && !program.routes.has_deep_outputs;
        let batch = match self.pace {
            Pace::Finished => return Some(self.pace),
            Pace::Detached => {
                return (stays_there() && kernel.faults.messages.is_empty()).then_some(self.pace);
            }
            Pace::Queued(batch) => batch,
        };
        // The host would need the job to run an item again, or the whole loop.
        let repeats = |kind| match kind {
            Kind::PanicInPart(_) => true,
            Kind::WholePanic(_) => manner == Manner::Chain,
            _ => false,
        };
        let mut faults = kernel.faults.messages.iter();
        let needs_job = (batch.purpose == Purpose::Primitive
            && faults.any(|one| repeats(one.kind)))
            || (self.fallback == Fallback::Processor && (self.can_move)());
        Some(match stays_there() && !needs_job {
            true => self.pace,
            false => Pace::Finished,
        })
    }
}

/// All that the words for a queued launch's failure come from.
pub struct Queued {
    pub device: &'static Device,
    pub queue: &'static dyn Queue,
    pub program: &'static Loop,
    pub site: &'static Location<'static>,
    pub omissions: Omissions,
    /// Whether its caller would run all its loops on the processor.
    pub may_move: bool,
}

impl Queued {
    /// # Safety
    ///
    /// As for [`Queue::submit`].
    pub unsafe fn submit(self, batch: &Batch, dispatch: &Dispatch) -> Result<(), Error> {
        let (queue, site, kernel, purpose) =
            (self.queue, self.site, dispatch.kernel, batch.purpose);
        let explain = Box::new(move |status: &Status| self.explain(kernel, status, purpose));
        // SAFETY: the caller vouches for the arguments.
        batch.queue(site, explain, |status| unsafe {
            queue.submit(dispatch, Some(status))
        })
    }

    fn explain(&self, kernel: &Kernel, status: &Status, purpose: Purpose) -> Error {
        let (record, site) = (&status.record, self.site);
        let named = |error: Error| match purpose {
            Purpose::User => error.with_remark(format_args!("in the queued loop at {site}")),
            Purpose::Primitive => error,
        };
        let (error, kind) = match (
            self.queue.diagnose(kernel, status),
            kernel.faults.kind(record),
        ) {
            (Err(error), _) if error.kind() != ErrorKind::Unsupported => return named(error),
            (Err(error), _) => (
                refusal(self.device, site, &error.to_string()),
                Kind::Obstacle,
            ),
            (Ok(()), kind) if kind.is_panic() => {
                return named(messages::of_queued_panic(kernel, record));
            }
            (Ok(()), kind) => (
                messages::of_obstacle(self.device, site, kernel, record, &self.omissions),
                kind,
            ),
        };
        if !self.may_move {
            return error;
        }
        strike(self.program, &error, kind);
        error.movable()
    }
}
