//! `--whole-program`: the programs in `conformance/programs` on the simulator with its checks on, against the host.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;

use outrigger_testkit::tool;

use crate::machines::ARM;
use crate::support::{
    Ending, Run, build_plainly, closed_pipe, finish, finish_with, outrigger, succeeds, workspace,
};

const TEXT: &str = "The cat saw the dog.\r\nDer Fuß, der FUSS und 12 Äpfel\nthe end 2024-05-17";

/// With `OUTRIGGER_TEST_ARM`, the programs and the loader are for that machine.
static LOADER_FOR_ARM: LazyLock<Option<PathBuf>> = LazyLock::new(|| {
    std::env::var_os("OUTRIGGER_TEST_ARM")?;
    ARM.build_plainly("-p=cargo-outrigger --bin=outrigger")
        .pop()
});

static NATIVE: LazyLock<Vec<PathBuf>> = LazyLock::new(|| match *LOADER_FOR_ARM {
    Some(_) => ARM.build_plainly("-p=programs"),
    None => build_plainly(&["calculate", "mirror", "pick", "probe", "search", "words"]),
});

static IMAGES: LazyLock<Vec<PathBuf>> = LazyLock::new(|| {
    let mut build = outrigger();
    build.args("build --whole-program --devices sim --locked -p programs".split(' '));
    build.args(LOADER_FOR_ARM.iter().flat_map(|_| ["--target", ARM.triple]));
    succeeds(build.current_dir(workspace()))
        .lines()
        .map(PathBuf::from)
        .collect()
});

fn start(program: &Path) -> Command {
    match *LOADER_FOR_ARM {
        Some(_) => ARM.run(program),
        None => Command::new(program),
    }
}

fn find<'a>(files: &'a [PathBuf], name: &str) -> &'a Path {
    files.iter().find(|file| file.ends_with(name)).unwrap()
}

fn on_sim(flags: &[&str], name: &str) -> Command {
    let mut command = LOADER_FOR_ARM.as_deref().map_or_else(outrigger, start);
    command
        .args(["exec", "--device", "sim"])
        .args(flags)
        .arg(find(&IMAGES, name))
        .env_clear();
    command
}

/// The contents of each file in a folder, and the target of each link.
fn files(folder: &Path) -> BTreeMap<PathBuf, String> {
    let mut found = BTreeMap::new();
    for entry in folder.read_dir().unwrap().map(Result::unwrap) {
        let (path, name) = (entry.path(), PathBuf::from(entry.file_name()));
        match path.read_link() {
            Ok(target) => found.extend([(name, format!("-> {target:?}"))]),
            _ if path.is_dir() => found.extend(
                files(&path)
                    .into_iter()
                    .map(|file| (name.join(file.0), file.1)),
            ),
            _ => found.extend([(name, fs::read(path).unwrap().escape_ascii().to_string())]),
        }
    }
    found
}

/// Has `run` start a program on both sides, each in a folder of the same files. The two must do the same, and end so.
#[track_caller]
fn compare(name: &str, ending: Ending, run: impl Fn(&mut Command) -> Run) {
    let [native, simulated] = [start(find(&NATIVE, name)), on_sim(&[], name)].map(|mut command| {
        let folder = tempfile::tempdir().unwrap();
        let path = |name: &[u8]| folder.path().join(OsStr::from_bytes(name));
        for name in ["tree/inner", "old/stale"] {
            fs::create_dir_all(path(name.as_bytes())).unwrap();
        }
        for name in [
            &b"text"[..],
            b"tree/a b",
            b"tree/inner/\xff",
            b"old/stale/file",
        ] {
            fs::write(path(name), TEXT).unwrap();
        }
        fs::write(path(b"binary"), b"the\n\xfe\n").unwrap();
        std::os::unix::fs::symlink("a b", path(b"tree/link")).unwrap();
        let run = run(command.current_dir(&folder).env_clear());
        // A panic's message has the number of the thread.
        let err = run.err().into_owned();
        let mut parts = err.split("thread 'main' (");
        let err: Vec<_> = parts
            .next()
            .into_iter()
            .chain(parts.map(|part| part.trim_start_matches(char::is_numeric)))
            .collect();
        (
            run.ending,
            run.stdout.escape_ascii().to_string(),
            err.concat(),
            files(folder.path()),
        )
    });
    assert_eq!(native, simulated);
    assert_eq!(native.0, ending, "{}", native.2);
}

