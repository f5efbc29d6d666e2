//! Checks iterator chains, sorting a local array, labelled exits, and a parser written as a state machine with `?`.

use std::hint::black_box;

use outrigger::Device;

use crate::support::{Outcome, bytes, exact, mix, same, words};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fault {
    Unexpected(u8),
    Overflow,
    Unfinished,
}

#[derive(Clone, Copy)]
enum State {
    Start,
    Negative,
    Digits(i16),
}

/// Adds up a list such as `12,-7,300`.
fn sum_list(text: &[u8]) -> Result<i32, Fault> {
    let (mut state, mut sign, mut total) = (State::Start, 1, 0);
    for &byte in text {
        state = match (state, byte) {
            (State::Start, b'-') => {
                sign = -1;
                State::Negative
            }
            (State::Start | State::Negative, b'0'..=b'9') => State::Digits(i16::from(byte - b'0')),
            (State::Digits(value), b'0'..=b'9') => {
                let next = value
                    .checked_mul(10)
                    .and_then(|v| v.checked_add(i16::from(byte - b'0')));
                State::Digits(next.ok_or(Fault::Overflow)?)
            }
            (State::Digits(value), b',') => {
                total += std::mem::replace(&mut sign, 1) * i32::from(value);
                State::Start
            }
            _ => return Err(Fault::Unexpected(byte)),
        };
    }
    match state {
        State::Digits(value) => Ok(total + sign * i32::from(value)),
        _ => Err(Fault::Unfinished),
    }
}

/// The LLVM of Rust 1.95 and 1.96 gets this wrong from `opt-level = 2` on, unless the tool gives it its options.
fn reversals(dev: &Device) -> Outcome {
    if !cfg!(outrigger_offload) {
        return Ok(());
    }
    let (start, rounds) = (black_box([1u8, 2, 3, 4]), black_box(vec![9u32; 4]));
    let reversed = dev.map(0..4, |from| {
        let (mut items, mut rest) = (start, rounds[from]);
        while rest != 0 {
            rest /= 3;
            items[from % 4..].reverse();
        }
        items
    })?;
    same(
        "reversals",
        &reversed,
        &[[4, 3, 2, 1], [1, 4, 3, 2], [1, 2, 4, 3], [1, 2, 3, 4]],
    )
}

/// Where a capture alone decides a branch, lavapipe compiles the kernel again for its arguments. That has lost the last
/// round of the items that left a loop early.
fn modes(dev: &Device) -> Outcome {
    let data = words(3, 90);
    let walk = |i: usize, mut sum: u64| {
        let mut rest = data[i] % 600;
        while rest != 0 {
            rest /= 3;
            match data[i + 1] % 5 {
                0 => sum ^= 0x9e37,
                1 | 3 if rest < data[i + 2] % 40 => break,
                _ => {}
            }
            sum = sum.rotate_left(11).wrapping_add(rest.into());
        }
        sum
    };
    for mode in 0..black_box(4u64) {
        exact(dev, "modes", 83, 0, |i, out| {
            *out = match mode {
                0 => mix(data[i].into()),
                1 => walk(i, 0),
                2 => walk(i + 3, walk(i, 1)),
                _ => (0..data[i] as usize % 4).fold(2, |sum, round| walk(i + round, mix(sum))),
            }
        })?;
    }
    Ok(())
}

pub fn check(dev: &Device) -> Outcome {
    reversals(dev)?;
    modes(dev)?;
    let n = 150;
    let data = words(1, n + 16);

    exact(
        dev,
        "iterator chains",
        n,
        (u32::MAX, Some(99), u32::MAX),
        |i, out| {
            let window = &data[i..i + 16];
            out.0 = window
                .iter()
                .zip(window.iter().rev().skip(1))
                .filter(|(a, b)| a < b)
                .flat_map(|(a, b)| [a >> 8, b >> 9])
                .chain(window.chunks(5).map(|c| c.len() as u32))
                .enumerate()
                .fold(0, |h, (k, x)| h.rotate_left(k as u32) ^ x);
            out.1 = window.windows(3).position(|w| w[0] < w[1] && w[1] < w[2]);
            out.2 = window
                .iter()
                .step_by(3)
                .map(|x| x % 100)
                .take_while(|&x| x < 90)
                .max()
                .unwrap_or(0);
        },
    )?;

    exact(dev, "local sort", n, ([0; 12], Ok(99)), |i, out| {
        let mut local: [u32; 12] = std::array::from_fn(|k| data[i + k]);
        local.sort_unstable();
        *out = (local, local.binary_search(&data[i + i % 16]));
    })?;

    exact(dev, "labelled exits", n, (usize::MAX, 0), |i, out| {
        let mut steps = 0u32;
        let found = 'search: {
            'rows: for a in 0..5 {
                for b in a..8 {
                    for c in b..10 {
                        steps += 1;
                        match (data[i + a] ^ data[i + b].rotate_left(7)).wrapping_add(data[i + c])
                            % 61
                        {
                            0 => break 'search a * 100 + b * 10 + c,
                            1 => break 'rows,
                            2..=4 => continue 'rows,
                            5..=12 => break,
                            _ => {}
                        }
                    }
                    steps += 1000;
                }
            }
            9999
        };
        *out = (found, steps);
    })?;

    let text: Vec<u8> = bytes(2, n * 10)
        .iter()
        .map(|&b| b"01234567890123456789,,,,,-"[usize::from(b) % 26])
        .collect();
    exact(dev, "parser", n, Ok(i32::MIN), |i, out| {
        *out = sum_list(&text[i * 10..][..i % 11])
    })?;
    Ok(())
}
