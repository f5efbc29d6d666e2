//! What a launch leaves of its race checker's history, for the checks between launches.

use std::collections::HashMap;
use std::sync::Arc;

use crate::check::history::{Effect, History, PAGE};
use crate::check::ledger::{Actor, Footprint, Span, Use};
use crate::program::Kernel;
use crate::program::op::{Op, Scope};

pub struct Trace {
    /// By the allocation's address and size.
    pub(super) histories: HashMap<(u64, u64), Arc<History>>,
    pub(super) has_released: bool,
}

impl Trace {
    /// It takes as long as another pass over all that the kernel touched.
    pub fn footprint(&self, kernel: &Arc<Kernel>) -> Footprint {
        let mut histories = Vec::from_iter(&self.histories);
        histories.sort_by_key(|(key, _)| **key);
        let mut spans = Vec::new();
        for (&(base, _), history) in histories {
            let origin = base / PAGE * PAGE;
            history.visit(|bytes, effect, pc| {
                let usage = match (&kernel.program.code[pc as usize].op, effect) {
                    (Op::Atomic(_), Effect::Write) => Use::Update,
                    (Op::Atomic(_), _) => Use::Check,
                    (Op::Store(access, _), _) if access.scope != Scope::Weak => Use::Signal,
                    (Op::Load(access, _), _) if access.scope != Scope::Weak => Use::Poll,
                    (_, Effect::Write) => Use::Write,
                    _ => Use::Read,
                };
                let addresses = origin + bytes.start..origin + bytes.end;
                spans.push(Span {
                    addresses,
                    usage,
                    pc,
                });
            });
        }
        Footprint {
            actor: Actor::Kernel(kernel.clone()),
            spans,
            has_released: self.has_released,
        }
    }
}
