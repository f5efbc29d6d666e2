//! Annotates LLVM IR's text form, by following each `!dbg` through the metadata at its end.

use std::collections::HashMap;

use super::{
    Builder, Class, Extent, Listing, MAX_FRAMES, NOWHERE, Origin, Syntax, leading_number, quoted,
};

pub fn annotate(text: &str, extent: &Extent) -> Listing {
    let nodes = text
        .lines()
        .filter_map(|line| Some((leading_number(line.strip_prefix('!')?)?, line)))
        .collect();
    let mut metadata = Metadata {
        nodes,
        origins: HashMap::new(),
    };
    let mut out = Builder::new(Syntax::Llvm, extent);
    let symbols: Vec<_> = text
        .lines()
        .filter(|line| line.starts_with("define "))
        .map(function_name)
        .collect();
    out.learn_symbols(symbols.iter().map(String::as_str));
    let mut in_function = false;
    for line in text.lines() {
        let code = line.trim();
        if line.starts_with("define ") {
            in_function = true;
            out.begin_function(&function_name(line));
        }
        let class = classify(line, in_function);
        let node = code
            .rsplit_once("!dbg !")
            .and_then(|(_, node)| leading_number(node));
        let origin = node
            .filter(|_| in_function && class != Class::Debug)
            .map_or(NOWHERE, |node| metadata.origin(node, &mut out));
        out.push(class, line, origin);
        if line.starts_with('}') {
            in_function = false;
            out.end_function();
        }
    }
    out.finish()
}

fn classify(line: &str, in_function: bool) -> Class {
    let code = line.trim();
    if code.is_empty() {
        Class::Blank
    } else if code.starts_with(';') {
        Class::Comment
    } else if code.starts_with('!') || code.starts_with("#dbg_") || code.contains(" @llvm.dbg.") {
        Class::Debug
    } else if !in_function {
        Class::Directive
    } else if line.starts_with(char::is_whitespace) {
        Class::Instruction
    } else {
        Class::Label
    }
}

fn function_name(header: &str) -> String {
    let rest = header.split_once(" @").map_or("", |(_, rest)| rest);
    match quoted(rest, 16).filter(|_| rest.starts_with('"')) {
        Some((name, _)) => name,
        None => rest.split('(').next().unwrap_or_default().to_owned(),
    }
}

struct Metadata<'t> {
    nodes: HashMap<u32, &'t str>,
    origins: HashMap<u32, Origin>,
}

impl<'t> Metadata<'t> {
    fn origin(&mut self, location: u32, out: &mut Builder) -> Origin {
        if let Some(&origin) = self.origins.get(&location) {
            return origin;
        }
        let mut frames = Vec::new();
        for node in self.chain(self.nodes.get(&location).copied(), "inlinedAt: !") {
            let file = self
                .chain(Some(node), "scope: !")
                .find_map(|scope| self.follow(scope, "file: !"));
            let string = |key| Some(quoted(field(file?, key)?, 16)?.0);
            if let (Some(name), Some(line)) = (
                string("filename: "),
                field(node, "line: ").and_then(leading_number),
            ) {
                frames.push((
                    out.file(&string("directory: ").unwrap_or_default(), &name),
                    line,
                ));
            }
        }
        *self.origins.entry(location).or_insert(out.origin(&frames))
    }

    fn follow(&self, node: &str, key: &str) -> Option<&'t str> {
        self.nodes.get(&leading_number(field(node, key)?)?).copied()
    }

    fn chain(&self, first: Option<&'t str>, key: &str) -> impl Iterator<Item = &'t str> {
        std::iter::successors(first, move |node| self.follow(node, key)).take(MAX_FRAMES)
    }
}

/// What follows `key`. A node's strings may hold anything, but not a bare quote, so they are stepped over.
fn field<'t>(node: &'t str, key: &str) -> Option<&'t str> {
    let mut at = 0;
    for (index, part) in node.split('"').enumerate() {
        if let Some(found) = part.find(key).filter(|_| index % 2 == 0) {
            return Some(&node[at + found + key.len()..]);
        }
        at += part.len() + 1;
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn follows_inlining_and_survives_cycles() {
        let text = r#"define void @"a b"() !dbg !1 {
  ret void, !dbg !4
  unreachable, !dbg !7
}
define void @other() {
}
!0 = !DIFile(filename: "\C3\A9.rs", directory: "/src")
!1 = distinct !DISubprogram(name: "line: 9", scope: !0, file: !0, line: 3)
!2 = !DILocation(line: 5, column: 1, scope: !1)
!4 = !DILocation(line: 8, scope: !5, inlinedAt: !2)
!5 = distinct !DILexicalBlock(scope: !1, file: !6, line: 7)
!6 = !DIFile(filename: "/std/x.rs", directory: "/src")
!7 = !DILocation(line: 1, scope: !7, inlinedAt: !7)
"#;
        let listing = annotate(
            text,
            &Extent {
                only: Some("a b".into()),
                max_lines: 100,
            },
        );
        let expected = [
            r#"l /src/é.rs:3 | define void @"a b"() !dbg !1 {"#,
            "i /std/x.rs:8 /src/é.rs:5 | ret void, !dbg !4",
            "i | unreachable, !dbg !7",
            "l | }",
        ];
        assert_eq!(listing.sketch(), expected);
    }
}
