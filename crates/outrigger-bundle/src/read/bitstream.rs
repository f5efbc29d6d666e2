//! LLVM's bitstream: nested blocks of records, packed by abbreviations that the stream itself defines.

use std::collections::HashMap;
use std::rc::Rc;

use crate::error::{Error, Result};

const BLOCK_INFO: u64 = 0;
const MAX_DEPTH: usize = 16;

pub(super) struct Record<'r, 'a> {
    pub block: u64,
    pub code: u64,
    pub operands: &'r [u64],
    pub blob: &'a [u8],
    /// The byte in which the record starts.
    pub offset: usize,
}

/// Calls `visit` for each record of the `wanted` blocks, and steps over all others. `data` starts with the magic.
pub(super) fn records<'a>(
    data: &'a [u8],
    wanted: &[u64],
    visit: &mut dyn FnMut(Record<'_, 'a>) -> Result<()>,
) -> Result<()> {
    let mut reader = Reader {
        bits: Bits::new(data),
        wanted,
        shared: HashMap::new(),
        operands: Vec::new(),
        // A literal operand takes no bits, so the stream's length alone does not bound the work.
        operands_left: data.len().saturating_mul(32),
    };
    reader.bits.fixed(32)?;
    // Anything but a block at the top level is padding, or the next file.
    while reader.bits.left() >= 64 && reader.bits.fixed(2)? == 1 {
        reader.block(0, visit)?;
    }
    Ok(())
}

/// Where the top-level blocks of the stream at the start of `data` end.
pub(super) fn extent(data: &[u8]) -> usize {
    let mut end = 4;
    // The module, identification, string table and symbol table blocks, each with its length in words.
    while let Some(&[0x21 | 0x35 | 0x5d | 0x65 | 0x69, _, 0, 0, a, b, c, d]) =
        data.get(end..end + 8)
    {
        end = (end as u64 + 8 + 4 * u64::from(u32::from_le_bytes([a, b, c, d])))
            .min(data.len() as u64) as usize;
    }
    end.min(data.len())
}

pub(super) struct Bits<'a> {
    data: &'a [u8],
    position: u64,
}

impl<'a> Bits<'a> {
    pub fn new(data: &'a [u8]) -> Self {
        Self { data, position: 0 }
    }

    pub fn variable(&mut self, width: u32) -> Result<u64> {
        let more = 1 << (width - 1);
        let mut value = 0;
        for shift in (0..64).step_by(width as usize - 1) {
            let chunk = self.fixed(width)?;
            value |= (chunk & (more - 1)) << shift;
            if chunk & more == 0 {
                return Ok(value);
            }
        }
        Err(self.error("a number is longer than 64 bits"))
    }

    fn fixed(&mut self, width: u32) -> Result<u64> {
        if u64::from(width) > self.left() {
            return Err(self.error("it ends inside a record"));
        }
        let rest = &self.data[self.offset()..];
        let mut word = [0; 8];
        let len = rest.len().min(8);
        word[..len].copy_from_slice(&rest[..len]);
        let value = (u64::from_le_bytes(word) >> (self.position % 8)) & ((1 << width) - 1);
        self.position += u64::from(width);
        Ok(value)
    }

    /// Takes `len` bytes from the next 32-bit boundary.
    fn aligned_bytes(&mut self, len: u64) -> Result<&'a [u8]> {
        self.align();
        if len > self.left() / 8 {
            return Err(self.error(&format!(
                "a block needs {len} bytes, and {} are left",
                self.left() / 8
            )));
        }
        let bytes = &self.data[self.offset()..][..len as usize];
        self.position += len * 8;
        self.align();
        Ok(bytes)
    }

    fn align(&mut self) {
        self.position = self
            .position
            .next_multiple_of(32)
            .min(self.data.len() as u64 * 8);
    }

    fn left(&self) -> u64 {
        self.data.len() as u64 * 8 - self.position
    }

    fn offset(&self) -> usize {
        (self.position / 8) as usize
    }

    fn error(&self, cause: &str) -> Error {
        Error::new(
            self.offset(),
            format_args!("the bitcode is damaged: {cause}"),
        )
    }
}

#[derive(Clone, Copy)]
enum Encoding {
    Literal(u64),
    Fixed(u32),
    Variable(u32),
    Array,
    Char6,
    Blob,
}

type Abbreviation = Rc<[Encoding]>;

struct Reader<'a, 'w> {
    bits: Bits<'a>,
    wanted: &'w [u64],
    /// The abbreviations with which each kind of block starts.
    shared: HashMap<u64, Vec<Abbreviation>>,
    operands: Vec<u64>,
    operands_left: usize,
}

