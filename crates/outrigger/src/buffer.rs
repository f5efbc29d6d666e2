//! Memory that stays on a device.

use std::fmt;
use std::marker::PhantomData;
use std::mem::{MaybeUninit, needs_drop};
use std::ops::{Deref, Range, RangeBounds};
use std::panic::Location;
use std::sync::atomic;

use outrigger_abi::Form;
use outrigger_abi::captures::Place;
use outrigger_runtime::Memory;
use outrigger_runtime::batch::{self, Timing};

use crate::numbers::is_number;
use crate::producer::{Cursor, Fresh, Moved, Part, Target, reserve};
use crate::view::part;
use crate::{Device, Error, ErrorKind, Exact, Math, View, ViewMut};

/// The most bytes of items that the host holds at once on their way to or from a GPU.
const STAGED_BYTES: usize = 1 << 24;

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
/// `host` device.) Using it in a loop of another device is an error, and so on a GPU is using items that hold pointers.
// The compiler knows this type by its path.
pub struct Buffer<T> {
    /// Of units, since a view of `T` would need a lifetime.
    whole: View<'static, ()>,
    allocation: Allocation,
    items: PhantomData<T>,
}

/// It does not name the items' type, so that a buffer may outlive what plain items borrow.
struct Allocation {
    memory: Memory,
    /// How to drop the first items, and how many of them there are.
    dropper: Option<(DropItems, usize)>,
}

type DropItems = unsafe fn(&Memory, usize);

impl Drop for Allocation {
    fn drop(&mut self) {
        if let Some((drop_items, count)) = self.dropper {
            // SAFETY: it is the function for these items, which nothing uses any more.
            unsafe { drop_items(&self.memory, count) }
        }
    }
}

impl<M: Math> Device<M> {
    /// Clones items into a new buffer.
    #[track_caller]
    pub fn upload<T: Clone>(&self, items: &[T]) -> Result<Buffer<T>, Error> {
        if !is_number::<T>() {
            return self.filled(items.len(), |range, room| {
                room.write_clone_of_slice(&items[range]);
            });
        }
        let memory = Memory::to_fill::<T>(self.inner, items.len())?;
        // SAFETY: all of it is written, and a number's clone is its bytes.
        unsafe {
            let (to, from) = (memory.address(), items.as_ptr().cast());
            memory.fill(self.site(), to, from, size_of_val(items))?;
            Ok(Buffer::of(memory, items.len()))
        }
    }

    /// A new buffer of `length` clones of a value. A GPU makes them itself, if they are plain data.
    #[track_caller]
    pub fn buffer<T: Clone>(&self, length: usize, value: T) -> Result<Buffer<T>, Error> {
        if const { is_cloned_on_gpus::<T>() } && !self.is_processor() {
            // SAFETY: a shortcut runs on a GPU alone, which has a copy of the value.
            let value = unsafe { Exclusive::new(&value) };
            if let Some(buffer) = self.made_on_gpu(length, move |_| T::clone(value.get()))? {
                return Ok(buffer);
            }
        }
        self.filled(length, |_, room| {
            room.iter_mut()
                .for_each(|item| _ = item.write(value.clone()));
        })
    }

    /// Makes a buffer without a wait, unless an item could fail or have an effect. The device must not be the processor.
    #[track_caller]
    pub(crate) fn made_on_gpu<T>(
        &self,
        length: usize,
        item: impl Fn(usize) -> T + Sync,
    ) -> Result<Option<Buffer<T>>, Error> {
        struct Make<T, F>(Exclusive<Fresh<T>>, F);
        impl<T, F: Fn(usize) -> T + Sync> Part for Make<T, F> {
            type Item = ();
            const FORM: Form = Form::Shortcut;

            #[inline]
            unsafe fn get(&self, index: usize, cursor: &impl Cursor) {
                // SAFETY: the caller vouches for the index.
                unsafe { self.0.get().0.own(index, cursor).write(self.1(index)) }
            }

            unsafe fn repeat(&self, _: usize, _: &impl Cursor) {}
        }
        let dev = Device::<Exact>::new(self.inner).timed(Timing::Detached);
        // SAFETY: the loop writes each item, on a GPU.
        unsafe {
            let buffer = dev.uninitialised::<T>(length)?;
            let part = Make(Exclusive::new(Fresh(Target::new(buffer.whole.place))), item);
            match (dev.called(dev.manner, self.site())).run_part(part, [length]) {
                Err(error) if error.kind() == ErrorKind::Unsupported => Ok(None),
                result => result.map(|()| Some(buffer)),
            }
        }
    }

