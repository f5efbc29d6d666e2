use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use outrigger_bundle::offload::{Entry, ImageKind, Producer, append};
use serde_json::{Value, json};

pub fn corpus(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("../outrigger-bundle/tests/corpus")
        .join(name)
}

/// Runs `outrigger` with the words of `command`, then `paths`.
pub fn run(command: &str, paths: &[&Path]) -> Output {
    let arguments = command
        .split(' ')
        .map(OsStr::new)
        .chain(paths.iter().map(|path| path.as_os_str()));
    Command::new(env!("CARGO_BIN_EXE_outrigger"))
        .args(arguments)
        .output()
        .unwrap()
}

pub fn json(output: &Output) -> Value {
    serde_json::from_slice(&output.stdout).unwrap()
}

/// A file of offload binaries, each given by one string and a payload.
pub fn offload_file(folder: &Path, entries: &[((&str, &str), &[u8])]) -> PathBuf {
    let mut section = Vec::new();
    for &(string, image) in entries {
        append(
            &mut section,
            &Entry {
                image_kind: ImageKind::None,
                producer: Producer::None,
                strings: &[string],
                image,
            },
        );
    }
    let path = folder.join("my images");
    std::fs::write(&path, section).unwrap();
    path
}

fn listed(flags: &str, name: &str) -> String {
    let report = json(&run(&format!("inspect --json {flags}"), &[&corpus(name)]));
    let images = report["images"].as_array().unwrap().iter();
    let images: Vec<_> = images
        .map(|image| format!("{} {}", image["kind"], image["arch"]))
        .collect();
    images.join(", ").replace('"', "")
}

#[test]
fn the_table_has_images_kernels_and_totals() {
    let output = run("inspect --kernel block_sum(", &[&corpus("cuda/k.o")]);
    assert_eq!(
        String::from_utf8(output.stdout).unwrap(),
        "\
Host: elf for x86_64, 21.1 KiB

#  KIND   ARCH      SIZE   STORED  WHERE
1  cubin  sm_75  5.6 KiB  5.6 KiB  .nv_fatbin at 0x410
     block_sum(Params, float const*, float*)  [10 registers, 256 B shared]
2  cubin  sm_90  6.8 KiB  6.8 KiB  .nv_fatbin at 0x1ab0
     block_sum(Params, float const*, float*)  [12 registers, 1280 B shared]
3  ptx    sm_90  3.4 KiB    921 B  .nv_fatbin at 0x3600, zstd
     block_sum(Params, float const*, float*)

ARCH   KIND   IMAGES      SIZE    STORED  SHARE
sm_75  cubin       1   5.6 KiB   5.6 KiB    42%
sm_90  cubin       1   6.8 KiB   6.8 KiB    51%
sm_90  ptx         1   3.4 KiB     921 B     7%
total              3  15.7 KiB  13.2 KiB   100%
"
    );
}

#[test]
fn the_json_keeps_its_fields() {
    assert_eq!(
        json(&run(
            "inspect --json --kernel saxpy --arch sm_75",
            &[&corpus("cuda/libk.a")]
        )),
        json!({
            "version": 1,
            "host": {"kind": "archive", "arch": "x86_64", "size": 40420},
            "images": [{
                "number": 1, "kind": "cubin", "arch": "sm_75", "triple": null,
                "size": 5728, "stored_size": 5728, "compression": null, "offset": 1516, "path": ["k.o", ".nv_fatbin"],
                "damaged": false, "kernels_known": true,
                "kernels": [{"name": "saxpy", "registers": 10, "shared_bytes": 0}],
            }],
            "errors": [],
        })
    );
}

#[test]
fn a_host_only_file_is_a_success() {
    let output = run("inspect --json", &[&corpus("host/plain.exe")]);
    assert!(output.status.success());
    assert_eq!(json(&output)["images"], json!([]));
}

