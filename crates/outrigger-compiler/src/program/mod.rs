//! The bitcode of a whole program, read only as far as it is needed.

mod code;
mod exports;
mod extents;
mod funclets;
mod imports;
mod loops;
pub mod spelling;
mod unit;

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::{BTreeMap, HashMap};

use object::read::archive::ArchiveFile;
use outrigger_llvm::{Context, DebugType, Kind, Linkage, Machine, Module, On, Output, Value};

pub use self::code::Vtable;
pub use self::exports::FoundExport;
pub use self::loops::Found;
use self::unit::Unit;
use crate::ir::names::{self, Origin};
use crate::options::Options;
use crate::platform::{Platform, System};
use crate::report::Error;

/// The toolchain's crates that have functions which the compiler knows by name.
const TOOLCHAIN: [&str; 4] = ["core", "alloc", "std", "std_detect"];

/// A rewritten module.
pub struct Replacement {
    /// The input that it comes from.
    pub input: usize,
    /// Whether that input is an archive. The module then goes before it, so that the linker never takes the member.
    pub from_archive: bool,
    /// Its new bitcode, or machine code for a linker that could not read that.
    pub object: Vec<u8>,
}

pub struct Program<'c> {
    context: &'c Context,
    platform: Platform,
    units: Vec<Unit<'c>>,
    /// The unit of each symbol that an archive defines.
    archived: HashMap<&'c [u8], usize>,
    /// The id of each of [`TOOLCHAIN`].
    toolchain: HashMap<&'c str, &'c str>,
    /// The loose units that have each symbol, once there have been enough [searches](Self::loose_with).
    loose: OnceCell<HashMap<String, Vec<usize>>>,
    searches: Cell<usize>,
    /// What [`lookup`](Self::lookup) has found, since each loop asks again.
    found: RefCell<HashMap<String, Option<Value<'c>>>>,
    /// What the archives' machine code takes [from DLLs](imports).
    imports: Vec<&'c str>,
    has_cpu_flags: OnceCell<bool>,
    vtables: OnceCell<Vec<Vtable<'c>>>,
    functions_taken: OnceCell<Vec<Value<'c>>>,
    /// The unit and the own name of each global that has been given [another symbol](Self::symbol_of).
    renamed: RefCell<HashMap<String, (usize, String)>>,
}

impl<'c> Program<'c> {
    pub fn open(
        context: &'c Context,
        inputs: &[&'c [u8]],
        platform: Platform,
    ) -> Result<Self, Error> {
        let mut program = Program {
            context,
            platform,
            units: Vec::new(),
            archived: HashMap::new(),
            toolchain: HashMap::new(),
            loose: OnceCell::new(),
            searches: Cell::new(0),
            found: RefCell::default(),
            imports: Vec::new(),
            has_cpu_flags: OnceCell::new(),
            vtables: OnceCell::new(),
            functions_taken: OnceCell::new(),
            renamed: RefCell::default(),
        };
        for (input, &bytes) in inputs.iter().enumerate() {
            if bytes.starts_with(&object::archive::MAGIC) {
                program
                    .add_archive(input, bytes)
                    .map_err(|error| Error::Input(input, error.to_string()))?;
            } else {
                program
                    .units
                    .extend(Unit::new(input, false, bytes, platform.system));
            }
        }
        Ok(program)
    }

    fn add_archive(&mut self, input: usize, bytes: &'c [u8]) -> object::Result<()> {
        let archive = ArchiveFile::parse(bytes)?;
        let (mut members, system) = (HashMap::new(), self.platform.system);
        for symbol in archive.symbols()?.into_iter().flatten() {
            let symbol = symbol?;
            let unit = match members.get(&symbol.offset().0) {
                Some(&known) => known,
                None => self.add_member(input, archive.member(symbol.offset())?.data(bytes)?),
            };
            members.insert(symbol.offset().0, unit);
            if let Some((unit, name)) = unit.zip(symbol.name().strip_prefix(system.symbol_prefix()))
            {
                self.archived.entry(name).or_insert(unit);
                if self.units[unit].precompiled
                    && let Some(origin) = str::from_utf8(name).ok().and_then(Origin::of)
                    && TOOLCHAIN.contains(&origin.name)
                {
                    self.toolchain.insert(origin.name, origin.id);
                }
            }
        }
        Ok(())
    }

    /// Gives its unit, if it has bitcode.
    fn add_member(&mut self, input: usize, file: &'c [u8]) -> Option<usize> {
        let system = self.platform.system;
        if system.is_windows() {
            self.imports.extend(imports::used_by(file));
        }
        self.units.push(Unit::new(input, true, file, system)?);
        Some(self.units.len() - 1)
    }

    pub fn context(&self) -> &'c Context {
        self.context
    }

