//! Many threads use the heap and the streams at once. The argument picks what they do.

use std::hint::black_box;

use outrigger::{Device, Error};

#[repr(align(256))]
struct Aligned(usize);

fn main() -> Result<(), Error> {
    let dev = Device::open()?;
    match std::env::args().nth(1).as_deref() {
        Some("lines") => lines(&dev),
        Some("streams") => streams(&dev),
        _ => exhaust(&dev),
    }
}

/// Each item fills a block, prints while it holds it, frees it, and keeps another for good.
fn lines(dev: &Device) -> Result<(), Error> {
    let mut kept = dev.map(0..10_000, |i| {
        let held = vec![i; 1 + i % 23];
        println!("{i}");
        assert!(held.iter().all(|&word| word == i));
        drop(held);
        let kept = vec![0u8; 1 + i % 97].leak();
        (kept.as_ptr().addr(), kept.len())
    })?;
    kept.sort_unstable();
    assert!(
        kept.windows(2)
            .all(|pair| pair[0].0 + pair[0].1 <= pair[1].0)
    );
    Ok(())
}

/// Lines that take several packets, several lines from one item, and standard error.
fn streams(dev: &Device) -> Result<(), Error> {
    // The caller may hold the streams, as it may for a loop that runs on its own thread.
    let _locks = (std::io::stdout().lock(), std::io::stderr().lock());
    dev.for_range(0..40, |i| {
        let boxed = Box::new(Aligned(i));
        let offset = black_box(&raw const *boxed).addr() % 256;
        println!("{i} first {}", "é".repeat(1000 + 3 * i));
        println!("{i} second {offset}");
        eprintln!("{i} error");
        dbg!(boxed.0);
    })
}

/// A failure that the loop handles is none, and the heap is whole again for the next loop.
fn exhaust(dev: &Device) -> Result<(), Error> {
    let fill = |bytes: usize| {
        dev.map(0..64, |_| {
            Vec::<u8>::with_capacity(bytes).leak().as_ptr().addr()
        })
    };
    println!("{:?}", fill(1 << 20).map(drop));
    let refused = dev.map(0..2, |i| {
        let mut large = Vec::<u8>::new();
        (
            large.try_reserve(1 << (40 + i)).is_err(),
            large.as_ptr().addr(),
        )
    })?;
    println!("{}", refused.iter().all(|item| item.0));
    (0..3).try_for_each(|_| fill(1 << 13).map(drop))
}
