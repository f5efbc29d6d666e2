//! What a walk has reached, as a graph: spans that overlap are one object, and pointers lead from one to another.

use std::ops::Range;

use outrigger_abi::captures::Hold;

use super::reach::{Reach, Role};

/// Inputs that must lie on a device as they lie to each other on the host.
pub struct Object {
    pub range: Range<usize>,
    pub align: usize,
    pub has_pointers: bool,
    /// Where the first bytes start that no span is sure to own.
    solid_end: usize,
}

pub struct Objects {
    /// In the order of their addresses.
    pub all: Vec<Object>,
    /// The object of each span. An output or an empty span has none.
    pub of_span: Vec<Option<usize>>,
    /// The object that each pointer lies in, and the one that it leads to.
    pointers: Vec<(usize, usize)>,
}

impl Object {
    pub fn has_holes(&self) -> bool {
        self.solid_end < self.range.end
    }
}

impl Objects {
    /// The walk must have gone through all that it reached, whether a device has it or not.
    pub fn of(reach: &Reach) -> Self {
        let mut spans = Vec::from_iter(reach.spans.iter().enumerate());
        spans.retain(|(_, span)| span.role == Role::Input && span.bytes != 0);
        spans.sort_unstable_by_key(|(_, span)| span.start);
        let mut this = Objects {
            all: Vec::new(),
            of_span: vec![None; reach.spans.len()],
            pointers: Vec::new(),
        };
        for (index, span) in spans {
            if this
                .all
                .last()
                .is_none_or(|last| last.range.end <= span.start)
            {
                this.all.push(Object {
                    range: span.range(),
                    align: 1,
                    has_pointers: false,
                    solid_end: span.start,
                });
            }
            let last = this.all.len() - 1;
            let object = &mut this.all[last];
            object.range.end = object.range.end.max(span.range().end);
            object.align = object.align.max(span.align);
            if !span.has_holes && span.start <= object.solid_end {
                object.solid_end = object.solid_end.max(span.range().end);
            }
            this.of_span[index] = Some(last);
        }
        let slots = reach.slots.iter().map(|slot| (slot.0, Some(slot.1)));
        for (slot, span) in slots.chain(reach.buffers.iter().map(|slot| (slot.0, None))) {
            let holder = this.at(slot);
            this.all[holder].has_pointers = true;
            let target = span.and_then(|span| this.of_span[span]);
            this.pointers.extend(target.map(|target| (holder, target)));
        }
        this
    }

    /// The object that a pointer lies in.
    pub fn at(&self, slot: usize) -> usize {
        self.all.partition_point(|one| one.range.end <= slot)
    }

    /// For each object, whether it is one of these or its pointers can lead to one.
    pub fn leading_to(&self, ends: impl Iterator<Item = usize>) -> Vec<bool> {
        self.spread(
            ends,
            self.pointers.iter().map(|&(from, to)| (to, from)).collect(),
        )
    }

    /// For each object, whether it is one of these or their pointers can lead to it.
    pub fn reached_from(&self, starts: impl Iterator<Item = usize>) -> Vec<bool> {
        self.spread(starts, self.pointers.clone())
    }

    /// For each object, whether the first span's is it or owns it.
    pub fn owned_by_root(&self, reach: &Reach) -> Vec<bool> {
        let owns = |span: usize| matches!(reach.spans[span].hold, Hold::Owned | Hold::Counted);
        let slots = reach.slots.iter().filter(|slot| owns(slot.1));
        let steps = slots.filter_map(|slot| Some((self.at(slot.0), self.of_span[slot.1]?)));
        let root = self.of_span.first().copied().flatten();
        self.spread(root.into_iter(), steps.collect())
    }

    fn spread(
        &self,
        starts: impl Iterator<Item = usize>,
        mut steps: Vec<(usize, usize)>,
    ) -> Vec<bool> {
        steps.sort_unstable();
        let (mut pending, mut is_reached) = (Vec::from_iter(starts), vec![false; self.all.len()]);
        while let Some(object) = pending.pop() {
            if !std::mem::replace(&mut is_reached[object], true) {
                let own = steps[steps.partition_point(|step| step.0 < object)..].iter();
                pending.extend(own.take_while(|step| step.0 == object).map(|step| step.1));
            }
        }
        is_reached
    }
}
