//! Telling the compiler how far a raw pointer reaches.

/// States which items a raw pointer in a struct gives access to, so that loops on a GPU can read through it.
///
/// It takes the type, the field with the pointer, and a `(length, stride)` for each axis. Each of those is a number, or
/// a field that is a `usize`, an `isize`, or a type like `Const<3>`. Strides count items. For a generic type, name any
/// one instance: the statement holds for all.
///
/// ```
/// struct Column<T> {
///     first: *const T,
///     rows: usize,
///     pitch: usize,
/// }
/// // SAFETY: it only reads, and is used while the matrix lives.
/// unsafe impl<T: Sync> Sync for Column<T> {}
///
/// outrigger::extent!(unsafe Column<u8>: first[(rows, pitch)]);
///
/// impl<T: Copy> Column<T> {
///     fn get(&self, row: usize) -> T {
///         assert!(row < self.rows);
///         // SAFETY: the matrix has that row.
///         unsafe { *self.first.add(row * self.pitch) }
///     }
/// }
///
/// let matrix = [1, 2, 3, 4, 5, 6];
/// let column = Column { first: matrix[1..].as_ptr(), rows: 3, pitch: 2 };
/// assert_eq!(outrigger::Device::open()?.map(0..3, |row| column.get(row))?, [2, 4, 6]);
/// # Ok::<(), outrigger::Error>(())
/// ```
///
/// # Safety
///
/// In every value of the type, those items must be initialised and stay unchanged while it is borrowed, and the
/// memory between them must be readable. The type's methods must read no others through the pointer.
#[macro_export]
macro_rules! extent {
    (unsafe $ty:ty: $($pointer:tt).+ [$(($($length:tt).+, $($stride:tt).+)),* $(,)?]) => {
        const _: () = {
            #[used]
            static EXTENT: $crate::__extent::Declaration<$ty> = $crate::__extent::Declaration {
                mark: &$crate::__extent::OUTRIGGER_EXTENT_MARK,
                pointer: ::core::stringify!($($pointer).+),
                axes: &[$([::core::stringify!($($length).+), ::core::stringify!($($stride).+)]),*],
                ty: ::core::marker::PhantomData,
            };
        };
    };
}
