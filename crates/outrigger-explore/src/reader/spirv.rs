//! Prints SPIR-V in the order of the file.
//!
//! Each instruction is parsed alone, so one from an extension that `rspirv` does not know costs only its own line.

use std::collections::HashMap;

use anyhow::{Context, Result, ensure};
use rspirv::binary::{Consumer, Disassemble, ParseAction};
use rspirv::dr::{Instruction, ModuleHeader, Operand};
use rspirv::grammar;
use rspirv::spirv::{MAGIC_NUMBER, Op, Word};

use crate::listing::{Builder, Class, Extent, Listing, NOWHERE, Origin, Syntax};

const HEADER: usize = 5;

pub fn list(bytes: &[u8], extent: &Extent) -> Result<Listing> {
    let mut words: Vec<Word> = bytes
        .as_chunks()
        .0
        .iter()
        .copied()
        .map(Word::from_le_bytes)
        .collect();
    if words.first() == Some(&MAGIC_NUMBER.swap_bytes()) {
        words.iter_mut().for_each(|word| *word = word.swap_bytes());
    }
    ensure!(
        words.len() >= HEADER && words[0] == MAGIC_NUMBER,
        "it does not start with a SPIR-V header"
    );
    let mut module = Module {
        header: &words[..HEADER],
        ..Module::default()
    };
    let mut instructions = Vec::new();
    let mut at = HEADER;
    while let Some(first) = words.get(at) {
        let raw = words[at..]
            .get(..(first >> 16) as usize)
            .filter(|raw| !raw.is_empty());
        let raw = raw.with_context(|| {
            format!(
                "the instruction at offset {:#x} has an impossible length",
                4 * at
            )
        })?;
        instructions.push((raw, module.parse(raw)));
        at += raw.len();
    }

    let mut out = Builder::new(Syntax::Spirv, extent);
    out.learn_symbols(module.names.values().map(String::as_str));
    let [_, minor, major, _] = words[1].to_le_bytes();
    out.push(
        Class::Comment,
        &format!("; SPIR-V {major}.{minor}"),
        NOWHERE,
    );
    let (mut origin, mut in_function) = (NOWHERE, false);
    for (raw, instruction) in &instructions {
        let Some(instruction) = instruction else {
            out.note("instructions of unknown extensions are shown as raw words; spirv-dis may know them".to_owned());
            let text: Vec<_> = raw.iter().map(|word| format!("!{word:#010x}")).collect();
            let (class, origin) = if in_function {
                (Class::Instruction, origin)
            } else {
                (Class::Directive, NOWHERE)
            };
            out.push(
                class,
                &format!(
                    "{}{}",
                    if in_function { "    " } else { "" },
                    text.join(" ")
                ),
                origin,
            );
            continue;
        };
        let op = instruction.class.opcode;
        match op {
            Op::Function => {
                in_function = true;
                out.push(Class::Blank, "", NOWHERE);
                let id = instruction.result_id.unwrap_or_default();
                out.begin_function(
                    &module
                        .names
                        .get(&id)
                        .cloned()
                        .unwrap_or_else(|| format!("%{id}")),
                );
            }
            Op::Line => origin = module.locate(instruction, &mut out).unwrap_or(NOWHERE),
            Op::NoLine => origin = NOWHERE,
            _ => {}
        }
        let class = module.classify(instruction, in_function);
        let indent = if in_function && class != Class::Label {
            "    "
        } else {
            ""
        };
        out.push(
            class,
            &format!("{indent}{}", module.print(instruction)),
            if class == Class::Instruction {
                origin
            } else {
                NOWHERE
            },
        );
        // An `OpLine` lasts to the end of its block.
        if grammar::reflect::is_block_terminator(op) {
            origin = NOWHERE;
        }
        if op == Op::FunctionEnd {
            in_function = false;
            out.end_function();
        }
    }
    Ok(out.finish())
}

#[derive(Default)]
struct Module<'w> {
    header: &'w [Word],
    /// The words that declare each integer and float type.
    scalars: HashMap<Word, &'w [Word]>,
    types: HashMap<Word, Word>,
    names: HashMap<Word, String>,
    /// Of `OpString` and `OpExtInstImport`.
    strings: HashMap<Word, String>,
    /// What is printed after each `%`. Like `spirv-dis`, it uses names where they are unique.
    spellings: HashMap<Word, String>,
    taken: std::collections::HashSet<String>,
}

