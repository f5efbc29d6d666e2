//! The way of one loop from its extracted module to its images.

use std::path::Path;

use outrigger_abi::blocks::Blocks;
use outrigger_abi::bounds::{Formulas, Guard};
use outrigger_abi::fault::Faults;
use outrigger_abi::kernel::Parameter;
use outrigger_abi::manifest::{Kernel, Target};
use outrigger_llvm::{Context, Module};
use serde::{Deserialize, Serialize};
use strum::IntoEnumIterator;

use crate::analysis::calls::has_unbounded_stack;
use crate::backend::{self, Code, Portable};
use crate::dump::Trace;
use crate::extract::{Layouts, Source};
use crate::names::Known;
use crate::passes::{
    Pass, addresses, blocks, extremes, fast_math, features, inline, intrinsics, key, overwrites,
    panics, parameters, portability, specialise, stack, unwind, verify,
};
use crate::{Error, Options, Place, Refusal};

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

/// Why a pass stops.
pub enum Stop {
    Refused(Refusal),
    Failed(Error),
}

/// A module on its way through the passes.
pub struct Subject<'a, 'c> {
    pub module: &'a Module<'c>,
    pub layouts: &'a Layouts,
    pub fast_math: bool,
    pub workspace: &'a Path,
}

/// What the passes have found out so far.
#[derive(Default)]
pub struct Findings {
    pub faults: Faults,
    pub parameters: Vec<Parameter>,
    pub blocks: Option<Blocks>,
    pub formulas: Formulas,
    pub variants: Vec<Guard>,
    /// Why it can run only on the host's own addresses, if so.
    needs_host: Option<Refusal>,
    /// The module before `unwind`, if it may recurse. Only a GPU's copy gets checks of its stack.
    recursive: Option<Vec<u8>>,
}

pub fn lower(source: &Source, site: &Place, options: &Options) -> Result<Lowered, Error> {
    let context = Context::new();
    let module = context.read_bitcode(&source.bitcode)?;
    let mut trace = Trace::new(options.dump.as_deref(), &source.name)?;
    let key = key::take(&module)?;
    let mut compile = || {
        let subject = Subject {
            module: &module,
            layouts: source.layouts.as_ref().map_err(Refusal::clone)?,
            fast_math: source.fast_math,
            workspace: &options.workspace,
        };
        let findings = run_passes(up_to(Pass::Unwind), &subject, &mut trace)?;
        generate(&subject, findings, source, options, &mut trace)
    };
    let result = Stop::sort(compile())?;
    trace.describe(source, site, &result)?;
    Ok(Lowered { key, result })
}

pub fn up_to(last: Pass) -> impl Iterator<Item = Pass> {
    Pass::iter().filter(move |&pass| pass <= last)
}

pub fn run_passes(
    passes: impl IntoIterator<Item = Pass>,
    subject: &Subject,
    trace: &mut Trace,
) -> Result<Findings, Stop> {
    let &Subject {
        module,
        layouts,
        workspace,
        ..
    } = subject;
    let mut found = Findings::default();
    for pass in passes {
        match pass {
            Pass::Extract => {}
            Pass::Intrinsics => intrinsics::resolve(module),
            Pass::FastMath if subject.fast_math => fast_math::allow(module),
            Pass::Extremes if !subject.fast_math => extremes::settle_ties(module),
            Pass::Inline => inline::flatten(module)?,
            Pass::Open => blocks::open::open(module, workspace)?,
            Pass::Features => features::answer_absent(module)?,
            Pass::Panics => found.faults = panics::lower(module)?,
            Pass::Portability => {
                portability::check(module, layouts, workspace)?;
                continue;
            }
            Pass::Addresses => {
                found.needs_host = addresses::unify(module, layouts, workspace).err()
            }
            Pass::Parameters => found.parameters = parameters::promote(module, layouts)?,
            Pass::Overwrites => overwrites::find(module, layouts, &mut found.parameters),
            Pass::Arrays => {
                found.blocks = blocks::arrays::plan(
                    module,
                    &mut found.parameters,
                    &mut found.faults,
                    workspace,
                )?
            }
            Pass::Specialise => {
                (found.formulas, found.variants) =
                    specialise::make_variants(module, &found.parameters)?
            }
            Pass::Outline if found.blocks.is_some() => {
                blocks::outline::outline(module, found.variants.len(), &found.parameters)?
            }
            Pass::Unwind => {
                found.recursive = has_unbounded_stack(module).then(|| module.to_bitcode());
                unwind::lower(module, found.variants.len(), &found.parameters)?
            }
            Pass::FastMath | Pass::Extremes | Pass::Outline | Pass::Blocks | Pass::Generate => {
                continue;
            }
        }
        trace.after(&pass.to_string(), module)?;
        verify::after(pass, module, &found.parameters)?;
    }
    Ok(found)
}

/// Runs the back ends on what all the passes have left.
pub fn generate(
    subject: &Subject,
    found: Findings,
    source: &Source,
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

impl Stop {
    /// Keeps a refusal as a result, and passes a failure on.
    pub fn sort<T>(result: Result<T, Stop>) -> Result<Result<T, Refusal>, Error> {
        match result {
            Ok(value) => Ok(Ok(value)),
            Err(Stop::Refused(refusal)) => Ok(Err(refusal)),
            Err(Stop::Failed(error)) => Err(error),
        }
    }
}

impl From<Refusal> for Stop {
    fn from(refusal: Refusal) -> Self {
        Stop::Refused(refusal)
    }
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Stop::Failed(error)
    }
}

impl From<outrigger_llvm::Error> for Stop {
    fn from(error: outrigger_llvm::Error) -> Self {
        Stop::Failed(error.into())
    }
}
