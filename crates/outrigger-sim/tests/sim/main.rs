//! Tests of the simulator, all through its driver API.

mod cuda;
mod instructions;
mod parser;
