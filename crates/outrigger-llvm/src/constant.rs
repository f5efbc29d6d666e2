//! Constants: making them, rebuilding them, and reading them as memory.

use crate::sys::{self, llvm};
use crate::{Context, Kind, Module, Opcode, Type, TypeKind, Value};

impl<'c> Type<'c> {
    /// An integer of this type. A wider type gets the value zero-extended.
    pub fn constant(self, value: u64) -> Value<'c> {
        let bits = self.integer_bits().expect("an integer type");
        let value = if bits < 64 {
            value & ((1 << bits) - 1)
        } else {
            value
        };
        Value::new(llvm!(LLVMConstInt(self.raw, value, 0)))
    }

    /// A float of this type.
    pub fn real(self, value: f64) -> Value<'c> {
        assert!(matches!(self.kind(), TypeKind::Float(_)));
        Value::new(llvm!(LLVMConstReal(self.raw, value)))
    }

    /// The value whose bits are all zero.
    pub fn zero(self) -> Value<'c> {
        Value::new(llvm!(LLVMConstNull(self.raw)))
    }

    /// `poison`.
    pub fn poison(self) -> Value<'c> {
        Value::new(llvm!(LLVMGetPoison(self.raw)))
    }

    /// An array, struct or vector of this type.
    pub fn aggregate(self, items: &[Value<'c>]) -> Value<'c> {
        assert!(items.iter().all(|item| item.is_constant()));
        let (start, count) = (items.as_ptr().cast(), items.len());
        Value::new(match self.kind() {
            TypeKind::Array(_) => llvm!(LLVMConstArray2(self.item().raw, start, count as u64)),
            TypeKind::Vector(_) => llvm!(LLVMConstVector(start, count as u32)),
            TypeKind::Struct => llvm!(LLVMConstNamedStruct(self.raw, start, count as u32)),
            other => panic!("{other:?} is no aggregate"),
        })
    }
}

impl Context {
    /// A constant array of bytes.
    pub fn bytes(&self, bytes: &[u8]) -> Value<'_> {
        Value::new(llvm!(LLVMConstStringInContext2(
            self.raw,
            bytes.as_ptr().cast(),
            bytes.len(),
            1
        )))
    }

    /// A constant struct with C's layout.
    pub fn record<'c>(&'c self, fields: &[Value<'c>]) -> Value<'c> {
        assert!(fields.iter().all(|field| field.is_constant()));
        Value::new(llvm!(LLVMConstStructInContext(
            self.raw,
            fields.as_ptr().cast(),
            fields.len() as u32,
            0
        )))
    }
}

impl<'c> Value<'c> {
    /// The value of an integer constant of up to 64 bits, zero-extended.
    pub fn as_unsigned(self) -> Option<u64> {
        self.is_small_integer()
            .then(|| llvm!(LLVMConstIntGetZExtValue(self.raw)))
    }

    /// The value of an integer constant of up to 64 bits, sign-extended.
    pub fn as_signed(self) -> Option<i64> {
        self.is_small_integer()
            .then(|| llvm!(LLVMConstIntGetSExtValue(self.raw)))
    }

    fn is_small_integer(self) -> bool {
        self.kind() == Kind::Integer && self.ty().integer_bits().is_some_and(|bits| bits <= 64)
    }

    /// The value of an integer constant of up to 128 bits, zero-extended.
    pub fn as_wide(self) -> Option<u128> {
        self.as_unsigned().map(u128::from).or_else(|| {
            // The C API reads wider numbers only as text.
            let bits = self
                .ty()
                .integer_bits()
                .filter(|&bits| bits <= 128 && self.kind() == Kind::Integer)?;
            let signed: i128 = format!("{self:?}").split(' ').nth(1)?.parse().ok()?;
            Some(signed.cast_unsigned() & (u128::MAX >> (128 - bits)))
        })
    }

    /// An item of a constant array, struct or vector.
    pub fn item(self, index: u32) -> Option<Self> {
        self.is_constant()
            .then(|| Value::maybe(llvm!(LLVMGetAggregateElement(self.raw, index))))?
    }

    /// An integer constant as a pointer.
    pub fn as_pointer(self, pointer: Type<'c>) -> Self {
        assert!(pointer.is_pointer());
        Value::new(llvm!(LLVMConstIntToPtr(
            self.of_kind(&[Kind::Integer]),
            pointer.raw
        )))
    }

    /// A constant pointer, seen from another address space.
    pub fn in_address_space(self, pointer: Type<'c>) -> Self {
        assert!(self.is_constant() && self.ty().is_pointer() && pointer.is_pointer());
        if self.ty() == pointer {
            self
        } else {
            Value::new(llvm!(LLVMConstAddrSpaceCast(self.raw, pointer.raw)))
        }
    }

    /// The same aggregate or expression over other constants, or `None` if the C API cannot build it.
    pub fn with_operands(self, operands: &[Self]) -> Option<Self> {
        if self.kind() == Kind::Aggregate {
            return Some(self.ty().aggregate(operands));
        }
        assert!(
            self.kind() == Kind::Expression && operands.iter().all(|operand| operand.is_constant())
        );
        let (first, ty) = (operands[0].raw, self.ty().raw);
        Some(Value::new(match self.opcode()? {
            Opcode::GetElementPtr => {
                let (indices, flags) = (&operands[1..], llvm!(LLVMGEPGetNoWrapFlags(self.raw)));
                let (start, count) = (indices.as_ptr().cast(), indices.len() as u32);
                llvm!(LLVMConstGEPWithNoWrapFlags(
                    self.indexed_type().raw,
                    first,
                    start,
                    count,
                    flags
                ))
            }
            Opcode::PtrToInt => llvm!(LLVMConstPtrToInt(first, ty)),
            Opcode::IntToPtr => llvm!(LLVMConstIntToPtr(first, ty)),
            Opcode::Trunc => llvm!(LLVMConstTrunc(first, ty)),
            Opcode::BitCast => llvm!(LLVMConstBitCast(first, ty)),
            Opcode::Add => llvm!(LLVMConstAdd(first, operands[1].raw)),
            Opcode::Sub => llvm!(LLVMConstSub(first, operands[1].raw)),
            Opcode::Xor => llvm!(LLVMConstXor(first, operands[1].raw)),
            _ => return None,
        }))
    }
}

/// A constant as it lies in little-endian memory.
#[derive(Default)]
pub struct Image<'c> {
    /// Its bytes. Those that are undefined or part of an address are zero.
    pub bytes: Vec<u8>,
    /// The parts that depend on an address, with their offsets.
    pub addresses: Vec<(u64, Value<'c>)>,
}

impl<'c> Image<'c> {
    /// The little-endian number of `size` bytes at an offset.
    pub fn number(&self, offset: u64, size: usize) -> Option<u64> {
        let bytes = self
            .bytes
            .get(usize::try_from(offset).ok()?..)?
            .get(..size)?;
        Some(
            bytes
                .iter()
                .rev()
                .fold(0, |number, &byte| number << 8 | u64::from(byte)),
        )
    }

    /// The address at an offset.
    pub fn address(&self, offset: u64) -> Option<Value<'c>> {
        self.addresses
            .iter()
            .find(|entry| entry.0 == offset)
            .map(|entry| entry.1)
    }
}

