//! The loop that runs one warp for one turn.

use std::sync::LazyLock;
use std::sync::atomic::{Ordering, fence};
use std::time::Instant;

use super::Launch;
use super::block::Common;
use super::cache::Cache;
use super::fault::{Fault, Outcome};
use super::grid::Grid;
use super::registers::{Registers, truths};
use super::warp::{Activity, Path, Progress, Warp};
use crate::card;
use crate::memory::{Cursor, Datum};
use crate::program::Program;
use crate::program::op::{FenceKind, Guard, Input, Lanes, Op, Pc, Scope, Special, WARP, lanes};
use crate::ptx::types::{Type, low_bits};
use crate::status::{Failure, Status};

/// How many times a warp may go round a loop in one turn.
const FUEL: i32 = 256;
/// How many times a loop may poll in one turn, so that a spinning warp soon gives way.
const PATIENCE: u32 = 16;

static EPOCH: LazyLock<Instant> = LazyLock::new(Instant::now);

pub struct Step<'a> {
    pub grid: &'a Grid<'a>,
    pub launch: &'a Launch,
    pub program: &'a Program,
    pub block: &'a mut Common,
    pub warp: &'a mut Warp,
    pub cache: &'a mut Cache,
    pub path: Path,
    /// The lanes of the path whose guard holds.
    pub active: u32,
    pub activity: Activity,
    pub fuel: i32,
}

/// Why a path stopped running.
enum Stop {
    /// It has split, ended or caught up, so another may be next.
    Reschedule,
    AtBarrier,
    OutOfFuel(Path),
}

impl<'a> Step<'a> {
    pub fn take_turn(
        grid: &'a Grid<'a>,
        block: &'a mut Common,
        warp: &'a mut Warp,
        cache: &'a mut Cache,
    ) -> Result<Progress, Failure> {
        let (launch, program) = (grid.launch, &*grid.launch.kernel.program);
        let mut step = Step {
            grid,
            launch,
            program,
            block,
            warp,
            cache,
            path: Path::default(),
            active: 0,
            activity: Activity::default(),
            fuel: FUEL,
        };
        let mut looping = None;
        while let Some((path, next)) = step.warp.pick() {
            step.path = path;
            let stop = match step.cache.meter {
                None => step.run_path::<false>(next),
                Some(_) => step.run_path::<true>(next),
            };
            match stop.map_err(|fault| step.report(&fault))? {
                Stop::Reschedule => continue,
                Stop::AtBarrier => {}
                Stop::OutOfFuel(path) => looping = Some(path),
            }
            break;
        }
        step.cache.has_polled |= step.activity.polled;
        Ok(step.warp.end_turn(program, step.activity, looping))
    }

