//! Lays host memory out on a device. Overlapping spans become one region, so that aliases stay aliases.

use std::cmp::Reverse;
use std::mem::MaybeUninit;
use std::ops::Range;
use std::ptr::{with_exposed_provenance, with_exposed_provenance_mut};

use super::atomics::Snapshot;
use super::reach::{Reach, Role};
use crate::Error;
use crate::device::pool::{Lease, Pool};
use crate::driver::{Bytes, DeviceMemory, Download};

/// Smaller inputs, and what outputs point at, travel together in one copy. Larger ones go straight from the user's memory.
const SMALL: usize = 1 << 15;
/// A copy keeps its address modulo this, as well as its type's alignment, as the host's allocator would.
const ALIGN: usize = 16;

pub struct Region {
    pub start: usize,
    end: usize,
    align: usize,
    /// That of the allocation, if it is one.
    pub own_align: usize,
    pub role: Role,
    /// Whether it is part of the staging block, where pointers and atomics can be edited before the copy.
    pub staged: bool,
    pub device: u64,
}

impl Region {
    pub fn is_input(&self) -> bool {
        self.role == Role::Input
    }

    pub fn on_device(&self) -> Range<usize> {
        self.device as usize..self.device as usize + (self.end - self.start)
    }
}

pub struct Regions<'d> {
    memory: &'d dyn DeviceMemory,
    /// The inputs in the order of their addresses, then the outputs.
    regions: Vec<Region>,
    inputs: usize,
    /// The region of each span. An empty span outside all regions has none.
    homes: Vec<Option<usize>>,
    /// For each span that the device keeps, what makes a host address into its own.
    kept: Vec<Option<u64>>,
    leases: Vec<Lease<'d>>,
    pub bytes_sent: usize,
}

impl<'d> Regions<'d> {
    /// Copies all that was reached to the device.
    ///
    /// # Safety
    ///
    /// That memory must be readable.
    pub unsafe fn send(
        pool: &'d Pool,
        memory: &'d dyn DeviceMemory,
        reach: &Reach,
        snapshot: &Snapshot,
    ) -> Result<Self, Error> {
        let mut this = Self::merge(memory, reach);
        let slots = reach.slots.iter().map(|slot| slot.0);
        let patches = reach.patches.iter().map(|patch| patch.address);
        for address in slots.chain(patches).chain(snapshot.runs().map(|run| run.0)) {
            let region = this.at(address).expect("it was found inside a span");
            this.regions[region].staged = true;
        }

        let (mut staged_bytes, mut staged_align) = (0usize, ALIGN);
        for region in &mut this.regions {
            let (bytes, skew) = (region.end - region.start, region.start % region.align);
            if region.staged {
                let offset = staged_bytes.next_multiple_of(region.align) + skew;
                (region.device, staged_bytes, staged_align) = (
                    offset as u64,
                    offset + bytes,
                    staged_align.max(region.align),
                );
                continue;
            }
            let lease = match region.role {
                Role::Result => pool.lease(memory, skew + bytes, region.align),
                _ => pool.lease_to_fill(memory, skew + bytes, region.align),
            }?;
            region.device = lease.address + skew as u64;
            if region.role != Role::Result {
                // SAFETY: the caller vouches for the source, and the lease has room.
                unsafe { lease.fill(region.device, with_exposed_provenance(region.start), bytes) }?;
                this.bytes_sent += bytes;
            }
            this.leases.push(lease);
        }
        if staged_bytes != 0 {
            // wgpu would wait to read the rest of a word.
            let words = staged_bytes.next_multiple_of(4);
            let lease = pool.lease_to_fill(memory, words, staged_align)?;
            this.regions
                .iter_mut()
                .filter(|region| region.staged)
                .for_each(|region| region.device += lease.address);
            // SAFETY: as above.
            let block = unsafe { this.stage(lease.address, words, reach, snapshot) };
            // SAFETY: the lease has room for the block.
            unsafe { lease.fill(lease.address, block.as_ptr().cast(), words) }?;
            this.bytes_sent += staged_bytes;
            this.leases.push(lease);
        }
        Ok(this)
    }

    fn merge(memory: &'d dyn DeviceMemory, reach: &Reach) -> Self {
        let mut order: Vec<usize> = (0..reach.spans.len())
            .filter(|&index| reach.spans[index].bytes != 0 && reach.spans[index].kept.is_none())
            .collect();
        order.sort_unstable_by_key(|&index| {
            let span = &reach.spans[index];
            (
                span.role != Role::Input,
                span.start,
                Reverse(span.bytes),
                span.role,
            )
        });
        let (mut regions, mut homes) = (Vec::<Region>::new(), vec![None; reach.spans.len()]);
        for index in order {
            let span = &reach.spans[index];
            let (start, end, align, role) = (
                span.start,
                span.start + span.bytes,
                span.align.max(ALIGN),
                span.role,
            );
            match regions.last_mut() {
                Some(last) if role == Role::Input && start <= last.end => {
                    (last.end, last.align) = (last.end.max(end), last.align.max(align));
                }
                // An output may be reached both as a parameter and through the job, and an allocation by several pointers.
                Some(last) if last.role != Role::Input && end <= last.end => {}
                _ => regions.push(Region {
                    start,
                    end,
                    align,
                    own_align: span.align,
                    role,
                    staged: false,
                    device: 0,
                }),
            }
            homes[index] = Some(regions.len() - 1);
        }
        let inputs = regions.partition_point(|region| region.role == Role::Input);
        for region in &mut regions {
            region.staged = region.end - region.start < SMALL
                && !matches!(region.role, Role::Output | Role::Result);
        }

        let mut this = Regions {
            memory,
            regions,
            inputs,
            homes,
            kept: reach
                .spans
                .iter()
                .map(|span| Some(span.kept?.wrapping_sub(span.start as u64)))
                .collect(),
            leases: Vec::new(),
            bytes_sent: 0,
        };
        for (index, span) in reach
            .spans
            .iter()
            .enumerate()
            .filter(|(_, span)| span.bytes == 0)
        {
            this.homes[index] = this.input_at(span.start);
        }
        this
    }

