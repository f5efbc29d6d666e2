//! Rows, images, records, strings and a hash map.

use std::collections::HashMap;
use std::hint::black_box;

use outrigger::{Device, Error};

use crate::data::{bytes, checksum, floats, words};

pub fn run(dev: &Device) -> Result<(), Error> {
    let m = floats(1, 1 << 22);
    let text: Vec<u8> = bytes(5, 1 << 20)
        .iter()
        .map(|b| b"etaoin shrdlu,.\n"[*b as usize % 16])
        .collect();
    let classes = black_box(100);
    let mut odds = vec![0f32; 10_000 * classes];
    case!(
        "softmax",
        dev.for_each_chunk(&mut odds, classes, |i, row| {
            let logits = &m[i * classes..][..classes];
            let top = logits.iter().copied().fold(f32::MIN, f32::max);
            row.iter_mut()
                .zip(logits)
                .for_each(|(o, v)| *o = (v - top).exp());
            let total: f32 = row.iter().sum();
            row.iter_mut().for_each(|o| *o /= total);
        })?,
        checksum(&odds)
    );
    let (centres, mut labels) = (floats(6, 16 * 8), vec![0u8; 100_000]);
    case!(
        "k_means",
        dev.for_each(&mut labels, |i, o| {
            let distance = |c: &[f32]| {
                c.iter()
                    .zip(&m[8 * i..8 * i + 8])
                    .map(|(a, b)| (a - b).powi(2))
                    .sum::<f32>()
            };
            *o = centres
                .chunks(8)
                .map(distance)
                .enumerate()
                .min_by(|a, b| a.1.total_cmp(&b.1))
                .unwrap()
                .0 as u8;
        })?,
        checksum(&labels)
    );
    let (rgb, mut grey) = (bytes(7, 3 << 20), vec![0u8; 1 << 20]);
    case!(
        "grey",
        dev.for_each(&mut grey, |i, o| {
            let p = &rgb[3 * i..3 * i + 3];
            *o = (0.299 * p[0] as f32 + 0.587 * p[1] as f32 + 0.114 * p[2] as f32).round() as u8;
        })?,
        checksum(&grey)
    );
    let (side, mut small) = (black_box(1024), vec![0f32; 700 * 700]);
    case!(
        "bilinear",
        dev.for_each_2d(&mut small, 700, |x, y, o| {
            let (u, v) = (x as f32 * 1.46, y as f32 * 1.46);
            let at = |dx: usize, dy: usize| m[(v as usize + dy) * side + u as usize + dx];
            let (s, t) = (u.fract(), v.fract());
            *o = (at(0, 0) * (1.0 - s) + at(1, 0) * s) * (1.0 - t)
                + (at(0, 1) * (1.0 - s) + at(1, 1) * s) * t;
        })?,
        checksum(&small)
    );
    let mut turned = vec![0f32; side * side];
    case!(
        "transpose",
        dev.for_each_2d(&mut turned, side, |x, y, o| *o = m[x * side + y])?,
        checksum(&turned)
    );
    struct Order {
        quantity: u32,
        price: f64,
        region: u8,
        rush: bool,
    }
    let orders: Vec<Order> = words(8, 500_000)
        .iter()
        .map(|&w| Order {
            quantity: w % 50,
            price: (w % 997) as f64,
            region: (w >> 20) as u8 % 5,
            rush: w % 7 == 0,
        })
        .collect();
    let (tax, mut totals) = ([0.0, 0.05, 0.07, 0.19, 0.2], vec![0f64; orders.len()]);
    case!(
        "invoice",
        dev.for_each(&mut totals, |i, o| {
            let order = &orders[i];
            let discount = match order.quantity {
                0..10 => 1.0,
                10..30 => 0.95,
                _ => 0.9,
            };
            *o =
                order.quantity as f64 * order.price * discount * (1.0 + tax[order.region as usize])
                    + if order.rush { 15.0 } else { 0.0 };
        })?,
        checksum(&totals)
    );
    let lines: Vec<&str> = str::from_utf8(&text).unwrap().lines().collect();
    let mut lengths = vec![0u32; lines.len()];
    case!(
        "longest_word",
        dev.for_each(&mut lengths, |i, o| *o =
            lines[i].split_whitespace().map(str::len).max().unwrap_or(0) as u32)?,
        checksum(&lengths)
    );
    let numbers: Vec<String> = words(9, 200_000)
        .iter()
        .map(|w| (w >> (w % 20)).to_string())
        .collect();
    let mut parsed = vec![0u32; numbers.len()];
    case!(
        "parse",
        dev.for_each(&mut parsed, |i, o| *o = numbers[i].parse().unwrap_or(0))?,
        checksum(&parsed)
    );
    let stock: HashMap<u32, f32> = (0..20_000).map(|k| (k * 3, k as f32)).collect();
    let (wanted, mut prices) = (words(10, 200_000), vec![0f32; 200_000]);
    case!(
        "join",
        dev.for_each(&mut prices, |i, o| *o =
            stock.get(&(wanted[i] % 60_000)).copied().unwrap_or(-1.0))?,
        checksum(&prices)
    );
    let mut smooth = vec![0f32; 200_000];
    case!(
        "window_max",
        dev.for_each(&mut smooth, |i, o| *o = m[i.saturating_sub(20)..=i]
            .iter()
            .fold(f32::MIN, |a, &b| a.max(b)))?,
        checksum(&smooth)
    );
    Ok(())
}
