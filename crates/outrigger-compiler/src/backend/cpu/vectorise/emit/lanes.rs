//! The pieces that a value is held in: one for each row or one for all, and of a varying value one for each column.

use outrigger_llvm::{Kind, Opcode, Predicate, Type, TypeKind, Value};

use super::super::Shape;
use super::{Emitter, Mask};

/// One vector's worth of a gang.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Part {
    pub row: u32,
    pub column: u32,
}

impl<'c> Emitter<'_, 'c> {
    /// The parts that have a piece of their own in a value of this shape.
    pub(super) fn parts_of(&self, shape: Shape) -> Vec<Part> {
        let layout = self.plan.layout;
        let rows = if shape.by_row { layout.rows } else { 1 };
        let columns = if shape.stride.is_none() {
            layout.columns
        } else {
            1
        };
        (0..rows)
            .flat_map(|row| (0..columns).map(move |column| Part { row, column }))
            .collect()
    }

    pub(super) fn parts(&self) -> Vec<Part> {
        self.parts_of(Shape {
            stride: None,
            by_row: true,
        })
    }

    fn piece(&mut self, value: Value<'c>, index: u32) -> Value<'c> {
        if value.kind() != Kind::Instruction {
            let is_lower_row = index != 0 && value == self.plan.index(1);
            return if is_lower_row {
                self.add(value, index.into())
            } else {
                value
            };
        }
        if !self.pieces.contains_key(&value) {
            self.pieces.insert(value, self.read(&self.kept[&value]));
        }
        self.pieces[&value][index as usize]
    }

    /// What the first item of a row has, of a value with a stride.
    pub(super) fn scalar(&mut self, value: Value<'c>, row: u32) -> Value<'c> {
        let shape = self.plan.shape(value);
        assert!(shape.stride.is_some());
        self.piece(value, if shape.by_row { row } else { 0 })
    }

    /// What an item of a row has, of a value with a stride.
    pub(super) fn scalar_at(&mut self, value: Value<'c>, row: u32, item: u32) -> Value<'c> {
        let (first, stride) = (
            self.scalar(value, row),
            self.plan.stride(value).expect("it is linear"),
        );
        self.add(first, stride.wrapping_mul(item.into()))
    }

    /// A part's lanes of any value.
    pub(super) fn vector(&mut self, value: Value<'c>, part: Part) -> Value<'c> {
        let (shape, layout) = (self.plan.shape(value), self.plan.layout);
        let row = if shape.by_row { part.row } else { 0 };
        let Some(stride) = shape.stride else {
            return self.piece(value, row * layout.columns + part.column);
        };
        let part = Part {
            row,
            column: if stride == 0 { 0 } else { part.column },
        };
        if let Some(&vector) = self.spread.get(&(value, part)) {
            return vector;
        }
        let (first, start) = (
            self.scalar(value, row),
            stride.wrapping_mul((part.column * layout.lanes).into()),
        );
        let vector = match stride {
            0 => self.splat(first),
            _ if first.ty().is_pointer() => self.builder.index(
                self.integer(8),
                first,
                self.steps(self.integer(64), start, stride),
            ),
            _ => self.builder.binary(
                Opcode::Add,
                self.splat(first),
                self.steps(first.ty(), start, stride),
            ),
        };
        *self.spread.entry((value, part)).or_insert(vector)
    }

    /// The pieces of a value as if it had another shape, which says no more about it than its own.
    pub(super) fn pieces_as(&mut self, value: Value<'c>, shape: Shape) -> Vec<Value<'c>> {
        let parts = self.parts_of(shape).into_iter();
        parts
            .map(|part| {
                if shape.stride.is_some() {
                    self.scalar(value, part.row)
                } else {
                    self.vector(value, part)
                }
            })
            .collect()
    }

    /// An integer or a pointer plus a constant.
    pub(super) fn add(&self, value: Value<'c>, constant: i64) -> Value<'c> {
        match constant {
            0 => value,
            _ if value.ty().is_pointer() => self.builder.offset(value, constant as u64),
            _ => self
                .builder
                .binary(Opcode::Add, value, value.ty().constant(constant as u64)),
        }
    }

    /// The constant vector that starts at `start` and grows by `step`.
    pub(super) fn steps(&self, ty: Type<'c>, start: i64, step: i64) -> Value<'c> {
        let lanes = self.plan.layout.lanes;
        let numbers = (0..lanes)
            .map(|lane| ty.constant(start.wrapping_add(step.wrapping_mul(lane.into())) as u64));
        ty.vector(lanes).aggregate(&numbers.collect::<Vec<_>>())
    }

    /// The type of a part. That of a struct is a struct of vectors.
    pub(super) fn widen(&self, ty: Type<'c>) -> Type<'c> {
        match ty.kind() {
            TypeKind::Struct => {
                let fields: Vec<_> = ty
                    .fields()
                    .into_iter()
                    .map(|field| self.widen(field).poison())
                    .collect();
                self.plan.module.context().record(&fields).ty()
            }
            _ => ty.vector(self.plan.layout.lanes),
        }
    }

    /// Makes a value of any type from its numbers, each of which `make` gets from the same place in some others.
    pub(super) fn by_fields(
        &self,
        ty: Type<'c>,
        values: &[Value<'c>],
        make: &dyn Fn(&[Value<'c>]) -> Value<'c>,
    ) -> Value<'c> {
        if ty.kind() != TypeKind::Struct {
            return make(values);
        }
        (0..)
            .zip(ty.fields())
            .fold(ty.poison(), |whole, (index, field)| {
                let fields: Vec<_> = values
                    .iter()
                    .map(|&value| self.builder.field(value, index))
                    .collect();
                self.builder
                    .with_field(whole, index, self.by_fields(field, &fields, make))
            })
    }

    pub(super) fn splat(&self, scalar: Value<'c>) -> Value<'c> {
        self.by_fields(self.widen(scalar.ty()), &[scalar], &|scalar| {
            let none = self.widen(scalar[0].ty()).poison();
            let first = self
                .builder
                .with_lane(none, self.integer(32).zero(), scalar[0]);
            self.builder
                .shuffle(first, none, &vec![0; self.plan.layout.lanes as usize])
        })
    }

    pub(super) fn blend(&self, mask: Value<'c>, chosen: Value<'c>, others: Value<'c>) -> Value<'c> {
        self.by_fields(chosen.ty(), &[chosen, others], &|pair| {
            self.builder.select(mask, pair[0], pair[1])
        })
    }

    /// The active lanes of a part, unless all are.
    pub(super) fn mask_of(&self, part: Part) -> Option<Value<'c>> {
        Some(self.mask.as_ref()?[(part.row * self.plan.layout.columns + part.column) as usize])
    }

    pub(super) fn all_lanes(&self) -> Value<'c> {
        self.splat(self.integer(1).constant(1))
    }

    pub(super) fn explicit(&self, mask: &Mask<'c>) -> Vec<Value<'c>> {
        mask.clone()
            .unwrap_or_else(|| vec![self.all_lanes(); self.plan.layout.parts() as usize])
    }

    /// The lanes of a mask as the bits of an integer.
    pub(super) fn bits(&self, mask: Value<'c>) -> Value<'c> {
        self.builder
            .cast(Opcode::BitCast, mask, self.integer(self.plan.layout.lanes))
    }

    pub(super) fn any(&self, masks: &[Value<'c>]) -> Value<'c> {
        let either = masks
            .iter()
            .copied()
            .reduce(|a, b| self.builder.binary(Opcode::Or, a, b));
        let bits = self.bits(either.expect("a gang has parts"));
        self.builder.compare(Predicate::Ne, bits, bits.ty().zero())
    }

    /// A vector of lanes picked from others of its length, as `(source, lane)`. A lane with no pick is unspecified.
    pub(super) fn permute(
        &self,
        sources: &[Value<'c>],
        picks: &[Option<(usize, u32)>],
    ) -> Value<'c> {
        let lanes = self.plan.layout.lanes;
        let mut used: Vec<_> = picks.iter().flatten().map(|pick| pick.0).collect();
        used.sort_unstable();
        used.dedup();
        let (mut result, first) = (sources[used[0]], used[0]);
        let rest = if used.len() == 1 {
            &used[..]
        } else {
            &used[1..]
        };
        for (step, &source) in rest.iter().enumerate() {
            let choose = |(lane, pick): (u32, &Option<(usize, u32)>)| match *pick {
                Some((from, lane)) if from == first && step == 0 => lane,
                Some((from, lane)) if from == source => lanes + lane,
                _ => lane,
            };
            result = self.builder.shuffle(
                result,
                sources[source],
                &(0..).zip(picks).map(choose).collect::<Vec<_>>(),
            );
        }
        result
    }
}
