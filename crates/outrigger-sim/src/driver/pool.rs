//! Stream-ordered allocation. A pool only counts, and keeps no memory, so that a use after free can be caught.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, LazyLock, Mutex};

use super::device::require_device;
use super::ffi::{In, Out, invalid};
use super::graph::Reservation;
use super::handles::{self, Handle};
use super::stream::Stream;
use super::work::Work;
use super::{Result, memory};
use crate::lock;
use crate::memory::Kind;
use crate::status::Status;

/// `CUmemPool_attribute`. Those before the threshold are `int`s.
const THRESHOLD: usize = 4;
const RESERVED: usize = 5;
const RESERVED_HIGH: usize = 6;
const USED: usize = 7;
const USED_HIGH: usize = 8;

/// `CUmemLocationType` and `CUmemAllocationType`
const ON_DEVICE: u32 = 1;
const PINNED: u32 = 1;
const MANAGED: u32 = 2;

/// `CUmemPoolProps`
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Properties {
    allocation_type: u32,
    handle_types: u32,
    location: Location,
    security: usize,
    max_size: u64,
    reserved: [u64; 7],
}

impl Properties {
    pub const DEFAULT: Self = Self {
        allocation_type: PINNED,
        handle_types: 0,
        location: Location {
            kind: ON_DEVICE,
            id: 0,
        },
        security: 0,
        max_size: 0,
        reserved: [0; 7],
    };
}

/// `CUmemLocation`
#[derive(Clone, Copy)]
#[repr(C)]
struct Location {
    kind: u32,
    id: i32,
}

struct Pool {
    kind: Kind,
    max_size: u64,
    attributes: Mutex<[u64; 9]>,
}

/// Bytes that count against a pool.
pub struct Loan {
    pub pool: Handle,
    books: Arc<Pool>,
    size: u64,
}

impl Drop for Loan {
    fn drop(&mut self) {
        let mut attributes = lock(&self.books.attributes);
        attributes[USED] -= self.size;
        attributes[RESERVED] -= self.size;
    }
}

fn create(kind: Kind, max_size: u64) -> Handle {
    let max_size = if max_size == 0 { u64::MAX } else { max_size };
    let attributes = Mutex::new([0, 1, 1, 1, 0, 0, 0, 0, 0]);
    handles::insert(
        handles::fresh(),
        0,
        Pool {
            kind,
            max_size,
            attributes,
        },
    )
}

const KINDS: [Kind; 3] = [Kind::Device, Kind::Pinned, Kind::Managed];
static DEFAULTS: LazyLock<[Handle; 3]> = LazyLock::new(|| KINDS.map(|kind| create(kind, 0)));
/// What has been set in their place, or 0.
static CHOSEN: [AtomicU64; 3] = [const { AtomicU64::new(0) }; 3];

/// An index into [`KINDS`].
fn class(location: Location, allocation_type: u32) -> Result<usize> {
    match (allocation_type, location.kind) {
        (MANAGED, _) => Ok(2),
        (PINNED, ON_DEVICE) => require_device(location.id).map(|()| 0),
        (PINNED, 2..=4) => Ok(1),
        _ => invalid("there is no such type or location of memory"),
    }
}

fn current(class: usize) -> Handle {
    Some(CHOSEN[class].load(Relaxed))
        .filter(|&pool| pool != 0)
        .unwrap_or(DEFAULTS[class])
}

fn choose(class: usize, pool: Handle) -> Result {
    if handles::get::<Pool>(pool)?.kind != KINDS[class] {
        return invalid("the pool has another type or location of memory");
    }
    CHOSEN[class].store(pool, Relaxed);
    Ok(())
}

fn allocate(address: &Out<u64>, size: u64, pool: Handle, stream: Handle) -> Result {
    let (stream, books) = (Stream::find(stream)?, handles::get::<Pool>(pool)?);
    address.put(0)?;
    if size != 0 && stream.is_captured()? {
        let reservation = Reservation::new(books.kind, size)?;
        address.put(reservation.allocation.base)?;
        return stream.submit(Work::Allocate(reservation));
    }
    let mut attributes = lock(&books.attributes);
    let used = attributes[USED]
        .checked_add(size)
        .filter(|&used| used <= books.max_size);
    let used = used.ok_or(Status::OUT_OF_MEMORY)?;
    (attributes[USED], attributes[RESERVED]) = (used, used);
    drop(attributes);
    let loan = Loan {
        pool,
        books: books.clone(),
        size,
    };
    address.put(memory::allocate(
        &stream.context,
        books.kind,
        size,
        0,
        Some(loan),
    )?)?;
    let mut attributes = lock(&books.attributes);
    for high in [RESERVED_HIGH, USED_HIGH] {
        attributes[high] = attributes[high].max(used);
    }
    Ok(())
}

