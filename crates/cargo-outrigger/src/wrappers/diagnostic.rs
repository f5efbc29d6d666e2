//! Errors in rustc's style, and their way from the linker wrapper to cargo.

use std::fs;
use std::ops::Range;
use std::path::Path;

use annotate_snippets::{AnnotationKind, Level, Origin, Renderer, Snippet};
use outrigger_compiler::{Position, Refusal};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// The variable that names the file in which the rustc wrapper expects diagnostics.
pub const MAILBOX: &str = "OUTRIGGER_INTERNAL_DIAGNOSTICS";
/// Of a longer chain of calls, only the ends are shown.
const MOST_STEPS: usize = 8;

#[derive(Default, Serialize, Deserialize)]
pub struct Diagnostic {
    is_warning: bool,
    message: String,
    /// Places with their labels, the main one first.
    labels: Vec<(Position, String)>,
    notes: Vec<String>,
    help: Option<String>,
}

/// Hands diagnostics to the rustc wrapper. Under rustdoc there is none, and they are printed.
pub fn send(diagnostics: &[Diagnostic], workspace: &Path) {
    let json = serde_json::to_vec(diagnostics).unwrap_or_default();
    if std::env::var_os(MAILBOX).is_none_or(|mailbox| fs::write(mailbox, json).is_err()) {
        diagnostics.iter().for_each(|diagnostic| {
            eprintln!("{}", diagnostic.render(&Renderer::plain(), workspace))
        });
    }
}

/// What was sent, if anything.
pub fn collect(mailbox: &Path) -> Option<Vec<Diagnostic>> {
    serde_json::from_slice(&fs::read(mailbox).ok()?).ok()
}

impl Diagnostic {
    pub fn plain(message: String) -> Self {
        Diagnostic {
            message,
            ..Default::default()
        }
    }

    pub fn warning(message: String) -> Self {
        Diagnostic {
            is_warning: true,
            ..Self::plain(message)
        }
    }

    pub fn with_help(self, help: &str) -> Self {
        Diagnostic {
            help: Some(help.into()),
            ..self
        }
    }

    pub fn is_error(&self) -> bool {
        !self.is_warning
    }

    /// A loop that a GPU may be unable to finish.
    pub fn obstacle(site: &Position, refusal: &Refusal, is_strict: bool) -> Self {
        let mut diagnostic = Self::refusal(
            site,
            refusal,
            "a GPU cannot finish this loop if an item gets there",
        );
        diagnostic.is_warning = !is_strict;
        diagnostic.notes.push(match is_strict {
            true => "this is an error because of `strict = true` in Cargo.toml's `metadata.outrigger`".into(),
            false => "it then runs on `cpu` after `Device::open()`, and is an `Err` on a GPU that was named".into(),
        });
        diagnostic
    }

    fn refusal(site: &Position, refusal: &Refusal, label: &str) -> Self {
        let mut labels = vec![(site.clone(), label.into())];
        if let Some(step) = refusal.chain.iter().rfind(|step| step.place.is_own()) {
            labels.push((
                step.place.clone(),
                format!("it happens here, in `{}`", step.function),
            ));
        }
        let mut steps: Vec<_> = refusal
            .chain
            .iter()
            .map(|step| format!("\n`{}` at {}", step.function, step.place))
            .collect();
        if steps.len() > MOST_STEPS {
            steps.splice(
                MOST_STEPS / 2..steps.len() - MOST_STEPS / 2,
                ["\n...".into()],
            );
        }
        let notes = (steps.len() > 1)
            .then(|| format!("the calls that lead there:{}", steps.concat()))
            .into_iter()
            .collect();
        Diagnostic {
            is_warning: false,
            message: format!("this loop {}", refusal.cause),
            labels,
            notes,
            help: Some(refusal.help.clone()),
        }
    }

    /// A refusal of an exported function.
    pub fn export_refusal(name: &str, site: &Position, refusal: &Refusal) -> Self {
        let mut diagnostic = Self::refusal(site, refusal, "this cannot be exported");
        diagnostic.message = format!("the kernel `{name}` {}", refusal.cause);
        diagnostic
    }

    /// The diagnostic as `rustc --error-format=json` would give it.
    pub fn to_rustc_json(&self, renderer: &Renderer, workspace: &Path) -> Value {
        let spans = self.labels.iter().enumerate().filter_map(|(index, (place, label))| {
            let (text, bytes) = locate(place, workspace)?;
            let column = place.column.max(1) as usize;
            Some(json!({
                "file_name": place.file, "byte_start": bytes.start, "byte_end": bytes.end,
                "line_start": place.line, "line_end": place.line,
                "column_start": column, "column_end": column + text[bytes].chars().count(),
                "is_primary": index == 0, "label": label, "text": [],
                "suggested_replacement": null, "suggestion_applicability": null, "expansion": null,
            }))
        });
        let children = self
            .notes
            .iter()
            .map(|note| ("note", note))
            .chain(self.help.iter().map(|help| ("help", help)));
        let children = children.map(|(level, message)| json!({ "message": message, "code": null, "level": level, "spans": [], "children": [], "rendered": null }));
        let level = if self.is_warning { "warning" } else { "error" };
        json!({
            "$message_type": "diagnostic", "message": self.message, "code": null, "level": level,
            "spans": spans.collect::<Vec<_>>(), "children": children.collect::<Vec<_>>(),
            "rendered": self.render(renderer, workspace) + "\n\n",
        })
    }

    fn render(&self, renderer: &Renderer, workspace: &Path) -> String {
        let level = if self.is_warning {
            Level::WARNING
        } else {
            Level::ERROR
        };
        let mut group = annotate_snippets::Group::with_title(level.primary_title(&self.message));
        for (index, (place, label)) in self.labels.iter().enumerate() {
            let (path, kind) = (
                place.file.to_string_lossy(),
                if index == 0 {
                    AnnotationKind::Primary
                } else {
                    AnnotationKind::Context
                },
            );
            group = match locate(place, workspace) {
                Some((text, bytes)) => group.element(
                    Snippet::source(text)
                        .path(path)
                        .annotation(kind.span(bytes).label(label)),
                ),
                None => group.element(
                    Origin::path(path)
                        .line(place.line as usize)
                        .char_column(place.column as usize),
                ),
            };
        }
        let notes = self.notes.iter().map(|note| Level::NOTE.message(note));
        renderer.render(&[
            group.elements(notes.chain(self.help.iter().map(|help| Level::HELP.message(help))))
        ])
    }
}

/// A place's file, and the bytes of the word that starts there.
fn locate(place: &Position, workspace: &Path) -> Option<(String, Range<usize>)> {
    let text = fs::read_to_string(workspace.join(&place.file)).ok()?;
    let line_start: usize = text
        .split_inclusive('\n')
        .take((place.line as usize).checked_sub(1)?)
        .map(str::len)
        .sum();
    let start = line_start
        + text[line_start..]
            .char_indices()
            .nth((place.column as usize).saturating_sub(1))?
            .0;
    let length = text[start..]
        .find(|c: char| !c.is_alphanumeric() && c != '_')
        .unwrap_or(0);
    let end = text.ceil_char_boundary(start + length.max(1));
    Some((text, start..end))
}
