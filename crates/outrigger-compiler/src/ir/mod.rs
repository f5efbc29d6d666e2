//! What all stages know of a module: the names and the markers that mean something, and the edits that they share.

pub mod bind;
pub mod edit;
pub mod markers;
pub mod names;
