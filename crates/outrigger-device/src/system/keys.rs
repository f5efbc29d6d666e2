//! The thread-local values of `pthread.h`, for one thread. As on Linux, its end runs none of their destructors.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use super::calls::errno;

const PTHREAD_KEYS_MAX: usize = 1024;

static VALUES: [AtomicUsize; PTHREAD_KEYS_MAX] = [const { AtomicUsize::new(0) }; PTHREAD_KEYS_MAX];
static CREATED: AtomicUsize = AtomicUsize::new(0);

pub fn create(key: &mut u32) -> isize {
    match CREATED.fetch_add(1, Relaxed) {
        PTHREAD_KEYS_MAX.. => errno::EAGAIN,
        index => {
            *key = index as u32;
            0
        }
    }
}

pub fn get(key: u32) -> usize {
    VALUES
        .get(key as usize)
        .map_or(0, |value| value.load(Relaxed))
}

pub fn set(key: u32, new: usize) -> isize {
    VALUES.get(key as usize).map_or(errno::EINVAL, |value| {
        value.store(new, Relaxed);
        0
    })
}
