//! Host assembly text, whose data directives spell out the sections that hold device code.

use std::collections::HashSet;

use super::{gcc, native, sequence};
use crate::error::Error;
use crate::read::walk::{Span, Walker};

const NO_DATA: &str = "align balign p2align type size globl global local weak hidden protected private_extern \
    comm lcomm set ident file addrsig addrsig_sym no_dead_strip subsections_via_symbols def scl endef cg_profile";

/// A section of interest, as far as it has been assembled.
struct Section<'a> {
    name: &'a [u8],
    offset: usize,
    bytes: Vec<u8>,
    /// A line could not be read, so the bytes after it have no known place.
    broken: bool,
}

pub(in crate::read) fn visit(walker: &mut Walker, span: &Span) {
    walker.host(span, "asm", None);
    let (sections, gcc_entries) = sections(walker, span);
    let (gcc_ir, containers): (Vec<_>, Vec<_>) = sections
        .into_iter()
        .partition(|section| section.name.starts_with(gcc::IR_PREFIX));
    for Section {
        name,
        offset,
        bytes,
        ..
    } in containers
    {
        let label = native::device_section(name).unwrap_or_default();
        walker.inside(name, |walker| {
            walker.with_bytes(span.from(offset).piece.decoded(bytes), |walker, span| {
                sequence::visit(walker, span, &label, &sequence::Sizes::new());
            });
        });
    }
    if let Some(first) = gcc_ir
        .first()
        .filter(|_| !walker.stopped && gcc_ir.iter().all(|section| !section.broken))
    {
        let bytes = gcc_ir
            .iter()
            .flat_map(|section| &section.bytes)
            .copied()
            .collect();
        let names = gcc_ir.iter().map(|section| section.name);
        gcc::record_ir(
            walker,
            span.from(first.offset).piece.decoded(bytes),
            names,
            &gcc_entries,
        );
    }
}

/// The sections that hold device code, and the symbols in GCC's table of kernels.
fn sections<'a>(walker: &mut Walker, span: &Span<'a>) -> (Vec<Section<'a>>, HashSet<&'a [u8]>) {
    let holds_code =
        |name: &&[u8]| native::device_section(name).is_some() || name.starts_with(gcc::IR_PREFIX);
    let mut sections = Vec::new();
    let mut gcc_entries = HashSet::new();
    let (mut in_code, mut in_gcc_entries) = (false, false);
    let mut offset = 0;
    for line in span
        .data
        .split_inclusive(|&byte| byte == b'\n' || byte == b'\r')
    {
        let (directive, operands) = split_directive(line);
        if matches!(
            directive,
            b".section"
                | b".pushsection"
                | b".popsection"
                | b".previous"
                | b".text"
                | b".data"
                | b".bss"
        ) {
            // Mach-O gives a segment first.
            let name = operands
                .split(|&byte| byte == b',')
                .take(2)
                .map(unquote)
                .find(holds_code);
            (in_code, in_gcc_entries) = (
                name.is_some(),
                operands.starts_with(gcc::ENTRIES.as_bytes()),
            );
            sections.extend(name.map(|name| Section {
                name,
                offset,
                bytes: Vec::new(),
                broken: false,
            }));
        } else if in_gcc_entries {
            gcc_entries.insert(operands);
        } else if let Some(section) = sections
            .last_mut()
            .filter(|section| in_code && !section.broken)
        {
            let mut may_grow = |len| walker.spend_bytes(&span.piece, len);
            if let Err(cause) = assemble(directive, operands, &mut section.bytes, &mut may_grow) {
                section.broken = true;
                walker.inside(section.name, |walker| {
                    walker.report(span, Error::new(offset, cause))
                });
            }
        }
        offset += line.len();
    }
    (sections, gcc_entries)
}

/// The first word after any label, and the rest of the line.
fn split_directive(line: &[u8]) -> (&[u8], &[u8]) {
    fn first_word(text: &[u8]) -> (&[u8], &[u8]) {
        let (word, rest) = text.split_at(
            text.iter()
                .position(u8::is_ascii_whitespace)
                .unwrap_or(text.len()),
        );
        (word, rest.trim_ascii())
    }
    match first_word(line.trim_ascii()) {
        ([.., b':'], rest) => first_word(rest),
        split => split,
    }
}