    /// The staging block for the device address `base`: its regions, with device pointers and the snapshot's atomics.
    unsafe fn stage(
        &self,
        base: u64,
        bytes: usize,
        reach: &Reach,
        snapshot: &Snapshot,
    ) -> Vec<MaybeUninit<u8>> {
        let mut block = vec![MaybeUninit::new(0); bytes];
        let mut put_at = |device: u64, source: *const u8, bytes: usize| {
            let target = &mut block[(device - base) as usize..][..bytes];
            // SAFETY: each source below is readable for that many bytes, and none is part of the block.
            unsafe {
                target
                    .as_mut_ptr()
                    .copy_from_nonoverlapping(source.cast(), bytes)
            };
        };
        for region in self.regions.iter().filter(|region| region.staged) {
            put_at(
                region.device,
                with_exposed_provenance(region.start),
                region.end - region.start,
            );
        }
        let mut put = |host: usize, source, bytes| put_at(self.address_of(host), source, bytes);
        for &(slot, span) in &reach.slots {
            // SAFETY: the walk found a pointer there.
            let pointer = unsafe { with_exposed_provenance::<usize>(slot).read_unaligned() };
            put(
                slot,
                self.translate(span, pointer).to_le_bytes().as_ptr(),
                size_of::<u64>(),
            );
        }
        for patch in &reach.patches {
            put(
                patch.address,
                patch.value.to_le_bytes().as_ptr(),
                patch.width.into(),
            );
        }
        for (start, values) in snapshot.runs() {
            put(start, values.as_ptr(), values.len());
        }
        block
    }

    /// The device's form of a pointer that belongs to a span. It may lie outside the span, as an end pointer does.
    pub fn translate(&self, span: usize, pointer: usize) -> u64 {
        let moved = |region: &Region| {
            region
                .device
                .wrapping_add(pointer.wrapping_sub(region.start) as u64)
        };
        let unsent = (pointer as u64).wrapping_add(self.kept[span].unwrap_or(0));
        self.homes[span].map_or(unsent, |region| moved(&self.regions[region]))
    }

    /// Takes over the memory that holds the regions.
    pub fn take_leases(&mut self) -> Vec<Lease<'d>> {
        std::mem::take(&mut self.leases)
    }

    pub fn all(&self) -> &[Region] {
        &self.regions
    }

    /// The region of a span.
    pub fn home(&self, span: usize) -> Option<&Region> {
        Some(&self.regions[self.homes[span]?])
    }

    /// The device's addresses of the staged outputs, which lie together.
    pub fn staged_outputs(&self) -> Range<usize> {
        let mut staged = self.regions[self.inputs..]
            .iter()
            .filter(|region| region.staged);
        let first = staged.next().map(Region::on_device).unwrap_or_default();
        first.start
            ..staged
                .next_back()
                .map_or(first.end, |last| last.on_device().end)
    }

    /// The device address of a byte that was sent.
    pub fn address_of(&self, host: usize) -> u64 {
        self.range_of(&(host..host))
            .expect("the byte is in a region")
            .start as u64
    }

    /// The device's addresses of some bytes, if they were sent.
    pub fn range_of(&self, host: &Range<usize>) -> Option<Range<usize>> {
        let region = &self.regions[self.at(host.start)?];
        let start = region.device as usize + (host.start - region.start);
        Some(start..start + host.len())
    }

    /// Reads device memory that was written before.
    pub fn read(&self, device: u64, bytes: usize) -> Result<Bytes, Error> {
        if bytes == 0 {
            return Ok(Vec::new());
        }
        let mut contents = vec![MaybeUninit::<u8>::uninit(); bytes];
        // SAFETY: the vector has room, and the driver checks the device's range.
        unsafe {
            self.memory
                .read(device, contents.as_mut_ptr().cast(), bytes)
        }?;
        Ok(contents)
    }

    /// Copies the outputs back, and gives their size.
    ///
    /// # Safety
    ///
    /// They must be writable, and the kernel must have run to its end.
    pub unsafe fn fetch_outputs(&self) -> Result<usize, Error> {
        let outputs = self.regions[self.inputs..].iter().map(|region| Download {
            from: region.device,
            to: with_exposed_provenance_mut(region.start),
            bytes: region.end - region.start,
        });
        let outputs = Vec::from_iter(outputs);
        if !outputs.is_empty() {
            // SAFETY: the caller vouches for the targets.
            unsafe { self.memory.read_all(&outputs) }?;
        }
        Ok(outputs.iter().map(|output| output.bytes).sum())
    }

    /// The region that holds an address. An output may lie in a hole of an input.
    fn at(&self, address: usize) -> Option<usize> {
        let outputs = &self.regions[self.inputs..];
        let output = outputs
            .partition_point(|region| region.start <= address)
            .checked_sub(1);
        let output = output.filter(|&index| address < outputs[index].end);
        output
            .map(|index| self.inputs + index)
            .or_else(|| self.input_at(address))
    }

    /// The input that holds an address, or ends at it.
    fn input_at(&self, address: usize) -> Option<usize> {
        let index = self.regions[..self.inputs]
            .partition_point(|region| region.start <= address)
            .checked_sub(1)?;
        (address <= self.regions[index].end).then_some(index)
    }
}
