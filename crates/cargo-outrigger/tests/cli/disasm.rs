use std::path::Path;
use std::process::{Command, Output};

use outrigger_testkit::tool;

use crate::inspect::{corpus, offload_file};

/// `outrigger`, without the settings of whoever runs the tests.
pub fn outrigger() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_outrigger"));
    command.env("XDG_CONFIG_HOME", env!("CARGO_TARGET_TMPDIR"));
    // Other tests' OpenCL drivers would hide Intel's from opencl-aot.
    command.env_remove("OCL_ICD_VENDORS");
    command
}

pub fn disasm(flags: &str, file: &Path) -> Command {
    let mut command = outrigger();
    command
        .arg("disasm")
        .arg(file)
        .args(flags.split_whitespace());
    command
}

#[track_caller]
pub fn printed(command: &mut Command) -> String {
    let Output {
        status,
        stdout,
        stderr,
    } = command.output().unwrap();
    assert!(
        status.success(),
        "{command:?}: {}",
        String::from_utf8_lossy(&stderr)
    );
    String::from_utf8(stdout).unwrap()
}

#[track_caller]
pub fn refusal(command: &mut Command) -> String {
    let Output { status, stderr, .. } = command.output().unwrap();
    let stderr = String::from_utf8(stderr).unwrap();
    assert_eq!(status.code(), Some(1), "{command:?}: {stderr}");
    stderr
}

#[track_caller]
pub fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in:\n{text}");
    }
}

fn titles(listing: &str) -> Vec<&str> {
    listing
        .lines()
        .filter(|line| line.starts_with("// image ") || line.starts_with("// host "))
        .collect()
}

#[test]
fn ptx_spirv_and_x86_need_no_other_program() {
    let alone = |flags, name| printed(disasm(flags, &corpus(name)).env("PATH", ""));
    let ptx = std::fs::read_to_string(corpus("cuda/k.ptx")).unwrap();
    assert!(
        alone("", "cuda/k.ptx")
            .lines()
            .skip(1)
            .eq(ptx.lines().map(str::trim_end))
    );
    assert_has(
        &alone("--kind ptx", "cuda/compress-all-size.fatbin"),
        &[".entry saxpy(", "fma.rn.f32"],
    );
    assert_has(
        &alone("", "sycl/sycl-compress.exe"),
        &["OpEntryPoint Kernel", "OpFMul %f32"],
    );
    assert_has(
        &alone("", "intel/kernel-cpu-avx512.elf"),
        &["Saxpy", "zmm0"],
    );
    for name in [
        "cuda/k.o",
        "cuda/libk.a",
        "clang-cuda/k-coff.obj",
        "clang-cuda/k-macho.o",
        "clang-cuda/k-host.s",
    ] {
        let listing = alone("--host --kernel launch", name);
        assert_has(&listing, &["launch", "__cudaPushCallConfiguration"]);
        assert!(!listing.contains("__cudaRegisterFunction"), "{listing}");
    }
    assert_has(&alone("--host", "clang-cuda/k-pe.dll"), &["ret"]);
}

#[test]
fn bitcode_and_amd_code_need_only_the_toolchain() {
    for (name, expected) in [
        ("sycl/sycl.s", "spir_kernel void @_ZTS5Saxpy"),
        ("hip/k-ccob-v3.hipfb", "s_endpgm"),
    ] {
        assert_has(&printed(&mut disasm("", &corpus(name))), &[expected]);
        let error = refusal(
            disasm("", &corpus(name))
                .env("PATH", "")
                .env_remove("OUTRIGGER_LLVM"),
        );
        assert_has(
            &error,
            &[
                "cannot run rustc",
                "OUTRIGGER_LLVM",
                "device compiler llvm-",
            ],
        );
    }
}

/// The instructions of one of our listings, as their addresses and texts.
fn instructions(listing: &str) -> Vec<(u64, &str)> {
    listing
        .lines()
        .filter_map(|line| line.trim_start().split_once("  "))
        .filter_map(|(address, text)| Some((u64::from_str_radix(address, 16).ok()?, text)))
        .collect()
}

