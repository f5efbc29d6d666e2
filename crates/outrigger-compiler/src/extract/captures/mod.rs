//! Makes a capture plan from the debug info of a job's type.

mod adapters;
mod cells;
mod declared;
mod describe;
mod left_out;
mod objects;
mod statics;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::ops::Range;

use outrigger_abi::captures::{Extent, Hold, Part, PartKind, Plan, Shape, ShapeId};
use serde::Serialize;

pub use self::declared::Declared;
pub use self::describe::{Capture, bodies};
use self::left_out::Trail;
pub use self::objects::Implementor;
pub use self::statics::{Role, Static};
use super::callees::Callee;
use super::{Field, Tag, Type};
use crate::report::Refusal;

/// What the types of a loop's captures and statics say.
#[derive(Default, Serialize)]
pub struct Layouts {
    pub plan: Plan,
    /// For the shape of each output's items, if they are plain data, the bytes that are not padding.
    pub data_bytes: BTreeMap<ShapeId, Vec<Range<u64>>>,
    /// The shape of each static that the loop may reach, by its symbol.
    pub statics: BTreeMap<String, Result<ShapeId, Refusal>>,
    pub captures: Vec<Capture>,
    /// The host's functions that the captures may point at, in the order of [`CALLEES`](crate::ir::names::CALLEES).
    pub callees: Vec<Callee>,
}

/// The names of the types in a plan behind which any of the program's code may lie.
#[derive(Clone, Default)]
pub struct Open {
    pub objects: BTreeSet<String>,
    /// Those that an output can hold.
    pub written_objects: BTreeSet<String>,
    pub functions: BTreeSet<String>,
}

/// How a loop has a value.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
enum Access {
    #[default]
    Shared,
    /// As part of an output, so that its cells and atomics are nobody else's.
    Own,
}

#[derive(Default)]
pub struct Planner<'t> {
    plan: Plan,
    data_bytes: BTreeMap<ShapeId, Vec<Range<u64>>>,
    declared: &'t [Declared],
    implementors: &'t [Implementor<'t>],
    open: Open,
    ids: HashMap<(Type<'t>, Access), ShapeId>,
    /// What `Arc`s point at.
    counted: HashSet<Type<'t>>,
    /// The targets of pointers. They wait, since types can be recursive.
    waiting: Vec<(ShapeId, Type<'t>, Access, Trail<'t>)>,
    /// How the type at hand is had, and reached.
    access: Access,
    trail: Trail<'t>,
}

impl<'t> Planner<'t> {
    pub fn plan(
        job: Type<'t>,
        statics: &[Static<'t>],
        declared: &'t [Declared],
        implementors: &'t [Implementor<'t>],
    ) -> (Layouts, Open) {
        let mut planner = Planner {
            declared,
            implementors,
            ..Planner::default()
        };
        planner.shape(job);
        planner.add_vtables();
        let statics = statics.iter();
        let statics = statics.map(|global| (global.symbol.clone(), planner.static_shape(global)));
        let statics = statics.collect();
        while let Some((id, ty, access, trail)) = planner.waiting.pop() {
            (planner.access, planner.trail) = (access, trail);
            planner.plan.shapes[id.index()].parts = planner.parts(ty);
        }
        let layouts = Layouts {
            plan: planner.plan,
            data_bytes: planner.data_bytes,
            statics,
            captures: describe::captures(job),
            callees: Vec::new(),
        };
        (layouts, planner.open)
    }

    /// The shape of a type, with its parts worked out.
    fn shape(&mut self, ty: Type<'t>) -> ShapeId {
        let id = self.shape_later(ty, self.access);
        if let Some(index) = self.waiting.iter().rposition(|waiting| waiting.0 == id) {
            self.waiting.remove(index);
            self.plan.shapes[id.index()].parts = self.parts(ty);
        }
        id
    }

    /// The shape of a pointer's target, whose parts may be worked out later.
    fn target(&mut self, ty: Type<'t>, hold: Hold) -> ShapeId {
        match hold {
            Hold::Owned | Hold::Unique => self.shape_later(ty, self.access),
            Hold::Counted | Hold::Shared => self.shape_later(ty, Access::Shared),
        }
    }

