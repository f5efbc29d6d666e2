//! Imports all that a loop can reach and plans its captures, in turn, since each can add to the other: code uses
//! statics, their types hold trait objects, and those have methods.

use outrigger_abi::captures::{Hold, PartKind};
use outrigger_llvm::{DebugType, Kind, Linkage, Value};

use super::callees::Callees;
use super::captures::{Planner, Role, Static};
use super::{Catalogue, Declared, Importer, Layouts};
use crate::report::Error;

pub fn plan<'c>(
    job: DebugType<'c>,
    importer: &mut Importer<'_, 'c>,
    types: &mut Catalogue<'_, 'c>,
    declared: &[Declared],
) -> Result<Layouts, Error> {
    let (program, module) = (importer.program(), importer.module());
    let (mut callees, mut outputs_borrow) = (Callees::default(), false);
    types.add(job)?;
    loop {
        importer.complete()?;
        let writable = importer.writable_statics().iter();
        let writable = writable.filter(|global| global.kind() == Kind::Variable);
        let constants = importer.constant_statics().into_iter().map(|global| {
            let is_lent = outputs_borrow && importer.copy_of(global).is_some_and(is_only_in_code);
            (
                global,
                if is_lent {
                    Role::Borrowed
                } else {
                    Role::Copied
                },
            )
        });
        let globals = Vec::from_iter(
            writable
                .map(|&global| (global, Role::Writable))
                .chain(constants),
        );
        let described = |&(global, role): &(Value<'c>, Role)| {
            global
                .debug_type()
                .filter(|_| !matches!(role, Role::Copied))
        };
        globals
            .iter()
            .filter_map(described)
            .try_for_each(|ty| types.add(ty))?;

        let statics = Vec::from_iter(globals.iter().map(|one| Static {
            symbol: one.0.name(),
            role: one.1,
            ty: described(one).map(|ty| types.get(ty)),
            size: module.size_of(one.0.contents_type()),
            align: one.0.alignment().into(),
        }));
        let implementors = callees.implementors(program, types);
        let (mut layouts, open) = Planner::plan(types.get(job), &statics, declared, &implementors);

        let borrows = layouts.plan.outputs_have(|kind| {
            matches!(
                kind,
                PartKind::Pointer {
                    hold: Hold::Shared,
                    ..
                }
            )
        });
        let has_changed = borrows != std::mem::replace(&mut outputs_borrow, borrows);
        if callees.look((&layouts, &open), importer, types)? || has_changed {
            continue;
        }
        // An output that points at one of these must get the host's own.
        for (global, role) in globals {
            if matches!(role, Role::Borrowed) {
                lend(
                    importer.copy_of(global).expect("it was imported"),
                    &global.name(),
                );
            }
        }
        for (index, global) in callees.written(&open) {
            if let Some(copy) = importer
                .copy_of(global)
                .filter(|&copy| is_only_in_code(copy))
            {
                let vtable = &layouts.plan.vtables[index];
                lend(copy, &vtable.symbol);
                layouts
                    .statics
                    .insert(vtable.symbol.clone(), Ok(vtable.shape));
            }
        }
        layouts.callees = callees.finish(module);
        return Ok(layouts);
    }
}

/// Whether no other constant points at a global.
fn is_only_in_code(global: Value) -> bool {
    global.users().into_iter().all(|user| match user.kind() {
        Kind::Instruction => true,
        Kind::Expression => is_only_in_code(user),
        _ => false,
    })
}

/// Has a kernel get a constant from the launch, as it gets a writable static.
fn lend(copy: Value, symbol: &str) {
    copy.set_initialiser(None);
    copy.set_writable();
    copy.set_linkage(Linkage::External);
    copy.set_name(symbol);
}
