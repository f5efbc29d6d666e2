//! Attributes of functions and calls.

use std::marker::PhantomData;
use std::ptr::null_mut;

use crate::sys::{self, Ref, llvm};
use crate::{Context, Kind, Type, Value};

/// An attribute, such as `noalias` or `"target-cpu"="x86-64"`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Attribute<'c> {
    raw: Ref,
    context: PhantomData<&'c Context>,
}

/// The part of a function or call that an attribute describes.
#[derive(Clone, Copy)]
#[allow(missing_docs)]
pub enum On {
    Function,
    Result,
    Parameter(usize),
}

impl On {
    fn index(self) -> u32 {
        match self {
            On::Function => u32::MAX,
            On::Result => 0,
            On::Parameter(index) => index as u32 + 1,
        }
    }
}

/// Values of the `memory` attribute, which has two bits for each kind of location.
pub mod memory {
    /// Touches none.
    pub const NONE: u64 = 0;
    /// Only writes, and only through its arguments.
    pub const WRITES_ARGUMENTS: u64 = 0b10;
    /// Reads and writes only what the module cannot address.
    pub const INACCESSIBLE: u64 = 0b11 << 2;
}

/// Values of the `uwtable` attribute.
pub mod unwind_table {
    /// It holds at every instruction.
    pub const ASYNCHRONOUS: u64 = 2;
}

impl Context {
    pub(crate) fn knows_attribute(&self, name: &str) -> bool {
        llvm!(LLVMGetEnumAttributeKindForName(
            name.as_ptr().cast(),
            name.len()
        )) != 0
    }

    /// One of LLVM's own attributes, with its number, or 0 if it takes none.
    pub fn attribute(&self, name: &str, number: u64) -> Attribute<'_> {
        Attribute::new(llvm!(LLVMCreateEnumAttribute(
            self.raw,
            kind_of(name),
            number
        )))
    }

    /// An attribute that names a type, such as `byval`.
    pub fn type_attribute<'c>(&'c self, name: &str, ty: Type<'c>) -> Attribute<'c> {
        Attribute::new(llvm!(LLVMCreateTypeAttribute(
            self.raw,
            kind_of(name),
            ty.raw
        )))
    }

    /// A `"key"="value"` attribute.
    pub fn text_attribute(&self, key: &str, value: &str) -> Attribute<'_> {
        let (key_start, value_start) = (key.as_ptr().cast(), value.as_ptr().cast());
        Attribute::new(llvm!(LLVMCreateStringAttribute(
            self.raw,
            key_start,
            key.len() as u32,
            value_start,
            value.len() as u32
        )))
    }
}

impl<'c> Attribute<'c> {
    pub(crate) fn new(raw: Ref) -> Self {
        Attribute {
            raw,
            context: PhantomData,
        }
    }

    /// The type that it names, as `byval` does.
    pub fn ty(self) -> Option<Type<'c>> {
        (llvm!(LLVMIsTypeAttribute(self.raw)) != 0)
            .then(|| Type::new(llvm!(LLVMGetTypeAttributeValue(self.raw))))
    }

    /// Whether it has that name or key.
    pub fn is(self, name: &str) -> bool {
        if llvm!(LLVMIsStringAttribute(self.raw)) != 0 {
            sys::short_text(|length| llvm!(LLVMGetStringAttributeKind(self.raw, length))) == name
        } else {
            llvm!(LLVMGetEnumAttributeKind(self.raw))
                == llvm!(LLVMGetEnumAttributeKindForName(
                    name.as_ptr().cast(),
                    name.len()
                ))
        }
    }
}

impl<'c> Value<'c> {
    /// The attributes at a place of a function or call.
    pub fn attributes(self, place: On) -> Vec<Attribute<'c>> {
        let (is_function, index) = (self.kind() == Kind::Function, place.index());
        let count = match is_function {
            true => llvm!(LLVMGetAttributeCountAtIndex(self.raw, index)),
            false => llvm!(LLVMGetCallSiteAttributeCount(self.call(), index)),
        };
        let mut attributes = vec![null_mut(); count as usize];
        match is_function {
            true => llvm!(LLVMGetAttributesAtIndex(
                self.raw,
                index,
                attributes.as_mut_ptr()
            )),
            false => llvm!(LLVMGetCallSiteAttributes(
                self.raw,
                index,
                attributes.as_mut_ptr()
            )),
        }
        attributes.into_iter().map(Attribute::new).collect()
    }

    /// Whether a function or call has the attribute at that place.
    pub fn has_attribute(self, place: On, name: &str) -> bool {
        self.attributes(place)
            .iter()
            .any(|attribute| attribute.is(name))
    }

    /// The number of one of LLVM's own attributes, such as `align`.
    pub fn attribute_number(self, place: On, name: &str) -> Option<u64> {
        let is_own = |attribute: &Attribute| {
            llvm!(LLVMIsStringAttribute(attribute.raw)) == 0 && attribute.is(name)
        };
        self.attributes(place)
            .into_iter()
            .find(is_own)
            .map(|attribute| llvm!(LLVMGetEnumAttributeValue(attribute.raw)))
    }

    /// Adds an attribute to a function or call.
    pub fn add_attribute(self, place: On, attribute: Attribute<'c>) {
        match self.kind() {
            Kind::Function => llvm!(LLVMAddAttributeAtIndex(
                self.raw,
                place.index(),
                attribute.raw
            )),
            _ => llvm!(LLVMAddCallSiteAttribute(
                self.call(),
                place.index(),
                attribute.raw
            )),
        }
    }

    /// Adds one of LLVM's own attributes that takes no number.
    pub fn add_flag(self, place: On, name: &str) {
        self.add_attribute(
            place,
            Attribute::new(llvm!(LLVMCreateEnumAttribute(
                self.raw_context(),
                kind_of(name),
                0
            ))),
        );
    }

    /// Removes a [text attribute](crate::Context::text_attribute) of a function, if it is there.
    pub fn remove_text_attribute(self, key: &str) {
        assert_eq!(self.kind(), Kind::Function);
        llvm!(LLVMRemoveStringAttributeAtIndex(
            self.raw,
            On::Function.index(),
            key.as_ptr().cast(),
            key.len() as u32
        ));
    }

    /// Removes one of LLVM's own attributes, if it is there.
    pub fn remove_attribute(self, place: On, name: &str) {
        match self.kind() {
            Kind::Function => llvm!(LLVMRemoveEnumAttributeAtIndex(
                self.raw,
                place.index(),
                kind_of(name)
            )),
            _ => llvm!(LLVMRemoveCallSiteEnumAttribute(
                self.call(),
                place.index(),
                kind_of(name)
            )),
        }
    }
}

fn kind_of(name: &str) -> u32 {
    let kind = llvm!(LLVMGetEnumAttributeKindForName(
        name.as_ptr().cast(),
        name.len()
    ));
    assert!(kind != 0, "LLVM has no attribute `{name}`");
    kind
}
