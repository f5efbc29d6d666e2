//! Finds the allocations that a launch can reach, and shows them to a kernel as its [`Plan`] says.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use outrigger_ir::address;

use super::memory::{Allocation, Allocations};
use super::pipelines::Variant;
use super::plan::{Backing, Plan, Room, plan};
use super::{Api, Capacity};
use crate::Error;

pub struct Reach<'a, B> {
    allocations: BTreeMap<u32, &'a Allocation<B>>,
    /// The number and the size of each allocation that each region spans.
    regions: Vec<Vec<(u32, u64)>>,
    written: BTreeSet<u32>,
    has_atomics_64: bool,
}

/// The buffers that exist only for one launch.
pub struct Bound<'a, B> {
    reach: &'a Reach<'a, B>,
    plan: &'a Plan,
    arenas: Vec<B>,
    table: Option<Allocation<B>>,
}

impl<'a, B> Reach<'a, B> {
    /// `stored` are the pointers inside the captured data.
    pub fn of(
        variant: &Variant,
        parameters: &[u64],
        stored: &[u64],
        all: &'a Allocations<B>,
        constants: Option<&'a Allocation<B>>,
    ) -> Self {
        let mut reach = Reach {
            allocations: BTreeMap::new(),
            regions: Vec::new(),
            written: BTreeSet::new(),
            has_atomics_64: false,
        };
        for (region, usage) in variant.kernel.regions.iter().zip(&variant.usage) {
            let mut spanned = BTreeMap::new();
            if let Some(usage) = usage {
                let passed = region
                    .parameters
                    .iter()
                    .map(|&index| &parameters[index as usize]);
                let pointers = passed.chain(if region.stored { stored } else { &[] });
                let numbers = pointers.map(|&pointer| address::split(pointer).0);
                // The pointer of an empty slice may be anything.
                spanned.extend(numbers.filter_map(|number| Some((number, all.get(number)?))));
                spanned.extend(
                    constants
                        .filter(|_| region.constants)
                        .map(|own| (address::CONSTANTS, own)),
                );
                reach
                    .written
                    .extend(spanned.keys().filter(|_| usage.writes));
                reach.has_atomics_64 |= usage.atomics_64;
            }
            reach.regions.push(
                spanned
                    .iter()
                    .map(|(&number, own)| (number, own.bytes))
                    .collect(),
            );
            reach.allocations.extend(spanned);
        }
        reach
    }

    /// An allocation's buffer, if the launch can reach it.
    pub fn buffer(&self, number: u32) -> Option<&'a B> {
        Some(&self.allocations.get(&number)?.buffer)
    }

    /// `fixed` is bound where it lies. An error gives the limit that is passed.
    pub fn plan(&self, fixed: u32, capacity: &Capacity) -> Result<Plan, String> {
        let room = Room {
            bindings: capacity.bindings >> u32::from(capacity.binds_twice && self.has_atomics_64),
            page_bits: capacity.page_bits,
            buffer: capacity.allocation,
        };
        plan(&self.regions, fixed, room)
    }

    pub fn bind<A: Api<Buffer = B>>(
        &'a self,
        api: &mut A,
        plan: &'a Plan,
    ) -> Result<Bound<'a, B>, Error> {
        let arenas: Vec<_> = plan
            .arenas
            .iter()
            .map(|&bytes| api.create(bytes))
            .collect::<Result<_, _>>()?;
        for (number, &(arena, offset)) in &plan.gathered {
            let Allocation { buffer, bytes, .. } = self.allocations[number];
            api.copy((buffer, 0), (&arenas[arena], offset), *bytes)?;
        }
        let table = (!plan.table.is_empty())
            .then(|| Allocation::holding(api, &plan.table))
            .transpose()?;
        Ok(Bound {
            reach: self,
            plan,
            arenas,
            table,
        })
    }
}

impl<B> Bound<'_, B> {
    /// What each of the kernel's buffers shows.
    pub fn views(&self) -> Vec<(&B, Range<u64>)> {
        let buffer = |source| match source {
            Backing::Allocation(number) => &self.reach.allocations[&number].buffer,
            Backing::Arena(arena) => &self.arenas[arena],
            Backing::Table => {
                &self
                    .table
                    .as_ref()
                    .expect("a plan that binds a table has one")
                    .buffer
            }
        };
        self.plan
            .views
            .iter()
            .map(|(source, range)| (buffer(*source), range.clone()))
            .collect()
    }

    /// Copies what the kernel may have changed out of the arenas.
    pub fn write_back<A: Api<Buffer = B>>(&self, api: &mut A) -> Result<(), Error> {
        for number in &self.reach.written {
            if let Some(&(arena, offset)) = self.plan.gathered.get(number) {
                let Allocation { buffer, bytes, .. } = self.reach.allocations[number];
                api.copy((&self.arenas[arena], offset), (buffer, 0), *bytes)?;
            }
        }
        Ok(())
    }
}
