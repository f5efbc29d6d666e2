//! The functions that the driver supplies to kernels.

use super::fault::{Fault, Outcome, describe_thread};
use super::locate::Intent;
use super::printf::{self, Arguments};
use super::step::Step;
use crate::check::history::Effect;
use crate::lock;
use crate::memory::{self, Datum, Kind, window};
use crate::program::Builtin;
use crate::program::op::{Access, Call, Slot, WARP};
use crate::ptx::types::{Space, Type};
use crate::status::Status;

/// As on a card, output beyond this drops the oldest, unless the host waits in between.
const MAX_OUTPUT: usize = 256 << 20;

pub fn parameter_count(builtin: Builtin) -> usize {
    match builtin {
        Builtin::Printf | Builtin::SetConditional => 2,
        Builtin::Malloc | Builtin::Free => 1,
        Builtin::AssertFail => 5,
    }
}

fn heap_cost(size: u64) -> u64 {
    size.clamp(1, u64::MAX / 2).next_multiple_of(16)
}

fn set_condition(handle: u64, value: u64, lane: usize) -> Outcome {
    let condition = memory::find(handle).filter(|found| found.kind == Kind::Condition);
    let Some(condition) = condition else {
        let text =
            format!("cudaGraphSetConditional got {handle:#x}, which is no handle of a condition");
        return Err(Fault::new(Status::LAUNCH_FAILED, lane, text));
    };
    condition.write(0, &(value as u32).to_le_bytes());
    Ok(())
}

/// One lane's view of memory, in which every read must be valid and initialised.
struct Reader<'r, 'a> {
    step: &'r mut Step<'a>,
    lane: usize,
}

impl Arguments for Reader<'_, '_> {
    fn read(&mut self, address: u64, size: u64) -> Outcome<u64> {
        let access = Access {
            space: Space::Generic,
            ..Access::of_slot(
                Slot { offset: 0, size: 0 },
                Type {
                    bits: 8 * size as u8,
                    ..Type::B64
                },
            )
        };
        let mut datum = Datum::default();
        self.step.locator(&access, Intent::Read).0.visit(
            &[address; WARP],
            1 << self.lane,
            &mut |run| {
                // SAFETY: a run covers the access.
                datum = unsafe { run.places[self.lane].read(size) };
                [Some((Effect::Read, [0, size as u8])); WARP]
            },
        )?;
        if datum.undefined != 0 {
            let origin = self
                .step
                .block
                .spoiled_origin
                .filter(|_| datum.spoiled)
                .unwrap_or(self.step.path.pc);
            return Err(Fault::uninitialised(
                self.lane,
                "is passed to printf, malloc, free or assert",
                origin,
            ));
        }
        Ok(datum.value)
    }
}

impl Step<'_> {
    pub fn builtin(&mut self, builtin: Builtin, call: &Call, lane: usize) -> Outcome {
        self.activity.changed = true;
        let base = u64::from(self.warp.frames[self.path.frame].base);
        let width = |slot: &Slot| 1 << slot.size.clamp(1, 8).ilog2();
        let mut reader = Reader { step: self, lane };
        let arguments = call
            .arguments
            .iter()
            .map(|slot| reader.read(window::LOCAL + base + u64::from(slot.offset), width(slot)));
        let arguments = arguments.collect::<Outcome<Vec<_>>>()?;
        let result = match builtin {
            Builtin::Printf if arguments[0] == 0 => u64::MAX,
            Builtin::Printf => {
                let (text, count) = printf::format(&mut reader, arguments[0], arguments[1])?;
                let mut output = lock(&self.launch.surroundings.output);
                if output.len() > MAX_OUTPUT {
                    output.drain(..MAX_OUTPUT / 2);
                }
                output.extend(text);
                count
            }
            Builtin::Malloc => self.malloc(arguments[0]).unwrap_or(0),
            Builtin::Free => return self.free(arguments[0], lane),
            Builtin::SetConditional => return set_condition(arguments[0], arguments[1], lane),
            Builtin::AssertFail => {
                let mut text = |index: usize| {
                    reader
                        .string(arguments[index], usize::MAX)
                        .map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
                };
                let headline = format!(
                    "assertion `{}` failed at {}:{}, in {}",
                    text(0)?,
                    text(1)?,
                    arguments[2] as u32,
                    text(3)?
                );
                return Err(Fault::new(Status::ASSERT, lane, headline));
            }
        };
        if let Some(slot) = call.results.first()
            && u64::from(slot.offset).is_multiple_of(width(slot))
            && let Some(place) =
                self.warp.stacks[lane].place(base + u64::from(slot.offset), width(slot))
        {
            // SAFETY: the stack checked the bounds, and the frame's base is aligned.
            unsafe { place.write(width(slot), Datum::defined(result)) };
        }
        Ok(())
    }

    fn malloc(&self, size: u64) -> Option<u64> {
        let mut heap = lock(&self.launch.surroundings.heap);
        if heap.used + heap_cost(size) > heap.limit {
            return None;
        }
        let allocation = memory::allocate(Kind::Heap, size, None, self.launch.checks)?;
        heap.used += heap_cost(size);
        let base = allocation.base;
        heap.live.insert(base, allocation);
        Some(base)
    }

    fn free(&self, address: u64, lane: usize) -> Outcome {
        let mut heap = lock(&self.launch.surroundings.heap);
        let Some(allocation) = heap.live.remove(&address) else {
            let (mistake, position) = match memory::find(address) {
                _ if address == 0 => return Ok(()),
                Some(allocation) => (
                    "invalid",
                    format!("is {} bytes into {allocation}", address - allocation.base),
                ),
                None => memory::diagnose(address),
            };
            let mistake = if mistake.starts_with("use after free") {
                "double"
            } else {
                "invalid"
            };
            return Err(Fault::new(
                Status::LAUNCH_FAILED,
                lane,
                format!("{mistake} free: address {address:#x} {position}"),
            ));
        };
        heap.used -= heap_cost(allocation.size);
        lock(&self.grid.histories).remove(&(allocation.base, allocation.size));
        let thread = describe_thread(self.launch, self.block.index, self.warp.thread(lane));
        memory::release(
            &allocation,
            format!(
                "{thread} called free at {}",
                self.program.describe(self.path.pc)
            ),
        );
        Ok(())
    }
}
