//! The reasoning behind the checks for races and for uninitialised values. The executor feeds it.

pub mod history;
pub mod order;
pub mod undefined;
