//! Profiles, flags and tools of the user's own.

use std::process::Command;

use outrigger_testkit::tool;

use super::{PROBE, Project, assert_says, check_probe, fails};
use crate::support::{executables, succeeds};

/// Between them, these have each value of `opt-level`, `debug`, `split-debuginfo` and `strip`.
const PROFILES: [&str; 6] = [
    "opt-level = 0, debug = 'none', strip = 'symbols', codegen-units = 1",
    "opt-level = 1, debug = 'line-directives-only', strip = 'debuginfo'",
    "opt-level = 2, debug = 'line-tables-only', strip = 'none', incremental = false",
    "opt-level = 3, debug = 'limited', split-debuginfo = 'unpacked', debug-assertions = false",
    "opt-level = 's', debug = 'full', split-debuginfo = 'packed'",
    "opt-level = 'z', debug = false, split-debuginfo = 'off', overflow-checks = false",
];

#[test]
#[ignore = "links with optimisation several times"]
fn each_level_of_optimisation_debug_information_and_stripping_works() {
    let project = Project::package("levels", "main.rs", PROBE);
    let manifest = project.read("Cargo.toml");
    for settings in PROFILES {
        let profile = format!("[profile.dev.package]\nlevels = {{ {settings} }}");
        project.write("Cargo.toml", &format!("{manifest}{profile}"));
        check_probe(&project.build(""));
    }
}

#[test]
fn a_build_for_a_newer_instruction_set_alone_refuses_older_ones() {
    let program = Project::package("newer", "main.rs", PROBE).build("--cpu-levels x86-64-v3");
    if is_x86_feature_detected!("avx2") {
        check_probe(&program);
    }
    let errors = fails(
        Command::new(program)
            .env("OUTRIGGER_DEVICE", "cpu")
            .env("OUTRIGGER_CPU", "x86-64"),
    );
    assert_says(&errors, &["needs x86-64-v3; add x86-64 to `--cpu-levels`"]);
}

/// In a profile, each of these would have all dependencies built again, as in the last test here.
#[test]
fn each_kind_of_lto_works_and_std_is_never_shared() {
    let project = Project::package("whole", "main.rs", PROBE);
    project.write("flags", "-C\r\nlto=fat\r\n-Cprefer-dynamic\r\n");
    for flags in [
        "-Clto=off -Cembed-bitcode=no",
        "--codegen lto=thin -C prefer_dynamic",
        "@flags",
    ] {
        let mut build =
            project.tool("wrap -- cargo rustc --message-format=json-render-diagnostics --");
        let messages = succeeds(build.args(flags.split(' ')));
        check_probe(&crate::support::executables_in(&messages)[0]);
    }
}

#[test]
#[ignore = "links with optimisation several times"]
fn loops_run_with_coverage_and_profiles_and_the_hosts_code_is_counted() {
    let Some(profdata) = tool("llvm-profdata-22") else {
        return;
    };
    let project = Project::package("counted", "main.rs", PROBE);
    let build = |flag: &str| {
        let mut build =
            project.tool("wrap -- cargo rustc --message-format=json-render-diagnostics --");
        let messages = succeeds(build.args(["-Copt-level=3", flag]));
        crate::support::executables_in(&messages).remove(0)
    };
    let [raw, merged] = ["run.profraw", "run.profdata"].map(|name| project.path(name));
    for flag in ["-Cinstrument-coverage", "-Cprofile-generate"] {
        let mut program = Command::new(build(flag));
        program.env("OUTRIGGER_DEVICE", "cpu");
        let said = succeeds(program.env("LLVM_PROFILE_FILE", &raw));
        assert_eq!(said, "cpu ran extracted code\n");
        let mut show = Command::new(&profdata);
        let counts = succeeds(show.args(["show", "--all-functions", "--counts"]).arg(&raw));
        let has_the_hosts_items = |word: &str| word == "100";
        assert!(
            counts
                .split(|c: char| !c.is_alphanumeric())
                .any(has_the_hosts_items),
            "{counts}"
        );
    }
    succeeds(
        Command::new(&profdata)
            .args(["merge", "-o"])
            .args([&merged, &raw]),
    );
    check_probe(&build(&format!("-Cprofile-use={}", merged.display())));
}

#[test]
fn a_program_and_a_library_may_have_the_names_of_our_dependencies() {
    const CHECKED: &str = r#"
        let error = outrigger::Device::named("cpu").unwrap().map(0..3, |i| i as u8 + 254).unwrap_err();
        assert!(error.to_string().contains("overflow") && cfg!(debug_assertions), "{error}");"#;
    let project = Project::new(&format!(
        "--- Cargo.toml
[package]
name = 'glow'
edition = '2024'
metadata.outrigger.devices = ['cpu']
[dependencies]
$OUTRIGGER
--- src/lib.rs
pub fn check() {{ {CHECKED} }}
--- src/bin/outrigger_abi.rs
fn main() {{ glow::check(); {CHECKED} }}
--- src/bin/outrigger_runtime.rs
fn main() {{ {CHECKED} }}"
    ));
    let programs = executables(&mut project.tool("build"));
    assert_eq!(programs.len(), 2);
    for program in programs {
        succeeds(&mut Command::new(program));
    }
}

