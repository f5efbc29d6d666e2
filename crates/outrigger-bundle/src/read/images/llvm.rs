//! The module level of LLVM bitcode: its target, its kernels, and containers among its constants. Bodies are skipped.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use super::{Contents, cpu};
use crate::bytes::{Fields, text};
use crate::error::{Error, Result};
use crate::names::Names;
use crate::read::Kernel;
use crate::read::bitstream::{self, Bits, Record};
use crate::read::format::Format;

pub(in crate::read) const MAGIC: &[u8] = b"BC\xc0\xde";
pub(in crate::read) const WRAPPER_MAGIC: &[u8] = b"\xde\xc0\x17\x0b";

const MODULE: u64 = 8;
const ATTRIBUTE_GROUPS: u64 = 10;
const CONSTANTS: u64 = 11;
const VALUE_NAMES: u64 = 14;
const METADATA: u64 = 15;
const STRING_TABLE: u64 = 23;

/// `ptx_kernel`, `spir_kernel` and `amdgpu_kernel`.
const KERNEL_CONVENTIONS: [u64; 3] = [71, 76, 91];
/// `internal` and `private`.
const LOCAL_LINKAGES: [u64; 2] = [3, 9];

#[derive(Default)]
pub(in crate::read) struct Module {
    pub triple: Option<String>,
    pub cpu: Option<String>,
    pub kernels: Vec<Kernel>,
    /// The constants that are containers, each with the offset at which it is spelled out.
    pub containers: Vec<(usize, Vec<u8>)>,
}

impl Module {
    pub fn parse(data: &[u8]) -> Result<Self> {
        let wrapper = Fields::new(data, 0, "the bitcode");
        let range = match data.starts_with(WRAPPER_MAGIC) {
            true => wrapper.range(wrapper.u32(8)?.into(), wrapper.u32(12)?.into())?,
            false => 0..data.len(),
        };
        let mut tables = Tables::default();
        let blocks = [
            MODULE,
            ATTRIBUTE_GROUPS,
            CONSTANTS,
            VALUE_NAMES,
            METADATA,
            STRING_TABLE,
        ];
        bitstream::records(&data[range.clone()], &blocks, &mut |record| {
            tables.add(&record)
        })
        .map_err(|error| error.shifted(range.start))?;
        tables.finish(data)
    }

    /// The triple's first field.
    pub fn machine(&self) -> Option<&str> {
        self.triple.as_deref()?.split('-').next()
    }

    pub fn is_for_device(&self) -> bool {
        let devices = ["nvptx", "amdgcn", "r600", "spir", "dxil", "air64"];
        self.machine()
            .is_some_and(|machine| devices.iter().any(|device| machine.starts_with(device)))
    }

    pub fn contents(self, format: Format) -> Contents {
        Contents {
            triple: self.triple,
            ..Contents::new(super::kind(format), self.cpu, self.kernels)
        }
    }
}

/// Whether a constant that starts with `bytes` holds device code.
pub(super) fn is_container(bytes: &[u8]) -> bool {
    // A program that reads containers also has their magics as strings, but those are short or go on as text.
    let format = Format::by_magic(bytes);
    matches!(
        format,
        Some(Format::Fatbin | Format::Bundle | Format::CompressedBundle | Format::Offload)
    ) && bytes.get(..32).is_some_and(|head| head[..31].contains(&0))
}

/// What the records say, by the numbers with which they refer to one another.
#[derive(Default)]
struct Tables<'a> {
    module: Module,
    version: Option<u64>,
    /// All global values, which are the first values of a module.
    globals: Vec<Global>,
    /// Before version 2, names are in a table of their own.
    old_names: HashMap<u64, Vec<u8>>,
    strings: Option<&'a [u8]>,
    metadata: Vec<Metadata>,
    next_name: Vec<u8>,
    named_metadata: HashMap<Vec<u8>, Vec<u64>>,
}

#[derive(Default)]
struct Global {
    name: Range<usize>,
    is_kernel: bool,
    is_exported_function: bool,
}

enum Metadata {
    String(Vec<u8>),
    Value(u64),
    /// The indices of its operands, plus 1.
    Node(Vec<u64>),
    Other,
}

impl<'a> Tables<'a> {
    fn add(&mut self, record: &Record<'_, 'a>) -> Result<()> {
        let operands = record.operands;
        match (record.block, record.code, operands) {
            (MODULE, 1, &[version, ..]) => self.version = Some(version),
            (MODULE, 2, _) => self.module.triple = Some(text(&bytes(operands))),
            // Variables, functions, aliases of both generations, and indirect functions.
            (MODULE, 7 | 8 | 9 | 14 | 15, _) => self.add_global(record.code, operands),
            (ATTRIBUTE_GROUPS, 3, _) if self.module.cpu.is_none() => {
                self.module.cpu = target_cpu(operands)
            }
            // Strings, without and with a NUL that the record leaves out.
            (CONSTANTS, 8 | 9, _) if is_container(&bytes(&operands[..operands.len().min(32)])) => {
                let mut container = bytes(operands);
                container.extend((record.code == 9).then_some(0));
                self.module.containers.push((record.offset, container));
            }
            (VALUE_NAMES, 1, &[value, ref name @ ..])
            | (VALUE_NAMES, 3, &[value, _, ref name @ ..]) => {
                self.old_names.insert(value, bytes(name));
            }
            (METADATA, ..) => self.add_metadata(record)?,
            (STRING_TABLE, 1, _) => self.strings = self.strings.or(Some(record.blob)),
            _ => {}
        }
        Ok(())
    }

