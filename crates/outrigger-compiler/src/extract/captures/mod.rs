//! Makes a capture plan from the debug info of a job's type.

mod adapters;
mod describe;
mod statics;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::Range;

use outrigger_abi::captures::{Extent, Part, PartKind, Plan, Shape, ShapeId};
use serde::Serialize;

pub use self::describe::{Capture, bodies};
pub use self::statics::Static;
use super::{Field, Tag, Type};
use crate::report::Refusal;

/// What the types of a loop's captures and statics say.
#[derive(Default, Serialize)]
pub struct Layouts {
    pub plan: Plan,
    /// For the shape of each output's items, the bytes that are not padding.
    pub data_bytes: BTreeMap<ShapeId, Vec<Range<u64>>>,
    /// The shape of each static that the loop may reach, by its symbol.
    pub statics: BTreeMap<String, Result<ShapeId, Refusal>>,
    pub captures: Vec<Capture>,
}

#[derive(Clone, Default)]
pub struct Planner<'t> {
    plan: Plan,
    data_bytes: BTreeMap<ShapeId, Vec<Range<u64>>>,
    ids: HashMap<Type<'t>, ShapeId>,
    /// What `Arc`s point at.
    counted: HashSet<Type<'t>>,
    /// The targets of pointers, each with the trail that led to it. They wait, since types can be recursive.
    waiting: Vec<(Type<'t>, Vec<String>)>,
    /// The captured variable and the fields that lead to the type at hand.
    trail: Vec<String>,
}

type Planned<T = ()> = Result<T, Refusal>;

impl<'t> Planner<'t> {
    pub fn plan(job: Type<'t>, statics: impl Iterator<Item = Static<'t>>) -> Planned<Layouts> {
        let mut planner = Planner::default();
        planner.shape(job)?;
        while let Some((ty, trail)) = planner.waiting.last().cloned() {
            planner.trail = trail;
            planner.shape(ty)?;
        }
        let statics = statics
            .map(|global| (global.symbol.clone(), planner.static_shape(&global)))
            .collect();
        Ok(Layouts {
            plan: planner.plan,
            data_bytes: planner.data_bytes,
            statics,
            captures: describe::captures(job),
        })
    }

    /// The shape of a type, with its parts worked out.
    fn shape(&mut self, ty: Type<'t>) -> Planned<ShapeId> {
        let id = self.target(ty);
        if let Some(index) = self.waiting.iter().rposition(|waiting| waiting.0 == ty) {
            self.waiting.remove(index);
            self.plan.shapes[id.index()].parts = self.parts(ty)?;
        }
        Ok(id)
    }

    /// The shape of a pointer's target, whose parts may be worked out later.
    fn target(&mut self, ty: Type<'t>) -> ShapeId {
        self.ids.get(&ty).copied().unwrap_or_else(|| {
            let id = self.add_shape(ty, Vec::new());
            self.ids.insert(ty, id);
            self.waiting.push((ty, self.trail.clone()));
            id
        })
    }

    fn add_shape(&mut self, ty: Type, parts: Vec<Part>) -> ShapeId {
        self.plan.shapes.push(Shape {
            size: ty.size(),
            align: ty.align(),
            parts,
        });
        ShapeId(self.plan.shapes.len() as u32 - 1)
    }

