//! PTX text to a syntax tree. What an instruction means is the decoder's business.

mod body;
mod cursor;
mod declaration;
mod expression;
mod lexer;
pub mod syntax;
pub mod types;

use std::fmt;

pub use declaration::parse;

/// A place in PTX text. Both numbers count from 1.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Position {
    pub line: u32,
    pub column: u32,
}

impl Position {
    pub fn error<T>(self, message: impl Into<String>) -> Result<T> {
        Err(Error {
            at: self,
            message: message.into(),
        })
    }
}

/// Why PTX was refused.
#[derive(Debug)]
pub struct Error {
    pub at: Position,
    pub message: String,
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Position { line, column } = self.at;
        write!(f, "PTX line {line}, column {column}: {}", self.message)
    }
}

pub type Result<T> = std::result::Result<T, Error>;
