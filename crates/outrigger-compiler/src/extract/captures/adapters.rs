//! Types whose raw pointers or cells the compiler understands.
//!
//! A name only proposes an adapter, since any crate may have any name. The adapter applies if it finds its raw pointers
//! and its counts in the fields that it expects. Otherwise the type is an ordinary struct.

use outrigger_abi::captures::{Extent, List, Part, PartKind, Tree};

use super::{Planned, Planner, shared, unknown, whole};
use crate::extract::{Field, Tag, Type};

/// `None` where the fields are not the ones expected.
type Adapted = Option<Planned<Vec<Part>>>;
type Adapter = for<'t> fn(&mut Planner<'t>, Type<'t>) -> Adapted;

impl<'t> Planner<'t> {
    /// The parts of a type that has an adapter.
    pub(super) fn adapt(&mut self, ty: Type<'t>) -> Planned<Option<Vec<Part>>> {
        if ty.tag() != Tag::Struct {
            return Ok(None);
        }
        let path = ty.path();
        let in_std = ty.name_in_std().unwrap_or_default();
        let adapter: Adapter = match path.as_str() {
            "outrigger::outputs::sealed::Target" => {
                |planner, ty| output(planner, ty, "place", Extent::Output)
            }
            "outrigger::outputs::Fresh" => {
                |planner, ty| output(planner, ty, "__0.place", Extent::Fresh)
            }
            "outrigger::view::View" | "outrigger::view::ViewMut" => {
                |planner, ty| view(planner, ty, "place")
            }
            "outrigger::buffer::Buffer" => |planner, ty| view(planner, ty, "whole.place"),
            _ if in_std == "Vec" => |planner, ty| slice(planner, ty, "buf.inner.ptr"),
            "ndarray::data_repr::OwnedRepr" => |planner, ty| slice(planner, ty, "ptr"),
            "core::slice::iter::Iter" | "core::slice::iter::IterMut" => {
                |planner, ty| between(planner, ty, &["ptr", "end_or_len"])
            }
            "alloc::vec::into_iter::IntoIter" => {
                |planner, ty| between(planner, ty, &["ptr", "end", "buf"])
            }
            _ if in_std == "VecDeque" => ring,
            _ if in_std == "NodeRef" => tree,
            "hashbrown::raw::RawTable" | "hashbrown::raw::inner::RawTable" => table,
            _ if in_std == "Arc" => |planner, ty| Some(arc(planner, ty)?.map(shared)),
            _ if in_std == "ArcInner" && self.counted.contains(&ty) => arc_contents,
            "smallvec::SmallVec" => small_vector,
            "ndarray::ArrayBase" => strided,
            _ if in_std == "NonNull"
                && item(ty)
                    .is_some_and(|node| node.path() == "alloc::collections::linked_list::Node") =>
            {
                |planner, ty| Some(Ok(planner.pointer(0, item(ty)?, Extent::One)))
            }
            _ if in_std.starts_with("Atomic") && is_number_in_cell(ty) => |_, ty| {
                Some(Ok(whole(
                    ty,
                    PartKind::Atomics {
                        width: ty.size() as u8,
                    },
                )))
            },
            _ if (ty.is_cell() || path.starts_with("std::sync::"))
                && ty.find(&Type::is_cell).is_some() =>
            {
                let help = "share integer atomics, write each item's own output, or combine values with `reduce`";
                return Err(self.refuse(
                    &format!(
                        "a `{}`, which a device cannot share with the host",
                        ty.name()
                    ),
                    help,
                ));
            }
            _ => return Ok(None),
        };
        if let Some(parts) = adapter(self, ty) {
            return parts.map(Some);
        }
        // It is a namesake, or from a release that has changed it. A failed attempt must leave no shape without its parts.
        let mut attempt = self.clone();
        let Ok(parts) = attempt.members(ty) else {
            let what = format!(
                "a `{}`, whose layout this version of Outrigger does not know; update Outrigger, or capture its contents as a slice",
                ty.name()
            );
            return Ok(Some(whole(ty, PartKind::Unknown { what })));
        };
        *self = attempt;
        Ok(Some(parts))
    }
}

fn item(ty: Type) -> Option<Type> {
    ty.parameters().first().copied()
}

fn is_number_in_cell(ty: Type) -> bool {
    matches!(&ty.fields()[..], [only] if only.ty.is_cell())
        && [1, 2, 4, 8].contains(&ty.size())
        && ty.find_pointer().is_none()
}

/// Whether it is nothing but a raw pointer, which no ordinary struct may hold.
fn is_raw(field: &Field) -> bool {
    let pointer = field.ty.find_pointer();
    pointer.is_some_and(|pointer| pointer.size() == field.ty.size() && !pointer.owns_or_borrows())
}

