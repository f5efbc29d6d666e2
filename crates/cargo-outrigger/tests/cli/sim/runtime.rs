//! Programs on CUDA's runtime API, which nvcc builds under `outrigger sim`.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, LazyLock, Mutex, OnceLock};

use outrigger_testkit::tool;

use super::{run, sim, source};
use crate::support::succeeds;

/// Machine code would take longer to make than all the rest.
const ONLY_PTX: &str = "-gencode=arch=compute_90,code=compute_90";

/// One of the programs in `clients/runtime`, as some compiler has built it.
#[derive(Clone)]
pub struct Program {
    pub path: PathBuf,
    text: String,
}

pub fn program(name: &str) -> Option<Program> {
    build("nvcc", name, &[ONLY_PTX])
}

pub fn build(compiler: &str, name: &str, flags: &[&str]) -> Option<Program> {
    type Built = Arc<OnceLock<Program>>;
    static BUILT: LazyLock<Mutex<HashMap<String, Built>>> = LazyLock::new(Mutex::default);
    let (nvcc, file) = (tool(compiler)?, source(&format!("runtime/{name}.cu")));
    let key = format!(
        "sim-{name}-{compiler}{}",
        flags.concat().replace(|c: char| !c.is_alphanumeric(), "")
    );
    let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join(&key);
    let built = BUILT.lock().unwrap().entry(key).or_default().clone();
    let build = || {
        succeeds(
            sim(&[])
                .arg(nvcc)
                .args(flags)
                .args(["-std=c++17", "-lcuda", "-o"])
                .args([&path, &file]),
        );
        Program {
            path,
            text: fs::read_to_string(file).unwrap(),
        }
    };
    Some(built.get_or_init(build).clone())
}

impl Program {
    fn cases(&self) -> impl Iterator<Item = &str> {
        self.text
            .lines()
            .filter_map(|line| Some(line.strip_prefix("CASE(")?.split_once(')')?.0))
    }

    /// The numbers of the lines that carry a name.
    pub fn lines(&self, name: &str) -> Vec<u64> {
        let carries = |line: &str| {
            line.split(' ')
                .any(|word| word.strip_prefix('@') == Some(name))
        };
        (1..)
            .zip(self.text.lines())
            .filter(|(_, line)| carries(line))
            .map(|(number, _)| number)
            .collect()
    }

    fn run(&self, flags: &[&str], arguments: &[&str]) -> (i32, String, String) {
        run(sim(flags).arg(&self.path).args(arguments))
    }

    /// Runs every case, apart from two that must fail.
    #[track_caller]
    fn passes(&self) {
        assert!(self.cases().count() > 1);
        for case in self
            .cases()
            .filter(|case| !["sticky", "crash"].contains(case))
        {
            let (status, output, errors) = self.run(&[], &[case]);
            assert!(
                status == 0 && output == "ok\n",
                "{case}: {status}\n{output}{errors}"
            );
        }
    }

    /// Checks the report on a case's planted mistake.
    #[track_caller]
    fn reports(&self, case: &str, phrases: &[&str]) {
        let (status, _, errors) = self.run(&[], &[case, "planted"]);
        assert!(
            status != 0 && errors.ends_with("outrigger sim: 1 error\n"),
            "{case}: {status}\n{errors}"
        );
        let lines = self
            .lines(case)
            .into_iter()
            .map(|line| format!(".cu:{line}\n"));
        for phrase in lines.chain(phrases.iter().map(|&phrase| phrase.into())) {
            assert!(
                errors.contains(&phrase),
                "{case}: no {phrase:?} in:\n{errors}"
            );
        }
    }
}

#[test]
fn a_build_that_knows_nothing_of_the_simulator_runs_on_it() {
    let (Some(nvcc), Some(_)) = (tool("nvcc"), tool("make")) else {
        return;
    };
    let folder = tempfile::tempdir().unwrap();
    for file in ["Makefile", "hello.cu", "twice.cu"] {
        fs::copy(source("runtime").join(file), folder.path().join(file)).unwrap();
    }
    // An RPATH comes before any search path, and leads to NVIDIA's library.
    let libraries = nvcc.parent().unwrap().with_file_name("lib");
    assert!(libraries.join("libcudart.so.13").exists());
    let flags = format!(
        "FLAGS=-Wno-deprecated-gpu-targets -Xlinker=--disable-new-dtags,-rpath,'{}'",
        libraries.display()
    );
    let outcome = run(sim(&["make", "-s", "test", &flags]).current_dir(&folder));
    assert_eq!(outcome, (0, "2 4 6 8, in 4 calls\n".into(), String::new()));
}

#[test]
fn the_api_works() {
    let Some(api) = program("api") else { return };
    api.passes();
    let (status, output, errors) = api.run(&[], &["sticky"]);
    assert!(
        status == 1 && output == "ok\n" && errors.contains("null pointer"),
        "{output}{errors}"
    );
    let (_, _, errors) = api.run(&[], &["errors"]);
    assert!(
        errors.contains("cudaFreeArray: the simulator lacks") && errors.contains("cudaMemcpy: 0x"),
        "{errors}"
    );
}

#[test]
fn a_race_is_reported_at_its_source_line() {
    program("api").inspect(|api| {
        api.reports(
            "race",
            &["race in global memory", "kernel `last_writer(int*)`"],
        )
    });
}

