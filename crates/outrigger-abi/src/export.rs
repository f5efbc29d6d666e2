//! How a program tells the compiler of a function to export as a kernel.

/// The compiler finds exports by their references to this.
pub static OUTRIGGER_EXPORT_MARK: u8 = 0;

/// One exported function, as a static. The compiler reads `A`, the tuple of its parameters, from the debug info.
#[repr(C)]
pub struct Export<A> {
    /// [`OUTRIGGER_EXPORT_MARK`].
    pub mark: &'static u8,
    /// [`crate::VERSION`]. This field and the one before it never move.
    pub version: u32,
    /// The line and the column of the export.
    pub position: [u32; 2],
    /// Its file.
    pub file: &'static str,
    /// The kernel's name and then those of its parameters, each followed by a space.
    pub names: &'static str,
    /// Calls the function for one thread.
    pub entry: unsafe fn(*const Thread, *const A),
}

/// Where one thread of an exported kernel stands in its launch. Each field is `[x, y, z]`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[repr(C)]
pub struct Thread {
    /// CUDA's `threadIdx`.
    pub index: [u32; 3],
    /// CUDA's `blockDim`.
    pub block_size: [u32; 3],
    /// CUDA's `blockIdx`.
    pub block: [u32; 3],
    /// CUDA's `gridDim`.
    pub grid_size: [u32; 3],
}

impl Thread {
    /// Its index among all threads of the launch: `block * block_size + index`.
    #[inline]
    pub fn global(&self) -> [usize; 3] {
        [0, 1, 2].map(|axis| {
            self.block[axis] as usize * self.block_size[axis] as usize + self.index[axis] as usize
        })
    }
}
