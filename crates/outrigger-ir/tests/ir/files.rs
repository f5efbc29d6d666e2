//! Each file in `files/` is a module. Its first line names a pass, and the comment at its end is what that gives.
//! `OUTRIGGER_BLESS=1` writes those comments anew.

use std::fs;
use std::path::PathBuf;

use outrigger_ir::{self as ir, Layout, Lookup, Placement};

const RESULT: &str = "\n; gives:\n";

fn files() -> impl Iterator<Item = (PathBuf, String)> {
    let paths = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/ir/files"))
        .unwrap()
        .map(|entry| entry.unwrap().path());
    paths.map(|path| {
        (
            path.clone(),
            fs::read_to_string(path).unwrap().replace("\r\n", "\n"),
        )
    })
}

/// Such as `direct:0`, `shifted:2` or `table3:0,1:paged`.
fn placement(text: &str) -> Placement {
    let words: Vec<_> = text.split(':').collect();
    let lookup = match words[0] {
        "direct" => Lookup::Direct,
        "shifted" => Lookup::Shifted,
        table => Lookup::Table(table.strip_prefix("table").unwrap().parse().unwrap()),
    };
    Placement {
        buffers: words[1]
            .split_terminator(',')
            .map(|number| number.parse().unwrap())
            .collect(),
        lookup,
        paged: words.len() == 3,
    }
}

fn run(text: &str) -> Result<String, String> {
    let (mut module, mut lines) = (ir::parse(text)?, String::new());
    let command: Vec<_> = text.lines().next().unwrap().split(' ').skip(1).collect();
    for kernel in &mut module.kernels {
        match command[..] {
            ["verify"] => {
                lines += &(ir::verify(kernel).err().unwrap_or("ok".into()) + "\n");
                continue;
            }
            ["prune"] => ir::prune(kernel),
            ["repair_scopes"] => ir::repair_scopes(kernel),
            ["serialise", threads] => ir::serialise(kernel, threads.parse().unwrap()),
            ["bind", ref regions @ ..] => {
                *kernel = ir::bind(
                    kernel,
                    &Layout {
                        regions: regions.iter().copied().map(placement).collect(),
                        page_bits: 10,
                        overhang: [false; 3],
                    },
                )
            }
            ["overhang", axes] => {
                let overhang = ['x', 'y', 'z'].map(|axis| axes.contains(axis));
                *kernel = ir::bind(
                    kernel,
                    &Layout {
                        overhang,
                        ..Layout::default()
                    },
                );
            }
            _ => panic!("there is no pass {command:?}"),
        }
        ir::verify(kernel)?;
        lines += &kernel.to_string();
    }
    assert_eq!(ir::parse(&module.to_string()), Ok(module));
    Ok(lines)
}

#[test]
fn each_file_gives_what_it_says() {
    assert!(files().count() > 5);
    for (path, text) in files() {
        let input = text.split(RESULT).next().unwrap();
        let result: String = run(input)
            .unwrap_or_else(|why| why)
            .lines()
            .map(|line| format!("; {line}\n"))
            .collect();
        let actual = format!("{input}{RESULT}{result}");
        if std::env::var_os("OUTRIGGER_BLESS").is_some() {
            fs::write(path, actual).unwrap();
        } else {
            assert!(actual == text, "{} gives:\n{result}", path.display());
        }
    }
}

#[test]
fn line_ends_do_not_matter_and_a_missing_byte_never_panics() {
    for (_, text) in files() {
        let text = text.split(RESULT).next().unwrap();
        assert_eq!(ir::parse(&text.replace('\n', "\r\n")), ir::parse(text));
        for at in 0..text.len() {
            let kernels = ir::parse(&[&text[..at], &text[at + 1..]].concat())
                .unwrap_or_default()
                .kernels;
            kernels
                .into_iter()
                .filter(|kernel| ir::verify(kernel).is_ok())
                .for_each(|mut kernel| ir::prune(&mut kernel));
        }
    }
}

#[test]
fn nesting_has_a_limit() {
    let text = format!("kernel deep items {{\n{}", "loop {\n".repeat(100_000));
    assert!(
        ir::parse(&text)
            .unwrap_err()
            .starts_with(&format!("line {}:", ir::DEEPEST + 2))
    );
}
