//! The parameters that PTX declares for its kernels. Whether the rest of it is sound is for the driver to say.

use outrigger_abi::signature::{Class, Declared, Slot};

use super::image::Kernels;

pub fn read(image: &[u8]) -> Result<Kernels, String> {
    // The driver stops at a NUL too.
    let text = String::from_utf8_lossy(image.split(|&byte| byte == 0).next().unwrap_or_default());
    let (mut tokens, mut kernels) = (tokens(&text).peekable(), Vec::new());
    if tokens.next() != Some(".version") {
        return Err(
            "it is neither PTX, a cubin nor a fatbin; pass a file's contents, not its path".into(),
        );
    }
    while tokens.any(|token| token == ".entry") {
        let name = tokens.next().unwrap_or_default();
        let list: Vec<&str> = match tokens.next_if_eq(&"(") {
            Some(_) => tokens.by_ref().take_while(|&token| token != ")").collect(),
            None => Vec::new(),
        };
        let declarations = list
            .split(|&token| token == ",")
            .filter(|words| !words.is_empty());
        let parameters = declarations.enumerate().map(|(index, words)| {
            parameter(words).ok_or_else(|| {
                format!("parameter {index} of `{name}` is not declared as a number or an array")
            })
        });
        kernels.push((name.into(), parameters.collect::<Result<_, _>>()?));
    }
    Ok(kernels)
}

fn parameter(mut words: &[&str]) -> Option<Declared> {
    let (mut align, mut element, mut is_pointer) = (1, None, false);
    let (name, extents) = loop {
        words = match *words {
            [
                ".param" | ".global" | ".shared" | ".const" | ".local",
                ref rest @ ..,
            ] => rest,
            [".ptr", ref rest @ ..] => {
                is_pointer = true;
                rest
            }
            // After `.ptr` it is that of the items pointed to.
            [".align", bytes, ref rest @ ..] => {
                align = if is_pointer {
                    align
                } else {
                    number(bytes).filter(|bytes| bytes.is_power_of_two())?
                };
                rest
            }
            [ty, ref rest @ ..] if ty.starts_with('.') => {
                element = Some(element_type(ty)?);
                rest
            }
            _ => break words.split_first()?,
        };
    };
    let (class, bytes) = element?;
    let size = extents
        .chunks(3)
        .try_fold(bytes, |size, extent| match *extent {
            ["[", count, "]"] => size.checked_mul(number(count)?),
            _ => None,
        })?;
    let class = match class {
        _ if !extents.is_empty() => Class::Bytes,
        _ if is_pointer => Class::Pointer,
        class => class,
    };
    Some(Declared::Typed {
        name: (*name).into(),
        slot: Slot {
            class,
            size,
            align: align.max(bytes),
        },
    })
}

fn element_type(name: &str) -> Option<(Class, u64)> {
    let (kind, bits) = name.split_at(name.find(|c: char| c.is_ascii_digit())?);
    let bytes = number(bits).filter(|bits| matches!(bits, 8 | 16 | 32 | 64 | 128))? / 8;
    match kind {
        ".u" | ".s" => Some((Class::Integer, bytes)),
        ".f" if bytes > 2 => Some((Class::Float, bytes)),
        ".b" | ".f" => Some((Class::Bytes, bytes)),
        _ => None,
    }
}

fn number(text: &str) -> Option<u64> {
    let text = text.trim_end_matches('U');
    match text.as_bytes() {
        [b'0', b'x' | b'X', ..] => u64::from_str_radix(&text[2..], 16).ok(),
        [b'0', ..] => u64::from_str_radix(text, 8).ok(),
        _ => text.parse().ok(),
    }
}

/// Words, directives and single marks, without comments and strings.
fn tokens(mut rest: &str) -> impl Iterator<Item = &str> {
    let is_word = |c: char| c.is_ascii_alphanumeric() || matches!(c, '_' | '$' | '%');
    std::iter::from_fn(move || {
        loop {
            rest = rest.trim_start();
            let skipped = [("//", "\n"), ("/*", "*/"), ("\"", "\"")]
                .into_iter()
                .find(|pair| rest.starts_with(pair.0));
            let Some((open, close)) = skipped else { break };
            rest = rest[open.len()..].split_once(close)?.1;
        }
        let first = rest.chars().next()?;
        let after = &rest[first.len_utf8()..];
        let after = if first == '.' || is_word(first) {
            after.trim_start_matches(is_word)
        } else {
            after
        };
        let token = &rest[..rest.len() - after.len()];
        rest = after;
        Some(token)
    })
}
