//! Checks that launches from three threads lose no update of one counter, and leave the count of its `Arc` alone.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::thread;

use outrigger::{Device, Error};

use crate::support::{Outcome, same};

/// Returns clones that were made while the other threads' loops ran.
fn work(dev: &Device, counter: &Arc<AtomicU32>) -> Result<Vec<Arc<AtomicU32>>, Error> {
    let mut clones = Vec::new();
    for _ in 0..20 {
        dev.for_range(0..500, |_| {
            counter.fetch_add(1, Relaxed);
        })?;
        clones.push(Arc::clone(counter));
    }
    Ok(clones)
}

pub fn check(dev: &Device) -> Outcome {
    let counter = Arc::new(AtomicU32::new(0));
    let clones = thread::scope(|scope| {
        [(); 3]
            .map(|()| scope.spawn(|| work(dev, &counter)))
            .map(|thread| thread.join().expect("the thread finishes"))
    });
    let clones: Vec<_> = clones.into_iter().collect::<Result<_, _>>()?;
    same("counter", &[counter.load(Relaxed)], &[3 * 20 * 500])?;
    let owners = 1 + clones.iter().map(Vec::len).sum::<usize>();
    same("owners", &[Arc::strong_count(&counter)], &[owners])?;
    Ok(())
}
