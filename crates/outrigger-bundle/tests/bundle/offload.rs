use std::process::Command;

use outrigger_bundle::offload::{Entry, ImageKind, Producer, append};

#[test]
fn llvm_lists_what_we_write() {
    let mut section = Vec::new();
    for (arch, image) in [("sm_75", &b"odd"[..]), ("sm_90", b"a longer payload")] {
        let entry = Entry {
            image_kind: ImageKind::Ptx,
            producer: Producer::None,
            strings: &[("triple", "nvptx64-nvidia-cuda"), ("arch", arch)],
            image,
        };
        let payload = append(&mut section, &entry);
        assert_eq!(payload.start % 8, 0);
        assert_eq!(&section[payload], image);
    }
    let Some(objdump) = outrigger_testkit::tool("llvm-objdump-22") else {
        return;
    };
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("images");
    std::fs::write(&file, section).unwrap();
    let object = folder.path().join("images.o");
    let Some(objcopy) = outrigger_testkit::tool("llvm-objcopy-22") else {
        return;
    };
    let wrapped = Command::new(objcopy)
        .args([
            "-Ibinary",
            "-Oelf64-x86-64",
            "--rename-section=.data=.llvm.offloading",
            "--set-section-type=.data=0x6fff4c0b",
        ])
        .args([&file, &object])
        .status();
    assert!(wrapped.unwrap().success());
    let output = Command::new(objdump)
        .arg("--offloading")
        .arg(object)
        .output()
        .unwrap();
    let listing = String::from_utf8(output.stdout).unwrap();
    for word in ["sm_75", "sm_90", "nvptx64-nvidia-cuda", "ptx"] {
        assert!(listing.contains(word), "no {word} in {listing}");
    }
}
