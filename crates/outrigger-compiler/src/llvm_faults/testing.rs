//! What this crate's tests share.

use std::sync::Once;

/// Opens the toolchain's LLVM, with the options that every compilation has.
pub fn load_llvm() {
    static LOADED: Once = Once::new();
    LOADED.call_once(|| {
        let library = outrigger_llvm::toolchain_library(&outrigger_testkit::sysroot()).unwrap();
        outrigger_llvm::load(&library).unwrap();
        crate::llvm_faults::switch_off();
    });
}
