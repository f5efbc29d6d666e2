//! Functions that the compiler knows by name.
//!
//! rustc folds a body that it can see into its callers, even an `inline(never)` one. These are not generic and no
//! loop is compiled in this crate, so their calls reach the compiler intact. Each body is what the host does.

/// Whether this is an extracted kernel.
#[inline(never)]
pub fn on_device() -> bool {
    false
}

/// Names the item that any later fault belongs to.
#[inline(never)]
pub fn begin_item(_item: usize) {}

/// Gives back the address of the item's own element of an output. The kernel reaches that output in no other way.
#[inline(never)]
pub fn own_element(element: *mut u8) -> *mut u8 {
    element
}

/// Writes text in one piece to standard output (1) or standard error (2), and says whether it could.
#[inline(never)]
pub fn write(stream: u32, text: &str) -> bool {
    // The macros, unlike the streams, honour a test harness's capture. Their panic must not unwind into a kernel.
    std::panic::catch_unwind(|| {
        if stream == 1 {
            print!("{text}")
        } else {
            eprint!("{text}")
        }
    })
    .is_ok()
}
