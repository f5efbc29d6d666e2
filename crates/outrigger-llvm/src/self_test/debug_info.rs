//! Debug info, which is read by the positions of its operands.

use super::{Findings, global};
use crate::{Builder, Context, DebugType, Error, Frame, LineTable, Tag};

const SAMPLE: &str = include_str!("debug_info.ll");

pub fn reading(context: &Context, findings: &mut Findings) -> Result<(), Error> {
    let module = context.read_text(SAMPLE)?;
    let function = global(&module, "outer");
    let frames = function.instructions()[0].location().map(|at| at.frames());
    findings.same("an inlined place", frames, Some(expected_frames()));
    let generics = function.type_parameters().into_iter().map(describe);
    findings.same(
        "a function's generic argument",
        String::from_iter(generics),
        "Basic u8 1/1".into(),
    );
    let found = global(&module, "value").debug_type().map(describe);
    let expected = "Struct a::b::Outer 32/8 #outer <Basic u8 1/1> {\
        Member a::b::Outer::array 3/1 @8: Array 3/1 x3: Basic u8 1/1, \
        Member a::b::Outer::pointer 8/8: Pointer fn 8/8: Function 0/1, \
        Member a::b::Outer::plain 1/1 @11: Enumeration Plain 1/1 #plain [-2, 5], \
        Member a::b::Outer::union 1/1 @12: Union Union 1/1 #union {}, \
        Variants a::b::Outer:: 1/1 by Member a::b::Outer::tag 1/1 @13: Basic u8 1/1 {Member Seven 1/1 =7: Basic u8 1/1}}";
    findings.same("a variable's type", found.as_deref(), Some(expected));
    let names = module.debug_types().into_iter().map(DebugType::name);
    let mut names = Vec::from_iter(names);
    names.sort();
    findings.same(
        "a module's list of types",
        &*names.join(" "),
        "Outer Plain Union",
    );
    Ok(())
}

pub fn writing(context: &Context, findings: &mut Findings) -> Result<(), Error> {
    let (sample, module) = (context.read_text(SAMPLE)?, context.module(""));
    let original = global(&sample, "outer");
    let [copy, twin] =
        ["copy", "twin"].map(|name| module.add_function(name, original.contents_type()));
    let [builder, twins] = [copy, twin].map(|function| Builder::at_end(function.add_block("")));
    let mut lines = LineTable::new(&module);
    lines.describe(copy, original);
    builder.set_location(
        original.instructions()[0]
            .location()
            .map(|at| lines.location(at)),
    );
    builder.ret(None);
    drop(lines);
    twin.describe_as(copy);
    twins.set_location(twin.start_location());
    twins.ret(None);
    module.verify()?;
    let frames = copy.instructions()[0].location().map(|at| at.frames());
    findings.same("a copied place", frames, Some(expected_frames()));
    findings.same(
        "a function's borrowed debug info",
        twin.start_location().is_some(),
        true,
    );
    for text in [
        "language: DW_LANG_Rust",
        "emissionKind: LineTablesOnly",
        r#"i32 2, !"Debug Info Version""#,
    ] {
        findings.prints("a new table of lines", &module.to_string(), text);
    }
    Ok(())
}

fn expected_frames() -> Vec<Frame> {
    let frame = |symbol: &str, line, column| Frame {
        symbol: symbol.into(),
        file: "/folder/file.rs".into(),
        line,
        column,
    };
    vec![frame("inner", 21, 22), frame("outer_symbol", 11, 12)]
}

/// All that can be read of a type.
fn describe(ty: DebugType) -> String {
    let list = |types: Vec<DebugType>| Vec::from_iter(types.into_iter().map(describe)).join(", ");
    let path = [ty.namespaces(), vec![ty.name()]].concat().join("::");
    let (generics, enumerators) = (ty.type_parameters(), ty.enumerators());
    let has_members = matches!(ty.tag(), Tag::Struct | Tag::Union | Tag::Variants);
    let parts = [
        Some(format!("{:?}", ty.tag())),
        Some(path).filter(|path| !path.is_empty()),
        Some(format!("{}/{}", ty.size(), ty.align())),
        (ty.offset() != 0).then(|| format!("@{}", ty.offset())),
        ty.identifier().map(|identifier| format!("#{identifier}")),
        ty.length().map(|length| format!("x{length}")),
        ty.discriminant_value().map(|value| format!("={value}")),
        ty.discriminant().map(|tag| format!("by {}", describe(tag))),
        (!generics.is_empty()).then(|| format!("<{}>", list(generics))),
        (!enumerators.is_empty()).then(|| format!("{enumerators:?}")),
        has_members.then(|| format!("{{{}}}", list(ty.members()))),
    ];
    let own = Vec::from_iter(parts.into_iter().flatten()).join(" ");
    match ty.base() {
        Some(base) => format!("{own}: {}", describe(base)),
        None => own,
    }
}
