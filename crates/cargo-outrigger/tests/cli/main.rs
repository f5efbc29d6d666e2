//! The commands, run as a user runs them.

mod abi;
mod building;
mod choice;
mod conformance;
mod crates;
mod device_compilers;
mod disasm;
mod doctor;
mod examples;
mod exec;
mod explore;
mod extract;
mod fallback;
mod heap;
mod help;
mod hip;
mod inspect;
mod machines;
mod portable;
mod portable_examples;
mod promises;
mod random;
mod refusals;
#[cfg(target_os = "linux")]
mod rows;
#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod sim;
mod simulations;
mod support;
mod targets;
mod waits;
mod whole_program;
