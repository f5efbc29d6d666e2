//! Counts bytes with atomics in shared memory, and checks the counts.
//!
//! ```text
//! cargo outrigger run --release --example histogram -- [LENGTH]
//! ```

#[path = "../common/check.rs"]
mod check;
mod kernel;

fn main() -> std::process::ExitCode {
    check::run(10_000_000, |dev, length| {
        let bytes: Vec<_> = check::numbers(length, 1)
            .map(|number| (number & number >> 8) as u8)
            .collect();
        let (input, mut totals) = (dev.upload(&bytes)?, dev.buffer(kernel::BINS, 0)?);
        check::time(|| kernel::count(dev, &input, &mut totals))?;

        let mut want = [0; kernel::BINS];
        bytes.iter().for_each(|&byte| want[usize::from(byte)] += 1);
        check::same(&totals.to_vec()?, &want)
    })
}