    fn parts(&mut self, ty: Type<'t>) -> Planned<Vec<Part>> {
        if ty.size() == 0 {
            return Ok(Vec::new());
        }
        if let Some(parts) = self.adapt(ty)? {
            return Ok(parts);
        }
        let is_reference = ty.name().starts_with('&');
        match ty.tag() {
            Tag::Pointer if is_reference => self.thin_pointer(ty).map(shared),
            Tag::Pointer => self.thin_pointer(ty),
            Tag::Struct if is_reference => self.wide_pointer(ty).map(shared),
            Tag::Struct if ty.is_wide_pointer() => self.wide_pointer(ty),
            Tag::Struct => self.members(ty),
            Tag::Enum => self.variants(ty),
            Tag::Array => {
                let item = self.shape(ty.base().expect("an array has an item type"))?;
                Ok(match self.plan[item].parts[..] {
                    [] => Vec::new(),
                    [
                        Part {
                            size,
                            kind: PartKind::Atomics { width },
                            ..
                        },
                    ] if size == self.plan[item].size => whole(ty, PartKind::Atomics { width }),
                    _ => whole(ty, PartKind::Array { item }),
                })
            }
            Tag::Union if !self.members(ty)?.is_empty() => Err(self.refuse(
                &format!(
                    "the union `{}`, which may or may not hold a pointer or an atomic",
                    ty.name()
                ),
                "capture an enum or a `Vec` in its place",
            )),
            Tag::Union | Tag::Basic | Tag::Enumeration => Ok(Vec::new()),
            Tag::Function | Tag::Unknown => Ok(unknown(ty, ty)),
        }
    }

    fn members(&mut self, ty: Type<'t>) -> Planned<Vec<Part>> {
        // The job's own fields are not the user's business.
        let is_closure = ty.name().starts_with("{closure_env");
        let is_named = is_closure || !self.trail.is_empty();
        let mut parts = Vec::new();
        for field in ty.fields() {
            let name = if is_closure {
                describe::variable(&field.name)
            } else {
                field.name.trim_start_matches("__").into()
            };
            self.trail.extend(is_named.then_some(name));
            parts.extend(self.field(&field)?);
            self.trail
                .truncate(self.trail.len() - usize::from(is_named));
        }
        Ok(parts)
    }

    /// The parts of a field, at their offsets in the type that holds it.
    fn field(&mut self, field: &Field<'t>) -> Planned<Vec<Part>> {
        let shape = self.shape(field.ty)?;
        Ok(self.plan[shape]
            .parts
            .iter()
            .map(|part| Part {
                offset: part.offset + field.offset,
                ..part.clone()
            })
            .collect())
    }

    fn variants(&mut self, ty: Type<'t>) -> Planned<Vec<Part>> {
        let mut shapes = Vec::new();
        for variant in ty.fields() {
            shapes.push((variant.value, self.shape(variant.ty)?));
        }
        let Some(tag) = ty.discriminant() else {
            // All variants but one are uninhabited and empty.
            return Ok(shapes
                .iter()
                .flat_map(|shape| self.plan[shape.1].parts.clone())
                .collect());
        };
        if shapes
            .iter()
            .all(|shape| self.plan[shape.1].parts.is_empty())
        {
            return Ok(Vec::new());
        }
        let cases = shapes
            .iter()
            .filter_map(|&(value, shape)| Some((value?, shape)))
            .collect();
        let otherwise = shapes
            .iter()
            .find(|shape| shape.0.is_none())
            .map(|shape| shape.1);
        Ok(whole(
            ty,
            PartKind::Variants {
                tag: tag.start as i64,
                tag_width: (tag.end - tag.start) as u8,
                cases,
                otherwise,
            },
        ))
    }

    fn thin_pointer(&mut self, ty: Type<'t>) -> Planned<Vec<Part>> {
        match ty.base() {
            Some(target) if target.tag() == Tag::Function => Err(self.refuse(
                &format!("the function pointer `{}`, whose target the compiler cannot know", ty.name()),
                "take the function as a generic `impl Fn`, or capture an enum and `match` on it in the loop",
            )),
            Some(target) if ty.owns_or_borrows() => Ok(self.pointer(0, target, Extent::One)),
            _ => Err(self.refuse_raw_pointer(ty)),
        }
    }

    fn wide_pointer(&mut self, ty: Type<'t>) -> Planned<Vec<Part>> {
        if !ty.owns_or_borrows() {
            return Err(self.refuse_raw_pointer(ty));
        }
        self.unsized_target(ty, ty.target_name(), None)
    }