impl<'w> Module<'w> {
    fn parse(&mut self, raw: &'w [Word]) -> Option<Instruction> {
        // The width of a literal depends on a type: a constant's own, or that of a switch's selector.
        let mut words = self.header.to_vec();
        let first = raw.get(1).copied().unwrap_or_default();
        if raw[0] & 0xffff != Op::Switch as Word {
            words.extend(self.scalars.get(&first).copied().unwrap_or_default());
        } else {
            let selector_type = *self.types.get(&first)?;
            words.extend(*self.scalars.get(&selector_type)?);
            words.extend([3 << 16 | Op::Undef as Word, selector_type, first]);
        }
        words.extend(raw);
        let mut last = Last(None);
        rspirv::binary::parse_words(&words, &mut last).ok()?;
        let instruction = last.0?;
        self.record(&instruction, raw);
        Some(instruction)
    }

    fn record(&mut self, instruction: &Instruction, raw: &'w [Word]) {
        let id = instruction.result_id.unwrap_or_default();
        self.types
            .extend(instruction.result_type.map(|result_type| (id, result_type)));
        match (instruction.class.opcode, &instruction.operands[..]) {
            (op @ (Op::TypeInt | Op::TypeFloat), [Operand::LiteralBit32(width), ..]) => {
                self.scalars.insert(id, raw);
                let letter = if op == Op::TypeFloat {
                    'f'
                } else if raw.get(3) == Some(&0) {
                    'u'
                } else {
                    'i'
                };
                self.spell(id, &format!("{letter}{width}"));
            }
            (Op::TypeVoid, _) => self.spell(id, "void"),
            (Op::TypeBool, _) => self.spell(id, "bool"),
            (Op::String | Op::ExtInstImport, [Operand::LiteralString(text)]) => {
                drop(self.strings.insert(id, text.clone()))
            }
            (Op::Name, [Operand::IdRef(id), Operand::LiteralString(name)])
            | (Op::EntryPoint, [_, Operand::IdRef(id), Operand::LiteralString(name), ..]) => {
                self.names.entry(*id).or_insert_with(|| name.clone());
                self.spell(*id, name);
            }
            _ => {}
        }
    }

    fn spell(&mut self, id: Word, name: &str) {
        let name = name.replace(|letter: char| !letter.is_ascii_alphanumeric(), "_");
        if name.starts_with(|first: char| !first.is_ascii_digit())
            && name.len() <= 128
            && !self.spellings.contains_key(&id)
            && self.taken.insert(name.clone())
        {
            self.spellings.insert(id, name);
        }
    }

    fn locate(&self, line: &Instruction, out: &mut Builder) -> Option<Origin> {
        let [Operand::IdRef(file), Operand::LiteralBit32(line), ..] = line.operands[..] else {
            return None;
        };
        let frame = (out.file("", self.strings.get(&file)?), line);
        Some(out.origin(&[frame]))
    }

    /// The name of the set that an `OpExtInst` takes its instruction from.
    fn set(&self, instruction: &Instruction) -> Option<&str> {
        let [Operand::IdRef(set), Operand::LiteralExtInstInteger(_), ..] = instruction.operands[..]
        else {
            return None;
        };
        self.strings.get(&set).map(String::as_str)
    }

    fn classify(&self, instruction: &Instruction, in_function: bool) -> Class {
        match instruction.class.opcode {
            Op::Function | Op::FunctionEnd | Op::Label => Class::Label,
            Op::Line
            | Op::NoLine
            | Op::String
            | Op::Name
            | Op::MemberName
            | Op::ModuleProcessed => Class::Debug,
            Op::Source | Op::SourceContinued | Op::SourceExtension => Class::Debug,
            _ if self
                .set(instruction)
                .is_some_and(|set| set.contains("DebugInfo") || set == "SPIRV.debug") =>
            {
                Class::Debug
            }
            // Instructions cannot be read without the values of their constants.
            Op::Constant => Class::Instruction,
            _ if in_function => Class::Instruction,
            _ => Class::Directive,
        }
    }

