//! The tensor cores' forms, and `mma` in the shapes that no compiler at hand emits. The command's tests have the others.

use crate::cuda::{Context, HEADER, assemble};
use crate::forms::{compare, expand};

fn bits(ty: &str) -> usize {
    match ty {
        "e4m3" | "e5m2" => 8,
        _ => ty.trim_start_matches(char::is_alphabetic).parse().unwrap(),
    }
}

fn extents(shape: &str) -> [usize; 3] {
    let numbers = Vec::from_iter(
        shape
            .split(['m', 'n', 'k'])
            .filter_map(|number| number.parse().ok()),
    );
    numbers.try_into().unwrap()
}

/// How many registers hold that many elements in each lane.
fn registers(ty: &str, elements: usize) -> usize {
    (elements * bits(ty)).div_ceil(bits(ty).max(32)).max(1)
}

fn vector(ty: &str, count: usize) -> String {
    let name = match ty {
        "f32" => "%f0",
        "f64" => "%g0",
        _ => "%r0",
    };
    format!("{{{}}}", vec![name; count].join(", "))
}

fn all(pattern: &str) -> Vec<String> {
    let mut all = Vec::new();
    expand(pattern, &mut all);
    all.sort();
    all.dedup();
    all
}

#[test]
fn the_simulator_and_ptxas_accept_the_same_matrices() {
    let mut forms = Vec::new();
    let types = "{{f16,f32}.f16.f16.{f16,f32},f32.{bf16.bf16,tf32.tf32,e4m3.e5m2}.f32,f16.e4m3.e4m3.f16,f64.f64.f64.f64,s32.{s8.u8,u8.u8,s4.s4,u4.s4,b1.b1}.s32}";
    let shapes = "m8n8k4 m8n8k16 m8n8k32 m8n8k128 m16n8k4 m16n8k8 m16n8k16 m16n8k32 m16n8k64 m16n8k128 m16n8k256";
    for (shape, types) in shapes
        .split(' ')
        .flat_map(|shape| all(types).into_iter().map(move |types| (shape, types)))
    {
        let ([m, n, k], names) = (extents(shape), Vec::from_iter(types.split('.')));
        // `ptxas` takes this too, but the manual gives it no layout.
        if (shape, names[1]) == ("m16n8k16", "tf32") {
            continue;
        }
        let lanes = if (shape, names[1]) == ("m8n8k4", "f16") {
            8
        } else {
            32
        };
        let operands = names
            .iter()
            .zip([m * n, m * k, n * k, m * n])
            .map(|(ty, size)| vector(ty, registers(ty, size / lanes)));
        let (operands, end) = (
            Vec::from_iter(operands).join(", "),
            if names[1] == "b1" { ".xor.popc" } else { "" },
        );
        for middle in ["row.col", "col.row", "row.col.satfinite"] {
            forms.push(format!(
                "mma.sync.aligned.{shape}.{middle}.{types}{end} {operands};\n"
            ));
        }
    }
    // `ptxas` lets some types through that the manual does not give a shape, so these are the manual's.
    let fragments = [
        "{m16n16k16,m8n32k16,m32n8k16} {{a,b} {f16,bf16,u8,s8,f32},{c,d} {f16,f32,s32,u8}}",
        "m16n16k8 {{a,b} tf32,{c,d} f32}",
        "m8n8k4 {a,b,c,d} f64",
        "m8n8k32 {{a,b} {s4,u4},{c,d} s32}",
        "m8n8k128 {{a,b} b1,{c,d} s32}",
    ];
    for form in fragments
        .iter()
        .flat_map(|forms| all(&format!("{forms} {{row,col}}")))
    {
        let [shape, matrix, ty, order] = Vec::from_iter(form.split(' '))[..] else {
            unreachable!()
        };
        let [m, n, k] = extents(shape);
        let fragment = vector(
            ty,
            match matrix {
                "a" | "b" if ty == "f16" => 8,
                "a" => registers(ty, m * k / 32),
                "b" => registers(ty, n * k / 32),
                _ => registers(ty, m * n / 32),
            },
        );
        forms.push(match matrix {
            "d" => format!("wmma.store.d.sync.aligned.{order}.{shape}.{ty} [%d1], {fragment};\n"),
            _ => format!("wmma.load.{matrix}.sync.aligned.{order}.{shape}.shared.{ty} {fragment}, [%d1], 64;\n"),
        });
    }
    for (count, rest) in [1, 2, 4].into_iter().flat_map(|count| {
        all("{x1,x2,x4}{,.trans}{,.shared,.global}")
            .into_iter()
            .map(move |rest| (count, rest))
    }) {
        let fragment = vector("b32", count);
        forms.push(format!(
            "ldmatrix.sync.aligned.m8n8.{rest}.b16 {fragment}, [%d1];\n"
        ));
        forms.push(format!(
            "stmatrix.sync.aligned.m8n8.{rest}.b16 [%d1], {fragment};\n"
        ));
    }
    compare(&forms, 100);
}

