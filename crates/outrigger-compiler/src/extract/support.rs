//! The table of functions that stand in for the host's.

use std::cell::OnceCell;
use std::collections::HashMap;

use outrigger_device::Substitute;
use outrigger_llvm::{Linkage, Opcode, TypeKind, Value};

use super::Importer;
use crate::analysis::constant::Constant;
use crate::ir::names;
use crate::program::Program;
use crate::report::Error;

/// The [`Substitute`]s of some tables, by name.
#[derive(Default)]
pub struct Support<'c> {
    functions: HashMap<String, Value<'c>>,
    library: OnceCell<Vec<u8>>,
}

impl<'c> Support<'c> {
    /// What loops use.
    pub fn find(program: &Program<'c>) -> Result<Self, Error> {
        Self::read(program, &[names::SUPPORT_TABLE, names::STD_TABLE])
    }

    pub fn read(program: &Program<'c>, tables: &[&str]) -> Result<Self, Error> {
        const SLICE: u64 = 16;
        const ENTRY: u64 = size_of::<Substitute>() as u64;
        let mut support = Support::default();
        for table in tables {
            let root = program.search(table)?.ok_or(Error::Version)?;
            let mut read = || {
                let (groups, count) = Constant::at(program.module_of(root), root)?.slice(0)?;
                for group in 0..count {
                    let (entries, count) = groups.slice(group * SLICE)?;
                    for entry in (0..count).map(|index| index * ENTRY) {
                        support
                            .functions
                            .insert(entries.text(entry)?, entries.address(entry + SLICE)?);
                    }
                }
                Some(())
            };
            read().ok_or(Error::Version)?;
        }
        Ok(support)
    }

    /// A module that defines [`names::LIBRARY`].
    pub fn library(&self, program: &Program<'c>) -> Result<Vec<u8>, Error> {
        if let Some(bitcode) = self.library.get() {
            return Ok(bitcode.clone());
        }
        let module = program.new_module("library")?;
        let mut importer = Importer::new(program, self, &module, false);
        for name in names::LIBRARY {
            let copy = importer.import(self.get(name).ok_or(Error::Version)?.1)?;
            copy.set_name(name);
            copy.set_linkage(Linkage::External);
        }
        importer.finish()?;
        module.strip_debug_info();
        Ok(self.library.get_or_init(|| module.to_bitcode()).clone())
    }

    /// The substitute for a function, with the name that it is listed under.
    pub fn for_function(&self, function: Value) -> Option<(&str, Value<'c>)> {
        let symbol = function.name();
        let plain = |suffix: &str, c_suffix: &str| {
            Some(format!(
                "{}{c_suffix}",
                symbol.strip_prefix("llvm.")?.strip_suffix(suffix)?
            ))
        };
        let name = plain(".f32", "f").or_else(|| plain(".f64", ""));
        name.and_then(|name| self.get(&name))
            .or_else(|| self.get(&names::path(&symbol)))
    }

    /// The substitute for a call that needs more than its [function's](Self::for_function). `log(base)` is a quotient of
    /// logarithms, in which the error of each may count twice.
    pub fn for_call(&self, call: Value) -> Option<(&str, Value<'c>)> {
        let name = match names::intrinsic(call)?.as_str() {
            "log.f32" => "outrigger.precise_logf",
            "log.f64" => "outrigger.precise_log",
            _ => return None,
        };
        // Unoptimised code passes the result through a local.
        let locals = call
            .users()
            .into_iter()
            .filter_map(Value::accessed_address)
            .filter(|address| address.is(Opcode::Alloca));
        let mut users = locals
            .flat_map(Value::users)
            .chain([call])
            .flat_map(Value::users);
        let is_divided = users.any(|user| user.is(Opcode::FDiv));
        self.get(name).filter(|_| is_divided)
    }

    /// The substitute for an instruction that some target has no exact code for.
    pub fn for_instruction(&self, instruction: Value) -> Option<(&str, Value<'c>)> {
        let (opcode, TypeKind::Float(bits)) = (instruction.opcode()?, instruction.ty().kind())
        else {
            return None;
        };
        let is_wide = || instruction.operand(0).ty().integer_bits() == Some(128);
        match (opcode, bits) {
            (Opcode::FRem, 32) => self.get("fmodf"),
            (Opcode::FRem, 64) => self.get("fmod"),
            (Opcode::UiToFp, _) if is_wide() => self.get(&format!("uitofp.f{bits}.i128")),
            (Opcode::SiToFp, _) if is_wide() => self.get(&format!("sitofp.f{bits}.i128")),
            _ => None,
        }
    }

    pub fn get(&self, name: &str) -> Option<(&str, Value<'c>)> {
        self.functions
            .get_key_value(name)
            .map(|(name, &function)| (name.as_str(), function))
    }
}