#[test]
fn amd_code_and_its_jumps_agree_with_llvm_objdump() {
    let Some(objdump) = tool("llvm-objdump-22") else {
        return;
    };
    for arch in [
        "gfx906-cov4",
        "gfx90a",
        "gfx1100",
        "gfx11-generic",
        "gfx1201",
    ] {
        let file = corpus(&format!("hip/k.{arch}.hsaco"));
        let theirs = printed(Command::new(&objdump).arg("-d").arg(&file));
        let ours = printed(&mut disasm("", &file));
        let ours = instructions(&ours);
        assert!(ours.len() > 100);
        let mut function = 0;
        let mut matched = 0;
        for line in theirs.lines() {
            if line.ends_with(">:") {
                function = u64::from_str_radix(&line[..16], 16).unwrap();
            }
            let Some((text, comment)) = line.split_once("// ") else {
                continue;
            };
            let address = u64::from_str_radix(&comment[..12], 16).unwrap();
            let expected = match comment.split_once("+0x") {
                Some((_, offset)) => {
                    let target =
                        function + u64::from_str_radix(offset.trim_end_matches('>'), 16).unwrap();
                    format!("{} .L{target:x}", text.split_whitespace().next().unwrap())
                }
                None => text.trim().to_owned(),
            };
            match ours.iter().find(|(at, _)| *at == address) {
                Some((_, text)) => {
                    assert_eq!(*text, expected);
                    matched += 1;
                }
                None => assert!(
                    ["s_nop 0", "s_code_end"].contains(&&*expected),
                    "{line} is missing"
                ),
            }
        }
        assert_eq!(matched, ours.len());
    }
}

#[test]
fn spirv_has_the_instructions_that_spirv_dis_finds() {
    let Some(spirv_dis) = tool("spirv-dis") else {
        return;
    };
    let opcodes = |text: String| -> Vec<String> {
        text.lines()
            .filter(|line| !line.starts_with(';'))
            .filter_map(|line| {
                line.split_whitespace()
                    .find(|word| word.starts_with("Op"))
                    .map(str::to_owned)
            })
            .collect()
    };
    for name in [
        "spirv/vulkan-glslang.spv",
        "spirv/opencl-clang.spv",
        "intel/kernel.spv",
    ] {
        let ours = opcodes(printed(&mut disasm("", &corpus(name))));
        assert!(ours.len() > 50);
        assert_eq!(
            ours,
            opcodes(printed(Command::new(&spirv_dis).arg(corpus(name))))
        );
    }
}

#[test]
fn instructions_know_their_source_lines() {
    let Some(clang) = tool("clang-22") else {
        return;
    };
    let folder = tempfile::tempdir().unwrap();
    let source = folder.path().join("my é.c");
    let text = "float sum(float a, float b) {\r\n  return a + b;\r\n}\r\n\
        float product(float a, float b, int n) {\r\n  while (n-- > 0)\r\n    a *= b;\r\n  return a;\r\n}\r\n";
    std::fs::write(&source, text).unwrap();
    let targets = [
        ("--target=x86_64-linux -c", "--host", "mulss"),
        ("--target=x86_64-linux -c -gdwarf-4", "--host", "mulss"),
        (
            "--target=x86_64-linux -c -gline-directives-only",
            "--host",
            "mulss",
        ),
        (
            "--target=x86_64-linux -c",
            "--host --compiler llvm-objdump",
            "mulss",
        ),
        (
            "--target=i386-linux -msse -mfpmath=sse -c",
            "--host",
            "mulss",
        ),
        (
            "--target=x86_64-linux -shared -nostdlib -fuse-ld=lld",
            "--host",
            "mulss",
        ),
        ("--target=x86_64-linux -S", "--host", "mulss"),
        ("--target=x86_64-windows-gnu -c", "--host", "mulss"),
        ("--target=x86_64-windows-msvc -S", "--host", "mulss"),
        ("--target=arm64-apple-macos -c", "--host", "fmul"),
        ("--target=aarch64-linux -c", "--host", "fmul"),
        (
            "--target=amdgcn-amd-amdhsa -mcpu=gfx90a -nogpulib -c",
            "",
            "v_mul_f32",
        ),
        (
            "--target=amdgcn-amd-amdhsa -mcpu=gfx90a -nogpulib -c -emit-llvm",
            "",
            "fmul",
        ),
        (
            "--target=amdgcn-amd-amdhsa -mcpu=gfx90a -nogpulib -c -emit-llvm",
            "--compiler llc",
            "v_mul_f32",
        ),
        (
            "--target=nvptx64-nvidia-cuda -march=sm_80 --cuda-feature=+ptx70 -S",
            "",
            "mul.rn.f32",
        ),
    ];
    for (target, flags, multiply) in targets {
        let object = folder.path().join("out");
        printed(
            Command::new(&clang)
                .args(["-O1", "-g", "-ffunction-sections"])
                .args(target.split(' '))
                .arg(&source)
                .arg("-o")
                .arg(&object),
        );
        let listing = printed(&mut disasm(
            &format!("--lines --hide debug,comments --kernel product {flags}"),
            &object,
        ));
        let (before, _) = listing
            .split_once(multiply)
            .unwrap_or_else(|| panic!("{target}: {listing}"));
        let place = before
            .lines()
            .rfind(|line| line.starts_with("// "))
            .unwrap();
        assert!(place.ends_with("my é.c:6"), "{target}: {listing}");
        assert!(!listing.contains("sum"), "{target}: {listing}");
    }
}

