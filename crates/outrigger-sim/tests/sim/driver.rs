//! The driver API's own behaviour: limits, errors, memory and streams.

use std::ptr::null;
use std::sync::atomic::{AtomicU32, Ordering};

use crate::cu;
use crate::cuda::{Context, HEADER, Module, assemble, assert_fails};

const KERNELS: &str = "
.visible .global .u32 total = 40;
.entry add(.param .u64 to, .param .u32 amount) {
    .reg .b64 at; .reg .b32 n;
    ld.param.u64 at, [to]; ld.param.u32 n, [amount]; red.add.u32 [at], n;
}
.entry aligned(.param .u8 a, .param .align 32 .b8 b[32], .param .u8 c) {}
.entry narrow() .maxntid 8, 2 {}
.entry texture(.param .u64 t) { .reg .b64 h; .reg .f32 f<4>; .reg .b32 x; tex.1d.v4.f32.s32 {f0, f1, f2, f3}, [h, {x}]; }
.entry sparse() { .reg .b32 r<8>; mma.sp.sync.aligned.m16n8k16.row.col.f16.f16.f16.f16 {r0, r1}, {r2, r3}, {r4, r5}, {r0, r1}, r6, 0; }
.entry cluster() { barrier.cluster.arrive; barrier.cluster.wait; }
// Asks the host to double each of three numbers, through the words `request`, `turn` and `answer`.
.entry ask(.param .u64 mailbox) {
    .reg .b64 at; .reg .b32 value, round, turn; .reg .pred p;
    ld.param.u64 at, [mailbox]; mov.u32 value, 5; mov.u32 round, 0;
next:
    st.u32 [at], value; add.u32 round, round, 1; st.release.sys.u32 [at+4], round; add.u32 round, round, 1;
wait:
    ld.acquire.sys.u32 turn, [at+4]; setp.ne.u32 p, turn, round; @p bra wait;
    ld.u32 value, [at+8]; setp.lt.u32 p, round, 6; @p bra next;
    st.global.u32 [total], value;
}";

fn setup() -> (Context, Module) {
    let context = Context::new();
    let module = context.load(&format!("{HEADER}{KERNELS}")).unwrap();
    (context, module)
}

fn total(module: &Module) -> u64 {
    let (mut address, mut size) = (0u64, 0usize);
    cu!(cuModuleGetGlobal_v2(
        &raw mut address,
        &raw mut size,
        module.0,
        c"total".as_ptr()
    ))
    .unwrap();
    assert_eq!(size, 4);
    address
}

#[test]
fn the_kernels_are_legal() {
    assemble(&format!("{HEADER}{KERNELS}"));
}

#[test]
fn launches_have_a_cards_limits() {
    let (_context, module) = setup();
    let start = |name, shape| module.start(name, shape, 0, &[]);
    assert_fails(start("narrow", [0, 1, 0]), 1, &["grid [0, 1, 1]"]);
    assert_fails(start("narrow", [1 << 31, 1, 0]), 1, &["2147483647"]);
    assert_fails(start("narrow", [1, 1025, 0]), 1, &["block [1025, 1, 1]"]);
    assert_fails(start("narrow", [1, 17, 0]), 1, &["at most 16 threads"]);
    assert_fails(
        start("narrow", [1, 16, 49_153]),
        1,
        &["MAX_DYNAMIC_SHARED_SIZE_BYTES"],
    );
    assert_fails(
        cu!(cuFuncSetAttribute(module.function("narrow"), 8, 228 << 10)),
        1,
        &["232448"],
    );
    cu!(cuFuncSetAttribute(module.function("narrow"), 8, 49_153)).unwrap();
    start("narrow", [1, 16, 49_153]).unwrap();
    cu!(cuCtxSynchronize()).unwrap();
}

#[test]
fn what_is_lacking_is_refused_by_name_at_launch() {
    let (_context, module) = setup();
    assert_fails(
        module.run("texture", 1, 1, &[0]),
        801,
        &["textures", "`tex`", "PTX line 12"],
    );
    assert_fails(
        module.run("sparse", 1, 32, &[]),
        801,
        &["sparse matrices", "`mma`"],
    );
    assert_fails(module.run("cluster", 1, 1, &[]), 801, &["clusters"]);
    module.run("narrow", 1, 1, &[]).unwrap();
}

#[test]
fn a_fault_sticks_to_its_context() {
    let (context, module) = setup();
    let cell = context.upload(&[0u32]);
    assert_fails(module.run("add", 1, 1, &[0, 1]), 700, &["null pointer"]);
    assert_fails(context.download::<u32>(cell, 1), 700, &["null pointer"]);
    assert_fails(module.run("narrow", 1, 1, &[]), 700, &["kernel `add`"]);
    let (_fresh, module) = setup();
    module.run("narrow", 1, 1, &[]).unwrap();
}

