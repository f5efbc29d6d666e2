//! The conformance suite. Each case runs loops on the device that `OUTRIGGER_DEVICE` names, and compares their results
//! with those of plain loops.

mod cases;
mod guarded;
mod support;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::ExitCode;

use clap::Parser;
use outrigger::{Device, Error};

use crate::cases::{Case, Need};

#[derive(Parser)]
struct Arguments {
    /// Runs only the cases whose names contain one of these
    names: Vec<String>,
    /// Takes the names as whole ones
    #[arg(long)]
    exact: bool,
    /// Prints the cases' names, and runs none
    #[arg(long)]
    list: bool,
    /// Runs only the cases with tens of millions of items, or only the others
    #[arg(long)]
    large: Option<bool>,
    /// Is the process whose output the case `printing` reads
    #[arg(long, hide = true)]
    print: bool,
}

fn main() -> Result<ExitCode, Error> {
    let (arguments, dev) = (Arguments::parse(), Device::open()?);
    if arguments.print {
        return cases::printing::print(&dev).map(|()| ExitCode::SUCCESS);
    }
    let selected = cases::ALL.iter().filter(|case| arguments.selects(case));
    if arguments.list {
        selected.for_each(|case| println!("{}", case.name));
        return Ok(ExitCode::SUCCESS);
    }
    let (mut passed, mut excused, mut failed) = (0, 0, 0);
    for case in selected {
        let may_refuse = case.needs.iter().any(|&need| may_lack(&dev, need));
        let (count, verdict) = match run(case, &dev) {
            Ok(()) => (&mut passed, "ok".into()),
            Err(why) if may_refuse && why.contains("cannot run the loop") => {
                (&mut excused, format!("excused: {why}"))
            }
            Err(why) => (&mut failed, format!("FAILED: {why}")),
        };
        *count += 1;
        println!("{:24}{verdict}", case.name);
    }
    println!(
        "{} ({}): {passed} passed, {excused} excused, {failed} failed",
        dev.name(),
        dev.description()
    );
    Ok(ExitCode::from(u8::from(
        failed != 0 || passed + excused == 0,
    )))
}

/// A chain reports a device's refusal as a panic.
fn run(case: &Case, dev: &Device) -> Result<(), String> {
    let outcome = catch_unwind(AssertUnwindSafe(|| (case.check)(dev))).map_err(|payload| {
        let text = payload.downcast::<String>();
        text.map_or("it panicked".into(), |text| *text)
    })?;
    outcome.map_err(|error| error.to_string())
}

impl Arguments {
    fn selects(&self, case: &Case) -> bool {
        let fits = |name: &String| case.name == name || (!self.exact && case.name.contains(name));
        (self.names.is_empty() || self.names.iter().any(fits))
            && self
                .large
                .is_none_or(|large| large == case.needs.contains(&Need::Large))
    }
}

/// Whether the device may refuse a loop for this need.
fn may_lack(dev: &Device, need: Need) -> bool {
    match need {
        Need::F64 => !dev.limits().f64,
        Need::Atomics64 => !dev.limits().atomics_64,
        Need::Heap | Need::Printing | Need::DeepRecursion => !support::has_stack(dev),
        Need::Fences => dev.name().starts_with("metal"),
        Need::Large => false,
    }
}
