//! From the lanes' addresses to the bytes behind them, with the checks of bounds, alignment and races.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::Launch;
use super::block::Common;
use super::fault::{Fault, Outcome};
use super::grid::Grid;
use super::registers::Registers;
use super::stack::Stack;
use super::step::Step;
use crate::check::history::{Effect, History, PAGE, Page, Record};
use crate::check::order::{BlockPublications, Knowledge};
use crate::memory::{self, Allocation, Kind, Place, window};
use crate::program::op::{Access, Lanes, Op, Scope, Slot, WARP, lanes};
use crate::ptx::types::Space;
use crate::status::Status;
use crate::{card, lock};

const CACHED_ALLOCATIONS: usize = 12;

/// What one core remembers during a launch.
#[derive(Default)]
pub struct Cache {
    allocations: Vec<(Arc<Allocation>, Option<Arc<History>>)>,
    evictions: usize,
    pub has_polled: bool,
}

impl Cache {
    #[inline]
    fn find(
        &mut self,
        grid: &Grid<'_>,
        address: u64,
    ) -> Option<&(Arc<Allocation>, Option<Arc<History>>)> {
        let known = self.allocations.iter().position(|(known, _)| {
            address.wrapping_sub(known.base) < known.size && !known.freed.load(Relaxed)
        });
        let index = known.or_else(|| self.fetch(grid, address))?;
        self.allocations.get(index)
    }

    #[cold]
    fn fetch(&mut self, grid: &Grid<'_>, address: u64) -> Option<usize> {
        let allocation = memory::find(address)?;
        let history = (grid.launch.checked && allocation.kind != Kind::Constant).then(|| {
            let key = (allocation.base, allocation.size);
            lock(&grid.histories)
                .entry(key)
                .or_insert_with(|| Arc::new(History::new(allocation.size)))
                .clone()
        });
        if self.allocations.len() < CACHED_ALLOCATIONS {
            self.allocations.push((allocation, history));
            return Some(self.allocations.len() - 1);
        }
        self.evictions = (self.evictions + 1) % CACHED_ALLOCATIONS;
        self.allocations[self.evictions] = (allocation, history);
        Some(self.evictions)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Intent {
    Read,
    Write,
    Atomic,
}

/// The memory that one lane's access reaches: `access.size()` live bytes, aligned to that size.
#[derive(Clone, Copy)]
pub struct Target<'t> {
    pub lane: usize,
    pub place: Place,
    /// Only for global and constant memory.
    pub allocation: Option<&'t Arc<Allocation>>,
}

/// What the race checker should note, and for which bytes of the access.
pub type Touch = Option<(Effect, Range<u64>)>;

/// One access by a warp. It borrows all of a [`Step`] but the registers.
pub struct Locator<'s> {
    grid: &'s Grid<'s>,
    block: &'s mut Common,
    stacks: &'s mut [Stack; WARP],
    cache: &'s mut Cache,
    knowledge: &'s Knowledge,
    access: &'s Access,
    intent: Intent,
    /// The record for lane 0.
    record: Record,
}

/// Where an access lies in relation to a variable.
pub fn relative(offset: i64, size: u32, name: &str) -> String {
    match offset {
        ..0 => format!("is {} bytes before {name} ({size} bytes)", -offset),
        _ if offset < size.into() => format!("runs past the end of {name} ({size} bytes)"),
        _ => format!(
            "is {} bytes after {name} ({size} bytes)",
            offset - i64::from(size)
        ),
    }
}

