//! Checks that a block's own code has its effects once, in order with those of its threads.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};

use outrigger::Device;

use crate::support::{Outcome, ensure, fails_with, place, same, words};

pub fn check(dev: &Device) -> Outcome {
    writes_and_locals(dev)?;
    guarded_by_atomics(dev)?;
    swapped_arrays(dev)?;
    after_a_possible_panic(dev)?;
    panics(dev)
}

/// Compares a device with `host`.
fn agree(
    dev: &Device,
    label: &str,
    run: impl Fn(&Device) -> Result<Vec<u32>, outrigger::Error>,
) -> Outcome {
    same(label, &run(dev)?, &run(&Device::named("host")?)?)
}

fn writes_and_locals(dev: &Device) -> Outcome {
    let input = words(1, 301);
    agree(dev, "writes and locals", |dev| {
        let (mut output, calls) = (input.clone(), AtomicU32::new(0));
        dev.for_each_tile_1d(&mut output, 100, |block, mut tile| {
            calls.fetch_add(1, Relaxed);
            let mut shared = block.shared([70], 1u32);
            shared[0] += 1;
            shared[tile[0] as usize % 70] += 5;
            let mut local = [0u32; 40];
            block.for_each(&mut local, |i, item| {
                *item = shared[i] + shared[69 - i] + i as u32
            });
            local.swap(3, tile[0] as usize % 40);
            tile[0] = local.iter().sum();
            let odd = AtomicU32::new(0);
            block.for_each(&mut tile, |i, item| {
                odd.fetch_add(*item & 1, Relaxed);
                *item = item.wrapping_add(local[i % 40]);
            });
            let last = tile.size()[0] - 1;
            tile[last] ^= odd.into_inner();
        })?;
        output.push(calls.into_inner());
        Ok(output)
    })
}

/// Halves a tile's items until no thread finds one that is large.
fn guarded_by_atomics(dev: &Device) -> Outcome {
    let input: Vec<_> = words(2, 90).iter().map(|word| word >> 20).collect();
    let (mut got, tickets) = (input.clone(), AtomicU32::new(0));
    dev.for_each_tile_1d(&mut got, 45, |block, mut tile| {
        let again = AtomicBool::new(true);
        while again.swap(false, Relaxed) {
            block.for_each(&mut tile, |_, item| {
                *item /= 2;
                if *item > 9 {
                    again.store(true, Relaxed);
                }
            });
        }
        // Every thread must see the one ticket that its block has drawn.
        let ticket = tickets.fetch_add(1, Relaxed);
        if tickets.load(Relaxed) > ticket {
            block.for_each(&mut tile, |_, item| *item += 100 * ticket);
        }
    })?;
    ensure(
        got[0] / 100 + got[45] / 100 == 1,
        "the blocks did not draw one ticket each",
    )?;
    for (got, input) in got.chunks(45).zip(input.chunks(45)) {
        let rounds = (1..)
            .find(|&rounds| input.iter().all(|item| item >> rounds <= 9))
            .unwrap_or(0);
        same(
            "halving",
            got,
            &input
                .iter()
                .map(|item| (item >> rounds) + got[0] / 100 * 100)
                .collect::<Vec<_>>(),
        )?;
    }
    Ok(())
}

fn swapped_arrays(dev: &Device) -> Outcome {
    let (input, rounds) = (words(3, 700), std::hint::black_box(5));
    agree(dev, "swapped arrays", |dev| {
        let mut output = input.clone();
        dev.for_each_tile_1d(&mut output, 300, |block, mut tile| {
            let [length] = block.size();
            let (mut now, mut next) = (
                block.shared_from([length], |[i]| tile[i]),
                block.shared([length], 0),
            );
            for _ in 0..rounds {
                block.for_each(&mut next, |i, item| {
                    *item = now[(i + 1) % length].rotate_left(3) ^ now[i]
                });
                std::mem::swap(&mut now, &mut next);
            }
            // Not associative, so that any other tree gives another result.
            let mixed = block.reduce(
                0..10 * length,
                0,
                |i| now[i / 10],
                |a, b| a.wrapping_mul(31) ^ b,
            );
            block.scan(&mut now, u32::wrapping_add);
            block.for_each(&mut tile, |i, item| *item = now[i] ^ mixed);
        })?;
        Ok(output)
    })
}

/// The later barriers are on a path that a panic would skip, and only some threads work after the last.
fn after_a_possible_panic(dev: &Device) -> Outcome {
    agree(dev, "after a possible panic", |dev| {
        let mut cells = words(4, 37 * 19);
        dev.for_each_tile(&mut cells, 37, [20, 15], |block, mut tile| {
            let mut sums = block.per_thread([20, 15], 2u64);
            block.for_each_2d((&mut sums, &mut tile), |_, _, (sum, cell)| {
                *sum += u64::from(*cell);
                assert!(*sum != 77);
            });
            block.for_each_2d((&mut tile, &mut sums), |_, _, (cell, sum)| {
                *cell = (*sum >> 1) as u32
            });
            block.for_each_2d(tile.parts([3, 2]), |x, y, mut part| {
                let [width, height] = part.size();
                part[[width - 1, height - 1]] = part[[0, 0]] ^ (x + y) as u32;
            });
        })?;
        Ok(cells)
    })
}

/// One thread, or one block, panics between barriers.
fn panics(dev: &Device) -> Outcome {
    let run = |places: &[usize], bad_block: usize| {
        dev.for_each_tile_1d(&mut [0; 192], 64, |block, mut tile| {
            let (start, mut row) = (block.origin()[0], block.shared([64], 1));
            for _ in 0..places.len() / 96 {
                block.for_each(&mut tile, |i, item| *item += row[places[start + i]]); // in a thread
                assert!(block.index()[0] != bad_block, "a bad block"); // in the block
                block.for_each(&mut row, |i, item| *item = tile[63 - i]);
            }
        })
    };
    let (line, mut places) = (
        |marker| place(file!(), include_str!("block_effects.rs"), marker),
        [5; 192],
    );
    fails_with(
        "a block's panic",
        run(&places, 1),
        &["a bad block", &line("in the block")],
    )?;
    places[150] = 64;
    let result = run(&places, 9);
    ensure(
        result.as_ref().is_err_and(|error| error.item() == Some(2)),
        "the panic does not name its block",
    )?;
    fails_with(
        "a thread's panic",
        result,
        &["the len is 64 but the index is 64", &line("in a thread")],
    )?;
    Ok(run(&[5; 192], 9)?)
}
