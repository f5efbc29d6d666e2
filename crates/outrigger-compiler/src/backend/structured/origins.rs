//! Which allocations each pointer may point into.
//!
//! The analysis ignores the order of instructions, and keeps one set for all that an allocation may hold. LLVM moves
//! pointers around as integers, floats and bytes, so values of every type carry origins.

use std::collections::{BTreeSet, HashMap, HashSet};

use outrigger_llvm::{Kind, Opcode, Value};

use crate::analysis::address::accesses;
use crate::analysis::calls::globals_in;
use crate::ir::markers::Marker;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Origin {
    /// The `alloca` with this number.
    Local(usize),
    Shared,
    Parameter(u32),
    Constants,
    /// Whatever a pointer in the captured data leads to.
    Stored,
    /// It has been a number, which may be anything.
    Number,
}

pub type Set = BTreeSet<Origin>;

pub struct Origins<'c> {
    pub locals: Vec<Value<'c>>,
    /// The origins of each address that is accessed, and of all that it depends on.
    sets: HashMap<Value<'c>, Set>,
    /// The origins of what the kernel stores in each allocation.
    contents: HashMap<Origin, Set>,
}

/// The addresses that an instruction accesses. Any that it writes comes first.
pub fn addresses(instruction: Value) -> Vec<Value> {
    Vec::from_iter(accesses(instruction).iter().map(|access| access.address))
}

impl<'c> Origins<'c> {
    /// `instructions` are all of a function's, and go fastest with definitions before their uses.
    pub fn find(function: Value<'c>, instructions: &[Value<'c>]) -> Self {
        let locals: Vec<_> = instructions
            .iter()
            .copied()
            .filter(|instruction| instruction.is(Opcode::Alloca))
            .collect();
        let parameters = function
            .parameters()
            .into_iter()
            .zip(0..)
            .filter(|(parameter, _)| parameter.ty().is_pointer());
        let mut sets: HashMap<_, _> = parameters
            .map(|(parameter, index)| (parameter, Set::from([Origin::Parameter(index)])))
            .collect();
        sets.extend(
            locals
                .iter()
                .enumerate()
                .map(|(index, &local)| (local, Set::from([Origin::Local(index)]))),
        );
        let shared = Marker::Shared.calls_in(function).into_iter();
        sets.extend(shared.map(|call| (call, Set::from([Origin::Shared]))));

        let numbers = instructions.iter().filter(|one| {
            one.is(Opcode::IntToPtr)
                || (one.is(Opcode::GetElementPtr) && one.operand(0).kind() == Kind::Zero)
        });
        sets.extend(numbers.map(|&pointer| (pointer, Set::from([Origin::Number]))));

        let mut this = Origins {
            locals,
            sets,
            contents: HashMap::new(),
        };
        let rules = rules(instructions);
        for source in rules
            .iter()
            .flat_map(|rule| rule.values.iter().chain(&rule.loaded).chain(&rule.stored))
        {
            if source.is_constant()
                && globals_in(*source)
                    .iter()
                    .any(|global| global.kind() == Kind::Variable)
            {
                this.sets.insert(*source, Set::from([Origin::Constants]));
            }
        }
        while rules
            .iter()
            .fold(false, |changed, rule| this.follow(rule) | changed)
        {}
        this
    }

    /// The origins of an address that the function accesses. One with none is [not the device's](super::strays).
    pub fn of(&self, address: Value<'c>) -> impl Iterator<Item = Origin> {
        self.sets.get(&address).into_iter().flatten().copied()
    }

    fn follow(&mut self, rule: &Rule<'c>) -> bool {
        let mut flowing: Set = rule
            .values
            .iter()
            .flat_map(|&value| self.of(value))
            .collect();
        for origin in rule.loaded.into_iter().flat_map(|address| self.of(address)) {
            flowing.extend(self.contents.get(&origin).into_iter().flatten());
            flowing.extend(match origin {
                Origin::Parameter(_) | Origin::Stored => Some(Origin::Stored),
                Origin::Constants => Some(Origin::Constants),
                Origin::Local(_) | Origin::Shared | Origin::Number => None,
            });
        }
        let grow = |set: &mut Set| {
            let before = set.len();
            set.extend(&flowing);
            set.len() != before
        };
        let targets: Vec<_> = rule
            .stored
            .into_iter()
            .flat_map(|address| self.of(address))
            .collect();
        let stored = targets.into_iter().fold(false, |changed, target| {
            grow(self.contents.entry(target).or_default()) | changed
        });
        grow(self.sets.entry(rule.instruction).or_default()) | stored
    }
}

/// What flows through an instruction: some values, and what lies at one address. It reaches the instruction's result,
/// and what lies at another address.
struct Rule<'c> {
    instruction: Value<'c>,
    values: Vec<Value<'c>>,
    loaded: Option<Value<'c>>,
    stored: Option<Value<'c>>,
}

/// The rules of the instructions that some address depends on.
fn rules<'c>(instructions: &[Value<'c>]) -> Vec<Rule<'c>> {
    let accesses: Vec<_> = instructions
        .iter()
        .copied()
        .filter(|&instruction| !addresses(instruction).is_empty())
        .collect();
    let mut pending: Vec<_> = accesses
        .iter()
        .flat_map(|&access| addresses(access))
        .collect();
    let (mut found, mut seen, mut reads_memory) = (Vec::new(), HashSet::new(), false);
    while let Some(value) = pending.pop() {
        if !seen.insert(value) {
            continue;
        }
        let rule = rule(value);
        pending.extend(&rule.values);
        if rule.loaded.is_some() && !std::mem::replace(&mut reads_memory, true) {
            pending.extend(accesses.iter().filter(|access| !access.is(Opcode::Load)));
        }
        found.push(rule);
    }
    let positions: HashMap<_, _> = instructions.iter().zip(0..).collect();
    found.sort_by_cached_key(|rule| positions.get(&rule.instruction).copied());
    found
}

fn rule(instruction: Value) -> Rule {
    use Opcode::*;
    let mut rule = Rule {
        instruction,
        values: Vec::new(),
        loaded: None,
        stored: None,
    };
    if instruction.kind() != Kind::Instruction {
        // It brings a constant to the analysis's notice.
        return Rule {
            values: vec![instruction],
            ..rule
        };
    }
    let operands = instruction.operands();
    match (instruction.opcode(), &addresses(instruction)[..]) {
        (Some(Load), &[address]) => rule.loaded = Some(address),
        (Some(Store), &[address]) => {
            (rule.values, rule.stored) = (vec![operands[0]], Some(address))
        }
        (Some(Call), &[to, from]) => (rule.stored, rule.loaded) = (Some(to), Some(from)),
        (Some(AtomicUpdate | CompareExchange), &[address]) => {
            (rule.values, rule.loaded, rule.stored) =
                (operands[1..].into(), Some(address), Some(address))
        }
        (Some(Call), [_])
        | (Some(Alloca | ICmp | FCmp | URem | SRem | FAdd | FSub | FMul | FDiv), _) => {}
        (Some(GetElementPtr), _) if operands[0].kind() != Kind::Zero => {
            rule.values = vec![operands[0]]
        }
        (Some(Call), _) => rule.values = instruction.arguments(),
        _ => rule.values = operands,
    }
    rule
}
