//! Shuffles, votes and reductions across a warp.
//!
//! A lane leaves its operands and parks. When all live lanes of its member mask have done the same, from whichever
//! instruction, each gets its result and goes on.

use super::fault::{Fault, Outcome};
use super::step::{Step, groups};
use super::warp::Warp;
use crate::memory::Datum;
use crate::program::op::{
    BarrierKind, Collective, Input, Pc, Reduction, Register, Shuffle, WARP, lanes,
};
use crate::ptx::types::low_bits;
use crate::status::Status;

#[derive(Clone, Copy)]
struct Offer {
    collective: Collective,
    members: u32,
    value: Datum,
    controls: [u32; 2],
}

pub struct Exchange {
    offers: [Offer; WARP],
    waiting: u32,
    /// Where the last uninitialised offer came from.
    origin: Option<Pc>,
    /// Uninitialised results are tracked.
    checked: bool,
    pub barrier_kinds: [BarrierKind; WARP],
    pub results: [Datum; WARP],
    truths: [bool; WARP],
}

impl Default for Exchange {
    fn default() -> Self {
        Self {
            offers: [Offer {
                collective: Collective::Sync,
                members: 0,
                value: Datum::default(),
                controls: [0; 2],
            }; WARP],
            waiting: 0,
            origin: None,
            checked: false,
            barrier_kinds: [BarrierKind::Sync; WARP],
            results: [Datum::default(); WARP],
            truths: [false; WARP],
        }
    }
}

impl Step<'_> {
    pub fn collective(
        &mut self,
        collective: Collective,
        [members, value, b, c]: [Input; 4],
    ) -> Outcome {
        let members = *self.defined(members, 32, "a member mask")?;
        let controls = [
            *self.defined(b, 5, "a shuffle's lane")?,
            *self.defined(c, 13, "a shuffle's lane")?,
        ];
        for lane in lanes(self.active) {
            let members = members[lane] as u32;
            if members >> lane & 1 == 0 && self.launch.checks.are_on() {
                return Err(Fault::new(
                    Status::ILLEGAL_INSTRUCTION,
                    lane,
                    format!("the thread is not in its own member mask {members:#010x}"),
                ));
            }
            let (value, controls) = (
                self.registers().get(self.program, value, lane),
                controls.each_ref().map(|values| values[lane] as u32),
            );
            self.warp.exchange.offers[lane] = Offer {
                collective,
                members: members | 1 << lane,
                value,
                controls,
            };
        }
        self.warp.exchange.origin = self.registers().origin([value], self.active);
        self.warp.exchange.checked = self.launch.checks.are_on();
        self.warp.exchange.waiting |= self.active;
        let path = self.split();
        self.warp.parked.push(path);
        self.warp.complete_collectives();
        Ok(())
    }

    pub fn collected(&mut self, [value, truth]: [Register; 2]) {
        let (exchange, registers) = (
            &self.warp.exchange,
            &mut self.warp.frames[self.path.frame].registers,
        );
        for lane in lanes(self.active) {
            registers.set(
                value,
                lane,
                exchange.results[lane],
                exchange.origin.unwrap_or(self.path.pc),
            );
        }
        registers.fill(truth, self.active, &exchange.truths.map(u64::from));
    }
}

impl Warp {
    pub fn complete_collectives(&mut self) {
        if self.exchange.waiting == 0 {
            return;
        }
        let keys = self
            .exchange
            .offers
            .each_ref()
            .map(|offer| (offer.collective, offer.members));
        for ((collective, members), group) in groups(self.exchange.waiting, |lane| keys[lane]) {
            if members & self.live == group {
                self.exchange.complete(collective, group);
                self.knowledge.tick(self.index);
                self.wake(group);
            }
        }
    }
}

impl Exchange {
    fn complete(&mut self, collective: Collective, group: u32) {
        self.waiting &= !group;
        let offers = &self.offers;
        let value = |lane: usize| offers[lane].value.value;
        let which = |test: &dyn Fn(usize) -> bool| {
            lanes(group)
                .filter(|&lane| test(lane))
                .fold(0u32, |mask, lane| mask | 1 << lane)
        };
        let bits = match collective {
            Collective::Sync => return,
            Collective::Shuffle(shuffle) => return self.shuffle(shuffle, group),
            Collective::MatchAny(ty) | Collective::MatchAll(ty) | Collective::Reduce(_, ty) => {
                low_bits(ty.bits)
            }
            _ => 1,
        };
        let unknown = which(&|lane| offers[lane].value.undefined & bits != 0);
        let equal_to = |lane| which(&|other| (value(other) ^ value(lane)) & bits == 0);
        let (leader, votes) = (
            group.trailing_zeros() as usize,
            which(&|lane| value(lane) & 1 == 1),
        );
        let common = match collective {
            Collective::All => (votes == group).into(),
            Collective::Any => (votes != 0).into(),
            Collective::Uniform => (votes == group || votes == 0).into(),
            Collective::MatchAll(_) => {
                if equal_to(leader) == group {
                    group.into()
                } else {
                    0
                }
            }
            Collective::Reduce(reduction, ty) => {
                let combine = |a: i128, b: i128| match reduction {
                    Reduction::Add => a + b,
                    Reduction::Min => a.min(b),
                    Reduction::Max => a.max(b),
                    Reduction::And => a & b,
                    Reduction::Or => a | b,
                    Reduction::Xor => a ^ b,
                };
                lanes(group)
                    .map(|lane| ty.integer(value(lane)))
                    .reduce(combine)
                    .unwrap_or(0) as u64
            }
            Collective::Elect => leader as u64,
            _ => votes.into(),
        };
        let undefined = if unknown == 0 || collective == Collective::Ballot {
            unknown.into()
        } else {
            u64::MAX
        };
        for lane in lanes(group) {
            let value = if matches!(collective, Collective::MatchAny(_)) {
                equal_to(lane).into()
            } else {
                common
            };
            self.results[lane] = Datum {
                value,
                undefined,
                spoiled: undefined != 0,
            };
            self.truths[lane] = if collective == Collective::Elect {
                lane == leader
            } else {
                common != 0
            };
        }
    }

    fn shuffle(&mut self, shuffle: Shuffle, group: u32) {
        for lane in lanes(group) {
            let ([b, c], own) = (self.offers[lane].controls, lane as i32);
            let (b, clamp, segment) = ((b & 31) as i32, (c & 31) as i32, (c >> 8 & 31) as i32);
            let bound = own & segment | clamp & !segment;
            let wanted = match shuffle {
                Shuffle::Up => own - b,
                Shuffle::Down => own + b,
                Shuffle::Butterfly => own ^ b,
                Shuffle::Index => own & segment | b & !segment,
            };
            self.truths[lane] = if shuffle == Shuffle::Up {
                wanted >= bound
            } else {
                wanted <= bound
            };
            let source = if self.truths[lane] {
                wanted as usize
            } else {
                lane
            };
            self.results[lane] = match group >> source & 1 {
                1 => self.offers[source].value,
                _ => Datum {
                    value: 0,
                    undefined: if self.checked { u64::MAX } else { 0 },
                    spoiled: self.checked,
                },
            };
        }
    }
}
