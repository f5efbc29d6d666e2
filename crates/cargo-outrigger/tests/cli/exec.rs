//! `outrigger exec` with C programs, on the simulator with its checks on.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;
use std::time::Duration;

use outrigger_testkit::tool;
use tempfile::TempDir;

use crate::support::{Ending, Run, closed_pipe, finish, finish_with, outrigger, succeeds};

const LOADERS: Ending = Ending::Status(125);

/// A folder with each C program as PTX, and the main one in other forms too.
static BUILT: LazyLock<Option<PathBuf>> = LazyLock::new(|| {
    let (clang, ptxas, fatbinary) = (tool("clang-22")?, tool("ptxas")?, tool("fatbinary")?);
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("loader");
    fs::create_dir_all(&folder).unwrap();
    let run = |tool: &Path, flags: &str| {
        let mut command = Command::new(tool);
        command.current_dir(&folder).args(flags.split(' '));
        command
    };
    let source = |name: &str| {
        Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/cli/loader/{name}.c"))
    };
    let nvidia = "--target=nvptx64-nvidia-cuda -march=sm_75 --cuda-feature=+ptx80 -nogpulib -ffreestanding -O1 -S";
    for name in ["program", "original", "quiet"] {
        succeeds(run(&clang, &format!("{nvidia} -o {name}.ptx")).arg(source(name)));
    }
    succeeds(run(&clang, &format!("{nvidia} -DLLVM=23 -o newer.ptx")).arg(source("program")));
    let amd =
        "--target=amdgcn-amd-amdhsa -mcpu=gfx90a -nogpulib -ffreestanding -O1 -o original.hsaco";
    succeeds(run(&clang, amd).arg(source("original")));
    succeeds(&mut run(
        &ptxas,
        "-arch=sm_75 -O0 original.ptx -o original.cubin",
    ));
    let images =
        "--image3=kind=elf,sm=75,file=original.cubin --image3=kind=ptx,sm=75,file=original.ptx";
    succeeds(&mut run(
        &fatbinary,
        &format!("--create=original.fatbin --compress-all {images}"),
    ));
    Some(folder)
});

pub fn built(name: &str) -> Option<PathBuf> {
    Some(BUILT.as_ref()?.join(name))
}

/// The loader in an empty folder. A word that ends in the extension of an image stands for that file.
fn loader(words: &str) -> Option<(Command, TempDir)> {
    let (mut command, folder) = (outrigger(), tempfile::tempdir().unwrap());
    command
        .args(["exec", "--device", "sim"])
        .current_dir(&folder);
    for word in words.split(' ') {
        command.arg(if word.contains('.') {
            built(word)?
        } else {
            word.into()
        });
    }
    Some((command, folder))
}

fn run(words: &str) -> Option<Run> {
    Some(finish(&mut loader(words)?.0, b""))
}

#[track_caller]
fn check(words: &str, ending: Ending, out: &str) {
    let Some(run) = run(words) else { return };
    assert_eq!(
        (run.ending, &*run.out(), &*run.err()),
        (ending, out, ""),
        "{words}"
    );
}

#[track_caller]
fn check_failure(run: &Run, cause: &str) {
    let is_named = run.err().starts_with("outrigger exec: error: ") && run.err().contains(cause);
    assert!(run.ending == LOADERS && is_named, "no {cause:?} in {run:?}");
}

/// Runs an altered copy of an image.
fn run_altered(name: &str, alter: impl FnOnce(Vec<u8>) -> Vec<u8>) -> Option<Run> {
    let image = alter(fs::read(built(name)?).unwrap());
    Some(finish(&mut loader("-")?.0, &image))
}

fn replace(old: &str, new: &str) -> impl FnOnce(Vec<u8>) -> Vec<u8> {
    move |bytes| {
        let text = String::from_utf8(bytes).unwrap();
        assert!(text.contains(old), "{old}");
        text.replace(old, new).into()
    }
}

