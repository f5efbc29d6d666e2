//! Bad PTX is refused with its line and column.

use crate::cuda::{Context, HEADER, assert_fails};

const INVALID_PTX: i32 = 218;

/// `text` is line 5, and a `^` in it marks the column that the error must name.
#[track_caller]
fn check(text: &str, message: &str) {
    let column = text.find('^').unwrap() + 1;
    let ptx = format!(
        "{HEADER}.func f() {{ ret; }} .entry k(.param .u64 p) {{ .reg .b32 %r<4>; .reg .pred %p;\n{}\n}}",
        text.replacen('^', "", 1)
    );
    for ptx in [ptx.replace('\n', "\r\n"), ptx] {
        assert_fails(
            Context::new().load(&ptx),
            INVALID_PTX,
            &[&format!("line 5, column {column}:"), message],
        );
    }
}

#[test]
fn syntax_errors_name_their_place() {
    check("add.u32 %r1, %r2 ^%r3;", "expected `,` or `;`, found `%r3`");
    check("mov.u32 %r1, ^0x1ffffffffffffffff;", "fits 64 bits");
    check("mov.u32 %r1, 1 ^/ 0;", "no value");
    check("ret; ^/* open", "not closed");
    check("ret; ^`", "unexpected character");
    check(".local ^.align 3 .b8 x[4];", "power of two");
    check(".local .b8 ^x[1 << 30][1 << 30];", "too large");
}

#[test]
fn meaningless_instructions_name_their_place() {
    check("  ^frobnicate.u32 %r1;", "not a PTX instruction");
    check("^add.u32.banana %r1, %r2, %r3;", "does not take `.banana`");
    check("^add.b32 %r1, %r2, %r3;", "needs one of the types");
    check("^add.u32 %r1, %r2;", "takes 3 operands");
    check("add.u32 %r1, ^%r4, %r3;", "`%r4` is not declared");
    check(
        "add.u64 %r1, ^%r2, %r3;",
        "has 32 bits, where 64 are needed",
    );
    check("@^%r1 ret;", "has 32 bits");
    check("bra ^nowhere;", "no label `nowhere`");
    check("again: ^again: ret;", "defined twice");
    check("^cvt.s32.f32 %r1, %r2;", "rounding modifier");
    check(
        "^fma.rz.f16x2 %r1, %r1, %r1, %r1;",
        "cannot have .rz with .f16x2",
    );
    check(
        "^cvt.rn.e4m3x2.f32 %r1, %r2, %r3;",
        "with a .e4m3x2 result needs .satfinite",
    );
    check("call ^f, (%r1);", "takes 0 arguments");
    check("ld.shared.u32 %r1, ^[p];", "is in parameter memory");
}

#[test]
fn deep_nesting_is_an_error() {
    for (open, start) in [
        ("{", ""),
        ("(", "mov.u32 %r, "),
        ("-", "mov.u32 %r, "),
        ("{", "mov.u32 "),
        ("1?", "mov.u32 %r, "),
    ] {
        let ptx = format!("{HEADER}.entry k() {{ {start}{}", open.repeat(100_000));
        assert_fails(
            Context::new().load(&ptx),
            INVALID_PTX,
            &["more than 100 deep"],
        );
    }
}

#[test]
fn what_a_card_would_refuse_is_refused() {
    let context = Context::new();
    assert_fails(
        context.load(""),
        INVALID_PTX,
        &["line 1, column 1", "`.version`"],
    );
    assert_fails(
        context.load(".version 12.0 .target sm_90"),
        222,
        &["too new"],
    );
    assert_fails(
        context.load(".version 8.7 .target sm_120"),
        209,
        &["sm_120", "sm_90 or older"],
    );
    let header = format!("{:<64}", "\x7fELF\x02");
    assert_fails(context.load(&header), 200, &["cubin"]);
    let load = |text: &str| context.load(&format!("{HEADER}{text}"));
    assert_fails(
        load(".extern .func absent(); .entry k() { call absent; }"),
        INVALID_PTX,
        &["`absent` is declared but not defined"],
    );
    assert_fails(load(".const .b8 table[65537];"), INVALID_PTX, &["64 KiB"]);
    assert_fails(
        load(".entry k(.param .b8 p[32765]) {}"),
        INVALID_PTX,
        &["32764"],
    );
    assert_fails(
        load(".global .b8 x[2] = {1, 2, 3};"),
        INVALID_PTX,
        &["more initial values"],
    );
}
