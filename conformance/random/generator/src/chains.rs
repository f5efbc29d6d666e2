//! Writes chains of rayon's, each once under its prelude and once under ours. A chain depends on its seed alone.
//!
//! In a form, `#` stands for an item, and `@` for the number that it makes. `K` is a small constant, and `N` a small count.

use super::writer::{Stage, Writer};

const HARNESS: &str = include_str!("chains_harness.rs");

/// Each has its number, and a statement that changes it if it can be changed.
type Source = (&'static str, &'static str, Option<&'static str>);

const SOURCES: &[Source] = &[
    ("data.IN.par_iter()", "*#", None),
    ("data.IN.par_iter().copied()", "#", None),
    ("data.IN[..].into_par_iter().cloned()", "#", None),
    ("data.IN.clone().into_par_iter()", "#", None),
    ("(0..data.a.len()).into_par_iter()", "(# as i64)", None),
    (
        "(-K..data.a.len() as i32).into_par_iter()",
        "i64::from(#)",
        None,
    ),
    (
        "(K..=data.a.len() as u8).into_par_iter()",
        "i64::from(#)",
        None,
    ),
    ("data.IN.par_chunks(N)", "digest(#)", None),
    ("data.IN.par_chunks_exact(N)", "digest(#)", None),
    ("data.IN.par_rchunks(N)", "digest(#)", None),
    ("data.IN.par_rchunks_exact(N)", "digest(#)", None),
    ("data.IN.par_windows(N)", "digest(#)", None),
    (
        "(&data.a, &data.b).into_par_iter()",
        "mix(*#.0, *#.1)",
        None,
    ),
];

const MUTABLE: &[Source] = &[
    ("out.par_iter_mut()", "*#", Some("*# = v")),
    ("out.par_iter_mut()", "K", Some("*# = v")),
    ("out.par_chunks_mut(N)", "digest(#)", Some("#[0] = v")),
    (
        "out.par_chunks_exact_mut(N)",
        "digest(#)",
        Some("#.fill(v)"),
    ),
    ("out.par_rchunks_mut(N)", "digest(#)", Some("#[0] = v")),
    ("out.par_rchunks_exact_mut(N)", "K", Some("#[0] = v")),
];

/// rayon gives these no indices.
const UNINDEXED: &[Source] = &[
    (
        "(K..data.a.len() as u64).into_par_iter()",
        "(# as i64)",
        None,
    ),
    (
        "(-K..=data.a.len() as i128).into_par_iter()",
        "(# as i64)",
        None,
    ),
];

/// In these, `#` is passed by value and `&` by reference. Keys are few, so that there are ties.
const ENDS: &[&str] = &[
    "map(|x| @ >> 24).sum::<i64>()",
    "map(|x| Wrapping(@ | 1)).product::<Wrapping<i64>>()",
    "map(|x| (@ % 1000) as f32 / 7.0).sum::<f32>().rounded(bits)",
    "map(|x| (@ % 1000) as f64 / 7.0).fold(|| 0.0, |a, b| a + b).sum::<f64>().rounded(bits)",
    "count()",
    "map(|x| @).min()",
    "map(|x| @).max()",
    "min_by_key(|x| &@ % K)",
    "max_by_key(|x| &@ % K)",
    "map(|x| @).min_by(|a, b| (a % K).cmp(&(b % K)))",
    "map(|x| @).max_by(|a, b| (a % K).cmp(&(b % K)))",
    "map(|x| (@, 3)).reduce(|| (0, 1), append)",
    "map(|x| (@, 3)).reduce_with(append)",
    "fold(|| (0, 1), |a, x| append(a, (@, 3))).reduce(|| (0, 1), append)",
    "any(|x| @ % 997 == K)",
    "all(|x| @ % 997 != K)",
    "find_first(|x| &@ % 97 == K)",
    "find_map_first(|x| Some(@).filter(|v| v % 97 == K))",
    "try_for_each(|x| if @ % 997 == K { Err(K) } else { Ok(()) })",
    "collect::<Vec<_>>()",
    "map(|x| @ % 9).collect::<BTreeSet<_>>()",
    "map(|x| (@, @ as u8)).unzip::<_, _, Vec<_>, VecDeque<_>>()",
    "map(|x| @).partition::<Vec<_>, Vec<_>, _>(|v| v % K == 0)",
];

const INDEXED_ENDS: &[&str] = &[
    "position_first(|x| @ % 97 == K)",
    "map(|x| @).collect_into_vec(out)",
    "map(|x| @).chunks(N).collect::<Vec<_>>()",
];

const SORTS: &[&str] = &[
    "par_sort()",
    "par_sort_unstable()",
    "par_sort_by(|a, b| (b % K).cmp(&(a % K)))",
    "par_sort_unstable_by(|a, b| b.abs().cmp(&a.abs()).then(a.cmp(b)))",
    "par_sort_by_key(|v| *v as i8)",
    "par_sort_by_key(|v| (v % K, v % 2 == 0))",
    "par_sort_unstable_by_key(|v| !*v as u64)",
    "par_sort_by_cached_key(|v| v % 1000)",
];

/// A whole `main.rs`.
pub fn source(seeds: impl Iterator<Item = u64> + Clone) -> String {
    let function = |seed| {
        let body = body(&mut Writer::new(7, seed, Stage::Loop), seed);
        format!(
            "pub fn seed_{seed}(data: &Data, out: &mut Vec<i64>, bits: &mut Vec<u64>) -> String {{\n    format!(\"{{:?}}\", {body})\n}}\n"
        )
    };
    let functions = String::from_iter(seeds.clone().map(function));
    let module =
        |name| format!("mod on_{name} {{\nuse {name}::prelude::*;\nuse super::*;\n{functions}}}\n");
    let case = |seed| format!("({seed}, on_outrigger::seed_{seed}, on_rayon::seed_{seed}),\n");
    let (ours, theirs) = (module("outrigger"), module("rayon"));
    let cases = String::from_iter(seeds.map(case));
    format!("{ours}{theirs}const CASES: &[Case] = &[\n{cases}];\n\n{HARNESS}")
}

/// Neighbouring seeds go through all ends in turn.
fn body(writer: &mut Writer, seed: u64) -> String {
    const WRITERS: usize = 6;
    let turn = seed as usize % (ENDS.len() + INDEXED_ENDS.len() + SORTS.len() + WRITERS);
    let mut ends = ENDS.iter().chain(INDEXED_ENDS).chain(SORTS);
    let end = ends.nth(turn).copied();
    if let Some(sort) = end.filter(|end| SORTS.contains(end)) {
        return constants(writer, &format!("out.{sort}"));
    }
    let needs_indices = end.is_some_and(|end| INDEXED_ENDS.contains(&end));
    let mut is_indexed = end.is_none() || needs_indices || !writer.one_in(6);
    let sources = match end {
        None => MUTABLE,
        _ if is_indexed => SOURCES,
        _ => UNINDEXED,
    };
    let (start, number, change) = writer.pick(sources);
    let (mut chain, mut number) = (constants(writer, start), constants(writer, number));
    let mut change = change.map(String::from);
    for _ in 0..writer.below(5) {
        let link = match writer.below(if is_indexed { 11 } else { 3 }) {
            0 if change.is_none() => {
                let link = fill("map(|x| mix(@, K))", &number);
                number = "#".into();
                link
            }
            1 if !needs_indices => {
                is_indexed = false;
                fill("filter(|x| &@ % K != 0)", &number)
            }
            2 if !needs_indices && change.is_none() => {
                let link = fill("filter_map(|x| Some(@).filter(|v| v % K != 1))", &number);
                (is_indexed, number) = (false, "#".into());
                link
            }
            0..=2 => continue,
            3 | 4 => {
                let (other, second, _) = writer.pick(SOURCES);
                number = format!("mix({}, {})", within(&number, "#.0"), within(second, "#.1"));
                change = change.map(|change| within(&change, "#.0"));
                format!("zip({other})")
            }
            5 => {
                number = format!("mix(#.0 as i64, {})", within(&number, "#.1"));
                change = change.map(|change| within(&change, "#.1"));
                "enumerate()".into()
            }
            6 => "rev()".into(),
            7 => "skip(N)".into(),
            8 => "take(data.a.len() * 2 / N)".into(),
            9 => "step_by(N)".into(),
            _ => "with_min_len(N)".into(),
        };
        chain = format!("{chain}.{}", constants(writer, &link));
    }
    let end = match change {
        Some(change) => format!(
            "for_each(|x| {{ let v = mix(@, K); {} }})",
            within(&change, "x")
        ),
        None => end.unwrap_or_default().into(),
    };
    format!("{chain}.{}", constants(writer, &fill(&end, &number)))
}

fn within(form: &str, item: &str) -> String {
    form.replace('#', item)
}

fn fill(form: &str, number: &str) -> String {
    form.replace("&@", &within(number, "(*x)"))
        .replace('@', &within(number, "x"))
}

/// Each letter has one value in a form.
fn constants(writer: &mut Writer, form: &str) -> String {
    form.replace("IN", writer.pick(&["a", "b"]))
        .replace('K', &writer.pick(&[2, 3, 5, 8]).to_string())
        .replace('N', &writer.pick(&[1, 2, 3, 7, 64]).to_string())
}
