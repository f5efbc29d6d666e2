//! Raw pointers whose extents are stated, by `outrigger::extent!` or in the list here.

use outrigger_abi::captures::{Extent, Hold, List, Number, Omission, Part, PartKind};

use super::adapters::{is_count, is_raw};
use super::{Planner, whole, word};
use crate::extract::{Field, Tag, Type};

/// What is stated of a generic, or of a type without arguments.
pub struct Declared {
    pub path: String,
    /// The field that holds the pointer.
    pub pointer: String,
    /// The length and the stride of each axis.
    pub axes: Vec<[String; 2]>,
}

impl Declared {
    /// Those of crates that state none themselves.
    pub fn built_in() -> Vec<Self> {
        let view = |name| Declared {
            path: format!("nalgebra::base::matrix_view::{name}"),
            pointer: "ptr".into(),
            axes: Vec::from(
                [0, 1].map(|axis| [format!("shape.{axis}"), format!("strides.{axis}")]),
            ),
        };
        let bytes = Declared {
            path: "bytes::bytes::Bytes".into(),
            pointer: "ptr".into(),
            axes: vec![["len".into(), "1".into()]],
        };
        vec![view("ViewStorage"), view("ViewStorageMut"), bytes]
    }
}

impl<'t> Planner<'t> {
    /// The parts of a type of which anything is stated.
    pub(super) fn declared(&mut self, ty: Type<'t>) -> Option<Vec<Part>> {
        let path = ty.path();
        let all = self.declared.iter();
        let declared = Vec::from_iter(all.filter(|one| one.path == path));
        let mut parts = (!declared.is_empty()).then(|| self.members(ty))?;
        for one in declared {
            let Some(part) = self.stated(ty, one) else {
                let which = format!(
                    "whose fields do not fit what is stated of `{}`",
                    one.pointer
                );
                let help = "`outrigger::extent!` takes a thin raw pointer, and for each axis two `usize` fields or numbers";
                return Some(self.omit_all(ty, &which, help));
            };
            let offset = field(ty, &one.pointer)?.offset;
            parts.retain(|other| other.offset != offset);
            parts.extend(part);
        }
        Some(parts)
    }

    fn stated(&mut self, ty: Type<'t>, declared: &Declared) -> Option<Vec<Part>> {
        let pointer =
            field(ty, &declared.pointer).filter(|one| is_raw(one) && one.ty.size() == 8)?;
        let raw = pointer.ty.find_pointer()?;
        // A `NonNull` holds a `*const`.
        let is_constant = pointer.ty.tag() == Tag::Pointer && raw.name().starts_with("*const");
        let list = |side: usize| {
            let numbers = declared.axes.iter();
            let numbers = numbers.map(|axis| number(ty, &axis[side], &pointer));
            numbers.collect::<Option<_>>().map(List::Fixed)
        };
        let extent = Extent::Strided {
            dimensions: list(0)?,
            strides: list(1)?,
        };
        let item = raw.base()?;
        let is_plain = item.find_pointer().or(item.find_unknown()).is_none()
            && item.find(&Type::is_cell).is_none();
        if is_constant || !is_plain || item.size() == 0 {
            return Some(self.pointer(pointer.offset, item, extent, Hold::Shared));
        }
        let help = "write each item's own output";
        let frozen = self.omit(Omission::Frozen, ty, "which a device may only read", help);
        let kind = PartKind::Pointer {
            item: self.add_shape(item, whole(item, frozen)),
            extent,
            hold: Hold::Shared,
        };
        Some(word(pointer.offset, kind))
    }
}

/// The field at a path as Rust writes it, such as `shape.0`.
fn field<'t>(ty: Type<'t>, path: &str) -> Option<Field<'t>> {
    let names = path
        .split('.')
        .map(str::trim)
        .map(|name| match name.parse::<u32>() {
            Ok(_) => format!("__{name}"),
            Err(_) => name.into(),
        });
    Field::find(ty, &Vec::from_iter(names).join("."))
}

/// A literal, a field with a word, or one without a size whose type is like `Const<3>`.
fn number(ty: Type, text: &str, pointer: &Field) -> Option<Number> {
    if let Ok(literal) = text.parse() {
        return Some(Number::Constant(literal));
    }
    let field = field(ty, text)?;
    if field.ty.size() == 0 {
        let argument = field.ty.name().split_once('<')?.1.strip_suffix('>')?;
        return argument.parse().ok().map(Number::Constant);
    }
    is_count(&field).then(|| Number::Field(field.relative_to(pointer)))
}
