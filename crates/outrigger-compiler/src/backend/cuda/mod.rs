//! The `cuda` back end: the kernels of [`gpu`] in PTX, from LLVM's NVPTX target.

mod lines;
mod loops;
mod tensor_cores;

use std::path::Path;

use outrigger_abi::direct::ROW_THREADS;
use outrigger_abi::manifest::Target;
use outrigger_llvm::{Builder, Convention, FastMath, Kind, Machine, Module, On, Opcode, Value};

use self::lines::Lines;
use super::gpu::{self, Gpu, Register};
use super::{Code, Portable, cold, direct, halves, library, rows};
use crate::analysis::calls::{Reach, first_refusal, globals_in};
use crate::ir::markers::Marker;
use crate::ir::{edit, names};
use crate::llvm_faults;
use crate::passes::verify;
use crate::report::{Error, Refusal, Stop, Trace};

pub const TRIPLE: &str = "nvptx64-nvidia-cuda";
/// The oldest architecture with a memory model, and the oldest PTX with its 16-bit atomics. Drivers refuse newer PTX
/// than they know.
pub const ARCH: &str = "sm_70";
pub const PTX_VERSION: &str = "+ptx63";
/// The oldest that can read the stack pointer.
const PTX_VERSION_FOR_RECURSION: &str = "+ptx73";
pub const KERNEL_CONVENTION: Convention = Convention::PtxKernel;
pub const PRIMITIVES: &str = include_str!("primitives.ll");

pub const GPU: Gpu = Gpu {
    target: Target::Cuda,
    kernel_convention: KERNEL_CONVENTION,
    scope: llvm_faults::NVPTX_SCOPE,
    is_local: "llvm.nvvm.isspacep.local",
    read,
    approximate,
};

pub fn generate(portable: &Portable, trace: &mut Trace) -> Result<Vec<Code>, Stop> {
    let (mut architectures, shared) = (vec![(ARCH, PTX_VERSION)], trace.latest);
    if tensor_cores::are_wanted(portable.module) {
        architectures.push((tensor_cores::ARCH, tensor_cores::PTX_VERSION));
    }
    let images = architectures.into_iter().map(|(arch, version)| {
        trace.latest = shared;
        image(portable, arch, version, trace)
    });
    images.collect()
}

fn image(portable: &Portable, arch: &str, version: &str, trace: &mut Trace) -> Result<Code, Stop> {
    let (kernel, module) = (portable.kernel, portable.module.clone());
    first_refusal(super::variant(&module, 0), portable.workspace, judge)?;
    let version = match module.global(names::STACK_POINTER) {
        Some(_) => PTX_VERSION_FOR_RECURSION,
        None => version,
    };
    let machine = Machine::new(TRIPLE, arch, version)?;
    machine.adopt(&module);

    tensor_cores::choose_form(&module, arch)?;
    halves::use_instructions(&module);
    let has_one_entry = is_mostly_callees(super::variant(&module, 0));
    let direct = (!has_one_entry)
        .then(|| direct::define(&module, kernel, portable.form, &GPU))
        .flatten();
    let rows = rows::define(&module, kernel, &GPU)?;
    let mut symbols = GPU.make_kernels(&module, portable)?;
    if has_one_entry {
        let others = symbols[1..]
            .iter()
            .filter_map(|symbol| module.global(symbol));
        others.for_each(Value::erase);
        symbols = vec![symbols[0].clone(); symbols.len()];
    }
    if kernel.blocks_on(Target::Cuda).is_some() {
        // `ptxas` must leave registers for all of a block's threads.
        let most = gpu::most_threads(kernel, Target::Cuda);
        let entries = symbols
            .iter()
            .chain(direct.iter().map(|direct| &direct.symbol));
        entries.for_each(|symbol| limit_threads(&module, symbol, most));
    }
    if let Some(rows) = &rows {
        limit_threads(&module, &rows.entry.symbol, ROW_THREADS);
    }
    bind_markers(&module);
    if let Some(direct) = &direct {
        let entry = module.global(&direct.symbol).expect("it has been defined");
        edit::inline_marked(&module)?;
        module.run_passes_on(entry, "loop-simplify,loop-mssa(licm)")?;
        loops::shape(&module, entry, direct);
    }
    GPU.gate_entries(&module, kernel);
    library::define_primitives(&module, PRIMITIVES)?;
    if portable.fast_math {
        // As `nvcc --use_fast_math` does. The approximate instructions would need three more for subnormal numbers.
        let flush = module.context().flushing_subnormals();
        module
            .functions()
            .iter()
            .for_each(|function| function.add_attribute(On::Function, flush));
    }

    cold::shrink(&module);
    module.run_passes("default<O3>", Some(&machine))?;
    cold::keep_loops(&module);
    trace.after(arch, &module)?;
    verify::generated(&module)?;
    let bytes = emit(module, arch, version, portable.workspace)?.into_bytes();
    Ok(Code {
        triple: TRIPLE.into(),
        arch: arch.into(),
        bytes,
        symbols: symbols.into_iter().map(Some).collect(),
        gangs: Vec::new(),
        direct,
        rows,
    })
}