    /// Runs the current path until it stops, or reaches `next`, where another waits.
    fn run_path<const COUNTS: bool>(&mut self, next: Pc) -> Outcome<Stop> {
        let (program, mut scratch) = (self.program, [0; WARP]);
        while self.path.pc < next {
            let instruction = &program.code[self.path.pc as usize];
            if COUNTS {
                self.count_instruction();
            }
            self.active = match instruction.guard {
                None => self.path.mask,
                Some(guard) => self.guarded(guard)?,
            };
            let active = self.active;
            match &instruction.op {
                _ if active == 0 => {}
                Op::Compute(compute) => {
                    self.registers_mut()
                        .compute(program, compute, active, &mut scratch)
                }
                &Op::Special(result, special) => {
                    let values = self.special(special);
                    self.registers_mut().fill(result, active, &values);
                }
                &Op::Parameter(result, offset, ty) => {
                    let value = self.parameter(offset, ty);
                    self.registers_mut().fill(result, active, &[value; WARP]);
                }
                Op::Load(access, results) => self.load(access, results)?,
                Op::Store(access, values) => self.store(access, values)?,
                Op::Atomic(atomic) => self.atomic(atomic)?,
                &Op::Fence(scope, kind) => self.fence(scope, kind),
                &Op::Jump(target) => {
                    let out_of_fuel = target <= self.path.pc && self.go_round(target);
                    if active == self.path.mask && !out_of_fuel {
                        self.path.pc = target;
                        continue;
                    }
                    let taken = Path {
                        pc: target,
                        ..self.split()
                    };
                    if out_of_fuel {
                        return Ok(Stop::OutOfFuel(taken));
                    }
                    self.warp.ready.push(taken);
                    return Ok(Stop::Reschedule);
                }
                Op::Switch(index, targets) => return self.switch(*index, targets),
                Op::Call(call) => return self.call(call).map(|()| Stop::Reschedule),
                Op::Return => {
                    self.return_to_caller();
                    return Ok(Stop::Reschedule);
                }
                Op::Exit => {
                    self.exit();
                    return Ok(Stop::Reschedule);
                }
                Op::Trap => {
                    return Err(Fault::new(
                        Status::LAUNCH_FAILED,
                        self.first_lane(),
                        "the kernel trapped".into(),
                    ));
                }
                Op::Sleep => self.poll(PATIENCE),
                Op::Barrier(barrier) => return self.barrier(barrier).map(|()| Stop::AtBarrier),
                &Op::Collective(collective, sources) => {
                    return self
                        .collective(collective, sources)
                        .map(|()| Stop::Reschedule);
                }
                Op::Matrix(matrix) => self.matrix(matrix)?,
                &Op::Collected(results) => self.collected(results),
                &Op::Allocate(result, size, align) => self.allocate(result, size, align)?,
                &Op::StackSave(result) => self.save_stack(result),
                &Op::StackRestore(address) => self.restore_stack(address)?,
                Op::Unsupported(feature) => {
                    return Err(Fault::new(
                        Status::NOT_SUPPORTED,
                        self.first_lane(),
                        format!("the simulator does not run {feature}; test this kernel on a card"),
                    ));
                }
            }
            self.path.pc += 1;
        }
        self.warp.ready.push(self.path);
        Ok(Stop::Reschedule)
    }

    /// Counts a jump back to `target`, and tells whether it ends the turn.
    #[inline]
    fn go_round(&mut self, target: Pc) -> bool {
        self.fuel -= 1;
        (self.fuel <= 0 || self.warp.polls >= PATIENCE) && self.gives_way(target)
    }

    /// Polling ends a turn only in the loop that polls. One that follows it, or lies in it, is no spin.
    #[inline(never)]
    fn gives_way(&mut self, target: Pc) -> bool {
        let last_poll = self.warp.frames[self.path.frame].last_poll;
        self.activity.spins = last_poll.is_some_and(|pc| (target..self.path.pc).contains(&pc));
        if self.activity.spins {
            self.warp.polls = 0;
        }
        self.activity.spins || self.fuel <= 0
    }

    /// Notes that the path has slept, or has read what others may change.
    pub fn poll(&mut self, cost: u32) {
        self.activity.polled = true;
        self.warp.polls = self.warp.polls.saturating_add(cost);
        self.warp.frames[self.path.frame].last_poll = Some(self.path.pc);
    }

    #[inline]
    pub fn registers(&self) -> &Registers {
        &self.warp.frames[self.path.frame].registers
    }

    #[inline]
    pub fn registers_mut(&mut self) -> &mut Registers {
        &mut self.warp.frames[self.path.frame].registers
    }

    pub fn first_lane(&self) -> usize {
        self.active.trailing_zeros() as usize
    }

    /// Sends the lanes whose guard failed on to the next op, and gives the path of the others, also at the next op.
    pub fn split(&mut self) -> Path {
        let next = Path {
            pc: self.path.pc + 1,
            ..self.path
        };
        if self.active != next.mask {
            self.warp.ready.push(Path {
                mask: next.mask & !self.active,
                ..next
            });
        }
        Path {
            mask: self.active,
            ..next
        }
    }

    /// A source's values, whose lowest `bits` bits must be initialised in the active lanes, as they decide `what`.
    #[inline]
    pub fn defined(&self, source: Input, bits: u8, what: &str) -> Outcome<&Lanes> {
        let (registers, taint) = (self.registers(), self.registers().taint(source));
        match lanes(taint.lanes & self.active)
            .find(|&lane| registers.get(self.program, source, lane).undefined & low_bits(bits) != 0)
        {
            Some(lane) => Err(Fault::uninitialised(
                lane,
                &format!("decides {what}"),
                taint.origin,
            )),
            None => Ok(registers.read(self.program, source)),
        }
    }

