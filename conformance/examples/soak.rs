//! Launches loops from 8 threads, a tenth of them panicking, and fails if the process's memory or handles grow.
//!
//! `cargo outrigger run --release -p conformance --example soak -- [LAUNCHES]` tests the device that
//! `OUTRIGGER_DEVICE` names. It needs Linux's `/proc`.

use std::error::Error;
use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Instant;
use std::{fs, io, thread};

use outrigger::Device;

const THREADS: usize = 8;
const ROUNDS: usize = 10;
/// Pools, caches and the allocator's arenas fill during these.
const WARMING_ROUNDS: usize = 3;

/// What is measured, and how much it may grow all the same.
const GAUGES: [(&str, u64); 4] = [
    ("KiB resident", 1024),
    ("open files", 0),
    ("threads", 2),
    ("mappings", 16),
];

type Outcome<T = ()> = Result<T, Box<dyn Error + Send + Sync>>;

fn measure() -> io::Result<[u64; 4]> {
    let status = fs::read_to_string("/proc/self/status")?;
    let field = |name| {
        let value = status.lines().find_map(|line| {
            line.strip_prefix(name)?
                .split_whitespace()
                .next()?
                .parse()
                .ok()
        });
        value.ok_or(io::ErrorKind::InvalidData)
    };
    Ok([
        field("RssAnon:")?,
        fs::read_dir("/proc/self/fd")?.count() as u64,
        field("Threads:")?,
        fs::read_to_string("/proc/self/maps")?.lines().count() as u64,
    ])
}

/// Each launch has a new buffer, a captured vector, an atomic and an output, of a size that varies.
fn launch(dev: &Device, numbers: Range<usize>) -> Outcome {
    for number in numbers {
        let length = 1 + number % 61;
        let fails = number % 10 == 0;
        let buffer = dev.buffer(length, number as u32)?;
        let table = vec![1; length - usize::from(fails)];
        let (count, mut out) = (AtomicU32::new(0), vec![0; length]);
        let result = dev.for_each(&mut out, |i, item| {
            *item = buffer[i] + table[i];
            count.fetch_add(1, Relaxed);
        });
        match result {
            Err(error) if fails && error.item() == Some(length - 1) => {}
            Ok(())
                if !fails
                    && out == vec![number as u32 + 1; length]
                    && count.into_inner() == length as u32 => {}
            wrong => return Err(format!("launch {number} gave {wrong:?} and {out:?}").into()),
        }
    }
    Ok(())
}

fn main() -> Outcome {
    let launches: usize = std::env::args()
        .nth(1)
        .map_or(Ok(100_000), |text| text.parse())?;
    let (dev, each, start) = (
        &Device::open()?,
        launches.div_ceil(ROUNDS * THREADS),
        Instant::now(),
    );
    let mut readings = Vec::new();
    for round in 0..ROUNDS {
        thread::scope(|scope| {
            let threads: [_; THREADS] = std::array::from_fn(|index| {
                let first = (round * THREADS + index) * each;
                scope.spawn(move || launch(dev, first..first + each))
            });
            threads
                .into_iter()
                .try_for_each(|thread| thread.join().expect("a loop's panic is an `Err`"))
        })?;
        readings.push(measure()?);
    }

    println!(
        "{}: {} launches in {:.1?}",
        dev.name(),
        each * THREADS * ROUNDS,
        start.elapsed()
    );
    let mut verdict = Ok(());
    for (index, (name, slack)) in GAUGES.into_iter().enumerate() {
        let series: Vec<u64> = readings.iter().map(|reading| reading[index]).collect();
        println!("{name:>14}: {series:?}");
        if series[..WARMING_ROUNDS]
            .iter()
            .all(|warm| series[ROUNDS - 1] > warm + slack)
        {
            verdict = Err(format!("the {name} grew").into());
        }
    }
    verdict
}
