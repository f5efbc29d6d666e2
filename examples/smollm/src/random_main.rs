//! Generates with a tiny random model, and compares the device's logits with those of `host`.

use anyhow::{Result, ensure};
use outrigger::Device;
use smollm::{Config, Generator, Weights};

const TOKENS: usize = 6;

fn main() -> Result<()> {
    let open = |dev: Device| Generator::new(&dev, Weights::random(Config::TINY), TOKENS);
    let (mut own, mut reference) = (open(Device::open()?)?, open(Device::named("host")?)?);
    let mut token = 1;
    for number in 0..TOKENS {
        eprintln!("token {number}:");
        let got = own.next(&[token])?;
        eprintln!("check:");
        token = reference.next(&[token])?;
        let pairs = own.logits()?.into_iter().zip(reference.logits()?);
        let is_close = pairs
            .into_iter()
            .all(|(got, want)| (got - want).abs() < 1e-3);
        ensure!(
            got == token && is_close,
            "token {number} differs from the host's"
        );
    }
    println!("ok");
    Ok(())
}
