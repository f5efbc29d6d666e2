//! Reads a panic's `fmt::Arguments` at compile time. `library/core/src/fmt/mod.rs` describes their encoding.
//!
//! Constant text is kept, and the first few numbers are recorded at run time. Anything else is a gap, which the host fills.

use outrigger_abi::fault::{Format, MAX_VALUES, Piece};
use outrigger_llvm::{Builder, Module, Opcode, Type, Value};

use crate::analysis::address;
use crate::analysis::constant::Constant;
use crate::ir::names;

/// The size of an `fmt::Argument`: the address of a value, and the function that formats it.
const ARGUMENT: u64 = 16;
/// Where a vtable has its first method.
const FIRST_METHOD: u64 = 24;
/// How many arguments are looked at, nested ones included.
const MOST_ARGUMENTS: usize = 32;

pub struct Message<'m, 'c> {
    module: &'m Module<'c>,
    at: Value<'c>,
    pieces: Vec<Piece>,
    values: Vec<Value<'c>>,
    arguments: usize,
}

impl<'m, 'c> Message<'m, 'c> {
    /// The message of a panic whose arguments are ready at an instruction.
    pub fn new(module: &'m Module<'c>, at: Value<'c>) -> Self {
        Message {
            module,
            at,
            pieces: Vec::new(),
            values: Vec::new(),
            arguments: 0,
        }
    }

    /// Its pieces, and their values as `i64`s.
    pub fn finish(self) -> (Vec<Piece>, Vec<Value<'c>>) {
        (self.pieces, self.values)
    }

    pub fn text(&mut self, more: &str) {
        match self.pieces.last_mut() {
            Some(Piece::Text(text)) => text.push_str(more),
            _ => self.pieces.push(Piece::Text(more.into())),
        }
    }

    pub fn unknown(&mut self) {
        self.pieces.push(Piece::Gap);
    }

    pub fn literal(&mut self, start: Value<'c>, length: Value<'c>) {
        match self.string(start, length.as_unsigned()) {
            Some(text) => self.text(&text),
            None => self.unknown(),
        }
    }

    pub fn formatted(&mut self, template: Value<'c>, arguments: Value<'c>) {
        // With no placeholders, the second word is twice the length, plus one.
        let tagged = if arguments.is(Opcode::IntToPtr) {
            arguments.operand(0)
        } else {
            arguments
        }
        .as_unsigned();
        let read = match tagged {
            Some(tagged) => self
                .string(template, Some(tagged >> 1))
                .map(|text| self.text(&text)),
            None if arguments.is(Opcode::IntToPtr) => None,
            None => Constant::at(self.module, template)
                .and_then(|template| self.template(template.bytes(), arguments)),
        };
        if read.is_none() {
            self.unknown();
        }
    }

    fn template(&mut self, mut bytes: &[u8], arguments: Value<'c>) -> Option<()> {
        let number = |bytes: &mut &[u8]| {
            bytes
                .split_off(..2)
                .map(|two| u64::from(two[0]) | u64::from(two[1]) << 8)
        };
        let mut next = 0;
        loop {
            let length = match *bytes.split_off_first()? {
                0 => return Some(()),
                short @ ..0x80 => short.into(),
                0x80 => number(&mut bytes)?,
                placeholder @ 0xc0.. => {
                    let has = |bit: u8| usize::from(placeholder >> bit & 1);
                    let options = bytes.split_off(..4 * has(0) + 2 * has(1) + 2 * has(2))?;
                    next = if has(3) != 0 {
                        number(&mut bytes)?
                    } else {
                        next
                    };
                    let argument = |offset| self.stored(arguments, next * ARGUMENT + offset);
                    let shown = argument(0).zip(argument(8)).filter(|_| options.is_empty());
                    if shown
                        .and_then(|(value, formatter)| self.argument(value, formatter))
                        .is_none()
                    {
                        self.unknown();
                    }
                    next += 1;
                    continue;
                }
                _ => return None,
            };
            self.text(&String::from_utf8_lossy(
                bytes.split_off(..length as usize)?,
            ));
        }
    }

