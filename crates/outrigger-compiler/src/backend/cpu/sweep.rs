//! Runs a function on each index of a box, in gangs where it can.
//!
//! There are up to four sweeps, and each leaves to the next what it cannot do: whole gangs, then those of one register
//! if their guesses spare gathers, then partial ones for the ends of rows and for failed guesses, then single items,
//! which alone report a fault that a gang gave up at.

use outrigger_abi::manifest::{CpuCode, Gang};
use outrigger_llvm::{Builder, Module, On, Opcode, Predicate, Value};

use super::frame::Frame;
use super::isa::Isa;
use super::vectorise::{self, Gather, Plan, Request, Size};
use crate::ir::edit;
use crate::report::Error;

/// A loop that writes more than this would push its own results out of most caches.
const STREAMED_BYTES: u64 = 24 << 20;
/// The largest gang for one register's worth of items, if it is the only one that runs most of them, and if not.
const MOST_INSTRUCTIONS: u32 = 6000;
const MOST_SPARE_INSTRUCTIONS: u32 = 1200;
/// The least estimated gain of a gang, since the estimate is rough, and of one that a launch can try out.
const WORTHWHILE: f32 = 1.1;
const WORTH_A_TRIAL: f32 = 0.6;
/// The most rows of a gang.
const MOST_ROWS: u32 = 4;

/// How much code a function is worth.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Effort {
    /// It runs most items.
    Full,
    /// It runs edges and faults.
    Small,
}

pub struct Sweeper<'a, 'c> {
    pub module: &'a Module<'c>,
    pub isa: &'a Isa,
    /// `i1 (arguments.., i64 x, i64 y, i64 z)`.
    pub item: Value<'c>,
    pub axes: usize,
    /// The positions of the pointers that are only written through.
    pub write_only: &'a [usize],
    /// Whether a launch may choose between gangs and single items. They must then give the same bits.
    pub may_choose: bool,
}

/// Functions of the type `i1 (arguments.., i64 start x, y, z, i64 end x, y, z, i64 items)`, which stop at a fault and say
/// whether they met one. `items` is how many the whole loop has.
pub struct Sweeps<'c> {
    pub main: Value<'c>,
    /// One that runs an item at a time, if that may be faster.
    pub alone: Option<Value<'c>>,
    pub gang: Gang,
    /// Those of the widest gang, or of the one that was not worth having.
    pub gathers: Vec<Gather<'c>>,
}

impl<'c> Sweeps<'c> {
    pub fn only(main: Value<'c>, gang: Gang) -> Self {
        Sweeps {
            main,
            alone: None,
            gang,
            gathers: Vec::new(),
        }
    }
}

/// The sweeps so far.
struct Chain<'c> {
    /// The one that calls the others.
    first: Value<'c>,
    /// Its gang.
    gang: Gang,
    gathers: Vec<Gather<'c>>,
    effort: Effort,
}

impl<'c> Chain<'c> {
    fn is_scalar(&self) -> bool {
        self.gang.size == [1, 1]
    }

    /// Puts the sweep of a plan in front.
    fn prepend(&mut self, sweep: Value<'c>, plan: Plan<'_, 'c>) -> Result<(), Error> {
        self.first.add_flag(On::Function, "noinline");
        let (function, layout) = (plan.function, plan.layout);
        self.first = sweep;
        self.gang = Gang {
            size: [layout.width(), layout.rows].map(u64::from),
            downwards: layout.shares_columns,
            ..Gang::default()
        };
        self.gathers = plan.gathers();
        plan.emit()?;
        edit::mark_inline(function);
        Ok(())
    }
}

