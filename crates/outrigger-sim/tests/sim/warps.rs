//! When a warp's lanes come together again, and declarations that compilers other than nvcc write.

use crate::cuda::{Context, HEADER, assemble};

/// What each of 32 lanes leaves in `result`. They have `lane`, `n` at 0, and the address of a zero in `flag`.
fn results(declarations: &str, body: &str) -> Vec<u32> {
    let ptx = format!(
        "{HEADER}{declarations}
        .entry k(.param .u64 out, .param .u64 zero) {{
            .reg .b32 lane, n, x, y, result; .reg .b64 at, flag; .reg .pred p;
            mov.u32 lane, %tid.x; mov.u32 n, 0; ld.param.u64 flag, [zero];
            ld.param.u64 at, [out]; mad.wide.u32 at, lane, 4, at;
            {body}
            st.u32 [at], result;
        }}"
    );
    assemble(&ptx);
    let context = Context::new();
    let arguments = [context.allocate(128), context.upload(&[0u32])];
    context
        .load(&ptx)
        .unwrap()
        .run("k", 1, 32, &arguments)
        .unwrap();
    context.download(arguments[0], 32).unwrap()
}

#[test]
fn lanes_meet_again_after_a_loop_that_waits_for_nothing() {
    let poll = "ld.volatile.u32 y, [flag];";
    for (before, inside, trips) in [
        ("nanosleep.u32 64;", "", 1),
        (&*poll.repeat(40), "", 1),
        (poll, "", 5000),
        ("", poll, 2),
    ] {
        let body = format!(
            "mul.lo.u32 x, lane, {trips}; {before}
            again: {inside} add.u32 n, n, 1; setp.lt.u32 p, n, x; @p bra again;
            activemask.b32 result;"
        );
        assert_eq!(results("", &body), [u32::MAX; 32], "{body}");
    }
}

#[test]
fn a_spin_gives_way_to_the_lane_that_ends_it() {
    let look = ".func (.reg .b32 seen) look(.reg .b64 at) { ld.volatile.u32 seen, [at]; }";
    let inner = "mov.u32 y, 0; inner: add.u32 y, y, 1; setp.lt.u32 p, y, 700; @p bra inner;";
    for spin in [
        "ld.volatile.u32 result, [flag];",
        "call (result), look, (flag);",
        &format!("ld.volatile.u32 result, [flag]; {inner}"),
    ] {
        // The count keeps the spin from ever repeating a state.
        let body = format!(
            "mov.u32 result, 7; setp.eq.u32 p, lane, 5; @p bra done;
            again: {spin} add.u32 n, n, 1; setp.eq.u32 p, result, 0; setp.ne.and.u32 p, n, 0, p; @p bra again;
            done: st.volatile.u32 [flag], 7;"
        );
        assert_eq!(results(look, &body), [7; 32], "{body}");
    }
}

#[test]
fn an_extern_shared_array_with_a_size_is_static() {
    let arrays = ".extern .shared .align 4 .b8 first[128], second[128];";
    let body =
        "mov.u32 x, first; mov.u32 y, second; mad.lo.u32 x, lane, 4, x; mad.lo.u32 y, lane, 4, y;
        st.shared.u32 [x], 1; st.shared.u32 [y], 2; ld.shared.u32 result, [x];";
    assert_eq!(results(arrays, body), [1; 32]);
}

#[test]
fn variables_of_any_space_can_be_a_range() {
    let declarations = ".global .u32 g<2>;
        .func (.reg .u32 r) minus(.param .u32 a, .param .u32 b) {
            .reg .u32 t; ld.param.u32 r, [a]; ld.param.u32 t, [b]; sub.u32 r, r, t;
        }";
    let body = ".local .u32 l<2>; st.local.u32 [l0], 9; st.local.u32 [l1], 2;
        ld.local.u32 x, [l0]; ld.local.u32 y, [l1]; ld.global.u32 n, [g1]; add.u32 x, x, n;
        { .param .u32 %A<2>; st.param.u32 [%A0], x; st.param.u32 [%A1], y; call (result), minus, (%A0, %A1); }";
    assert_eq!(results(declarations, body), [7; 32]);
    let many = Context::new().load(&format!("{HEADER}.global .u8 g<2000000000>;"));
    crate::cuda::assert_fails(many, 218, &["use an array"]);
}
