//! How rustc describes its types in debug info.

use std::ops::Range;

use outrigger_abi::captures::Relative;
use outrigger_llvm::{DebugType, Tag};

const BOX: &str = "alloc::boxed::Box<";

/// A field, with its offset from the start of the type that the search began in.
#[derive(Clone)]
pub struct Field<'c> {
    pub name: String,
    pub offset: u64,
    pub ty: DebugType<'c>,
}

impl<'c> Field<'c> {
    /// The field at a path such as `buf.inner.ptr`. A variant of an enum counts as a field.
    pub fn find(ty: DebugType<'c>, path: &str) -> Option<Self> {
        Field {
            name: String::new(),
            offset: 0,
            ty,
        }
        .get(path)
    }

    /// As [`find`](Self::find), from this field on.
    pub fn get(&self, path: &str) -> Option<Self> {
        path.split('.').try_fold(self.clone(), |outer, name| {
            let inner = fields(outer.ty)
                .into_iter()
                .find(|field| field.name == name)?;
            Some(Field {
                offset: outer.offset + inner.offset,
                ..inner
            })
        })
    }

    pub fn relative_to(&self, other: &Field) -> Relative {
        self.offset as i64 - other.offset as i64
    }
}

/// The fields of a struct or union, or the variants of an enum.
pub fn fields(ty: DebugType) -> Vec<Field> {
    let members = ty.members().into_iter().flat_map(|member| {
        if member.tag() == Tag::Variants {
            member.members()
        } else {
            vec![member]
        }
    });
    members
        .filter_map(|member| {
            Some(Field {
                name: member.name(),
                offset: member.offset(),
                ty: member.base()?,
            })
        })
        .collect()
}

/// A type's path, without generic arguments.
pub fn path_of(ty: DebugType) -> String {
    let (mut path, name) = (ty.namespaces(), ty.name());
    path.push(name.split('<').next().unwrap_or_default().into());
    path.join("::")
}

/// Whether a struct is a pointer with a length or a vtable.
pub fn is_wide_pointer(ty: DebugType) -> bool {
    let name = ty.name();
    name.starts_with(['&', '*']) || name.starts_with(BOX)
}

/// Whether a pointer is a reference or a `Box`, which are always valid.
pub fn owns_or_borrows(pointer: DebugType) -> bool {
    let name = pointer.name();
    name.starts_with('&') || name.starts_with(BOX)
}

/// A reference's or a `Box`'s name from its target on.
pub fn target_name(pointer: &str) -> &str {
    ["&mut ", "&", BOX]
        .iter()
        .find_map(|prefix| pointer.strip_prefix(prefix))
        .unwrap_or(pointer)
}

/// A pointer that a value of the type can hold.
pub fn find_pointer(ty: DebugType) -> Option<DebugType> {
    match ty.tag() {
        _ if ty.size() == 0 => None,
        Tag::Pointer => Some(ty),
        Tag::Struct if is_wide_pointer(ty) => Some(ty),
        Tag::Array => find_pointer(ty.base()?),
        _ => fields(ty)
            .into_iter()
            .find_map(|field| find_pointer(field.ty)),
    }
}

/// Ranges that cover all of a type but its padding. An enum and a long array count as all data.
pub fn data_bytes(ty: DebugType) -> Vec<Range<u64>> {
    const MOST_ITEMS: u64 = 64;
    let shifted = |ty, offset: u64| {
        data_bytes(ty)
            .into_iter()
            .map(move |range| range.start + offset..range.end + offset)
    };
    match (ty.tag(), ty.base()) {
        _ if ty.size() == 0 => Vec::new(),
        (Tag::Struct, _)
            if ty
                .members()
                .iter()
                .all(|member| member.tag() == Tag::Member) =>
        {
            fields(ty)
                .into_iter()
                .flat_map(|field| shifted(field.ty, field.offset))
                .collect()
        }
        (Tag::Array, Some(item)) if ty.size() <= MOST_ITEMS * item.size() => (0..ty.size())
            .step_by(item.size() as usize)
            .flat_map(|offset| shifted(item, offset))
            .collect(),
        _ => std::iter::once(0..ty.size()).collect(),
    }
}
