//! Turns loads from the captures into parameters of the item function.
//!
//! The function starts with one pointer, to the job. A load at a fixed place behind it, or behind a reference that is
//! loaded so, gives the same value for every item, and the runtime can read it instead. So does one from the item
//! of a slice that a captured number [picks]. A pointer that is then unused
//! is dropped, so only what the loop needs is copied. Nothing is copied twice, so addresses compare as on the host.

mod picks;

use std::collections::{HashMap, VecDeque};

use outrigger_abi::captures::{self, Extent, Omission, PartKind, Plan, Relative, ShapeId};
use outrigger_abi::kernel::{MAX_PARAMETERS, Parameter, Path, Pick, Step};
use outrigger_llvm::{Builder, Module, On, Opcode, Type, TypeKind, Value, memory};

use self::picks::Picked;
use crate::analysis::address;
use crate::extract::Layouts;
use crate::ir::{edit, names};
use crate::report::Error;

/// The widest load that is split into parameters, in bytes.
const WIDEST: u64 = 64;

/// Leaves the item function with these parameters, and then `x`, `y` and `z`.
pub fn promote(module: &Module, layouts: &Layouts) -> Result<Vec<Parameter>, Error> {
    let (item, plan) = (super::item(module), &layouts.plan);
    let mut promotion = Promotion {
        module,
        plan,
        item,
        parameters: Vec::new(),
        known: HashMap::new(),
        holders: VecDeque::new(),
        slices: VecDeque::new(),
    };
    let job = promotion.add(Parameter::Job, module.context().pointer());
    item.parameters()[0].replace_uses(job);
    promotion.follow(job);

    let (mut parameters, stand_ins): (Vec<_>, Vec<_>) = promotion.parameters.into_iter().unzip();
    let mut types: Vec<Type> = stand_ins.iter().map(|value: &Value| value.ty()).collect();
    let statics: Vec<_> = layouts
        .statics
        .iter()
        .filter_map(|(symbol, shape)| Some((module.global(symbol)?, symbol, *shape.as_ref().ok()?)))
        .collect();
    for (index, (global, symbol, shape)) in statics
        .into_iter()
        .filter(|one| !one.0.is_read_only() && !one.0.users().is_empty())
        .enumerate()
    {
        mark_static(module, global, index);
        parameters.push(Parameter::Static {
            symbol: symbol.clone(),
            shape,
        });
        types.push(module.context().pointer());
    }

    let old: Vec<_> = types.iter().map(|_| None).chain((1..4).map(Some)).collect();
    types.extend([module.context().integer(64); 3]);
    let item = edit::change_signature(module, item, module.context().void().function(&types), &old);
    stand_ins
        .into_iter()
        .zip(item.parameters())
        .for_each(|(stand_in, parameter)| stand_in.replace(parameter));
    parameters
        .iter()
        .enumerate()
        .for_each(|(index, parameter)| describe(module, item, index, parameter, plan));
    super::peeling::allow(module);
    edit::simplify(module)?;
    drop_unused(module, parameters)
}

/// An [ambient](Parameter::is_ambient) parameter that a pass adds. Until it is passed, a variable stands for it.
pub struct Table {
    name: &'static str,
    parameter: Parameter,
}

impl Table {
    pub fn new(name: &'static str, parameter: Parameter) -> Self {
        Table { name, parameter }
    }

    pub fn declare<'c>(module: &Module<'c>, name: &str) -> Value<'c> {
        let (name, bytes) = (
            format!("{}{name}", names::TABLE),
            module.context().integer(8).array(0),
        );
        let known = module.global(&name);
        known.unwrap_or_else(|| module.add_variable(&name, bytes, 0).with_alignment(8))
    }

    /// Makes it the last parameter, if it is in use.
    pub fn pass(self, module: &Module, parameters: &mut Vec<Parameter>) {
        let global = module.global(&format!("{}{}", names::TABLE, self.name));
        if let Some(global) = global.filter(|global| !global.users().is_empty()) {
            mark_static(
                module,
                global,
                parameters.iter().filter(|one| one.is_ambient()).count(),
            );
            add(
                module,
                parameters,
                self.parameter,
                module.context().pointer(),
            );
        }
    }
}