impl<'a> Reader<'a, '_> {
    fn block(
        &mut self,
        depth: usize,
        visit: &mut dyn FnMut(Record<'_, 'a>) -> Result<()>,
    ) -> Result<()> {
        let block = self.bits.variable(8)?;
        let width = self.bits.variable(4)?;
        self.bits.align();
        let words = self.bits.fixed(32)?;
        if block != BLOCK_INFO && !self.wanted.contains(&block) {
            return self.bits.aligned_bytes(words * 4).map(drop);
        }
        if depth == MAX_DEPTH || !(2..=32).contains(&width) {
            return Err(self.bits.error("a block is malformed or nested too deeply"));
        }
        let inherited = self.shared.get(&block).map_or(0, Vec::len);
        let mut own = Vec::new();
        let mut described = None;
        loop {
            let offset = self.bits.offset();
            self.operands.clear();
            let mut blob = &[][..];
            match self.bits.fixed(width as u32)? {
                0 => {
                    self.bits.align();
                    return Ok(());
                }
                1 => self
                    .block(depth + 1, visit)
                    .map(|()| self.operands.clear())?,
                2 => {
                    let abbreviation = self.abbreviation()?;
                    match described {
                        Some(block) => self.shared.entry(block).or_default().push(abbreviation),
                        None => own.push(abbreviation),
                    }
                }
                3 => {
                    self.operand(Encoding::Variable(6))?;
                    self.array(Encoding::Variable(6))?;
                }
                id => {
                    let index = id as usize - 4;
                    let abbreviation = match index.checked_sub(inherited) {
                        Some(index) => own.get(index),
                        None => self.shared.get(&block).and_then(|shared| shared.get(index)),
                    };
                    let abbreviation = abbreviation
                        .ok_or_else(|| self.bits.error("a record has an unknown abbreviation"))?;
                    blob = self.abbreviated(&abbreviation.clone())?;
                }
            }
            match *self.operands.as_slice() {
                [1, next, ..] if block == BLOCK_INFO => described = Some(next),
                [code, ref operands @ ..] => visit(Record {
                    block,
                    code,
                    operands,
                    blob,
                    offset,
                })?,
                [] => {}
            }
        }
    }

    fn abbreviation(&mut self) -> Result<Abbreviation> {
        let count = self.bits.variable(5)?;
        (0..count)
            .map(|_| {
                if self.bits.fixed(1)? == 1 {
                    return self.bits.variable(8).map(Encoding::Literal);
                }
                match self.bits.fixed(3)? {
                    kind @ (1 | 2) => match (kind, self.bits.variable(5)?) {
                        (_, 0) => Ok(Encoding::Literal(0)),
                        (1, width @ 1..=32) => Ok(Encoding::Fixed(width as u32)),
                        (2, width @ 2..=32) => Ok(Encoding::Variable(width as u32)),
                        _ => Err(self.bits.error("a field has an impossible width")),
                    },
                    3 => Ok(Encoding::Array),
                    4 => Ok(Encoding::Char6),
                    5 => Ok(Encoding::Blob),
                    _ => Err(self.bits.error("a field has an unknown encoding")),
                }
            })
            .collect()
    }

    /// Reads a record's operands, and returns its blob.
    fn abbreviated(&mut self, mut encodings: &[Encoding]) -> Result<&'a [u8]> {
        loop {
            match *encodings {
                [] => return Ok(&[]),
                [Encoding::Array, item] => return self.array(item).map(|()| &[][..]),
                [Encoding::Blob] => {
                    let len = self.bits.variable(6)?;
                    return self.bits.aligned_bytes(len);
                }
                [first, ref rest @ ..] => {
                    self.operand(first)?;
                    encodings = rest;
                }
            }
        }
    }

    fn array(&mut self, item: Encoding) -> Result<()> {
        let len = self.bits.variable(6)?;
        if len > self.bits.left() {
            return Err(self.bits.error("a record is longer than the file"));
        }
        (0..len).try_for_each(|_| self.operand(item))
    }

    fn operand(&mut self, encoding: Encoding) -> Result<()> {
        const CHAR6: &[u8; 64] =
            b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._";
        let left = self.operands_left.checked_sub(1);
        self.operands_left =
            left.ok_or_else(|| self.bits.error("it has more operands than its size allows"))?;
        self.operands.push(match encoding {
            Encoding::Literal(value) => value,
            Encoding::Fixed(width) => self.bits.fixed(width)?,
            Encoding::Variable(width) => self.bits.variable(width)?,
            Encoding::Char6 => CHAR6[self.bits.fixed(6)? as usize].into(),
            Encoding::Array | Encoding::Blob => {
                return Err(self
                    .bits
                    .error("an array or a blob is not last in its record"));
            }
        });
        Ok(())
    }
}
