//! The registers that a loop takes on a GPU. AMD's images tell them, and NVIDIA's need `ptxas`.

use std::collections::BTreeMap;
use std::process::Command;
use std::time::Duration;

use anyhow::{Result, bail};
use outrigger_abi::manifest::Target;
use outrigger_bundle::{Buffer, Image};

use super::{Fact, count};
use crate::explorer::Session;
use crate::explorer::loops::Entry;
use crate::explorer::snapshot::Snapshot;
use crate::process::{self, Scratch};

const TIME_LIMIT: Duration = Duration::from_secs(300);

pub fn facts(session: &Session, snapshot: &Snapshot, index: usize) -> Vec<Fact> {
    let entries = &snapshot.overview.loops[index].entries;
    let on = |target| entries.iter().filter(move |entry| entry.target == target);
    let (mut facts, mut amd) = (Vec::new(), Vec::new());
    for image in snapshot.images_of(index) {
        match image.kind.as_str() {
            "ptx" => facts.push(match assemble(session, image) {
                Ok(uses) => describe(&session.arch, uses, on(Target::Cuda)),
                Err(error) => {
                    Fact::new(&session.arch, format!("registers are not known: {error:#}"))
                }
            }),
            "hsaco" => amd.extend(
                on(Target::Hip)
                    .next_back()
                    .and_then(|entry| on_amd(image, entry)),
            ),
            _ => {}
        }
    }
    if !amd.is_empty() {
        facts.push(Fact::new(
            "hip",
            format!("vector registers: {}", amd.join(", ")),
        ));
    }
    facts
}

fn on_amd(image: &Image, entry: &Entry) -> Option<String> {
    let kernels = image.kernels(&mut Buffer::default()).ok()??;
    let kernel = kernels.iter().find(|kernel| kernel.name == entry.symbol)?;
    Some(format!("{} on {}", kernel.registers?, image.arch.as_ref()?))
}

/// What `ptxas` says of one function.
#[derive(Debug, Default, PartialEq)]
struct Use {
    /// Only an entry has a number, which covers what it calls.
    registers: Option<u64>,
    stack_bytes: u64,
    spilled_bytes: u64,
}

fn assemble(session: &Session, image: &Image) -> Result<BTreeMap<String, Use>> {
    let mut command = Command::new(session.settings.find_tool("ptxas")?);
    let scratch = Scratch::new()?;
    std::fs::write(
        scratch.path().join("input.ptx"),
        image.read(&mut Buffer::default())?,
    )?;
    command
        .arg(format!("-arch={}", session.arch))
        .args(["-v", "input.ptx", "-o", "out.cubin"])
        .current_dir(scratch.path());
    let finished = process::run(&mut command, TIME_LIMIT)?;
    if let Some(failure) = &finished.failure {
        bail!("ptxas {failure}: {}", finished.words());
    }
    Ok(parse(&String::from_utf8_lossy(&finished.stderr()?)))
}

fn parse(report: &str) -> BTreeMap<String, Use> {
    let (mut uses, mut name) = (BTreeMap::<String, Use>::new(), None);
    for line in report.lines() {
        name = line
            .split_once("Function properties for ")
            .map(|found| found.1.trim())
            .or(name);
        let Some(own) = name.map(|name| uses.entry(name.to_owned()).or_default()) else {
            continue;
        };
        let before = |words: &str| {
            line.split_once(words)?
                .0
                .rsplit(' ')
                .next()?
                .parse::<u64>()
                .ok()
        };
        own.registers = before(" registers").or(own.registers);
        own.stack_bytes = before(" bytes stack frame").unwrap_or(own.stack_bytes);
        own.spilled_bytes = before(" bytes spill stores").unwrap_or(own.spilled_bytes);
    }
    uses
}

fn describe<'e>(
    arch: &str,
    mut uses: BTreeMap<String, Use>,
    entries: impl Iterator<Item = &'e Entry>,
) -> Fact {
    let has_spills = uses.values().any(|own| own.spilled_bytes != 0);
    let mut parts = Vec::new();
    for entry in entries {
        let Some(own) = uses.remove(&entry.symbol) else {
            continue;
        };
        let sizes = [
            own.registers
                .map(|number| count(number, "register", "registers")),
            (own.stack_bytes != 0).then(|| format!("{} bytes of stack", own.stack_bytes)),
            (own.spilled_bytes != 0).then(|| format!("{} bytes of spills", own.spilled_bytes)),
        ];
        parts.push(format!(
            "{}: {}",
            entry.title,
            Vec::from_iter(sizes.into_iter().flatten()).join(", ")
        ));
    }
    if parts.is_empty() {
        return Fact::new(arch, "registers are not known: ptxas has named none");
    }
    match uses
        .values()
        .fold(0u64, |sum, own| sum.saturating_add(own.spilled_bytes))
    {
        0 if has_spills => {}
        0 => parts.push("no spills".into()),
        bytes => parts.push(format!("called functions: {bytes} bytes of spills")),
    }
    match has_spills {
        true => Fact::warning(arch, parts.join("; ")),
        false => Fact::new(arch, parts.join("; ")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spills_are_told_for_entries_and_for_what_they_call() {
        let uses = parse(
            "ptxas info    : 0 bytes gmem
ptxas info    : Compiling entry function 'k_0' for 'sm_80'
ptxas info    : Function properties for k_0
    96 bytes stack frame, 88 bytes spill stores, 92 bytes spill loads
ptxas info    : Used 255 registers, used 0 barriers, 360 bytes cmem[0]
ptxas info    : Function properties for helper
    0 bytes stack frame, 8 bytes spill stores, 8 bytes spill loads",
        );
        let entry = Entry {
            symbol: "k_0".into(),
            target: Target::Cuda,
            title: "variant 0".into(),
        };
        let fact = describe("sm_80", uses, [&entry].into_iter());
        assert!(fact.is_warning);
        assert_eq!(
            fact.text,
            "variant 0: 255 registers, 96 bytes of stack, 88 bytes of spills; called functions: 8 bytes of spills"
        );
    }
}
