//! The process's one device address space.
//!
//! Memory that only the device can reach gets made-up addresses, far apart and not soon reused. So an overrun or a
//! stale pointer lands in no allocation, and a host that follows a device pointer crashes as it would with a card.

mod allocation;
mod bytes;
#[cfg_attr(
    not(all(libcuda, target_arch = "x86_64", target_os = "linux")),
    path = "no_mirror.rs"
)]
mod mirror;

use std::collections::{BTreeMap, VecDeque};
use std::ptr::NonNull;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex};

pub use allocation::{Allocation, Kind};
pub use bytes::{Bytes, Cursor, Datum};

use crate::check::Checks;
use crate::{card, lock};

/// The host's.
pub const PAGE: u64 = 4096;

/// Which of the host's uses of a page are noticed.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Guard {
    Writes,
    All,
}

pub struct HostUse {
    pub address: u64,
    pub is_write: bool,
}

/// Where each state space lies among generic addresses.
pub mod window {
    use crate::ptx::types::Space;

    pub const SIZE: u64 = 1 << 32;
    pub const SHARED: u64 = 0x1f00_0000_0000;
    pub const LOCAL: u64 = 0x1f10_0000_0000;
    pub const PARAMETER: u64 = 0x1f20_0000_0000;
    pub const CONSTANT: u64 = 0x1f30_0000_0000;
    pub const CODE: u64 = 0x1f40_0000_0000;
    pub const GLOBAL: std::ops::Range<u64> = 0x2000_0000_0000..0x5000_0000_0000;

    /// The distance between shared variables. Dynamic shared memory comes first, as Halide expects it at address 0.
    pub const SHARED_STRIDE: u64 = 1 << 18;

    pub fn base(space: Space) -> u64 {
        match space {
            Space::Shared => SHARED,
            Space::Local => LOCAL,
            Space::Parameter => PARAMETER,
            Space::Constant => CONSTANT,
            _ => 0,
        }
    }

    /// The space of a generic address. One just outside a window counts as an overrun of that window.
    #[inline]
    pub fn space(address: u64) -> Space {
        match address.wrapping_add(SIZE) & !(16 * SIZE - 1) {
            SHARED => Space::Shared,
            LOCAL => Space::Local,
            PARAMETER => Space::Parameter,
            CONSTANT => Space::Constant,
            _ => Space::Global,
        }
    }
}

/// The least distance between allocations, and so their alignment.
const GAP: u64 = 1 << 16;
const REMEMBERED_FREES: usize = 1 << 14;

struct Freed {
    base: u64,
    size: u64,
    description: String,
}

struct Map {
    live: BTreeMap<u64, Arc<Allocation>>,
    freed: VecDeque<Freed>,
    next_global: u64,
    next_constant: u64,
    used: u64,
}

static MAP: Mutex<Map> = Mutex::new(Map {
    live: BTreeMap::new(),
    freed: VecDeque::new(),
    next_global: window::GLOBAL.start,
    next_constant: window::CONSTANT + GAP,
    used: 0,
});

impl Map {
    fn before(&self, address: u64) -> Option<&Arc<Allocation>> {
        self.live
            .range(..=address)
            .next_back()
            .map(|(_, allocation)| allocation)
    }

    fn reserve(&mut self, kind: Kind, size: u64) -> Option<u64> {
        let (range, next) = match kind {
            Kind::Constant => (
                window::CONSTANT + GAP..window::CONSTANT + window::SIZE,
                &mut self.next_constant,
            ),
            _ => (window::GLOBAL, &mut self.next_global),
        };
        let span = (2 * size + GAP).next_multiple_of(GAP);
        for mut base in [*next, range.start] {
            while base + span <= range.end {
                match self.live.range(..base + span).next_back() {
                    Some((_, other)) if other.base + other.size + GAP > base => {
                        base = (other.base + other.size + GAP).next_multiple_of(GAP)
                    }
                    _ => {
                        *next = base + span;
                        return Some(base);
                    }
                }
            }
        }
        None
    }

    fn insert(&mut self, allocation: Allocation) -> Arc<Allocation> {
        let allocation = Arc::new(allocation);
        self.used += allocation.device_bytes();
        self.live.insert(allocation.base, allocation.clone());
        allocation
    }
}

