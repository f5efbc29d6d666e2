//! The same facts as from bitcode, from LLVM IR as LLVM prints it: one global to a line.

use std::collections::HashSet;

use memchr::memmem;

use super::cpu;
use super::llvm::{Module, is_container};
use crate::bytes::text;
use crate::error::{Error, Result};
use crate::read::Kernel;

impl Module {
    pub fn parse_text(data: &[u8]) -> Result<Self> {
        let mut module = Self::default();
        let mut kernels = Vec::new();
        let mut in_function = false;
        let mut offset = 0;
        for line in data.split_inclusive(|&byte| byte == b'\n') {
            let has = |word: &str| memmem::find(line, word.as_bytes()).is_some();
            if line.starts_with(b"target triple") {
                module.triple = quoted(line, b"\"").map(text);
            } else if line.starts_with(b"attributes ") && module.cpu.is_none() {
                module.cpu = quoted(line, b"\"target-cpu\"=\"").map(text);
            } else if line.starts_with(b"define ") {
                in_function = !line.trim_ascii_end().ends_with(b"}");
                let is_region = |name: &Vec<u8>| {
                    name.starts_with(cpu::OPENMP_ENTRY.as_bytes())
                        && !has(" internal ")
                        && !module.is_for_device()
                };
                kernels.extend(global_name(line).filter(|name| {
                    [" ptx_kernel ", " spir_kernel ", " amdgpu_kernel "]
                        .into_iter()
                        .any(has)
                        || is_region(name)
                }));
            } else if line.starts_with(b"}") {
                in_function = false;
            } else if line.starts_with(b"!") && has("!\"kernel\", i32 1") {
                kernels.extend(global_name(line));
            } else if line.starts_with(b"@") && has(" c\"") {
                let constant = quoted(line, b" c\"")
                    .ok_or_else(|| Error::new(offset, "the IR is cut short inside a string"))?;
                module.containers.extend(
                    Some(unescape(constant))
                        .filter(|bytes| is_container(bytes))
                        .map(|bytes| (offset, bytes)),
                );
            }
            offset += line.len();
        }
        if in_function {
            return Err(Error::new(
                data.len(),
                "the IR is cut short inside a function",
            ));
        }
        let mut seen = HashSet::new();
        module.kernels = kernels
            .iter()
            .filter(|&name| seen.insert(name))
            .map(|name| Kernel::named(name))
            .collect();
        Ok(module)
    }
}

/// The text between `opening` and the next quote.
fn quoted<'a>(line: &'a [u8], opening: &[u8]) -> Option<&'a [u8]> {
    let rest = &line[memmem::find(line, opening)? + opening.len()..];
    Some(&rest[..memchr::memchr(b'"', rest)?])
}

fn global_name(line: &[u8]) -> Option<Vec<u8>> {
    let name = &line[memchr::memchr(b'@', line)? + 1..];
    if name.starts_with(b"\"") {
        return quoted(name, b"\"").map(unescape);
    }
    Some(
        name.iter()
            .copied()
            .take_while(|byte| byte.is_ascii_alphanumeric() || b"-$._".contains(byte))
            .collect(),
    )
}

fn unescape(mut rest: &[u8]) -> Vec<u8> {
    let digit = |byte: u8| char::from(byte).to_digit(16);
    let mut bytes = Vec::new();
    loop {
        let (byte, len) = match *rest {
            [] => return bytes,
            [b'\\', b'\\', ..] => (b'\\', 2),
            [b'\\', high, low, ..] => digit(high)
                .zip(digit(low))
                .map_or((b'\\', 1), |(high, low)| ((high * 16 + low) as u8, 3)),
            [byte, ..] => (byte, 1),
        };
        bytes.push(byte);
        rest = &rest[len..];
    }
}
