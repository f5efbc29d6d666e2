//! Many ways to walk along a row, each at lengths and offsets that take each path of a GPU's entry for long rows.
//! It compares the device that `OUTRIGGER_DEVICE` names with plain loops.

use std::fmt::Debug;
use std::hint::black_box;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use half::{bf16, f16};
use outrigger::prelude::*;
use outrigger::{Device, Error, Math};

/// Two warps and a part of a third.
const ROWS: usize = 70;

struct Data {
    n: usize,
    floats: Vec<f32>,
    bytes: Vec<i8>,
    words: Vec<u32>,
}

fn main() -> Result<(), Error> {
    let dev = Device::open()?;
    for (n, skip) in black_box([
        (0, 0),
        (5, 0),
        (64, 0),
        (288, 0),
        (288, 1),
        (301, 0),
        (1056, 0),
        (1100, 3),
    ]) {
        let mix = |i: usize| {
            (i as u32 ^ 77)
                .wrapping_mul(0x9e37_79b9)
                .rotate_left(13)
                .wrapping_mul(0x85eb_ca6b)
        };
        let words = Vec::from_iter((0..(ROWS + 1) * n + 8).map(mix));
        let data = Data {
            n,
            // Sums of these are exact in any order.
            floats: Vec::from_iter(words.iter().map(|word| (word >> 29) as f32 - 3.0)),
            bytes: Vec::from_iter(words.iter().map(|word| (word >> 11) as i8)),
            words,
        };
        println!("rows of {n} from {skip}");
        integers(&dev, &data, skip)?;
        in_order(&dev, &data, skip);
        floats(&dev, &data, skip);
        floats(&dev.fast_math(), &data, skip);
        outputs(&dev, &data, skip);
        outputs(&dev.fast_math(), &data, skip);
        panics(&dev, &data)?;
        panics(&dev.fast_math(), &data)?;
    }
    println!("ok");
    Ok(())
}

#[track_caller]
fn check<M: Math, T: PartialEq + Debug + Send>(dev: &Device<M>, item: impl Fn(usize) -> T + Sync) {
    same(
        &dev.map(0..ROWS, &item).unwrap(),
        &Vec::from_iter((0..ROWS).map(&item)),
    );
}

#[track_caller]
fn check_rows<M: Math>(
    dev: &Device<M>,
    data: &Data,
    skip: usize,
    item: impl Fn(usize, &mut [f32]) + Sync,
) {
    let (n, mut want) = (data.n.max(1), data.floats.clone());
    let mut buffer = dev.upload(&want).unwrap();
    dev.for_each_chunk(buffer.view_mut(skip..), n, &item)
        .unwrap();
    want[skip..]
        .chunks_mut(n)
        .enumerate()
        .for_each(|(r, row)| item(r, row));
    same(&buffer.to_vec().unwrap(), &want);
}

#[track_caller]
fn fails(result: Result<Vec<f32>, Error>, index: usize) {
    let message = result.map(drop).unwrap_err().to_string();
    assert!(
        message.contains(&format!("the index is {index}")),
        "{message}"
    );
}

#[track_caller]
fn same<T: PartialEq + Debug>(got: &[T], want: &[T]) {
    let wrong = got
        .iter()
        .zip(want)
        .enumerate()
        .find(|(_, (got, want))| got != want);
    assert!(wrong.is_none() && got.len() == want.len(), "{wrong:?}");
}

