//! Computes running totals twice, with blocks and with `Device::scan`, and checks both.
//!
//! ```text
//! cargo outrigger run --release --example scan -- [LENGTH]
//! ```

#[path = "common/check.rs"]
mod check;

use outrigger::{Buffer, Device, Error};

const TILE: usize = 1024;

/// Scans each tile, then the tiles' totals, and adds those on.
fn scan_by_blocks(dev: &Device, items: &mut Buffer<u32>) -> Result<(), Error> {
    dev.for_each_tile_1d(&mut *items, TILE, |block, mut tile| {
        let mut copy = block.shared_from(block.size(), |[i]| tile[i]);
        block.scan(&mut copy, u32::wrapping_add);
        block.for_each(&mut tile, |i, item| *item = copy[i]);
    })?;
    if items.len() <= TILE {
        return Ok(());
    }
    let mut totals = dev.buffer(items.len() / TILE, 0)?;
    dev.for_each(&mut totals, |tile, total| {
        *total = items[tile * TILE + TILE - 1]
    })?;
    scan_by_blocks(dev, &mut totals)?;
    dev.for_each(items.view_mut(TILE..), |i, item| {
        *item = item.wrapping_add(totals[i / TILE])
    })
}

fn main() -> std::process::ExitCode {
    check::run(10_000_000, |dev, length| {
        let mut want: Vec<_> = check::numbers(length, 1).collect();
        let (mut by_blocks, mut by_library) = (dev.upload(&want)?, dev.upload(&want)?);
        check::time(|| scan_by_blocks(dev, &mut by_blocks))?;
        check::time(|| dev.scan(&mut by_library, u32::wrapping_add))?;

        (1..length).for_each(|i| want[i] = want[i].wrapping_add(want[i - 1]));
        check::same(&by_blocks.to_vec()?, &want)?;
        check::same(&by_library.to_vec()?, &want)
    })
}
