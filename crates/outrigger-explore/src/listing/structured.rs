//! Annotates Outrigger's structured IR, which has no source lines.

use super::{Builder, Class, Extent, Listing, NOWHERE, Syntax};

pub fn annotate(text: &str, extent: &Extent) -> Listing {
    let mut out = Builder::new(Syntax::Spirv, extent);
    for line in text.lines() {
        let (code, is_inside) = (line.trim(), line.starts_with(' '));
        let name = line.strip_prefix("kernel ");
        if let Some(name) = name.and_then(|rest| rest.split(' ').next()) {
            out.begin_function(name);
        }
        let class = match code {
            "" => Class::Blank,
            _ if code.starts_with(';') => Class::Comment,
            _ if name.is_some() || code.starts_with('}') => Class::Label,
            _ if is_inside => Class::Instruction,
            _ => Class::Directive,
        };
        out.push(class, line, NOWHERE);
        if line == "}" {
            out.end_function();
        }
    }
    out.finish()
}
