//! Checks that what cannot be copied costs nothing until an item touches it, and is then named.

use std::cell::UnsafeCell;
use std::hint::black_box;
use std::sync::{Arc, LazyLock, Mutex, OnceLock, RwLock, mpsc};

use outrigger::Device;

use crate::support::{Outcome, maps, only_on_processor, same, words};

struct Cell {
    value: u32,
    history: Mutex<Vec<u32>>,
    source: Option<Raw>,
}

#[derive(Clone, Copy)]
struct Raw(*const u32);

// SAFETY: it is only read through.
unsafe impl Sync for Raw {}
// SAFETY: as above.
unsafe impl Send for Raw {}

struct Racy(UnsafeCell<u32>);

// SAFETY: each item has its own.
unsafe impl Sync for Racy {}

struct World {
    cells: Vec<Cell>,
    progress: Option<mpsc::Sender<usize>>,
    _settings: Arc<RwLock<String>>,
    _device: Device,
}

impl World {
    fn value(&self, i: usize, reported: usize) -> u32 {
        if let Some(progress) = self.progress.as_ref().filter(|_| i == reported) {
            _ = progress.send(i);
        }
        self.cells[i].value
    }

    fn source(&self, i: usize, read: usize) -> u32 {
        match self.cells[i].source {
            // SAFETY: the words outlive the world.
            Some(raw) if i == read => unsafe { *raw.0 },
            other => other.is_some().into(),
        }
    }
}

fn fields(dev: &Device) -> Outcome {
    let (data, [never, once]) = (words(1, 40), black_box([usize::MAX, 7]));
    let cell = |(i, value): (usize, &u32)| Cell {
        value: *value,
        history: Mutex::new(vec![*value]),
        source: (i % 2 == 1).then_some(Raw(value)),
    };
    let world = dev.keep(World {
        cells: data.iter().enumerate().map(cell).collect(),
        progress: Some(mpsc::channel().0),
        _settings: Arc::default(),
        _device: dev.clone(),
    })?;

    let values = |reported| dev.map(0..40, |i| world.value(i, reported));
    same("a sender", &values(never)?, &data)?;
    only_on_processor(
        dev,
        "a send",
        values(once),
        data.clone(),
        &["item 7", "progress", "send them after"],
    )?;

    let sources = |read| dev.map(6..9, |i| world.source(i, read));
    same("a raw pointer", &sources(never)?, &[0, 1, 0])?;
    only_on_processor(
        dev,
        "a read",
        sources(once),
        vec![0, data[7], 0],
        &["item 7", "cells.source", "extent"],
    )?;

    // A lock that is free looks like any other on a device, where no one would see what is done under it.
    let tries = |tried| {
        dev.map(6..9, |i| {
            i == tried && world.cells[i].history.try_lock().is_ok()
        })
    };
    same("a lock", &tries(never)?, &[false; 3])?;
    only_on_processor(
        dev,
        "a try",
        tries(once),
        vec![false, true, false],
        &["item 7", "cells.history", "Mutex"],
    )
}

/// The compiler cannot tell here which kind of value an access meets.
fn in_doubt(dev: &Device) -> Outcome {
    enum Slot {
        Plain(u32),
        Racy(Racy),
    }
    let slots = [Slot::Plain(3), Slot::Racy(Racy(4.into())), Slot::Plain(5)];
    let address = |i: usize| match &slots[i] {
        Slot::Plain(value) => std::ptr::from_ref(value),
        Slot::Racy(racy) => racy.0.get(),
    };
    // SAFETY: nothing writes meanwhile.
    let reads = dev.map(0..3, |i| unsafe { *address(i) })?;
    same("reads", &reads, &[3, 4, 5])?;
    let written = dev.for_range(0..3, |i| {
        if let Slot::Racy(racy) = &slots[i] {
            // SAFETY: only this item uses it.
            unsafe { *racy.0.get() += 5 }
        }
    });
    // SAFETY: the loop has ended.
    let written = written.map(|()| unsafe { *address(1) });
    only_on_processor(dev, "a write", written, 9, &["item 1", "UnsafeCell<u32>"])
}

fn lazy_values(dev: &Device) -> Outcome {
    static SQUARES: LazyLock<Vec<u32>> = LazyLock::new(|| (0..9).map(|i| i * i).collect());
    let squares = || dev.map(2..4, |i| SQUARES[i]);
    only_on_processor(
        dev,
        "a first use",
        squares(),
        vec![4, 9],
        &["lazy value", "LazyLock::force"],
    )?;
    LazyLock::force(&SQUARES);
    same("a static", &squares()?, &[4, 9])?;

    let names = dev.keep([OnceLock::<String>::new(), OnceLock::from("one".to_owned())])?;
    for name in ["three", "unused"] {
        maps(dev, "cells", 2, |i| {
            names[i].get().map(|name| name.bytes().last())
        })?;
        names[0].get_or_init(|| name.into());
    }
    Ok(())
}

pub fn check(dev: &Device) -> Outcome {
    fields(dev)?;
    in_doubt(dev)?;
    lazy_values(dev)
}
