//! What users can ask of a device before they give it work.

/// What a device can do.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Limits {
    /// The bytes of memory of its own, or `None` if it uses the host's.
    pub memory: Option<u64>,
    /// Its cores or multiprocessors.
    pub processors: usize,
    /// The bytes of shared memory that one block may use.
    pub shared_memory: u32,
    /// Whether it has `f64`.
    pub f64: bool,
    /// Whether it has 64-bit atomics.
    pub atomics_64: bool,
    /// Whether `+ - * / sqrt mul_add` round as IEEE 754 says, and so match the host bit for bit.
    pub exact_rounding: bool,
}

impl Limits {
    pub(crate) fn of_host() -> Self {
        let processors = std::thread::available_parallelism().map_or(1, usize::from);
        Limits {
            memory: None,
            processors,
            shared_memory: 1 << 30,
            f64: true,
            atomics_64: true,
            exact_rounding: true,
        }
    }
}
