//! AMD's side without a card: our code objects before LLVM's tools, and the driver on the real runtime and a stand-in.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use outrigger_abi::amd::DEFAULT_CHIPS;
use outrigger_abi::direct::Direct;
use outrigger_abi::kernel::Parameter;
use outrigger_abi::manifest::{Kernel, Manifest, Target};
use outrigger_bundle::{Binary, Buffer, Search};
use outrigger_testkit::{skip, tool};

use crate::conformance::{CHIP, DEBUG};
use crate::exec::built;
use crate::portable::release;
use crate::support::{Ending, Run, finish, outrigger, succeeds, workspace};

const HEADER: &str = "/usr/include/hip/hip_runtime_api.h";

fn has_runtime() -> bool {
    let is_there = Path::new(HEADER).exists();
    if !is_there {
        skip("AMD's HIP runtime is not installed (see .ci/tools)");
    }
    is_there
}

/// A folder with the stand-in for the runtime.
static STAND_IN: LazyLock<Option<PathBuf>> = LazyLock::new(|| {
    let clang = tool("clang-22").filter(|_| has_runtime())?;
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("hip");
    fs::create_dir_all(&folder).unwrap();
    let mut build = Command::new(clang);
    build
        .args(["-shared", "-fPIC", "-D__HIP_PLATFORM_AMD__", "-o"])
        .arg(folder.join("libamdhip64.so.7"));
    succeeds(build.arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cli/loader/hip.c")));
    Some(folder)
});

fn on_stand_in(chip: &str, command: &mut Command) -> Option<Run> {
    command
        .env("LD_LIBRARY_PATH", STAND_IN.as_ref()?)
        .env("CHIP", chip);
    Some(finish(command.env("OUTRIGGER_DEVICE", "hip:1"), b""))
}

/// What `llvm-readelf` says of a kernel.
#[derive(Debug, Default)]
struct Metadata {
    /// The offset and the size of each argument that a launch passes.
    arguments: Vec<(u64, u64)>,
    fields: HashMap<String, String>,
}

/// Has LLVM's tools read a code object. Gives its kernels and its dynamic symbols.
fn judge(bytes: &[u8]) -> Option<(HashMap<String, Metadata>, String)> {
    let (readelf, objdump) = (tool("llvm-readelf-22")?, tool("llvm-objdump-22")?);
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, bytes).unwrap();
    let [code, listing] = [
        (objdump, &["-d"][..]),
        (readelf, &["--notes", "--dyn-syms"]),
    ]
    .map(|(tool, flags)| {
        let run = finish(Command::new(tool).args(flags).arg(file.path()), b"");
        assert_eq!((run.ending, &*run.err()), (Ending::Status(0), ""));
        run.out().into_owned()
    });
    assert!(
        code.contains("s_endpgm") && !code.contains("<unknown>") && !code.contains(".long"),
        "{code}"
    );

    let (symbols, notes) = listing.split_once("amdhsa.kernels:").unwrap();
    let (notes, _) = notes.split_once("amdhsa.target:").unwrap();
    let kernels = notes.split("\n  - ").skip(1).map(|text| {
        let mut kernel = Metadata::default();
        for (key, value) in text
            .lines()
            .filter_map(|line| line.trim_start_matches([' ', '-']).split_once(':'))
        {
            kernel.fields.insert(key.into(), value.trim().into());
            if key == ".value_kind" && !value.contains("hidden_") {
                let [offset, size] =
                    [".offset", ".size"].map(|key| kernel.fields[key].parse().unwrap());
                kernel.arguments.push((offset, size));
            }
        }
        (
            kernel.fields[".symbol"].trim_end_matches(".kd").into(),
            kernel,
        )
    });
    Some((kernels.collect(), symbols.into()))
}

/// As `outrigger_abi::kernel` lays them down, and `outrigger_abi::direct` for a further entry.
fn arguments(kernel: &Kernel, further: Option<&Direct>) -> Vec<(u64, u64)> {
    let size = |(index, parameter): (usize, &Parameter)| match parameter {
        _ if further.is_some_and(|entry| entry.narrow.contains(&index)) => 4,
        Parameter::Scalar { size, .. } => u64::from(*size),
        Parameter::Array(_) => 4,
        _ => 8,
    };
    let bounds = vec![if further.is_some() { 4 } else { 8 }; 2 * kernel.axes];
    let sizes = kernel
        .parameters
        .iter()
        .enumerate()
        .map(size)
        .chain([8])
        .chain(bounds);
    let place = |end: &mut u64, size| {
        *end = end.next_multiple_of(size) + size;
        Some((*end - size, size))
    };
    sizes.scan(0, place).collect()
}

