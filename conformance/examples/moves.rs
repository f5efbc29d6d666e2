//! Loops that a GPU cannot finish. The tests run it with the simulator in the place of NVIDIA's driver.

use std::hint::black_box;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use outrigger::{Device, Error};

fn show<T: std::fmt::Debug>(name: &str, result: Result<T, Error>) {
    println!("{name}: {:?}", result.map_err(|error| error.kind()));
}

fn main() -> Result<(), Error> {
    let (dev, hits) = (Device::open()?, Mutex::new(0));
    let hit = |i: usize, rare: usize| {
        if i == rare {
            *hits.lock().unwrap() += 1;
        }
    };
    let (never, last) = black_box((usize::MAX, 99));

    for rare in [never, last, never] {
        let (mut items, calls) = ([1; 100], AtomicU32::new(0));
        let result = dev.for_each(&mut items, |i, item| {
            *item += 1;
            calls.fetch_add(1, Relaxed);
            hit(i, rare);
        });
        show(
            "effects",
            result.map(|()| (items.iter().sum::<u32>(), calls.into_inner())),
        );
    }

    let lines = |printed| {
        dev.for_range(0..100, |i| {
            if i == printed {
                println!("item {i}");
            }
            hit(i, last);
        })
    };
    show("a line before", lines(last));
    show("no line before", lines(never));
    show("a line after the move", lines(last));

    let mut buffer = dev.buffer(100, 1)?;
    let written = dev.for_each(&mut buffer, |i, item| {
        *item += 1;
        hit(i, last);
    });
    show("a written buffer", written);
    println!("written twice: {}", buffer.to_vec()?.contains(&3));
    let read = dev.map(0..100, |i| {
        hit(i, last);
        buffer[i]
    });
    show("a read buffer", read.map(drop));

    let counted = |i| {
        hit(i, last);
        i
    };
    show("reduce", dev.reduce(0..5000, 0, counted, |a, b| a + b));
    let mut numbers = [99, 3, 50];
    show(
        "sort",
        dev.sort_by_key(&mut numbers, |&number| counted(number))
            .map(|()| numbers),
    );
    show(
        "filter",
        dev.filter(&[99, 3, 50], |&number| counted(number) > 9)
            .and_then(|kept| dev.map(0..2, |i| kept[i])),
    );
    println!("hits: {}", hits.lock().unwrap());
    Ok(())
}