impl<'c> Module<'c> {
    /// Lays a constant out in memory.
    pub fn image_of(&self, constant: Value<'c>) -> Image<'c> {
        let mut image = Image {
            bytes: vec![0; self.size_of(constant.ty()) as usize],
            addresses: Vec::new(),
        };
        self.lay_out(constant, 0, &mut image);
        image
    }

    fn lay_out(&self, constant: Value<'c>, offset: u64, image: &mut Image<'c>) {
        let ty = constant.ty();
        let mut put =
            |bytes: &[u8]| image.bytes[offset as usize..][..bytes.len()].copy_from_slice(bytes);
        match (constant.kind(), ty.kind()) {
            (Kind::Zero | Kind::Undefined, _) => {}
            (Kind::Data, _) => put(&sys::bytes(|length| {
                llvm!(LLVMGetRawDataValues(constant.raw, length))
            })),
            (
                Kind::Integer | Kind::Float,
                TypeKind::Integer(bits @ ..=128) | TypeKind::Float(bits),
            ) => {
                let integer = llvm!(LLVMIntTypeInContext(ty.raw_context(), bits));
                let number = Value::new(llvm!(LLVMConstBitCast(constant.raw, integer))).as_wide();
                put(&number.expect("a number").to_le_bytes()[..bits.div_ceil(8) as usize]);
            }
            (
                Kind::Aggregate | Kind::Integer | Kind::Float,
                TypeKind::Struct | TypeKind::Array(_) | TypeKind::Vector(_),
            ) => {
                for (index, item) in (0..).map_while(|index| constant.item(index)).enumerate() {
                    let within = match ty.kind() {
                        TypeKind::Struct => self.offset_of(ty, index),
                        _ => index as u64 * self.size_of(ty.item()),
                    };
                    self.lay_out(item, offset + within, image);
                }
            }
            _ => image.addresses.push((offset, constant)),
        }
    }
}
