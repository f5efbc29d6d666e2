//! Memory that stays on a device.

use std::fmt;
use std::marker::PhantomData;
use std::ops::{Deref, RangeBounds};
use std::sync::atomic;

use outrigger_abi::captures::Place;
use outrigger_runtime::Memory;

use crate::loops::reserve;
use crate::view::part;
use crate::{Device, Error, ErrorKind, Math, View, ViewMut};

/// Items that stay on a device between loops. In a loop it reads as a slice, and `&mut buffer` is an output.
///
/// ```
/// let dev = outrigger::Device::open()?;
/// let (mut now, mut next) = (dev.upload(&[1, 0, 0])?, dev.buffer(3, 0)?);
/// for _ in 0..2 {
///     dev.for_each(&mut next, |i, cell| *cell = now[(i + 2) % 3])?;
///     std::mem::swap(&mut now, &mut next);
/// }
/// assert_eq!(now.to_vec()?, [0, 0, 1]);
/// # Ok::<(), outrigger::Error>(())
/// ```
///
/// Host code may ask its length, but reading its items there panics. (A release build lets it read a buffer of the
/// `host` device.) Using it in a loop of another device is an error.
// The compiler knows this type by its path.
pub struct Buffer<T> {
    /// Of units, since a view of `T` would need a lifetime.
    whole: View<'static, ()>,
    memory: Memory,
    items: PhantomData<T>,
}

impl<M: Math> Device<M> {
    /// Copies items into a new buffer.
    pub fn upload<T: Copy>(&self, items: &[T]) -> Result<Buffer<T>, Error> {
        // SAFETY: all of it is written before it is used.
        let mut buffer = unsafe { self.uninitialised(items.len()) }?;
        buffer.write_from(0, items)?;
        Ok(buffer)
    }

    /// A new buffer of `length` copies of a value.
    pub fn buffer<T: Copy>(&self, length: usize, value: T) -> Result<Buffer<T>, Error> {
        const PIECE_BYTES: usize = 1 << 20;
        // SAFETY: all of it is written before it is used.
        let mut buffer = unsafe { self.uninitialised(length) }?;
        if let Some(count) = PIECE_BYTES.checked_div(size_of::<T>()) {
            let piece = vec![value; count.min(length).max(1)];
            for start in (0..length).step_by(piece.len()) {
                buffer.write_from(start, &piece[..piece.len().min(length - start)])?;
            }
        }
        Ok(buffer)
    }

    /// # Safety
    ///
    /// No item may be read before it is written.
    pub(crate) unsafe fn uninitialised<T>(&self, length: usize) -> Result<Buffer<T>, Error> {
        let memory = Memory::new::<T>(self.inner, length)?;
        let whole = View::of(Place {
            address: memory.address(),
            length,
            device: self.inner.number(),
        });
        Ok(Buffer {
            whole,
            memory,
            items: PhantomData,
        })
    }
}

impl<T: Copy> Buffer<T> {
    /// The number of items. Host code may ask it.
    pub fn len(&self) -> usize {
        self.whole.len()
    }

    /// Whether there are no items. Host code may ask it.
    pub fn is_empty(&self) -> bool {
        self.whole.is_empty()
    }

    /// Copies all its items to the host.
    pub fn to_vec(&self) -> Result<Vec<T>, Error> {
        let mut items = reserve::<T>(self.len())?;
        // SAFETY: the vector has room, the borrow keeps writers away, and the copy initialises every item.
        unsafe {
            self.memory.read(
                self.memory.address(),
                items.as_mut_ptr().cast(),
                self.len() * size_of::<T>(),
            )?;
            items.set_len(self.len());
        }
        Ok(items)
    }

    /// Fills `target` with its items from `start` on.
    ///
    /// ```
    /// let mut buffer = outrigger::Device::open()?.buffer(5, 0)?;
    /// buffer.write_from(1, &[7, 8])?;
    /// let mut part = [0; 2];
    /// buffer.read_into(2, &mut part)?;
    /// assert_eq!(part, [8, 0]);
    /// # Ok::<(), outrigger::Error>(())
    /// ```
    pub fn read_into(&self, start: usize, target: &mut [T]) -> Result<(), Error> {
        let source = self.address_of(start, target.len())?;
        // SAFETY: the range is checked, and the borrows keep writers away.
        unsafe {
            self.memory
                .read(source, target.as_mut_ptr().cast(), size_of_val(target))
        }
    }

