//! One loop on several devices at once.

use std::ops::Range;
use std::panic::{Location, resume_unwind};
use std::sync::OnceLock;
use std::thread;

use outrigger_runtime::Manner;

use crate::job::Job;
use crate::loops::{countable, divide, each, each_2d};
use crate::producer::{Indices, Integer, Map, Producer, Window};
use crate::reduce::subtrees;
use crate::{Device, Error, ErrorKind, Exact, Lend, Math, Outputs};

/// Devices that share each loop. Each runs one contiguous part of the items, and all run at the same time.
///
/// ```
/// use outrigger::{Device, Group};
///
/// let group = Group::weighted([(Device::open()?, 3), (Device::named("host")?, 1)])?;
/// let mut squares = [0; 8];
/// group.for_each(&mut squares, |i, square| *square = i * i)?;
/// assert_eq!(group.reduce(0..8, 0, |i| squares[i], |a, b| a + b)?, 140);
/// # Ok::<(), outrigger::Error>(())
/// ```
///
/// A loop means what it means on one device. Each device gets a copy of the captures, and only its own part of the
/// outputs. A [`Buffer`](crate::Buffer) belongs to one device, so it is an error in a loop that another takes part in.
/// Devices that share captured atomics take turns, unless all of them use the host's memory.
#[derive(Clone, Debug)]
pub struct Group<M: Math = Exact> {
    /// There is at least one, and no weight is 0.
    members: Vec<(Device<M>, u32)>,
}

/// A device, and the items that it runs.
type Share<M> = (Device<M>, Range<usize>);

impl<M: Math> Group<M> {
    /// Gives each device an equal part. It is an error if there is none.
    pub fn new(devices: impl IntoIterator<Item = Device<M>>) -> Result<Self, Error> {
        Self::weighted(devices.into_iter().map(|device| (device, 1)))
    }

    /// Gives each device a part in proportion to its weight, such as its speed. It is an error if all weights are 0.
    pub fn weighted(devices: impl IntoIterator<Item = (Device<M>, u32)>) -> Result<Self, Error> {
        let members: Vec<_> = devices.into_iter().filter(|member| member.1 != 0).collect();
        if members.is_empty() {
            let message =
                "a group needs a device whose weight is not 0; `Device::all()` lists those here";
            return Err(Error::new(ErrorKind::NoDevice, message));
        }
        Ok(Group { members })
    }

    /// As [`Device::for_each`].
    #[track_caller]
    pub fn for_each<O: Outputs>(
        &self,
        outputs: O,
        body: impl for<'i> Fn(usize, <O as Lend<'i>>::Item) + Sync,
    ) -> Result<(), Error> {
        let items = each(outputs, &body)?;
        self.run_all(&items, [items.outline().length])
    }

    /// As [`Device::for_each_2d`]. Each device takes whole rows.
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

    /// Runs items that have not run before, and fill that space. The devices share its last axis.
    #[track_caller]
    fn run_all<const AXES: usize>(
        &self,
        items: &impl Producer<Item = ()>,
        whole: [usize; AXES],
    ) -> Result<(), Error> {
        let shares = self.share(whole[AXES - 1], 1);
        let layer: usize = whole[..AXES - 1].iter().product();
        for (device, _) in &shares {
            device.inner.check_owner(items.outline().owner)?;
        }
        together(shares.len(), &|index| {
            let ((device, layers), mut size) = (&shares[index], whole);
            size[AXES - 1] = layers.len();
            let job = Job {
                part: items.part(layers.start * layer..layers.end * layer),
                size,
                origin: layers.start,
            };
            // SAFETY: see above. The parts are disjoint.
            unsafe { device.run(&job) }
        })
    }

    /// As [`Device::reduce`], with the same tree, so the result does not depend on the devices or their weights.
    #[track_caller]
    pub fn reduce<T: Clone + Send + Sync, R: Indices>(
        &self,
        range: R,
        identity: T,
        map: impl Fn(R::Index) -> T + Sync,
        combine: impl Fn(T, T) -> T + Sync,
    ) -> Result<T, Error> {
        // Each device reduces whole subtrees, one launch after another. Coarse cuts keep them few.
        const CUTS_PER_DEVICE: usize = 16;
        let indices = countable(range)?;
        let (leaves, first) = (Map(indices, &map), indices.start.as_item());
        let length = leaves.outline().length;
        let unit = (length / (CUTS_PER_DEVICE * self.members.len())).next_power_of_two();
        let shares = self.share(length, unit);
        let values: Vec<OnceLock<Vec<_>>> = shares.iter().map(|_| OnceLock::new()).collect();
        together(shares.len(), &|index| {
            let (device, items) = &shares[index];
            let mut found = Vec::new();
            for tree in subtrees(items.clone(), length) {
                let item = first.wrapping_add(tree.start);
                let own = Window::of(&leaves, tree.clone());
                // SAFETY: the subtrees are disjoint and not empty, and have no buffers.
                found.push((tree.start, unsafe {
                    device.reduce_all(&own, item, &combine)
                }?));
            }
            values[index].get_or_init(|| found);
            Ok(())
        })?;

        // Two neighbours meet at the level of the lowest set bit of the place where the second one starts.
        let mut values: Vec<_> = values
            .into_iter()
            .filter_map(OnceLock::into_inner)
            .flatten()
            .collect();
        while let Some(index) = lowest_joint(values.iter().map(|value| value.0)) {
            let ((_, right), (start, left)) = (values.remove(index), &mut values[index - 1]);
            let (item, pair) = (first.wrapping_add(*start), (left.clone(), right));
            let joined = shares[0]
                .0
                .map(item..=item, |_| combine(pair.0.clone(), pair.1.clone()))?;
            *left = joined.into_iter().next().expect("one item was asked for");
        }
        Ok(values.pop().map_or(identity, |value| value.1))
    }

    /// Cuts `0..length` at multiples of `unit`, by the weights. A device with no items is left out.
    #[track_caller]
    fn share(&self, length: usize, unit: usize) -> Vec<Share<M>> {
        let total: u128 = self.members.iter().map(|member| u128::from(member.1)).sum();
        let (units, mut weight, mut start) = (length.div_ceil(unit) as u128, 0, 0);
        let mut shares = Vec::new();
        for member in &self.members {
            weight += u128::from(member.1);
            let end =
                ((units * weight + total / 2) / total * unit as u128).min(length as u128) as usize;
            if start < end {
                shares.push((
                    member.0.called(Manner::Grouped, Location::caller()),
                    start..end,
                ));
            }
            start = end;
        }
        shares
    }
}