    /// `fill` writes all the items of a range.
    #[track_caller]
    fn filled<T>(
        &self,
        length: usize,
        fill: impl Fn(Range<usize>, &mut [MaybeUninit<T>]),
    ) -> Result<Buffer<T>, Error> {
        // SAFETY: each piece is written before it counts as an item.
        unsafe {
            let mut buffer = Buffer::of(Memory::to_fill::<T>(self.inner, length)?, length);
            let Allocation { memory, dropper } = &mut buffer.allocation;
            let mut staged = Vec::<T>::new();
            for range in pieces::<T>(length) {
                let target = memory.address().wrapping_add(range.start * size_of::<T>());
                if self.is_processor() {
                    let room = std::slice::from_raw_parts_mut(target.cast(), range.len());
                    fill(range.clone(), room);
                } else {
                    reserve(&mut staged, range.len())?;
                    let room = &mut staged.spare_capacity_mut()[..range.len()];
                    fill(range.clone(), room);
                    memory.fill(self.site(), target, room.as_ptr().cast(), size_of_val(room))?;
                }
                *dropper = needs_drop::<T>().then_some((drop_items::<T>, range.end));
            }
            Ok(buffer)
        }
    }

    /// Copies the bytes of items from one of its buffers to another.
    ///
    /// # Safety
    ///
    /// They must be as many. The caller must see to it that no item is dropped twice.
    #[track_caller]
    pub(crate) unsafe fn copy_items<T: Send>(
        &self,
        from: View<T>,
        to: ViewMut<T>,
    ) -> Result<(), Error> {
        struct Copy<T>(Moved<T>, Fresh<T>);
        impl<T: Send> Part for Copy<T> {
            type Item = ();

            #[inline]
            unsafe fn get(&self, index: usize, cursor: &impl Cursor) {
                // SAFETY: the caller vouches for the index.
                unsafe { self.1.0.own(index, cursor).write(self.0.get(index, cursor)) }
            }
        }
        let part = Copy::<T>(Moved(Target::new(from.place)), Fresh(Target::new(to.place)));
        // SAFETY: the caller vouches for the items.
        unsafe { self.run_part(part, [to.len()]) }
    }

    /// # Safety
    ///
    /// No item may be read before it is written.
    pub(crate) unsafe fn uninitialised<T>(&self, length: usize) -> Result<Buffer<T>, Error> {
        // SAFETY: the caller vouches for the items.
        Ok(unsafe { Buffer::of(Memory::new::<T>(self.inner, length)?, length) })
    }
}

/// Whether it is worth a kernel to try. A larger value's clone could outlast a software driver's limit on loops.
const fn is_cloned_on_gpus<T>() -> bool {
    !needs_drop::<T>() && matches!(size_of::<T>(), 1..=4096)
}

/// A value that need not be `Sync`, in a loop that no thread of the host's runs.
struct Exclusive<T>(T);

// SAFETY: the caller of `new` vouches for it.
unsafe impl<T> Sync for Exclusive<T> {}

impl<T> Exclusive<T> {
    /// # Safety
    ///
    /// Only a GPU may use it, which cannot write to its cells.
    unsafe fn new(value: T) -> Self {
        Exclusive(value)
    }

    #[inline]
    fn get(&self) -> &T {
        &self.0
    }
}

fn pieces<T>(length: usize) -> impl Iterator<Item = Range<usize>> {
    let step = STAGED_BYTES.checked_div(size_of::<T>()).unwrap_or(length);
    let starts = (0..length).step_by(step.max(1));
    starts.map(move |start| start..start + step.max(1).min(length - start))
}

/// Lends the first items to the host, piece by piece. What it does to a GPU's items stays in a copy.
///
/// # Safety
///
/// The memory must hold so many items, which no loop is writing.
unsafe fn visit<T>(
    memory: &Memory,
    site: &Location,
    length: usize,
    mut lend: impl FnMut(*mut [T]),
) -> Result<(), Error> {
    let mut staged = Vec::<T>::new();
    for range in pieces::<T>(length) {
        let mut start = memory.address().wrapping_add(range.start * size_of::<T>());
        if memory.device().limits().memory.is_some() {
            reserve(&mut staged, range.len())?;
            let source = std::mem::replace(&mut start, staged.as_mut_ptr().cast());
            // SAFETY: the caller vouches for the items, and the vector has room.
            unsafe { memory.read(site, source, start, range.len() * size_of::<T>()) }?;
        }
        lend(std::ptr::slice_from_raw_parts_mut(
            start.cast(),
            range.len(),
        ));
    }
    Ok(())
}

/// # Safety
///
/// As for [`visit`], and nothing may use the items afterwards.
unsafe fn drop_items<T>(memory: &Memory, length: usize) {
    // SAFETY: the caller vouches for the items. Those of a device that has failed are lost with it.
    let _ = unsafe {
        visit::<T>(memory, Location::caller(), length, |items| {
            items.drop_in_place()
        })
    };
}