    /// Shows the value at an address as a formatter would, going by that function's name.
    fn argument(&mut self, mut address: Value<'c>, formatter: Value<'c>) -> Option<()> {
        let path = names::path(&formatter.name());
        let path = path.strip_prefix(names::SUBSTITUTE).unwrap_or(&path);
        let (mut ty, format) = path.strip_prefix('<')?.rsplit_once(" as core::fmt::")?;
        let debug = format == "Debug>::fmt";
        self.arguments += 1;
        if (!debug && format != "Display>::fmt") || self.arguments > MOST_ARGUMENTS {
            return None;
        }
        while let Some(target) = ty.strip_prefix("&mut ").or(ty.strip_prefix('&')) {
            if target == "str" {
                let text = self.string(
                    self.stored(address, 0)?,
                    self.stored(address, 8)?.as_unsigned(),
                )?;
                self.text(&if debug { format!("{text:?}") } else { text });
                return Some(());
            }
            if target.starts_with("dyn core::fmt::") {
                let method = self.stored(self.stored(address, 8)?, FIRST_METHOD)?;
                return self.argument(self.stored(address, 0)?, method);
            }
            (ty, address) = (target, self.stored(address, 0)?);
        }
        if ty == "core::fmt::Arguments" {
            self.formatted(self.stored(address, 0)?, self.stored(address, 8)?);
            return Some(());
        }
        let (format, bits) = match ty {
            "bool" => (Format::Bool, 8),
            "f32" => (Format::F32 { debug }, 32),
            "f64" => (Format::F64 { debug }, 64),
            "usize" => (Format::Unsigned, 64),
            "isize" => (Format::Signed, 64),
            "u8" | "u16" | "u32" | "u64" => (Format::Unsigned, ty[1..].parse().ok()?),
            "i8" | "i16" | "i32" | "i64" => (Format::Signed, ty[1..].parse().ok()?),
            _ => return None,
        };
        self.record(format, self.module.context().integer(bits), address)
    }

    fn record(&mut self, format: Format, ty: Type<'c>, address: Value<'c>) -> Option<()> {
        if self.values.len() == MAX_VALUES || !address.ty().is_pointer() {
            return None;
        }
        let (builder, word) = (Builder::before(self.at), self.module.context().integer(64));
        let value = builder.load(ty, address);
        self.values.push(if format == Format::Signed {
            builder.resize_signed(value, word)
        } else {
            builder.resize(value, word)
        });
        self.pieces.push(Piece::Value(format));
        Some(())
    }

    fn string(&self, start: Value<'c>, length: Option<u64>) -> Option<String> {
        if length? == 0 {
            Some(String::new())
        } else {
            Constant::at(self.module, start)?.prefix(length?)
        }
    }

    /// The word at an offset from a pointer: a constant's, or the one stored on the one way to the panic.
    fn stored(&self, pointer: Value<'c>, offset: u64) -> Option<Value<'c>> {
        if let Some(constant) = Constant::at(self.module, pointer) {
            return constant.address(offset).or_else(|| {
                Some(
                    self.module
                        .context()
                        .integer(64)
                        .constant(constant.number(offset, 8)?),
                )
            });
        }
        let (base, start) = address::split(self.module, pointer);
        let wanted = start + offset as i64;
        let earlier = |instruction: &Value<'c>| {
            instruction
                .previous()
                .or_else(|| match instruction.block().predecessors()[..] {
                    [only] => Some(only.terminator()),
                    _ => None,
                })
        };
        for instruction in
            std::iter::successors(earlier(&self.at), earlier).filter(|_| base.is(Opcode::Alloca))
        {
            if instruction.is(Opcode::Store) {
                let (value, target) = (instruction.operand(0), instruction.operand(1));
                let (target_base, at) = address::split(self.module, target);
                let size = self.module.access_size_of(value.ty()) as i64;
                match target_base == base {
                    true if (at, size) == (wanted, 8) => return Some(value),
                    true if at < wanted + 8 && wanted < at + size => return None,
                    false
                        if address::origin(target) == base
                            || !address::origin(target).is(Opcode::Alloca) =>
                    {
                        return None;
                    }
                    _ => {}
                }
            } else if instruction.callee().is_some()
                && instruction
                    .arguments()
                    .iter()
                    .any(|argument| argument.ty().is_pointer())
            {
                names::intrinsic(instruction).filter(|name| name.starts_with("lifetime."))?;
            }
        }
        None
    }
}
