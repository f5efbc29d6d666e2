//! The runtime's modules import each other in one direction only.

#[test]
fn each_module_uses_only_those_before_it() {
    let layers = [
        "error", "limits", "size", "process", "image", "stack", "log", "schedule", "history",
        "program", "rpc", "driver", "device", "transfer", "host", "foreign", "registry", "batch",
        "launch", "choice",
    ];
    outrigger_testkit::assert_layers(
        concat!(env!("CARGO_MANIFEST_DIR"), "/src").as_ref(),
        &layers,
    );
}
