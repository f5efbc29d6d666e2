//! PTX's fundamental types and state spaces.

use crate::float::Format;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Predicate,
    Bits,
    Unsigned,
    Signed,
    Float(Format),
}

/// The type of one operand: `count` elements of `bits` bits each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Type {
    pub class: Class,
    pub bits: u8,
    pub count: u8,
}

impl Type {
    pub const PRED: Self = Self::new(Class::Predicate, 1);
    pub const B32: Self = Self::new(Class::Bits, 32);
    pub const B64: Self = Self::new(Class::Bits, 64);
    pub const U32: Self = Self::new(Class::Unsigned, 32);
    pub const S32: Self = Self::new(Class::Signed, 32);
    pub const F32: Self = Self::new(Class::Float(Format::F32), 32);
    pub const F64: Self = Self::new(Class::Float(Format::F64), 64);

    pub const fn new(class: Class, bits: u8) -> Self {
        Self {
            class,
            bits,
            count: 1,
        }
    }

    pub fn named(name: &str) -> Option<Self> {
        let (element, count) = name
            .strip_suffix("x2")
            .map_or((name, 1), |element| (element, 2));
        let (class, bits) = match (element, count) {
            ("pred", 1) => (Class::Predicate, 1),
            ("b8", 1) => (Class::Bits, 8),
            ("b16", 1) => (Class::Bits, 16),
            ("b32", 1) => (Class::Bits, 32),
            ("b64", 1) => (Class::Bits, 64),
            ("b128", 1) => (Class::Bits, 128),
            ("u8", 1) => (Class::Unsigned, 8),
            ("u16", _) => (Class::Unsigned, 16),
            ("u32", 1) => (Class::Unsigned, 32),
            ("u64", 1) => (Class::Unsigned, 64),
            ("s8", 1) => (Class::Signed, 8),
            ("s16", _) => (Class::Signed, 16),
            ("s32", 1) => (Class::Signed, 32),
            ("s64", 1) => (Class::Signed, 64),
            ("e4m3", 2) => (Class::Float(Format::E4M3), 8),
            ("e5m2", 2) => (Class::Float(Format::E5M2), 8),
            ("f16", _) => (Class::Float(Format::F16), 16),
            ("bf16", _) => (Class::Float(Format::BF16), 16),
            ("tf32", 1) => (Class::Float(Format::TF32), 32),
            ("f32", 1) => (Class::Float(Format::F32), 32),
            ("f64", 1) => (Class::Float(Format::F64), 64),
            _ => return None,
        };
        Some(Self { class, bits, count })
    }

    pub fn element(self) -> Self {
        Self { count: 1, ..self }
    }

    pub fn total_bits(self) -> u8 {
        self.bits * self.count
    }

    pub fn size(self) -> u64 {
        u64::from(self.total_bits().div_ceil(8))
    }

    pub fn is_signed(self) -> bool {
        self.class == Class::Signed
    }

    pub fn is_float(self) -> bool {
        matches!(self.class, Class::Float(_))
    }

    /// The float format. Integer types never ask; they get the widest.
    pub fn format(self) -> Format {
        match self.class {
            Class::Float(format) => format,
            _ => Format::F64,
        }
    }

    /// The low bits of `value` that hold one element, extended to 64 by the type's sign.
    #[inline]
    pub fn extend(self, value: u64) -> u64 {
        let unused = 64u8.saturating_sub(self.bits);
        if self.is_signed() {
            ((value << unused) as i64 >> unused) as u64
        } else {
            value << unused >> unused
        }
    }

    /// The integer that the low bits of `value` stand for.
    #[inline]
    pub fn integer(self, value: u64) -> i128 {
        let value = self.extend(value);
        if self.is_signed() {
            i128::from(value as i64)
        } else {
            i128::from(value)
        }
    }

    /// The nearest value to `value` that this integer type holds.
    pub fn saturate(self, value: i128) -> u64 {
        let limit = 1i128 << (self.bits - u8::from(self.is_signed()));
        value.clamp(if self.is_signed() { -limit } else { 0 }, limit - 1) as u64
    }
}

/// A word with its lowest `bits` bits set.
#[inline]
pub fn low_bits(bits: impl Into<u64>) -> u64 {
    match bits.into() {
        bits @ 0..64 => (1 << bits) - 1,
        _ => u64::MAX,
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Space {
    Register,
    Generic,
    Global,
    Constant,
    Shared,
    Local,
    Parameter,
}

impl Space {
    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "reg" => Self::Register,
            "global" => Self::Global,
            "const" => Self::Constant,
            // With no clusters, a cluster is one block.
            "shared" | "shared::cta" | "shared::cluster" => Self::Shared,
            "local" => Self::Local,
            "param" | "param::entry" | "param::func" => Self::Parameter,
            _ => return None,
        })
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Register => "register",
            Self::Generic => "generic",
            Self::Global => "global",
            Self::Constant => "constant",
            Self::Shared => "shared",
            Self::Local => "local",
            Self::Parameter => "parameter",
        }
    }
}