    pub fn platform(&self) -> Platform {
        self.platform
    }

    /// An empty module for code that is copied out of the program.
    pub fn new_module(&self, name: &str) -> Result<Module<'c>, Error> {
        let module = self.context.module(name);
        match self.platform.portable_triple() {
            Some(triple) => Machine::new(triple, "", "")?.adopt(&module),
            None => module.copy_target(self.example_module()?),
        }
        Ok(module)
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

    /// Whether the crate that is being linked was compiled for another processor than `std` was.
    pub fn has_cpu_flags(&self) -> Result<bool, Error> {
        if let Some(&known) = self.has_cpu_flags.get() {
            return Ok(known);
        }
        let unit = self.units.iter().find(|unit| !unit.archived);
        let Some((unit, baseline)) = unit.zip(self.search(names::BASELINE)?) else {
            return Ok(false);
        };
        let processor = |function: Value<'c>| {
            let mut attributes = function.attributes(On::Function);
            attributes.retain(|one| one.is("target-features") || one.is("target-cpu"));
            attributes
        };
        let mut functions = unit.module(self.context)?.functions();
        functions.retain(|function| !function.is_declaration());
        let differs = |&function: &Value<'c>| processor(function) != processor(baseline);
        let has_flags = !functions.is_empty() && functions.iter().all(differs);
        Ok(*self.has_cpu_flags.get_or_init(|| has_flags))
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
            let module = self.module_of(global);
            module.materialise(global);
            if self.platform.system == System::Msvc {
                funclets::to_landing_pads(module, global);
            }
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