    /// The part for a pointer to the unsized type called `name`, which may follow a header.
    fn unsized_target(
        &mut self,
        pointer: Type<'t>,
        name: &str,
        header: Option<(ShapeId, Type<'t>)>,
    ) -> Planned<Vec<Part>> {
        let (Some(data), Some(length)) = (
            Field::find(pointer, "data_ptr"),
            Field::find(pointer, "length"),
        ) else {
            return Err(self.refuse(
                &format!("the trait object `{}`, whose type the compiler cannot know", pointer.name()),
                "make the code generic, or capture an enum; a trait object that is made inside the loop works",
            ));
        };
        // Debug info describes an unsized tail as one of its items.
        let target = header.map_or_else(
            || data.ty.base().expect("a slice has an item type"),
            |header| header.1,
        );
        let is_slice = name.starts_with('[') || name.split([',', '>']).next() == Some("str");
        let item = match wrapped_number(target) {
            _ if is_slice => target,
            _ if target.tag() == Tag::Unknown => return Ok(unknown(pointer, target)),
            Some(number) => number,
            None => {
                let cause = format!(
                    "the unsized `{}`, whose extent the compiler cannot know",
                    target.name()
                );
                return Err(self.refuse(&cause, "capture its fields, with the last one as a slice"));
            }
        };
        let extent = Extent::Slice {
            length: length.relative_to(&data),
            header: header.map(|header| header.0),
        };
        Ok(self.pointer(data.offset, item, extent))
    }

    /// The part for a pointer. One to zero-sized items is a plain number, unless it also reaches a header or a table.
    fn pointer(&mut self, offset: u64, item: Type<'t>, extent: Extent) -> Vec<Part> {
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
        vec![Part {
            offset,
            size: 8,
            kind: PartKind::Pointer {
                item: self.target(item),
                extent,
                is_shared: false,
            },
        }]
    }

    /// The shape of the items of an output, which are copied as they are.
    fn output_items(&mut self, item: Type<'t>) -> Planned<ShapeId> {
        self.require_no_pointer(item, "writes or returns")?;
        let parts = item.find_unknown().map(|part| unknown(item, part));
        let id = self.add_shape(item, parts.unwrap_or_default());
        self.data_bytes.insert(id, item.data_bytes());
        Ok(id)
    }

    fn require_no_pointer(&self, item: Type, verb: &str) -> Planned {
        item.find_pointer().map_or(Ok(()), |pointer| {
            Err(Refusal::new(
                format!("{verb} items of the type `{}`, which holds the pointer `{}`", item.name(), pointer.name()),
                "a device's addresses mean nothing to the host: use an index, an array or a copy of the value",
            ))
        })
    }

    fn refuse_raw_pointer(&self, ty: Type) -> Refusal {
        let cause = format!(
            "the raw pointer `{}`, whose extent the compiler cannot know",
            ty.name()
        );
        self.refuse(&cause, "capture a slice or a reference to the data")
    }

    fn refuse(&self, what: &str, help: &str) -> Refusal {
        Refusal::new(
            match &self.trail[..] {
                [] => format!("captures {what}"),
                [variable] => format!("captures `{variable}`, which holds {what}"),
                [variable, ..] => format!(
                    "captures `{variable}`, whose part `{}` holds {what}",
                    self.trail.join(".")
                ),
            },
            help,
        )
    }
}

/// The part for a type that cannot be copied, because nothing is known of `cause`.
fn unknown(ty: Type, cause: Type) -> Vec<Part> {
    let what = format!(
        "a `{}`, whose fields rustc's debug info leaves out, as it does for a generic type inside another instance of itself; \
         put the inner one in a struct without generic parameters",
        cause.name()
    );
    whole(ty, PartKind::Unknown { what })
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

/// Says of pointers that their targets may outlive them.
fn shared(mut parts: Vec<Part>) -> Vec<Part> {
    for part in &mut parts {
        if let PartKind::Pointer { is_shared, .. } = &mut part.kind {
            *is_shared = true;
        }
    }
    parts
}

fn whole(ty: Type, kind: PartKind) -> Vec<Part> {
    vec![Part {
        offset: 0,
        size: ty.size(),
        kind,
    }]
}
