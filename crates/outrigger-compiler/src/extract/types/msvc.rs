//! Reads an enum with fields as rustc describes it for MSVC's targets, whose debug info has no variants.
//!
//! It is a union of its tag and of one struct for each variant. That has the variant itself as `value`, and its
//! discriminant as a constant. The variant that takes all other values has a range instead.

use std::ops::Range;

use outrigger_llvm::DebugType;

pub struct Enum<'c> {
    pub discriminant: Option<Range<u64>>,
    /// Each with its discriminant.
    pub variants: Vec<(DebugType<'c>, Option<u128>)>,
}

/// Gives `None` if it is described in some other way.
pub fn read(union: DebugType) -> Option<Enum> {
    let (mut discriminant, mut variants) = (None, Vec::new());
    for member in union.members() {
        match member.name().as_str() {
            // With one variant, it is a constant.
            "tag" if member.discriminant_value().is_some() => {}
            "tag" => discriminant = Some(member.offset()..member.offset() + member.size()),
            "tag128_lo" => discriminant = Some(member.offset()..member.offset() + 16),
            "tag128_hi" => {}
            name if name.starts_with("variant") => variants.push(variant(member.base()?)?),
            _ => return None,
        }
    }
    let others = variants
        .iter()
        .filter(|variant| variant.1.is_none())
        .count();
    if discriminant.is_none() {
        variants.iter_mut().for_each(|variant| variant.1 = None);
    }
    let is_told_apart = others <= 1 && (discriminant.is_some() || variants.len() <= 1);
    is_told_apart.then_some(Enum {
        discriminant,
        variants,
    })
}

fn variant(wrapper: DebugType) -> Option<(DebugType, Option<u128>)> {
    let members = wrapper.members();
    let member = |name: &str| members.iter().find(|member| member.name() == name);
    let constant = |name| member(name)?.discriminant_value();
    let wide = || Some(constant("DISCR128_EXACT_HI")? << 64 | constant("DISCR128_EXACT_LO")?);
    let value = constant("DISCR_EXACT").or_else(wide);
    let has_range = member("DISCR_BEGIN")
        .or(member("DISCR128_BEGIN_LO"))
        .is_some();
    (value.is_some() || has_range).then_some((member("value")?.base()?, value))
}
