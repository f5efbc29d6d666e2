//! The program's vtables, and the functions whose addresses it takes: all that a captured pointer to code can be.

use outrigger_llvm::{DebugType, Kind, Linkage, Module, Value};

use super::{Program, spelling};
use crate::ir::names;
use crate::report::Error;

/// Where a vtable has the size of its type's values, and its first method.
const SIZE: u64 = 8;
const METHODS: u64 = 24;

/// A vtable of a crate that has debug info.
#[derive(Clone)]
pub struct Vtable<'c> {
    pub global: Value<'c>,
    /// The type of its values, unless they have no size.
    pub ty: Option<DebugType<'c>>,
    /// Whether that is only a guess, from what its methods take. LLVM may have merged them with another type's.
    pub is_guessed: bool,
    /// The trait, with any generic arguments, if debug info names it.
    pub name: Option<String>,
    pub size: u64,
    pub align: u64,
    pub bytes: u64,
    /// The destructor and the methods, each with its offset.
    pub functions: Vec<(u64, Value<'c>)>,
    /// The vtables of supertraits, likewise.
    pub supertraits: Vec<(u64, Value<'c>)>,
}

impl<'c> Vtable<'c> {
    /// Whether a trait object of this name, such as `(dyn a::B + Send)`, can have it.
    pub fn serves(&self, object: &str) -> bool {
        let wanted = object.trim_start_matches('(').trim_start_matches("dyn ");
        let wanted_path = wanted.split(['<', ' ', ')']).next().unwrap_or_default();
        // The object's name goes on with associated types and other bounds.
        let is_named = self.name.as_ref().is_some_and(|name| {
            let rest = wanted.strip_prefix(name.strip_suffix('>').unwrap_or(name));
            rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(['<', '>', ',', ' ']))
        });
        // A vtable starts with that of its first supertrait, and so serves for it.
        let wanted_path = match wanted_path.starts_with("core::ops::function::") {
            true => "core::ops::function::FnOnce",
            false => wanted_path,
        };
        let is_method = |&(_, function): &(u64, Value)| {
            let path = names::path(&function.name());
            let rest = path.split_once(&format!(" as {wanted_path}"));
            rest.is_some_and(|(_, rest)| rest.starts_with(['<', '>']))
        };
        let is_other_instance = self.name.as_ref().is_some_and(|name| {
            name.starts_with("core::ops::function::") || name.split('<').next() == Some(wanted_path)
        });
        is_named || (!is_other_instance && self.functions.iter().any(is_method))
    }

    fn read(module: &Module<'c>, global: Value<'c>) -> Option<Self> {
        let is_constant = global.is_read_only() && !global.name().is_empty();
        let contents = global.initialiser().filter(|_| is_constant)?;
        let described = global.debug_type();
        let name = described.map(spelling::name);
        let name = name.map(|name| Some(name.strip_suffix(">::{vtable_type}")?.to_owned()));
        if contents.kind() != Kind::Aggregate && name.is_none() || name == Some(None) {
            return None;
        }
        let image = module.image_of(contents);
        let (size, align) = (image.number(SIZE, 8)?, image.number(SIZE + 8, 8)?);
        let is_slot = |&(offset, _): &(u64, Value)| offset == 0 || offset >= METHODS;
        let has_numbers = image.bytes[METHODS as usize..]
            .iter()
            .any(|&byte| byte != 0);
        if !align.is_power_of_two() || size % align != 0 || has_numbers {
            return None;
        }
        let is_variable = |slot: &(u64, Value)| slot.1.kind() == Kind::Variable;
        let slots = image.addresses.iter().copied();
        let (supertraits, functions): (Vec<_>, Vec<_>) = slots.partition(is_variable);
        let is_vtable = image
            .addresses
            .iter()
            .all(|slot| is_slot(slot) && slot.1.is_global())
            && supertraits.iter().all(|slot| slot.0 != 0)
            && (name.is_some() || functions.iter().any(|slot| slot.0 != 0));
        is_vtable.then(|| Vtable {
            global,
            ty: described.and_then(DebugType::vtable_holder),
            is_guessed: false,
            name: name
                .flatten()
                .and_then(|name| Some(name.rsplit_once(" as ")?.1.into())),
            size,
            align,
            bytes: image.bytes.len() as u64,
            functions,
            supertraits,
        })
    }
}

