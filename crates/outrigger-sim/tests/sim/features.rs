//! Correct CUDA C++, optimised and not, gives right answers and no report.

use std::sync::LazyLock;

use crate::cu;
use crate::cuda::{Context, Module, nvcc};

static BUILDS: LazyLock<Option<[Module; 2]>> = LazyLock::new(|| {
    let build = |flag| nvcc("features.cu", &[flag]).map(|ptx| Module::library(&ptx));
    Some([build("-lineinfo")?, build("-G")?])
});

#[track_caller]
fn check(kernel: &str, expected: impl Fn(i32) -> i32) {
    for module in BUILDS.iter().flatten() {
        let context = Context::new();
        cu!(cuCtxSetLimit(0, 8192usize)).unwrap();
        let arguments = [
            context.allocate(512),
            context.upload(&Vec::from_iter(0..128)),
            context.upload(&[0; 128]),
        ];
        let (function, pointers) = (module.function(kernel), arguments.each_ref());
        cu!(cuLaunchCooperativeKernel(
            function,
            2,
            1,
            1,
            64,
            1,
            1,
            0,
            0u64,
            pointers.as_ptr()
        ))
        .unwrap();
        assert_eq!(
            context.download::<i32>(arguments[0], 128).unwrap(),
            Vec::from_iter((0..128).map(&expected))
        );
    }
}

macro_rules! kernels {
    ($($kernel:ident: $expected:expr,)*) => {$(
        #[test]
        fn $kernel() {
            check(stringify!($kernel), $expected);
        }
    )*};
}

kernels! {
    recursion: |id| [0, 1, 1, 2, 3, 5, 8, 13, 21, 34][id as usize % 10],
    indirect_calls: |id| [2, -1][id as usize / 2 % 2] * if id % 2 == 1 { id * id } else { id },
    padding: |id| 5 + 2 * (id ^ 1),
    generic_addresses: |id| i32::from(b't') + [1001, 2002, 9, 3][id as usize % 4],
    reconvergence: |_| -1,
    shuffles: |id| (id & !7..=id).sum::<i32>() + 1000 * (id ^ 5) + 1_000_000 * (id % 32 + if id % 16 < 13 { 3 } else { 0 } + ((id % 32) | 3)),
    divergent_shuffle: |id| if id % 2 == 1 { 2 * (id - 1) } else { -id - 1 },
    votes: |id| (id & !15..=id | 15).sum(),
    barrier_reductions: |id| if id % 64 < 50 { 110 } else { -1 },
    named_barriers: |id| if id % 64 < 32 { id + 32 } else { 0 },
    lock_and_grid_barrier: |_| (0..128).step_by(16).sum(),
    narrow_atomics: |_| 9 + 64 + 32,
    heap: |id| (0..=id % 5).sum(),
    dynamic_stack: |id| (0..=id % 6).sum(),
    library_math: |id| 8 * id + 6 + 256,
    asynchronous_copy: |id| if id % 4 == 3 { 0 } else { id },
    cooperative: |id| 127 - (id & !3),
    wide_tiles: |id| (id & !63..=id | 63).sum(),
    shared_barrier: |id| if id % 64 < 32 { 2 * (id ^ 31) } else { -1 },
}