fn integers(dev: &Device, data: &Data, skip: usize) -> Result<(), Error> {
    let (n, bytes, words) = (data.n, &data.bytes[skip..], &data.words[skip..]);
    let (x, unsigned) = (
        &data.bytes[..n],
        Vec::from_iter(bytes.iter().map(|&byte| byte as u8)),
    );
    let row = |r: usize| &words[r * n..(r + 1) * n];
    check(dev, |r| {
        (0..n)
            .map(|k| bytes[r * n + k] as i32 * x[k] as i32)
            .sum::<i32>()
    });
    check(dev, |r| {
        unsigned[r * n..]
            .iter()
            .zip(x)
            .map(|(&a, &b)| a as i32 * b as i32)
            .sum::<i32>()
    });
    check(dev, |r| {
        unsigned[r * n..][..n]
            .iter()
            .fold((7, 0), |(sum, squares), &a| {
                (sum + a as u32, squares + a as u32 * a as u32)
            })
    });
    check(dev, |r| {
        row(r).iter().map(|&word| u64::from(word)).sum::<u64>()
    });
    check(dev, |r| {
        (
            row(r).iter().copied().max(),
            row(r).iter().filter(|&&word| word % 3 == 0).count(),
        )
    });
    check(dev, |r| {
        row(r)
            .iter()
            .rev()
            .fold(1u32, |all, word| all.wrapping_mul(word | 1))
    });
    check(dev, |r| {
        row(r).iter().step_by(2).fold(5, |all, word| all ^ word)
    });
    check(dev, |r| {
        row(r)
            .windows(2)
            .map(|pair| (pair[0] ^ pair[1]).count_ones())
            .sum::<u32>()
    });
    check(dev, |r| {
        words[r * n..][..r * n / ROWS]
            .iter()
            .fold(9u32, |all, &word| all.wrapping_sub(word))
    });
    check(dev, |r| {
        unsigned[r * n..][..n]
            .chunks_exact(3)
            .map(|p| 2 * p[0] as u32 + 5 * p[1] as u32 + p[2] as u32)
            .sum::<u32>()
    });
    check(dev, |r| {
        let (mut sum, width) = (0u32, n as u32);
        for k in 0..width {
            sum = sum.wrapping_add(words[(r as u32 * width + k) as usize] >> (k % 7));
        }
        sum
    });
    check(dev, |r| {
        let mut sum = 0u128;
        for &word in row(r) {
            if word & 1 == 0 {
                sum += u128::from(word) << 60;
            }
        }
        sum
    });
    // A sum within another loop, and one that depends on another.
    check(dev, |r| {
        (0..n % 5 + 2)
            .map(|c| {
                row(r)
                    .iter()
                    .zip(row(c))
                    .map(|(a, b)| a.abs_diff(*b) >> 12)
                    .sum::<u32>()
            })
            .min()
    });
    check(dev, |r| {
        let most = row(r).iter().fold(0, |most, &word| word.max(most));
        row(r).iter().filter(|&&word| word > most / 2).count()
    });
    // Rows that are found through memory.
    let nested = Vec::from_iter((0..ROWS).map(|r| row(r)[..n - r.min(n) / 2].to_vec()));
    check(dev, |r| {
        nested[r]
            .iter()
            .fold(0u32, |sum, &word| sum.wrapping_add(word))
    });
    let table = Vec::from_iter(0..256u32);
    check(dev, |r| {
        row(r)
            .iter()
            .map(|&word| table[word as usize >> 24])
            .sum::<u32>()
    });

    let sum = |row: &[u32]| row.iter().fold(0u32, |sum, &word| sum.wrapping_add(word));
    let chained: Vec<_> = dev.install(|| words.par_chunks(n.max(1)).map(sum).collect());
    same(&chained, &Vec::from_iter(words.chunks(n.max(1)).map(sum)));

    let calls = AtomicU32::new(0);
    dev.for_range(0..ROWS, |r| {
        _ = calls.fetch_add(row(r).iter().fold(1, |all, word| all ^ word), Relaxed)
    })?;
    let want = (0..ROWS).fold(0u32, |sum, r| {
        sum.wrapping_add(row(r).iter().fold(1, |all, word| all ^ word))
    });
    same(&[calls.into_inner()], &[want]);

    let product = |a: usize, b: usize| {
        row(a)
            .iter()
            .zip(row(b))
            .fold(0u32, |sum, (a, b)| sum.wrapping_add(a & b))
    };
    let hash = |a: usize, b: usize| {
        row(a)
            .iter()
            .zip(row(b))
            .fold(0u32, |all, (a, b)| all.rotate_left(1) ^ a & b)
    };
    let (mut sums, mut hashes) = (vec![0; 5 * ROWS], vec![0; 5 * ROWS]);
    dev.for_each_2d(&mut sums, ROWS, |x, y, out| *out = product(x, y))?;
    dev.for_each_2d(&mut hashes, ROWS, |x, y, out| *out = hash(x, y))?;
    same(
        &sums,
        &Vec::from_iter((0..5 * ROWS).map(|i| product(i % ROWS, i / ROWS))),
    );
    same(
        &hashes,
        &Vec::from_iter((0..5 * ROWS).map(|i| hash(i % ROWS, i / ROWS))),
    );
    Ok(())
}

