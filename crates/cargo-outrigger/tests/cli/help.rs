//! What the tool says of itself.

use std::process::Command;

use outrigger_testkit::tool;

use crate::support::{outrigger, succeeds};

fn commands() -> Vec<String> {
    let help = succeeds(outrigger().arg("--help"));
    let lines = help.lines().skip_while(|line| *line != "Commands:").skip(1);
    lines
        .map_while(|line| line.split_whitespace().next().map(String::from))
        .filter(|name| name != "help")
        .collect()
}

#[test]
fn each_command_shows_an_example_of_itself() {
    let commands = commands();
    assert!(commands.len() > 10, "{commands:?}");
    for command in commands {
        let help = succeeds(outrigger().args([&command, "--help"]));
        let (_, examples) = help.split_once("\nExample").unwrap_or_default();
        assert!(examples.contains(&format!("outrigger {command}")), "{help}");
    }
}

#[test]
fn bash_completes_commands_and_flags() {
    let Some(bash) = tool("bash") else { return };
    let script = succeeds(outrigger().args(["completions", "bash"]));
    let complete = |words: &str| {
        let ask = format!(
            r#"{script}
            COMP_WORDS=(outrigger {words}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
            _outrigger outrigger "${{COMP_WORDS[-1]}}" "${{COMP_WORDS[-2]}}"; echo "${{COMPREPLY[@]}}""#
        );
        succeeds(Command::new(&bash).args(["-c", &ask]))
    };
    assert_eq!(complete("in"), "install inspect\n");
    assert_eq!(complete("inspect --ru"), "--runs-on\n");
    assert_eq!(complete("build --dev"), "--devices\n");
}