#[test]
fn parameters_lie_where_ptxas_puts_them() {
    let (_context, module) = setup();
    let place = |index: usize| {
        let (mut offset, mut size) = (0usize, 0usize);
        cu!(cuFuncGetParamInfo(
            module.function("aligned"),
            index,
            &raw mut offset,
            &raw mut size
        ))
        .ok()?;
        Some((offset, size))
    };
    assert_eq!(
        [0, 1, 2, 3].map(place),
        [Some((0, 1)), Some((16, 32)), Some((48, 1)), None]
    );
}

#[test]
fn arguments_come_as_pointers_or_packed() {
    let (context, module) = setup();
    let arguments = [total(&module), 1];
    module.run("add", 2, 3, &arguments).unwrap();
    let packed = |size: usize| {
        let extra = [
            1,
            arguments.as_ptr() as usize,
            2,
            &raw const size as usize,
            0,
        ];
        cu!(cuLaunchKernel(
            module.function("add"),
            1,
            1,
            1,
            4,
            1,
            1,
            0,
            0u64,
            null::<u8>(),
            extra.as_ptr()
        ))
    };
    packed(12).unwrap();
    assert_fails(packed(8), 1, &["12 bytes", "has 8"]);
    assert_fails(module.run("add", 1, 1, &arguments[..1]), 1, &["argument 1"]);
    assert_eq!(context.download::<u32>(arguments[0], 1).unwrap(), [50]);
}

#[test]
fn bad_copies_and_frees_are_errors() {
    let context = Context::new();
    let address = context.upload(&[1u8; 10]);
    assert_fails(
        context.download::<u8>(address + 1, 10),
        1,
        &["past the end of the 10-byte"],
    );
    assert_fails(cu!(cuMemFree_v2(address + 1)), 1, &["1 bytes into"]);
    cu!(cuMemFree_v2(address)).unwrap();
    assert_fails(cu!(cuMemFree_v2(address)), 1, &["freed when"]);
    assert_fails(context.download::<u8>(address, 1), 1, &["freed when"]);
    assert_fails(
        cu!(cuMemAlloc_v2(&raw mut *Box::new(0u64), u64::MAX)),
        2,
        &[],
    );
    assert_fails(cu!(cuStreamSynchronize(0x1234u64)), 400, &[]);
}

#[test]
fn a_kernel_can_wait_for_the_host_while_other_streams_run() {
    let (context, module) = setup();
    let (mut mailbox, mut streams, mut event) = (0u64, [0u64; 3], 0u64);
    cu!(cuMemAllocHost_v2(&raw mut mailbox, 12usize)).unwrap();
    for stream in &mut streams {
        cu!(cuStreamCreate(&raw mut *stream, 1)).unwrap();
    }
    cu!(cuEventCreate(&raw mut event, 0)).unwrap();
    let cell = context.upload(&[0u32]);

    module
        .start("ask", [1, 1, 0], streams[0], &[mailbox])
        .unwrap();
    cu!(cuEventRecord(event, streams[0])).unwrap();
    cu!(cuStreamWaitEvent(streams[1], event, 0)).unwrap();
    module
        .start("add", [1, 1, 0], streams[1], &[total(&module), 2])
        .unwrap();
    module
        .start("add", [1, 1, 0], streams[2], &[cell, 7])
        .unwrap();
    cu!(cuStreamSynchronize(streams[2])).unwrap();
    assert_fails(cu!(cuEventQuery(event)), 600, &[]);
    assert_fails(cu!(cuStreamQuery(streams[1])), 600, &[]);

    // SAFETY: the pinned words live as long as the context, and the kernel's accesses to them are atomic too.
    let [request, turn, answer] = unsafe { &*(mailbox as *const [AtomicU32; 3]) };
    std::thread::scope(|scope| {
        scope.spawn(|| {
            for round in [1, 3, 5] {
                while turn.load(Ordering::Acquire) != round {
                    std::thread::yield_now();
                }
                answer.store(2 * request.load(Ordering::Relaxed), Ordering::Relaxed);
                turn.store(round + 1, Ordering::Release);
            }
        });
        cu!(cuStreamSynchronize(streams[1])).unwrap();
    });
    assert_eq!(context.download::<u32>(total(&module), 1).unwrap(), [42]);
    assert_eq!(context.download::<u32>(cell, 1).unwrap(), [7]);
}

