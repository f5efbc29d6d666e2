//! Runs each file in `tests/files` through the passes that it names, and compares what that gives with the comment at
//! its end. `OUTRIGGER_BLESS=1` writes those comments anew. `tests/files/README.md` describes the files.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};

use outrigger_abi::blocks::Measures;
use outrigger_abi::captures::{
    Extent, Hold, Omission, Part, PartKind, Reason, ReasonId, Shape, ShapeId,
};
use outrigger_abi::fault::{Kind, Piece};
use outrigger_abi::kernel::{Parameter, Tile};
use outrigger_abi::manifest::Target;
use outrigger_llvm::{Context, Module, Opcode, Value};
use rayon::prelude::*;
use strum::IntoEnumIterator;

use super::lower;
use crate::backend::Code;
use crate::extract::{Callee, Extracted, Layouts};
use crate::ir::names;
use crate::options::Options;
use crate::passes::panics::Messages;
use crate::passes::pipeline::{self, Findings, Subject};
use crate::passes::{Pass, verify};
use crate::report::{Error, Stop, Trace};

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/files");
const PRELUDE: &str = include_str!("../../tests/prelude.ll");
const RESULT: &str = "\n; gives:\n";

#[test]
fn each_file_gives_what_it_says() {
    crate::llvm_faults::testing::load_llvm();
    let differences = files().into_par_iter().filter_map(|(path, text)| {
        let input = text.split(RESULT).next().unwrap();
        let lines = run(&File(input)).unwrap_or_else(|stop| match stop {
            Stop::Refused(refusal) => format!("refused: {refusal}"),
            Stop::Failed(error) => panic!("{}: {error}", path.display()),
        });
        let lines = lines.lines().map(|line| format!("; {line}"));
        let result: String = lines.map(|line| format!("{}\n", line.trim_end())).collect();
        let actual = format!("{input}{RESULT}{result}");
        if std::env::var_os("OUTRIGGER_BLESS").is_some() {
            fs::write(&path, actual).unwrap();
            return None;
        }
        (actual != text).then(|| format!("{} gives:\n{result}", path.display()))
    });
    let differences: String = differences.collect();
    assert!(differences.is_empty(), "{differences}");
}

#[test]
fn each_pass_and_back_end_has_a_file() {
    let passes = Pass::iter().filter(|pass| ![Pass::Extract, Pass::Generate].contains(pass));
    let targets = Target::ALL.iter().map(Target::to_string);
    for name in passes.map(|pass| pass.to_string()).chain(targets) {
        let folder = Path::new(FOLDER).join(&name);
        assert!(
            files().iter().any(|file| file.0.starts_with(&folder)),
            "{name}"
        );
    }
}

fn files() -> Vec<(PathBuf, String)> {
    let list = |folder: &Path| {
        fs::read_dir(folder)
            .unwrap()
            .map(|entry| entry.unwrap().path())
    };
    let folders = list(Path::new(FOLDER)).filter(|path| path.is_dir());
    let read = |path: PathBuf| {
        let text = fs::read_to_string(&path).unwrap();
        (path, text.replace("\r\n", "\n"))
    };
    folders.flat_map(|folder| list(&folder)).map(read).collect()
}

struct File<'t>(&'t str);

impl File<'_> {
    /// The words of each line that starts with `; name:`.
    fn orders(&self, name: &str) -> Vec<Vec<&str>> {
        let start = format!("; {name}:");
        let lines = self.0.lines().filter_map(|line| line.strip_prefix(&start));
        lines
            .map(|line| line.split_whitespace().collect())
            .collect()
    }

    fn words(&self, name: &str) -> Vec<&str> {
        self.orders(name).concat()
    }
}

