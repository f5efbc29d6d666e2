//! Finds how each value differs between the items of a gang.

use std::collections::HashMap;

use outrigger_llvm::{Opcode, Type, TypeKind, Value};

use super::graph::{Edge, Graph};
use super::route::Route;
use super::{Plan, calls, private};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    /// What it grows by from each item of a row to the next, if that is fixed. Such a value is kept as one scalar: what
    /// the row's first item has, or would have if it were not idle.
    pub stride: Option<i64>,
    /// Whether it differs between the rows.
    pub by_row: bool,
}

impl Shape {
    pub const UNIFORM: Shape = Shape {
        stride: Some(0),
        by_row: false,
    };

    fn merge(self, other: Shape) -> Shape {
        Shape {
            stride: self.stride.filter(|_| self.stride == other.stride),
            by_row: self.by_row || other.by_row,
        }
    }
}

impl<'c> Plan<'_, 'c> {
    pub(super) fn shape(&self, value: Value<'c>) -> Shape {
        self.shapes.get(&value).copied().unwrap_or(Shape::UNIFORM)
    }

    pub(super) fn stride(&self, value: Value<'c>) -> Option<i64> {
        self.shape(value).stride
    }

    /// Starts from the hope that all is uniform. Shapes and the route then make each other worse until both settle.
    pub(super) fn find_shapes(&mut self) {
        let by_row = self.layout.rows > 1;
        self.shapes = HashMap::from([
            (
                self.index(0),
                Shape {
                    stride: Some(1),
                    by_row: false,
                },
            ),
            (
                self.index(1),
                Shape {
                    stride: Some(0),
                    by_row,
                },
            ),
        ]);
        self.route = Route::new(&self.graph, vec![false; self.graph.nodes.len()]);
        let instructions: Vec<_> = self
            .graph
            .instructions()
            .filter(|one| one.1.next().is_some())
            .collect();
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for &(node, instruction) in &instructions {
                let old = self.shapes.get(&instruction).copied();
                let new = self.shape_of(node, instruction);
                let new = old.map_or(new, |old| old.merge(new));
                changed |= self.shapes.insert(instruction, new) != Some(new);
            }
            let diverges = |node: usize| {
                self.graph.targets(node).len() > 1
                    && selector(&self.graph, node)
                        .is_some_and(|value| self.shape(value) != Shape::UNIFORM)
            };
            let diverges: Vec<_> = (0..self.graph.nodes.len()).map(diverges).collect();
            if diverges != self.route.diverges {
                (self.route, changed) = (Route::new(&self.graph, diverges), true);
            }
        }
    }

    fn shape_of(&self, node: usize, instruction: Value<'c>) -> Shape {
        let varying = Shape {
            stride: None,
            by_row: self.layout.rows > 1,
        };
        let is_interleaved = |pointer| self.private.array_of(pointer).is_some();
        match instruction.opcode() {
            Some(Opcode::Phi) => return self.shape_of_phi(node, instruction).unwrap_or(varying),
            Some(Opcode::Alloca) if is_interleaved(instruction) => return Shape::UNIFORM,
            Some(Opcode::Alloca) => {
                return Shape {
                    stride: Some(private::padded_size(self.module, instruction) as i64),
                    ..varying
                };
            }
            Some(Opcode::Store) => return varying,
            Some(Opcode::Load) if is_interleaved(instruction.operand(0)) => return varying,
            _ if calls::is_serial(instruction) => return varying,
            _ => {}
        }
        let operands: Vec<_> = instruction
            .operands()
            .into_iter()
            .map(|operand| self.shape(operand))
            .collect();
        let by_row = operands.iter().any(|operand| operand.by_row);
        // A whole row may be idle, and its operands then mean nothing.
        if self.is_masked(node)
            && may_trap(instruction)
            && operands.iter().any(|&operand| operand != Shape::UNIFORM)
        {
            let stride = self
                .guess(node, instruction)
                .filter(|_| !by_row)
                .map(|guess| guess.stride);
            return Shape { stride, ..varying };
        }
        let stride = match operands.iter().all(|operand| operand.stride == Some(0)) {
            true => Some(0),
            false => self
                .sure_stride(instruction)
                .or_else(|| Some(self.guess(node, instruction)?.stride)),
        };
        Shape { stride, by_row }
    }

    /// `None` if lanes may arrive at different times, each with its own value.
    fn shape_of_phi(&self, node: usize, phi: Value<'c>) -> Option<Shape> {
        let mut shape: Option<Shape> = None;
        for (value, from) in phi.incoming() {
            let Some(from) = self.graph.position(from) else {
                continue;
            };
            let target = self.graph.nodes[from]
                .edges
                .iter()
                .find_map(|&edge| match edge {
                    Edge::To(target) if self.graph.receiver(target) == node => Some(target),
                    _ => None,
                });
            let Some(target) = target else { continue };
            if self.route.joins(from, target) {
                return None;
            }
            if value.kind() != outrigger_llvm::Kind::Instruction || self.shapes.contains_key(&value)
            {
                shape =
                    Some(shape.map_or(self.shape(value), |shape| shape.merge(self.shape(value))));
            }
        }
        shape
    }

    /// The stride of what is linear in wrapping arithmetic, whatever its operands are.
    pub(super) fn sure_stride(&self, instruction: Value<'c>) -> Option<i64> {
        let bits = width(instruction.ty())?;
        let stride = |index| self.stride(instruction.operand(index));
        let constant = || instruction.operand(1).as_signed();
        let stride = match instruction.opcode()? {
            Opcode::Add => stride(0)?.wrapping_add(stride(1)?),
            Opcode::Or if instruction.is_disjoint_or() => stride(0)?.wrapping_add(stride(1)?),
            Opcode::Sub => stride(0)?.wrapping_sub(stride(1)?),
            Opcode::Xor if constant()? == -1 => stride(0)?.wrapping_neg(),
            Opcode::Mul => stride(0)?.wrapping_mul(constant()?),
            Opcode::Shl => stride(0)?.checked_shl(constant()?.try_into().ok()?)?,
            Opcode::Trunc | Opcode::Freeze | Opcode::PtrToInt => stride(0)?,
            Opcode::IntToPtr if width(instruction.operand(0).ty()) == Some(64) => stride(0)?,
            Opcode::Select if stride(0)? == 0 && stride(1)? == stride(2)? => stride(1)?,
            Opcode::GetElementPtr => self.address_stride(instruction)?,
            _ => return None,
        };
        Some(stride << (64 - bits) >> (64 - bits))
    }

    fn address_stride(&self, address: Value<'c>) -> Option<i64> {
        let (mut ty, mut total) = (
            address.indexed_type().array(0),
            self.stride(address.operand(0))?,
        );
        for &index in &address.operands()[1..] {
            if ty.kind() == TypeKind::Struct {
                ty = ty.fields()[index.as_unsigned()? as usize];
                continue;
            }
            ty = ty.item();
            let stride = self
                .stride(index)
                .filter(|&stride| stride == 0 || width(index.ty()) == Some(64))?;
            total = total.wrapping_add(stride.wrapping_mul(self.module.size_of(ty) as i64));
        }
        Some(total)
    }
}

/// The value that chooses among a block's successors.
pub fn selector<'c>(graph: &Graph<'c>, node: usize) -> Option<Value<'c>> {
    let last = *graph.nodes[node].instructions.last()?;
    if last.is(Opcode::Switch) {
        Some(last.operand(0))
    } else {
        last.condition()
    }
}

/// The bits of a type that can be linear.
pub fn width(ty: Type) -> Option<u32> {
    if ty.is_pointer() {
        Some(64)
    } else {
        ty.integer_bits().filter(|bits| (8..=64).contains(bits))
    }
}

/// Whether it must not run on the operands of an idle lane.
pub fn may_trap(instruction: Value) -> bool {
    match instruction.opcode() {
        Some(Opcode::UDiv | Opcode::URem | Opcode::SDiv | Opcode::SRem) => instruction
            .operand(1)
            .as_signed()
            .is_none_or(|divisor| divisor <= 0),
        Some(Opcode::Call) => calls::lanewise(instruction).is_none(),
        Some(Opcode::Fence) => true,
        _ => instruction.accessed_address().is_some(),
    }
}
