//! Makes the variants of the item function, each with the guard that the runtime must prove before it runs it.
//!
//! | Variant | What it takes for granted |
//! | --- | --- |
//! | checked | Nothing |
//! | unchecked | No check fails whose operands follow from the index and the parameters |
//! | interior | Also: no clamp or test against an edge bites, and indices fit in 32 bits |
//!
//! A variant that would add nothing is left out. A panic stays exact, since a tile in which one could happen runs the
//! checked variant.

mod checks;
mod counters;
mod formulas;
mod guarded;
mod guesses;
mod interior;
mod widen;

use std::path::Path;

use outrigger_abi::bounds::{Formulas, Guard};
use outrigger_abi::fault::{Faults, Kind, Piece};
use outrigger_abi::kernel::Parameter;
use outrigger_llvm::{Builder, Module, Opcode, Predicate, Value};

pub use self::checks::conjuncts;
pub use self::formulas::{Relation, Translator, relation};
pub use self::guesses::Trust;
use crate::analysis::faults::reachable;
use crate::ir::{edit, names};
use crate::report::{Error, Refusal, Remark};

/// Something that a variant takes for granted of an instruction.
#[derive(Clone, Copy)]
enum Assumption<'c> {
    /// A condition has this value.
    Truth(bool),
    /// A minimum, a maximum or a saturating difference is not limited by the operand other than this one.
    Unclamped(usize),
    /// The operands of a division or of a conversion to a float fit in 32 bits.
    Narrow,
    /// An extension equals this value, which has its low 32 bits and is below 2^31.
    Widened(Value<'c>),
}

type Assumptions<'c> = Vec<(Value<'c>, Assumption<'c>)>;

/// Replaces the item function by its [variants](names::variant), which have the same parameters.
pub fn make_variants(
    module: &Module,
    parameters: &[Parameter],
) -> Result<(Formulas, Vec<Guard>), Error> {
    let item = super::item(module);
    let mut scratch = Translator::new(item, parameters.len());
    let doomed = checks::doomed(module, item);
    let unchecked = checks::provable(item, &doomed, &mut scratch);
    let mut interior = interior::likely(item, &doomed, &unchecked, &mut scratch);
    interior.extend(widen::indices(item, &interior, &mut scratch));
    let levels: Vec<Assumptions> = [unchecked, interior]
        .into_iter()
        .filter(|level| !level.is_empty())
        .collect();

    // A second translation holds only the formulas that are used.
    let (mut translator, mut guards) =
        (Translator::new(item, parameters.len()), vec![Guard::new()]);
    for level in &levels {
        let mut guard = guards[guards.len() - 1].clone();
        guard.extend(
            level
                .iter()
                .flat_map(|&(value, assumption)| translator.require(value, assumption))
                .collect::<Vec<_>>(),
        );
        guard.sort_unstable();
        guard.dedup();
        guards.push(guard);
    }
    split(module, item, &levels)?;
    Ok((translator.finish(), guards))
}

/// The panics that the last of so many variants still tests for, and the obstacles that the build has not `warned` of.
pub fn remaining(
    module: &Module,
    variants: usize,
    faults: &Faults,
    warned: &[Refusal],
    workspace: &Path,
) -> Vec<Remark> {
    let fastest = module.global(&names::variant(variants - 1));
    let found = fastest
        .into_iter()
        .flat_map(|root| reachable(root, faults, workspace));
    let told = Vec::from_iter(
        warned
            .iter()
            .map(|one| [Piece::Text(one.without_subject())]),
    );
    found
        .filter_map(
            |fault| match fault.message.and_then(|index| faults.messages.get(index)) {
                Some(message) if message.kind == Kind::Obstacle => {
                    let is_new = told.iter().all(|pieces| message.pieces != pieces);
                    is_new.then(|| Remark::of_obstacle(fault.place, message))
                }
                Some(message) if !message.kind.is_panic() => None,
                message => Some(Remark::of_check(fault.place, message)),
            },
        )
        .collect()
}

/// Gives the function one more parameter that chooses the variant, and inlines it into each with a constant.
fn split<'c>(
    module: &Module<'c>,
    item: Value<'c>,
    levels: &[Assumptions<'c>],
) -> Result<(), Error> {
    let (context, signature) = (module.context(), item.contents_type());
    let (number, count) = (context.integer(32), signature.parameters().len());
    let old: Vec<_> = (0..count).map(Some).chain([None]).collect();
    let item = edit::change_signature(
        module,
        item,
        context
            .void()
            .function(&[signature.parameters(), vec![number]].concat()),
        &old,
    );
    for (level, assumptions) in (1..).zip(levels) {
        let applies = Builder::at_start(item).compare(
            Predicate::Uge,
            item.parameters()[count],
            number.constant(level),
        );
        assumptions
            .iter()
            .for_each(|&(value, assumption)| assume_if(module, applies, value, assumption));
    }
    for index in 0..=levels.len() {
        let variant = edit::new_function(module, &names::variant(index), signature);
        edit::let_unwind(variant);
        edit::copy_value_attributes(item, variant, count);
        variant.describe_as(item);
        let builder = Builder::at_end(variant.add_block(""));
        builder.call(
            item,
            &[variant.parameters(), vec![number.constant(index as u64)]].concat(),
        );
        builder.ret(None);
    }
    edit::mark_inline(item);
    edit::inline_marked(module)
}

fn assume_if<'c>(
    module: &Module<'c>,
    applies: Value<'c>,
    value: Value<'c>,
    assumption: Assumption<'c>,
) {
    let (builder, narrow) = (Builder::after(value), module.context().integer(32));
    let users = value.users();
    let assumed = match assumption {
        Assumption::Truth(truth) => value.ty().constant(truth.into()),
        Assumption::Unclamped(_)
            if names::intrinsic(value).is_some_and(|name| name.starts_with("usub")) =>
        {
            builder.binary(Opcode::Sub, value.operand(0), value.operand(1))
        }
        Assumption::Unclamped(operand) => value.operand(operand),
        Assumption::Widened(wide) => wide,
        Assumption::Narrow => match value.opcode() {
            Some(opcode @ (Opcode::UDiv | Opcode::URem)) => {
                // The other variants compute this too, until it is folded away, and must not divide by 0.
                let divisor = builder.select(
                    applies,
                    builder.resize(value.operand(1), narrow),
                    narrow.constant(1),
                );
                builder.resize(
                    builder.binary(opcode, builder.resize(value.operand(0), narrow), divisor),
                    value.ty(),
                )
            }
            _ => builder.cast(
                Opcode::SiToFp,
                builder.resize(value.operand(0), narrow),
                value.ty(),
            ),
        },
    };
    let chosen = builder.select(applies, assumed, value);
    for user in users {
        user.replace_operand(value, chosen);
    }
}
