//! `wmma`. PTX leaves its fragments' layout open, so they have that of `mma`. A load or a store is one by each lane.

use super::matrix::{Forms, element, extents, lists, register_type};
use super::{Decoder, integer};
use crate::program::matrix::{Action, Fragment, Order, Role};
use crate::program::op::{Access, Flow, Input, Mode, Op, formula};
use crate::ptx::Result;
use crate::ptx::syntax::Operand;
use crate::ptx::types::{Space, Type};

const WMMA: &Forms = &[
    ("f16", "f16 f32", "m16n16k16 m8n32k16 m32n8k16"),
    ("bf16", "f32", "m16n16k16 m8n32k16 m32n8k16"),
    ("s8", "s32", "m16n16k16 m8n32k16 m32n8k16"),
    ("u8", "s32", "m16n16k16 m8n32k16 m32n8k16"),
    ("tf32", "f32", "m16n16k8"),
    ("f64", "f64", "m8n8k4"),
    ("s4", "s32", "m8n8k32"),
    ("u4", "s32", "m8n8k32"),
    ("b1", "s32", "m8n8k128"),
];

/// A factor of halves takes eight registers, whatever its shape.
fn padded(fragment: Fragment) -> Fragment {
    match fragment.role {
        Role::A | Role::B if Some(fragment.ty) == element("f16") => Fragment {
            registers: 8,
            ..fragment
        },
        _ => fragment,
    }
}

/// Elements of narrow types lie in memory only along K.
fn is_narrow(fragment: &Fragment) -> bool {
    fragment.ty.bits < 8
}

/// A matrix in memory.
struct Placement {
    fragment: Fragment,
    /// Its outer lines lie along the addresses.
    is_along: bool,
    access: Access,
    start: Input,
    pitch: Input,
}

