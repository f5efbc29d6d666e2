//! Rust functions as kernels for other languages.

/// Defines a function, and exports it as a CUDA kernel of the same name.
///
/// `cargo outrigger build --export DIR` writes `NAME.ptx` and a C header, `NAME.h`, for each export that an executable
/// or a `cdylib` links. The first parameter is the [`Thread`](crate::Thread); the others are the kernel's own.
///
/// ```
/// use outrigger::Thread;
///
/// outrigger::export! {
///     /// # Safety
///     ///
///     /// `y` must point to as many items as `x` has.
///     pub unsafe fn saxpy(thread: Thread, a: f32, x: &[f32], y: *mut f32) {
///         let [i, _, _] = thread.global();
///         if let Some(x) = x.get(i) {
///             // SAFETY: the item exists, and is this thread's alone.
///             unsafe { *y.add(i) += a * x };
///         }
///     }
/// }
/// ```
///
/// A panic is a failed device assertion: the driver prints its message and line, and the context is lost.
///
/// A kernel cannot return a value:
///
/// ```compile_fail
/// outrigger::export! {
///     fn answer(_thread: outrigger::Thread) -> u32 { 42 }
/// }
/// ```
#[macro_export]
macro_rules! export {
    ($(#[$attribute:meta])* $visibility:vis unsafe fn $($rest:tt)*) => {
        $crate::export!(@define [$(#[$attribute])* $visibility unsafe] $($rest)*);
    };
    ($(#[$attribute:meta])* $visibility:vis fn $($rest:tt)*) => {
        $crate::export!(@define [$(#[$attribute])* $visibility] $($rest)*);
    };
    (@define [$($head:tt)*] $name:ident($thread:ident: $position:ty $(, $parameter:ident: $ty:ty)* $(,)?) $body:block) => {
        $($head)* fn $name($thread: $position $(, $parameter: $ty)*) $body

        const _: () = {
            #[used]
            #[allow(unused_unsafe)]
            static OUTRIGGER_EXPORT: $crate::__export::Export<($($ty,)*)> = $crate::__export::Export {
                mark: &$crate::__export::OUTRIGGER_EXPORT_MARK,
                version: $crate::__export::VERSION,
                position: [::core::line!(), ::core::column!()],
                file: ::core::file!(),
                names: ::core::concat!(::core::stringify!($name), " " $(, ::core::stringify!($parameter), " ")*),
                // A parameter may have the function's own name, which is why that is looked up first.
                entry: |thread, arguments| {
                    let function = $name;
                    // SAFETY: only the kernel calls this, with its own copies. Its caller keeps the function's contract.
                    unsafe {
                        let ($($parameter,)*) = arguments.read();
                        function(*thread $(, $parameter)*)
                    }
                },
            };
        };
    };
    (@define $head:tt $name:ident $parameters:tt -> $($rest:tt)*) => {
        ::core::compile_error!(::core::concat!(
            "the kernel `", ::core::stringify!($name), "` returns a value, which no launch can receive; ",
            "write it through a pointer"
        ));
    };
    ($($other:tt)*) => {
        ::core::compile_error!("expected one function without generics, such as `fn name(thread: Thread, out: *mut f32) { .. }`");
    };
}