api!(
    fn cuMemAllocAsync(address: Out<u64>, size: u64, stream: Handle) -> Result {
        allocate(&address, size, current(0), stream)
    }

    fn cuMemAllocFromPoolAsync(
        address: Out<u64>,
        size: u64,
        pool: Handle,
        stream: Handle,
    ) -> Result {
        allocate(&address, size, pool, stream)
    }

    fn cuMemPoolCreate(pool: Out<Handle>, properties: In<Properties>) -> Result {
        let properties = properties.get()?;
        if properties.handle_types != 0 {
            return invalid("the simulator cannot share a pool with other processes");
        }
        let class = class(properties.location, properties.allocation_type)?;
        pool.put(create(KINDS[class], properties.max_size))
    }

    fn cuMemPoolDestroy(pool: Handle) -> Result {
        if DEFAULTS.contains(&pool) {
            return invalid("a default pool cannot be destroyed");
        }
        for chosen in &CHOSEN {
            let _ = chosen.compare_exchange(pool, 0, Relaxed, Relaxed);
        }
        handles::remove::<Pool>(pool).map(drop)
    }

    fn cuDeviceGetDefaultMemPool(pool: Out<Handle>, device: i32) -> Result {
        require_device(device).and_then(|()| pool.put(DEFAULTS[0]))
    }

    fn cuDeviceGetMemPool(pool: Out<Handle>, device: i32) -> Result {
        require_device(device).and_then(|()| pool.put(current(0)))
    }

    fn cuDeviceSetMemPool(device: i32, pool: Handle) -> Result {
        require_device(device).and_then(|()| choose(0, pool))
    }

    fn cuMemGetDefaultMemPool(pool: Out<Handle>, location: In<Location>, kind: u32) -> Result {
        pool.put(DEFAULTS[class(location.get()?, kind)?])
    }

    fn cuMemGetMemPool(pool: Out<Handle>, location: In<Location>, kind: u32) -> Result {
        pool.put(current(class(location.get()?, kind)?))
    }

    fn cuMemSetMemPool(location: In<Location>, kind: u32, pool: Handle) -> Result {
        choose(class(location.get()?, kind)?, pool)
    }

    fn cuMemPoolGetAttribute(pool: Handle, which: u32, value: Out<u64>) -> Result {
        let attributes = *lock(&handles::get::<Pool>(pool)?.attributes);
        match which as usize {
            which @ 1..THRESHOLD => value.narrow().put(attributes[which] as u32),
            which @ THRESHOLD..=USED_HIGH => value.put(attributes[which]),
            _ => invalid(format!("there is no pool attribute {which}")),
        }
    }

    fn cuMemPoolSetAttribute(pool: Handle, which: u32, value: Out<u64>) -> Result {
        let value = match which as usize {
            1..THRESHOLD => value.narrow().get()?.into(),
            THRESHOLD => value.get()?,
            RESERVED_HIGH | USED_HIGH if value.get()? == 0 => 0,
            _ => return invalid(format!("pool attribute {which} cannot be set to that")),
        };
        lock(&handles::get::<Pool>(pool)?.attributes)[which as usize] = value;
        Ok(())
    }

    // It has nothing to give back, and the one device can always reach it.
    #[also(cuMemPoolSetAccess)]
    fn cuMemPoolTrimTo(pool: Handle) -> Result {
        handles::get::<Pool>(pool).map(drop)
    }

    fn cuMemPoolGetAccess(flags: Out<u32>, pool: Handle, location: In<Location>) -> Result {
        const READ_WRITE: u32 = 3;
        let reaches =
            location.get()?.kind == ON_DEVICE || handles::get::<Pool>(pool)?.kind.host_can_reach();
        flags.put(if reaches { READ_WRITE } else { 0 })
    }
);
