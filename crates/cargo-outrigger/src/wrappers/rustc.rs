//! Changes rustc's arguments for the crates of the program. Build scripts and macros, which cargo compiles without
//! `--target`, are left alone.

use std::ffi::OsString;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, ExitCode, Stdio};
use std::{env, fs};

use anyhow::Context;

use super::diagnostic::{self, Diagnostic};
use super::{LINKER, SETTINGS, Settings, linker};

/// Crates of ours that no loop calls. They become optimised machine code in every profile, which spares each link the
/// work. They keep their bitcode in a section, since rustc lets other crates use their instances of generics.
const HOST_ONLY: &[&str] = &["outrigger_runtime", "outrigger_sim"];

/// The first argument is rustc, or a workspace wrapper followed by rustc.
pub fn wrap_rustc(settings: &Settings, arguments: &[OsString]) -> anyhow::Result<ExitCode> {
    let mut words = settings
        .toolchain
        .rustc_wrapper
        .iter()
        .map(OsString::from)
        .chain(arguments.iter().cloned());
    let mut command = Command::new(words.next().context("no rustc to run")?);
    let call = Call(words.collect());
    // Cargo asks about the target with this crate name.
    if !call.is_for_program() || call.value("--crate-name") == Some("___") {
        return replace_process(command.args(call.0));
    }
    let kinds: Vec<_> = call
        .values("--crate-type")
        .flat_map(|list| list.split(','))
        .collect();
    if let Some(kind) = kinds
        .iter()
        .find(|kind| ["staticlib", "dylib"].contains(kind))
    {
        let message = format!(
            "a `{kind}` cannot carry device code, which is made when the whole program is linked"
        );
        call.report(&[Diagnostic::plain(message).with_help("use `crate-type = [\"cdylib\"]`, or build it with plain cargo for the `host` device alone")], settings);
        return Ok(ExitCode::FAILURE);
    }
    call.adapt(settings, &mut command);
    let links = call.0.iter().any(|word| word == "--test")
        || kinds.iter().any(|kind| ["bin", "cdylib"].contains(kind));
    if links {
        call.run_with_link(settings, command)
    } else {
        replace_process(&mut command)
    }
}

/// Doctests are compiled by rustdoc, which passes its `-C` flags on.
pub fn wrap_rustdoc(settings: &Settings, arguments: &[OsString]) -> anyhow::Result<ExitCode> {
    let (mut command, call) = (
        Command::new(&settings.toolchain.rustdoc),
        Call(arguments.into()),
    );
    if call.is_for_program() {
        call.adapt(settings, &mut command);
    } else {
        command.args(arguments);
    }
    replace_process(&mut command)
}

fn replace_process(command: &mut Command) -> anyhow::Result<ExitCode> {
    Err(command.exec()).with_context(|| format!("cannot run `{}`", command.get_program().display()))
}

/// The arguments of one run of rustc.
struct Call(Vec<OsString>);

impl Call {
    fn is_for_program(&self) -> bool {
        self.value("--target").is_some()
    }

    fn adapt(&self, settings: &Settings, command: &mut Command) {
        let mut words = self.0.iter();
        while let Some(word) = words.next() {
            let mut flag = word.clone();
            if word == "-C" {
                flag.extend(words.next().map(OsString::as_os_str));
            }
            let option = flag
                .to_str()
                .and_then(|flag| flag.strip_prefix("-C"))
                .unwrap_or_default();
            match option.split_once('=').unwrap_or((option, "")) {
                ("linker", own) => command.env(linker::DRIVER, own),
                // rustc's own LTO would merge closures and vectorise them before the compiler sees them.
                ("lto" | "linker-plugin-lto" | "embed-bitcode" | "debuginfo", _) => continue,
                _ => command.arg(flag),
            };
        }
        let is_host_only = self
            .value("--crate-name")
            .is_some_and(|name| HOST_ONLY.contains(&name));
        command.args(match is_host_only {
            true => &[
                "-Cembed-bitcode=yes",
                "-Copt-level=3",
                "-Cdebug-assertions=off",
                "-Coverflow-checks=off",
            ][..],
            false => &["-Clinker-plugin-lto", "-Cdebuginfo=2"],
        });
        // Its code runs where a panic could not be reported, and every profile should get it fast.
        if self.value("--crate-name") == Some("outrigger_device") {
            command.args([
                "-Copt-level=3",
                "-Cdebug-assertions=off",
                "-Coverflow-checks=off",
            ]);
        }
        let mut linker = OsString::from("-Clinker=");
        linker.push(settings.wrapper(LINKER));
        // These symbols hold the generic arguments, by which the compiler reads a panic's message.
        command
            .args(["-Csymbol-mangling-version=v0", "--cfg=outrigger_offload"])
            .arg(linker);
    }

    /// Runs rustc, and shows the linker wrapper's diagnostics in place of rustc's report of a failed link.
    fn run_with_link(&self, settings: &Settings, mut command: Command) -> anyhow::Result<ExitCode> {
        let mailbox = tempfile::NamedTempFile::new_in(&settings.folder)?;
        let mut rustc = command
            .env(diagnostic::MAILBOX, mailbox.path())
            .stderr(Stdio::piped())
            .spawn()
            .context("cannot run rustc")?;
        for line in BufReader::new(rustc.stderr.take().expect("it is piped")).split(b'\n') {
            let line = line?;
            let is_link_failure =
                String::from_utf8_lossy(&line).contains("\"message\":\"linking with `");
            match is_link_failure
                .then(|| diagnostic::collect(mailbox.path()))
                .flatten()
            {
                Some(diagnostics) => self.report(&diagnostics, settings),
                None => std::io::stderr().write_all(&[&line[..], b"\n"].concat())?,
            }
        }
        let status = rustc.wait()?;
        if status.success() {
            self.depend_on_settings()?;
        }
        Ok(super::exit_code(status))
    }

    /// Adds the settings to rustc's list of what the crate depends on, as `env!` would.
    fn depend_on_settings(&self) -> anyhow::Result<()> {
        let (Some(folder), Some(name)) = (self.value("--out-dir"), self.value("--crate-name"))
        else {
            return Ok(());
        };
        let suffix = self
            .values("-C")
            .find_map(|option| option.strip_prefix("extra-filename="))
            .unwrap_or_default();
        let path = Path::new(folder).join(format!("{name}{suffix}.d"));
        if path.exists() {
            let value = env::var(SETTINGS)?.replace('\\', "\\\\");
            writeln!(
                fs::File::options().append(true).open(path)?,
                "\n# env-dep:{SETTINGS}={value}"
            )?;
        }
        Ok(())
    }

    fn report(&self, diagnostics: &[Diagnostic], settings: &Settings) {
        let colours = self
            .values("--json")
            .any(|list| list.contains("diagnostic-rendered-ansi"));
        let renderer = if colours {
            annotate_snippets::Renderer::styled()
        } else {
            annotate_snippets::Renderer::plain()
        };
        for diagnostic in diagnostics {
            eprintln!(
                "{}",
                diagnostic.to_rustc_json(&renderer, &settings.workspace)
            );
        }
    }

    fn value<'a>(&'a self, flag: &'a str) -> Option<&'a str> {
        self.values(flag).next()
    }

    /// The values of `--flag value` and of `--flag=value`.
    fn values<'a>(&'a self, flag: &'a str) -> impl Iterator<Item = &'a str> {
        self.0.iter().enumerate().filter_map(move |(index, word)| {
            match word.to_str()?.strip_prefix(flag)? {
                "" => self.0.get(index + 1)?.to_str(),
                rest => rest.strip_prefix('='),
            }
        })
    }
}
