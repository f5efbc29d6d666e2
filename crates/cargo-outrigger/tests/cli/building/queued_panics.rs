//! What a panic says when the host cannot run its item again.

use super::Project;
use crate::support::{outrigger, succeeds};

/// A debug build takes the generic glue of `format_args!` from a dependency that has it already.
const SHARED_GLUE: &str = r#"--- Cargo.toml
[package]
name = 'shared-glue'
edition = '2024'
metadata.outrigger.devices = ['cpu', 'cuda']
[dependencies]
teller.path = 'teller'
$OUTRIGGER
--- src/main.rs
fn main() {
    teller::tell(1);
    let dev = outrigger::Device::open().unwrap();
    let mut items = dev.upload(&[7i16]).unwrap();
    let check = |_, item: &mut i16| assert!(*item < 7, "{} is too large", { *item });
    println!("{}", dev.batch(|dev| dev.for_each(&mut items, check)).unwrap_err());
}
--- teller/Cargo.toml
[package]
name = 'teller'
edition = '2024'
--- teller/src/lib.rs
pub fn tell(number: i16) { println!("{number}") }
"#;

#[test]
fn its_numbers_are_shown_when_a_dependency_formats_the_same_type() {
    let project = Project::new(SHARED_GLUE);
    let mut simulated = outrigger();
    simulated.args(["sim", "--"]).arg(project.build(""));
    let text = succeeds(simulated.env("OUTRIGGER_DEVICE", "cuda"));
    assert!(text.contains(": 7 is too large"), "{text}");
}
