//! Tests of the simulator, all through its driver API.

mod checks;
mod cuda;
mod driver;
mod features;
mod forms;
mod fuzz;
mod instructions;
mod matrices;
mod ordering;
mod parser;
mod warps;
