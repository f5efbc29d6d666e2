//! Checks captured trait objects and function pointers.

use std::hint::black_box;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use outrigger::Device;

use crate::support::{Outcome, fails_with, maps, only_on_processor, same, words};

trait Tinted: Send + Sync {
    fn tint(&self) -> u32;
}

trait Named {
    fn initial(&self) -> u8;
}

trait Shape: Tinted + Named {
    fn cover(&self, x: u32) -> Option<&dyn Tinted>;
}

#[repr(align(32))]
struct Paint(u32, AtomicU32);
struct Disc(u32, Arc<dyn Tinted>);
struct Stripes(Vec<u32>);
struct Void;

impl Tinted for Paint {
    fn tint(&self) -> u32 {
        self.1.fetch_add(1, Relaxed);
        self.0
    }
}

macro_rules! shapes {
    ($($ty:ident $initial:literal |$this:ident, $x:ident| $tint:expr, $cover:expr;)*) => {$(
        impl Tinted for $ty {
            fn tint(&self) -> u32 {
                let $this = self;
                $tint
            }
        }
        impl Named for $ty {
            fn initial(&self) -> u8 {
                $initial
            }
        }
        impl Shape for $ty {
            fn cover(&self, $x: u32) -> Option<&dyn Tinted> {
                let $this = self;
                $cover
            }
        }
    )*};
}

shapes! {
    Disc b'd' |disc, x| disc.0, (x < disc.0).then_some(&*disc.1);
    Stripes b's' |stripes, x| stripes.0.iter().sum(), stripes.0[x as usize / 8].is_multiple_of(2).then_some(stripes);
    Void b'v' |_void, _x| 0, None;
}

/// rustc describes no vtable that it makes for a constant.
static NOTHING: &dyn Shape = &Void;

fn objects(dev: &Device) -> Outcome {
    let paint = Arc::new(Paint(77, AtomicU32::new(0)));
    let scene: Vec<Box<dyn Shape>> = vec![
        Box::new(Disc(9, paint.clone())),
        Box::new(Void),
        Box::new(Stripes(vec![1, 2, 4, 7])),
    ];
    let shade = |x: usize| {
        scene
            .iter()
            .filter_map(|shape| shape.cover(x as u32))
            .fold(0, |all, one| 3 * all + one.tint())
    };
    maps(dev, "a scene", 32, shade)?;
    same("its atomics", &[paint.1.load(Relaxed)], &[2 * 9])?;
    fails_with(
        "a method's panic",
        dev.map(30..33, shade),
        &["item 32", "the len is 4"],
    )?;

    let all = black_box([&*scene[0], &*scene[2], NOTHING]);
    let named = black_box(all.map(|shape| shape as &dyn Named));
    let named = Shared(named);
    maps(dev, "supertraits", 3, |i| {
        let (first, second): (&dyn Tinted, &dyn Named) = (all[i], all[i]);
        (
            first.tint(),
            second.initial(),
            named.get(i).initial(),
            size_of_val(all[i]),
        )
    })?;

    let offset = black_box(5);
    let steps: [Box<dyn Fn(u32) -> u32 + Sync>; 3] = [
        Box::new(move |x| x + offset),
        Box::new(|x| x ^ offset),
        Box::new(u32::isqrt),
    ];
    maps(dev, "closures", 20, |i| {
        steps.iter().fold(i as u32 * 9, |x, step| step(x))
    })
}

struct Shared<'a>([&'a dyn Named; 3]);

// SAFETY: they are shapes, which are `Sync`.
unsafe impl Sync for Shared<'_> {}

impl Shared<'_> {
    fn get(&self, i: usize) -> &dyn Named {
        self.0[i]
    }
}

fn functions(dev: &Device) -> Outcome {
    type Pick = fn(&[u32], usize) -> Option<u32>;
    let data = words(1, 30);
    let picks: [Pick; 2] = black_box([
        |row, i| row.get(i + 20).copied(),
        |row, i| row[..i].iter().copied().max(),
    ]);
    let mix: fn(u32, u32) -> u32 = black_box(u32::wrapping_mul);
    maps(dev, "pointers", 30, |i| {
        picks[i % 2](&data, i).map(|x| mix(x, 3))
    })?;

    let chosen = dev.map(0..4, |i| picks[i % 2])?;
    same("as results", &[chosen[3](&data, 1)], &[Some(data[0])])
}

/// The program never makes a pointer of a function that it finds at run time.
fn unseen(dev: &Device) -> Outcome {
    // SAFETY: the C library has that function, with that signature.
    let magnitude: extern "C" fn(i32) -> i32 = unsafe {
        std::mem::transmute(cfg_select! {
            windows => {{
                use windows_sys::Win32::System::LibraryLoader::{GetProcAddress, LoadLibraryA};
                GetProcAddress(LoadLibraryA(c"ucrtbase".as_ptr().cast()), c"abs".as_ptr().cast())
            }}
            _ => libc::dlsym(libc::RTLD_DEFAULT, c"abs".as_ptr()),
        })
    };
    let results = |called| dev.map(0..3, |i| if i == called { magnitude(-4) } else { 0 });
    same("an unused function", &results(black_box(9))?, &[0; 3])?;
    only_on_processor(
        dev,
        "a used one",
        results(black_box(1)),
        vec![0, 4, 0],
        &["item 1", "has not seen"],
    )
}

pub fn check(dev: &Device) -> Outcome {
    objects(dev)?;
    functions(dev)?;
    unseen(dev)
}
