//! Lets a driver add its own accesses to the words around a launch's fault record.

use crate::{
    Access, Argument, Builder, Half, Kernel, Memory, Op, Operator, Region, Statement, Type, Value,
};

/// The record that a parameter points at.
pub(crate) struct Status {
    memory: Memory,
    offset: Value,
}

impl Status {
    pub fn of(kernel: &mut Kernel, b: &mut Builder, record: u32) -> Self {
        kernel.regions.push(Region {
            parameters: vec![record],
            ..Region::default()
        });
        let address = Op::Argument(Argument::Parameter(record), Half::Low);
        Status {
            memory: Memory::Region(kernel.regions.len() as u32 - 1),
            offset: b.define(Type::U32, address),
        }
    }

    /// The 32 bits that lie so many bytes after its start.
    pub fn word(&self, b: &mut Builder, distance: i32) -> Access {
        Access {
            memory: self.memory,
            bytes: 4,
            offset: b.with(Operator::Add, self.offset, distance.cast_unsigned().into()),
            allocation: Type::U32.constant(0),
        }
    }
}

/// Has a kernel run only if some words are 0, and otherwise store a code at the start of its record. `record` is the
/// parameter that points there, and the words are given by their distances from it.
pub fn gate(kernel: &mut Kernel, record: u32, words: &[i32], code: u32) {
    let b = &mut Builder::extending(kernel);
    let status = Status::of(kernel, b, record);
    let any = words.iter().fold(Type::U32.constant(0), |any, &distance| {
        let access = status.word(b, distance);
        let word = b.load(access);
        b.or(any, word)
    });
    let is_clear = b.with(Operator::Equal, any, 0);
    let mark = Statement::Store(status.word(b, 0), Type::U32.constant(code.into()));
    let body = std::mem::take(&mut kernel.body);
    b.push(Statement::If(is_clear, body, vec![mark]));
    kernel.body = b.take();
}
