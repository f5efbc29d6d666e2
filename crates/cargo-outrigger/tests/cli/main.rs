//! The commands, run as a user runs them.

mod extract;
mod inspect;
