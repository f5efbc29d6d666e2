//! The way of one loop from its extracted module to its images.

use outrigger_abi::Form;
use outrigger_abi::captures::{Extent, Omission, PartKind};
use outrigger_abi::manifest::{Kernel, Target};
use outrigger_llvm::{Context, Module, Opcode, TypeKind, Value};
use serde::{Deserialize, Serialize};

use super::describe::describe;
use super::transfers::Keeping;
use crate::analysis::calls::{has_unbounded_stack, is_address_taken};
use crate::backend::{self, Code, Portable};
use crate::extract::Extracted;
use crate::ir::names::{self, Known};
use crate::options::Options;
use crate::passes::panics::Messages;
use crate::passes::pipeline::{Findings, Subject, run_passes, up_to};
use crate::passes::{Pass, confine, key, stack, unwind, verify};
use crate::report::{Error, Position, Refusal, Remark, Stop, Trace};

/// A loop after the pipeline.
#[derive(Serialize, Deserialize)]
pub struct Lowered {
    pub key: u64,
    pub result: Result<Compiled, Refusal>,
}

#[derive(Serialize, Deserialize)]
pub struct Compiled {
    /// All but its `code`, which needs the images' places in the fat binary.
    pub kernel: Kernel,
    pub code: Vec<(Target, Result<Vec<Code>, Refusal>)>,
    /// The first obstacle that the build should tell of.
    pub warning: Option<Refusal>,
}

pub fn lower(
    source: &Extracted,
    site: &Position,
    messages: Messages,
    keeping: Keeping,
    options: &Options,
) -> Result<Lowered, Error> {
    let context = Context::new();
    let module = context.read_bitcode(&source.bitcode)?;
    let mut trace = Trace::new(options.dump.as_deref(), &source.name)?;
    let key = key::take(&module)?;
    let mut compile = || {
        let subject = Subject {
            module: &module,
            layouts: &source.layouts,
            has_cpu_flags: source.has_cpu_flags,
            fast_math: source.fast_math,
            messages,
            workspace: &options.workspace,
        };
        let findings = run_passes(up_to(Pass::Unwind), &subject, &mut trace)?;
        generate(&subject, findings, source, options, &mut trace)
    };
    let result = Stop::sort(compile())?;
    if let Err(refusal) = &result {
        trace.remark(|| [Remark::of_refusal("no kernel can be made", refusal)]);
    }
    describe(&trace, source, site, &result, keeping, &options.workspace)?;
    Ok(Lowered { key, result })
}