#[test]
fn filters_pick_images() {
    for (flags, name, expected) in [
        ("--no-kernels --kind ptx", "cuda/k.o", "ptx sm_90"),
        ("--arch gfx90a", "hip/k.hipfb", "hsaco gfx90a:xnack+"),
        (
            "--kind HSACO --arch GFX90A",
            "hip/k.hipfb",
            "hsaco gfx90a:xnack+",
        ),
        ("--runs-on 7.0", "cuda/k.o", ""),
        ("--runs-on sm_86", "cuda/k.o", ""),
        ("--runs-on sm_120", "cuda/k.o", "ptx sm_90"),
        (
            "--runs-on 8.9",
            "cuda/cuda12-default.fatbin",
            "cubin sm_80, ptx sm_80",
        ),
        (
            "--runs-on sm_90",
            "cuda/arch-suffixes.fatbin",
            "cubin sm_90a, ptx sm_90a",
        ),
        (
            "--runs-on sm_103",
            "cuda/arch-suffixes.fatbin",
            "cubin sm_100f, ptx sm_100f",
        ),
        (
            "--runs-on sm_121",
            "cuda/arch-suffixes.fatbin",
            "cubin sm_120",
        ),
        ("--runs-on gfx90a:xnack-", "hip/k.hipfb", ""),
        (
            "--runs-on gfx90a:sramecc+:xnack+",
            "hip/k.hipfb",
            "hsaco gfx90a:xnack+",
        ),
        (
            "--runs-on gfx1102",
            "hip/k.gfx11-generic.hsaco",
            "hsaco gfx11-generic",
        ),
        ("--runs-on gfx1100", "hip/k-old-rdc.o", ""),
    ] {
        assert_eq!(listed(flags, name), expected, "{flags} {name}");
    }
}

#[test]
fn damage_is_a_failure_that_still_lists_the_rest() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("cut");
    std::fs::write(
        &file,
        &std::fs::read(corpus("cuda/default.fatbin")).unwrap()[..8000],
    )
    .unwrap();
    let output = run("inspect --json", &[&file]);
    assert_eq!(output.status.code(), Some(1));
    assert_eq!(json(&output)["images"][0]["arch"], "sm_75");
    assert_eq!(json(&output)["errors"][0]["offset"], 0x16b0);
    assert!(
        String::from_utf8(output.stderr)
            .unwrap()
            .contains("at offset 0x16b0: a fatbin entry is cut short")
    );
}

#[test]
fn names_never_reach_the_terminal_as_control_codes() {
    const NAME: &str = "\x1b[2J\u{9b}\x7f\u{202e}\r";
    let folder = tempfile::tempdir().unwrap();
    let ir = "target triple = \"spir64\"\ndefine spir_kernel void @\"\\1B[2J\\C2\\9B\"() {\n}\n";
    let cut_bundle = format!("# __CLANG_OFFLOAD_BUNDLE____START__ {NAME}x\n");
    let entries = [
        (("arch", NAME), ir.as_bytes()),
        (("kind", NAME), b"?"),
        (("arch", ""), cut_bundle.as_bytes()),
    ];
    let file = offload_file(folder.path(), &entries);
    for command in ["inspect", "inspect --json"] {
        let output = run(command, &[&file]);
        for text in [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap()) {
            assert!(text.contains("[2J"), "{text}");
            assert!(
                text.chars().all(|c| matches!(c, '\n' | ' '..='~')),
                "{text:?}"
            );
        }
    }
    assert_eq!(
        json(&run("inspect --json", &[&file]))["images"][0]["arch"],
        NAME
    );
}

#[test]
fn a_symbol_that_defeats_the_demangler_is_shown_as_it_is() {
    let symbol = format!("_ZN1a{}", "cvT_I".repeat(22));
    let ptx = format!(".version 8.0\n.target sm_80\n.entry {symbol}() {{}}\n");
    let folder = tempfile::tempdir().unwrap();
    let output = run(
        "inspect",
        &[&offload_file(
            folder.path(),
            &[(("arch", "sm_80"), ptx.as_bytes())],
        )],
    );
    assert!(String::from_utf8(output.stdout).unwrap().contains(&symbol));
}
