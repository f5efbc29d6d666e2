//! The program that `outrigger doctor` builds. Its argument is the driver to report.

use std::error::Error;
use std::fmt::Debug;
use std::process::ExitCode;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use outrigger::Device;

type Outcome = Result<(), Box<dyn Error>>;
type Check = fn(&Device, &Device) -> Outcome;

const CHECKS: [(&str, Check); 8] = [
    ("integers", integers),
    ("floats", floats),
    ("NaNs", special_floats),
    ("captures", captures),
    ("reduction", reduction),
    ("atomics", atomics),
    ("blocks", blocks),
    ("panic", panic),
];

fn main() -> Result<ExitCode, outrigger::Error> {
    let driver = std::env::args().nth(1).unwrap_or_default();
    Ok(ExitCode::from(u8::from(!report(&driver)?)))
}

/// Says whether all of a driver's devices have passed.
fn report(driver: &str) -> Result<bool, outrigger::Error> {
    let (host, mut has_passed) = (Device::named("host")?, true);
    let first = Device::named(driver).inspect_err(|why| println!("{driver:10} missing: {why}"));
    let others = (1..).map_while(|index| Device::named(&format!("{driver}:{index}")).ok());
    for dev in first.into_iter().chain(others) {
        println!(
            "{:10} {}\n{:10} {:?}",
            dev.name(),
            dev.description(),
            "",
            dev.limits()
        );
        for (name, check) in CHECKS.iter().filter(|_| driver != "host") {
            let outcome = check(&dev, &host);
            has_passed &= outcome.is_ok();
            let verdict = outcome.map_or_else(|why| format!("FAILED: {why}"), |()| "ok".into());
            println!("{:10} {name:10} {verdict}", "");
        }
    }
    Ok(has_passed)
}

/// Runs one loop on a device and on the host, and compares the items.
fn agree<T: Debug>(
    devices: [&Device; 2],
    run: impl Fn(&Device) -> Result<Vec<T>, outrigger::Error>,
    are_alike: impl Fn(&T, &T) -> bool,
) -> Outcome {
    let (got, wanted) = (run(devices[0])?, run(devices[1])?);
    match (got.iter().zip(&wanted)).position(|(got, wanted)| !are_alike(got, wanted)) {
        Some(i) => Err(format!("item {i} is {:?}, and {:?} on `host`", got[i], wanted[i]).into()),
        None => Ok(()),
    }
}

fn integers(dev: &Device, host: &Device) -> Outcome {
    let mix = |i: usize| {
        let wide = (i as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        (
            wide.rotate_left(i as u32) / (i as u64 + 3),
            (wide as i8) >> 2,
        )
    };
    agree([dev, host], |dev| dev.map(0..1000, mix), PartialEq::eq)
}

fn floats(dev: &Device, host: &Device) -> Outcome {
    let work = |i: usize| {
        let x = i as f32 * 0.37 + 0.1;
        // A compiler that regroups sums makes `x` of the first.
        [(x + 1e9) - 1e9, x.sqrt() / (x + 3.0), (x * 0.01).exp()]
    };
    let rounding = if dev.limits().exact_rounding {
        0.0
    } else {
        1e-6
    };
    let is_near = |got: &[f32; 3], wanted: &[f32; 3]| {
        (0..3).all(|k| (got[k] - wanted[k]).abs() <= wanted[k] * [0.0, rounding, 1e-6][k])
    };
    agree([dev, host], |dev| dev.map(0..1000, work), is_near)
}

fn special_floats(dev: &Device, host: &Device) -> Outcome {
    let values = vec![f32::NAN, f32::INFINITY, -0.0, 0.0, 1.5, f32::NEG_INFINITY];
    let work = |i: usize| {
        let (a, b) = (values[i / 6], values[i % 6]);
        let tests = [
            a < b,
            a >= b,
            a == b,
            a != b,
            (a * b).is_nan(),
            (a + b).is_finite(),
        ];
        (tests, a as i32, a.max(b) > 1.0)
    };
    agree([dev, host], |dev| dev.map(0..36, work), PartialEq::eq)
}

fn captures(dev: &Device, host: &Device) -> Outcome {
    let words = Vec::from_iter((0..200).map(|i| (i % 3 != 0).then(|| format!("word {}", i * i))));
    let sum = |i: usize| {
        words[i]
            .as_ref()
            .map(|word| word.bytes().map(u32::from).sum::<u32>())
    };
    agree([dev, host], |dev| dev.map(0..200, sum), PartialEq::eq)
}

fn reduction(dev: &Device, host: &Device) -> Outcome {
    let total = |dev: &Device| {
        Ok(vec![dev.reduce(
            0..100_000,
            0,
            |i| i as u32 % 77,
            |a, b| a + b,
        )?])
    };
    agree([dev, host], total, PartialEq::eq)
}

fn atomics(dev: &Device, host: &Device) -> Outcome {
    let count = |dev: &Device| {
        let bins = [const { AtomicU32::new(0) }; 16];
        dev.for_range(0..5000, |i| _ = bins[i * i % 16].fetch_add(1, Relaxed))?;
        Ok(bins.map(AtomicU32::into_inner).into())
    };
    agree([dev, host], count, PartialEq::eq)
}

fn blocks(dev: &Device, host: &Device) -> Outcome {
    let weigh = |dev: &Device| {
        let totals = [const { AtomicU32::new(0) }; 8];
        dev.for_each_block([512], [64], |block| {
            let ([start], mut shared) = (block.origin(), block.shared([64], 0u32));
            let slots = shared.as_atomic();
            block.for_range(0..64, |i| slots[63 - i].store((start + i) as u32, Relaxed));
            block.for_range(0..64, |i| {
                _ = totals[start / 64].fetch_add(shared[i] * i as u32, Relaxed)
            });
        })?;
        Ok(totals.map(AtomicU32::into_inner).into())
    };
    agree([dev, host], weigh, PartialEq::eq)
}

fn panic(dev: &Device, _host: &Device) -> Outcome {
    let short = vec![1u32; 99];
    match dev.map(0..100, |i| short[i]) {
        Err(error)
            if error
                .to_string()
                .contains("the len is 99 but the index is 99") =>
        {
            Ok(())
        }
        Err(error) => Err(error.into()),
        Ok(_) => Err("an index out of bounds went unnoticed".into()),
    }
}
