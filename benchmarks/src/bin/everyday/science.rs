//! Sparse matrices, particles, searches and reductions.

use std::hint::black_box;

use outrigger::Error;

use crate::data::{bytes, checksum, floats, words};
use crate::forms::Form;

#[derive(Clone, Copy)]
struct Particle {
    at: [f32; 3],
    speed: [f32; 3],
    life: f32,
}

pub fn run(dev: &Form) -> Result<(), Error> {
    let n = black_box(100_000);
    let mut starts = vec![0usize];
    words(11, n)
        .iter()
        .for_each(|w| starts.push(starts.last().unwrap() + 4 + *w as usize % 24));
    let columns: Vec<u32> = words(12, starts[n])
        .into_iter()
        .map(|w| w % n as u32)
        .collect();
    let (values, x, mut y) = (floats(13, starts[n]), floats(14, n), vec![0f32; n]);
    case!(
        "sparse_product",
        dev.for_each(&mut y, |i, o| {
            *o = (starts[i]..starts[i + 1])
                .map(|k| values[k] * x[columns[k] as usize])
                .sum();
        })?,
        checksum(&y)
    );

    let atoms: Vec<[f32; 3]> = floats(15, 3 * n)
        .chunks(3)
        .map(|p| [p[0], p[1], p[2]])
        .collect();
    case!(
        "lennard_jones",
        dev.for_each(&mut y, |i, energy| {
            *energy = 0.0;
            for &j in &columns[starts[i]..starts[i + 1]] {
                let square = (0..3)
                    .map(|k| (atoms[i][k] - atoms[j as usize][k]).powi(2))
                    .sum::<f32>()
                    + 0.5;
                if square < 3.0 {
                    let sixth = 1.0 / (square * square * square);
                    *energy += 4.0 * (sixth * sixth - sixth);
                }
            }
        })?,
        checksum(&y)
    );

    let mut swarm: Vec<Particle> = floats(16, 21 * n)
        .chunks(7)
        .map(|p| Particle {
            at: [p[0], p[1], p[2]],
            speed: [p[3], p[4], p[5]],
            life: p[6],
        })
        .collect();
    case!(
        "particles",
        dev.for_each(&mut swarm, |_, p| {
            p.speed[1] -= 0.098;
            for k in 0..3 {
                p.at[k] += 0.01 * p.speed[k];
                if p.at[k].abs() > 1.0 {
                    p.speed[k] *= -0.9;
                }
            }
            p.life -= 0.01;
        })?,
        checksum(&swarm.iter().map(|p| p.at[1] + p.life).collect::<Vec<_>>())
    );

    let mut lengths = vec![0f64; n];
    case!(
        "haversine",
        dev.for_each(&mut lengths, |i, o| {
            let (lat, lon) = (atoms[i][0] as f64, atoms[i][1] as f64);
            let a = ((lat - 0.9) / 2.0).sin().powi(2)
                + lat.cos() * 0.9f64.cos() * ((lon - 0.2) / 2.0).sin().powi(2);
            *o = 12_742.0 * a.sqrt().asin();
        })?,
        checksum(&lengths)
    );

    let (mut edges, mut places) = (x.clone(), vec![0u32; 3 * n]);
    edges.sort_by(f32::total_cmp);
    case!(
        "bucketise",
        dev.for_each(&mut places, |i, o| *o =
            edges.partition_point(|&e| e < values[i]) as u32)?,
        checksum(&places)
    );

    let (letters, mut edits) = (bytes(17, 5000 * 48), vec![0u8; 5000]);
    case!(
        "edit_distance",
        dev.for_each(&mut edits, |i, o| {
            let (a, b) = letters[i * 48..][..48].split_at(24);
            let mut row: [u8; 25] = std::array::from_fn(|k| k as u8);
            for (r, p) in a.iter().enumerate() {
                let mut corner = std::mem::replace(&mut row[0], r as u8 + 1);
                for (c, q) in b.iter().enumerate() {
                    let best = (corner + (p & 3 != q & 3) as u8)
                        .min(row[c] + 1)
                        .min(row[c + 1] + 1);
                    corner = std::mem::replace(&mut row[c + 1], best);
                }
            }
            *o = row[24];
        })?,
        checksum(&edits)
    );

    let (mut hits, mut least, mut moments) = (0u32, (0f32, 0usize), (0f64, 0f64));
    case!(
        "monte_carlo",
        hits = dev.reduce(
            0..n,
            0,
            |i| {
                let mut state = (i as u32).wrapping_mul(0x9e37_79b9) | 1;
                let mut next = || {
                    state ^= state << 13;
                    state ^= state >> 17;
                    state ^= state << 5;
                    state as f32 / u32::MAX as f32
                };
                (0..32)
                    .filter(|_| next().powi(2) + next().powi(2) < 1.0)
                    .count() as u32
            },
            |a, b| a + b
        )?,
        hits
    );
    case!(
        "argmin",
        least = dev.reduce(
            0..values.len(),
            (f32::MAX, 0),
            |i| (values[i], i),
            |a, b| if b.0 < a.0 { b } else { a }
        )?,
        least.1
    );
    case!(
        "variance",
        moments = dev.reduce(
            0..values.len(),
            (0.0, 0.0),
            |i| (values[i] as f64, (values[i] as f64).powi(2)),
            |a, b| (a.0 + b.0, a.1 + b.1)
        )?,
        moments.1
    );
    Ok(())
}
