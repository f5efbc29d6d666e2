//! Puts into words what the runtime does with a kernel's parameters and its capture plan, on a device with its own memory.

use outrigger_abi::captures::{Extent, PartKind, Plan};
use outrigger_abi::kernel::{Parameter, Path};
use outrigger_abi::manifest::Kernel;
use serde::Serialize;

use crate::extract::Capture;
use crate::ir::names;

/// What the program has its devices keep. The runtime knows kept data by its address, so any reference may lead there.
#[derive(Clone, Copy)]
pub enum Keeping {
    Nothing,
    Values,
}

#[derive(Serialize)]
pub struct Transfer {
    name: String,
    r#type: String,
    transfer: String,
}

/// One for each capture, and then for each static.
pub fn transfers(kernel: &Kernel, captures: &[Capture], keeping: Keeping) -> Vec<Transfer> {
    let plan = &kernel.plan;
    let captures = captures.iter().map(|capture| {
        let input = match keeping {
            _ if is_resident(&capture.ty) => "kept on the device, and used in place",
            Keeping::Values => "used in place if it is kept, or else copied in",
            Keeping::Nothing => COPIED,
        };
        Transfer {
            name: capture.name.clone(),
            r#type: capture.ty.clone(),
            transfer: Use::of(kernel, capture).words(plan, input),
        }
    });
    let statics = kernel.parameters.iter().filter_map(|parameter| {
        let Parameter::Static { symbol, shape } = parameter else {
            return None;
        };
        let whole = Use {
            is_copied: true,
            parts: Vec::from_iter(plan[*shape].parts.iter().map(|part| (&part.kind, false))),
            ..Use::default()
        };
        let is_vtable = plan.vtables.iter().any(|vtable| vtable.symbol == *symbol);
        (!is_vtable).then(|| Transfer {
            name: names::path(symbol),
            r#type: "static".into(),
            transfer: whole.words(plan, COPIED),
        })
    });
    captures.chain(statics).collect()
}

const COPIED: &str = "copied in";

fn is_atomic(kind: &PartKind) -> bool {
    matches!(kind, PartKind::Atomics { .. })
}

fn is_resident(ty: &str) -> bool {
    let path = ty.trim_start_matches('&').split('<').next();
    path.is_some_and(|path| path.starts_with("outrigger::") && path.ends_with("::Resident"))
}

/// What a launch takes of one value.
#[derive(Default)]
struct Use<'k> {
    is_passed: bool,
    /// Whether its own bytes are copied.
    is_copied: bool,
    /// The parts that the runtime's walk starts from, each with whether the loop overwrites its items.
    parts: Vec<(&'k PartKind, bool)>,
}

impl<'k> Use<'k> {
    fn of(kernel: &'k Kernel, capture: &Capture) -> Self {
        let (plan, mut found) = (&kernel.plan, Use::default());
        let offsets = |path: &Path| Vec::from_iter(path.iter().map(|step| step.offset));
        let lies_in_it = |path: &Path| {
            let path = offsets(path);
            let own = path.strip_prefix(&capture.holder[..]);
            own.and_then(<[u64]>::first)
                .is_some_and(|offset| capture.bytes.contains(offset))
        };
        for parameter in &kernel.parameters {
            match parameter {
                Parameter::Scalar { path, .. } => found.is_passed |= lies_in_it(path),
                Parameter::Pointer {
                    path,
                    holder,
                    part,
                    overwritten,
                } if lies_in_it(path) => {
                    found
                        .parts
                        .push((&plan[*holder].parts[*part].kind, *overwritten));
                }
                Parameter::Pointer { path, .. } if capture.holder.starts_with(&offsets(path)) => {
                    found.take_whole(plan, capture);
                }
                Parameter::Job => found.take_whole(plan, capture),
                _ => {}
            }
        }
        found
    }

    /// The kernel gets an address that leads to the capture, so all of it goes.
    fn take_whole(&mut self, plan: &'k Plan, capture: &Capture) {
        let holder = capture.holder.iter().try_fold(Plan::JOB, |shape, &offset| {
            match plan[shape]
                .parts
                .iter()
                .find(|part| part.offset == offset)?
                .kind
            {
                PartKind::Pointer { item, .. } => Some(item),
                _ => None,
            }
        });
        let parts = holder.iter().flat_map(|&shape| &plan[shape].parts);
        let own = Vec::from_iter(parts.filter(|part| capture.bytes.contains(&part.offset)));
        self.is_copied |= own.is_empty();
        self.parts
            .extend(own.iter().map(|part| (&part.kind, false)));
    }

    /// `input` are the words for data that the loop only reads.
    fn words(&self, plan: &Plan, input: &'static str) -> String {
        let mut ways = Vec::from_iter(self.is_copied.then_some(input));
        for &(kind, overwritten) in &self.parts {
            let way = match kind.extent() {
                Some(Extent::View) => "used in place if it is a buffer, or else copied in",
                Some(Extent::Output) if !overwritten => "copied in and back, unless it is a buffer",
                Some(Extent::Output | Extent::Fresh) => "copied back, unless it is a buffer",
                // A device keeps no atomics.
                Some(_)
                    if kind
                        .inner()
                        .iter()
                        .any(|&item| plan[item].parts.iter().any(|part| is_atomic(&part.kind))) =>
                {
                    COPIED
                }
                Some(_) => input,
                None => continue,
            };
            if !ways.contains(&way) {
                ways.push(way);
            }
        }
        let holds = |test: fn(&PartKind) -> bool| {
            let known = plan.leading_to(test);
            let mut inputs = self.parts.iter().filter(|part| !part.0.is_output());
            inputs
                .any(|&(kind, _)| (test(kind) && kind.extent().is_none()) || kind.leads_to(&known))
        };
        if holds(|kind| matches!(kind.extent(), Some(Extent::View))) {
            ways.push("its buffers are used in place");
        }
        if holds(is_atomic) {
            ways.push("changed atomics are copied back");
        }
        if holds(|kind| matches!(kind, PartKind::LeftOut { .. })) {
            ways.push("what cannot be copied is left out");
        }
        match &ways[..] {
            [] if self.is_passed || !self.parts.is_empty() => "passed as parameters".into(),
            [] => "not used".into(),
            _ => ways.join("; "),
        }
    }
}
