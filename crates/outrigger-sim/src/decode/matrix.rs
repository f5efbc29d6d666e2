//! `mma`, and the instructions that move its matrices.

use super::Decoder;
use crate::float::{Format, Rounding};
use crate::program::matrix::{Action, Arithmetic, Fragment, Matrix, Order, Product, Role};
use crate::program::op::{Access, Collective, Flow, Guard, Input, Mode, Op, Register, formula};
use crate::ptx::Result;
use crate::ptx::syntax::{Form, Operand};
use crate::ptx::types::{Class, Space, Type};

/// The types that A and B may each have, those of C and D, and the shapes.
pub type Forms = [(&'static str, &'static str, &'static str)];

const MMA: &Forms = &[
    ("f16", "f16 f32", "m8n8k4 m16n8k8 m16n8k16"),
    ("bf16", "f32", "m16n8k8 m16n8k16"),
    ("tf32", "f32", "m16n8k4 m16n8k8"),
    ("e4m3 e5m2", "f16 f32", "m16n8k16 m16n8k32"),
    ("f64", "f64", "m8n8k4 m16n8k4 m16n8k8 m16n8k16"),
    ("u8 s8", "s32", "m8n8k16 m16n8k16 m16n8k32"),
    ("u4 s4", "s32", "m8n8k32 m16n8k32 m16n8k64"),
    ("b1", "s32", "m8n8k128 m16n8k128 m16n8k256"),
];

pub fn lists(list: &str, word: &str) -> bool {
    list.split(' ').any(|each| each == word)
}

/// The type of an element.
pub fn element(name: &str) -> Option<Type> {
    Some(match name {
        "b1" => Type::new(Class::Unsigned, 1),
        "u4" => Type::new(Class::Unsigned, 4),
        "s4" => Type::new(Class::Signed, 4),
        "e4m3" => Type::new(Class::Float(Format::E4M3), 8),
        "e5m2" => Type::new(Class::Float(Format::E5M2), 8),
        _ => return Type::named(name),
    })
}

/// M, N and K, in a name such as `m16n8k8`.
pub fn extents(name: &str) -> Option<[usize; 3]> {
    let (m, rest) = name.strip_prefix('m')?.split_once('n')?;
    let (n, k) = rest.split_once('k')?;
    Some([m.parse().ok()?, n.parse().ok()?, k.parse().ok()?])
}

pub fn register_type(fragment: &Fragment) -> Type {
    match fragment.ty {
        Type::F32 | Type::F64 => fragment.ty,
        _ => Type::B32,
    }
}

impl<'a> Decoder<'a, '_> {
    pub fn emit_matrix(&mut self, action: Action, sources: Vec<Input>, results: Vec<Register>) {
        self.emit(Op::Matrix(Box::new(Matrix {
            action,
            sources,
            results,
        })));
    }

    /// Waits for the rest of the warp. That also orders the accesses of its lanes.
    pub fn converge(&mut self) {
        let all = self.constant(u32::MAX.into());
        self.emit(Op::Collective(
            Collective::Sync,
            [all, Input::ZERO, Input::ZERO, Input::ZERO],
        ));
    }

    pub fn shape(&mut self) -> Result<&'a str> {
        let shape = self.take(|name| extents(name).map(|_| name));
        shape.map_or_else(|| self.error("needs a shape such as .m16n8k16"), Ok)
    }

    pub fn order(&mut self) -> Result<Order> {
        Ok([Order::Rows, Order::Columns][self.required(&["row", "col"])?])
    }

    /// Takes the names of all the types.
    pub fn elements_named(&mut self) -> Vec<&'a str> {
        std::iter::from_fn(|| self.take(|name| element(name).map(|_| name))).collect()
    }

    pub fn fragment_sources(
        &mut self,
        operand: &Operand<'a>,
        fragment: &Fragment,
    ) -> Result<Vec<Input>> {
        self.require_braces(operand)?;
        self.sources(operand, register_type(fragment), fragment.registers)
    }

    pub fn fragment_targets(
        &mut self,
        operand: &Operand<'a>,
        fragment: &Fragment,
    ) -> Result<Vec<Register>> {
        self.require_braces(operand)?;
        self.targets(operand, register_type(fragment), fragment.registers)
    }

    fn require_braces(&mut self, operand: &Operand<'a>) -> Result<()> {
        match operand.form {
            Form::Vector(_) => Ok(()),
            _ if self.element_count(operand) > 1 => Ok(()),
            _ => operand.at.error("expected registers in braces"),
        }
    }

    /// The fragments of A, B, C and D, for types that are named in the order D, A, B, C.
    pub fn fragments(
        &self,
        forms: &Forms,
        shape: &str,
        [d, a, b, c]: [&str; 4],
    ) -> Result<[Fragment; 4]> {
        let fits = |&(factors, sums, shapes): &(&str, &str, &str)| {
            lists(factors, a)
                && lists(factors, b)
                && lists(sums, c)
                && lists(sums, d)
                && lists(shapes, shape)
        };
        let types = [a, b, c, d].map(element);
        match (extents(shape), types) {
            (Some(extents), [Some(a), Some(b), Some(c), Some(d)]) if forms.iter().any(fits) => {
                Ok([(Role::A, a), (Role::B, b), (Role::Sum, c), (Role::Sum, d)]
                    .map(|(role, ty)| Fragment::new(role, ty, extents)))
            }
            _ => self.error(&format!(
                "has no shape .{shape} for .{a} times .{b} plus .{c} to .{d}"
            )),
        }
    }

    /// Takes the modifiers that say how to compute, and the operands.
    pub fn multiply(&mut self, fragments: [Fragment; 4]) -> Result<()> {
        let arithmetic = match fragments[0].ty {
            Type::F64 => Arithmetic::Double(
                self.rounding(["rn", "rz", "rm", "rp"])
                    .unwrap_or(Rounding::NearestEven),
            ),
            ty if ty.is_float() => Arithmetic::Float,
            ty if ty.bits == 1 => {
                self.required(&["popc"])?;
                [Arithmetic::Wrapping, Arithmetic::Xor][self.required(&["and", "xor"])?]
            }
            _ if self.flag("satfinite") => Arithmetic::Saturating,
            _ => Arithmetic::Wrapping,
        };
        let [d, operands @ ..] = self.operands::<4>()?;
        let mut sources = Vec::new();
        for (operand, fragment) in operands.into_iter().zip(&fragments) {
            sources.extend(self.fragment_sources(operand, fragment)?);
        }
        let results = self.fragment_targets(d, &fragments[3])?;
        self.converge();
        self.emit_matrix(
            Action::Multiply(Product {
                fragments,
                arithmetic,
            }),
            sources,
            results,
        );
        Ok(())
    }

    pub fn matrix_product(&mut self) -> Result<()> {
        self.required(&["sync"])?;
        self.required(&["aligned"])?;
        let (shape, orders) = (self.shape()?, [self.order()?, self.order()?]);
        let Ok(names @ [d, a, _, c]) = <[_; 4]>::try_from(self.elements_named()) else {
            return self.error("needs the types of D, A, B and C");
        };
        let mut fragments = self.fragments(MMA, shape, names)?;
        let is_quad_pairs = (shape, a) == ("m8n8k4", "f16");
        if c != d && !(is_quad_pairs && d == "f32") {
            return self.error("needs the same type for C and D");
        }
        if is_quad_pairs {
            for (fragment, order) in fragments.iter_mut().zip(orders.into_iter().cycle()) {
                fragment.quad_pairs = Some(order);
                fragment.registers = fragment.distinct_elements() / fragment.per_register();
            }
        } else if orders != [Order::Rows, Order::Columns] {
            return self.error("needs .row.col for this shape");
        }
        self.multiply(fragments)
    }

    /// Emits an op for the lanes below `count`, of those that the instruction's guard lets through.
    fn emit_in_first_lanes(&mut self, count: usize, op: Op) {
        let (outer, predicate) = (self.guard.take(), self.temporary());
        let chosen = self
            .linker
            .constants(std::array::from_fn(|lane| (lane < count).into()));
        match outer {
            None => self.assign(predicate, chosen),
            Some(guard) => self.compute(
                predicate,
                (
                    formula!(|a, b, _, m| a & (b ^ u64::from(m.variant))),
                    Flow::Bitwise,
                ),
                Mode {
                    variant: guard.negated.into(),
                    ..Mode::of(Type::PRED)
                },
                &[(chosen, 1), (Input::Register(guard.predicate), 1)],
            ),
        }
        self.guard = Some(Guard {
            predicate,
            negated: false,
        });
        self.emit(op);
        self.guard = outer;
    }

    pub fn move_matrices(&mut self) -> Result<()> {
        for modifier in ["sync", "aligned", "m8n8", "b16"] {
            self.required(&[modifier])?;
        }
        let [first, second] = self.operands()?;
        if self.opcode == "movmatrix" {
            self.required(&["trans"])?;
            let (source, result) = (
                self.source(second, Type::B32)?,
                self.target(first, Type::B32)?,
            );
            self.converge();
            self.emit_matrix(Action::Transpose, vec![source], vec![result]);
            return Ok(());
        }
        let order = if self.flag("trans") {
            Order::Columns
        } else {
            Order::Rows
        };
        let count = 1 << self.required(&["x1", "x2", "x4"])?;
        let space = self
            .one_of(&["shared", "shared::cta"])
            .map_or(Space::Generic, |_| Space::Shared);
        let is_load = self.opcode == "ldmatrix";
        let (address, registers) = if is_load {
            (second, first)
        } else {
            (first, second)
        };
        // Each of the first lanes names one row.
        let access = Access {
            count: 4,
            ..self.address(address, space)?
        };
        let row = Vec::from_iter((0..4).map(|_| self.temporary()));
        let words = Vec::from_iter(row.iter().map(|&word| Input::Register(word)));
        self.require_braces(registers)?;
        self.converge();
        if is_load {
            let results = self.targets(registers, Type::B32, count)?;
            // The other lanes' words must not pass for the source of an uninitialised value.
            row.iter().for_each(|&word| self.assign(word, Input::ZERO));
            self.emit_in_first_lanes(8 * count, Op::Load(access, row.into()));
            self.emit_matrix(Action::Spread(order), words, results);
        } else {
            let sources = self.sources(registers, Type::B32, count)?;
            self.emit_matrix(Action::Collect(order), sources, row);
            self.emit_in_first_lanes(8 * count, Op::Store(access, words.into()));
        }
        self.converge();
        Ok(())
    }
}
