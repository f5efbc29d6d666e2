//! Checks that every device but `host` runs the extracted kernel, in which the processor's features are absent.

use outrigger::{Device, on_device};

use crate::support::{Outcome, ensure, same};

pub fn check(dev: &Device) -> Outcome {
    let is_host = dev.name() == "host";
    same(
        "on_device",
        &dev.map(0..70, |_| on_device())?,
        &[!is_host; 70],
    )?;
    same(
        "fast_math",
        &dev.fast_math().map(0..3, |_| on_device())?,
        &[!is_host; 3],
    )?;
    ensure(!on_device(), "`on_device` is true in host code")?;

    // The host's answer is in `std`'s cache by the time of the launch.
    let has_it = has_feature();
    same(
        "feature detection",
        &dev.map(0..3, |_| has_feature())?,
        &[has_it && is_host; 3],
    )
}

/// Asks for one that the target's oldest processors lack.
fn has_feature() -> bool {
    cfg_select! {
        target_arch = "x86_64" => is_x86_feature_detected!("avx"),
        _ => std::arch::is_aarch64_feature_detected!("bf16"),
    }
}
