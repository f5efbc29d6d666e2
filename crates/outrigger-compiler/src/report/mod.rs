//! What the compiler says: refusals of the user's code, its own failures, its remarks, and the dumps of its passes.

mod error;
mod refusal;
mod remark;
mod trace;

pub use self::error::{Error, Stop, guarded};
pub use self::refusal::{Position, Refusal, Step};
pub use self::remark::{Remark, Topic};
pub use self::trace::Trace;
