//! The loops over items.

use std::convert::identity;
use std::mem::needs_drop;
use std::ops::Range;

use crate::job::{Cursor, Job, Rerun};
use crate::outputs::{Fresh, Target, borrowed};
use crate::{Device, Error, ErrorKind, Lend, Math, Output, Outputs};

impl<M: Math> Device<M> {
    /// Calls `body(i, item)` for each item of one output, or of two to four of the same length.
    ///
    /// ```
    /// let dev = outrigger::Device::open()?;
    /// let (mut squares, mut odd) = (vec![0; 4], [false; 4]);
    /// dev.for_each((&mut squares, &mut odd), |i, (square, odd)| (*square, *odd) = (i * i, i % 2 == 1))?;
    /// assert_eq!((squares[3], odd[3]), (9, true));
    /// # Ok::<(), outrigger::Error>(())
    /// ```
    ///
    /// An item writes only its own elements and atomics, so safe code cannot race:
    ///
    /// ```compile_fail,E0594
    /// let mut total = 0;
    /// outrigger::Device::open()?.for_each(&mut [1, 2], |_, item| total += *item)?;
    /// # Ok::<(), outrigger::Error>(())
    /// ```
    #[track_caller]
    pub fn for_each<O: Outputs>(
        &self,
        outputs: O,
        body: impl for<'i> Fn(usize, <O as Lend<'i>>::Item) + Sync,
    ) -> Result<(), Error> {
        struct Each<'a, O: Outputs, F>(O::Targets, &'a F);
        impl<O: Outputs, F: for<'i> Fn(usize, <O as Lend<'i>>::Item) + Sync> Job for Each<'_, O, F> {
            #[inline]
            unsafe fn run(&self, [i, ..]: [usize; 3], cursor: &mut impl Cursor) {
                cursor.begin(i);
                // SAFETY: the space is as long as the outputs.
                self.1(i, unsafe { O::lend(&self.0, i, cursor) });
            }

            unsafe fn repeat(&self, item: usize, run: Rerun<Self>) {
                run(&Each(O::within_reach(&self.0, item), self.1), [item, 0, 0]);
            }
        }
        let (targets, length) = outputs.into_targets(self.inner)?;
        // SAFETY: see above.
        unsafe { self.run(&Each::<O, _>(targets, &body), [length, 1, 1]) }
    }

    /// Calls `body(x, y, item)` for each item of row-major outputs. It is an error unless `width` divides the length.
    ///
    /// ```
    /// let mut table = [0; 6];
    /// outrigger::Device::open()?.for_each_2d(&mut table, 3, |x, y, cell| *cell = 10 * y + x)?;
    /// assert_eq!(table, [0, 1, 2, 10, 11, 12]);
    /// # Ok::<(), outrigger::Error>(())
    /// ```
    #[track_caller]
    pub fn for_each_2d<O: Outputs>(
        &self,
        outputs: O,
        width: usize,
        body: impl for<'i> Fn(usize, usize, <O as Lend<'i>>::Item) + Sync,
    ) -> Result<(), Error> {
        struct Grid<'a, O: Outputs, F>(O::Targets, usize, &'a F);
        impl<O: Outputs, F: for<'i> Fn(usize, usize, <O as Lend<'i>>::Item) + Sync> Job for Grid<'_, O, F> {
            const AXES: u8 = 2;
            #[inline]
            unsafe fn run(&self, [x, y, _]: [usize; 3], cursor: &mut impl Cursor) {
                let i = position(x, y, self.1);
                cursor.begin(i);
                // SAFETY: the space has one index for each element.
                self.2(x, y, unsafe { O::lend(&self.0, i, cursor) });
            }

            unsafe fn repeat(&self, item: usize, run: Rerun<Self>) {
                let job = Grid(O::within_reach(&self.0, item), self.1, self.2);
                run(&job, [item % self.1, item / self.1, 0]);
            }
        }
        let (targets, length) = outputs.into_targets(self.inner)?;
        let height = divide(length, width, "width")?;
        // SAFETY: see above.
        unsafe { self.run(&Grid::<O, _>(targets, width, &body), [width, height, 1]) }
    }

    /// Calls `body(x, y, z, item)` for each item of outputs that lie row by row, then plane by plane. It is an error
    /// unless they hold whole planes of `width` by `height` items.
    ///
    /// ```
    /// let mut cube = [0; 8];
    /// outrigger::Device::open()?.for_each_3d(&mut cube, 2, 2, |x, y, z, cell| *cell = 100 * z + 10 * y + x)?;
    /// assert_eq!(cube, [0, 1, 10, 11, 100, 101, 110, 111]);
    /// # Ok::<(), outrigger::Error>(())
    /// ```
    #[track_caller]
    pub fn for_each_3d<O: Outputs>(
        &self,
        outputs: O,
        width: usize,
        height: usize,
        body: impl for<'i> Fn(usize, usize, usize, <O as Lend<'i>>::Item) + Sync,
    ) -> Result<(), Error> {
        struct Volume<'a, O: Outputs, F>(O::Targets, [usize; 2], &'a F);
        impl<O: Outputs, F: for<'i> Fn(usize, usize, usize, <O as Lend<'i>>::Item) + Sync> Job
            for Volume<'_, O, F>
        {
            const AXES: u8 = 3;
            #[inline]
            unsafe fn run(&self, [x, y, z]: [usize; 3], cursor: &mut impl Cursor) {
                let i = position(x, position(y, z, self.1[1]), self.1[0]);
                cursor.begin(i);
                // SAFETY: the space has one index for each element.
                self.2(x, y, z, unsafe { O::lend(&self.0, i, cursor) });
            }

            unsafe fn repeat(&self, item: usize, run: Rerun<Self>) {
                let [width, height] = self.1;
                let job = Volume(O::within_reach(&self.0, item), self.1, self.2);
                run(
                    &job,
                    [item % width, item / width % height, item / width / height],
                );
            }
        }
        let (targets, length) = outputs.into_targets(self.inner)?;
        let depth = divide(divide(length, width, "width")?, height, "height")?;
        // SAFETY: see above.
        unsafe {
            self.run(
                &Volume::<O, _>(targets, [width, height], &body),
                [width, height, depth],
            )
        }
    }

    /// Calls `body(i, chunk)` for each `length` items of an output, such as each row. The last chunk may be short.
    ///
    /// ```
    /// let mut rows = [3, 1, 2, 9, 8];
    /// outrigger::Device::open()?.for_each_chunk(&mut rows, 3, |_, row| row.sort_unstable())?;
    /// assert_eq!(rows, [1, 2, 3, 8, 9]);
    /// # Ok::<(), outrigger::Error>(())
    /// ```
    #[track_caller]
    pub fn for_each_chunk<O: Output>(
        &self,
        output: O,
        length: usize,
        body: impl Fn(usize, &mut [O::Item]) + Sync,
    ) -> Result<(), Error> {
        struct Chunks<'a, T, F>(Target<T>, usize, &'a F);
        impl<T: Send, F: Fn(usize, &mut [T]) + Sync> Job for Chunks<'_, T, F> {
            #[inline]
            unsafe fn run(&self, [i, ..]: [usize; 3], cursor: &mut impl Cursor) {
                cursor.begin(i);
                let start = position(0, i, self.1);
                let length = self.1.min(self.0.place.length.wrapping_sub(start));
                // SAFETY: the space has one index for each chunk, and chunks are disjoint.
                self.2(i, unsafe {
                    std::slice::from_raw_parts_mut(self.0.element(start), length)
                });
            }

            unsafe fn repeat(&self, item: usize, run: Rerun<Self>) {
                let end = self.0.place.length.min((item + 1).saturating_mul(self.1));
                run(
                    &Chunks(self.0.within_reach(end), self.1, self.2),
                    [item, 0, 0],
                );
            }
        }
        let target = output.into_target();
        let items = target.length_on(self.inner)?;
        if length == 0 && items != 0 {
            return Err(Error::new(
                ErrorKind::Shape,
                "a chunk's length must not be 0",
            ));
        }
        let count = items.div_ceil(length.max(1));
        // SAFETY: see above.
        unsafe { self.run(&Chunks(target, length, &body), [count, 1, 1]) }
    }

    /// Collects `body(i)` for each index of a range. Nothing is copied in for the result.
    ///
    /// ```
    /// assert_eq!(outrigger::Device::open()?.map(2..5, |i| i * i)?, [4, 9, 16]);
    /// # Ok::<(), outrigger::Error>(())
    /// ```
    #[track_caller]
    pub fn map<T: Send>(
        &self,
        range: Range<usize>,
        body: impl Fn(usize) -> T + Sync,
    ) -> Result<Vec<T>, Error> {
        if const { needs_drop::<T>() } {
            // After a panic, each slot tells whether it has a value to drop.
            let mut slots = empty_slots(range.len())?;
            // SAFETY: a slot without a value needs no drop.
            unsafe { self.fill(slots.as_mut_ptr(), range, &body, Some) }?;
            return Ok(Vec::from_iter(
                slots
                    .into_iter()
                    .map(|slot| slot.expect("each item has run")),
            ));
        }
        let mut results = reserve(range.len())?;
        // SAFETY: it has room. Once every item has run, every element is initialised.
        unsafe {
            self.fill(results.as_mut_ptr(), range.clone(), &body, identity)?;
            results.set_len(range.len());
        }
        Ok(results)
    }

    /// Writes `wrap(body(i))` for each index.
    ///
    /// # Safety
    ///
    /// `results` must have room for them, and hold nothing that needs a drop.
    #[track_caller]
    unsafe fn fill<T, R: Send, F: Fn(usize) -> T + Sync, W: Fn(T) -> R + Sync>(
        &self,
        results: *mut R,
        range: Range<usize>,
        body: &F,
        wrap: W,
    ) -> Result<(), Error> {
        struct Map<'a, R, F, W>(Fresh<R>, usize, &'a F, W);
        impl<T, R: Send, F: Fn(usize) -> T + Sync, W: Fn(T) -> R + Sync> Job for Map<'_, R, F, W> {
            #[inline]
            unsafe fn run(&self, [offset, ..]: [usize; 3], cursor: &mut impl Cursor) {
                let i = self.1.wrapping_add(offset);
                cursor.begin(i);
                let value = self.3(self.2(i));
                // SAFETY: the space is as long as the result.
                unsafe { cursor.own(self.0.0.element(offset)).write(value) };
            }

            unsafe fn repeat(&self, item: usize, run: Rerun<Self>) {
                run(self, [item - self.1, 0, 0]);
            }
        }
        let target = Fresh(Target::new(borrowed(results, range.len())));
        // SAFETY: see above.
        unsafe { self.run(&Map(target, range.start, body, wrap), [range.len(), 1, 1]) }
    }

    /// Calls `body(i)` for each index of a range. Its effects go through captured atomics.
    ///
    /// ```
    /// use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
    ///
    /// let total = AtomicUsize::new(0);
    /// outrigger::Device::open()?.for_range(1..101, |i| {
    ///     total.fetch_add(i, Relaxed);
    /// })?;
    /// assert_eq!(total.into_inner(), 5050);
    /// # Ok::<(), outrigger::Error>(())
    /// ```
    #[track_caller]
    pub fn for_range(&self, range: Range<usize>, body: impl Fn(usize) + Sync) -> Result<(), Error> {
        struct Indices<'a, F>(usize, &'a F);
        impl<F: Fn(usize) + Sync> Job for Indices<'_, F> {
            #[inline]
            unsafe fn run(&self, [offset, ..]: [usize; 3], cursor: &mut impl Cursor) {
                let i = self.0.wrapping_add(offset);
                cursor.begin(i);
                self.1(i);
            }

            unsafe fn repeat(&self, item: usize, run: Rerun<Self>) {
                run(self, [item - self.0, 0, 0]);
            }
        }
        // SAFETY: the job has no outputs.
        unsafe { self.run(&Indices(range.start, &body), [range.len(), 1, 1]) }
    }
}

