//! Tells the explorer how a loop is launched.

use outrigger_abi::captures::{Extent, PartKind};
use outrigger_abi::kernel::Parameter;
use outrigger_abi::manifest::Kernel;
use serde_json::json;

use super::lower::Compiled;
use crate::extract::{Capture, Extracted};
use crate::report::{Error, Position, Refusal, Trace};

/// Writes `loop.json`.
pub fn describe(
    trace: &Trace,
    source: &Extracted,
    site: &Position,
    result: &Result<Compiled, Refusal>,
) -> Result<(), Error> {
    trace.write("loop.json", || {
        let (launch, captures) = match result {
            Ok(Compiled { kernel, .. }) => {
                let capture = |one: &Capture| json!({ "name": one.name, "type": one.ty, "transfer": transfer(kernel, one) });
                (launch(kernel), source.layouts.captures.iter().map(capture).collect())
            }
            Err(refusal) => (format!("refused: {refusal}"), Vec::new()),
        };
        format!("{:#}\n", json!({ "name": source.name, "site": site.to_string(), "launch": launch, "captures": captures }))
    })
}

fn launch(kernel: &Kernel) -> String {
    let [parameters, variants, conditions] = [
        (kernel.parameters.len(), "parameter"),
        (kernel.variants.len(), "variant"),
        (kernel.variants.last().map_or(0, Vec::len), "condition"),
    ]
    .map(|(count, noun)| format!("{count} {noun}{}", if count == 1 { "" } else { "s" }));
    let axes = kernel.axes;
    format!("{axes}-D index space, {parameters}, {variants}, {conditions} proved at launch")
}

/// How a capture gets to a device that has its own memory.
fn transfer(kernel: &Kernel, capture: &Capture) -> String {
    let concerns = |path: &[u64]| match path.strip_prefix(&capture.holder[..]) {
        Some([offset, ..]) => capture.bytes.contains(offset),
        _ => capture.holder.starts_with(path),
    };
    let mut ways = Vec::new();
    for parameter in &kernel.parameters {
        let way = match parameter {
            Parameter::Scalar { path, .. } if concerns(path) => "passed as parameters",
            Parameter::Pointer {
                path,
                holder,
                part,
                overwritten,
            } if concerns(path) => match &kernel.plan[*holder].parts[*part].kind {
                PartKind::Pointer {
                    extent: Extent::View,
                    ..
                } => "used in place, if it is a buffer",
                PartKind::Pointer {
                    extent: Extent::Output,
                    ..
                } if !overwritten => "copied in and back, unless it is a buffer",
                PartKind::Pointer {
                    extent: Extent::Output | Extent::Fresh,
                    ..
                } => "copied back, unless it is a buffer",
                _ => "copied in",
            },
            _ => continue,
        };
        if !ways.contains(&way) {
            ways.push(way);
        }
    }
    if ways.is_empty() {
        "not used".into()
    } else {
        ways.join("; ")
    }
}
