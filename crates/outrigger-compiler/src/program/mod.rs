//! The bitcode of a whole program, read only as far as it is needed.

mod exports;
mod loops;
mod unit;

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};

use object::read::archive::ArchiveFile;
use outrigger_llvm::{Context, DebugType, Kind, Linkage, Module, Value};

pub use self::exports::FoundExport;
pub use self::loops::Found;
use self::unit::Unit;
use crate::Error;

/// A rewritten module.
pub struct Replacement {
    /// The input that it comes from.
    pub input: usize,
    /// Whether that input is an archive. The module then goes before it, so that the linker never takes the member.
    pub from_archive: bool,
    /// Its new bitcode.
    pub bitcode: Vec<u8>,
}

pub struct Program<'c> {
    context: &'c Context,
    units: Vec<Unit<'c>>,
    /// The unit of each symbol that an archive defines.
    archived: HashMap<&'c [u8], usize>,
    /// What [`lookup`](Self::lookup) has found. A search reads the names of all loose units, and each loop asks again.
    found: RefCell<HashMap<String, Option<Value<'c>>>>,
}

impl<'c> Program<'c> {
    pub fn open(context: &'c Context, inputs: &[&'c [u8]]) -> Result<Self, Error> {
        let mut program = Program {
            context,
            units: Vec::new(),
            archived: HashMap::new(),
            found: RefCell::default(),
        };
        for (input, &bytes) in inputs.iter().enumerate() {
            if bytes.starts_with(&object::archive::MAGIC) {
                program
                    .add_archive(input, bytes)
                    .map_err(|error| Error::Input(input, error.to_string()))?;
            } else {
                program.units.extend(Unit::new(input, false, bytes));
            }
        }
        Ok(program)
    }

    fn add_archive(&mut self, input: usize, bytes: &'c [u8]) -> object::Result<()> {
        let archive = ArchiveFile::parse(bytes)?;
        let mut members = HashMap::new();
        for symbol in archive.symbols()?.into_iter().flatten() {
            let symbol = symbol?;
            let unit = match members.get(&symbol.offset().0) {
                Some(&known) => known,
                None => Unit::new(input, true, archive.member(symbol.offset())?.data(bytes)?).map(
                    |unit| {
                        self.units.push(unit);
                        self.units.len() - 1
                    },
                ),
            };
            members.insert(symbol.offset().0, unit);
            if let Some(unit) = unit {
                self.archived.entry(symbol.name()).or_insert(unit);
            }
        }
        Ok(())
    }

    pub fn context(&self) -> &'c Context {
        self.context
    }

    /// A module of the program's own, for its triple and data layout.
    pub fn example_module(&self) -> Result<&Module<'c>, Error> {
        let unit = self
            .units
            .iter()
            .find(|unit| unit.loaded().is_some())
            .or(self.units.first());
        unit.ok_or_else(|| Error::internal("the link has no bitcode"))?
            .module(self.context)
    }

    /// All its modules.
    pub fn modules(&self) -> Result<Vec<&Module<'c>>, Error> {
        self.units
            .iter()
            .map(|unit| unit.module(self.context))
            .collect()
    }

    /// The definition of a global, with its body read and aliases followed, or `None` if it is not Rust's.
    pub fn definition(&self, global: Value<'c>) -> Result<Option<Value<'c>>, Error> {
        if global.kind() == Kind::Alias {
            return Some(global.aliasee())
                .filter(|target| target.is_global())
                .map_or(Ok(None), |target| self.definition(target));
        }
        let is_copy =
            global.kind() == Kind::Variable && global.linkage() == Linkage::AvailableElsewhere;
        if global.is_declaration() || is_copy {
            return self.lookup(&global.name());
        }
        if global.kind() == Kind::Function {
            self.module_of(global).materialise(global);
        }
        Ok(Some(global))
    }

    /// The definition of a symbol that other modules can see.
    pub fn lookup(&self, symbol: &str) -> Result<Option<Value<'c>>, Error> {
        if let Some(&known) = self.found.borrow().get(symbol) {
            return Ok(known);
        }
        let found = self.look_in_units(symbol)?;
        self.found.borrow_mut().insert(symbol.into(), found);
        Ok(found)
    }

    fn look_in_units(&self, symbol: &str) -> Result<Option<Value<'c>>, Error> {
        let loose = self
            .units
            .iter()
            .filter(|unit| !unit.archived && unit.mentions(symbol));
        for unit in self
            .archived
            .get(symbol.as_bytes())
            .map(|&unit| &self.units[unit])
            .into_iter()
            .chain(loose)
        {
            let global = unit.module(self.context)?.global(symbol);
            if let Some(global) = global
                .filter(|global| !global.is_declaration() && global.linkage() == Linkage::External)
            {
                return self.definition(global);
            }
        }
        Ok(None)
    }

    /// The definition of the symbol in an archive whose name contains an identifier.
    pub fn search(&self, identifier: &str) -> Result<Option<Value<'c>>, Error> {
        let finder = memchr::memmem::Finder::new(identifier);
        let symbol = self
            .archived
            .keys()
            .filter(|symbol| finder.find(symbol).is_some())
            .min();
        symbol.map_or(Ok(None), |symbol| {
            self.lookup(&String::from_utf8_lossy(symbol))
        })
    }

    pub fn unit_count(&self) -> usize {
        self.units.len()
    }

    /// All types that a unit describes, if its debug info has a text in it.
    pub fn types_if_mentioned(
        &self,
        unit: usize,
        text: &str,
    ) -> Result<Option<Vec<DebugType<'c>>>, Error> {
        let unit = &self.units[unit];
        if !unit.has_types || memchr::memmem::find(unit.bitcode, text.as_bytes()).is_none() {
            return Ok(None);
        }
        let module = unit.module(self.context)?;
        for function in module.functions() {
            module.materialise(function);
        }
        Ok(Some(module.debug_types()))
    }

    pub fn module_of(&self, global: Value<'c>) -> &Module<'c> {
        self.unit_of(global).loaded().expect("it owns a value")
    }

    fn unit_of(&self, global: Value<'c>) -> &Unit<'c> {
        let owns = |unit: &&Unit<'c>| unit.loaded().is_some_and(|module| module.owns(global));
        self.units
            .iter()
            .find(owns)
            .expect("the global is the program's")
    }

    /// Rewrites the modules that keep any of these statics to themselves, so that other objects can name them.
    pub fn expose(&self, statics: &[String]) -> Result<Vec<Replacement>, Error> {
        let mut hidden = BTreeMap::<usize, Vec<&str>>::new();
        for (index, module) in self
            .units
            .iter()
            .enumerate()
            .filter_map(|(index, unit)| Some((index, unit.loaded()?)))
        {
            for symbol in statics.iter().filter(|symbol| {
                module
                    .global(symbol)
                    .is_some_and(|global| global.linkage() == Linkage::Internal)
            }) {
                hidden.entry(index).or_default().push(symbol);
            }
        }
        let rewrite = |(index, symbols): (usize, Vec<&str>)| {
            let (unit, context) = (&self.units[index], Context::new());
            let module = context.read_bitcode(unit.bitcode)?;
            for global in symbols
                .into_iter()
                .filter_map(|symbol| module.global(symbol))
            {
                global.set_linkage(Linkage::External);
                global.hide();
            }
            Ok(Replacement {
                input: unit.input,
                from_archive: unit.archived,
                bitcode: module.to_bitcode(),
            })
        };
        hidden.into_iter().map(rewrite).collect()
    }
}