impl<'a> Decoder<'a, '_> {
    pub fn warp_matrix(&mut self) -> Result<()> {
        self.required(&["sync"])?;
        // It is implied before PTX 6.3.
        self.flag("aligned");
        let shape = self.shape()?;
        match self.required(&["mma", "load", "store"])? {
            0 => self.warp_product(shape),
            1 => self.load_fragment(shape),
            _ => self.store_fragment(shape),
        }
    }

    fn warp_product(&mut self, shape: &str) -> Result<()> {
        let orders = [self.order()?, self.order()?];
        let names = match self.elements_named()[..] {
            [d, c] => [d, "f16", "f16", c],
            [d, a, b, c] if a != "f16" => [d, a, b, c],
            _ => {
                return self.error(
                    "needs the types of D and C for halves, and else those of D, A, B and C",
                );
            }
        };
        let fragments = self.fragments(WMMA, shape, names)?.map(padded);
        if is_narrow(&fragments[0]) && orders != [Order::Rows, Order::Columns] {
            return self.error("needs .row.col for this shape");
        }
        self.multiply(fragments)
    }

    /// Takes the modifiers, the address and the stride of a load or a store.
    fn placement(&mut self, role: Role, shape: &str, address: &Operand<'a>) -> Result<Placement> {
        let (order, names) = (self.order()?, self.elements_named());
        let fits = |name: &str| {
            let types = |form: &(&'static str, &'static str, &str)| {
                if role == Role::Sum { form.1 } else { form.0 }
            };
            WMMA.iter()
                .any(|form| lists(types(form), name) && lists(form.2, shape))
        };
        let (Some(ty), Some(extents)) = (
            names
                .first()
                .filter(|name| names.len() == 1 && fits(name))
                .and_then(|name| element(name)),
            extents(shape),
        ) else {
            return self.error(&format!("has no such matrix of the shape .{shape}"));
        };
        let fragment = padded(Fragment::new(role, ty, extents));
        let is_along = (order == Order::Rows) != (role == Role::B);
        if is_narrow(&fragment) && !is_along {
            return self.error("needs .row for A and .col for B in this shape");
        }
        let space = self.one_of(&["global", "shared", "shared::cta"]);
        let access = self.address(
            address,
            space.map_or(Space::Generic, |index| {
                [Space::Global, Space::Shared][index.min(1)]
            }),
        )?;
        let length = if is_along {
            fragment.inner
        } else {
            fragment.outer
        };
        let stride = match self.operands.get(2) {
            Some(stride) => self.source(stride, Type::U32)?,
            None => self.constant(length as u64),
        };
        let in_bytes = (
            formula!(|a, _, _, m| u64::from(a as u32) * u64::from(m.variant) / 8),
            Flow::Mixes,
        );
        let pitch = self.intermediate(
            in_bytes,
            Mode {
                variant: ty.bits,
                ..Mode::of(Type::B64)
            },
            &[(stride, 32)],
        );
        let base = if access.narrow { Type::U32 } else { Type::B64 };
        let sources = [
            (access.base, base.bits),
            (self.constant(access.offset as u64), 64),
        ];
        let start = self.intermediate(
            (
                formula!(|a, b, _, m| m.ty.extend(a).wrapping_add(b)),
                Flow::Sum,
            ),
            Mode::of(base),
            &sources,
        );
        self.converge();
        let line_bytes = (length * usize::from(ty.bits) / 8) as u64;
        self.emit_matrix(
            Action::Meet(line_bytes.min(16)),
            vec![start, pitch],
            Vec::new(),
        );
        Ok(Placement {
            fragment,
            is_along,
            access: Access {
                offset: 0,
                ..access
            },
            start,
            pitch,
        })
    }

    /// The access to each lane's `count` elements of `ty` that start at one element of the fragment.
    fn piece(&mut self, placement: &Placement, element: usize, ty: Type, count: usize) -> Access {
        let Placement {
            fragment, is_along, ..
        } = placement;
        let coordinates = |lane| {
            let position = fragment.position(lane, element);
            if *is_along {
                [position.outer, position.inner]
            } else {
                [position.inner, position.outer]
            }
        };
        let lines = self
            .linker
            .constants(std::array::from_fn(|lane| coordinates(lane)[0] as u64));
        let bytes = |lane| (coordinates(lane)[1] * usize::from(fragment.ty.bits) / 8) as u64;
        let within = self.linker.constants(std::array::from_fn(bytes));
        let rule = (
            formula!(hot | a, b, c, _ | a.wrapping_mul(b).wrapping_add(c)),
            Flow::Mixes,
        );
        let offset = self.intermediate(
            rule,
            Mode::of(Type::B64),
            &[(lines, 64), (placement.pitch, 64), (within, 64)],
        );
        let base = self.intermediate(
            integer::ADD,
            Mode::of(Type::B64),
            &[(placement.start, 64), (offset, 64)],
        );
        Access {
            base,
            ty,
            count: count as u8,
            ..placement.access
        }
    }

    fn load_fragment(&mut self, shape: &str) -> Result<()> {
        let role = [Role::A, Role::B, Role::Sum][self.required(&["a", "b", "c"])?];
        let operands = self.operand_count(self.operands.len().clamp(2, 3))?;
        let placement = self.placement(role, shape, &operands[1])?;
        let fragment = placement.fragment;
        let results = self.fragment_targets(&operands[0], &fragment)?;
        let (per_register, width) = (fragment.per_register(), placement.registers_in_a_piece());
        let distinct = fragment.distinct_elements() / per_register;
        for (index, registers) in results[..distinct].chunks(width).enumerate() {
            let first = index * width * per_register;
            if placement.is_along || per_register == 1 {
                let access = self.piece(&placement, first, register_type(&fragment), width);
                self.emit(Op::Load(access, registers.into()));
                continue;
            }
            for element in 0..per_register {
                let access = self.piece(&placement, first + element, placement.bare_element(), 1);
                let part = if element == 0 {
                    registers[0]
                } else {
                    self.temporary()
                };
                self.emit(Op::Load(access, [part].into()));
                if element != 0 {
                    self.join(
                        registers[0],
                        [registers[0], part].map(Input::Register),
                        element as u8 * fragment.ty.bits,
                    );
                }
            }
        }
        for (index, &copy) in results.iter().enumerate().skip(distinct) {
            self.assign(copy, Input::Register(results[index % distinct]));
        }
        self.converge();
        Ok(())
    }

    fn store_fragment(&mut self, shape: &str) -> Result<()> {
        self.required(&["d"])?;
        let operands = self.operand_count(self.operands.len().clamp(2, 3))?;
        let placement = self.placement(Role::Sum, shape, &operands[0])?;
        let fragment = placement.fragment;
        let sources = self.fragment_sources(&operands[1], &fragment)?;
        let (per_register, width) = (fragment.per_register(), placement.registers_in_a_piece());
        for (index, registers) in sources.chunks(width).enumerate() {
            let first = index * width * per_register;
            if placement.is_along || per_register == 1 {
                let access = self.piece(&placement, first, register_type(&fragment), width);
                self.emit(Op::Store(access, registers.into()));
                continue;
            }
            for element in 0..per_register {
                let access = self.piece(&placement, first + element, placement.bare_element(), 1);
                let part = self.shifted_down(registers[0], element as u8 * fragment.ty.bits);
                self.emit(Op::Store(access, [part].into()));
            }
        }
        self.converge();
        Ok(())
    }
}

impl Placement {
    /// How many of a lane's registers are neighbours in memory.
    fn registers_in_a_piece(&self) -> usize {
        if self.is_along {
            self.fragment.run() / self.fragment.per_register()
        } else {
            1
        }
    }

    fn bare_element(&self) -> Type {
        Type {
            bits: self.fragment.ty.bits,
            ..Type::B32
        }
    }
}
