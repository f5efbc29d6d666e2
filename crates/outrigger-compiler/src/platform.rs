//! The machines that a program can be for, and how their object files differ.

use outrigger_bundle::offload;

/// What a program runs on. It need not be what the compiler runs on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Platform {
    /// Its kind of processor.
    pub processor: Processor,
    /// Its operating system and ABI.
    pub system: System,
}

/// Each has 64-bit pointers and little-endian numbers, as every device does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Processor {
    #[default]
    X86_64,
    Aarch64,
}

/// An operating system, with the object format and the linker that rustc uses for it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum System {
    /// ELF.
    #[default]
    Linux,
    /// Mach-O.
    MacOs,
    /// COFF, with Microsoft's exceptions and debug info.
    Msvc,
    /// COFF, with GNU's.
    MinGw,
}

impl Platform {
    /// That of one of rustc's targets, if device code can be built for it.
    pub fn of(target: &str) -> Option<Self> {
        let system = match target.splitn(3, '-').nth(2)? {
            "linux-gnu" | "linux-musl" => System::Linux,
            "darwin" => System::MacOs,
            "windows-msvc" => System::Msvc,
            "windows-gnu" => System::MinGw,
            _ => return None,
        };
        let processor = Processor::of(target)?;
        Some(Platform { processor, system })
    }

    /// The triple under which loops are optimised, if it is not the program's own. LLVM would otherwise add calls of
    /// what only one system's C library has, such as Apple's `memset_pattern16`.
    pub(crate) fn portable_triple(self) -> Option<&'static str> {
        (self.system != System::Linux).then_some(match self.processor {
            Processor::X86_64 => "x86_64-unknown-linux-gnu",
            Processor::Aarch64 => "aarch64-unknown-linux-gnu",
        })
    }
}

impl Processor {
    /// That of a triple, as rustc or LLVM spells it.
    pub(crate) fn of(triple: &str) -> Option<Self> {
        match triple.split('-').next()? {
            "x86_64" => Some(Processor::X86_64),
            "aarch64" | "arm64" => Some(Processor::Aarch64),
            _ => None,
        }
    }
}

impl System {
    /// Where an object with machine code also has its bitcode.
    pub(crate) fn bitcode_section(self) -> &'static str {
        match self {
            System::MacOs => "__bitcode",
            _ => ".llvmbc",
        }
    }

    /// What an object's symbols have before the names in its bitcode.
    pub(crate) fn symbol_prefix(self) -> &'static [u8] {
        match self {
            System::MacOs => b"_",
            _ => b"",
        }
    }

    /// The section of the fat binary. Mach-O puts each in a segment.
    pub(crate) fn offload_section(self) -> String {
        match self {
            System::MacOs => format!("__TEXT,{}", offload::SECTION),
            _ => offload::SECTION.into(),
        }
    }

    /// Whether it is Windows.
    pub fn is_windows(self) -> bool {
        matches!(self, System::Msvc | System::MinGw)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn targets_with_other_pointers_or_byte_orders_have_no_platform() {
        let system = |target| Platform::of(target).map(|platform| platform.system);
        assert_eq!(system("x86_64-alpine-linux-musl"), Some(System::Linux));
        assert_eq!(system("aarch64-apple-darwin"), Some(System::MacOs));
        assert_eq!(system("x86_64-pc-windows-gnu"), Some(System::MinGw));
        for target in [
            "x86_64-unknown-linux-gnux32",
            "aarch64-unknown-linux-gnu_ilp32",
            "aarch64_be-unknown-linux-gnu",
            "i686-pc-windows-msvc",
            "aarch64-apple-ios",
            "wasm32-wasip2",
        ] {
            assert_eq!(system(target), None, "{target}");
        }
    }
}