/// What comes out differently in any other order.
fn in_order(dev: &Device, data: &Data, skip: usize) {
    let (n, bytes) = (data.n, &data.bytes[skip..]);
    let floats = Vec::from_iter(data.words.iter().map(|&word| word as i32 as f32 / 3e5));
    let (x, row) = (&floats[..n], |r: usize| &floats[skip + r * n..][..n]);
    check(dev, |r| {
        row(r).iter().zip(x).map(|(w, x)| w * x).sum::<f32>()
    });
    check(dev, |r| {
        row(r)
            .iter()
            .zip(row(r + 1))
            .map(|(&a, &b)| f64::from(a) / f64::from(b))
            .sum::<f64>()
    });
    check(dev, |r| {
        row(r).iter().enumerate().fold(
            (0, f32::MIN),
            |best, (k, &v)| if v > best.1 { (k, v) } else { best },
        )
    });
    check(dev, |r| {
        bytes[r * n..][..n].iter().fold(1u64, |hash, &byte| {
            (hash ^ byte as u64).wrapping_mul(0x100_0000_01b3)
        })
    });
    check(dev, |r| {
        row(r)[..n - r.min(n)]
            .iter()
            .fold(0.0, |sum, v| 0.5 * sum + v)
    });
    check(dev, |r| {
        if r % 9 == 8 {
            0.0
        } else {
            row(r).iter().sum::<f32>()
        }
    });
    check(dev, |r| row(r).iter().position(|&v| v > 7000.0));
    check(dev, |r| {
        let mut counts = [0u32; 16];
        bytes[r * n..][..n]
            .iter()
            .for_each(|&byte| counts[byte as usize % 16] += 1);
        counts
    });
}

/// A group as `ggml` lays it out.
#[derive(Clone, Copy)]
#[repr(C)]
struct Group {
    scale: bf16,
    quants: [i8; 32],
}

fn floats<M: Math>(dev: &Device<M>, data: &Data, skip: usize) {
    let (n, w, x) = (data.n, &data.floats[skip..], &data.floats[..data.n]);
    let quants = Vec::from_iter(data.bytes.iter().map(|byte| byte / 8));
    let (q, scales) = (&quants[skip..], &data.floats);
    let halves = Vec::from_iter(data.floats.iter().map(|&v| f16::from_f32(v)));
    let brains = Vec::from_iter(data.floats.iter().map(|&v| bf16::from_f32(v)));
    let dot = |a: &[f32], b: &[f32]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f32>();
    let mixed = |q: &[i8], x: &[f32]| q.iter().zip(x).map(|(&q, x)| q as f32 * x).sum::<f32>();
    check(dev, |r| {
        dot(&w[r * n..][..n], x).max(0.0) * dot(&w[(r + 1) * n..][..n], x)
    });
    check(dev, |r| {
        (0..n).fold(1.0f32, |sum, k| w[r * n + k].mul_add(x[k], sum))
    });
    check(dev, |r| {
        w[r * n..][..n]
            .iter()
            .fold((f32::MIN, 0.0), |(most, sum), &v| {
                (most.max(v), sum - f64::from(v))
            })
    });
    check(dev, |r| {
        halves[skip + r * n..][..n]
            .iter()
            .zip(x)
            .map(|(w, x)| w.to_f32() * x)
            .sum::<f32>()
    });
    check(dev, |r| {
        brains[skip + r * n..][..n]
            .iter()
            .zip(x)
            .map(|(w, x)| w.to_f32() * x)
            .sum::<f32>()
    });
    check(dev, |r| {
        (0..n)
            .map(|k| q[r * n + k] as f32 * scales[(r * n + k) / 32] * x[k])
            .sum::<f32>()
    });
    check(dev, |r| {
        let groups = q[r * n..][..n].chunks_exact(32).zip(x.chunks_exact(32));
        groups
            .zip(&scales[r * n / 32..])
            .map(|((q, x), scale)| scale * mixed(q, x))
            .sum::<f32>()
    });
    let groups = Vec::from_iter(
        q.chunks_exact(32)
            .zip(&brains)
            .map(|(quants, &scale)| Group {
                scale,
                quants: quants.try_into().unwrap(),
            }),
    );
    check(dev, |r| {
        let pairs = groups[r * (n / 32)..][..n / 32]
            .iter()
            .zip(quants.chunks_exact(32));
        let dot = |a: &[i8], b: &[i8]| {
            a.iter()
                .zip(b)
                .map(|(&a, &b)| a as i32 * b as i32)
                .sum::<i32>()
        };
        pairs
            .map(|(group, x)| group.scale.to_f32() * dot(&group.quants, x) as f32)
            .sum::<f32>()
    });
    let layers = vec![w.to_vec(); black_box(2)];
    let layer = black_box(1);
    check(dev, |r| {
        (0..n).map(|k| layers[layer][r * n + k] * x[k]).sum::<f32>()
    });
    let nested = Vec::from_iter((0..=ROWS).map(|r| w[r * n..][..n].to_vec()));
    check(dev, |r| {
        (0..n).map(|k| nested[r][k] * nested[r + 1][k]).sum::<f32>()
    });
}