fn is_count(field: &Field) -> bool {
    field.ty.size() == 8 && field.ty.find_pointer().is_none()
}

fn raw<'t>(ty: Type<'t>, path: &str) -> Option<Field<'t>> {
    Field::find(ty, path).filter(is_raw)
}

fn count<'t>(ty: Type<'t>, path: &str) -> Option<Field<'t>> {
    Field::find(ty, path).filter(is_count)
}

/// The offset of a [`Place`](outrigger_abi::captures::Place).
fn place_at(ty: Type, path: &str) -> Option<u64> {
    let place = Field::find(ty, path)?;
    (place.ty.path() == "outrigger_abi::captures::Place").then_some(place.offset)
}

fn output<'t>(planner: &mut Planner<'t>, ty: Type<'t>, place: &str, extent: Extent) -> Adapted {
    let (offset, item) = (place_at(ty, place)?, item(ty)?);
    Some(planner.output_items(item).map(|item| {
        vec![Part {
            offset,
            size: 8,
            kind: PartKind::Pointer {
                item,
                extent,
                is_shared: false,
            },
        }]
    }))
}

fn view<'t>(planner: &mut Planner<'t>, ty: Type<'t>, place: &str) -> Adapted {
    let (offset, item) = (place_at(ty, place)?, item(ty)?);
    if let Err(refusal) = planner.require_no_pointer(item, "uses a buffer or view with") {
        return Some(Err(refusal));
    }
    Some(Ok(planner.pointer(offset, item, Extent::View)))
}

fn slice<'t>(planner: &mut Planner<'t>, ty: Type<'t>, pointer: &str) -> Adapted {
    let pointer = raw(ty, pointer)?;
    let length = count(ty, "len")?.relative_to(&pointer);
    Some(Ok(planner.pointer(
        pointer.offset,
        item(ty)?,
        Extent::Slice {
            length,
            header: None,
        },
    )))
}

/// The first two pointers bound the items.
fn between<'t>(planner: &mut Planner<'t>, ty: Type<'t>, pointers: &[&str]) -> Adapted {
    let (item, pointers) = (
        item(ty)?,
        pointers
            .iter()
            .map(|name| raw(ty, name))
            .collect::<Option<Vec<_>>>()?,
    );
    let parts = pointers.iter().flat_map(|own| {
        planner.pointer(
            own.offset,
            item,
            Extent::Between {
                start: pointers[0].relative_to(own),
                end: pointers[1].relative_to(own),
            },
        )
    });
    Some(Ok(parts.collect()))
}

fn ring<'t>(planner: &mut Planner<'t>, ty: Type<'t>) -> Adapted {
    let pointer = raw(ty, "buf.inner.ptr")?;
    let field = |path| Some(count(ty, path)?.relative_to(&pointer));
    let extent = Extent::Ring {
        capacity: field("buf.inner.cap")?,
        head: field("head")?,
        length: field("len")?,
    };
    Some(Ok(planner.pointer(pointer.offset, item(ty)?, extent)))
}

fn table<'t>(planner: &mut Planner<'t>, ty: Type<'t>) -> Adapted {
    let control = raw(ty, "table.ctrl").filter(|_| ty.has_known_tables())?;
    let bucket_mask = count(ty, "table.bucket_mask")?.relative_to(&control);
    Some(Ok(planner.pointer(
        control.offset,
        item(ty)?,
        Extent::Table { bucket_mask },
    )))
}

fn tree<'t>(planner: &mut Planner<'t>, ty: Type<'t>) -> Adapted {
    // An iterator borrows a node from which it climbs to others, so only a whole tree is known.
    let &[borrow, key, value, _] = &ty.parameters()[..] else {
        return None;
    };
    let pointer = raw(ty, "node").filter(|_| borrow.name() == "Owned")?;
    let leaf = item(pointer.ty)?;
    let branch = Field::find(leaf, "parent.Some.__0").and_then(|parent| item(parent.ty));
    let Some(branch) = branch.filter(|branch| leaf.has_all_fields() && branch.has_all_fields())
    else {
        return Some(Ok(unknown(ty, leaf)));
    };
    let offset = |ty, path| Some(Field::find(ty, path)?.offset);
    let tree = Tree {
        height: count(ty, "height")?.relative_to(&pointer),
        value: planner.target(value),
        align: branch.align(),
        leaf_size: leaf.size(),
        branch_size: branch.size(),
        parent: offset(leaf, "parent")?,
        length: offset(leaf, "len")?,
        keys: offset(leaf, "keys")?,
        values: offset(leaf, "vals")?,
        edges: offset(branch, "edges")?,
    };
    Some(Ok(planner.pointer(pointer.offset, key, Extent::Tree(tree))))
}

