//! Puts a kernel's fault into words.

use std::panic::Location;
use std::sync::atomic::Ordering::Relaxed;

use outrigger_abi::captures::Extent;
use outrigger_abi::fault::{Effects, Kind, Record};
use outrigger_abi::kernel::Parameter;
use outrigger_abi::manifest::Kernel;

use super::kernel::refusal;
use super::{Closure, Manner};
use crate::device::memory;
use crate::host::Panic;
use crate::program::Loop;
use crate::transfer::Omissions;
use crate::{Device, Error, host};

const HAS_GAPS: &str = " (the `host` device gives the whole message)";

/// What the host has of a loop's outputs after a panic.
pub enum Outputs {
    /// Their old values.
    Untouched,
    /// What the kernel has left there.
    Written,
}

pub fn of_obstacle(
    device: &Device,
    site: &Location,
    kernel: &Kernel,
    record: &Record,
    omissions: &Omissions,
) -> Error {
    let (item, (mut why, location)) = (
        record.item.load(Relaxed) as usize,
        kernel.faults.describe(record),
    );
    if kernel.faults.kind(record) == Kind::LeftOut {
        let place = location
            .map(|location| format!(" (at {location})"))
            .unwrap_or_default();
        why = match omissions.reason(&kernel.plan, record.values[0].load(Relaxed)) {
            Some(reason) => format!("uses {}{place}; {}", reason.what, reason.help),
            None => format!("follows a pointer that could not be copied{place}; run it on `cpu`"),
        };
    }
    refusal(device, site, &format!("item {item} {why}")).at(item)
}

/// Its closure is gone, so the host cannot fill the message's gaps.
pub fn of_queued_panic(kernel: &Kernel, record: &Record) -> Error {
    let (mut message, location) = kernel.faults.describe(record);
    if let Kind::PanicInPart(_) = kernel.faults.kind(record) {
        message += HAS_GAPS;
    }
    Error::panic(record.item.load(Relaxed) as usize, location, &message)
}

/// A kernel formats nothing. Where its message has gaps, the host runs the item again, if it must then come to the
/// same panic and repeats no effect on its way.
pub fn of_panic(
    device: &'static Device,
    program: &Loop,
    kernel: &Kernel,
    record: &Record,
    closure: &Closure,
    outputs: Outputs,
) -> Error {
    let ((mut message, location), item) = (
        kernel.faults.describe(record),
        record.item.load(Relaxed) as usize,
    );
    let (effects, has_gaps) = match kernel.faults.kind(record) {
        Kind::PanicInPart(effects) => (effects, true),
        // A chain's caller gets the panic itself.
        Kind::WholePanic(effects) if closure.manner == Manner::Chain => (effects, false),
        _ => return Error::panic(item, location, &message),
    };
    // An output must not come to point into a copy of a buffer.
    let may_keep_copy = program.routes.has_deep_outputs
        && device.limits().memory.is_some()
        && memory::is_any_on_a_device()
        && kernel.reaches(|kind| matches!(kind.extent(), Some(Extent::View)));
    let can_repeat = closure.unwinds
        && kernel.is_like_host
        && is_harmless(effects, program, kernel, outputs)
        && !may_keep_copy;
    let repeat = || host::try_item(device, closure.manner, || (closure.repeat)(item));
    let again = can_repeat.then(repeat).flatten();
    // A hook that the program has set since ours leaves the location untold.
    let is_same =
        |again: &Panic| (again.location.as_deref().zip(location)).is_none_or(|(a, b)| a == b);
    match again.filter(is_same) {
        Some(mut again) => {
            again.location = again.location.or(location.map(String::from));
            return again.into_error(item);
        }
        None if has_gaps => message += HAS_GAPS,
        None => {}
    }
    Error::panic(item, location, &message)
}

fn is_harmless(effects: Effects, program: &Loop, kernel: &Kernel, outputs: Outputs) -> bool {
    let reads_output = |parameter: &Parameter| match *parameter {
        Parameter::Pointer {
            holder,
            part,
            overwritten,
            ..
        } => {
            !overwritten
                && matches!(
                    kernel.plan[holder].parts[part].kind.extent(),
                    Some(Extent::Output)
                )
        }
        _ => matches!(parameter, Parameter::Job),
    };
    let has_its_inputs = match outputs {
        Outputs::Untouched => true,
        Outputs::Written => !effects.writes || !kernel.parameters.iter().any(reads_output),
    };
    has_its_inputs && !effects.prints && !(effects.shares && program.routes.has_atomics)
}
