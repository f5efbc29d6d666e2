//! Checks that a thread loop in a recursive function gets a warning that names the function.
//! expect: descend

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use outrigger::block::Block;
use outrigger::{Device, Error};

fn descend(block: &Block<1>, depth: usize, visits: &AtomicUsize) {
    if depth != 0 {
        descend(block, depth - 1, visits);
        descend(block, depth / 2, visits);
        block.for_range(0..depth, |i| _ = visits.fetch_add(i, Relaxed));
    }
}

fn main() -> Result<(), Error> {
    let (depth, visits) = (std::hint::black_box(5), AtomicUsize::new(0));
    Device::open()?.for_each_block([1], [1], |block| descend(block, depth, &visits))
}
