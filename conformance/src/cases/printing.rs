//! Checks that each `println!` in a closure yields one whole line, in any order, before the launch returns.

use outrigger::Device;

use crate::support::{Outcome, ensure, printed_lines, same, words};

/// What the child process does.
pub fn print(dev: &Device) -> Result<(), outrigger::Error> {
    let data = words(1, 70);
    println!("before");
    dev.for_range(0..data.len(), |i| {
        if i % 3 == 0 {
            println!("item {i} holds {} or {:x}", data[i] as i32, data[i]);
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
        .map(|i| format!("item {i} holds {} or {:x}", data[i] as i32, data[i]))
        .collect();
    got.sort();
    want.sort();
    same("sorted lines", &got, &want)?;
    Ok(())
}
