//! The symbols that mean something to the compiler.

use outrigger_abi::fault::ALLOCATION_FAILED;
use outrigger_llvm::{Module, Value};

use crate::ir::markers::Marker;

/// The function that runs one item, until `specialise` makes its variants.
pub const ITEM: &str = "outrigger.item";
/// `void (i32 argc, ptr argv, ptr envp)`: a whole program, which does not return.
pub const PROGRAM: &str = "outrigger.run";
/// The function that gives the loop's key.
pub const KEY: &str = "outrigger.key";
/// `void (i32 code, i64 value..., i32 exit)`, which unwinds. It stands for a panic until `unwind` lowers it. `exit` is
/// an [`Exit`].
pub const FAULT: &str = "outrigger.fault";
/// `void ()`: the panic in flight has come to where the host would abort, and goes on as [`Exit::AtOnce`].
pub const TERMINATE: &str = "outrigger.terminate";
/// `void (i32 obstacle)`, which does not return: the item has come to what no device can do. `obstacles` makes it a fault.
pub const OBSTACLE: &str = "outrigger.obstacle";
/// A constant with the copies of the host's functions that the captures may point at, until `dispatch`.
pub const CALLEES: &str = "outrigger.callees";
/// The start of the name of a variable that stands for an ambient parameter, until `parameters`.
pub const TABLE: &str = "outrigger.table.";
/// `i1 ()`: whether recursion has come to its limit on a device without a stack.
pub const TOO_DEEP: &str = "outrigger.too_deep";
/// `ptr (i32 parameter)`: an [ambient](outrigger_abi::kernel::Parameter::is_ambient) parameter, until `unwind` lowers it.
pub const STATIC_ADDRESS: &str = "outrigger.static";
/// `ptr ()`: where the item keeps the `i32` at which its stack is full, until `unwind` lowers it.
pub const STACK_END: &str = "outrigger.stack_end";
/// `i32 ()`: a GPU's primitive, which grows by the bytes that calls take.
pub const STACK_POINTER: &str = "outrigger_gpu_stack_pointer";
/// `i32 ()`: a GPU's primitive, which gives [`STACK_ROOM`](outrigger_abi::kernel::STACK_ROOM).
pub const STACK_ROOM: &str = "outrigger_gpu_stack_room";
/// The start of the name of a function that stands in for one of the host's.
pub const SUBSTITUTE: &str = "substitute.";
/// The start of the name of a math function that a back end may approximate. Its C name follows.
pub const APPROXIMABLE: &str = "outrigger.math.";
/// `float (i16)` and `i16 (float)`: the conversions of 16-bit floats, for which a back end may have instructions.
pub const WIDEN_HALF: &str = "outrigger.half.widen";
pub const NARROW_HALF: &str = "outrigger.half.narrow";

/// The statics that a loop's descriptor, an export's and a stated extent point at, the tables of substitutes, and the
/// specimens of `std`'s types and panics.
pub const LOOP_MARK: &str = "outrigger_abi::OUTRIGGER_LOOP_MARK";
pub const EXPORT_MARK: &str = "outrigger_abi::export::OUTRIGGER_EXPORT_MARK";
pub const EXTENT_MARK: &str = "outrigger_abi::extent::OUTRIGGER_EXTENT_MARK";
pub const SPECIMENS: &str = "outrigger_abi::specimens::OUTRIGGER_SPECIMENS";
pub const PANICS: &str = "outrigger_abi::specimens::OUTRIGGER_PANICS";
pub const SUPPORT_TABLE: &str = "outrigger_device::substitutes::OUTRIGGER_SUPPORT";
pub const SYSTEM_TABLE: &str = "outrigger_device::system::OUTRIGGER_SYSTEM";
pub const STD_TABLE: &str = "outrigger::substitutes::OUTRIGGER_STD";

/// `{i64, i64} ()`: the substitute that gives a hash table's first keys.
pub const HASH_KEYS: &str = "outrigger::substitutes::hash_keys";

