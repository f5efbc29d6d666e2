//! `outrigger completions`.

use std::io::Write;
use std::process::ExitCode;

use clap_complete::Shell;

/// Prints a script that completes `outrigger`'s commands and flags in a shell.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  outrigger completions bash > ~/.local/share/bash-completion/completions/outrigger
  outrigger completions zsh > ~/.zfunc/_outrigger
  outrigger completions fish > ~/.config/fish/completions/outrigger.fish")]
pub struct Completions {
    /// The shell
    #[arg(ignore_case = true)]
    shell: Shell,
}

impl Completions {
    pub fn run(self, all: clap::Command) -> anyhow::Result<ExitCode> {
        // The generator would offer hidden commands too.
        let shown = all.get_subcommands().filter(|one| !one.is_hide_set());
        let mut command = clap::Command::new("outrigger")
            .version(env!("CARGO_PKG_VERSION"))
            .subcommands(shown.cloned());
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut command, "outrigger", &mut script);
        std::io::stdout().write_all(&script)?;
        Ok(ExitCode::SUCCESS)
    }
}
