//! Decides whether an access races with an earlier one.

use super::grid::Grid;
use crate::check::history::{Effect, PAGE, Page, Record};
use crate::check::order::{BlockPublications, Knowledge};
use crate::program::op::{Op, Scope, Update, WARP};

/// What the race checker should note, and for which bytes of the access.
pub type Touch = Option<(Effect, [u8; 2])>;

/// What it takes to judge an earlier access from where a warp stands.
pub struct Witness<'w> {
    pub grid: &'w Grid<'w>,
    pub knowledge: &'w Knowledge,
    pub published: &'w BlockPublications,
    /// Its block may have seen another's [flag](crate::check::handover).
    pub has_polled: bool,
    pub scope: Scope,
    /// Protocols with the host, such as LLVM's RPC, count on lockstep and let a warp act as one.
    pub warp_is_one: bool,
}

impl Witness<'_> {
    #[inline(always)]
    pub fn note(&self, page: &mut Page, address: u64, touch: Touch, now: Record) -> Option<Record> {
        let (effect, bytes) = touch?;
        let [start, end] = bytes.map(|byte| address % PAGE + u64::from(byte));
        let precedes = |earlier| {
            self.grid
                .order
                .precedes(earlier, now, self.knowledge, self.published)
        };
        page.note(start..end, effect, now, precedes, |earlier| {
            (self.scope == Scope::Device && earlier.pc() == now.pc())
                || self.may_overlap(earlier, now)
        })
    }

    /// Two atomic or volatile accesses need no order if each one's scope includes the other.
    #[inline(never)]
    fn may_overlap(&self, earlier: Record, now: Record) -> bool {
        let program = &self.grid.launch.kernel.program;
        let op = |record: Record| &program.code[record.pc() as usize].op;
        let scope = match (op(earlier), op(now)) {
            // A narrow atomic is read as a whole word, whose other bytes may be a neighbour's.
            (Op::Load(word, _), Op::Store(part, _)) | (Op::Store(part, _), Op::Load(word, _))
                if word.scope != Scope::Weak && word.size() == 4 && part.size() < 4 =>
            {
                return true;
            }
            // Unoptimised code swaps in a call, so the decoder cannot tell which load was the guess.
            (Op::Load(..), Op::Atomic(swap)) | (Op::Atomic(swap), Op::Load(..))
                if matches!(swap.update, Update::CompareExchange) && program.debug =>
            {
                return true;
            }
            // GCC's relaxed loads are plain ones.
            (Op::Load(..), Op::Atomic(_)) | (Op::Atomic(_), Op::Load(..))
                if program.is_gcc_openmp =>
            {
                return true;
            }
            (Op::Load(..), _)
                if self.has_polled
                    && earlier.block != now.block
                    && self.grid.handovers.has(earlier) =>
            {
                return true;
            }
            (Op::Load(access, _) | Op::Store(access, _), _) => access.scope,
            (Op::Atomic(atomic), _) => atomic.access.scope,
            _ => Scope::Weak,
        };
        let same_block = earlier.block == now.block;
        scope.min(self.scope)
            >= if same_block {
                Scope::Block
            } else {
                Scope::Device
            }
            || ((self.warp_is_one || program.is_gcc_openmp)
                && same_block
                && earlier.thread() as usize / WARP == now.thread() as usize / WARP)
    }
}
