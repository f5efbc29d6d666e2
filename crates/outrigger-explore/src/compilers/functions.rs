//! Finds the wanted functions of an ELF image, so that a tool need not work through the others.

use anyhow::Result;
use object::{Object, ObjectSymbol, SymbolKind};

use crate::code::Code;
use crate::reader::worker;

/// The placeholder for their indices in the symbol table.
pub const PLACEHOLDER: &str = "functions";
/// A longer list saves little, and may not fit in a command.
const MOST: usize = 1000;

/// The indices of the functions whose symbol or demangled name contains a text, or `None` to take all.
pub fn matching(code: &Code, text: &str) -> Result<Option<Vec<usize>>> {
    let Ok(file @ object::File::Elf64(_)) = object::File::parse(&*code.bytes) else {
        return Ok(None);
    };
    let functions = file
        .symbols()
        .filter(|symbol| symbol.kind() == SymbolKind::Text && symbol.is_definition());
    let functions = Vec::from_iter(
        functions.filter_map(|symbol| Some((symbol.index().0, symbol.name().ok()?))),
    );
    let names = worker::demangle(
        functions
            .iter()
            .map(|function| function.1.to_owned())
            .collect(),
    )?;
    let wanted = functions.iter().filter(|(_, symbol)| {
        symbol.contains(text) || names.get(*symbol).is_some_and(|name| name.contains(text))
    });
    let indices = Vec::from_iter(wanted.map(|function| function.0));
    Ok((indices.len() <= MOST).then_some(indices))
}
