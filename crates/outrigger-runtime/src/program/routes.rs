//! What a walk has to look at, for each thing that it may be after.

use outrigger_abi::captures::{Extent, Hold, Omission, PartKind, Plan};
use outrigger_abi::kernel::Parameter;

pub struct Routes {
    /// To copy the captures: everything.
    pub copying: Route,
    /// To use them in place: the buffers, whose device must be checked.
    pub sharing: Route,
    /// Also the memory that holds atomics.
    pub watching: Route,
    pub has_atomics: bool,
    /// For each shape, whether an address lies in it.
    pub holds_address: Vec<bool>,
    /// Whether one lies in an output.
    pub has_deep_outputs: bool,
    /// Whether an output holds an `Arc`.
    pub has_counted_outputs: bool,
}

/// It has one entry for each shape of a plan in each list.
pub struct Route {
    /// Whether to look inside a value.
    pub inside: Vec<bool>,
    /// Whether to follow a parameter that points at one.
    wanted: Vec<bool>,
}

impl Routes {
    pub fn of(plan: &Plan, parameters: &[Parameter]) -> Self {
        let buffers = plan.leading_to(may_be_buffer);
        let atomics = plan.leading_to(|kind| {
            matches!(
                kind,
                PartKind::Atomics { .. }
                    | PartKind::LeftOut {
                        how: Omission::Bytes,
                        ..
                    }
            )
        });
        // The span of a slice covers the atomics in its own items.
        let watched = plan.closure(|kind, known| {
            let is_pointer = matches!(kind, PartKind::Pointer { .. });
            may_be_buffer(kind) || kind.leads_to(known) || (is_pointer && kind.leads_to(&atomics))
        });
        let statics = parameters.iter().filter_map(|parameter| match *parameter {
            Parameter::Static { shape, .. } => Some(shape),
            _ => None,
        });
        let is_counted = |kind: &PartKind| {
            matches!(
                kind,
                PartKind::Pointer {
                    hold: Hold::Counted,
                    ..
                }
            )
        };
        Routes {
            has_atomics: statics
                .chain([Plan::JOB])
                .any(|shape| atomics[shape.index()]),
            holds_address: plan.leading_to(PartKind::is_address),
            has_deep_outputs: plan.outputs_have(PartKind::is_address),
            has_counted_outputs: plan.outputs_have(is_counted),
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
        let is_wanted = match *pointer {
            PartKind::Pointer { item, .. } if self.wanted[item.index()] => true,
            PartKind::Pointer {
                extent: Extent::Tree(_) | Extent::Object { .. },
                ..
            } => pointer.leads_to(&self.wanted),
            _ => false,
        };
        is_wanted || may_be_buffer(pointer)
    }
}

fn may_be_buffer(kind: &PartKind) -> bool {
    kind.is_output() || matches!(kind.extent(), Some(Extent::View))
}
