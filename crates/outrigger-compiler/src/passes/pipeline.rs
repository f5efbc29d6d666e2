//! The passes in their order. A loop goes through all of them. An exported function leaves after `obstacles`, and a
//! whole program after `extremes`.

use std::path::Path;

use outrigger_abi::blocks::Blocks;
use outrigger_abi::bounds::{Formulas, Guard};
use outrigger_abi::fault::Faults;
use outrigger_abi::kernel::Parameter;
use outrigger_llvm::Module;
use strum::IntoEnumIterator;

use crate::analysis::effects;
use crate::extract::Layouts;
use crate::passes::panics::Messages;
use crate::passes::{
    Pass, addresses, bfloats, blocks, confine, dispatch, extremes, fast_math, features, halves,
    inline, intrinsics, left_out, literals, obstacles, overwrites, panics, parameters, scratch,
    specialise, unwind, verify,
};
use crate::report::{Refusal, Stop, Trace};

/// A module on its way through the passes.
pub struct Subject<'a, 'c> {
    pub module: &'a Module<'c>,
    pub layouts: &'a Layouts,
    pub fast_math: bool,
    /// Whether the program is built for more than the baseline processor.
    pub has_cpu_flags: bool,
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
    /// The obstacles that the build should tell of.
    pub warnings: Vec<Refusal>,
    /// Whether a launch that an obstacle has stopped can be run again from its start.
    pub is_repeatable: bool,
    /// The module before `unwind`, if some GPUs need more faults in it than `cpu` does.
    pub unfinished: Option<Vec<u8>>,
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
    let (mut found, mut marks, mut tables) = (Findings::default(), Default::default(), Vec::new());
    for pass in passes {
        match pass {
            Pass::Extract => {}
            Pass::Intrinsics => intrinsics::resolve(module),
            Pass::FastMath if subject.fast_math => fast_math::allow(module),
            Pass::Extremes if !subject.fast_math => extremes::settle_ties(module),
            Pass::Halves => halves::replace_conversions(module)?,
            Pass::Cut => {
                scratch::bypass_windows(module);
                obstacles::cut(module, &mut marks);
                dispatch::prune(module, layouts)?
            }
            Pass::Scratch => scratch::localise(module),
            Pass::Inline => inline::flatten(module)?,
            Pass::Open => blocks::open::open(module, workspace)?,
            Pass::Features => features::answer_absent(module)?,
            Pass::Panics => found.faults = panics::lower(module, subject.messages)?,
            Pass::Dispatch => tables.extend(dispatch::resolve(module, layouts, &mut marks)?),
            Pass::Bfloats => bfloats::widen_by_shifts(module),
            Pass::Obstacles => {
                obstacles::find(module, layouts, subject.has_cpu_flags, &mut marks);
                found.warnings =
                    marks.lower(module, &[super::item(module)], &mut found.faults, workspace)?;
            }
            Pass::Addresses => {
                found.needs_host = addresses::unify(module, layouts, workspace).err()
            }
            Pass::Literals => tables.extend(literals::lend(module, &layouts.plan)),
            Pass::Parameters => {
                found.parameters = parameters::promote(module, layouts)?;
                for table in tables.drain(..) {
                    table.pass(module, &mut found.parameters);
                }
            }
            Pass::LeftOut => {
                let sure = left_out::guard(
                    module,
                    &layouts.plan,
                    &mut found.parameters,
                    &mut found.faults,
                    workspace,
                )?;
                // The field is a better cause than what its methods call.
                found.warnings.splice(..0, sure);
            }
            Pass::Overwrites => {
                overwrites::find(module, layouts, &mut found.parameters);
                let fresh = overwrites::without_contents(module, &layouts.plan, &found.parameters);
                found.is_repeatable =
                    found.faults.has_obstacles() && effects::only_writes(module, &fresh);
            }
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
                    specialise::make_variants(module, &found.parameters)?;
                trace.remark(|| {
                    specialise::remaining(
                        module,
                        found.variants.len(),
                        &found.faults,
                        &found.warnings,
                        workspace,
                    )
                })
            }
            Pass::Outline if found.blocks.is_some() => {
                blocks::outline::outline(module, found.variants.len(), &found.parameters)?
            }
            Pass::Unwind => {
                found.unfinished = confine::is_needed(module).then(|| module.to_bitcode());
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
