//! Writes the closures whose seeds `RANDOM_SEEDS` gives, such as `0..2000`. A closure depends on its seed alone.
//! `RANDOM_PER_LOOP` puts several into each loop, which spares the drivers' cost for each kernel.

mod expressions;
mod statements;
mod writer;

use std::env;
use std::fmt::Write;
use std::path::Path;

/// The slice that CI runs.
const SEEDS: &str = "0..24";
/// The loops that have differed from the host. Every run has them, so a change to the generator must keep them.
const FINDINGS: [&[u64]; 1] = [
    // lavapipe took the argument that is always 0 for a constant, and lost the last round of some items.
    &[124, 125, 126, 127],
];
/// The loops' item types, which give stores of each width and alignment.
const ITEMS: [&str; 4] = ["u64", "[u8; 7]", "[u16; 3]", "(u32, u8)"];

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let seeds = setting("RANDOM_SEEDS", SEEDS);
    let ends = seeds
        .split_once("..")
        .and_then(|(start, end)| start.parse().ok().zip(end.parse().ok()));
    let (start, end): (u64, u64) = ends.ok_or("RANDOM_SEEDS must be a range such as 0..2000")?;
    let per_loop = setting("RANDOM_PER_LOOP", "1")
        .parse()
        .ok()
        .filter(|&count| count != 0);
    let per_loop = per_loop.ok_or("RANDOM_PER_LOOP must be a number above 0")?;

    let (mut text, mut table) = (String::new(), String::new());
    let asked = Vec::from_iter(start..end);
    let mut loops = Vec::from_iter(asked.chunks(per_loop).chain(FINDINGS));
    loops.sort();
    loops.dedup();
    for (number, seeds) in loops.into_iter().enumerate() {
        writeln!(
            text,
            "fn loop_{number}(judge: &mut Judge, inputs: &Inputs) {{"
        )?;
        writeln!(
            text,
            "let Inputs {{ bytes, halves, words, longs, rows, shapes, records, small, large }} = inputs;"
        )?;
        let mut arms = String::new();
        for (index, &seed) in seeds.iter().enumerate() {
            writeln!(text, "let seed_{seed} = {};", statements::closure(seed))?;
            let pattern = if index + 1 == seeds.len() {
                "_".into()
            } else {
                seed.to_string()
            };
            write!(arms, "{pattern} => seed_{seed}(i), ")?;
        }
        let item = ITEMS[(seeds[0] as usize / seeds.len()) % ITEMS.len()];
        writeln!(
            text,
            "judge.compare::<{item}>(&{seeds:?}, |seed, i| match seed {{ {arms}}});\n}}\n"
        )?;
        write!(table, "loop_{number}, ")?;
    }
    writeln!(
        text,
        "pub const LOOPS: &[fn(&mut Judge, &Inputs)] = &[{table}];"
    )?;
    Ok(std::fs::write(
        Path::new(&env::var("OUT_DIR")?).join("closures.rs"),
        text,
    )?)
}

fn setting(name: &str, default: &str) -> String {
    println!("cargo::rerun-if-env-changed={name}");
    env::var(name).unwrap_or(default.into())
}
