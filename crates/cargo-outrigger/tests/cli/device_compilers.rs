//! The configuration of device compilers, with small shell commands as their tools.
#![cfg(unix)]

use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use tempfile::TempDir;

use crate::disasm::{assert_has, disasm, outrigger, printed, refusal};
use crate::inspect::{corpus, offload_file};

/// A command that reads `settings` from a folder of its own.
fn configured(settings: &str, flags: &str) -> (Command, TempDir) {
    let folder = tempfile::Builder::new()
        .prefix("my settings ")
        .tempdir()
        .unwrap();
    let file = folder.path().join("mine.toml");
    std::fs::write(&file, settings).unwrap();
    let mut command = disasm(flags, &corpus("cuda/k.ptx"));
    command.arg("--config").arg(file);
    (command, folder)
}

/// What goes wrong with an entry for PTX that has these further keys.
fn failure(keys: &str) -> String {
    let (mut command, _folder) = configured(
        &format!("[device-compilers.mine]\ninput = 'ptx'\n{keys}"),
        "--compiler mine",
    );
    refusal(&mut command)
}

fn script(file: &Path, body: &str) {
    // A file that this process has open for writing cannot be run, and other tests' forks would inherit it.
    let mut write = Command::new("sh");
    printed(
        write
            .args(["-c", "printf '#!/bin/sh\\n%s\\n' \"$1\" > \"$0\""])
            .arg(file)
            .arg(body),
    );
    std::fs::set_permissions(file, std::fs::Permissions::from_mode(0o755)).unwrap();
}

#[test]
fn entries_chain_by_kind_and_words_meet_no_shell() {
    let settings = r#"
        [device-compilers.first]
        input = "ptx"
        steps = [["./bin/my tool", "{input}", "half way"]]
        listing = "half way"
        output = "mine"

        [device-compilers.second]
        input = ["Mine"]
        variants = ["one", "two"]
        env = { GREETING = "hello" }
        steps = [
            ["cp", "{input}", "copy"],
            ["sh", "-c", 'cat copy; echo "$GREETING" "$@"', "sh", "{variant}", "{arch}", "{{x}} $(false); *"],
        ]
    "#;
    let (mut command, folder) = configured(
        &settings.replace('\n', "\r\n"),
        "--compiler second --variant two,one",
    );
    std::fs::create_dir(folder.path().join("bin")).unwrap();
    script(
        &folder.path().join("bin/my tool"),
        r#"grep -c entry "$1" > "$2""#,
    );
    let expected = |variant| {
        format!(
            "// image 1 (ptx sm_90) -> first -> second {variant}\n2\nhello {variant} sm_90 {{x}} $(false); *\n"
        )
    };
    assert_eq!(
        printed(&mut command),
        [expected("two"), expected("one")].join("\n")
    );
}

