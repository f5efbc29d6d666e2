//! Forms that gangs across items are bad at, and crates with fast paths of their own.

use std::hint::black_box;

use outrigger::{Device, Error};
use rayon::prelude::*;
use sha2::Digest;

use crate::data::{bytes, checksum, floats, words};

pub fn run(dev: &Device) -> Result<(), Error> {
    let plain = dev.name() == "host";
    let (n, d) = black_box((2048, 2048));
    let (m, x, mut y) = (floats(1, n * d), floats(2, d), vec![0f32; n]);
    case!(
        "matvec",
        dev.for_each(&mut y, |i, o| *o = m[i * d..(i + 1) * d]
            .iter()
            .zip(&x)
            .map(|(a, b)| a * b)
            .sum())?,
        checksum(&y)
    );
    case!(
        "eight_sums",
        dev.for_each(&mut y, |i, o| {
            let mut sums = [0f32; 8];
            for (a, b) in m[i * d..][..d].chunks_exact(8).zip(x.chunks_exact(8)) {
                for k in 0..8 {
                    sums[k] += a[k] * b[k];
                }
            }
            *o = sums.iter().sum();
        })?,
        checksum(&y)
    );
    let names: Vec<String> = words(3, 50_000)
        .iter()
        .map(|w| format!("user-{w}@example.org"))
        .collect();
    let mut tags = vec![0u32; names.len()];
    case!(
        "sha256",
        dev.for_each(&mut tags, |i, o| *o =
            sha2::Sha256::digest(&names[i])[0].into())?,
        checksum(&tags)
    );
    let mut both = (0f64, 0f64);
    let (map, add) = (
        |i: usize| (m[i] as f64, (m[i] as f64).powi(2)),
        |a: (f64, f64), b: (f64, f64)| (a.0 + b.0, a.1 + b.1),
    );
    case!(
        "reduce2",
        both = if plain {
            (0..m.len())
                .into_par_iter()
                .map(map)
                .reduce(|| (0.0, 0.0), add)
        } else {
            dev.reduce(0..m.len(), (0.0, 0.0), map, add)?
        },
        both.1
    );
    let (w, mut counts) = (black_box(768), vec![0u32; 768 * 512]);
    case!(
        "mandel_iter",
        dev.for_each_2d(&mut counts, w, |x, y, o| {
            let c = (x as f32 / 256.0 - 2.0, y as f32 / 256.0 - 1.0);
            *o = std::iter::successors(Some((0f32, 0f32)), |&(a, b)| {
                Some((a * a - b * b + c.0, 2.0 * a * b + c.1))
            })
            .take(256)
            .take_while(|(a, b)| a * a + b * b <= 4.0)
            .count() as u32;
        })?,
        checksum(&counts)
    );
    case!(
        "mandel_plain",
        dev.for_each_2d(&mut counts, w, |x, y, o| {
            let c = (x as f32 / 256.0 - 2.0, y as f32 / 256.0 - 1.0);
            let (mut a, mut b, mut k) = (0f32, 0f32, 0);
            while k < 256 && a * a + b * b <= 4.0 {
                (a, b, k) = (a * a - b * b + c.0, 2.0 * a * b + c.1, k + 1);
            }
            *o = k;
        })?,
        checksum(&counts)
    );
    let ones: Vec<f32> = words(4, 1_000_000).iter().map(|w| (w % 4) as f32).collect();
    let mut sums = ones.clone();
    case!(
        "float_scan",
        {
            sums.copy_from_slice(&ones);
            if plain {
                sums.iter_mut().fold(0f32, |t, v| {
                    *v += t;
                    *v
                });
            } else {
                dev.scan(&mut sums, |a, b| a + b)?
            }
        },
        checksum(&sums)
    );
    let (halves, mut wide): (Vec<half::f16>, _) = (
        m.iter().map(|&v| half::f16::from_f32(v)).collect(),
        vec![0f32; m.len()],
    );
    case!(
        "half",
        dev.for_each(&mut wide, |i, o| *o = halves[i].to_f32())?,
        checksum(&wide)
    );
    let text: Vec<u8> = bytes(5, 4 << 20)
        .iter()
        .map(|b| b"etaoin shrdlu,.\n"[*b as usize % 16])
        .collect();
    let mut found = vec![0u32; 4096];
    case!(
        "memchr",
        dev.for_each(
            &mut found,
            |i, o| *o = memchr::memchr2(b'z', b'q', &text[i * 1024..][..1024]).unwrap_or(i) as u32
        )?,
        checksum(&found)
    );
    Ok(())
}
