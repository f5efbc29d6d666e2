//! The way of one loop from its extracted module to its images.

use outrigger_abi::Form;
use outrigger_abi::manifest::{Kernel, Target};
use outrigger_llvm::{Context, Module};
use serde::{Deserialize, Serialize};

use super::describe::describe;
use crate::analysis::calls::has_unbounded_stack;
use crate::backend::{self, Code, Portable};
use crate::extract::Extracted;
use crate::ir::names::Known;
use crate::options::Options;
use crate::passes::panics::Messages;
use crate::passes::pipeline::{Findings, Subject, run_passes, up_to};
use crate::passes::{Pass, key, stack, unwind, verify};
use crate::report::{Error, Position, Refusal, Stop, Trace};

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
}

pub fn lower(
    source: &Extracted,
    site: &Position,
    messages: Messages,
    options: &Options,
) -> Result<Lowered, Error> {
    let context = Context::new();
    let module = context.read_bitcode(&source.bitcode)?;
    let mut trace = Trace::new(options.dump.as_deref(), &source.name)?;
    let key = key::take(&module)?;
    let mut compile = || {
        let subject = Subject {
            module: &module,
            layouts: source.layouts.as_ref().map_err(Refusal::clone)?,
            fast_math: source.fast_math,
            messages,
            workspace: &options.workspace,
        };
        let findings = run_passes(up_to(Pass::Unwind), &subject, &mut trace)?;
        generate(&subject, findings, source, options, &mut trace)
    };
    let result = Stop::sort(compile())?;
    describe(&trace, source, site, &result)?;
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
    let module = subject.module;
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
        prefers_host: source.prefers_host,
        blocks: Vec::new(),
        code: Vec::new(),
    };
    let is_card = |target: &Target| matches!(target, Target::Cuda | Target::Hip);
    let guarded = match found.recursive {
        Some(bitcode) if kernel.unbounded_stack && options.targets.iter().any(is_card) => Some(
            guard_stack(module.context().read_bitcode(&bitcode)?, &mut kernel)?,
        ),
        _ => None,
    };
    let mut code = Vec::new();
    for &target in &options.targets {
        let module = guarded
            .as_ref()
            .filter(|_| is_card(&target))
            .unwrap_or(module);
        let generate = || {
            if source.form != Form::Portable && target != Target::Cpu {
                return Err(
                    Refusal::new("is a primitive's form for the processor", "use `cpu`").into(),
                );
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
        code.push((target, Stop::sort({ generate }())?));
    }
    Ok(Compiled { kernel, code })
}

/// Takes a module from before `unwind` to after it.
fn guard_stack<'c>(module: Module<'c>, kernel: &mut Kernel) -> Result<Module<'c>, Error> {
    kernel.stack_margin = stack::guard(&module, kernel.variants.len(), &mut kernel.faults);
    unwind::lower(&module, kernel.variants.len(), &kernel.parameters)?;
    verify::after(Pass::Unwind, &module, &kernel.parameters)?;
    kernel.allocates |= !Known::Heap.calls(&module).is_empty();
    kernel.prints |= !Known::Write.calls(&module).is_empty();
    Ok(module)
}

impl Lowered {
    /// Why no target can run the loop, if none can.
    pub fn refusal(&self) -> Option<&Refusal> {
        match &self.result {
            Ok(compiled) if compiled.code.iter().any(|code| code.1.is_ok()) => None,
            Ok(compiled) => compiled.code.first()?.1.as_ref().err(),
            Err(refusal) => Some(refusal),
        }
    }
}