/// Runs one `mma` on each lane's elements of A, B and C, and gives those of D.
fn multiply(form: &str, types: [&str; 3], elements: [Vec<Vec<u64>>; 3]) -> Vec<Vec<u64>> {
    let counts = [0, 1, 2].map(|index| registers(types[index], elements[index][0].len()));
    let width = bits(types[2]).max(32);
    let (mut body, mut lists, mut words) = (String::new(), Vec::new(), vec![0u64; 32 * 32]);
    for (index, name) in ["a", "b", "c"].into_iter().enumerate() {
        let (size, per_word) = (bits(types[index]), width / bits(types[index]));
        for register in 0..counts[index] {
            body += &format!(
                "ld.b{width} {name}{register}, [at+{}];\n",
                8 * (8 * index + register)
            );
        }
        lists.push(format!(
            "{{{}}}",
            Vec::from_iter((0..counts[index]).map(|register| format!("{name}{register}")))
                .join(", ")
        ));
        for (lane, own) in elements[index].iter().enumerate() {
            for (at, element) in own.iter().enumerate() {
                words[32 * lane + 8 * index + at / per_word] |=
                    (element & u64::MAX >> (64 - size)) << (at % per_word * size);
            }
        }
    }
    body += &format!(
        "mma.sync.aligned.{form} {2}, {0}, {1}, {2};\n",
        lists[0], lists[1], lists[2]
    );
    body.extend(
        (0..counts[2])
            .map(|register| format!("st.b{width} [at+{}], c{register};\n", 8 * (24 + register))),
    );
    let ptx = format!(
        "{HEADER}.entry k(.param .u64 words) {{
            .reg .b{width} a<8>, b<8>, c<8>; .reg .b32 lane; .reg .b64 at;
            mov.u32 lane, %tid.x; ld.param.u64 at, [words]; mad.wide.u32 at, lane, 256, at;
            {body}
        }}"
    );
    assemble(&ptx);
    let context = Context::new();
    let address = context.upload(&words);
    context
        .load(&ptx)
        .unwrap()
        .run("k", 1, 32, &[address])
        .unwrap();
    let words = context.download::<u64>(address, words.len()).unwrap();
    words
        .chunks(32)
        .map(|lane| lane[24..24 + counts[2]].to_vec())
        .collect()
}

/// Each lane's elements of a matrix, by the manual's formula from the lane and the index to the row and the column.
fn spread(
    count: usize,
    place: impl Fn(usize, usize) -> [usize; 2],
    value: impl Fn(usize, usize) -> u64,
) -> Vec<Vec<u64>> {
    let element = |lane, index| {
        let [row, column] = place(lane, index);
        value(row, column)
    };
    (0..32)
        .map(|lane| (0..count).map(|index| element(lane, index)).collect())
        .collect()
}

fn in_sum(lane: usize, i: usize) -> [usize; 2] {
    [lane / 4 + 8 * (i / 2), lane % 4 * 2 + i % 2]
}

#[test]
fn narrow_integers_multiply_and_saturate() {
    let a = |row: usize, k: usize| ((row * 5 + k * k) % 13) as i64 - 8;
    let b = |k: usize, column: usize| ((k * 3 + column * 7) % 16) as i64;
    let start = |row: usize, _| {
        if row == 9 {
            i64::from(i32::MIN)
        } else {
            row as i64
        }
    };
    let in_a = |lane, i| {
        [
            lane / 4 + 8 * (i / 8 % 2),
            lane % 4 * 8 + i % 8 + 32 * (i / 16),
        ]
    };
    let in_b = |lane, i| [lane % 4 * 8 + i % 8 + 32 * (i / 8), lane / 4];
    let exact =
        |row, column| start(row, column) + (0..64).map(|k| a(row, k) * b(k, column)).sum::<i64>();
    assert!((0..8).any(|column| exact(9, column) < i32::MIN.into()));
    for (mode, least) in [("", i64::MIN), (".satfinite", i32::MIN.into())] {
        let elements = [
            spread(32, in_a, |row, k| a(row, k) as u64),
            spread(16, in_b, |k, column| b(k, column) as u64),
            spread(4, in_sum, |row, column| start(row, column) as u64),
        ];
        let got = multiply(
            &format!("m16n8k64.row.col{mode}.s32.s4.u4.s32"),
            ["s4", "u4", "s32"],
            elements,
        );
        assert_eq!(
            got,
            spread(4, in_sum, |row, column| (exact(row, column).max(least)
                as u32)
                .into())
        );
    }
}