    fn shape_later(&mut self, ty: Type<'t>, access: Access) -> ShapeId {
        // Each lock has a shape of its own, whose reason names its variable.
        let known = self.ids.get(&(ty, access));
        let known = known.filter(|_| access == Access::Own || !cells::is_lock(ty));
        known.copied().unwrap_or_else(|| {
            let id = self.add_shape(ty, Vec::new());
            self.ids.insert((ty, access), id);
            self.waiting.push((id, ty, access, self.trail.clone()));
            id
        })
    }

    fn add_shape(&mut self, ty: Type, parts: Vec<Part>) -> ShapeId {
        self.add_bytes(ty.size(), ty.align(), parts)
    }

    fn add_bytes(&mut self, size: u64, align: u64, parts: Vec<Part>) -> ShapeId {
        self.plan.shapes.push(Shape { size, align, parts });
        ShapeId(self.plan.shapes.len() as u32 - 1)
    }

    fn parts(&mut self, ty: Type<'t>) -> Vec<Part> {
        if ty.size() == 0 {
            return Vec::new();
        }
        let outer = self.trail.enter(ty);
        let parts = self.adapt(ty).unwrap_or_else(|| self.by_kind(ty));
        self.trail.leave(outer);
        parts
    }

    fn by_kind(&mut self, ty: Type<'t>) -> Vec<Part> {
        match ty.tag() {
            Tag::Pointer => self.thin_pointer(ty),
            Tag::Struct if ty.is_wide_pointer() => match hold(ty) {
                Some(hold) => self.unsized_target(ty, ty.target_name(), None, hold),
                None => self.raw_pointer(ty),
            },
            Tag::Struct => self.members(ty),
            Tag::Enum => self.variants(ty),
            Tag::Array => {
                let item = self.shape(ty.base().expect("an array has an item type"));
                match self.plan[item].parts[..] {
                    [] => Vec::new(),
                    _ => whole(
                        ty,
                        self.plan.run_of(item).unwrap_or(PartKind::Array { item }),
                    ),
                }
            }
            Tag::Union if !self.members(ty).is_empty() => self.union(ty),
            Tag::Union | Tag::Basic | Tag::Enumeration => Vec::new(),
            Tag::Function | Tag::Unknown => self.unknown(ty, ty),
        }
    }

    fn members(&mut self, ty: Type<'t>) -> Vec<Part> {
        let mut parts = Vec::new();
        for field in ty.fields() {
            let depth = self.trail.descend(ty, &field);
            parts.extend(self.field(&field));
            self.trail.ascend(depth);
        }
        self.freeze_lock_words(ty, parts)
    }

    /// The parts of a field, at their offsets in the type that holds it.
    fn field(&mut self, field: &Field<'t>) -> Vec<Part> {
        let shape = self.shape(field.ty);
        let mut parts = self.plan[shape].parts.clone();
        // A reason names the field, and another field may have been the first of this type.
        let is_left_out = |part: &Part| matches!(part.kind, PartKind::LeftOut { .. });
        if parts.iter().any(is_left_out) {
            parts = self.parts(field.ty);
        }
        shifted(parts, field.offset)
    }

    fn variants(&mut self, ty: Type<'t>) -> Vec<Part> {
        let mut shapes = Vec::new();
        for variant in ty.fields() {
            shapes.push((variant.value, self.shape(variant.ty)));
        }
        let Some(tag) = ty.discriminant() else {
            // All variants but one are uninhabited and empty.
            return shapes
                .iter()
                .flat_map(|shape| self.plan[shape.1].parts.clone())
                .collect();
        };
        if shapes
            .iter()
            .all(|shape| self.plan[shape.1].parts.is_empty())
        {
            return Vec::new();
        }
        let cases = shapes
            .iter()
            .filter_map(|&(value, shape)| Some((value?, shape)))
            .collect();
        let otherwise = shapes
            .iter()
            .find(|shape| shape.0.is_none())
            .map(|shape| shape.1);
        whole(
            ty,
            PartKind::Variants {
                tag: tag.start as i64,
                tag_width: (tag.end - tag.start) as u8,
                cases,
                otherwise,
            },
        )
    }

