//! Makes what only the host can do into a fault at that place, so that only an item that gets there fails.
//!
//! What is sure to stay an obstacle is [cut](cut) before any time is spent on the code behind it. The rest waits until
//! LLVM and the other passes have removed what they can, and the calls that lead to each are then known.

use std::path::Path;

use outrigger_abi::fault::{Faults, Kind as FaultKind};
use outrigger_llvm::{Builder, Kind, Module, Opcode, Value};

use super::panics;
use crate::analysis::calls::{Reach, globals_in};
use crate::analysis::portability::{self, FORCE_IT, MOVE_IT_OUT};
use crate::extract::Layouts;
use crate::ir::names::{self, Known};
use crate::ir::{bind, edit};
use crate::report::{Error, Refusal};

/// What each call of [`names::OBSTACLE`] stands for.
#[derive(Default)]
pub struct Obstacles(Vec<Obstacle>);

struct Obstacle {
    refusal: Refusal,
    kind: FaultKind,
    /// Whether the build should tell of it.
    warns: bool,
}

impl Obstacles {
    /// Ends the item where a builder is.
    pub fn mark<'c>(&mut self, module: &Module<'c>, builder: &Builder<'c>, refusal: Refusal) {
        self.add(module, builder, refusal, FaultKind::Obstacle, true);
    }

    /// Likewise, for an obstacle that nearly no program meets, or that its author can do nothing about.
    pub fn mark_quietly<'c>(
        &mut self,
        module: &Module<'c>,
        builder: &Builder<'c>,
        refusal: Refusal,
    ) {
        self.add(module, builder, refusal, FaultKind::Obstacle, false);
    }

    fn add<'c>(
        &mut self,
        module: &Module<'c>,
        builder: &Builder<'c>,
        refusal: Refusal,
        kind: FaultKind,
        warns: bool,
    ) {
        let (types, attributes) = (
            module.context(),
            [("noreturn", 0), ("cold", 0), ("nomerge", 0)],
        );
        let signature = types.void().function(&[types.integer(32)]);
        let marker = edit::declare(module, names::OBSTACLE, signature, &attributes);
        builder.call(marker, &[types.integer(32).constant(self.0.len() as u64)]);
        self.0.push(Obstacle {
            refusal,
            kind,
            warns,
        });
    }

    /// Makes faults of the marks. Gives those to warn of, the nearest first.
    pub fn lower<'c>(
        &mut self,
        module: &Module<'c>,
        roots: &[Value<'c>],
        faults: &mut Faults,
        workspace: &Path,
    ) -> Result<Vec<Refusal>, Error> {
        let (obstacles, mut warnings) = (std::mem::take(&mut self.0), Vec::new());
        if module.global(names::OBSTACLE).is_none() {
            return Ok(warnings);
        }
        edit::let_all_unwind(module);
        // What lies behind one obstacle is no other.
        module.run_passes("function(simplifycfg),globaldce", None)?;
        let Some(marker) = module.global(names::OBSTACLE) else {
            return Ok(warnings);
        };
        for &root in roots {
            let reach = Reach::of(root);
            let calls = reach
                .instructions()
                .filter(|one| one.callee() == Some(marker));
            for call in Vec::from_iter(calls) {
                let index = call
                    .operand(0)
                    .as_unsigned()
                    .expect("marks are never merged");
                let obstacle = &obstacles[index as usize];
                let refusal = portability::explain(Refusal {
                    chain: reach.chain(call, workspace),
                    ..obstacle.refusal.clone()
                });
                panics::stop(
                    module,
                    &Builder::before(call),
                    obstacle.kind,
                    &refusal.without_subject(),
                    None,
                    faults,
                );
                warnings.extend(obstacle.warns.then_some(refusal));
            }
        }
        marker.calls().into_iter().for_each(Value::erase);
        edit::simplify(module)?;
        Ok(warnings)
    }
}

