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

/// Calls `body(context, x, y, z)` for each index of a box, on a block's threads.
///
/// # Safety
///
/// Those calls must be sound in any order, and at the same time.
#[inline(never)]
pub unsafe fn thread_loop(
    context: *const (),
    body: unsafe fn(*const (), usize, usize, usize),
    width: usize,
    height: usize,
    depth: usize,
) {
    for (z, y) in (0..depth).flat_map(|z| (0..height).map(move |y| (z, y))) {
        // SAFETY: the caller vouches for the calls.
        (0..width).for_each(|x| unsafe { body(context, x, y, z) });
    }
}

/// A new array in the block's shared memory, not initialised. The host has none.
#[inline(never)]
pub fn shared(
    _width: usize,
    _height: usize,
    _depth: usize,
    _item_size: usize,
    _align: usize,
) -> *mut u8 {
    std::ptr::null_mut()
}

/// The address of the thread's own element of a [`shared`] array that has the size of the running thread loop.
#[inline(never)]
pub fn own_slot(array: *mut u8, offset: usize) -> *mut u8 {
    array.wrapping_add(offset)
}

/// Says that the next thread loop writes to this memory, which may be a local of the block.
#[inline(never)]
pub fn lend(_memory: *mut u8) {}

/// How many threads [`shuffle_down`] works among, or 0 if the device cannot shuffle.
#[inline(never)]
pub fn warp_size() -> usize {
    0
}

/// Gives each element of `to` the element of `from` that lies `distance` further on in the same warp. Both are
/// [`shared`] arrays of [`MOST_THREADS`](crate::blocks::MOST_THREADS) elements, reached only by [`own_slot`].
#[inline(never)]
pub fn shuffle_down(_to: *mut u8, _from: *const u8, _distance: usize) {}

/// Whether the device has the five functions below. A whole warp calls each of the last two together.
#[inline(never)]
pub fn has_tensor_cores() -> bool {
    false
}

/// The bytes of one copy, and of one row of a [fragment](load_fragment)'s quarter.
pub const CHUNK: usize = 16;

/// One thread's share of 16 rows of two chunks.
#[derive(Clone, Copy, Default)]
#[repr(C, align(16))]
pub struct Fragment([u32; 4]);

/// What tensor cores multiply.
#[derive(Clone, Copy)]
#[repr(u32)]
#[allow(missing_docs)]
pub enum Factors {
    I8 = 0,
    F16 = 1,
    Bf16 = 2,
}

/// Whether an address lies in the device's global memory.
#[inline(never)]
pub fn is_global(_address: *const u8) -> bool {
    false
}

/// Starts to fill an aligned chunk of shared memory: with a global one if `bytes` is [`CHUNK`], and with zeros if it is 0.
#[inline(never)]
pub fn copy_chunk(_to: *mut u8, _from: *const u8, _bytes: usize) {}

/// Waits for the copies that this thread started before its last call of this.
#[inline(never)]
pub fn await_copies() {}

/// PTX's `ldmatrix` of four quarters. Each thread names one chunk of shared memory.
#[inline(never)]
pub fn load_fragment(_to: *mut Fragment, _row: *const u8, _transposes: bool) {}

/// Adds a product to 16 by 16 sums, of which the thread has eight: PTX's `mma`, for each half of `right`.
#[inline(never)]
pub fn multiply_tile(
    _sums: *mut [u32; 8],
    _left: *const Fragment,
    _right: *const Fragment,
    _factors: Factors,
) {
}

macro_rules! add_float {
    ($($name:ident $float:ident $atomic:ident),*) => {$(
        /// Adds to the float whose bits an atomic holds, with relaxed ordering, and gives the old one. A GPU may take a
        /// subnormal operand or sum as zero.
        #[inline(never)]
        pub fn $name(bits: &std::sync::atomic::$atomic, addend: $float) -> $float {
            use std::sync::atomic::Ordering::Relaxed;
            $float::from_bits(bits.update(Relaxed, Relaxed, |old| ($float::from_bits(old) + addend).to_bits()))
        }
    )*};
}

add_float!(add_f32 f32 AtomicU32, add_f64 f64 AtomicU64);
