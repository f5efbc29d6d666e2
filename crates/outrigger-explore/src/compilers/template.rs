//! Words with `{placeholders}`. As in Rust's format strings, a doubled brace stands for one.

use std::ffi::OsString;

use anyhow::Result;

/// Replaces each placeholder with what `value` gives for its name. Values are not searched again.
pub fn fill(template: &str, mut value: impl FnMut(&str) -> Result<OsString>) -> Result<OsString> {
    let mut filled = OsString::new();
    let mut rest = template;
    while let Some(at) = rest.find(['{', '}']) {
        filled.push(&rest[..at]);
        let (brace, after) = rest[at..].split_at(1);
        let name = after
            .split_once('}')
            .filter(|(name, _)| brace == "{" && is_name(name));
        if let Some((name, after)) = name {
            filled.push(value(name)?);
            rest = after;
        } else {
            filled.push(brace);
            rest = after.strip_prefix(brace).unwrap_or(after);
        }
    }
    filled.push(rest);
    Ok(filled)
}

/// Whether a template has a placeholder of that name.
pub fn uses(template: &str, placeholder: &str) -> bool {
    let mut is_used = false;
    let _infallible = fill(template, |name| {
        is_used |= name == placeholder;
        Ok(OsString::new())
    });
    is_used
}

/// Whether a word can be neither a flag nor a path.
pub fn is_name(word: &str) -> bool {
    word.starts_with(|first: char| first.is_ascii_alphanumeric())
        && word
            .chars()
            .all(|letter| letter.is_ascii_alphanumeric() || "_-.+".contains(letter))
}

#[cfg(test)]
mod tests {
    #[test]
    fn fills_names_and_keeps_other_braces() {
        let fill =
            |template| super::fill(template, |name| Ok(format!("<{{{name}}}>").into())).unwrap();
        assert_eq!(fill("-a={x},{y}"), "-a=<{x}>,<{y}>");
        assert_eq!(fill("{{x}} { a } {} é}"), "{x} { a } {} é}");
    }
}
