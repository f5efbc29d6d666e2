//! Brings in the host's functions that a loop may call through its captures: methods of trait objects, and the targets
//! of function pointers. Each import can lead to more, so extraction [looks](Callees::look) until it finds none.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use outrigger_abi::captures::{Extent, PartKind, Plan, ShapeId, VtableId};
use outrigger_llvm::{Linkage, Module, Type, Value};
use serde::Serialize;

use super::captures::{Implementor, Open};
use super::{Catalogue, Importer, Layouts};
use crate::analysis::calls::{is_indirect, vtable_slot};
use crate::analysis::flow::postorder;
use crate::ir::names;
use crate::program::{Program, Vtable, spelling};
use crate::report::Error;

/// One function of the host's.
#[derive(Clone, Default, Serialize)]
pub struct Callee {
    /// Those of its copies. Each of rustc's modules may have its own.
    pub symbols: BTreeSet<String>,
    /// Its offsets in vtables.
    pub slots: BTreeSet<u64>,
    /// Whether a function pointer may lead to it too.
    pub is_taken: bool,
}

impl Callee {
    /// Whether it can be the target of a call that finds its function at this offset of a vtable, or anywhere.
    pub fn may_be_in(&self, slot: Option<u64>) -> bool {
        self.is_taken || slot.is_none_or(|slot| self.slots.contains(&slot))
    }
}

#[derive(Default)]
pub struct Callees<'c> {
    /// With the trait objects that each serves.
    vtables: Vec<(Vtable<'c>, Vec<String>)>,
    objects: BTreeSet<String>,
    /// By name, with the kernel's copy.
    functions: BTreeMap<String, (Callee, Value<'c>)>,
}

impl<'c> Callees<'c> {
    /// Says whether it has found anything new.
    pub fn look(
        &mut self,
        (layouts, open): (&Layouts, &Open),
        importer: &mut Importer<'_, 'c>,
        types: &mut Catalogue<'_, 'c>,
    ) -> Result<bool, Error> {
        let (program, before) = (importer.program(), self.size());
        for object in &open.objects {
            if self.objects.insert(object.clone()) {
                self.add_vtables(object, program, types)?;
            }
        }
        if open.objects.is_empty() && open.functions.is_empty() {
            return Ok(false);
        }
        let module = importer.module();
        let calls = module
            .instructions()
            .into_iter()
            .filter(|&one| is_indirect(one));
        let calls = calls.map(|call| (call.called_type(), vtable_slot(module, call)));
        let calls: HashSet<(Type, Option<u64>)> = calls.collect();

        // A result holds only those that the kernel has, or has been given.
        let given = given_vtables(layouts);
        let vtables = self.vtables.iter().map(|one| &one.0).zip(0..);
        let vtables = vtables.filter(|&(one, id)| {
            given.contains(&VtableId(id)) || importer.copy_of(one.global).is_some()
        });
        let slots = vtables.flat_map(|one| one.0.functions.clone());
        for (slot, function) in Vec::from_iter(slots) {
            let is_called = |slot| calls.contains(&(function.contents_type(), slot));
            if is_called(Some(slot)) || is_called(None) {
                self.add(function, importer)?.slots.insert(slot);
            }
        }
        if !open.functions.is_empty() && !calls.is_empty() {
            for &function in program.functions_taken()? {
                if calls.iter().any(|call| call.0 == function.contents_type())
                    && may_be(program, function, &open.functions)?
                {
                    self.add(function, importer)?.is_taken = true;
                }
            }
        }
        Ok(self.size() != before)
    }

    fn size(&self) -> [usize; 2] {
        let served = self.vtables.iter().map(|one| one.1.len());
        [served.sum(), self.functions.len()]
    }

    fn add_vtables(
        &mut self,
        object: &str,
        program: &Program<'c>,
        types: &mut Catalogue<'_, 'c>,
    ) -> Result<(), Error> {
        let all = program.vtables()?;
        let mut pending = Vec::from_iter(all.iter().filter(|one| one.serves(object)));
        while let Some(vtable) = pending.pop() {
            if let Some(ty) = vtable.ty {
                types.add(ty)?;
                let ty = types.get(ty);
                // Any type that has the same methods as one of plain data is as good as plain data to them.
                let is_plain = || {
                    ty.find_pointer()
                        .or(ty.find_unknown())
                        .or(ty.find(&super::Type::is_cell))
                        .is_none()
                };
                if vtable.is_guessed && !is_plain() {
                    continue;
                }
            }
            let known = self
                .vtables
                .iter()
                .position(|one| one.0.global == vtable.global);
            let index = known.unwrap_or(self.vtables.len());
            self.vtables
                .extend(known.is_none().then(|| (vtable.clone(), Vec::new())));
            if !self.vtables[index].1.iter().any(|one| one == object) {
                self.vtables[index].1.push(object.into());
                let is_inner =
                    |one: &&Vtable| vtable.supertraits.iter().any(|slot| slot.1 == one.global);
                pending.extend(all.iter().filter(is_inner));
            }
        }
        Ok(())
    }

    fn add(
        &mut self,
        function: Value<'c>,
        importer: &mut Importer<'_, 'c>,
    ) -> Result<&mut Callee, Error> {
        let name = function.name();
        if !self.functions.contains_key(&name) {
            let copy = importer.import(function)?;
            self.functions
                .insert(name.clone(), (Callee::default(), copy));
        }
        let callee = &mut self.functions.get_mut(&name).expect("it is there").0;
        callee
            .symbols
            .insert(importer.program().symbol_of(function));
        Ok(callee)
    }

    pub fn implementors<'t>(
        &self,
        program: &Program<'c>,
        types: &'t Catalogue<'_, 'c>,
    ) -> Vec<Implementor<'t>> {
        let describe = |(vtable, objects): &(Vtable<'c>, Vec<String>)| Implementor {
            symbol: program.symbol_of(vtable.global),
            objects: objects.clone(),
            ty: vtable.ty.map(|ty| types.get(ty)),
            size: vtable.size,
            align: vtable.align,
            bytes: vtable.bytes,
            supertraits: vtable.supertraits.iter().map(|slot| slot.0).collect(),
        };
        self.vtables.iter().map(describe).collect()
    }

    /// The vtables that an output may come to hold, each with its place in the plan.
    pub fn written(&self, open: &Open) -> Vec<(usize, Value<'c>)> {
        let is_written =
            |objects: &[String]| objects.iter().any(|one| open.written_objects.contains(one));
        let all = self.vtables.iter().enumerate();
        Vec::from_iter(
            all.filter(|one| is_written(&one.1.1))
                .map(|(index, one)| (index, one.0.global)),
        )
    }

    /// Defines [`names::CALLEES`], which keeps the copies alive until the pass `dispatch`.
    pub fn finish(self, module: &Module<'c>) -> Vec<Callee> {
        let (callees, copies): (Vec<_>, Vec<_>) = self.functions.into_values().unzip();
        if !copies.is_empty() {
            let list = module.context().record(&copies);
            let table = module.add_variable(names::CALLEES, list.ty(), 0);
            table.set_initialiser(Some(list));
            table.set_read_only();
            table.set_linkage(Linkage::External);
        }
        callees
    }
}

