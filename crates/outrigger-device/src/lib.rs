//! The code that runs on devices in place of the host's C library and instructions. Internal to Outrigger.
//!
//! The compiler finds it in this crate's bitcode through tables of [`Substitute`]s. The host never calls it, and uses
//! only its layouts. The tool builds the crate again from its [sources](system::SOURCES) for programs that do not depend
//! on it, so it may depend on nothing but `libm`.

pub mod bytes;
pub mod floats;
mod gpu;
pub mod heap;
mod integers;
mod math;
mod precise;
pub mod rpc;
pub mod substitutes;
#[cfg(feature = "system")]
pub mod system;
mod trigonometry;
#[cfg(target_arch = "x86_64")]
mod x86;

pub use gpu::GPU_PRIMITIVES;

/// One of the functions that stand in for the host's on a device.
#[repr(C)]
pub struct Substitute {
    /// What it stands in for: a symbol, a Rust function's path, or an instruction with its types. Names that start
    /// with `outrigger.` are the compiler's own.
    pub name: &'static str,
    /// The function. Its parameters and result have the same sizes as those that it replaces.
    pub function: *const (),
}

// SAFETY: the host never follows the pointer.
unsafe impl Sync for Substitute {}

/// Defines a table of [`Substitute`]s, from groups of entries. The compiler knows it by its name.
#[macro_export]
macro_rules! substitutes {
    ($(#[$doc:meta])* static $table:ident; $($(#[$condition:meta])? { $($name:literal => $function:expr,)* })*) => {
        $(#[$doc])*
        pub static $table: &[&[$crate::Substitute]] =
            &[$($(#[$condition])? &[$($crate::Substitute { name: $name, function: $function as *const () }),*]),*];
    };
}

/// Memory that the host gives to device code, by writing this into a variable of the module.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Region {
    /// Its device address, a multiple of 16.
    pub start: u64,
    /// Its size in bytes.
    pub size: u64,
}
