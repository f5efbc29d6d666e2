//! Checks that reordered, padded, packed, over-aligned and niche-encoded values keep the host's layout both ways.

use std::cmp::Ordering;
use std::hint::black_box;
use std::num::NonZeroU16;

use outrigger::Device;

use crate::support::{Outcome, exact, longs};

#[derive(Clone, Copy, Debug, PartialEq)]
struct Reordered {
    a: u8,
    b: u64,
    c: u16,
    d: bool,
    e: u32,
}

#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(C, packed)]
struct Packed {
    tag: u8,
    long: u64,
    word: u32,
}

#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(C, align(32))]
struct Aligned {
    small: u8,
    wide: u128,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Niche {
    Empty,
    Letter(char),
    Full,
}

type Niches = (
    Option<NonZeroU16>,
    Option<Option<bool>>,
    Option<Niche>,
    Ordering,
);

fn reordered(x: u64) -> Reordered {
    Reordered {
        a: x as u8,
        b: x.rotate_left(9),
        c: (x >> 8) as u16,
        d: x & 64 != 0,
        e: (x >> 32) as u32,
    }
}

fn packed(x: u64) -> Packed {
    Packed {
        tag: (x >> 5) as u8,
        long: !x,
        word: (x >> 20) as u32,
    }
}

fn niches(x: u64) -> Niches {
    let flag = [None, Some(None), Some(Some(false)), Some(Some(true))][(x >> 8) as usize % 4];
    let niche = match (x >> 16) % 4 {
        0 => None,
        1 => Some(Niche::Empty),
        2 => Some(Niche::Full),
        _ => char::from_u32((x >> 44) as u32).map(Niche::Letter),
    };
    (
        NonZeroU16::new(x as u16 % 3),
        flag,
        niche,
        ((x >> 24) % 3).cmp(&1),
    )
}

pub fn check(dev: &Device) -> Outcome {
    let seeds = longs(1, 199);
    let n = seeds.len();

    let input: Vec<Reordered> = seeds.iter().map(|&x| reordered(x)).collect();
    exact(dev, "reordered", n, reordered(u64::MAX), |i, out| {
        let r = input[i];
        // `e` is left alone and must keep the value it had on the host.
        (out.a, out.b, out.c, out.d) = (r.c as u8, r.b ^ u64::from(r.e), u16::from(r.a), !r.d);
    })?;

    let input: Vec<Packed> = seeds.iter().map(|&x| packed(x)).collect();
    exact(dev, "packed", n, packed(0), |i, out| {
        let p = input[i];
        *out = Packed {
            tag: p.word as u8,
            long: p.long.swap_bytes(),
            word: p.word ^ u32::from(p.tag),
        };
    })?;

    let input: Vec<Aligned> = seeds
        .iter()
        .map(|&x| Aligned {
            small: x as u8,
            wide: u128::from(x) << 50,
        })
        .collect();
    let (byte, bias) = black_box((
        9u8,
        Aligned {
            small: 1,
            wide: u128::MAX / 7,
        },
    ));
    exact(
        dev,
        "aligned",
        n,
        Aligned {
            small: 0xaa,
            wide: u128::MAX,
        },
        move |i, out| {
            let misalignment = (&raw const input[i]).addr() % 32;
            out.small = input[i].small ^ byte ^ bias.small ^ misalignment as u8;
            out.wide = input[i].wide + bias.wide;
        },
    )?;

    let poison = (NonZeroU16::new(0xaaaa), None, None, Ordering::Equal);
    exact(dev, "writing niches", n, poison, |i, out| {
        *out = niches(seeds[i])
    })?;

    let input: Vec<Niches> = seeds.iter().map(|&x| niches(x)).collect();
    exact(dev, "reading niches", n, [u32::MAX; 4], |i, out| {
        let (count, flag, niche, order) = input[i];
        out[0] = count.map_or(9, |c| u32::from(c.get()));
        out[1] = flag.map_or(7, |f| f.map_or(8, u32::from));
        out[2] = match niche {
            None => 1,
            Some(Niche::Empty) => 2,
            Some(Niche::Full) => 3,
            Some(Niche::Letter(c)) => u32::from(c),
        };
        out[3] = match order {
            Ordering::Less => 10,
            Ordering::Equal => 20,
            Ordering::Greater => 30,
        };
    })?;
    Ok(())
}
