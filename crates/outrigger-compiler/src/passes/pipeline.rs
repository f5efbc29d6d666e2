//! The passes in their order. A loop goes through all of them. An exported function leaves after `portability`, and a
//! whole program after `extremes`.

use std::path::Path;

use outrigger_abi::blocks::Blocks;
use outrigger_abi::bounds::{Formulas, Guard};
use outrigger_abi::fault::Faults;
use outrigger_abi::kernel::Parameter;
use outrigger_llvm::Module;
use strum::IntoEnumIterator;

use crate::analysis::calls::has_unbounded_stack;
use crate::extract::Layouts;
use crate::passes::panics::Messages;
use crate::passes::{
    Pass, addresses, blocks, extremes, fast_math, features, inline, intrinsics, overwrites, panics,
    parameters, portability, specialise, unwind, verify,
};
use crate::report::{Refusal, Stop, Trace};

/// A module on its way through the passes.
pub struct Subject<'a, 'c> {
    pub module: &'a Module<'c>,
    pub layouts: &'a Layouts,
    pub fast_math: bool,
    pub messages: Messages,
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
    pub needs_host: Option<Refusal>,
    /// The module before `unwind`, if it may recurse. Only a GPU's copy gets checks of its stack.
    pub recursive: Option<Vec<u8>>,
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
            Pass::Panics => found.faults = panics::lower(module, subject.messages)?,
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
