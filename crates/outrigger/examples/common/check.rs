//! What the examples of blocks share: a size from the command line, inputs, and a comparison with a plain loop.

use std::error::Error;
use std::fmt::Debug;
use std::process::ExitCode;
use std::time::Instant;

use clap::Parser;
use outrigger::Device;

pub type Outcome = Result<(), Box<dyn Error>>;

/// Runs on the device that OUTRIGGER_DEVICE names, or on the best one, and compares the result with a plain loop's.
#[derive(Parser)]
struct Arguments {
    /// The length of the input, or of its side
    size: Option<u32>,
}

pub fn run(default_size: u32, example: impl FnOnce(&Device, usize) -> Outcome) -> ExitCode {
    let size = Arguments::parse().size.unwrap_or(default_size);
    match Device::open()
        .map_err(Box::from)
        .and_then(|dev| example(&dev, size as usize).map(|()| dev))
    {
        Ok(dev) => {
            println!(
                "ok: `{}` agrees with a plain loop at size {size}",
                dev.name()
            );
            ExitCode::SUCCESS
        }
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

/// Numbers that look random.
pub fn numbers(length: usize, seed: u64) -> impl Iterator<Item = u32> {
    (0..length as u64).map(move |i| {
        ((i + (seed << 40))
            .wrapping_mul(0x9e37_79b9_7f4a_7c15)
            .wrapping_pow(2)
            >> 32) as u32
    })
}

pub fn time(work: impl FnOnce() -> Result<(), outrigger::Error>) -> Outcome {
    let start = Instant::now();
    work()?;
    println!("{:.2?}, loading the kernels included", start.elapsed());
    Ok(())
}

pub fn same<T: PartialEq + Debug>(got: &[T], want: &[T]) -> Outcome {
    match got.iter().zip(want).position(|(got, want)| got != want) {
        Some(i) => Err(format!(
            "item {i} is {:?}, but a plain loop gives {:?}",
            got[i], want[i]
        )
        .into()),
        None => Ok(()),
    }
}
