//! Checks that using one round's shared array in the next gets a warning that gives the way out.
//! expect: swap

use outrigger::{Device, Error};

fn main() -> Result<(), Error> {
    let rounds = std::hint::black_box(9);
    Device::open()?.for_each_tile_1d(&mut [0; 2], 1, |block, mut tile| {
        let mut row = block.shared_from([8], |[i]| i);
        for _ in 0..rounds {
            row = block.shared_from([8], |[i]| row[7 - i] + 1);
        }
        tile[0] = row[1];
    })
}
