//! Loads, stores and atomics.

use std::sync::atomic::{Ordering, fence};
use std::sync::{Arc, Mutex};

use super::fault::{Fault, Outcome};
use super::locate::{Intent, Target};
use super::step::Step;
use crate::check::history::Effect;
use crate::check::undefined;
use crate::lock;
use crate::memory::{Allocation, Datum, Kind, Place, window};
use crate::program::op::{
    Access, Atomic, FenceKind, Lanes, Mode, Pc, Register, Scope, Source, Update, WARP, lanes,
};
use crate::ptx::types::{Space, Type, low_bits};

/// A read that others may change costs this many turns of a loop, so that a spinning warp soon gives way.
const POLL_FUEL: i32 = 16;

/// The host has no portable 128-bit atomics, so those of all kernels take turns.
static WIDE_ATOMICS: Mutex<()> = Mutex::new(());

#[inline]
fn extended(datum: Datum, ty: Type) -> Datum {
    Datum {
        value: ty.extend(datum.value),
        undefined: ty.extend(datum.undefined),
        ..datum
    }
}

#[inline]
fn truncated(datum: Datum, size: u64) -> Datum {
    let undefined = datum.undefined & low_bits(8 * size);
    Datum {
        value: datum.value & low_bits(8 * size),
        undefined,
        spoiled: datum.spoiled && undefined != 0,
    }
}

/// A lane that left spoiled bytes in an allocation, and their offset.
type Spoilage = (usize, Arc<Allocation>, u64);

