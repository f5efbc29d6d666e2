//! Readable names for Rust and C++ symbols.

use std::collections::{HashMap, HashSet};
use std::fmt::{self, Write};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

/// Substitutions let a short symbol stand for an enormous name. Beyond this length the symbol is the better name.
const MAX_LEN: usize = 1 << 16;

/// C++'s grammar needs backtracking, and a crafted symbol takes the parser for ever. Real ones take microseconds.
const PATIENCE: Duration = Duration::from_secs(2);

/// The source-level names of those `symbols` that are mangled.
///
/// Pass many at once: they are shared out among threads, which are left behind if they get stuck. A process that lives
/// long should therefore call this in a child.
pub fn demangle<'a>(symbols: impl IntoIterator<Item = &'a str>) -> HashMap<&'a str, String> {
    let mangled: HashSet<_> = symbols
        .into_iter()
        .filter(|symbol| symbol.starts_with('_'))
        .collect();
    let mangled = Vec::from_iter(mangled);
    let work = Arc::new((
        mangled
            .iter()
            .map(|&symbol| symbol.to_owned())
            .collect::<Vec<_>>(),
        AtomicUsize::new(0),
    ));
    let (sender, results) = mpsc::channel();
    for _ in 0..std::thread::available_parallelism()
        .map_or(1, usize::from)
        .min(mangled.len())
    {
        let (work, sender) = (work.clone(), sender.clone());
        std::thread::spawn(move || {
            loop {
                let index = work.1.fetch_add(1, Ordering::Relaxed);
                let Some(symbol) = work.0.get(index) else {
                    break;
                };
                if sender.send((index, readable(symbol))).is_err() {
                    break;
                }
            }
        });
    }
    drop(sender);
    let bytes: usize = mangled.iter().map(|symbol| symbol.len()).sum();
    let deadline = Instant::now() + PATIENCE + Duration::from_micros(bytes as u64);
    let results = std::iter::from_fn(|| {
        results
            .recv_timeout(PATIENCE.min(deadline.saturating_duration_since(Instant::now())))
            .ok()
    });
    results
        .filter_map(|(index, name)| Some((mangled[index], name?)))
        .collect()
}

fn readable(symbol: &str) -> Option<String> {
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
