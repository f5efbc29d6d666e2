//! Makes it a fault to touch a part of the captures that a device cannot be given.
//!
//! Most accesses can be [traced](places) to their place in the plan, and are then either left alone or replaced by the
//! fault. The rest are checked as they run: a left-out pointer is poisoned, and left-out bytes are listed in a table.

mod places;

use std::path::Path;

use outrigger_abi::captures::{ADDRESS_BITS, Omission, POISON, PartKind, Plan, ReasonId};
use outrigger_abi::fault::{Faults, Kind};
use outrigger_abi::kernel::Parameter;
use outrigger_abi::manifest::reaches;
use outrigger_llvm::{Builder, Linkage, Module, On, Opcode, Predicate, Value};

use self::places::{Place, Places};
use super::obstacles::Obstacles;
use super::panics;
use super::parameters::{self, Table};
use crate::analysis::address::{Access, accesses};
use crate::ir::edit;
use crate::report::{Error, Refusal};

const TABLE: &str = "left_out";
const SEARCH: &str = "outrigger.find_left_out";

/// With more checks than this, each calls the search.
const MOST_INLINED: usize = 16;

/// Gives the uses that are sure to fail.
pub fn guard(
    module: &Module,
    plan: &Plan,
    parameters: &mut Vec<Parameter>,
    faults: &mut Faults,
    workspace: &Path,
) -> Result<Vec<Refusal>, Error> {
    if !reaches(plan, parameters, |kind| {
        matches!(kind, PartKind::LeftOut { .. })
    }) {
        return Ok(Vec::new());
    }
    // These go first, since most of what is in doubt lies behind them.
    let (places, mut obstacles) = (
        Places::trace(module, plan, parameters),
        Obstacles::default(),
    );
    for instruction in module.instructions() {
        if let Some(why) = sure_failure(module, &places, instruction) {
            let reason = &plan.reasons[why.index()];
            let refusal = Refusal::new(format!("uses {}", reason.what), &reason.help);
            obstacles.mark(module, &Builder::before(instruction), refusal);
        }
    }
    let warnings = obstacles.lower(module, &[super::item(module)], faults, workspace)?;
    *parameters = parameters::drop_unused(module, std::mem::take(parameters))?;

    let [pointers, frozen, bytes] =
        [Omission::Pointer, Omission::Frozen, Omission::Bytes].map(|wanted| {
            reaches(
                plan,
                parameters,
                |kind| matches!(*kind, PartKind::LeftOut { how, .. } if how == wanted),
            )
        });
    let (places, mut checks) = (Places::trace(module, plan, parameters), Vec::new());
    for instruction in module.instructions() {
        for access in accesses(instruction) {
            let needs = match places.of(access.address) {
                Place::Unknown | Place::Lost(_) => [pointers, bytes || (frozen && access.is_write)],
                _ => [
                    false,
                    forbidden(module, &places, instruction, &access).is_some(),
                ],
            };
            checks.extend(
                needs
                    .contains(&true)
                    .then_some((instruction, access, needs)),
            );
        }
    }
    if checks.is_empty() {
        return Ok(warnings);
    }
    edit::let_all_unwind(module);
    for (instruction, access, needs) in checks {
        check(module, instruction, &access, needs, faults)?;
    }
    if let Some(search) = module.global(SEARCH) {
        search.set_linkage(Linkage::Internal);
        match search.calls().len() {
            ..=MOST_INLINED => edit::mark_inline(search),
            _ => search.add_flag(On::Function, "noinline"),
        }
    }
    Table::new(TABLE, Parameter::LeftOut).pass(module, parameters);
    edit::inline_marked(module)?;
    Ok(warnings)
}