impl Step<'_> {
    pub fn load(&mut self, access: &Access, results: &[Register]) -> Outcome {
        let addresses = self.addresses(access)?;
        let (active, pc, size) = (self.active, self.path.pc, access.ty.size());
        let spoiled_origin = self.block.spoiled_origin.unwrap_or(pc);
        let touch = (!access.speculative).then_some((Effect::Read, 0..access.size()));
        let mut outside = false;
        let (mut locator, registers) = self.locator(access, Intent::Read);
        locator.visit(&addresses, active, |target| {
            for (index, &result) in (0..).zip(results) {
                // SAFETY: a target covers every element of the access.
                let datum = unsafe { target.place.at(index * size).read(size) };
                registers.set(
                    result,
                    target.lane,
                    extended(datum, access.ty),
                    if datum.spoiled { spoiled_origin } else { pc },
                );
            }
            outside |= target
                .allocation
                .is_some_and(|allocation| allocation.kind.host_can_reach());
            touch.clone()
        })?;
        self.activity.looked_outside |= outside;
        self.after_read(access, &addresses, outside);
        Ok(())
    }

    pub fn store(&mut self, access: &Access, values: &[Source]) -> Outcome {
        let addresses = self.addresses(access)?;
        self.before_write(access, &addresses);
        let (active, program, size) = (self.active, self.program, access.ty.size());
        let origin = self.registers().origin(values.iter().copied(), active);
        let (mut changed, mut spoiled, mut spoilage) = (0, false, Vec::new());
        let (mut locator, registers) = self.locator(access, Intent::Write);
        locator.visit(&addresses, active, |target| {
            let datum = |source| truncated(registers.get(program, source, target.lane), size);
            let is_lost_item = origin.is_some()
                && values
                    .iter()
                    .all(|&source| datum(source).undefined == low_bits(8 * size))
                && is_whole_item(access, &addresses, active, target);
            let mut effect = Effect::Rewrite;
            for (index, &source) in (0..).zip(values) {
                let (place, mut datum) = (target.place.at(index * size), datum(source));
                datum.spoiled |= is_lost_item;
                // SAFETY: a target covers every element of the access.
                unsafe {
                    if place.read(size) != datum {
                        place.write(size, datum);
                        effect = Effect::Write;
                        changed |= 1 << target.lane;
                    }
                }
                if datum.spoiled {
                    spoiled = true;
                    spoilage.extend(spoilage_of(target, &addresses));
                }
            }
            Some((effect, 0..access.size()))
        })?;
        let is_local = |lane: usize| window::space(addresses[lane]) == Space::Local;
        self.activity.changed_stack |= lanes(changed).next().is_some_and(is_local);
        self.activity.changed |= !self.activity.changed && !lanes(changed).all(is_local);
        if self.launch.kernel.has_barrier && self.launch.checked && !is_local(self.first_lane()) {
            lanes(active).for_each(|lane| self.warp.last_store[lane] = Some(self.path.pc));
        }
        match origin {
            Some(origin) if spoiled => self.note_spoilage(spoilage, access, origin),
            _ => Ok(()),
        }
    }

    pub fn atomic(&mut self, atomic: &Atomic) -> Outcome {
        let access = &atomic.access;
        let addresses = self.addresses(access)?;
        self.before_write(access, &addresses);
        let (active, program, pc, size) =
            (self.active, self.program, self.path.pc, access.ty.size());
        let operands = atomic.elements.iter().flat_map(|(_, operands)| *operands);
        let origin = self.registers().origin(operands, active).unwrap_or(pc);
        let (mut changed, mut outside, mut spoilage) = (false, false, Vec::new());
        let (mut locator, registers) = self.locator(access, Intent::Atomic);
        locator.visit(&addresses, active, |target| {
            let _turn = (access.size() > 8).then(|| lock(&WIDE_ATOMICS));
            let operands = |index: usize| {
                atomic.elements[index]
                    .1
                    .map(|source| truncated(registers.get(program, source, target.lane), size))
            };
            let place = |index: usize| target.place.at(index as u64 * size);
            let count = atomic.elements.len();
            // SAFETY: a target covers every element of the access.
            let differs =
                |index| unsafe { place(index).read(size) }.value != operands(index)[0].value;
            let refused = count > 1
                && matches!(atomic.update, Update::CompareExchange)
                && (0..count).any(differs);
            let (mut olds, mut difference) = ([Datum::default(); 32], 0);
            for (index, old) in olds[..count].iter_mut().enumerate() {
                let change = |old| {
                    if refused {
                        old
                    } else {
                        updated(
                            atomic.update,
                            old,
                            operands(index),
                            target.allocation.is_some(),
                        )
                    }
                };
                // SAFETY: as above.
                let (before, after) = unsafe { modify(place(index), size, change) };
                difference |= before.value ^ after.value | before.undefined ^ after.undefined;
                spoilage.extend(spoilage_of(target, &addresses).filter(|_| after.spoiled));
                *old = before;
            }
            for ((result, _), old) in atomic.elements.iter().zip(olds) {
                registers.set(*result, target.lane, old, pc);
            }
            changed |= difference != 0;
            outside |= target
                .allocation
                .is_some_and(|allocation| allocation.kind.host_can_reach());
            match difference {
                0 => (!access.speculative).then_some((Effect::Read, 0..access.size())),
                // The other bytes of the word may be a neighbour's.
                _ if access.speculative && size == 4 => Some((
                    Effect::Write,
                    u64::from(difference.trailing_zeros() / 8)
                        ..u64::from(difference.ilog2() / 8 + 1),
                )),
                _ => Some((Effect::Write, 0..access.size())),
            }
        })?;
        self.activity.changed |= changed;
        self.activity.looked_outside |= outside;
        self.after_read(access, &addresses, outside);
        if spoilage.is_empty() {
            Ok(())
        } else {
            self.note_spoilage(spoilage, access, origin)
        }
    }

    fn before_write(&mut self, access: &Access, addresses: &Lanes) {
        if access.scope == Scope::Weak {
            return;
        }
        if access.release {
            self.fence(access.scope, FenceKind::Release);
        }
        if self.launch.checked {
            lanes(self.active)
                .for_each(|lane| self.grid.order.send(&self.warp.knowledge, addresses[lane]));
        }
        fence(Ordering::Release);
    }

    fn after_read(&mut self, access: &Access, addresses: &Lanes, from_host: bool) {
        if access.scope == Scope::Weak {
            return;
        }
        fence(Ordering::Acquire);
        self.activity.polled = true;
        self.fuel = self.fuel.saturating_sub(POLL_FUEL).max(0);
        if self.launch.checked {
            lanes(self.active).for_each(|lane| {
                self.grid
                    .order
                    .receive(&mut self.warp.knowledge, addresses[lane])
            });
            if from_host {
                self.grid.order.receive_from_host(&mut self.warp.knowledge);
            }
        }
        if access.acquire {
            self.fence(access.scope, FenceKind::Acquire);
        }
    }

    /// A spoiled value is a mistake once the host gets it. Where that cannot be seen, it is one already.
    #[cold]
    fn note_spoilage(&mut self, spoilage: Vec<Spoilage>, access: &Access, origin: Pc) -> Outcome {
        self.block.spoiled_origin = Some(origin);
        for (lane, allocation, offset) in spoilage {
            let fault = || Fault::uninitialised(lane, "is stored as a result", origin);
            if allocation.place().record.is_null() {
                return Err(fault());
            }
            allocation.suspect(
                (self.launch.id, self.path.pc),
                offset..offset + access.size(),
                || self.report(&fault()).text,
            );
        }
        Ok(())
    }
}

