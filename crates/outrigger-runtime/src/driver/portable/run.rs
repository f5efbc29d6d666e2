//! One launch: its plan, its dispatches and its fault record.

use std::collections::hash_map::Entry;
use std::mem::MaybeUninit;

use outrigger_abi::fault::Record;
use outrigger_abi::kernel::Tile;
use outrigger_ir::{Ability, Argument, Grain, Half, Kernel, Region, address};
use outrigger_shader::Group;

use super::memory::Allocation;
use super::pipelines::{Compiled, Loaded};
use super::plan::{Room, Source, plan};
use super::{Api, Capacity, State};
use crate::driver::Dispatch;
use crate::{Error, ErrorKind, Limits};

/// The offset of [`Status::cut_short`].
pub const CUT_SHORT: usize = std::mem::offset_of!(Status, cut_short);
/// The most items of one dispatch on one axis, which keeps an index within a dispatch a positive `i32`.
const LONGEST: u64 = 1 << 30;
/// A launch looks for a fault after this many dispatches.
const DISPATCHES_PER_LOOK: usize = 16;

/// What a kernel tells the driver.
#[derive(Default)]
#[repr(C)]
struct Status {
    record: Record,
    /// Not 0 if the driver has ended a loop early.
    cut_short: u64,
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
        let mut status = Status::default();
        // SAFETY: the caller vouches for the arguments.
        let result = dispatch
            .tiles
            .iter()
            .try_for_each(|&(tile, variant)| unsafe {
                self.run_tile(dispatch, tile, variant, record, &mut status)
            });
        if result.is_ok() && !status.is_set() {
            self.record = Some(record);
        } else {
            self.free(record);
        }
        result.and(self.api.finish())?;
        if status.cut_short != 0 {
            return Err(refuse(
                "its driver, llvmpipe, ends a thread's loops after 65,535 rounds in all; give each item less work, or run it on `cpu`",
            ));
        }
        dispatch.record.copy_from(&status.record);
        Ok(())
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

    unsafe fn run_tile(
        &mut self,
        dispatch: &Dispatch,
        tile: Tile,
        index: usize,
        record: u64,
        status: &mut Status,
    ) -> Result<(), Error> {
        if status.is_set() {
            return Ok(());
        }
        let State {
            api,
            capacity,
            limits,
            allocations,
            pipelines,
            ..
        } = self;
        let Loaded {
            variants,
            constants,
            compiled,
        } = pipelines.load(api, capacity, dispatch)?;
        let (variant, parameters) = (&variants[index], [dispatch.arguments, &[record]].concat());
        check_abilities(&variant.kernel, limits)?;
        let group = choose_group(&variant.kernel, dispatch, tile, capacity, limits)?;

        let allocation = |number: u32| {
            if number == address::CONSTANTS {
                constants.as_ref()
            } else {
                allocations.get(number)
            }
        };
        let spanned = |region: &Region| {
            let passed = region
                .parameters
                .iter()
                .map(|&parameter| parameters[parameter as usize]);
            let pointers = passed.chain(dispatch.stored.iter().copied().filter(|_| region.stored));
            let numbers = pointers
                .map(|pointer| address::split(pointer).0)
                .chain(region.constants.then_some(address::CONSTANTS));
            // The pointer of an empty slice may be anything.
            let mut found: Vec<_> = numbers
                .filter_map(|number| Some((number, allocation(number)?.bytes)))
                .collect();
            found.sort_unstable();
            found.dedup();
            found
        };
        let regions: Vec<_> = variant
            .kernel
            .regions
            .iter()
            .zip(&variant.usage)
            .map(|(region, usage)| usage.map_or(Vec::new(), |_| spanned(region)))
            .collect();
        let binds_twice =
            capacity.binds_twice && variant.usage.iter().flatten().any(|usage| usage.atomics_64);
        let room = Room {
            bindings: capacity.bindings >> u32::from(binds_twice),
            page_bits: capacity.page_bits,
            buffer: capacity.allocation,
        };
        let record_number = address::split(record).0;
        let plan = plan(&regions, record_number, room).map_err(|why| refuse(&why))?;
        let compiled = match compiled.entry((index, plan.layout.clone(), group)) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                entry.insert(Compiled::new(api, &variant.kernel, &plan.layout, group)?)
            }
        };

        let live = |number: u32| allocation(number).expect("the plan has only live allocations");
        let arenas: Vec<_> = plan
            .arenas
            .iter()
            .map(|&bytes| api.create(bytes))
            .collect::<Result<_, _>>()?;
        for (&number, &(arena, offset)) in &plan.gathered {
            api.copy(
                (&live(number).buffer, 0),
                (&arenas[arena], offset),
                live(number).bytes,
            )?;
        }
        let table = (!plan.table.is_empty())
            .then(|| Allocation::holding(api, &plan.table))
            .transpose()?;
        let buffer = |source| match source {
            Source::Allocation(number) => &live(number).buffer,
            Source::Arena(arena) => &arenas[arena],
            Source::Table => {
                &table
                    .as_ref()
                    .expect("a plan that binds a table has one")
                    .buffer
            }
        };
        let views: Vec<_> = plan
            .views
            .iter()
            .map(|(source, range)| (buffer(*source), range.clone()))
            .collect();

        let can_report = regions
            .iter()
            .flatten()
            .any(|spanned| spanned.0 == record_number);
        let per_group = if variant.kernel.grain == Grain::Items {
            group.size
        } else {
            [1; 3]
        };
        let mut pieces = pieces(
            tile,
            per_group.map(|length| LONGEST.min(u64::from(length) * u64::from(capacity.groups))),
        )
        .peekable();
        while pieces.peek().is_some() && !status.is_set() {
            for piece in pieces.by_ref().take(DISPATCHES_PER_LOOK) {
                let word = |argument| match argument {
                    Argument::Parameter(index) => parameters[index as usize],
                    Argument::Start(axis) => piece.start[axis as usize],
                    Argument::Length(axis) => piece.size()[axis as usize],
                    Argument::Shift(region) => plan.shifts[region as usize],
                    Argument::Zero => 0,
                };
                let mut block = Vec::new();
                for &(ty, argument, half) in &compiled.arguments {
                    block.extend(
                        &word(argument).to_le_bytes()[if half == Half::High { 4 } else { 0 }..]
                            [..ty.bits() as usize / 8],
                    );
                }
                let groups = [0, 1, 2]
                    .map(|axis| piece.size()[axis].div_ceil(per_group[axis].into()) as u32);
                // SAFETY: the caller vouches for the arguments, and the views show all that they point at.
                unsafe { api.dispatch(&compiled.pipeline, &views, &block, groups) }?;
            }
            if can_report {
                *status = Status::read(api, &live(record_number).buffer)?;
            } else if pieces.peek().is_some() {
                api.finish()?;
            }
        }

        let written = regions
            .iter()
            .zip(&variant.usage)
            .filter(|(_, usage)| usage.is_some_and(|usage| usage.writes));
        for number in written
            .flat_map(|(region, _)| region)
            .map(|spanned| spanned.0)
            .collect::<std::collections::BTreeSet<_>>()
        {
            if let Some(&(arena, offset)) = plan.gathered.get(&number) {
                api.copy(
                    (&arenas[arena], offset),
                    (&live(number).buffer, 0),
                    live(number).bytes,
                )?;
            }
        }
        Ok(())
    }
}

