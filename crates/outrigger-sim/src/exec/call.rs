//! Calls, returns and the stack pointer.

use super::fault::{Fault, Outcome};
use super::stack::Stack;
use super::step::{Step, groups};
use super::warp::Path;
use crate::card;
use crate::memory::Datum;
use crate::program::Body;
use crate::program::op::{Call, Input, Op, Register, Slot, lanes};
use crate::status::Status;

/// Gaps and parameters make a simulated stack longer than a card's. This keeps it within the local window.
const MAX_TOP: u32 = 1 << 28;

impl Step<'_> {
    pub fn call(&mut self, call: &Call) -> Outcome {
        let targets = *self.defined(call.target, 64, "which function is called")?;
        let after = self.split();
        for (address, mask) in groups(after.mask, |lane| targets[lane]) {
            let lane = mask.trailing_zeros() as usize;
            let found = self
                .program
                .function_at(address)
                .map(|index| (index, &self.program.functions[index]));
            let Some((index, function)) = found.filter(|(_, function)| {
                !function.is_kernel && !matches!(function.body, Body::Missing)
            }) else {
                return Err(Fault::new(
                    Status::INVALID_PC,
                    lane,
                    format!("call to {address:#x}, which is no device function of this module"),
                ));
            };
            let expected = match function.body {
                Body::Builtin(builtin) => super::builtin::parameter_count(builtin),
                _ => function.parameters.len(),
            };
            if call.arguments.len() != expected {
                let text = format!(
                    "call to `{}` with {} arguments, but it takes {expected}",
                    function.name,
                    call.arguments.len()
                );
                return Err(Fault::new(Status::LAUNCH_FAILED, lane, text));
            }
            if let Body::Builtin(builtin) = function.body {
                lanes(mask).try_for_each(|lane| self.builtin(builtin, call, lane))?;
                self.warp.ready.push(Path { mask, ..after });
                continue;
            }
            lanes(mask).try_for_each(|lane| self.reserve(lane, function.stack_cost().into()))?;
            let path = self
                .warp
                .enter(self.launch, index, mask, Some((after.frame, self.path.pc)));
            self.pass(
                mask,
                (after.frame, &call.arguments),
                (path.frame, &function.parameters),
            );
            self.warp.ready.push(path);
        }
        Ok(())
    }

    fn reserve(&self, lane: usize, bytes: u64) -> Outcome {
        let (stack, limit) = (&self.warp.stacks[lane], self.launch.stack_limit);
        let room = (limit + self.launch.kernel.known_stack).min(card::MAX_LOCAL.into());
        if stack.used().saturating_add(bytes) <= room && stack.top() < MAX_TOP {
            return Ok(());
        }
        let depth = self.warp.frames[self.path.frame].depth;
        let text = format!(
            "stack overflow, {depth} calls deep: the limit is {limit} bytes; raise it with cuCtxSetLimit(CU_LIMIT_STACK_SIZE)"
        );
        Err(Fault::new(Status::HARDWARE_STACK_ERROR, lane, text))
    }

    /// Copies slots from one frame to another.
    fn pass(
        &mut self,
        mask: u32,
        (source, from): (usize, &[Slot]),
        (target, to): (usize, &[Slot]),
    ) {
        let (source, target) = (self.warp.frames[source].base, self.warp.frames[target].base);
        for lane in lanes(mask) {
            for (from, to) in from.iter().zip(to) {
                self.warp.stacks[lane].copy(
                    source + from.offset,
                    target + to.offset,
                    from.size.min(to.size),
                );
            }
        }
    }

    pub fn return_to_caller(&mut self) {
        let Path {
            mask,
            frame: callee,
            ..
        } = self.split();
        let Some((frame, pc)) = self.warp.leave(callee, mask) else {
            unreachable!("a kernel ends with an exit")
        };
        let Op::Call(call) = &self.program.code[pc as usize].op else {
            unreachable!("a frame starts at a call")
        };
        let (function, base) = (
            &self.program.functions[self.warp.frames[callee].function],
            self.warp.frames[callee].base,
        );
        if self.warp.frames[callee].last_poll.is_some() {
            self.warp.frames[frame].last_poll = Some(pc);
        }
        self.pass(mask, (callee, &function.results), (frame, &call.results));
        lanes(mask).for_each(|lane| self.warp.stacks[lane].pop_from(base));
        self.warp.ready.push(Path {
            mask,
            frame,
            pc: pc + 1,
        });
    }

    pub fn exit(&mut self) {
        let Path {
            mask, mut frame, ..
        } = self.split();
        while let Some((caller, _)) = self.warp.leave(frame, mask) {
            frame = caller;
        }
        self.warp.live &= !mask;
        self.activity.changed = true;
        self.warp.complete_collectives();
    }

    pub fn allocate(&mut self, result: Register, size: Input, align: u32) -> Outcome {
        let sizes = *self.defined(size, 64, "the size of an alloca")?;
        for lane in lanes(self.active) {
            self.reserve(lane, sizes[lane])?;
            let stack = &mut self.warp.stacks[lane];
            let (start, size) = (stack.top().next_multiple_of(align), sizes[lane] as u32);
            stack.push(
                start,
                size,
                size.max(1).next_multiple_of(8),
                self.launch.checks,
            );
            self.registers_mut()
                .set(result, lane, Datum::defined(start.into()), 0);
        }
        Ok(())
    }

    pub fn save_stack(&mut self, result: Register) {
        let active = self.active;
        let pointers = self.warp.stacks.each_ref().map(Stack::pointer);
        self.registers_mut().fill(result, active, &pointers);
    }

    pub fn restore_stack(&mut self, address: Input) -> Outcome {
        let addresses = *self.defined(address, 32, "the stack pointer")?;
        let frame = &self.warp.frames[self.path.frame];
        let function = &self.program.functions[frame.function];
        // A kernel without locals has no frame.
        let frame_end = function
            .parameter_area
            .filter(|_| !function.is_kernel || function.frame_align != 0)
            .map_or(0, |area| frame.base + area.offset + area.size);
        for lane in lanes(self.active) {
            if !self.warp.stacks[lane].restore((addresses[lane] as u32).into(), frame_end) {
                return Err(Fault::new(
                    Status::HARDWARE_STACK_ERROR,
                    lane,
                    "stackrestore to an address that this call did not save".into(),
                ));
            }
        }
        Ok(())
    }
}
