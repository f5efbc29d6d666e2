//! Lists the machine code of ELF, COFF, PE and Mach-O files and their archives, function by function.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use anyhow::{Context, Result};
use object::LittleEndian;
use object::elf::FileHeader64;
use object::read::archive::ArchiveFile;
use object::read::elf::{FileHeader, SectionHeader};
use object::{
    Object, ObjectKind, ObjectSection, ObjectSymbol, ObjectSymbolTable, RelocationTarget,
    SectionKind, SymbolKind,
};

use super::decode::{Decoder, Instruction, Target};
use super::dwarf;
use crate::listing::{Builder, Class, Extent, Listing, NOWHERE, Syntax};

/// Code without symbols is decoded in runs of this many instructions, to bound memory.
const RUN: usize = 1 << 18;

pub fn list(bytes: &[u8], extent: &Extent) -> Result<Listing> {
    let mut out = Builder::new(Syntax::Assembly, extent);
    match ArchiveFile::parse(bytes) {
        Ok(archive) => {
            for member in archive.members() {
                let member = member.context("the archive is corrupt")?;
                let name = String::from_utf8_lossy(member.name());
                out.push(Class::Comment, &format!("; {name}"), NOWHERE);
                if let Err(error) = member
                    .data(bytes)
                    .map_err(Into::into)
                    .and_then(|data| list_file(data, &mut out))
                {
                    out.note(format!("{name} is left out: {error:#}"));
                }
            }
        }
        Err(_) => list_file(bytes, &mut out)?,
    }
    Ok(out.finish())
}

/// The ordinary object inside opencl-aot's output, whose own header has a version that `object` refuses.
fn wrapped_object(bytes: &[u8]) -> Option<&[u8]> {
    let (header, _) = object::pod::from_bytes::<FileHeader64<LittleEndian>>(bytes).ok()?;
    let (_, section) = header
        .sections(LittleEndian, bytes)
        .ok()?
        .section_by_name(LittleEndian, b".ocl.obj")?;
    section.data(LittleEndian, bytes).ok()
}

fn list_file(bytes: &[u8], out: &mut Builder) -> Result<()> {
    let bytes = wrapped_object(bytes).unwrap_or(bytes);
    let file = object::File::parse(bytes).context("it is not an object file, or a corrupt one")?;
    out.learn_symbols(
        file.symbols()
            .chain(file.dynamic_symbols())
            .filter_map(|symbol| symbol.name().ok()),
    );
    let mut no_lines =
        |error: anyhow::Error| out.note(format!("there are no source lines: {error:#}"));
    let debug = dwarf::Sections::of(&file).map_err(&mut no_lines).ok();
    let lines = debug
        .as_ref()
        .and_then(|debug| debug.lines().map_err(no_lines).ok());
    let mut printer = Printer {
        decoder: Decoder::of(&file, bytes)?,
        names: linked_names(&file),
        lines,
        out,
    };

    let mut functions = functions(&file);
    for section in file
        .sections()
        .filter(|section| section.kind() == SectionKind::Text)
    {
        let code = section
            .data()
            .context("a code section lies outside the file")?;
        let start = section.address();
        let end = start
            .checked_add(code.len() as u64)
            .context("a code section has an impossible address")?;
        let mut functions = functions.remove(&section.index().0).unwrap_or_default();
        functions.retain(|address, _| (start..end).contains(address));
        if !code.is_empty() {
            functions
                .entry(start)
                .or_insert((section.name().unwrap_or("code").to_owned(), 0));
        }
        let place = CodeSection {
            bias: dwarf::bias(&file, section.index()),
            functions: &functions,
            relocations: relocations(&file, &section),
        };
        let limits = functions.keys().copied().skip(1).chain([end]);
        for ((&address, (symbol, size)), limit) in functions.iter().zip(limits) {
            // What lies between a function's stated end and the next symbol is padding, unless symbols were stripped.
            let own_end = if *size == 0 {
                limit
            } else {
                address.saturating_add(*size).min(limit)
            };
            let at = |address: u64| (address - start) as usize;
            printer.function(symbol, address, &code[at(address)..at(own_end)], &place);
            if limit - own_end > MAX_PADDING || (own_end < limit && file.symbol_table().is_none()) {
                let rest = &code[at(own_end)..at(limit)];
                if !is_padding(rest) {
                    printer.function(&format!("unnamed_{own_end:x}"), own_end, rest, &place);
                }
            }
        }
    }
    printer.out.end_function();
    Ok(())
}