    /// The units of the crate that is being linked which may define or use a symbol.
    fn loose_with(&self, symbol: &str) -> Result<Vec<&Unit<'c>>, Error> {
        /// To read a module's globals takes about as long as so many searches of its names.
        const WORTH_AN_INDEX: usize = 200;
        let loose = self.units.iter().enumerate().filter(|one| !one.1.archived);
        if self.searches.replace(self.searches.get() + 1) == WORTH_AN_INDEX {
            let mut index = HashMap::<_, Vec<_>>::new();
            for (number, unit) in loose.clone() {
                let module = unit.module(self.context)?;
                for global in [module.functions(), module.variables(), module.aliases()].concat() {
                    index.entry(global.name()).or_default().push(number);
                }
            }
            self.loose.get_or_init(|| index);
        }
        Ok(match self.loose.get() {
            Some(index) => {
                let numbers = index.get(symbol).into_iter().flatten();
                numbers.map(|&number| &self.units[number]).collect()
            }
            None => Vec::from_iter(loose.map(|one| one.1).filter(|unit| unit.mentions(symbol))),
        })
    }

    fn look_in_units(&self, symbol: &str) -> Result<Option<Value<'c>>, Error> {
        let loose = self.loose_with(symbol)?;
        let archived = self.archived.get(symbol.as_bytes());
        let archived = archived.map(|&unit| &self.units[unit]);
        // The toolchain's copies of C's functions are weak, and yield to the program's own.
        let (first, last) = match symbol.starts_with("_R") {
            true => (archived, None),
            false => (None, archived),
        };
        for unit in first.into_iter().chain(loose).chain(last) {
            let global = unit.module(self.context)?.global(symbol);
            if let Some(global) = global
                .filter(|global| !global.is_declaration() && global.linkage() == Linkage::External)
            {
                return self.definition(global);
            }
        }
        Ok(None)
    }

    /// The definition of what has this path in a library.
    pub fn search(&self, path: &str) -> Result<Option<Value<'c>>, Error> {
        let finder = memchr::memmem::Finder::new(last_segment(path));
        let symbols = self.archived.keys();
        let symbol = symbols
            .filter(|symbol| finder.find(symbol).is_some())
            .map(|symbol| String::from_utf8_lossy(symbol))
            .filter(|symbol| names::path(symbol) == path)
            .min();
        symbol.map_or(Ok(None), |symbol| self.lookup(&symbol))
    }

    /// The variables that point at the static with this path.
    fn marked(&self, path: &str) -> Result<Vec<Value<'c>>, Error> {
        let (name, mut marked) = (last_segment(path), Vec::new());
        for unit in self.units.iter().filter(|unit| unit.mentions(name)) {
            let variables = unit.module(self.context)?.variables().into_iter();
            let marks = variables.filter(|one| {
                let symbol = one.name();
                symbol.contains(name) && names::path(&symbol) == path
            });
            let holders = marks.flat_map(Value::users).flat_map(Value::users);
            marked.extend(holders.filter(|holder| holder.kind() == Kind::Variable));
        }
        Ok(marked)
    }

    /// Whether a function is the user's or a dependency's, although its name could be taken for one of the toolchain's
    /// or of the C library's: it is in another crate called `core`, say, or it is `#[no_mangle]`.
    pub fn is_namesake(&self, function: Value<'c>) -> Result<bool, Error> {
        let symbol = function.name();
        if let Some(origin) = Origin::of(&symbol) {
            let real = self.toolchain.get(origin.name);
            return Ok(real.is_some_and(|&id| id != origin.id));
        }
        if symbol.starts_with("llvm.") || rustc_demangle::try_demangle(&symbol).is_ok() {
            return Ok(false);
        }
        let definition = self.definition(function)?;
        Ok(definition.is_some_and(|definition| !self.is_precompiled(definition)))
    }

    /// Whether a global is the toolchain's, or one of the crates' that no loop calls.
    pub fn is_precompiled(&self, global: Value<'c>) -> bool {
        self.unit_of(global).precompiled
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

    /// Rewrites the modules that keep any of these symbols to themselves, so that other objects can name them.
    pub fn expose(&self, symbols: &[String], options: &Options) -> Result<Vec<Replacement>, Error> {
        let (mut hidden, renamed) = (BTreeMap::<usize, Vec<_>>::new(), self.renamed.borrow());
        for symbol in symbols {
            if let Some((index, name)) = renamed.get(symbol) {
                hidden.entry(*index).or_default().push((name, symbol));
                continue;
            }
            for (index, unit) in self.units.iter().enumerate() {
                let global = unit.loaded().and_then(|module| module.global(symbol));
                if global.is_some_and(|global| global.linkage() == Linkage::Internal) {
                    hidden.entry(index).or_default().push((symbol, symbol));
                }
            }
        }
        let rewrite = |(index, symbols): (usize, Vec<(&String, &String)>)| {
            let (unit, context) = (&self.units[index], Context::new());
            let module = context.read_bitcode(unit.bitcode)?;
            for (name, symbol) in symbols {
                let global = module.global(name).expect("the unit has it");
                global.set_name(symbol);
                global.set_linkage(Linkage::External);
                global.hide();
            }
            let object = if options.lld_is_older {
                let machine = Machine::new(&module.triple(), "", "")?;
                module.run_passes("default<O2>", Some(&machine))?;
                machine.emit(module, Output::Object)?
            } else {
                module.to_bitcode()
            };
            Ok(Replacement {
                input: unit.input,
                from_archive: unit.archived,
                object,
            })
        };
        hidden.into_iter().map(rewrite).collect()
    }
}

fn last_segment(path: &str) -> &str {
    path.rsplit("::").next().unwrap_or(path)
}
