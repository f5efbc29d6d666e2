//! The kernel ABI against nvcc's: exported Rust kernels called from C++, and CUDA C++ kernels called from Rust.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use outrigger_abi::signature::{Class, Declared, Slot, check};
use outrigger_bundle::cuda::signatures;
use outrigger_testkit::tool;

use crate::support::{build_in_workspace, outrigger, succeeds, workspace};

const EXAMPLE: &str = include_str!("../../../../conformance/examples/abi.rs");

struct Built {
    /// Holds the exported files, and the twins as PTX, a cubin and a fatbin.
    folder: PathBuf,
    example: PathBuf,
}

static BUILT: LazyLock<Option<Built>> = LazyLock::new(|| {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("abi");
    tool("nvcc")?;
    if folder.exists() {
        fs::remove_dir_all(&folder).unwrap();
    }
    let example =
        build_in_workspace(&["--example", "abi", "--export", folder.to_str().unwrap()]).remove(0);
    nvcc(&folder, &client("twins.cu"), "-ptx -arch=sm_90");
    nvcc(&folder, Path::new("twins.ptx"), "-cubin -arch=sm_90");
    nvcc(
        &folder,
        Path::new("twins.ptx"),
        "-fatbin -gencode=arch=compute_90,code=[sm_90,sm_120,compute_90]",
    );
    Some(Built { folder, example })
});

fn client(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests/cli/clients")
        .join(name)
}

fn nvcc(folder: &Path, input: &Path, flags: &str) {
    succeeds(
        Command::new("nvcc")
            .current_dir(folder)
            .arg(input)
            .args(flags.split(' ')),
    );
}

fn kernels() -> Vec<&'static str> {
    let twins = include_str!("clients/twins.cu")
        .lines()
        .filter_map(|line| line.strip_prefix("KERNEL ")?.split('(').next());
    let names: Vec<_> = twins.filter(|name| name.starts_with("k_")).collect();
    assert_eq!(names.len(), 45);
    names
}

#[test]
fn exported_parameters_are_declared_as_nvcc_does() {
    let Some(Built { folder, .. }) = &*BUILT else {
        return;
    };
    let declarations = |file: &str, kernel: &str| {
        let text = fs::read_to_string(folder.join(file)).unwrap();
        let list = text
            .split(&format!(".entry {kernel}("))
            .nth(1)
            .unwrap()
            .split(')')
            .next()
            .unwrap();
        // Only LLVM says which parameters are pointers.
        list.split_whitespace()
            .collect::<Vec<_>>()
            .join(" ")
            .replace(".ptr .align 1 ", "")
    };
    for kernel in kernels() {
        assert_eq!(
            declarations(&format!("{kernel}.ptx"), kernel),
            declarations("twins.ptx", kernel)
        );
    }
    for kernel in kernels().into_iter().chain(["odd", "transform"]) {
        succeeds(Command::new("ptxas").current_dir(folder).args([
            "-arch=sm_90",
            "-o",
            "/dev/null",
            &format!("{kernel}.ptx"),
        ]));
    }
}

#[test]
fn cpp_launches_exported_kernels_through_their_headers() {
    let Some(Built { folder, .. }) = &*BUILT else {
        return;
    };
    let includes: String = kernels()
        .iter()
        .chain(&["odd", "transform"])
        .map(|name| format!("#include \"{name}.h\"\n"))
        .collect();
    let list: String = kernels().iter().map(|name| format!(" X({name})")).collect();
    fs::write(
        folder.join("all.h"),
        format!("{includes}#define KERNELS(X){list}\n"),
    )
    .unwrap();
    fs::write(folder.join("all.c"), includes).unwrap();
    nvcc(
        folder,
        Path::new("all.c"),
        "-c -Xcompiler=-std=c11,-Wall,-Wextra,-Werror",
    );
    nvcc(
        folder,
        &client("caller.cpp"),
        "-I. -o caller -cudart none -lcuda",
    );

    let mut caller = outrigger();
    caller.args(["sim", "--", "./caller"]).current_dir(folder);
    assert_eq!(succeeds(&mut caller), "45 kernels; -3.75 -7.25 -67.25\n");

    let report = String::from_utf8(caller.arg("short").output().unwrap().stderr).unwrap();
    let line = EXAMPLE
        .lines()
        .position(|line| line.ends_with("// panics"))
        .unwrap()
        + 1;
    assert!(
        report.contains("index out of bounds")
            && report.contains(&format!("failed at conformance/examples/abi.rs:{line},")),
        "{report}"
    );
}

