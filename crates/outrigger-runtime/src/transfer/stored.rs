//! What a device's [`Store`] already has of the memory that a launch reaches.

use std::collections::HashSet;
use std::sync::Arc;

use super::objects::Objects;
use super::reach::Reach;
use crate::device::store::{Allocations, Store};

impl Reach {
    /// Whether to send what a walk did not find in the store would give some bytes a second address.
    pub fn clashes_with(&self, store: &Store) -> bool {
        let mut sent = self.spans.iter().filter(|span| span.kept.is_none());
        !store.is_empty() && sent.any(|span| store.overlaps(&span.range()))
    }

    /// Has a walk that did not stop at pieces use those from which no pointer leads to anything that is sent.
    pub fn take_from(&mut self, store: &Store) {
        let objects = Objects::of(self);
        let all = objects.all.iter().enumerate();
        let missing = all.filter(|(_, one)| store.own_piece(&one.range, one.align).is_none());
        let is_sent = objects.leading_to(missing.map(|one| one.0));
        for (span, object) in self.spans.iter_mut().zip(&objects.of_span) {
            if object.is_none_or(|object| !is_sent[object]) {
                span.kept = store.address(&span.range(), span.align);
            }
        }
        self.slots.retain(|slot| is_sent[objects.at(slot.0)]);
        self.patches
            .retain(|patch| is_sent[objects.at(patch.address)]);
    }

    /// All that a launch can touch in the store, which must outlast it even if the kept values do not.
    pub fn used_in(&self, store: &Store) -> Vec<Arc<Allocations>> {
        let spans = self.spans.iter().filter(|span| span.kept.is_some());
        let pieces = Vec::from_iter(spans.filter_map(|span| store.piece(&span.range(), 1)));
        if pieces.is_empty() {
            return Vec::new();
        }
        let mut seen = HashSet::new();
        let beyond = pieces.iter().filter_map(|piece| piece.beyond.as_ref());
        let beyond = beyond.filter(|one| seen.insert(Arc::as_ptr(one))).cloned();
        let under = Arc::new(Allocations::under(pieces.iter().copied()));
        [under].into_iter().chain(beyond).collect()
    }
}