#[test]
fn llvm_accepts_every_kernel_and_its_arguments_are_ours() {
    check_kernels(&DEBUG, &[CHIP]);
}

#[test]
#[ignore = "compiles wgpu"]
fn llvm_accepts_every_kernel_for_each_default_chip() {
    check_kernels(release("conformance"), DEFAULT_CHIPS);
}

fn check_kernels(program: &Path, chips: &[&str]) {
    let (binary, buffer) = (
        Binary::open(program, Search::Sections).unwrap(),
        &mut Buffer::default(),
    );
    let manifest: Manifest =
        serde_json::from_slice(binary.manifests[0].read(buffer).unwrap()).unwrap();
    let mut files = binary.images.iter().filter(|image| image.kind == "hsaco");
    assert!(manifest.loops.len() > 100);
    for one in &manifest.loops {
        // A dependency's loop may be one that no device runs.
        let Ok(kernel) = &one.kernel else { continue };
        let code = kernel
            .code
            .iter()
            .find(|code| code.0 == Target::Hip)
            .unwrap();
        let images = match &code.1 {
            Ok(images) => images,
            // The case `statics` has one such loop on purpose.
            Err(why) if why.starts_with("it hashes an address") => continue,
            // A primitive has other forms to take.
            Err(why) if why.contains("primitive") || one.is_internal => continue,
            Err(why) => panic!("{}: {why}", one.site),
        };
        assert!(images.iter().map(|image| &image.arch).eq(chips));
        for (image, file) in images.iter().zip(&mut files) {
            assert_eq!(file.arch.as_ref(), Some(&image.arch));
            let Some((kernels, symbols)) = judge(file.read(buffer).unwrap()) else {
                return;
            };
            let rows = image
                .rows
                .iter()
                .map(|rows| (&rows.entry.symbol, Some(&rows.entry)));
            assert_eq!(kernels.len(), kernel.variants.len() + rows.len());
            let variants = image.symbols.iter().flatten().map(|symbol| (symbol, None));
            for (symbol, further) in variants.chain(rows) {
                let found = &kernels[symbol];
                let lanes = if image.arch.starts_with("gfx9") {
                    "64"
                } else {
                    "32"
                };
                assert_eq!(found.arguments, arguments(kernel, further), "{}", one.site);
                assert_eq!(found.fields[".wavefront_size"], lanes);
                assert!(
                    kernel.unbounded_stack || found.fields[".uses_dynamic_stack"] == "false",
                    "{}",
                    one.site
                );
            }
            let services =
                ["__outrigger_heap", "__llvm_rpc_client"].map(|name| symbols.contains(name));
            assert_eq!(services, [kernel.allocates, kernel.prints], "{}", one.site);
        }
    }
    assert!(files.next().is_none());
}

#[test]
fn a_whole_program_has_code_for_each_gpu() {
    let mut build = outrigger();
    build.args([
        "build",
        "--whole-program",
        "--locked",
        "-p",
        "programs",
        "--example",
        "hello",
    ]);
    let path = succeeds(
        build
            .args(["--devices", "cuda,hip", "--amd-chips", "gfx90a"])
            .current_dir(workspace()),
    );
    let binary = Binary::open(path.trim_end().as_ref(), Search::Sections).unwrap();
    let [ptx, hsaco] = &binary.images[..] else {
        panic!("{binary:?}")
    };
    assert_eq!(
        [ptx, hsaco].map(|image| image.arch.as_deref().unwrap()),
        ["sm_70", "gfx90a"]
    );
    assert_eq!(
        succeeds(outrigger().args(["exec", "--device", "sim", path.trim_end()])),
        "Hello\n"
    );

    let Some((kernels, symbols)) = judge(hsaco.read(&mut Buffer::default()).unwrap()) else {
        return;
    };
    assert_eq!(
        kernels["_start"].arguments,
        [(0, 4), (8, 8), (16, 8), (24, 8)]
    );
    for name in [
        "__outrigger_version",
        "__outrigger_heap",
        "__outrigger_staging",
        "__llvm_rpc_client",
    ] {
        assert!(symbols.contains(name), "{name}");
    }
}

