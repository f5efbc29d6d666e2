//! Writes programs. A closure depends on its seed alone.
//!
//! | File | What it writes |
//! | --- | --- |
//! | `world`, `types`, `library` | The types, data and statics that neighbouring seeds share |
//! | `closure` | A loop and its outputs |
//! | `blocks`, `statements`, `writes`, `expressions`, `slices`, `values` | Its body |
//! | `chains`, `chains_harness` | Programs of another kind, which compare chains with rayon's |
//! | `harness` | The end of every program, which runs the loops and prints what they did |

mod blocks;
pub mod chains;
mod closure;
mod code;
mod expressions;
mod library;
mod slices;
mod statements;
mod types;
mod values;
mod world;
mod writer;
mod writes;

pub use self::closure::Closure;
use self::closure::{SHAPE, Shape, WORLD};
use self::world::World;

const HARNESS: &str = include_str!("harness.rs");

/// Closures in loops. Each closure is a *case*, and is known by its position.
pub struct Program {
    /// Those of the cases.
    pub closures: Vec<Closure>,
    /// The loops of each module, and the cases of each loop.
    modules: Vec<Vec<Vec<usize>>>,
}

impl Program {
    /// With up to `per_loop` closures in each loop.
    pub fn of_seeds(seeds: &[u64], per_loop: usize) -> Self {
        let mut closures: Vec<Closure> = Vec::new();
        let mut modules = Vec::new();
        for seeds in seeds.chunk_by(|one, next| one / WORLD == next / WORLD) {
            let (world, mut loops) = (World::new(seeds[0] / WORLD), Vec::new());
            for seeds in seeds.chunk_by(|one, next| one / SHAPE == next / SHAPE) {
                let first = closures.len();
                closures.extend(seeds.iter().map(|&seed| Closure::new(seed, &world)));
                let (together, alone): (Vec<_>, Vec<_>) =
                    (first..closures.len()).partition(|&case| closures[case].is_sociable());
                loops.extend(
                    together
                        .chunks(per_loop)
                        .chain(alone.chunks(1))
                        .map(Vec::from),
                );
            }
            modules.push(loops);
        }
        Program { closures, modules }
    }

    /// The one that CI runs. Each of its loops has another shape.
    pub fn of_slice() -> Self {
        Program::of_seeds(&Vec::from_iter((0..32).map(|step| step * SHAPE)), 1)
    }

    /// With closures that share nothing, so that each is compiled much as it would be alone.
    pub fn of_closures(closures: Vec<Closure>) -> Self {
        let modules = (0..closures.len()).map(|case| vec![vec![case]]).collect();
        Program { closures, modules }
    }

    /// The cases of each loop.
    pub fn loops(&self) -> Vec<&[usize]> {
        self.modules.iter().flatten().map(Vec::as_slice).collect()
    }

    /// A whole `main.rs`, which runs these of the [loops](Self::loops). The others are dead code, so that no line moves.
    pub fn source(&self, live: &[&[usize]]) -> String {
        let (mut text, mut table) = (String::new(), Vec::new());
        for (number, loops) in self.modules.iter().enumerate() {
            let world = World::new(self.closures[loops[0][0]].seed / WORLD);
            let mut functions = String::new();
            for cases in loops {
                let seed = self.closures[cases[0]].seed;
                let shape = Shape::new(seed, &world);
                let launch = self.launch(&shape, cases);
                functions += &format!(
                    "pub fn seed_{seed}(run: &mut Run) -> Result<(), Error> {{\n{}{launch}}}\n",
                    world.preparations(&launch)
                );
                if live.contains(&&cases[..]) {
                    let rest = format!("{}, program_{number}::seed_{seed}", shape.extent());
                    table.extend(
                        cases
                            .iter()
                            .map(|&case| (case, format!("({case}, {rest}),\n"))),
                    );
                }
            }
            let definitions = world.definitions(&functions);
            text +=
                &format!("mod program_{number} {{\nuse super::*;\n{functions}{definitions}}}\n");
        }
        table.sort();
        let table = String::from_iter(table.into_iter().map(|entry| entry.1));
        format!("{text}const CASES: &[Case] = &[\n{table}];\n\n{HARNESS}")
    }

    fn launch(&self, shape: &Shape, cases: &[usize]) -> String {
        let (&last, others) = cases.split_last().expect("a loop has a closure");
        let body = |case: usize| self.closures[case].text();
        if others.is_empty() {
            return shape.launch(&body(last));
        }
        let arms = others
            .iter()
            .map(|&case| format!("{case} => {{\n{}}}\n", body(case)));
        let body = format!(
            "match case {{\n{}_ => {{\n{}}}\n}}\n",
            String::from_iter(arms),
            body(last)
        );
        format!("let case = run.case;\n{}", shape.launch(&body))
    }
}
