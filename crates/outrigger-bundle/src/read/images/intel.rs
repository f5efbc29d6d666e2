//! Intel's ELF files: zebin, ocloc's older patch-token programs, and opencl-aot's CPU programs.

use std::collections::HashMap;

use super::{Contents, cpu};
use crate::bytes::{Fields, text, unpadded_len};
use crate::elf::Elf;
use crate::error::Result;
use crate::read::Kernel;

const DEVICE_BINARY: u32 = 0xff00_0005;
const PRODUCT_NOTE: u32 = 1;
const FAMILY_NOTE: u32 = 2;
/// Holds a program's functions and variables, and cannot be launched.
const SYMBOL_HOLDER: &[u8] = b"Intel_Symbol_Table_Void_Program";

pub(super) fn read_opencl_elf(data: &[u8]) -> Result<Contents> {
    let elf = Elf::parse(data)?;
    if let Some(object) = elf.section(".ocl.obj") {
        return cpu::read("intel-opencl-cpu", object.data)
            .map_err(|error| error.shifted(object.offset));
    }
    match elf
        .sections
        .iter()
        .find(|section| section.kind == DEVICE_BINARY)
    {
        Some(program) => {
            read_patch_tokens(program.data).map_err(|error| error.shifted(program.offset))
        }
        None => Ok(Contents::opaque("intel-ir-wrapper-elf")),
    }
}

fn read_patch_tokens(data: &[u8]) -> Result<Contents> {
    let program = Fields::new(data, 0, "the GPU program's header");
    if program.bytes(0, 4)? != b"CTNI" {
        return Err(program.error("the GPU program is corrupt: it does not start with `CTNI`"));
    }
    let mut at = program.range(28, program.u32(24)?.into())?.end;
    let mut kernels = Vec::new();
    for _ in 0..program.u32(16)? {
        let kernel = Fields::new(data, at, "a kernel");
        let name = kernel.bytes(40, kernel.u32(12)?.into())?;
        // The name, the patch list and four heaps follow the header.
        let size: Result<u64> = (12..36)
            .step_by(4)
            .map(|field| kernel.u32(field).map(u64::from))
            .sum();
        at = kernel.range(40, size?)?.end;
        kernels.extend(
            Some(&name[..unpadded_len(name)])
                .filter(|&name| name != SYMBOL_HOLDER)
                .map(Kernel::named),
        );
    }
    Ok(Contents::new(
        "intel-gen-patchtokens",
        Some(family(program.u32(8)?)),
        kernels,
    ))
}

pub(super) fn read_zebin(data: &[u8]) -> Result<Contents> {
    let elf = Elf::parse(data)?;
    let note = |kind| {
        let mut notes = elf.section(".note.intelgt.compat")?.notes();
        let note = notes.find(|note| note.owner == b"IntelGT" && note.kind == kind)?;
        Fields::new(note.data, 0, "a note")
            .u32(0)
            .ok()
            .filter(|&value| value != 0)
    };
    let arch = note(PRODUCT_NOTE)
        .map(product)
        .or_else(|| note(FAMILY_NOTE).map(family));
    let described = elf
        .section(".ze_info")
        .map(|info| describe_kernels(&text(info.data)))
        .unwrap_or_default();
    let mut kernels = Vec::new();
    for section in elf
        .sections
        .iter()
        .filter(|section| section.name_starts_with(".text."))
    {
        let name = &elf.section_name(section)?[".text.".len()..];
        if name != SYMBOL_HOLDER {
            let kernel = Kernel::named(name);
            kernels.push(described.get(&kernel.name).cloned().unwrap_or(kernel));
        }
    }
    Ok(Contents::new("zebin", arch, kernels))
}

/// Picks two numbers for each kernel out of the YAML that the compiler prints, one key to a line.
fn describe_kernels(yaml: &str) -> HashMap<String, Kernel> {
    let list = yaml
        .lines()
        .skip_while(|line| line.trim_end() != "kernels:")
        .skip(1);
    let mut kernels: Vec<Kernel> = Vec::new();
    for (key, value) in list
        .take_while(|line| line.starts_with(' '))
        .filter_map(|line| line.split_once(':'))
    {
        let value = value.trim().trim_matches(['\'', '"']);
        match (key, key.trim_start(), kernels.last_mut()) {
            ("  - name", _, _) => kernels.push(Kernel {
                shared_bytes: Some(0),
                ..Kernel::named(value.as_bytes())
            }),
            (_, "grf_count", Some(kernel)) => kernel.registers = value.parse().ok(),
            (_, "slm_size", Some(kernel)) => kernel.shared_bytes = value.parse().ok(),
            _ => {}
        }
    }
    kernels
        .into_iter()
        .map(|kernel| (kernel.name.clone(), kernel))
        .collect()
}

/// A generation of GPU cores, by ocloc's name for its first product.
fn family(number: u32) -> String {
    let name = match number {
        11 => "bdw",
        12 => "skl",
        15 | 16 => "icllp",
        17 | 18 => "tgllp",
        0xc05 => "xe-hp",
        0xc07 => "xe-hpg",
        0xc08 => "xe-hpc",
        _ => return format!("intel-family-{number}"),
    };
    name.to_owned()
}

fn product(number: u32) -> String {
    let name = match number {
        16 => "bdw",
        18 => "skl",
        19 => "kbl",
        20 => "cfl",
        22 => "bxt",
        23 => "glk",
        26 => "icllp",
        27 => "lkf",
        28 => "ehl",
        29 => "tgllp",
        30 => "rkl",
        31 => "adl-s",
        32 => "adl-p",
        33 => "adl-n",
        1210 => "dg1",
        1270 => "dg2",
        1271 => "pvc",
        1272 => "mtl",
        1273 => "arl",
        1274 => "bmg",
        1275 => "lnl",
        1300 => "ptl",
        _ => return format!("intel-product-{number}"),
    };
    name.to_owned()
}