fn sure_failure<'c>(
    module: &Module<'c>,
    places: &Places<'_, 'c>,
    instruction: Value<'c>,
) -> Option<ReasonId> {
    // A poisoned pointer is unequal to a copied one, though both may be the same on the host.
    if instruction.is(Opcode::ICmp) && !instruction.operands().iter().any(|one| one.is_constant()) {
        return match [0, 1].map(|index| places.of(instruction.operand(index))) {
            [Place::Lost(why), Place::Clean | Place::At(..)]
            | [Place::Clean | Place::At(..), Place::Lost(why)] => Some(why),
            _ => None,
        };
    }
    accesses(instruction)
        .iter()
        .find_map(|access| match places.of(access.address) {
            Place::Lost(why) => Some(why),
            _ => forbidden(module, places, instruction, access)
                .filter(|hit| hit.1)
                .map(|hit| hit.0),
        })
}

/// Left-out bytes at the place of an access, with whether it is sure to meet them.
fn forbidden<'c>(
    module: &Module<'c>,
    places: &Places<'_, 'c>,
    instruction: Value<'c>,
    access: &Access<'c>,
) -> Option<(ReasonId, bool)> {
    let Place::At(shape, offset) = places.of(access.address) else {
        return None;
    };
    let parts = places.parts_at(shape, offset.zip(size(module, instruction).as_unsigned()));
    parts.into_iter().find_map(|(kind, is_sure)| match *kind {
        PartKind::LeftOut {
            how: Omission::Bytes,
            why,
        } => Some((why, is_sure)),
        PartKind::LeftOut {
            how: Omission::Frozen,
            why,
        } if access.is_write => Some((why, is_sure)),
        _ => None,
    })
}

/// Whether an address comes from a left-out pointer.
pub fn is_poisoned<'c>(
    module: &Module<'c>,
    builder: &Builder<'c>,
    address: Value<'c>,
) -> Value<'c> {
    let word = module.context().integer(64);
    let number = builder.cast(Opcode::PtrToInt, address, word);
    let top = builder.binary(Opcode::LShr, number, word.constant(ADDRESS_BITS.into()));
    builder.compare(Predicate::Eq, top, word.constant(POISON))
}

/// How many bytes an instruction accesses at each of its addresses.
fn size<'c>(module: &Module<'c>, instruction: Value<'c>) -> Value<'c> {
    let value = match instruction.opcode() {
        Some(Opcode::Call) => return instruction.operand(2),
        Some(Opcode::Load) => instruction,
        Some(Opcode::Store) => instruction.operand(0),
        _ => instruction.operand(1),
    };
    module
        .context()
        .integer(64)
        .constant(module.access_size_of(value.ty()))
}

fn check<'c>(
    module: &Module<'c>,
    instruction: Value<'c>,
    access: &Access<'c>,
    [poison, bytes]: [bool; 2],
    faults: &mut Faults,
) -> Result<(), Error> {
    let (types, word) = (module.context(), module.context().integer(64));
    let mut fail_if = |condition: Value<'c>, address: Value<'c>| {
        edit::end_if(
            instruction,
            |_| condition,
            |builder| panics::stop(module, builder, Kind::LeftOut, "", Some(address), faults),
        )
    };
    let builder = Builder::before(instruction);
    builder.set_location(
        instruction
            .location()
            .or(instruction.block().function().start_location()),
    );
    let address = builder.cast(Opcode::PtrToInt, access.address, word);
    let is_poisoned = poison.then(|| is_poisoned(module, &builder, access.address));
    if bytes {
        if module.global(SEARCH).is_none() {
            module.link(types.read_text(include_str!("search.ll"))?)?;
        }
        let arguments = [
            Table::declare(module, TABLE),
            types.integer(1).constant(access.is_write.into()),
            address,
            builder.resize(size(module, instruction), word),
        ];
        let found = builder.call(module.global(SEARCH).expect("it is linked"), &arguments);
        fail_if(builder.compare(Predicate::Ne, found, word.zero()), found);
    }
    is_poisoned
        .into_iter()
        .for_each(|condition| fail_if(condition, address));
    Ok(())
}
