//! Tells a kernel which bytes are left out, and finds the reason for the one that it has met.

use std::ops::Range;

use outrigger_abi::captures::{ADDRESS_BITS, Omission, POISON, PartKind, Plan, Reason, ReasonId};

use super::reach::Reach;
use super::regions::Regions;

/// The table of a launch that leaves nothing out.
pub static NONE: [u64; 2] = [0; 2];

/// See [`Parameter::LeftOut`](outrigger_abi::kernel::Parameter::LeftOut).
pub fn table(reach: &Reach, regions: &Regions) -> Vec<u64> {
    let list = |kinds: &[Omission]| {
        let omitted = reach.omitted.iter().filter(|one| kinds.contains(&one.how));
        let mut ranges = Vec::from_iter(omitted.filter_map(|one| regions.range_of(&one.range)));
        ranges.sort_unstable_by_key(|range| range.start);
        ranges.dedup_by(|range, kept| {
            let overlaps = range.start < kept.end;
            if overlaps {
                kept.end = kept.end.max(range.end);
            }
            overlaps
        });
        ranges
    };
    let lists: [Vec<Range<usize>>; 2] = [
        list(&[Omission::Bytes]),
        list(&[Omission::Bytes, Omission::Frozen]),
    ];
    let ends = lists
        .iter()
        .flatten()
        .flat_map(|range| [range.start, range.end]);
    Vec::from_iter(
        lists
            .iter()
            .map(Vec::len)
            .chain(ends)
            .map(|word| word as u64),
    )
}

/// The left-out parts of one launch, by what its kernel would report.
#[derive(Default)]
pub struct Omissions {
    /// The host's address that each pointer had.
    pointers: Vec<(usize, ReasonId)>,
    /// The device's address of each range in the table.
    ranges: Vec<(u64, ReasonId)>,
}

impl Omissions {
    pub(super) fn of(reach: &Reach, regions: &Regions) -> Self {
        let mut this = Omissions::default();
        for one in &reach.omitted {
            if one.how == Omission::Pointer {
                this.pointers.push((one.range.start, one.why));
            } else if let Some(own) = regions.range_of(&one.range) {
                this.ranges.push((own.start as u64, one.why));
            }
        }
        this
    }

    /// `address` is the start of a range in the table, or near a poisoned pointer.
    pub fn reason<'p>(&self, plan: &'p Plan, address: u64) -> Option<&'p Reason> {
        let why = if address >> ADDRESS_BITS == POISON {
            let host = (address ^ POISON << ADDRESS_BITS) as usize;
            let nearest =
                (self.pointers.iter()).min_by_key(|one| (one.0 > host, one.0.abs_diff(host)));
            // The walk does not enter what the device keeps.
            nearest.map(|one| one.1).or_else(|| {
                plan.parts().find_map(|kind| match *kind {
                    PartKind::LeftOut {
                        how: Omission::Pointer,
                        why,
                    } => Some(why),
                    _ => None,
                })
            })
        } else {
            (self.ranges.iter()).find_map(|one| (one.0 == address).then_some(one.1))
        };
        Some(&plan.reasons[why?.index()])
    }
}