impl Step<'_> {
    /// The generic address that each lane names.
    #[inline]
    pub fn addresses(&self, access: &Access) -> Outcome<Lanes> {
        let bases = self.defined(
            access.base,
            if access.narrow { 32 } else { 64 },
            "an address",
        )?;
        let window = window::base(access.space);
        let mask = if access.narrow || window != 0 {
            window::SIZE - 1
        } else {
            u64::MAX
        };
        Ok(std::array::from_fn(|lane| {
            window + (bases[lane].wrapping_add_signed(access.offset) & mask)
        }))
    }

    #[inline]
    pub fn locator<'s>(
        &'s mut self,
        access: &'s Access,
        intent: Intent,
    ) -> (Locator<'s>, &'s mut Registers) {
        let warp = &mut *self.warp;
        let record = Record::new(
            self.block.index as u32,
            warp.knowledge.clock(warp.index),
            self.path.pc,
            warp.thread(0),
        );
        let locator = Locator {
            grid: self.grid,
            block: self.block,
            stacks: &mut warp.stacks,
            cache: self.cache,
            knowledge: &warp.knowledge,
            access,
            intent,
            record,
        };
        (locator, &mut warp.frames[self.path.frame].registers)
    }
}

fn shared_slot(launch: &Launch, variable: usize) -> Option<Slot> {
    match variable {
        0 => Some(Slot {
            offset: launch.kernel.shared_end,
            size: launch.dynamic_shared,
        }),
        _ => *launch.kernel.shared.get(variable)?,
    }
}

