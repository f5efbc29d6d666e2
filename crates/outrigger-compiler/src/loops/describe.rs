//! Tells the explorer all that it shows of a loop but its code.

use std::path::Path;

use outrigger_abi::manifest::Kernel;
use outrigger_llvm::Context;
use serde_json::json;

use super::lower::Compiled;
use super::transfers::{Keeping, transfers};
use crate::analysis::places::Places;
use crate::extract::Extracted;
use crate::report::{Error, Position, Refusal, Trace};

/// Writes `loop.json`.
pub fn describe(
    trace: &Trace,
    source: &Extracted,
    site: &Position,
    result: &Result<Compiled, Refusal>,
    keeping: Keeping,
    workspace: &Path,
) -> Result<(), Error> {
    if !trace.is_dumping() {
        return Ok(());
    }
    let (launch, captures) = match result {
        Ok(Compiled { kernel, .. }) => (
            launch(kernel),
            transfers(kernel, &source.layouts.captures, keeping),
        ),
        Err(refusal) => (format!("refused: {refusal}"), Vec::new()),
    };
    let context = Context::new();
    let lines = Places::new(workspace).lines(&context.read_bitcode(&source.bitcode)?);
    let description = json!({
        "name": source.name,
        "site": site.to_string(),
        "form": source.form,
        "launch": launch,
        "captures": captures,
        "lines": lines,
        "passes": trace.passes,
        "remarks": trace.remarks,
    });
    trace.write("loop.json", || format!("{description:#}\n"))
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
