//! Counts the SASS of our CUDA kernels beside that of their twins. Run it with `benchmarks/sass.sh`.

use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use self::Step::{Round, Whole};

/// What is counted, by an instruction and how many of it that takes. Different unrolling thus makes no difference.
#[derive(Clone, Copy)]
enum Step {
    /// One round of the hot inner loop.
    Round(&'static str, usize),
    /// The whole kernel, with any outer loop run as often as it takes.
    Whole(&'static str, usize),
}

/// Each workload, with the file and the function that launch it.
const WORKLOADS: [(&str, &str, &str, Step); 10] = [
    ("saxpy", "workloads.rs", "run", Whole("FFMA", 1)),
    (
        "mandelbrot",
        "workloads.rs",
        "mandelbrot",
        Round("FSETP", 1),
    ),
    (
        "black_scholes",
        "workloads.rs",
        "black_scholes",
        Whole("MUFU.LG2", 1),
    ),
    ("blur", "workloads.rs", "blur", Whole("STG", 1)),
    ("nbody", "workloads.rs", "nbody", Round("MUFU", 1)),
    ("matmul", "workloads.rs", "matmul", Round("FFMA", 1)),
    (
        "matmul_of_any_size",
        "workloads.rs",
        "matmul",
        Round("FFMA", 1),
    ),
    (
        "tiled_matmul",
        "tiled_matmul/kernel.rs",
        "multiply",
        Round("FFMA", 256),
    ),
    (
        "tiled_blur",
        "tiled_blur/kernel.rs",
        "blur",
        Whole("STG", 4),
    ),
    (
        "histogram",
        "histogram/kernel.rs",
        "count",
        Round("ATOMS", 1),
    ),
];

fn main() -> Result<()> {
    let folder = PathBuf::from(
        std::env::args_os()
            .nth(1)
            .context("run benchmarks/sass.sh")?,
    );
    let manifest: Value =
        serde_json::from_slice(&fs::read(folder.join("bench-gpu.manifest.1.json"))?)?;
    println!("| Workload | Outrigger | nvcc | Ratio | Registers | Bytes of stack and spills |");
    println!("| --- | ---: | ---: | ---: | ---: | ---: |");
    for (name, file, function, step) in WORKLOADS {
        // Each loop has one image, and they are numbered in order.
        let mut loops = (1..).zip(manifest["loops"].as_array().into_iter().flatten());
        let is_ours = |one: &Value| {
            let stem = one["kernel"]["Ok"]["name"].as_str()?.rsplit_once('_')?.0;
            Some(stem == function && one["site"].as_str()?.contains(file))
        };
        let (number, one) = loops
            .find(|one| is_ours(one.1) == Some(true))
            .context(name)?;
        let entry = one["kernel"]["Ok"]["code"][0][1]["Ok"][0]["direct"]["symbol"]
            .as_str()
            .context(name)?;
        let ours = Kernel::assemble(&folder.join(format!("bench-gpu.{number}.sm_70.ptx")), entry)?;
        let twin = Kernel::assemble(&folder.join("twins.ptx"), name)?;
        let [own, other] = [&ours, &twin].map(|kernel| kernel.measure(step));
        println!(
            "| {name} | {own:.1} | {other:.1} | {:.2} | {} / {} | {} / {} |",
            own / other,
            ours.registers,
            twin.registers,
            ours.local_bytes,
            twin.local_bytes
        );
    }
    Ok(())
}

struct Kernel {
    /// Each with its address, without its predicate.
    instructions: Vec<(u64, String)>,
    registers: u64,
    local_bytes: u64,
}

impl Kernel {
    fn assemble(ptx: &Path, entry: &str) -> Result<Self> {
        let cubin = ptx.with_file_name(format!("{entry}.cubin"));
        let report = run(Command::new("ptxas")
            .args(["-v", "-arch=sm_90", "-e", entry, "-o"])
            .args([&cubin, ptx]))?;
        let number_before = |words| {
            let number = report
                .split_once(words)
                .and_then(|parts| parts.0.split_whitespace().last());
            number
                .and_then(|number| number.parse::<u64>().ok())
                .with_context(|| format!("ptxas said: {report}"))
        };
        let listing = run(Command::new("cuobjdump").arg("-sass").arg(&cubin))?;
        let parse = |line: &str| {
            let (address, rest) = line.trim().strip_prefix("/*")?.split_once("*/")?;
            let words = rest
                .split_once(';')?
                .0
                .split_whitespace()
                .skip_while(|word| word.starts_with('@'));
            Some((
                u64::from_str_radix(address, 16).ok()?,
                Vec::from_iter(words).join(" "),
            ))
        };
        let mut instructions: Vec<_> = listing.lines().filter_map(parse).collect();
        // It ends with a branch to itself, and padding.
        let end = instructions.iter().rposition(|one| one.1 != "NOP");
        instructions.truncate(end.context("cuobjdump shows no code")?);
        Ok(Kernel {
            instructions,
            registers: number_before(" registers")?,
            local_bytes: number_before(" bytes stack frame")?
                + number_before(" bytes spill stores")?,
        })
    }

    /// The hot loop is the one that has the most of the step's instruction.
    fn measure(&self, step: Step) -> f64 {
        let (Round(marker, wanted) | Whole(marker, wanted)) = step;
        let all = &self.instructions[..];
        let count =
            |part: &[(u64, String)]| part.iter().filter(|one| one.1.starts_with(marker)).count();
        let loops = all.iter().enumerate().filter_map(|(end, (_, text))| {
            let target =
                u64::from_str_radix(text.strip_prefix("BRA")?.rsplit_once("0x")?.1, 16).ok()?;
            Some(all[..end].iter().position(|one| one.0 == target)?..end + 1)
        });
        let loops: Vec<_> = loops
            .filter(|range| count(&all[range.clone()]) != 0)
            .collect();
        let holds = |outer: &Range<usize>, inner: &Range<usize>| {
            inner != outer && outer.start <= inner.start && inner.end <= outer.end
        };
        let is_candidate = |one: &&Range<usize>| match step {
            Round(..) => !loops.iter().any(|other| holds(one, other)),
            Whole(..) => !loops.iter().any(|other| holds(other, one)),
        };
        let candidates = loops
            .iter()
            .filter(is_candidate)
            .map(|range| &all[range.clone()]);
        let hot = candidates.max_by_key(|part| count(part)).unwrap_or(all);
        let rest = match step {
            Round(..) => 0,
            Whole(..) => all.len() - hot.len(),
        };
        rest as f64 + (hot.len() * wanted) as f64 / count(hot) as f64
    }
}

/// Gives all that a tool prints.
fn run(command: &mut Command) -> Result<String> {
    let output = command
        .output()
        .with_context(|| format!("cannot run {command:?}"))?;
    let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    ensure!(output.status.success(), "{command:?} failed: {text}");
    Ok(text)
}
