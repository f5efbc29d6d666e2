//! A local page with source, host code and device code side by side.
//!
//! One thread builds the `subject` again whenever a file of it is saved. The others answer the page from the latest
//! `snapshot`. The page names code by number and sources by a path that `sources` has approved, never by a free path.

mod api;
mod diagnostics;
mod http;
mod kernels;
mod loops;
mod project;
mod remarks;
mod snapshot;
mod sources;
mod subject;
mod watch;

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use crate::Settings;
use snapshot::Snapshot;
use sources::Sources;
use subject::Subject;

/// What to explore, and how.
pub struct Options {
    /// A binary, a source file or a cargo project.
    pub path: PathBuf,
    /// The source compiler to use, instead of the first that suits.
    pub compiler: Option<String>,
    /// For cargo or the source compiler.
    pub arguments: Vec<OsString>,
    /// The folder whose sources may be shown, instead of the one that holds `path`.
    pub sources: Option<PathBuf>,
    /// What `outrigger sim --profile-json` has written.
    pub profile: Option<PathBuf>,
    /// The variant of `ptxas` whose registers are counted, instead of its first.
    pub arch: Option<String>,
}

/// A server that is listening.
pub struct Explorer {
    server: http::Server,
    session: Session,
}

struct Session {
    settings: Settings,
    subject: Subject,
    sources: Sources,
    profile: Option<PathBuf>,
    arch: String,
    progress: Mutex<Progress>,
    changed: Condvar,
}

#[derive(Clone, Default)]
struct Progress {
    /// Grows with every change of the other fields.
    version: u64,
    building: bool,
    /// The latest that built. It outlives a failure, so the panes keep their places while an error is fixed.
    snapshot: Option<Arc<Snapshot>>,
    /// Why the latest build failed.
    error: Option<String>,
    diagnostics: Vec<diagnostics::Diagnostic>,
}

/// What the page would say of each loop, and what it could not read.
pub struct Text {
    /// They may hold control codes.
    pub lines: Vec<String>,
    /// Likewise.
    pub warnings: Vec<String>,
}

impl Text {
    /// Builds once.
    pub fn of(options: Options, settings: Settings) -> Result<Self> {
        let session = Session::open(options, settings)?;
        let mut diagnostics = Vec::new();
        let built = session.subject.build(&session.settings, &mut diagnostics);
        let built = built.map_err(|error| {
            // Cargo gives rustc's errors apart from its own words.
            let mut words = format!("{error:#}");
            diagnostics.retain(|one| one.is_error && !words.contains(&one.rendered));
            words.extend(diagnostics.iter().flat_map(|one| ["\n", &one.rendered]));
            anyhow::Error::msg(words)
        })?;
        let snapshot = Snapshot::new(1, built, &session, None);
        let lines = remarks::text::lines(&session, &snapshot);
        let mut warnings = snapshot.overview.warnings;
        ensure!(
            !lines.is_empty() || !warnings.is_empty(),
            "{} has none of Outrigger's loops; `outrigger disasm` prints any device code",
            session.subject.title()
        );
        if snapshot
            .overview
            .loops
            .iter()
            .all(|one| one.details.is_none())
            && !lines.is_empty()
        {
            warnings.push("for captures, checks and gathers, explore the cargo project instead of its executable".into());
        }
        Ok(Self { lines, warnings })
    }
}

impl Explorer {
    /// Fails if `options` name nothing that could be built. A build's own errors are shown on the page. Port 0 is
    /// any free one.
    pub fn open(options: Options, settings: Settings, port: u16) -> Result<Self> {
        Ok(Self {
            session: Session::open(options, settings)?,
            server: http::Server::bind(port)?,
        })
    }

    /// The page's address, with its token.
    pub fn url(&self) -> String {
        self.server.url()
    }

    /// Builds, watches and answers until the process ends.
    pub fn serve(self) -> Result<()> {
        let api = &*Box::leak(Box::new(api::Api::new(self.session)));
        std::thread::spawn(|| api.session.keep_building());
        self.server.serve(api).context("cannot start the server")
    }
}

impl Session {
    fn open(options: Options, settings: Settings) -> Result<Self> {
        let subject = Subject::of(&options, &settings)?;
        let sources = Sources::new(
            options.sources.as_deref().unwrap_or(subject.folder()),
            subject.source_file(),
        )?;
        let variants = &settings.device_compilers["ptxas"].variants;
        let arch = match options.arch {
            Some(arch) => settings.expect_variant("ptxas", &arch).map(|()| arch)?,
            None => variants.first().map_or("sm_75", String::as_str).to_owned(),
        };
        let progress = Mutex::new(Progress {
            building: true,
            ..Progress::default()
        });
        Ok(Self {
            settings,
            subject,
            sources,
            profile: options.profile,
            arch,
            progress,
            changed: Condvar::new(),
        })
    }

    fn watched(&self) -> Vec<PathBuf> {
        let mut files = self.subject.watched();
        files.extend(self.profile.clone());
        files
    }

    fn keep_building(&self) {
        loop {
            // Taken first, so that a save during the build starts another.
            let stamps = watch::Stamps::of(self.watched());
            self.build();
            let failed = self.progress().error.is_some();
            let newcomers = if failed {
                watch::Newcomers::Count
            } else {
                watch::Newcomers::Ignore
            };
            stamps.wait_for_change(newcomers, || self.watched());
            self.update(|progress| progress.building = true);
        }
    }

    fn build(&self) {
        let mut diagnostics = Vec::new();
        let built = self.subject.build(&self.settings, &mut diagnostics);
        for diagnostic in &mut diagnostics {
            diagnostic.file = diagnostic
                .file
                .take()
                .and_then(|file| self.sources.approve(file.as_ref()));
        }
        let Progress {
            version,
            snapshot: earlier,
            ..
        } = self.progress().clone();
        let snapshot =
            built.map(|built| Snapshot::new(version + 1, built, self, earlier.as_deref()));
        self.update(|progress| {
            progress.building = false;
            progress.diagnostics = diagnostics;
            progress.error = snapshot.as_ref().err().map(|error| format!("{error:#}"));
            progress.snapshot = snapshot.ok().map(Arc::new).or(progress.snapshot.take());
        });
    }

    fn update(&self, change: impl FnOnce(&mut Progress)) {
        let mut progress = self.progress();
        change(&mut progress);
        progress.version += 1;
        self.changed.notify_all();
    }

    fn progress(&self) -> MutexGuard<'_, Progress> {
        self.progress.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The progress, once it differs from the version that the page has `seen`, or else after a while.
    fn progress_after(&self, seen: Option<u64>) -> Progress {
        let unchanged = |progress: &mut Progress| Some(progress.version) == seen;
        let waited =
            self.changed
                .wait_timeout_while(self.progress(), Duration::from_secs(20), unchanged);
        waited.unwrap_or_else(PoisonError::into_inner).0.clone()
    }
}
