//! A language model of Llama's shape, such as SmolLM2. `forward.rs` has all the loops.

mod forward;
#[cfg(test)]
mod tests;
mod weights;

pub use self::forward::Generator;
pub use self::weights::{Config, Weights};