fn unquote(name: &[u8]) -> &[u8] {
    let name = name.trim_ascii();
    name.strip_prefix(b"\"")
        .and_then(|name| name.strip_suffix(b"\""))
        .unwrap_or(name)
}

fn assemble(
    directive: &[u8],
    operands: &[u8],
    bytes: &mut Vec<u8>,
    may_grow: &mut dyn FnMut(usize) -> bool,
) -> Result<(), String> {
    let width = match directive {
        b".ascii" => return string(operands, bytes),
        b".asciz" | b".string" => return string(operands, bytes).map(|()| bytes.push(0)),
        b".zero" | b".space" | b".skip" => {
            let mut numbers = numbers(operands);
            let len = numbers.next().transpose()?.unwrap_or(0) as usize;
            let fill = numbers.next().transpose()?.unwrap_or(0) as u8;
            if may_grow(len) {
                bytes.resize(bytes.len() + len, fill);
            }
            return Ok(());
        }
        b".byte" => 1,
        b".short" | b".value" | b".hword" | b".2byte" => 2,
        // Compilers write `.word` only for machines on which it has 4 bytes.
        b".long" | b".int" | b".word" | b".4byte" => 4,
        b".quad" | b".xword" | b".8byte" => 8,
        [] | [b'#' | b';' | b'/' | b'@', ..] => return Ok(()),
        // These take no room, but for the zeros of alignment, which the readers skip anyway.
        _ if NO_DATA
            .split(' ')
            .any(|known| directive.strip_prefix(b".") == Some(known.as_bytes())) =>
        {
            return Ok(());
        }
        _ => {
            let directive = String::from_utf8_lossy(directive);
            return Err(format!(
                "`{directive:.40}` is not read; assemble the file, and inspect the object"
            ));
        }
    };
    numbers(operands)
        .try_for_each(|number| number.map(|number| bytes.extend(&number.to_le_bytes()[..width])))
}

fn numbers(operands: &[u8]) -> impl Iterator<Item = Result<u64, String>> {
    let comment = operands
        .iter()
        .position(|byte| b"#;/@".contains(byte))
        .unwrap_or(operands.len());
    operands[..comment]
        .split(|&byte| byte == b',')
        .map(|operand| {
            let operand = String::from_utf8_lossy(operand.trim_ascii());
            let digits = operand.trim_start_matches('-');
            let value = match digits
                .strip_prefix("0x")
                .or_else(|| digits.strip_prefix("0X"))
            {
                Some(hex) => u64::from_str_radix(hex, 16),
                None if digits.starts_with('0') => u64::from_str_radix(digits, 8),
                None => digits.parse(),
            };
            let value = value.map_err(|_| {
                format!(
                    "`{operand:.40}` is not a number; assemble the file, and inspect the object"
                )
            })?;
            Ok(if operand.starts_with('-') {
                value.wrapping_neg()
            } else {
                value
            })
        })
}

fn string(operands: &[u8], bytes: &mut Vec<u8>) -> Result<(), String> {
    let mut rest = operands
        .strip_prefix(b"\"")
        .ok_or("a string does not start with a quote")?;
    loop {
        let (byte, len) = match *rest {
            [] | [b'\\'] => {
                return Err("a string is cut short: its closing quote is missing".into());
            }
            [b'"', ..] => return Ok(()),
            [b'\\', b'0'..=b'7', ..] => digits(&rest[1..rest.len().min(4)], 8, 1),
            [b'\\', b'x' | b'X', ..] => digits(&rest[2..], 16, 2),
            [b'\\', b'b', ..] => (8, 2),
            [b'\\', b'f', ..] => (12, 2),
            [b'\\', b'n', ..] => (b'\n', 2),
            [b'\\', b'r', ..] => (b'\r', 2),
            [b'\\', b't', ..] => (b'\t', 2),
            [b'\\', other, ..] => (other, 2),
            [byte, ..] => (byte, 1),
        };
        bytes.push(byte);
        rest = &rest[len..];
    }
}

/// The byte that the digits at the start of `text` give, and the length of the escape with its `prefix` bytes.
fn digits(text: &[u8], radix: u8, prefix: usize) -> (u8, usize) {
    let digits = text
        .iter()
        .map_while(|&byte| char::from(byte).to_digit(radix.into()));
    digits.fold((0, prefix), |(value, len), digit| {
        (value.wrapping_mul(radix).wrapping_add(digit as u8), len + 1)
    })
}
