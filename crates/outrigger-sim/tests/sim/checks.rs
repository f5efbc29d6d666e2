//! Each check catches a bug planted in CUDA C++ at the right line, and passes its corrected twin.

use std::sync::LazyLock;

use crate::cu;
use crate::cuda::{Context, Result, assert_fails, nvcc};

static TWINS: LazyLock<Option<[String; 2]>> = LazyLock::new(|| {
    Some([
        nvcc("bugs.cu", &["-lineinfo", "-DPLANTED=0"])?,
        nvcc("bugs.cu", &["-lineinfo", "-DPLANTED=1"])?,
    ])
});

fn run(ptx: &str, kernel: &str) -> Result {
    let context = Context::new();
    let (out, input, zero) = (
        context.allocate(512),
        context.upload(&Vec::from_iter(0..128)),
        context.upload(&[0; 128]),
    );
    let (mut host, freed) = (vec![0i32; 128], context.allocate(512));
    cu!(cuMemFree_v2(freed))?;
    let other = if kernel == "host_pointer" {
        host.as_mut_ptr() as u64
    } else {
        freed
    };
    context
        .load(ptx)?
        .start(kernel, [2, 64, 256], 0, &[out, input, zero, other])?;
    context.download::<i32>(out, 128).map(drop)
}

#[track_caller]
fn check(kernel: &str, code: i32, phrases: &[&str]) {
    let Some([corrected, planted]) = &*TWINS else {
        return;
    };
    run(corrected, kernel).unwrap();
    let marked = (1..)
        .zip(include_str!("kernels/bugs.cu").lines())
        .filter(|(_, line)| line.ends_with(&format!("// @{kernel}")));
    let mut expected: Vec<_> = marked
        .map(|(number, _)| format!("bugs.cu:{number}"))
        .collect();
    expected.extend([
        format!("in kernel `{kernel}`"),
        "block (".into(),
        "thread (".into(),
        "PTX line ".into(),
    ]);
    expected.extend(phrases.iter().map(|phrase| phrase.to_string()));
    assert_fails(
        run(planted, kernel),
        code,
        &Vec::from_iter(expected.iter().map(String::as_str)),
    );
}

macro_rules! planted {
    ($($kernel:ident: $code:literal $($phrase:literal)*,)*) => {$(
        #[test]
        fn $kernel() {
            check(stringify!($kernel), $code, &[$($phrase),*]);
        }
    )*};
}

planted! {
    global_overrun: 700 "out-of-bounds write of 4 bytes in global" "0 bytes after the 512-byte" "block (1,0,0), thread (63,0,0)",
    global_underrun: 700 "out-of-bounds read" "4 bytes before the 512-byte" "block (0,0,0), thread (0,0,0)",
    variable_overrun: 700 "out-of-bounds atomic" "variable `counters`" "thread (8,0,0)",
    shared_overrun: 700 "out-of-bounds write of 4 bytes in shared" "first" "thread (63,0,0)",
    dynamic_overrun: 700 "after dynamic shared memory (256 bytes)" "thread (32,0,0)",
    local_overrun: 700 "out-of-bounds read of 4 bytes in local" "thread (8,0,0)",
    constant_overrun: 700 "out-of-bounds read of 4 bytes in constant" "variable `table`",
    global_misaligned: 716 "misaligned write of 4 bytes in global",
    shared_misaligned: 716 "misaligned write of 16 bytes in shared",
    local_misaligned: 716 "misaligned read of 4 bytes in local",
    constant_misaligned: 716 "misaligned read of 4 bytes in constant",
    freed_by_host: 700 "use after free" "cuMemFree",
    host_pointer: 700 "host pointer on the device",
    freed_by_kernel: 700 "use after free" "heap allocation",
    double_free: 719 "double free",
    heap_overrun: 700 "0 bytes after the 12-byte heap",
    uninitialised_branch: 719 "uninitialised value decides a branch",
    uninitialised_index: 719 "uninitialised value decides an address" "thread (7,0,0)",
    uninitialised_sum: 719 "uninitialised value is stored as a result",
    uninitialised_copy: 719 "uninitialised value is stored as a result",
    uninitialised_counter: 719 "uninitialised value is stored as a result",
    shared_race: 719 "race in shared memory" "write by block" "read by block",
    race_after_read: 719 "race in shared memory" "write by block" "read by block",
    race_within_warp: 719 "race in shared memory" "thread (0,0,0)" "thread (1,0,0)",
    global_race: 719 "race in global memory" "block (0,0,0)" "block (1,0,0)",
    race_of_scopes: 719 "race in global memory" "atomic by block (0,0,0)" "atomic by block (1,0,0)",
    missing_fence: 719 "race in global memory",
    missing_acquire: 719 "race in global memory",
    relaxed_handover: 719 "unordered read in global memory" "atomic read by block" "atomic write by block",
    stale_read: 710 "words[1] == 42",
    store_buffering: 710 "atomicAdd(zero, 1) == 0",
    skipped_barrier: 719 "divergent barrier" "thread (48,0,0)",
    different_barriers: 719 "divergent barrier",
    mismatched_mask: 702 "deadlock" "waits at a barrier" "member mask",
    forgotten_unlock: 702 "deadlock" "spins",
    stack_overflow: 714 "stack overflow" "CU_LIMIT_STACK_SIZE" "called from",
    failed_assertion: 710 "in[GLOBAL_ID] < 128 - PLANTED" "thread (63,0,0)",
}

#[test]
fn only_old_targets_pass_messages_by_going_past_the_cache() {
    let run = |target: &str, cache: &str| {
        let ptx = format!(
            ".version 8.0\n.target {target}\n.address_size 64
            .entry k(.param .u64 p) {{
                .reg .u64 a; .reg .u32 v;
                ld.param.u64 a, [p];
                ld.global.{cache}.u32 v, [a];
                add.u32 v, v, 1;
                st.global.cg.u32 [a], v;
            }}"
        );
        let context = Context::new();
        let word = context.upload(&[0u32]);
        context.load(&ptx)?.start("k", [2, 1, 0], 0, &[word])?;
        context.download::<u32>(word, 1).map(drop)
    };
    run("sm_52", "cg").unwrap();
    assert_fails(run("sm_52", "ca"), 719, &["race"]);
    assert_fails(run("sm_70", "cg"), 719, &["race"]);
}
