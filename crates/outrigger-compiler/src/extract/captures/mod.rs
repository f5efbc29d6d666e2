//! Makes a capture plan from the debug info of a job's type.

mod adapters;
mod describe;
mod types;

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use outrigger_abi::captures::{Extent, Part, PartKind, Plan, Shape, ShapeId};
use outrigger_llvm::{DebugType, Tag, Value};
use serde::Serialize;

pub use self::describe::{Capture, bodies};
pub use self::types::{Field, fields};
use self::types::{data_bytes, find_pointer, path_of};
use crate::{Refusal, names};

/// What the types of a loop's captures and statics say.
#[derive(Default, Serialize)]
pub struct Layouts {
    pub plan: Plan,
    /// For the shape of each output's items, the bytes that are not padding.
    pub data_bytes: BTreeMap<ShapeId, Vec<Range<u64>>>,
    /// The shape of each writable static that the loop may reach, by its symbol.
    pub statics: BTreeMap<String, Result<ShapeId, Refusal>>,
    pub captures: Vec<Capture>,
}

#[derive(Default)]
pub struct Planner<'c> {
    plan: Plan,
    data_bytes: BTreeMap<ShapeId, Vec<Range<u64>>>,
    ids: HashMap<DebugType<'c>, ShapeId>,
    /// The targets of pointers, each with the trail that led to it. They wait, since types can be recursive.
    waiting: Vec<(DebugType<'c>, Vec<String>)>,
    /// The captured variable and the fields that lead to the type at hand.
    trail: Vec<String>,
}

type Planned<T = ()> = Result<T, Refusal>;

impl<'c> Planner<'c> {
    pub fn plan(job: DebugType<'c>, statics: impl Iterator<Item = Value<'c>>) -> Planned<Layouts> {
        let mut planner = Planner::default();
        planner.shape(job)?;
        while let Some((ty, trail)) = planner.waiting.last().cloned() {
            planner.trail = trail;
            planner.shape(ty)?;
        }
        let statics = statics
            .map(|global| (global.name(), planner.static_shape(global)))
            .collect();
        Ok(Layouts {
            plan: planner.plan,
            data_bytes: planner.data_bytes,
            statics,
            captures: describe::captures(job),
        })
    }

    /// The shape of a type, with its parts worked out.
    fn shape(&mut self, ty: DebugType<'c>) -> Planned<ShapeId> {
        let id = self.target(ty);
        if let Some(index) = self.waiting.iter().rposition(|waiting| waiting.0 == ty) {
            self.waiting.remove(index);
            self.plan.shapes[id.index()].parts = self.parts(ty)?;
        }
        Ok(id)
    }

    /// The shape of a pointer's target, whose parts may be worked out later.
    fn target(&mut self, ty: DebugType<'c>) -> ShapeId {
        self.ids.get(&ty).copied().unwrap_or_else(|| {
            let id = self.add_shape(ty, Vec::new());
            self.ids.insert(ty, id);
            self.waiting.push((ty, self.trail.clone()));
            id
        })
    }

    fn add_shape(&mut self, ty: DebugType, parts: Vec<Part>) -> ShapeId {
        self.plan.shapes.push(Shape {
            size: ty.size(),
            align: ty.align(),
            parts,
        });
        ShapeId(self.plan.shapes.len() as u32 - 1)
    }

    fn parts(&mut self, ty: DebugType<'c>) -> Planned<Vec<Part>> {
        if ty.size() == 0 {
            return Ok(Vec::new());
        }
        if let Some(parts) = self.adapt(ty)? {
            return Ok(parts);
        }
        match ty.tag() {
            Tag::Pointer => self.thin_pointer(ty),
            Tag::Struct if types::is_wide_pointer(ty) => self.wide_pointer(ty),
            Tag::Struct => match ty
                .members()
                .first()
                .filter(|member| member.tag() == Tag::Variants)
            {
                Some(&variants) => self.variants(ty, variants),
                None => self.members(ty),
            },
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
            _ => Ok(Vec::new()),
        }
    }