/// The vtables that a launch can bring along.
fn given_vtables(layouts: &Layouts) -> HashSet<VtableId> {
    let plan = &layouts.plan;
    let parts = |shape: ShapeId| plan[shape].parts.iter().map(|part| &part.kind);
    let is_fresh = |kind: &&PartKind| matches!(kind.extent(), Some(Extent::Fresh));
    let inner = |shape| {
        Vec::from_iter(
            parts(shape)
                .filter(|kind| !is_fresh(kind))
                .flat_map(PartKind::inner),
        )
    };
    let statics = layouts
        .statics
        .values()
        .filter_map(|shape| shape.as_ref().ok().copied());
    let roots = Vec::from_iter(statics.chain([Plan::JOB]).map(Some));
    let given = postorder(None, |shape| {
        shape.map_or(roots.clone(), |shape| {
            inner(shape).into_iter().map(Some).collect()
        })
    });
    let types = given
        .into_iter()
        .flatten()
        .flat_map(parts)
        .flat_map(|kind| match kind.extent() {
            Some(Extent::Object { types, .. }) => &types[..],
            _ => &[],
        });
    types.map(|one| one.0).collect()
}

/// Whether a function can be the target of a pointer of one of these types, such as `fn(&a::B) -> u8`. Its numbers may
/// have other types, since LLVM merges functions that have the same code.
fn may_be<'c>(
    program: &Program<'c>,
    function: Value<'c>,
    pointers: &BTreeSet<String>,
) -> Result<bool, Error> {
    let Some(function) = program.definition(function)? else {
        return Ok(true);
    };
    let types = function.debug_signature().into_iter().flatten();
    let types = types.filter(|ty| ty.size() != 0 && ty.tag() != outrigger_llvm::Tag::Basic);
    let names = Vec::from_iter(types.map(spelling::name));
    let fits = |pointer: &String| names.iter().all(|name| pointer.contains(name));
    Ok(pointers.iter().any(fits))
}
