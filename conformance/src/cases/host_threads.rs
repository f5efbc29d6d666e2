//! Checks launches from four host threads that share one device and one input, while one thread's launches panic, from
//! a thread with a small stack, and from the child of a fork.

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

/// A child can use the host's processor, and is told that any other device is its parent's.
#[cfg(unix)]
fn fork(dev: &Device, shared: &[u32]) -> Outcome {
    let owned = (dev.upload(shared)?, dev.keep(shared.to_vec())?);
    // SAFETY: the child leaves by `_exit`, or by the alarm if it hangs.
    let child = unsafe { libc::fork() };
    if child == 0 {
        // SAFETY: it has no preconditions.
        unsafe { libc::alarm(60) };
        let length = if dev.limits().memory.is_none() {
            1 << 18
        } else {
            10
        };
        let is_right = match dev.map(0..length, |i| shared[i % 400]) {
            Ok(got) => got[length - 1] == shared[(length - 1) % 400],
            Err(error) => {
                dev.limits().memory.is_some() && error.kind() == outrigger::ErrorKind::NoDevice
            }
        };
        drop(owned);
        // SAFETY: as above.
        unsafe { libc::_exit(i32::from(!is_right)) };
    }
    let mut status = -1;
    // SAFETY: it writes only the status.
    unsafe { libc::waitpid(child, &mut status, 0) };
    crate::support::ensure(status == 0, &format!("the child's status is {status}"))?;
    same("after the fork", &owned.0.to_vec()?, shared)
}

/// The stack has room for an item's locals, but not for those of a gang.
fn small_stack(dev: &Device, shared: &[u32]) -> Outcome {
    let item = |i: usize| {
        let mut table = [0f32; 2000];
        (0..2000).for_each(|k| table[k] = (shared[k % 400] ^ i as u32) as f32 * 0.3);
        (0..2000).fold(0.0, |sum, k| {
            sum * 0.5 + table[shared[k % 400] as usize % 2000].sqrt()
        })
    };
    let got = thread::scope(|scope| {
        let thread = thread::Builder::new().stack_size(64 << 10);
        let thread = thread.spawn_scoped(scope, || dev.map(0..256, item));
        thread.map(|thread| thread.join().expect("the thread finishes"))
    })??;
    same("small stack", &got, &Vec::from_iter((0..256).map(item)))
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
    // A GPU's driver needs more than that to compile a kernel.
    if dev.limits().memory.is_none() {
        small_stack(dev, &shared)?;
    }
    #[cfg(unix)]
    fork(dev, &shared)?;
    Ok(())
}
