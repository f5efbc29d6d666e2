//! The objects behind handles. A handle is a key and never a pointer, so a stale or wrong one is an error code.

use std::any::Any;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use super::Result;
use crate::lock;
use crate::status::Status;

/// Also a device address: allocations are kept under theirs.
pub type Handle = u64;

struct Entry {
    /// The object whose end is also this one's, or 0.
    owner: Handle,
    object: Arc<dyn Any + Send + Sync>,
}

static OBJECTS: Mutex<BTreeMap<Handle, Entry>> = Mutex::new(BTreeMap::new());
static NEXT: AtomicU64 = AtomicU64::new(0x1e00_0000_0000);

pub fn fresh() -> Handle {
    NEXT.fetch_add(16, Ordering::Relaxed)
}

pub fn insert(handle: Handle, owner: Handle, object: impl Any + Send + Sync) -> Handle {
    let entry = Entry {
        owner,
        object: Arc::new(object),
    };
    lock(&OBJECTS).insert(handle, entry);
    handle
}

pub fn get<T: Any + Send + Sync>(handle: Handle) -> Result<Arc<T>> {
    let object = lock(&OBJECTS)
        .get(&handle)
        .map(|entry| entry.object.clone());
    object
        .and_then(|object| object.downcast().ok())
        .ok_or(Status::INVALID_HANDLE.into())
}

pub fn owner(handle: Handle) -> Option<Handle> {
    lock(&OBJECTS).get(&handle).map(|entry| entry.owner)
}

pub fn remove<T: Any + Send + Sync>(handle: Handle) -> Result<Arc<T>> {
    let object = get(handle)?;
    lock(&OBJECTS)
        .remove(&handle)
        .ok_or(Status::INVALID_HANDLE)?;
    Ok(object)
}

/// Removes what `owner` owns, and what that owns.
pub fn remove_owned(owner: Handle) {
    let mut owners = vec![owner];
    while !owners.is_empty() {
        // Collected first, so that the objects are dropped after the lock.
        let removed: Vec<_> = lock(&OBJECTS)
            .extract_if(.., |_, entry| owners.binary_search(&entry.owner).is_ok())
            .collect();
        owners = removed.into_iter().map(|(handle, _)| handle).collect();
    }
}

#[cfg(libcuda)]
pub fn all<T: Any + Send + Sync>() -> Vec<Arc<T>> {
    lock(&OBJECTS)
        .values()
        .filter_map(|entry| entry.object.clone().downcast().ok())
        .collect()
}
