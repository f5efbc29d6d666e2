//! Compilers' errors and warnings, with their places.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Diagnostic {
    /// At first as the compiler wrote it, and then as the page may ask for it.
    pub file: Option<String>,
    pub line: u32,
    /// From 1, or 0 for the whole line.
    pub column: u32,
    pub is_error: bool,
    pub message: String,
    /// All that the compiler said of it.
    pub rendered: String,
}

/// Reads `file:line:column: error: text`, as clang and GCC write, and nvcc's `file(line): error: text`.
pub fn parse_text(output: &str) -> Vec<Diagnostic> {
    let mut found = Vec::new();
    // Each target of an offloading compiler repeats the same complaints.
    for diagnostic in output.lines().filter_map(parse_line) {
        if !found.contains(&diagnostic) {
            found.push(diagnostic);
        }
    }
    found
}

fn parse_line(text: &str) -> Option<Diagnostic> {
    let levels = [
        ": error",
        ": fatal error",
        ": catastrophic error",
        ": warning",
    ];
    let (at, level) = levels
        .iter()
        .filter_map(|level| Some((text.find(level)?, level)))
        .min()?;
    let (place, rest) = (&text[..at], &text[at + level.len()..]);
    let numbered = |place: &'_ str| {
        place.rsplit_once([':', '(']).and_then(|(file, number)| {
            Some((file.to_owned(), number.trim_end_matches(')').parse().ok()?))
        })
    };
    let (file, last) = numbered(place)?;
    let (file, line, column) =
        numbered(&file).map_or((file, last, 0), |(file, line)| (file, line, last));
    Some(Diagnostic {
        file: Some(std::path::absolute(file).ok()?.display().to_string()),
        line,
        column,
        is_error: level.ends_with("error"),
        message: rest.split_once(": ")?.1.to_owned(),
        rendered: text.to_owned(),
    })
}

/// A diagnostic in rustc's JSON.
#[derive(Deserialize)]
pub struct Rustc {
    level: String,
    message: String,
    rendered: Option<String>,
    #[serde(default)]
    spans: Vec<Span>,
}

#[derive(Deserialize)]
struct Span {
    file_name: String,
    line_start: u32,
    column_start: u32,
    is_primary: bool,
    label: Option<String>,
    expansion: Option<Box<Expansion>>,
}

#[derive(Deserialize)]
struct Expansion {
    span: Span,
}

impl Rustc {
    /// rustc's paths count from the `workspace`.
    pub fn into_diagnostic(self, workspace: &std::path::Path) -> Option<Diagnostic> {
        let primary = self.spans.iter().find(|span| span.is_primary);
        // An error inside a macro is shown where the macro is used.
        let place =
            std::iter::successors(primary, |span| Some(&span.expansion.as_ref()?.span)).last();
        let label = primary
            .and_then(|span| span.label.as_ref())
            .map(|label| format!(": {label}"))
            .unwrap_or_default();
        (self.level == "warning" || self.level.starts_with("error")).then(|| Diagnostic {
            file: place.map(|span| workspace.join(&span.file_name).display().to_string()),
            line: place.map_or(0, |span| span.line_start),
            column: place.map_or(0, |span| span.column_start),
            is_error: self.level != "warning",
            message: format!("{}{label}", self.message),
            rendered: self
                .rendered
                .as_ref()
                .unwrap_or(&self.message)
                .trim_end()
                .to_owned(),
        })
    }
}

#[cfg(all(test, unix))]
mod tests {
    #[test]
    fn reads_clang_and_nvcc() {
        let output = "/a b/k.hip:3:7: error: no: way\n/a b/k.hip:3:7: error: no: way\n\
            /k (1).cu(12): warning #177-D: unused\nclang: error: no input\n1 error generated.";
        let found = super::parse_text(output);
        let found: Vec<_> = found
            .iter()
            .map(|it| {
                (
                    it.file.as_deref().unwrap(),
                    it.line,
                    it.column,
                    it.is_error,
                    &*it.message,
                )
            })
            .collect();
        assert_eq!(
            found,
            [
                ("/a b/k.hip", 3, 7, true, "no: way"),
                ("/k (1).cu", 12, 0, false, "unused")
            ]
        );
    }
}
