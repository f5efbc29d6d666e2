//! Checks that each `println!` in a closure yields one whole line, in any order, before the launch returns.

use outrigger::Device;

use crate::support::{Outcome, ensure, printed_lines, same, words};

/// What the child process does.
pub fn print(dev: &Device) -> Result<(), outrigger::Error> {
    let data = words(1, 70);
    println!("before");
    dev.for_range(0..data.len(), |i| {
        if i % 3 == 0 {
            let (word, float) = (data[i], f32::from_bits(data[i]));
            println!(
                "item {i} holds {} or {word:x} or {float:?} or {:+9.2e}",
                word as i32,
                f64::from(word)
            );
        }
    })?;
    println!("after");
    Ok(())
}

pub fn check(_: &Device) -> Outcome {
    let data = words(1, 70);
    let mut got = printed_lines("--print")?;
    ensure(
        got.pop().as_deref() == Some("after"),
        "the last line is not `after`",
    )?;
    ensure(
        !got.is_empty() && got.remove(0) == "before",
        "the first line is not `before`",
    )?;
    let mut want: Vec<String> = (0..data.len())
        .step_by(3)
        .map(|i| {
            let (word, float) = (data[i], f32::from_bits(data[i]));
            format!(
                "item {i} holds {} or {word:x} or {float:?} or {:+9.2e}",
                word as i32,
                f64::from(word)
            )
        })
        .collect();
    got.sort();
    want.sort();
    same("sorted lines", &got, &want)?;
    Ok(())
}
