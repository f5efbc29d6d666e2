//! Checks scans, filters and sorts against `std`, on seeded inputs.

use outrigger::Device;

use crate::support::{Outcome, floats, longs, mix, same, words};

pub fn check(dev: &Device) -> Outcome {
    // Around the tiles of each primitive, and some at random.
    let lengths = [0, 1, 2, 97, 896, 897, 1793, 1921]
        .into_iter()
        .chain((0..3).map(|seed| mix(seed) as usize % 6000));
    for (seed, length) in (0..).zip(lengths) {
        let named = |error| format!("length {length}: {error}");
        scans(dev, seed, length)
            .and_then(|()| filter(dev, seed, length))
            .and_then(|()| sorts(dev, seed, length))
            .map_err(named)?;
    }
    deep_scan(dev)?;
    long_runs(dev)
}

/// Long enough for several of the processor's pieces. Other devices show that `host` groups floats as blocks do.
fn long_runs(dev: &Device) -> Outcome {
    let (length, host) = (70_001, Device::named("host")?);
    let values = floats(10, length, 0.0, 1.0);
    let run = |dev: &Device| {
        let (mut scanned, add) = (values[..4000].to_vec(), |a, b| a + b);
        dev.exclusive_scan(&mut scanned, 0.0, add)?;
        scanned.push(dev.reduce(0..length, 0.0, |i| values[i], add)?);
        Ok::<_, outrigger::Error>(scanned)
    };
    same("grouping", &run(dev)?, &run(&host)?)?;
    if dev.limits().memory.is_some() {
        return Ok(());
    }
    let mut totals = vec![0];
    let items = words(11, length);
    items
        .iter()
        .for_each(|item| totals.push(item.wrapping_add(totals[totals.len() - 1])));
    let (mut inclusive, mut exclusive) = (items.clone(), items);
    dev.scan(&mut inclusive, u32::wrapping_add)?;
    dev.exclusive_scan(&mut exclusive, 0, u32::wrapping_add)?;
    same("integers", &inclusive, &totals[1..])?;
    same("integers before", &exclusive, &totals[..length])?;
    filter(dev, 12, length)?;
    (0..3).try_for_each(|seed| sorts(dev, seed, length))
}

/// Composes two maps `x -> a x + b`, which is associative and not commutative.
fn compose(first: [u32; 2], second: [u32; 2]) -> [u32; 2] {
    [
        first[0].wrapping_mul(second[0]),
        first[1].wrapping_mul(second[0]).wrapping_add(second[1]),
    ]
}

fn scans(dev: &Device, seed: u64, length: usize) -> Outcome {
    let maps: Vec<_> = longs(seed, length)
        .iter()
        .map(|&bits| [bits as u32 | 1, (bits >> 32) as u32])
        .collect();
    let mut totals = vec![[1, 0]];
    maps.iter()
        .for_each(|&map| totals.push(compose(totals[totals.len() - 1], map)));
    let (mut slice, mut buffer) = (maps.clone(), dev.upload(&maps)?);
    dev.scan(&mut slice, compose)?;
    dev.exclusive_scan(&mut buffer, [1, 0], compose)?;
    same("scan", &slice, &totals[1..])?;
    same("exclusive scan", &buffer.to_vec()?, &totals[..length])
}

/// Large items make small tiles, and so several levels. Floats show that the grouping is the host's.
fn deep_scan(dev: &Device) -> Outcome {
    let run = |dev: &Device| {
        let mut items: Vec<_> = floats(9, 900, 0.0, 1.0)
            .iter()
            .map(|&value| [value; 9])
            .collect();
        dev.scan(&mut items, |a, b| std::array::from_fn(|i| a[i] + b[i]))
            .map(|()| items)
    };
    same("deep scan", &run(dev)?, &run(&Device::named("host")?)?)
}

fn filter(dev: &Device, seed: u64, length: usize) -> Outcome {
    let items = words(seed, length);
    for limit in [0, 1 << 30, u32::MAX] {
        let keep = |item: &u32| *item < limit;
        same(
            "filter",
            &dev.filter(&items, keep)?.to_vec()?,
            &items.iter().copied().filter(keep).collect::<Vec<_>>(),
        )?;
    }
    Ok(())
}

fn sorts(dev: &Device, seed: u64, length: usize) -> Outcome {
    // Few bits make many equal keys, and passes that can be left out.
    let mask = [0x8000_0013, 0x1f, 0, 0xffff_ffff][if length < 100 || (length > 6000 && seed == 2) {
        3
    } else {
        seed as usize % 3
    }];
    let mut want: Vec<_> = words(seed, length)
        .iter()
        .map(|word| word & mask)
        .zip(0u32..)
        .collect();
    let mut got = want.clone();
    dev.sort_by_key(&mut got, |pair| pair.0.cast_signed())?;
    want.sort_by_key(|pair| pair.0.cast_signed());
    same("sort by integers", &got, &want)?;

    let mut got = dev.upload(&want)?;
    dev.sort_by_key(&mut got, |pair| f32::from_bits(pair.0))?;
    want.sort_by(|a, b| f32::from_bits(a.0).total_cmp(&f32::from_bits(b.0)));
    same("sort by floats", &got.to_vec()?, &want)
}
