//! Checks that an object has one address on a device, whichever resident values and captures lead to it.

use std::hint::black_box;
use std::ptr;
use std::sync::Arc;

use outrigger::Device;

use crate::support::{Outcome, exact, words};

struct Material {
    curve: &'static [u32],
}

static MATERIALS: [Material; 3] = [
    Material { curve: &[11, 12] },
    Material { curve: &[21, 22] },
    Material { curve: &[31, 32] },
];

struct Model {
    materials: &'static [Material],
    texture: Arc<Vec<u32>>,
    rows: Vec<Vec<u32>>,
}

fn model(materials: &'static [Material], texture: &Arc<Vec<u32>>) -> Model {
    Model {
        materials: black_box(materials),
        texture: Arc::clone(texture),
        rows: vec![words(materials.len() as u64, 3); 2],
    }
}

/// Compares the addresses in each pair of models, and reads through them.
fn compare(dev: &Device, label: &str, models: &[&Model]) -> Outcome {
    let n = models.len();
    exact(dev, label, n * n, (false, None, 0), |i, out| {
        let (first, second) = (models[i / n], models[i % n]);
        let last = &second.materials[second.materials.len() - 1];
        *out = (
            Arc::ptr_eq(&first.texture, &second.texture),
            first.materials.iter().position(|one| ptr::eq(one, last)),
            last.curve[1] ^ first.texture[i] ^ second.rows[i % 2][2],
        );
    })
}

/// A forgotten value no longer holds its borrow.
fn borrowed(dev: &Device) -> Outcome {
    let mut file = words(9, 64);
    for _ in 0..2 {
        let layers = dev.keep(Vec::from_iter(file.chunks(16)))?;
        exact(dev, "borrowed layers", 64, 0, |i, item| {
            *item = layers[i / 16][i % 16];
        })?;
        std::mem::forget(layers);
        file.reverse();
        let first = &file[..16];
        exact(dev, "after a forget", 16, 0, |i, item| *item = first[i])?;
    }
    Ok(())
}

pub fn check(dev: &Device) -> Outcome {
    borrowed(dev)?;
    let (wood, stone) = (Arc::new(words(1, 40)), Arc::new(words(2, 20_000)));
    let table = model(&MATERIALS, &wood);
    let chair = dev.keep(model(&MATERIALS[..1], &wood))?;
    compare(dev, "a table with a kept entry", &[&table])?;
    compare(dev, "the table and its entry", &[&chair, &table])?;

    let stool = dev.keep(model(&MATERIALS[..1], &wood))?;
    let wall = dev.keep(model(&MATERIALS[1..], &stone))?;
    compare(dev, "shared by residents", &[&chair, &stool, &wall])?;
    let house = dev.keep(model(&MATERIALS, &stone))?;
    compare(dev, "overlapping", &[&chair, &stool, &wall, &house])?;
    let floor = dev.keep(model(&MATERIALS[2..], &stone))?;

    // Their memory is used again, while what they shared lives on.
    drop((chair, wall));
    let others = [3, 4].map(|seed| Arc::new(words(seed, 40)));
    let shelf = dev.keep(model(&MATERIALS[1..2], &others[0]))?;
    let bench = dev.keep(model(&MATERIALS[..1], &others[1]))?;
    compare(dev, "after the first", &[&stool, &shelf, &bench])?;
    compare(dev, "all", &[&stool, &house, &floor, &shelf, &table])
}
