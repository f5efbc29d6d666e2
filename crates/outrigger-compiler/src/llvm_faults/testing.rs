//! What this crate's tests share.

use std::path::Path;
use std::process::Command;
use std::sync::Once;

/// Opens the toolchain's LLVM, with the options that every compilation has.
pub fn load_llvm() {
    static LOADED: Once = Once::new();
    LOADED.call_once(|| {
        let mut rustc = Command::new("rustc");
        let printed = rustc.args(["--print", "sysroot"]).output().unwrap();
        let sysroot = String::from_utf8(printed.stdout).unwrap();
        let library = outrigger_llvm::toolchain_library(Path::new(sysroot.trim())).unwrap();
        outrigger_llvm::load(&library).unwrap();
        crate::llvm_faults::switch_off();
    });
}
