//! Checks that an item which panics gives back what it owned, from any depth of calls.

use std::hint::black_box;
use std::panic::catch_unwind;
use std::sync::Arc;

use outrigger::Device;

use crate::support::{Outcome, fails_with, same};

/// Each level owns a list of clones.
fn descend(table: &Arc<Vec<u8>>, depth: usize, index: usize) -> u8 {
    let clones = vec![table.clone(); depth + 1];
    match depth {
        0 => clones[0][index],
        _ => descend(&clones[depth], depth - 1, index).wrapping_add(clones[0][0]),
    }
}

/// LLVM merges panics that run the same destructors. Each must keep its own message.
fn merged_messages(dev: &Device, table: &Arc<Vec<u8>>) -> Outcome {
    let item = |i: usize| {
        let clone = table.clone();
        assert!(i != 0, "item {} has {}", i, clone[0]);
        assert!(i != 1, "item {} has {}", i + 10, clone[1] + 20);
        assert!(i != 2, "{} is too small", clone[2] as f32 / 2.0);
        assert!(i != 3, "never three");
        assert!(i != 4, "not four either");
        let quotient = 9usize.checked_div(i - 5).expect("no quotient");
        quotient.checked_sub(2 * i).expect("nothing is left")
    };
    let messages = [
        "item 0 has 1",
        "item 11 has 21",
        "0.5 is too small",
        "never three",
        "not four either",
        "no quotient",
        "nothing is left",
    ];
    for (i, message) in messages.into_iter().enumerate() {
        fails_with("merged", dev.map(i..i + 1, item), &[message])?;
    }
    Ok(())
}

pub fn check(dev: &Device) -> Outcome {
    let (table, depth) = (Arc::new(vec![1u8; 3]), black_box(3));
    let result = dev.map(0..5, |i| descend(&table, depth, i));
    fails_with("recursion", result, &["the len is 3"])?;
    same("owners", &[Arc::strong_count(&table)], &[1])?;

    let result = dev.map(0..5, |i| {
        let clone = table.clone();
        let lookups: [Box<dyn Fn() -> u8>; 2] = [Box::new(|| 0), Box::new(move || clone[i])];
        lookups[depth % 2]()
    });
    fails_with("a trait object", result, &["the len is 3"])?;
    same("owners in boxes", &[Arc::strong_count(&table)], &[1])?;

    merged_messages(dev, &table)?;

    // The host can read a caught payload. A kernel must say that it cannot.
    let result = dev.map(3..4, |i| {
        catch_unwind(|| table[i]).is_err_and(|why| why.is::<String>())
    });
    match dev.name() {
        "host" => same("a payload", &result?, &[true]),
        _ => fails_with("a payload", result, &["keeps no payload"]),
    }
}