/// Allocates zeroed memory, unless the card or the host has too little.
pub fn allocate(
    kind: Kind,
    size: u64,
    name: Option<&str>,
    checks: Checks,
) -> Option<Arc<Allocation>> {
    let mut map = lock(&MAP);
    if size > card::MEMORY || (kind != Kind::Pinned && map.used + size > card::MEMORY) {
        return None;
    }
    let base = if kind.host_can_reach() {
        None
    } else {
        Some(map.reserve(kind, size)?)
    };
    Some(map.insert(Allocation::new(kind, base, size, name, checks)?))
}

/// Lets the device reach memory that the host owns, unless it already reaches a part of it.
///
/// # Safety
///
/// The memory must stay valid until the allocation is [released](release) and no kernel uses it.
pub unsafe fn register(data: NonNull<u8>, size: u64) -> Option<Arc<Allocation>> {
    let mut map = lock(&MAP);
    let base = data.as_ptr() as u64;
    if map
        .before(base.checked_add(size - 1)?)
        .is_some_and(|other| other.base + other.size > base)
    {
        return None;
    }
    // SAFETY: the caller keeps the memory valid.
    Some(map.insert(unsafe { Allocation::borrowed(data, size) }))
}

/// Ends an allocation's life, and tells whether it was alive. `how` completes "… that was freed when".
pub fn release(allocation: &Allocation, how: String) -> bool {
    let mut map = lock(&MAP);
    if allocation.freed.swap(true, Ordering::Relaxed) {
        return false;
    }
    map.live.remove(&allocation.base);
    map.used -= allocation.device_bytes();
    if map.freed.len() == REMEMBERED_FREES {
        map.freed.pop_front();
    }
    let description = format!("{allocation}, freed when {how}");
    map.freed.push_back(Freed {
        base: allocation.base,
        size: allocation.size,
        description,
    });
    true
}

/// Brings a released allocation back at its address. A graph's have the same one at each launch.
pub fn revive(allocation: &Arc<Allocation>) {
    let mut map = lock(&MAP);
    if allocation.freed.swap(false, Ordering::Relaxed) {
        map.used += allocation.device_bytes();
        map.live.insert(allocation.base, allocation.clone());
    }
}

/// The allocation that starts at or contains `address`.
pub fn find(address: u64) -> Option<Arc<Allocation>> {
    lock(&MAP)
        .before(address)
        .filter(|found| address - found.base < found.size.max(1))
        .cloned()
}

pub fn available() -> u64 {
    card::MEMORY.saturating_sub(lock(&MAP).used)
}

pub fn is_device_address(address: u64) -> bool {
    window::GLOBAL.contains(&address) || window::space(address) != crate::ptx::types::Space::Global
}

/// Why an access that fits no live allocation is wrong: the name of the mistake, and where the address lies.
pub fn diagnose(address: u64) -> (&'static str, String) {
    let map = lock(&MAP);
    let below = map.before(address);
    if let Some(allocation) = below.filter(|found| address - found.base < found.size) {
        return (
            "out-of-bounds",
            format!("runs past the end of {allocation}"),
        );
    }
    if let Some(freed) = map
        .freed
        .iter()
        .rev()
        .find(|freed| address.wrapping_sub(freed.base) < freed.size)
    {
        return (
            "use after free:",
            format!(
                "is {} bytes into {}",
                address - freed.base,
                freed.description
            ),
        );
    }
    let after = below.map(|found| (address - found.base - found.size, "after", found));
    let before = map
        .live
        .range(address..)
        .next()
        .map(|(base, found)| (base - address, "before", found));
    let nearest = after
        .into_iter()
        .chain(before)
        .min_by_key(|(distance, ..)| *distance);
    match nearest {
        Some((distance, side, allocation)) if distance < 256 || is_device_address(address) => {
            ("out-of-bounds", format!("is {distance} bytes {side} {allocation}"))
        }
        _ if address < GAP => ("null pointer:", "is at or near address 0".into()),
        _ if is_device_address(address) || address >> 48 != 0 => ("out-of-bounds", "is in no allocation".into()),
        _ => (
            "host pointer on the device:",
            "is not device memory; copy the data with cuMemcpyHtoD, or allocate it with cuMemAllocHost".into(),
        ),
    }
}
