//! Types whose raw pointers the compiler understands.
//!
//! A name only proposes an adapter, since any crate may have any name. The adapter applies if it finds its raw pointers
//! and its counts in the fields that it expects. Otherwise the type is an ordinary struct, whose raw pointers are left out.

use outrigger_abi::captures::{Extent, Hold, List, Number, Part, PartKind, Plan, ShapeId, Tree};

use super::{Access, Planner, word};
use crate::extract::{Field, Tag, Type};

/// `None` where the fields are not the ones expected.
type Adapted = Option<Vec<Part>>;

impl<'t> Planner<'t> {
    /// The parts of a type that has an adapter.
    pub(super) fn adapt(&mut self, ty: Type<'t>) -> Adapted {
        if ty.tag() != Tag::Struct {
            return None;
        }
        let in_std = ty.name_in_std().unwrap_or_default();
        let is_shared = self.access == Access::Shared;
        match ty.path().as_str() {
            "outrigger::producer::places::Target" => output(self, ty, "place", Extent::Output),
            "outrigger::producer::places::Fresh" => output(self, ty, "__0.place", Extent::Fresh),
            "outrigger::producer::moved::Moved" => moved(self, ty),
            "outrigger::view::View" | "outrigger::view::ViewMut" if is_shared => {
                view(self, ty, "place")
            }
            "outrigger::buffer::Buffer" if is_shared => view(self, ty, "whole.place"),
            _ if in_std == "Vec" => vector(self, ty, "buf.inner.ptr", "buf.inner.cap"),
            "ndarray::data_repr::OwnedRepr" => vector(self, ty, "ptr", "capacity"),
            "core::slice::iter::Iter" => between(self, ty, &["ptr", "end_or_len"], Hold::Shared),
            "core::slice::iter::IterMut" => between(self, ty, &["ptr", "end_or_len"], Hold::Unique),
            "alloc::vec::into_iter::IntoIter" if is_shared => {
                between(self, ty, &["ptr", "end", "buf"], Hold::Shared)
            }
            _ if in_std == "VecDeque" => ring(self, ty),
            _ if in_std == "NodeRef" => tree(self, ty),
            "hashbrown::raw::RawTable" | "hashbrown::raw::inner::RawTable" => table(self, ty),
            _ if in_std == "Arc" => arc(self, ty),
            _ if in_std == "ArcInner" && self.counted.contains(&ty) => arc_contents(self, ty),
            "smallvec::SmallVec" => small_vector(self, ty),
            "ndarray::ArrayBase" => strided(self, ty),
            _ if in_std == "NonNull" => {
                let is_link = |node: &Type| node.path() == "alloc::collections::linked_list::Node";
                let node = item(ty).filter(is_link)?;
                Some(self.pointer(0, node, Extent::One, Hold::Owned))
            }
            _ => self.declared(ty).or_else(|| self.cell(ty)),
        }
    }
}

fn item(ty: Type) -> Option<Type> {
    ty.parameters().first().copied()
}

/// Whether it is nothing but a raw pointer, which no ordinary struct may hold.
pub fn is_raw(field: &Field) -> bool {
    let pointer = field.ty.find_pointer();
    pointer.is_some_and(|pointer| pointer.size() == field.ty.size() && !pointer.owns_or_borrows())
}

pub fn is_count(field: &Field) -> bool {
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
    let (item, hold) = (planner.output_items(item), Hold::Unique);
    Some(word(offset, PartKind::Pointer { item, extent, hold }))
}

/// Items that are moved out are an input, unless the loop could write through them.
fn moved<'t>(planner: &mut Planner<'t>, ty: Type<'t>) -> Adapted {
    fn only_reads(plan: &Plan, shape: ShapeId) -> bool {
        plan[shape].parts.iter().all(|part| match &part.kind {
            PartKind::Pointer { hold, .. } => *hold == Hold::Shared,
            kind @ (PartKind::Variants { .. } | PartKind::Array { .. }) => {
                (kind.inner().into_iter()).all(|inner| only_reads(plan, inner))
            }
            kind => matches!(kind, PartKind::Code),
        })
    }
    let (offset, item) = (place_at(ty, "__0.place")?, planner.output_items(item(ty)?));
    let (extent, hold) = match only_reads(&planner.plan, item) {
        true => (Extent::View, Hold::Shared),
        false => (Extent::Output, Hold::Unique),
    };
    Some(word(offset, PartKind::Pointer { item, extent, hold }))
}

fn view<'t>(planner: &mut Planner<'t>, ty: Type<'t>, place: &str) -> Adapted {
    let (offset, item) = (place_at(ty, place)?, item(ty)?);
    Some(planner.pointer(offset, item, Extent::View, Hold::Shared))
}

fn vector<'t>(planner: &mut Planner<'t>, ty: Type<'t>, pointer: &str, capacity: &str) -> Adapted {
    let pointer = raw(ty, pointer)?;
    let extent = Extent::Slice {
        length: count(ty, "len")?.relative_to(&pointer),
        capacity: Some(count(ty, capacity)?.relative_to(&pointer)),
        header: None,
    };
    Some(planner.pointer(pointer.offset, item(ty)?, extent, Hold::Owned))
}