impl<T> Buffer<T> {
    /// # Safety
    ///
    /// The memory must have room for so many items, and none may be read before it is written.
    unsafe fn of(memory: Memory, length: usize) -> Self {
        let place = Place {
            address: memory.address(),
            length,
            device: memory.device().number(),
        };
        Buffer {
            whole: View::of(place),
            allocation: Allocation {
                memory,
                dropper: None,
            },
            items: PhantomData,
        }
    }

    /// Forgets its last items, and keeps their memory. They must need no drop.
    pub(crate) fn truncate(&mut self, length: usize) {
        self.whole.place.length = length.min(self.len());
    }

    /// The number of items. Host code may ask it.
    pub fn len(&self) -> usize {
        self.whole.len()
    }

    /// Whether there are no items. Host code may ask it.
    pub fn is_empty(&self) -> bool {
        self.whole.is_empty()
    }

    /// Clones all its items to the host.
    #[track_caller]
    pub fn to_vec(&self) -> Result<Vec<T>, Error>
    where
        T: Clone,
    {
        self.to_vec_at(Location::caller())
    }

    pub(crate) fn to_vec_at(&self, site: &Location) -> Result<Vec<T>, Error>
    where
        T: Clone,
    {
        let (mut items, memory) = (Vec::<T>::new(), &self.allocation.memory);
        reserve(&mut items, self.len())?;
        // SAFETY: the vector has room, the borrow keeps writers away, and a number's clone is its bytes.
        unsafe {
            if is_number::<T>() {
                let bytes = self.len() * size_of::<T>();
                batch::read(
                    memory,
                    site,
                    memory.address(),
                    items.as_mut_ptr().cast(),
                    bytes,
                )?;
                items.set_len(self.len());
            } else {
                batch::wait(memory.device(), site)?;
                visit(memory, site, self.len(), |piece| {
                    items.extend_from_slice(&*piece)
                })?;
            }
        }
        Ok(items)
    }

    /// As `clone`, which panics where this is an error. A GPU clones the items itself, if they are plain data.
    ///
    /// ```
    /// let mut now = outrigger::Device::open()?.upload(&[1, 2])?;
    /// let next = now.try_clone()?;
    /// now.write_from(0, &[7])?;
    /// assert_eq!(next.to_vec()?, [1, 2]);
    /// # Ok::<(), outrigger::Error>(())
    /// ```
    #[track_caller]
    pub fn try_clone(&self) -> Result<Self, Error>
    where
        T: Clone + Send + Sync,
    {
        let dev = Device::<Exact>::new(self.allocation.memory.device());
        if dev.is_processor() {
            let Place {
                address, length, ..
            } = self.whole.place;
            // SAFETY: the items lie in host memory, and the borrow keeps writers away.
            return dev.upload(unsafe { std::slice::from_raw_parts(address.cast(), length) });
        }
        if const { is_cloned_on_gpus::<T>() } {
            let items = self.view(..);
            // SAFETY: the loop has an index for each item.
            let clone = move |i| unsafe { T::clone(items.item(i)) };
            if let Some(copy) = dev.made_on_gpu(self.len(), clone)? {
                return Ok(copy);
            }
        }
        dev.upload(&self.to_vec()?)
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
    #[track_caller]
    pub fn read_into(&self, start: usize, target: &mut [T]) -> Result<(), Error>
    where
        T: Copy,
    {
        self.read_at(Location::caller(), start, target)
    }

    pub(crate) fn read_at(
        &self,
        site: &Location,
        start: usize,
        target: &mut [T],
    ) -> Result<(), Error>
    where
        T: Copy,
    {
        let (memory, source) = (
            &self.allocation.memory,
            self.address_of(start, target.len())?,
        );
        // SAFETY: the range is checked, and the borrows keep writers away.
        unsafe {
            batch::read(
                memory,
                site,
                source,
                target.as_mut_ptr().cast(),
                size_of_val(target),
            )
        }
    }

    /// Replaces its items from `start` on with `source`.
    #[track_caller]
    pub fn write_from(&mut self, start: usize, source: &[T]) -> Result<(), Error>
    where
        T: Copy,
    {
        let target = self.address_of(start, source.len())?;
        // SAFETY: the range is checked, and the borrow is exclusive.
        unsafe {
            self.allocation.memory.write(
                Location::caller(),
                target,
                source.as_ptr().cast(),
                size_of_val(source),
            )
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
        Ok(self
            .allocation
            .memory
            .address()
            .wrapping_add(start * size_of::<T>()))
    }
}

impl<T: Clone + Send + Sync> Clone for Buffer<T> {
    #[track_caller]
    fn clone(&self) -> Self {
        match self.try_clone() {
            Ok(copy) => copy,
            Err(error) => panic!("{error}"),
        }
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
            .field("device", &self.allocation.memory.device().name())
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
