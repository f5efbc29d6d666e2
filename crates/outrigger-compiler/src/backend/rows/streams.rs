//! What the rounds of an inner loop read and write.

use std::collections::HashSet;

use outrigger_llvm::{Kind, Module, On, Opcode, Value};

use super::Item;
use super::counted::{Carried, Counted, Line};
use crate::analysis::address;
use crate::analysis::flow::postorder;
use crate::ir::names;

/// Addresses that are fewer bytes apart have their sectors more or less in common.
const FAR: u64 = 64;
/// The most bytes that a round takes of a stream that is moved as a whole.
const MOST_STEP: u64 = 256;

pub struct Streams<'c> {
    pub all: Vec<Stream<'c>>,
    pub writes: bool,
    /// Whether no round touches what another writes, and none writes to the thread's own stack.
    pub are_independent: bool,
}

/// Accesses that move on together, and lie within one step.
pub struct Stream<'c> {
    /// The lowest address of a round.
    pub line: Line<'c>,
    /// Each with its distance from that.
    pub accesses: Vec<(Value<'c>, u64)>,
    pub reads: bool,
    pub writes: bool,
    /// Whether nothing writes it while the kernel runs.
    pub is_constant: bool,
    /// Whether neighbouring items start at different places, and whether those are far apart.
    pub varies: bool,
    pub is_row: bool,
    /// Whether any lane may move some rounds' bytes as a whole, to be used in their place.
    pub is_movable: bool,
}

impl Stream<'_> {
    pub fn step(&self) -> u64 {
        self.line.step.unsigned_abs()
    }

    /// What the start of each round is known to be a multiple of.
    pub fn alignment(&self) -> u64 {
        let known = self.accesses.iter().map(|&(access, offset)| {
            1 << (u64::from(access.alignment()) | offset | self.step()).trailing_zeros()
        });
        known.max().unwrap_or(1)
    }
}

impl<'c> Streams<'c> {
    /// Fails if the loop has other effects, or goes down a column, which suits one thread for each item.
    pub fn of(item: &Item<'_, 'c>, counted: &Counted<'c>) -> Option<Self> {
        let (accesses, others): (Vec<_>, Vec<_>) =
            (counted.body.instructions().into_iter()).partition(|&one| is_plain_access(one));
        others.into_iter().all(is_pure).then_some(())?;
        let mut moving = Vec::new();
        for &access in &accesses {
            match counted.line(item.module, address_of(access)) {
                Some(line) if line.step != 0 => moving.push((access, line)),
                None if is_column(counted, address_of(access)) => return None,
                _ => {}
            }
        }
        moving.sort_by_key(|one| one.1.start.constant);
        let mut groups = Vec::<(Line, Vec<_>)>::new();
        for (access, line) in moving {
            let offset =
                |first: &Line| line.start.constant.wrapping_sub(first.start.constant) as u64;
            let group = groups.iter_mut().find(|(first, _)| {
                let end = offset(first).saturating_add(size_of(item.module, access));
                first.step == line.step
                    && first.start.is_beside(&line.start)
                    && end <= line.step.unsigned_abs()
            });
            match group {
                Some((first, members)) => members.push((access, offset(first))),
                None => groups.push((line, vec![(access, 0)])),
            }
        }

        let (mut all, mut independent) = (Vec::new(), Vec::new());
        for (line, members) in groups {
            let own = Vec::from_iter(members.iter().map(|member| member.0));
            let others = || accesses.iter().filter(|access| !own.contains(access));
            let is_alone = own.iter().all(|&one| {
                size_of(item.module, one) <= line.step.unsigned_abs()
                    && is_global(item, address_of(one))
                    && others().all(|&other| !conflict(item.function, one, other))
            });
            independent.extend(own.iter().copied().filter(|_| is_alone));
            all.push(describe(item, counted, line, members, is_alone)?);
        }
        let mut stores = accesses.iter().filter(|one| one.is(Opcode::Store));
        let writes = stores.clone().next().is_some();
        // A round that fails a check is run again from the loop's start.
        (counted.checks.is_empty() || !writes).then(|| Streams {
            all,
            writes,
            are_independent: stores.all(|store| independent.contains(store)),
        })
    }
}

/// Fails for a column.
fn describe<'c>(
    item: &Item<'_, 'c>,
    counted: &Counted<'c>,
    line: Line<'c>,
    accesses: Vec<(Value<'c>, u64)>,
    is_alone: bool,
) -> Option<Stream<'c>> {
    let step = line.step.unsigned_abs();
    let has = |opcode| accesses.iter().any(|one| one.0.is(opcode));
    let (reads, writes) = (has(Opcode::Load), has(Opcode::Store));
    let sure = accesses.iter().filter(|&&(access, _)| {
        item.dominators.dominates(access.block(), counted.latch)
            && (!writes || access.is(Opcode::Store))
    });
    let bytes = sure.flat_map(|&(access, offset)| offset..offset + size_of(item.module, access));
    let is_dense = HashSet::<u64>::from_iter(bytes).len() as u64 == step;
    if !is_dense && step >= FAR {
        return None;
    }

    let varying = dependents(vec![item.x]);
    let scatters =
        |one: &Value| matches!(one.opcode(), Some(Opcode::Mul | Opcode::Shl | Opcode::Load));
    let scattered = dependents(varying.iter().copied().filter(scatters).collect());
    let terms = || {
        line.start
            .terms
            .iter()
            .filter(|term| varying.contains(&term.0))
    };
    let is_far = |term: &(Value, i64)| term.1.unsigned_abs() >= FAR || scattered.contains(&term.0);
    let roots = address::roots(address_of(accesses[0].0));
    let is_number = |one: &(Value, u64)| !moved(one.0).ty().item().is_pointer();
    Some(Stream {
        reads,
        writes,
        is_constant: roots.into_iter().all(|root| {
            has_promise(item.function, root, "noalias")
                && has_promise(item.function, root, "readonly")
        }),
        varies: terms().next().is_some(),
        is_row: terms().next().is_some()
            && terms().all(is_far)
            && is_global(item, address_of(accesses[0].0)),
        is_movable: is_alone
            && is_dense
            && line.step > 0
            && step <= MOST_STEP
            && accesses.iter().all(is_number),
        line,
        accesses,
    })
}

