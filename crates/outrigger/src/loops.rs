//! The loops over items.

use crate::job::{Job, Zero};
use crate::outputs::sealed::Lengths;
use crate::producer::{Count, Indices, Integer, Map, Positions, Producer, Room};
use crate::{ChunkLengths, Device, Error, ErrorKind, Lend, Math, Outputs};

impl<M: Math> Device<M> {
    /// Calls `body(i, item)` for each item of one output, or of up to twelve of the same length.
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
        let items = each(outputs, &body)?;
        self.run_all(&items, [items.outline().length])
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
        let items = each_2d(outputs, &body)?;
        let height = divide(items.outline().length, width, "width")?;
        self.run_all(&items, [width, height])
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
        let body = &body;
        let items = placed(outputs.items()?, move |[x, y, z], item| body(x, y, z, item));
        let rows = divide(items.outline().length, width, "width")?;
        self.run_all(&items, [width, height, divide(rows, height, "height")?])
    }

    /// Calls `body(i, chunk)` for each `length` items of an output, such as each row. The last chunk may be short.
    ///
    /// ```
    /// let mut rows = [3, 1, 2, 9, 8];
    /// outrigger::Device::open()?.for_each_chunk(&mut rows, 3, |_, row| row.sort_unstable())?;
    /// assert_eq!(rows, [1, 2, 3, 8, 9]);
    /// # Ok::<(), outrigger::Error>(())
    /// ```
    ///
    /// Several outputs may each have a length of their own, and must have as many chunks:
    ///
    /// ```
    /// let (mut rows, mut sums) = ([1, 2, 3, 4], [0; 2]);
    /// outrigger::Device::open()?.for_each_chunk((&mut rows, &mut sums), [2, 1], |_, (row, sum)| {
    ///     row.reverse();
    ///     sum[0] = row.iter().sum();
    /// })?;
    /// assert_eq!((rows, sums), ([2, 1, 4, 3], [3, 7]));
    /// # Ok::<(), outrigger::Error>(())
    /// ```
    #[track_caller]
    pub fn for_each_chunk<O: Outputs>(
        &self,
        outputs: O,
        length: impl ChunkLengths,
        body: impl for<'i> Fn(usize, <O as Lend<'i>>::Chunk) + Sync,
    ) -> Result<(), Error> {
        let (chunks, body) = (outputs.chunks(Lengths::as_slice(&length))?, &body);
        let items = placed(chunks, move |[i, ..], chunk| body(i, chunk));
        self.run_all(&items, [items.outline().length])
    }

    /// Collects `body(i)` for each index of a range. Nothing is copied in for the result.
    ///
    /// ```
    /// assert_eq!(outrigger::Device::open()?.map(2..5, |i| i * i)?, [4, 9, 16]);
    /// # Ok::<(), outrigger::Error>(())
    /// ```
    #[track_caller]
    pub fn map<T: Send, R: Indices>(
        &self,
        range: R,
        body: impl Fn(R::Index) -> T + Sync,
    ) -> Result<Vec<T>, Error> {
        let (indices, body) = (countable(range)?, &body);
        let mut room = Room::new(indices.outline().length, Vec::new())?;
        // SAFETY: the room outlives the loop, which gives each of its spots a value.
        unsafe {
            let items = (indices, room.spots());
            self.run_from(indices, &mapped(items, move |(i, spot)| spot.put(body(i))))?;
            Ok(room.into_vec())
        }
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
    pub fn for_range<R: Indices>(
        &self,
        range: R,
        body: impl Fn(R::Index) + Sync,
    ) -> Result<(), Error> {
        let indices = countable(range)?;
        self.run_from(indices, &Map(indices, &body))
    }

    /// Runs items that have not run before, and fill that space.
    #[track_caller]
    fn run_all<const AXES: usize>(
        &self,
        items: &impl Producer<Item = ()>,
        size: [usize; AXES],
    ) -> Result<(), Error> {
        let outline = items.outline();
        self.inner.check_owner(outline.owner)?;
        let (part, origin) = (items.part(0..outline.length), Zero);
        // SAFETY: see above.
        unsafe { self.run(&Job { part, size, origin }) }
    }

    /// Likewise, for one item of host memory for each of these indices.
    #[track_caller]
    fn run_from<I: Integer>(
        &self,
        indices: Count<I>,
        items: &impl Producer<Item = ()>,
    ) -> Result<(), Error> {
        let length = indices.outline().length;
        let job = Job {
            part: items.part(0..length),
            size: [length],
            origin: indices.start.as_item(),
        };
        // SAFETY: see above.
        unsafe { self.run(&job) }
    }
}

/// The items of `for_each`.
pub(crate) fn each<'a, O: Outputs + 'a>(
    outputs: O,
    body: &'a (impl for<'i> Fn(usize, <O as Lend<'i>>::Item) + Sync),
) -> Result<impl Producer<Item = ()>, Error> {
    Ok(placed(outputs.items()?, move |[i, ..], item| body(i, item)))
}

/// Those of `for_each_2d`.
pub(crate) fn each_2d<'a, O: Outputs + 'a>(
    outputs: O,
    body: &'a (impl for<'i> Fn(usize, usize, <O as Lend<'i>>::Item) + Sync),
) -> Result<impl Producer<Item = ()>, Error> {
    Ok(placed(outputs.items()?, move |[x, y, _], item| {
        body(x, y, item)
    }))
}

fn placed<P: Producer>(
    items: P,
    body: impl Fn([usize; 3], P::Item) + Send + Sync,
) -> impl Producer<Item = ()> {
    mapped((Positions, items), move |(at, item)| body(at, item))
}

/// Unlike `Map` itself, it tells a closure the type of its argument.
pub(crate) fn mapped<P: Producer, R, F: Fn(P::Item) -> R>(items: P, body: F) -> Map<P, F> {
    Map(items, body)
}

pub(crate) fn countable<R: Indices>(range: R) -> Result<Count<R::Index>, Error> {
    let indices = range.into_count();
    let message = "a range has more than `usize::MAX` numbers; work on smaller parts";
    (indices.length.map(|_| indices)).ok_or_else(|| Error::new(ErrorKind::Shape, message))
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
