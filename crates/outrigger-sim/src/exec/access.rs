//! Loads, stores and atomics.

use std::sync::atomic::{Ordering, fence};
use std::sync::{Arc, Mutex};

use super::fault::{Fault, Outcome};
use super::locate::{Intent, Run};
use super::step::Step;
use crate::check::history::Effect;
use crate::check::undefined;
use crate::lock;
use crate::memory::{Allocation, Cursor, Datum, Kind, window};
use crate::program::op::{
    Access, Atomic, FenceKind, Input, Lanes, Mode, Pc, Register, Scope, Update, WARP, lanes,
};
use crate::ptx::types::{Space, Type, low_bits};

/// Of an atomic: 16 bytes of halves.
const MAX_ELEMENTS: usize = 8;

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
        self.count_access(access, &addresses, Intent::Read);
        let (active, pc, size) = (self.active, self.path.pc, access.ty.size());
        let spoiled_origin = self.block.spoiled_origin.unwrap_or(pc);
        let touch = (!access.speculative).then_some((Effect::Read, [0, access.size() as u8]));
        let gather = [gather::<1>, gather::<2>, gather::<4>, gather::<8>][size.ilog2() as usize];
        let mut outside = false;
        let (mut locator, registers) = self.locator(access, Intent::Read);
        locator.visit(&addresses, active, &mut |run| {
            for (offset, &result) in (0..).step_by(size as usize).zip(results) {
                // SAFETY: a run covers every element of the access.
                let doubtful = unsafe {
                    gather(
                        run,
                        offset,
                        access.ty,
                        registers.overwrite(result, run.mask),
                    )
                };
                for lane in lanes(doubtful) {
                    // SAFETY: as above.
                    let datum = unsafe { run.places[lane].at(offset).read(size) };
                    let origin = if datum.spoiled { spoiled_origin } else { pc };
                    registers.set(result, lane, extended(datum, access.ty), origin);
                }
            }
            outside |= run.host_can_reach();
            [touch; WARP]
        })?;
        self.activity.looked_outside |= outside;
        self.block.has_polled |= self.is_flag(access, &addresses);
        self.after_read(access, &addresses, outside);
        Ok(())
    }

    pub fn store(&mut self, access: &Access, values: &[Input]) -> Outcome {
        let addresses = self.addresses(access)?;
        self.before_write(access, &addresses);
        self.count_access(access, &addresses, Intent::Write);
        if self.is_flag(access, &addresses) {
            self.grid
                .handovers
                .raise(self.block.index as u32, &self.warp.knowledge);
        }
        let (active, program, size) = (self.active, self.program, access.ty.size());
        let origin = self.registers().origin(values.iter().copied(), active);
        let (mut changed, mut spoiled, mut spoilage) = (0, false, Vec::new());
        let (mut locator, registers) = self.locator(access, Intent::Write);
        let scatter =
            [scatter::<1>, scatter::<2>, scatter::<4>, scatter::<8>][size.ilog2() as usize];
        locator.visit(&addresses, active, &mut |run| {
            let elements = (0..).step_by(size as usize).zip(values);
            if origin.is_none() {
                for (offset, &source) in elements.clone() {
                    // SAFETY: a run covers every element of the access.
                    changed |= unsafe { scatter(run, offset, registers.read(program, source)) };
                }
            }
            for lane in lanes(if origin.is_none() { 0 } else { run.mask }) {
                let datum = |source| truncated(registers.get(program, source, lane), size);
                let is_lost_item = values
                    .iter()
                    .all(|&source| datum(source).undefined == low_bits(8 * size))
                    && is_whole_item(access, &addresses, active, run, lane);
                for (offset, &source) in elements.clone() {
                    let mut datum = datum(source);
                    datum.spoiled |= is_lost_item;
                    // SAFETY: as above.
                    changed |=
                        u32::from(unsafe { overwrite(run.places[lane].at(offset), size, datum) })
                            << lane;
                    if datum.spoiled {
                        spoiled = true;
                        spoilage.extend(spoilage_of(run, lane, &addresses));
                    }
                }
            }
            let effect = |lane| {
                if changed >> lane & 1 == 1 {
                    Effect::Write
                } else {
                    Effect::Rewrite
                }
            };
            std::array::from_fn(|lane| Some((effect(lane), [0, access.size() as u8])))
        })?;
        let is_local = |lane: usize| window::space(addresses[lane]) == Space::Local;
        self.activity.changed_stack |= lanes(changed).next().is_some_and(is_local);
        self.activity.changed |= !self.activity.changed && !lanes(changed).all(is_local);
        if self.launch.kernel.has_barrier
            && self.launch.checks.are_on()
            && !is_local(self.first_lane())
        {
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
        self.count_access(access, &addresses, Intent::Atomic);
        // Blocks cannot meet in shared memory, though its addresses are the same in each.
        let is_global = window::space(addresses[self.first_lane()]) == Space::Global;
        if self.warp.party.has_stored_data && is_global {
            let (block, address) = (self.block.index as u32, addresses[self.first_lane()]);
            self.grid.signals.send(block, self.warp.index, address);
        }
        let (active, program, pc, size) =
            (self.active, self.program, self.path.pc, access.ty.size());
        let operands = atomic.elements.iter().flat_map(|(_, operands)| *operands);
        let origin = self.registers().origin(operands, active).unwrap_or(pc);
        let (mut changed, mut outside, mut spoilage) = (false, false, Vec::new());
        let (mut locator, registers) = self.locator(access, Intent::Atomic);
        let mut serve = |run: &Run<'_>, lane: usize| {
            let mut difference = 0;
            let mut change = |index: usize, operands: Option<[Datum; 2]>| {
                let place = run.places[lane].at(index as u64 * size);
                let is_global = run.allocation.is_some();
                let new = |old| {
                    operands.map_or(old, |operands| {
                        updated(atomic.update, old, operands, is_global)
                    })
                };
                // SAFETY: a run covers every element of the access.
                let (before, after) = unsafe { modify(place, size, new) };
                difference |= before.value ^ after.value | before.undefined ^ after.undefined;
                if after.spoiled {
                    spoilage.extend(spoilage_of(run, lane, &addresses));
                }
                before
            };
            let operands = |index: usize| {
                let [first, second] = atomic.elements[index].1;
                let get = |source| truncated(registers.get(program, source, lane), size);
                [get(first), get(second)]
            };
            if let [(result, _)] = *atomic.elements {
                let old = change(0, Some(operands(0)));
                registers.set(result, lane, old, pc);
            } else {
                let _turn = (access.size() > 8).then(|| lock(&WIDE_ATOMICS));
                let (count, mut olds) = (atomic.elements.len(), [Datum::default(); MAX_ELEMENTS]);
                let differs = |index: usize| {
                    // SAFETY: as above.
                    unsafe { run.places[lane].at(index as u64 * size).read(size) }.value
                        != operands(index)[0].value
                };
                let refused =
                    matches!(atomic.update, Update::CompareExchange) && (0..count).any(differs);
                for (index, old) in olds[..count].iter_mut().enumerate() {
                    *old = change(index, (!refused).then(|| operands(index)));
                }
                for ((result, _), old) in atomic.elements.iter().zip(olds) {
                    registers.set(*result, lane, old, pc);
                }
            }
            changed |= difference != 0;
            outside |= run.host_can_reach();
            match difference {
                0 => (!access.speculative).then_some((Effect::Read, [0, access.size() as u8])),
                // The other bytes of the word may be a neighbour's.
                _ if access.speculative && size == 4 => Some((
                    Effect::Write,
                    [
                        difference.trailing_zeros() as u8 / 8,
                        difference.ilog2() as u8 / 8 + 1,
                    ],
                )),
                _ => Some((Effect::Write, [0, access.size() as u8])),
            }
        };
        locator.visit(&addresses, active, &mut |run| {
            let mut touches = [None; WARP];
            lanes(run.mask).for_each(|lane| touches[lane] = serve(run, lane));
            touches
        })?;
        self.activity.changed |= changed;
        self.activity.looked_outside |= outside;
        self.after_read(access, &addresses, outside);
        if atomic.is_consulted && is_global {
            self.warp.party.heard = Some((addresses[self.first_lane()], self.grid.signals.now()));
        }
        if spoilage.is_empty() {
            Ok(())
        } else {
            self.note_spoilage(spoilage, access, origin)
        }
    }

    /// Whether a load or a store is one by which blocks may signal to each other, in a run that checks that.
    #[inline]
    fn is_flag(&self, access: &Access, addresses: &Lanes) -> bool {
        access.scope == Scope::Device
            && self.launch.checks.are_on()
            && window::space(addresses[self.first_lane()]) == Space::Global
    }

    fn before_write(&mut self, access: &Access, addresses: &Lanes) {
        if access.scope == Scope::Weak {
            return;
        }
        if access.release {
            self.fence(access.scope, FenceKind::Release);
        }
        if self.launch.checks.are_on() {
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
        self.poll(1);
        if self.launch.checks.are_on() && self.grid.order.has_begun() {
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

/// Reads the element at `offset` for each lane of a run. Gives the lanes where it is not wholly initialised.
/// The access must have such an element, of `SIZE` bytes.
unsafe fn gather<const SIZE: u64>(run: &Run<'_>, offset: u64, ty: Type, values: &mut Lanes) -> u32 {
    let (mut doubtful, ty) = (
        0,
        Type {
            bits: 8 * SIZE as u8,
            ..ty
        },
    );
    for lane in lanes(run.mask) {
        // SAFETY: the caller's promise.
        let datum = unsafe { run.places[lane].at(offset).read(SIZE) };
        values[lane] = ty.extend(datum.value);
        if datum.undefined != 0 {
            doubtful |= 1 << lane;
        }
    }
    doubtful
}

/// The opposite of [`gather`], for initialised values. Gives the lanes that changed anything.
unsafe fn scatter<const SIZE: u64>(run: &Run<'_>, offset: u64, values: &Lanes) -> u32 {
    lanes(run.mask).fold(0, |changed, lane| {
        let datum = Datum::defined(values[lane] & low_bits(8 * SIZE));
        // SAFETY: the caller's promise.
        changed | u32::from(unsafe { overwrite(run.places[lane].at(offset), SIZE, datum) }) << lane
    })
}

/// Tells whether that changed anything. `place` must be as [`Cursor::read`] needs.
#[inline(always)]
unsafe fn overwrite(place: Cursor, size: u64, datum: Datum) -> bool {
    // SAFETY: the caller's promise.
    unsafe {
        let changes = place.read(size) != datum;
        if changes {
            place.write(size, datum);
        }
        changes
    }
}

fn spoilage_of(run: &Run<'_>, lane: usize, addresses: &Lanes) -> Option<Spoilage> {
    run.allocation
        .map(|allocation| (lane, allocation.clone(), addresses[lane] - allocation.base))
}

/// Whether a store to global memory writes a whole number or array item, which cannot be padding.
fn is_whole_item(
    access: &Access,
    addresses: &Lanes,
    active: u32,
    run: &Run<'_>,
    lane: usize,
) -> bool {
    let Some(allocation) = run
        .allocation
        .filter(|allocation| allocation.kind != Kind::Heap)
    else {
        return false;
    };
    let is_adjacent = |other: usize| {
        other < WARP
            && active >> other & 1 == 1
            && addresses[other].abs_diff(addresses[lane]) == access.size()
    };
    access.ty.is_float()
        || allocation.size == access.size()
        || is_adjacent(lane + 1)
        || is_adjacent(lane.wrapping_sub(1))
}

#[inline]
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
            if count == 1 && old.undefined | first.undefined == 0 {
                return truncated(
                    Datum::defined(formula(old.value, first.value, 0, mode)),
                    mode.ty.size(),
                );
            }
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

/// Applies `change` as one step, and gives the values before and after. `place` must be as [`Cursor::read`] needs.
unsafe fn modify(place: Cursor, size: u64, change: impl Fn(Datum) -> Datum) -> (Datum, Datum) {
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
