//! Checks that a user's function is not taken for one of `std`'s or of C's that has its name.

use std::hint::black_box;

use outrigger::Device;

use crate::support::{Outcome, exact, fails_with};

trait Validate {
    fn precondition_check(&self);
}

impl Validate for Option<u32> {
    #[inline(never)]
    fn precondition_check(&self) {
        assert!(self.is_some(), "a value is missing");
    }
}

/// C has a function of this name, for which devices have a substitute. Nothing else in the suite calls it.
#[unsafe(no_mangle)]
#[inline(never)]
extern "C" fn fdimf(x: f32, y: f32) -> f32 {
    x * y + 1.0
}

pub fn check(dev: &Device) -> Outcome {
    let values = black_box([Some(1), None]);
    let checked = dev.for_range(0..2, |i| values[i].precondition_check());
    fails_with("precondition_check", checked, &["a value is missing"])?;
    exact(dev, "no_mangle", 9, 0.0, |i, item| {
        *item = fdimf(i as f32, 3.0)
    })
}