fn run(file: &File) -> Result<String, Stop> {
    let context = Context::new();
    let module = context.read_text(&format!("{PRELUDE}{}", file.0))?;
    let prelude = module
        .functions()
        .into_iter()
        .filter(|one| one.name().starts_with("prelude."));
    // From the last on, since each uses only earlier ones.
    prelude
        .rev()
        .filter(|one| one.users().is_empty())
        .for_each(Value::erase);
    if let [pass] = file.words("verify")[..] {
        return Ok(match verify::after(pass_named(pass), &module, &[]) {
            Err(Error::Internal { reason, .. }) => reason,
            result => result.map(|()| "ok".into())?,
        });
    }
    let words = file.words("run");
    let target = Target::ALL.iter().find(|one| words == [one.to_string()]);
    let passes: Vec<_> = match (target, &words[..]) {
        (Some(_), _) => pipeline::up_to(Pass::Unwind).collect(),
        (_, ["up", "to", last]) => pipeline::up_to(pass_named(last)).collect(),
        _ => words.iter().copied().map(pass_named).collect(),
    };
    let (dump, mut layouts) = (tempfile::tempdir().unwrap(), layouts(&file.words("job")));
    for name in file.words("statics") {
        let shape = ShapeId(layouts.plan.shapes.len() as u32);
        layouts.plan.shapes.push(Shape::default());
        layouts.statics.insert(name.into(), Ok(shape));
    }
    let callee = |name: &str| Callee {
        symbols: [name.into()].into(),
        is_taken: true,
        ..Callee::default()
    };
    layouts.callees = file.words("callees").into_iter().map(callee).collect();
    let subject = Subject {
        module: &module,
        layouts: &layouts,
        fast_math: !file.orders("fast-math").is_empty(),
        has_cpu_flags: false,
        messages: match file.orders("unread").is_empty() {
            true => Messages::Read,
            false => Messages::Unread,
        },
        workspace: Path::new(""),
    };
    let mut trace = Trace::new(Some(dump.path()), "")?;
    let found = pipeline::run_passes(passes, &subject, &mut trace)?;

    let mut text = String::new();
    for launch in file.orders("launch") {
        describe_launch(&mut text, &found, &launch);
    }
    let shown = file.words("show");
    if shown.contains(&"findings") {
        describe_findings(&mut text, &module, &found);
    }
    if shown.contains(&"ir") {
        print_functions(&mut text, &module);
    }
    if let Some(&target) = target {
        let axes = file
            .words("axes")
            .first()
            .map_or(1, |axes| axes.parse().unwrap());
        let images = generate(target, axes, &subject, found, &mut trace)?;
        images
            .iter()
            .for_each(|image| describe_image(&mut text, image));
        let first = images
            .first()
            .map(|image| &image.bytes[..])
            .unwrap_or_default();
        if shown.contains(&"image") {
            text += str::from_utf8(first).unwrap();
        }
        fs::write(dump.path().join("image"), first).unwrap();
    }
    for order in file.orders("count") {
        count(&mut text, dump.path(), order[0], &order[1..]);
    }
    Ok(text)
}

fn pass_named(name: &str) -> Pass {
    let pass = Pass::iter().find(|pass| pass.to_string() == name);
    pass.unwrap_or_else(|| panic!("there is no pass `{name}`"))
}

/// The plan of a job with these fields, such as `output:4 slice:4 word`.
fn layouts(fields: &[&str]) -> Layouts {
    let mut layouts = Layouts::default();
    let (mut job, shapes) = (Shape::default(), &mut layouts.plan.shapes);
    shapes.push(Shape::default());
    for field in fields {
        let (kind, size) = field.split_once(':').unwrap_or((field, "8"));
        let (size, item) = (size.parse().unwrap(), ShapeId(shapes.len() as u32));
        let slice = Extent::Slice {
            length: 8,
            capacity: None,
            header: None,
        };
        let (words, extent) = match kind {
            "word" | "code" => (1, None),
            "reference" => (1, Some(Extent::One)),
            "slice" | "atomics" | "rows" => (2, Some(slice)),
            "output" | "references" => (3, Some(Extent::Output)),
            _ => panic!("a job has no `{kind}`"),
        };
        let part = |offset, size, kind| vec![Part { offset, size, kind }];
        let parts = match kind {
            "atomics" => part(0, size, PartKind::Atomics { width: size as u8 }),
            "rows" => part(
                4,
                4,
                PartKind::LeftOut {
                    how: Omission::Bytes,
                    why: ReasonId(0),
                },
            ),
            "references" => part(
                0,
                8,
                PartKind::Pointer {
                    item,
                    extent: Extent::One,
                    hold: Hold::Shared,
                },
            ),
            _ => Vec::new(),
        };
        if kind == "code" {
            job.parts.extend(part(job.size, 8, PartKind::Code));
        }
        shapes.push(Shape {
            size,
            align: 1 << size.trailing_zeros().min(3),
            parts,
        });
        if kind == "output" {
            layouts
                .data_bytes
                .insert(item, std::iter::once(0..size).collect());
        }
        job.parts.extend(extent.map(|extent| Part {
            offset: job.size,
            size: 8,
            kind: PartKind::Pointer {
                item,
                extent,
                hold: Hold::Shared,
            },
        }));
        job.size += 8 * words;
    }
    shapes[0] = Shape { align: 8, ..job };
    layouts.plan.reasons.push(Reason {
        what: "a lock".into(),
        help: "do without".into(),
    });
    layouts
}

