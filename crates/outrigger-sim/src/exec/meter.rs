//! Counts what each op costs, for the [profile](crate::profile).

use std::collections::HashMap;

use super::locate::Intent;
use super::step::Step;
use crate::memory::window;
use crate::profile::{self, Count, Counts};
use crate::program::Kernel;
use crate::program::op::{Access, Lanes, Pc, WARP, lanes};
use crate::ptx::types::Space;

const SECTOR: u64 = 32;
const BANKS: u64 = 32;
const BANK_WIDTH: u64 = 4;

#[derive(Default)]
pub struct Meter(HashMap<Pc, Counts>);

impl Meter {
    fn add(&mut self, pc: Pc, count: Count, amount: usize) {
        self.0.entry(pc).or_default()[count as usize] += amount as u64;
    }

    pub fn merge(&mut self, other: &Self) {
        for (&pc, counts) in &other.0 {
            profile::accumulate(self.0.entry(pc).or_default(), counts);
        }
    }

    pub fn publish(&self, kernel: &Kernel) {
        let lines = self
            .0
            .iter()
            .map(|(&pc, &counts)| (kernel.program.place(pc), counts));
        profile::add_launch(&kernel.function().name, lines);
    }
}

/// The pieces of `unit` bytes that some lanes' accesses touch, each once.
fn pieces(addresses: &Lanes, mask: u32, size: u64, unit: u64) -> Vec<u64> {
    let of_lane =
        |lane: usize| addresses[lane] / unit..=addresses[lane].saturating_add(size - 1) / unit;
    let mut pieces = Vec::from_iter(lanes(mask).flat_map(of_lane));
    pieces.sort_unstable();
    pieces.dedup();
    pieces
}

/// A bank gives one word in each pass. Wide accesses go by half or quarter warps, which cannot conflict with each other.
fn bank_conflicts(addresses: &Lanes, mask: u32, size: u64) -> usize {
    let width = (BANKS * BANK_WIDTH / size.max(BANK_WIDTH)) as usize;
    let conflicts = |first: usize| {
        let mut words = [0usize; BANKS as usize];
        let part = mask & (u32::MAX >> (WARP - width)) << first;
        pieces(addresses, part, size, BANK_WIDTH)
            .iter()
            .for_each(|word| words[(word % BANKS) as usize] += 1);
        words.into_iter().max().unwrap_or(0).saturating_sub(1)
    };
    (0..WARP).step_by(width).map(conflicts).sum()
}

impl Step<'_> {
    pub fn count_instruction(&mut self) {
        let pc = self.path.pc;
        if let Some(meter) = &mut self.cache.meter
            && self.program.sites[pc as usize].starts_instruction
        {
            meter.add(pc, Count::Instructions, 1);
            meter.add(pc, Count::Lanes, self.path.mask.count_ones() as usize);
        }
    }

    #[inline]
    pub fn count_access(&mut self, access: &Access, addresses: &Lanes, intent: Intent) {
        if let Some(meter) = &mut self.cache.meter {
            meter.access(self.path.pc, self.active, access.size(), addresses, intent);
        }
    }
}

impl Meter {
    #[inline(never)]
    fn access(&mut self, pc: Pc, active: u32, size: u64, addresses: &Lanes, intent: Intent) {
        let [global, shared] = [Space::Global, Space::Shared].map(|space| {
            lanes(active)
                .filter(|&lane| window::space(addresses[lane]) == space)
                .fold(0, |mask, lane| mask | 1 << lane)
        });
        if shared != 0 {
            self.add(pc, Count::SharedRequests, 1);
            self.add(
                pc,
                Count::BankConflicts,
                bank_conflicts(addresses, shared, size),
            );
        }
        let [requests, sectors] = match intent {
            Intent::Read => [Count::LoadRequests, Count::LoadSectors],
            Intent::Write => [Count::StoreRequests, Count::StoreSectors],
            Intent::Atomic => {
                let updates = active.count_ones() as usize;
                self.add(pc, Count::Atomics, updates);
                return self.add(
                    pc,
                    Count::Collisions,
                    updates - pieces(addresses, active, 1, 1).len(),
                );
            }
        };
        if global != 0 {
            self.add(pc, requests, 1);
            self.add(pc, sectors, pieces(addresses, global, size, SECTOR).len());
        }
    }
}