#[test]
fn filters_choose_images_functions_and_lines() {
    let file = corpus("hip/k.hipfb");
    assert_eq!(titles(&printed(&mut disasm("--image 2", &file))).len(), 1);
    let listing = printed(&mut disasm(
        "--arch gfx1100 --kernel block_sum(Params",
        &file,
    ));
    assert_eq!(titles(&listing).len(), 1);
    assert!(
        listing.contains("s_barrier") && !listing.contains("saxpy"),
        "{listing}"
    );
    let brief = printed(&mut disasm(
        "--hide directives,comments",
        &corpus("cuda/k.ptx"),
    ));
    assert!(
        brief.contains(".entry saxpy(")
            && !brief.contains(".reg")
            && !brief.contains("Generated by"),
        "{brief}"
    );

    for (flags, name, expected) in [
        ("--image 9", "hip/k.hipfb", "there is no image 9"),
        ("--arch sm_1", "hip/k.hipfb", "passes the filters"),
        (
            "--kernel nothing",
            "hip/k.hipfb",
            "no function's name contains",
        ),
        ("--host", "cuda/k.ptx", "no host code"),
        ("", "host/plain.o", "--host prints"),
        (
            "",
            "dxil/k.dxil",
            "add a device compiler with input = \"dxil\"",
        ),
        ("", "src/k.hlsl", "not an object file"),
        ("--compiler nope", "cuda/k.ptx", "there are llc,"),
        (
            "--compiler ocloc",
            "cuda/k.ptx",
            "these do: nvdisasm, ptxas",
        ),
        (
            "--compiler ptxas --variant sm_1",
            "cuda/k.ptx",
            "it has sm_75,",
        ),
    ] {
        assert_has(&refusal(&mut disasm(flags, &corpus(name))), &[expected]);
    }
}

#[test]
fn corrupt_code_is_an_error_or_a_listing_and_never_a_crash() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("corrupt");
    let mut failures = 0;
    for (name, flags) in [
        ("intel/kernel.bc", ""),
        ("intel/kernel.spv", ""),
        ("hip/k.gfx90a.hsaco", ""),
        ("host/plain.o", "--host"),
    ] {
        let sound = std::fs::read(corpus(name)).unwrap();
        for at in (24..sound.len()).step_by(sound.len() / 8) {
            let mut bytes = sound.clone();
            bytes[at..]
                .iter_mut()
                .take(24)
                .for_each(|byte| *byte = !*byte);
            std::fs::write(&file, bytes).unwrap();
            let output = disasm(flags, &file).output().unwrap();
            let stderr = String::from_utf8_lossy(&output.stderr);
            assert!(
                matches!(output.status.code(), Some(0 | 1)) && !stderr.contains("panicked"),
                "{name} at {at}: {stderr}"
            );
            failures += usize::from(stderr.starts_with("error: "));
        }
    }
    assert!(failures >= 8);
}

#[test]
fn control_codes_do_not_reach_the_terminal() {
    let folder = tempfile::tempdir().unwrap();
    let ptx = ".version 8.0\n.target sm_80\n.file 1 \"\\033[2J\"\n.entry k()\n{\n.loc 1 1 1\n\tret; // \x1b[31m \u{9b}\u{202e}\n}\n";
    let file = offload_file(folder.path(), &[(("arch", "\x1b[1m"), ptx.as_bytes())]);
    let listing = printed(&mut disasm("--lines", &file));
    assert_has(
        &listing,
        &[
            "\\u{1b}[1m",
            "// \\u{1b}[2J:1",
            "\tret; // \\u{1b}[31m \\u{9b}\\u{202e}",
        ],
    );
    assert!(!listing.contains('\x1b'));
}