#[test]
fn code_that_cannot_be_loaded_fails_the_run() {
    let Some(costs) = build(
        "nvcc",
        "costs",
        &["-gencode=arch=compute_100,code=compute_100"],
    ) else {
        return;
    };
    let (status, _, errors) = costs.run(&[], &["padded"]);
    assert!(
        status == 1 && errors.contains("compute_90") && errors.contains("did not run"),
        "{errors}"
    );
}

#[test]
fn relocatable_ptx_is_linked_without_nvidias_device_runtime() {
    let Some(nvcc) = tool("nvcc") else { return };
    let folder = tempfile::tempdir().unwrap();
    let run_for = |architecture: &str| {
        let mut build = sim(&[]);
        build.arg(&nvcc).args(["-rdc=true", architecture]);
        build.args(["runtime/hello.cu", "runtime/twice.cu"].map(source));
        succeeds(build.current_dir(&folder));
        run(sim(&["./a.out"]).current_dir(&folder))
    };
    let expected = (0, "2 4 6 8, in 4 calls\n".into(), String::new());
    assert_eq!(run_for(ONLY_PTX), expected);
    let (status, _, errors) = run_for("-arch=sm_100");
    assert!(status == 1 && errors.contains("no PTX"), "{errors}");
}

#[test]
fn graphs_work() {
    program("graphs").inspect(|graphs| graphs.passes());
}

#[test]
fn each_missing_wait_is_reported_and_no_other() {
    let Some(waits) = program("waits") else {
        return;
    };
    waits.passes();
    for (case, phrases) in [
        ("streams", ["missing wait", "in stream 2"]),
        (
            "copy",
            ["missing wait", "read by a copy in the default stream"],
        ),
        ("legacy", ["missing wait", "write by a memset"]),
        (
            "host_reads",
            [
                "byte 28 of the 128-byte managed allocation",
                "read by the host",
            ],
        ),
        ("host_writes", ["missing wait", "write by the host"]),
        ("variable", ["`variable_items`", "read by the host"]),
        ("pinned_result", ["write by a copy", "read by the host"]),
        ("pinned_reuse", ["read by a copy", "write by the host"]),
        (
            "free_early",
            ["missing wait", "write by a free in stream 2"],
        ),
        ("edge", ["missing dependency in a graph", "add an edge"]),
    ] {
        waits.reports(case, &phrases);
    }
    // A host that the system holds up for long looks as if it were polling the counter.
    let mut reports = (0..5).map(|_| waits.run(&[], &["counter", "planted"]).2);
    assert!(reports.any(|report| report.contains("atomic by kernel `count(int*)`")));
}

#[test]
fn a_program_still_crashes_while_its_memory_is_guarded() {
    let Some(waits) = program("waits") else {
        return;
    };
    assert_eq!(waits.run(&[], &["crash"]).0, 128 + libc::SIGSEGV);
    assert_eq!(waits.run(&[], &["crash", "with a handler"]).0, 9);
}

#[test]
fn tensor_cores_give_right_answers_and_are_checked() {
    let Some(matrices) = program("matrices") else {
        return;
    };
    matrices.passes();
    matrices.reports("unsynchronised", &["race in shared memory"]);
    matrices.reports("unwritten", &["uninitialised"]);
    matrices.reports("half_a_warp", &["all 32 lanes", "0x0000ffff"]);
    matrices.reports("misaligned", &["misaligned matrix"]);
}

#[test]
fn thrust_and_cub_give_right_answers() {
    program("libraries").inspect(|libraries| libraries.passes());
}

#[test]
#[ignore = "builds each program again"]
fn cuda_12_works() {
    for name in ["api", "graphs", "waits", "matrices", "libraries"] {
        // Thrust has other code for the oldest cards, which are the default.
        let flags: &[&str] = if name == "libraries" {
            &[]
        } else {
            &[ONLY_PTX]
        };
        build("nvcc-12", name, flags).inspect(|program| program.passes());
    }
}

#[test]
#[ignore = "builds each program again"]
fn unoptimised_code_and_a_default_stream_for_each_thread_work() {
    for name in ["api", "graphs", "matrices"] {
        build("nvcc", name, &[ONLY_PTX, "-G"]).inspect(|program| program.passes());
    }
    let Some(waits) = build("nvcc", "waits", &[ONLY_PTX, "--default-stream=per-thread"]) else {
        return;
    };
    // The null stream no longer takes turns with the others.
    let (status, _, errors) = waits.run(&[], &["copy"]);
    assert!(
        status != 0 && errors.contains("read by a copy in stream 1"),
        "{errors}"
    );
    assert_eq!(waits.run(&[], &["legacy"]).0, 0);
}

/// The functions that a library exports.
fn exports(library: &Path) -> Vec<String> {
    let listing = succeeds(
        Command::new("nm")
            .args(["-D", "--defined-only"])
            .arg(library),
    );
    listing
        .lines()
        .filter_map(|line| Some(line.split_once(" T ")?.1.into()))
        .collect()
}

#[test]
fn our_library_has_every_symbol_of_nvidias() {
    let Some(nvcc) = tool("nvcc") else { return };
    let theirs = exports(
        &nvcc
            .parent()
            .unwrap()
            .with_file_name("lib")
            .join("libcudart.so.13"),
    );
    let ours = exports(&Path::new(env!("OUT_DIR")).join("libcudart.so.13"));
    let lacking = Vec::from_iter(theirs.iter().filter(|name| !ours.contains(name)));
    assert!(theirs.len() > 300 && lacking.is_empty(), "{lacking:?}");
}
