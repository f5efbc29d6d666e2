//! Checks launches from four host threads that share one device and one input, while one thread's launches panic.

use std::sync::Barrier;
use std::thread;

use outrigger::Device;

use crate::support::{Outcome, exact, fails_with, same, words};

fn work(dev: &Device, shared: &[u32], id: usize) -> Outcome {
    for round in 0..8 {
        let own = words((id * 100 + round) as u64, 150 + id * 37 + round);
        let n = own.len();
        exact(
            dev,
            &format!("thread {id}, round {round}"),
            n,
            u32::MAX,
            |i, out| *out = own[i] ^ shared[i + id],
        )?;

        let buffer = dev.upload(&own)?;
        let total = dev.reduce(0..n, 0, |i| buffer[i], u32::wrapping_add)?;
        same(
            "total",
            &[total],
            &[own.iter().copied().fold(0, u32::wrapping_add)],
        )?;

        let result = dev.for_range(0..n, |i| {
            assert!(id != 3 || i != round, "only this thread fails")
        });
        if id == 3 {
            fails_with("thread 3", result, &["only this thread fails"])?;
        } else {
            result?;
        }
    }
    Ok(())
}

pub fn check(dev: &Device) -> Outcome {
    let shared = words(1, 400);
    let start = Barrier::new(4);
    thread::scope(|scope| {
        let (dev, shared, start) = (dev, &shared, &start);
        let threads = [0, 1, 2, 3].map(|id| {
            scope.spawn(move || {
                start.wait();
                work(dev, shared, id)
            })
        });
        threads
            .into_iter()
            .try_for_each(|thread| thread.join().expect("the thread finishes"))
    })?;
    Ok(())
}
