//! Each of cargo's commands, and other tools, on the kinds of crate that projects have.

use std::process::Command;

use outrigger_testkit::tool;

use super::{Project, assert_says};
use crate::support::succeeds;

#[test]
fn a_workspace_runs_tests_benches_and_installs() {
    let project = Project::new(include_str!("workspace.txt"));
    let on_cpu = |words| succeeds(project.tool(words).env("OUTRIGGER_DEVICE", "cpu"));
    let results = "[true, true] [0, 1, 4, 9]";

    assert_says(
        &on_cpu("run -p shop -- --dump -h"),
        &[
            &format!(r#"[107, 110, 113] {results} ["--dump", "-h"]"#),
            "6 under a lock",
        ],
    );
    assert_eq!(on_cpu("run --example demo"), "example [true]\n");
    assert_eq!(
        on_cpu("bench --profile dev --bench speed"),
        "bench [true]\n"
    );
    assert_says(
        &on_cpu("test --workspace"),
        &[
            "test unit ... ok",
            "test integration ... ok",
            "test of_a_macro ... ok",
            "prices (line 7) ... ok",
            "prices (line 13) ... ok",
        ],
    );

    let mut install =
        project.tool("install --locked --debug --features discount --root here --path");
    succeeds(install.arg("the app"));
    let said = succeeds(Command::new(project.path("here/bin/shop")).env("OUTRIGGER_DEVICE", "cpu"));
    assert_says(&said, &[&format!("[57, 60, 63] {results} []")]);
}

#[test]
fn python_loads_a_cdylib_that_another_tool_built() {
    let Some(python) = tool("python3") else {
        return;
    };
    let library = r#"
        #[unsafe(no_mangle)]
        extern "C" fn squares(length: usize) -> usize {
            let square = |i: usize| usize::from(outrigger::on_device()) * i * i;
            outrigger::Device::open().unwrap().reduce(0..length, 0, square, |a, b| a + b).unwrap()
        }"#;
    let project = Project::package("extension", "lib.rs", library);
    // As maturin calls cargo, but with a target folder of its own, which must not cost it the device code.
    succeeds(&mut project.tool("wrap -- cargo rustc --lib --crate-type cdylib --target-dir out"));
    let library = project.path("out/x86_64-unknown-linux-gnu/debug/libextension.so");

    let script = "import ctypes, sys; print(ctypes.CDLL(sys.argv[1]).squares(ctypes.c_size_t(11)))";
    for device in ["cpu", "cuda"] {
        let mut run = project.tool("sim --");
        run.arg(&python).args(["-c", script]).arg(&library);
        assert_eq!(succeeds(run.env("OUTRIGGER_DEVICE", device)), "385\n");
    }
}

#[test]
#[ignore = "fetches maturin and PyO3"]
fn maturin_makes_a_wheel_with_device_code() {
    let library = r#"
        #[pyo3::pymodule]
        mod wheel_of_loops {
            #[pyo3::pyfunction]
            fn scale(x: Vec<u32>, factor: u32) -> Vec<(u32, bool)> {
                let dev = outrigger::Device::open().unwrap();
                dev.map(0..x.len(), |i| (x[i] * factor, outrigger::on_device())).unwrap()
            }
        }"#;
    let project = Project::package("wheel_of_loops", "lib.rs", library);
    project.append(
        "Cargo.toml",
        "pyo3 = '0.28'\n[lib]\ncrate-type = ['cdylib']",
    );
    let inside = |program: &str| Command::new(project.path("venv/bin").join(program));
    succeeds(
        Command::new("python3")
            .args(["-m", "venv"])
            .arg(project.path("venv")),
    );
    succeeds(inside("pip").args(["install", "maturin==1.*"]));

    let mut build = project.tool("wrap -- venv/bin/maturin build --out wheels");
    succeeds(build.env("CARGO_NET_OFFLINE", "false"));
    let install = ["install", "--no-index", "wheel_of_loops", "--find-links"];
    succeeds(inside("pip").args(install).arg(project.path("wheels")));
    let script = "import wheel_of_loops; print(wheel_of_loops.scale([1, 2], 21))";
    let said = succeeds(
        inside("python")
            .args(["-c", script])
            .env("OUTRIGGER_DEVICE", "cpu"),
    );
    assert_eq!(said, "[(21, True), (42, True)]\n");
}
