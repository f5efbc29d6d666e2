//! What only the host can do, and what to do instead.

use outrigger_llvm::{Opcode, Value};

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
pub const MOVE_IT_OUT: &str = "do this before or after the loop, and capture the result";
pub const FORCE_IT: &str = "use the value once before the loop, as with `LazyLock::force`";
const ONE_THREAD: &str =
    "an item is one thread: use plain iterators inside it, or make the inner loop the parallel one";

/// Ways out that go by a function on the way to an obstacle: the starts of its path, and the advice.
const ADVICE: &[(&[&str], &str)] = &[
    (
        &["log::", "tracing::", "tracing_core::"],
        "a line that is switched off costs nothing; to print from a GPU, use `println!`",
    ),
    (
        &[
            "rand::random",
            "rand::rngs::thread",
            "fastrand::global_rng",
            "getrandom::",
        ],
        "seed a generator for each item, as in `SmallRng::seed_from_u64(i as u64)`",
    ),
    (
        &[
            "rayon::",
            "rayon_core::",
            "outrigger_runtime::",
            "outrigger::device::",
            "outrigger::iter::route::",
        ],
        ONE_THREAD,
    ),
    (
        &[
            "regex::",
            "regex_automata::meta",
            "regex_automata::util::pool",
        ],
        "`Regex` keeps a pool of caches for the host's threads: capture a dense DFA of `regex-automata`",
    ),
    (
        &["std::backtrace", "anyhow::"],
        "this error takes a backtrace: return an error type of your own, or a `String`",
    ),
    (
        &["std::sync::mpsc", "std::sync::mpmc", "crossbeam_channel::"],
        "return the values as results, and send them after the loop",
    ),
    (
        &["std::sync::lazy_lock", "std::sync::once", "once_cell::"],
        FORCE_IT,
    ),
    (
        &[
            "std::sync::",
            "std::sys::sync::",
            "parking_lot",
            "lock_api::",
        ],
        "a GPU's items cannot wait for each other: use atomics, write each item's own output, or combine values with `reduce`",
    ),
    (
        &["std::thread::local"],
        "use a local variable, or capture the value",
    ),
    (
        &["std::thread"],
        "an item is one thread, and cannot start or wait for others: do its work in place",
    ),
    (
        &["std::time"],
        "a GPU has none of the host's clocks: take the time around the loop",
    ),
    (
        &[
            "std::fs",
            "std::io",
            "std::net",
            "std::env",
            "std::process",
            "std::path",
        ],
        "a GPU has no operating system: do this before or after the loop, and capture the result",
    ),
];

/// Names an obstacle that lies deep in a library by the call that the user wrote, and gives the way out of that.
pub fn explain(mut refusal: Refusal) -> Refusal {
    let advice = |function: &str| {
        let is_in = |start: &&str| function.trim_start_matches(['<', '&']).starts_with(start);
        ADVICE.iter().find(|one| one.0.iter().any(is_in))
    };
    let mut steps = refusal.chain.iter().enumerate();
    let found = steps.find_map(|(index, step)| Some((index, advice(&step.function)?.1)));
    if let Some((entry, help)) = found {
        let function = &refusal.chain[entry].function;
        refusal.cause = format!("calls `{function}`, which {}", refusal.cause);
        refusal.help = help.into();
        refusal.chain.truncate(entry);
    } else if let Some(&(_, help)) = refusal.cause.split('`').nth(1).and_then(advice) {
        refusal.help = help.into();
    }
    refusal
}

/// Why no device has an instruction, if it is assembly or one of the host's own.
pub fn of_instruction(instruction: Value, has_cpu_flags: bool) -> Option<Refusal> {
    if let Some((text, _)) = instruction.callee().and_then(Value::assembly) {
        let first = text.lines().next().unwrap_or_default().trim();
        return Some(Refusal::new(
            format!("runs the host's assembly `{first}`"),
            "write it in Rust, choose that path with `if outrigger::on_device()`, or turn off the crate's assembly",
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
    let intrinsic = names::intrinsic(instruction)?;
    let in_family = |family: &&str| {
        let rest = intrinsic.strip_prefix(family);
        rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
    };
    let help = match has_cpu_flags {
        true => {
            "`-C target-cpu` or `-C target-feature` may have removed the crate's portable path: build without them"
        }
        false => {
            "test for the feature with `is_x86_feature_detected!` or its like, which says no on a device, and have a portable path"
        }
    };
    let cause = format!("uses the host's instruction `llvm.{intrinsic}`");
    (!PORTABLE_INTRINSICS.iter().any(in_family)).then(|| Refusal::new(cause, help))
}

/// Why no device has a function, if it is C's or a runtime's.
pub fn of_function(function: Value) -> Option<Refusal> {
    let name = function.name();
    if function.is_declaration() && Known::of(function) == Some(Known::Threads) {
        return Some(Refusal::new("needs the host's threads", ONE_THREAD));
    }
    let is_ours = Known::of(function).is_some()
        || Marker::named(&name).is_some()
        || [
            names::FAULT,
            names::TERMINATE,
            names::OBSTACLE,
            names::PERSONALITY,
        ]
        .contains(&name.as_str());
    (function.is_declaration() && !is_ours && !name.starts_with("llvm.")).then(|| {
        Refusal::new(
            format!("calls the C function `{}`", names::path(&name)),
            format!("only Rust code can be compiled for a GPU: use a Rust crate, or {MOVE_IT_OUT}"),
        )
    })
}
