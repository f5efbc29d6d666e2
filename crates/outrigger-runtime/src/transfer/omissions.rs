//! Tells a kernel which bytes are left out, and finds the reason for the one that it has met.

use std::ops::Range;

use outrigger_abi::captures::{ADDRESS_BITS, Omission, POISON, PartKind, Plan, Reason};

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

/// `address` is the start of a range in that table, or near a poisoned pointer.
pub fn reason<'p>(
    plan: &'p Plan,
    reach: &Reach,
    regions: &Regions,
    address: u64,
) -> Option<&'p Reason> {
    let mut omitted = reach.omitted.iter();
    let why = if address >> ADDRESS_BITS == POISON {
        let host = (address ^ POISON << ADDRESS_BITS) as usize;
        let pointers = omitted.filter(|one| one.how == Omission::Pointer);
        let nearest =
            pointers.min_by_key(|one| (one.range.start > host, one.range.start.abs_diff(host)));
        // The walk does not enter what the device keeps.
        nearest.map(|one| one.why).or_else(|| {
            plan.parts().find_map(|kind| match *kind {
                PartKind::LeftOut {
                    how: Omission::Pointer,
                    why,
                } => Some(why),
                _ => None,
            })
        })
    } else {
        let starts_there = |range| {
            regions
                .range_of(range)
                .is_some_and(|own| own.start as u64 == address)
        };
        omitted
            .find(|one| one.how != Omission::Pointer && starts_there(&one.range))
            .map(|one| one.why)
    };
    Some(&plan.reasons[why?.index()])
}