/// Compilers align functions to at most this many bytes.
const MAX_PADDING: u64 = 256;

/// Whether it is one word over and over.
fn is_padding(code: &[u8]) -> bool {
    code.iter()
        .zip(code.iter().skip(4))
        .all(|(first, second)| first == second)
}

/// Each function's symbol and size, by its address.
type Functions = BTreeMap<u64, (String, u64)>;

/// By the index of their section.
fn functions(file: &object::File) -> HashMap<usize, Functions> {
    let mut sections = HashMap::<usize, Functions>::new();
    for symbol in file.symbols().chain(file.dynamic_symbols()) {
        let is_function = symbol.kind() == SymbolKind::Text
            || (symbol.kind() == SymbolKind::Unknown && symbol.is_global());
        // `ltmp0` marks the start of a Mach-O section.
        let name = symbol
            .name()
            .ok()
            .filter(|name| is_function && !name.is_empty() && !name.starts_with("ltmp"));
        if let (Some(section), Some(name)) = (symbol.section_index(), name) {
            sections
                .entry(section.0)
                .or_default()
                .entry(symbol.address())
                .or_insert((name.to_owned(), symbol.size()));
        }
    }
    for export in file
        .exports()
        .into_iter()
        .flatten()
        .filter(|_| file.format() == object::BinaryFormat::Pe)
    {
        // `list_file` keeps each only for the section that holds it.
        for section in file.sections() {
            let name = String::from_utf8_lossy(export.name()).into_owned();
            sections
                .entry(section.index().0)
                .or_default()
                .entry(export.address())
                .or_insert((name, 0));
        }
    }
    sections
}

/// The symbols of a linked file by address. A slot that the loader fills is named after what it will point to.
fn linked_names(file: &object::File) -> HashMap<u64, String> {
    if file.kind() == ObjectKind::Relocatable {
        return HashMap::new();
    }
    let defined = file
        .symbols()
        .chain(file.dynamic_symbols())
        .filter(|symbol| symbol.is_definition());
    let mut names: HashMap<_, _> = defined
        .filter_map(|symbol| {
            Some((
                symbol.address(),
                symbol
                    .name()
                    .ok()
                    .filter(|name| !name.is_empty())?
                    .to_owned(),
            ))
        })
        .collect();
    for (slot, relocation) in file.dynamic_relocations().into_iter().flatten() {
        let name = match relocation.target() {
            RelocationTarget::Symbol(index) => file
                .dynamic_symbol_table()
                .and_then(|table| Some(table.symbol_by_index(index).ok()?.name().ok()?.to_owned())),
            _ => names.get(&(relocation.addend() as u64)).cloned(),
        };
        if let Some(name) = name {
            names.entry(slot).or_insert(name);
        }
    }
    names
}

/// What the linker will refer to, by the address of the field that it fills.
fn relocations(file: &object::File, section: &object::Section) -> BTreeMap<u64, String> {
    let section_name = |index| Some(file.section_by_index(index).ok()?.name().ok()?.to_owned());
    let name = |target| match target {
        RelocationTarget::Symbol(index) => {
            let symbol = file.symbol_by_index(index).ok()?;
            symbol
                .name()
                .ok()
                .filter(|name| !name.is_empty())
                .map(str::to_owned)
                .or_else(|| section_name(symbol.section_index()?))
        }
        RelocationTarget::Section(index) => section_name(index),
        _ => None,
    };
    let relocations = section
        .relocations()
        .filter(|_| file.kind() == ObjectKind::Relocatable);
    relocations
        .filter_map(|(offset, relocation)| {
            Some((
                section.address().wrapping_add(offset),
                name(relocation.target())?,
            ))
        })
        .collect()
}

