//! `vprintf`. As with a card, the host's C library formats each conversion.

use std::ffi::{CString, c_char, c_int};

use super::fault::Outcome;

const MAX_FIELD: usize = 1 << 20;

#[cfg_attr(target_env = "msvc", link(name = "legacy_stdio_definitions"))]
unsafe extern "C" {
    fn snprintf(buffer: *mut c_char, size: usize, format: *const c_char, ...) -> c_int;
}

/// The device's memory.
pub trait Arguments {
    fn read(&mut self, address: u64, size: u64) -> Outcome<u64>;

    fn string(&mut self, address: u64, limit: usize) -> Outcome<Vec<u8>> {
        let mut bytes = Vec::new();
        while bytes.len() < limit
            && let byte @ 1.. = self.read(address.wrapping_add(bytes.len() as u64), 1)?
        {
            bytes.push(byte as u8);
        }
        Ok(bytes)
    }
}

enum Value {
    Integer(u64),
    Character(c_int),
    Float(f64),
    Text(CString),
}

/// The values that follow the format, each at its natural alignment.
struct List<'m, M> {
    memory: &'m mut M,
    next: u64,
    taken: u64,
}

impl<M: Arguments> List<'_, M> {
    fn take(&mut self, size: u64) -> Outcome<u64> {
        let address = self.next.wrapping_add(size - 1) & !(size - 1);
        (self.next, self.taken) = (address.wrapping_add(size), self.taken + 1);
        self.memory.read(address, size)
    }

    /// A width or a precision: digits, or `*` for the next value.
    fn number(&mut self, rest: &mut &[u8]) -> Outcome<i32> {
        let number = match take_while(rest, b"0123456789") {
            [] if !take_while(rest, b"*").is_empty() => self.take(4)? as i32,
            digits => digits.iter().fold(0i32, |number, digit| {
                number
                    .saturating_mul(10)
                    .saturating_add((digit - b'0').into())
            }),
        };
        Ok(number.clamp(-(MAX_FIELD as i32), MAX_FIELD as i32))
    }

    /// Formats the conversion that `rest` starts with, after its `%`. Gives nothing for one that C lacks.
    fn conversion(&mut self, rest: &mut &[u8]) -> Outcome<Option<Vec<u8>>> {
        let flags = take_while(rest, b"-+ #0");
        let width = self.number(rest)?;
        let precision = if take_while(rest, b".").is_empty() {
            -1
        } else {
            self.number(rest)?
        };
        let length = take_while(rest, b"hlLzjt");
        let Some(&letter) = rest.split_off_first() else {
            return Ok(None);
        };
        let value = match letter {
            b'%' => return Ok(Some(vec![b'%'])),
            b'd' | b'i' | b'u' | b'o' | b'x' | b'X' => {
                let (size, unused) = match length {
                    b"hh" => (4, 56),
                    b"h" => (4, 48),
                    b"" => (4, 32),
                    _ => (8, 0),
                };
                let bits = self.take(size)? << unused;
                Value::Integer(if matches!(letter, b'd' | b'i') {
                    (bits as i64 >> unused) as u64
                } else {
                    bits >> unused
                })
            }
            b'c' => Value::Character(self.take(4)? as c_int),
            b'p' => match self.take(8)? {
                0 => Value::Text(c"(nil)".into()),
                address => Value::Text(CString::new(format!("{address:#x}")).unwrap_or_default()),
            },
            b'e' | b'E' | b'f' | b'F' | b'g' | b'G' | b'a' | b'A' => {
                Value::Float(f64::from_bits(self.take(8)?))
            }
            b's' => match self.take(8)? {
                0 => Value::Text(c"(null)".into()),
                address => Value::Text(
                    CString::new(self.memory.string(address, precision as usize)?)
                        .unwrap_or_default(),
                ),
            },
            _ => return Ok(None),
        };
        Ok(Some(render(flags, width, precision, letter, &value)))
    }
}

fn take_while<'t>(rest: &mut &'t [u8], set: &[u8]) -> &'t [u8] {
    let taken;
    (taken, *rest) = rest.split_at(rest.iter().take_while(|byte| set.contains(byte)).count());
    taken
}

fn render(flags: &[u8], width: c_int, precision: c_int, letter: u8, value: &Value) -> Vec<u8> {
    let conversion: &[u8] = match value {
        Value::Integer(_) => &[b'l', b'l', letter],
        Value::Text(_) => b"s",
        _ => &[letter],
    };
    let format = [b"%", flags, b"*.*", conversion, b"\0"].concat();
    let print = |buffer: &mut [u8]| {
        let (start, size, format) = (
            buffer.as_mut_ptr().cast(),
            buffer.len(),
            format.as_ptr().cast(),
        );
        // SAFETY: the format ends in a NUL and takes two ints and a value of the type that is passed.
        unsafe {
            match value {
                Value::Integer(value) => snprintf(start, size, format, width, precision, *value),
                Value::Character(value) => snprintf(start, size, format, width, precision, *value),
                Value::Float(value) => snprintf(start, size, format, width, precision, *value),
                Value::Text(value) => {
                    snprintf(start, size, format, width, precision, value.as_ptr())
                }
            }
        }
    };
    let mut buffer = vec![0; print(&mut []).max(0) as usize + 1];
    print(&mut buffer);
    buffer.pop();
    buffer
}

/// Gives the text, and how many values it took.
pub fn format(memory: &mut impl Arguments, format: u64, values: u64) -> Outcome<(Vec<u8>, u64)> {
    let format = memory.string(format, usize::MAX)?;
    let (mut rest, mut text, mut list) = (
        format.as_slice(),
        Vec::new(),
        List {
            memory,
            next: values,
            taken: 0,
        },
    );
    while let Some(&byte) = rest.split_off_first() {
        let mut after = rest;
        match if byte == b'%' {
            list.conversion(&mut after)?
        } else {
            None
        } {
            Some(converted) => {
                text.extend(converted);
                rest = after;
            }
            None => text.push(byte),
        }
    }
    Ok((text, list.taken))
}