/// Items that write their rows.
fn outputs<M: Math>(dev: &Device<M>, data: &Data, skip: usize) {
    let (n, x) = (data.n.max(1), &data.floats);
    check_rows(dev, data, skip, |_, row| {
        let sum: f32 = row.iter().sum();
        row.iter_mut().zip(x).for_each(|(v, x)| *v = *v * x - sum);
    });
    check_rows(dev, data, skip, |r, row| {
        row[0] += r as f32;
        let (most, mut sum) = (row.iter().fold(f32::MIN, |a, &b| a.max(b)), 0.0);
        for v in row.iter_mut() {
            *v -= most;
            sum += *v;
        }
        row[row.len() / 2] += sum;
        row.iter_mut().for_each(|v| *v += sum);
        row[row.len() - 1] += row[0];
    });
    check_rows(dev, data, skip, |r, row| {
        row.iter_mut()
            .zip(&x[r * n..])
            .for_each(|(v, x)| *v = 2.0 * x)
    });
    check_rows(dev, data, skip, |_, row| {
        row.iter_mut().filter(|v| **v < 0.0).for_each(|v| *v = 9.0)
    });
    check_rows(dev, data, skip, |_, row| {
        (1..row.len()).for_each(|k| row[k] += row[k - 1])
    });
    check_rows(dev, data, skip, |_, row| {
        (1..row.len()).for_each(|k| row[k - 1] += row[k])
    });
}

/// A panic in the middle of a row is that of the first round that has one.
fn panics<M: Math>(dev: &Device<M>, data: &Data) -> Result<(), Error> {
    let (n, w) = (data.n, &data.floats);
    if n < 5 {
        return Ok(());
    }
    let mut columns = Vec::from_iter((0..ROWS * n).map(|i| (i * 7 % n) as u32));
    let gather = |columns: &[u32]| {
        dev.map(0..ROWS, |r| {
            let terms = columns[r * n..][..n].iter().zip(&w[r * n..]);
            terms
                .map(|(&column, v)| v * w[..n][column as usize])
                .sum::<f32>()
        })
    };
    let want = (0..ROWS).map(|r| {
        (r * n..(r + 1) * n)
            .map(|i| w[i] * w[columns[i] as usize])
            .sum()
    });
    same(&gather(&columns)?, &Vec::from_iter(want));
    (columns[40 * n + n / 2], columns[40 * n + n - 1]) = (70_001, 70_002);
    fails(gather(&columns), 70_001);

    let (layers, layer) = (vec![w[..ROWS * n - 2].to_vec(); 2], black_box(1));
    let short = dev.map(0..ROWS, |r| {
        (0..n).map(|k| layers[layer][r * n + k]).sum::<f32>()
    });
    fails(short, ROWS * n - 2);

    for length in [0, n - 3] {
        let nested =
            Vec::from_iter((0..ROWS).map(|r| w[..if r == 7 { length } else { n }].to_vec()));
        let ragged = dev.map(0..ROWS, |r| {
            (0..n).map(|k| nested[r][k] * nested[r % 7][k]).sum::<f32>()
        });
        fails(ragged, length);
    }
    Ok(())
}
