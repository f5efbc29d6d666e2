//! `outrigger devices`.

use std::io::Write;
use std::process::ExitCode;

use outrigger_runtime::Limits;
use outrigger_runtime::registry::FAMILIES;

/// Lists the devices here with their limits, and says why a driver is missing.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  outrigger devices")]
pub struct Devices {}

impl Devices {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let mut out = std::io::stdout().lock();
        for family in &FAMILIES {
            match family.devices() {
                Ok([]) => writeln!(out, "{:9}missing: the driver finds no device", family.name)?,
                Err(why) => writeln!(out, "{:9}missing: {why}", family.name)?,
                Ok(devices) => {
                    for device in devices {
                        writeln!(out, "{:9}{}", device.name(), device.description())?;
                        writeln!(out, "{:9}{}", "", describe(device.limits()))?;
                    }
                }
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn describe(limits: &Limits) -> String {
    let memory = limits.memory.map_or("the host's memory".into(), |bytes| {
        format!("{} MiB", bytes >> 20)
    });
    let abilities = [
        (limits.f64, "f64"),
        (limits.atomics_64, "64-bit atomics"),
        (limits.exact_rounding, "exact rounding"),
    ];
    let abilities = abilities.map(|(has, name)| format!("{}{name}", if has { "" } else { "no " }));
    format!(
        "{} processors, {memory}, {}",
        limits.processors,
        abilities.join(", ")
    )
}
