//! Fits a launch's allocations into a device's bindings.
//!
//! Each allocation is bound where it lies, as several pages if one binding cannot show it all. If that takes too many
//! bindings, the allocations are gathered into a few arenas for the time of the launch.

use std::collections::HashMap;
use std::ops::Range;

use outrigger_ir::{Layout, Lookup, Placement};

/// The most bytes of an arena, so that an offset into one is a `u32`.
const LARGEST_ARENA: u64 = 1 << 30;

/// What there is room for.
#[derive(Clone, Copy)]
pub struct Room {
    pub bindings: usize,
    pub page_bits: u32,
    /// The most bytes of one buffer.
    pub buffer: u64,
}

/// What a binding shows part of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Backing {
    Allocation(u32),
    Arena(usize),
    Table,
}

#[derive(Debug, Default)]
pub struct Plan {
    pub layout: Layout,
    /// Each buffer of the layout.
    pub views: Vec<(Backing, Range<u64>)>,
    /// The size of each arena.
    pub arenas: Vec<u64>,
    /// The arena and the offset of each allocation that is gathered.
    pub gathered: HashMap<u32, (usize, u64)>,
    /// The contents of the [`Lookup::Table`], if a region needs it.
    pub table: Vec<u8>,
    /// Each region's [`Argument::Shift`](outrigger_ir::Argument::Shift).
    pub shifts: Vec<u64>,
}

/// `regions` has the number and the size of each allocation that each region spans. `fixed` is never gathered. An
/// error gives the limit that is passed.
pub fn plan(regions: &[Vec<(u32, u64)>], fixed: u32, room: Room) -> Result<Plan, String> {
    let direct = Plan::default().bind(regions, room);
    if direct.views.len() <= room.bindings {
        return Ok(direct);
    }
    let (mut plan, largest) = (
        Plan::default(),
        LARGEST_ARENA.min(1 << room.page_bits).min(room.buffer),
    );
    let mut small: Vec<_> = regions
        .iter()
        .flatten()
        .copied()
        .filter(|&(number, bytes)| number != fixed && bytes <= largest / 2)
        .collect();
    small.sort_unstable_by_key(|&(number, bytes)| (std::cmp::Reverse(bytes), number));
    small.dedup();
    for (number, bytes) in small {
        let arena = plan
            .arenas
            .iter()
            .position(|used| used + bytes <= largest)
            .unwrap_or(plan.arenas.len());
        plan.arenas.resize(plan.arenas.len().max(arena + 1), 0);
        plan.gathered.insert(number, (arena, plan.arenas[arena]));
        plan.arenas[arena] += bytes;
    }
    let plan = plan.bind(regions, room);
    let (needed, most, page) = (plan.views.len(), room.bindings, 1u64 << room.page_bits);
    let refusal = format!(
        "its data needs {needed} bindings, and the device's limit is {most} of {} bytes each; work on smaller parts",
        page.min(room.buffer)
    );
    if needed <= most {
        Ok(plan)
    } else {
        Err(refusal)
    }
}

impl Plan {
    /// Numbers the buffers in the order in which the regions reach them, so that launches alike get equal layouts.
    fn bind(mut self, regions: &[Vec<(u32, u64)>], room: Room) -> Self {
        let (page, mut homes) = (1u64 << room.page_bits, HashMap::new());
        let table = regions.iter().any(|region| region.len() > 1).then_some(0);
        self.views.extend(table.map(|_| (Backing::Table, 0..0)));
        let mut arena_buffers = HashMap::new();
        for region in regions {
            let (mut buffers, mut paged, mut shift) = (Vec::new(), false, None);
            for &(number, bytes) in region {
                let next = self.views.len() as u32;
                let (pages, offset): &(Range<u32>, _) =
                    homes
                        .entry(number)
                        .or_insert_with(|| match self.gathered.get(&number) {
                            Some(&(arena, offset)) => {
                                let buffer = *arena_buffers.entry(arena).or_insert_with(|| {
                                    self.views
                                        .push((Backing::Arena(arena), 0..self.arenas[arena]));
                                    next
                                });
                                (buffer..buffer + 1, Some(offset))
                            }
                            None => {
                                self.views.extend((0..bytes.div_ceil(page)).map(|index| {
                                    (
                                        Backing::Allocation(number),
                                        index * page..bytes.min((index + 1) * page),
                                    )
                                }));
                                (next..self.views.len() as u32, None)
                            }
                        });
                buffers.extend(pages.clone());
                (paged, shift) = (paged || pages.len() > 1, *offset);
                if region.len() > 1 {
                    let entry = 8 * number as usize;
                    self.table.resize(self.table.len().max(entry + 8), 0);
                    self.table[entry..][..8].copy_from_slice(
                        &(u64::from(pages.start) | offset.unwrap_or(0) << 32).to_le_bytes(),
                    );
                }
            }
            buffers.sort_unstable();
            buffers.dedup();
            let lookup = table.filter(|_| region.len() > 1).map_or(
                shift.map_or(Lookup::Direct, |_| Lookup::Shifted),
                Lookup::Table,
            );
            self.layout.regions.push(Placement {
                buffers,
                lookup,
                paged,
            });
            self.shifts.push(shift.unwrap_or(0));
        }
        if table.is_some() {
            self.views[0].1.end = self.table.len() as u64;
        }
        self.layout.page_bits = room.page_bits;
        self
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ROOM: Room = Room {
        bindings: 4,
        page_bits: 10,
        buffer: 1 << 20,
    };

    fn placement(buffers: &[u32], lookup: Lookup, paged: bool) -> Placement {
        Placement {
            buffers: buffers.into(),
            lookup,
            paged,
        }
    }

    #[test]
    fn regions_of_one_allocation_share_its_binding_and_a_large_one_has_pages() {
        let plan = plan(
            &[vec![(7, 64)], vec![(5, 2064)], vec![], vec![(7, 64)]],
            4,
            ROOM,
        )
        .unwrap();
        let small = placement(&[0], Lookup::Direct, false);
        assert_eq!(
            plan.layout.regions,
            [
                small.clone(),
                placement(&[1, 2, 3], Lookup::Direct, true),
                placement(&[], Lookup::Direct, false),
                small
            ]
        );
        assert_eq!(plan.views[3], (Backing::Allocation(5), 2048..2064));
        assert!(plan.gathered.is_empty() && plan.table.is_empty());
    }

    #[test]
    fn too_many_allocations_are_gathered_but_for_the_fixed_one() {
        let plan = plan(
            &[
                (5..15).map(|number| (number, 96)).collect(),
                vec![(4, 16)],
                vec![(15, 64)],
            ],
            4,
            ROOM,
        )
        .unwrap();
        assert_eq!(
            plan.layout.regions,
            [
                placement(&[1], Lookup::Table(0), false),
                placement(&[2], Lookup::Direct, false),
                placement(&[1], Lookup::Shifted, false)
            ]
        );
        assert_eq!((&plan.arenas[..], plan.shifts[2]), (&[1024][..], 960));
        assert_eq!(plan.table[8 * 6..][..8], [1, 0, 0, 0, 96, 0, 0, 0]);
    }

    #[test]
    fn data_beyond_all_bindings_names_the_limit() {
        let why = plan(&[vec![(5, 5000)]], 4, ROOM).unwrap_err();
        assert!(
            why.contains("needs 5 bindings") && why.contains("4 of 1024 bytes"),
            "{why}"
        );
    }
}
