//! Damaged PTX loads or is refused with its place; it never panics or hangs.
//!
//! `OUTRIGGER_FUZZ_SECONDS=600 cargo test -p outrigger-sim fuzz` goes on for that long.

use std::time::{Duration, Instant};

use crate::cu;
use crate::cuda::{Context, HEADER, nvcc};
use crate::instructions::{FAMILIES, REGISTERS};

const CASES: u64 = 3000;
const EXTREMES: &str = "0 -1 255 256 65536 4294967295 4294967296 0x7fffffffffffffff 0x8000000000000000 0xffffffffffffffff \
    1e999 0f7FC00000 _ é \" /* // { } [ ] ( ) < > :: .v2 .v4 .v8 .b128 .pred .f16x2 .extern .weak .param .reg .align";

/// Whole modules, each small enough for a change to matter.
fn seeds() -> Vec<String> {
    let mut seeds = Vec::new();
    for table in FAMILIES {
        let functions: String = table
            .lines()
            .filter(|line| line.starts_with(".func"))
            .collect();
        let rows = table
            .lines()
            .filter_map(|line| line.rsplitn(3, '|').nth(2))
            .filter(|row| !row.trim().is_empty());
        seeds.extend(
            rows.map(|row| format!("{HEADER}{functions}.entry k() {{ {REGISTERS} {row}; }}")),
        );
    }
    seeds.extend(nvcc("bugs.cu", &["-lineinfo", "-DPLANTED=1"]));
    seeds.push(format!(
        "{HEADER}.file 1 \"a\" \"b.rs\", 0, 0 .extern .shared .align 16 .b8 dynamic[];
        .func f() .noreturn {{ .loc 1 2 3, function_name $s+1, inlined_at 1 1 1\n trap; }} .func g(); .alias g, f;
        .const .v2 .u16 c[2][2] = {{{{{{1, 2}}}}, {{{{3, (4 + 1) << 2}}}}}};
        .global .attribute(.managed) .u64 p[] = {{generic(c) + 4, f}}; .global .u8 m[2] = {{0xFF(p), 0xFF00(p)}};
        .entry k(.param .align 8 .b8 s[24]) .reqntid 1, 2 {{ call g; }} .section .debug_str {{ $s: .b8 0 }}
        {HEADER}.visible .func f() {{ ret; }} .weak .global .u32 m;"
    ));
    seeds
}

fn tokens(text: &str) -> Vec<&str> {
    let mut starts: Vec<_> = text
        .match_indices(|c: char| !c.is_alphanumeric() && c != '_')
        .map(|(at, _)| at)
        .collect();
    starts.push(text.len());
    starts
        .windows(2)
        .map(|pair| &text[pair[0]..pair[1]])
        .collect()
}

fn mutate(seeds: &[Vec<&str>], random: &mut fastrand::Rng) -> String {
    // The last seeds hold all the declarations, so they get more than their share.
    let choose = |random: &mut fastrand::Rng| {
        let first = if random.u8(..8) == 0 {
            seeds.len() - 2
        } else {
            0
        };
        &seeds[random.usize(first..seeds.len())]
    };
    let (mut text, other) = (choose(random).clone(), choose(random));
    let extremes: Vec<_> = EXTREMES.split_whitespace().collect();
    // Changes near each other meet in one statement.
    let centre = random.usize(..text.len());
    for _ in 0..random.usize(1..4) {
        let (at, from) = (
            (centre + random.usize(..12)).min(text.len()),
            random.usize(..other.len()),
        );
        let end = (at + random.usize(..3)).min(text.len());
        match random.u8(..4) {
            0 => text.splice(at..end, []).count(),
            1 => text
                .splice(at..end, [" ", extremes[random.usize(..extremes.len())]])
                .count(),
            _ => text
                .splice(
                    at..end,
                    other[from..].iter().take(random.usize(1..6)).copied(),
                )
                .count(),
        };
    }
    text.concat()
}

#[test]
fn damaged_ptx_never_panics() {
    let seconds = std::env::var("OUTRIGGER_FUZZ_SECONDS").map_or(0, |text| text.parse().unwrap());
    let (start, seeds, context) = (Instant::now(), seeds(), Context::new());
    let seeds: Vec<_> = seeds
        .iter()
        .inspect(|seed| assert_eq!(context.load(seed).err(), None))
        .map(|seed| tokens(seed))
        .collect();
    let (mut cases, mut loaded) = (0, 0);
    while cases < CASES || start.elapsed() < Duration::from_secs(seconds) {
        let ptx = mutate(&seeds, &mut fastrand::Rng::with_seed(cases));
        cases += 1;
        match context.load(&ptx) {
            Ok(module) => {
                loaded += 1;
                // Finding a kernel walks its calls. The name may be gone.
                let found = cu!(cuModuleGetFunction(
                    &raw mut *Box::new(0u64),
                    module.0,
                    c"k".as_ptr()
                ));
                assert!(
                    found.is_ok() || found.is_err_and(|error| error.code != 999),
                    "{ptx}"
                );
                cu!(cuModuleUnload(module.0)).unwrap();
            }
            Err(error) if error.code == 218 => {
                assert!(error.report.contains(", column "), "{error:?}\n{ptx}")
            }
            Err(error) => assert!(matches!(error.code, 209 | 222), "{error:?}\n{ptx}"),
        }
    }
    println!("{cases} cases, of which {loaded} loaded");
    assert!(
        loaded > cases / 100,
        "the changes are too coarse to reach the decoder"
    );
}

#[test]
fn a_cubin_with_damaged_line_tables_still_loads() {
    let (Some(ptxas), Some(ptx)) = (
        outrigger_testkit::tool("ptxas"),
        nvcc("bugs.cu", &["-lineinfo", "-DPLANTED=1"]),
    ) else {
        return;
    };
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("in.ptx"), ptx).unwrap();
    outrigger_testkit::output(
        std::process::Command::new(ptxas)
            .current_dir(&folder)
            .args(["-arch=sm_90", "-lineinfo", "in.ptx", "-o", "out"]),
    );
    let cubin = std::fs::read(folder.path().join("out")).unwrap();
    // Both tables lie just before the text, and the first has the file's name near its start.
    let find = |text: &[u8]| {
        cubin
            .windows(text.len())
            .position(|each| each == text)
            .unwrap()
    };
    let end = cubin[..find(b"\0.version")]
        .iter()
        .rposition(|&byte| byte != 0)
        .unwrap();
    let start = find(b"bugs.cu\0").saturating_sub(200);
    let (context, mut random) = (Context::new(), fastrand::Rng::with_seed(0));
    for _ in 0..200 {
        let (mut damaged, mut module) = (cubin.clone(), 0u64);
        for _ in 0..random.usize(1..20) {
            damaged[random.usize(start..end)] = random.u8(..);
        }
        cu!(cuModuleLoadData(&raw mut module, damaged.as_ptr())).unwrap();
        cu!(cuModuleUnload(module)).unwrap();
    }
    drop(context);
}
