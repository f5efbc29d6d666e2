//! The commands, run as a user runs them.

mod abi;
mod conformance;
mod device_compilers;
mod disasm;
mod exec;
mod explore;
mod extract;
mod heap;
mod inspect;
#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod sim;
mod support;
