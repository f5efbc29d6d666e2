//! The `hip` back end: the kernels of [`gpu`] as code objects, from LLVM's AMDGPU target and the toolchain's lld.
//!
//! A module is optimised once, for no chip in particular. That leaves the width of a wavefront open until code is made
//! for each.

mod memory;

use std::io::Write;
use std::process::Command;

use outrigger_abi::manifest::Target;
use outrigger_llvm::{Builder, Convention, FastMath, Machine, Module, On, Opcode, Value};

use super::gpu::{self, Gpu, Register};
use super::{Code, Portable, cold, halves, library, rows};
use crate::analysis::calls::first_refusal;
use crate::ir::edit;
use crate::ir::markers::Marker;
use crate::llvm_faults;
use crate::options::Options;
use crate::passes::verify;
use crate::report::{Error, Refusal, Stop, Trace};

pub const TRIPLE: &str = "amdgcn-amd-amdhsa";

pub const GPU: Gpu = Gpu {
    target: Target::Hip,
    kernel_convention: Convention::AmdKernel,
    scope: "agent",
    is_local: "llvm.amdgcn.is.private",
    read,
    approximate,
};

pub fn generate(portable: &Portable, trace: &mut Trace) -> Result<Vec<Code>, Stop> {
    let module = portable.module.clone();
    first_refusal(super::variant(&module, 0), portable.workspace, judge)?;
    halves::use_instructions(&module);
    let rows = rows::define(&module, portable.kernel, &GPU)?;
    let symbols = GPU.make_kernels(&module, portable)?;
    GPU.gate_entries(&module, portable.kernel);
    for call in Marker::Barrier.calls(&module) {
        let barrier = edit::declare(&module, "outrigger_gpu_barrier", call.called_type(), &[]);
        call.replace(Builder::before(call).call(barrier, &[]));
    }
    // Only the RPC ports lie in the host's memory, and they take no such update.
    for update in module
        .instructions()
        .into_iter()
        .filter(|one| one.is(Opcode::AtomicUpdate))
    {
        update.set_metadata("amdgpu.no.fine.grained.memory", &[]);
        update.set_metadata("amdgpu.no.remote.memory", &[]);
    }
    let mut entries = symbols.clone();
    if let Some(rows) = &rows {
        entries.push(rows.entry.symbol.clone());
        edit::inline_marked(&module)?;
    }
    let machine = adopt(
        &module,
        &entries,
        gpu::most_threads(portable.kernel, Target::Hip),
    )?;
    cold::shrink(&module);
    module.run_passes("default<O3>", Some(&machine))?;
    cold::keep_loops(&module);
    trace.after("amdgcn", &module)?;
    verify::generated(&module)?;
    super::relocate::by_use(&module, portable.workspace);

    let code = |chip: &String| {
        Ok(Code {
            triple: TRIPLE.into(),
            arch: chip.clone(),
            bytes: emit(module.clone(), chip, portable.options)?,
            symbols: symbols.iter().cloned().map(Some).collect(),
            gangs: Vec::new(),
            direct: None,
            rows: rows.clone(),
        })
    };
    portable.options.amd_chips.iter().map(code).collect()
}

/// Makes a module of the host's one for AMD's GPUs, and gives the machine to optimise it with.
pub fn adopt(module: &Module, kernels: &[String], most_threads: u32) -> Result<Machine, Error> {
    /// What the runtime would set up for a kernel that calls through pointers, in case it were needed.
    const UNUSED: [&str; 5] = [
        "hostcall-ptr",
        "heap-ptr",
        "default-queue",
        "completion-action",
        "multigrid-sync-arg",
    ];
    let (types, machine) = (module.context(), Machine::new(TRIPLE, "", "")?);
    memory::adopt(module, &machine);
    library::define_primitives(module, include_str!("primitives.ll"))?;
    // LLVM takes this off the functions in which no lanes meet.
    for function in module
        .functions()
        .into_iter()
        .filter(|function| !function.is_declaration())
    {
        function.add_flag(On::Function, "convergent");
    }
    for kernel in kernels.iter().filter_map(|symbol| module.global(symbol)) {
        let add = |key: &str, value: &str| {
            kernel.add_attribute(On::Function, types.text_attribute(key, value))
        };
        add("amdgpu-flat-work-group-size", &format!("1,{most_threads}"));
        add("uniform-work-group-size", "true");
        UNUSED
            .iter()
            .for_each(|name| add(&format!("amdgpu-no-{name}"), ""));
    }
    Ok(machine)
}

/// Gives a code object.
pub fn emit(module: Module, chip: &str, options: &Options) -> Result<Vec<u8>, Error> {
    let object = llvm_faults::emit(module, chip, "")?;
    let write = || {
        let mut file = tempfile::NamedTempFile::new()?;
        file.write_all(&object).map(|()| file)
    };
    let file = write().map_err(|error| Error::Write(std::env::temp_dir(), error))?;
    let mut lld = Command::new(&options.lld);
    lld.args([
        "-flavor",
        "gnu",
        "-shared",
        "--no-undefined",
        "--threads=1",
        "-o",
        "-",
    ]);
    let output = lld
        .arg(file.path())
        .output()
        .map_err(|error| Error::Linker(options.lld.clone(), error))?;
    match output.status.success() {
        true => Ok(output.stdout),
        false => Err(Error::internal(String::from_utf8_lossy(&output.stderr))),
    }
}

fn judge(instruction: Value) -> Option<Refusal> {
    let count = instruction
        .callee()
        .map_or(0, |_| instruction.arguments().len());
    let copies = (0..count).any(|index| instruction.has_attribute(On::Parameter(index), "byval"));
    let cause = "passes a large value to an `extern \"C\"` function that is not inlined";
    gpu::judge(instruction)
        .or(copies.then(|| Refusal::new(cause, "pass a reference, or use Rust's ABI")))
}

fn read<'c>(
    module: &Module<'c>,
    builder: &Builder<'c>,
    register: Register,
    axis: usize,
) -> Value<'c> {
    /// Where the runtime's own arguments have the block's size. They start with the grid's.
    const BLOCK_SIZE: u64 = 12;
    let call =
        |name: &str| builder.call(module.intrinsic(&format!("llvm.amdgcn.{name}"), &[]), &[]);
    let hidden = |start: u64, bytes: u64| {
        let address = builder.offset(call("implicitarg.ptr"), start + bytes * axis as u64);
        builder.load(module.context().integer(8 * bytes as u32), address)
    };
    match register {
        Register::Thread => call(&format!("workitem.id.{}", gpu::AXES[axis])),
        Register::Block => call(&format!("workgroup.id.{}", gpu::AXES[axis])),
        Register::Threads => hidden(BLOCK_SIZE, 2),
        Register::Blocks => hidden(0, 4),
    }
}

/// With these liberties, LLVM turns each into the chip's own instruction.
fn approximate<'c>(
    module: &Module<'c>,
    builder: &Builder<'c>,
    name: &str,
    x: Value<'c>,
) -> Option<Value<'c>> {
    let function = module.intrinsic(&format!("llvm.{}", name.strip_suffix('f')?), &[x.ty()]);
    Some(builder.call(function, &[x]).allow(FastMath::SAFE))
}
