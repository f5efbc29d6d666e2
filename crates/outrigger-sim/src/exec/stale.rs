//! Has atomic stores [lag](crate::check::lag), and reports the stale loads that are [mistakes](crate::check::signals).

use super::fault::{Fault, Outcome};
use super::locate::{Action, Intent, Run};
use super::witness::{Touch, Witness};
use crate::check::history::{PAGE, Page, Record};
use crate::check::lag::{Lag, WIDEST};
use crate::check::signals::Party;
use crate::memory::Cursor;
use crate::program::op::{Access, Lanes, Scope, WARP, lanes};

/// One warp's access to a page of an allocation.
pub struct Visit<'v> {
    pub witness: &'v Witness<'v>,
    pub party: &'v mut Party,
    pub access: &'v Access,
    pub intent: Intent,
    pub addresses: &'v Lanes,
    /// The record for lane 0.
    pub record: Record,
}

impl Visit<'_> {
    /// Carries out a run, as `act` alone would if all stores were seen at once.
    #[inline(always)]
    pub fn carry_out(self, page: &mut Page, run: &Run<'_>, act: Action) -> Outcome<[Touch; WARP]> {
        let is_atomic = self.access.scope != Scope::Weak && self.access.size() <= WIDEST;
        match self.intent {
            Intent::Write if is_atomic => Ok(self.store(page, run, act)),
            _ if page.lags.is_empty() => Ok(act(run)),
            Intent::Read if is_atomic => self.load(page, run, act),
            _ => {
                for lane in lanes(run.mask) {
                    page.lags.end(self.addresses[lane], self.access.size());
                }
                Ok(act(run))
            }
        }
    }

    #[inline(never)]
    fn store(self, page: &mut Page, run: &Run<'_>, act: Action) -> [Touch; WARP] {
        let size = self.access.size();
        // SAFETY: a run's lanes each have that many bytes.
        let read = |lane: usize| unsafe { run.places[lane].read(size) };
        let olds = Vec::from_iter(lanes(run.mask).map(read));
        let touches = act(run);
        for (lane, old) in lanes(run.mask).zip(olds) {
            let (address, new) = (self.addresses[lane], read(lane));
            page.lags.end(address, size);
            if old == new || old.undefined != 0 {
                continue;
            }
            let is_data = !page.was_read(address % PAGE) && !self.witness.knowledge.has_released();
            self.party.has_stored_data |= is_data;
            let lag = Lag {
                store: self.record.of_lane(lane),
                size,
                old: old.value,
                new: new.value,
                as_data: is_data.then(|| self.witness.grid.signals.now()),
            };
            page.lags.begin(address, lag);
        }
        touches
    }

    #[inline(never)]
    fn load(self, page: &mut Page, run: &Run<'_>, act: Action) -> Outcome<[Touch; WARP]> {
        let (size, grid) = (self.access.size(), self.witness.grid);
        let (mut places, mut olds) = (*run.places, [0u64; WARP]);
        for (lane, old) in olds.iter_mut().enumerate() {
            let is_missed = |lag: &Lag| {
                lag.store.block != self.record.block
                    && !grid.order.is_visible(lag.store, self.witness.knowledge)
                    // SAFETY: a run's lanes each have that many bytes.
                    && unsafe { run.places[lane].read(size) }.value == lag.new
            };
            let address = (run.mask >> lane & 1 == 1).then_some(self.addresses[lane]);
            let lag = address.and_then(|address| page.lags.end(address, size));
            let Some(lag) = lag.filter(is_missed) else {
                continue;
            };
            let stored = lag.as_data.filter(|_| !self.access.acquire);
            let link = stored.and_then(|time| grid.signals.link(lag.store, time, *self.party));
            if let Some((link, allocation)) = link.zip(run.allocation) {
                let headline = format!(
                    "unordered read in global memory, at byte {} of {allocation}: the threads meet at the atomic at {link:#x}, but not with a release and an acquire",
                    self.addresses[lane] - allocation.base
                );
                return Err(Fault::race(lane, headline, lag.store));
            }
            *old = lag.old.to_le();
            places[lane] = Cursor {
                data: std::ptr::from_mut(old).cast(),
                ..Cursor::NOWHERE
            };
        }
        Ok(act(&Run {
            places: &places,
            ..*run
        }))
    }
}
