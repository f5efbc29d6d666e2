//! Reads Rust values out of constant globals.

use outrigger_llvm::{Image, Kind, Module, TypeKind, Value};

use super::address;

/// Constant memory, from some address on.
pub struct Constant<'m, 'c> {
    module: &'m Module<'c>,
    image: Image<'c>,
    start: u64,
}

impl<'m, 'c> Constant<'m, 'c> {
    /// The memory behind a pointer, if it is a constant's.
    pub fn at(module: &'m Module<'c>, pointer: Value<'c>) -> Option<Self> {
        let (global, offset) = address::split(module, pointer);
        let contents = (global.kind() == Kind::Variable && global.is_read_only())
            .then(|| global.initialiser())??;
        Some(Constant {
            module,
            image: module.image_of(contents),
            start: offset.try_into().ok()?,
        })
    }

    pub fn bytes(&self) -> &[u8] {
        self.image
            .bytes
            .get(self.start as usize..)
            .unwrap_or_default()
    }

    pub fn number(&self, offset: u64, size: usize) -> Option<u64> {
        self.image.number(self.start + offset, size)
    }

    pub fn address(&self, offset: u64) -> Option<Value<'c>> {
        self.image.address(self.start + offset)
    }

    /// The items and the length of the slice at an offset.
    pub fn slice(&self, offset: u64) -> Option<(Self, u64)> {
        Some((
            Constant::at(self.module, self.address(offset)?)?,
            self.number(offset + 8, 8)?,
        ))
    }

    /// The `&str` at an offset.
    pub fn text(&self, offset: u64) -> Option<String> {
        let (bytes, length) = self.slice(offset)?;
        bytes.prefix(length)
    }

    /// Its first bytes, as text.
    pub fn prefix(&self, length: u64) -> Option<String> {
        Some(String::from_utf8_lossy(self.bytes().get(..length as usize)?).into_owned())
    }
}

/// The value of a constant `f32` or `f64`.
pub fn float_constant<'c>(module: &Module<'c>, value: Value<'c>) -> Option<f64> {
    let image = (value.kind() == Kind::Float).then(|| module.image_of(value))?;
    match value.ty().kind() {
        TypeKind::Float(32) => Some(f32::from_bits(image.number(0, 4)? as u32).into()),
        TypeKind::Float(64) => Some(f64::from_bits(image.number(0, 8)?)),
        _ => None,
    }
}
