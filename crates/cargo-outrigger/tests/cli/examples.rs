//! The examples of blocks, at the sizes where edges go wrong, and the README's main job.

use std::process::Command;

use crate::support::{build_in_workspace, succeeds};

fn example(name: &str) -> std::path::PathBuf {
    build_in_workspace(&["-p", "outrigger", "--example", name]).remove(0)
}

#[test]
fn blocks_agree_with_plain_loops() {
    for (name, past_a_tile) in [
        ("tiled_matmul", 65),
        ("tiled_blur", 33),
        ("histogram", 16_385),
        ("scan", 1793),
    ] {
        let program = example(name);
        for device in ["host", "cpu", "sim"] {
            for size in [0, 1, 37, past_a_tile] {
                let output = succeeds(
                    Command::new(&program)
                        .arg(size.to_string())
                        .env("OUTRIGGER_DEVICE", device),
                );
                assert!(output.contains(&format!("ok: `{device}`")), "{output}");
            }
        }
    }
}

#[test]
fn photo_denoises_its_own_scene_and_then_that_file() {
    let (program, folder) = (example("photo"), tempfile::tempdir().unwrap());
    let photo = |arguments: &[&str]| {
        succeeds(
            Command::new(&program)
                .args(arguments)
                .current_dir(&folder)
                .env("OUTRIGGER_DEVICE", "cpu"),
        )
    };
    let report = photo(&["--width", "24", "--output", "first one.png"]);
    assert!(
        report.contains("cpu") && report.contains("host"),
        "{report}"
    );
    photo(&["first one.png"]);
    assert!(
        std::fs::read(folder.path().join("photo.png"))
            .unwrap()
            .starts_with(b"\x89PNG")
    );
}

#[test]
#[ignore = "takes long"]
fn the_path_tracer_draws_one_picture_on_each_device() {
    let (program, folder) = (example("path_tracer"), tempfile::tempdir().unwrap());
    let model = folder.path().join("a wedge.OBJ");
    std::fs::write(
        &model,
        "\u{feff}v 0 0 0\r\nv 2 0 0\r\nv 2 2 0\r\nv 0 2 1\r\nf 1 2 3 4\r\n",
    )
    .unwrap();
    let draw = |device: &str, model: Option<&std::path::Path>| {
        let mut command = Command::new(&program);
        command
            .args(model)
            .args(["--width", "16", "--samples", "2"]);
        succeeds(command.current_dir(&folder).env("OUTRIGGER_DEVICE", device));
        std::fs::read(folder.path().join("path_tracer.png")).unwrap()
    };
    let wedge = draw("host", Some(&model));
    assert!(draw("cpu", Some(&model)) == wedge && draw("sim", Some(&model)) == wedge);
    assert!(draw("cpu", None) != wedge);
}
