//! Path-traces a triangle mesh. The scene stays on the device, and each pass adds samples to a buffer there.
//!
//! ```text
//! cargo outrigger run --release --example path_tracer -- [MODEL.obj] [--samples N] [--output FILE]
//! ```

mod bvh;
mod light;
mod scene;

use std::error::Error;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Instant;

use clap::Parser;
use glam::{Vec2, Vec3};
use image::{ImageFormat, RgbImage};
use indicatif::ProgressIterator;
use outrigger::Device;
use rand::{Rng, SeedableRng};
use rand_pcg::Pcg32;

use crate::bvh::Bvh;

/// Path-traces a Wavefront OBJ model, or a knot, into a PNG.
#[derive(Parser)]
struct Arguments {
    /// The model, with y up
    model: Option<PathBuf>,
    /// The PNG to write
    #[arg(short, long, default_value = "path_tracer.png")]
    output: PathBuf,
    /// The picture's width
    #[arg(long, default_value_t = 640, value_parser = clap::value_parser!(u16).range(2..=16_384))]
    width: u16,
    /// The paths for each pixel
    #[arg(long, default_value_t = 64, value_parser = clap::value_parser!(u16).range(1..))]
    samples: u16,
}

fn main() -> ExitCode {
    let result = run(&Arguments::parse()).inspect_err(|error| eprintln!("error: {error}"));
    ExitCode::from(u8::from(result.is_err()))
}

fn run(arguments: &Arguments) -> Result<(), Box<dyn Error>> {
    let mesh = match &arguments.model {
        Some(path) => scene::load(path).map_err(|error| format!("{}: {error}", path.display()))?,
        None => scene::knot(),
    };
    let (dev, triangles) = (Device::open()?, mesh.len());
    let scene = dev.keep(Bvh::new(scene::stage(mesh)))?;
    let (width, height) = (
        usize::from(arguments.width),
        usize::from(arguments.width) * 3 / 4,
    );

    let (start, mut sums) = (Instant::now(), dev.buffer(width * height, Vec3::ZERO)?);
    for pass in (0..usize::from(arguments.samples)).progress() {
        dev.for_each_2d(&mut sums, width, |x, y, sum| {
            let mut rng = Pcg32::seed_from_u64(((pass * height + y) * width + x) as u64);
            let pixel = Vec2::new(
                x as f32 + rng.random::<f32>(),
                y as f32 + rng.random::<f32>(),
            );
            let centred = (2.0 * pixel - Vec2::new(width as f32, height as f32)) / height as f32;
            *sum += light::trace(&scene, scene::camera_ray(centred), &mut rng);
        })?;
    }
    let samples = f32::from(arguments.samples);
    let pixels = dev.map(0..sums.len(), |i| {
        (sums[i] / samples)
            .to_array()
            .map(|light| (255.0 * light.sqrt()) as u8)
    })?;
    println!(
        "{triangles} triangles, {samples} samples a pixel: {:.2?} on `{}`",
        start.elapsed(),
        dev.name()
    );

    let image = RgbImage::from_vec(width as u32, height as u32, pixels.concat())
        .expect("it has each pixel");
    let saved = image.save_with_format(&arguments.output, ImageFormat::Png);
    Ok(saved.map_err(|error| format!("{}: {error}", arguments.output.display()))?)
}