#[test]
fn the_real_runtime_has_our_symbols_and_finds_no_device() {
    if !has_runtime() || Path::new("/dev/kfd").exists() {
        return;
    }
    let run = finish(outrigger().arg("devices"), b"");
    assert!(
        run.out()
            .contains("hip      missing: the driver finds no device\n"),
        "{run:?}"
    );
    let run = finish(Command::new(&*DEBUG).env("OUTRIGGER_DEVICE", "hip"), b"");
    let expected =
        "Error: NoDevice: cannot open the device \"hip\": `hip` has 0 device(s), counted from 0\n";
    assert_eq!((run.ending, &*run.err()), (Ending::Status(1), expected));
}

#[test]
#[ignore = "compiles wgpu"]
fn a_loop_gets_the_code_for_its_chip() {
    let run = |chip| {
        on_stand_in(
            chip,
            Command::new(release("conformance")).arg("extracted_code"),
        )
    };
    for (chip, machine) in [
        ("gfx950:sramecc+:xnack-", 0x5f),
        ("gfx1103", 0x54),
        ("gfx1201", 0x59),
    ] {
        let Some(run) = run(chip) else { return };
        assert!(
            run.err()
                .starts_with(&format!("loaded machine {machine:#x} on 1\nlaunched ")),
            "{run:?}"
        );
        assert!(
            run.out()
                .contains("hipModuleLaunchKernel failed with hipErrorOfTheStandIn"),
            "{run:?}"
        );
    }
    let run = run("gfx90a:xnack-").unwrap();
    assert!(
        run.out().contains("build it with `--amd-chips gfx90a`"),
        "{run:?}"
    );
}

#[test]
fn a_chip_without_code_is_only_opened_by_name() {
    let Some(folder) = &*STAND_IN else { return };
    for (chip, is_taken) in [("gfx1100", true), ("gfx1030", false)] {
        let mut command = Command::new(&*DEBUG);
        command.arg("extracted_code").env_remove("OUTRIGGER_DEVICE");
        let run = finish(
            command.env("LD_LIBRARY_PATH", folder).env("CHIP", chip),
            b"",
        );
        assert_eq!(run.out().contains(chip), is_taken, "{run:?}");
        assert_eq!(run.ending == Ending::Status(0), !is_taken, "{run:?}");
    }
}

#[test]
fn a_panic_needs_no_atomics_on_the_bus_and_a_watchdog_is_named() {
    for (status, phrase) in [("0", "item 0 panicked"), ("702", "the watchdog of a card")] {
        let mut command = Command::new(&*DEBUG);
        command.arg("extracted_code").env("STATUS", status);
        let Some(run) = on_stand_in("gfx1100", &mut command) else {
            return;
        };
        assert!(run.out().contains(phrase), "{run:?}");
    }
}

#[test]
fn the_loader_runs_an_hsaco_and_no_ptx() {
    let Some((hsaco, ptx)) = built("original.hsaco").zip(built("original.ptx")) else {
        return;
    };
    let run = |chip, image| {
        on_stand_in(
            chip,
            outrigger()
                .args(["exec", "--threads", "64"])
                .arg(image)
                .arg("17"),
        )
    };
    let Some(ran) = run("gfx90a:xnack-", &hsaco) else {
        return;
    };
    let calls = "loaded machine 0x3f on 1\nlaunched 1 blocks of 64 on 1\n";
    assert_eq!((ran.ending, &*ran.err()), (Ending::Status(17), calls));
    for (chip, image) in [("gfx1100", &hsaco), ("gfx90a", &ptx)] {
        let refused = run(chip, image).unwrap();
        assert!(
            refused
                .err()
                .ends_with(&format!("`hip:1` runs only an hsaco for {chip}\n")),
            "{refused:?}"
        );
    }
    let listing = on_stand_in("gfx90a", outrigger().arg("devices")).unwrap();
    assert!(
        listing
            .out()
            .contains("hip:1    A card (gfx90a)\n         104 processors, 1024 MiB"),
        "{listing:?}"
    );
}
