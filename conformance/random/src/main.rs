//! Runs random closures on the devices that the arguments name, and compares each with the `host` device.
//!
//! ```text
//! RANDOM_SEEDS=0..200 cargo outrigger run --release -p random-closures -- cpu sim vulkan gl opencl
//! ```

mod inputs;
mod judge;

use std::process::ExitCode;

use outrigger::{Device, Error};

use crate::inputs::Inputs;
use crate::judge::Judge;

#[allow(warnings, unconditional_panic, arithmetic_overflow, clippy::all)]
mod closures {
    use crate::inputs::*;
    use crate::judge::Judge;

    include!(concat!(env!("OUT_DIR"), "/closures.rs"));
}

fn main() -> Result<ExitCode, Error> {
    let mut devices = std::env::args()
        .skip(1)
        .map(|name| Device::named(&name))
        .collect::<Result<Vec<_>, _>>()?;
    if devices.is_empty() {
        devices.push(Device::open()?);
    }
    let (mut judge, inputs) = (Judge::new(devices)?, Inputs::new());
    closures::LOOPS
        .iter()
        .for_each(|check| check(&mut judge, &inputs));
    let Judge {
        closures,
        panicking,
        differences,
        ..
    } = judge;
    println!(
        "{closures} closures, of which {panicking} panic for some item: {differences} differences"
    );
    if differences != 0 {
        println!("their source is in {}/closures.rs", env!("OUT_DIR"));
    }
    Ok(ExitCode::from(u8::from(differences != 0 || closures == 0)))
}
