//! The CUDA driver API.
//!
//! Each entry point has the signature and the safety contract of its namesake in `cuda.h`.

/// Defines entry points, and `symbol` to find them. `#[also(..)]` gives other names with the same signature.
///
/// Each has a twin, for which the null stream is the calling thread's own.
macro_rules! api {
    ($($(#[also($($alias:ident),*)])? fn $name:ident($($argument:ident: $ty:ty),* $(,)?) -> Result $body:block)*) => {
        $(
            #[allow(non_snake_case)]
            unsafe extern "C" fn $name<const PER_THREAD: bool>($($argument: $ty),*) -> i32 {
                #[allow(clippy::too_many_arguments)]
                fn body(per_thread: bool, $($argument: $ty),*) -> i32 {
                    $crate::driver::ffi::answer(stringify!($name), per_thread, || -> Result { $body })
                }
                body(PER_THREAD, $($argument),*)
            }
            #[cfg(libcuda)]
            export!([$name $($($alias)*)?] $name ($($argument: $ty),*));
        )*

        pub fn symbol(name: &str) -> Option<[*const std::ffi::c_void; 2]> {
            match name {
                $(stringify!($name) $($(| stringify!($alias))*)? => Some([$name::<false> as *const _, $name::<true> as *const _]),)*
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
            export!($name "" false $function $signature);
            export!($name "_ptds" true $function $signature);
            export!($name "_ptsz" true $function $signature);
        )*
    };
    ($name:ident $suffix:literal $per_thread:literal $function:ident ($($argument:ident: $ty:ty),*)) => {
        const _: () = {
            #[unsafe(export_name = concat!(stringify!($name), $suffix))]
            unsafe extern "C" fn exported($($argument: $ty),*) -> i32 {
                // SAFETY: the two have one contract.
                unsafe { $function::<$per_thread>($($argument),*) }
            }
        };
    };
}

mod capture;
mod context;
mod copy;
mod cubin;
mod device;
mod event;
mod ffi;
mod fill;
mod graph;
mod handles;
mod image;
mod launch;
mod legacy;
mod link;
mod logs;
mod memory;
#[cfg(libcuda)]
mod missing;
mod module;
mod pool;
mod schedule;
mod stream;
mod work;

#[cfg_attr(libcuda, path = "standalone.rs")]
#[cfg_attr(not(libcuda), path = "in_process.rs")]
mod host;

use std::ffi::c_void;

#[cfg(not(libcuda))]
pub use host::{ptx_in_fatbin, take_reports};

/// Set to `0`, turns off the checks that a card does not make, for contexts created from then on.
pub const CHECK_VARIABLE: &str = "OUTRIGGER_SIM_CHECK";
/// Names a file that `libcuda.so.1` creates when it starts, and to which it adds each report: the [`error_stream`] that it
/// went to, a space, its text and a NUL.
pub const REPORTS_VARIABLE: &str = "OUTRIGGER_SIM_REPORTS";
/// Names the `outrigger` executable, which unpacks fatbins for `libcuda.so.1`.
pub const EXECUTABLE_VARIABLE: &str = "OUTRIGGER_SIM_EXECUTABLE";

/// Names the file or the pipe that is this process's standard error.
pub fn error_stream() -> String {
    cfg_select! {
        unix => {
            use std::os::fd::AsFd;
            use std::os::unix::fs::MetadataExt;
            let stream = std::io::stderr().as_fd().try_clone_to_owned();
            let about = stream.and_then(|stream| std::fs::File::from(stream).metadata());
            about.map_or(String::new(), |about| format!("{}:{}", about.dev(), about.ino()))
        }
        _ => { String::new() }
    }
}

/// The `extern "C"` entry point that NVIDIA's library exports as `name`, such as `cuMemAlloc_v2`.
pub fn symbol(name: &str) -> Option<*const c_void> {
    let plain = name.strip_suffix("_ptsz").or(name.strip_suffix("_ptds"));
    [
        device::symbol,
        context::symbol,
        module::symbol,
        link::symbol,
        memory::symbol,
        copy::symbol,
        fill::symbol,
        stream::symbol,
        event::symbol,
        launch::symbol,
        legacy::symbol,
        pool::symbol,
        capture::symbol,
        graph::symbol,
    ]
    .iter()
    .find_map(|symbol| symbol(plain.unwrap_or(name)))
    .map(|twins| twins[usize::from(plain.is_some())])
}

type Result<T = ()> = std::result::Result<T, crate::status::Failure>;
