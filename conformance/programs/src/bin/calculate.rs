//! `calculate [--go-on]`: works out each line of prefix arithmetic, and keeps a log. A mistake is a panic.

use std::cell::RefCell;
use std::io::{self, BufWriter, Write};
use std::{env, fs, panic};

/// Says how many lines were read, however the program ends.
struct Tally(usize);

impl Drop for Tally {
    fn drop(&mut self) {
        eprintln!("{} lines", self.0);
    }
}

thread_local! {
    static TALLY: RefCell<Tally> = const { RefCell::new(Tally(0)) };
}

fn evaluate<'a>(words: &mut impl Iterator<Item = &'a str>) -> i128 {
    let operator: fn(i128, i128) -> i128 = match words.next().expect("an operand is missing") {
        "+" => i128::wrapping_add,
        "*" => |a, b| {
            a.checked_mul(b)
                .unwrap_or_else(|| panic!("{a} * {b} is too large"))
        },
        "/" => |a, b| a / b,
        "root" => |a, b| (b as f64).powf(1.0 / a as f64).round() as i128,
        "quit" => std::process::exit(evaluate(words) as i32),
        "abort" => std::process::abort(),
        number => return number.parse().unwrap(),
    };
    operator(evaluate(words), evaluate(words))
}

fn main() {
    let goes_on = env::args().any(|argument| argument == "--go-on");
    let mut log = BufWriter::new(fs::File::create("log").unwrap());
    for line in io::stdin().lines().map(Result::unwrap) {
        TALLY.with_borrow_mut(|tally| tally.0 += 1);
        match panic::catch_unwind(|| evaluate(&mut line.split_whitespace())) {
            Ok(value) => {
                print!("{value}; ");
                writeln!(log, "{value:#x}").unwrap();
            }
            Err(payload) if goes_on => println!("{:?}", payload.downcast_ref::<String>()),
            Err(payload) => panic::resume_unwind(payload),
        }
    }
}
