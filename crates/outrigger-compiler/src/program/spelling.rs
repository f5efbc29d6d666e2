//! The names of types and scopes in debug info, as Rust spells them.
//!
//! For MSVC's targets rustc spells them so that a debugger for C++ can parse them: `ref$<slice2$<u8> >` is `&[u8]`.

use outrigger_llvm::DebugType;

/// What is around the full path of an enum with fields, which then lies in no scope.
const ENUM: &str = "enum2$<";

/// A type's own name, with any generic arguments.
pub fn name(ty: DebugType) -> String {
    segments(&ty.name()).pop().unwrap_or_default()
}

/// The names of the modules and types around a type, the outermost first.
pub fn namespaces(ty: DebugType) -> Vec<String> {
    let scopes = ty.namespaces().into_iter().chain([ty.name()]);
    let mut all = Vec::from_iter(scopes.flat_map(|scope| segments(&scope)));
    all.pop();
    all
}

/// Whether it is an enum with fields, described as a union of its variants and its tag.
pub fn is_enum_as_union(ty: DebugType) -> bool {
    ty.tag() == outrigger_llvm::Tag::Union && ty.name().starts_with(ENUM)
}

/// A text that is sure to be in MSVC's spelling of a name that starts so.
pub fn part_in_msvc(start: &str) -> &str {
    match start.find(|one: char| !one.is_alphanumeric() && one != '_') {
        Some(end) if end != 0 && start[end..].starts_with('<') => &start[..=end],
        Some(_) => "",
        None => start,
    }
}

/// What a name adds to a path.
fn segments(text: &str) -> Vec<String> {
    // None of these is in a name of Rust's.
    let is_msvc = text.contains('$')
        || text.contains("> >")
        || text.contains(" (*)(")
        || text.split(',').skip(1).any(|rest| !rest.starts_with(' '));
    if !is_msvc {
        return vec![text.into()];
    }
    let mut rest = text;
    let name = ty(&mut rest);
    if !rest.is_empty() {
        return vec![text.into()];
    }
    let head = name.find('<').unwrap_or(name.len());
    match name[..head]
        .rfind("::")
        .filter(|_| text.starts_with(ENUM) && text.ends_with('>'))
    {
        Some(end) => (name[..end].split("::").chain([&name[end + 2..]]))
            .map(String::from)
            .collect(),
        None => vec![name],
    }
}

/// Takes one type or constant off the start of a text.
fn ty(rest: &mut &str) -> String {
    let mut name = path(rest);
    while eat(rest, " (*)(") {
        let parameters = list(rest, ")").join(", ");
        name = match name.as_str() {
            "void" => format!("fn({parameters})"),
            result => format!("fn({parameters}) -> {result}"),
        };
    }
    name
}

fn path(rest: &mut &str) -> String {
    let end = rest.find(['<', '>', ',', ' ', ')']).unwrap_or(rest.len());
    let head;
    (head, *rest) = rest.split_at(end);
    if !eat(rest, "<") {
        return plain(head);
    }
    let arguments = list(rest, ">");
    let name = match (head, &arguments[..]) {
        ("enum2$", [only]) => only.clone(),
        ("ref$", [to]) => format!("&{to}"),
        ("ref_mut$", [to]) => format!("&mut {to}"),
        ("ptr_const$", [to]) => format!("*const {to}"),
        ("ptr_mut$", [to]) => format!("*mut {to}"),
        ("slice2$", [item]) => format!("[{item}]"),
        ("array$", [item, length]) => format!("[{item}; {length}]"),
        ("tuple$", fields) => format!("({})", fields.join(", ")),
        ("dyn$", [only]) => format!("dyn {only}"),
        ("dyn$", bounds) => format!("(dyn {})", bounds.join(" + ")),
        ("assoc$", [name, ty]) => format!("{name}={ty}"),
        ("impl$", [ty, of]) => format!("<{ty} as {of}>"),
        _ => format!("{}<{}>", plain(head), arguments.join(", ")),
    };
    match eat(rest, "::") {
        true => format!("{name}::{}", path(rest)),
        false => name,
    }
}

fn list(rest: &mut &str, close: &str) -> Vec<String> {
    let mut items = Vec::new();
    loop {
        let before = rest.len();
        *rest = rest.trim_start_matches([' ', ',']);
        if eat(rest, close) {
            return items;
        }
        items.push(ty(rest));
        if rest.len() == before {
            return items;
        }
    }
}

/// A path without arguments.
fn plain(path: &str) -> String {
    let segments = path
        .split("::")
        .map(|segment| match segment.split_once('$') {
            None => segment.into(),
            Some(("str", "")) => "str".into(),
            Some(("never", "")) => "!".into(),
            Some((kind, "")) => format!("{{{kind}}}"),
            Some((kind, number)) => format!("{{{kind}#{number}}}"),
        });
    Vec::from_iter(segments).join("::")
}

fn eat(rest: &mut &str, start: &str) -> bool {
    rest.strip_prefix(start)
        .map(|after| *rest = after)
        .is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn msvcs_names_become_rusts_and_rusts_stay() {
        for (msvc, rust) in [
            ("ref$<slice2$<ref_mut$<str$> > >", "&[&mut str]"),
            (
                "Vec<tuple$<u8,tuple$<> >,a::Global>",
                "Vec<(u8, ()), a::Global>",
            ),
            (
                "ptr_const$<array$<enum2$<a::B<never$> >,3>>",
                "*const [a::B<!>; 3]",
            ),
            (
                "closure_env$0<a::impl$1::f::closure_env$2>",
                "{closure_env#0}<a::{impl#1}::f::{closure_env#2}>",
            ),
            (
                "dyn$<a::Fn<tuple$<u8>,assoc$<Output,f32> >,a::Send>",
                "(dyn a::Fn<(u8), Output=f32> + a::Send)",
            ),
            ("void (*)(u8) (*)(ref$<u8>,i8)", "fn(&u8, i8) -> fn(u8)"),
            ("enum2$<a::B<u8> > (*)()", "fn() -> a::B<u8>"),
            (
                "impl$<a::B<u8>, a::C>::vtable_type$",
                "<a::B<u8> as a::C>::{vtable_type}",
            ),
        ] {
            assert_eq!(segments(msvc), [rust]);
            assert_eq!(segments(rust), [rust]);
        }
        assert_eq!(
            segments("enum2$<a::impl$0::B<c::D<u8> > >"),
            ["a", "{impl#0}", "B<c::D<u8>>"]
        );
        assert_eq!(segments("a$<)"), ["a$<)"]);
    }
}