/// Gives the item function another parameter. The ambient ones stay last.
pub fn add<'c>(
    module: &Module<'c>,
    parameters: &mut Vec<Parameter>,
    parameter: Parameter,
    ty: Type<'c>,
) -> (On, Value<'c>) {
    let index = parameters.partition_point(|other| parameter.is_ambient() || !other.is_ambient());
    parameters.insert(index, parameter);
    let mut types = super::item(module).contents_type().parameters();
    let mut old: Vec<_> = (0..types.len()).map(Some).collect();
    types.insert(index, ty);
    old.insert(index, None);
    let signature = module.context().void().function(&types);
    let item = edit::change_signature(module, super::item(module), signature, &old);
    (On::Parameter(index), item.parameters()[index])
}

struct Promotion<'m, 'c> {
    module: &'m Module<'c>,
    plan: &'m Plan,
    item: Value<'c>,
    /// Each with an instruction that stands in for it until the signature changes.
    parameters: Vec<(Parameter, Value<'c>)>,
    known: HashMap<(Parameter, Type<'c>), Value<'c>>,
    /// The pointers to one value that have not been followed yet.
    holders: VecDeque<(Value<'c>, Path, ShapeId)>,
    slices: VecDeque<Slice<'c>>,
}

struct Slice<'c> {
    pointer: Value<'c>,
    path: Path,
    item: ShapeId,
    length: Relative,
}

/// What lies at some bytes of a shape.
enum Contents {
    Plain,
    /// Exactly this part of this shape.
    Pointer(ShapeId, usize),
    /// Which device a view's items lie on. Only host code goes by it, but rustc may have copied a whole loop for each answer.
    Owner,
    /// Something that may change, or that needs the whole value to make sense of.
    Other,
}

impl<'c> Promotion<'_, 'c> {
    fn follow(&mut self, job: Value<'c>) {
        self.holders.push_back((job, Path::new(), Plan::JOB));
        // A slice comes after the numbers that may be its indices.
        loop {
            if let Some((holder, path, shape)) = self.holders.pop_front() {
                for (offset, load) in address::loads_from(self.module, holder) {
                    if let Ok(offset) = u64::try_from(offset) {
                        self.replace(load, &path, Step { pick: None, offset }, shape);
                    }
                }
            } else if let Some(slice) = self.slices.pop_front() {
                for (load, step) in self.picks(&slice).into_iter().flatten() {
                    self.replace(load, &slice.path, step, slice.item);
                }
            } else {
                return;
            }
        }
    }

    /// The loads from a slice, if they can all be parameters. Otherwise the whole of it is copied anyway.
    fn picks(&self, slice: &Slice<'c>) -> Option<Vec<(Value<'c>, Step)>> {
        let scalars = || {
            self.parameters
                .iter()
                .filter_map(|(parameter, value)| match parameter {
                    Parameter::Scalar { path, size } => Some((path, *size, *value)),
                    _ => None,
                })
        };
        let mut length = slice.path.clone();
        let last = &mut length.last_mut()?.offset;
        *last = last.checked_add_signed(slice.length)?;
        scalars().find(|one| *one.0 == length && picks::is_tested(one.2))?;

        let size = self.plan[slice.item].size;
        let step = |picked: Picked<'c>| {
            let bytes = self.module.access_size_of(picked.load.ty());
            let inside = contents(self.plan, slice.item, picked.offset, bytes);
            if picked.offset + bytes > size || matches!(inside, Contents::Other) {
                return None;
            }
            let place = |number| {
                scalars()
                    .find(|one| one.2 == number)
                    .map(|one| (one.0.clone(), one.1))
            };
            let pick = Pick {
                length: slice.length,
                size,
                number: picked
                    .number
                    .map_or(Some(None), |number| place(number).map(Some))?,
                shift: picked.shift,
            };
            let (pick, offset) = (Some(Box::new(pick)), picked.offset);
            Some((picked.load, Step { pick, offset }))
        };
        let loads = picks::loads(self.module, slice.pointer, size)?;
        loads.into_iter().map(step).collect()
    }

