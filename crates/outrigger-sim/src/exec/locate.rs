//! From the lanes' addresses to the bytes behind them, with the checks of bounds, alignment and races.

use std::sync::Arc;

use super::Launch;
use super::block::Common;
use super::cache::Cache;
use super::fault::{Fault, Outcome};
use super::grid::Grid;
use super::registers::Registers;
use super::stack::Stack;
use super::stale::Visit;
use super::step::Step;
use super::witness::{Touch, Witness};
use crate::check::history::{PAGE, Record};
use crate::check::order::Knowledge;
use crate::check::signals::Party;
use crate::memory::{self, Allocation, Cursor, Kind, window};
use crate::program::op::{Access, Lanes, Scope, Slot, WARP, lanes};
use crate::ptx::types::Space;
use crate::status::Status;
use crate::{card, lock};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Intent {
    Read,
    Write,
    Atomic,
}

/// Some lanes of an access, which reach the same kind of memory.
pub struct Run<'r> {
    pub mask: u32,
    /// For each of those lanes, `access.size()` live bytes, aligned to that size.
    pub places: &'r [Cursor; WARP],
    /// Only for global and constant memory.
    pub allocation: Option<&'r Arc<Allocation>>,
}

impl Run<'_> {
    pub fn host_can_reach(&self) -> bool {
        self.allocation
            .is_some_and(|allocation| allocation.kind.host_can_reach())
    }
}