#[test]
fn a_static_program_loads_no_driver() {
    let project = Project::package("alone", "main.rs", PROBE);
    let mut build = project.tool(
        "wrap -- cargo rustc --message-format=json-render-diagnostics -- -Ctarget-feature=+crt-static",
    );
    let program = crate::support::executables_in(&succeeds(&mut build)).remove(0);
    let on = |device| {
        let mut command = Command::new(&program);
        command.env("OUTRIGGER_DEVICE", device);
        command
    };
    assert_eq!(succeeds(&mut on("")), "cpu ran extracted code\n");
    assert_says(&fails(&mut on("opencl")), &["without `+crt-static`"]);
}

#[test]
#[ignore = "builds all dependencies again"]
fn the_users_flags_linker_wrapper_and_build_folder_are_kept_with_fat_lto_and_abort() {
    let Some(clang) = tool("clang-22") else {
        return;
    };
    let source = format!("{PROBE}const _: () = assert!(cfg!(mine) && cfg!(panic = \"abort\"));");
    let project = Project::package("unusual", "main.rs", &source);
    let spy = |log: &str, program: &str| {
        let log = project.path(log);
        format!("#!/bin/sh\necho \"$@\" >>{log:?}\nexec {program} \"$@\"\n")
    };
    project.write("wrapper", &spy("wrapper.log", ""));
    project.write("linker", &spy("linker.log", clang.to_str().unwrap()));
    project.append(
        ".cargo/config.toml",
        "build.build-dir = 'intermediates'
profile.dev.lto = 'fat'
profile.dev.panic = 'abort'
[target.x86_64-unknown-linux-gnu]
linker = './linker'
rustflags = ['--cfg=mine', '-Ctarget-cpu=native', '-Clink-arg=-Wl,-rpath,/mine']",
    );
    let program = executables(
        project
            .tool("build")
            .env("RUSTC_WRAPPER", project.path("wrapper")),
    )
    .remove(0);

    check_probe(&program);
    assert_says(
        &project.read("wrapper.log"),
        &["--crate-name rayon ", "--crate-name unusual "],
    );
    assert_says(
        &project.read("linker.log"),
        &["deps/unusual-", "-rpath,/mine"],
    );
    assert!(project.path("intermediates/outrigger").is_dir());
    assert!(!project.path("intermediates/debug").exists());
    let on_host = Command::new(program)
        .env("OUTRIGGER_DEVICE", "host")
        .output();
    assert_eq!(
        on_host.unwrap().status.code(),
        None,
        "a panic on `host` aborts"
    );

    // rustc would drop the first store, since nothing could see it after an abort.
    let stores = "
        #[inline(never)]
        fn mark(cell: &mut u32, table: &[u32], i: usize) { *cell = 7; *cell = table[i]; }
        fn main() {
            let (dev, table) = (outrigger::Device::named(\"cpu\").unwrap(), vec![1, 2]);
            let mut cells = dev.buffer(3, 0).unwrap();
            dev.for_each_chunk(&mut cells, 1, |i, cell| mark(&mut cell[0], &table, i)).unwrap_err();
            print!(\"{}\", cells.to_vec().unwrap()[2]);
        }";
    project.write("src/main.rs", stores);
    let optimised = project.build("--config profile.dev.package.unusual.opt-level=3");
    assert_eq!(succeeds(&mut Command::new(optimised)), "7");

    // This is how a crate loses its portable path.
    let tuned = "
        #[cfg(target_feature = \"sse4.2\")]
        fn mix(i: usize) -> u32 { unsafe { std::arch::x86_64::_mm_crc32_u32(1, i as u32) } }
        fn main() { println!(\"{:?}\", outrigger::Device::open().unwrap().map(0..9, mix)) }";
    project.write("src/main.rs", tuned);
    assert_says(
        &fails(&mut project.tool("build")),
        &["crc32", "`-C target-cpu=native`", "build without"],
    );
}

#[test]
#[ignore = "builds all dependencies six times"]
fn each_setting_works_for_the_dependencies_too() {
    let project = Project::package("everywhere", "main.rs", PROBE);
    let manifest = project.read("Cargo.toml");
    let lto = ["'off'", "false", "'thin'", "true", "'fat'", "'thin'"];
    for ((settings, lto), panic) in PROFILES
        .iter()
        .zip(lto)
        .zip(["unwind", "abort"].iter().cycle())
    {
        let profile = format!("inherits = 'release', lto = {lto}, panic = '{panic}', {settings}");
        project.write(
            "Cargo.toml",
            &format!("{manifest}[profile]\nown = {{ {profile} }}"),
        );
        check_probe(&project.build("--profile own --target-dir target"));
    }
}
