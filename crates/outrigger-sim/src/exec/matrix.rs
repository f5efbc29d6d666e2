//! The tensor cores.

use super::fault::{Fault, Outcome};
use super::step::Step;
use crate::float::{Format, Rounding};
use crate::memory::Datum;
use crate::program::matrix::{Action, Arithmetic, Fragment, Matrix, Order, Position, Product};
use crate::program::op::{Input, WARP};
use crate::ptx::types::{Type, low_bits};
use crate::status::Status;

/// What a matrix in memory must be aligned to.
const ALIGNMENT: u64 = 16;

type Register = [Datum; WARP];

/// Some bits of a register, as its lowest.
fn extract(datum: Datum, index: usize, bits: u8) -> Datum {
    let part = |word: u64| word >> (index * usize::from(bits)) & low_bits(bits);
    let undefined = part(datum.undefined);
    Datum {
        value: part(datum.value),
        undefined,
        spoiled: datum.spoiled && undefined != 0,
    }
}

/// A register of elements, the lowest first.
fn pack(elements: impl Iterator<Item = Datum>, bits: u8) -> Datum {
    elements
        .enumerate()
        .fold(Datum::default(), |whole, (index, part)| {
            let placed = |word: u64| (word & low_bits(bits)) << (index * usize::from(bits));
            Datum {
                value: whole.value | placed(part.value),
                undefined: whole.undefined | placed(part.undefined),
                spoiled: whole.spoiled || part.spoiled,
            }
        })
}

/// Registers whose halves come from `half(register, lane, index)`.
fn of_halves(count: usize, half: impl Fn(usize, usize, usize) -> Datum) -> Vec<Register> {
    let register = |register| {
        std::array::from_fn(|lane| pack((0..2).map(|index| half(register, lane, index)), 16))
    };
    (0..count).map(register).collect()
}

/// A half of an 8 x 8 matrix that lies in one register.
fn in_fragment(fragment: &Register, [row, column]: [usize; 2]) -> Datum {
    extract(fragment[4 * row + column / 2], column % 2, 16)
}

fn oriented(order: Order, row: usize, column: usize) -> [usize; 2] {
    if order == Order::Rows {
        [row, column]
    } else {
        [column, row]
    }
}

impl Step<'_> {
    pub fn matrix(&mut self, matrix: &Matrix) -> Outcome {
        if self.active != u32::MAX {
            let text = format!(
                "a matrix instruction needs all 32 lanes of its warp, but only those of {:#010x} run this one",
                self.active
            );
            return Err(Fault::new(
                Status::ILLEGAL_INSTRUCTION,
                self.first_lane(),
                text,
            ));
        }
        let (registers, program) = (self.registers(), self.program);
        let read = |&source| -> Register {
            std::array::from_fn(|lane| registers.get(program, source, lane))
        };
        let sources = Vec::from_iter(matrix.sources.iter().map(read));
        let origin = registers
            .origin(matrix.sources.iter().copied(), u32::MAX)
            .unwrap_or(self.path.pc);
        let results = match matrix.action {
            Action::Meet(pitch_alignment) => {
                return self.check_placement(&matrix.sources, pitch_alignment);
            }
            Action::Spread(order) => of_halves(matrix.results.len(), |register, lane, index| {
                let [row, column] = oriented(order, lane / 4, lane % 4 * 2 + index);
                extract(sources[column / 2][8 * register + row], column % 2, 16)
            }),
            Action::Collect(order) => of_halves(4, |register, lane, index| {
                let fragment = sources.get(lane / 8);
                fragment.map_or(Datum::default(), |fragment| {
                    in_fragment(fragment, oriented(order, lane % 8, 2 * register + index))
                })
            }),
            Action::Transpose => of_halves(1, |_, lane, index| {
                in_fragment(&sources[0], [lane % 4 * 2 + index, lane / 4])
            }),
            Action::Multiply(ref product) => multiply(product, &sources),
        };
        for (&result, values) in matrix.results.iter().zip(results) {
            for (lane, datum) in values.into_iter().enumerate() {
                self.registers_mut().set(result, lane, datum, origin);
            }
        }
        Ok(())
    }

    fn check_placement(&self, sources: &[Input], pitch_alignment: u64) -> Outcome {
        for (&source, (what, alignment)) in sources
            .iter()
            .zip([("address", ALIGNMENT), ("pitch in bytes", pitch_alignment)])
        {
            let values = self.defined(source, 64, "an address")?;
            if let Some(lane) = values.iter().position(|&value| value != values[0]) {
                let text = format!(
                    "a matrix's {what} must be the same in all lanes, but is {:#x} here and {:#x} in lane 0",
                    values[lane], values[0]
                );
                return Err(Fault::new(Status::ILLEGAL_INSTRUCTION, lane, text));
            }
            if values[0] % alignment != 0 {
                let text = format!(
                    "misaligned matrix: its {what}, {:#x}, is not a multiple of {alignment}",
                    values[0]
                );
                return Err(Fault::new(Status::MISALIGNED_ADDRESS, 0, text));
            }
        }
        Ok(())
    }
}

