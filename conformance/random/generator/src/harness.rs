// What this program prints must not depend on the device, which `OUTRIGGER_DEVICE` names, or on how it was built. Its
// argument, if any, is the first case to run.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque};
use std::fmt::{Debug, Write};
use std::mem;
use std::num::NonZeroU16;
use std::sync::Arc;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, SeqCst};
use std::sync::atomic::{AtomicI16, AtomicI32, AtomicU8, AtomicU16, AtomicU32, AtomicU64};

use outrigger::{Buffer, Device, Error, Resident};

/// Its number, and the function that launches its loop.
type Case = (usize, Extent, fn(&mut Run) -> Result<(), Error>);

/// The length of a loop's outputs. Each `step` of it is so many of the `items` that an error counts in.
struct Extent {
    length: usize,
    step: usize,
    items: usize,
    /// Whether a step can panic in only one way.
    is_exact: bool,
}

/// One launch.
struct Run {
    device: Device,
    case: usize,
    length: usize,
    report: Report,
    checks: Vec<Box<dyn Fn(&mut Report)>>,
}

/// What a launch has left behind.
#[derive(Default)]
struct Report {
    items: Vec<&'static dyn Debug>,
    /// It does not depend on the order of a hash map.
    atomics: u64,
    invalid: usize,
    leaked: usize,
}

/// What the trait objects are.
trait Holds<T>: Debug + Send + Sync {
    fn at(&self, index: usize) -> Option<&T>;
}

impl<T: Debug + Send + Sync> Holds<T> for Option<T> {
    fn at(&self, index: usize) -> Option<&T> {
        self.as_slice().get(index)
    }
}

impl<T: Debug + Send + Sync> Holds<T> for Vec<T> {
    fn at(&self, index: usize) -> Option<&T> {
        self.get(index)
    }
}

impl<T: Debug + Send + Sync> Holds<T> for (fn(usize) -> usize, Arc<[T]>) {
    fn at(&self, index: usize) -> Option<&T> {
        self.1.get(self.0(index))
    }
}

/// Input data.
struct Source(u64);

fn main() {
    let device = Device::open().unwrap();
    let first = std::env::args().nth(1).map_or(0, |first| first.parse().unwrap());
    for case in CASES.iter().filter(|case| case.0 >= first) {
        println!("case {}", case.0);
        describe(&device, case);
    }
}

/// A device reports any one of several panics. So the loop is cut short before each until it succeeds, which leaves the
/// first panic, and the results of all items before it.
fn describe(device: &Device, (case, extent, launch): &Case) {
    let (mut length, mut panic) = (extent.length, String::new());
    loop {
        let mut run = Run {
            device: device.clone(),
            case: *case,
            length,
            report: Report::default(),
            checks: Vec::new(),
        };
        let (result, mut report) = (launch(&mut run), run.report);
        run.checks.iter().for_each(|check| check(&mut report));
        if report.invalid != 0 {
            return println!("invalid: {} values after {result:?}", report.invalid);
        }
        if report.leaked != 0 {
            return println!("leak: {} `Arc`s have a wrong count after {result:?}", report.leaked);
        }
        let Err(error) = result else {
            let mut text = format!("{panic}atomics: {:#x}\n", report.atomics);
            for (index, item) in report.items.iter().enumerate() {
                writeln!(text, "item: {}[{}] = {item:?}", index / length.max(1), index % length.max(1)).unwrap();
            }
            return print!("{text}");
        };
        match error.item().map(|item| item / extent.items * extent.step) {
            Some(before) if before < length && error.kind() == outrigger::ErrorKind::Panic => length = before,
            _ => return println!("{error:?}"),
        }
        panic = match extent.is_exact {
            // Each build of a program may have it in another folder.
            true => format!("panic: {error}\n").replace(file!(), "program.rs"),
            false => format!("panic: in the step from {length}\n"),
        };
    }
}

impl Run {
    fn afterwards(&mut self, check: Box<dyn Fn(&mut Report)>) {
        self.checks.push(check);
    }
}

impl Report {
    fn item(&mut self, item: &'static dyn Debug) {
        self.items.push(item);
    }

    #[inline(never)]
    fn items<T: Debug + 'static>(&mut self, items: Vec<T>) {
        items.leak().iter().for_each(|item| self.item(item));
    }

    #[inline(never)]
    fn atomic(&mut self, value: u64) {
        self.atomics = self.atomics.wrapping_add(Source(value).bits());
    }

    fn owners(&mut self, count: usize) {
        self.leaked += usize::from(count != 1);
    }

    /// Checks a value by its bits, since the optimiser takes it to be valid.
    fn bits<T, B>(&mut self, value: &T, is_valid: fn(B) -> bool) {
        assert_eq!(std::alloc::Layout::new::<T>(), std::alloc::Layout::new::<B>());
        // SAFETY: `B` is an integer of the same layout, and `T` is a type without padding.
        let bits = unsafe { std::ptr::from_ref(value).cast::<B>().read_volatile() };
        self.invalid += usize::from(!is_valid(bits));
    }
}

impl Source {
    #[inline(never)]
    fn bits(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let x = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let x = (x ^ x >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        x ^ x >> 31
    }

    #[inline(never)]
    fn below(&mut self, bound: usize) -> usize {
        self.bits() as usize % bound
    }

    /// Extremes and small numbers are where arithmetic goes wrong.
    #[inline(never)]
    fn number(&mut self, width: u32) -> u128 {
        let x = u128::from(self.bits()) << 64 | u128::from(self.bits());
        match self.below(10) {
            0 => x >> x % 128,
            1 => !(x >> x % 128),
            2 => (1 << (8 << x % 5).min(width) - 1) - (x >> 127),
            3 => (x % 4).wrapping_sub(1),
            _ => x,
        }
    }

    /// The indices of a collection, which is mostly small.
    #[inline(never)]
    fn some(&mut self) -> std::ops::Range<usize> {
        0..[0, 1, 2, 3, 3, 4, 4, 5, 6, 14][self.below(10)]
    }

    #[inline(never)]
    fn many<T>(&mut self, count: usize, make: &dyn Fn(&mut Source) -> T) -> Vec<T> {
        (0..count).map(|_| make(self)).collect()
    }

    #[inline(never)]
    fn text(&mut self) -> String {
        self.number(16).to_string()[..1].repeat(self.below(9))
    }
}

/// Inputs and outputs are never dropped, which would be more code than the loops.
#[inline(never)]
fn leak<T>(value: T) -> &'static mut T {
    Box::leak(Box::new(value))
}

fn object<T: Debug + Send + Sync + 'static>(kind: usize, mut items: Vec<T>) -> Box<dyn Holds<T>> {
    let order: fn(usize) -> usize = if items.len() % 2 == 0 { |index| index ^ 1 } else { std::convert::identity };
    match kind {
        0 => Box::new(items.pop()),
        1 => Box::new(items),
        _ => Box::new((order, Arc::from(items))),
    }
}

/// A queue that wraps around the end of its memory.
fn wrapped<T>(items: Vec<T>) -> VecDeque<T> {
    let mut queue = VecDeque::from(items);
    if let Some(first) = queue.pop_front() {
        queue.push_back(first);
    }
    queue
}
