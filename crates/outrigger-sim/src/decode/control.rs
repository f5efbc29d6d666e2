//! Branches, calls and returns.

use super::{Carriage, Decoder, Symbol};
use crate::program::Program;
use crate::program::op::{Access, Call, Input, Op, Slot};
use crate::ptx::Result;
use crate::ptx::syntax::{Constant, Form, Operand};
use crate::ptx::types::{Space, Type};

impl<'a> Decoder<'a, '_> {
    pub fn branch(&mut self) -> Result<()> {
        self.flag("uni");
        let indexed = self.opcode == "brx";
        let operands = self.operand_count(1 + usize::from(indexed))?;
        let Operand {
            at,
            form: Form::Name(name, None),
        } = operands[usize::from(indexed)]
        else {
            return self.error("needs a label");
        };
        let op = if indexed {
            self.required(&["idx"])?;
            let Symbol::Targets(list) = self.symbol(at, name)? else {
                return at.error(format!("`{name}` is not a .branchtargets list"));
            };
            let targets = self.target_lists[list]
                .iter()
                .map(|name| self.label(at, name))
                .collect::<Result<_>>()?;
            Op::Switch(self.source(&operands[0], Type::U32)?, targets)
        } else {
            Op::Jump(self.label(at, name)?)
        };
        self.emit(op);
        Ok(())
    }

    pub fn call(&mut self) -> Result<()> {
        self.flag("uni");
        let list = |operands: &'a [Operand<'a>]| match operands {
            [
                Operand {
                    form: Form::List(items),
                    ..
                },
                rest @ ..,
            ] => (items.as_slice(), rest),
            _ => (&[][..], operands),
        };
        let (
            results,
            [
                callee @ Operand {
                    form: Form::Name(name, None),
                    ..
                },
                rest @ ..,
            ],
        ) = list(self.operands)
        else {
            return self.error("needs a function to call");
        };
        let (arguments, [] | [_]) = list(rest) else {
            return self.error("has too many operands");
        };
        let target = if let Symbol::Function(index) = self.symbol(callee.at, name)? {
            self.linker.require_definition(callee.at, index)?;
            let (result_count, parameter_count) = self.linker.signatures[index];
            if (result_count, parameter_count) != (results.len(), arguments.len()) {
                return callee.at.error(format!(
                    "`{name}` takes {parameter_count} arguments and gives {result_count} results"
                ));
            }
            self.function().callees.push(index);
            self.constant(Program::function_address(index))
        } else {
            self.function().calls_indirectly = true;
            self.source(callee, Type::B64)?
        };

        // Registers and constants pass through slots of their own, so that there is one calling convention.
        let frame_top = self.frame_top;
        let mut call = Call {
            target,
            arguments: Vec::new(),
            results: Vec::new(),
        };
        for argument in arguments {
            let (slot, registers) = self.call_slot(argument)?;
            if let Some((access, registers)) = registers {
                self.emit(Op::Store(access, registers.map(Input::Register).collect()));
            }
            call.arguments.push(slot);
        }
        let mut loads = Vec::new();
        for result in results {
            if !matches!(result.form, Form::Name(..) | Form::Sink) {
                return result
                    .at
                    .error("expected a register or a .param for the result");
            }
            let (slot, registers) = self.call_slot(result)?;
            loads
                .extend(registers.map(|(access, registers)| Op::Load(access, registers.collect())));
            call.results.push(slot);
        }
        self.emit(Op::Call(Box::new(call)));
        loads.into_iter().for_each(|load| self.emit(load));
        self.frame_top = frame_top;
        Ok(())
    }

    /// The slot of an argument or result and, unless it is a `.param` already, the registers that go through it.
    fn call_slot(&mut self, operand: &Operand<'a>) -> Result<(Slot, Option<Carriage>)> {
        let symbol = match operand.form {
            Form::Name(name, None) => self.lookup(name),
            _ => None,
        };
        let (first, ty, vector) = match (symbol, &operand.form) {
            (
                Some(Symbol::Frame {
                    space: Space::Parameter,
                    slot,
                    ..
                }),
                _,
            ) => return Ok((slot, None)),
            (Some(Symbol::Register { first, ty, vector }), _) => (first, ty, vector),
            (_, Form::Sink) => (self.temporary(), Type::B64, 1),
            (_, &Form::Name(name, component @ Some(_)))
                if let Some(Symbol::Register { ty, .. }) = self.lookup(name) =>
            {
                (self.register(operand.at, name, component, ty)?, ty, 1)
            }
            (_, form) => {
                let is_single = matches!(form, Form::Value(Constant::Single(_)));
                let ty = if is_single { Type::F32 } else { Type::B64 };
                let (value, copy) = (self.source(operand, ty)?, self.temporary());
                self.assign(copy, value);
                (copy, ty, 1)
            }
        };
        let size = ty.size() * u64::from(vector);
        let slot = self.frame_slot(operand.at, size, size)?;
        Ok((slot, Some(Access::of_register(slot, first, ty, vector))))
    }

    pub fn leave(&mut self) {
        for (access, registers) in self.result_registers.clone() {
            self.emit(Op::Store(access, registers.map(Input::Register).collect()));
        }
        let op = if self.function().is_kernel {
            Op::Exit
        } else {
            Op::Return
        };
        self.emit(op);
    }

    pub fn control(&mut self) -> Result<()> {
        let op = match self.opcode {
            "ret" => {
                self.flag("uni");
                self.leave();
                return self.operand_count(0).map(drop);
            }
            "exit" => Op::Exit,
            "trap" | "brkpt" => Op::Trap,
            "nanosleep" => {
                let ty = self.ty("u32")?;
                self.source(self.operands::<1>()?[0], ty)?;
                self.emit(Op::Sleep);
                return Ok(());
            }
            // The rest are hints about scheduling and profiling.
            _ => {
                self.modifiers.clear();
                return Ok(());
            }
        };
        self.emit(op);
        self.operand_count(0).map(drop)
    }
}
