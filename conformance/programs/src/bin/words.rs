//! `words [FILE..]`: counts lines, words and bytes, and lists the commonest words.

use std::collections::HashMap;
use std::io::{self, Read};
use std::process::ExitCode;
use std::{env, fs};

fn main() -> ExitCode {
    let (mut text, mut status) = (String::new(), ExitCode::SUCCESS);
    let paths: Vec<_> = env::args_os().skip(1).collect();
    if paths.is_empty() {
        io::stdin()
            .read_to_string(&mut text)
            .expect("standard input is text");
    }
    for path in paths {
        match fs::read_to_string(&path) {
            Ok(more) => text += &more,
            Err(error) => {
                eprintln!("words: {path:?}: {error}");
                status = ExitCode::FAILURE;
            }
        }
    }
    let mut counts = HashMap::<String, usize>::new();
    for word in text.split_whitespace() {
        *counts.entry(word.to_lowercase()).or_default() += 1;
    }
    let total: usize = counts.values().sum();
    println!("{} {total} {}", text.lines().count(), text.len());
    let mut counts = Vec::from_iter(counts);
    counts.sort_by(|a, b| b.1.cmp(&a.1).then_with(|| a.0.cmp(&b.0)));
    let shown = env::var("WORDS").map_or(10, |count| count.parse().unwrap());
    for (word, count) in counts.iter().take(shown) {
        println!(
            "{count:6} {:5.1}% {word}",
            100.0 * *count as f64 / total as f64
        );
    }
    status
}