    fn thin_pointer(&mut self, ty: Type<'t>) -> Vec<Part> {
        match (ty.base(), hold(ty)) {
            (Some(target), _) if target.tag() == Tag::Function => {
                self.open.functions.insert(ty.name().into());
                whole(ty, PartKind::Code)
            }
            (Some(target), Some(hold)) => self.pointer(0, target, Extent::One, hold),
            _ => self.raw_pointer(ty),
        }
    }

    /// The parts of a pointer to the unsized type called `name`, which may follow a header.
    fn unsized_target(
        &mut self,
        pointer: Type<'t>,
        name: &str,
        header: Option<(ShapeId, Type<'t>)>,
        hold: Hold,
    ) -> Vec<Part> {
        let (Some(data), Some(length)) = (
            Field::find(pointer, "data_ptr"),
            Field::find(pointer, "length"),
        ) else {
            return self.object(pointer, header, hold);
        };
        // Debug info describes an unsized tail as one of its items.
        let target = header.map_or_else(
            || data.ty.base().expect("a slice has an item type"),
            |header| header.1,
        );
        let is_slice = name.starts_with('[') || name.split([',', '>']).next() == Some("str");
        let item = match wrapped_number(target) {
            _ if is_slice => target,
            _ if target.tag() == Tag::Unknown => return self.unknown(pointer, target),
            Some(number) => number,
            None => return self.unsized_struct(pointer),
        };
        let extent = Extent::Slice {
            length: length.relative_to(&data),
            capacity: None,
            header: header.map(|header| header.0),
        };
        self.pointer(data.offset, item, extent, hold)
    }

    /// The part for a pointer. One to zero-sized items is a plain number, unless it also reaches a header or a table.
    fn pointer(&mut self, offset: u64, item: Type<'t>, extent: Extent, hold: Hold) -> Vec<Part> {
        let reaches_more = matches!(
            extent,
            Extent::Slice {
                header: Some(_),
                ..
            } | Extent::Table { .. }
                | Extent::Tree(_)
        );
        if item.size() == 0 && !reaches_more {
            return Vec::new();
        }
        let item = self.target(item, hold);
        word(offset, PartKind::Pointer { item, extent, hold })
    }

    /// The shape of the items of an output.
    fn output_items(&mut self, item: Type<'t>) -> ShapeId {
        let access = std::mem::replace(&mut self.access, Access::Own);
        let trail = std::mem::replace(&mut self.trail, Trail::of("item"));
        let id = self.shape(item);
        (self.access, self.trail) = (access, trail);
        if self.plan[id].parts.is_empty() {
            self.data_bytes.insert(id, item.data_bytes());
        }
        id
    }
}

/// How a reference or a `Box` holds its target. A raw pointer does not say.
fn hold(pointer: Type) -> Option<Hold> {
    match pointer.name() {
        name if name.starts_with("&mut ") => Some(Hold::Unique),
        name if name.starts_with('&') => Some(Hold::Shared),
        _ => pointer.owns_or_borrows().then_some(Hold::Owned),
    }
}

/// The item of an unsized struct that is only numbers in a row, such as `Path`.
fn wrapped_number(ty: Type) -> Option<Type> {
    let number = match (ty.tag(), &ty.fields()[..]) {
        (Tag::Basic, _) => return Some(ty),
        (Tag::Struct, [only]) if !ty.is_cell() => wrapped_number(only.ty)?,
        _ => return None,
    };
    (ty.align() == number.align()).then_some(number)
}

fn shifted(mut parts: Vec<Part>, distance: u64) -> Vec<Part> {
    parts.iter_mut().for_each(|part| part.offset += distance);
    parts
}

fn word(offset: u64, kind: PartKind) -> Vec<Part> {
    vec![Part {
        offset,
        size: 8,
        kind,
    }]
}

fn whole(ty: Type, kind: PartKind) -> Vec<Part> {
    vec![Part {
        offset: 0,
        size: ty.size(),
        kind,
    }]
}
