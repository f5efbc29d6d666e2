//! Checks captures by reference and by move of vectors, boxed and shared slices, strings and optional slices.

use std::hint::black_box;
use std::sync::Arc;

use outrigger::Device;

use crate::support::{Outcome, exact, same, words};

const POISON: u32 = 0xdead_beef;

pub fn check(dev: &Device) -> Outcome {
    let n = black_box(301);
    let mut data = words(1, n);
    let scale = black_box(77u32);

    // The same closure and address twice: the second launch must see the host's edit.
    for round in 0..2 {
        let mut out = vec![POISON; n];
        dev.for_each(&mut out, |i, out| *out = data[i].wrapping_mul(scale))?;
        let want: Vec<u32> = data.iter().map(|x| x.wrapping_mul(scale)).collect();
        same(&format!("by reference, round {round}"), &out, &want)?;
        data[n / 2] ^= 0xffff;
    }

    let mut moved = Vec::with_capacity(4 * n);
    moved.extend(words(2, n));
    exact(
        dev,
        "moved Vec with spare capacity",
        n,
        POISON,
        move |i, out| {
            *out = moved[i] ^ scale ^ moved.len() as u32;
        },
    )?;

    let borrowed: &Vec<u32> = &data;
    exact(dev, "&Vec", n, POISON, move |i, out| {
        *out = borrowed[n - 1 - i]
    })?;

    let boxed: Box<[u32]> = words(3, n).into();
    exact(dev, "Box<[T]>", n, POISON, |i, out| *out = !boxed[i])?;

    let shared: Arc<[u32]> = words(4, n).into();
    let clone = Arc::clone(&shared);
    exact(dev, "Arc<[T]>", n, POISON, move |i, out| {
        *out = clone[i] / 3
    })?;
    same(
        "owners of the Arc after the launch",
        &[Arc::strong_count(&shared)],
        &[1],
    )?;

    let literal: &str = black_box("naïve café, 東京 🦀");
    let owned: String = literal.to_uppercase();
    exact(dev, "&str and String", 40, (None, 0xaa), |i, out| {
        *out = (
            literal.chars().nth(i % 20),
            owned.as_bytes()[i % owned.len()],
        );
    })?;

    for weights in [Some(&data[5..12]), None, Some(&data[..0])] {
        let weights: Option<&[u32]> = black_box(weights);
        exact(dev, "Option<&[T]>", n, POISON, move |i, out| {
            *out = match weights {
                Some([]) => 1,
                Some(w) => w[i % w.len()],
                None => 2,
            };
        })?;
    }
    Ok(())
}