/// The line has the program's name and its arguments.
#[track_caller]
fn check(line: &str, input: &str, status: i32) {
    let words: Vec<_> = line.split(' ').collect();
    compare(words[0], Ending::Status(status), |command| {
        finish(command.args(&words[1..]), input.as_bytes())
    });
}

#[test]
fn words_are_counted() {
    check("words", TEXT, 0);
    check("words", "", 0);
    check("words text missing binary tree", "", 1);
    let odd = OsStr::from_bytes(b"tree/inner/\xff");
    compare("words", Ending::Status(0), |command| {
        finish(command.arg(odd).env("WORDS", "2"), b"")
    });
    compare("words", Ending::Status(101), |command| {
        finish(command.env("WORDS", "many"), b"")
    });
    compare("words", Ending::Status(101), |command| {
        finish(command, b"\xff")
    });
}

#[test]
fn json_is_filtered() {
    let values =
        r#"{"a": [1, -2.5e-7, {"b": "\u00e9\n", "c": 18446744073709551615}]} {"a": null} [0.1]"#;
    check("pick /a", values, 0);
    check("pick /a/2 out", values, 0);
    check("pick /a out", r#"{"a": 1} {"a": tru}"#, 1);
    check("pick /0", &"[".repeat(200), 1);
    check("pick /a missing/out", "", 1);
    check("pick", "", 1);
}

#[test]
fn lines_are_searched() {
    check(r"search (?i)äpfel|\bthe\s+\w+ text", "", 0);
    check(r"search [0-9]{4}-[0-9]+|cat", TEXT, 0);
    check("search zebra text", "", 1);
    check("search (a text", "", 2);
    check("search the binary", "", 2);
    check("search the missing", "", 2);
}

#[test]
fn folders_are_mirrored() {
    check("mirror tree old", "", 0);
    check("mirror text new", "", 0);
    check("mirror missing new", "", 1);
    check("mirror tree text/inside", "", 1);
}

#[test]
fn panics_unwind_and_can_be_caught() {
    let large = "* 85070591730234615865843651857942052863 4";
    check(
        "calculate",
        "+ 1 2\n/ -170141183460469231731687303715884105727 7\nroot 3 1000000",
        0,
    );
    check("calculate", "+ 1 2\n/ 1 0\n3", 101);
    check("calculate --go-on", &format!("x\n{large}\n+ 1\n4"), 0);
    check("calculate", "5\nquit 300", 44);
    compare("calculate", Ending::Signal(libc::SIGABRT), |command| {
        finish(command, b"5\nabort")
    });
}

#[test]
fn statics_clocks_and_the_environment_work() {
    compare("probe", Ending::Status(0), |command| {
        finish(command.arg("portable").env("WORDS", "1"), b"")
    });
    check("probe", "", 0);
    compare("probe", Ending::Status(0), |command| {
        finish(command.env("A", OsStr::from_bytes(b"\xff=")), b"")
    });
}

#[test]
fn a_closed_pipe_or_a_full_disk_is_the_programs_to_handle() {
    for (name, status) in [("words", 101), ("mirror", 1)] {
        let run = |command: &mut Command, stdout: Stdio| {
            let arguments: &[_] = if name == "mirror" { &["-", "-"] } else { &[] };
            finish_with(
                command.args(arguments).stdin(Stdio::piped()).stdout(stdout),
                b"a line\n",
            )
        };
        compare(name, Ending::Status(status), |command| {
            run(command, closed_pipe().into())
        });
        compare(name, Ending::Status(status), |command| {
            run(command, fs::File::create("/dev/full").unwrap().into())
        });
    }
}

#[test]
fn a_hundred_megabytes_pass_through() {
    let input: Vec<u8> = (0..100_000_000 / 16)
        .flat_map(|line: u32| format!("{line:15}\n").into_bytes())
        .collect();
    let run = finish(
        on_sim(&[], "mirror")
            .args(["-", "-"])
            .env("OUTRIGGER_SIM_CHECK", "0"),
        &input,
    );
    assert_eq!(run.ending, Ending::Status(0), "{}", run.err());
    assert!(run.stdout == input);
}

#[test]
fn threads_sockets_and_processes_are_unsupported() {
    assert_eq!(
        succeeds(on_sim(&[], "probe").arg("unsupported")),
        "Err(Unsupported)\n".repeat(4)
    );
}

#[test]
fn what_a_gpu_cannot_do_is_named() {
    let (loaders, aborted) = (Ending::Status(125), Ending::Signal(libc::SIGABRT));
    for (flags, task, ending, cause) in [
        (&[][..], "c", loaders, "calls the C function `rand`"),
        (&[], "wait", loaders, "waits for another thread"),
        (&[], "frames", loaders, "overflowed its stack"),
        (&[], "recursion", loaders, "--stack-size"),
        (
            &["--heap-size", "4M"],
            "memory",
            aborted,
            "enlarge it with --heap-size",
        ),
        (&["--threads", "2"], "", loaders, "runs as one thread"),
    ] {
        let run = finish(on_sim(flags, "probe").arg(task), b"");
        assert!(
            run.ending == ending && run.err().contains(cause),
            "{task}: {run:?}"
        );
    }
}

#[test]
fn ptxas_accepts_a_program() {
    let Some(ptxas) = tool("ptxas") else { return };
    let folder = tempfile::tempdir().unwrap();
    succeeds(
        outrigger()
            .arg("extract")
            .arg(find(&IMAGES, "probe"))
            .arg(folder.path()),
    );
    let [file] = &Vec::from_iter(files(folder.path()).into_keys())[..] else {
        panic!("the image is not one piece of PTX");
    };
    succeeds(
        Command::new(ptxas)
            .args(["-arch=sm_75", "-O0", "-o", "/dev/null"])
            .arg(folder.path().join(file)),
    );
}

#[test]
fn run_passes_arguments_and_the_status_on() {
    let folder = tempfile::tempdir().unwrap();
    let project = folder.path().join("a project");
    fs::create_dir_all(project.join("src")).unwrap();
    fs::write(
        project.join("Cargo.toml"),
        "[package]\nname = \"echo\"\nedition = \"2024\"\n[workspace]",
    )
    .unwrap();
    let run = |main: &str, words: &str| {
        fs::write(project.join("src/main.rs"), main).unwrap();
        let mut command = outrigger();
        command.args(words.split(' ')).current_dir(&project).env(
            "CARGO_TARGET_DIR",
            Path::new(env!("CARGO_TARGET_TMPDIR")).parent().unwrap(),
        );
        finish(command.env("OUTRIGGER_DEVICE", "sim"), b"")
    };
    let main = r#"fn main() { println!("{:?}", Vec::from_iter(std::env::args().skip(1))); std::process::exit(3) }"#;
    let echoed = run(main, "run --release --whole-program -- --threads 2");
    assert_eq!(
        (echoed.ending, &*echoed.out()),
        (Ending::Status(3), "[\"--threads\", \"2\"]\n"),
        "{echoed:?}"
    );

    let foreign = r#"unsafe extern "C" { safe static opterr: i32; } fn main() { std::process::exit(opterr) }"#;
    for (main, words, cause) in [
        (
            foreign,
            "build --release --whole-program",
            "this program uses the variable `opterr`",
        ),
        (main, "test --whole-program", "goes with `build` or `run`"),
        (
            main,
            "build --whole-program --devices cpu",
            "only `cuda`, `hip` and `sim`",
        ),
    ] {
        let refused = run(main, words);
        assert!(
            refused.ending != Ending::Status(0)
                && refused.stdout.is_empty()
                && refused.err().contains(cause),
            "{refused:?}"
        );
    }
}
