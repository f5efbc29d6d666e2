//! Traces each pointer of a kernel to its place in the capture plan, as far as left-out parts are concerned.

use std::collections::HashMap;

use outrigger_abi::captures::{Extent, Omission, PartKind, Plan, ReasonId, ShapeId};
use outrigger_abi::kernel::Parameter;
use outrigger_llvm::{Kind, Module, Opcode, TypeKind, Value};

use crate::analysis::address::accesses;
use crate::analysis::calls::is_address_taken;
use crate::ir::markers::Marker;
use crate::ir::names::{self, Known};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Place {
    /// Nothing is left out there, nor behind any pointer that is loaded from there.
    Clean,
    /// The item's own memory, which may hold any pointer.
    Local,
    /// In one of some values in a row, at an offset into it if that is known.
    At(ShapeId, Option<u64>),
    /// Behind a left-out pointer.
    Lost(ReasonId),
    /// Wherever a pointer leads that has been through the item's memory, or has been a number or a function's result.
    Elsewhere,
    Unknown,
}

impl Place {
    /// Whether it comes straight from captures that lead to a left-out part.
    fn is_captured(self) -> bool {
        matches!(self, Place::At(..) | Place::Lost(_) | Place::Unknown)
    }

    fn join(self, other: Place) -> Place {
        match (self, other) {
            _ if self == other => self,
            (Place::Clean | Place::Local, Place::Clean | Place::Local) => Place::Local,
            _ if !self.is_captured() && !other.is_captured() => Place::Elsewhere,
            (Place::At(a, _), Place::At(b, _)) if a == b => Place::At(a, None),
            _ => Place::Unknown,
        }
    }
}

pub struct Places<'a, 'c> {
    module: &'a Module<'c>,
    plan: &'a Plan,
    /// For each shape, whether it leads to a left-out part.
    is_tainted: Vec<bool>,
    ambient: Vec<Place>,
    /// A pointer that is missing is null, or has not been reached yet.
    known: HashMap<Value<'c>, Place>,
    /// Whether any of the pointers that matter can come [elsewhere](Place::Elsewhere).
    any_escapes: bool,
}

impl<'a, 'c> Places<'a, 'c> {
    pub fn trace(module: &'a Module<'c>, plan: &'a Plan, parameters: &[Parameter]) -> Self {
        let mut this = Places {
            module,
            plan,
            is_tainted: plan.leading_to(|kind| matches!(kind, PartKind::LeftOut { .. })),
            ambient: Vec::new(),
            known: HashMap::new(),
            any_escapes: false,
        };
        let item = crate::passes::item(module);
        for (parameter, value) in parameters.iter().zip(item.parameters()) {
            let place = match *parameter {
                Parameter::Job => this.start_of(Plan::JOB),
                Parameter::Static { shape, .. } => this.start_of(shape),
                Parameter::Pointer { holder, part, .. } => {
                    this.behind(&plan[holder].parts[part].kind)
                }
                _ => Place::Clean,
            };
            this.ambient.extend(parameter.is_ambient().then_some(place));
            this.known.insert(value, place);
        }
        let mut pointers = module.instructions();
        let others = module.functions().into_iter().filter(|&one| one != item);
        pointers.extend(others.flat_map(Value::parameters));
        pointers.retain(|value| value.ty().is_pointer());
        let mut has_changed = true;
        while std::mem::take(&mut has_changed) {
            for &pointer in &pointers {
                let old = this.known.get(&pointer).copied();
                if let Some(new) = join([old, this.derive(pointer)]).filter(|&new| Some(new) != old)
                {
                    this.known.insert(pointer, new);
                    has_changed = true;
                }
            }
        }
        this.any_escapes = module
            .instructions()
            .into_iter()
            .any(|one| this.lets_escape(one));
        this
    }

    /// Never gives [`Place::Elsewhere`].
    pub fn of(&self, pointer: Value<'c>) -> Place {
        match self.get(pointer) {
            Some(Place::Elsewhere) if self.any_escapes => Place::Unknown,
            Some(Place::Elsewhere) | None => Place::Local,
            Some(place) => place,
        }
    }

