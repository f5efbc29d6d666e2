//! Forms that the corpus lacks, made by the compilers themselves or written out here.

use std::process::Command;

use outrigger_bundle::{Binary, Search, demangle};

use crate::corpus::{bytes, list, path, sound};

/// What `tool` writes to standard output, when it runs among the corpus's sources.
fn output_of(tool: &str, arguments: &str) -> Option<Vec<u8>> {
    let mut command = Command::new(outrigger_testkit::tool(tool)?);
    Some(outrigger_testkit::output(
        command.current_dir(path("src")).args(arguments.split(' ')),
    ))
}

fn summary(data: impl Into<Vec<u8>>) -> Vec<String> {
    let binary = list(data);
    assert_eq!(binary.errors, []);
    let line = |(kind, arch, kernels, _): crate::corpus::Contents| {
        format!(
            "{kind} {} {}",
            arch.unwrap_or("-".into()),
            kernels.unwrap_or_default().join(" ")
        )
    };
    sound(&binary).into_iter().map(line).collect()
}

#[test]
fn a_fatbin_is_found_in_each_of_clangs_outputs() {
    let expected = sound(&list(bytes("cuda/default.fatbin")));
    let host = "-nocudainc -nocudalib -DNO_SDK --cuda-host-only -Xclang -fcuda-include-gpubinary -Xclang ../cuda/default.fatbin k.cu -o -";
    for form in [
        "-S -emit-llvm",
        "-c -emit-llvm --target=arm64-apple-macos11",
        "-S --target=arm64-apple-macos11",
        "-S --target=x86_64-pc-windows-msvc",
    ] {
        let Some(output) = output_of("clang-22", &format!("{host} {form}")) else {
            return;
        };
        let binary = list(output);
        assert_eq!(binary.errors, [], "{form}");
        assert!(sound(&binary) == expected, "{form}");
    }
}

#[test]
fn a_fatbin_is_found_among_quads() {
    let fatbin = bytes("cuda/default.fatbin");
    let quads = fatbin
        .as_chunks()
        .0
        .iter()
        .map(|&quad| format!(".quad {:#018x}\n", u64::from_le_bytes(quad)));
    let text = format!(
        ".section .nv_fatbin, \"a\"\n.align 8\nfatbinData:\n{}.text\n",
        quads.collect::<String>()
    );
    assert!(sound(&list(text)) == sound(&list(fatbin)));
    assert!(
        list(".section .nv_fatbin\n.incbin \"k.fatbin\"\n").errors[0]
            .cause
            .contains("assemble the file")
    );
}

#[test]
fn gccs_assembly_has_its_ir_and_only_the_launched_functions() {
    let text = "\t.section\t.gnu.offload_lto_f._omp_fn.0.3.1e80,\"e\",@progbits\n\t.string\t\"a\\002\"\n\
        \t.section\t.gnu.offload_lto_f._omp_fn.1.4.1e80,\"e\",@progbits\n\t.ascii\t\"b\"\n\
        \t.section\t.gnu.offload_funcs,\"aw\"\n\t.quad\tf._omp_fn.0\n";
    assert_eq!(summary(text), ["gcc-lto-gimple - f._omp_fn.0"]);
    assert_eq!(sound(&list(text))[0].3, b"a\x02\0b");
}

#[test]
fn metadata_can_mark_a_kernel() {
    let text = "target triple = \"nvptx64-nvidia-cuda\"\ndefine void @helper() {\n}\ndefine void @\"a b\"() {\n}\n\
        !0 = !{ptr @\"a b\", !\"kernel\", i32 1}\n!1 = !{ptr @helper, !\"maxntidx\", i32 1}\n";
    assert_eq!(summary(text), ["llvm-ir-text - a b"]);
}

#[test]
fn ptx_comments_and_strings_declare_nothing() {
    let text = "/* .target sm_1 */ .version 8.0\n.target sm_80, debug\n.file 1 \"a//{ .entry b\"\n// .entry c {\n\
        .extern .entry d();\n.visible .entry /* */ k()\n{\n}\n";
    assert_eq!(summary(text), ["ptx sm_80 k"]);
}

#[test]
fn crlf_text_reads_the_same() {
    for name in [
        "cuda/k.ptx",
        "hip/k-bundle.s",
        "hip/k-rdc-host-and-device.s",
        "clang-cuda/k-host.s",
    ] {
        let text = String::from_utf8(bytes(name)).unwrap();
        assert_eq!(summary(text.replace('\n', "\r\n")), summary(text), "{name}");
    }
}

#[test]
fn a_search_finds_images_among_other_data() {
    let names = [
        "cuda/default.fatbin",
        "hip/k-ccob-v3.hipfb",
        "spirv/vulkan-glslang.spv",
        "intel/kernel.bc",
        "cuda/k.sm_90.cubin",
    ];
    let data: Vec<u8> = names
        .iter()
        .flat_map(|name| [&b"other data"[..], &bytes(name)].concat())
        .collect();
    let binary = Binary::from_bytes(data, Search::Everywhere);
    assert_eq!(binary.errors, []);
    assert!(
        sound(&binary)
            .into_iter()
            .eq(names.iter().flat_map(|name| sound(&list(bytes(name)))))
    );
}

#[test]
fn a_large_file_is_mapped_and_reads_the_same() {
    let fatbin = bytes("cuda/default.fatbin");
    let mut file = tempfile::NamedTempFile::new().unwrap();
    std::io::Write::write_all(&mut file, &fatbin.repeat(1300)).unwrap();
    let images = sound(&Binary::open(file.path(), Search::Sections).unwrap());
    let one = sound(&list(fatbin));
    assert!(images.len() == 3900 && images.chunks(3).all(|chunk| chunk == one));
}

#[test]
fn symbols_are_demangled() {
    let rust = "_ZN3app5trace17h0123456789abcdefE";
    let expected = [("_ZTS5Saxpy", "Saxpy".into()), (rust, "app::trace".into())];
    assert_eq!(demangle(["_ZTS5Saxpy", rust, "f", "_f"]), expected.into());
}