impl<'c> Program<'c> {
    /// The vtables whose values can be told.
    pub fn vtables(&self) -> Result<&[Vtable<'c>], Error> {
        if let Some(vtables) = self.vtables.get() {
            return Ok(vtables);
        }
        let mut vtables = Vec::new();
        for module in self.modules_with_types()? {
            let variables = module.variables().into_iter();
            vtables.extend(variables.filter_map(|global| Vtable::read(module, global)));
        }
        // The vtables that rustc makes for constants and for supertraits have no debug info.
        for index in 0..vtables.len() {
            let own = &vtables[index];
            if own.name.is_none() && own.size != 0 {
                let holds_it =
                    |one: &&Vtable| one.supertraits.iter().any(|slot| slot.1 == own.global);
                let inherited = vtables.iter().filter(holds_it).find_map(|one| one.ty);
                let ty = inherited.map_or_else(|| self.receiver(own), |ty| Ok(Some(ty)))?;
                (vtables[index].ty, vtables[index].is_guessed) = (ty, inherited.is_none());
            }
        }
        vtables.retain(|vtable| vtable.ty.is_some() || vtable.size == 0);
        Ok(self.vtables.get_or_init(|| vtables))
    }

    /// What a vtable's first method takes a reference to, if that has the vtable's size.
    fn receiver(&self, vtable: &Vtable<'c>) -> Result<Option<DebugType<'c>>, Error> {
        let Some(method) = vtable.functions.iter().find(|slot| slot.0 != 0) else {
            return Ok(None);
        };
        let method = self.definition(method.1)?;
        let receiver = method.and_then(|method| method.debug_signature().get(1).copied().flatten());
        let ty = receiver.and_then(DebugType::base);
        Ok(ty.filter(|ty| ty.size() == vtable.size))
    }

    /// The functions that a crate with debug info makes a pointer of, other than for a vtable or for formatting.
    pub fn functions_taken(&self) -> Result<&[Value<'c>], Error> {
        if let Some(functions) = self.functions_taken.get() {
            return Ok(functions);
        }
        let mut taken = Vec::new();
        for module in self.modules_with_types()? {
            let functions = module.functions();
            functions.iter().for_each(|&one| module.materialise(one));
            let is_plain = |variable: Value<'c>| Vtable::read(module, variable).is_none();
            let mut operands = Vec::new();
            for instruction in module.instructions() {
                operands.extend(match instruction.callee() {
                    Some(_) => instruction.arguments(),
                    None => instruction.operands(),
                });
            }
            let variables = module.variables().into_iter().filter(|&one| is_plain(one));
            operands.extend(variables.filter_map(Value::initialiser));
            while let Some(operand) = operands.pop() {
                match operand.kind() {
                    Kind::Aggregate => operands.extend(operand.operands()),
                    Kind::Function | Kind::Alias => taken.push(operand),
                    _ => {}
                }
            }
        }
        let mut seen = std::collections::HashSet::new();
        taken.retain(|&function| {
            let name = function.name();
            seen.insert(function)
                && !names::path(&name).contains(" as core::fmt::")
                && !names::is_from(&name, &["outrigger", "outrigger_abi"])
        });
        Ok(self.functions_taken.get_or_init(|| taken))
    }

    /// The table of substitutes is left out, since only the compiler follows its pointers.
    fn modules_with_types(&self) -> Result<Vec<&Module<'c>>, Error> {
        let table = super::last_segment(names::SUPPORT_TABLE);
        let units = self.units.iter();
        let units = units.filter(|unit| unit.has_types && !unit.mentions(table));
        units.map(|unit| unit.module(self.context)).collect()
    }

    /// A symbol by which another object can take the address of a global, once it has been [exposed](Self::expose).
    pub fn symbol_of(&self, global: Value<'c>) -> String {
        let name = global.name();
        if global.linkage() != Linkage::Internal {
            return name;
        }
        // Other modules have their own globals of that name.
        let unit = self.unit_of(global);
        let symbol = format!("outrigger.{:016x}.{name}", unit.hash());
        let index = self.units.iter().position(|one| std::ptr::eq(one, unit));
        let place = (index.expect("it is the program's"), name);
        self.renamed.borrow_mut().insert(symbol.clone(), place);
        symbol
    }
}
