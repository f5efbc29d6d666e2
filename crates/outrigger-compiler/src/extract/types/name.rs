//! The names that debug info gives types, as trees.

use std::fmt;

/// Deeper names come from generics that expand without end.
const DEEPEST: usize = 32;
const LONGEST: usize = 1 << 14;

pub const SLICE: &str = "[]";
pub const ARRAY: &str = "[;]";
pub const POINTERS: [&str; 4] = ["&mut ", "&", "*const ", "*mut "];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Name {
    /// A path, one of the constants here, or a tuple's brackets around a comma for each field. Any other type, and a
    /// constant, is all head.
    pub head: String,
    pub arguments: Vec<Name>,
}

impl Name {
    /// Gives `None` for a name that is too large to be worth it.
    pub fn parse(text: &str) -> Option<Name> {
        (text.len() <= LONGEST).then(|| Self::parse_within(text, DEEPEST))?
    }

    fn parse_within(text: &str, depth: usize) -> Option<Name> {
        let inside = |open, close| text.strip_prefix(open)?.strip_suffix(close);
        let pointer = |head: &&str| Some((head.to_string(), vec![text.strip_prefix(head)?]));
        let is_path = |head: &str| !head.contains([' ', '(']);
        let (head, arguments) = if let Some(parts) = POINTERS.iter().find_map(pointer) {
            parts
        } else if let Some(inner) = inside('[', ']') {
            let parts = split(inner, ';');
            (if parts.len() == 1 { SLICE } else { ARRAY }.into(), parts)
        } else if let Some(inner) = inside('(', ')').filter(|inner| !inner.starts_with("dyn ")) {
            let parts = split(inner, ',');
            (format!("({})", ",".repeat(parts.len())), parts)
        } else if let Some((head, inner)) = text.split_once('<').filter(|parts| is_path(parts.0)) {
            (head.into(), split(inner.strip_suffix('>')?, ','))
        } else {
            (text.into(), Vec::new())
        };
        let parse = |text| Self::parse_within(text, depth.checked_sub(1)?);
        let arguments = arguments.into_iter().map(parse).collect::<Option<_>>()?;
        Some(Name { head, arguments })
    }

    pub fn is_constant(&self) -> bool {
        let is_literal = |first: char| first.is_ascii_digit() || "-'{".contains(first);
        self.head.starts_with(is_literal) || ["true", "false"].contains(&self.head.as_str())
    }

    /// Whether it or any part of it has this head.
    pub fn mentions(&self, head: &str) -> bool {
        self.head == head || self.arguments.iter().any(|part| part.mentions(head))
    }
}

/// The parts between the separators that lie outside all brackets.
fn split(text: &str, separator: char) -> Vec<&str> {
    let (mut depth, mut previous) = (0, ' ');
    let parts = text.split(|character| {
        match character {
            '<' | '(' | '[' => depth += 1,
            '>' if previous == '-' => {}
            '>' | ')' | ']' => depth -= 1,
            _ => {}
        }
        previous = character;
        depth == 0 && character == separator
    });
    let parts = parts.map(str::trim);
    parts.filter(|part| !part.is_empty()).collect()
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let parts = Vec::from_iter(self.arguments.iter().map(Name::to_string));
        match self.head.as_str() {
            head if parts.is_empty() => f.write_str(head),
            SLICE | ARRAY => write!(f, "[{}]", parts.join("; ")),
            head if POINTERS.contains(&head) => write!(f, "{head}{}", parts[0]),
            head if head.starts_with('(') => write!(f, "({})", parts.join(", ")),
            head => write!(f, "{head}<{}>", parts.join(", ")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_splits_at_its_own_commas() {
        let text =
            "a::B<(u8, [&mut str; 3]), fn(u8, c::D<u8, u8>) -> u8, &(dyn e::F + g::H), (), 7>";
        let name = Name::parse(text).unwrap();
        let heads = Vec::from_iter(name.arguments.iter().map(|part| part.head.as_str()));
        let function = "fn(u8, c::D<u8, u8>) -> u8";
        assert_eq!(heads, ["(,,)", function, "&", "()", "7"]);
        assert_eq!(name.to_string(), text);
        assert_eq!(Name::parse(&format!("{}u8", "&".repeat(40))), None);
    }
}