fn generate(
    target: Target,
    axes: usize,
    subject: &Subject,
    found: Findings,
    trace: &mut Trace,
) -> Result<Vec<Code>, Stop> {
    let source = Extracted {
        triple: subject.module.triple(),
        name: "kernel".into(),
        job: String::new(),
        bitcode: Vec::new(),
        library: None,
        axes,
        fast_math: subject.fast_math,
        layouts: Layouts::default(),
        form: outrigger_abi::Form::Portable,
        has_fast_path: false,
        is_like_host: true,
        has_own_math: false,
        has_chains: false,
        preparations: Vec::new(),
        has_cpu_flags: false,
        has_own_code: true,
    };
    let options = Options {
        targets: vec![target],
        ..Options::default()
    };
    let mut compiled = lower::generate(subject, found, &source, &options, trace)?;
    Ok(compiled.code.remove(0).1?)
}

/// `order` is the number of items, `with`, and the job's words.
fn describe_launch(text: &mut String, found: &Findings, order: &[&str]) {
    let numbers = order.iter().filter(|&&word| word != "with");
    let numbers: Vec<u64> = numbers.map(|word| word.parse().unwrap()).collect();
    let argument = |parameter: &Parameter| match parameter {
        Parameter::Scalar { path, .. } => numbers[1 + path[0].offset as usize / 8],
        _ => 0,
    };
    let arguments: Vec<_> = found.parameters.iter().map(argument).collect();
    let tile = Tile::of_size([numbers[0], 1, 1]);
    let outcome = match &found.blocks {
        Some(blocks) => {
            let Measures {
                threads,
                offsets,
                bytes,
                ..
            } = blocks.measure(&arguments, &tile);
            format!("{threads} threads, arrays at {offsets:?}, {bytes} bytes")
        }
        None => format!(
            "variant {}",
            found
                .formulas
                .best_variant(&found.variants, &arguments, &tile)
        ),
    };
    writeln!(text, "{}: {outcome}", order.join(" ")).unwrap();
}

