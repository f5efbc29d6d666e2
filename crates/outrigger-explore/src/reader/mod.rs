//! The kinds of code that need no outside tool.

mod decode;
mod dwarf;
mod line_table;
mod native;
mod spirv;
pub mod worker;

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use crate::code::Code;
use crate::listing::{Extent, Listing, assembly, llvm_ir, structured};

/// The kind of a listing that says no more of itself.
pub const TEXT: &str = "text";

#[derive(Clone, Copy, Serialize, Deserialize)]
enum Reader {
    Assembly,
    LlvmText,
    Bitcode,
    Spirv,
    Structured,
    Native,
}

fn reader(kind: &str) -> Option<Reader> {
    Some(match kind {
        TEXT | "ptx" | "asm" | "host-asm" | "amdgcn-asm" | "opencl-c" | "wgsl" | "glsl"
        | "hlsl" | "msl" => Reader::Assembly,
        "llvm-ir-text" => Reader::LlvmText,
        "llvm-bitcode" => Reader::Bitcode,
        "outrigger-ir" => Reader::Structured,
        "spirv" => Reader::Spirv,
        "hsaco" | "intel-opencl-cpu" | "archive" => Reader::Native,
        _ if ["elf", "coff", "pe", "macho"]
            .contains(&kind.strip_prefix("host-").unwrap_or(kind)) =>
        {
            Reader::Native
        }
        _ => return None,
    })
}

pub fn reads(kind: &str) -> bool {
    reader(kind).is_some()
}

pub fn read(code: &Code, extent: &Extent) -> Result<Listing> {
    let kind = &code.kind;
    let reader = reader(kind).with_context(|| format!("nothing here reads {kind}"))?;
    worker::list(reader, code, extent)
}

fn read_here(reader: Reader, bytes: &[u8], extent: &Extent) -> Result<Listing> {
    match reader {
        Reader::Assembly => Ok(assembly::annotate(&String::from_utf8_lossy(bytes), extent)),
        Reader::LlvmText => Ok(llvm_ir::annotate(&String::from_utf8_lossy(bytes), extent)),
        Reader::Bitcode => {
            load_llvm().context("bitcode is printed by the Rust toolchain's LLVM, or else by the device compiler llvm-dis")?;
            let context = outrigger_llvm::Context::new();
            let module = context.read_bitcode(bytes).context(
                "the bitcode is corrupt, or from a newer LLVM whose llvm-dis could read it",
            )?;
            Ok(llvm_ir::annotate(&module.to_string(), extent))
        }
        Reader::Structured => Ok(structured::annotate(
            &String::from_utf8_lossy(bytes),
            extent,
        )),
        Reader::Spirv => spirv::list(bytes, extent),
        Reader::Native => native::list(bytes, extent),
    }
}

fn load_llvm() -> Result<()> {
    static LOADED: std::sync::OnceLock<()> = std::sync::OnceLock::new();
    if LOADED.get().is_some() {
        return Ok(());
    }
    let mut sysroot = String::new();
    if std::env::var_os("OUTRIGGER_LLVM").is_none() {
        // A rust-toolchain.toml in or above the current folder could name any program as rustc.
        let answer = Command::new("rustc")
            .args(["--print", "sysroot"])
            .current_dir("/")
            .output();
        let answer = answer.context(
            "cannot run rustc to find it; install Rust, or set OUTRIGGER_LLVM to a libLLVM",
        )?;
        ensure!(
            answer.status.success(),
            "rustc failed: {}",
            String::from_utf8_lossy(&answer.stderr).trim()
        );
        sysroot = String::from_utf8_lossy(&answer.stdout).trim().to_owned();
    }
    outrigger_llvm::load(&outrigger_llvm::toolchain_library(Path::new(&sysroot))?)?;
    LOADED.get_or_init(|| ());
    Ok(())
}