/// A position in row-major order. It cannot overflow, and wrapping keeps a debug build's check out of the kernel.
#[inline]
pub(crate) fn position(column: usize, row: usize, width: usize) -> usize {
    row.wrapping_mul(width).wrapping_add(column)
}

/// How many times a side goes into a length. An empty output fits any side, even one of 0.
pub(crate) fn divide(length: usize, side: usize, what: &str) -> Result<usize, Error> {
    match length.checked_rem(side) {
        _ if length == 0 => Ok(0),
        Some(0) => Ok(length / side),
        _ => Err(Error::new(
            ErrorKind::Shape,
            format!("a {what} of {side} does not divide {length}"),
        )),
    }
}

/// An empty vector with room for `length` items.
pub(crate) fn reserve<T>(length: usize) -> Result<Vec<T>, Error> {
    let mut items = Vec::new();
    items.try_reserve_exact(length).map_err(|_| {
        Error::new(
            ErrorKind::OutOfMemory,
            format!("the host cannot hold {length} items; work on smaller parts"),
        )
    })?;
    Ok(items)
}

pub(crate) fn empty_slots<T>(length: usize) -> Result<Vec<Option<T>>, Error> {
    let mut slots = reserve(length)?;
    slots.resize_with(length, || None);
    Ok(slots)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Group;

    #[test]
    fn a_side_of_0_fits_only_an_empty_output() {
        let dev = Device::named("host").unwrap();
        let group = Group::new([dev.clone(), dev.clone()]).unwrap();
        for (length, want) in [(0, Ok(())), (6, Err(ErrorKind::Shape))] {
            let items = &mut vec![0u8; length][..];
            let results = [
                dev.for_each_2d(&mut *items, 0, |_, _, _| unreachable!()),
                dev.for_each_3d(&mut *items, 0, 3, |_, _, _, _| unreachable!()),
                dev.for_each_3d(&mut *items, 3, 0, |_, _, _, _| unreachable!()),
                dev.for_each_chunk(&mut *items, 0, |_, _| unreachable!()),
                dev.for_each_tile_1d(&mut *items, 0, |_, _| unreachable!()),
                dev.for_each_tile(&mut *items, 0, [4, 4], |_, _| unreachable!()),
                dev.for_each_tile(&mut *items, 3, [3, 0], |_, _| unreachable!()),
                dev.for_each_tile_3d(&mut *items, 0, 0, [2; 3], |_, _| unreachable!()),
                dev.for_each_block([length, 2], [0, 2], |_| unreachable!()),
                group.for_each_2d(&mut *items, 0, |_, _, _| unreachable!()),
            ];
            let kinds = results.map(|result| result.map_err(|error| error.kind()));
            assert_eq!(kinds, [want; 10], "{length} items");
        }
    }
}
