//! Users' types that have the paths of `std`'s, of a dependency's, and of each other.

use std::process::Command;

use super::Project;
use crate::support::{outrigger, succeeds};

#[test]
fn a_type_is_not_taken_for_another_of_its_name() {
    let program = Project::new(include_str!("namesakes.txt")).build("");
    let mut simulated = outrigger();
    simulated.args(["sim", "--"]).arg(&program);
    for (device, mut command) in [("cpu", Command::new(&program)), ("cuda", simulated)] {
        assert_eq!(
            succeeds(command.env("OUTRIGGER_DEVICE", device)),
            "[[9, 2, 9, 6, 30, 13], [9, 3, 9, 7, 30, 13]] 2\n"
        );
    }
}

/// Each has a copy of the loop that fills a buffer, at a line of its own.
#[test]
fn two_crates_share_a_loop_of_ours() {
    let library = |name: &str, value: u32| {
        format!(
            "--- {name}/Cargo.toml\n[package]\nname = '{name}'\nedition = '2024'\n[dependencies]\n$OUTRIGGER
--- {name}/src/lib.rs
pub fn made() -> Vec<u32> {{ outrigger::Device::open().unwrap().buffer(2, {value}).unwrap().to_vec().unwrap() }}\n"
        )
    };
    let main = "fn main() { println!(\"{:?} {:?}\", port::made(), starboard::made()) }";
    let project = Project::new(&format!(
        "--- Cargo.toml
[package]
name = 'both-sides'
edition = '2024'
metadata.outrigger.devices = ['cpu', 'cuda']
[dependencies]
port.path = 'port'
starboard.path = 'starboard'
--- src/main.rs\n{main}\n{}{}",
        library("port", 1),
        library("starboard", 2)
    ));
    let mut simulated = outrigger();
    simulated.args(["sim", "--"]).arg(project.build(""));
    assert_eq!(
        succeeds(simulated.env("OUTRIGGER_DEVICE", "cuda")),
        "[1, 1] [2, 2]\n"
    );
}
