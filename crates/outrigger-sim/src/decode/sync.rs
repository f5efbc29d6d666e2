//! Fences, barriers and the operations across a warp.

use super::Decoder;
use crate::program::op::{
    Barrier, BarrierKind, Collective, FenceKind, Input, Op, Reduction, Register, Scope, Shuffle,
    Special,
};
use crate::ptx::Result;
use crate::ptx::syntax::Operand;
use crate::ptx::types::Type;

impl<'a> Decoder<'a, '_> {
    pub fn fence(&mut self) -> Result<()> {
        // There is only one way to reach memory here, so nothing needs ordering between proxies.
        if self.flag("proxy") || self.flag("mbarrier_init") {
            self.modifiers.clear();
            return Ok(());
        }
        self.operand_count(0)?;
        self.one_of(&[
            "sync_restrict::shared::cta",
            "sync_restrict::shared::cluster",
        ]);
        let op = if self.opcode == "membar" {
            Op::Fence(
                if self.required(&["cta", "gl", "sys"])? == 0 {
                    Scope::Block
                } else {
                    Scope::Device
                },
                FenceKind::Sequential,
            )
        } else {
            let kinds = [
                FenceKind::Sequential,
                FenceKind::Both,
                FenceKind::Acquire,
                FenceKind::Release,
            ];
            let kind = self
                .one_of(&["sc", "acq_rel", "acquire", "release"])
                .map_or(FenceKind::Both, |index| kinds[index]);
            let Some(scope) = self.scope() else {
                return self.error("needs a scope such as .gpu");
            };
            Op::Fence(scope, kind)
        };
        self.emit(op);
        Ok(())
    }

    pub fn barrier(&mut self) -> Result<()> {
        if self.flag("warp") {
            self.required(&["sync"])?;
            let mask = self.source(self.operands::<1>()?[0], Type::B32)?;
            self.emit(Op::Collective(
                Collective::Sync,
                [mask, Input::ZERO, Input::ZERO, Input::ZERO],
            ));
            return Ok(());
        }
        self.flag("cta");
        let aligned = self.flag("aligned") || self.opcode == "bar";
        let (kind, ty) = match self.required(&["sync", "arrive", "red"])? {
            0 => (BarrierKind::Sync, None),
            1 => (BarrierKind::Arrive, None),
            _ => match self.required(&["popc", "and", "or"])? {
                0 => (BarrierKind::Count, Some(self.ty("u32")?)),
                1 => (BarrierKind::All, Some(self.ty("pred")?)),
                _ => (BarrierKind::Any, Some(self.ty("pred")?)),
            },
        };
        let (operands, result, predicate) = match (ty, self.operands) {
            (Some(ty), [result, operands @ .., predicate]) => (
                operands,
                Some(self.target(result, ty)?),
                self.source(predicate, Type::PRED)?,
            ),
            (Some(_), _) => return self.error("needs a result, a barrier and a predicate"),
            (None, operands) => (operands, None, Input::ZERO),
        };
        let (id, threads) = match operands {
            [id] if kind != BarrierKind::Arrive => (self.source(id, Type::U32)?, None),
            [id, threads] => (
                self.source(id, Type::U32)?,
                Some(self.source(threads, Type::U32)?),
            ),
            _ => return self.error("takes a barrier's number and a count of threads"),
        };
        self.emit(Op::Barrier(Box::new(Barrier {
            id,
            threads,
            predicate,
            kind,
            aligned,
        })));
        self.function().has_barrier = true;
        if let Some(result) = result {
            let unused = self.temporary();
            self.emit(Op::Collected([result, unused]));
        }
        Ok(())
    }

    /// The operands before the member mask, and that mask. The old forms without `.sync` work on the active lanes.
    fn members(&mut self, count: usize) -> Result<(&'a [Operand<'a>], Input)> {
        if self.flag("sync") {
            let operands = self.operand_count(count + 1)?;
            return Ok((operands, self.source(&operands[count], Type::B32)?));
        }
        if !matches!(self.opcode, "shfl" | "vote") {
            return self.error("needs .sync");
        }
        let active = self.temporary();
        self.emit(Op::Special(active, Special::ActiveMask));
        Ok((self.operand_count(count)?, Input::Register(active)))
    }

    fn exchange(&mut self, collective: Collective, sources: [Input; 4], results: [Register; 2]) {
        self.emit(Op::Collective(collective, sources));
        self.emit(Op::Collected(results));
    }

    pub fn shuffle(&mut self) -> Result<()> {
        let shuffle = [
            Shuffle::Up,
            Shuffle::Down,
            Shuffle::Butterfly,
            Shuffle::Index,
        ][self.required(&["up", "down", "bfly", "idx"])?];
        let ty = self.ty("b32")?;
        let (operands, mask) = self.members(4)?;
        let sources = [
            mask,
            self.source(&operands[1], ty)?,
            self.source(&operands[2], ty)?,
            self.source(&operands[3], ty)?,
        ];
        let results = self.target_pair(&operands[0], ty)?;
        self.exchange(Collective::Shuffle(shuffle), sources, results);
        Ok(())
    }

    pub fn collective(&mut self) -> Result<()> {
        let (collective, result_type, value_type) = match self.opcode {
            "activemask" => {
                let ty = self.ty("b32")?;
                let result = self.target(self.operands::<1>()?[0], ty)?;
                self.emit(Op::Special(result, Special::ActiveMask));
                return Ok(());
            }
            "elect" => (Collective::Elect, Type::B32, None),
            "vote" => match self.required(&["all", "any", "uni", "ballot"])? {
                3 => (Collective::Ballot, self.ty("b32")?, Some(Type::PRED)),
                index => (
                    [Collective::All, Collective::Any, Collective::Uniform][index],
                    self.ty("pred")?,
                    Some(Type::PRED),
                ),
            },
            "match" => {
                let ty = self.ty("b32 b64")?;
                (
                    [Collective::MatchAny(ty), Collective::MatchAll(ty)]
                        [self.required(&["any", "all"])?],
                    Type::B32,
                    Some(ty),
                )
            }
            _ => {
                let index = self.required(&["add", "min", "max", "and", "or", "xor"])?;
                let reduction = [
                    Reduction::Add,
                    Reduction::Min,
                    Reduction::Max,
                    Reduction::And,
                    Reduction::Or,
                    Reduction::Xor,
                ][index];
                let ty = self.ty(if index < 3 { "u32 s32" } else { "b32" })?;
                (Collective::Reduce(reduction, ty), ty, Some(ty))
            }
        };
        let (operands, mask) = self.members(1 + usize::from(value_type.is_some()))?;
        let value = value_type.map_or(Ok(Input::ZERO), |ty| self.source(&operands[1], ty))?;
        let results = self.target_pair(&operands[0], result_type)?;
        self.exchange(collective, [mask, value, Input::ZERO, Input::ZERO], results);
        Ok(())
    }
}
