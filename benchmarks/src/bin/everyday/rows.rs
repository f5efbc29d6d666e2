//! Items that each walk a row.

use std::hint::black_box;

use outrigger::Error;

use crate::data::{bytes, checksum, floats, words};
use crate::forms::Form;

pub fn run(dev: &Form) -> Result<(), Error> {
    let (n, d) = black_box((6000, 384));
    let (table, query, mut out) = (floats(1, n * d), floats(2, d), vec![0f32; n]);
    case!(
        "cosine",
        dev.for_each(&mut out, |i, o| {
            let (mut dot, mut norm) = (0.0, 0.0f32);
            for (a, b) in table[i * d..(i + 1) * d].iter().zip(&query) {
                dot += a * b;
                norm += a * a;
            }
            *o = dot / norm.sqrt();
        })?,
        checksum(&out)
    );

    let mut normal = vec![0f32; n * d];
    case!(
        "layer_norm",
        dev.for_each_chunk(&mut normal, d, |i, row| {
            let x = &table[i * d..][..d];
            let mean = x.iter().sum::<f32>() / d as f32;
            let spread =
                (x.iter().map(|v| (v - mean) * (v - mean)).sum::<f32>() / d as f32 + 1e-5).sqrt();
            for (o, v) in row.iter_mut().zip(x) {
                *o = (v - mean) / spread;
            }
        })?,
        checksum(&normal)
    );

    let mut columns = vec![0f32; d];
    case!(
        "column_sums",
        dev.for_each(&mut columns, |j, o| *o =
            table.iter().skip(j).step_by(d).sum())?,
        checksum(&columns)
    );

    let (patches, probe, mut costs) = (bytes(3, 4 * n * d), bytes(4, d), vec![0u32; 4 * n]);
    case!(
        "byte_distance",
        dev.for_each(&mut costs, |i, o| {
            *o = patches[i * d..][..d]
                .iter()
                .zip(&probe)
                .map(|(a, b)| a.abs_diff(*b) as u32)
                .sum();
        })?,
        checksum(&costs)
    );

    let (scales, activations, mut logits) = (
        floats(5, 4 * n * d / 16),
        bytes(6, 2 * d),
        vec![0f32; 4 * n],
    );
    case!(
        "nibble_dot",
        dev.for_each(&mut logits, |i, o| {
            *o = 0.0;
            for (g, group) in patches[i * d..][..d].chunks_exact(16).enumerate() {
                let x = &activations[g * 32..][..32];
                let pair = |k: usize| {
                    ((group[k] & 15) as i32 - 8) * x[k] as i8 as i32
                        + ((group[k] >> 4) as i32 - 8) * x[k + 16] as i8 as i32
                };
                *o += (0..16).map(pair).sum::<i32>() as f32 * scales[i * d / 16 + g];
            }
        })?,
        checksum(&logits)
    );

    let crc: [u32; 256] =
        std::array::from_fn(|i| (0..8).fold(i as u32, |c, _| c >> 1 ^ (c & 1) * 0xedb8_8320));
    case!(
        "record_crc",
        dev.for_each(&mut costs, |i, o| {
            *o = patches[i * d..][..d / 4]
                .iter()
                .fold(!0, |c: u32, &b| c >> 8 ^ crc[(c as u8 ^ b) as usize]);
        })?,
        checksum(&costs)
    );

    let codes: Vec<[u64; 4]> = words(7, 8 * 2000)
        .chunks(8)
        .map(|w| std::array::from_fn(|k| (w[k] as u64) << 32 | w[k + 4] as u64))
        .collect();
    let mut nearest = vec![0u32; 1000];
    case!(
        "hamming_match",
        dev.for_each(&mut nearest, |i, o| {
            let distance = |other: &[u64; 4]| {
                other
                    .iter()
                    .zip(&codes[i])
                    .map(|(a, b)| (a ^ b).count_ones())
                    .sum::<u32>()
            };
            *o = codes[1000..].iter().map(distance).min().unwrap();
        })?,
        checksum(&nearest)
    );
    Ok(())
}
