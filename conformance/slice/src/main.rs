//! Runs some cases of the conformance suite on the device that `OUTRIGGER_DEVICE` names.

#[path = "../../src/cases"]
mod cases {
    pub mod capture_generics;
    pub mod crate_half;
    pub mod crate_vectors;
    pub mod miscompilations;
    pub mod panic_cleanup;
    pub mod statics;
}
#[expect(dead_code, reason = "the other cases use the rest")]
#[path = "../../src/support.rs"]
mod support;

fn main() -> support::Outcome {
    let dev = outrigger::Device::open()?;
    cases::capture_generics::check(&dev)?;
    cases::crate_half::check(&dev)?;
    cases::crate_vectors::check(&dev)?;
    cases::miscompilations::check(&dev)?;
    cases::panic_cleanup::check(&dev)?;
    cases::statics::check(&dev)?;
    println!("{}: passed", dev.name());
    Ok(())
}
