//! Makes a failing closure small. A build costs much more than one more closure in it, so each tries many.

use std::collections::BTreeSet;

use random_generator::{Closure, Program};

use crate::build::Bench;
use crate::judge::{Device, Finding, Verdict};

/// How many edits one build tries.
const EDITS: usize = 20;

/// The smallest closure found that fails in the same way as a program of its own, if any does.
pub fn shrink(
    bench: &Bench,
    device: &Device,
    closure: &Closure,
    kind: &str,
) -> anyhow::Result<Option<(Closure, Finding)>> {
    let findings = |closures: &[Closure]| {
        let program = Program::of_closures(closures.into());
        let mut trial = bench.try_out(&program, std::slice::from_ref(device))?;
        let finding = |verdict| match verdict {
            Verdict::Fails(finding) if finding.kind == kind => Some(finding),
            _ => None,
        };
        anyhow::Ok(Vec::from_iter(
            trial.verdicts.remove(0).into_iter().map(finding),
        ))
    };
    let alone = |closure: &Closure| anyhow::Ok(findings(std::slice::from_ref(closure))?.remove(0));
    let steps = descend(closure, |closures| {
        Ok(findings(closures)?.iter().map(Option::is_some).collect())
    })?;
    // What else a program holds can change how rustc compiles a closure.
    for closure in steps.into_iter().rev() {
        if let Some(finding) = alone(&closure)? {
            return Ok(Some((closure, finding)));
        }
    }
    Ok(None)
}

/// Ever smaller closures that fail, from the first on. `fail` says which of some closures do.
fn descend(
    closure: &Closure,
    mut fail: impl FnMut(&[Closure]) -> anyhow::Result<Vec<bool>>,
) -> anyhow::Result<Vec<Closure>> {
    let (mut steps, mut tried) = (vec![closure.clone()], BTreeSet::new());
    let (mut smallest, mut harmless) = (closure.clone(), Vec::new());
    loop {
        // The edits that kept the fault one by one are tried together before any others.
        let mut candidates: Vec<Closure> = Vec::new();
        for edit in harmless.drain(..) {
            candidates.push(candidates.last().unwrap_or(&smallest).with(edit));
        }
        candidates.dedup_by_key(|candidate| candidate.text());
        candidates.retain(|candidate| candidate.text() != smallest.text());
        let mut edits = Vec::new();
        if candidates.is_empty() {
            edits = smallest.simplifications();
            edits.retain(|edit| !tried.contains(edit));
            edits.truncate(EDITS);
            candidates.extend(edits.iter().map(|edit| smallest.with(edit.clone())));
        }
        if candidates.is_empty() {
            return Ok(steps);
        }
        let failures = fail(&candidates)?;
        for (edit, &fails) in edits.into_iter().zip(&failures) {
            if fails {
                harmless.push(edit);
            } else {
                tried.insert(edit);
            }
        }
        let failing = candidates.into_iter().zip(failures).filter(|pair| pair.1);
        if let Some((best, _)) = failing.min_by_key(|pair| pair.0.text().len()) {
            steps.push(best.clone());
            smallest = best;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_closure_shrinks_to_little_more_than_its_fault() {
        let has_fault = |closure: &Closure| closure.text().contains(".swap(");
        let closures = Program::of_seeds(&Vec::from_iter(0..256), 1).closures;
        let longest = closures
            .into_iter()
            .filter(has_fault)
            .max_by_key(|one| one.text().len());
        let steps = descend(&longest.unwrap(), |closures| {
            Ok(closures.iter().map(has_fault).collect())
        })
        .unwrap();
        let [first, last] = [0, steps.len() - 1].map(|at| steps[at].text());
        assert!(
            last.contains(".swap(") && last.len() < first.len() / 2,
            "{first}\n{last}"
        );
    }
}