#[test]
fn every_opcode_works_for_one_thread_and_for_four_blocks() {
    for (words, threads) in [
        ("--threads 1 program.ptx", 1),
        ("--blocks 4 --threads 64 program.ptx", 256),
        ("--blocks 2 --threads 40 newer.ptx", 80),
    ] {
        let Some((mut command, folder)) = loader(&format!("--allow-system {words} opcodes")) else {
            return;
        };
        let run = finish(&mut command, b"first\nrest");
        assert_eq!(run.ending, Ending::Status(0), "{}", run.err());
        let letter = |number: usize| char::from(b'a' + (number % 26) as u8);
        let name = |id| format!("w {}{}", letter(id / 16), letter(id % 16));
        let out = (0..threads).flat_map(|id| {
            [
                name(id),
                (0..(id * 7 + 130) % 200).map(|i| letter(id + i)).collect(),
                format!("p {id:3} {:.2} -1099511627776 x ab  |", id as f64 / 4.0),
                format!("k {id:03} 0.5"),
            ]
        });
        let err = (0..threads).flat_map(|id| {
            [
                name(id),
                format!("p {id:03x}"),
                format!("k {id:03} 5.000000e-01"),
            ]
        });
        assert_eq!(sorted(run.out().lines().map(String::from)), sorted(out));
        assert_eq!(sorted(run.err().lines().map(String::from)), sorted(err));
        assert_eq!(folder.path().read_dir().unwrap().count(), 0);
    }
}

fn sorted(lines: impl Iterator<Item = String>) -> Vec<String> {
    let mut lines: Vec<_> = lines.collect();
    lines.sort();
    lines
}

#[test]
fn arguments_and_environment_arrive_each_as_one_block() {
    let Some(image) = built("program.ptx") else {
        return;
    };
    let odd = OsStr::from_bytes(b"\xff\xfe");
    for environment in [&[][..], &[("A", OsStr::new("1")), ("B", odd)]] {
        let (mut command, _folder) = loader("program.ptx strings -- --help -threads").unwrap();
        let run = finish(
            command
                .args([odd, "".as_ref()])
                .env_clear()
                .envs(environment.iter().copied()),
            b"",
        );
        let variables: &[u8] = if environment.is_empty() {
            b""
        } else {
            b"A=1\nB=\xff\xfe\n"
        };
        let arguments = b"\nstrings\n--\n--help\n-threads\n\xff\xfe\n\nenvironment\n";
        let expected = [image.as_os_str().as_bytes(), arguments, variables].concat();
        assert_eq!((run.ending, run.stdout), (Ending::Status(0), expected));
    }
}

#[test]
fn it_answers_to_llvms_names_and_flags() {
    let Some(image) = built("program.ptx") else {
        return;
    };
    let folder = tempfile::tempdir().unwrap();
    for name in ["llvm-gpu-loader", "nvptx-loader", "amdhsa-loader"] {
        let link = folder.path().join(name);
        std::os::unix::fs::symlink(outrigger().get_program(), &link).unwrap();
        let mut command = Command::new(link);
        command
            .args(["-threads-y=2", "-blocks-z", "2", "-print-resource-usage"])
            .arg(&image);
        let run = finish(command.arg("status").env("OUTRIGGER_DEVICE", "sim"), b"");
        assert_eq!(run.ending, Ending::Status(15), "{run:?}");
        assert_eq!(
            run.out(),
            "_begin: 32 registers\n_start: 32 registers\n_end: 32 registers\n"
        );
    }
}