    /// Whether an instruction takes a pointer that matters to where it is not traced.
    fn lets_escape(&self, user: Value<'c>) -> bool {
        let matters = |value: Value<'c>| self.get(value).is_some_and(Place::is_captured);
        let holds_one = |address: Value<'c>, size: Option<u64>| match self.get(address) {
            Some(Place::At(shape, offset)) => self.loaded(shape, offset.zip(size)) != Place::Clean,
            other => other.is_some_and(Place::is_captured),
        };
        let callee = user.called_function();
        match (user.opcode(), &accesses(user)[..]) {
            (Some(Opcode::Load), [from]) => {
                let size = self.module.access_size_of(user.ty());
                !user.ty().is_pointer() && size >= 8 && holds_one(from.address, Some(size))
            }
            (Some(Opcode::Call), [_, from]) => {
                holds_one(from.address, user.operand(2).as_unsigned())
            }
            (Some(Opcode::Store), _) => matters(user.operand(0)),
            (_, [_]) => user.operands().into_iter().skip(1).any(matters),
            (
                Some(
                    Opcode::GetElementPtr
                    | Opcode::Phi
                    | Opcode::Select
                    | Opcode::Freeze
                    | Opcode::ICmp,
                ),
                _,
            ) => false,
            _ if callee
                .is_some_and(|callee| callee.is_declaration() || !is_address_taken(callee)) =>
            {
                false
            }
            _ => user.operands().into_iter().any(matters),
        }
    }

    fn get(&self, pointer: Value<'c>) -> Option<Place> {
        match pointer.kind() {
            Kind::Instruction | Kind::Parameter => self.known.get(&pointer).copied(),
            Kind::Zero | Kind::Undefined => None,
            _ => Some(Place::Clean),
        }
    }

    fn derive(&self, pointer: Value<'c>) -> Option<Place> {
        let any = |values: &[Value<'c>]| join(values.iter().map(|&value| self.get(value)));
        if pointer.kind() == Kind::Parameter {
            let function = pointer.owner();
            let index = function
                .parameters()
                .iter()
                .position(|&one| one == pointer)?;
            let passed = function.calls().into_iter().map(|call| call.operand(index));
            return match is_address_taken(function) {
                true => join([Some(Place::Elsewhere), any(&Vec::from_iter(passed))]),
                false => any(&Vec::from_iter(passed)),
            };
        }
        let callee = pointer.called_function();
        Some(match pointer.opcode()? {
            Opcode::Alloca => Place::Local,
            Opcode::Phi | Opcode::Freeze => any(&pointer.operands())?,
            Opcode::Select => any(&pointer.operands()[1..])?,
            Opcode::GetElementPtr if pointer.operand(0).kind() == Kind::Zero => Place::Elsewhere,
            Opcode::GetElementPtr => match self.get(pointer.operand(0))? {
                Place::At(shape, offset) => {
                    Place::At(shape, offset.and_then(|at| self.step(pointer, at, shape)))
                }
                other => other,
            },
            Opcode::Load => match self.get(pointer.operand(0))? {
                Place::Clean => Place::Clean,
                Place::At(shape, offset) => self.loaded(shape, offset.map(|offset| (offset, 8))),
                Place::Local | Place::Elsewhere => Place::Elsewhere,
                Place::Lost(_) | Place::Unknown => Place::Unknown,
            },
            _ if matches!(Marker::of(pointer), Some(Marker::Array | Marker::OwnSlot)) => {
                Place::Local
            }
            _ if callee.is_some_and(|callee| callee.name() == names::STATIC_ADDRESS) => {
                self.ambient[pointer.operand(0).as_unsigned()? as usize]
            }
            _ => match callee.and_then(Known::of) {
                Some(Known::OwnElement) => self.get(pointer.operand(0))?,
                Some(Known::Heap) => Place::Local,
                _ if callee.is_some_and(Value::is_declaration) => {
                    let pointers = pointer
                        .arguments()
                        .into_iter()
                        .filter(|one| one.ty().is_pointer());
                    join(
                        pointers
                            .map(|one| self.get(one))
                            .chain([Some(Place::Elsewhere)]),
                    )?
                }
                _ => Place::Elsewhere,
            },
        })
    }

    /// The offset into a value after a `getelementptr`, whose variable indices may only count whole values.
    fn step(&self, pointer: Value<'c>, offset: u64, shape: ShapeId) -> Option<u64> {
        let size = self.plan[shape].size as i64;
        let (mut ty, mut offset) = (pointer.indexed_type().array(0), offset as i64);
        for &index in &pointer.operands()[1..] {
            if ty.kind() == TypeKind::Struct {
                let field = index.as_unsigned()? as usize;
                offset += self.module.offset_of(ty, field) as i64;
                ty = ty.fields()[field];
                continue;
            }
            ty = ty.item();
            let stride = self.module.size_of(ty) as i64;
            match index.as_signed() {
                Some(index) => offset = offset.checked_add(index.checked_mul(stride)?)?,
                None => (stride.checked_mul(factor(index))? % size == 0).then_some(())?,
            }
        }
        Some(offset.rem_euclid(size) as u64)
    }

    fn loaded(&self, shape: ShapeId, bytes: Option<(u64, u64)>) -> Place {
        let parts = self.parts_at(shape, bytes);
        let places = parts.into_iter().map(|(kind, is_certain)| match *kind {
            PartKind::LeftOut {
                how: Omission::Pointer,
                why,
            } if is_certain => Some(Place::Lost(why)),
            PartKind::LeftOut {
                how: Omission::Pointer,
                ..
            } => Some(Place::Unknown),
            PartKind::Pointer { .. } => Some(self.behind(kind)),
            _ => None,
        });
        join(places).unwrap_or(Place::Clean)
    }

    fn behind(&self, pointer: &PartKind) -> Place {
        match *pointer {
            _ if !pointer.leads_to(&self.is_tainted) => Place::Clean,
            PartKind::Pointer {
                ref extent, item, ..
            } => match extent {
                Extent::Slice {
                    header: Some(_), ..
                }
                | Extent::Object { .. }
                | Extent::Table { .. }
                | Extent::Tree(_) => Place::Unknown,
                _ => self.start_of(item),
            },
            _ => Place::Unknown,
        }
    }

    fn start_of(&self, shape: ShapeId) -> Place {
        match self.is_tainted[shape.index()] {
            true => Place::At(shape, Some(0)),
            false => Place::Clean,
        }
    }

    /// The innermost parts that may lie at an offset and a size, or anywhere, each with whether it is sure to.
    pub fn parts_at(&self, shape: ShapeId, bytes: Option<(u64, u64)>) -> Vec<(&'a PartKind, bool)> {
        let whole = &self.plan[shape];
        let bytes = bytes.filter(|(offset, size)| offset.saturating_add(*size) <= whole.size);
        let mut found = Vec::new();
        for part in &whole.parts {
            if bytes.is_some_and(|(offset, size)| {
                offset + size <= part.offset || part.offset + part.size <= offset
            }) {
                continue;
            }
            let within =
                bytes.and_then(|(offset, size)| Some((offset.checked_sub(part.offset)?, size)));
            let mut perhaps = |bytes| {
                let parts = part
                    .kind
                    .inner()
                    .into_iter()
                    .flat_map(|inner| self.parts_at(inner, bytes));
                found.extend(parts.map(|(kind, _)| (kind, false)));
            };
            match part.kind {
                PartKind::Variants { .. } | PartKind::Once { .. } => perhaps(within),
                PartKind::Spill { .. } => perhaps(None),
                PartKind::Array { item } => {
                    let within = within.map(|(offset, size)| (offset % self.plan[item].size, size));
                    found.extend(self.parts_at(item, within));
                }
                _ => found.push((&part.kind, bytes.is_some() || part.size == whole.size)),
            }
        }
        found
    }
}

fn join(places: impl IntoIterator<Item = Option<Place>>) -> Option<Place> {
    places.into_iter().flatten().reduce(Place::join)
}

/// A number that an index is a multiple of.
fn factor(index: Value) -> i64 {
    let constant = || index.operand(1).as_signed();
    let factor = match index.opcode() {
        Some(Opcode::Mul) => constant(),
        Some(Opcode::Shl) => constant()
            .filter(|bits| (0..32).contains(bits))
            .map(|bits| 1 << bits),
        _ => None,
    };
    factor.unwrap_or(1)
}
