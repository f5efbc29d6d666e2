//! What a GPU may be unable to finish is said at build time, as rustc would say it.

use std::fs;

use crate::support::{outrigger, workspace};

#[test]
fn each_refusal_gives_the_loops_line_the_cause_and_a_way_out() {
    let files = fs::read_dir(workspace().join("conformance/refused")).unwrap();
    let programs: Vec<_> = files.map(|file| file.unwrap().path()).collect();
    let name =
        |program: &std::path::PathBuf| program.file_stem().unwrap().to_str().unwrap().to_owned();
    let mut build = outrigger();
    build.args([
        "build",
        "--locked",
        "--keep-going",
        "--message-format=json",
        "-p",
        "conformance",
        "--features=refused",
    ]);
    let output = build
        .args(
            programs
                .iter()
                .map(|program| format!("--example={}", name(program))),
        )
        .current_dir(workspace())
        .output()
        .unwrap();
    assert!(output.status.success());
    let messages = String::from_utf8(output.stdout).unwrap();
    let messages: Vec<serde_json::Value> = messages
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();

    for program in &programs {
        let (name, source) = (name(program), fs::read_to_string(program).unwrap());
        let errors = messages
            .iter()
            .filter(|one| one["target"]["name"] == name && one["message"]["level"] == "warning");
        let text: String = errors
            .map(|one| one["message"]["rendered"].as_str().unwrap())
            .collect();
        let expected = source
            .lines()
            .find_map(|line| line.strip_prefix("//! expect: "))
            .unwrap();
        let launch = 1 + source
            .lines()
            .position(|line| {
                [".for_", ".map("].iter().any(|call| line.contains(call))
                    && line.contains("Device::open")
            })
            .unwrap();
        for part in [expected, &format!("{name}.rs:{launch}:"), "help:"] {
            assert!(
                text.contains(part),
                "{name} does not say `{part}`:\n{text}\n{}",
                String::from_utf8_lossy(&output.stderr)
            );
        }
    }
}
