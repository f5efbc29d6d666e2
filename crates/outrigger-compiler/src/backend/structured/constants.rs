//! Lays all constant globals out in one allocation.

use std::collections::HashMap;

use outrigger_ir::address;
use outrigger_llvm::{Kind, Module, Opcode, Value};

use super::ELSEWHERE;
use crate::analysis::address::constant_step;
use crate::report::Refusal;

pub struct Constants<'c> {
    pub bytes: Vec<u8>,
    offsets: HashMap<Value<'c>, u64>,
}

impl<'c> Constants<'c> {
    pub fn lay_out(module: &Module<'c>) -> Result<Self, Refusal> {
        let (mut this, mut addresses) = (
            Constants {
                bytes: Vec::new(),
                offsets: HashMap::new(),
            },
            Vec::new(),
        );
        for variable in module
            .variables()
            .into_iter()
            .filter(|variable| variable.is_read_only())
        {
            let Some(image) = variable
                .initialiser()
                .map(|contents| module.image_of(contents))
            else {
                continue;
            };
            let start = this
                .bytes
                .len()
                .next_multiple_of(variable.alignment().max(8) as usize);
            this.bytes.resize(start, 0);
            this.bytes.extend(image.bytes);
            this.offsets.insert(variable, start as u64);
            addresses.extend(
                image
                    .addresses
                    .into_iter()
                    .map(|(offset, value)| (start + offset as usize, value)),
            );
        }
        for (offset, value) in addresses {
            let (bits, size) = (
                this.address(module, value)?.to_le_bytes(),
                module.access_size_of(value.ty()).min(8) as usize,
            );
            this.bytes[offset..][..size].copy_from_slice(&bits[..size]);
        }
        Ok(this)
    }

    /// The bits of a constant that depends on an address.
    pub fn address(&self, module: &Module<'c>, constant: Value<'c>) -> Result<u64, Refusal> {
        let unknown = || {
            Refusal::new(
                format!("uses the constant `{constant:?}`, which has no form on this device"),
                ELSEWHERE,
            )
        };
        let operand = |index| self.address(module, constant.operand(index));
        Ok(match (constant.kind(), constant.opcode()) {
            (Kind::Zero | Kind::Undefined, _) => 0,
            (Kind::Integer, _) => constant.as_unsigned().ok_or_else(unknown)?,
            (Kind::Variable, _) => address::join(
                address::CONSTANTS,
                *self.offsets.get(&constant).ok_or_else(unknown)?,
            ),
            (_, Some(Opcode::GetElementPtr)) => operand(0)?
                .wrapping_add_signed(constant_step(module, constant).ok_or_else(unknown)?),
            (_, Some(Opcode::IntToPtr | Opcode::PtrToInt | Opcode::PtrToAddr | Opcode::Trunc)) => {
                operand(0)?
            }
            (_, Some(Opcode::Add)) => operand(0)?.wrapping_add(operand(1)?),
            (_, Some(Opcode::Sub)) => operand(0)?.wrapping_sub(operand(1)?),
            (_, Some(Opcode::Xor)) => operand(0)? ^ operand(1)?,
            _ => return Err(unknown()),
        })
    }
}