#[test]
fn a_plain_name_finds_the_version_that_the_client_was_built_for() {
    let find = |name: &std::ffi::CStr, version: i32| {
        let mut address = null::<std::ffi::c_void>();
        cu!(cuGetProcAddress_v2(
            name.as_ptr(),
            &raw mut address,
            version,
            0u64,
            0usize
        ))
        .unwrap();
        (!address.is_null()).then_some(address)
    };
    let symbol = outrigger_sim::driver::symbol;
    assert_eq!(find(c"cuMemAlloc", 12_000), symbol("cuMemAlloc_v2"));
    assert_eq!(find(c"cuCtxCreate", 11_000), symbol("cuCtxCreate_v2"));
    assert_eq!(find(c"cuCtxCreate", 13_000), symbol("cuCtxCreate_v4"));
    assert_eq!(find(c"cuGraphGetEdges", 12_000), symbol("cuGraphGetEdges"));
    assert_eq!(
        find(c"cuGraphGetEdges", 12_030),
        symbol("cuGraphGetEdges_v2")
    );
    assert_eq!(find(c"cuNothing", 13_000), None);
}

#[test]
fn linked_modules_share_only_their_visible_names() {
    const PTX: i32 = 1;
    let (context, mut log) = (Context::new(), [0u8; 200]);
    let (options, mut values, mut link) = ([5, 6], [log.as_mut_ptr() as usize, log.len()], 0u64);
    cu!(cuLinkCreate_v2(
        2,
        options.as_ptr(),
        values.as_mut_ptr(),
        &raw mut link
    ))
    .unwrap();
    let add = |text: &str| {
        let text = format!("{HEADER}{text}");
        cu!(cuLinkAddData_v2(
            link,
            PTX,
            text.as_ptr(),
            text.len(),
            0usize,
            0,
            0usize,
            0usize
        ))
    };
    let (mut image, mut module, mut kernel) = (null::<u8>(), Module(0), [0u64; 2]);

    add(".global .u32 own = 40; .extern .func (.reg .u32 r) other();
        .visible .entry k(.param .u64 to) {
            .reg .u32 a, b; .reg .u64 at;
            call (a), other; ld.global.u32 b, [own]; add.u32 a, a, b; ld.param.u64 at, [to]; st.u32 [at], a;
        }").unwrap();
    assert_fails(
        cu!(cuLinkComplete(link, &raw mut image, 0usize)),
        218,
        &["`other` is declared but not"],
    );
    assert!(String::from_utf8_lossy(&log[..values[1]]).contains("`other`"));
    assert_fails(add("?"), 218, &["line 4, column 1"]);
    add(".global .u32 own = 2; .visible .func (.reg .u32 r) other() { ld.global.u32 r, [own]; }")
        .unwrap();
    cu!(cuLinkComplete(link, &raw mut image, 0usize)).unwrap();
    cu!(cuModuleLoadData(&raw mut module.0, image)).unwrap();
    cu!(cuLinkDestroy(link)).unwrap();

    cu!(cuModuleEnumerateFunctions(kernel.as_mut_ptr(), 2, module.0)).unwrap();
    assert_eq!(kernel, [module.function("k"), 0]);
    let out = context.allocate(4);
    module.run("k", 1, 1, &[out]).unwrap();
    assert_eq!(context.download::<u32>(out, 1), Ok(vec![42]));
}

#[test]
fn a_program_that_waits_without_saying_so_gets_its_work_done() {
    let (_context, module) = setup();
    let mut cell = 0u64;
    cu!(cuMemAllocHost_v2(&raw mut cell, 4usize)).unwrap();
    // SAFETY: the pinned word lives as long as the context, and the kernel's access to it is atomic too.
    let word = unsafe { &*(cell as *const AtomicU32) };
    module.start("add", [1, 1, 0], 0, &[cell, 2]).unwrap();
    while word.load(Ordering::Relaxed) == 0 {
        std::thread::yield_now();
    }
    assert_eq!(word.load(Ordering::Relaxed), 2);
}

#[test]
fn the_oldest_way_to_launch_works() {
    let (context, module) = setup();
    let (function, cell) = (module.function("add"), context.upload(&[0u32]));
    cu!(cuFuncSetBlockShape(function, 2, 3, 1)).unwrap();
    cu!(cuParamSetv(function, 0, &raw const cell, 8)).unwrap();
    cu!(cuParamSeti(function, 8, 5)).unwrap();
    cu!(cuParamSetSize(function, 12)).unwrap();
    cu!(cuLaunchGrid(function, 2, 2)).unwrap();
    assert_eq!(context.download::<u32>(cell, 1), Ok(vec![120]));
    assert_fails(
        cu!(cuParamSeti(function, u32::MAX, 5)),
        1,
        &["at most 32764 bytes"],
    );
}

#[test]
fn an_event_orders_the_work_of_two_contexts() {
    let (first, module) = setup();
    let (cell, mut event) = (first.upload(&[0u32]), 0u64);
    cu!(cuEventCreate(&raw mut event, 0)).unwrap();
    module.start("add", [1, 4, 0], 0, &[cell, 1]).unwrap();
    cu!(cuEventRecord(event, 0u64)).unwrap();
    let second = Context::new();
    cu!(cuStreamWaitEvent(0u64, event, 0)).unwrap();
    assert_eq!(second.download::<u32>(cell, 1), Ok(vec![4]));
}
