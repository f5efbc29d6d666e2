//! The back ends. Each wraps the variants of the portable module in its own kind of loop, and makes images of them.

pub mod blocks;
mod cold;
mod cpu;
pub mod cuda;
mod direct;
pub mod fat_binary;
mod gpu;
pub mod halves;
pub mod hip;
pub mod library;
pub mod local_atomics;
mod neighbours;
mod relocate;
mod rows;
mod structured;

use std::path::Path;

use outrigger_abi::Form;
use outrigger_abi::direct::{Direct, Rows};
use outrigger_abi::manifest::{Gang, Kernel, Target};
use outrigger_llvm::{Builder, Machine, Module, Value};
use serde::{Deserialize, Serialize};

pub use self::cpu::levels as cpu_levels;
use crate::ir::edit::{self, Steps};
use crate::ir::names;
use crate::options::Options;
use crate::report::{Stop, Trace};

/// What the passes leave.
///
/// The module has the triple and the data layout of Linux on the host's processor. It defines each [variant](names::variant) as
/// `i1 (parameters.., ptr record, i64 x, i64 y, i64 z)`, which runs one item and says whether it faulted. All its
/// variables are constant, and it calls nothing but itself, portable LLVM intrinsics, the heap and `write`. A loop
/// over [`blocks`] has been fitted to the target, and also calls the markers that are described there.
pub struct Portable<'a, 'c> {
    pub module: &'a Module<'c>,
    /// The program's own.
    pub triple: &'a str,
    pub kernel: &'a Kernel,
    pub fast_math: bool,
    pub form: Form,
    pub workspace: &'a Path,
    pub options: &'a Options,
    /// For [`library::link`].
    pub library: Option<&'a [u8]>,
}

/// One image.
#[derive(Serialize, Deserialize)]
pub struct Code {
    pub triple: String,
    pub arch: String,
    pub bytes: Vec<u8>,
    /// The symbol of each variant that it holds.
    pub symbols: Vec<Option<String>>,
    /// Empty but for `cpu`.
    pub gangs: Vec<Gang>,
    pub direct: Option<Direct>,
    pub rows: Option<Rows>,
}

/// Whether the loaded LLVM has what a target needs. LLVM's own installer for Windows leaves AMD's GPUs out.
pub fn can_generate(target: Target) -> bool {
    match target {
        Target::Cuda => Machine::new(cuda::TRIPLE, "", "").is_ok(),
        Target::Hip => Machine::new(hip::TRIPLE, "", "").is_ok(),
        Target::Cpu | Target::Wgpu | Target::OpenCl => true,
    }
}

pub fn generate(target: Target, portable: &Portable, trace: &mut Trace) -> Result<Vec<Code>, Stop> {
    match target {
        Target::Cpu => cpu::generate(portable, trace),
        Target::Cuda => cuda::generate(portable, trace),
        Target::Hip => hip::generate(portable, trace),
        Target::Wgpu | Target::OpenCl => structured::generate(target, portable, trace),
    }
}

fn variant<'c>(module: &Module<'c>, index: usize) -> Value<'c> {
    module
        .global(&names::variant(index))
        .expect("the module has each of the kernel's variants")
}

/// Ends the builder's function with loops that run a variant on each index, and stop at a fault. `arguments` are those
/// before the indices.
fn run_items<'c>(
    builder: &Builder<'c>,
    variant: Value<'c>,
    arguments: &[Value<'c>],
    axes: &[Steps<'c>],
) {
    let function = builder.block().function();
    let stop = function.add_block("stop");
    edit::nest(builder, axes, &mut |indices| {
        let indices =
            [0, 1, 2].map(|axis| indices.get(axis).copied().unwrap_or(indices[0].ty().zero()));
        let next = function.add_block("next");
        builder
            .branch_if(
                builder.call(variant, &[arguments, &indices].concat()),
                stop,
                next,
            )
            .set_weights(1, 2000);
        builder.move_to(next);
    });
    builder.branch(stop);
    builder.move_to(stop);
    builder.ret(None);
    edit::mark_inline(variant);
}

/// Has the math functions that were kept apart for approximation inlined as they are.
fn inline_math(module: &Module) {
    module
        .functions()
        .into_iter()
        .filter(|function| function.name().starts_with(names::APPROXIMABLE))
        .for_each(edit::mark_inline);
}
