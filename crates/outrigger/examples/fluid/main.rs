//! Simulates the vortices behind a cylinder, measures how often they are shed, and draws them.
//!
//! ```text
//! cargo outrigger run --release --example fluid -- [--diameter CELLS] [--steps N] [--output FILE]
//! ```

mod flow;

use std::error::Error;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Instant;

use clap::Parser;
use image::{ImageFormat, Rgb, RgbImage};
use indicatif::ProgressIterator;
use outrigger::Device;

use crate::flow::{Channel, SPEED, Strip};

/// The probe is all that the host reads while the flow runs.
const STEPS_PER_PROBE: usize = 10;

/// Simulates flow past a cylinder, and draws its vorticity.
#[derive(Parser)]
struct Arguments {
    #[command(flatten)]
    channel: Channel,
    /// The PNG to write
    #[arg(short, long, default_value = "fluid.png")]
    output: PathBuf,
}

fn main() -> ExitCode {
    if let Err(error) = run(Arguments::parse()) {
        eprintln!("error: {error}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}

fn run(Arguments { channel, output }: Arguments) -> Result<(), Box<dyn Error>> {
    let (dev, length, height) = (Device::open()?, channel.length(), channel.height());
    println!(
        "{length} x {height} cells on {} ({})",
        dev.name(),
        dev.description()
    );
    let mut strip = Strip::new(&dev, channel, 0..length)?;

    // Two diameters behind the cylinder's centre, the flow swings from side to side once for each pair of vortices.
    let (diameter, mut swings) = (usize::from(channel.diameter), Vec::new());
    let (probe, mut cell) = ((4 * diameter + 1) * height + 2 * diameter, [[0.0; 9]]);
    let start = Instant::now();
    for step in (0..channel.steps()).progress() {
        strip.step()?;
        if step % STEPS_PER_PROBE == 0 {
            strip.cells.read_into(probe, &mut cell)?;
            swings.push(flow::velocity(&cell[0])[1]);
        }
    }
    let time = start.elapsed();
    let rate = (length * height) as f64 * channel.steps() as f64 / time.as_secs_f64() / 1e6;
    println!(
        "{} steps in {time:.1?}: {rate:.0} million cell updates a second",
        channel.steps()
    );

    let velocities = strip.velocities()?;
    println!("{}", flow::summary(&velocities)?);
    match period(&swings[swings.len() * 2 / 3..]) {
        Some(probes) => {
            let strouhal = diameter as f32 / (SPEED * probes * STEPS_PER_PROBE as f32);
            println!("Strouhal number {strouhal:.3} (a fine grid gives about 0.30)");
        }
        None => println!("no steady shedding of vortices yet; give more --steps"),
    }
    draw(channel, &velocities)
        .save_with_format(&output, ImageFormat::Png)
        .map_err(|error| format!("cannot write {}: {error}", output.display()))?;
    println!("wrote {}", output.display());
    Ok(())
}

/// The mean distance between the places where a wave rises through a level well above the noise.
fn period(wave: &[f32]) -> Option<f32> {
    let level = SPEED / 10.0;
    let rises: Vec<f32> = (wave.windows(2).enumerate())
        .filter(|(_, pair)| pair[0] < level && pair[1] >= level)
        .map(|(index, pair)| index as f32 + (level - pair[0]) / (pair[1] - pair[0]))
        .collect();
    let [first, _, .., last] = rises[..] else {
        return None;
    };
    Some((last - first) / (rises.len() - 1) as f32)
}

/// Red where the fluid turns anticlockwise, and blue where it turns clockwise.
fn draw(channel: Channel, velocities: &[[f32; 2]]) -> RgbImage {
    let (length, height) = (channel.length(), channel.height());
    let at = |x: usize, y: usize| velocities[x.min(length - 1) * height + y.min(height - 1)];
    RgbImage::from_fn(length as u32, height as u32, |x, row| {
        let (x, y) = (x as usize, height - 1 - row as usize);
        let curl = at(x + 1, y)[1] - at(x.saturating_sub(1), y)[1] - at(x, y + 1)[0]
            + at(x, y.saturating_sub(1))[0];
        let pale = (255.0 * (1.0 - curl.abs() * f32::from(channel.diameter) / (8.0 * SPEED))) as u8;
        Rgb(match curl > 0.0 {
            _ if channel.is_solid(x as isize, y as isize) => [64; 3],
            true => [255, pale, pale],
            false => [pale, pale, 255],
        })
    })
}
