//! Source text as a tree, whose parts know what could take their place.

use std::collections::BTreeMap;

use super::types::Integer;

#[derive(Clone)]
pub enum Code {
    Text(String),
    Node {
        /// Nodes and variables are numbered by one counter, in the order in which they are begun.
        number: usize,
        role: Role,
        parts: Vec<Code>,
    },
}

#[derive(Clone, PartialEq)]
pub enum Role {
    /// Nothing can take its place.
    Fixed,
    Number(Integer),
    Condition,
    Statement,
    /// It is left out unless a later part mentions this name.
    Declaration(String),
}

/// Simpler code for the node of some number.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Edit {
    Text(String),
    /// The node of this number, which lies inside it.
    Inner(usize),
}

pub type Edits = BTreeMap<usize, Edit>;

impl<T: Into<String>> From<T> for Code {
    fn from(text: T) -> Self {
        Code::Text(text.into())
    }
}

impl Code {
    pub fn join(parts: Vec<Code>) -> Self {
        Code::Node {
            number: 0,
            role: Role::Fixed,
            parts,
        }
    }

    pub fn text(&self, edits: &Edits) -> String {
        match self.edited(edits) {
            Code::Text(text) => text.clone(),
            Code::Node { number, parts, .. } => match edits.get(number) {
                Some(Edit::Text(text)) => text.clone(),
                _ => parts.iter().rev().fold(String::new(), |later, part| {
                    if part.is_needed_by(&later) {
                        part.text(edits) + &later
                    } else {
                        later
                    }
                }),
            },
        }
    }

    /// Each further edit that leaves a program which compiles, outer nodes first.
    pub fn simplifications(&self, edits: &Edits) -> Vec<(usize, Edit)> {
        let Code::Node {
            number,
            role,
            parts,
        } = self.edited(edits)
        else {
            return Vec::new();
        };
        if edits.contains_key(number) {
            return Vec::new();
        }
        let texts = match role {
            Role::Fixed | Role::Declaration(_) => vec![],
            Role::Number(ty) => vec![format!("1{ty}"), format!("(i as {ty})")],
            Role::Condition => vec!["true".into(), "false".into()],
            Role::Statement => vec![String::new()],
        };
        let mut own = Vec::from_iter(texts.into_iter().map(Edit::Text));
        if !own.is_empty() {
            for part in parts {
                part.find_substitutes(*number, role, edits, &mut own);
            }
        }
        let own = own.into_iter().map(|edit| (*number, edit));
        own.chain(parts.iter().flat_map(|part| part.simplifications(edits)))
            .collect()
    }

    /// Finds the outermost nodes of a role that use no variable or label which the node `outer` brings into scope.
    fn find_substitutes(&self, outer: usize, wanted: &Role, edits: &Edits, found: &mut Vec<Edit>) {
        let Code::Node {
            number,
            role,
            parts,
        } = self
        else {
            return;
        };
        if role != wanted {
            for part in parts {
                part.find_substitutes(outer, wanted, edits, found);
            }
            return;
        }
        let text = self.text(edits);
        if !(outer..*number).any(|inner| mentions(&text, &format!("v{inner}"))) {
            found.push(Edit::Inner(*number));
        }
    }

    fn edited(&self, edits: &Edits) -> &Code {
        if let Code::Node { number, .. } = self
            && let Some(&Edit::Inner(inner)) = edits.get(number)
        {
            let inner = self.find(inner).expect("an edit names an inner node");
            return inner.edited(edits);
        }
        self
    }

    fn find(&self, wanted: usize) -> Option<&Code> {
        match self {
            Code::Text(_) => None,
            Code::Node { number, .. } if *number == wanted => Some(self),
            Code::Node { parts, .. } => parts.iter().find_map(|part| part.find(wanted)),
        }
    }

    fn is_needed_by(&self, later: &str) -> bool {
        match self {
            Code::Node {
                role: Role::Declaration(name),
                ..
            } => mentions(later, name),
            _ => true,
        }
    }
}

/// Whether a name is a whole word of the text.
pub fn mentions(text: &str, name: &str) -> bool {
    let is_letter = |letter: char| letter.is_alphanumeric() || letter == '_';
    text.match_indices(name).any(|(at, _)| {
        !text[..at].ends_with(is_letter) && !text[at + name.len()..].starts_with(is_letter)
    })
}