    fn print(&self, instruction: &Instruction) -> String {
        let id = |id: Word| {
            self.spellings
                .get(&id)
                .map_or_else(|| format!("%{id}"), |name| format!("%{name}"))
        };
        let mut words: Vec<_> = instruction
            .result_id
            .map(|result| format!("{} =", id(result)))
            .into_iter()
            .collect();
        words.push(format!("Op{}", instruction.class.opname));
        words.extend(instruction.result_type.map(id));
        let is_constant = matches!(instruction.class.opcode, Op::Constant | Op::SpecConstant);
        let scalar = instruction
            .result_type
            .and_then(|id| self.scalars.get(&id))
            .filter(|_| is_constant);
        words.extend(instruction.operands.iter().map(|operand| {
            match (operand, scalar) {
                (
                    Operand::IdRef(value)
                    | Operand::IdScope(value)
                    | Operand::IdMemorySemantics(value),
                    _,
                ) => id(*value),
                (Operand::LiteralBit32(bits), Some(scalar)) => constant(scalar, (*bits).into()),
                (Operand::LiteralBit64(bits), Some(scalar)) => constant(scalar, *bits),
                (Operand::LiteralExtInstInteger(number), _) => {
                    extended_name(self.set(instruction), *number)
                        .map_or_else(|| number.to_string(), str::to_owned)
                }
                _ => operand.disassemble(),
            }
        }));
        words.join(" ")
    }
}

/// `scalar` is the declaration of its type.
fn constant(scalar: &[Word], bits: u64) -> String {
    match (scalar[0] & 0xffff == Op::TypeFloat as Word, &scalar[2..]) {
        (true, [32]) => format!("{:?}", f32::from_bits(bits as u32)),
        (true, [64]) => format!("{:?}", f64::from_bits(bits)),
        (true, _) => format!("!{bits:#x}"),
        (false, [64, 1]) => (bits as i64).to_string(),
        (false, [_, 1]) => (bits as i32).to_string(),
        (false, _) => bits.to_string(),
    }
}

fn extended_name(set: Option<&str>, number: Word) -> Option<&'static str> {
    let table = match set? {
        "GLSL.std.450" => &grammar::GLSL_STD_450_INSTRUCTION_TABLE,
        "OpenCL.std" => &grammar::OPENCL_STD_100_INSTRUCTION_TABLE,
        "OpenCL.DebugInfo.100" => &grammar::OPENCL_DEBUGINFO_100_INSTRUCTION_TABLE,
        "NonSemantic.Shader.DebugInfo.100" => {
            &grammar::NONSEMANTIC_SHADER_DEBUGINFO_100_INSTRUCTION_TABLE
        }
        _ => return None,
    };
    Some(table.lookup_opcode(number)?.opname)
}

/// Keeps the last instruction that was parsed.
struct Last(Option<Instruction>);

impl Consumer for Last {
    fn initialize(&mut self) -> ParseAction {
        ParseAction::Continue
    }

    fn finalize(&mut self) -> ParseAction {
        ParseAction::Continue
    }

    fn consume_header(&mut self, _: ModuleHeader) -> ParseAction {
        ParseAction::Continue
    }

    fn consume_instruction(&mut self, instruction: Instruction) -> ParseAction {
        self.0 = Some(instruction);
        ParseAction::Continue
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wide_literals_and_unknown_instructions() {
        let op = |op: Op, length: Word| length << 16 | op as Word;
        let words: [&[Word]; 5] = [
            &[MAGIC_NUMBER, 0x10400, 0, 9, 0],
            &[op(Op::TypeInt, 4), 1, 64, 1],
            &[op(Op::Constant, 5), 1, 2, !1, !0],
            &[2 << 16 | 0xfff0, 7],
            &[op(Op::Switch, 6), 2, 3, 5, 1, 4],
        ];
        let bytes: Vec<_> = words
            .concat()
            .into_iter()
            .flat_map(Word::to_be_bytes)
            .collect();
        let extent = Extent {
            only: None,
            max_lines: 100,
        };
        let listing = list(&bytes, &extent).unwrap();
        let expected = "; SPIR-V 1.4\n%i64 = OpTypeInt 64 1\n%2 = OpConstant %i64 -2\n!0x0002fff0 !0x00000007\nOpSwitch %2 %3 4294967301 %4\n";
        assert_eq!((listing.text.as_str(), listing.notes.len()), (expected, 1));
        let error = list(&bytes[..bytes.len() - 4], &extent).err().unwrap();
        assert_eq!(
            error.to_string(),
            "the instruction at offset 0x40 has an impossible length"
        );
    }
}
