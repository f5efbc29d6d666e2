//! Checks the instructions that crates for long numbers use.

use std::arch::asm;
use std::arch::x86_64::{_addcarry_u64, _subborrow_u32};

use outrigger::Device;

use crate::support::{Outcome, longs, maps};

pub fn check(dev: &Device) -> Outcome {
    let mut data = longs(1, 40);
    data[..6].copy_from_slice(&[u64::MAX, 0, 0, u64::MAX, u64::MAX, 1]);
    maps(dev, "carries", 39, |i| {
        let ([a, b], carry) = ([data[i], data[i + 1]], [0, 1, 200][i % 3]);
        let (mut sum, mut difference) = (0, 0);
        let carries = [
            _addcarry_u64(carry, a, b, &mut sum),
            _subborrow_u32(carry, a as u32, b as u32, &mut difference),
        ];
        (carries, sum, difference)
    })?;
    maps(dev, "a division", 38, |i| {
        let divisor = data[i].unbounded_shr(i as u32).max(1);
        let (mut high, mut low) = (data[i + 1] % divisor, data[i + 2]);
        // SAFETY: the quotient fits, since the high word is less than the divisor.
        unsafe {
            asm!("div {}", in(reg) divisor, inout("rdx") high, inout("rax") low, options(pure, nomem, nostack))
        };
        (high, low)
    })
}
