// The end of a program of chains. It compares each with rayon's, and prints the bits of the float sums.

use std::collections::{BTreeSet, VecDeque};
use std::num::Wrapping;

type Chain = fn(&Data, &mut Vec<i64>, &mut Vec<u64>) -> String;
type Case = (u64, Chain, Chain);

pub struct Data {
    a: Vec<i64>,
    b: Vec<i64>,
}

fn mix(a: i64, b: i64) -> i64 {
    (a.rotate_left(17) ^ b).wrapping_mul(0x2545_f491_4f6c_dd1d) >> 8
}

fn digest(items: &[i64]) -> i64 {
    mix(items[0], items[items.len() - 1]) ^ items.len() as i64
}

/// A polynomial hash with its power, which depends on the order of the items and not on their grouping.
fn append(a: (i64, i64), b: (i64, i64)) -> (i64, i64) {
    (a.0.wrapping_mul(b.1).wrapping_add(b.0), a.1.wrapping_mul(b.1))
}

/// rayon groups a float sum in its own way, so those are compared apart from the rest.
trait Rounded: Into<f64> {
    fn rounded(self, bits: &mut Vec<u64>) {
        bits.push(self.into().to_bits());
    }
}

impl<T: Into<f64>> Rounded for T {}

fn main() {
    let lengths = std::env::args().skip(1).map(|length| length.parse().unwrap());
    let mut has_failed = false;
    for length in lengths {
        let numbers = |seed, count| Vec::from_iter((0..count).map(|i| mix(mix(i, seed), seed)));
        let data = Data {
            a: numbers(1, length),
            b: numbers(2, length + length / 5),
        };
        for &(seed, ours, theirs) in CASES {
            let [got, wanted] = [ours, theirs].map(|chain| {
                let (mut out, mut bits) = (numbers(3, length), Vec::new());
                (chain(&data, &mut out, &mut bits), out, bits)
            });
            let is_near = |(&a, &b)| (f64::from_bits(a) - f64::from_bits(b)).abs() <= 0.02 * length as f64;
            if (&got.0, &got.1) != (&wanted.0, &wanted.1) || !got.2.iter().zip(&wanted.2).all(is_near) {
                eprintln!("seed {seed} with {length} items: {:.200} is not {:.200}", got.0, wanted.0);
                has_failed = true;
            }
            println!("{seed} {length} {:x?}", got.2);
        }
    }
    std::process::exit(has_failed.into());
}
