//! What users have written against a release, or stored with one, keeps working.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

use crate::support::{outrigger, succeeds, workspace};

fn stored(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests/stored")
        .join(name)
}

#[test]
fn a_fat_binary_of_version_1_is_read_whole() {
    let (file, folder) = (stored("saxpy-1.fatbin"), tempfile::tempdir().unwrap());
    let json = |command: &mut Command| serde_json::from_str::<Value>(&succeeds(command)).unwrap();
    let listed = json(outrigger().args(["inspect", "--json"]).arg(&file));
    let extracted = json(outrigger().arg("extract").arg(&file).arg(folder.path()));
    for report in [&listed, &extracted] {
        let images = report["images"].as_array().unwrap();
        let found = images.iter().map(|image| {
            ["kind", "arch"]
                .map(|field| image[field].as_str().unwrap())
                .join(" ")
        });
        assert_eq!(
            Vec::from_iter(found),
            [
                "host-elf x86-64",
                "host-elf x86-64-v3",
                "host-elf x86-64-v4",
                "ptx sm_70",
                "hsaco gfx11-generic",
                "outrigger-ir wgpu",
                "outrigger-ir opencl"
            ]
        );
        assert!(
            images
                .iter()
                .all(|image| image["kernels"][0]["name"].is_string())
        );
        assert_eq!(report["errors"], Value::Array(Vec::new()));
    }

    // The manifest says where each image lies.
    let read =
        |piece: &Value| fs::read(folder.path().join(piece["file"].as_str().unwrap())).unwrap();
    let manifest: Value = serde_json::from_slice(&read(&extracted["manifests"][0])).unwrap();
    let targets = manifest["loops"][0]["kernel"]["Ok"]["code"]
        .as_array()
        .unwrap();
    let (whole, places) = (
        fs::read(file).unwrap(),
        targets
            .iter()
            .flat_map(|code| code[1]["Ok"].as_array().unwrap()),
    );
    let expected = places.map(|image| {
        let [start, end] =
            ["start", "end"].map(|end| image["bytes"][end].as_u64().unwrap() as usize);
        &whole[start..end]
    });
    assert_eq!(manifest["version"], 1);
    assert!(
        extracted["images"]
            .as_array()
            .unwrap()
            .iter()
            .map(read)
            .eq(expected)
    );
}

#[test]
fn a_whole_program_of_version_1_runs() {
    let mut exec = outrigger();
    assert_eq!(
        succeeds(
            exec.args(["exec", "--device", "sim"])
                .arg(stored("hello-1.image.zst"))
        ),
        "Hello\n"
    );
}

#[test]
#[ignore = "needs the Rust version of CI, since rustdoc's JSON changes"]
fn the_crates_api_is_as_listed() {
    /// With the types that `outrigger` exports from internal crates.
    const CRATES: [(&str, &[&str]); 3] = [
        ("outrigger", &[""]),
        ("outrigger_runtime", &["runtime::Error", "runtime::Limits"]),
        ("outrigger_abi", &["export::Thread"]),
    ];
    // Only rustdoc may see the variable, or build scripts would run again.
    let rustdoc = Path::new(env!("CARGO_TARGET_TMPDIR")).join("rustdoc-json");
    fs::write(&rustdoc, "#!/bin/sh\nRUSTC_BOOTSTRAP=1 exec rustdoc -Zunstable-options --output-format=json \"$@\"\n").unwrap();
    fs::set_permissions(&rustdoc, fs::Permissions::from_mode(0o755)).unwrap();
    let mut doc = Command::new(env!("CARGO"));
    doc.args(["doc", "--locked", "--no-deps"])
        .args(CRATES.map(|one| format!("-p={}", one.0.replace('_', "-"))));
    succeeds(doc.env("RUSTDOC", rustdoc).current_dir(workspace()));

    let mut listing = String::new();
    for (name, exported) in CRATES {
        let json =
            Path::new(env!("CARGO_TARGET_TMPDIR")).with_file_name(format!("doc/{name}.json"));
        let api = public_api::Builder::from_rustdoc_json(json)
            .omit_blanket_impls(true)
            .build()
            .unwrap();
        let is_exported = |item: &String| {
            exported
                .iter()
                .any(|path| item.split('(').next().unwrap().contains(path))
        };
        listing.extend(
            api.items()
                .map(|item| format!("{item}\n"))
                .filter(is_exported),
        );
    }
    let path = workspace().join("crates/outrigger/api.txt");
    if std::env::var_os("OUTRIGGER_BLESS").is_some() {
        fs::write(&path, &listing).unwrap();
    }
    let listed = fs::read_to_string(path).unwrap();
    let missing = |from: &str, other: &str| {
        Vec::from_iter(
            from.lines()
                .filter(|line| !other.lines().any(|one| one == *line)),
        )
        .join("\n")
    };
    let (gone, new) = (missing(&listed, &listing), missing(&listing, &listed));
    assert!(
        gone.is_empty() && new.is_empty(),
        "gone, which may break programs:\n{gone}\nnew:\n{new}"
    );
}
