//! The known miscompilations of the LLVM that we load, and how each is kept from kernels.
//!
//! A number is that of an issue or a pull request of llvm-project. Each guard has a test beside it, or lines in the
//! conformance case `miscompilations`.
//!
//! **Invariant:** all device code is made by [`emit`], and no optimiser runs after its guards.

mod aarch64;
mod amdgpu;
mod constants;
mod hide;
mod nvptx;
mod optimiser;
mod orderings;
mod selects;
mod signs;
#[cfg(test)]
pub mod testing;
mod x86;

use std::sync::Once;

use outrigger_llvm::{Machine, Module, Output};

pub use self::optimiser::{keeping_negative_zeros, pin_masked_loads, pin_pointer_vectors};
use crate::report::Error;

/// What NVPTX calls the threads of one device, for atomics and fences.
pub const NVPTX_SCOPE: &str = "device";

/// Each switches one faulty transformation off.
const OPTIONS: &[&str] = &[
    // It takes `sext(x + 1)` for `sext(x) + 1`, in the code generators for NVIDIA and AMD (204278).
    "-opt-disable=slsr",
    // With that option, LLVM 23 would print a line for each pass.
    "-opt-bisect-verbose=false",
    // With its usual 500 facts, this pass can take hours on an unrolled loop, such as that of a `BTreeMap`'s `nth(30)`.
    "-constraint-elimination-max-rows=32",
    // The loop vectoriser takes the one address of a conditional store from a first lane that has not computed it. This
    // makes each store that it would have to branch around too costly.
    "-vectorize-num-stores-pred=0",
    // It leads to a 64-bit multiply-add that forgets to mask its 24-bit factors (198729).
    "-amdgpu-codegenprepare-mul24=0",
    // It extends the sign of a 16-bit shift to 32 bits, and picks wrong bytes of bytes (198491, 218512).
    "-amdgpu-sdwa-peephole=0",
];

/// Sets LLVM's options for this process. It must come before any thread runs a pass.
pub fn switch_off() {
    static DONE: Once = Once::new();
    DONE.call_once(|| outrigger_llvm::set_options(OPTIONS));
}

/// Generates code for a processor of the module's target: text for NVIDIA's, and an object for any other.
pub fn emit(module: Module, processor: &str, features: &str) -> Result<Vec<u8>, Error> {
    let target = Target::of(&module);
    match target {
        Target::Nvptx => nvptx::guard(&module),
        Target::Amdgpu => amdgpu::guard(&module),
        Target::X86 => x86::guard(&module),
        Target::Aarch64 => aarch64::guard(&module),
        Target::Other => {}
    }
    // The others must see the conditions as they were.
    selects::freeze_conditions(&module);
    match target {
        Target::Nvptx => generate(module, processor, &[features], Output::Assembly),
        Target::Amdgpu => generate(
            module,
            processor,
            &[features, amdgpu::FEATURES],
            Output::Object,
        ),
        Target::X86 if processor == x86::WITH_MASKS => x86::generate_with_masks(module, features),
        _ => generate(module, processor, &[features], Output::Object),
    }
}

fn generate(
    module: Module,
    processor: &str,
    features: &[&str],
    output: Output,
) -> Result<Vec<u8>, Error> {
    let mut features = features.to_vec();
    features.retain(|feature| !feature.is_empty());
    let machine = Machine::new(&module.triple(), processor, &features.join(","))?;
    Ok(machine.emit(module, output)?)
}

#[derive(Clone, Copy)]
enum Target {
    Nvptx,
    Amdgpu,
    X86,
    Aarch64,
    Other,
}

impl Target {
    fn of(module: &Module) -> Self {
        match module.triple().split('-').next() {
            Some("nvptx64") => Target::Nvptx,
            Some("amdgcn") => Target::Amdgpu,
            Some("x86_64") => Target::X86,
            Some("aarch64" | "arm64") => Target::Aarch64,
            _ => Target::Other,
        }
    }
}

/// The instructions that [`emit`] makes of a module's text, one on each line.
#[cfg(test)]
fn listing(triple: &str, processor: &str, text: &str) -> String {
    use object::{Object, ObjectSection};

    crate::llvm_faults::testing::load_llvm();
    let context = outrigger_llvm::Context::new();
    let module = context.read_text(text).unwrap();
    Machine::new(triple, processor, "").unwrap().adopt(&module);
    let code = emit(module, processor, "").unwrap();
    let Ok(object) = object::File::parse(&*code) else {
        return String::from_utf8(code).unwrap().replace(" \t", " ");
    };
    let mut disassembler = outrigger_llvm::Disassembler::new(triple, processor, "").unwrap();
    let mut rest = object.section_by_name(".text").unwrap().data().unwrap();
    let mut listing = String::new();
    while let Some((length, line)) = disassembler.decode(rest, 0) {
        if !line.contains("s_nop") && !line.contains("s_code_end") {
            listing += &format!("{}\n", line.trim().replace('\t', " "));
        }
        rest = &rest[length..];
    }
    listing
}
