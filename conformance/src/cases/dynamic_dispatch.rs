//! Checks trait objects and function pointers that are made and called inside the closure.

use outrigger::Device;

use crate::support::{Outcome, exact, words};

trait Shape {
    fn area(&self) -> u64;
    fn corners(&self) -> u64 {
        4
    }
}

struct Square(u16);
struct Rectangle(u8, u32);
struct Staircase<'a>(&'a [u32]);

impl Shape for Square {
    fn area(&self) -> u64 {
        u64::from(self.0).pow(2)
    }
}

impl Shape for Rectangle {
    fn area(&self) -> u64 {
        u64::from(self.0) * u64::from(self.1)
    }
}

impl Shape for Staircase<'_> {
    fn area(&self) -> u64 {
        self.0.iter().map(|&step| u64::from(step)).sum()
    }
    fn corners(&self) -> u64 {
        2 * self.0.len() as u64 + 2
    }
}

#[inline(never)]
fn describe(shape: &dyn Shape) -> [u64; 3] {
    [shape.area(), shape.corners(), size_of_val(shape) as u64]
}

#[inline(never)]
fn visit(values: &[u32], visitor: &mut dyn FnMut(u32)) {
    values.iter().for_each(|&x| visitor(x));
}

static STEPS: [fn(u32) -> u32; 3] = [u32::swap_bytes, u32::isqrt, |x| x ^ (x >> 7)];

pub fn check(dev: &Device) -> Outcome {
    let n = 300;
    let data = words(1, n + 6);

    exact(dev, "dyn Trait", n, [u64::MAX; 3], |i, out| {
        let x = data[i];
        let shapes: [&dyn Shape; 3] = [
            &Square(x as u16),
            &Rectangle(i as u8, x),
            &Staircase(&data[i..i + i % 6]),
        ];
        *out = describe(shapes[x as usize % 3]);
    })?;

    exact(
        dev,
        "dyn FnMut and fn",
        n,
        (u32::MAX, u32::MAX),
        |i, out| {
            let (mut folded, mut largest) = (0, 0);
            visit(&data[i..i + 3], &mut |x| folded ^= STEPS[x as usize % 3](x));
            visit(&data[i..i + 6], &mut |x| largest = x.max(largest));
            *out = (folded, largest);
        },
    )?;
    Ok(())
}
