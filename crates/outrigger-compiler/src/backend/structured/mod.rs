//! The back end of the devices that take structured code without raw pointers. It lowers LLVM IR to `outrigger_ir`,
//! and the runtime makes a shader of that once it knows the device and the launch.
//!
//! | | `wgpu` | `opencl` |
//! | --- | --- | --- |
//! | Integers are split into | 32-bit words | 64-bit words |
//! | Memory is reached by | aligned 32-bit words | aligned bytes of any width |
//! | Floats are kept from regrouping by | a value that the driver cannot see through | OpenCL's own rules |
//!
//! Every value is held as the bits of a [`Number`](number::Number), floats and pointers too.

mod atomics;
mod calls;
mod constants;
mod copies;
mod divide;
mod floats;
mod function;
mod instructions;
mod intrinsics;
mod memory;
mod number;
mod origins;
mod prepare;
mod recursion;
mod strays;

use outrigger_abi::manifest::Target;
use outrigger_ir::{self as ir, Ability, Type};
use outrigger_llvm::{TypeKind, Value};

use self::constants::Constants;
use super::{Code, Portable};
use crate::analysis::calls::{Reach, first_refusal};
use crate::passes::confine::ELSEWHERE;
use crate::report::{Error, Refusal, Stop, Trace};

pub fn generate(target: Target, portable: &Portable, trace: &mut Trace) -> Result<Vec<Code>, Stop> {
    let (kernel, module) = (portable.kernel, portable.module.clone());
    let word = if target == Target::OpenCl {
        Type::U64
    } else {
        Type::U32
    };
    prepare::prepare(&module, portable)?;
    trace.after(&target.to_string(), &module)?;

    let (constants, mut kernels) = (Constants::lay_out(&module)?, Vec::new());
    for index in 0..kernel.variants.len() {
        let (variant, name) = (
            super::variant(&module, index),
            format!("{}_{index}", kernel.name),
        );
        let mut lowered = function::lower(&module, variant, name, kernel.axes, word, &constants)
            .map_err(|(culprit, refusal)| {
                blame(variant, portable, refusal, |instruction| {
                    instruction == culprit
                })
            })?;
        ir::repair_scopes(&mut lowered);
        ir::prune(&mut lowered);
        lowered.needs = needs(&lowered, variant, portable);
        ir::verify(&lowered).map_err(Error::internal)?;
        kernels.push(lowered);
    }
    let symbols = kernels
        .iter()
        .map(|kernel| Some(kernel.name.clone()))
        .collect();
    let text = ir::Module {
        constants: constants.bytes,
        kernels,
    }
    .to_string();
    trace.write(&format!("{target}.ir"), || text.clone())?;
    Ok(vec![Code {
        triple: "outrigger-ir".into(),
        arch: target.to_string(),
        bytes: text.into_bytes(),
        symbols,
        gangs: Vec::new(),
        direct: None,
        rows: None,
    }])
}

/// What a kernel asks of a device, each with the first place in the source that does.
fn needs(kernel: &ir::Kernel, variant: Value, portable: &Portable) -> Vec<(Ability, String)> {
    let mut needs = Vec::new();
    if kernel.has(
        |statement| matches!(statement, ir::Statement::Let(result, _) if result.ty() == Type::F64),
    ) {
        let computes = |instruction: Value| {
            let is_double = |value: Value| value.ty().item().kind() == TypeKind::Float(64);
            instruction.accessed_address().is_none()
                && (is_double(instruction) || instruction.operands().into_iter().any(is_double))
        };
        let refusal = Refusal::new(
            "uses `f64`, which the device lacks",
            format!("use `f32`, or {ELSEWHERE}"),
        );
        needs.push((
            Ability::F64,
            blame(variant, portable, refusal, computes).to_string(),
        ));
    }
    if kernel.usage().values().any(|usage| usage.atomics_64) {
        let refusal = Refusal::new(
            "uses 64-bit atomics, which the device lacks",
            format!("use `AtomicU32`, or {ELSEWHERE}"),
        );
        let is_culprit =
            |instruction| atomics::is_wide(instruction) && !atomics::only_counts(instruction);
        needs.push((
            Ability::Atomics64,
            blame(variant, portable, refusal, is_culprit).to_string(),
        ));
    }
    let code = Vec::from_iter(Reach::of(variant).instructions());
    if code.iter().any(|&one| atomics::publishes(one))
        && code.iter().any(|&one| atomics::observes(one))
    {
        let refusal = Refusal::new(
            "orders its items by atomics that release and acquire, for which the device has no fence",
            format!("use `Ordering::Relaxed`, or {ELSEWHERE}"),
        );
        needs.push((
            Ability::Fences,
            blame(variant, portable, refusal, atomics::observes).to_string(),
        ));
    }
    needs
}

/// Gives a refusal the chain of calls to the first instruction that passes a test.
fn blame<'c>(
    root: Value<'c>,
    portable: &Portable,
    refusal: Refusal,
    is_culprit: impl Fn(Value<'c>) -> bool,
) -> Refusal {
    let judge = |instruction: Value<'c>| {
        (instruction.location().is_some() && is_culprit(instruction)).then(|| refusal.clone())
    };
    first_refusal(root, portable.workspace, judge)
        .err()
        .unwrap_or(refusal)
}
