//! The compiler's modules import each other in one direction only.

#[test]
fn each_module_uses_only_those_before_it() {
    let layers = [
        "platform",
        "options",
        "report",
        "ir",
        "analysis",
        "llvm_faults",
        "program",
        "extract",
        "passes",
        "backend",
        "export",
        "whole",
        "loops",
    ];
    outrigger_testkit::assert_layers(
        concat!(env!("CARGO_MANIFEST_DIR"), "/src").as_ref(),
        &layers,
    );
}