#[test]
fn ptx_becomes_the_sass_that_nvidias_tools_give() {
    let (Some(ptxas), Some(nvdisasm)) = (tool("ptxas"), tool("nvdisasm")) else {
        return;
    };
    let listing = printed(&mut disasm(
        "--compiler ptxas --variant sm_90,sm_120",
        &corpus("cuda/k.o"),
    ));
    let expected = [
        "// image 3 (ptx sm_90) -> ptxas sm_90 -> nvdisasm",
        "// image 3 (ptx sm_90) -> ptxas sm_120 -> nvdisasm",
    ];
    assert_eq!(titles(&listing), expected);

    let folder = tempfile::tempdir().unwrap();
    let cubin = folder.path().join("k.cubin");
    printed(
        Command::new(ptxas)
            .arg("-arch=sm_120")
            .arg(corpus("cuda/k.ptx"))
            .arg("-o")
            .arg(&cubin),
    );
    let sass = |text: String| -> Vec<String> {
        text.lines()
            .filter(|line| line.contains("/*0"))
            .map(|line| line.trim().to_owned())
            .collect()
    };
    let ours = sass(printed(&mut disasm(
        "--compiler ptxas --variant sm_120",
        &corpus("cuda/k.ptx"),
    )));
    assert!(ours.len() > 50);
    assert_eq!(
        ours,
        sass(printed(Command::new(nvdisasm).arg("-c").arg(&cubin)))
    );

    assert_has(
        &printed(&mut disasm("", &cubin)),
        &["(cubin sm_120) -> nvdisasm", "FFMA"],
    );
    assert_has(
        &printed(&mut disasm(
            "--compiler ptxas-rdc",
            &corpus("gcc/openacc-nvptx.exe"),
        )),
        &["EXIT"],
    );
    let too_old = refusal(&mut disasm(
        "--compiler ptxas --variant sm_75",
        &corpus("cuda/k.ptx"),
    ));
    assert_has(
        &too_old,
        &["step 1 of 1 failed", "$ ptxas -arch=sm_75", "ptxas fatal"],
    );
}

#[test]
fn llvms_and_khronoss_tools_chain_by_kind() {
    if ["llc-22", "ptxas", "spirv-dis", "icpx"]
        .into_iter()
        .any(|name| tool(name).is_none())
    {
        return;
    }
    for (compiler, name, expected) in [
        (
            "ptxas",
            "clang-cuda/k.nvptx.bc",
            ["-> llc-nvptx -> ptxas sm_90 -> nvdisasm", "BAR.SYNC"],
        ),
        (
            "llc",
            "llvm-offload/omp-gpu.o",
            ["gfx90a) -> llc", "s_endpgm"],
        ),
        (
            "llvm-dis",
            "hip/k.amdgcn.bc",
            ["-> llvm-dis", "amdgpu_kernel"],
        ),
        (
            "spirv-dis",
            "sycl/sycl.o",
            ["-> llvm-spirv -> spirv-dis", "OpControlBarrier"],
        ),
    ] {
        assert_has(
            &printed(&mut disasm(
                &format!("--compiler {compiler}"),
                &corpus(name),
            )),
            &expected,
        );
    }
}

#[test]
fn sycl_assembly_becomes_avx512_in_one_command() {
    let Some(_) = tool("opencl-aot") else { return };
    let listing = |variant| {
        printed(&mut disasm(
            &format!("--compiler opencl-aot --variant {variant}"),
            &corpus("sycl/sycl.s"),
        ))
    };
    let avx512 = listing("avx512");
    assert_has(
        &avx512,
        &["-> llvm-spirv -> opencl-aot avx512", "Saxpy", "BlockSum"],
    );
    assert!(
        avx512.lines().filter(|line| line.contains("zmm")).count() > 100,
        "{avx512}"
    );
    let avx2 = listing("avx2");
    assert!(avx2.contains("ymm") && !avx2.contains("zmm"), "{avx2}");
}

#[test]
fn sycl_assembly_becomes_intel_gpu_assembly_in_one_command() {
    let (Some(_), Some(_)) = (tool("ocloc"), tool("icpx")) else {
        return;
    };
    let listing = printed(&mut disasm(
        "--compiler ocloc --variant skl,dg2",
        &corpus("sycl/sycl.s"),
    ));
    let (skl, dg2) = listing.split_once("-> ocloc dg2").unwrap();
    assert_has(
        skl,
        &[
            "-> llvm-spirv -> ocloc skl",
            "_ZTS5Saxpy:",
            "_ZTS8BlockSum:",
            "sends (16|M0)",
        ],
    );
    assert_has(dg2, &["_ZTS5Saxpy:", "send.ugm"]);
    for name in [
        "intel/kernel-tgllp.zebin",
        "intel/kernel-skl-patchtokens.bin",
    ] {
        let listing = printed(&mut disasm("--kernel Saxpy", &corpus(name)));
        assert!(
            listing.contains("EOT") && !listing.contains("BlockSum"),
            "{listing}"
        );
    }
}