#[test]
fn a_programs_status_differs_from_the_loaders() {
    check("program.ptx", Ending::Status(0), "");
    check("program.ptx status", Ending::Status(1), "");
    for words in [
        "--threads 0 program.ptx",
        "--thread 1 program.ptx",
        "--heap-size big program.ptx",
    ] {
        assert!(
            run(words).is_none_or(|run| run.ending == LOADERS),
            "{words}"
        );
    }
    for (words, cause) in [
        ("missing.ptx", "No such file"),
        ("--threads 2000 program.ptx", "`_start` cannot be launched"),
        ("--heap-size 900G program.ptx", "--heap-size"),
        ("--stack-size 1G program.ptx", "--stack-size"),
        ("--device cpu program.ptx", "choose `cuda`, `hip` or `sim`"),
        ("--device sim:1 program.ptx", "has 1 device"),
        (
            "original.cubin",
            "holds cubin for sm_75, but `sim` runs only PTX",
        ),
        (
            "original.hsaco",
            "holds hsaco for gfx90a, but `sim` runs only PTX",
        ),
    ] {
        run(words).inspect(|run| check_failure(run, cause));
    }
}

#[test]
fn constructors_and_destructors_run_once_by_priority() {
    let order = "early\nlate\nplain\nalso_plain\nmain\nmain\nfirst\nlast\n";
    check("--threads 2 program.ptx order", Ending::Status(0), order);
    check("--threads 2 newer.ptx order", Ending::Status(0), order);
    check("quiet.ptx", Ending::Status(21), "");
    run_altered("newer.ptx", replace("nvptx$device$init", "other"))
        .inspect(|run| check_failure(run, "no kernel `nvptx$device$init`"));
}

#[test]
fn the_original_start_is_served() {
    for (words, status) in [("original.ptx a b", 3), ("original.fatbin x", 42)] {
        let Some((mut command, _folder)) = loader(words) else {
            return;
        };
        let run = finish(command.env_clear().env("ONLY", "this"), b"");
        assert_eq!(
            (run.ending, &*run.err()),
            (Ending::Status(status), "ONLY=this")
        );
    }
}

#[test]
fn the_stack_is_raised_and_can_be_set() {
    check("program.ptx recurse", Ending::Status(0), "");
    run("--stack-size 2K program.ptx recurse")
        .inspect(|run| check_failure(run, "raise --stack-size"));
}

#[test]
fn an_ftell_that_is_sent_as_fseek_gives_the_position() {
    check("program.ptx tell", Ending::Status(0), "");
}

#[test]
fn exit_and_abort_flush_while_other_warps_spin() {
    let Some((mut command, folder)) = loader("--blocks 3 program.ptx exit") else {
        return;
    };
    let run = finish(&mut command, b"");
    assert_eq!((run.ending, &*run.out()), (Ending::Status(7), "buffered\n"));
    assert_eq!(fs::read(folder.path().join("unclosed")).unwrap(), b"kept");
    check(
        "program.ptx abort",
        Ending::Signal(libc::SIGABRT),
        "buffered\n",
    );
}

#[test]
fn null_and_unequal_strings_shift_nothing() {
    check(
        "--threads 2 program.ptx nulls",
        Ending::Status(0),
        "[a][second][xy]\n[(null)][second]\n",
    );
}

#[test]
fn tags_name_the_standard_streams_and_bad_handles_fail() {
    check("program.ptx handles", Ending::Status(0), "buffered\n");
}

#[test]
fn what_a_client_may_not_send_is_refused() {
    for (task, cause) in [
        ("system", "--allow-system"),
        ("host-call", "a function of the host"),
        ("unknown", "unknown opcode 0x63000063"),
        ("free", "no live block"),
        ("write", "bytes at once"),
        ("read", "bytes at once"),
        ("path", "without a NUL"),
        ("arguments", "fewer arguments"),
        ("mask", "lane mask"),
    ] {
        let Some((mut command, folder)) = loader(&format!("program.ptx {task}")) else {
            return;
        };
        check_failure(&finish(&mut command, b""), cause);
        assert!(!folder.path().join("ran").exists());
    }
}

