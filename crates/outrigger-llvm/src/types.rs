//! Types.

use std::fmt;
use std::marker::PhantomData;
use std::ptr::null_mut;

use crate::Context;
use crate::sys::{self, Ref, llvm};

/// An LLVM type.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Type<'c> {
    pub(crate) raw: Ref,
    context: PhantomData<&'c Context>,
}

/// What sort of type it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum TypeKind {
    Void,
    /// With its width in bits.
    Integer(u32),
    /// An IEEE type, with its width in bits.
    Float(u32),
    /// With its address space.
    Pointer(u32),
    /// With its length.
    Array(u64),
    /// With its length.
    Vector(u32),
    Struct,
    Function,
    Other,
}

impl Context {
    /// `void`.
    pub fn void(&self) -> Type<'_> {
        Type::new(llvm!(LLVMVoidTypeInContext(self.raw)))
    }

    /// The integer type of that width.
    pub fn integer(&self, bits: u32) -> Type<'_> {
        Type::new(llvm!(LLVMIntTypeInContext(self.raw, bits)))
    }

    /// `half`.
    pub fn f16(&self) -> Type<'_> {
        Type::new(llvm!(LLVMHalfTypeInContext(self.raw)))
    }

    /// `float`.
    pub fn f32(&self) -> Type<'_> {
        Type::new(llvm!(LLVMFloatTypeInContext(self.raw)))
    }

    /// `double`.
    pub fn f64(&self) -> Type<'_> {
        Type::new(llvm!(LLVMDoubleTypeInContext(self.raw)))
    }

    /// A pointer in the generic address space.
    pub fn pointer(&self) -> Type<'_> {
        self.pointer_in(0)
    }

    /// A pointer in the given address space.
    pub fn pointer_in(&self, address_space: u32) -> Type<'_> {
        Type::new(llvm!(LLVMPointerTypeInContext(self.raw, address_space)))
    }
}

impl<'c> Type<'c> {
    pub(crate) fn new(raw: Ref) -> Self {
        Type {
            raw,
            context: PhantomData,
        }
    }

    /// What sort of type it is.
    pub fn kind(self) -> TypeKind {
        match llvm!(LLVMGetTypeKind(self.raw)) {
            0 => TypeKind::Void,
            1 => TypeKind::Float(16),
            2 => TypeKind::Float(32),
            3 => TypeKind::Float(64),
            5 => TypeKind::Float(128),
            8 => TypeKind::Integer(llvm!(LLVMGetIntTypeWidth(self.raw))),
            9 => TypeKind::Function,
            10 => TypeKind::Struct,
            11 => TypeKind::Array(llvm!(LLVMGetArrayLength2(self.raw))),
            12 => TypeKind::Pointer(llvm!(LLVMGetPointerAddressSpace(self.raw))),
            13 => TypeKind::Vector(llvm!(LLVMGetVectorSize(self.raw))),
            _ => TypeKind::Other,
        }
    }

    /// Whether it is a pointer, in any address space.
    pub fn is_pointer(self) -> bool {
        matches!(self.kind(), TypeKind::Pointer(_))
    }

    /// Its width, if it is an integer.
    pub fn integer_bits(self) -> Option<u32> {
        if let TypeKind::Integer(bits) = self.kind() {
            Some(bits)
        } else {
            None
        }
    }

    /// An array of this type.
    pub fn array(self, length: u64) -> Self {
        Type::new(llvm!(LLVMArrayType2(self.raw, length)))
    }

    /// A vector of this type.
    pub fn vector(self, length: u32) -> Self {
        Type::new(llvm!(LLVMVectorType(self.raw, length)))
    }

    /// The signature of a function that returns this type.
    pub fn function(self, parameters: &[Self]) -> Self {
        Type::new(llvm!(LLVMFunctionType(
            self.raw,
            parameters.as_ptr().cast(),
            parameters.len() as u32,
            0
        )))
    }

    /// A function that returns this, and takes any further arguments after its parameters.
    pub fn variadic_function(self, parameters: &[Self]) -> Self {
        Type::new(llvm!(LLVMFunctionType(
            self.raw,
            parameters.as_ptr().cast(),
            parameters.len() as u32,
            1
        )))
    }

    /// The items of an array or vector, or else the type itself.
    pub fn item(self) -> Self {
        match self.kind() {
            TypeKind::Array(_) | TypeKind::Vector(_) => {
                Type::new(llvm!(LLVMGetElementType(self.raw)))
            }
            _ => self,
        }
    }

    /// The fields of a struct.
    pub fn fields(self) -> Vec<Self> {
        assert_eq!(self.kind(), TypeKind::Struct);
        let mut fields = vec![null_mut(); llvm!(LLVMCountStructElementTypes(self.raw)) as usize];
        llvm!(LLVMGetStructElementTypes(self.raw, fields.as_mut_ptr()));
        fields.into_iter().map(Type::new).collect()
    }

    /// The result of a signature.
    pub fn result(self) -> Self {
        Type::new(llvm!(LLVMGetReturnType(self.signature())))
    }

    /// The parameters of a signature.
    pub fn parameters(self) -> Vec<Self> {
        let mut parameters =
            vec![null_mut(); llvm!(LLVMCountParamTypes(self.signature())) as usize];
        llvm!(LLVMGetParamTypes(self.raw, parameters.as_mut_ptr()));
        parameters.into_iter().map(Type::new).collect()
    }

    pub(crate) fn signature(self) -> Ref {
        assert_eq!(self.kind(), TypeKind::Function);
        self.raw
    }

    pub(crate) fn raw_context(self) -> Ref {
        llvm!(LLVMGetTypeContext(self.raw))
    }
}

impl fmt::Debug for Type<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&sys::take_message(llvm!(LLVMPrintTypeToString(self.raw))))
    }
}