    fn members(&mut self, ty: DebugType<'c>) -> Planned<Vec<Part>> {
        // The job's own fields are not the user's business.
        let is_closure = ty.name().starts_with("{closure_env");
        let is_named = is_closure || !self.trail.is_empty();
        let mut parts = Vec::new();
        for field in fields(ty) {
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
    fn field(&mut self, field: &Field<'c>) -> Planned<Vec<Part>> {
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

    fn variants(&mut self, ty: DebugType<'c>, variants: DebugType<'c>) -> Planned<Vec<Part>> {
        let mut shapes = Vec::new();
        for variant in variants.members() {
            shapes.push((
                variant.discriminant_value(),
                self.shape(variant.base().expect("a variant has a type"))?,
            ));
        }
        let Some(tag) = variants.discriminant() else {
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
        let mask = u128::MAX >> (128 - 8 * tag.size());
        let cases = shapes
            .iter()
            .filter_map(|&(value, shape)| Some((value? & mask, shape)))
            .collect();
        let otherwise = shapes
            .iter()
            .find(|shape| shape.0.is_none())
            .map(|shape| shape.1);
        Ok(whole(
            ty,
            PartKind::Variants {
                tag: tag.offset() as i64,
                tag_width: tag.size() as u8,
                cases,
                otherwise,
            },
        ))
    }

    fn thin_pointer(&mut self, ty: DebugType<'c>) -> Planned<Vec<Part>> {
        match ty.base() {
            Some(target) if target.tag() == Tag::Function => Err(self.refuse(
                &format!("the function pointer `{}`, whose target the compiler cannot know", ty.name()),
                "take the function as a generic `impl Fn`, or capture an enum and `match` on it in the loop",
            )),
            Some(target) if types::owns_or_borrows(ty) => Ok(self.pointer(0, target, Extent::One)),
            _ => Err(self.refuse_raw_pointer(ty)),
        }
    }

    fn wide_pointer(&mut self, ty: DebugType<'c>) -> Planned<Vec<Part>> {
        if !types::owns_or_borrows(ty) {
            return Err(self.refuse_raw_pointer(ty));
        }
        self.unsized_target(ty, types::target_name(&ty.name()), None)
    }

    /// The part for a pointer to the unsized type called `name`, which may follow a header.
    fn unsized_target(
        &mut self,
        pointer: DebugType<'c>,
        name: &str,
        header: Option<(ShapeId, DebugType<'c>)>,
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
        let is_bytes = [
            "std::path::Path",
            "std::ffi::os_str::OsStr",
            "core::ffi::c_str::CStr",
        ]
        .contains(&path_of(target).as_str());
        let item = match &fields(target)[..] {
            _ if is_slice => target,
            _ if is_bytes => std::iter::successors(Some(target), |&ty| Some(fields(ty).pop()?.ty))
                .last()
                .unwrap_or(target),
            [only] if only.ty.tag() == Tag::Basic => only.ty,
            _ => {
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
    fn pointer(&mut self, offset: u64, item: DebugType<'c>, extent: Extent) -> Vec<Part> {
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
            },
        }]
    }

    /// The shape of the items of an output, which are copied as they are.
    fn output_items(&mut self, item: DebugType<'c>) -> Planned<ShapeId> {
        self.require_no_pointer(item, "writes or returns")?;
        let id = self.add_shape(item, Vec::new());
        self.data_bytes.insert(id, data_bytes(item));
        Ok(id)
    }

    fn require_no_pointer(&self, item: DebugType, verb: &str) -> Planned {
        find_pointer(item).map_or(Ok(()), |pointer| {
            Err(Refusal::new(
                format!("{verb} items of the type `{}`, which holds the pointer `{}`", item.name(), pointer.name()),
                "a device's addresses mean nothing to the host: use an index, an array or a copy of the value",
            ))
        })
    }

    /// A static's shape, in which all bytes are written back if they change, as those of a `static mut` may.
    fn static_shape(&mut self, global: Value<'c>) -> Planned<ShapeId> {
        let name = names::path(&global.name());
        let refuse = |what: &str| {
            let help = "a loop may use constant statics, and writable ones of plain data and integer atomics; \
                        read this one before the loop and capture the value";
            Refusal::new(
                format!("uses the writable static `{name}`, which {what}"),
                help,
            )
        };
        let ty = global
            .debug_type()
            .ok_or_else(|| refuse("belongs to the host's runtime"))?;
        let mut own = Planner::default();
        let parts = own.parts(ty).ok().filter(|_| find_pointer(ty).is_none());
        let atomics = |part: &Part| matches!(part.kind, PartKind::Atomics { .. });
        let mut parts = parts.ok_or_else(|| refuse(&format!("is a `{}`", ty.name())))?;
        if !parts.iter().all(atomics) {
            parts = own
                .flatten(&parts, 0)
                .ok_or_else(|| refuse("has atomics inside an enum"))?;
        }
        parts.sort_by_key(|part| part.offset);
        let starts = parts.iter().map(|part| part.offset).chain([ty.size()]);
        let ends = [0]
            .into_iter()
            .chain(parts.iter().map(|part| part.offset + part.size));
        let gaps: Vec<_> = ends
            .zip(starts)
            .filter(|(end, start)| end < start)
            .collect();
        parts.extend(gaps.into_iter().map(|(offset, end)| Part {
            offset,
            size: end - offset,
            kind: PartKind::Atomics { width: 1 },
        }));
        Ok(self.add_shape(ty, parts))
    }

    /// The atomics in parts, with arrays spelled out.
    fn flatten(&self, parts: &[Part], base: u64) -> Option<Vec<Part>> {
        let mut flat = Vec::new();
        for part in parts {
            match part.kind {
                PartKind::Atomics { .. } => flat.push(Part {
                    offset: base + part.offset,
                    ..part.clone()
                }),
                PartKind::Array { item } => {
                    for offset in (0..part.size).step_by(self.plan[item].size as usize) {
                        flat.extend(
                            self.flatten(&self.plan[item].parts, base + part.offset + offset)?,
                        );
                    }
                }
                _ => return None,
            }
        }
        Some(flat)
    }

    fn refuse_raw_pointer(&self, ty: DebugType) -> Refusal {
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

fn whole(ty: DebugType, kind: PartKind) -> Vec<Part> {
    vec![Part {
        offset: 0,
        size: ty.size(),
        kind,
    }]
}
