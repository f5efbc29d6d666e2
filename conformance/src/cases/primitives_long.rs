//! Checks the forms that a card's primitives take for integers, for numbers that are their own keys, and for long ranges.

use std::cmp::Reverse;

use outrigger::Device;

use crate::support::{Outcome, fails_with, floats, longs, same, words};

pub fn check(dev: &Device) -> Outcome {
    // Around the tiles of the one-pass forms.
    for (seed, length) in (0..).zip([1, 2816, 5889, 18_000]) {
        let named = |error| format!("length {length}: {error}");
        scans(dev, seed, length)
            .and_then(|()| filters(dev, seed, length))
            .and_then(|()| sorts(dev, seed, length.min(9000)))
            .map_err(named)?;
    }
    failures(dev)?;
    long_sum(dev)
}

/// Composes two maps `x -> a x + b` that are packed into a number each, which is associative and not commutative.
fn compose(first: u64, second: u64) -> u64 {
    let (a, b) = (second as u32, (second >> 32) as u32);
    let sum = ((first >> 32) as u32).wrapping_mul(a).wrapping_add(b);
    u64::from((first as u32).wrapping_mul(a)) | u64::from(sum) << 32
}

fn scans(dev: &Device, seed: u64, length: usize) -> Outcome {
    let maps = Vec::from_iter(longs(seed, length).iter().map(|map| map | 1));
    let mut totals = vec![1];
    (maps.iter()).for_each(|&map| totals.push(compose(totals[totals.len() - 1], map)));
    for skipped in [0, 1] {
        let mut got = dev.upload(&maps)?;
        match skipped {
            0 => dev.exclusive_scan(&mut got, 1, compose),
            _ => dev.scan(&mut got, compose),
        }?;
        same("scan", &got.to_vec()?, &totals[skipped..][..length])?;
    }
    Ok(())
}

fn filters(dev: &Device, seed: u64, length: usize) -> Outcome {
    let items = words(seed, length);
    for limit in [0, 1 << 26, 1 << 31, u32::MAX] {
        let keep = |item: &u32| *item < limit;
        let want = Vec::from_iter(items.iter().copied().filter(keep));
        same("filter", &dev.filter(&items, keep)?.to_vec()?, &want)?;
    }
    Ok(())
}

/// Floats that are their own keys need none, but one odd key spoils that.
fn sorts(dev: &Device, seed: u64, length: usize) -> Outcome {
    let bits = |floats: &[f32]| Vec::from_iter(floats.iter().map(|float| float.to_bits()));
    for (mask, is_odd) in [(!0, false), (0x80ff_00f0, false), (0xff_ff03, true)] {
        let items = words(seed, length).into_iter().map(|word| word & mask);
        let mut want = Vec::from_iter(items.map(f32::from_bits));
        let odd = if is_odd {
            want[length / 2].to_bits()
        } else {
            1 << 31 | 1
        };
        let key = |item: &f32| if item.to_bits() == odd { -1.0 } else { *item };
        let mut got = dev.upload(&want)?;
        dev.batch(|dev| dev.sort_by_key(&mut got, key))?;
        want.sort_by(|a, b| key(a).total_cmp(&key(b)));
        same("floats", &bits(&got.to_vec()?), &bits(&want))?;
    }
    let mut want = longs(seed, length.min(700));
    let mut got = want.clone();
    dev.sort_by_key(&mut got, |&long| Reverse(long >> 3))?;
    want.sort_by_key(|&long| Reverse(long >> 3));
    same("longs", &got, &want)
}

/// No block may be left waiting for one that has panicked.
fn failures(dev: &Device) -> Outcome {
    let mut items = words(7, 12_000);
    let bad = items[3];
    let keep = |&item: &u32| {
        assert!(item != bad, "a bad item");
        item % 2 == 0
    };
    fails_with("filter", dev.filter(&items, keep), &["a bad item"])?;
    let add = |a: u32, b| a.checked_add(b).expect("too much");
    fails_with("scan", dev.scan(&mut items, add), &["too much"])
}

/// A sweep for each of a small card's processors, and a rest.
fn long_sum(dev: &Device) -> Outcome {
    let length = (dev.limits().processors.min(16) << 15) + 2500;
    let values = floats(3, length + 1, -1.0, 1.0);
    let sums = |dev: &Device| {
        let values = dev.upload(&values).ok()?;
        let sum = |start| dev.reduce(start..start + length, 0.0, |i| values[i], |a, b| a + b);
        Some([sum(0).ok()?, sum(1).ok()?])
    };
    let want = sums(&Device::named("host")?).ok_or("`host` has failed")?;
    same("sums", &[sums(dev)], &[Some(want)])
}
