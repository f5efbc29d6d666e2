//! Denoises a photo with a bilateral filter, on the best device and on `host`, and compares their times.
//!
//! ```text
//! cargo outrigger run --release --example photo -- [INPUT] [--output FILE]
//! ```

mod filter;
mod scene;

use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::{Duration, Instant};

use clap::Parser;
use glam::Vec3;
use image::{DynamicImage, ImageDecoder, ImageFormat, ImageReader, Rgba, RgbaImage};
use indicatif::{ProgressBar, ProgressIterator, ProgressStyle};
use outrigger::{Buffer, Device};

use crate::filter::Bilateral;
use crate::scene::Scene;

type Outcome<T> = Result<T, Box<dyn Error>>;

/// Denoises a PNG or JPEG. With no input, it ray-traces a noisy scene first.
#[derive(Parser)]
struct Arguments {
    /// The photo
    input: Option<PathBuf>,
    /// The PNG to write
    #[arg(short, long, default_value = "photo.png")]
    output: PathBuf,
    /// How far the filter reaches, in pixels
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u8).range(1..=50))]
    radius: u8,
    /// The difference of colour, from 1 to 255, that still counts as noise
    #[arg(long, default_value_t = 40, value_parser = clap::value_parser!(u8).range(1..))]
    noise: u8,
    /// The width of the ray-traced scene
    #[arg(long, default_value_t = 1280, value_parser = clap::value_parser!(u16).range(2..=16_384))]
    width: u16,
}

fn main() -> ExitCode {
    run(Arguments::parse()).map_or_else(
        |error| {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

fn run(arguments: Arguments) -> Outcome<()> {
    let dev = Device::open()?;
    println!("device: {} ({})", dev.name(), dev.description());
    let mut photo = match &arguments.input {
        Some(path) => {
            read(path).map_err(|error| format!("cannot read {}: {error}", path.display()))?
        }
        None => {
            let (width, height) = (arguments.width.into(), u32::from(arguments.width) * 9 / 16);
            let (mut photo, scene) = (
                RgbaImage::from_pixel(width, height, Rgba([255; 4])),
                Scene::new(width, height),
            );
            paint(
                &mut photo,
                &beside_host("ray tracing", &dev, |dev| {
                    draw(dev, width, height, |x, y| scene.pixel(x, y))
                })?,
            );
            photo
        }
    };

    let (width, height) = photo.dimensions();
    let noisy: Vec<Vec3> = photo
        .pixels()
        .map(|&Rgba([r, g, b, _])| Vec3::from([r, g, b].map(f32::from)))
        .collect();
    let filter = Bilateral::new(arguments.radius.into(), arguments.noise.into());
    let clean = beside_host("denoising", &dev, |dev| {
        let (noisy, size) = (dev.upload(&noisy)?, [width as usize, height as usize]);
        draw(dev, width, height, |x, y| filter.at(&noisy, size, x, y))
    })?;
    paint(&mut photo, &clean);
    let output = arguments.output.display();
    photo
        .save_with_format(&arguments.output, ImageFormat::Png)
        .map_err(|error| format!("cannot write {output}: {error}"))?;
    println!("wrote {output} ({width} x {height})");
    Ok(())
}

/// Computes each pixel on a device, in bands so that the progress shows. Also gives the time that the loops took.
fn draw(
    dev: &Device,
    width: u32,
    height: u32,
    pixel: impl Fn(usize, usize) -> Vec3 + Sync,
) -> Outcome<(Vec<Vec3>, Duration)> {
    const BAND_PIXELS: usize = 1 << 18;
    let (width, height) = (width as usize, height as usize);
    let mut picture: Buffer<Vec3> = dev.buffer(width * height, Vec3::ZERO)?;
    let mut draw_rows = |top: usize, bottom: usize| {
        dev.for_each_2d(
            picture.view_mut(top * width..bottom * width),
            width,
            |x, y, out| *out = pixel(x, top + y),
        )
    };
    // The first launch loads the kernel.
    draw_rows(0, 1)?;
    let (rows, start) = (BAND_PIXELS.div_ceil(width), Instant::now());
    let bar = ProgressBar::new(height.div_ceil(rows) as u64).with_message(dev.name().to_owned());
    for top in (0..height)
        .step_by(rows)
        .progress_with(bar.with_style(ProgressStyle::with_template("{msg:8}{wide_bar}")?))
    {
        draw_rows(top, height.min(top + rows))?;
    }
    let time = start.elapsed();
    Ok((picture.to_vec()?, time))
}

/// Does a step on the device and on `host`, prints both times, and gives the device's picture.
fn beside_host(
    name: &str,
    dev: &Device,
    step: impl Fn(&Device) -> Outcome<(Vec<Vec3>, Duration)>,
) -> Outcome<Vec<Vec3>> {
    let (picture, time) = step(dev)?;
    let (reference, host_time) = step(&Device::named("host")?)?;
    let difference = picture
        .iter()
        .zip(&reference)
        .map(|(a, b)| (a - b).abs().max_element())
        .sum::<f32>()
        / picture.len() as f32;
    let speedup = host_time.as_secs_f64() / time.as_secs_f64();
    println!(
        "{name}: {} {time:.1?}, host {host_time:.1?} ({speedup:.1}x); mean difference {difference:.4} of 255",
        dev.name()
    );
    Ok(picture)
}

/// The photo, turned upright.
fn read(path: &Path) -> Outcome<RgbaImage> {
    let mut decoder = ImageReader::open(path)?
        .with_guessed_format()?
        .into_decoder()?;
    let orientation = decoder.orientation()?;
    let mut photo = DynamicImage::from_decoder(decoder)?;
    photo.apply_orientation(orientation);
    Ok(photo.into_rgba8())
}

/// Replaces the colours, and keeps the opacity.
fn paint(photo: &mut RgbaImage, colours: &[Vec3]) {
    for (pixel, colour) in photo.pixels_mut().zip(colours) {
        pixel.0[..3].copy_from_slice(&colour.round().as_u8vec3().to_array());
    }
}
