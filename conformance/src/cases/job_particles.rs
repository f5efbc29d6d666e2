//! Checks a particle step with a cell list, whose data stays on the device, against all pairs.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use outrigger::{AtomicF32, Device};

use crate::support::{Outcome, ensure, same, words};

const CELLS: usize = 50;
const REACH: u32 = 20;

/// What the particles move through.
struct Medium {
    name: String,
    pushes: Vec<Vec<u32>>,
}

pub fn check(dev: &Device) -> Outcome {
    let medium = dev.keep(Medium {
        name: "brine".into(),
        pushes: (0..CELLS)
            .map(|cell| words(cell as u64, 1 + cell % 3))
            .collect(),
    })?;
    let (pushes, length) = (&medium.pushes, CELLS as u32 * REACH);
    let cell = |x: u32| (x / REACH) as usize;
    let advance = |x: u32, near: usize| {
        (x + pushes[cell(x)][near % pushes[cell(x)].len()] % 7 + medium.name.len() as u32) % length
    };

    let mut want: Vec<_> = words(1, 300).iter().map(|word| word % length).collect();
    let (mut now, mut next, energy) = (
        dev.upload(&want)?,
        dev.buffer(want.len(), 0)?,
        AtomicF32::new(0.0),
    );
    let mut pairs = 0;
    for _ in 0..2 {
        dev.sort_by_key(&mut now, |&x| cell(x) as u32)?;
        let mut starts = dev.buffer(CELLS + 2, 0u32)?;
        let counts = starts.as_atomic();
        dev.for_range(0..now.len(), |i| {
            _ = counts[cell(now[i])].fetch_add(1, Relaxed)
        })?;
        dev.exclusive_scan(&mut starts, 0, u32::wrapping_add)?;
        dev.for_each(&mut next, |i, moved| {
            let (x, [from, to]) = (
                now[i],
                [cell(now[i]).saturating_sub(1), cell(now[i]) + 2]
                    .map(|cell| starts[cell] as usize),
            );
            let near = now[from..to]
                .iter()
                .filter(|other| other.abs_diff(x) < REACH)
                .count();
            energy.fetch_add(0.5 * near as f32, Relaxed);
            *moved = advance(x, near);
        })?;
        std::mem::swap(&mut now, &mut next);

        want.sort_by_key(|&x| cell(x));
        let near = |x: u32| {
            want.iter()
                .filter(|other| other.abs_diff(x) < REACH)
                .count()
        };
        pairs += want.iter().map(|&x| near(x)).sum::<usize>();
        want = want.iter().map(|&x| advance(x, near(x))).collect();
    }
    same("positions", &now.to_vec()?, &want)?;
    same("energy", &[energy.into_inner()], &[0.5 * pairs as f32])?;
    ensure(
        dev.limits().memory.is_none() || dev.keep(AtomicU32::new(0)).is_err(),
        "a value with an atomic was kept",
    )
}