impl<'c> Sweeper<'_, 'c> {
    pub fn define(&self, effort: Effort) -> Result<Sweeps<'c>, Error> {
        let (singly, mut first, mut has_rival) = (self.singly(), CpuCode::Gangs, false);
        let mut chain = Chain {
            first: singly,
            gang: Gang::single(),
            gathers: Vec::new(),
            effort,
        };
        let mut gathers = 0;
        if self.isa.masked_bits.is_some()
            && let Some(plan) = self.plan(Size::Partial, &mut chain)?
        {
            gathers = plan.scattered_accesses();
            // Where a proof fails, a slower variant runs all items.
            has_rival = self.may_choose && plan.is_gain_in_doubt();
            chain.prepend(self.partially(&plan, chain.first), plan)?;
        }
        if effort == Effort::Full {
            if gathers != 0
                && let Some(plan) = self.plan(Size::Single, &mut chain)?
            {
                if plan.scattered_accesses() < gathers {
                    chain.prepend(self.wholly(&plan, chain.first), plan)?;
                } else {
                    plan.function.erase();
                }
            }
            let rows = if self.axes > 1 { MOST_ROWS } else { 1 };
            if let Some(plan) = self.plan(Size::Whole { rows }, &mut chain)? {
                first = if plan.gain >= WORTHWHILE {
                    CpuCode::Gangs
                } else {
                    CpuCode::Items
                };
                has_rival = self.may_choose && plan.is_gain_in_doubt();
                chain.prepend(self.wholly(&plan, chain.first), plan)?;
            }
        }
        chain.gang.tried_first = has_rival.then_some(first);
        if has_rival {
            singly.set_name("alone");
            self.forbid_gathers(singly);
        } else if !chain.is_scalar() {
            // It runs few items, so LLVM should not vectorise it again. `optsize` alone allows that under masks.
            for flag in ["optsize", "noimplicitfloat"] {
                singly.add_flag(On::Function, flag);
            }
        }
        edit::mark_inline(self.item);
        Ok(Sweeps {
            main: chain.first,
            alone: has_rival.then_some(singly),
            gang: chain.gang,
            gathers: chain.gathers,
        })
    }

    /// Plans the next gang. If there can be none and the chain has none, the chain keeps the reason.
    fn plan(&self, size: Size, chain: &mut Chain<'c>) -> Result<Option<Plan<'_, 'c>>, Error> {
        let is_first = chain.is_scalar();
        let request = Request {
            isa: self.isa,
            size,
            most_instructions: if chain.effort == Effort::Full && is_first {
                MOST_INSTRUCTIONS
            } else {
                MOST_SPARE_INSTRUCTIONS
            },
            least_gain: match size {
                Size::Whole { .. } if self.may_choose => WORTH_A_TRIAL,
                _ => WORTHWHILE,
            },
            write_only: if matches!(size, Size::Whole { .. }) {
                self.write_only
            } else {
                &[]
            },
        };
        let plan = vectorise::plan(self.module, self.item, request)?;
        Ok(match plan {
            Ok(plan) => Some(plan),
            Err(declined) if is_first => {
                (chain.gang.obstacle, chain.gathers) = (Some(declined.obstacle), declined.gathers);
                None
            }
            Err(_) => None,
        })
    }

    /// Like [`define`](Self::define), for items that must run one at a time.
    pub fn define_singly(&self) -> Value<'c> {
        edit::mark_inline(self.item);
        self.singly()
    }

    /// Like [`define_singly`](Self::define_singly), for items that are long pieces of work.
    pub fn define_pieces(&self) -> Value<'c> {
        let sweep = self.define_singly();
        sweep.add_flag(On::Function, "noinline");
        self.forbid_gathers(sweep);
        sweep
    }

    /// On many processors they are slower than the single loads that LLVM would put them in place of.
    fn forbid_gathers(&self, sweep: Value<'c>) {
        if self.isa.has_gather {
            let features = [self.isa.features, "+prefer-no-gather,+prefer-no-scatter"].join(",");
            let features = self
                .module
                .context()
                .text_attribute("target-features", features.trim_start_matches(','));
            sweep.add_attribute(On::Function, features);
        }
    }

    fn singly(&self) -> Value<'c> {
        let frame = Frame::open(self, "items");
        let steps = [0, 1, 2].map(|axis| frame.steps(axis));
        edit::nest(&frame.builder, &steps, &mut |indices| {
            frame.call(self.item, indices)
        });
        frame.close()
    }

    fn partially(&self, plan: &Plan<'_, 'c>, rest: Value<'c>) -> Value<'c> {
        let frame = Frame::open(self, "partial_gangs");
        edit::nest(
            &frame.builder,
            &[frame.steps(1), frame.steps(2)],
            &mut |outer| {
                let (y, z) = (outer[0], outer[1]);
                frame.in_strides(0, plan.layout.width(), &mut |x, count| {
                    let [gang, redo, next] = frame.blocks();
                    // A gather costs as much for a few lanes as for all, as at a stencil's edge.
                    let fewest = if plan.scattered_accesses() == 0 {
                        0
                    } else {
                        plan.layout.lanes / 4 + 1
                    };
                    let is_few = frame.builder.compare(
                        Predicate::Ult,
                        count,
                        count.ty().constant(fewest.into()),
                    );
                    frame.builder.branch_if(is_few, redo, gang);
                    frame.builder.move_to(gang);
                    frame.run_gang(
                        plan,
                        [x, y, z],
                        count,
                        self.module.context().integer(1).zero(),
                        [redo, next],
                    );
                    frame.builder.move_to(redo);
                    frame.call(
                        rest,
                        &[
                            x,
                            y,
                            z,
                            frame.add(x, count),
                            frame.after(y),
                            frame.after(z),
                            frame.items,
                        ],
                    );
                    frame.builder.branch(next);
                    frame.builder.move_to(next);
                });
            },
        );
        frame.close()
    }

    fn wholly(&self, plan: &Plan<'_, 'c>, rest: Value<'c>) -> Value<'c> {
        let (frame, streamed) = (Frame::open(self, "whole_gangs"), plan.streams());
        let (builder, word) = (&frame.builder, self.module.context().integer(64));
        let (width, end) = (word.constant(plan.layout.width().into()), frame.end[0]);
        let item_bytes: u64 = streamed.iter().map(|stream| stream.1).sum();
        let streams = builder.compare(
            Predicate::Ugt,
            frame.items,
            word.constant(STREAMED_BYTES.checked_div(item_bytes).unwrap_or(u64::MAX)),
        );
        edit::nest(builder, &[frame.steps(2)], &mut |outer| {
            let z = outer[0];
            frame.in_strides(1, plan.layout.rows, &mut |y, rows| {
                // Each round leaves some items to the next sweep, and then runs gangs for as long as it can.
                let to_line = streamed.first().and_then(|&(place, stride)| {
                    frame.items_to_line(plan, place, stride, [frame.start[0], y, z])
                });
                let first = to_line.map_or(word.zero(), |items| {
                    builder.select(streams, items, word.zero())
                });
                let is_short =
                    builder.compare(Predicate::Ult, rows, word.constant(plan.layout.rows.into()));
                let first = builder.select(is_short, word.constant(u64::MAX), first);
                let (before, [round, leave, test, gang, step, stopped, done]) =
                    (builder.block(), frame.blocks());
                builder.branch(round);

                builder.move_to(round);
                let (from, left) = (builder.phi(word), builder.phi(word));
                let to = frame.add(
                    from,
                    frame.least(left, builder.binary(Opcode::Sub, end, from)),
                );
                builder.branch_if(builder.compare(Predicate::Ne, from, to), leave, test);
                builder.move_to(leave);
                frame.call(
                    rest,
                    &[
                        from,
                        y,
                        z,
                        to,
                        frame.add(y, rows),
                        frame.after(z),
                        frame.items,
                    ],
                );
                let left_at = builder.block();
                builder.branch(test);

                builder.move_to(test);
                let x = builder.phi(word);
                let has_room =
                    builder.compare(Predicate::Uge, builder.binary(Opcode::Sub, end, x), width);
                builder
                    .branch_if(has_room, gang, stopped)
                    .set_weights(50, 1);
                builder.move_to(gang);
                frame.run_gang(plan, [x, y, z], width, streams, [stopped, step]);
                builder.move_to(step);
                for (value, from) in [(to, round), (to, left_at), (frame.add(x, width), step)] {
                    x.add_incoming(value, from);
                }
                builder.branch(test);

                builder.move_to(stopped);
                builder.branch_if(builder.compare(Predicate::Eq, x, end), done, round);
                for (phi, first, later) in [(from, frame.start[0], x), (left, first, width)] {
                    phi.add_incoming(first, before);
                    phi.add_incoming(later, stopped);
                }
                builder.move_to(done);
            });
        });
        let function = frame.close();
        if let Some(fence) = self.isa.stream_fence.filter(|_| item_bytes != 0) {
            for end in function
                .instructions()
                .into_iter()
                .filter(|one| one.is(Opcode::Return))
            {
                Builder::before(end).call(self.module.intrinsic(fence, &[]), &[]);
            }
        }
        function
    }
}
