//! Checks loops that the device shares with `host`, with `cpu` and with itself.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use outrigger::{Device, ErrorKind, Group, on_device};

use crate::support::{Outcome, ensure, fails_with, floats, same, words};

static TOTAL: AtomicU32 = AtomicU32::new(0);

/// A device that changes copies of the atomics, beside one that changes them in place.
fn atomics(group: &Group) -> Outcome {
    let rows = [3, 5].map(|length| Vec::from_iter((0..length).map(|_| (1, AtomicU32::new(0)))));
    for _ in 0..6 {
        group.for_each(&mut vec![(); 6000], |i, ()| {
            let (step, count) = &rows[i % 2][i % 3];
            count.fetch_add(*step, Relaxed);
        })?;
        group.for_each(&mut vec![(); 6000], |_, ()| _ = TOTAL.fetch_add(1, Relaxed))?;
    }
    let counts = rows.iter().flatten().map(|one| one.1.load(Relaxed));
    same(
        "atomics",
        &[counts.sum(), TOTAL.swap(0, Relaxed)],
        &[36_000; 2],
    )
}

pub fn check(dev: &Device) -> Outcome {
    let host = Device::named("host")?;
    for other in Device::named("cpu").into_iter().chain([host.clone()]) {
        atomics(&Group::new([other.clone(), dev.clone(), other])?)?;
    }
    let group = Group::weighted([(dev.clone(), 5), (host.clone(), 2), (dev.clone(), 3)])?;

    // Parts of bytes meet in the middle of a word.
    let input = words(1, 1010);
    let (mut low, mut extracted) = (vec![1u8; 1010], vec![false; 1010]);
    group.for_each((&mut low, &mut extracted), |i, (low, extracted)| {
        (*low, *extracted) = (low.wrapping_add(input[i] as u8), on_device());
    })?;
    same(
        "bytes",
        &low,
        &Vec::from_iter(input.iter().map(|&word| (word as u8).wrapping_add(1))),
    )?;
    let is_extracted = |i| dev.name() != "host" && !(505..707).contains(&i);
    same(
        "parts",
        &extracted,
        &Vec::from_iter((0..1010).map(is_extracted)),
    )?;

    let fill = |cells: &mut [usize], bad: usize| {
        group.for_each_2d(cells, 7, |x, y, cell| {
            assert!(7 * y + x != bad, "a bad cell");
            *cell = 100 * y + x;
        })
    };
    let mut cells = vec![0; 7 * 13];
    fill(&mut cells, usize::MAX)?;
    same(
        "rows",
        &cells,
        &Vec::from_iter((0..7 * 13).map(|i| i / 7 * 100 + i % 7)),
    )?;
    fails_with(
        "the last band",
        fill(&mut cells, 88),
        &["item 88 ", "a bad cell"],
    )?;
    ensure(
        fill(&mut cells[1..], 0).is_err_and(|error| error.kind() == ErrorKind::Shape),
        "a wrong width is an error",
    )?;

    let terms = floats(2, 3001, -1e6, 1e6);
    let (term, add) = (|i: usize| terms[i], |a: f32, b: f32| a + b);
    let plain = (0..12).fold(terms[3..].to_vec(), |level, _| {
        level.chunks(2).map(|pair| pair.iter().sum()).collect()
    });
    same("sum", &[group.reduce(3..3001, 0.0, term, add)?], &plain)?;

    if dev.name() != "host" {
        let mut buffer = dev.buffer(10, 0u8)?;
        let result = group.for_each(&mut buffer, |_, item| *item = 1);
        ensure(
            result.is_err_and(|error| error.kind() == ErrorKind::WrongDevice),
            "a buffer cannot be shared",
        )?;
        same("untouched", &buffer.to_vec()?, &[0; 10])?;
    }
    Ok(())
}
