use std::process::Command;

use outrigger_bundle::offload::{Entry, ImageKind, Producer, append};

use crate::corpus::{bytes, list, sound};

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

/// One offload binary around `image`.
pub fn wrap(strings: &[(&str, &str)], image: &[u8]) -> Vec<u8> {
    let mut section = Vec::new();
    append(
        &mut section,
        &Entry {
            image_kind: ImageKind::None,
            producer: Producer::None,
            strings,
            image,
        },
    );
    section
}

#[test]
fn we_read_what_we_write() {
    let object = bytes("host/plain.o");
    let binary = list(
        [
            wrap(&[("kind", "outrigger-manifest")], b"{\"version\":1}"),
            wrap(
                &[
                    ("triple", "x86_64-unknown-linux-gnu"),
                    ("arch", "x86-64-v3"),
                ],
                &object,
            ),
            wrap(&[("kind", "opencl-c")], b"kernel void k() {}"),
        ]
        .concat(),
    );
    assert_eq!(binary.errors, []);
    assert_eq!(
        binary.manifests[0].read(&mut Default::default()).unwrap(),
        b"{\"version\":1}"
    );
    assert_eq!(
        sound(&binary),
        [
            (
                "host-elf".into(),
                Some("x86-64-v3".into()),
                Some(vec!["main".into()]),
                object
            ),
            (
                "opencl-c".into(),
                None,
                None,
                b"kernel void k() {}".to_vec()
            ),
        ]
    );
}
