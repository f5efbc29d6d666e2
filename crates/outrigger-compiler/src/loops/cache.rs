//! Compiled kernels on disk, each under a name that holds the hash of all that it was made from.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, SystemTime};

use xxhash_rust::xxh3::xxh3_64;

use super::lower::Lowered;
use crate::options::Options;
use crate::report::Error;

/// An entry that no build has used for this long is removed.
const KEPT: Duration = Duration::from_secs(7 * 24 * 60 * 60);

pub struct Cache {
    folder: PathBuf,
    /// A dump needs the passes to run.
    reads: bool,
    misses: AtomicUsize,
}

impl Cache {
    pub fn open(options: &Options) -> Result<Self, Error> {
        fs::create_dir_all(&options.cache)
            .map_err(|error| Error::Write(options.cache.clone(), error))?;
        for entry in fs::read_dir(&options.cache).into_iter().flatten().flatten() {
            let age = entry
                .metadata()
                .and_then(|metadata| metadata.modified())
                .ok()
                .and_then(|used| used.elapsed().ok());
            if age.is_some_and(|age| age > KEPT) {
                // Another build may have removed it first.
                let _ = fs::remove_file(entry.path());
            }
        }
        Ok(Cache {
            folder: options.cache.clone(),
            reads: options.dump.is_none(),
            misses: AtomicUsize::new(0),
        })
    }

    pub fn get_or(
        &self,
        name: &str,
        lower: impl FnOnce() -> Result<Lowered, Error>,
    ) -> Result<Lowered, Error> {
        let path = self.folder.join(name);
        if let Some(lowered) = self.reads.then(|| read(&path)).flatten() {
            return Ok(lowered);
        }
        self.misses.fetch_add(1, Relaxed);
        let lowered = lower()?;
        let bytes = postcard::to_stdvec(&lowered).map_err(Error::internal)?;
        self.write(&path, &bytes)
            .map_err(|error| Error::Write(path, error))?;
        Ok(lowered)
    }

    pub fn misses(&self) -> usize {
        self.misses.load(Relaxed)
    }

    /// An entry appears whole or not at all, so builds may be killed, or run side by side.
    fn write(&self, path: &Path, bytes: &[u8]) -> std::io::Result<()> {
        let mut file = tempfile::NamedTempFile::new_in(&self.folder)?;
        file.write_all(&xxh3_64(bytes).to_le_bytes())?;
        file.write_all(bytes)?;
        file.persist(path)?;
        Ok(())
    }
}

/// A damaged entry counts as missing.
fn read(path: &Path) -> Option<Lowered> {
    let contents = fs::read(path).ok()?;
    let (_, bytes) = contents
        .split_first_chunk()
        .filter(|(hash, bytes)| u64::from_le_bytes(**hash) == xxh3_64(bytes))?;
    // Failing to mark it as used only shortens its life.
    let _ = File::open(path).and_then(|file| file.set_modified(SystemTime::now()));
    postcard::from_bytes(bytes).ok()
}
