//! Checks the IR after each pass, and for `--dump` writes it down.

use std::fs;
use std::path::{Path, PathBuf};

use outrigger_llvm::Module;

use super::Error;

pub struct Trace {
    folder: Option<PathBuf>,
    passes: usize,
}

impl Trace {
    pub fn new(dump: Option<&Path>, kernel: &str) -> Result<Self, Error> {
        let folder = dump.map(|dump| dump.join(kernel));
        if let Some(folder) = &folder {
            fs::create_dir_all(folder).map_err(|error| Error::Write(folder.clone(), error))?;
        }
        Ok(Trace { folder, passes: 0 })
    }

    /// LLVM may crash on a broken module, so none gets to the next pass.
    pub fn after(&mut self, pass: &str, module: &Module) -> Result<(), Error> {
        self.write(&format!("{:02}-{pass}.ll", self.passes), || {
            module.to_string()
        })?;
        self.passes += 1;
        module.verify().map_err(|error| {
            Error::internal(format!("the pass `{pass}` broke the module: {error}"))
        })
    }

    /// Writes one more file of the dump.
    pub fn write(&self, name: &str, contents: impl FnOnce() -> String) -> Result<(), Error> {
        let Some(path) = self.folder.as_ref().map(|folder| folder.join(name)) else {
            return Ok(());
        };
        fs::write(&path, contents()).map_err(|error| Error::Write(path, error))
    }
}
