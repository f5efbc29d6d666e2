//! The manual's table of crates.

use std::fs;
use std::process::Command;

use crate::support::{executables, outrigger, succeeds, workspace};

#[test]
#[ignore = "compiles 34 crates and their kernels"]
fn each_runs_where_the_table_says() {
    let mut build = outrigger();
    build.args([
        "build",
        "--locked",
        "--release",
        "--target-dir",
        "../../target",
    ]);
    let program = executables(build.current_dir(workspace().join("conformance/crates"))).remove(0);
    let page = fs::read_to_string(workspace().join("docs/crates.md")).unwrap();
    let rows = page.lines().filter(|line| line.starts_with("| `"));
    let rows = Vec::from_iter(
        rows.map(|row| Vec::from_iter(row.split('|').map(|cell| cell.trim_matches([' ', '`'])))),
    );
    for (column, device) in (3..).zip(["cpu", "sim", "opencl"]) {
        let said = succeeds(Command::new(&program).env("OUTRIGGER_DEVICE", device));
        let mut said = Vec::from_iter(said.lines());
        said.sort_unstable();
        let listed = rows
            .iter()
            .map(|row| format!("{} {}", row[1], row[column].to_lowercase()));
        assert_eq!(said, Vec::from_iter(listed), "{device}");
    }
}
