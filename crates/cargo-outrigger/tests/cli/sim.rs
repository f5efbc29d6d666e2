//! `outrigger sim`, with real clients. Those of the driver API are here.

mod packages;
mod profile;
mod runtime;

use std::io::BufRead;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;

use cudarc::driver::{CudaContext, LaunchConfig, PushKernelArg};
use outrigger_testkit::tool;

/// Tells a copy of this executable to be the cudarc client, and where its PTX is.
const CUDARC_PTX: &str = "OUTRIGGER_TEST_CUDARC_PTX";

fn source(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests/cli/clients")
        .join(name)
}

/// A folder with the C client, and its kernels as PTX, a compressed fatbin and a cubin.
static BUILT: LazyLock<Option<PathBuf>> = LazyLock::new(|| {
    let (nvcc, folder) = (
        tool("nvcc")?,
        Path::new(env!("CARGO_TARGET_TMPDIR")).join("sim-clients"),
    );
    std::fs::create_dir_all(&folder).unwrap();
    let build = |input: &Path, flags: &str| {
        outrigger_testkit::output(
            Command::new(&nvcc)
                .current_dir(&folder)
                .arg(input)
                .args(flags.split(' ')),
        );
    };
    build(&source("kernels.cu"), "-ptx -lineinfo -arch=sm_80");
    build(
        Path::new("kernels.ptx"),
        "-fatbin -arch=sm_80 -Xfatbin=-compress-all",
    );
    build(&source("kernels.cu"), "-cubin -arch=sm_80");
    build(
        Path::new("kernels.ptx"),
        "-cubin -arch=sm_80 -lineinfo -o lines.cubin",
    );
    build(
        Path::new("kernels.ptx"),
        "-fatbin -gencode=arch=compute_80,code=sm_80 -lineinfo -o lines.fatbin",
    );
    build(&source("client.c"), "-o client -cudart none -lcuda");
    Some(folder)
});

fn sim(arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_outrigger"));
    command.arg("sim").args(arguments);
    command
}

/// The exit status, the standard output and the standard error.
fn run(command: &mut Command) -> (i32, String, String) {
    let output = command.output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    (
        output.status.code().unwrap(),
        text(output.stdout),
        text(output.stderr),
    )
}

fn client(arguments: &str) -> Option<(i32, String, String)> {
    Some(run(
        sim(&Vec::from_iter(arguments.split(' '))).current_dir(BUILT.as_ref()?)
    ))
}

#[track_caller]
fn assert_says(arguments: &str, status: i32, phrases: &[&str]) {
    let Some((actual, _, errors)) = client(arguments) else {
        return;
    };
    assert_eq!(actual, status, "{errors}");
    for phrase in phrases {
        assert!(errors.contains(phrase), "no {phrase:?} in:\n{errors}");
    }
}

#[test]
fn a_c_program_gives_right_answers() {
    let expected = "4 3067 1 1569283\ntotal |1569283.0|-07|10000000000|x%\n";
    for arguments in [
        "-- ./client kernels.ptx right",
        "--no-check -- ./client kernels.fatbin right",
        "-- ./client lines.cubin right",
        "-- ./client lines.fatbin right",
    ] {
        let Some(outcome) = client(arguments) else {
            return;
        };
        assert_eq!(outcome, (0, expected.into(), String::new()));
    }
}

#[test]
fn a_report_fails_the_run_even_if_the_program_ignores_it() {
    let line = include_str!("clients/kernels.cu")
        .lines()
        .position(|line| line.ends_with("// races"))
        .unwrap()
        + 1;
    for image in ["kernels.ptx", "lines.cubin", "lines.fatbin"] {
        assert_says(
            &format!("-- ./client {image} race"),
            1,
            &[
                "race in global memory",
                &format!("kernels.cu:{line}"),
                "1 error",
            ],
        );
    }
    assert_says("--no-check -- ./client kernels.ptx race", 0, &[]);
    // It is seen once, whether or not a harness keeps the program's output to itself.
    let Some(folder) = &*BUILT else { return };
    for script in [
        "./client kernels.ptx race",
        "./client kernels.ptx race 2>/dev/null",
    ] {
        let (_, _, errors) = run(sim(&["sh", "-c", script]).current_dir(folder));
        assert_eq!(
            errors.matches("race in global memory").count(),
            1,
            "{errors}"
        );
    }
}

#[test]
fn what_is_lacking_is_named() {
    assert_says(
        "-- ./client kernels.ptx lacking",
        3,
        &["cuTexObjectDestroy: the simulator lacks"],
    );
    assert_says(
        "-- ./client kernels.cubin right",
        3,
        &["this is a cubin", "-lineinfo"],
    );
}

#[test]
fn a_program_with_the_static_runtime_is_told_the_flag() {
    let Some(folder) = &*BUILT else { return };
    let program = "int cudaDeviceSynchronize(void); int main(void) { cudaDeviceSynchronize(); }";
    std::fs::write(folder.join("runtime.c"), program).unwrap();
    crate::support::succeeds(
        Command::new("nvcc")
            .args(["runtime.c", "-o", "runtime"])
            .current_dir(folder),
    );
    assert_says(
        "./runtime",
        1,
        &["-cudart shared", "none of its kernels ran"],
    );
}

