//! The `cuda` back end: grid-stride kernels in PTX, from LLVM's NVPTX target.

use outrigger_abi::manifest::{Kernel, Target};
use outrigger_llvm::{
    Builder, FastMath, Kind, Machine, Module, Opcode, Output, Place, TypeKind, Value,
};

use super::{Code, Portable, cuda_blocks, library};
use crate::Refusal;
use crate::analysis::calls::{first_refusal, globals_in};
use crate::dump::Trace;
use crate::edit::{self, Steps};
use crate::names;
use crate::pipeline::Stop;

pub const TRIPLE: &str = "nvptx64-nvidia-cuda";
/// The oldest architecture with a memory model, and the oldest PTX with its 16-bit atomics. Drivers refuse newer PTX
/// than they know.
pub const ARCH: &str = "sm_70";
pub const PTX_VERSION: &str = "+ptx63";
pub const KERNEL_CONVENTION: u32 = 71;

pub fn generate(portable: &Portable, trace: &mut Trace) -> Result<Vec<Code>, Stop> {
    let (kernel, module) = (portable.kernel, portable.module.clone());
    first_refusal(super::variant(&module, 0), portable.workspace, judge)?;
    let machine = Machine::new(TRIPLE, ARCH, PTX_VERSION)?;
    machine.adopt(&module);

    let symbols: Vec<_> = (0..kernel.variants.len())
        .map(|index| format!("{}_{index}", kernel.name))
        .collect();
    symbols
        .iter()
        .enumerate()
        .for_each(|(index, symbol)| wrap(&module, kernel, super::variant(&module, index), symbol));
    cuda_blocks::bind_markers(&module);
    approximate_math(&module);
    library::link(&module, portable.library)?;
    // The host sees a kernel's atomics only after it has ended.
    module
        .instructions()
        .into_iter()
        .filter(|access| access.ordering().is_some())
        .for_each(|access| access.set_scope("device"));
    library::define_primitives(&module, include_str!("cuda.ll"))?;

    module.run_passes("default<O3>", Some(&machine))?;
    trace.after(ARCH, &module)?;
    let bytes = machine.emit(module, Output::Assembly)?;
    Ok(vec![Code {
        triple: TRIPLE.into(),
        arch: ARCH.into(),
        bytes,
        symbols: symbols.into_iter().map(Some).collect(),
        gangs: Vec::new(),
    }])
}

pub fn judge(instruction: Value) -> Option<Refusal> {
    const ELSEWHERE: &str = "run it on `cpu`";
    let operands = instruction.operands();
    if operands
        .iter()
        .chain([&instruction])
        .any(|value| value.ty().item().kind() == TypeKind::Float(128))
    {
        return Some(Refusal::new("uses `f128`", ELSEWHERE));
    }
    // PTX cannot declare a variable ahead of its definition.
    let is_circular = |&global: &Value| {
        global.kind() == Kind::Variable
            && global
                .initialiser()
                .is_some_and(|contents| globals_in(contents).contains(&global))
    };
    let circular = operands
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
}

/// Defines the kernel that `outrigger_abi::kernel` describes.
fn wrap<'c>(module: &Module<'c>, kernel: &Kernel, variant: Value<'c>, symbol: &str) {
    let (types, captured) = (module.context(), kernel.parameters.len());
    let word = types.integer(64);
    let parameters = [
        &variant.contents_type().parameters()[..=captured],
        &vec![word; 2 * kernel.axes],
    ]
    .concat();
    let entry = edit::new_function(module, symbol, types.void().function(&parameters));
    entry.set_calling_convention(KERNEL_CONVENTION);
    entry.describe_as(variant);
    (0..captured)
        .map(Place::Parameter)
        .for_each(|place| edit::copy_attributes((variant, place), (entry, place)));

    let (builder, parameters) = (Builder::at_end(entry.add_block("")), entry.parameters());
    let (arguments, bounds) = parameters.split_at(captured + 1);
    if let Some(blocks) = kernel.blocks_on(Target::Cuda) {
        let index = |(axis, name)| match bounds.get(2 * axis) {
            Some(&start) => {
                let block = builder.call(
                    module.intrinsic(&format!("llvm.nvvm.read.ptx.sreg.ctaid.{name}"), &[]),
                    &[],
                );
                builder.binary(Opcode::Add, start, builder.resize(block, word))
            }
            None => word.zero(),
        };
        let indices = ["x", "y", "z"].into_iter().enumerate().map(index);
        builder.call(
            variant,
            &arguments.iter().copied().chain(indices).collect::<Vec<_>>(),
        );
        builder.ret(None);
        edit::mark_inline(variant);
        return cuda_blocks::bound_threads(module, entry, blocks);
    }
    let steps = bounds.chunks(2).zip(["x", "y", "z"]).map(|(bounds, axis)| {
        let register = |name: &str| {
            builder.resize(
                builder.call(
                    module.intrinsic(&format!("llvm.nvvm.read.ptx.sreg.{name}.{axis}"), &[]),
                    &[],
                ),
                word,
            )
        };
        let (add, multiply) = (
            |a, b| builder.binary(Opcode::Add, a, b),
            |a, b| builder.binary(Opcode::Mul, a, b),
        );
        let thread = add(
            multiply(register("ctaid"), register("ntid")),
            register("tid"),
        );
        Steps {
            start: add(bounds[0], thread),
            end: bounds[1],
            step: multiply(register("nctaid"), register("ntid")),
        }
    });
    super::run_items(&builder, variant, arguments, &steps.collect::<Vec<_>>());
}

/// Uses the card's approximate instructions, as `nvcc --use_fast_math` does.
fn approximate_math(module: &Module) {
    use std::f64::consts::{LN_2, LOG2_E, LOG10_2};
    let float = module.context().f32();
    for function in module.functions() {
        let Some(name) = function
            .name()
            .strip_prefix(names::APPROXIMABLE)
            .map(String::from)
        else {
            continue;
        };
        for call in function.calls() {
            let (builder, x) = (Builder::before(call), call.operand(0));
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
            call.replace(match name.as_str() {
                "expf" => exp2(scale(x, LOG2_E)),
                "exp2f" => exp2(x),
                "logf" => scale(log2(x), LN_2),
                "log2f" => log2(x),
                "log10f" => scale(log2(x), LOG10_2),
                "sinf" => apply("sin.approx.ftz.f", &[], x),
                "cosf" => apply("cos.approx.ftz.f", &[], x),
                _ => continue,
            });
        }
    }
    super::inline_math(module);
}
