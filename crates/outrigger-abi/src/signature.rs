//! How values are passed to a CUDA kernel, as nvcc does it. The compiler declares an exported kernel's parameters by
//! these rules, and the runtime checks the arguments of a foreign kernel against them.
//!
//! A number goes at its exact size. Any other value, and a 128-bit integer, goes as one array of bytes with its own
//! size and alignment. No parameter is empty, and a kernel returns nothing.

use std::fmt;

/// The bytes of parameters that every CUDA driver allows.
pub const MAX_BYTES: u64 = 4096;

// A loop passes words: its parameters, the record, and two bounds for each axis. Other captures go through memory.
const _: () = assert!((crate::kernel::MAX_PARAMETERS as u64 + 1 + 2 * 3) * 8 <= MAX_BYTES);

/// Above this alignment, a parameter's offset depends on the GPU.
const PORTABLE_ALIGN: u64 = 16;

/// What sort of value a parameter holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Class {
    /// A `bool` too. Signedness is dropped.
    Integer,
    Float,
    Pointer,
    /// Also whatever is of no known class.
    Bytes,
}

/// One parameter, or one argument.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct Slot {
    pub class: Class,
    pub size: u64,
    pub align: u64,
}

impl Slot {
    /// The slot for a type with this layout. A zero-sized one takes a byte, as an empty struct does in C++.
    pub fn of(class: Class, size: u64, align: u64) -> Self {
        let is_number = matches!(
            (class, size),
            (Class::Float, 4 | 8) | (Class::Integer | Class::Pointer, 1..=8)
        );
        Slot {
            class: if is_number { class } else { Class::Bytes },
            size: size.max(align),
            align,
        }
    }

    /// Where it lies after parameters that end at `end`, if that is the same on every GPU.
    fn offset_after(self, end: u64) -> Option<u64> {
        (self.align <= PORTABLE_ALIGN).then(|| end.next_multiple_of(self.align))
    }
}

impl fmt::Display for Slot {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.class {
            Class::Integer if self.size == 1 => f.write_str("an 8-bit integer"),
            Class::Integer => write!(f, "a {}-bit integer", 8 * self.size),
            Class::Float => write!(f, "a {}-bit float", 8 * self.size),
            Class::Pointer => f.write_str("a pointer"),
            Class::Bytes => write!(f, "{} bytes aligned to {}", self.size, self.align),
        }
    }
}

/// The most bytes that parameters take on any GPU.
pub fn total_bytes(slots: impl IntoIterator<Item = Slot>) -> u64 {
    let worst =
        |slot: Slot, end: u64| end.next_multiple_of(PORTABLE_ALIGN) + slot.align - PORTABLE_ALIGN;
    slots.into_iter().fold(0, |end, slot| {
        slot.offset_after(end).unwrap_or_else(|| worst(slot, end)) + slot.size
    })
}

/// What an image says of one of a kernel's parameters.
#[derive(Clone, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Declared {
    /// In PTX.
    Typed { name: String, slot: Slot },
    /// In a cubin, where only the offset tells of the alignment.
    Placed { offset: u64, size: u64 },
}

/// Fails, naming the first parameter at fault, unless the arguments fit the parameters.
pub fn check(parameters: &[Declared], arguments: &[Slot]) -> Result<(), String> {
    let mut end = 0;
    for (index, parameter) in parameters.iter().enumerate() {
        let argument = arguments.get(index).copied();
        let (fits, wanted) = match *parameter {
            Declared::Typed { ref name, slot } => (
                argument.is_some_and(|argument| suits(argument, slot)),
                format!("(`{name}`) is {slot}"),
            ),
            Declared::Placed { offset, size } => {
                let lands = |argument: Slot| {
                    argument
                        .offset_after(end)
                        .is_none_or(|natural| natural == offset)
                };
                let fits =
                    argument.is_some_and(|argument| argument.size == size && lands(argument));
                let gap = offset.saturating_sub(std::mem::replace(&mut end, offset + size));
                (
                    fits,
                    format!("is {size} bytes at offset {offset}, after {gap} of padding"),
                )
            }
        };
        if !fits {
            let given = argument.map_or("missing".into(), |argument| argument.to_string());
            return Err(format!(
                "parameter {index} {wanted}, but its argument is {given}"
            ));
        }
    }
    match parameters.len() {
        count if count < arguments.len() => Err(format!(
            "it has {count} parameters, so argument {count} of the {} given has none",
            arguments.len()
        )),
        _ => Ok(()),
    }
}

/// PTX need not tell a pointer from an integer, and a struct may wrap any one number.
fn suits(argument: Slot, parameter: Slot) -> bool {
    let classes = [argument.class, parameter.class];
    let agree = classes.contains(&Class::Bytes)
        || (argument.class == Class::Float) == (parameter.class == Class::Float);
    agree && (argument.size, argument.align) == (parameter.size, parameter.align)
}