#[test]
fn checks_take_memory_only_where_the_program_goes() {
    let Some((status, mebibytes, errors)) = client("-- ./client kernels.ptx sparse") else {
        return;
    };
    assert_eq!(status, 0, "{errors}");
    assert!(
        mebibytes.trim().parse::<u32>().unwrap() < 512,
        "{mebibytes} MiB for a few pages of 8 GiB"
    );
}

#[test]
fn the_commands_own_status_is_kept() {
    let (status, _, errors) = run(&mut sim(&["--", "sh", "-c", "exit 7"]));
    assert!(
        status == 7 && errors.contains("nothing was checked"),
        "{status} {errors}"
    );
    assert_eq!(run(&mut sim(&["sh", "-c", "kill -9 $$"])).0, 137);
    let (status, _, errors) = run(&mut sim(&["--", "./absent"]));
    assert!(
        status == 1 && errors.contains("cannot run \"./absent\""),
        "{status} {errors}"
    );
}

#[test]
fn the_command_may_be_a_build() {
    let (_, said, errors) = run(&mut sim(&["--", "rustc", "--version"]));
    assert!(said.starts_with("rustc 1."), "{errors}");
}

#[test]
fn nvcc_gets_flags_unless_the_user_has_chosen_a_runtime() {
    for (given, expected) in [
        ("", "-cudart shared -lineinfo\n"),
        ("-O2", "-cudart shared -lineinfo -O2\n"),
        ("--cudart=shared", "--cudart=shared\n"),
    ] {
        let name = "NVCC_PREPEND_FLAGS";
        assert_eq!(run(sim(&["printenv", name]).env(name, given)).1, expected);
    }
}

#[test]
fn a_signal_ends_the_command_and_leaves_no_folder() {
    let folder = tempfile::Builder::new()
        .prefix("with space")
        .tempdir()
        .unwrap();
    // The shell passes no signal on, and the pipe stays open until its child has gone too.
    let mut command = sim(&["sh", "-c", "sleep 1000 & echo started; wait"]);
    let mut child = command
        .env("TMPDIR", folder.path())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let mut lines = std::io::BufReader::new(child.stdout.take().unwrap()).lines();
    assert_eq!(lines.next().unwrap().unwrap(), "started");
    assert_eq!(folder.path().read_dir().unwrap().count(), 1);
    // SAFETY: it takes only numbers.
    unsafe { libc::kill(child.id() as i32, libc::SIGTERM) };
    assert!(lines.next().is_none());
    assert_eq!(child.wait().unwrap().code(), Some(128 + libc::SIGTERM));
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
}

#[test]
#[ignore = "needs GCC's compiler for NVPTX"]
fn gccs_offload_programs_give_right_answers() {
    if tool("x86_64-linux-gnu-accel-nvptx-none-gcc-12").is_none() {
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    for api in ["-fopenmp", "-fopenacc"] {
        let mut gcc = Command::new("gcc-12");
        // With CUDA 13's `ptxas` on the path, GCC has it check code for a card that it no longer knows.
        gcc.env("PATH", "/usr/bin:/bin").current_dir(&folder);
        crate::support::succeeds(
            gcc.args(["-O2", "-no-pie", "-foffload=nvptx-none", api])
                .arg(source("offload.c")),
        );
        let outcome = run(sim(&["./a.out"]).current_dir(&folder));
        assert_eq!(
            outcome,
            (0, "4950 100, on the device\n".into(), String::new()),
            "{api}"
        );
    }
}

#[test]
fn halide_gives_right_answers() {
    let Some(python) = tool("halide-python") else {
        return;
    };
    assert_eq!(
        run(sim(&["--"]).arg(python).arg(source("pipelines.py"))),
        (0, "ok\n".into(), String::new())
    );
}

#[test]
fn cudarc_gives_right_answers() {
    if let Some(ptx) = std::env::var_os(CUDARC_PTX) {
        return println!("total: {}", cudarc_client(ptx.into()).unwrap());
    }
    let Some(folder) = &*BUILT else { return };
    let (status, output, errors) = run(sim(&["--"])
        .arg(std::env::current_exe().unwrap())
        .args(["cudarc_gives_right_answers", "--nocapture"])
        .env(CUDARC_PTX, folder.join("kernels.ptx")));
    assert!(
        status == 0 && errors.is_empty() && output.contains("total: 131840\n"),
        "{output}{errors}"
    );
}

fn cudarc_client(ptx: PathBuf) -> Result<f32, cudarc::driver::DriverError> {
    let context = CudaContext::new(0)?;
    let module = context.load_module(cudarc::nvrtc::Ptx::from_file(ptx))?;
    let (first, second) = (context.default_stream(), context.new_stream()?);
    let x = first.clone_htod(&Vec::from_iter((0..512u16).map(f32::from)))?;
    let (mut y, mut total) = (
        first.clone_htod(&[2.0f32; 512])?,
        second.alloc_zeros::<f32>(1)?,
    );
    let shape = LaunchConfig {
        grid_dim: (4, 1, 1),
        block_dim: (128, 1, 1),
        shared_mem_bytes: 512,
    };
    let (saxpy, sum) = (module.load_function("saxpy")?, module.load_function("sum")?);
    // SAFETY: the arguments are those of `kernels.cu`, and each array has an item for each thread.
    unsafe {
        first
            .launch_builder(&saxpy)
            .arg(&512)
            .arg(&x)
            .arg(&mut y)
            .launch(shape)?;
        second
            .launch_builder(&sum)
            .arg(&y)
            .arg(&mut total)
            .launch(shape)?;
    }
    Ok(second.clone_dtoh(&total)?[0])
}