    #[inline]
    fn guarded(&mut self, guard: Guard) -> Outcome<u32> {
        self.active = self.path.mask;
        let values = self.defined(Input::Register(guard.predicate), 1, "a branch")?;
        let holds = truths(values);
        Ok(self.path.mask & if guard.negated { !holds } else { holds })
    }

    fn switch(&mut self, index: Input, targets: &[Pc]) -> Outcome<Stop> {
        let indices = *self.defined(index, 32, "a branch")?;
        let path = self.split();
        let mut stop = Stop::Reschedule;
        for (index, mask) in groups(path.mask, |lane| indices[lane] as u32) {
            let Some(&pc) = targets.get(index as usize) else {
                let text = format!(
                    "out-of-bounds branch to target {index} of {}",
                    targets.len()
                );
                return Err(Fault::new(
                    Status::INVALID_PC,
                    mask.trailing_zeros() as usize,
                    text,
                ));
            };
            match stop {
                Stop::Reschedule if pc < path.pc && self.go_round(pc) => {
                    stop = Stop::OutOfFuel(Path { mask, pc, ..path })
                }
                _ => self.warp.ready.push(Path { mask, pc, ..path }),
            }
        }
        Ok(stop)
    }

    pub fn fence(&mut self, scope: Scope, kind: FenceKind) {
        fence(Ordering::SeqCst);
        if !self.launch.checks.are_on() {
            return;
        }
        let knowledge = &mut self.warp.knowledge;
        knowledge.tick(self.warp.index);
        if kind != FenceKind::Release {
            knowledge.acquire();
        }
        if kind != FenceKind::Acquire {
            self.grid.order.release(
                knowledge,
                self.block.index as u32,
                &mut self.block.published,
                scope,
                kind == FenceKind::Sequential,
            );
        }
    }

    fn parameter(&self, offset: u32, ty: Type) -> u64 {
        let place = Cursor {
            data: self.launch.parameters.as_ptr(),
            record: std::ptr::null_mut(),
        };
        // SAFETY: the decoder checked the offset's alignment, and that the value lies within the parameters.
        let Datum { value, .. } = unsafe { place.at(offset.into()).read(ty.size()) };
        ty.extend(value)
    }

    fn special(&mut self, special: Special) -> Lanes {
        let launch = self.launch;
        let uniform = match special {
            Special::Thread(axis) => return self.warp.coordinates[axis],
            Special::Lane => return std::array::from_fn(|lane| lane as u64),
            Special::LaneMask(parts) => {
                let part = |bit: u8, lanes: u64| if parts & bit != 0 { lanes } else { 0 };
                return std::array::from_fn(|lane| {
                    part(1, (1 << lane) - 1) | part(2, 1 << lane) | part(4, !1 << lane)
                });
            }
            Special::BlockSize(axis) => launch.block[axis].into(),
            Special::Block(axis) => self.block.coordinates[axis].into(),
            Special::GridSize(axis) => launch.grid[axis].into(),
            Special::Warp => self.warp.index as u64,
            Special::Processor => self.block.index % u64::from(card::PROCESSORS),
            Special::GridId => launch.id,
            Special::ActiveMask => self.active.into(),
            Special::Clock(shift) => {
                self.activity.looked_outside = true;
                EPOCH.elapsed().as_nanos() as u64 >> shift
            }
            Special::DynamicShared => launch.dynamic_shared.into(),
            Special::TotalShared => launch.kernel.static_shared + u64::from(launch.dynamic_shared),
            Special::Workspace(shift) => launch.workspace >> shift,
        };
        [uniform; WARP]
    }
}

/// Divides the lanes of `mask` into those with equal keys.
pub fn groups<K: PartialEq>(
    mut mask: u32,
    key: impl Fn(usize) -> K,
) -> impl Iterator<Item = (K, u32)> {
    std::iter::from_fn(move || {
        let first = key(lanes(mask).next()?);
        let group = lanes(mask)
            .filter(|&lane| key(lane) == first)
            .fold(0, |group, lane| group | 1 << lane);
        mask &= !group;
        Some((first, group))
    })
}
