//! Launches loops with owning outputs, a third of which panic, and says how much more memory is in use afterwards.
//!
//! The simulator takes its device's memory from the same allocator.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::Arc;
use std::sync::atomic::{AtomicIsize, Ordering::Relaxed};

use outrigger::{Device, Error, ErrorKind};

static IN_USE: AtomicIsize = AtomicIsize::new(0);

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// Each block starts with its layout, so that freeing it with another is noticed.
fn with_header(layout: Layout) -> (Layout, usize) {
    Layout::new::<Layout>()
        .extend(layout)
        .expect("no block is that large")
}

// SAFETY: it passes each request on, with room for a header.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let (whole, offset) = with_header(layout);
        IN_USE.fetch_add(layout.size() as isize, Relaxed);
        // SAFETY: the size is not 0, and the header fits.
        unsafe {
            let block = System.alloc(whole);
            if block.is_null() {
                return block;
            }
            block.cast::<Layout>().write(layout);
            block.add(offset)
        }
    }

    unsafe fn dealloc(&self, data: *mut u8, layout: Layout) {
        let (whole, offset) = with_header(layout);
        IN_USE.fetch_sub(layout.size() as isize, Relaxed);
        // SAFETY: `alloc` has made the block.
        unsafe {
            if data.sub(offset).cast::<Layout>().read() != layout {
                std::process::abort();
            }
            System.dealloc(data.sub(offset), whole);
        }
    }
}

type Row = (Vec<u16>, Option<Box<str>>, Arc<u64>);

/// Makes three launches, or more for the reduction.
fn round(dev: &Device, number: usize, shared: &Arc<u64>) {
    let culprit = |launch| {
        if number % 3 == launch {
            number % 4
        } else {
            usize::MAX
        }
    };
    let [first, second, third] = [0, 1, 2].map(culprit);
    let row = |i: usize| -> Row {
        (
            vec![7; i],
            i.is_multiple_of(2).then(|| "text".into()),
            shared.clone(),
        )
    };
    let made = dev.map(0..4, |i| {
        Some(row(i)).filter(|_| i != first).expect("a row")
    });
    let mut rows = Vec::from_iter((0..4).map(row));
    let changed = dev.for_each(&mut rows, |i, row| {
        row.0.push(1);
        row.1 = row.1.take().xor(Some("other".into()));
        row.2 = if i == 1 { Arc::new(5) } else { shared.clone() };
        assert!(i != second);
    });
    let piece = |i: usize| Some(vec![i]).filter(|_| i != third).expect("a piece");
    let joined = dev.reduce(0..4, Vec::new(), piece, |a, b| [a, b].concat());
    let kinds =
        [made.err(), changed.err(), joined.err()].map(|error| error.map(|error| error.kind()));
    assert_eq!(
        kinds,
        [0, 1, 2].map(|launch| (number % 3 == launch).then_some(ErrorKind::Panic))
    );
}

fn main() -> Result<(), Error> {
    let launches: usize = std::env::args()
        .nth(1)
        .and_then(|text| text.parse().ok())
        .expect("a number of launches");
    let (dev, shared) = (Device::open()?, Arc::new(1));
    // A thread of the pool allocates as it starts.
    rayon::broadcast(|_| ());
    (0..60).for_each(|number| round(&dev, number, &shared));
    let before = IN_USE.load(Relaxed);
    (0..launches.div_ceil(3)).for_each(|number| round(&dev, number, &shared));
    println!(
        "{} bytes, {} holders",
        IN_USE.load(Relaxed) - before,
        Arc::strong_count(&shared)
    );
    Ok(())
}