    /// Makes a parameter of a load from a value of some shape, if it can.
    fn replace(&mut self, load: Value<'c>, way: &[Step], step: Step, shape: ShapeId) {
        let (offset, size) = (step.offset, self.module.access_size_of(load.ty()));
        let has_room = self.parameters.len() as u64 + WIDEST < MAX_PARAMETERS as u64;
        if offset + size > self.plan[shape].size || !has_room {
            return;
        }
        let (path, builder) = ([way, &[step]].concat(), Builder::before(load));
        let is_word = load.ty().integer_bits() == Some(64);
        let value = match contents(self.plan, shape, offset, size) {
            Contents::Plain => self.scalar(&builder, path, load.ty()),
            Contents::Owner if is_word => {
                Some(load.ty().constant(captures::Place::BORROWED as u64))
            }
            Contents::Pointer(holder, part) if load.ty().is_pointer() => {
                Some(self.pointer(path, holder, part))
            }
            Contents::Pointer(holder, part) if is_word => Some(builder.cast(
                Opcode::PtrToInt,
                self.pointer(path, holder, part),
                load.ty(),
            )),
            _ => None,
        };
        value.into_iter().for_each(|value| load.replace(value));
    }

    fn pointer(&mut self, path: Path, holder: ShapeId, part: usize) -> Value<'c> {
        let parameter = Parameter::Pointer {
            path: path.clone(),
            holder,
            part,
            overwritten: false,
        };
        let count = self.parameters.len();
        let pointer = self.add(parameter, self.module.context().pointer());
        match self.plan[holder].parts[part].kind {
            _ if self.parameters.len() == count => {}
            PartKind::Pointer {
                item,
                extent: Extent::One,
                ..
            } => self.holders.push_back((pointer, path, item)),
            PartKind::Pointer {
                item,
                extent:
                    Extent::Slice {
                        length,
                        header: None,
                        ..
                    },
                ..
            } => self.slices.push_back(Slice {
                pointer,
                path,
                item,
                length,
            }),
            _ => {}
        }
        pointer
    }

    /// A value of plain bytes, from one parameter or from several.
    fn scalar(&mut self, builder: &Builder<'c>, path: Path, ty: Type<'c>) -> Option<Value<'c>> {
        let (context, size) = (self.module.context(), self.module.access_size_of(ty));
        let is_number = |ty: Type| {
            matches!(
                ty.kind(),
                TypeKind::Integer(8 | 16 | 32 | 64) | TypeKind::Float(32 | 64)
            )
        };
        let (piece, opcode) = match ty.kind() {
            _ if is_number(ty) => {
                return Some(self.add(
                    Parameter::Scalar {
                        path,
                        size: size as u8,
                    },
                    ty,
                ));
            }
            TypeKind::Pointer(_) => {
                return Some(builder.cast(
                    Opcode::IntToPtr,
                    self.scalar(builder, path, context.integer(64))?,
                    ty,
                ));
            }
            TypeKind::Integer(128) => (context.integer(64), Opcode::BitCast),
            TypeKind::Vector(_) if is_number(ty.item()) && size <= WIDEST => {
                (ty.item(), Opcode::BitCast)
            }
            _ => return None,
        };
        let step = self.module.size_of(piece);
        let mut whole = piece.vector((size / step) as u32).poison();
        for lane in 0..size / step {
            let mut path = path.clone();
            path.last_mut()?.offset += lane * step;
            whole = builder.with_lane(
                whole,
                context.integer(32).constant(lane),
                self.scalar(builder, path, piece)?,
            );
        }
        Some(builder.cast(opcode, whole, ty))
    }

    fn add(&mut self, parameter: Parameter, ty: Type<'c>) -> Value<'c> {
        *self
            .known
            .entry((parameter.clone(), ty))
            .or_insert_with(|| {
                let stand_in = Builder::at_start(self.item).freeze(ty.poison());
                self.parameters.push((parameter, stand_in));
                stand_in
            })
    }
}

fn contents(plan: &Plan, shape: ShapeId, offset: u64, size: u64) -> Contents {
    let is_owned_here = |part: &captures::Part| {
        matches!(
            part.kind,
            PartKind::Pointer {
                extent: Extent::View,
                ..
            }
        ) && part.offset + std::mem::offset_of!(captures::Place, device) as u64 == offset
    };
    if plan[shape].parts.iter().any(is_owned_here) {
        return Contents::Owner;
    }
    let overlaps =
        |part: &captures::Part| part.offset < offset + size && offset < part.offset + part.size;
    let Some(index) = plan[shape].parts.iter().position(overlaps) else {
        return Contents::Plain;
    };
    let part = &plan[shape].parts[index];
    match (&part.kind, offset.checked_sub(part.offset)) {
        (PartKind::Code, Some(0)) if size == part.size => Contents::Plain,
        (PartKind::Pointer { .. }, Some(0)) if size == part.size => Contents::Pointer(shape, index),
        (&PartKind::Array { item }, Some(within))
            if within % plan[item].size + size <= plan[item].size =>
        {
            contents(plan, item, within % plan[item].size, size)
        }
        _ => Contents::Other,
    }
}