/// The elements of an operand, one outer line after another.
struct Lines {
    fragment: Fragment,
    elements: Vec<Datum>,
    /// As numbers. An integer is exact as one.
    numbers: Vec<f64>,
}

impl Lines {
    fn new(fragment: Fragment, registers: &[Register]) -> Self {
        let count = fragment.distinct_elements();
        let mut lines = Self {
            fragment,
            elements: vec![Datum::default(); count * WARP],
            numbers: Vec::new(),
        };
        let per_register = fragment.per_register();
        for element in 0..count {
            for (lane, &datum) in registers[element / per_register].iter().enumerate() {
                let position = fragment.position(lane, element);
                let index = lines.line(position.matrix, position.outer).start + position.inner;
                lines.elements[index] = extract(datum, element % per_register, fragment.ty.bits);
            }
        }
        lines.numbers = lines
            .elements
            .iter()
            .map(|datum| number(fragment.ty, datum.value))
            .collect();
        lines
    }

    fn line(&self, matrix: usize, outer: usize) -> std::ops::Range<usize> {
        let start = (matrix * self.fragment.outer + outer) * self.fragment.inner;
        start..start + self.fragment.inner
    }
}

fn number(ty: Type, bits: u64) -> f64 {
    match ty.format() {
        _ if !ty.is_float() => ty.integer(bits) as f64,
        // The bits below its fraction are not read.
        Format::TF32 => Format::F32.decode(bits & !0x1fff),
        format => format.decode(bits),
    }
}

fn multiply(product: &Product, sources: &[Register]) -> Vec<Register> {
    let [a, b, c, d] = product.fragments;
    let (of_a, rest) = sources.split_at(a.registers);
    let (of_b, of_c) = rest.split_at(b.registers);
    let [a, b, c] = [(a, of_a), (b, of_b), (c, of_c)]
        .map(|(fragment, registers)| Lines::new(fragment, registers));
    let element = |Position {
                       matrix,
                       outer,
                       inner,
                   }| {
        let (row, column, own) = (
            a.line(matrix, outer),
            b.line(matrix, inner),
            c.line(matrix, outer).start + inner,
        );
        let pairs = a.numbers[row.clone()]
            .iter()
            .zip(&b.numbers[column.clone()]);
        let start = c.numbers[own];
        let sum = || pairs.clone().fold(start, |sum, (x, y)| sum + x * y);
        let value = match product.arithmetic {
            Arithmetic::Float => d.ty.format().encode(sum(), Rounding::NearestEven),
            Arithmetic::Double(rounding) => pairs.fold(start.to_bits(), |sum, (&x, &y)| {
                Format::F64.fma(x, y, f64::from_bits(sum), rounding)
            }),
            Arithmetic::Wrapping => sum() as i64 as u64,
            Arithmetic::Saturating => d.ty.saturate(sum() as i128),
            Arithmetic::Xor => (start as i64 + pairs.filter(|(x, y)| x != y).count() as i64) as u64,
        };
        let mut inputs = a.elements[row]
            .iter()
            .chain(&b.elements[column])
            .chain([&c.elements[own]]);
        let spoiled = inputs.any(|datum| datum.undefined != 0);
        Datum {
            value,
            undefined: if spoiled { u64::MAX } else { 0 },
            spoiled,
        }
    };
    let register = |index: usize| {
        let elements = index * d.per_register()..(index + 1) * d.per_register();
        std::array::from_fn(|lane| {
            pack(
                elements.clone().map(|each| element(d.position(lane, each))),
                d.ty.bits,
            )
        })
    };
    (0..d.registers).map(register).collect()
}
