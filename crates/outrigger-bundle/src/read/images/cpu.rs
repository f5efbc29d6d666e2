//! Object files and libraries for a CPU that serves as a device. Their kernels are their global functions.

use object::{Architecture, Object, ObjectSymbol, SymbolKind};

use super::Contents;
use crate::error::{Error, Result};
use crate::names::Names;
use crate::read::Kernel;

/// How clang's names for OpenMP target regions start.
pub(super) const OPENMP_ENTRY: &str = "__omp_offloading_";

pub(super) fn read(kind: &'static str, data: &[u8]) -> Result<Contents> {
    let damaged = |error| Error::new(0, format_args!("the object file is damaged: {error}"));
    let file = object::File::parse(data).map_err(damaged)?;
    let symbols = if file.symbols().next().is_some() {
        file.symbols()
    } else {
        file.dynamic_symbols()
    };
    let names = Names::within(data);
    let mut kernels = Vec::new();
    for symbol in symbols.filter(|symbol| {
        symbol.kind() == SymbolKind::Text && symbol.is_global() && symbol.is_definition()
    }) {
        let name = names.count(symbol.name_bytes().map_err(damaged)?)?;
        // `_ZGV` marks the vector variant of another function.
        if !name.starts_with(b"_ZGV") && !matches!(name, b"_init" | b"_fini") {
            kernels.push(Kernel::named(name));
        }
    }
    // OpenMP also exports the functions that its regions call.
    if kernels
        .iter()
        .any(|kernel| kernel.name.starts_with(OPENMP_ENTRY))
    {
        kernels.retain(|kernel| kernel.name.starts_with(OPENMP_ENTRY));
    }
    Ok(Contents::new(kind, arch(&file), kernels))
}

pub(in crate::read) fn arch(file: &object::File) -> Option<String> {
    match file.architecture() {
        Architecture::Unknown => None,
        known => Some(format!("{known:?}").to_lowercase()),
    }
}
