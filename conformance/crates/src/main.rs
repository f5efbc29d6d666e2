//! Calls popular crates inside loops on the device that `OUTRIGGER_DEVICE` names, and prints `yes` or `no` for each. A
//! wrong result is a panic. `docs/crates.md` has the table.

use std::fmt::Debug;
use std::hint::black_box;

use outrigger::{Device, Error, ErrorKind};

#[track_caller]
fn check<T: Send + PartialEq + Debug>(dev: &Device, name: &str, body: impl Fn(usize) -> T + Sync) {
    match dev.map(0..8, &body) {
        Ok(got) => {
            assert_eq!(got, Vec::from_iter((0..8).map(body)), "{name}");
            println!("{name} yes");
        }
        Err(error) if error.kind() == ErrorKind::Unsupported => {
            eprintln!("{name}: {error}");
            println!("{name} no");
        }
        Err(error) => panic!("{name}: {error}"),
    }
}

fn numbers(dev: &Device) {
    use rand::{Rng, SeedableRng};

    let spin = black_box(glam::Mat4::from_rotation_z(0.5));
    check(dev, "glam", |i| {
        spin.transform_point3(glam::Vec3::splat(i as f32))
            .cross(glam::Vec3::X)
    });
    check(dev, "half", |i| {
        (half::f16::from_f32(i as f32 / 3.0) * half::f16::PI).to_bits()
    });
    let matrix = nalgebra::DMatrix::from_fn(6, 8, |row, column| (row * 9 + column) as f32);
    let rows = matrix.rows(2, 3);
    check(dev, "nalgebra", |i| {
        rows.column(i).dot(&matrix.fixed_view::<3, 1>(0, i))
    });
    let array = ndarray::Array2::from_shape_fn((5, 8), |(row, column)| row * column);
    check(dev, "ndarray", |i| array.column(i).sum());
    let big = num_bigint::BigUint::from(u128::MAX - 158);
    check(dev, "num-bigint", |i| (&big * &big + i) / 12_345u32);
    check(dev, "num-complex", |i| {
        num_complex::Complex::new(0.5f32, i as f32).powu(3)
    });
    check(dev, "rand", |i| {
        rand::rngs::SmallRng::seed_from_u64(i as u64).random_range(0..100u32)
    });
    check(dev, "fastrand", |i| {
        fastrand::Rng::with_seed(i as u64).u32(..100)
    });
}

fn collections(dev: &Device) {
    use itertools::Itertools;

    let pairs = || (0..5usize).map(|key| (2 * key, key));
    let map = ahash::AHashMap::from_iter(pairs());
    check(dev, "ahash", |i| map.get(&i).copied());
    check(dev, "hashbrown", |i| {
        hashbrown::HashSet::<_>::from_iter(pairs().map(|pair| pair.0 % (i + 1))).len()
    });
    let map = indexmap::IndexMap::<_, _>::from_iter(pairs());
    check(dev, "indexmap", |i| map.get_full(&i));
    let map = rustc_hash::FxHashMap::from_iter(pairs());
    check(dev, "rustc-hash", |i| map.get(&i).copied());
    check(dev, "arrayvec", |i| {
        arrayvec::ArrayVec::<_, 8>::from_iter(0..i)
    });
    let lists = Vec::from_iter((0..8).map(|i| smallvec::SmallVec::<[usize; 4]>::from_iter(0..i)));
    check(dev, "smallvec", |i| lists[i].iter().sum::<usize>());
    check(dev, "itertools", |i| {
        (0..i)
            .tuple_windows()
            .map(|(a, b)| a * b)
            .dedup()
            .minmax()
            .into_option()
    });

    bitflags::bitflags! {
        #[derive(Debug, PartialEq)]
        struct Sides: u8 {
            const LEFT = 1;
            const TOP = 4;
        }
    }
    check(dev, "bitflags", |i| {
        Sides::from_bits(i as u8).map(Sides::complement)
    });
}

fn texts(dev: &Device) {
    use base64::Engine;
    use chrono::Datelike;
    use sha2::Digest;

    let lines =
        Vec::from_iter((0..8).map(|i| format!(r#"{{"id": {}, "tags": ["a", "b"]}}"#, 5 * i)));
    check(dev, "base64", |i| {
        base64::prelude::BASE64_STANDARD.encode(&lines[i])
    });
    let shared = bytes::Bytes::from(lines.concat());
    check(dev, "bytes", |i| {
        shared[7 * i..].iter().position(|&byte| byte == b'[')
    });
    let start = chrono::NaiveDate::from_ymd_opt(2024, 2, 25).expect("it is a date");
    check(dev, "chrono", |i| {
        (start + chrono::Days::new(i as u64)).day()
    });
    check(dev, "crc32fast", |i| crc32fast::hash(lines[i].as_bytes()));
    check(dev, "itoa", |i| {
        itoa::Buffer::new()
            .format(i * 987_654)
            .bytes()
            .map(u32::from)
            .sum::<u32>()
    });
    check(dev, "memchr", |i| memchr::memchr(b',', lines[i].as_bytes()));
    let pattern = regex::Regex::new("[0-9]5,").expect("it is a pattern");
    check(dev, "regex", |i| pattern.is_match(&lines[i]));
    check(dev, "serde_json", |i| {
        serde_json::from_str::<[u32; 2]>(["[1, 2]", "[3]"][i % 2]).ok()
    });
    check(dev, "sha2", |i| sha2::Sha256::digest(&lines[i]));
    check(dev, "uuid", |i| {
        uuid::Uuid::try_parse(["67e55044-10b1-426f-9247-bb680e5fe0c8", "67e5"][i % 2]).ok()
    });
}

fn services(dev: &Device) {
    use rayon::prelude::*;

    #[derive(Debug, PartialEq, thiserror::Error)]
    enum Bad {
        #[error("no number")]
        Text(#[from] std::num::ParseIntError),
    }
    let texts = black_box(["1", "x"]);
    check(dev, "thiserror", |i| {
        texts[i % 2].parse::<u8>().map_err(Bad::from)
    });
    check(dev, "anyhow", |i| {
        texts[i % 2].parse::<u8>().map_err(anyhow::Error::from).ok()
    });

    lazy_static::lazy_static! {
        static ref SQUARES: Vec<usize> = (0..8).map(|i| i * i).collect();
    }
    lazy_static::initialize(&SQUARES);
    check(dev, "lazy_static", |i| SQUARES[i]);
    static CUBES: once_cell::sync::Lazy<Vec<usize>> =
        once_cell::sync::Lazy::new(|| (0..8).map(|i| i * i * i).collect());
    once_cell::sync::Lazy::force(&CUBES);
    check(dev, "once_cell", |i| CUBES[i]);

    check(dev, "log", |i| log::debug!("item {i}"));
    check(dev, "tracing", |i| tracing::debug!("item {i}"));
    let lock = parking_lot::Mutex::new(3);
    check(dev, "parking_lot", |i| *lock.lock() + i);
    check(dev, "rayon", |i| (0..i).into_par_iter().sum::<usize>());
}

fn main() -> Result<(), Error> {
    let dev = Device::open()?;
    [numbers, collections, texts, services]
        .into_iter()
        .for_each(|group| group(&dev));
    Ok(())
}