impl Locator<'_> {
    /// Calls `act` for each lane of `mask` in order, unless its access is wrong.
    #[inline]
    pub fn visit(
        &mut self,
        addresses: &Lanes,
        mut mask: u32,
        mut act: impl FnMut(Target<'_>) -> Touch,
    ) -> Outcome {
        let (size, launch) = (self.access.size(), self.grid.launch);
        while let Some(lane) = lanes(mask).next() {
            let (address, space) = (addresses[lane], window::space(addresses[lane]));
            if address & (size - 1) != 0 {
                return Err(self.fault(
                    Status::MISALIGNED_ADDRESS,
                    "misaligned",
                    lane,
                    address,
                    &format!("is not a multiple of {size}"),
                ));
            }
            let allowed = match space {
                Space::Global => true,
                Space::Constant | Space::Parameter => self.intent == Intent::Read,
                _ => {
                    self.access.space != Space::Global
                        && (space, self.intent) != (Space::Local, Intent::Atomic)
                }
            };
            if !allowed {
                return Err(self.fault(
                    Status::INVALID_ADDRESS_SPACE,
                    "wrong address space:",
                    lane,
                    address,
                    "is out of this instruction's reach",
                ));
            }
            let offset = address.wrapping_sub(window::base(space));
            let place = match space {
                Space::Shared => {
                    mask = self.visit_shared(addresses, mask, &mut act)?;
                    continue;
                }
                Space::Local => self.stacks[lane]
                    .place(offset, size)
                    .ok_or_else(|| self.stacks[lane].diagnose(offset)),
                Space::Parameter => {
                    let (offset, bytes) = (
                        offset as i64 - i64::from(card::PARAMETER_BANK),
                        launch.kernel.parameter_bytes(),
                    );
                    let place = Place {
                        data: launch.parameters.as_ptr(),
                        record: std::ptr::null_mut(),
                    };
                    let fits = offset >= 0 && offset as u64 + size <= bytes as u64;
                    fits.then(|| place.at(offset as u64))
                        .ok_or_else(|| relative(offset, bytes as u32, "the kernel's parameters"))
                }
                _ => {
                    mask = self.visit_allocation(addresses, mask, &mut act)?;
                    continue;
                }
            };
            match place {
                Ok(place) => drop(act(Target {
                    lane,
                    place,
                    allocation: None,
                })),
                Err(position) => {
                    return Err(self.fault(
                        Status::ILLEGAL_ADDRESS,
                        "out-of-bounds",
                        lane,
                        address,
                        &position,
                    ));
                }
            }
            mask &= mask - 1;
        }
        Ok(())
    }

    /// Serves the leading lanes that are in the same shared variable, and gives those that are left.
    #[inline]
    fn visit_shared(
        &mut self,
        addresses: &Lanes,
        mut mask: u32,
        act: &mut impl FnMut(Target<'_>) -> Touch,
    ) -> Outcome<u32> {
        let (size, launch, first) = (
            self.access.size(),
            self.grid.launch,
            mask.trailing_zeros() as usize,
        );
        let variable = addresses[first].wrapping_sub(window::SHARED) / window::SHARED_STRIDE;
        let slot = shared_slot(launch, variable as usize).unwrap_or(Slot { offset: 0, size: 0 });
        let start = window::SHARED.wrapping_add(variable * window::SHARED_STRIDE);
        let (memory, before) = (self.block.shared(), mask);
        for lane in lanes(mask) {
            let offset = addresses[lane].wrapping_sub(start);
            if offset & (size - 1) != 0
                || offset >= slot.size.into()
                || (offset + size > slot.size.into() && !self.is_word_guess())
            {
                break;
            }
            let position = u64::from(slot.offset) + offset;
            let touch = act(Target {
                lane,
                place: memory.at(position),
                allocation: None,
            });
            let witness = Witness {
                grid: self.grid,
                knowledge: self.knowledge,
                published: &self.block.published,
                scope: self.access.scope,
                warp_is_one: false,
            };
            if let Some(page) = self
                .block
                .shared_history
                .get_mut((position / PAGE) as usize)
                && let Some(earlier) =
                    witness.note(page, position, touch, self.record.of_lane(lane))
            {
                let name = &launch.kernel.program.shared[variable as usize].0;
                return Err(Fault::race(
                    lane,
                    format!("race in shared memory, at byte {offset} of {name}"),
                    earlier,
                ));
            }
            mask &= mask - 1;
        }
        if mask != before {
            return Ok(mask);
        }
        let address = i64::from(addresses[first] as i32);
        let variables =
            launch
                .kernel
                .program
                .shared
                .iter()
                .enumerate()
                .filter_map(|(index, (name, _))| {
                    let slot = shared_slot(launch, index)
                        .filter(|slot| slot.size != 0 || address.abs() < 1 << 16)?;
                    Some((
                        address - index as i64 * window::SHARED_STRIDE as i64,
                        slot.size,
                        name,
                    ))
                });
        let nearest =
            variables.min_by_key(|&(offset, size, _)| (-offset).max(offset - i64::from(size)));
        let position = nearest.map_or("is in no variable".into(), |(offset, size, name)| {
            relative(offset, size, name)
        });
        Err(self.fault(
            Status::ILLEGAL_ADDRESS,
            "out-of-bounds",
            first,
            addresses[first],
            &position,
        ))
    }

    /// Serves the leading lanes that are in the same page of an allocation, and gives those that are left.
    #[inline]
    fn visit_allocation(
        &mut self,
        addresses: &Lanes,
        mut mask: u32,
        act: &mut impl FnMut(Target<'_>) -> Touch,
    ) -> Outcome<u32> {
        let (size, first, before) = (self.access.size(), mask.trailing_zeros() as usize, mask);
        let (page_number, is_word_guess) = (addresses[first] / PAGE, self.is_word_guess());
        if let Some((allocation, history)) = self.cache.find(self.grid, addresses[first]) {
            // The lock covers the data too, so that the history has the order in which the accesses really came.
            let mut page = history
                .as_ref()
                .map(|history| lock(history.page(page_number - allocation.base / PAGE)));
            let warp_is_one = matches!(allocation.kind, Kind::Pinned | Kind::Registered);
            let witness = Witness {
                grid: self.grid,
                knowledge: self.knowledge,
                published: &self.block.published,
                scope: self.access.scope,
                warp_is_one,
            };
            let memory = allocation.place();
            for lane in lanes(mask) {
                let (address, offset) = (
                    addresses[lane],
                    addresses[lane].wrapping_sub(allocation.base),
                );
                let fits =
                    offset < allocation.size && (offset + size <= allocation.size || is_word_guess);
                if address & (size - 1) != 0
                    || !fits
                    || (page.is_some() && address / PAGE != page_number)
                {
                    break;
                }
                let touch = act(Target {
                    lane,
                    place: memory.at(offset),
                    allocation: Some(allocation),
                });
                if let Some(page) = &mut page
                    && let Some(earlier) =
                        witness.note(page, address, touch, self.record.of_lane(lane))
                {
                    return Err(Fault::race(
                        lane,
                        format!("race in global memory, at byte {offset} of {allocation}"),
                        earlier,
                    ));
                }
                mask &= mask - 1;
            }
        }
        if mask != before {
            return Ok(mask);
        }
        let (mistake, position) = memory::diagnose(addresses[first]);
        Err(self.fault(
            Status::ILLEGAL_ADDRESS,
            mistake,
            first,
            addresses[first],
            &position,
        ))
    }

    /// A narrow atomic reaches the whole aligned word, even at the end of a variable. Storage is padded for that.
    fn is_word_guess(&self) -> bool {
        let is_atomic_load = self.intent == Intent::Read && self.access.scope != Scope::Weak;
        (self.access.speculative || is_atomic_load) && self.access.size() == 4
    }

    #[cold]
    fn fault(
        &self,
        status: Status,
        mistake: &str,
        lane: usize,
        address: u64,
        position: &str,
    ) -> Box<Fault> {
        let space = window::space(address);
        let verb = ["read", "write", "atomic"][self.intent as usize];
        let (size, name, address) = (
            self.access.size(),
            space.name(),
            address.wrapping_sub(window::base(space)),
        );
        Fault::new(
            status,
            lane,
            format!(
                "{mistake} {verb} of {size} bytes in {name} memory: address {address:#x} {position}"
            ),
        )
    }
}

/// What it takes to judge an earlier access from where a warp stands.
struct Witness<'w> {
    grid: &'w Grid<'w>,
    knowledge: &'w Knowledge,
    published: &'w BlockPublications,
    scope: Scope,
    /// Protocols with the host, such as LLVM's RPC, count on lockstep and let a warp act as one.
    warp_is_one: bool,
}

impl Witness<'_> {
    #[inline]
    fn note(&self, page: &mut Page, address: u64, touch: Touch, now: Record) -> Option<Record> {
        let (effect, bytes) = touch?;
        let precedes = |earlier| {
            self.grid
                .order
                .precedes(earlier, now, self.knowledge, self.published)
        };
        page.note(
            address % PAGE + bytes.start..address % PAGE + bytes.end,
            effect,
            now,
            precedes,
            |earlier| self.may_overlap(earlier, now),
        )
    }

    /// Two atomic or volatile accesses need no order if each one's scope includes the other.
    fn may_overlap(&self, earlier: Record, now: Record) -> bool {
        let program = &self.grid.launch.kernel.program;
        let op = |record: Record| &program.code[record.pc() as usize].op;
        let scope = match (op(earlier), op(now)) {
            // A narrow atomic is read as a whole word, whose other bytes may be a neighbour's.
            (Op::Load(word, _), Op::Store(part, _)) | (Op::Store(part, _), Op::Load(word, _))
                if word.scope != Scope::Weak && word.size() == 4 && part.size() < 4 =>
            {
                return true;
            }
            // Unoptimised code swaps in a call, so the decoder cannot tell which load was the guess.
            (Op::Load(..), Op::Atomic(swap)) | (Op::Atomic(swap), Op::Load(..))
                if swap.access.speculative && program.debug =>
            {
                return true;
            }
            (Op::Load(access, _) | Op::Store(access, _), _) => access.scope,
            (Op::Atomic(atomic), _) => atomic.access.scope,
            _ => Scope::Weak,
        };
        let same_block = earlier.block == now.block;
        scope.min(self.scope)
            >= if same_block {
                Scope::Block
            } else {
                Scope::Device
            }
            || (self.warp_is_one
                && same_block
                && earlier.thread() as usize / WARP == now.thread() as usize / WARP)
    }
}
