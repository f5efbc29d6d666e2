//! What a compilation is asked for.

use std::path::PathBuf;

use outrigger_abi::manifest::Target;

use crate::platform::Platform;

/// What to build, and where.
#[derive(Default)]
pub struct Options {
    /// What the program runs on.
    pub platform: Platform,
    /// The kinds of device code.
    pub targets: Vec<Target>,
    /// The processors that [`Target::Hip`] has code for.
    pub amd_chips: Vec<String>,
    /// Those of the [`cpu_levels`](crate::cpu_levels) that [`Target::Cpu`] has code for, if not all.
    pub cpu_levels: Option<Vec<String>>,
    /// Whether no loop may move from a GPU to `cpu`.
    pub is_strict: bool,
    /// The toolchain's lld, which makes AMD's code objects.
    pub lld: PathBuf,
    /// Whether that lld cannot read the bitcode that the loaded LLVM writes.
    pub lld_is_older: bool,
    /// A folder for compiled kernels.
    pub cache: PathBuf,
    /// Tells one build of this compiler from another, so that they share no cache entries.
    pub compiler_identity: String,
    /// A folder for the IR after each pass.
    pub dump: Option<PathBuf>,
    /// Whether to compile the exported functions too.
    pub exports: bool,
    /// The root of the user's own sources. Places inside it are shown relative to it.
    pub workspace: PathBuf,
}
