//! The way of one loop from its extracted module to its images.

use outrigger_abi::manifest::{Kernel, Target};
use outrigger_llvm::{Context, Module};
use serde::{Deserialize, Serialize};

use crate::analysis::calls::has_unbounded_stack;
use crate::backend::{self, Code, Portable};
use crate::dump::Trace;
use crate::extract::Source;
use crate::names::Known;
use crate::passes::{
    blocks, extremes, fast_math, features, inline, intrinsics, key, overwrites, panics, parameters,
    portability, specialise, unwind,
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

pub fn lower(source: &Source, site: &Place, options: &Options) -> Result<Lowered, Error> {
    let context = Context::new();
    let module = context.read_bitcode(&source.bitcode)?;
    let mut trace = Trace::new(options.dump.as_deref(), &source.name)?;
    trace.after("extract", &module)?;
    let key = key::take(&module)?;
    let result = Stop::sort(run_passes(&module, source, options, &mut trace))?;
    trace.describe(source, site, &result)?;
    Ok(Lowered { key, result })
}

fn run_passes(
    module: &Module,
    source: &Source,
    options: &Options,
    trace: &mut Trace,
) -> Result<Compiled, Stop> {
    let layouts = source.layouts.as_ref().map_err(Refusal::clone)?;
    macro_rules! pass {
        ($name:literal, $run:expr) => {{
            let result = $run;
            trace.after($name, module)?;
            result
        }};
    }

    pass!("intrinsics", intrinsics::resolve(module));
    if source.fast_math {
        pass!("fast-math", fast_math::allow(module));
    } else {
        pass!("extremes", extremes::settle_ties(module));
    }
    pass!("inline", inline::flatten(module)?);
    pass!("open", blocks::open::open(module, &options.workspace)?);
    pass!("features", features::answer_absent(module)?);
    let faults = pass!("panics", panics::lower(module)?);
    portability::check(module, layouts, &options.workspace)?;
    let mut parameters = pass!("parameters", parameters::promote(module, layouts)?);
    pass!(
        "overwrites",
        overwrites::find(module, layouts, &mut parameters)
    );
    let plan = pass!(
        "arrays",
        blocks::arrays::plan(module, &mut parameters, &options.workspace)?
    );
    let (formulas, variants) = pass!(
        "specialise",
        specialise::make_variants(module, &parameters)?
    );
    if plan.is_some() {
        pass!(
            "outline",
            blocks::outline::outline(module, variants.len(), &parameters)?
        );
    }
    pass!(
        "unwind",
        unwind::lower(module, variants.len(), &parameters)?
    );

    let mut kernel = Kernel {
        name: source.name.clone(),
        axes: source.axes,
        plan: layouts.plan.clone(),
        parameters,
        faults,
        formulas,
        variants,
        unbounded_stack: has_unbounded_stack(module),
        allocates: !Known::Heap.calls(module).is_empty(),
        prints: !Known::Write.calls(module).is_empty(),
        blocks: Vec::new(),
        code: Vec::new(),
    };
    let mut code = Vec::new();
    for &target in &options.targets {
        let generate = || {
            let fitted = plan.as_ref().map(|plan| (plan, module.clone()));
            if let Some((plan, module)) = &fitted {
                let blocks = backend::blocks::lower(module, &kernel, plan, target)?;
                kernel.blocks.push((target, blocks));
                trace.after(&format!("blocks-{target}"), module)?;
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
