//! The instruction sets that kernels are compiled for, and what the vectoriser needs to know of each.

use crate::platform::Processor;

/// One instruction set.
pub struct Isa {
    /// Its name in the manifest.
    pub arch: &'static str,
    /// The end of its symbols.
    pub suffix: &'static str,
    /// LLVM's name for it.
    pub processor: &'static str,
    pub features: &'static str,
    pub register_bits: u32,
    pub registers: u32,
    /// What inline assembly calls its vector registers.
    pub register_class: &'static str,
    /// The narrowest lane that it can load and store under a mask.
    pub masked_bits: Option<u32>,
    pub has_gather: bool,
    pub has_scatter: bool,
    /// Whether masks have registers of their own. Otherwise they are vectors.
    pub has_mask_registers: bool,
    /// Whether it converts between 16-bit and 32-bit floats.
    pub converts_halves: bool,
    /// The intrinsic that waits for stores that bypass the cache, if such stores are worth making.
    pub stream_fence: Option<&'static str>,
    /// The intrinsic without which a kernel gains nothing over the instruction set before.
    pub only_for: Option<&'static str>,
}

const SSE2: Isa = Isa {
    arch: "x86-64",
    suffix: "sse2",
    processor: "x86-64",
    features: "",
    register_bits: 128,
    registers: 16,
    register_class: "x",
    masked_bits: None,
    has_gather: false,
    has_scatter: false,
    has_mask_registers: false,
    converts_halves: false,
    stream_fence: Some("llvm.x86.sse.sfence"),
    only_for: None,
};

const AVX2: Isa = Isa {
    arch: "x86-64-v3",
    suffix: "avx2",
    processor: "x86-64-v3",
    features: "+fast-gather",
    register_bits: 256,
    masked_bits: Some(32),
    has_gather: true,
    converts_halves: true,
    ..SSE2
};

const AVX512: Isa = Isa {
    arch: "x86-64-v4",
    suffix: "avx512",
    processor: "x86-64-v4",
    features: "",
    register_bits: 512,
    registers: 32,
    register_class: "v",
    masked_bits: Some(8),
    has_scatter: true,
    has_mask_registers: true,
    ..AVX2
};

/// Ice Lake, Zen 4 and later count the bits of whole vectors.
const AVX512_POPCNT: Isa = Isa {
    arch: "x86-64-v4+popcnt",
    suffix: "avx512popcnt",
    features: "+avx512vpopcntdq,+avx512bitalg",
    only_for: Some("llvm.ctpop."),
    ..AVX512
};

/// Arm's cores notice a stream of stores by themselves.
const NEON: Isa = Isa {
    arch: "aarch64",
    suffix: "neon",
    processor: "generic",
    features: "+neon",
    registers: 32,
    register_class: "w",
    converts_halves: true,
    stream_fence: None,
    ..SSE2
};

/// The instruction sets of a kind of processor, from the one that all have to the newest.
pub fn of(processor: Processor) -> &'static [Isa] {
    match processor {
        Processor::X86_64 => &[SSE2, AVX2, AVX512, AVX512_POPCNT],
        Processor::Aarch64 => &[NEON],
    }
}

impl Isa {
    /// Whether it has the registers to keep what the rows of a stencil share.
    pub fn can_keep_taps(&self) -> bool {
        self.registers >= 32
    }

    /// Whether it can load and store neighbouring lanes of that many bits under a mask.
    pub fn can_mask(&self, bits: u32) -> bool {
        self.masked_bits
            .is_some_and(|least| (least..=64).contains(&bits))
    }
}
