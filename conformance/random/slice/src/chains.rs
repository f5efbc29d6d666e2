//! Compares random chains with rayon's, for the lengths in its arguments, on the device that `OUTRIGGER_DEVICE` names.
#![allow(warnings, clippy::all)]

include!(concat!(env!("OUT_DIR"), "/chains.rs"));