/// Carries out a run's part of an access, and says what each lane did.
pub type Action<'a> = &'a mut dyn FnMut(&Run<'_>) -> [Touch; WARP];

/// The leading lanes of `mask` for which `find` gives a place.
#[inline(always)]
fn leading(
    mask: u32,
    places: &mut [Cursor; WARP],
    mut find: impl FnMut(usize) -> Option<Cursor>,
) -> u32 {
    for lane in lanes(mask) {
        match find(lane) {
            Some(place) => places[lane] = place,
            None => return mask & ((1 << lane) - 1),
        }
    }
    mask
}

/// One access by a warp. It borrows all of a [`Step`] but the registers.
pub struct Locator<'s> {
    grid: &'s Grid<'s>,
    block: &'s mut Common,
    stacks: &'s mut [Stack; WARP],
    cache: &'s mut Cache,
    knowledge: &'s Knowledge,
    party: &'s mut Party,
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
            party: &mut warp.party,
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
    /// Passes the lanes of `mask` to `act` in order, until one's access is wrong.
    pub fn visit(&mut self, addresses: &Lanes, mut mask: u32, act: Action<'_>) -> Outcome {
        let (size, mut places) = (self.access.size(), [Cursor::NOWHERE; WARP]);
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
            mask &= !match space {
                Space::Shared => self.visit_shared(addresses, mask, &mut places, act)?,
                Space::Local | Space::Parameter => {
                    self.visit_private(addresses, mask, &mut places, act)?
                }
                _ => self.visit_allocation(addresses, mask, &mut places, act)?,
            };
        }
        Ok(())
    }

    /// Serves the leading lanes that are in their stacks, or in the parameters, and gives them. Neither can race.
    fn visit_private(
        &mut self,
        addresses: &Lanes,
        mask: u32,
        places: &mut [Cursor; WARP],
        act: Action<'_>,
    ) -> Outcome<u32> {
        let (size, launch, first) = (
            self.access.size(),
            self.grid.launch,
            mask.trailing_zeros() as usize,
        );
        let is_local = window::space(addresses[first]) == Space::Local;
        let start = if is_local {
            window::LOCAL
        } else {
            window::PARAMETER + u64::from(card::PARAMETER_BANK)
        };
        let bytes = launch.kernel.parameter_bytes() as u64;
        let parameters = Cursor {
            data: launch.parameters.as_ptr(),
            ..Cursor::NOWHERE
        };
        let mask = leading(mask, places, |lane| {
            match addresses[lane].wrapping_sub(start) {
                _ if addresses[lane] & (size - 1) != 0 => None,
                offset if is_local => self.stacks[lane].place(offset, size),
                offset => (offset.saturating_add(size) <= bytes).then(|| parameters.at(offset)),
            }
        });
        if mask != 0 {
            act(&Run {
                mask,
                places,
                allocation: None,
            });
            return Ok(mask);
        }
        let offset = addresses[first].wrapping_sub(start);
        let position = if is_local {
            self.stacks[first].diagnose(offset)
        } else {
            relative(offset as i64, bytes as u32, "the kernel's parameters")
        };
        Err(self.fault(
            Status::ILLEGAL_ADDRESS,
            "out-of-bounds",
            first,
            addresses[first],
            &position,
        ))
    }

    /// Serves the leading lanes that are in the same shared variable, and gives them.
    fn visit_shared(
        &mut self,
        addresses: &Lanes,
        mask: u32,
        places: &mut [Cursor; WARP],
        act: Action<'_>,
    ) -> Outcome<u32> {
        let (size, launch, first) = (
            self.access.size(),
            self.grid.launch,
            mask.trailing_zeros() as usize,
        );
        let variable = addresses[first].wrapping_sub(window::SHARED) / window::SHARED_STRIDE;
        let slot = shared_slot(launch, variable as usize).unwrap_or(Slot { offset: 0, size: 0 });
        let start = window::SHARED.wrapping_add(variable * window::SHARED_STRIDE);
        let (memory, reach) = (self.block.shared().at(slot.offset.into()), self.reach());
        let mask = leading(mask, places, |lane| {
            let offset = addresses[lane].wrapping_sub(start);
            (offset & (size - 1) == 0 && offset.saturating_add(reach) <= slot.size.into())
                .then(|| memory.at(offset))
        });
        if mask != 0 {
            let touches = act(&Run {
                mask,
                places,
                allocation: None,
            });
            let witness = Witness {
                grid: self.grid,
                knowledge: self.knowledge,
                published: &self.block.published,
                has_polled: self.block.has_polled,
                scope: self.access.scope,
                warp_is_one: false,
            };
            for lane in lanes(if launch.checks.are_on() { mask } else { 0 }) {
                let offset = addresses[lane] - start;
                let position = u64::from(slot.offset) + offset;
                let page = &mut self.block.shared_history[(position / PAGE) as usize];
                if let Some(earlier) =
                    witness.note(page, position, touches[lane], self.record.of_lane(lane))
                {
                    let name = &launch.kernel.program.shared[variable as usize].0;
                    return Err(Fault::race(
                        lane,
                        format!("race in shared memory, at byte {offset} of {name}"),
                        earlier,
                    ));
                }
            }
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

    /// Serves the leading lanes that are in the same page of an allocation, and gives them.
    fn visit_allocation(
        &mut self,
        addresses: &Lanes,
        mask: u32,
        places: &mut [Cursor; WARP],
        act: Action<'_>,
    ) -> Outcome<u32> {
        let (size, reach, first) = (
            self.access.size(),
            self.reach(),
            mask.trailing_zeros() as usize,
        );
        let page_number = addresses[first] / PAGE;
        if let Some((allocation, history)) = self.cache.find(self.grid, addresses[first])
            && addresses[first] - allocation.base + reach <= allocation.size
        {
            let (memory, base, last) =
                (allocation.place(), allocation.base, allocation.size - reach);
            let mask = leading(mask, places, |lane| {
                let (address, offset) = (addresses[lane], addresses[lane].wrapping_sub(base));
                let is_near = history.is_none() || address / PAGE == page_number;
                (address & (size - 1) == 0 && offset <= last && is_near).then(|| memory.at(offset))
            });
            // The lock covers the data too, so that the history has the order in which the accesses really came.
            let page = history
                .as_ref()
                .map(|history| lock(history.page(page_number - base / PAGE)));
            let run = Run {
                mask,
                places,
                allocation: Some(allocation),
            };
            let Some(mut page) = page else {
                act(&run);
                return Ok(mask);
            };
            let witness = Witness {
                grid: self.grid,
                knowledge: self.knowledge,
                published: &self.block.published,
                has_polled: self.block.has_polled,
                scope: self.access.scope,
                warp_is_one: matches!(allocation.kind, Kind::Pinned | Kind::Registered),
            };
            let visit = Visit {
                witness: &witness,
                party: self.party,
                access: self.access,
                intent: self.intent,
                addresses,
                record: self.record,
            };
            let touches = visit.carry_out(&mut page, &run, act)?;
            for lane in lanes(mask) {
                if let Some(earlier) = witness.note(
                    &mut page,
                    addresses[lane],
                    touches[lane],
                    self.record.of_lane(lane),
                ) {
                    let offset = addresses[lane] - base;
                    return Err(Fault::race(
                        lane,
                        format!("race in global memory, at byte {offset} of {allocation}"),
                        earlier,
                    ));
                }
            }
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

    /// How many bytes must be in bounds. A narrow atomic takes the whole aligned word, even at the end of a variable.
    /// Storage is padded for that.
    fn reach(&self) -> u64 {
        let is_atomic_load = self.intent == Intent::Read && self.access.scope != Scope::Weak;
        match self.access.size() {
            4 if self.access.speculative || is_atomic_load => 1,
            size => size,
        }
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