/// Some values, and all that is made from them.
fn dependents(values: Vec<Value>) -> HashSet<Value> {
    let all = postorder(None, |value: Option<Value>| {
        let next = value.map_or_else(|| values.clone(), Value::users);
        next.into_iter().map(Some).collect()
    });
    all.into_iter().flatten().collect()
}

/// Whether an address moves by a number of bytes that is no constant.
fn is_column<'c>(counted: &Counted<'c>, address: Value<'c>) -> bool {
    let is_counter = |value: &Value<'c>| counted.counters.iter().any(|one| one.0 == *value);
    counted.sources(address).into_iter().any(|source| {
        let is_stepped = |carried: &Carried<'c>| {
            let operands = carried.next.operands();
            let is_fixed = |&one: &Value<'c>| one == source || !counted.body.defines(one);
            carried.phi == source && operands.contains(&source) && operands.iter().all(is_fixed)
        };
        counted.carried.iter().any(is_stepped)
            || (counted.body.defines(source)
                && source.is(Opcode::Mul)
                && !source.operand(1).is_constant()
                && counted.sources(source).iter().any(is_counter))
    })
}

/// Whether two accesses may touch the same bytes, and one writes them.
pub fn conflict<'c>(function: Value<'c>, one: Value<'c>, other: Value<'c>) -> bool {
    let is_exclusive = |root| {
        let is_kept = |place| function.attribute_number(place, "captures") != Some(0);
        has_promise(function, root, "noalias") && !place_of(function, root).is_some_and(is_kept)
    };
    let are_apart = |a: Value<'c>, b: Value<'c>| {
        let is_local = |local: Value, other: Value| local.is(Opcode::Alloca) && is_known(other);
        a != b && (is_exclusive(a) || is_exclusive(b) || is_local(a, b) || is_local(b, a))
    };
    let [first, second] = [one, other].map(|access| address::roots(address_of(access)));
    (one.is(Opcode::Store) || other.is(Opcode::Store))
        && !first
            .iter()
            .all(|&a| second.iter().all(|&b| are_apart(a, b)))
}

fn is_known(root: Value) -> bool {
    root.is(Opcode::Alloca) || matches!(root.kind(), Kind::Parameter | Kind::Variable)
}

fn place_of<'c>(function: Value<'c>, root: Value<'c>) -> Option<On> {
    let position = function.parameters().iter().position(|&one| one == root);
    position.map(On::Parameter)
}

fn has_promise<'c>(function: Value<'c>, root: Value<'c>, name: &str) -> bool {
    place_of(function, root).is_some_and(|place| function.has_attribute(place, name))
}

/// Whether an address cannot lead to the thread's own stack, and so means the same to each lane.
pub fn is_global<'c>(item: &Item<'_, 'c>, address: Value<'c>) -> bool {
    let has_locals = || (item.function.instructions().iter()).any(|one| one.is(Opcode::Alloca));
    let mut roots = address::roots(address).into_iter();
    roots.all(|root| !root.is(Opcode::Alloca) && (is_known(root) || !has_locals()))
}

pub fn is_plain_access(instruction: Value) -> bool {
    matches!(instruction.opcode(), Some(Opcode::Load | Opcode::Store))
        && instruction.ordering().is_none()
        && !instruction.is_volatile()
}

/// Whether it touches no memory but the module's constants.
pub fn is_pure(instruction: Value) -> bool {
    /// The bits of LLVM's `memory` attribute that allow a write anywhere.
    const WRITES: u64 = 0xaaaa_aaaa;
    if instruction.callee().is_none() {
        return instruction.accessed_address().is_none()
            && !matches!(instruction.opcode(), Some(Opcode::Fence | Opcode::Alloca));
    }
    let only_reads = instruction.called_function().is_some_and(|callee| {
        let memory = callee.attribute_number(On::Function, "memory");
        memory.is_some_and(|memory| memory & WRITES == 0)
            || callee.name().starts_with(names::APPROXIMABLE)
    });
    only_reads
        && !instruction
            .arguments()
            .iter()
            .any(|one| one.ty().is_pointer())
}

fn address_of(access: Value) -> Value {
    access.accessed_address().expect("it is an access")
}

/// What an access loads or stores.
fn moved(access: Value) -> Value {
    match access.is(Opcode::Store) {
        true => access.operand(0),
        false => access,
    }
}

fn size_of<'c>(module: &Module<'c>, access: Value<'c>) -> u64 {
    module.access_size_of(moved(access).ty())
}