/// Makes each use of a static ask for its address, which is only known at launch.
fn mark_static<'c>(module: &Module<'c>, global: Value<'c>, index: usize) {
    let (context, attributes) = (
        module.context(),
        [
            ("memory", memory::NONE),
            ("willreturn", 0),
            ("speculatable", 0),
        ],
    );
    let address = edit::declare(
        module,
        names::STATIC_ADDRESS,
        context.pointer().function(&[context.integer(32)]),
        &attributes,
    );
    edit::replace_global(module, global, |builder| {
        builder.call(address, &[context.integer(32).constant(index as u64)])
    });
}

/// Tells LLVM what the borrows guarantee of a pointer.
fn describe<'c>(
    module: &Module<'c>,
    function: Value<'c>,
    index: usize,
    parameter: &Parameter,
    plan: &Plan,
) {
    let (item, extent) = match *parameter {
        Parameter::Job => (Plan::JOB, &Extent::One),
        Parameter::Pointer { holder, part, .. } => match &plan[holder].parts[part].kind {
            PartKind::Pointer { item, extent, .. } => (*item, extent),
            _ => return,
        },
        _ => return,
    };
    let add = |name, number| {
        function.add_attribute(
            On::Parameter(index),
            module.context().attribute(name, number),
        )
    };
    match extent {
        Extent::Slice {
            header: Some(_), ..
        }
        | Extent::Tree(_)
        | Extent::Object { .. }
        | Extent::Vtable => return,
        Extent::Table { .. } => {}
        _ => add("align", plan[item].align),
    }
    add("nonnull", 0);
    if matches!(extent, Extent::Output | Extent::Fresh) {
        add("noalias", 0);
    } else if !is_mutable(plan, item) {
        add("noalias", 0);
        add("readonly", 0);
    }
}

/// Whether a value of the shape can change while a loop runs.
fn is_mutable(plan: &Plan, shape: ShapeId) -> bool {
    plan[shape].parts.iter().any(|part| match part.kind {
        PartKind::Atomics { .. } | PartKind::Counts | PartKind::Once { .. } => true,
        PartKind::LeftOut { how, .. } => how != Omission::Pointer,
        PartKind::Pointer { .. } => false,
        _ => part
            .kind
            .inner()
            .into_iter()
            .any(|inner| is_mutable(plan, inner)),
    })
}

pub fn drop_unused(module: &Module, parameters: Vec<Parameter>) -> Result<Vec<Parameter>, Error> {
    // An assumption about a pointer is no reason to copy what it points at.
    let item = super::item(module);
    let is_about_pointer = |value: &Value| {
        value.ty().is_pointer() || (value.is(Opcode::ICmp) && value.operand(0).ty().is_pointer())
    };
    for call in item
        .instructions()
        .into_iter()
        .filter(|&call| names::intrinsic(call).is_some_and(|name| name == "assume"))
    {
        if call
            .operands()
            .split_last()
            .is_some_and(|(_callee, operands)| operands.iter().any(is_about_pointer))
        {
            call.erase();
        }
    }
    module.run_passes("function(adce)", None)?;

    let values = item.parameters();
    let is_kept = |&index: &usize| {
        !values[index].users().is_empty() || parameters.get(index).is_none_or(Parameter::is_ambient)
    };
    let kept: Vec<usize> = (0..values.len()).filter(is_kept).collect();
    let signature = module.context().void().function(
        &kept
            .iter()
            .map(|&index| values[index].ty())
            .collect::<Vec<_>>(),
    );
    edit::change_signature(
        module,
        item,
        signature,
        &kept.iter().copied().map(Some).collect::<Vec<_>>(),
    );
    Ok(kept
        .into_iter()
        .filter_map(|index| parameters.get(index).cloned())
        .collect())
}