#[test]
fn rust_launches_nvccs_kernels() {
    let Some(Built { folder, example }) = &*BUILT else {
        return;
    };
    for image in ["twins.ptx", "twins.fatbin"] {
        succeeds(
            Command::new(example)
                .arg(folder.join(image))
                .env("OUTRIGGER_DEVICE", "sim"),
        );
    }
}

/// The simulator runs no cubin, so this goes no further than the check.
#[test]
fn a_cubin_tells_sizes_and_alignments() {
    let Some(Built { folder, .. }) = &*BUILT else {
        return;
    };
    fs::write(
        folder.join("large.cu"),
        "struct A { int a[5000]; }; extern \"C\" __global__ void large(char, A, short) {}",
    )
    .unwrap();
    nvcc(folder, Path::new("large.cu"), "-cubin -arch=sm_90");
    let read = |file: &str| signatures(&fs::read(folder.join(file)).unwrap()).unwrap();
    let (ptx, cubin) = (read("twins.ptx"), read("twins.cubin"));
    for kernel in kernels() {
        let slot = |parameter: &Declared| match parameter {
            Declared::Typed { slot, .. } => *slot,
            Declared::Placed { .. } => panic!("PTX has types"),
        };
        let mut arguments: Vec<_> = ptx[kernel][0].iter().map(slot).collect();
        assert_eq!(check(&cubin[kernel][0], &arguments), Ok(()));
        arguments[0].size += 1;
        assert!(
            check(&cubin[kernel][0], &arguments)
                .unwrap_err()
                .starts_with("parameter 0")
        );
    }
    let bytes = |size, align| Slot::of(Class::Bytes, size, align);
    let error = check(
        &cubin["k_mix12"][0],
        &[bytes(1, 1), bytes(16, 4), bytes(1, 1)],
    )
    .unwrap_err();
    assert!(
        error.starts_with("parameter 1 is 16 bytes at offset 16"),
        "{error}"
    );
    assert_eq!(
        check(
            &read("large.cubin")["large"][0],
            &[bytes(1, 1), bytes(20_000, 4), bytes(2, 2)]
        ),
        Ok(())
    );
}

#[test]
fn a_cut_image_never_reaches_the_driver() {
    let Some(Built { folder, example }) = &*BUILT else {
        return;
    };
    for file in ["twins.cubin", "twins.fatbin"] {
        let image = fs::read(folder.join(file)).unwrap();
        for length in (0..image.len()).rev().step_by(997) {
            assert!(
                signatures(&image[..length]).is_err(),
                "{length} bytes of {file}"
            );
        }
    }
    assert!(
        signatures(b"kernels.ptx")
            .unwrap_err()
            .contains("not its path")
    );
    assert!(
        signatures(&fs::read(example).unwrap())
            .unwrap_err()
            .contains("outrigger extract")
    );
}

#[test]
fn what_cannot_be_exported_is_a_build_error() {
    let folder = tempfile::tempdir().unwrap();
    let mut build = outrigger();
    build
        .args([
            "build",
            "--locked",
            "-p",
            "conformance",
            "--example",
            "unexportable",
            "--export",
        ])
        .arg(folder.path());
    let output = build.current_dir(workspace()).output().unwrap();
    let errors = String::from_utf8(output.stderr).unwrap();
    assert!(!output.status.success());
    for expected in include_str!("../../../../conformance/examples/unexportable.rs")
        .lines()
        .filter_map(|line| line.strip_prefix("// "))
    {
        assert!(
            errors.contains(&format!("error: the kernel {expected}")),
            "no {expected:?} in:\n{errors}"
        );
    }
}
