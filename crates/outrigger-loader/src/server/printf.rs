//! `printf`, which LLVM's C library leaves to the host. As there, `%n`, `%m` and numbered arguments are plain text.

use std::ffi::{CString, c_int};

use super::streams::Stream;
use outrigger_runtime::rpc::{Halt, Port};

/// A call fails if it would write more than this.
const MOST_BYTES: usize = 1 << 30;

/// How a `va_list` lies in memory.
#[derive(Clone, Copy)]
pub enum Packing {
    Aligned,
    Packed,
}

pub fn answer(port: &mut Port, targets: &[Option<&Stream>], packing: Packing) -> Result<(), Halt> {
    let formats = port.receive_strings()?;
    let formats: Vec<_> = formats.iter().map(|format| format.to_bytes()).collect();
    let sizes: Vec<_> = formats
        .iter()
        .map(|format| parse(format, &[], packing).1)
        .collect();
    port.send(sizes.iter().map(|&size| [size as u64]))?;
    let blocks = port.receive_bytes()?;
    if blocks
        .iter()
        .zip(sizes)
        .any(|(block, size)| block.len() < size)
    {
        let why = "sent `printf` fewer arguments than its format needs";
        return Err(Halt::Refused(why.into()));
    }
    let calls = formats.iter().zip(&blocks);
    let mut calls: Vec<_> = calls
        .map(|(format, block)| parse(format, block, packing).0)
        .collect();

    // Each string goes to the conversion that asked for it, so a null or a lane with fewer of them shifts nothing.
    let mut waiting: Vec<_> = calls
        .iter_mut()
        .map(|pieces| pieces.iter_mut().filter_map(Piece::wanted_string))
        .collect();
    loop {
        let round: Vec<_> = waiting.iter_mut().map(Iterator::next).collect();
        if round.iter().all(Option::is_none) {
            break;
        }
        port.send(
            round
                .iter()
                .map(|one| [0, one.as_ref().map_or(0, |one| one.value)]),
        )?;
        for (conversion, mut string) in round.into_iter().zip(port.receive_bytes()?) {
            string.truncate(string.iter().take_while(|&&byte| byte != 0).count());
            conversion
                .into_iter()
                .for_each(|one| one.string = std::mem::take(&mut string));
        }
    }
    drop(waiting);

    let print = |(pieces, target): (&Vec<Piece>, &Option<&Stream>)| {
        let text = render(pieces)?;
        (target.as_ref()?.write(&text) == text.len()).then_some(text.len() as u64)
    };
    let counts = calls.iter().zip(targets).map(print);
    port.send(counts.map(|count| [count.unwrap_or(u64::MAX), 0]))
}

enum Piece<'a> {
    Text(&'a [u8]),
    Conversion(Conversion),
}

struct Conversion {
    flags: Vec<u8>,
    width: usize,
    precision: Option<usize>,
    /// The width of an integer's type.
    bits: u32,
    letter: u8,
    value: u64,
    /// For `%s`, what the value points to.
    string: Vec<u8>,
}

impl Piece<'_> {
    fn wanted_string(&mut self) -> Option<&mut Conversion> {
        match self {
            Piece::Conversion(one)
                if one.letter == b's' && one.value != 0 && one.precision != Some(0) =>
            {
                Some(one)
            }
            _ => None,
        }
    }
}

/// Also gives the size of the arguments. Those that are missing read as zero.
fn parse<'a>(format: &'a [u8], arguments: &[u8], packing: Packing) -> (Vec<Piece<'a>>, usize) {
    let mut parser = Parser {
        rest: format,
        arguments,
        used: 0,
        packing,
    };
    let mut pieces = Vec::new();
    while !parser.rest.is_empty() {
        let start = parser.rest;
        pieces.push(match parser.take_while(|byte| byte != b'%') {
            [] if parser.take(b"%%") => Piece::Text(b"%"),
            [] => match parser.conversion() {
                Some(conversion) => Piece::Conversion(conversion),
                None => Piece::Text(&start[..start.len() - parser.rest.len()]),
            },
            text => Piece::Text(text),
        });
    }
    (pieces, parser.used)
}

struct Parser<'a, 'b> {
    rest: &'a [u8],
    arguments: &'b [u8],
    used: usize,
    packing: Packing,
}

