//! Reads line tables as `ptxas` writes them: DWARF 2, with an opcode of its own for inlining.

const SET_ADDRESS: u8 = 2;
const END_SEQUENCE: u8 = 1;
const SET_CALLER: u8 = 0x90;

/// A folder, which may be empty, and a name.
pub type File<'a> = [&'a [u8]; 2];

#[derive(Clone, Copy)]
pub struct Row<'a> {
    /// From the start of its sequence.
    pub address: u64,
    pub file: Option<File<'a>>,
    pub line: u32,
    /// The index of the earlier row at which this one was inlined.
    pub caller: Option<usize>,
}

/// The rows of one function.
#[derive(Default)]
pub struct Sequence<'a> {
    /// Where its address stands in the section. A relocation there says which function it is.
    pub place: usize,
    pub rows: Vec<Row<'a>>,
}

struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    fn take(&mut self, length: usize) -> Option<&'a [u8]> {
        self.0.split_off(..length)
    }

    fn fixed(&mut self, size: usize) -> Option<usize> {
        super::field(self.take(size)?, 0, size)
    }

    fn byte(&mut self) -> Option<u8> {
        self.0.split_off_first().copied()
    }

    /// A number in LEB128, and how many bits it had.
    fn bits(&mut self) -> Option<(u64, u32)> {
        let mut value = 0;
        for shift in (0..63).step_by(7) {
            let byte = self.byte()?;
            value |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Some((value, shift + 7));
            }
        }
        None
    }

    fn unsigned(&mut self) -> Option<u64> {
        Some(self.bits()?.0)
    }

    fn signed(&mut self) -> Option<i64> {
        let (value, bits) = self.bits()?;
        Some((value << 64 - bits) as i64 >> 64 - bits)
    }

    /// The next of a list of strings, which an empty one ends.
    fn name(&mut self) -> Option<&'a [u8]> {
        let name = self.take(self.0.iter().position(|&byte| byte == 0)?)?;
        self.byte().and((!name.is_empty()).then_some(name))
    }

    fn files(&mut self) -> Option<Vec<File<'a>>> {
        let folders = Vec::from_iter(std::iter::from_fn(|| self.name()));
        let mut files = Vec::new();
        while let Some(name) = self.name() {
            let (folder, _time, _size) = (self.unsigned()?, self.unsigned()?, self.unsigned()?);
            files.push([numbered(&folders, folder).unwrap_or_default(), name]);
        }
        Some(files)
    }
}

/// DWARF counts from 1.
fn numbered<T: Copy>(items: &[T], number: u64) -> Option<T> {
    items.get((number as usize).checked_sub(1)?).copied()
}

pub fn sequences(section: &[u8]) -> Option<Vec<Sequence<'_>>> {
    let (mut units, mut sequences) = (Reader(section), Vec::new());
    while !units.0.is_empty() {
        let length = units.fixed(4)?;
        let unit = Reader(units.take(length)?);
        read_unit(unit, section.len() - units.0.len(), &mut sequences)?;
    }
    Some(sequences)
}

fn read_unit<'a>(mut unit: Reader<'a>, end: usize, all: &mut Vec<Sequence<'a>>) -> Option<()> {
    unit.fixed(2).filter(|version| (2..=3).contains(version))?;
    let length = unit.fixed(4)?;
    let mut header = Reader(unit.take(length)?);
    let &[
        step,
        _,
        line_base,
        line_range @ 1..=255,
        first_special @ 1..=255,
    ] = header.take(5)?
    else {
        return None;
    };
    let operand_counts = header.take(usize::from(first_special) - 1)?;
    let files = header.files()?;

    let start = Row {
        address: 0,
        file: files.first().copied(),
        line: 1,
        caller: None,
    };
    let (mut row, mut sequence) = (start, Sequence::default());
    while let Some(opcode) = unit.byte() {
        let mut advance = |steps: u64| {
            row.address = row
                .address
                .saturating_add(steps.saturating_mul(step.into()))
        };
        match opcode {
            _ if opcode >= first_special => {
                let special = opcode - first_special;
                advance((special / line_range).into());
                let lines = i32::from(line_base as i8) + i32::from(special % line_range);
                row.line = row.line.wrapping_add_signed(lines);
                sequence.rows.push(row);
            }
            0 => {
                let length = unit.unsigned()?;
                let mut operands = Reader(unit.take(length as usize)?);
                match operands.byte() {
                    Some(END_SEQUENCE) => {
                        all.push(std::mem::take(&mut sequence));
                        row = start;
                    }
                    Some(SET_ADDRESS) => sequence.place = end - unit.0.len() - operands.0.len(),
                    Some(SET_CALLER) => {
                        let index = (operands.unsigned()? as usize).checked_sub(1);
                        row.caller = index.filter(|&index| index < sequence.rows.len());
                    }
                    _ => {}
                }
            }
            1 => sequence.rows.push(row),
            2 => advance(unit.unsigned()?),
            3 => row.line = row.line.wrapping_add_signed(unit.signed()? as i32),
            4 => row.file = numbered(&files, unit.unsigned()?),
            8 => advance(((255 - first_special) / line_range).into()),
            9 => row.address = row.address.saturating_add(unit.fixed(2)? as u64),
            _ => {
                for _ in 0..operand_counts[usize::from(opcode) - 1] {
                    unit.unsigned()?;
                }
            }
        }
    }
    Some(())
}
