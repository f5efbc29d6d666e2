use std::fs;
use std::path::Path;

use serde_json::Value;

use crate::inspect::{corpus, json, offload_file, run};

fn piece(folder: &Path, row: &Value) -> Vec<u8> {
    fs::read(folder.join(row["file"].as_str().unwrap())).unwrap()
}

#[test]
fn pieces_are_exact_and_the_json_is_that_of_inspect() {
    let folder = tempfile::tempdir().unwrap();
    let (file, out) = (
        corpus("cuda/k-rdc.o"),
        folder.path().join("new folder/inside"),
    );
    let mut report = json(&run("extract", &[&file, &out]));
    assert_eq!(piece(&out, &report["host"]), fs::read(&file).unwrap());
    assert_eq!(report["images"][1]["file"], "k-rdc.o.2.sm_90.cubin");
    assert!(piece(&out, &report["images"][2]).ends_with(b"}\n\n"));

    report["host"].as_object_mut().unwrap().remove("file");
    for image in report["images"].as_array_mut().unwrap() {
        assert_eq!(image["size"], piece(&out, image).len());
        image.as_object_mut().unwrap().remove("file");
    }
    assert_eq!(report, json(&run("inspect --json", &[&file])));
}

#[test]
fn sycl_assembly_splits_into_host_text_and_bitcode() {
    let folder = tempfile::tempdir().unwrap();
    let report = json(&run("extract", &[&corpus("sycl/sycl.s"), folder.path()]));
    assert_eq!(
        piece(folder.path(), &report["images"][0]),
        fs::read(corpus("intel/kernel.bc")).unwrap()
    );
    let host = String::from_utf8(piece(folder.path(), &report["host"])).unwrap();
    assert!(host.contains("main:") && !host.contains("__CLANG_OFFLOAD_BUNDLE__"));
}

#[test]
fn the_manifest_is_written_but_is_no_image() {
    let folder = tempfile::tempdir().unwrap();
    let file = offload_file(
        folder.path(),
        &[(("kind", "outrigger-manifest"), b"{\"version\":1}")],
    );
    let report = json(&run("extract", &[&file, folder.path()]));
    assert_eq!(report["images"], serde_json::json!([]));
    assert_eq!(
        piece(folder.path(), &report["manifests"][0]),
        b"{\"version\":1}"
    );
}

#[cfg(unix)]
#[test]
fn nothing_is_written_outside_the_folder() {
    let folder = tempfile::tempdir().unwrap();
    let long = "é".repeat(300);
    let entries = [
        ("arch", "/../../escaped"),
        ("kind", "../x"),
        ("arch", &long),
    ]
    .map(|string| (string, &b"payload"[..]));
    let file = offload_file(folder.path(), &entries);
    let (out, victim) = (folder.path().join("out"), folder.path().join("victim"));
    fs::create_dir(&out).unwrap();
    fs::write(&victim, "untouched").unwrap();
    std::os::unix::fs::symlink(&victim, out.join("my_images.2.bin")).unwrap();

    let report = json(&run("extract", &[&file, &out]));
    assert_eq!(report["images"][1]["file"], "my_images.2.bin");
    for image in report["images"].as_array().unwrap() {
        assert_eq!(piece(&out, image), b"payload");
    }
    assert_eq!(fs::read_dir(&out).unwrap().count(), 3);
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 3);
    assert_eq!(fs::read(victim).unwrap(), b"untouched");
}

#[test]
fn a_filter_limits_what_is_written() {
    let folder = tempfile::tempdir().unwrap();
    let report = json(&run(
        "extract --kernel negate --arch sm_75",
        &[&corpus("cuda/k.exe"), folder.path()],
    ));
    assert_eq!(report["images"][0]["file"], "k.exe.6.sm_75.cubin");
    assert_eq!(piece(folder.path(), &report["images"][0]).len(), 4200);
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 2);
}
