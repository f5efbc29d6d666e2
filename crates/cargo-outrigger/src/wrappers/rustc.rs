//! Changes rustc's arguments for the crates of the program. Build scripts and macros, which cargo compiles without
//! `--target`, are left alone.

use std::ffi::OsString;
use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Command, ExitCode, Stdio};
use std::{env, fs, io};

use anyhow::Context;
use outrigger_compiler::{Platform, System};
use tempfile::NamedTempFile;

use super::crates::{self, Role};
use super::diagnostic::{self, Diagnostic};
use super::{LINKER, SETTINGS, Settings, argument_files, linker, optimiser, release};
use crate::system::{exit_code, replace_process};

/// The first argument is rustc, or a workspace wrapper followed by rustc.
pub fn wrap_rustc(settings: &Settings, arguments: &[OsString]) -> anyhow::Result<ExitCode> {
    let mut words = settings
        .toolchain
        .rustc_wrapper
        .iter()
        .map(OsString::from)
        .chain(arguments.iter().cloned());
    let mut command = Command::new(words.next().context("no rustc to run")?);
    let mut given = Vec::from_iter(words);
    let mut call = Call(argument_files::expand(given.clone()));
    // Cargo reads this from its question about the target, and only then builds the runtime's dependency on wgpu.
    if call.is_for_program(settings) && settings.needs_wgpu() {
        for words in [&mut given, &mut call.0] {
            words.push("--cfg=outrigger_wgpu".into());
        }
    }
    if call.value("--target").is_none() || call.is_question() {
        return replace_process(command.args(given));
    }
    if let Some(objection) = call.objection(settings) {
        call.report(&[objection], settings);
        return Ok(ExitCode::FAILURE);
    }
    // A build script may build something of its own for another machine.
    if !call.is_for_program(settings) {
        return replace_process(command.args(given));
    }
    let _file = call.adapt(settings, &mut command)?;
    call.run(settings, command)
}

/// Doctests are compiled by rustdoc, which passes its `-C` flags on.
pub fn wrap_rustdoc(settings: &Settings, arguments: &[OsString]) -> anyhow::Result<ExitCode> {
    let mut command = Command::new(&settings.toolchain.rustdoc);
    let call = Call(argument_files::expand(arguments.to_vec()));
    if !call.is_for_program(settings) {
        return replace_process(command.args(arguments));
    }
    let _file = call.adapt(settings, &mut command)?;
    Ok(exit_code(command.status().context("cannot run rustdoc")?))
}

/// The arguments of one run of rustc.
struct Call(Vec<OsString>);

impl Call {
    fn is_for_program(&self, settings: &Settings) -> bool {
        self.value("--target")
            .is_some_and(|target| settings.triples.iter().any(|one| one == target))
    }

    /// Whether it is cargo's question about the target, which has no source file.
    fn is_question(&self) -> bool {
        self.0.iter().any(|word| word == "-") && self.value("--print").is_some()
    }

    /// A package's programs and tests have no role.
    fn role(&self) -> Option<Role> {
        let library = env::var("CARGO_PKG_NAME").ok()?.replace('-', "_");
        self.makes(&["lib", "rlib"])?;
        crates::role().filter(|_| self.value("--crate-name") == Some(&library))
    }

    /// The first of these kinds of crate that rustc is to make.
    fn makes(&self, kinds: &[&str]) -> Option<&str> {
        let is_test = self.0.iter().any(|word| word == "--test");
        self.values("--crate-type")
            .flat_map(|list| list.split(','))
            .chain(is_test.then_some("bin"))
            .find(|kind| kinds.contains(kind))
    }

    /// Why the build must stop at this crate.
    fn objection(&self, settings: &Settings) -> Option<Diagnostic> {
        if self.role() == Some(Role::Contract) {
            return self.foreign_target(settings).or_else(release::mismatch);
        }
        // Cargo makes every kind that a dependency lists, also those that nothing uses.
        let is_usable = self.makes(&["lib", "rlib", "bin", "cdylib"]).is_some();
        self.unusable_output(Diagnostic::plain)
            .filter(|_| !is_usable && self.is_for_program(settings))
    }

    fn foreign_target(&self, settings: &Settings) -> Option<Diagnostic> {
        let target = self
            .value("--target")
            .filter(|_| !self.is_for_program(settings))?;
        Some(Diagnostic::plain(match super::platform(target) {
            Err(error) => error.to_string(),
            Ok(_) => format!(
                "this build makes no device code for `{target}`; give `--target {target}` to `cargo outrigger` itself"
            ),
        }))
    }

    fn unusable_output(&self, level: fn(String) -> Diagnostic) -> Option<Diagnostic> {
        let kind = self.makes(&["staticlib", "dylib"])?;
        let message = format!(
            "`cargo outrigger` cannot make a usable `{kind}`, since device code is made when the whole program is linked"
        );
        Some(level(message).with_help(
            "use `crate-type = [\"cdylib\"]`, or build it with plain cargo for the `host` device alone",
        ))
    }

