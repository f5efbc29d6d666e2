//! Python's CUDA packages. Each is large, so only `.ci/slow` installs them.

use outrigger_testkit::tool;

use super::{run, sim, source};

#[track_caller]
fn check(python: &str, case: &str) {
    let Some(python) = tool(python) else { return };
    let folder = tempfile::tempdir().unwrap();
    let mut command = sim(&[]);
    // Their caches must not hold what an earlier run has compiled.
    command.envs(["XDG_CACHE_HOME", "TRITON_HOME"].map(|name| (name, folder.path())));
    let (status, output, errors) = run(command.arg(python).arg(source("packages.py")).arg(case));
    assert!(
        status == 0 && output.ends_with("ok\n"),
        "{status}\n{output}{errors}"
    );
}

macro_rules! packages {
    ($($python:literal $case:ident,)*) => {$(
        #[test]
        #[ignore = "needs large packages"]
        fn $case() {
            check($python, stringify!($case));
        }
    )*};
}

packages! {
    "cuda-python" nvrtc_alone,
    "cuda-python" cuda_bindings,
    "cuda-python" cuda_core,
    "cuda-python" numba,
    "cuda-python" taichi,
    "cuda-python" tinygrad,
    "cuda-python" triton,
    "pycuda-python" pycuda,
}