/// The first two pointers bound the items.
fn between<'t>(planner: &mut Planner<'t>, ty: Type<'t>, pointers: &[&str], hold: Hold) -> Adapted {
    let item = item(ty)?;
    let pointers: Vec<_> = pointers
        .iter()
        .map(|name| raw(ty, name))
        .collect::<Option<_>>()?;
    let parts = pointers.iter().flat_map(|own| {
        let extent = Extent::Between {
            start: pointers[0].relative_to(own),
            end: pointers[1].relative_to(own),
        };
        planner.pointer(own.offset, item, extent, hold)
    });
    Some(parts.collect())
}

fn ring<'t>(planner: &mut Planner<'t>, ty: Type<'t>) -> Adapted {
    let pointer = raw(ty, "buf.inner.ptr")?;
    let field = |path| Some(count(ty, path)?.relative_to(&pointer));
    let extent = Extent::Ring {
        capacity: field("buf.inner.cap")?,
        head: field("head")?,
        length: field("len")?,
    };
    Some(planner.pointer(pointer.offset, item(ty)?, extent, Hold::Owned))
}

fn table<'t>(planner: &mut Planner<'t>, ty: Type<'t>) -> Adapted {
    let control = raw(ty, "table.ctrl").filter(|_| ty.has_known_tables())?;
    let bucket_mask = count(ty, "table.bucket_mask")?.relative_to(&control);
    let is_global = ty.name().ends_with("::Global>");
    let extent = Extent::Table { bucket_mask };
    (is_global || planner.access == Access::Shared)
        .then(|| Some(planner.pointer(control.offset, item(ty)?, extent, Hold::Owned)))?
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
        return Some(planner.unknown(ty, leaf));
    };
    let offset = |ty, path| Some(Field::find(ty, path)?.offset);
    let tree = Tree {
        height: count(ty, "height")?.relative_to(&pointer),
        value: planner.target(value, Hold::Owned),
        align: branch.align(),
        leaf_size: leaf.size(),
        branch_size: branch.size(),
        parent: offset(leaf, "parent")?,
        length: offset(leaf, "len")?,
        keys: offset(leaf, "keys")?,
        values: offset(leaf, "vals")?,
        edges: offset(branch, "edges")?,
    };
    Some(planner.pointer(pointer.offset, key, Extent::Tree(tree), Hold::Owned))
}

fn arc<'t>(planner: &mut Planner<'t>, ty: Type<'t>) -> Adapted {
    let holder = raw(ty, "ptr").filter(|holder| holder.offset == 0)?;
    let (pointer, contents) = (holder.get("pointer")?.ty, item(holder.ty)?);
    if contents.tag() != Tag::Unknown && contents.name_in_std() != Some("ArcInner") {
        return None;
    }
    if pointer.size() == 8 {
        planner.counted.insert(contents);
        return Some(planner.pointer(0, contents, Extent::One, Hold::Counted));
    }
    let counts = Part {
        offset: 0,
        size: 16,
        kind: PartKind::Counts,
    };
    let header = planner.add_bytes(16, 8, vec![counts]);
    Some(planner.unsized_target(
        pointer,
        ty.name().strip_prefix("Arc<")?,
        Some((header, Field::find(contents, "data")?.ty)),
        Hold::Counted,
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
    let data = planner.field(&Field::find(ty, "data")?);
    Some(counts.into_iter().chain(data).collect())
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
        return Some(Vec::new());
    };
    let heap = planner.pointer(
        pointer.offset - data.offset,
        item,
        Extent::Slice {
            length: length.relative_to(&pointer),
            capacity: Some(count(ty, "capacity")?.relative_to(&pointer)),
            header: None,
        },
        Hold::Owned,
    );
    let kind = PartKind::Spill {
        length: count(ty, "capacity")?.relative_to(&data),
        capacity,
        item: planner.target(item, Hold::Owned),
        items: inline.relative_to(&data),
        spilled: planner.add_shape(data.ty, heap),
    };
    Some(vec![Part {
        offset: data.offset,
        size: data.ty.size(),
        kind,
    }])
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
    // Others may own what lies between the items of a mutable view, so it could not be copied back.
    let data = field("data")?;
    let hold = match data.ty.name() {
        name if name.starts_with("OwnedRepr<") => Hold::Unique,
        name if name.starts_with("ViewRepr<&") && !name.starts_with("ViewRepr<&mut ") => {
            Hold::Shared
        }
        _ => (planner.access == Access::Shared).then_some(Hold::Shared)?,
    };
    let mut parts = planner.pointer(pointer.offset, item(pointer.ty)?, extent, hold);
    for other in [data, dimensions, strides] {
        parts.extend(planner.field(&other));
    }
    Some(parts)
}

fn list(axes: &Field, pointer: &Field) -> Option<List> {
    let index = axes.get("index")?;
    if index.ty.tag() == Tag::Array && index.ty.base()?.name() == "usize" {
        let offsets = (0..index.ty.size() as i64).step_by(8);
        let words = offsets.map(|offset| Number::Field(index.relative_to(pointer) + offset));
        return Some(List::Fixed(words.collect()));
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
