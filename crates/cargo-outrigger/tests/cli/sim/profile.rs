//! `outrigger sim --profile`, on kernels whose costs are known.

use serde_json::{Value, json};

use super::runtime::{Program, build, program};
use super::{run, sim};

/// The JSON and the table.
fn profile(case: &str) -> Option<(Value, String)> {
    Some(profile_of(&program("costs")?, case))
}

fn profile_of(costs: &Program, case: &str) -> (Value, String) {
    let file = tempfile::NamedTempFile::new().unwrap();
    let (status, _, table) = run(sim(&["--profile", "--profile-json"])
        .args([file.path(), &costs.path])
        .arg(case));
    assert_eq!(status, 0, "{table}");
    (serde_json::from_reader(file).unwrap(), table)
}

/// Checks some counts of the line that carries a name.
#[track_caller]
fn check(case: &str, name: &str, expected: Value) {
    let (Some(costs), Some((profile, _))) = (program("costs"), profile(case)) else {
        return;
    };
    let is_named = |line: &&Value| {
        line["file"].as_str().unwrap().ends_with("costs.cu") && line["line"] == costs.lines(name)[0]
    };
    let line = profile["kernels"][0]["lines"]
        .as_array()
        .unwrap()
        .iter()
        .find(is_named)
        .unwrap();
    for (key, count) in expected.as_object().unwrap() {
        assert_eq!(line["counts"][key], *count, "{case}: {key}");
    }
}

#[test]
fn a_request_takes_the_sectors_that_it_touches() {
    for (case, sectors) in [
        ("coalesced", 4),
        ("shifted", 5),
        ("every_other", 8),
        ("strided", 32),
        ("broadcast", 1),
    ] {
        let expected = json!({
            "global_load_requests": 8, "global_load_sectors": 8 * sectors,
            "global_store_requests": 8, "global_store_sectors": 8 * 4, "shared_requests": 0,
        });
        check(case, "gather", expected);
    }
}

#[test]
fn a_column_of_a_tile_conflicts_unless_the_tile_is_padded() {
    check(
        "conflicting",
        "rows",
        json!({ "shared_requests": 32, "bank_conflicts": 0 }),
    );
    for (case, conflicts) in [("conflicting", 31), ("padded", 0), ("padded_doubles", 0)] {
        check(
            case,
            "columns",
            json!({ "shared_requests": 32, "bank_conflicts": 32 * conflicts }),
        );
    }
}

#[test]
fn atomics_collide_and_the_run_is_summed_up() {
    // Of each warp's 8 lanes, 6 collide in the first launch and none in the second.
    check(
        "colliding",
        "tally",
        json!({ "atomics": 32, "atomic_collisions": 12 }),
    );
    let Some((profile, table)) = profile("colliding") else {
        return;
    };
    let run = json!({
        "launches": 2, "graph_launches": 0, "waits": 0, "implicit_waits": 2, "allocations": 1, "bytes_allocated": 256,
        "copies": 2, "bytes_to_device": 256, "bytes_to_host": 8, "bytes_within_device": 0, "bytes_within_host": 0,
    });
    assert_eq!((&profile["version"], &profile["run"]), (&json!(1), &run));
    let row = table
        .lines()
        .find(|row| row.contains("costs.cu:19"))
        .expect(&table);
    let cells = Vec::from_iter(row.split_whitespace().skip(2));
    assert_eq!(cells, ["8.0", "-", "-", "-", "-", "-", "-", "32", "12"]);
    assert!(
        table.contains("\ntally(int*, int), 2 launches\n"),
        "{table}"
    );
}

#[test]
fn instructions_are_those_of_the_ptx() {
    let Some(folder) = &*super::BUILT else { return };
    let file = tempfile::NamedTempFile::new().unwrap();
    let mut command = sim(&["--no-check", "--profile-json"]);
    run(command
        .arg(file.path())
        .args(["./client", "kernels.ptx", "race"])
        .current_dir(folder));
    let profile: Value = serde_json::from_reader(file).unwrap();
    let ptx = std::fs::read_to_string(folder.join("kernels.ptx")).unwrap();
    let body = ptx
        .split(".entry last_writer")
        .nth(1)
        .unwrap()
        .split("\n}")
        .next()
        .unwrap();
    let is_instruction = |line: &&str| line.ends_with(';') && !line.trim_start().starts_with('.');
    let count = body.lines().filter(is_instruction).count();
    assert!(
        !body.contains("bra"),
        "each warp must run each instruction once"
    );
    let counts = &profile["kernels"][0]["counts"];
    assert_eq!(
        (&counts["warp_instructions"], &counts["active_lanes"]),
        (&json!(8 * count), &json!(256 * count))
    );
}

#[test]
fn a_cubin_has_its_accesses_at_the_lines_that_its_ptx_has_them() {
    let flags = ["-gencode=arch=compute_90,code=sm_90"];
    let (Some(ptx), Some(cubin)) = (program("costs"), build("nvcc", "costs", &flags)) else {
        return;
    };
    // The atomic is inlined from a header.
    for case in ["coalesced", "conflicting", "colliding"] {
        let accesses = |program| {
            let keys = [
                "global_load_requests",
                "global_store_requests",
                "shared_requests",
                "atomics",
            ];
            let (profile, _) = profile_of(program, case);
            let lines = profile["kernels"][0]["lines"].as_array().unwrap().iter();
            let rows = lines.map(|line| {
                (
                    line["file"].clone(),
                    line["line"].clone(),
                    keys.map(|key| line["counts"][key].clone()),
                )
            });
            Vec::from_iter(rows.filter(|(.., counts)| counts.iter().any(|count| *count != 0)))
        };
        assert!(!accesses(&ptx).is_empty());
        assert_eq!(accesses(&cubin), accesses(&ptx), "{case}");
    }
}
