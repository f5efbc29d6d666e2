//! Images, volumes and signals.

use std::hint::black_box;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use outrigger::Error;

use crate::data::{bytes, checksum, floats};
use crate::forms::Form;

pub fn run(dev: &Form) -> Result<(), Error> {
    let (w, h, side) = black_box((1500, 1000, 126));
    let (image, mut out) = (bytes(8, w * h), vec![0u8; w * h]);
    case!(
        "life",
        dev.for_each_2d(&mut out, w, |x, y, o| {
            let mut around = 0;
            for dy in [h - 1, 0, 1] {
                for dx in [w - 1, 0, 1] {
                    around += image[(y + dy) % h * w + (x + dx) % w] & 1;
                }
            }
            *o = (around == 3 || around == 4 && image[y * w + x] & 1 == 1) as u8;
        })?,
        checksum(&out)
    );

    case!(
        "median",
        dev.for_each_2d(&mut out[..w * h / 8], w, |x, y, o| {
            let mut window: [u8; 9] =
                std::array::from_fn(|k| image[(y + k / 3) * w + (x + k % 3).min(w - 1)]);
            window.sort_unstable();
            *o = window[4];
        })?,
        checksum(&out)
    );

    let (heat, mut next) = (
        floats(9, side * side * side),
        vec![0f32; side * side * side],
    );
    case!(
        "heat_3d",
        dev.for_each_3d(&mut next, side, side, |x, y, z, o| {
            let at = |x: usize, y: usize, z: usize| heat[(z * side + y) * side + x];
            let inside = [x, y, z].iter().all(|&c| c > 0 && c + 1 < side);
            *o = if inside {
                (at(x - 1, y, z)
                    + at(x + 1, y, z)
                    + at(x, y - 1, z)
                    + at(x, y + 1, z)
                    + at(x, y, z - 1)
                    + at(x, y, z + 1))
                    / 6.0
            } else {
                0.0
            };
        })?,
        checksum(&next)
    );

    let (taps, mut sound) = (floats(10, 63), vec![0f32; 300_000]);
    case!(
        "fir",
        dev.for_each(&mut sound, |i, o| *o =
            taps.iter().zip(&heat[i..]).map(|(t, s)| t * s).sum())?,
        checksum(&sound)
    );

    let mut text = vec![0u8; 2 * w * h];
    case!(
        "hex",
        dev.for_each_chunk(&mut text, 2, |i, pair| {
            pair[0] = b"0123456789abcdef"[image[i] as usize >> 4];
            pair[1] = b"0123456789abcdef"[image[i] as usize & 15];
        })?,
        checksum(&text)
    );

    let bins: Vec<AtomicU32> = (0..256).map(|_| AtomicU32::new(0)).collect();
    case!(
        "histogram",
        dev.for_range(0..w * h / 4, |i| _ =
            bins[image[i] as usize].fetch_add(1, Relaxed))?,
        checksum(&bins.iter().map(|b| b.load(Relaxed)).collect::<Vec<_>>())
    );
    Ok(())
}
