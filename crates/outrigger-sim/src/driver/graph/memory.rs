//! The memory that graphs own: allocations that are nodes, and the words that conditional nodes go by.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};

use super::with_graph;
use crate::check::Checks;
use crate::driver::Result;
use crate::driver::context::checks_wanted;
use crate::driver::ffi::{Out, invalid};
use crate::driver::handles::{self, Handle};
use crate::driver::memory::count_allocation;
use crate::memory::{self, Allocation, Kind};
use crate::status::Status;

/// An allocation that has the same address at each launch.
pub struct Reservation {
    pub allocation: Arc<Allocation>,
    /// A launch has left it allocated, and the program has not freed it since.
    pub is_outstanding: AtomicBool,
    was_taken_up: AtomicBool,
}

/// What its address stands for.
enum Registered {
    Reserved(Weak<Reservation>),
    /// Its graphs have gone, and the program has yet to free it.
    Orphan(Arc<Allocation>),
}

impl Reservation {
    pub fn new(kind: Kind, size: u64) -> Result<Arc<Self>> {
        let allocation =
            memory::allocate(kind, size, None, checks_wanted()).ok_or(Status::OUT_OF_MEMORY)?;
        let base = allocation.base;
        let reservation = Arc::new(Self {
            allocation,
            is_outstanding: AtomicBool::new(false),
            was_taken_up: AtomicBool::new(false),
        });
        handles::insert(base, 0, Registered::Reserved(Arc::downgrade(&reservation)));
        Ok(reservation)
    }

    pub fn find(address: u64) -> Result<Arc<Self>> {
        match handles::get::<Registered>(address).as_deref() {
            Ok(Registered::Reserved(reservation))
                if let Some(reservation) = reservation.upgrade() =>
            {
                Ok(reservation)
            }
            _ => invalid(format!(
                "a graph can free only what a graph has allocated, and {address:#x} is not that"
            )),
        }
    }

    /// For a free outside any graph. Gives the allocation, if a launch has left it at that address.
    pub fn give_up(address: u64) -> Option<Arc<Allocation>> {
        match &*handles::get::<Registered>(address).ok()? {
            Registered::Reserved(reservation) => {
                let reservation = reservation.upgrade()?;
                reservation
                    .is_outstanding
                    .swap(false, Relaxed)
                    .then(|| reservation.allocation.clone())
            }
            Registered::Orphan(allocation) => handles::remove::<Registered>(address)
                .ok()
                .map(|_| allocation.clone()),
        }
    }

    /// Notes a launch. Later calls may name the memory before the launch has run.
    pub fn promise(&self) {
        self.is_outstanding.store(true, Relaxed);
        memory::revive(&self.allocation);
    }

    pub fn take_up(&self) {
        count_allocation(self.allocation.size);
        memory::revive(&self.allocation);
        self.allocation.forget_values();
        self.was_taken_up.store(true, Relaxed);
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        let base = self.allocation.base;
        if self.is_outstanding.load(Relaxed) {
            handles::insert(base, 0, Registered::Orphan(self.allocation.clone()));
            return;
        }
        let _ = handles::remove::<Registered>(base);
        // Otherwise a free has released it, or is in some stream.
        if !self.was_taken_up.load(Relaxed) {
            memory::release(&self.allocation, "its graph was destroyed".into());
        }
    }
}

/// Its handle is the address of its word.
pub struct Condition {
    word: Arc<Allocation>,
    /// What each launch starts with.
    default: Option<u32>,
}

impl Condition {
    pub fn find(handle: Handle) -> Result<Arc<Self>> {
        let found = handles::get::<Weak<Self>>(handle)
            .ok()
            .and_then(|condition| condition.upgrade());
        found.map_or_else(|| invalid("there is no such handle of a condition"), Ok)
    }

    pub fn reset(&self) {
        self.default
            .iter()
            .for_each(|value| self.word.write(0, &value.to_le_bytes()));
    }

    pub fn value(&self) -> u32 {
        let mut bytes = [0; 4];
        // SAFETY: the array is that long.
        unsafe { self.word.copy_to(0, bytes.as_mut_ptr(), bytes.len()) };
        u32::from_le_bytes(bytes)
    }
}

impl Drop for Condition {
    fn drop(&mut self) {
        let _ = handles::remove::<Weak<Self>>(self.word.base);
        memory::release(&self.word, "its graph was destroyed".into());
    }
}

api!(
    fn cuGraphConditionalHandleCreate(
        handle: Out<Handle>,
        graph: Handle,
        _context: Handle,
        default: u32,
        flags: u32,
    ) -> Result {
        const ASSIGN_DEFAULT: u32 = 1;
        let word = memory::allocate(Kind::Condition, 4, Some("condition"), Checks::Off)
            .ok_or(Status::OUT_OF_MEMORY)?;
        let condition = Arc::new(Condition {
            word,
            default: (flags == ASSIGN_DEFAULT).then_some(default),
        });
        handle.put(handles::insert(
            condition.word.base,
            0,
            Arc::downgrade(&condition),
        ))?;
        with_graph(graph, |graph| {
            graph.conditions.push(condition);
            Ok(())
        })
    }
);
