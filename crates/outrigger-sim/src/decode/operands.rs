//! An instruction's modifiers and operands.

use super::{Decoder, Symbol};
use crate::float::Rounding;
use crate::program::op::{FRAME, Flow, Input, Mode, Register, formula};
use crate::ptx::syntax::{Form, Operand};
use crate::ptx::types::{Class, Type};
use crate::ptx::{Position, Result};

impl<'a> Decoder<'a, '_> {
    /// Takes the first modifier that `meaning` knows.
    pub fn take<T>(&mut self, meaning: impl Fn(&'a str) -> Option<T>) -> Option<T> {
        let (index, value) = self
            .modifiers
            .iter()
            .enumerate()
            .find_map(|(index, name)| Some((index, meaning(name)?)))?;
        self.modifiers.remove(index);
        Some(value)
    }

    pub fn flag(&mut self, name: &str) -> bool {
        self.one_of(&[name]).is_some()
    }

    /// Takes one of `names`, and gives its index.
    pub fn one_of(&mut self, names: &[&str]) -> Option<usize> {
        self.take(|modifier| names.iter().position(|name| *name == modifier))
    }

    pub fn required(&mut self, names: &[&str]) -> Result<usize> {
        match self.one_of(names) {
            Some(index) => Ok(index),
            None => self.error(&format!("needs one of .{}", names.join(" ."))),
        }
    }

    /// Takes the next type, which must be among the names in `allowed`.
    pub fn ty(&mut self, allowed: &str) -> Result<Type> {
        match self.take(|name| Some((name, Type::named(name)?))) {
            Some((name, ty)) if allowed.split(' ').any(|candidate| candidate == name) => Ok(ty),
            _ => self.error(&format!(
                "needs one of the types .{}",
                allowed.replace(' ', " .")
            )),
        }
    }

    /// Takes one of the names for nearest, zero, down and up.
    pub fn rounding(&mut self, names: [&str; 4]) -> Option<Rounding> {
        self.one_of(&names).map(|index| {
            [
                Rounding::NearestEven,
                Rounding::Zero,
                Rounding::Down,
                Rounding::Up,
            ][index]
        })
    }

    pub fn operand_count(&self, count: usize) -> Result<&'a [Operand<'a>]> {
        if self.operands.len() != count {
            return self.error(&format!(
                "takes {count} operands here, not {}",
                self.operands.len()
            ));
        }
        Ok(self.operands)
    }

    pub fn operands<const N: usize>(&self) -> Result<[&'a Operand<'a>; N]> {
        let operands = self.operand_count(N)?;
        Ok(std::array::from_fn(|index| &operands[index]))
    }

    /// A register that can hold a `ty`.
    pub fn register(
        &mut self,
        at: Position,
        name: &'a str,
        component: Option<&str>,
        ty: Type,
    ) -> Result<Register> {
        let Symbol::Register {
            first,
            ty: declared,
            vector,
        } = self.symbol(at, name)?
        else {
            return at.error(format!("`{name}` is not a register"));
        };
        if (ty.class == Class::Predicate) != (declared.class == Class::Predicate)
            || declared.total_bits() < ty.total_bits()
        {
            return at.error(format!(
                "`{name}` has {} bits, where {} are needed",
                declared.total_bits(),
                ty.total_bits()
            ));
        }
        let index = match component {
            None if vector == 1 => 0,
            Some("x" | "r") if vector > 1 => 0,
            Some("y" | "g") => 1,
            Some("z" | "b") => 2,
            Some("w" | "a") => 3,
            _ => vector,
        };
        if index >= vector {
            return at.error(format!(
                "expected a scalar register or one element of a vector, not `{name}` like this"
            ));
        }
        Ok(first + Register::from(index * declared.bits.div_ceil(64)))
    }

    pub fn target(&mut self, operand: &Operand<'a>, ty: Type) -> Result<Register> {
        match operand.form {
            Form::Sink => Ok(self.temporary()),
            Form::Name(name, component) => self.register(operand.at, name, component, ty),
            _ => operand.at.error("expected a register to write"),
        }
    }

    /// The registers of `d` or `d|p`.
    pub fn target_pair(&mut self, operand: &Operand<'a>, ty: Type) -> Result<[Register; 2]> {
        match &operand.form {
            Form::Pair(pair) => Ok([
                self.target(&pair[0], ty)?,
                self.target(&pair[1], Type::PRED)?,
            ]),
            _ => Ok([self.target(operand, ty)?, self.temporary()]),
        }
    }

    pub fn source(&mut self, operand: &Operand<'a>, ty: Type) -> Result<Input> {
        let at = operand.at;
        let (name, offset) = match operand.form {
            Form::Value(value) => {
                return match value.bits(ty) {
                    Some(bits) => Ok(self.constant(bits)),
                    None => at.error("expected an integer"),
                };
            }
            Form::Not(name) if ty == Type::PRED => {
                let predicate = Input::Register(self.register(at, name, None, ty)?);
                return Ok(self.intermediate(
                    (formula!(|a, _, _, _| !a), Flow::Bitwise),
                    Mode::of(ty),
                    &[(predicate, 1)],
                ));
            }
            Form::Name(name, component) => match self.lookup(name) {
                None => return self.special_register(at, name, component),
                Some(Symbol::Register { .. }) => {
                    return self.register(at, name, component, ty).map(Input::Register);
                }
                Some(_) => (name, 0),
            },
            Form::Offset(name, offset) => (name, offset),
            Form::Element(name, None, index) => (name, index.wrapping_mul(self.stride(at, name)?)),
            Form::Element(name, Some(register), index) => {
                let base = self.source(
                    &Operand {
                        at,
                        form: Form::Element(name, None, index),
                    },
                    ty,
                )?;
                return self.indexed(at, base, name, register);
            }
            _ => return at.error("expected a register or a constant"),
        };
        let (base, offset) = match self.symbol(at, name)? {
            Symbol::Static { address, .. } => {
                return Ok(self.constant(address.wrapping_add_signed(offset)));
            }
            Symbol::Function(index) => {
                let address = self.linker.take_address(at, index)?;
                return Ok(self.constant(address));
            }
            Symbol::Texture => {
                self.unsupported(format!("textures and surfaces (`{name}`)"));
                return Ok(Input::ZERO);
            }
            Symbol::Frame { slot, .. } => (FRAME, offset.wrapping_add(slot.offset.into())),
            _ => (self.register(at, name, None, ty)?, offset),
        };
        Ok(self.displaced(Input::Register(base), offset as u64))
    }

    pub fn displaced(&mut self, base: Input, offset: u64) -> Input {
        let offset = self.constant(offset);
        self.intermediate(
            super::integer::ADD,
            Mode::of(Type::B64),
            &[(base, 64), (offset, 64)],
        )
    }

    /// The size of an array's elements.
    pub fn stride(&mut self, at: Position, name: &'a str) -> Result<i64> {
        match self.symbol(at, name)? {
            Symbol::Static { stride, .. } | Symbol::Frame { stride, .. } => Ok(stride as i64),
            _ => at.error(format!("`{name}` is not an array")),
        }
    }

    /// Moves `base` on by as many of an array's elements as the register `index` says.
    pub fn indexed(
        &mut self,
        at: Position,
        base: Input,
        array: &'a str,
        index: &'a str,
    ) -> Result<Input> {
        let ty = match self.symbol(at, index)? {
            Symbol::Register { ty, .. } if ty.bits == 64 => Type::B64,
            _ => Type::S32,
        };
        let (index, stride) = (self.register(at, index, None, ty)?, self.stride(at, array)?);
        let sources = [
            (Input::Register(index), ty.bits),
            (self.constant(stride as u64), 64),
            (base, 64),
        ];
        let rule = (
            formula!(|a, b, c, m| m.ty.extend(a).wrapping_mul(b).wrapping_add(c)),
            Flow::Mixes,
        );
        Ok(self.intermediate(
            rule,
            Mode {
                to: Type::B64,
                ..Mode::of(ty)
            },
            &sources,
        ))
    }

    pub fn immediate(&self, operand: &Operand<'a>) -> Result<u64> {
        match operand.form {
            Form::Value(value) if let Some(value) = value.integer() => Ok(value),
            _ => operand.at.error("expected an integer constant"),
        }
    }

    /// How many elements an operand has: those in its braces, or those of its vector register.
    pub fn element_count(&mut self, operand: &Operand<'a>) -> usize {
        match operand.form {
            Form::Vector(ref elements) => elements.len(),
            Form::Name("%tid" | "%ntid" | "%ctaid" | "%nctaid", None) => 4,
            Form::Name(name, None)
                if let Some(Symbol::Register { vector, .. }) = self.lookup(name) =>
            {
                vector.into()
            }
            _ => 1,
        }
    }

    /// Applies `each` to the `count` elements of an operand.
    fn elements<T>(
        &mut self,
        operand: &Operand<'a>,
        count: usize,
        mut each: impl FnMut(&mut Self, &Operand<'a>) -> Result<Vec<T>>,
    ) -> Result<Vec<T>> {
        if self.element_count(operand) != count {
            return operand.at.error(format!("expected {count} elements"));
        }
        let mut all = Vec::new();
        for index in 0..count {
            all.extend(match operand.form {
                Form::Vector(ref elements) => each(self, &elements[index])?,
                Form::Name(name, _) if count > 1 => each(
                    self,
                    &Operand {
                        at: operand.at,
                        form: Form::Name(name, Some(["x", "y", "z", "w"][index])),
                    },
                )?,
                _ => each(self, operand)?,
            });
        }
        Ok(all)
    }

    /// The registers of a scalar or a vector. A 128-bit element gives two.
    pub fn targets(
        &mut self,
        operand: &Operand<'a>,
        ty: Type,
        count: usize,
    ) -> Result<Vec<Register>> {
        self.elements(operand, count, |decoder, element| {
            let first = decoder.target(element, ty)?;
            Ok(match element.form {
                _ if ty.bits <= 64 => vec![first],
                Form::Sink => vec![first, decoder.temporary()],
                _ => vec![first, first + 1],
            })
        })
    }

    /// The sources of a scalar or a vector. A 128-bit element gives two.
    pub fn sources(&mut self, operand: &Operand<'a>, ty: Type, count: usize) -> Result<Vec<Input>> {
        self.elements(operand, count, |decoder, element| match element.form {
            _ if ty.bits <= 64 => Ok(vec![decoder.source(element, ty)?]),
            Form::Name(name, component) => {
                let first = decoder.register(element.at, name, component, ty)?;
                Ok(vec![Input::Register(first), Input::Register(first + 1)])
            }
            _ => element.at.error("expected a 128-bit register"),
        })
    }
}
