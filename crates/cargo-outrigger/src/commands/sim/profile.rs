//! The profile as a table and as JSON.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::path::Path;

use outrigger_sim::profile::{Count, Counts, KernelProfile, Profile, Tally, accumulate};
use serde_json::{Map, Value, json};

const JSON_VERSION: u32 = 1;
/// The table cuts longer names. Those of templates run to pages.
const LONGEST_NAME: usize = 160;
const HEADINGS: [&str; 11] = [
    "line",
    "instructions",
    "lanes",
    "loads",
    "sectors",
    "stores",
    "sectors",
    "shared",
    "conflicts",
    "atomics",
    "collide",
];

struct Kernel<'a> {
    name: String,
    symbol: &'a str,
    profile: &'a KernelProfile,
    total: Counts,
}

/// The busiest first.
fn kernels(profile: &Profile) -> Vec<Kernel<'_>> {
    let names = outrigger_bundle::demangle(profile.kernels.keys().map(String::as_str));
    let mut kernels = Vec::from_iter(profile.kernels.iter().map(|(symbol, profile)| {
        let mut total = Counts::default();
        profile
            .lines
            .values()
            .for_each(|counts| accumulate(&mut total, counts));
        let name = names.get(&**symbol).unwrap_or(symbol).clone();
        Kernel {
            name,
            symbol,
            profile,
            total,
        }
    }));
    kernels.sort_by_key(|kernel| Reverse(kernel.total[Count::Instructions as usize]));
    kernels
}

fn row(place: String, counts: &Counts) -> [String; HEADINGS.len()] {
    let get = |count: Count| counts[count as usize];
    let shown = |base: Count, text: String| if get(base) == 0 { "-".into() } else { text };
    let plain = |count, base| shown(base, get(count).to_string());
    let mean = |count, base| shown(base, format!("{:.1}", get(count) as f64 / get(base) as f64));
    [
        place,
        get(Count::Instructions).to_string(),
        mean(Count::Lanes, Count::Instructions),
        plain(Count::LoadRequests, Count::LoadRequests),
        mean(Count::LoadSectors, Count::LoadRequests),
        plain(Count::StoreRequests, Count::StoreRequests),
        mean(Count::StoreSectors, Count::StoreRequests),
        plain(Count::SharedRequests, Count::SharedRequests),
        plain(Count::BankConflicts, Count::SharedRequests),
        plain(Count::Atomics, Count::Atomics),
        plain(Count::Collisions, Count::Atomics),
    ]
}

fn kernel_table(kernel: &Kernel) -> String {
    let files = BTreeSet::from_iter(kernel.profile.lines.keys().map(|(file, _)| file));
    let short = |file: &str| {
        Path::new(file)
            .file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned()
    };
    let mut rows = vec![HEADINGS.map(String::from)];
    for ((file, line), counts) in &kernel.profile.lines {
        let place = match files
            .iter()
            .filter(|other| short(other) == short(file))
            .count()
        {
            _ if file.is_empty() => format!("PTX line {line}"),
            1 => format!("{}:{line}", short(file)),
            _ => format!("{file}:{line}"),
        };
        rows.push(row(place, counts));
    }
    rows.push(row("all".into(), &kernel.total));
    let widths: [usize; HEADINGS.len()] = std::array::from_fn(|column| {
        rows.iter()
            .map(|row| row[column].chars().count())
            .fold(0, usize::max)
    });
    let name = match kernel.name.char_indices().nth(LONGEST_NAME) {
        Some((end, _)) => format!("{}...", &kernel.name[..end]),
        None => kernel.name.clone(),
    };
    let launches = kernel.profile.launches;
    let mut text = format!(
        "\n{name}, {launches} launch{}\n",
        if launches == 1 { "" } else { "es" }
    );
    for row in rows {
        text += &format!("  {:<1$}", row[0], widths[0]);
        text.extend(
            row.iter()
                .zip(widths)
                .skip(1)
                .map(|(cell, width)| format!("  {cell:>width$}")),
        );
        text.push('\n');
    }
    text
}

pub fn table(profile: &Profile) -> String {
    let mut text = String::from(
        "outrigger sim: profile. `lanes` are for each instruction, and `sectors` for each request\n",
    );
    text.extend(kernels(profile).iter().map(kernel_table));
    text += "\nthe run\n";
    for (key, tally) in Tally::KEYS.iter().zip(profile.tallies) {
        text += &format!("  {:<20}{tally:>14}\n", key.replace('_', " "));
    }
    text
}

pub fn json(profile: &Profile) -> Value {
    let named = |keys: &[&str], numbers: &[u64]| {
        Map::from_iter(
            keys.iter()
                .zip(numbers)
                .map(|(&key, &number)| (key.into(), number.into())),
        )
    };
    let kernel = |kernel: &Kernel| {
        let lines = kernel.profile.lines.iter().map(|((file, line), counts)| {
            json!({ "file": (!file.is_empty()).then_some(file), "line": line, "counts": named(Count::KEYS, counts) })
        });
        json!({
            "name": kernel.name,
            "symbol": kernel.symbol,
            "launches": kernel.profile.launches,
            "counts": named(Count::KEYS, &kernel.total),
            "lines": Vec::from_iter(lines),
        })
    };
    json!({
        "version": JSON_VERSION,
        "run": named(Tally::KEYS, &profile.tallies),
        "kernels": Vec::from_iter(kernels(profile).iter().map(kernel)),
    })
}
