//! Outside compilers, described by configuration.

mod frames;
mod functions;
mod route;
mod settings;
mod steps;
mod template;

pub use route::Route;
pub use settings::Settings;
pub use steps::compile_source;
