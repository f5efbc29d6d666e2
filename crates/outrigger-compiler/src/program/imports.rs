//! The statics that machine code for Windows expects to come from a DLL.
//!
//! Such code reaches another crate's static `X` through a pointer `__imp_X`, which that crate defines unless it is
//! bitcode. lld would add the pointer, but drop `X` as unused and so leave it pointing at the program's header
//! (LLVM's issue 220370).

use std::collections::BTreeSet;

use object::{Object, ObjectSymbol};

use super::Program;

const PREFIX: &str = "__imp_";

/// The names of the pointers that an object file uses.
pub fn used_by(file: &[u8]) -> Vec<&str> {
    let Ok(object) = object::File::parse(file) else {
        return Vec::new();
    };
    let undefined = object.symbols().filter(ObjectSymbol::is_undefined);
    let names = undefined.filter_map(|symbol| symbol.name().ok());
    names.filter(|name| name.starts_with(PREFIX)).collect()
}

impl<'c> Program<'c> {
    /// Each pointer that the link lacks, with its static.
    pub fn missing_imports(&self) -> Vec<(&'c str, &'c str)> {
        let has = |name: &str| self.archived.contains_key(name.as_bytes());
        let pairs = BTreeSet::from_iter(&self.imports).into_iter();
        let pairs = pairs.map(|&pointer| (pointer, &pointer[PREFIX.len()..]));
        Vec::from_iter(pairs.filter(|&(pointer, target)| has(target) && !has(pointer)))
    }
}
