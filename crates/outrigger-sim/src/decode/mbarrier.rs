//! Barriers in shared memory. Each is a 64-bit word that atomics update, and a wait is a load of it.

use super::Decoder;
use crate::program::op::{Access, Atomic, Flow, Input, Mode, Op, Register, Scope, Update, formula};
use crate::ptx::Result;
use crate::ptx::syntax::Operand;
use crate::ptx::types::{Space, Type};

/// The word holds the pending arrivals, the expected arrivals and the pending transactions, then the phase's parity.
const FIELD: u32 = 21;
const MASK: u64 = (1 << FIELD) - 1;

/// What an operation does with its count, as bits of a variant.
const ARRIVES: u8 = 1;
const DROPS: u8 = 2;
const EXPECTS: u8 = 4;
const COMPLETES: u8 = 8;

fn advance(word: u64, count: u64, _: u64, mode: Mode) -> u64 {
    let has = |flag: u8| u64::from(mode.variant & flag != 0);
    let field = |index: u32, added: u64, taken: u64| {
        let change = count.wrapping_mul(added.wrapping_sub(taken));
        (word >> (index * FIELD)).wrapping_add(change) & MASK
    };
    let (pending, expected) = (field(0, 0, has(ARRIVES)), field(1, 0, has(DROPS)));
    let transactions = field(2, has(EXPECTS), has(COMPLETES));
    let (pending, parity) = match pending | transactions {
        0 => (expected, !word >> 63),
        _ => (pending, word >> 63),
    };
    pending | expected << FIELD | transactions << (2 * FIELD) | parity << 63
}

impl<'a> Decoder<'a, '_> {
    pub fn memory_barrier(&mut self) -> Result<()> {
        const OPERATIONS: [&str; 9] = [
            "init",
            "inval",
            "arrive",
            "arrive_drop",
            "expect_tx",
            "complete_tx",
            "test_wait",
            "try_wait",
            "pending_count",
        ];
        match OPERATIONS[self.required(&OPERATIONS)?] {
            "init" => {
                let [address, count] = self.operands()?;
                let (access, count) = (self.barrier_word(address)?, self.source(count, Type::U32)?);
                let rule = (
                    formula!(|a, _, _, _| (a & MASK) * (1 << FIELD | 1)),
                    Flow::Mixes,
                );
                let word = self.intermediate(rule, Mode::of(Type::B64), &[(count, 32)]);
                self.emit(Op::Store(access, [word].into()));
                Ok(())
            }
            "inval" => self.barrier_word(self.operands::<1>()?[0]).map(drop),
            "arrive" => self.arrive(ARRIVES),
            "arrive_drop" => self.arrive(ARRIVES | DROPS),
            "expect_tx" => self.count_transactions(EXPECTS),
            "complete_tx" => self.count_transactions(COMPLETES),
            "pending_count" => {
                let mode = Mode {
                    to: Type::U32,
                    ..Mode::of(self.ty("b64")?)
                };
                self.plain(
                    (formula!(|a, _, _, _| a & MASK), Flow::Mixes),
                    mode,
                    &[Type::B64],
                )
            }
            _ => self.test_phase(),
        }
    }

    /// `cp.async.mbarrier.arrive`. The copies are done already, and without `.noinc` the arrival was added to the count.
    pub fn arrive_after_copies(&mut self) -> Result<()> {
        self.required(&["arrive"])?;
        let count = u64::from(self.flag("noinc"));
        let (access, count) = (
            self.barrier_word(self.operands::<1>()?[0])?,
            self.constant(count),
        );
        self.update_barrier(
            Access {
                release: true,
                ..access
            },
            ARRIVES,
            count,
        );
        Ok(())
    }

    fn barrier_word(&mut self, address: &Operand<'a>) -> Result<Access> {
        let ty = self.ty("b64")?;
        let space = self
            .take(|name| Space::named(name).filter(|&space| space == Space::Shared))
            .unwrap_or(Space::Generic);
        self.one_of(&["cta", "cluster"]);
        Ok(Access {
            ty,
            scope: Scope::Block,
            ..self.address(address, space)?
        })
    }

    /// Gives the register with the word as it was.
    fn update_barrier(&mut self, access: Access, variant: u8, count: Input) -> Register {
        let old = self.temporary();
        let mode = Mode {
            variant,
            ..Mode::of(Type::B64)
        };
        self.emit(Op::Atomic(Box::new(Atomic {
            is_consulted: false,
            access,
            update: Update::Apply(advance, mode, Flow::Mixes),
            elements: vec![(old, [count, Input::ZERO])],
        })));
        old
    }

    fn count_transactions(&mut self, variant: u8) -> Result<()> {
        self.flag("relaxed");
        let [address, count] = self.operands()?;
        let (access, count) = (self.barrier_word(address)?, self.source(count, Type::U32)?);
        self.update_barrier(access, variant, count);
        Ok(())
    }

    fn arrive(&mut self, variant: u8) -> Result<()> {
        self.flag("noComplete");
        let release = self.one_of(&["release", "relaxed"]) != Some(1);
        let operands = self.operand_count(self.operands.len().clamp(2, 3))?;
        let access = self.barrier_word(&operands[1])?;
        let one = self.constant(1);
        let mut count = operands
            .get(2)
            .map_or(Ok(one), |count| self.source(count, Type::U32))?;
        if self.flag("expect_tx") {
            self.update_barrier(access, EXPECTS, std::mem::replace(&mut count, one));
        }
        let old = self.update_barrier(Access { release, ..access }, variant, count);
        let state = self.target(&operands[0], Type::B64)?;
        self.assign(state, Input::Register(old));
        Ok(())
    }

    /// A phase is over when the barrier's parity differs from its own. A time limit, the fourth operand, is only a hint.
    fn test_phase(&mut self) -> Result<()> {
        let acquire = self.one_of(&["acquire", "relaxed"]) != Some(1);
        let ty = if self.flag("parity") {
            Type::U32
        } else {
            Type::B64
        };
        let operands = self.operand_count(self.operands.len().clamp(3, 4))?;
        let (access, word) = (self.barrier_word(&operands[1])?, self.temporary());
        self.emit(Op::Load(Access { acquire, ..access }, [word].into()));
        let sources = [
            (Input::Register(word), 64),
            (self.source(&operands[2], ty)?, ty.bits),
        ];
        let mode = Mode {
            variant: if ty == Type::B64 { 63 } else { 0 },
            ..Mode::of(ty)
        };
        let result = self.target(&operands[0], Type::PRED)?;
        self.compute(
            result,
            (
                formula!(|a, b, _, m| (a >> 63 ^ b >> m.variant) & 1),
                Flow::Mixes,
            ),
            mode,
            &sources,
        );
        Ok(())
    }
}