#[test]
fn single_bits_are_counted() {
    let (a, b) = (
        |row: usize, k: usize| u64::from(k.is_multiple_of(row + 2)),
        |k: usize, column: usize| u64::from(k * k % 11 < column),
    );
    let in_a = |lane, i| [lane / 4 + 8 * (i / 32), lane % 4 * 32 + i % 32];
    for (name, combine) in [
        ("xor", (|x, y| x ^ y) as fn(u64, u64) -> u64),
        ("and", |x, y| x & y),
    ] {
        let elements = [
            spread(64, in_a, a),
            spread(32, |lane, i| [lane % 4 * 32 + i, lane / 4], b),
            spread(4, in_sum, |_, _| 1000),
        ];
        let got = multiply(
            &format!("m16n8k128.row.col.s32.b1.b1.s32.{name}.popc"),
            ["b1", "b1", "s32"],
            elements,
        );
        let count = |row, column| {
            1000 + (0..128)
                .map(|k| combine(a(row, k), b(k, column)))
                .sum::<u64>()
        };
        assert_eq!(got, spread(4, in_sum, count));
    }
}

#[test]
fn tf32_drops_the_low_bits_of_a_float() {
    let single = |value: f32| u64::from(value.to_bits());
    let elements = [
        spread(
            2,
            |lane, i| [lane / 4 + 8 * i, lane % 4],
            |row, k| single((row + k) as f32) | 0x1fff,
        ),
        spread(
            1,
            |lane, _| [lane % 4, lane / 4],
            |k, column| single((k * column + 1) as f32),
        ),
        spread(4, in_sum, |_, _| single(0.5)),
    ];
    let got = multiply(
        "m16n8k4.row.col.f32.tf32.tf32.f32",
        ["tf32", "tf32", "f32"],
        elements,
    );
    let sum = |row: usize, column: usize| {
        (0..4).map(|k| (row + k) * (k * column + 1)).sum::<usize>() as f32 + 0.5
    };
    assert_eq!(
        got,
        spread(4, in_sum, |row, column| single(sum(row, column)))
    );
}

#[test]
fn quad_pairs_have_four_products() {
    // The halves from 1 to 8. Rows count on through the four matrices.
    const HALVES: [u64; 8] = [
        0x3c00, 0x4000, 0x4200, 0x4400, 0x4500, 0x4600, 0x4700, 0x4800,
    ];
    let (a, b) = (
        |row: usize, k: usize| (row * 3 + row / 8 + k * k) % 8,
        |k: usize, column: usize| (column * 5 + column / 8 * 3 + k) % 8,
    );
    let first = |lane: usize| lane / 4 % 4 * 8 + lane / 16 * 4;
    let along = |lane, i| [first(lane) + lane % 4, i];
    let across = |lane, i| [first(lane) + i, lane % 4];
    let in_sum = |lane, i| {
        [
            first(lane) + (lane & 1) + (i & 2),
            (i & 4) + (lane & 2) + (i & 1),
        ]
    };
    let sum = |row: usize, column| {
        (0..4)
            .map(|k| (a(row, k) + 1) * (b(k, row / 8 * 8 + column) + 1))
            .sum::<usize>()
    };
    for (orders, place) in [
        ("row.col", &along as &dyn Fn(usize, usize) -> [usize; 2]),
        ("col.row", &across),
    ] {
        let elements = [
            spread(4, place, |row, k| HALVES[a(row, k)]),
            spread(4, place, |column, k| HALVES[b(k, column)]),
            spread(8, in_sum, |_, _| 0),
        ];
        let got = multiply(
            &format!("m8n8k4.{orders}.f32.f16.f16.f32"),
            ["f16", "f16", "f32"],
            elements,
        );
        assert_eq!(
            got,
            spread(8, in_sum, |row, column| (sum(row, column) as f32)
                .to_bits()
                .into())
        );
    }
}