/// A function of the toolchain's, which shows what processor that was compiled for.
pub const BASELINE: &str = "core::panicking::panic_fmt";
/// `void ()`: stands for `core`'s function of that name where rustc leaves its job to Windows.
pub const PANIC_IN_CLEANUP: &str = "outrigger.panic_in_cleanup";

/// `i64 ()`: the bits by which Linux tells of the processor's features, until `features`.
pub const FEATURES: &str = "outrigger.features";

/// What interprets a function's landing pads, until they are lowered.
pub const PERSONALITY: &str = "rust_eh_personality";

/// The heap and `write` for GPUs. Each is named after the function that it defines.
pub const LIBRARY: [&str; 7] = [
    "outrigger.alloc",
    "outrigger.alloc_zeroed",
    "outrigger.realloc",
    "outrigger.dealloc",
    "outrigger.realloc_any",
    "outrigger.dealloc_any",
    "outrigger.write",
];

/// Whether a variable only varies the keys of hash tables, so that each use may have a fresh copy.
pub fn is_scratch(variable: Value) -> bool {
    holds_hash_keys(variable)
        || path(&variable.name())
            .starts_with("foldhash::seed::gen_per_hasher_seed::PER_HASHER_NONDETERMINISM")
}

/// Whether it is `std`'s own such variable.
pub fn holds_hash_keys(variable: Value) -> bool {
    path(&variable.name()).starts_with("<std::hash::random::RandomState>::new::KEYS")
}

/// Whether a function finds a thread-local where the target has none of LLVM's kind.
pub fn gives_thread_memory(function: Value) -> bool {
    let path = path(&function.name());
    path == "TlsGetValue"
        || path.starts_with("<std::sys::thread_local::os::Storage<") && path.contains(">::get::<")
}

/// `std`'s record of the processor's features.
pub fn is_feature_cache(variable: Value) -> bool {
    path(&variable.name()) == "std_detect::detect::cache::CACHE"
}

/// Whether a function of the crate `half` chooses its way to convert. All that it does with a processor's features is portable.
pub fn asks_for_halves(symbol: &str) -> bool {
    is_from(symbol, &["half"]) && path(symbol).starts_with("half::binary16::arch::")
}

/// Whether a function is one of `Arc`'s or of its `Weak`'s.
pub fn is_of_arc(symbol: &str) -> bool {
    is_from(symbol, &["alloc"]) && path(symbol).starts_with("<alloc::sync::")
}

/// Whether a function is one that only that library can define.
pub fn needs_library(function: Value) -> bool {
    function.is_declaration() && matches!(Known::of(function), Some(Known::Heap | Known::Write))
}

/// The name of one variant of the item function.
pub fn variant(index: usize) -> String {
    format!("{ITEM}.{index}")
}

/// The name of the body of one of a variant's thread loops.
pub fn body(variant: usize, index: usize) -> String {
    format!("outrigger.body.{variant}.{index}")
}

/// A Rust symbol's path, without hashes. Any other symbol stays as it is.
pub fn path(symbol: &str) -> String {
    format!("{:#}", rustc_demangle::demangle(symbol))
}

/// The name for a copy of a user's function that is called like one of `std`'s or of C's. Neither we nor LLVM read a
/// meaning into it.
pub fn own(symbol: &str) -> String {
    format!("{symbol}.own")
}

/// The crate in whose source a function or a static is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Origin<'s> {
    pub name: &'s str,
    /// What tells it from other crates of that name.
    pub id: &'s str,
}