/// Calls `work` for each index below `count` at the same time, and gives the first one's error.
// With `dyn`, the compiler's walk from a loop back to its site does not pass through `std::thread`.
fn together(count: usize, work: &(dyn Fn(usize) -> Result<(), Error> + Sync)) -> Result<(), Error> {
    thread::scope(|scope| {
        let spawn = |index| thread::Builder::new().spawn_scoped(scope, move || work(index));
        let others: Vec<_> = (1..count).map(|index| (index, spawn(index))).collect();
        let first = if count == 0 { Ok(()) } else { work(0) };
        others.into_iter().fold(first, |result, (index, thread)| {
            result.and(match thread {
                Ok(thread) => thread.join().unwrap_or_else(|panic| resume_unwind(panic)),
                Err(_no_thread_to_spare) => work(index),
            })
        })
    })
}

/// Of subtrees with these starts, the index of one that is next to be combined with the one before it.
fn lowest_joint(starts: impl Iterator<Item = usize>) -> Option<usize> {
    let joints = starts.enumerate().skip(1);
    joints
        .min_by_key(|(_, start)| start.trailing_zeros())
        .map(|(index, _)| index)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hosts(weights: &[u32]) -> Group {
        Group::weighted(
            weights
                .iter()
                .map(|&weight| (Device::named("host").unwrap(), weight)),
        )
        .unwrap()
    }

    #[test]
    fn parts_follow_the_weights() {
        let cuts = |weights: &[u32], length| {
            Vec::from_iter(
                hosts(weights)
                    .share(length, 1)
                    .into_iter()
                    .map(|share| share.1),
            )
        };
        assert_eq!(cuts(&[3, 0, 1], 100), [0..75, 75..100]);
        assert_eq!(cuts(&[1; 5], 2), [0..1, 1..2]);
        assert_eq!(
            cuts(&[u32::MAX; 2], usize::MAX),
            [0..1 << 63, 1 << 63..usize::MAX]
        );
        assert_eq!(
            Group::<Exact>::new([]).unwrap_err().kind(),
            ErrorKind::NoDevice
        );
    }

    #[test]
    fn a_reduction_has_the_tree_of_one_device() {
        let combine = |a: u64, b: u64| (a ^ b.rotate_left(17)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let alone = Device::named("host").unwrap();
        for weights in [&[1][..], &[1, 1], &[7, 1, 3], &[1, 100, 2, 9, 9]] {
            for length in (0..70).chain([255, 256, 257, 1000, 4097]) {
                let range = 5..5 + length;
                assert_eq!(
                    hosts(weights)
                        .reduce(range.clone(), 1, |i| i as u64, combine)
                        .unwrap(),
                    alone.reduce(range, 1, |i| i as u64, combine).unwrap(),
                    "{length} items by {weights:?}"
                );
            }
        }
    }
}