impl<'a> Parser<'a, '_> {
    fn conversion(&mut self) -> Option<Conversion> {
        self.take(b"%");
        let mut flags = self.take_while(|byte| b"-+ #0".contains(&byte)).to_vec();
        let width = self.count();
        flags.extend((width < 0).then_some(b'-'));
        let precision = self.take(b".").then(|| self.count());
        let bits = if self.take(b"wf") || self.take(b"w") {
            self.count().clamp(1, 64) as u32
        } else {
            match self.take_while(|byte| b"hljztL".contains(&byte)) {
                b"hh" => 8,
                b"h" => 16,
                b"" => 32,
                _ => 64,
            }
        };
        let letter = *self.rest.split_off_first()?;
        let size = match letter.to_ascii_lowercase() {
            b'a' | b'e' | b'f' | b'g' => 8,
            _ if b"sp".contains(&letter) => 8,
            _ if b"diouxXbB".contains(&letter) && bits > 32 => 8,
            _ if b"diouxXbBc".contains(&letter) => 4,
            _ => return None,
        };
        Some(Conversion {
            flags,
            width: width.unsigned_abs() as usize,
            precision: precision.and_then(|precision| precision.try_into().ok()),
            bits,
            letter,
            value: self.argument(size),
            string: Vec::new(),
        })
    }

    /// Digits, or a star for an argument.
    fn count(&mut self) -> i64 {
        if self.take(b"*") {
            return (self.argument(4) as c_int).into();
        }
        let digits = self.take_while(|byte| byte.is_ascii_digit()).iter();
        digits.fold(0, |count, digit| {
            (count * 10 + i64::from(digit - b'0')).min(c_int::MAX.into())
        })
    }

    fn argument(&mut self, size: usize) -> u64 {
        let start = match self.packing {
            Packing::Aligned => self.used.next_multiple_of(size),
            Packing::Packed => self.used,
        };
        self.used = start + size;
        let bytes = self.arguments.get(start..self.used).unwrap_or_default();
        bytes
            .iter()
            .rfold(0, |value, &byte| value << 8 | u64::from(byte))
    }

    fn take(&mut self, text: &[u8]) -> bool {
        let rest = self.rest.strip_prefix(text);
        self.rest = rest.unwrap_or(self.rest);
        rest.is_some()
    }

    fn take_while(&mut self, belongs: impl Fn(u8) -> bool) -> &'a [u8] {
        let length = self.rest.iter().take_while(|&&byte| belongs(byte)).count();
        self.rest.split_off(..length).unwrap_or_default()
    }
}

fn render(pieces: &[Piece]) -> Option<Vec<u8>> {
    let mut text = Vec::new();
    for piece in pieces {
        match piece {
            Piece::Text(plain) => text.extend_from_slice(plain),
            Piece::Conversion(one) if text.len() + one.least_room() > MOST_BYTES => return None,
            Piece::Conversion(one) => text.extend(one.render()?),
        }
    }
    Some(text)
}

impl Conversion {
    fn least_room(&self) -> usize {
        let digits = self.precision.filter(|_| self.letter != b's');
        self.width.max(digits.unwrap_or(0))
    }

    fn render(&self) -> Option<Vec<u8>> {
        let text = match self.letter {
            // The client sends no wide string whole.
            b's' if self.bits > 32 => return None,
            b's' if self.value == 0 => self.cut(b"(null)"),
            b's' => self.cut(&self.string),
            b'c' => vec![self.value as u8],
            b'p' if self.value == 0 => b"(nullptr)".into(),
            b'a' | b'e' | b'f' | b'g' | b'A' | b'E' | b'F' | b'G' => return self.float(),
            _ => self.integer().into(),
        };
        let padding = vec![b' '; self.width.saturating_sub(text.len())];
        Some(
            if self.has(b'-') {
                [text, padding]
            } else {
                [padding, text]
            }
            .concat(),
        )
    }

    fn cut(&self, string: &[u8]) -> Vec<u8> {
        string[..self.precision.unwrap_or(usize::MAX).min(string.len())].into()
    }