fn arc<'t>(planner: &mut Planner<'t>, ty: Type<'t>) -> Adapted {
    let holder = raw(ty, "ptr").filter(|holder| holder.offset == 0)?;
    let (pointer, contents) = (holder.get("pointer")?.ty, item(holder.ty)?);
    if contents.tag() != Tag::Unknown && contents.name_in_std() != Some("ArcInner") {
        return None;
    }
    if pointer.size() == 8 {
        planner.counted.insert(contents);
        return Some(Ok(planner.pointer(0, contents, Extent::One)));
    }
    let counts = Part {
        offset: 0,
        size: 16,
        kind: PartKind::Counts,
    };
    planner.plan.shapes.push(outrigger_abi::captures::Shape {
        size: 16,
        align: 8,
        parts: vec![counts],
    });
    let header = outrigger_abi::captures::ShapeId(planner.plan.shapes.len() as u32 - 1);
    Some(planner.unsized_target(
        pointer,
        ty.name().strip_prefix("Arc<")?,
        Some((header, Field::find(contents, "data")?.ty)),
    ))
}

fn arc_contents<'t>(planner: &mut Planner<'t>, ty: Type<'t>) -> Adapted {
    let counts = |name| {
        Some(Part {
            offset: Field::find(ty, name)?.offset,
            size: 8,
            kind: PartKind::Counts,
        })
    };
    let counts = [counts("strong")?, counts("weak")?];
    Some(
        planner
            .field(&Field::find(ty, "data")?)
            .map(|data| counts.into_iter().chain(data).collect()),
    )
}

/// `SmallVec` 1, whose storage is an enum or, with its `union` feature, a union. While the items are in place, the
/// field `capacity` holds their number.
fn small_vector<'t>(planner: &mut Planner<'t>, ty: Type<'t>) -> Adapted {
    let (array, data) = (item(ty)?, Field::find(ty, "data")?);
    let item = array.base().filter(|_| array.tag() == Tag::Array)?;
    let any = |paths: [&str; 2]| paths.into_iter().find_map(|path| data.get(path));
    let (inline, pointer, length) = (
        any(["Inline.__0", "inline"])?,
        any(["Heap.ptr", "heap.__0"]).filter(is_raw)?,
        any(["Heap.len", "heap.__1"]).filter(is_count)?,
    );
    let Some(capacity) = array.size().checked_div(item.size()) else {
        return Some(Ok(Vec::new()));
    };
    let heap = planner.pointer(
        pointer.offset - data.offset,
        item,
        Extent::Slice {
            length: length.relative_to(&pointer),
            header: None,
        },
    );
    let kind = PartKind::Spill {
        length: count(ty, "capacity")?.relative_to(&data),
        capacity,
        item: planner.target(item),
        items: inline.relative_to(&data),
        spilled: planner.add_shape(data.ty, heap),
    };
    Some(Ok(vec![Part {
        offset: data.offset,
        size: data.ty.size(),
        kind,
    }]))
}

/// `ndarray` 0.15 and 0.16 keep the pointer and the axes in the array itself, and 0.17 in its field `parts`.
fn strided<'t>(planner: &mut Planner<'t>, ty: Type<'t>) -> Adapted {
    let field =
        |name: &str| Field::find(ty, name).or_else(|| Field::find(ty, &format!("parts.{name}")));
    let (pointer, dimensions, strides) = (
        field("ptr").filter(is_raw)?,
        field("dim")?,
        field("strides")?,
    );
    let extent = Extent::Strided {
        dimensions: list(&dimensions, &pointer)?,
        strides: list(&strides, &pointer)?,
    };
    let mut parts = planner.pointer(pointer.offset, item(pointer.ty)?, extent);
    let others = [field("data")?, dimensions, strides];
    Some(
        others
            .iter()
            .try_for_each(|other| planner.field(other).map(|more| parts.extend(more)))
            .map(|()| parts),
    )
}

fn list(axes: &Field, pointer: &Field) -> Option<List> {
    let index = axes.get("index")?;
    if index.ty.tag() == Tag::Array && index.ty.base()?.name() == "usize" {
        return Some(List::Fixed {
            words: index.relative_to(pointer),
            count: index.ty.size() / 8,
        });
    }
    let dynamic = index.get("__0")?;
    let tag = dynamic.ty.discriminant();
    let tag = tag.filter(|tag| tag.end - tag.start == 4)?;
    let field = |path| Some(dynamic.get(path)?.relative_to(pointer));
    Some(List::Dynamic {
        tag: dynamic.relative_to(pointer) + tag.start as i64,
        inline_tag: dynamic.get("Inline")?.value? as u32,
        inline_count: field("Inline.__0")?,
        inline_words: field("Inline.__1")?,
        boxed: field("Alloc.__0")?,
    })
}