/// Runs the back ends on what all the passes have left.
pub fn generate(
    subject: &Subject,
    found: Findings,
    source: &Extracted,
    options: &Options,
    trace: &mut Trace,
) -> Result<Compiled, Stop> {
    let (module, on_host) = (subject.module, left_to_host(subject, &found));
    let mut kernel = Kernel {
        name: source.name.clone(),
        axes: source.axes,
        plan: subject.layouts.plan.clone(),
        parameters: found.parameters,
        faults: found.faults,
        formulas: found.formulas,
        variants: found.variants,
        unbounded_stack: has_unbounded_stack(module),
        stack_margin: 0,
        allocates: !Known::Heap.calls(module).is_empty(),
        prints: !Known::Write.calls(module).is_empty(),
        prefers_host: source.has_fast_path,
        is_like_host: source.is_like_host,
        has_floats: module.instructions().into_iter().any(is_float_arithmetic),
        has_own_math: source.has_own_math,
        has_chains: source.has_chains,
        preparations: source.preparations.clone(),
        blocks: Vec::new(),
        code: Vec::new(),
    };
    // Ours is small, and `std`'s is fast. Printing takes longer than either.
    let formats_floats = || {
        module
            .functions()
            .iter()
            .any(|one| names::formats_floats(&one.name()))
    };
    let could_differ = source.fast_math || source.has_own_math || !source.is_like_host;
    kernel.prefers_host |=
        !could_differ && !kernel.prints && found.blocks.is_none() && formats_floats();
    if options.targets.iter().any(|&target| target != Target::Cpu) {
        let remark = |one| Remark::of_refusal("a GPU cannot finish an item that gets here", one);
        trace.remark(|| found.warnings.iter().map(remark));
    }
    let is_wanted = |targets: [Target; 2]| targets.iter().any(|one| options.targets.contains(one));
    let unfinished = |is_needed: bool| {
        let bitcode = found
            .unfinished
            .as_ref()
            .filter(|_| is_needed && source.form.is_for(Target::Cuda));
        bitcode
            .map(|bitcode| module.context().read_bitcode(bitcode))
            .transpose()
    };
    let shared = trace.latest;
    let guarded = unfinished(kernel.unbounded_stack && is_wanted([Target::Cuda, Target::Hip]))?;
    if let Some(module) = &guarded {
        kernel.stack_margin = stack::guard(module, kernel.variants.len(), &mut kernel.faults);
        finish(module, &kernel)?;
        trace.after("stack", module)?;
        kernel.allocates |= !Known::Heap.calls(module).is_empty();
        kernel.prints |= !Known::Write.calls(module).is_empty();
    }
    let after_guard = std::mem::replace(&mut trace.latest, shared);
    let confined = unfinished(is_wanted([Target::Wgpu, Target::OpenCl]))?;
    if let Some(module) = &confined {
        let messages = kernel.faults.messages.len();
        confine::confine(
            module,
            kernel.variants.len(),
            &mut kernel.faults,
            subject.workspace,
        )?;
        for target in [Target::Wgpu, Target::OpenCl] {
            let added = || confine::added(module, &kernel.faults, messages, subject.workspace);
            if options.targets.contains(&target) {
                trace.remark(|| added().into_iter().map(|one| one.only_on(target)));
            }
        }
        finish(module, &kernel)?;
        trace.after("confine", module)?;
    }
    let after_confining = trace.latest;
    let mut code = Vec::new();
    for &target in &options.targets {
        let own;
        (own, trace.latest) = match target {
            Target::Cpu => (None, shared),
            Target::Cuda | Target::Hip => (guarded.as_ref(), after_guard),
            Target::Wgpu | Target::OpenCl => (confined.as_ref(), after_confining),
        };
        let module = own.unwrap_or(module);
        let generate = || {
            if source.form == Form::Kept {
                return Err(Refusal::new("is a kept value", "it needs no code").into());
            }
            if !source.form.is_for(target) {
                let cause = "is a primitive's form for other devices";
                return Err(Refusal::new(cause, "this one has a form of its own").into());
            }
            if source.form == Form::Chained && !kernel.faults.messages.is_empty() {
                let cause = "could fail while other blocks wait for it";
                return Err(Refusal::new(cause, "the primitive takes more passes").into());
            }
            if let Some(cause) = on_host.filter(|_| target == Target::Cpu) {
                return Err(Refusal::new(cause, "`cpu` runs the host's closure").into());
            }
            if let Some(refusal) = found.needs_host.as_ref().filter(|_| target != Target::Cpu) {
                return Err(refusal.clone().into());
            }
            let fitted = found.blocks.as_ref().map(|plan| (plan, module.clone()));
            if let Some((plan, module)) = &fitted {
                let blocks = backend::blocks::lower(module, &kernel, plan, target)?;
                kernel.blocks.push((target, blocks));
                trace.after(&format!("blocks-{target}"), module)?;
                verify::fitted(target, module, &kernel.parameters)?;
            }
            let module = fitted.as_ref().map_or(module, |fitted| &fitted.1);
            backend::generate(
                target,
                &Portable {
                    module,
                    triple: &source.triple,
                    kernel: &kernel,
                    fast_math: source.fast_math,
                    form: source.form,
                    workspace: &options.workspace,
                    options,
                    library: source.library.as_deref(),
                },
                trace,
            )
        };
        let images = Stop::sort({ generate }())?;
        // A refusal without a place is in the manifest, and needs no remark.
        let placed = images.as_ref().err().filter(|one| !one.chain.is_empty());
        let remark = |one| Remark::of_refusal("the loop cannot run", one).only_on(target);
        trace.remark(|| placed.map(remark));
        code.push((target, images));
    }
    let warning = found.warnings.into_iter().next();
    Ok(Compiled {
        kernel,
        code,
        warning,
    })
}

/// Whether it makes or reads a float in a way that a device could round or flush.
fn is_float_arithmetic(instruction: Value) -> bool {
    let is_float = |value: Value| match value.ty().kind() {
        TypeKind::Vector(_) => matches!(value.ty().item().kind(), TypeKind::Float(_)),
        kind => matches!(kind, TypeKind::Float(_)),
    };
    let only_moves = [
        Opcode::Load,
        Opcode::Store,
        Opcode::Phi,
        Opcode::Select,
        Opcode::BitCast,
    ];
    !only_moves.into_iter().any(|opcode| instruction.is(opcode))
        && (is_float(instruction) || instruction.operands().into_iter().any(is_float))
}

/// Takes a module from before `unwind` to after it.
fn finish(module: &Module, kernel: &Kernel) -> Result<(), Error> {
    unwind::lower(module, kernel.variants.len(), &kernel.parameters)?;
    verify::after(Pass::Unwind, module, &kernel.parameters)
}

/// Why `cpu` cannot use a kernel, if it cannot.
fn left_to_host(subject: &Subject, found: &Findings) -> Option<&'static str> {
    let may_be_code = |kind: &PartKind| match *kind {
        PartKind::LeftOut { how, .. } => how != Omission::Frozen,
        _ => matches!(kind, PartKind::Code) || matches!(kind.extent(), Some(Extent::Vtable)),
    };
    let mut functions = subject.module.functions().into_iter();
    if found.faults.has_obstacles() && !found.is_repeatable {
        Some("may come to what only the host can do when it has already had effects")
    } else if functions.any(is_address_taken) && subject.layouts.plan.outputs_have(may_be_code) {
        Some("may leave addresses of a kernel's code in its outputs")
    } else {
        None
    }
}

impl Lowered {
    /// Why no GPU that the program is built for may be able to finish the loop.
    pub fn warning(&self) -> Option<&Refusal> {
        let compiled = match &self.result {
            Ok(compiled) => compiled,
            Err(refusal) => return Some(refusal),
        };
        let gpus = || compiled.code.iter().filter(|code| code.0 != Target::Cpu);
        match gpus().any(|code| code.1.is_ok()) {
            true => compiled.warning.as_ref(),
            false => gpus().next()?.1.as_ref().err(),
        }
    }
}
