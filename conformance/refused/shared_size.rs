//! Checks that a shared array whose size is read from data gets a warning that gives the way out.
//! expect: .min(

use outrigger::{Device, Error};

fn main() -> Result<(), Error> {
    let lengths = std::hint::black_box(vec![3usize, 5]);
    Device::open()?.for_each_tile_1d(&mut [0; 2], 1, |block, mut tile| {
        let row = block.shared_from([lengths[block.index()[0]]], |[i]| i);
        tile[0] = row[1];
    })
}