#[inline]
fn spoilage_of(target: Target<'_>, addresses: &Lanes) -> Option<Spoilage> {
    target.allocation.map(|allocation| {
        (
            target.lane,
            allocation.clone(),
            addresses[target.lane] - allocation.base,
        )
    })
}

/// Whether a store to global memory writes a whole number or array item, which cannot be padding.
fn is_whole_item(access: &Access, addresses: &Lanes, active: u32, target: Target<'_>) -> bool {
    let Some(allocation) = target
        .allocation
        .filter(|allocation| allocation.kind != Kind::Heap)
    else {
        return false;
    };
    let is_adjacent = |other: usize| {
        other < WARP
            && active >> other & 1 == 1
            && addresses[other].abs_diff(addresses[target.lane]) == access.size()
    };
    access.ty.is_float()
        || allocation.size == access.size()
        || is_adjacent(target.lane + 1)
        || is_adjacent(target.lane.wrapping_sub(1))
}

fn updated(update: Update, old: Datum, [first, second]: [Datum; 2], is_global: bool) -> Datum {
    match update {
        Update::Exchange => first,
        Update::CompareExchange if old.value == first.value => second,
        Update::CompareExchange => old,
        Update::Apply(formula, mode, flow) => {
            let (count, bits) = (mode.ty.count, mode.ty.bits);
            let mode = Mode {
                ty: mode.ty.element(),
                to: mode.to.element(),
                flush: mode.flush && is_global,
                ..mode
            };
            (0..count)
                .map(|index| index * bits)
                .fold(Datum::default(), |whole, shift| {
                    let part = |datum: Datum| Datum {
                        value: datum.value >> shift,
                        undefined: datum.undefined >> shift,
                        ..datum
                    };
                    let new = truncated(
                        undefined::apply(
                            formula,
                            mode,
                            flow,
                            [part(old), part(first), Datum::default()],
                            [bits; 3],
                        ),
                        mode.ty.size(),
                    );
                    Datum {
                        value: whole.value | new.value << shift,
                        undefined: whole.undefined | new.undefined << shift,
                        spoiled: whole.spoiled || new.spoiled,
                    }
                })
        }
    }
}

/// Applies `change` as one step, and gives the values before and after. `place` must be as [`Place::read`] needs.
unsafe fn modify(place: Place, size: u64, change: impl Fn(Datum) -> Datum) -> (Datum, Datum) {
    loop {
        // SAFETY: the caller's promise.
        let old = unsafe { place.read(size) };
        let new = change(old);
        // SAFETY: as above.
        if new == old || unsafe { place.replace(size, old.value, new) } {
            return (old, new);
        }
    }
}
