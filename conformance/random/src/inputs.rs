//! What the closures capture and call. A few closures do not use all of it.
#![allow(dead_code)]

use std::hint::black_box;

use crate::judge::ITEMS;

pub static TABLE: [u32; 5] = [7, 0, u32::MAX, 0x8000_0000, 0x1234_5678];
pub const STEPS: [fn(u32) -> u32; 3] = [u32::swap_bytes, |x| x / 7, |x| x.wrapping_mul(x) | 1];

pub struct Inputs {
    pub bytes: Vec<u8>,
    /// Just too few for the last items of some closures.
    pub halves: Vec<i16>,
    pub words: Vec<u32>,
    pub longs: Vec<u64>,
    /// None is empty.
    pub rows: Vec<Vec<u16>>,
    pub shapes: Vec<Shape>,
    pub records: Vec<Record>,
    pub small: i8,
    pub large: u128,
}

#[derive(Clone, Copy)]
pub enum Shape {
    Empty,
    Byte(u8),
    Pair(u16, i32),
    Wide { size: u64, tag: bool },
}

#[derive(Clone, Copy)]
pub struct Record {
    pub flags: [u8; 3],
    pub next: Option<i16>,
}

impl Inputs {
    pub fn new() -> Self {
        let scramble = |x: u64| {
            (x ^ x >> 29)
                .wrapping_mul(0xbf58_476d_1ce4_e5b9)
                .rotate_left(31)
        };
        // Extremes and small numbers are where arithmetic goes wrong.
        let number = |index: u64| match (index % 8, scramble(scramble(index + 1))) {
            (0, x) => x >> (x % 64),
            (1, x) => !(x >> (x % 64)),
            (2, x) => (1u64 << (x % 8 * 8 + 7)).wrapping_sub(x >> 63),
            (3, x) => (x % 4).wrapping_sub(1),
            (_, x) => x,
        };
        let longs: Vec<u64> = (0..black_box(256)).map(number).collect();
        let record = |&x: &u64| Record {
            flags: [0, 8, 16].map(|shift| (x >> shift) as u8),
            next: (x % 3 != 0).then_some((x >> 24) as i16),
        };
        black_box(Inputs {
            bytes: longs.iter().map(|&x| (x >> 3) as u8).collect(),
            halves: longs[..ITEMS + 3].iter().map(|&x| x as i16).collect(),
            words: longs[..101].iter().map(|&x| x as u32).collect(),
            rows: (0..40)
                .map(|row| {
                    longs[row..][..2 + row * 7 % 6]
                        .iter()
                        .map(|&x| x as u16)
                        .collect()
                })
                .collect(),
            shapes: (0..)
                .zip(&longs[..37])
                .map(|(kind, &x)| Shape::new(kind * 7 / 3, x))
                .collect(),
            records: longs[..29].iter().map(record).collect(),
            longs,
            small: -77,
            large: 0xfedc_ba98_7654_3210_0f1e_2d3c_4b5a_6978,
        })
    }
}

impl Shape {
    pub fn new(kind: u32, x: u64) -> Self {
        match kind % 4 {
            0 => Shape::Empty,
            1 => Shape::Byte(x as u8),
            2 => Shape::Pair(x as u16, (x >> 9) as i32),
            _ => Shape::Wide {
                size: x,
                tag: x & 4 != 0,
            },
        }
    }

    pub fn measure(self) -> u64 {
        match self {
            Shape::Empty => 1,
            Shape::Byte(x) => x.into(),
            Shape::Pair(x, y) => (i64::from(x) * i64::from(y)).cast_unsigned(),
            Shape::Wide { size, tag } => size >> u32::from(tag),
        }
    }
}

pub fn pick<T: Copy>(items: &[T], index: usize) -> T {
    items[(index as u32 % items.len() as u32) as usize]
}

/// Gives the widest types upper halves of several kinds.
pub fn spread(x: u64) -> u128 {
    u128::from(x)
        | u128::from(if x & 16 == 0 {
            x.swap_bytes()
        } else {
            (x >> 63).wrapping_neg()
        }) << 64
}

/// Any integer, by all its bits.
pub trait Bits {
    fn folded(self) -> u64;
}

macro_rules! bits {
    ($($integer:ty),*) => {
        $(impl Bits for $integer {
            fn folded(self) -> u64 {
                (self as u64).wrapping_add(((self as i128 >> 64) as u64).rotate_left(9))
            }
        })*
    };
}

bits!(u8, i8, u16, i16, u32, i32, u64, i64, usize, u128, i128);

pub fn mix(sum: u64, x: impl Bits) -> u64 {
    sum.rotate_left(11).wrapping_add(x.folded()) ^ 0x9e37
}
