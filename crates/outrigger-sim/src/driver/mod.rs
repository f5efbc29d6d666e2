//! The CUDA driver API.
//!
//! Each entry point has the signature and the safety contract of its namesake in `cuda.h`.

/// Defines entry points, and `symbol` to find them. `#[also(..)]` gives other names with the same signature.
macro_rules! api {
    ($($(#[also($($alias:ident),*)])? fn $name:ident($($argument:ident: $ty:ty),* $(,)?) -> Result $body:block)*) => {
        $(
            #[allow(non_snake_case)]
            unsafe extern "C" fn $name($($argument: $ty),*) -> i32 {
                super::ffi::answer(stringify!($name), || -> Result { $body })
            }
            #[cfg(libcuda)]
            export!([$name $($($alias)*)?] $name ($($argument: $ty),*));
        )*

        pub fn symbol(name: &str) -> Option<*const std::ffi::c_void> {
            match name {
                $(stringify!($name) $($(| stringify!($alias))*)? => Some($name as *const _),)*
                _ => None,
            }
        }
    };
}

/// Exports a function under each name, and under those that programs with per-thread default streams use.
#[cfg(libcuda)]
macro_rules! export {
    ([$($name:ident)*] $function:ident $signature:tt) => {
        $(
            export!($name "" $function $signature);
            export!($name "_ptds" $function $signature);
            export!($name "_ptsz" $function $signature);
        )*
    };
    ($name:ident $suffix:literal $function:ident ($($argument:ident: $ty:ty),*)) => {
        const _: () = {
            #[unsafe(export_name = concat!(stringify!($name), $suffix))]
            unsafe extern "C" fn exported($($argument: $ty),*) -> i32 {
                // SAFETY: the two have one contract.
                unsafe { $function($($argument),*) }
            }
        };
    };
}

mod context;
mod copy;
mod device;
mod ffi;
mod fill;
mod handles;
mod image;
mod launch;
mod link;
mod logs;
mod memory;
#[cfg(libcuda)]
mod missing;
mod module;
mod queue;
mod stream;

#[cfg_attr(libcuda, path = "standalone.rs")]
#[cfg_attr(not(libcuda), path = "in_process.rs")]
mod host;

use std::ffi::c_void;

#[cfg(not(libcuda))]
pub use host::{ptx_in_fatbin, take_reports};

/// Set to `0`, turns off the checks that a card does not make, for contexts created from then on.
pub const CHECK_VARIABLE: &str = "OUTRIGGER_SIM_CHECK";
/// Names a file that `libcuda.so.1` creates when it starts, and to which it adds a line for each failed check.
pub const REPORTS_VARIABLE: &str = "OUTRIGGER_SIM_REPORTS";
/// Names the `outrigger` executable, which unpacks fatbins for `libcuda.so.1`.
pub const EXECUTABLE_VARIABLE: &str = "OUTRIGGER_SIM_EXECUTABLE";

/// The `extern "C"` entry point that NVIDIA's library exports as `name`, such as `cuMemAlloc_v2`.
pub fn symbol(name: &str) -> Option<*const c_void> {
    let name = name
        .strip_suffix("_ptsz")
        .or(name.strip_suffix("_ptds"))
        .unwrap_or(name);
    [
        device::symbol,
        context::symbol,
        module::symbol,
        link::symbol,
        memory::symbol,
        copy::symbol,
        fill::symbol,
        stream::symbol,
        launch::symbol,
    ]
    .iter()
    .find_map(|symbol| symbol(name))
}

type Result<T = ()> = std::result::Result<T, crate::status::Failure>;
