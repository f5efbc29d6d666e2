//! Each family of instructions at its edge values. The tables in `edges/` were worked out from the PTX manual.
//!
//! A line is `instructions | inputs | result`. The inputs are in registers 1 to 3 of each kind: `%h` (16 bits), `%r`
//! (32), `%d` (64) and `%p`. The result is register 0 of whichever kind the line writes. A value is an integer, or a
//! float with the suffix `f` or `d`. An empty first column repeats the one above. A line may also define a `.func`.

use std::fmt::Write;

use crate::cuda::{Context, HEADER, assemble};

pub const REGISTERS: &str =
    ".reg .b16 %h<6>; .reg .b32 %r<6>, index; .reg .b64 %d<6>, at; .reg .pred %p<6>;";

fn kernel(name: &str, instructions: &str) -> String {
    let end = if instructions.ends_with("; }") {
        ""
    } else {
        ";"
    };
    let mut loads = String::new();
    for index in 1..=3 {
        let offset = 8 * index - 8;
        write!(
            loads,
            "ld.global.b64 %d{index}, [at+{offset}]; cvt.u32.u64 %r{index}, %d{index}; "
        )
        .unwrap();
        write!(
            loads,
            "cvt.u16.u64 %h{index}, %d{index}; setp.ne.b64 %p{index}, %d{index}, 0; "
        )
        .unwrap();
    }
    format!(
        ".entry {name}(.param .u64 rows) {{
            {REGISTERS}
            mov.u32 %r0, %ctaid.x; mov.u32 %r1, %ntid.x; mov.u32 index, %tid.x; mad.lo.u32 index, %r0, %r1, index;
            ld.param.u64 at, [rows]; mad.wide.u32 at, index, 32, at;
            {loads}
            mov.b16 %h0, 0; mov.b32 %r0, 0; mov.b64 %d0, 0; mov.pred %p0, 0;
            {instructions}{end}
            cvt.u64.u16 %d1, %h0; cvt.u64.u32 %d2, %r0; selp.b64 %d3, 1, 0, %p0;
            or.b64 %d0, %d0, %d1; or.b64 %d0, %d0, %d2; or.b64 %d0, %d0, %d3;
            st.global.b64 [at+24], %d0;
        }}\n"
    )
}

fn value(text: &str) -> u64 {
    if let Some(hex) = text.strip_prefix("0x") {
        u64::from_str_radix(&hex.replace('_', ""), 16).expect(text)
    } else if let Some(single) = text.strip_suffix('f') {
        single.parse::<f32>().expect(text).to_bits().into()
    } else if let Some(double) = text.strip_suffix('d') {
        double.parse::<f64>().expect(text).to_bits()
    } else {
        text.parse::<i64>().expect(text) as u64
    }
}

fn check(table: &str) {
    let (mut ptx, mut cases, mut instructions) = (HEADER.to_owned(), Vec::new(), ("", 0));
    for line in table
        .lines()
        .filter(|line| !line.is_empty() && !line.starts_with('#'))
    {
        if line.starts_with(".func") {
            ptx += line;
            continue;
        }
        let [expected, inputs, first] = line.rsplitn(3, '|').map(str::trim).collect::<Vec<_>>()[..]
        else {
            panic!("{line}")
        };
        if !first.is_empty() {
            instructions = (first, cases.len());
            ptx += &kernel(&format!("case{}", cases.len()), first);
        }
        cases.push((instructions, inputs, expected));
    }
    assemble(&ptx);
    let context = Context::new();
    let module = context.load(&ptx).unwrap();
    let mut failures = Vec::new();
    for ((instructions, index), inputs, expected) in cases {
        let mut row = [0; 4];
        inputs
            .split_whitespace()
            .zip(&mut row)
            .for_each(|(text, slot)| *slot = value(text));
        let writes = |register: &str| instructions.contains(register);
        let width = if writes("%d0") {
            64
        } else if writes("%r0") {
            32
        } else {
            16
        };
        // A full warp and a lone lane take different paths through the executor.
        let rows = context.upload(&[row; 33]);
        module
            .run(&format!("case{index}"), 1, 33, &[rows])
            .expect(instructions);
        let results = context.download::<[u64; 4]>(rows, 33).unwrap();
        if let Some(wrong) = results
            .iter()
            .find(|row| row[3] != value(expected) & u64::MAX >> (64 - width))
        {
            failures.push(format!(
                "{instructions} | {inputs} | {expected}, but got {:#x}",
                wrong[3]
            ));
        }
    }
    assert!(failures.is_empty(), "\n{}", failures.join("\n"));
}

macro_rules! families {
    ($($name:ident),*) => {
        pub const FAMILIES: &[&str] = &[$(include_str!(concat!("edges/", stringify!($name), ".txt"))),*];
        $(
            #[test]
            fn $name() {
                check(include_str!(concat!("edges/", stringify!($name), ".txt")));
            }
        )*
    };
}

families!(
    integer, bits, float, half, compare, convert, memory, control, video
);