/// What is known of one code section.
struct CodeSection<'a> {
    bias: u64,
    functions: &'a Functions,
    relocations: BTreeMap<u64, String>,
}

impl CodeSection<'_> {
    fn relocation(&self, address: u64, instruction: &Instruction) -> Option<&String> {
        self.relocations
            .range(address..address + instruction.length as u64)
            .next()
            .map(|(_, name)| name)
    }
}

struct Printer<'a, 'e> {
    decoder: Decoder,
    names: HashMap<u64, String>,
    lines: Option<dwarf::Lines<'a>>,
    out: &'a mut Builder<'e>,
}

impl Printer<'_, '_> {
    fn function(&mut self, symbol: &str, mut address: u64, mut code: &[u8], place: &CodeSection) {
        if !self.out.begin_function(symbol) {
            return;
        }
        let name = self.out.readable(symbol);
        self.out.push(Class::Label, &format!("{name}:"), NOWHERE);
        if name != symbol {
            self.out
                .push(Class::Comment, &format!("    ; {symbol}"), NOWHERE);
        }
        while !code.is_empty() && !self.out.is_full() {
            let mut run = Vec::new();
            while !code.is_empty() && run.len() < RUN {
                let instruction = self.decoder.decode(code, address);
                let length = instruction.length;
                run.push((address, instruction));
                (address, code) = (address + length as u64, &code[length..]);
            }
            self.run(&run, place);
        }
        self.out.push(Class::Blank, "", NOWHERE);
    }

    fn run(&mut self, run: &[(u64, Instruction)], place: &CodeSection) {
        let jump = |(address, instruction): &(u64, Instruction)| match instruction.target {
            Some(Target::Jump(target)) if place.relocation(*address, instruction).is_none() => {
                Some(target)
            }
            _ => None,
        };
        let is_inside = |target: &u64| {
            !place.functions.contains_key(target)
                && run
                    .binary_search_by_key(target, |(address, _)| *address)
                    .is_ok()
        };
        let labels: BTreeSet<_> = run.iter().filter_map(jump).filter(is_inside).collect();

        for (address, instruction) in run {
            if labels.contains(address) {
                self.out
                    .push(Class::Label, &format!(".L{address:x}:"), NOWHERE);
            }
            let operand = match (instruction.target, place.relocation(*address, instruction)) {
                (Some(Target::Jump(_)), Some(name)) => self.out.readable(name),
                (_, Some(name)) => format!("  ; {}", self.out.readable(name)),
                (Some(Target::Jump(target)), None) if labels.contains(&target) => {
                    format!(".L{target:x}")
                }
                (Some(Target::Jump(target)), None) => {
                    let name = place
                        .functions
                        .get(&target)
                        .map(|(name, _)| name)
                        .or(self.names.get(&target));
                    name.map_or_else(|| format!("{target:#x}"), |name| self.out.readable(name))
                }
                (Some(Target::Memory(target)), None) => self
                    .names
                    .get(&target)
                    .map(|name| format!("  ; {}", self.out.readable(name)))
                    .unwrap_or_default(),
                (None, None) => String::new(),
            };
            let origin = self.lines.as_ref().map_or(Ok(NOWHERE), |lines| {
                lines.origin(address.wrapping_add(place.bias), self.out)
            });
            let origin = origin.unwrap_or_else(|error| {
                self.out
                    .note(format!("some source lines are missing: {error:#}"));
                NOWHERE
            });
            self.out.push(
                Class::Instruction,
                &format!("{address:6x}  {}{operand}", instruction.text),
                origin,
            );
        }
    }
}
