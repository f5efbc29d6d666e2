//! One launch: its plan, its dispatches and its fault record.

use std::collections::hash_map::Entry;
use std::mem::MaybeUninit;

use outrigger_abi::fault::QUEUED;
use outrigger_ir::{Ability, Argument, Kernel, address};

use super::groups::{self, Grid};
use super::pipelines::Compiled;
use super::reach::Reach;
use super::{Api, Capacity, State};
use crate::driver::{Dispatch, Status};
use crate::{Error, ErrorKind, Limits};

/// A launch looks for a fault after this many dispatches.
const DISPATCHES_PER_LOOK: usize = 16;

/// Whether a launch looks at its status between its dispatches, and so waits for them.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Pace {
    Watched,
    Queued,
}

impl<A: Api> State<A> {
    /// # Safety
    ///
    /// As for [`Driver::run`](crate::driver::Driver::run).
    pub unsafe fn run(&mut self, dispatch: &Dispatch) -> Result<(), Error> {
        let record = match self.record.take() {
            Some(record) => record,
            None => self.new_record()?,
        };
        // SAFETY: the caller vouches for the arguments.
        let result = unsafe { self.run_tiles(dispatch, record, Pace::Watched) };
        if result.as_ref().is_ok_and(|status| !status.is_set()) {
            self.record = Some(record);
        } else {
            self.free(record);
        }
        let finished = self.api.finish();
        let (status, ()) = (result?, finished?);
        diagnose(&status)?;
        dispatch.record.copy_from(&status.record);
        Ok(())
    }

    /// # Safety
    ///
    /// As for [`Queue::submit`](crate::driver::Queue::submit).
    pub unsafe fn submit(&mut self, dispatch: &Dispatch, status: Option<u64>) -> Result<(), Error> {
        let record = match status.or(self.record) {
            Some(record) => record,
            None => self
                .new_record()
                .map(|record| *self.record.insert(record))?,
        };
        // SAFETY: the caller vouches for the arguments.
        unsafe { self.run_tiles(dispatch, record, Pace::Queued) }?;
        self.api.flush()
    }

    fn new_record(&mut self) -> Result<u64, Error> {
        let (address, zeros) = (
            self.allocate(size_of::<Status>())?,
            [0; size_of::<Status>()],
        );
        // SAFETY: the source is an array of that length.
        unsafe {
            self.api.write(
                self.allocations.find(address, zeros.len())?.0,
                0,
                zeros.as_ptr(),
                zeros.len(),
            )
        }?;
        Ok(address)
    }

    unsafe fn run_tiles(
        &mut self,
        dispatch: &Dispatch,
        record: u64,
        pace: Pace,
    ) -> Result<Status, Error> {
        for &(tile, variant) in dispatch.tiles {
            let loaded = self
                .pipelines
                .load(&mut self.api, &self.capacity, dispatch)?;
            let variant = match record & QUEUED {
                0 => variant,
                _ => loaded.gated(variant, dispatch),
            };
            let kernel = &loaded.variants[variant].kernel;
            check_abilities(kernel, &self.limits, &self.capacity)?;
            let grids = groups::cover(kernel, dispatch, tile, &self.capacity, &self.limits);
            for grid in grids.map_err(|why| refuse(&why))? {
                // SAFETY: the caller vouches for the arguments.
                let status = unsafe { self.run_grid(dispatch, grid, variant, record, pace) }?;
                if status.is_set() {
                    return Ok(status);
                }
            }
        }
        Ok(Status::default())
    }

    unsafe fn run_grid(
        &mut self,
        dispatch: &Dispatch,
        grid: Grid,
        index: usize,
        record: u64,
        pace: Pace,
    ) -> Result<Status, Error> {
        let (api, capacity) = (&mut self.api, &self.capacity);
        let loaded = self.pipelines.load(api, capacity, dispatch)?;
        let (variant, parameters) = (
            &loaded.variants[index],
            [dispatch.arguments, &[record]].concat(),
        );
        let reach = Reach::of(
            variant,
            &parameters,
            dispatch.stored,
            &self.allocations,
            loaded.constants.as_ref(),
        );
        let record_number = address::split(record).0;
        let mut plan = reach
            .plan(record_number, capacity)
            .map_err(|why| refuse(&why))?;
        plan.layout.overhang = grid.overhang;
        let compiled = match loaded
            .compiled
            .entry((index, plan.layout.clone(), grid.group))
        {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => entry.insert(Compiled::new(
                api,
                &variant.kernel,
                &plan.layout,
                grid.group,
            )?),
        };

        let bound = reach.bind(api, &plan)?;
        let (views, mut status) = (bound.views(), Status::default());
        let mut pieces = grid.dispatches(capacity.groups).peekable();
        while pieces.peek().is_some() && !status.is_set() {
            for (piece, groups) in pieces.by_ref().take(DISPATCHES_PER_LOOK) {
                let block = compiled.argument_block(|argument| match argument {
                    Argument::Parameter(index) => parameters[index as usize],
                    Argument::Start(axis) => piece.start[axis as usize],
                    Argument::Length(axis) => piece.size()[axis as usize],
                    Argument::Shift(region) => plan.shifts[region as usize],
                    Argument::Zero => 0,
                });
                // SAFETY: the caller vouches for the arguments, and the views show all that they point at.
                unsafe { api.dispatch(&compiled.pipeline, &views, &block, groups) }?;
            }
            if pace == Pace::Queued {
                continue;
            }
            if let Some(buffer) = reach.buffer(record_number) {
                status = Status::read(api, buffer)?;
            } else if pieces.peek().is_some() {
                api.finish()?;
            }
        }
        bound.write_back(api)?;
        Ok(status)
    }
}

impl Status {
    fn read<A: Api>(api: &mut A, buffer: &A::Buffer) -> Result<Self, Error> {
        let mut status = MaybeUninit::<Status>::zeroed();
        // SAFETY: it has room, and any bytes are valid for its integers.
        unsafe {
            api.read(buffer, 0, status.as_mut_ptr().cast(), size_of::<Status>())?;
            Ok(status.assume_init())
        }
    }
}

/// Fails if a kernel has gone wrong in a way that its record cannot tell.
pub fn diagnose(status: &Status) -> Result<(), Error> {
    if status.stray != 0 {
        return Err(refuse(
            "it follows an address that is not the device's, as when a captured type keeps a pointer in an integer; capture the contents as a slice, or run it on `cpu`",
        ));
    }
    if status.cut_short != 0 {
        return Err(refuse(
            "its driver, llvmpipe, ends a thread's loops after 65,535 rounds in all; give each item less work, or run it on `cpu`",
        ));
    }
    Ok(())
}

fn check_abilities(kernel: &Kernel, limits: &Limits, capacity: &Capacity) -> Result<(), Error> {
    let lacks = |ability| match ability {
        Ability::F64 => !limits.f64,
        Ability::Atomics64 => !limits.atomics_64,
        Ability::Fences => !capacity.has_fences,
    };
    kernel
        .needs
        .iter()
        .find(|need| lacks(need.0))
        .map_or(Ok(()), |need| Err(refuse(&need.1)))
}

/// The launch adds the device and the loop.
pub fn refuse(why: &str) -> Error {
    Error::new(ErrorKind::Unsupported, why)
}