    /// Replaces its items from `start` on with `source`.
    pub fn write_from(&mut self, start: usize, source: &[T]) -> Result<(), Error> {
        let target = self.address_of(start, source.len())?;
        // SAFETY: the range is checked, and the borrow is exclusive.
        unsafe {
            self.memory
                .write(target, source.as_ptr().cast(), size_of_val(source))
        }
    }

    /// Some of its items, for a loop to read.
    ///
    /// # Panics
    ///
    /// If the range is out of bounds, as for a slice.
    #[track_caller]
    pub fn view(&self, range: impl RangeBounds<usize>) -> View<'_, T> {
        View::of(part::<T>(self.whole.place, range))
    }

    /// Some of its items, as a loop's output.
    ///
    /// # Panics
    ///
    /// If the range is out of bounds, as for a slice.
    #[track_caller]
    pub fn view_mut(&mut self, range: impl RangeBounds<usize>) -> ViewMut<'_, T> {
        ViewMut::of(part::<T>(self.whole.place, range))
    }

    /// Its items as atomics, which any item of a loop may update.
    ///
    /// ```
    /// use std::sync::atomic::Ordering::Relaxed;
    ///
    /// let dev = outrigger::Device::open()?;
    /// let mut counts = dev.buffer(3, 0u32)?;
    /// let bins = counts.as_atomic();
    /// dev.for_range(0..10, |i| {
    ///     bins[i % 3].fetch_add(1, Relaxed);
    /// })?;
    /// assert_eq!(counts.to_vec()?, [4, 3, 3]);
    /// # Ok::<(), outrigger::Error>(())
    /// ```
    pub fn as_atomic(&mut self) -> View<'_, T::Atomic>
    where
        T: HasAtomic,
    {
        View::of(self.whole.place)
    }

    fn address_of(&self, start: usize, count: usize) -> Result<*mut u8, Error> {
        if start.checked_add(count).is_none_or(|end| end > self.len()) {
            let message = format!(
                "{count} items from {start} on do not fit in a buffer of {}",
                self.len()
            );
            return Err(Error::new(ErrorKind::Shape, message));
        }
        Ok(self.memory.address().wrapping_add(start * size_of::<T>()))
    }
}

impl<T> Deref for Buffer<T> {
    type Target = [T];

    /// # Panics
    ///
    /// Outside a loop of its device. Release builds allow it for `host`.
    #[inline]
    #[track_caller]
    fn deref(&self) -> &[T] {
        View::of(self.whole.place).as_slice()
    }
}

impl<'a, T> IntoIterator for &'a Buffer<T> {
    type Item = &'a T;
    type IntoIter = std::slice::Iter<'a, T>;

    #[inline]
    #[track_caller]
    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

impl<T> fmt::Debug for Buffer<T> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let mut fields = f.debug_struct("Buffer");
        fields
            .field("device", &self.memory.device().name())
            .field("len", &self.whole.len())
            .finish()
    }
}

/// A number that has an atomic twin of the same layout.
pub trait HasAtomic: sealed::Sealed {
    /// The twin.
    type Atomic: Sync;
}

mod sealed {
    pub trait Sealed {}
}

macro_rules! has_atomic {
    ($($plain:ty => $atomic:ty),*) => {$(
        impl sealed::Sealed for $plain {}
        impl HasAtomic for $plain {
            type Atomic = $atomic;
        }
    )*};
}

has_atomic! {
    bool => atomic::AtomicBool,
    u8 => atomic::AtomicU8, u16 => atomic::AtomicU16, u32 => atomic::AtomicU32, u64 => atomic::AtomicU64,
    i8 => atomic::AtomicI8, i16 => atomic::AtomicI16, i32 => atomic::AtomicI32, i64 => atomic::AtomicI64,
    usize => atomic::AtomicUsize, isize => atomic::AtomicIsize,
    f32 => crate::AtomicF32, f64 => crate::AtomicF64
}
