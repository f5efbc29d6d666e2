//! Checks that batches give the results of plain calls, and that a failure ends one at its loop.

use std::hint::black_box;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use outrigger::{Buffer, Device, Error, ErrorKind};

use crate::support::{Outcome, ensure, fails_with, is_processor, place, same, words};

pub fn check(dev: &Device) -> Outcome {
    changing_captures(dev)?;
    results_on_the_host(dev)?;
    failures(dev)?;
    other_ways_in(dev)
}

/// Adds a term to each item, unless one has reached the limit.
fn add(dev: &Device, items: &mut Buffer<u32>, terms: &[u32], limit: u32) -> Result<(), Error> {
    let body = |i: usize, item: &mut u32| {
        assert!(*item < limit, "{} is too large", { *item });
        *item += terms[i % terms.len()];
    };
    dev.for_each(items, body) // add
}

fn add_one(dev: &Device, items: &mut Buffer<u32>) -> Result<(), Error> {
    add(dev, items, &[1], u32::MAX)
}

/// Each loop sees its captures as they were at its call. The steps are more than a batch queues at once.
fn changing_captures(dev: &Device) -> Outcome {
    let (mut items, mut terms) = (dev.buffer(5, 0)?, vec![0; 2]);
    dev.batch(|dev| {
        for step in 0..1100 {
            terms[0] = step;
            add(dev, &mut items, &terms, u32::MAX)?;
        }
        // These are large enough to overlap with the loops before them, and their memory is used again at once.
        (1..5).try_for_each(|step| add(dev, &mut items, &vec![step; 100_000], u32::MAX))
    })?;
    let sum = 1099 * 1100 / 2 + 10;
    same("steps", &items.to_vec()?, &[sum, 10, sum, 10, sum])?;

    let mut sums = dev.buffer(70_000, 0u32)?;
    dev.batch(|dev| {
        for seed in 0..3 {
            let mut dropped = dev.upload(&words(seed, 70_000))?;
            dropped.write_from(0, &[7])?;
            dev.for_each(&mut sums, |i, sum| *sum ^= dropped[i])?;
        }
        Ok(())
    })?;
    let all = [0, 1, 2].map(|seed| words(seed, 70_000));
    let mut want = Vec::from_iter((0..70_000).map(|i| all[0][i] ^ all[1][i] ^ all[2][i]));
    want[0] = 7;
    same("dropped buffers", &sums.to_vec()?, &want)
}

fn results_on_the_host(dev: &Device) -> Outcome {
    let (mut items, count) = (dev.buffer(3, 0)?, AtomicU32::new(0));
    let seen = dev.batch(|dev| {
        add_one(dev, &mut items)?;
        let copy = items.to_vec()?[0];
        add_one(dev, &mut items)?;
        let mapped = dev.map(0..3, |i| items[i])?[2];
        add_one(dev, &mut items)?;
        dev.for_range(0..3, |i| _ = count.fetch_add(items[i], Relaxed))?;
        let counted = count.load(Relaxed);
        dev.batch(|dev| add_one(dev, &mut items))?;
        let clone = items.clone();
        add_one(dev, &mut items)?;
        Ok([copy, mapped, counted, clone.to_vec()?[0]])
    })?;
    same("results", &seen, &[1, 2, 9, 4])?;
    same("items", &items.to_vec()?, &[5; 3])
}

fn failures(dev: &Device) -> Outcome {
    let (mut items, mut others) = (dev.buffer(300, 0)?, dev.buffer(300, 0)?);
    let (mut on_host, mut made) = ([0; 3], None);
    let result = dev.batch(|dev| {
        for _ in 0..20 {
            // Even a caller that ignores the error gets no further.
            let _ = add(dev, &mut items, &[1], 7);
            let _ = add_one(dev, &mut others);
        }
        made = Some(dev.buffer(3, 9)?);
        let _ = dev.for_each_tile_1d(&mut others, 64, |block, mut tile| {
            block.for_each(&mut tile, |_, item| *item = 0)
        });
        let _ = dev.for_each(&mut on_host, |_, item| *item = 1);
        Ok(())
    });
    same(
        "kind",
        &[result.as_ref().err().map(Error::kind)],
        &[Some(ErrorKind::Panic)],
    )?;
    let site = place(file!(), include_str!("batches.rs"), "add");
    let parts = ["7 is too large", &site];
    fails_with(
        "panic",
        result,
        &parts[..if is_processor(dev) { 1 } else { 2 }],
    )?;
    same("failed", &items.to_vec()?, &[7; 300])?;
    same("skipped", &others.to_vec()?, &[7; 300])?;
    same("on the host", &on_host, &[0; 3])?;
    same("made", &made.ok_or("no buffer")?.to_vec()?, &[9; 3])?;

    let mut read = [1; 2];
    let result = dev.batch(|dev| {
        let _ = add(dev, &mut items, &[1], 7);
        others.read_into(0, &mut read)
    });
    fails_with("read", result, &["too large"])?;
    same("target of a read", &read, &[1; 2])?;

    // The loop fails before the call with the wrong shape.
    let result = dev.batch(|dev| {
        add(dev, &mut items, &[1], 7)?;
        others.write_from(300, &[0])
    });
    fails_with("first error", result, &["too large"])?;

    let unwound = catch_unwind(AssertUnwindSafe(|| {
        dev.batch(|dev| {
            add_one(dev, &mut others)?;
            let _ = add(dev, &mut items, &[1], 7);
            match black_box(true) {
                true => std::panic::resume_unwind(Box::new(())),
                false => Ok(()),
            }
        })
    }));
    ensure(unwound.is_err(), "the closure's panic was lost")?;
    dev.batch(|dev| add_one(dev, &mut others))?;
    same("afterwards", &others.to_vec()?, &[9; 300])
}

/// The outer handle, another thread, and a handle that outlives its batch.
fn other_ways_in(outer: &Device) -> Outcome {
    let (mut items, mut others) = (outer.buffer(3, 0)?, outer.buffer(3, 0)?);
    let result = outer.batch(|dev| {
        add_one(dev, &mut others)?;
        add_one(outer, &mut others)?;
        let _ = add(dev, &mut items, &[1], 0);
        let _ = std::thread::scope(|scope| scope.spawn(|| add_one(dev, &mut others)).join());
        add_one(outer, &mut others)
    });
    fails_with("outer handle", result, &["too large"])?;
    same("others", &others.to_vec()?, &[2; 3])?;

    let kept = outer.batch(|dev| Ok(dev.clone()))?;
    fails_with(
        "kept handle",
        add(&kept, &mut items, &[1], 0),
        &["too large"],
    )?;
    Ok(add_one(&kept, &mut items)?)
}