#[test]
fn a_fault_in_an_exchange_is_the_kernels_and_loses_no_output() {
    for (task, cause) in [
        ("fault", "kernel `_start` faulted"),
        ("fault-while-reading", "kernel `_start` faulted"),
        ("leave", "in the middle of an exchange"),
    ] {
        let blocks = 1 + usize::from(task.ends_with("reading"));
        let Some((mut command, _folder)) = loader(&format!("--blocks {blocks} program.ptx {task}"))
        else {
            return;
        };
        let (silent, _writer) = std::io::pipe().unwrap();
        let run = finish_with(command.stdin(silent).stdout(Stdio::piped()), b"");
        check_failure(&run, cause);
        assert_eq!(run.out(), "buffered\n");
    }
}

#[test]
fn any_bytes_pass_through_and_a_closed_pipe_ends_the_program() {
    let Some((mut command, _folder)) = loader("program.ptx copy") else {
        return;
    };
    let bytes: Vec<u8> = (0..10_000)
        .map(|index: u32| (index * 7 % 256) as u8)
        .collect();
    assert_eq!(finish(&mut command, &bytes).stdout, bytes);
    let (mut command, _folder) = loader("program.ptx flood").unwrap();
    let run = finish_with(command.stdout(closed_pipe()), b"");
    assert_eq!(
        (run.ending, &*run.err()),
        (Ending::Signal(libc::SIGPIPE), "")
    );
}

#[test]
fn a_damaged_image_is_refused() {
    for name in [
        "program.ptx",
        "original.cubin",
        "original.hsaco",
        "original.fatbin",
    ] {
        for eighths in [0, 1, 4, 7] {
            let cut = |bytes: Vec<u8>| bytes[..bytes.len() * eighths / 8].into();
            run_altered(name, cut).inspect(|run| check_failure(run, "cannot load"));
        }
    }
    let run = run_altered("original.ptx", replace("\tret;", "\tfrobnicate;"));
    run.inspect(|run| check_failure(run, "frobnicate"));
}

#[test]
fn other_layouts_are_refused_by_name() {
    let fourth = "_begin_param_2,\n.param .u64 shared\n)";
    for (old, new, cause) in [
        (
            "__llvm_rpc_client[552]",
            "__llvm_rpc_client[560]",
            "560 bytes",
        ),
        (
            "__llvm_rpc_client",
            "__llvm_libc_rpc_client",
            "LLVM 18 or 19",
        ),
        ("_begin_param_2\n)", fourth, "LLVM 17"),
        (
            ".u32 _start_param_0",
            ".u64 _start_param_0",
            "parameters of `_start`",
        ),
        (
            "__init_array_start",
            "another_name",
            "no `__init_array_start`",
        ),
    ] {
        run_altered("program.ptx", replace(old, new)).inspect(|run| check_failure(run, cause));
    }
}

#[test]
fn an_idle_loader_sleeps() {
    let Some((mut command, _folder)) = loader("program.ptx spin") else {
        return;
    };
    let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
    std::io::Read::read_exact(child.stdout.as_mut().unwrap(), &mut [0; 9]).unwrap();
    // The nanoseconds that the loader's own threads have run. The simulator's stands for the card.
    let used = || -> Vec<u64> {
        let threads = fs::read_dir(format!("/proc/{}/task", child.id())).unwrap();
        let read = |thread: &Path, name| fs::read_to_string(thread.join(name)).unwrap();
        let threads = threads.map(|thread| thread.unwrap().path());
        let own = threads.filter(|thread| {
            ["outrigger-rpc\n", "outrigger-launc\n"].contains(&&*read(thread, "comm"))
        });
        own.map(|thread| {
            read(&thread, "schedstat")
                .split(' ')
                .next()
                .unwrap()
                .parse()
                .unwrap()
        })
        .collect()
    };
    let before = used();
    std::thread::sleep(Duration::from_secs(1));
    let after = used();
    child.kill().and_then(|()| child.wait()).unwrap();
    let spent = after.iter().sum::<u64>() - before.iter().sum::<u64>();
    assert!(
        before.len() == 2 && spent < 100_000_000,
        "{before:?} {after:?}"
    );
}
