//! `malloc` on device memory that was allocated beforehand, since the driver's would wait for the kernel.

use std::collections::{BTreeMap, HashMap};

use outrigger_device::Region;

use outrigger_runtime::rpc::Halt;

const ALIGNMENT: u64 = 16;
/// LLVM's own allocator asks for slabs of this size, and tells them and larger blocks by their alignment.
const SLAB: u64 = 2 << 20;

/// Ranges of addresses, as the end for each start.
pub struct Arena {
    free: BTreeMap<u64, u64>,
    used: HashMap<u64, u64>,
}

impl Arena {
    pub fn new(Region { start, size }: Region) -> Self {
        Arena {
            free: [(start, start + size)].into(),
            used: HashMap::new(),
        }
    }

    pub fn allocate(&mut self, size: u64) -> Option<u64> {
        let alignment = if size >= SLAB { SLAB } else { ALIGNMENT };
        let size = size.max(1).checked_next_multiple_of(ALIGNMENT)?;
        let (before, start, after) = self.free.iter().find_map(|(&before, &after)| {
            let start = before.next_multiple_of(alignment);
            (after.checked_sub(start)? >= size).then_some((before, start, after))
        })?;
        self.free.remove(&before);
        let rests = [(before, start), (start + size, after)];
        self.free
            .extend(rests.into_iter().filter(|(start, end)| start < end));
        self.used.insert(start, start + size);
        Some(start)
    }

    pub fn free(&mut self, address: u64) -> Result<(), Halt> {
        let Some(end) = self.used.remove(&address) else {
            let why = format!("freed {address:#x}, which is no live block of `malloc`'s");
            return (address == 0).then_some(()).ok_or(Halt::Refused(why));
        };
        let end = self.free.remove(&end).unwrap_or(end);
        let before = self.free.range(..address).next_back();
        let start = before
            .filter(|&(_, &end)| end == address)
            .map_or(address, |(&start, _)| start);
        self.free.insert(start, end);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn freed_blocks_merge_and_slabs_are_aligned() {
        let (start, size) = (SLAB + 256, 3 * SLAB);
        let mut arena = Arena::new(Region { start, size });
        let blocks = [1, SLAB, 0, 100].map(|size| arena.allocate(size).unwrap());
        assert_eq!(blocks, [start, 2 * SLAB, start + 16, start + 32]);
        assert_eq!(
            [2 * SLAB, u64::MAX].map(|size| arena.allocate(size)),
            [None; 2]
        );
        for index in [2, 0, 1, 3] {
            arena.free(blocks[index]).unwrap();
        }
        assert_eq!(arena.free, [(start, start + size)].into());
        assert!(arena.free(0).is_ok() && arena.free(start).is_err());
    }
}
