//! The ops of the tensor cores, which a whole warp runs as one, and where each lane's elements lie in a matrix.

use super::op::{Input, Register, WARP};
use crate::float::Rounding;
use crate::ptx::types::Type;

pub struct Matrix {
    pub action: Action,
    pub sources: Vec<Input>,
    pub results: Vec<Register>,
}

pub enum Action {
    /// Only checks that the whole warp is there, and that `wmma`'s address and pitch, if they are the sources, are
    /// aligned and the same in each lane. The number is the pitch's alignment.
    Meet(u64),
    /// From the rows of 8 x 8 matrices, four registers in each of eight lanes, to a register for each matrix.
    Spread(Order),
    /// The opposite.
    Collect(Order),
    Transpose,
    /// The sources are the registers of A, B and C.
    Multiply(Product),
}

/// Which of a matrix's neighbours lie side by side.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Order {
    Rows,
    Columns,
}

pub struct Product {
    /// A, B, C and D.
    pub fragments: [Fragment; 4],
    pub arithmetic: Arithmetic,
}

#[derive(Clone, Copy)]
pub enum Arithmetic {
    Float,
    /// A chain of fused multiply-adds.
    Double(Rounding),
    Wrapping,
    Saturating,
    /// Counts the bits that differ.
    Xor,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    A,
    B,
    /// C or D.
    Sum,
}

/// One operand's share of a warp's registers.
///
/// A matrix is cut into tiles of 8 *outer* lines, which are rows except in B. Each four lanes share one such line.
#[derive(Clone, Copy)]
pub struct Fragment {
    pub role: Role,
    /// Of one element.
    pub ty: Type,
    pub outer: usize,
    pub inner: usize,
    /// If they hold more than the matrix, it repeats.
    pub registers: usize,
    /// Only for `mma.m8n8k4` on halves, where each eight lanes have matrices of their own.
    pub quad_pairs: Option<Order>,
}

/// Where an element lies.
#[derive(Clone, Copy)]
pub struct Position {
    pub matrix: usize,
    pub outer: usize,
    pub inner: usize,
}

impl Fragment {
    pub fn new(role: Role, ty: Type, [m, n, k]: [usize; 3]) -> Self {
        let [outer, inner] = match role {
            Role::A => [m, k],
            Role::B => [n, k],
            Role::Sum => [m, n],
        };
        let registers = outer * inner * usize::from(ty.bits) / WARP / usize::from(ty.bits.max(32));
        Self {
            role,
            ty,
            outer,
            inner,
            registers,
            quad_pairs: None,
        }
    }

    pub fn per_register(&self) -> usize {
        (32 / usize::from(self.ty.bits)).max(1)
    }

    pub fn matrices(&self) -> usize {
        if self.quad_pairs.is_some() { 4 } else { 1 }
    }

    /// How many of each lane's elements come before they repeat.
    pub fn distinct_elements(&self) -> usize {
        self.matrices() * self.outer * self.inner / WARP
    }

    /// How many of a lane's elements are neighbours in an outer line.
    pub fn run(&self) -> usize {
        if self.role == Role::Sum {
            2
        } else {
            self.per_register()
        }
    }

    pub fn position(&self, lane: usize, element: usize) -> Position {
        if let Some(order) = self.quad_pairs {
            return self.position_in_quad_pair(order, lane, element);
        }
        let run = self.run();
        let (outer_tiles, inner_tiles) = (self.outer / 8, self.inner / (4 * run));
        let tile = element / run % (outer_tiles * inner_tiles);
        let (outer_tile, inner_tile) = match self.role {
            Role::B => (tile / inner_tiles, tile % inner_tiles),
            _ => (tile % outer_tiles, tile / outer_tiles),
        };
        Position {
            matrix: 0,
            outer: 8 * outer_tile + lane / 4,
            inner: (4 * inner_tile + lane % 4) * run + element % run,
        }
    }

    fn position_in_quad_pair(&self, order: Order, lane: usize, element: usize) -> Position {
        let upper = lane / 16 * 4;
        let (outer, inner) = match (self.role, order) {
            (Role::Sum, _) if self.ty.bits == 32 => (
                upper + (lane & 1) + (element & 2),
                (element & 4) + (lane & 2) + (element & 1),
            ),
            (Role::Sum, _) | (Role::A, Order::Rows) | (Role::B, Order::Columns) => {
                (upper + lane % 4, element)
            }
            _ => (upper + element, lane % 4),
        };
        Position {
            matrix: lane / 4 % 4,
            outer,
            inner,
        }
    }
}
