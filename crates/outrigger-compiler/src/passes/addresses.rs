//! Gives a constant static one address, as far as a kernel can tell.
//!
//! A kernel has its own copy of each, so that LLVM can fold what it reads there. A captured reference leads to another:
//! the host's, or the launch's copy of that. So where an address that may lie in the kernel's copy meets one that may
//! have been captured, or is hashed, it is first moved to the other copy. That one's address is a
//! [parameter](outrigger_abi::kernel::Parameter::Static), and nothing is read through it.

use std::collections::{BTreeSet, HashSet};
use std::path::Path;

use outrigger_abi::captures::{Extent, PartKind, Plan};
use outrigger_llvm::{Builder, Kind, Linkage, Module, Opcode, Predicate, Value};

use crate::analysis::address::{escapes, roots, sources};
use crate::analysis::calls::first_refusal;
use crate::extract::Layouts;
use crate::ir::names;
use crate::report::Refusal;

/// Fails if the loop is right only with the host's own addresses.
pub fn unify(module: &Module, layouts: &Layouts, workspace: &Path) -> Result<(), Refusal> {
    let globals = layouts
        .statics
        .keys()
        .filter_map(|name| module.global(name));
    let copies = Vec::from_iter(globals.filter(|global| global.is_read_only()));
    let tracer = Tracer {
        job: super::item(module).parameters()[0],
        escaped: (0..copies.len())
            .filter(|&index| escapes(copies[index]))
            .collect(),
        copies: &copies,
    };
    let verdict = match has_table_of_pointers(&layouts.plan) {
        true => first_refusal(super::item(module), workspace, |one| tracer.judge(one)),
        false => Ok(()),
    };
    if copies.is_empty() {
        return verdict;
    }

    let instructions = module.instructions().into_iter();
    let uses = Vec::from_iter(instructions.flat_map(|one| tracer.observed_by(one)));
    let moved = BTreeSet::from_iter(uses.iter().flat_map(|one| one.statics.iter().copied()));
    for index in moved {
        let (copy, name) = (copies[index], copies[index].name());
        let other = module.add_variable("", copy.contents_type(), 0);
        for one in uses.iter().filter(|one| one.statics.contains(&index)) {
            let address = one.user.operand(one.operand);
            let moved = match address.is_constant() {
                true => substitute(address, copy, other),
                false => relocate(module, &Builder::before(one.user), address, [copy, other]),
            };
            one.user.set_operand(one.operand, moved);
        }
        isolate(module, copy);
        other.set_name(&name);
    }
    verdict
}

struct Tracer<'a, 'c> {
    job: Value<'c>,
    copies: &'a [Value<'c>],
    /// Those whose addresses can come out of memory or out of a call.
    escaped: BTreeSet<usize>,
}

/// An operand whose address shows, and the copies that it may lie in.
struct Use<'c> {
    user: Value<'c>,
    operand: usize,
    statics: BTreeSet<usize>,
}

impl<'c> Tracer<'_, 'c> {
    fn observed_by(&self, user: Value<'c>) -> Vec<Use<'c>> {
        let operands = match self.compares(user) {
            true => vec![0, 1],
            false => hashed_addresses(user),
        };
        let one = |operand| Use {
            user,
            operand,
            statics: self.statics(&roots(user.operand(operand))),
        };
        operands.into_iter().map(one).collect()
    }

    /// Whether it compares or subtracts two addresses, which may be a copy's and a captured one.
    fn compares(&self, instruction: Value<'c>) -> bool {
        let is_pair = match (instruction.opcode(), &instruction.operands()[..]) {
            (Some(Opcode::ICmp), &[a, b]) => a.ty().is_pointer() || is_address(a) || is_address(b),
            (Some(Opcode::Sub), &[_, b]) => is_address(b),
            _ => false,
        };
        is_pair && {
            let [a, b] = [0, 1].map(|index| roots(instruction.operand(index)));
            let meets = |own, other: &HashSet<Value>| {
                !self.statics(own).is_empty() && other.iter().any(|&root| may_be_captured(root))
            };
            (a != b || a.len() != 1) && (meets(&a, &b) || meets(&b, &a))
        }
    }

    fn statics(&self, roots: &HashSet<Value<'c>>) -> BTreeSet<usize> {
        let named = (0..self.copies.len()).filter(|&index| roots.contains(&self.copies[index]));
        let is_unknown = |&root: &Value<'c>| may_be_captured(root) && !self.is_captured(root);
        let any_unknown = !self.escaped.is_empty() && roots.iter().any(is_unknown);
        let escaped = self.escaped.iter().copied().filter(|_| any_unknown);
        named.chain(escaped).collect()
    }

    /// Whether it comes from the job, where a kernel can store no address.
    fn is_captured(&self, root: Value<'c>) -> bool {
        let (mut pending, mut seen) = (vec![root], HashSet::from([self.job]));
        while let Some(root) = pending.pop() {
            if seen.insert(root) {
                if !root.is(Opcode::Load) {
                    return false;
                }
                pending.extend(roots(root.operand(0)));
            }
        }
        true
    }

    /// The host has placed the keys of a captured table by the hashes of its own addresses.
    fn judge(&self, instruction: Value<'c>) -> Option<Refusal> {
        let hashed = hashed_addresses(instruction).into_iter();
        let mut roots = hashed.flat_map(|operand| roots(instruction.operand(operand)));
        let is_hosts = |root| may_be_captured(root) || self.copies.contains(&root);
        roots.any(is_hosts).then(|| {
            Refusal::new(
                "hashes an address and captures a hash table, whose keys have other addresses on this device",
                "hash an index or the contents, or run it on `cpu`",
            )
        })
    }
}