/// Marks the calls of C, the thread-locals, and the first uses of lazy values.
pub fn cut<'c>(module: &Module<'c>, obstacles: &mut Obstacles) {
    for function in module.functions() {
        let is_first_use =
            function.is_declaration() && Known::of(function) == Some(Known::FirstUse);
        let first_use = is_first_use.then(|| {
            Refusal::new(
                "is the first to use a lazy value, which only the host can make",
                FORCE_IT,
            )
        });
        let Some(refusal) = first_use.or_else(|| portability::of_function(function)) else {
            continue;
        };
        let mut mark = |builder: &Builder<'c>| match is_first_use {
            true => obstacles.add(module, builder, refusal.clone(), FaultKind::FirstUse, false),
            false => obstacles.mark(module, builder, refusal.clone()),
        };
        for call in function.calls() {
            mark(&Builder::before(call));
        }
        // It may be called through a pointer too.
        bind::define(function, |builder| {
            mark(builder);
            builder.unreachable();
        });
        function.set_name(&names::own(&function.name()));
    }
    for variable in module.variables() {
        if variable.is_thread_local() && !names::is_scratch(variable) {
            let users = variable.users().into_iter();
            for call in users.filter(|&user| {
                user.kind() == Kind::Instruction && names::intrinsic(user).is_some()
            }) {
                obstacles.mark(module, &Builder::before(call), thread_local(variable));
            }
        }
    }
}

/// Marks the rest.
pub fn find(module: &Module, layouts: &Layouts, has_cpu_flags: bool, obstacles: &mut Obstacles) {
    for instruction in module.instructions() {
        if let Some(refusal) = portability::of_instruction(instruction, has_cpu_flags) {
            obstacles.mark(module, &Builder::before(instruction), refusal);
            continue;
        }
        for (index, operand) in instruction.operands().into_iter().enumerate() {
            let mut variables = globals_in(operand)
                .into_iter()
                .filter(|one| one.kind() == Kind::Variable);
            if let Some(refusal) = variables.find_map(|variable| judge(variable, layouts)) {
                mark_use(module, instruction, index, refusal, obstacles);
            }
        }
    }
}

/// A phi or a select uses an operand only if it chooses that one.
fn mark_use<'c>(
    module: &Module<'c>,
    user: Value<'c>,
    operand: usize,
    refusal: Refusal,
    obstacles: &mut Obstacles,
) {
    let value = user.operand(operand);
    let at = match user.opcode() {
        Some(Opcode::Phi) => {
            let mut later = user.block().instructions().into_iter();
            later.find(|one| !one.is(Opcode::Phi) && !one.is(Opcode::LandingPad))
        }
        Some(Opcode::Select) => user.next(),
        _ => return obstacles.mark(module, &Builder::before(user), refusal),
    };
    let (at, flag) = (at.expect("a block has an end"), module.context().integer(1));
    let is_chosen = if user.is(Opcode::Phi) {
        let twin = Builder::before(user).phi(flag);
        for (other, from) in user.incoming() {
            twin.add_incoming(flag.constant((other == value).into()), from);
        }
        twin
    } else {
        let condition = user.operand(0);
        let builder = Builder::before(user);
        builder.freeze(builder.binary(
            Opcode::Xor,
            condition,
            condition.ty().constant(operand as u64 - 1),
        ))
    };
    user.replace_operand(value, value.ty().zero());
    edit::end_if(
        at,
        |_| is_chosen,
        |builder| obstacles.mark(module, builder, refusal),
    );
}

fn thread_local(variable: Value) -> Refusal {
    let path = names::path(&variable.name());
    // `thread_local!` hides the variable in closures under the user's name.
    let path = path.split("::{").next().unwrap_or_default();
    Refusal::new(
        format!("uses the thread-local `{path}`"),
        "use a local variable, or capture the value",
    )
}

fn judge(variable: Value, layouts: &Layouts) -> Option<Refusal> {
    if variable.is_thread_local() {
        return Some(thread_local(variable));
    }
    if variable.is_read_only() {
        let writable = variable
            .initialiser()
            .into_iter()
            .flat_map(globals_in)
            .find(|inner| inner.kind() == Kind::Variable && !inner.is_read_only())?;
        let cause = format!(
            "reaches the writable static `{}` through a constant",
            names::path(&writable.name())
        );
        return Some(Refusal::new(
            cause,
            "name the static itself, or capture a reference to it",
        ));
    }
    match layouts.statics.get(&variable.name()) {
        Some(shape) => shape.clone().err(),
        None if variable.name().starts_with(names::TABLE) => None,
        None => Some(Refusal::new(
            format!("uses the C variable `{}`", names::path(&variable.name())),
            MOVE_IT_OUT,
        )),
    }
}
