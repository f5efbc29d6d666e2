//! Blurs a square image in two passes that meet in shared memory, and checks the result.
//!
//! ```text
//! cargo outrigger run --release --example tiled_blur -- [SIDE]
//! ```

#[path = "../common/check.rs"]
mod check;
mod kernel;

use kernel::weigh;

fn main() -> std::process::ExitCode {
    check::run(2000, |dev, side| {
        let image: Vec<_> = check::numbers(side * side, 1)
            .map(|number| (number % 256) as f32 / 255.0)
            .collect();
        let (input, mut blurred) = (dev.upload(&image)?, dev.buffer(image.len(), f32::NAN)?);
        check::time(|| kernel::blur(dev, &input, side, &mut blurred))?;

        let clamp = |index: usize| index.saturating_sub(2).min(side - 1);
        let pixel = |x, y| weigh(|j| weigh(|i| image[clamp(y + j) * side + clamp(x + i)]));
        check::same(
            &blurred.to_vec()?,
            &(0..image.len())
                .map(|i| pixel(i % side, i / side))
                .collect::<Vec<_>>(),
        )
    })
}
