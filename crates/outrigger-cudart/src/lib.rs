//! CUDA's runtime API, on the simulator's driver. Internal.
//!
//! One call of rustc builds these sources for CUDA 13, and another with `--cfg cuda_12` for CUDA 12, so they have no
//! other crate to use. Each entry point has the signature and the safety contract of its namesake in
//! `cuda_runtime_api.h`. The two APIs share their handles, and nearly all of their numbers.

/// Defines entry points. Each has one or more names, which may have a condition in brackets.
macro_rules! api {
    ($(fn $($name:ident $([$when:meta])?)|+ ($($argument:ident: $ty:ty),* $(,)?) $body:block)*) => {
        $(api!(@names [$($name [$($when)?])+] ($($argument: $ty),*) $body);)*
    };
    (@names [$($name:ident $when:tt)+] $signature:tt $body:block) => {
        const _: () = {
            api!(@body $signature $body body);
            $(
                api!(@export $name $when "" false $signature body);
                // These are for programs in which the null stream is the calling thread's own.
                api!(@export $name $when "_ptds" true $signature body);
                api!(@export $name $when "_ptsz" true $signature body);
            )+
        };
    };
    (@body ($($argument:ident: $ty:ty),*) $body:block $function:ident) => {
        #[allow(clippy::too_many_arguments)]
        fn $function(name: &'static str, per_thread: bool, $($argument: $ty),*) -> i32 {
            $crate::call::answer(name, per_thread, || $body)
        }
    };
    (@export $name:ident [$($when:meta)?] $suffix:literal $per_thread:literal ($($argument:ident: $ty:ty),*) $function:ident) => {
        const _: () = {
            #[cfg_attr(all($($when)?), unsafe(export_name = concat!(stringify!($name), $suffix)))]
            #[allow(dead_code, reason = "it may be for the other version")]
            unsafe extern "C" fn exported($($argument: $ty),*) -> i32 {
                $function(concat!(stringify!($name), "\0"), $per_thread, $($argument),*)
            }
        };
    };
}

/// Calls the driver, with arguments of the types that they have here.
macro_rules! cu {
    ($name:ident($($argument:expr),* $(,)?)) => {{
        unsafe extern "C" {
            #[link_name = stringify!($name)]
            fn plain();
            #[link_name = concat!(stringify!($name), "_ptsz")]
            fn per_thread();
        }
        let entry = if $crate::call::IS_PER_THREAD.get() { per_thread } else { plain };
        // SAFETY: each use passes what `cuda.h` asks for, out of what the API's caller has vouched for.
        let function = unsafe {
            std::mem::transmute::<unsafe extern "C" fn(), extern "C" fn($(cu!(@infer $argument)),*) -> i32>(entry)
        };
        $crate::call::outcome(function($($argument),*))
    }};
    (@infer $argument:expr) => { _ };
}

/// Defines entry points that are the driver's under other names. Each argument is a [`Word`](call::Word).
macro_rules! forward {
    ($($($name:ident $([$when:meta])?)|+ => $driver:ident($($argument:ident),*);)*) => {
        api! {$(
            fn $($name $([$when])?)|+ ($($argument: $crate::call::Word),*) { cu!($driver($($argument),*)) }
        )*}
    };
}

mod call;
mod copy;
mod device;
mod errors;
mod graph;
mod launch;
mod memory;
mod missing;
mod properties;
mod registry;
mod stream;
