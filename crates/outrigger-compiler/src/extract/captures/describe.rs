//! A job's captures by name, for people.

use std::ops::Range;

use serde::Serialize;

use crate::extract::{Field, Tag, Type};

/// A captured variable, or an output.
#[derive(Serialize)]
pub struct Capture {
    pub name: String,
    pub ty: String,
    /// The offsets of the pointers that lead from the job to what holds it.
    pub holder: Vec<u64>,
    /// Its bytes there.
    pub bytes: Range<u64>,
}

/// The variable behind a closure's field, such as `self.prices` for `_ref__self__prices`.
pub fn variable(field: &str) -> String {
    field
        .strip_prefix("_ref__")
        .unwrap_or(field)
        .replace("__", ".")
}

/// The user's closures in a job.
pub fn bodies(job: Type) -> Vec<Type> {
    let parts = parts(job, &[], 0).into_iter().map(|part| part.ty);
    parts
        .filter(|&ty| !is_ours(ty) && ty.name().starts_with("{closure_env"))
        .collect()
}

pub fn captures(job: Type) -> Vec<Capture> {
    let (mut all, mut variables, mut counts) = (Vec::new(), Vec::new(), [0, 0]);
    for part in parts(job, &[], 0) {
        let capture = |name, ty: Type, offset: u64, size: u64| Capture {
            name,
            ty: ty.name().into(),
            holder: part.holder.clone(),
            bytes: part.offset + offset..part.offset + offset + size,
        };
        if let Some((role, &item)) = role(part.ty).zip(part.ty.parameters().first()) {
            let name = format!("{} {}", ["output", "source"][role], counts[role]);
            all.push(capture(name, item, 0, part.ty.size()));
            counts[role] += 1;
        } else if part.ty.name().starts_with("{closure_env") {
            variables.extend(part.ty.fields().into_iter().map(|field| {
                capture(
                    variable(&field.name),
                    field.ty,
                    field.offset,
                    field.ty.size(),
                )
            }));
        }
    }
    all.extend(variables);
    all
}

/// 0 for an output, and 1 for items that a chain reads.
fn role(ty: Type) -> Option<usize> {
    match ty.path().strip_prefix("outrigger::")? {
        "producer::places::Target" | "producer::places::Fresh" | "producer::room::Spots" => Some(0),
        "view::View" | "producer::moved::Moved" | "producer::moved::Taking" => Some(1),
        _ => None,
    }
}

fn is_ours(ty: Type) -> bool {
    ty.path().starts_with("outrigger::")
}

/// A value in a job that is not mere plumbing.
struct Part<'t> {
    ty: Type<'t>,
    holder: Vec<u64>,
    offset: u64,
}

/// Goes through tuples, references and our own types and closures.
fn parts<'t>(ty: Type<'t>, holder: &[u64], offset: u64) -> Vec<Part<'t>> {
    let is_plumbing = (is_ours(ty) && role(ty).is_none()) || ty.name().starts_with('(');
    match (ty.tag(), ty.base()) {
        (Tag::Pointer, Some(target)) if ty.name().starts_with('&') => {
            parts(target, &[holder, &[offset]].concat(), 0)
        }
        (Tag::Struct, _) if is_plumbing => {
            let inner = |field: Field<'t>| parts(field.ty, holder, offset + field.offset);
            ty.fields().into_iter().flat_map(inner).collect()
        }
        _ => vec![Part {
            ty,
            holder: holder.into(),
            offset,
        }],
    }
}
