//! A local page with source, host code and device code side by side.
//!
//! One thread builds the `subject` again whenever a file of it is saved. The others answer the page from the latest
//! `snapshot`. The page names code by number and sources by a path that `sources` has approved, never by a free path.

mod api;
mod diagnostics;
mod http;
mod loops;
mod project;
mod snapshot;
mod sources;
mod subject;
mod watch;

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result};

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
    /// 0 for any free port.
    pub port: u16,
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

impl Explorer {
    /// Fails if `options` name nothing that could be built. A build's own errors are shown on the page.
    pub fn open(options: Options, settings: Settings) -> Result<Self> {
        let subject = Subject::of(&options, &settings)?;
        let sources = Sources::new(
            options.sources.as_deref().unwrap_or(subject.folder()),
            subject.source_file(),
        )?;
        let progress = Mutex::new(Progress {
            building: true,
            ..Progress::default()
        });
        let session = Session {
            settings,
            subject,
            sources,
            progress,
            changed: Condvar::new(),
        };
        Ok(Self {
            server: http::Server::bind(options.port)?,
            session,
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
    fn keep_building(&self) {
        loop {
            // Taken first, so that a save during the build starts another.
            let stamps = watch::Stamps::of(self.subject.watched());
            self.build();
            let failed = self.progress().error.is_some();
            let newcomers = if failed {
                watch::Newcomers::Count
            } else {
                watch::Newcomers::Ignore
            };
            stamps.wait_for_change(newcomers, || self.subject.watched());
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
        let number = self.progress().version + 1;
        let snapshot =
            built.map(|built| Snapshot::new(number, built, &self.settings, &self.sources));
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