fn describe_findings(text: &mut String, module: &Module, found: &Findings) {
    let mut lines = Vec::new();
    for parameter in &found.parameters {
        lines.push(match parameter {
            Parameter::Scalar { path, size } => format!("parameter: {size} bytes at {path:?}"),
            Parameter::Pointer {
                path, overwritten, ..
            } => {
                format!(
                    "parameter: the pointer at {path:?}{}",
                    if *overwritten { ", overwritten" } else { "" }
                )
            }
            Parameter::Literals(literals) => format!(
                "parameter: {} bytes of literals, with the pointers {:?}",
                literals.bytes.len(),
                literals.pointers
            ),
            other => format!("parameter: {other:?}"),
        });
    }
    for message in &found.faults.messages {
        let show = |piece: &Piece| match piece {
            Piece::Text(text) => text.clone(),
            Piece::Gap => "{..}".into(),
            Piece::Value(format) => format!("{{{format:?}}}"),
        };
        lines.push(format!(
            "{}: {}",
            if matches!(message.kind, Kind::Panic | Kind::WholePanic(_)) {
                "message".into()
            } else {
                format!("{:?}", message.kind)
            },
            String::from_iter(message.pieces.iter().map(show))
        ));
    }
    lines.extend(
        found
            .faults
            .locations
            .iter()
            .map(|place| format!("place: {place}")),
    );
    lines.extend(
        found
            .warnings
            .iter()
            .map(|warning| format!("warning: {}", warning.cause)),
    );
    for index in 0..found.variants.len() {
        let all = module
            .global(&names::variant(index))
            .unwrap()
            .instructions();
        let count = |test: &dyn Fn(Value) -> bool| all.iter().filter(|&&one| test(one)).count();
        let faults = count(&|call| {
            call.callee()
                .is_some_and(|callee| callee.name() == names::FAULT)
        });
        let clamps = count(&|call| {
            names::intrinsic(call).is_some_and(|name| name.contains("min") || name.contains("sat"))
        });
        let wide = count(&|one| one.is(Opcode::UDiv) && one.ty().integer_bits() == Some(64));
        lines.push(format!(
            "variant {index}: {faults} faults, {clamps} clamps, {wide} wide divisions"
        ));
    }
    lines
        .iter()
        .for_each(|line| writeln!(text, "{line}").unwrap());
}

fn describe_image(text: &mut String, image: &Code) {
    if let Some(gang) = image.gangs.last() {
        let obstacle = gang.obstacle.as_deref().map(|why| format!(", since {why}"));
        let [width, height] = gang.size;
        writeln!(
            text,
            "{}: gangs of {width} x {height}{}",
            image.arch,
            obstacle.unwrap_or_default()
        )
        .unwrap();
    }
    if image.direct.is_some() {
        writeln!(text, "{}: a direct entry", image.arch).unwrap();
    }
    if let Some(rows) = &image.rows {
        let shape = if rows.lanes == 1 { "staged" } else { "spread" };
        let least = Vec::from_iter(rows.lengths.iter().map(|length| length.1));
        writeln!(
            text,
            "{}: rows are {shape} from {least:?} rounds",
            image.arch
        )
        .unwrap();
    }
}

/// Leaves out the comments, the attribute groups, the metadata, and what only some versions of LLVM infer.
fn print_functions(text: &mut String, module: &Module) {
    let printed = module.to_string();
    let lines = printed.lines().filter(|line| {
        line.starts_with(['}', ' ']) || line.starts_with("define") || line.contains("; preds")
    });
    for line in lines {
        let code = line
            .split("; ")
            .next()
            .unwrap_or_default()
            .split(", !")
            .next();
        let words = code.unwrap_or_default().trim_end().split(' ');
        let words: Vec<_> = words
            .filter(|word| !word.starts_with(['#', '!']) && *word != "nofree")
            .collect();
        writeln!(text, "{}", words.join(" ")).unwrap();
    }
}

/// Says how often each word that starts with one of the patterns is in a file of the dump, outside declarations.
fn count(text: &mut String, dump: &Path, name: &str, patterns: &[&str]) {
    let mut paths = fs::read_dir(dump)
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let is_named = |path: &PathBuf| {
        let own = path.file_name().unwrap().to_str().unwrap();
        own.trim_start_matches(char::is_numeric)
            .trim_start_matches('-')
            == name
    };
    let path = paths
        .find(is_named)
        .unwrap_or_else(|| panic!("the dump has no `{name}`"));
    let contents = fs::read_to_string(path).unwrap();
    let lines = contents.lines().filter(|line| !line.starts_with("declare"));
    let words: Vec<_> = lines
        .flat_map(|line| line.split([' ', '\t', '(', ';', ',']))
        .collect();
    for pattern in patterns {
        let mut counts = BTreeMap::new();
        for word in words.iter().filter(|word| word.starts_with(pattern)) {
            *counts.entry(word).or_insert(0) += 1;
        }
        if counts.is_empty() {
            writeln!(text, "{name}: no {pattern}").unwrap();
        }
        for (word, count) in counts {
            writeln!(text, "{name}: {count} {word}").unwrap();
        }
    }
}
