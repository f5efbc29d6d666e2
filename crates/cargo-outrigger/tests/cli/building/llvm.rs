//! Versions of LLVM other than the toolchain's.

use std::path::PathBuf;
use std::process::Command;

use outrigger_testkit::skip;

use super::{PROBE, Project, assert_says, check_probe, fails};
use crate::support::{executables, succeeds};

/// The toolchain's LLVM, passed off as version 99. `changes` is C that may replace more of its functions, with
/// `REAL(name)` as the original of one.
fn future(project: &Project, changes: &str) -> PathBuf {
    let real = outrigger_llvm::toolchain_library(&outrigger_testkit::sysroot()).unwrap();
    let source = format!(
        "#include <dlfcn.h>
        #define REAL(name) ((typeof(&name))dlsym(dlopen({real:?}, RTLD_NOW), #name))
        void LLVMGetVersion(unsigned *major, unsigned *minor, unsigned *patch) {{ *major = *minor = *patch = 99; }}
        {changes}"
    );
    project.write("future.c", &source);
    let library = project.path("libfuture.so");
    let mut cc = Command::new("cc");
    cc.args(["-shared", "-fPIC", "-Wl,--no-as-needed", "-o"]);
    cc.arg(&library).arg(project.path("future.c")).arg(&real);
    succeeds(
        cc.args(["-ldl", "-Xlinker", "-rpath", "-Xlinker"])
            .arg(real.parent().unwrap()),
    );
    library
}

#[test]
fn the_next_version_compiles_a_program() {
    let Some(library) = std::env::var_os("OUTRIGGER_NEXT_LLVM") else {
        return skip("OUTRIGGER_NEXT_LLVM names no library (see .ci/tools)");
    };
    let project = Project::package("next", "main.rs", PROBE);
    check_probe(&executables(project.tool("build").env("OUTRIGGER_LLVM", library))[0]);
}

#[test]
fn an_unknown_version_that_passes_the_self_test_is_used_with_a_note() {
    let project = Project::package("future", "main.rs", PROBE);
    let mut check = project.tool("wrap -- true");
    let output = check
        .env("OUTRIGGER_LLVM", future(&project, ""))
        .output()
        .unwrap();
    let said = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{said}");
    assert_says(&said, &["LLVM 99 is newer", "passes its self-test"]);
}

#[test]
fn a_version_with_one_wrong_number_is_refused_by_its_name() {
    let project = Project::package("renumbered", "main.rs", PROBE);
    for (changes, phrase) in [
        (
            "int LLVMGetICmpPredicate(void *v) { int n = REAL(LLVMGetICmpPredicate)(v); return n == 40 ? 36 : n; }",
            "the predicate of `icmp slt i32 %a, %b` reads as Some(Ult), not Some(Slt);",
        ),
        (
            "int LLVMGetInstructionOpcode(void *v) { int n = REAL(LLVMGetInstructionOpcode)(v); return n == 68 ? 90 : n; }",
            "the opcode of `freeze i32 %a` reads as None",
        ),
        (
            "void *LLVMCreateEnumAttribute(void *c, unsigned kind, long n) {
                return REAL(LLVMCreateEnumAttribute)(c, kind, n == 12 ? 3 : n);
            }",
            "does not give `memory(inaccessiblemem: readwrite)`",
        ),
        (
            "unsigned LLVMGetMDNodeNumOperands(void *v);
            void LLVMGetMDNodeOperands(void *v, void **all) {
                REAL(LLVMGetMDNodeOperands)(v, all);
                if (LLVMGetMDNodeNumOperands(v) > 10) all[10] = 0;
            }",
            "a variable's type reads as",
        ),
    ] {
        let library = future(&project, changes);
        let said = fails(project.tool("build").env("OUTRIGGER_LLVM", library));
        assert_says(
            &said,
            &["an LLVM 99 that this Outrigger would misread", phrase],
        );
    }
}
