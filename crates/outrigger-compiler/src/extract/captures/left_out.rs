//! The parts that a device with its own memory cannot be given, each with its name and a way out.

use outrigger_abi::captures::{Omission, Part, PartKind, Reason, ReasonId};

use super::{Planner, describe, whole, word};
use crate::extract::{Field, Tag, Type};

/// The way from a variable to the type at hand, in the user's words.
#[derive(Clone, Default)]
pub struct Trail<'t> {
    names: Vec<String>,
    /// The type of `std`'s that the way has entered, whose fields mean nothing to the user.
    wrapper: Option<Type<'t>>,
}

impl<'t> Trail<'t> {
    pub fn of(variable: &str) -> Self {
        Trail {
            names: vec![variable.into()],
            wrapper: None,
        }
    }

    /// Gives what [`leave`](Self::leave) takes.
    pub fn enter(&mut self, ty: Type<'t>) -> Option<Type<'t>> {
        let outer = self.wrapper;
        self.wrapper = match ty.name_in_std() {
            Some("ArcInner") => None,
            Some(_) if ty.tag() == Tag::Struct && !is_variant(ty) => outer.or(Some(ty)),
            None if !ty.namespaces().is_empty() => None,
            _ => outer,
        };
        outer
    }

    pub fn leave(&mut self, outer: Option<Type<'t>>) {
        self.wrapper = outer;
    }

    /// Gives what [`ascend`](Self::ascend) takes. The job's own fields are not the user's business.
    pub fn descend(&mut self, ty: Type, field: &Field) -> usize {
        let depth = self.names.len();
        if ty.name().starts_with("{closure_env") && ty.path().starts_with("outrigger::") {
            return depth;
        } else if ty.name().starts_with("{closure_env") {
            self.names.push(describe::variable(&field.name));
        } else if depth != 0 && ty.name_in_std().is_none() && !is_variant(ty) {
            self.names.push(field.name.trim_start_matches("__").into());
        }
        depth
    }

    pub fn ascend(&mut self, depth: usize) {
        self.names.truncate(depth);
    }
}

fn is_variant(ty: Type) -> bool {
    let scope = ty.namespaces().last();
    scope.is_some_and(|scope| scope.starts_with(char::is_uppercase))
}

impl<'t> Planner<'t> {
    pub(super) fn raw_pointer(&mut self, ty: Type<'t>) -> Vec<Part> {
        let wrapper = self.trail.wrapper.map(Type::path).unwrap_or_default();
        let (which, help) = match wrapper.starts_with("std::sync::mp") {
            true => (
                "which only the host's threads can use",
                "return the values as results, and send them after the loop",
            ),
            false => (
                "whose extent the compiler cannot know",
                "capture a slice or a reference, or state the pointer's extent with `outrigger::extent!`",
            ),
        };
        self.opaque_pointer(ty, which, help)
    }

    pub(super) fn unsized_struct(&mut self, pointer: Type<'t>) -> Vec<Part> {
        self.opaque_pointer(
            pointer,
            "whose target has a size that the compiler cannot know",
            "capture its fields, with the last one as a slice or a trait object",
        )
    }

    /// A length beside the address stays as it is.
    fn opaque_pointer(&mut self, ty: Type<'t>, which: &str, help: &str) -> Vec<Part> {
        let kind = self.omit(Omission::Pointer, ty, which, help);
        let addresses = ty.fields().into_iter();
        let addresses = addresses.filter(|field| field.ty.tag() == Tag::Pointer);
        match ty.tag() {
            Tag::Pointer => word(0, kind),
            _ => Vec::from_iter(addresses.flat_map(|field| word(field.offset, kind.clone()))),
        }
    }

    pub(super) fn union(&mut self, ty: Type<'t>) -> Vec<Part> {
        self.omit_all(
            ty,
            "which may or may not hold a pointer or an atomic",
            "use an enum or a `Vec` in its place",
        )
    }

    /// The part for a type that cannot be copied, because nothing is known of `cause`.
    pub(super) fn unknown(&mut self, ty: Type<'t>, cause: Type) -> Vec<Part> {
        let which = format!(
            "for rustc's debug info leaves out the fields of `{}`, as it does for a generic type inside another instance of itself",
            cause.name()
        );
        let help = "put the inner one in a struct without generic parameters";
        self.omit_all(ty, &which, help)
    }

    pub(super) fn omit_all(&mut self, ty: Type<'t>, which: &str, help: &str) -> Vec<Part> {
        whole(ty, self.omit(Omission::Bytes, ty, which, help))
    }

    /// `which` is a clause on the type.
    pub(super) fn omit(
        &mut self,
        how: Omission,
        ty: Type<'t>,
        which: &str,
        help: &str,
    ) -> PartKind {
        let ty = self.trail.wrapper.unwrap_or(ty).name();
        let what = match &self.trail.names[..] {
            [] => format!("a `{ty}`, {which}"),
            names => format!("`{}`, a `{ty}`, {which}", names.join(".")),
        };
        let (reason, reasons) = (
            Reason {
                what,
                help: help.into(),
            },
            &mut self.plan.reasons,
        );
        let index = reasons.iter().position(|known| *known == reason);
        let why = ReasonId(index.unwrap_or(reasons.len()) as u32);
        reasons.extend(index.is_none().then_some(reason));
        PartKind::LeftOut { how, why }
    }
}
