//! Checks tiles, shared arrays and per-thread values, at the sizes where edges go wrong.

use std::hint::black_box;

use outrigger::{Device, ErrorKind};

use crate::support::{Outcome, ensure, fails_with, same, words};

pub fn check(dev: &Device) -> Outcome {
    for (width, height) in [(1, 0), (1, 1), (37, 13), (33, 9), (200, 67)] {
        stencil(dev, width, height)?;
    }
    for size in [0, 1, 17, 37] {
        product(dev, size)?;
    }
    volume(dev)?;
    captured_sizes(dev)
}

fn stencil(dev: &Device, width: usize, height: usize) -> Outcome {
    let input = words(1, width * (height + 2));
    let want: Vec<_> = (0..width * height)
        .map(|i| input[i] ^ (input[i + width] >> 1) ^ (input[i + 2 * width] >> 2))
        .collect();
    let mut got = vec![7; want.len()];
    dev.for_each_tile(&mut got, width, [32, 8], |block, mut tile| {
        let ([x0, y0], [columns, rows]) = (block.origin(), block.size());
        let mut window = block.shared([32, 10], 0);
        block.for_each_2d(&mut window, |x, y, item| {
            if x < columns && y < rows + 2 {
                *item = input[(y0 + y) * width + x0 + x];
            }
        });
        block.for_each_2d(&mut tile, |x, y, item| {
            *item = window[[x, y]] ^ (window[[x, y + 1]] >> 1) ^ (window[[x, y + 2]] >> 2)
        });
    })?;
    same("stencil", &got, &want)
}

/// Each thread keeps two sums through a sequential loop.
fn product(dev: &Device, size: usize) -> Outcome {
    let (a, b) = (words(2, size * size), words(3, size * size));
    let entry = |i: usize| {
        (0..size).fold(0u32, |sum, k| {
            sum.wrapping_add(a[i / size * size + k].wrapping_mul(b[k * size + i % size]))
        })
    };
    let at = |matrix: &[u32], x: usize, y: usize| {
        if x < size && y < size {
            matrix[y * size + x]
        } else {
            0
        }
    };
    let mut got = vec![7; size * size];
    dev.for_each_tile(&mut got, size.max(1), [16, 16], |block, mut tile| {
        let ([x0, y0], mut sums) = (block.origin(), block.per_thread([16, 8], [0u32; 2]));
        for k0 in (0..size).step_by(16) {
            let left = block.shared_from([16, 16], |[k, y]| at(&a, k0 + k, y0 + y));
            let right = block.shared_from([16, 16], |[x, k]| at(&b, x0 + x, k0 + k));
            block.for_each_2d(&mut sums, |x, y, sums| {
                for (row, sum) in sums.iter_mut().enumerate() {
                    *sum = (0..16).fold(*sum, |sum, k| {
                        sum.wrapping_add(left[[k, 2 * y + row]].wrapping_mul(right[[x, k]]))
                    });
                }
            });
        }
        block.for_each_2d((&mut sums, tile.parts([1, 2])), |_, _, (sums, mut part)| {
            (0..part.size()[1]).for_each(|row| part[[0, row]] = sums[row]);
        });
    })?;
    same(
        "product",
        &got,
        &(0..size * size).map(entry).collect::<Vec<_>>(),
    )
}

/// Mirrors each tile, through an array of the tile's own size.
fn volume(dev: &Device) -> Outcome {
    let (size, tile) = ([11, 7, 9], [5, 3, 20]);
    let input = words(4, size.iter().product());
    let mirror = |i: usize, axis: usize| {
        (i / tile[axis] * tile[axis] + tile[axis]).min(size[axis]) - 1 - i % tile[axis]
    };
    let want: Vec<_> = (0..input.len())
        .map(|i| input[mirror(i % 11, 0) + 11 * mirror(i / 11 % 7, 1) + 77 * mirror(i / 77, 2)])
        .collect();
    let mut got = input;
    dev.for_each_tile_3d(&mut got, size[0], size[1], tile, |block, mut tile| {
        let ([width, height, depth], copy) = (
            block.size(),
            block.shared_from(block.size(), |index| tile[index]),
        );
        block.for_each_3d(&mut tile, |x, y, z, item| {
            *item = copy[[width - 1 - x, height - 1 - y, depth - 1 - z]]
        });
    })?;
    same("volume", &got, &want)
}

/// Arrays and loops whose sizes are captured, beyond a block's threads and beyond the device's memory.
fn captured_sizes(dev: &Device) -> Outcome {
    let run = |length: usize| {
        let mut ends = [0; 2];
        let result = dev.for_each_tile_1d(&mut ends, 1, |block, mut end| {
            // The first is dead before the second is made, so one array's memory is enough.
            let first = block.shared_from([length], |[i]| i as u32);
            let last = first[length - 1];
            let second = block.shared_from([length], |[i]| last + i as u32);
            end[0] = second[length - 1];
        });
        result.map(|()| ends)
    };

    let limit = dev.limits().shared_memory as usize;
    for length in [1, 257, 1000, (limit / 4 - 64).min(100_000)] {
        same(
            "captured size",
            &run(black_box(length))?,
            &[2 * (length as u32 - 1); 2],
        )?;
    }
    if dev.name() == "host" {
        return Ok(());
    }
    let result = run(black_box(limit));
    ensure(
        result
            .as_ref()
            .is_err_and(|error| error.kind() == ErrorKind::Unsupported),
        "too much shared memory is not refused",
    )?;
    let needed = result
        .as_ref()
        .err()
        .map(ToString::to_string)
        .and_then(|text| text.split(' ').find_map(|word| word.parse::<usize>().ok()));
    ensure(
        needed.is_some_and(|needed| (4 * limit..4 * limit + 256).contains(&needed)),
        "the error does not give the bytes needed",
    )?;
    fails_with("too much shared memory", result, &[&limit.to_string()])
}
