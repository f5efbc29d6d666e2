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