fn limit_threads(module: &Module, symbol: &str, most: u32) {
    let limit = module
        .context()
        .text_attribute("nvvm.maxntid", &most.to_string());
    let entry = module.global(symbol).expect("it has been defined");
    entry.add_attribute(On::Function, limit);
}

/// The driver compiles a function anew for each entry that reaches it, which takes seconds for this many instructions. A
/// later variant would only gain in its own few.
fn is_mostly_callees(variant: Value) -> bool {
    const MANY: usize = 5000;
    let own = variant.instructions().len();
    Reach::of(variant).instructions().count() - own > MANY.max(4 * own)
}

/// Gives PTX of a version, with source lines.
pub fn emit(module: Module, arch: &str, version: &str, workspace: &Path) -> Result<String, Error> {
    super::relocate::by_use(&module, workspace);
    let lines = Lines::number(&module, workspace);
    let ptx = llvm_faults::emit(module, arch, version)?;
    Ok(lines.restore(&String::from_utf8_lossy(&ptx)))
}

pub fn judge(instruction: Value) -> Option<Refusal> {
    // PTX cannot declare a variable ahead of its definition.
    let is_circular = |&global: &Value| {
        global.kind() == Kind::Variable
            && global
                .initialiser()
                .is_some_and(|contents| globals_in(contents).contains(&global))
    };
    gpu::judge(instruction).or_else(|| {
        let circular = instruction
            .operands()
            .into_iter()
            .flat_map(globals_in)
            .find(is_circular)?;
        Some(Refusal::new(
            format!(
                "uses the static `{}`, which refers to itself",
                names::path(&circular.name())
            ),
            "capture a reference to it",
        ))
    })
}

fn read<'c>(
    module: &Module<'c>,
    builder: &Builder<'c>,
    register: Register,
    axis: usize,
) -> Value<'c> {
    let name = match register {
        Register::Thread => "tid",
        Register::Threads => "ntid",
        Register::Block => "ctaid",
        Register::Blocks => "nctaid",
    };
    let name = format!("llvm.nvvm.read.ptx.sreg.{name}.{}", gpu::AXES[axis]);
    builder.call(module.intrinsic(&name, &[]), &[])
}

fn bind_markers(module: &Module) {
    const ALL_LANES: u64 = u32::MAX as u64;
    const LAST_LANE: u64 = 31;
    let number = |value| module.context().integer(32).constant(value);
    for call in Marker::Barrier.calls(module) {
        let barrier = module.intrinsic("llvm.nvvm.barrier.cta.sync.aligned.all", &[]);
        call.replace(Builder::before(call).call(barrier, &[number(0)]));
    }
    for call in Marker::Shuffle.calls(module) {
        let shuffle = module.intrinsic("llvm.nvvm.shfl.sync.down.i32", &[]);
        let arguments = [
            number(ALL_LANES),
            call.operand(0),
            call.operand(1),
            number(LAST_LANE),
        ];
        call.replace(Builder::before(call).call(shuffle, &arguments));
    }
}

/// As `nvcc --use_fast_math` does.
fn approximate<'c>(
    module: &Module<'c>,
    builder: &Builder<'c>,
    name: &str,
    x: Value<'c>,
) -> Option<Value<'c>> {
    use std::f64::consts::{LN_2, LOG2_E, LOG10_2};
    let float = x.ty();
    let apply = |name: &str, overloads: &[_], x| {
        builder.call(
            module.intrinsic(&format!("llvm.nvvm.{name}"), overloads),
            &[x],
        )
    };
    let (exp2, log2) = (
        |x| apply("ex2.approx.ftz", &[float], x),
        |x| apply("lg2.approx.ftz.f", &[], x),
    );
    let scale = |x, by: f64| {
        builder
            .binary(Opcode::FMul, x, float.real(f64::from(by as f32)))
            .allow(FastMath::SAFE)
    };
    Some(match name {
        "expf" => exp2(scale(x, LOG2_E)),
        "exp2f" => exp2(x),
        "logf" => scale(log2(x), LN_2),
        "log2f" => log2(x),
        "log10f" => scale(log2(x), LOG10_2),
        "sinf" => apply("sin.approx.ftz.f", &[], x),
        "cosf" => apply("cos.approx.ftz.f", &[], x),
        _ => return None,
    })
}