#[test]
fn a_file_changes_a_shipped_entry_key_by_key() {
    let settings = "[device-compilers.ptxas]\nvariants = ['sm_999']\n[tools.ptxas]\npaths = 'bin/ptxas'\n[tools.nvdisasm]\npaths = ['absent', 'echo']";
    let (mut command, folder) = configured(settings, "--compiler ptxas");
    std::fs::create_dir(folder.path().join("bin")).unwrap();
    script(&folder.path().join("bin/ptxas"), r#"echo "$1" > out.cubin"#);
    assert_has(
        &printed(&mut command),
        &["-> ptxas sm_999 -> nvdisasm", "--print-code"],
    );
}

#[test]
fn a_missing_tool_is_named_once_with_how_to_get_it() {
    let output = disasm("", &corpus("sycl/sycl-aot-gen-and-spirv.exe"))
        .env("PATH", "")
        .output()
        .unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert_has(&String::from_utf8_lossy(&output.stdout), &["OpEntryPoint"]);
    let error = refusal(disasm("", &corpus("intel/kernel-skl-tgllp.ar")).env("PATH", ""));
    assert_has(
        &error,
        &["`ocloc` was not found", "intel-opencl-icd", "[tools.ocloc]"],
    );
    assert_eq!(error.matches("was not found").count(), 1);
    let list = printed(
        outrigger()
            .args(["disasm", "--list-compilers"])
            .env("PATH", ""),
    );
    assert_has(
        &list,
        &[
            "ptxas: ptx -> cubin",
            "variants: avx512,",
            "`opencl-aot` was not found",
        ],
    );
}

#[test]
fn a_tool_that_fails_or_writes_nothing_gives_its_words_and_its_step() {
    let error = failure(
        r#"steps = [["cp", "{input}", "a"], ["sh", "-c", 'echo out; printf "\033bad" >&2; exit 3'], ["true"]]"#,
    );
    assert_has(
        &error,
        &[
            "device compiler mine: step 2 of 3 failed with exit status: 3",
            "\nout\n\\u{1b}bad",
        ],
    );
    assert_has(
        &failure("steps = [['sh', '-c', 'kill -ABRT $$']]"),
        &["SIGABRT", "(it printed nothing)"],
    );
    assert_has(
        &failure("steps = [['true']]"),
        &["step 1 of 1 wrote nothing to standard output"],
    );
    let error = failure("steps = [['sh', '-c', 'echo no library; touch a.s']]\nlisting = '*.s'");
    assert_has(&error, &["wrote nothing to *.s", "\nno library"]);
    let error = failure("steps = [['echo', 'sorry'], ['cat', 'a.o']]");
    assert_has(
        &error,
        &[
            "step 2 of 2 failed",
            "step 1 of 2 wrote no file\n$ echo sorry\nsorry",
        ],
    );
    assert_has(
        &failure("steps = [['head', '-c', '9', '/dev/zero']]"),
        &["not text; set `output`"],
    );
}

#[test]
fn a_tool_that_hangs_is_stopped_with_its_children() {
    let folder = tempfile::tempdir().unwrap();
    let beat = folder.path().join("beat");
    let steps = format!(
        "[['sh', '-c', 'echo thinking; while echo >> \"$0\"; do sleep 0.05; done & wait', {beat:?}]]"
    );
    let error = failure(&format!("timeout = 1\nsteps = {steps}"));
    assert_has(
        &error,
        &[
            "step 1 of 1 was stopped after 1 s",
            "`timeout`",
            "\nthinking",
        ],
    );
    let beats = beat.metadata().unwrap().len();
    std::thread::sleep(Duration::from_millis(300));
    assert_eq!(beat.metadata().unwrap().len(), beats);
}

#[test]
fn an_interruption_leaves_no_files() {
    let settings = "[device-compilers.mine]\ninput = 'ptx'\nsteps = [['sh', '-c', 'kill -TERM $PPID; sleep 600']]";
    let (mut command, _folder) = configured(settings, "--compiler mine");
    let temporary = tempfile::tempdir().unwrap();
    assert_eq!(
        command
            .env("TMPDIR", temporary.path())
            .output()
            .unwrap()
            .status
            .code(),
        None
    );
    assert_eq!(temporary.path().read_dir().unwrap().count(), 0);
}

#[test]
fn mistakes_in_settings_name_the_file_and_the_place() {
    for (keys, expected) in [
        ("stepz = []", ["line 3", "unknown field `stepz`"]),
        (
            "steps = ['cat {input}']",
            [
                "line 3",
                "a step is a list of words, such as [\"llc\", \"-O3\"]",
            ],
        ),
        (
            "steps = [['cat']]\nlisting = 3",
            ["line 4", "a string or a list of strings"],
        ),
        ("", ["[device-compilers.mine]", "`steps` must list"]),
        (
            "steps = [[]]",
            ["[device-compilers.mine]", "step 1 is empty"],
        ),
        (
            "steps = [['cat', '{file}']]",
            ["uses {file}", "{input}, {variant}, {arch}"],
        ),
        (
            "steps = [['cat', '{variant}']]",
            ["[device-compilers.mine]", "list the `variants`"],
        ),
        (
            "steps = [['cat']]\nvariants = ['a']",
            ["[device-compilers.mine]", "no step uses {variant}"],
        ),
        (
            "steps = [['cat']]\nlisting = '*/*'",
            ["[device-compilers.mine]", "at most one `*`"],
        ),
    ] {
        let error = failure(keys);
        assert_has(&error, &expected);
        assert_has(&error, &["mine.toml"]);
    }
}

#[test]
fn settings_come_from_the_user_and_never_from_beside_the_file() {
    let folder = tempfile::tempdir().unwrap();
    let here = folder.path();
    let entry = "[device-compilers.mine]\ninput = 'ptx'\nsteps = [['echo', 'it ran']]";
    for place in [".", "outrigger", ".outrigger", ".config/outrigger"] {
        std::fs::create_dir_all(here.join(place)).unwrap();
        for name in ["compilers.toml", "outrigger.toml"] {
            std::fs::write(here.join(place).join(name), entry).unwrap();
        }
    }
    std::fs::copy(corpus("cuda/k.ptx"), here.join("k.ptx")).unwrap();
    let command = || disasm("--compiler mine", &here.join("k.ptx"));
    let error = refusal(
        command()
            .current_dir(here)
            .env("XDG_CONFIG_HOME", ".")
            .env("HOME", "."),
    );
    assert_has(&error, &["no device compiler called mine"]);
    assert_has(
        &printed(command().env("XDG_CONFIG_HOME", here)),
        &["it ran"],
    );
    assert_has(
        &printed(command().env_remove("XDG_CONFIG_HOME").env("HOME", here)),
        &["it ran"],
    );

    // rustup would take this folder's word for where rustc is.
    std::fs::create_dir_all(here.join("fake/bin")).unwrap();
    std::fs::create_dir_all(here.join("fake/lib")).unwrap();
    script(&here.join("fake/bin/rustc"), "exit 1");
    std::fs::write(
        here.join("rust-toolchain.toml"),
        format!("[toolchain]\npath = {:?}", here.join("fake")),
    )
    .unwrap();
    let mut bitcode = disasm("", &corpus("intel/kernel.bc"));
    assert_has(
        &printed(bitcode.current_dir(here).env_remove("RUSTUP_TOOLCHAIN")),
        &["define "],
    );
}

#[test]
fn an_architecture_from_the_file_cannot_become_a_flag() {
    let (_, folder) = configured(
        "[device-compilers.mine]\ninput = 'ptx'\nsteps = [['echo', '{arch}']]",
        "",
    );
    let ptx = std::fs::read(corpus("cuda/k.ptx")).unwrap();
    let file = offload_file(folder.path(), &[(("arch", "--output=x"), &ptx)]);
    let error =
        refusal(disasm("--compiler mine --config", &file).arg(folder.path().join("mine.toml")));
    assert_has(&error, &["is not the name of an architecture"]);
}
