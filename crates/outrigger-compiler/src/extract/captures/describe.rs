//! A job's captures by name, for people.

use std::ops::Range;

use serde::Serialize;

use crate::extract::{Field, Tag, Type};

/// A captured variable, or an output.
#[derive(Serialize)]
pub struct Capture {
    pub name: String,
    pub ty: String,
    /// The offset in the job of the pointer to its closure, or `None` for an output, which lies in the job itself.
    pub closure: Option<u64>,
    /// Its bytes in the closure or the job.
    pub bytes: Range<u64>,
}

/// The variable behind a closure's field, such as `self.prices` for `_ref__self__prices`.
pub fn variable(field: &str) -> String {
    field
        .strip_prefix("_ref__")
        .unwrap_or(field)
        .replace("__", ".")
}

/// The user's closures in a job, each with the offset of the pointer to it.
pub fn bodies(job: Type) -> Vec<(u64, Type)> {
    let pointers = job_fields(job)
        .into_iter()
        .filter(|field| field.ty.tag() == Tag::Pointer);
    pointers
        .filter_map(|field| Some((field.offset, field.ty.base()?)))
        .collect()
}

pub fn captures(job: Type) -> Vec<Capture> {
    let capture = |name, ty: Type, closure, field: &Field| Capture {
        name,
        ty: ty.name().into(),
        closure,
        bytes: field.offset..field.offset + field.ty.size(),
    };
    let outputs = job_fields(job)
        .into_iter()
        .filter(|field| is_output(field.ty))
        .enumerate();
    let outputs = outputs.filter_map(|(index, field)| {
        Some(capture(
            format!("output {index}"),
            *field.ty.parameters().first()?,
            None,
            &field,
        ))
    });
    let variables = bodies(job)
        .into_iter()
        .flat_map(|(offset, body)| body.fields().into_iter().map(move |field| (offset, field)));
    outputs
        .chain(
            variables.map(|(offset, field)| {
                capture(variable(&field.name), field.ty, Some(offset), &field)
            }),
        )
        .collect()
}

fn is_output(ty: Type) -> bool {
    ty.path().starts_with("outrigger::outputs::")
}

/// The fields of a job and of the structs that it is made of.
fn job_fields(ty: Type) -> Vec<Field> {
    let expand = |field: Field<'_>| -> bool {
        field.ty.tag() == Tag::Struct
            && !is_output(field.ty)
            && !field.ty.path().starts_with("outrigger::view::")
    };
    let mut all = Vec::new();
    for field in ty.fields() {
        match expand(field.clone()) {
            true => all.extend(job_fields(field.ty).into_iter().map(|inner| Field {
                offset: field.offset + inner.offset,
                ..inner
            })),
            false => all.push(field),
        }
    }
    all
}
