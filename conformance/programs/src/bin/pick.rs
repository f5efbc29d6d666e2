//! `pick POINTER [OUTPUT]`: takes one part of each JSON value on standard input.

use std::error::Error;
use std::io::{self, BufWriter, Write};
use std::{env, fs};

use serde_json::{Deserializer, Value};

fn main() -> Result<(), Box<dyn Error>> {
    let pointer = env::args().nth(1).ok_or("usage: pick POINTER [OUTPUT]")?;
    let mut output = BufWriter::new(match env::args_os().nth(2) {
        Some(path) => Box::new(fs::File::create(path)?) as Box<dyn Write>,
        None => Box::new(io::stdout()),
    });
    for value in Deserializer::from_reader(io::stdin().lock()).into_iter::<Value>() {
        writeln!(
            output,
            "{:#}",
            value?.pointer(&pointer).unwrap_or(&Value::Null)
        )?;
    }
    Ok(output.flush()?)
}