/// Whether it is a pointer that has been made a number.
fn is_address(value: Value) -> bool {
    let (mut pending, mut seen) = (vec![value], HashSet::new());
    while let Some(value) = pending.pop() {
        if value.ty().integer_bits() == Some(64) && seen.insert(value) {
            if value.is(Opcode::PtrToInt) || value.is(Opcode::PtrToAddr) {
                return true;
            }
            pending.extend(sources(value));
        }
    }
    false
}

fn may_be_captured(root: Value) -> bool {
    !root.is_constant() && !root.is(Opcode::Alloca)
}

/// Which of its operands are addresses that it starts to scramble.
fn hashed_addresses(instruction: Value) -> Vec<usize> {
    fn holds_address(value: Value) -> bool {
        let is_arithmetic = value.kind() == Kind::Expression && !value.is(Opcode::Sub);
        (value.is(Opcode::PtrToInt) || value.is(Opcode::PtrToAddr))
            && value.ty().integer_bits() == Some(64)
            || is_arithmetic
                && !value.ty().is_pointer()
                && value.operands().into_iter().any(holds_address)
    }
    let operands = instruction.operands().into_iter().enumerate();
    let found = Vec::from_iter(operands.filter(|one| holds_address(one.1)).map(|one| one.0));
    match !found.is_empty() && is_scrambled(instruction) {
        true => found,
        false => Vec::new(),
    }
}

/// Whether it leads straight to a product or a rotation. Masks that take an alignment or a tag do not count.
fn is_scrambled(start: Value) -> bool {
    use Opcode::*;
    let (mut pending, mut seen) = (vec![start], HashSet::new());
    while let Some(value) = pending.pop() {
        let rotates = names::intrinsic(value).is_some_and(|name| name.starts_with("fsh"));
        let is_wide_mask = || {
            value
                .operand(1)
                .as_unsigned()
                .is_none_or(|mask| mask >= 0xff)
        };
        match value.opcode() {
            _ if !seen.insert(value) || subtracts_address(value, 4) => {}
            Some(Mul) => return true,
            _ if rotates => return true,
            Some(Add | Xor | Or | Shl | LShr | Trunc | ZExt) => pending.extend(value.users()),
            Some(And) if is_wide_mask() => pending.extend(value.users()),
            _ => {}
        }
    }
    false
}

/// Whether it is a sum, of at most this depth, that takes an address away. LLVM has several forms for a length.
fn subtracts_address(value: Value, depth: u32) -> bool {
    let inside = |index| depth != 0 && subtracts_address(value.operand(index), depth - 1);
    match value.opcode() {
        Some(Opcode::Add) => inside(0) || inside(1),
        Some(Opcode::Sub) => is_address(value.operand(1)) || inside(0),
        Some(Opcode::Xor) => {
            value.operand(1).as_signed() == Some(-1) && is_address(value.operand(0))
        }
        _ => false,
    }
}

fn has_table_of_pointers(plan: &Plan) -> bool {
    let mut parts = plan.shapes.iter().flat_map(|shape| &shape.parts);
    parts.any(|part| match part.kind {
        PartKind::Pointer {
            item,
            extent: Extent::Table { .. },
            ..
        } => !plan[item].parts.is_empty(),
        _ => false,
    })
}

fn substitute<'c>(constant: Value<'c>, old: Value<'c>, new: Value<'c>) -> Value<'c> {
    if constant.kind() != Kind::Expression {
        return if constant == old { new } else { constant };
    }
    let operands = constant.operands().into_iter();
    let operands = Vec::from_iter(operands.map(|operand| substitute(operand, old, new)));
    constant
        .with_operands(&operands)
        .expect("LLVM has no other constant expressions")
}

/// The same place in another variable, if an address lies in the one or at its end.
fn relocate<'c>(
    module: &Module<'c>,
    builder: &Builder<'c>,
    address: Value<'c>,
    variables: [Value<'c>; 2],
) -> Value<'c> {
    let word = module.context().integer(64);
    let number = |value: Value<'c>| match value.ty().is_pointer() {
        true => builder.cast(Opcode::PtrToInt, value, word),
        false => value,
    };
    let [from, to] = variables;
    let offset = builder.binary(Opcode::Sub, number(address), number(from));
    let size = word.constant(module.size_of(from.contents_type()));
    let moved = builder.index(module.context().integer(8), to, offset);
    let moved = if address.ty().is_pointer() {
        moved
    } else {
        number(moved)
    };
    builder.select(
        builder.compare(Predicate::Ult, size, offset),
        address,
        moved,
    )
}

/// Puts room around a constant, so that neither of its ends is that of a neighbour. It loses its name.
fn isolate<'c>(module: &Module<'c>, constant: Value<'c>) {
    let (context, align) = (module.context(), constant.alignment().max(16));
    let room = |bytes: u32| context.integer(8).array(bytes.into()).zero();
    let own = constant.initialiser().expect("a copy has contents");
    let contents = context.record(&[room(align), own, room(1)]);
    let padded = module.add_variable("constant", contents.ty(), 0);
    padded.with_alignment(align).set_initialiser(Some(contents));
    padded.set_read_only();
    padded.set_linkage(Linkage::Internal);
    let builder = Builder::at_start(super::item(module));
    constant.replace(builder.offset(padded, module.offset_of(contents.ty(), 1)));
}
