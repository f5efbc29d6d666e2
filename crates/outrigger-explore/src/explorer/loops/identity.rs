//! Knows a loop again after an edit.
//!
//! Its line, its closure's number and its kernel's name all change when a loop is added above it, so it goes by its text.

use std::collections::{HashMap, HashSet, VecDeque};
use std::hash::{DefaultHasher, Hash, Hasher};

use super::{Details, Loop};

/// The share of their words that two texts must have in common to be versions of one loop.
const LEAST_SHARE: f32 = 0.5;
/// A call is followed for this many bytes.
const LONGEST_CALL: usize = 1 << 16;

/// The hashes of a loop's words, sorted.
#[derive(Default, PartialEq, Eq, Hash)]
pub struct Likeness(Vec<u64>);

impl Likeness {
    /// The details tell apart the loops that one call makes.
    pub fn of(text: &str, details: Option<&Details>) -> Self {
        let words = text.split(|letter: char| !letter.is_alphanumeric() && letter != '_');
        let signs = text.chars().filter(|&letter| "+-*/%^<>!".contains(letter));
        let mut hashes = Vec::from_iter(
            words
                .filter(|word| !word.is_empty())
                .map(hash)
                .chain(signs.map(hash)),
        );
        if let Some(details) = details {
            let types = Vec::from_iter(details.captures.iter().map(|capture| &capture.r#type));
            hashes.push(hash((&details.form, types)));
        }
        hashes.sort_unstable();
        Self(hashes)
    }

    fn share(&self, other: &Self) -> f32 {
        let (mut rest, mut common) = (other.0.iter().peekable(), 0);
        for word in &self.0 {
            while rest.next_if(|&next| next < word).is_some() {}
            common += usize::from(rest.next_if_eq(&word).is_some());
        }
        (2 * common) as f32 / (self.0.len() + other.0.len()).max(1) as f32
    }
}

fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// Gives each loop the id of its earlier version. A new one's comes from its text, so that links outlast a restart.
pub fn assign(loops: &mut [Loop], earlier: &[Loop]) {
    let [new, old] =
        [&*loops, earlier].map(|all| Vec::from_iter(all.iter().map(|one| &one.likeness)));
    let versions = earlier_versions(&new, &old);
    let mut taken: HashSet<_> = earlier.iter().map(|one| one.id.clone()).collect();
    for (entry, version) in loops.iter_mut().zip(versions) {
        let mut fresh =
            (0u64..).map(|twin| format!("{:08x}", hash((&entry.likeness, twin)) as u32));
        let id = version.map(|index| earlier[index].id.clone());
        entry.id = id
            .or_else(|| fresh.find(|id| taken.insert(id.clone())))
            .unwrap_or_default();
    }
}

/// Pairs off equal texts in their order, and then the most alike of the rest.
fn earlier_versions(new: &[&Likeness], old: &[&Likeness]) -> Vec<Option<usize>> {
    let mut unpaired = HashMap::<_, VecDeque<_>>::new();
    for (index, likeness) in old.iter().enumerate() {
        unpaired.entry(likeness).or_default().push_back(index);
    }
    let mut versions = Vec::from_iter(
        new.iter()
            .map(|likeness| unpaired.get_mut(likeness)?.pop_front()),
    );
    let mut left: HashSet<_> = unpaired.into_values().flatten().collect();
    let mut pairs = Vec::new();
    for index in (0..new.len()).filter(|&index| versions[index].is_none()) {
        let shares = left
            .iter()
            .map(|&other| (new[index].share(old[other]), index, other));
        pairs.extend(shares.filter(|pair| pair.0 >= LEAST_SHARE));
    }
    pairs.sort_by(|a, b| b.0.total_cmp(&a.0).then((a.1, a.2).cmp(&(b.1, b.2))));
    for (_, index, other) in pairs {
        if versions[index].is_none() && left.remove(&other) {
            versions[index] = Some(other);
        }
    }
    versions
}

/// A call of Rust's, from the start of its line to its closing parenthesis. Lines and columns count from 1.
pub fn call_at(source: &str, line: u32, column: u32) -> &str {
    let Some(before) = (line as usize).checked_sub(1) else {
        return "";
    };
    let text = &source[source
        .split_inclusive('\n')
        .take(before)
        .map(str::len)
        .sum()..];
    let mut letters = text.char_indices().skip(column.saturating_sub(1) as usize);
    let mut depth = 0;
    while let Some((at, letter)) = letters.next().filter(|next| next.0 < LONGEST_CALL) {
        let rest = &text[at + letter.len_utf8()..];
        match letter {
            '(' => depth += 1,
            ')' if depth <= 1 => return &text[..=at],
            ')' => depth -= 1,
            '/' if rest.starts_with('/') => _ = letters.find(|next| next.1 == '\n'),
            '\'' if rest.chars().nth(1) == Some('\'') => _ = letters.nth(1),
            '\\' => _ = letters.next(),
            '"' => {
                let mut is_escaped = false;
                letters.find(|next| {
                    let ends = next.1 == '"' && !is_escaped;
                    is_escaped = next.1 == '\\' && !is_escaped;
                    ends
                });
            }
            _ => {}
        }
    }
    text.lines().next().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_call_ends_at_its_own_parenthesis() {
        let call = "é.map(a, |i| { // )\n    f(')', \"\\\")\", '\"')\n})";
        assert_eq!(call_at(&format!("x;\n{call}?;\ng()"), 2, 3), call);
        assert_eq!(call_at("map(a,\nb", 1, 1), "map(a,");
        assert_eq!([call_at("a", 0, 0), call_at("a", 9, 9)], ["", ""]);
    }

    #[test]
    fn loops_are_known_again_when_others_come_and_go() {
        let versions = |old: &[&str], new: &[&str]| {
            let [new, old] = [new, old]
                .map(|texts| Vec::from_iter(texts.iter().map(|text| Likeness::of(text, None))));
            earlier_versions(&Vec::from_iter(&new), &Vec::from_iter(&old))
        };
        let [scale, divide, count] = [
            "dev.for_each(&mut out, |i, o| *o = input[i] * factor)",
            "dev.for_each(&mut out, |i, o| *o = input[i] / factor)",
            "dev.map(0..n, |n| n.count_ones())",
        ];
        assert_eq!(versions(&[scale], &[divide, scale]), [None, Some(0)]);
        assert_eq!(versions(&[scale], &[count, divide]), [None, Some(0)]);
        assert_eq!(versions(&[scale, divide], &[divide]), [Some(1)]);
        assert_eq!(
            versions(&[scale, scale], &[scale, count, scale]),
            [Some(0), None, Some(1)]
        );
    }
}
