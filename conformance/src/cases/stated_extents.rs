//! Checks raw pointers whose extents are stated.

use std::hint::black_box;

use outrigger::Device;

use crate::support::{Outcome, maps, only_on_processor, words};

struct Fixed<const N: usize>;

struct Window<T, const N: usize> {
    corner: *mut T,
    shape: (usize, Fixed<N>),
    pitch: isize,
}

// SAFETY: its users keep their items apart.
unsafe impl<T: Sync, const N: usize> Sync for Window<T, N> {}

outrigger::extent!(unsafe Window<u8, 1>: corner[(shape.0, pitch), (shape.1, 1)]);

impl<T, const N: usize> Window<T, N> {
    fn at(&self, row: usize, column: usize) -> *mut T {
        assert!(row < self.shape.0 && column < N);
        self.corner
            .wrapping_offset(row as isize * self.pitch)
            .wrapping_add(column)
    }
}

pub fn check(dev: &Device) -> Outcome {
    let mut matrix = words(1, 60);
    let upwards = Window::<_, 3> {
        corner: matrix.as_mut_ptr().wrapping_add(52),
        shape: (black_box(5), Fixed),
        pitch: black_box(-10),
    };
    // SAFETY: the window lies in the matrix.
    maps(dev, "a window", 15, |i| unsafe {
        *upwards.at(i / 3, i % 3)
    })?;
    // SAFETY: as above, and each item has its own row.
    let written = dev.for_range(0..5, |i| unsafe { *upwards.at(i, 0) = 7 });
    only_on_processor(
        dev,
        "a write",
        written.map(|()| matrix[12]),
        7,
        &["may only read"],
    )
}
