//! Finds the functions that a program exports as kernels.

use std::mem::offset_of;

use outrigger_abi::export::Export;
use outrigger_llvm::{DebugType, Value};

use super::Program;
use crate::analysis::constant::Constant;
use crate::ir::names;
use crate::report::{Error, Position};

/// What an [`Export`] says.
pub struct FoundExport<'c> {
    pub name: String,
    pub parameters: Vec<String>,
    /// The tuple of the parameters.
    pub arguments: DebugType<'c>,
    pub entry: Value<'c>,
    pub site: Position,
}

impl<'c> Program<'c> {
    /// The exports, in the order of their sites.
    pub fn find_exports(&self) -> Result<Vec<FoundExport<'c>>, Error> {
        let mut found = Vec::new();
        for export in self.marked(names::EXPORT_MARK)? {
            let mut one = self.read_export(export).ok_or(Error::Version)?;
            one.entry = self.definition(one.entry)?.ok_or(Error::Version)?;
            found.push(one);
        }
        found.sort_by_cached_key(|one| (one.site.clone(), one.name.clone()));
        Ok(found)
    }

    fn read_export(&self, export: Value<'c>) -> Option<FoundExport<'c>> {
        macro_rules! at {
            ($field:ident) => {
                offset_of!(Export<()>, $field) as u64
            };
        }
        let fields = Constant::at(self.module_of(export), export)?;
        fields
            .number(at!(version), 4)
            .filter(|&version| version == u64::from(outrigger_abi::VERSION))?;
        let names = fields.text(at!(names))?;
        let mut names = names
            .split_whitespace()
            .map(|name| name.trim_start_matches("r#").to_owned());
        Some(FoundExport {
            name: names.next()?,
            parameters: names.collect(),
            arguments: *export.debug_type()?.type_parameters().first()?,
            entry: fields.address(at!(entry))?,
            site: Position {
                file: fields.text(at!(file))?.into(),
                line: fields.number(at!(position), 4)? as u32,
                column: fields.number(at!(position) + 4, 4)? as u32,
            },
        })
    }
}