impl<'s> Origin<'s> {
    /// A path does not tell this: that of a method starts with its type, whoever wrote the `impl`. A v0 symbol does,
    /// but for a trait's provided methods and for shims.
    pub fn of(symbol: &'s str) -> Option<Self> {
        let disambiguated = |text: &'s str| match text.strip_prefix('s') {
            Some(number) => number.split_once('_'),
            None => Some(("", text)),
        };
        let mut rest = symbol.strip_prefix("_R")?;
        loop {
            let (tag, after) = rest.split_at_checked(1)?;
            rest = match tag {
                "I" => after,
                "N" => after.get(1..)?,
                "M" | "X" => disambiguated(after)?.1,
                "C" => {
                    let (id, name) = disambiguated(after)?;
                    let digits = name.find(|c: char| !c.is_ascii_digit())?;
                    let (length, name) = name.split_at(digits);
                    let name = name.strip_prefix('_').unwrap_or(name);
                    let name = name.get(..length.parse().ok()?)?;
                    return Some(Origin { name, id });
                }
                _ => return None,
            };
        }
    }
}

/// Whether a symbol is written in one of these crates.
pub fn is_from(symbol: &str, crates: &[&str]) -> bool {
    match Origin::of(symbol) {
        Some(origin) => crates.contains(&origin.name),
        None => {
            let path = path(symbol);
            let first = path.trim_start_matches(['<', '&']).split_once("::");
            first.is_some_and(|first| crates.contains(&first.0))
        }
    }
}

/// Whether a symbol is Outrigger's own code or a call shim, which users need not see.
pub fn is_plumbing(symbol: &str) -> bool {
    is_from(symbol, &["outrigger", "outrigger_abi"])
        || path(symbol).contains(" as core::ops::function::Fn")
}

/// Whether a function launches a chain, which an item of a kernel runs by itself.
pub fn is_chain_launch(symbol: &str) -> bool {
    is_own_method(symbol, &path(symbol), ROUTE)
}

/// A closure in such a method does not count, since it may be a loop's.
fn is_own_method(symbol: &str, path: &str, start: &str) -> bool {
    path.starts_with(start) && !path.ends_with('}') && is_from(symbol, &["outrigger"])
}

/// Whether a function of `std`'s or ours turns values into text. Copies of those would only make a kernel larger.
pub fn is_formatting(symbol: &str) -> bool {
    let path = path(symbol);
    [
        "core::fmt::",
        "core::num::flt2dec::",
        "core::num::bignum::",
        "core::unicode::",
        "alloc::fmt::format",
        FLOAT_FORMATTING,
    ]
    .iter()
    .any(|part| path.contains(part))
}

/// Whether a function only puts a message's arguments together. A debug build may take it from any other crate.
pub fn gathers_arguments(symbol: &str) -> bool {
    let path = path(symbol);
    path.starts_with("<core::fmt::rt::Argument>::") || path.starts_with("<core::fmt::Arguments>::")
}

/// Whether a function is part of what stands in for `std`'s formatting of floats.
pub fn formats_floats(symbol: &str) -> bool {
    path(symbol).contains(FLOAT_FORMATTING)
}

const FLOAT_FORMATTING: &str = "outrigger_device::floats::";

/// How a fault leaves its item.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    /// Through the landing pads, which run destructors and may catch it.
    Unwinding = 1,
    /// Past them. The host would abort, so rustc has not kept what they read up to date.
    AtOnce = 2,
}

const ROUTE: &str = "<outrigger::iter::route::Route>";

/// What a panic says whose message cannot be read.
pub const UNREAD: &str = "this version of Outrigger cannot read the messages of this version of Rust; update Outrigger, or see the message on the `host` device";

/// What a function that panics says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wording {
    /// `(template, arguments, .., location)`.
    Formatted,
    /// `(text, length, location)`, before Rust 2021.
    Literal,
    /// Its arguments say nothing.
    Fixed(&'static str),
}