    fn add_global(&mut self, code: u64, mut operands: &[u64]) {
        let mut global = Global::default();
        if let (Some(2..), &[offset, len, ref rest @ ..]) = (self.version, operands) {
            global.name = offset as usize..offset.saturating_add(len) as usize;
            operands = rest;
        }
        // A function's type, convention, whether it is only declared, and linkage.
        if let (8, &[_, convention, 0, linkage, ..]) = (code, operands) {
            global.is_kernel = KERNEL_CONVENTIONS.contains(&convention);
            global.is_exported_function = !LOCAL_LINKAGES.contains(&linkage);
        }
        self.globals.push(global);
    }

    fn add_metadata(&mut self, record: &Record) -> Result<()> {
        let operands = record.operands;
        match (record.code, operands) {
            (1, _) => self.metadata.push(Metadata::String(bytes(operands))),
            (2, &[_, value]) => self.metadata.push(Metadata::Value(value)),
            (3 | 5, _) => self.metadata.push(Metadata::Node(operands.to_vec())),
            (4, _) => self.next_name = bytes(operands),
            (10, _) => drop(
                self.named_metadata
                    .insert(std::mem::take(&mut self.next_name), operands.to_vec()),
            ),
            // All strings at once: their lengths as a bitstream, then their characters.
            (35, &[count, characters]) => {
                let damaged = || {
                    Error::new(
                        record.offset,
                        "the bitcode is damaged: its metadata strings do not fit their record",
                    )
                };
                let (lengths, mut characters) = record
                    .blob
                    .split_at_checked(characters as usize)
                    .ok_or_else(damaged)?;
                let mut lengths = Bits::new(lengths);
                for _ in 0..count {
                    let len = lengths.variable(6).map_err(|_| damaged())?;
                    let string;
                    (string, characters) = characters
                        .split_at_checked(len as usize)
                        .ok_or_else(damaged)?;
                    self.metadata.push(Metadata::String(string.to_vec()));
                }
            }
            // Kinds, attachments and indices take no number.
            (6 | 36 | 38 | 39, _) => {}
            _ => self.metadata.push(Metadata::Other),
        }
        Ok(())
    }

    /// The functions that metadata marks as kernels, as NVPTX did before LLVM 20, and as DXIL does.
    fn annotated(&self) -> HashSet<u64> {
        let operand = |index: &u64| self.metadata.get(index.checked_sub(1)? as usize);
        let is_marker =
            |index: &u64| matches!(operand(index), Some(Metadata::String(key)) if key == b"kernel");
        let mut functions = HashSet::new();
        for (list, needs_marker) in [(&b"nvvm.annotations"[..], true), (b"dx.entryPoints", false)] {
            for &node in self.named_metadata.get(list).into_iter().flatten() {
                if let Some(Metadata::Node(operands)) = self.metadata.get(node as usize)
                    && let Some(&Metadata::Value(function)) = operands.first().and_then(operand)
                    && (!needs_marker || operands.iter().take(64).any(is_marker))
                {
                    functions.insert(function);
                }
            }
        }
        functions
    }

    fn finish(mut self, data: &[u8]) -> Result<Module> {
        let missing = |what| {
            Error::new(
                data.len(),
                format_args!("the bitcode is cut short or corrupt: its {what} is missing"),
            )
        };
        let version = self.version.ok_or_else(|| missing("module"))?;
        let annotated = self.annotated();
        let on_cpu = !self.module.is_for_device();
        let names = Names::within(data);
        for (index, global) in (0..).zip(&self.globals) {
            let name = match version {
                2.. => self
                    .strings
                    .and_then(|strings| strings.get(global.name.clone()))
                    .ok_or_else(|| missing("string table"))?,
                _ => self.old_names.get(&index).map_or(&[][..], Vec::as_slice),
            };
            let is_region = on_cpu
                && global.is_exported_function
                && name.starts_with(cpu::OPENMP_ENTRY.as_bytes());
            if global.is_kernel || is_region || annotated.contains(&index) {
                self.module.kernels.push(Kernel::named(names.count(name)?));
            }
        }
        Ok(self.module)
    }
}

fn bytes(operands: &[u64]) -> Vec<u8> {
    operands.iter().map(|&operand| operand as u8).collect()
}

fn target_cpu(attributes: &[u64]) -> Option<String> {
    // 4 introduces an attribute whose key and value are strings.
    const KEY: &[u8] = b"\x04target-cpu\0";
    let attributes = bytes(attributes);
    let value = &attributes[memchr::memmem::find(&attributes, KEY)? + KEY.len()..];
    Some(text(&value[..memchr::memchr(0, value)?])).filter(|cpu| !cpu.is_empty())
}
