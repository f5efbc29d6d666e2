//! Readable names for Rust and C++ symbols.

use std::fmt::{self, Write};

/// Substitutions let a short symbol stand for an enormous name. Beyond this length the symbol is the better name.
const MAX_LEN: usize = 1 << 16;

/// The source-level name of `symbol`, if it is mangled.
pub fn demangle(symbol: &str) -> Option<String> {
    let mut name = Bounded(String::new());
    if let Ok(rust) = rustc_demangle::try_demangle(symbol) {
        write!(name, "{rust:#}").ok()?;
        return Some(name.0);
    }
    // Without this check, a C function called `f` would read as the type `float`.
    if !symbol.starts_with("_Z") {
        return None;
    }
    let parsed = cpp_demangle::Symbol::new(symbol.as_bytes()).ok()?;
    parsed
        .structured_demangle(&mut name, &cpp_demangle::DemangleOptions::default())
        .ok()?;
    // SYCL names a kernel after a type.
    Some(
        name.0
            .strip_prefix("typeinfo name for ")
            .map(str::to_owned)
            .unwrap_or(name.0),
    )
}

struct Bounded(String);

impl Write for Bounded {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        if self.0.len() + text.len() > MAX_LEN {
            return Err(fmt::Error);
        }
        self.0.write_str(text)
    }
}
