//! Which source files the page may see.
//!
//! Debug information can name any file, so a name alone is not enough: the file must also lie in the opened folder,
//! once links are followed, and be a source file that is not hidden.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use anyhow::{Context, Result, ensure};

const MAX_SIZE: u64 = 64 << 20;

const EXTENSIONS: &[&str] = &[
    "rs", "c", "cc", "cpp", "cxx", "c++", "h", "hh", "hpp", "hxx", "inc", "inl", "ipp", "tcc",
    "cu", "cuh", "hip", "cl", "clcpp", "f", "f90", "f95", "ispc", "comp", "glsl", "hlsl", "wgsl",
    "slang", "metal", "py", "jl",
];

pub fn is_source(path: &Path) -> bool {
    path.extension().is_some_and(|extension| {
        EXTENSIONS
            .iter()
            .any(|known| extension.eq_ignore_ascii_case(known))
    })
}

pub struct Sources {
    root: PathBuf,
    /// The file that was opened, which may have any name.
    opened: Option<PathBuf>,
    approved: Mutex<BTreeSet<String>>,
}

impl Sources {
    pub fn new(folder: &Path, opened: Option<&Path>) -> Result<Self> {
        let root = folder
            .canonicalize()
            .with_context(|| format!("cannot open the folder {}", folder.display()))?;
        ensure!(
            root.is_dir(),
            "{} is not a folder; --sources takes the one that holds the source files",
            folder.display()
        );
        let sources = Self {
            root,
            opened: opened.map(Path::to_owned),
            approved: Mutex::default(),
        };
        if let Some(file) = opened {
            sources.approve(file).with_context(|| {
                format!("{} does not hold {}", folder.display(), file.display())
            })?;
        }
        Ok(sources)
    }

    /// Lets the page read a file that a build has named, if it qualifies, and gives its path from the root.
    pub fn approve(&self, file: &Path) -> Option<String> {
        let path = self.qualify(file)?;
        self.set().insert(path.clone());
        Some(path)
    }

    pub fn approved(&self) -> Vec<String> {
        self.set().iter().cloned().collect()
    }

    /// The path from the root of the file that was opened.
    pub fn opened(&self) -> Option<String> {
        self.qualify(self.opened.as_ref()?)
    }

    pub fn read(&self, path: &str) -> Result<String> {
        // It may have become a link since.
        ensure!(
            self.set().contains(path) && self.qualify(path.as_ref()).as_deref() == Some(path),
            "this is not a source file of what was opened, or it is gone"
        );
        let file = self.root.join(path);
        ensure!(
            file.metadata()?.len() <= MAX_SIZE,
            "the file is over the limit of {} MiB",
            MAX_SIZE >> 20
        );
        Ok(String::from_utf8_lossy(&std::fs::read(file)?)
            .trim_start_matches('\u{feff}')
            .to_owned())
    }

    fn qualify(&self, file: &Path) -> Option<String> {
        let file = self.root.join(file).canonicalize().ok()?;
        let path = file.strip_prefix(&self.root).ok()?;
        let is_hidden = path
            .iter()
            .any(|part| part.as_encoded_bytes().starts_with(b"."));
        let qualifies = Some(&file) == self.opened.as_ref() || (is_source(path) && !is_hidden);
        path.to_str()
            .filter(|_| qualifies && file.is_file())
            .map(str::to_owned)
    }

    fn set(&self) -> MutexGuard<'_, BTreeSet<String>> {
        self.approved.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
