//! Options for the LLVM in rustc and in lld. Kernels start from what rustc's has made, and `host` runs what both have.

/// LLVM 22 keeps a loop's stores in registers, and writes them back afterwards also on paths that had none. It then
/// trusts scopes of aliasing that held only on the others, and so miscompiles a `reverse` inside a loop. Kernels have
/// no such scopes, so the compiler can still do this for them.
pub const ALWAYS: &str = "-disable-licm-promotion";

/// For rustc with `panic = "abort"`. These passes would drop or move stores that only a panic's aftermath can see, and
/// a kernel survives its panic. lld still runs them on the host's code. Unless it is told not to, LLVM 23 then
/// prints a line for each pass.
pub const WITHOUT_UNWINDING: &str =
    "-opt-disable=dse,memcpyopt,mldst-motion -opt-bisect-verbose=false";
