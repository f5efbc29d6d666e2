//! The ways in which a compilation ends early.

use std::cell::RefCell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;

use super::Refusal;

/// A failure that is not about one loop's code.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
pub enum Error {
    #[error("input {0} of the link cannot be read: {1}")]
    Input(usize, String),
    #[error("this program's `outrigger` crate is not the version that this tool supports ({}); update both to one release", env!("CARGO_PKG_VERSION"))]
    Version,
    #[error("cannot write to {0}: {1}")]
    Write(PathBuf, std::io::Error),
    #[error(
        "cannot run {0}, which links AMD's code: {1}; reinstall the toolchain, or leave `hip` out with `--devices`"
    )]
    Linker(PathBuf, std::io::Error),
    #[error("internal error in Outrigger while compiling {}: {reason}\nThis is a fault of Outrigger's, not of your code. Please report it, with the output of `--dump`.", .subject)]
    Internal { subject: String, reason: String },
}

impl Error {
    /// A fault of ours in whatever this thread is compiling.
    pub fn internal(reason: impl ToString) -> Self {
        Error::Internal {
            subject: SUBJECT.with_borrow(String::clone),
            reason: reason.to_string(),
        }
    }
}

impl From<outrigger_llvm::Error> for Error {
    fn from(error: outrigger_llvm::Error) -> Self {
        Error::internal(error)
    }
}

thread_local! {
    /// What this thread is compiling, for the report of a fault.
    static SUBJECT: RefCell<String> = RefCell::new("the program".into());
}

/// Reports a panic as a fault of ours in compiling `subject`.
pub fn guarded<T>(subject: String, work: impl FnOnce() -> Result<T, Error>) -> Result<T, Error> {
    let outer = SUBJECT.replace(subject);
    let result = catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|payload| {
        let text = payload
            .downcast_ref::<&str>()
            .copied()
            .or(payload.downcast_ref::<String>().map(String::as_str));
        Err(Error::internal(text.unwrap_or("a panic")))
    });
    SUBJECT.set(outer);
    result
}

/// Why a pass stops.
pub enum Stop {
    Refused(Refusal),
    Failed(Error),
}

impl Stop {
    /// Keeps a refusal as a result, and passes a failure on.
    pub fn sort<T>(result: Result<T, Stop>) -> Result<Result<T, Refusal>, Error> {
        match result {
            Ok(value) => Ok(Ok(value)),
            Err(Stop::Refused(refusal)) => Ok(Err(refusal)),
            Err(Stop::Failed(error)) => Err(error),
        }
    }
}

impl From<Refusal> for Stop {
    fn from(refusal: Refusal) -> Self {
        Stop::Refused(refusal)
    }
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Stop::Failed(error)
    }
}

impl From<outrigger_llvm::Error> for Stop {
    fn from(error: outrigger_llvm::Error) -> Self {
        Stop::Failed(error.into())
    }
}
