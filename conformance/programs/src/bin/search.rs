//! `search PATTERN [FILE]`: prints the lines that match a regular expression, with the status of `grep`.

use std::io::{self, BufRead, BufReader};
use std::process::exit;
use std::{env, fs};

use regex::Regex;

fn fail(error: impl std::fmt::Display) -> ! {
    eprintln!("search: {error}");
    exit(2)
}

fn main() {
    let pattern = env::args().nth(1).unwrap_or_else(|| fail("give a pattern"));
    let pattern = Regex::new(&pattern).unwrap_or_else(|error| fail(error));
    let input: Box<dyn BufRead> = match env::args_os().nth(2).map(fs::File::open) {
        Some(file) => Box::new(BufReader::new(file.unwrap_or_else(|error| fail(error)))),
        None => Box::new(io::stdin().lock()),
    };
    let mut status = 1;
    for (number, line) in (1..).zip(input.lines()) {
        let line = line.unwrap_or_else(|error| fail(error));
        if pattern.is_match(&line) {
            println!("{number}:{}", pattern.replace_all(&line, "[$0]"));
            status = 0;
        }
    }
    exit(status)
}
