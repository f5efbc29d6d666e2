//! Refuses the combinations of modifiers in `illegal.txt`, so that PTX which a card would not load fails here too.

use std::collections::HashMap;
use std::sync::LazyLock;

use crate::ptx::syntax::Instruction;
use crate::ptx::types::Type;

type Rule = Vec<Vec<&'static str>>;

static RULES: LazyLock<HashMap<&str, Vec<Rule>>> = LazyLock::new(|| {
    let mut rules = HashMap::<_, Vec<_>>::new();
    for line in include_str!("illegal.txt")
        .lines()
        .filter(|line| !line.starts_with('#'))
    {
        let groups: Rule = line
            .split('|')
            .map(|group| group.split_whitespace().collect())
            .collect();
        for &opcode in &groups[0] {
            rules.entry(opcode).or_default().push(groups[1..].into());
        }
    }
    rules
});

/// What is wrong with an instruction's modifiers, if a rule applies.
pub fn complaint(instruction: &Instruction<'_>) -> Option<String> {
    let modifiers = &instruction.modifiers;
    let ty = |index| {
        modifiers
            .iter()
            .filter(|name| Type::named(name).is_some())
            .nth(index)
    };
    let has = |word: &&str| match word.split_once(':') {
        Some(("to", name)) => ty(0) == Some(&name),
        Some(("from", name)) => ty(1) == Some(&name),
        _ => modifiers.contains(word),
    };
    let applies = |rule: &&Rule| {
        rule.iter()
            .all(|group| group.iter().any(has) != (group[0] == "!"))
    };
    let rule = RULES.get(instruction.opcode)?.iter().find(applies)?;

    let spell = |word: &&str| match word.split_once(':') {
        Some(("to", name)) => format!("a .{name} result"),
        Some(("from", name)) => format!("a .{name} source"),
        _ => format!(".{word}"),
    };
    let present = Vec::from_iter(
        rule.iter()
            .filter_map(|group| group.iter().find(|word| has(word)))
            .map(spell),
    );
    Some(match rule.iter().find(|group| group[0] == "!") {
        Some(needed) => {
            let needed = Vec::from_iter(needed[1..].iter().map(spell));
            format!(
                "with {} needs {}",
                present.join(" and "),
                needed.join(" or ")
            )
        }
        None => format!("cannot have {}", present.join(" with ")),
    })
}