    /// Gives a command the arguments, as they must be for device code. The result must outlast the command.
    fn adapt(
        &self,
        settings: &Settings,
        command: &mut Command,
    ) -> io::Result<Option<NamedTempFile>> {
        let (mut words, mut kept) = (self.0.iter(), Vec::new());
        let mut unwinds = true;
        while let Some(word) = words.next() {
            let mut flag = word.clone();
            if word == "-C" || word == "--codegen" {
                flag = "-C".into();
                flag.extend(words.next().map(OsString::as_os_str));
            }
            let option = flag
                .to_str()
                .and_then(|flag| flag.strip_prefix("-C").or(flag.strip_prefix("--codegen=")))
                .unwrap_or_default();
            let (name, value) = option.split_once('=').unwrap_or((option, ""));
            match name.replace('_', "-").as_str() {
                "linker" => _ = command.env(linker::DRIVER, value),
                // rustc's own LTO would merge closures and vectorise them before the compiler sees them.
                "lto" | "linker-plugin-lto" | "embed-bitcode" | "debuginfo" => {}
                // A loop's calls into a shared `std` could not be followed.
                "prefer-dynamic" => {}
                "panic" => {
                    unwinds = value == "unwind";
                    kept.push(flag)
                }
                _ => kept.push(flag),
            }
        }
        let file = argument_files::pass(command, &kept, &settings.folder)?;
        command.arg(format!("-Cllvm-args={}", optimiser::ALWAYS));
        command.env(linker::TARGET, self.value("--target").unwrap_or_default());
        command.args(self.flag_for_system());
        if !unwinds {
            command.arg(format!("-Cllvm-args={}", optimiser::WITHOUT_UNWINDING));
        }
        let role = self.role();
        match role {
            // rustc lets other crates use their instances of generics, so these keep their bitcode in a section.
            Some(Role::HostOnly | Role::Graphics) => command.arg("-Cembed-bitcode=yes"),
            _ => command.args(["-Clinker-plugin-lto", "-Cdebuginfo=2"]),
        };
        // Only a loop's captures need debug info.
        command.args(settings.whole_program.as_ref().map(|_| "-Cdebuginfo=0"));
        let is_optimised = self
            .values("-C")
            .any(|option| option.starts_with("opt-level=") && option != "opt-level=0");
        let level = match role {
            Some(Role::HostOnly | Role::Device) => Some(3),
            Some(Role::Graphics) => Some(u8::from(is_optimised)),
            Some(Role::Contract) | None => None,
        };
        if let Some(level) = level {
            command
                .arg(format!("-Copt-level={level}"))
                .args(["-Cdebug-assertions=off", "-Coverflow-checks=off"]);
        }
        let mut linker = OsString::from("-Clinker=");
        linker.push(settings.wrapper(LINKER));
        // These symbols hold the generic arguments, by which the compiler reads a panic's message.
        command
            .args(["-Csymbol-mangling-version=v0", "--cfg=outrigger_offload"])
            .arg(linker);
        Ok(file)
    }

    /// What linking bitcode takes besides, where rustc does not see to it.
    fn flag_for_system(&self) -> Option<String> {
        let option = |name: &str| {
            self.values("-C")
                .filter_map(|one| one.strip_prefix(name))
                .last()
        };
        match Platform::of(self.value("--target")?)?.system {
            // Cargo chooses only in a profile with debug info, and rustc would otherwise pack ours with `dsymutil`.
            System::MacOs if option("split-debuginfo=").is_none() => {
                Some("-Csplit-debuginfo=off".into())
            }
            // rustc tells the other linkers how far to optimise.
            System::Msvc => {
                let level = option("opt-level=").unwrap_or("0").replace(['s', 'z'], "2");
                Some(format!("-Clink-arg=/opt:lldlto={level}"))
            }
            _ => None,
        }
    }

    /// Runs rustc, and shows the linker wrapper's diagnostics in place of rustc's report of a failed link.
    fn run(&self, settings: &Settings, mut command: Command) -> anyhow::Result<ExitCode> {
        let mailbox = NamedTempFile::new_in(&settings.folder)?;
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
                .filter(|diagnostics| diagnostics.iter().any(Diagnostic::is_error))
            {
                Some(diagnostics) => self.report(&diagnostics, settings),
                None => io::stderr().write_all(&[&line[..], b"\n"].concat())?,
            }
        }
        let status = rustc.wait()?;
        if status.success() {
            self.add_dependencies()?;
            self.report(
                &diagnostic::collect(mailbox.path()).unwrap_or_default(),
                settings,
            );
            let warning = self.unusable_output(Diagnostic::warning);
            let is_wanted = env::var_os("CARGO_PRIMARY_PACKAGE").is_some();
            self.report(warning.filter(|_| is_wanted).as_slice(), settings);
        }
        Ok(exit_code(status))
    }

    /// Adds our variables to rustc's list of what the crate depends on, as `env!` would.
    fn add_dependencies(&self) -> anyhow::Result<()> {
        let (Some(folder), Some(name)) = (self.value("--out-dir"), self.value("--crate-name"))
        else {
            return Ok(());
        };
        let suffix = self
            .values("-C")
            .find_map(|option| option.strip_prefix("extra-filename="))
            .unwrap_or_default();
        let path = Path::new(folder).join(format!("{name}{suffix}.d"));
        if !path.exists() {
            return Ok(());
        }
        let variables = [
            Some(release::VERSION_VARIABLE),
            (self.role() == Some(Role::Contract)).then_some(release::REVISION_VARIABLE),
            self.makes(&["bin", "cdylib"]).and(Some(SETTINGS)),
        ];
        let mut list = fs::File::options().append(true).open(path)?;
        for variable in variables.into_iter().flatten() {
            let value = env::var(variable)?.replace('\\', "\\\\");
            writeln!(list, "\n# env-dep:{variable}={value}")?;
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
