//! Prints what some random closures do on the device that `OUTRIGGER_DEVICE` names.
#![allow(warnings, unconditional_panic, arithmetic_overflow, clippy::all)]

include!(concat!(env!("OUT_DIR"), "/program.rs"));
