//! Lets registers that live within one basic block share storage. A large kernel names tens of thousands of
//! registers, and each takes 256 bytes a warp.

use super::layout::leaders;
use crate::program::op::{FRAME, Instruction, Op, Register, Role};

#[derive(Clone, Copy)]
struct Life {
    block: usize,
    last: usize,
    /// Written before it is read, and only mentioned in `block`.
    brief: bool,
}

/// Renumbers the registers. Gives their new count, and the [steering](crate::program::Function::steering) ones.
pub fn assign(code: &mut [Instruction], temporary: &[bool]) -> (u32, Vec<Register>) {
    let mut lives: Vec<Option<Life>> = vec![None; temporary.len()];
    let mut block = 0;
    let leads = leaders(code.iter());
    for (pc, instruction) in code.iter_mut().enumerate() {
        block += usize::from(leads[pc]);
        let guarded = instruction.guard.is_some();
        instruction.visit_registers(|&mut register, role| {
            let brief = role == Role::Written && (!guarded || temporary[register as usize]);
            let life = lives[register as usize].get_or_insert(Life {
                block,
                last: pc,
                brief,
            });
            life.brief &= life.block == block;
            life.last = pc;
        });
    }
    let steers = steering(code, temporary.len());

    let mut numbers = vec![None; temporary.len()];
    numbers[FRAME as usize] = Some(FRAME);
    let (mut count, mut free, mut steering) = (1, Vec::new(), Vec::new());
    for (pc, instruction) in code.iter_mut().enumerate() {
        let mut ended = Vec::new();
        instruction.visit_registers(|register, _| {
            let old = *register as usize;
            let life = lives[old].filter(|life| life.brief);
            *register = *numbers[old].get_or_insert_with(|| {
                life.and_then(|_| free.pop()).unwrap_or_else(|| {
                    steering.extend((life.is_none() && steers[old]).then_some(count));
                    count += 1;
                    count - 1
                })
            });
            if life.is_some_and(|life| life.last == pc) && !ended.contains(register) {
                ended.push(*register);
            }
        });
        free.append(&mut ended);
    }
    (count, steering)
}

/// Marks the registers that anything but a stored value depends on.
fn steering(code: &mut [Instruction], count: usize) -> Vec<bool> {
    let (mut inputs, mut pending) = (vec![Vec::new(); count], Vec::new());
    for instruction in code {
        pending.extend(instruction.guard.map(|guard| guard.predicate));
        let mut read = Vec::new();
        instruction.visit_registers(|&mut register, role| {
            read.extend((role == Role::Read).then_some(register))
        });
        match &instruction.op {
            Op::Compute(compute) => inputs[compute.result as usize].append(&mut read),
            Op::Store(access, _) => pending.extend(
                read.last()
                    .filter(|_| access.base != crate::program::op::Input::ZERO),
            ),
            _ => pending.append(&mut read),
        }
    }
    let mut steers = vec![false; count];
    while let Some(register) = pending.pop() {
        if !std::mem::replace(&mut steers[register as usize], true) {
            pending.extend(&inputs[register as usize]);
        }
    }
    steers
}
