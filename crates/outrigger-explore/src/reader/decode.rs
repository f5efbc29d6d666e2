//! One instruction at a time: x86 through iced, AMD GPUs and AArch64 through LLVM.

use anyhow::{Context, Result, bail};
use iced_x86::{Formatter, IntelFormatter, OpKind};
use object::{Architecture, Object, ObjectSection, ObjectSymbol};
use outrigger_bundle::{Binary, Search};
use outrigger_llvm::Disassembler;

pub struct Instruction {
    pub length: usize,
    /// Without the operand that `target` stands for, if it is a [`Target::Jump`].
    pub text: String,
    pub target: Option<Target>,
}

#[derive(Clone, Copy)]
pub enum Target {
    Jump(u64),
    Memory(u64),
}

pub enum Decoder {
    X86 {
        bits: u32,
        formatter: Box<IntelFormatter>,
    },
    Amd(Disassembler),
    Arm(Disassembler),
}

impl Decoder {
    pub fn of(file: &object::File, bytes: &[u8]) -> Result<Self> {
        let llvm = |triple, processor: &str, features| {
            super::load_llvm().context("this code is decoded by the Rust toolchain's LLVM, or else by the device compiler llvm-objdump")?;
            anyhow::Ok(Disassembler::new(triple, processor, features)?)
        };
        Ok(match file.architecture() {
            Architecture::X86_64 | Architecture::X86_64_X32 => Self::x86(64),
            Architecture::I386 => Self::x86(32),
            Architecture::Aarch64 => Self::Arm(llvm("aarch64", "", "+all")?),
            other => {
                let images = Binary::from_bytes(bytes.to_vec(), Search::Sections).images;
                let Some(arch) = images
                    .iter()
                    .find(|image| image.kind == "hsaco" && image.piece.is_whole_file())
                    .map(|image| &image.arch)
                else {
                    bail!(
                        "there is no built-in decoder for its processor ({other:?}); try the device compiler llvm-objdump"
                    );
                };
                let processor = arch
                    .as_deref()
                    .and_then(|arch| arch.split(':').next())
                    .context("it does not name its AMD processor")?;
                Self::Amd(llvm(
                    "amdgcn-amd-amdhsa",
                    processor,
                    if has_wide_waves(file) {
                        "+wavefrontsize64"
                    } else {
                        ""
                    },
                )?)
            }
        })
    }

    fn x86(bits: u32) -> Self {
        let mut formatter = Box::new(IntelFormatter::new());
        let options = formatter.options_mut();
        options.set_hex_prefix("0x");
        options.set_hex_suffix("");
        options.set_uppercase_hex(false);
        options.set_space_after_operand_separator(true);
        options.set_first_operand_char_index(MNEMONIC_WIDTH as u32 + 1);
        options.set_rip_relative_addresses(true);
        Self::X86 { bits, formatter }
    }

    /// The instruction that starts `code`, which is not empty. Bytes that are none are shown as data.
    pub fn decode(&mut self, code: &[u8], address: u64) -> Instruction {
        let (decoded, unit) = match self {
            Self::X86 { bits, formatter } => (decode_x86(*bits, formatter, code, address), 1),
            Self::Amd(llvm) => (decode_with_llvm(llvm, code, address, amd_jump), 4),
            Self::Arm(llvm) => (decode_with_llvm(llvm, code, address, arm_jump), 4),
        };
        decoded
            .filter(|decoded| decoded.length <= code.len())
            .unwrap_or_else(|| {
                let bytes: Vec<_> = code
                    .iter()
                    .take(unit)
                    .map(|byte| format!("{byte:#04x}"))
                    .collect();
                Instruction {
                    length: bytes.len(),
                    text: format!(".byte {}", bytes.join(", ")),
                    target: None,
                }
            })
    }
}

const MNEMONIC_WIDTH: usize = 7;

fn decode_x86(
    bits: u32,
    formatter: &mut IntelFormatter,
    code: &[u8],
    address: u64,
) -> Option<Instruction> {
    let decoded =
        iced_x86::Decoder::with_ip(bits, code, address, iced_x86::DecoderOptions::NONE).decode();
    if decoded.is_invalid() {
        return None;
    }
    let mut text = String::new();
    let target = if matches!(
        decoded.op0_kind(),
        OpKind::NearBranch16 | OpKind::NearBranch32 | OpKind::NearBranch64
    ) {
        formatter.format_mnemonic(&decoded, &mut text);
        text = format!("{:MNEMONIC_WIDTH$} ", text.trim_end_matches(" short"));
        Some(Target::Jump(decoded.near_branch_target()))
    } else {
        formatter.format(&decoded, &mut text);
        decoded
            .is_ip_rel_memory_operand()
            .then(|| Target::Memory(decoded.ip_rel_memory_address()))
    };
    Some(Instruction {
        length: decoded.len(),
        text,
        target,
    })
}

/// `jump` gives the distance in bytes that a mnemonic and its last operand stand for, if they are a relative jump.
fn decode_with_llvm(
    llvm: &mut Disassembler,
    code: &[u8],
    address: u64,
    jump: fn(&str, &str) -> Option<i64>,
) -> Option<Instruction> {
    let (length, text) = llvm.decode(code, address)?;
    let mut text = text.trim().replace('\t', " ");
    let mut target = None;
    if let (Some((mnemonic, _)), Some((_, last))) = (text.split_once(' '), text.rsplit_once(' '))
        && let Some(distance) = jump(mnemonic, last)
    {
        target = Some(Target::Jump(address.wrapping_add_signed(distance)));
        text.truncate(text.len() - last.len());
    }
    Some(Instruction {
        length,
        text,
        target,
    })
}

/// A 16-bit count of words from the next instruction, which LLVM prints without its sign.
fn amd_jump(mnemonic: &str, operand: &str) -> Option<i64> {
    let words = operand
        .parse::<i32>()
        .ok()
        .filter(|_| mnemonic == "s_branch" || mnemonic.starts_with("s_cbranch_"))?;
    Some(4 + 4 * i64::from(words as i16))
}

fn arm_jump(mnemonic: &str, operand: &str) -> Option<i64> {
    let is_jump =
        mnemonic.starts_with("b.") || ["b", "bl", "cbz", "cbnz", "tbz", "tbnz"].contains(&mnemonic);
    operand.strip_prefix('#').filter(|_| is_jump)?.parse().ok()
}

/// Whether the kernel descriptors ask for 64 lanes, which changes the names of mask registers from gfx10 on.
fn has_wide_waves(file: &object::File) -> bool {
    const PROPERTIES: u64 = 56;
    const WAVE_32: u16 = 1 << 10;
    let properties = |symbol: object::Symbol| {
        let section = file.section_by_index(symbol.section_index()?).ok()?;
        let bytes = section
            .data_range(symbol.address().checked_add(PROPERTIES)?, 2)
            .ok()??;
        Some(u16::from_le_bytes(bytes.try_into().ok()?))
    };
    let mut descriptors = file
        .symbols()
        .chain(file.dynamic_symbols())
        .filter(|symbol| symbol.name().is_ok_and(|name| name.ends_with(".kd")));
    descriptors
        .find_map(properties)
        .is_some_and(|properties| properties & WAVE_32 == 0)
}
