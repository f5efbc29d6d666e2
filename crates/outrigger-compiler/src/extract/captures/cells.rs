//! What can change behind a shared reference: atomics, values that are made at their first use, and other cells.

use outrigger_abi::captures::{Omission, Part, PartKind};

use super::{Access, Planner, whole};
use crate::extract::{Field, Tag, Type};

const NOT_SHARED: &str = "which a device cannot share with the host";
const INSTEAD: &str =
    "share integer atomics, write each item's own output, or combine values with `reduce`";

/// Whether it is one of `std`'s locks, or one of those that `parking_lot` and others build on `lock_api`.
pub fn is_lock(ty: Type) -> bool {
    let path = ty.path();
    ty.tag() == Tag::Struct
        && (path.starts_with("std::sync::") || path.starts_with("lock_api::"))
        && lazy(ty).is_none()
        && ty.find(&Type::is_cell).is_some()
}

/// The state of a value that is made at its first use, what that holds afterwards, and the value.
fn lazy(ty: Type) -> Option<(Field, Option<u64>, Field)> {
    /// In both forms of `once_cell`'s cell.
    const COMPLETE: u64 = 2;
    let field = |path| Field::find(ty, path);
    let (state, done, cell) = match (ty.name_in_std(), ty.path().as_str()) {
        (Some("OnceLock"), _) => (field("once")?, None, field("value")?),
        (Some("LazyLock"), _) => (field("once")?, None, field("data")?),
        (_, "lazy_static::lazy::Lazy") => (field("__1")?, None, field("__0.value")?),
        (_, "once_cell::imp::OnceCell") => {
            let state = field("queue").or_else(|| field("state"))?;
            return Some((state, Some(COMPLETE), field("value.value")?));
        }
        (_, "once_cell::sync::Lazy") => {
            let inner = field("cell.__0")?;
            let (state, done, value) = lazy(inner.ty)?;
            let [state, value] = [state, value].map(|field| Field {
                offset: field.offset + inner.offset,
                ..field
            });
            return Some((state, done, value));
        }
        _ => return None,
    };
    // The cell holds a union, of which one member is the value.
    let value = Field {
        ty: *ty.parameters().first()?,
        ..cell.get("value.value")?
    };
    let is_once = state.ty.name_in_std() == Some("Once") && state.ty.size() <= 8;
    is_once.then_some((state, done, value))
}

impl<'t> Planner<'t> {
    /// The parts of any of those types.
    pub(super) fn cell(&mut self, ty: Type<'t>) -> Option<Vec<Part>> {
        if let Some((state, done, value)) = lazy(ty) {
            let parts = self.field(&value);
            let kind = PartKind::Once {
                state: state.offset as i64,
                width: state.ty.size() as u8,
                done,
                value: self.add_shape(ty, parts),
            };
            return Some(whole(ty, kind));
        }
        if self.access == Access::Own {
            return None;
        }
        if ty
            .name_in_std()
            .is_some_and(|name| name.starts_with("Atomic"))
            && is_number_in_cell(ty)
        {
            let width = ty.size() as u8;
            return Some(whole(ty, PartKind::Atomics { width }));
        }
        // Another thread may be changing what a lock guards, so no pointer in a cell can be followed.
        let how = match ty.is_cell() {
            true if ty.find_pointer().or(ty.find_unknown()).is_none() => Omission::Frozen,
            true => Omission::Bytes,
            false => is_lock(ty).then_some(Omission::Bytes)?,
        };
        Some(whole(ty, self.omit(how, ty, NOT_SHARED, INSTEAD)))
    }

    /// The atomics beside a cell are taken to guard it. A device may read them, but its items must not wait on them.
    pub(super) fn freeze_lock_words(&mut self, ty: Type<'t>, mut parts: Vec<Part>) -> Vec<Part> {
        if ty.fields().iter().any(|field| field.ty.is_cell()) {
            for part in &mut parts {
                if matches!(part.kind, PartKind::Atomics { .. }) {
                    part.kind = self.omit(Omission::Frozen, ty, NOT_SHARED, INSTEAD);
                }
            }
        }
        parts
    }

    /// Bytes of a static that is changed only through its cells.
    pub(super) fn frozen(&mut self, ty: Type<'t>, offset: u64, size: u64) -> Vec<Part> {
        let kind = self.omit(Omission::Frozen, ty, NOT_SHARED, INSTEAD);
        vec![Part { offset, size, kind }]
    }
}

fn is_number_in_cell(ty: Type) -> bool {
    matches!(&ty.fields()[..], [only] if only.ty.is_cell())
        && [1, 2, 4, 8].contains(&ty.size())
        && ty.find_pointer().is_none()
}
