//! What a walk has to look at, for each thing that it may be after.

use outrigger_abi::captures::{Extent, PartKind, Plan, ShapeId};
use outrigger_abi::kernel::Parameter;
use outrigger_abi::manifest::Kernel;

pub struct Routes {
    /// To copy the captures: everything.
    pub copying: Route,
    /// To use them in place: the buffers, whose device must be checked.
    pub sharing: Route,
    /// Also the memory that holds atomics.
    pub watching: Route,
    pub has_atomics: bool,
}

/// It has one entry for each shape of a plan in each list.
pub struct Route {
    /// Whether to look inside a value.
    pub inside: Vec<bool>,
    /// Whether to follow a parameter that points at one.
    wanted: Vec<bool>,
}

impl Routes {
    pub fn of(kernel: &Kernel) -> Self {
        let plan = &kernel.plan;
        let leads = |kind: &PartKind, known: &[bool]| inner(kind).any(|shape| known[shape.index()]);
        let buffers = closure(plan, |kind, known| {
            may_be_buffer(kind) || leads(kind, known)
        });
        let atomics = closure(plan, |kind, known| {
            matches!(kind, PartKind::Atomics { .. } | PartKind::Unknown { .. })
                || leads(kind, known)
        });
        // The span of a slice covers the atomics in its own items.
        let watched = closure(plan, |kind, known| {
            let is_pointer = matches!(kind, PartKind::Pointer { .. });
            may_be_buffer(kind) || leads(kind, known) || (is_pointer && leads(kind, &atomics))
        });
        let statics = kernel
            .parameters
            .iter()
            .filter_map(|parameter| match *parameter {
                Parameter::Static { shape, .. } => Some(shape),
                _ => None,
            });
        Routes {
            has_atomics: statics
                .chain([Plan::JOB])
                .any(|shape| atomics[shape.index()]),
            copying: Route {
                inside: plan
                    .shapes
                    .iter()
                    .map(|shape| !shape.parts.is_empty())
                    .collect(),
                wanted: vec![true; plan.shapes.len()],
            },
            watching: Route {
                inside: watched,
                wanted: atomics.iter().zip(&buffers).map(|(a, b)| a | b).collect(),
            },
            sharing: Route {
                inside: buffers.clone(),
                wanted: buffers,
            },
        }
    }
}

impl Route {
    pub fn follows(&self, pointer: &PartKind) -> bool {
        may_be_buffer(pointer) || inner(pointer).any(|shape| self.wanted[shape.index()])
    }
}

/// For each shape, whether any of its parts passes a test that may go by the answers for the others.
fn closure(plan: &Plan, test: impl Fn(&PartKind, &[bool]) -> bool) -> Vec<bool> {
    let (mut known, mut has_grown) = (vec![false; plan.shapes.len()], true);
    while std::mem::take(&mut has_grown) {
        // A shape mostly comes before those that it holds.
        for (index, shape) in plan.shapes.iter().enumerate().rev() {
            if !known[index] && shape.parts.iter().any(|part| test(&part.kind, &known)) {
                (known[index], has_grown) = (true, true);
            }
        }
    }
    known
}

fn may_be_buffer(kind: &PartKind) -> bool {
    matches!(
        kind,
        PartKind::Unknown { .. }
            | PartKind::Pointer {
                extent: Extent::View | Extent::Output | Extent::Fresh,
                ..
            }
    )
}

/// The shapes that a part holds or points at.
fn inner(kind: &PartKind) -> impl Iterator<Item = ShapeId> {
    let (cases, others) = match *kind {
        PartKind::Atomics { .. } | PartKind::Counts | PartKind::Unknown { .. } => {
            (&[][..], [None; 2])
        }
        PartKind::Variants {
            ref cases,
            otherwise,
            ..
        } => (&cases[..], [otherwise, None]),
        PartKind::Spill { item, spilled, .. } => (&[][..], [item, spilled].map(Some)),
        PartKind::Pointer {
            item,
            extent: Extent::Tree(ref tree),
            ..
        } => (&[][..], [item, tree.value].map(Some)),
        PartKind::Array { item } | PartKind::Pointer { item, .. } => (&[][..], [Some(item), None]),
    };
    cases
        .iter()
        .map(|case| case.1)
        .chain(others.into_iter().flatten())
}
