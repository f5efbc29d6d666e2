//! Source lines from a `.debug_line` that no unit refers to, as from clang's `-gline-directives-only`. It tells no inlining.

use addr2line::gimli::{AttributeValue, DebugLineOffset, Dwarf, Section};
use anyhow::Result;

use super::dwarf::Bytes;
use crate::listing::{Builder, NOWHERE, Origin};

/// Its rows by address. Each lasts until the next.
pub struct LineTable<'s>(Vec<(u64, Option<SourceLine<'s>>)>);

struct SourceLine<'s> {
    folder: &'s str,
    file: &'s str,
    line: u32,
}

impl<'s> LineTable<'s> {
    pub fn read(dwarf: &Dwarf<Bytes<'s>>, address_size: u8) -> Result<Self> {
        let text = |value: AttributeValue<Bytes<'s>>| {
            let bytes = match value {
                AttributeValue::DebugLineStrRef(at) => dwarf.debug_line_str.get_str(at).ok()?,
                other => other.string_value(&dwarf.debug_str)?,
            };
            std::str::from_utf8(bytes.slice()).ok()
        };
        let (mut table, mut offset) = (Vec::new(), 0);
        while offset < dwarf.debug_line.reader().len() {
            let program =
                dwarf
                    .debug_line
                    .program(DebugLineOffset(offset), address_size, None, None)?;
            let header = program.header();
            offset += usize::from(header.format().initial_length_size()) + header.unit_length();
            let mut rows = program.rows();
            while let Some((header, row)) = rows.next_row()? {
                let place = || {
                    let file = row.file(header).filter(|_| !row.end_sequence())?;
                    Some(SourceLine {
                        folder: file.directory(header).and_then(text).unwrap_or_default(),
                        file: text(file.path_name())?,
                        line: row.line()?.get().try_into().ok()?,
                    })
                };
                table.push((row.address(), place()));
            }
        }
        // One sequence may end where another starts.
        table.sort_by_key(|(address, place)| (*address, place.is_some()));
        Ok(Self(table))
    }

    pub fn origin(&self, address: u64, out: &mut Builder) -> Origin {
        let before = &self.0[..self.0.partition_point(|(start, _)| *start <= address)];
        let Some((_, Some(place))) = before.last() else {
            return NOWHERE;
        };
        let frame = (out.file(place.folder, place.file), place.line);
        out.origin(&[frame])
    }
}
