//! The table of functions that stand in for the host's.

use std::collections::HashMap;

use outrigger_llvm::{Opcode, TypeKind, Value};

use crate::analysis::constant::Constant;
use crate::program::Program;
use crate::{Error, names};

/// The `outrigger` crate's [`Substitute`](outrigger_abi::Substitute)s, by name.
#[derive(Default)]
pub struct Support<'c>(HashMap<String, Value<'c>>);

impl<'c> Support<'c> {
    pub fn find(program: &Program<'c>) -> Result<Self, Error> {
        const SLICE: u64 = 16;
        const ENTRY: u64 = size_of::<outrigger_abi::Substitute>() as u64;
        let root = program.search("OUTRIGGER_SUPPORT")?.ok_or(Error::Version)?;
        let read = || {
            let (groups, count) = Constant::at(program.module_of(root), root)?.slice(0)?;
            let mut table = HashMap::new();
            for group in 0..count {
                let (entries, count) = groups.slice(group * SLICE)?;
                for entry in (0..count).map(|index| index * ENTRY) {
                    table.insert(entries.text(entry)?, entries.address(entry + SLICE)?);
                }
            }
            Some(Support(table))
        };
        read().ok_or(Error::Version)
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

    fn get(&self, name: &str) -> Option<(&str, Value<'c>)> {
        self.0
            .get_key_value(name)
            .map(|(name, &function)| (name.as_str(), function))
    }
}