/// A function that is never copied into a kernel, because a pass or a back end gives it its meaning. Its name is
/// enough to tell, since the importer gives a user's function of such a name [another](own).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Known {
    OnDevice,
    BeginItem,
    OwnElement,
    Write,
    AddFloat,
    /// One of the functions that blocks are made of, which becomes this marker.
    Block(Marker),
    /// One of the global allocator's four functions.
    Heap,
    Panic(Wording, Exit),
    /// What a landing pad calls where nothing may unwind.
    Terminate,
    /// The first use of `is_x86_feature_detected!`.
    DetectFeatures,
    /// Makes a lazy value that the host has not made yet.
    FirstUse,
    /// Part of our runtime or of rayon's, which only lead to the host's threads, by way of much code.
    Threads,
    /// Makes a crate's global seed, and does nothing after that. The host calls it before the launch.
    Preparation,
    /// A check of an unsafe precondition in a debug build, or a link-time marker.
    Nothing,
}

impl Known {
    pub fn of(function: Value) -> Option<Known> {
        let symbol = function.name();
        let path = path(&symbol);
        Some(match path.as_str() {
            "outrigger_abi::intrinsic::on_device" => Known::OnDevice,
            "outrigger_abi::intrinsic::begin_item" => Known::BeginItem,
            "outrigger_abi::intrinsic::own_element" => Known::OwnElement,
            "outrigger_abi::intrinsic::write" => Known::Write,
            "outrigger_abi::intrinsic::add_f32" | "outrigger_abi::intrinsic::add_f64" => {
                Known::AddFloat
            }
            "outrigger_abi::intrinsic::thread_loop" => Known::Block(Marker::ClosedLoop),
            "outrigger_abi::intrinsic::shared" => Known::Block(Marker::Array),
            "outrigger_abi::intrinsic::own_slot" => Known::Block(Marker::OwnSlot),
            "outrigger_abi::intrinsic::lend" => Known::Block(Marker::Lend),
            "outrigger_abi::intrinsic::warp_size" => Known::Block(Marker::WarpSize),
            "outrigger_abi::intrinsic::shuffle_down" => Known::Block(Marker::ShuffleDown),
            "outrigger_abi::intrinsic::has_tensor_cores" => Known::Block(Marker::HasTensorCores),
            "outrigger_abi::intrinsic::is_global" => Known::Block(Marker::IsGlobal),
            "outrigger_abi::intrinsic::copy_chunk" => Known::Block(Marker::CopyChunk),
            "outrigger_abi::intrinsic::await_copies" => Known::Block(Marker::AwaitCopies),
            "outrigger_abi::intrinsic::load_fragment" => Known::Block(Marker::LoadFragment),
            "outrigger_abi::intrinsic::multiply_tile" => Known::Block(Marker::MultiplyTile),
            "__rustc::__rust_alloc"
            | "__rustc::__rust_alloc_zeroed"
            | "__rustc::__rust_realloc"
            | "__rustc::__rust_dealloc" => Known::Heap,
            "core::panicking::panic_fmt" => Known::Panic(Wording::Formatted, Exit::Unwinding),
            "core::panicking::panic_nounwind_fmt" => Known::Panic(Wording::Formatted, Exit::AtOnce),
            "std::panicking::begin_panic::<&str>" => {
                Known::Panic(Wording::Literal, Exit::Unwinding)
            }
            "std::panic::resume_unwind" | "std::panicking::resume_unwind" => {
                Known::Panic(Wording::Fixed("a resumed panic"), Exit::Unwinding)
            }
            // Every panic comes here in the end, if `core` has given the functions above other names.
            "__rustc::rust_begin_unwind" => Known::Panic(Wording::Fixed(UNREAD), Exit::AtOnce),
            "alloc::alloc::handle_alloc_error" => {
                Known::Panic(Wording::Fixed(ALLOCATION_FAILED), Exit::AtOnce)
            }
            "std::process::abort" | "abort" | "llvm.trap" => {
                Known::Panic(Wording::Fixed("aborted"), Exit::AtOnce)
            }
            "core::panicking::panic_in_cleanup"
            | "core::panicking::panic_cannot_unwind"
            | PANIC_IN_CLEANUP => Known::Terminate,
            "std_detect::detect::cache::detect_and_initialize" | FEATURES => Known::DetectFeatures,
            "__rustc::__rust_no_alloc_shim_is_unstable_v2"
            | "llvm.prefetch.p0"
            | "llvm.aarch64.isb" => Known::Nothing,
            "once_cell::imp::initialize_or_wait" | "once_cell::imp::initialize_inner" => {
                Known::FirstUse
            }
            _ if path.starts_with("<std::sys::sync::once::") && path.contains("::Once>::call") => {
                Known::FirstUse
            }
            "<foldhash::seed::global::GlobalSeed>::init_slow" => Known::Preparation,
            _ if path.starts_with("std::panicking::begin_panic::<") && path.ends_with('>') => {
                Known::Panic(
                    Wording::Fixed("a payload that is not text"),
                    Exit::Unwinding,
                )
            }
            "core::panicking::panic_null_pointer_dereference"
            | "core::panicking::panic_null_reference_constructed"
            | "core::panicking::panic_invalid_enum_construction"
            | "core::panicking::panic_misaligned_pointer_dereference" => Known::Nothing,
            _ if path.ends_with("::precondition_check")
                && Origin::of(&symbol).is_some_and(|one| ["core", "alloc"].contains(&one.name)) =>
            {
                Known::Nothing
            }
            _ if Origin::of(&symbol).is_some_and(|one| one.name == "outrigger_runtime")
                || is_own_method(&symbol, &path, ROUTE)
                || is_own_method(&symbol, &path, "<outrigger::device::Device")
                || path.starts_with("rayon_core::registry::global_registry") =>
            {
                Known::Threads
            }
            _ => return None,
        })
    }

