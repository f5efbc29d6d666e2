//! Checks what the random chains do not have: buffers, `install`, borrowed rows, inner chains, endless ranges, panics and odd comparisons.

use std::cmp::Ordering;
use std::hint::black_box;
use std::panic::{AssertUnwindSafe, catch_unwind};

use outrigger::prelude::*;
use outrigger::{Device, on_device};

use crate::support::{Outcome, ensure, mix, same, words};

pub fn check(dev: &Device) -> Outcome {
    // These must find their device by themselves.
    Device::named("host")?.install(|| over_buffers(dev))?;
    dev.install(|| over_slices(dev))
}

fn over_buffers(dev: &Device) -> Outcome {
    let mut plain = words(1, 1003);
    let now = dev.upload(&plain)?;
    let mut next = now.clone();
    let inner = next.par_iter_mut().skip(1).zip(now.par_windows(3));
    inner.for_each(|(cell, near)| *cell = near[0] ^ near[2] ^ u32::from(on_device()));
    let (old, flag) = (plain.clone(), u32::from(dev.name() != "host"));
    (1..old.len() - 1).for_each(|i| plain[i] = old[i - 1] ^ old[i + 1] ^ flag);
    same("a stencil", &next.to_vec()?, &plain)?;

    let by_digit = |a: &u32, b: &u32| (a % 10).cmp(&(b % 10));
    next.par_sort_by(by_digit);
    plain.sort_by(by_digit);
    same("a sorted buffer", &next.to_vec()?, &plain)
}

fn over_slices(dev: &Device) -> Outcome {
    let mut items = words(2, 300);
    let mut rows = Vec::from_iter(items.chunks_mut(7));
    rows.reverse();
    let rows = rows.into_par_iter().enumerate();
    rows.for_each(|(y, row)| row[0] = y as u32);
    let firsts = Vec::from_iter(items.iter().copied().step_by(7).rev());
    same("rows that were moved", &firsts, &Vec::from_iter(0..43))?;

    let (rows, value) = (black_box(0..300), |&item: &u32| item as f32);
    let inner = |length| {
        let row = &items[..length];
        let odd = row.par_iter().position_first(|item| item % 2 == 1);
        (row.par_iter().map(value).sum::<f32>(), odd)
    };
    let host = Device::named("host")?;
    let wanted = host.install(|| Vec::from_iter(rows.clone().map(inner)));
    let got: Vec<_> = rows.into_par_iter().map(inner).collect();
    same("inner chains", &got, &wanted)?;

    let mut chunks = items.par_rchunks_exact_mut(7);
    chunks.take_remainder().fill(9);
    same(
        "a remainder",
        items.par_chunks_exact(295).remainder(),
        &items[295..],
    )?;
    same("that of a mutable chain", &items[..6], &[9; 6])?;

    let found = (5..=u64::MAX).into_par_iter().find_first(|n| n % 999 == 0);
    same("a search without end", &[found], &[Some(999)])?;

    let mut shuffled = items.clone();
    shuffled.par_sort_by(|&a, &b| match mix(u64::from(a ^ b.rotate_left(9))) % 2 {
        0 => Ordering::Less,
        _ => Ordering::Greater,
    });
    shuffled.sort_unstable();
    items.sort_unstable();
    same("items after a sort in no order", &shuffled, &items)?;

    let hook = std::panic::take_hook();
    std::panic::set_hook(Box::new(|_| {}));
    let result = catch_unwind(AssertUnwindSafe(|| {
        let judge = |&item| {
            if item == 41 {
                std::panic::panic_any(41u8)
            } else {
                item
            }
        };
        items.par_iter().map(judge).collect::<Vec<_>>()
    }));
    std::panic::set_hook(hook);
    ensure(
        result.is_err_and(|payload| payload.downcast_ref() == Some(&41u8)),
        &format!("a panic on {} has lost its payload", dev.name()),
    )
}