    /// Not every host's C library has `%b`.
    fn integer(&self) -> String {
        let spare = if self.letter == b'p' {
            0
        } else {
            64 - self.bits
        };
        let (unsigned, signed) = (
            self.value << spare >> spare,
            (self.value << spare).cast_signed() >> spare,
        );
        let marked = |prefix| {
            if self.has(b'#') && unsigned != 0 {
                prefix
            } else {
                ""
            }
        };
        let (prefix, mut digits) = match self.letter {
            b'd' | b'i' => {
                let signs = [
                    (signed < 0, "-"),
                    (self.has(b'+'), "+"),
                    (self.has(b' '), " "),
                ];
                let sign = signs.into_iter().find(|sign| sign.0);
                (
                    sign.map_or("", |sign| sign.1),
                    signed.unsigned_abs().to_string(),
                )
            }
            b'o' => ("", format!("{unsigned:o}")),
            b'x' => (marked("0x"), format!("{unsigned:x}")),
            b'X' => (marked("0X"), format!("{unsigned:X}")),
            b'b' => (marked("0b"), format!("{unsigned:b}")),
            b'B' => (marked("0B"), format!("{unsigned:b}")),
            b'p' => ("0x", format!("{unsigned:x}")),
            _ => ("", unsigned.to_string()),
        };
        digits = digits.trim_start_matches('0').into();
        let least = match self.precision {
            None if self.has(b'0') && !self.has(b'-') => {
                self.width.saturating_sub(prefix.len()).max(1)
            }
            precision => precision.unwrap_or(1),
        };
        let is_marked_octal = self.letter == b'o' && self.has(b'#');
        let zeros = least
            .saturating_sub(digits.len())
            .max(is_marked_octal.into());
        [prefix, &"0".repeat(zeros), &digits].concat()
    }

    fn float(&self) -> Option<Vec<u8>> {
        let format = CString::new([b"%", &self.flags[..], b"*.*", &[self.letter]].concat()).ok()?;
        let (width, precision) = (
            self.width as c_int,
            self.precision.map_or(-1, |digits| digits as c_int),
        );
        let print = |text: &mut [u8]| {
            let (room, value) = (text.as_mut_ptr().cast(), f64::from_bits(self.value));
            // SAFETY: the format takes two `int`s and a `double`, and the buffer comes with its length.
            let length = unsafe {
                libc::snprintf(room, text.len(), format.as_ptr(), width, precision, value)
            };
            usize::try_from(length).ok()
        };
        let mut text = vec![0; print(&mut [])? + 1];
        let length = print(&mut text)?;
        text.truncate(length);
        Some(text)
    }

    fn has(&self, flag: u8) -> bool {
        self.flags.contains(&flag)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn print(format: &str, arguments: &[u8]) -> Option<String> {
        let text = render(&parse(format.as_bytes(), arguments, Packing::Packed).0)?;
        Some(String::from_utf8(text).unwrap())
    }

    #[test]
    fn integers_match_the_hosts_printf() {
        let flags = (0..32).map(|set| {
            let chosen = "-+ #0".char_indices().filter(|flag| set >> flag.0 & 1 != 0);
            chosen.map(|flag| flag.1).collect::<String>()
        });
        let formats =
            flags.flat_map(|flags| ["", "7", ".0", "9.4"].map(|size| format!("%{flags}{size}")));
        let formats = formats
            .flat_map(|start| ["hh", "h", "", "ll"].map(|length| format!("{start}{length}")));
        for format in formats
            .flat_map(|start| ["d", "u", "o", "x", "X"].map(|letter| format!("{start}{letter}")))
        {
            for value in [0, 8, -129, 0x1_8000, i64::MIN] {
                let (mut text, spec) = ([0u8; 64], CString::new(&*format).unwrap());
                // SAFETY: the buffer is that long, and on this host a narrower integer is the low end of a register.
                let length =
                    unsafe { libc::snprintf(text.as_mut_ptr().cast(), 64, spec.as_ptr(), value) };
                let ours = print(&format, &value.to_le_bytes()).unwrap();
                assert_eq!(
                    ours.as_bytes(),
                    &text[..length as usize],
                    "{format} of {value}"
                );
            }
        }
    }

    #[test]
    fn odd_formats_are_text_or_fail() {
        assert_eq!(
            print("%n %m %1$d 100%% %", &[]).unwrap(),
            "%n %m %1$d 100% %"
        );
        assert_eq!(
            print("%#b|%p|%5s", &5u32.to_le_bytes()).unwrap(),
            "0b101|(nullptr)|(null)"
        );
        let star = [(-4i32).to_le_bytes(), 65i32.to_le_bytes()].concat();
        assert_eq!(print("%*c|", &star).unwrap(), "A   |");
        assert_eq!(print("%99999999999999999999d", &[]), None);
        let size = |packing| parse(b"%c%f%*s", &[], packing).1;
        assert_eq!([Packing::Aligned, Packing::Packed].map(size), [32, 24]);
    }
}