impl Status {
    fn is_set(&self) -> bool {
        self.record.is_set() || self.cut_short != 0
    }

    fn read<A: Api>(api: &mut A, buffer: &A::Buffer) -> Result<Self, Error> {
        let mut status = MaybeUninit::<Status>::zeroed();
        // SAFETY: it has room, and any bytes are valid for its integers.
        unsafe {
            api.read(buffer, 0, status.as_mut_ptr().cast(), size_of::<Status>())?;
            Ok(status.assume_init())
        }
    }
}

fn check_abilities(kernel: &Kernel, limits: &Limits) -> Result<(), Error> {
    let lacks = |ability| match ability {
        Ability::F64 => !limits.f64,
        Ability::Atomics64 => !limits.atomics_64,
    };
    kernel
        .needs
        .iter()
        .find(|need| lacks(need.0))
        .map_or(Ok(()), |need| Err(refuse(&need.1)))
}

/// Each shape is a pipeline of its own, so there are few.
fn choose_group(
    kernel: &Kernel,
    dispatch: &Dispatch,
    tile: Tile,
    capacity: &Capacity,
    limits: &Limits,
) -> Result<Group, Error> {
    /// A driver that runs a group on one processor keeps all its threads' arrays on one stack.
    const GROUP_STACK: u32 = 1 << 20;
    if kernel.grain == Grain::Groups {
        let (threads, most) = (dispatch.threads, capacity.threads);
        if threads > most {
            return Err(refuse(&format!(
                "a block needs {threads} threads, and the device's limit is {most}; use smaller tiles"
            )));
        }
        let shared_bytes = dispatch
            .shared_bytes
            .next_power_of_two()
            .min(limits.shared_memory);
        return Ok(Group {
            size: [threads, 1, 1],
            shared_bytes,
        });
    }
    let threads = 1
        << (GROUP_STACK / kernel.arrays.iter().sum::<u32>().max(1))
            .clamp(1, capacity.threads.min(256))
            .ilog2();
    let [width, height, _] = tile.size();
    let across = if dispatch.kernel.axes == 1 || height < 4 {
        threads
    } else if width < 16 {
        4
    } else {
        64
    }
    .min(threads);
    Ok(Group {
        size: [across, threads / across, 1],
        shared_bytes: 0,
    })
}

/// Cuts a tile into boxes that are at most `most` long on each axis.
fn pieces(tile: Tile, most: [u64; 3]) -> impl Iterator<Item = Tile> {
    let along = move |tile: Tile, axis: usize| {
        let starts = std::iter::successors(Some(tile.start[axis]), move |start| {
            start
                .checked_add(most[axis])
                .filter(|&next| next < tile.end[axis])
        });
        starts.map(move |start| {
            tile.split(axis, start)
                .1
                .split(axis, start.saturating_add(most[axis]).min(tile.end[axis]))
                .0
        })
    };
    along(tile, 2)
        .flat_map(move |slab| along(slab, 1))
        .flat_map(move |rows| along(rows, 0))
}

/// The launch adds the device and the loop.
pub fn refuse(why: &str) -> Error {
    Error::new(ErrorKind::Unsupported, why)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pieces_keep_to_the_limit_up_to_the_last_index() {
        let tile = Tile {
            start: [u64::MAX - 25, 0, 0],
            end: [u64::MAX, 3, 1],
        };
        let sizes: Vec<_> = pieces(tile, [10, 2, 4]).map(|piece| piece.size()).collect();
        assert_eq!(
            sizes,
            [
                [10, 2, 1],
                [10, 2, 1],
                [5, 2, 1],
                [10, 1, 1],
                [10, 1, 1],
                [5, 1, 1]
            ]
        );
        assert_eq!(pieces(tile, [10, 2, 4]).last().unwrap().end, tile.end);
    }
}
