//! Finds what the program's crates state of their raw pointers.

use std::mem::offset_of;

use outrigger_abi::extent::Declaration;
use outrigger_llvm::{DebugType, Value};

use super::Program;
use crate::analysis::constant::Constant;
use crate::ir::names;
use crate::report::Error;

/// One use of `outrigger::extent!`.
pub struct FoundExtent<'c> {
    pub ty: DebugType<'c>,
    pub pointer: String,
    pub axes: Vec<[String; 2]>,
}

impl<'c> Program<'c> {
    pub fn find_extents(&self) -> Result<Vec<FoundExtent<'c>>, Error> {
        let declarations = self.marked(names::EXTENT_MARK)?.into_iter();
        let read = |variable| self.read_extent(variable).ok_or(Error::Version);
        declarations.map(read).collect()
    }

    fn read_extent(&self, variable: Value<'c>) -> Option<FoundExtent<'c>> {
        const TEXT: u64 = size_of::<&str>() as u64;
        let fields = Constant::at(self.module_of(variable), variable)?;
        let (texts, count) = fields.slice(offset_of!(Declaration<()>, axes) as u64)?;
        let axis = |index: u64| {
            Some([
                texts.text(2 * index * TEXT)?,
                texts.text((2 * index + 1) * TEXT)?,
            ])
        };
        Some(FoundExtent {
            ty: *variable.debug_type()?.type_parameters().first()?,
            pointer: fields.text(offset_of!(Declaration<()>, pointer) as u64)?,
            axes: (0..count).map(axis).collect::<Option<_>>()?,
        })
    }
}
