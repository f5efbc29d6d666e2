//! SPIR-V: a five-word header, then instructions that each start with their length and opcode.

use super::Contents;
use crate::error::{Error, Result};
use crate::read::Kernel;

pub(in crate::read) const MAGIC: u32 = 0x0723_0203;
const HEADER: usize = 20;
const LINE: u16 = 8;
const MEMORY_MODEL: u16 = 14;
const ENTRY_POINT: u16 = 15;
const CAPABILITY: u16 = 17;
const FUNCTION: u16 = 54;
const FUNCTION_END: u16 = 56;
const NO_LINE: u16 = 317;

pub(super) fn read(data: &[u8]) -> Result<Contents> {
    let mut kernels = Vec::new();
    let mut end = HEADER;
    let (mut has_model, mut bodies, mut in_function) = (false, 0, false);
    for (opcode, range) in instructions(data) {
        end = range.end;
        match opcode {
            MEMORY_MODEL => has_model = true,
            FUNCTION => in_function = true,
            FUNCTION_END => (in_function, bodies) = (false, bodies + 1),
            ENTRY_POINT => {
                let words = (range.start + 12..range.end)
                    .step_by(4)
                    .filter_map(|at| word(data, at));
                let name: Vec<u8> = words
                    .flat_map(u32::to_le_bytes)
                    .take_while(|&byte| byte != 0)
                    .collect();
                kernels.push(Kernel::named(&name));
            }
            _ => {}
        }
    }
    let is_padding = data
        .get(end..)
        .is_some_and(|rest| rest.iter().all(|&byte| byte == 0));
    if !is_padding || !has_model || in_function || (bodies == 0 && !kernels.is_empty()) {
        return Err(Error::new(
            end.min(data.len()),
            "the SPIR-V module is cut short or corrupt: its instructions stop early",
        ));
    }
    Ok(Contents::new("spirv", None, kernels))
}

/// Where the module at the start of `data` ends, if zeros or another module follow it.
pub(in crate::read) fn extent(data: &[u8]) -> usize {
    instructions(data)
        .last()
        .map_or(data.len(), |(_, range)| range.end)
}

/// Where the module at the start of `data` ends if anything may follow it, or `None` if it is not a module.
pub(in crate::read) fn extent_among_data(data: &[u8]) -> Option<usize> {
    let mut instructions = instructions(data).peekable();
    instructions.next_if(|(opcode, range)| *opcode == CAPABILITY && range.len() == 8)?;
    let mut end = None;
    let mut between_functions = false;
    for (opcode, range) in instructions {
        match opcode {
            FUNCTION_END => (end, between_functions) = (Some(range.end), true),
            FUNCTION => between_functions = false,
            LINE | NO_LINE => {}
            _ if between_functions => break,
            _ => {}
        }
    }
    // A module that stops inside a function is cut short, and its reader will say so.
    end.filter(|_| between_functions).or(Some(extent(data)))
}

/// The opcodes and places of the instructions, up to the first that is not whole.
fn instructions(data: &[u8]) -> impl Iterator<Item = (u16, std::ops::Range<usize>)> {
    let mut at = HEADER;
    std::iter::from_fn(move || {
        let first = word(data, at).filter(|&first| first != MAGIC)?;
        let range = at..at + 4 * (first >> 16) as usize;
        at = range.end;
        (!range.is_empty() && range.end <= data.len()).then_some((first as u16, range))
    })
}

fn word(data: &[u8], at: usize) -> Option<u32> {
    let bytes = *data.get(at..)?.first_chunk()?;
    Some(if data.starts_with(&MAGIC.to_be_bytes()) {
        u32::from_be_bytes(bytes)
    } else {
        u32::from_le_bytes(bytes)
    })
}