    /// Whether a panic can come out of it.
    pub fn unwinds(self) -> bool {
        matches!(
            self,
            Known::Panic(..) | Known::Terminate | Known::Block(Marker::ClosedLoop)
        )
    }

    /// The calls, anywhere in a module, of the functions that are this.
    pub fn calls<'c>(self, module: &Module<'c>) -> Vec<Value<'c>> {
        let declarations = module
            .functions()
            .into_iter()
            .filter(|function| function.is_declaration());
        declarations
            .filter(|&function| Known::of(function) == Some(self))
            .flat_map(Value::calls)
            .collect()
    }
}

/// The name of the LLVM intrinsic that an instruction calls, without `llvm.`.
pub fn intrinsic(instruction: Value) -> Option<String> {
    instruction
        .called_function()?
        .name()
        .strip_prefix("llvm.")
        .map(String::from)
}

/// Whether it calls an intrinsic that only tells the optimiser something about one item.
pub fn is_hint(instruction: Value) -> bool {
    const HINTS: [&str; 4] = ["assume", "lifetime.", "experimental.noalias.", "sideeffect"];
    intrinsic(instruction).is_some_and(|name| HINTS.iter().any(|hint| name.starts_with(hint)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_symbol_names_the_crate_that_it_is_written_in() {
        for (symbol, shown, written_in) in [
            (
                "_RNvNtCs1a_4core9panicking9panic_fmt",
                "core::panicking::panic_fmt",
                Some("core"),
            ),
            (
                "_RINvCs1a_4core4dropNtCs2b_3app3RowEB2_",
                "core::drop::<app::Row>",
                Some("core"),
            ),
            (
                "_RNvXs_Cs2b_3appNtCs1a_4core4CellNtB4_5Check3run",
                "<core::Cell as app::Check>::run",
                Some("app"),
            ),
            ("_RNvMCs1a_4corem3abs", "<u32>::abs", Some("core")),
            (
                "_RNvCs3c_7___rustc5alloc",
                "__rustc::alloc",
                Some("__rustc"),
            ),
            (
                "_RNvYNtCs1a_4core4CellNtCs2b_3app5Check3run",
                "<core::Cell as app::Check>::run",
                None,
            ),
            ("abort", "abort", None),
            ("_RNvCs1a_9core", "_RNvCs1a_9core", None),
        ] {
            assert_eq!(path(symbol), shown);
            assert_eq!(Origin::of(symbol).map(|origin| origin.name), written_in);
        }
    }
}
