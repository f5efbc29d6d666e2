//! Outputs of real offload compilers, against what the vendors' tools report of them.

use std::path::{Path, PathBuf};

use outrigger_bundle::{Binary, Buffer, Image, Search};
use serde_json::Value;
use sha2::{Digest, Sha256};

pub fn path(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests/corpus")
        .join(name)
}

pub fn bytes(name: &str) -> Vec<u8> {
    std::fs::read(path(name)).unwrap()
}

/// Each file's name, and what is expected of it.
pub fn files() -> serde_json::Map<String, Value> {
    let expected: Value = serde_json::from_slice(&bytes("expected.json")).unwrap();
    expected["files"].as_object().unwrap().clone()
}

pub fn list(bytes: impl Into<Vec<u8>>) -> Binary {
    Binary::from_bytes(bytes.into(), Search::Sections)
}

/// An image's kind, architecture, kernels and bytes.
pub type Contents = (String, Option<String>, Option<Vec<String>>, Vec<u8>);

/// The images that can be read in full.
pub fn sound(binary: &Binary) -> Vec<Contents> {
    let read = |image: &Image| {
        let mut buffer = Buffer::default();
        let kernels = image.kernels(&mut buffer).ok()?.map(|kernels| {
            let mut names: Vec<_> = kernels.into_iter().map(|kernel| kernel.name).collect();
            names.sort();
            names
        });
        Some((
            image.kind.clone(),
            image.arch.clone(),
            kernels,
            image.read(&mut buffer).ok()?.to_vec(),
        ))
    };
    binary
        .images
        .iter()
        .filter(|image| !image.damaged)
        .filter_map(read)
        .collect()
}

fn innermost(container: &Value) -> Vec<&Value> {
    match container["images"].as_array() {
        Some(images) => images.iter().flat_map(innermost).collect(),
        None => vec![container],
    }
}

#[test]
fn every_file_agrees_with_the_vendors_tools() {
    let mut wrong = Vec::new();
    for (name, expected) in files() {
        let binary = Binary::open(&path(&name), Search::Sections).unwrap();
        let mut found: Vec<Value> = (sound(&binary).into_iter().zip(&binary.images))
            .map(|((kind, arch, kernels, bytes), image)| {
                serde_json::json!({
                    "kind": kind, "arch": arch, "kernels": kernels, "triple": image.triple,
                    "size": bytes.len(), "sha256": format!("{:x}", Sha256::digest(bytes)),
                })
            })
            .collect();
        for image in innermost(&expected) {
            let agrees = |found: &Value| {
                found
                    .as_object()
                    .unwrap()
                    .iter()
                    .all(|(key, value)| image.get(key).is_none_or(|stated| stated == value))
            };
            match found.iter().position(agrees) {
                Some(index) => drop(found.remove(index)),
                None => wrong.push(format!("{name}: missing {image}")),
            }
        }
        wrong.extend(
            found
                .iter()
                .map(|image| format!("{name}: unexpected {image}")),
        );
        wrong.extend(binary.errors.iter().map(|error| format!("{name}: {error}")));
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn searching_everywhere_finds_nothing_twice() {
    for name in files().keys() {
        let searched = Binary::from_bytes(bytes(name), Search::Everywhere);
        assert_eq!(searched.errors, [], "{name}");
        assert!(sound(&searched) == sound(&list(bytes(name))), "{name}");
    }
}

#[test]
fn the_host_piece_is_the_file_or_its_host_entry() {
    for (name, kind, is_whole_file) in [
        ("cuda/k.exe", "elf", true),
        ("cuda/libk.a", "archive", true),
        ("clang-cuda/k-pe.dll", "pe", true),
        ("host/plain-macho.o", "macho", true),
        ("clang-cuda/k-host.s", "asm", true),
        ("llvm-offload/omp-gpu-host.bc", "llvm-bitcode", true),
        ("sycl/sycl.s", "asm", false),
    ] {
        let host = list(bytes(name)).host.unwrap();
        assert_eq!(
            (host.kind, host.piece.is_whole_file()),
            (kind, is_whole_file),
            "{name}"
        );
    }
    for name in [
        "cuda/default.fatbin",
        "hip/k.hipfb",
        "intel/kernel-skl-tgllp.ar",
    ] {
        assert!(list(bytes(name)).host.is_none(), "{name}");
    }
}

/// The figures are those of `cuobjdump -res-usage`, `llvm-readelf --notes` and the text itself.
#[test]
fn kernels_have_their_registers_and_shared_memory() {
    for (name, registers, shared_bytes) in [
        ("cuda/k.sm_90.cubin", 12, 1280),
        ("cuda/cuda12-k.sm_80.cubin", 10, 256),
        ("hip/k.gfx1100.hsaco", 4, 256),
        ("hip/k-bundle.s", 4, 256),
        ("intel/kernel-tgllp.zebin", 128, 0),
    ] {
        let kernels = list(bytes(name)).images[0]
            .kernels(&mut Buffer::default())
            .unwrap()
            .unwrap();
        let sum = kernels
            .iter()
            .find(|kernel| kernel.name.to_lowercase().contains("sum"))
            .unwrap();
        assert_eq!(
            (sum.registers, sum.shared_bytes),
            (Some(registers), Some(shared_bytes)),
            "{name}"
        );
    }
}

#[test]
fn an_extracted_image_reads_as_it_did_inside() {
    for name in [
        "cuda/arch-suffixes.fatbin",
        "cuda/cuda12-default.fatbin",
        "hip/k.exe",
        "gcc/openacc-both.exe",
    ] {
        for image in sound(&list(bytes(name))) {
            assert!(
                sound(&list(image.3.clone())) == [image.clone()],
                "{name}: {:?}",
                image.1
            );
        }
    }
}

#[test]
fn the_light_fatbin_reader_gives_the_same_bytes() {
    for name in files().keys().filter(|name| name.ends_with(".fatbin")) {
        let data = bytes(name);
        let light: Vec<_> = outrigger_bundle::fatbin::entries(&data)
            .map(|entry| entry.unwrap().bytes().unwrap().into_owned())
            .collect();
        assert!(
            light
                .into_iter()
                .eq(sound(&list(data)).into_iter().map(|image| image.3)),
            "{name}"
        );
    }
}
