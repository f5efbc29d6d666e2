//! Refuses what no device can run. It looks at optimised code, so what is never reached does not count.

use std::path::Path;

use outrigger_llvm::{Kind, Module, Opcode, Value};

use crate::analysis::calls::{first_refusal, globals_in};
use crate::extract::Layouts;
use crate::ir::markers::Marker;
use crate::ir::names::{self, Known};
use crate::report::Refusal;

/// The families of LLVM's intrinsics that every back end can compile.
const PORTABLE_INTRINSICS: &[&str] = &[
    "abs",
    "assume",
    "bitreverse",
    "bswap",
    "canonicalize",
    "ceil",
    "copysign",
    "ctlz",
    "ctpop",
    "cttz",
    "expect",
    "experimental.noalias.scope.decl",
    "fabs",
    "floor",
    "fma",
    "fmuladd",
    "fptosi.sat",
    "fptoui.sat",
    "fshl",
    "fshr",
    "is.constant",
    "is.fpclass",
    "lifetime",
    "maximum",
    "maximumnum",
    "maxnum",
    "memcpy",
    "memmove",
    "memset",
    "minimum",
    "minimumnum",
    "minnum",
    "nearbyint",
    "ptrmask",
    "rint",
    "round",
    "roundeven",
    "sadd",
    "scmp",
    "smax",
    "smin",
    "smul",
    "sqrt",
    "sshl",
    "ssub",
    "threadlocal.address",
    "trunc",
    "uadd",
    "ucmp",
    "umax",
    "umin",
    "umul",
    "ushl",
    "usub",
    "vector.reduce",
];
const MOVE_IT_OUT: &str = "do this before or after the loop, and capture the result";

pub fn check(module: &Module, layouts: &Layouts, workspace: &Path) -> Result<(), Refusal> {
    first_refusal(super::item(module), workspace, |instruction| {
        judge(instruction, layouts)
    })
    .map_err(|mut refusal| {
        // What goes wrong deep inside `std` is best named by the call that the user wrote.
        let entry = refusal
            .chain
            .iter()
            .position(|step| step.function.trim_start_matches('<').starts_with("std::"));
        if let Some(entry) = entry {
            refusal.cause = format!(
                "calls `{}`, which {}",
                refusal.chain[entry].function, refusal.cause
            );
            refusal.help = format!("a device has no operating system: {MOVE_IT_OUT}");
            refusal.chain.truncate(entry);
        }
        refusal
    })
}

fn judge(instruction: Value, layouts: &Layouts) -> Option<Refusal> {
    if let Some((text, _)) = instruction.callee().and_then(Value::assembly) {
        let first = text.lines().next().unwrap_or_default().trim();
        let help = format!(
            "write it in Rust, choose that path with `if outrigger::on_device()`, or {MOVE_IT_OUT}"
        );
        return Some(Refusal::new(
            format!("runs the host's assembly `{first}`"),
            help,
        ));
    }
    if instruction
        .opcode()
        .is_none_or(|opcode| opcode == Opcode::VaArg)
    {
        return Some(Refusal::new(
            "uses a feature of the host's ABI",
            MOVE_IT_OUT,
        ));
    }
    let mut globals = instruction.operands().into_iter().flat_map(globals_in);
    globals.find_map(|global| match global.kind() {
        Kind::Function => judge_function(global),
        _ => judge_variable(global, layouts),
    })
}

fn judge_function(function: Value) -> Option<Refusal> {
    let name = function.name();
    if !function.is_declaration()
        || Known::of(function).is_some()
        || Marker::named(&name).is_some()
        || [names::FAULT, names::TERMINATE].contains(&name.as_str())
    {
        return None;
    }
    let Some(intrinsic) = name.strip_prefix("llvm.") else {
        let help = format!(
            "only Rust code can be compiled for a device: use a Rust crate, or {MOVE_IT_OUT}"
        );
        return Some(Refusal::new(
            format!("calls the C function `{}`", names::path(&name)),
            help,
        ));
    };
    let in_family = |family: &&str| {
        intrinsic
            .strip_prefix(family)
            .is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
    };
    let help = "crates take their portable paths on a device, unless `-C target-cpu=native` or `-C target-feature` has \
                removed them: build without those flags, or test for the feature with `is_x86_feature_detected!`";
    (!PORTABLE_INTRINSICS.iter().any(in_family))
        .then(|| Refusal::new(format!("uses the host's instruction `{name}`"), help))
}

fn judge_variable(variable: Value, layouts: &Layouts) -> Option<Refusal> {
    let path = names::path(&variable.name());
    if variable.is_thread_local() {
        return Some(Refusal::new(
            format!("uses the thread-local `{path}`"),
            "use a local variable, or capture the value",
        ));
    }
    if variable.is_read_only() {
        let writable = variable
            .initialiser()
            .into_iter()
            .flat_map(globals_in)
            .find(|inner| inner.kind() == Kind::Variable && !inner.is_read_only())?;
        let cause = format!(
            "reaches the writable static `{}` through a constant",
            names::path(&writable.name())
        );
        return Some(Refusal::new(
            cause,
            "name the static itself, or capture a reference to it",
        ));
    }
    match layouts.statics.get(&variable.name()) {
        Some(shape) => shape.clone().err(),
        None => Some(Refusal::new(
            format!("uses the C variable `{path}`"),
            MOVE_IT_OUT,
        )),
    }
}
