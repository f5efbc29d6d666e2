//! Checks the IR after each pass, and for `--dump` writes it down, with the remarks on it.

use std::fs;
use std::path::{Path, PathBuf};

use outrigger_llvm::Module;
use serde::Serialize;

use super::{Error, Remark};

pub struct Trace {
    folder: Option<PathBuf>,
    pub passes: Vec<Dumped>,
    /// The pass that the next one follows.
    pub latest: Option<usize>,
    pub remarks: Vec<Remark>,
}

#[derive(Serialize)]
pub struct Dumped {
    name: String,
    file: String,
    /// The pass whose result it starts from.
    follows: Option<usize>,
}

impl Trace {
    pub fn new(dump: Option<&Path>, kernel: &str) -> Result<Self, Error> {
        let folder = dump.map(|dump| dump.join(kernel));
        if let Some(folder) = &folder {
            fs::create_dir_all(folder).map_err(|error| Error::Write(folder.clone(), error))?;
        }
        Ok(Trace {
            folder,
            passes: Vec::new(),
            latest: None,
            remarks: Vec::new(),
        })
    }

    /// LLVM may crash on a broken module, so none gets to the next pass.
    pub fn after(&mut self, pass: &str, module: &Module) -> Result<(), Error> {
        let file = format!("{:02}-{pass}.ll", self.passes.len());
        self.write(&file, || module.to_string())?;
        let follows = self.latest.replace(self.passes.len());
        self.passes.push(Dumped {
            name: pass.into(),
            file,
            follows,
        });
        module.verify().map_err(|error| {
            Error::internal(format!("the pass `{pass}` broke the module: {error}"))
        })
    }

    pub fn is_dumping(&self) -> bool {
        self.folder.is_some()
    }

    /// Adds remarks, which only a dump works out. One that holds for several targets stands once.
    pub fn remark<R: IntoIterator<Item = Remark>>(&mut self, find: impl FnOnce() -> R) {
        for mut new in self.is_dumping().then(find).into_iter().flatten() {
            let same = |old: &&mut Remark| old.covers(&new);
            match self.remarks.iter_mut().find(same) {
                Some(old) => {
                    new.only_on.retain(|name| !old.only_on.contains(name));
                    old.only_on.extend(new.only_on);
                }
                None => self.remarks.push(new),
            }
        }
    }

    /// Writes one more file of the dump.
    pub fn write(&self, name: &str, contents: impl FnOnce() -> String) -> Result<(), Error> {
        let Some(path) = self.folder.as_ref().map(|folder| folder.join(name)) else {
            return Ok(());
        };
        fs::write(&path, contents()).map_err(|error| Error::Write(path, error))
    }
}
