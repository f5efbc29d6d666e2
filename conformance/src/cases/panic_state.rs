//! Checks what a panic leaves behind: valid outputs, and the effects of the destructors that the host would run.

use std::hint::black_box;
use std::panic::catch_unwind;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use outrigger::Device;

use crate::support::{Outcome, ensure, fails_with, same};

pub fn check(dev: &Device) -> Outcome {
    valid_outputs(dev)?;
    destructors(dev)?;
    destructors_in_blocks(dev)?;
    caught(dev)
}

#[derive(Clone, Copy)]
#[repr(u8)]
#[expect(dead_code, reason = "the payloads are read as bytes")]
enum Cell {
    Flag(bool),
    Level(u8),
    Empty,
}

fn valid_outputs(dev: &Device) -> Outcome {
    let (table, level) = black_box((vec![1u32; 3], 200));
    let mut cells = dev.upload(&[Cell::Flag(true); 4])?;
    let result = dev.for_each_chunk(&mut cells, 1, |i, cell| {
        cell[0] = Cell::Level(level);
        if table[i] > 0 {
            cell[0] = Cell::Empty;
        } else {
            cell[0] = Cell::Flag(false);
        }
    });
    fails_with("an enum", result, &["the index is 3"])?;
    let cells = cells.to_vec()?;
    // SAFETY: both bytes were written by `upload`, and `repr(u8)` puts the tag first.
    let [tag, payload] = unsafe { cells.as_ptr().add(3).cast::<[u8; 2]>().read() };
    ensure(tag != 0 || payload <= 1, "a panic left an invalid `bool`")
}

/// Counts itself while it lives.
struct Visitor<'a>(&'a AtomicU32);

impl<'a> Visitor<'a> {
    fn enter(present: &'a AtomicU32) -> Self {
        present.fetch_add(1, Relaxed);
        Visitor(present)
    }
}

impl Drop for Visitor<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Relaxed);
    }
}

fn destructors(dev: &Device) -> Outcome {
    let (present, table) = (AtomicU32::new(0), black_box(vec![1u32; 70]));
    let result = dev.map(0..100, |i| {
        let _outer = Visitor::enter(&present);
        let first = table[i / 2 + 25];
        let inner = (i % 2 == 0).then(|| Visitor::enter(&present));
        let second = table[i];
        drop(inner);
        first + second + table[i + 1]
    });
    fails_with("destructors", result, &["the len is 70"])?;
    same("visitors left", &[present.into_inner()], &[0])
}

/// Many threads panic, and their block cleans up once.
fn destructors_in_blocks(dev: &Device) -> Outcome {
    let (blocks, threads) = (AtomicU32::new(0), AtomicU32::new(0));
    let (mut items, table) = (vec![0; 192], black_box(vec![1u32; 40]));
    let result = dev.for_each_tile_1d(&mut items, 64, |block, mut tile| {
        let _block = Visitor::enter(&blocks);
        block.for_each(&mut tile, |i, item| {
            let _thread = Visitor::enter(&threads);
            *item = table[i];
        });
    });
    fails_with("a block's destructors", result, &["the len is 40"])?;
    let left = [blocks, threads].map(AtomicU32::into_inner);
    same("blocks and threads left", &left, &[0, 0])
}

fn caught(dev: &Device) -> Outcome {
    let (present, table) = (AtomicU32::new(0), black_box(vec![4u32, 5]));
    let found = dev.map(0..4, |i| {
        let lookup = || {
            let _visitor = Visitor::enter(&present);
            table[i]
        };
        catch_unwind(lookup).unwrap_or(9)
    })?;
    same("caught", &found, &[4, 5, 9, 9])?;
    same("caught visitors", &[present.into_inner()], &[0])
}
