//! Spreads a tile over the host's threads, for the `host` and `cpu` devices.

use std::ops::ControlFlow;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock, PoisonError, RwLock};
use std::time::{Duration, Instant};

use outrigger_abi::kernel::Tile;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::process::Process;
use crate::{Error, ErrorKind, lock, stack};

/// Enough pieces that uneven items even out, and few enough that taking one costs nothing.
const PIECES_PER_THREAD: u64 = 64;
/// Pieces of a long row are multiples of this many items, so that vector loops have no remainder.
const VECTOR_ITEMS: u64 = 64;
/// About how long other threads take to wake.
const WAKING_TIME: Duration = Duration::from_micros(20);
/// A loop of more items takes longer than that, whatever they do.
const SURELY_WORTH_WAKING: u64 = 1 << 17;

/// The shape of the pieces that some work is fastest on.
#[derive(Clone, Copy)]
pub struct Grain {
    /// What their sides along `x` and `y` should be multiples of.
    pub size: [u64; 2],
    /// Whether they should be tall rather than wide, and follow each other down the columns.
    pub downwards: bool,
}

impl Grain {
    pub const ITEM: Grain = Grain {
        size: [1, 1],
        downwards: false,
    };
}

/// Runs `work` on disjoint pieces that cover a tile, until one of them breaks. It must not unwind.
pub fn spread(tile: Tile, grain: Grain, work: &(dyn Fn(&Tile) -> ControlFlow<()> + Sync)) {
    spread_with_stack(tile, grain, 0, work).expect("any thread has room");
}

/// As [`spread`], for work that needs so many bytes of stack.
pub fn spread_with_stack(
    tile: Tile,
    grain: Grain,
    bytes: usize,
    work: &(dyn Fn(&Tile) -> ControlFlow<()> + Sync),
) -> Result<(), Error> {
    let threads = rayon::current_num_threads() as u64;
    let has_room = stack::has_room(bytes);
    if has_room && ((threads == 1 && !grain.downwards) || tile.count() == 1) {
        let _only_piece = work(&tile);
        return Ok(());
    }
    let (pieces, next) = (Pieces::new(tile, grain, threads), AtomicU64::new(0));
    let run_one = || {
        let index = next.fetch_add(1, Relaxed);
        let more = index < pieces.count && work(&pieces.get(index)).is_continue();
        if !more {
            next.store(pieces.count, Relaxed);
        }
        more
    };

    // A short loop is over before another thread could wake. With few pieces, trying one alone risks too much.
    if has_room && tile.count() < SURELY_WORTH_WAKING && pieces.count >= 4 * threads {
        let start = Instant::now();
        for done in 1..=pieces.count as u32 {
            if !run_one() {
                return Ok(());
            }
            if done.is_power_of_two()
                && start.elapsed() * (pieces.count as u32 - done) > WAKING_TIME * done
            {
                break;
            }
        }
    }
    let left = pieces.count.saturating_sub(next.load(Relaxed));
    let failure = OnceLock::new();
    with_helpers(threads.min(left).saturating_sub(1), &|| {
        if let Err(error) = stack::with_room(bytes, || while run_one() {}) {
            failure.get_or_init(|| error);
        }
    });
    // Any one thread runs all that the others leave.
    let failure = failure.get().filter(|_| next.load(Relaxed) < pieces.count);
    failure.map_or(Ok(()), |error| {
        let message = format!(
            "cannot start a thread with the {bytes} bytes of stack that a loop needs: {error}; give its items smaller local arrays"
        );
        Err(Error::new(ErrorKind::OutOfMemory, message))
    })
}

/// Whether so many items keep all threads busy by themselves.
pub fn is_wide(items: u64) -> bool {
    items >= 4 * rayon::current_num_threads() as u64
}

/// Runs work on one of rayon's threads, unless this is the child of a fork, which has none of them.
pub fn in_pool<R: Send>(work: impl FnOnce() -> R + Send) -> R {
    match Process::current() == Process::FIRST {
        true => rayon::scope(|_| work()),
        false => work(),
    }
}

/// Runs a task on this thread, and on up to so many of rayon's that are free before it ends here.
///
/// Unlike a scope, it does not wait for a helper that has not started. So a loop is never held up by what else the pool
/// has to do, and the calling thread runs no other work in the meantime.
fn with_helpers(helpers: u64, task: &(dyn Fn() + Sync)) {
    type Task = &'static (dyn Fn() + Sync);
    struct Offer(Arc<RwLock<Option<Task>>>);
    impl Drop for Offer {
        fn drop(&mut self) {
            *self.0.write().unwrap_or_else(PoisonError::into_inner) = None;
        }
    }

    // SAFETY: helpers use the task only under the read lock. The offer is dropped before this function returns or
    // unwinds, which waits for those readers and takes the task away from any later ones.
    let unbounded = unsafe { std::mem::transmute::<&(dyn Fn() + Sync), Task>(task) };
    let offer = Offer(Arc::new(RwLock::new(Some(unbounded))));
    for _ in 0..helpers {
        let offer = Arc::clone(&offer.0);
        spawn(move || {
            if let Ok(Some(task)) = offer.try_read().as_deref() {
                task();
            }
        });
    }
    task();
}

/// The child of a fork has none of the threads of rayon's global pool, and may find their locks held for ever. So it gets
/// a pool of its own. If it cannot, the work is dropped.
fn spawn(work: impl FnOnce() + Send + 'static) {
    static POOL: Mutex<Option<(Process, Option<&ThreadPool>)>> = Mutex::new(None);
    let process = Process::current();
    if process == Process::FIRST {
        return rayon::spawn(work);
    }
    let start = || {
        let pool = ThreadPoolBuilder::new().num_threads(rayon::current_num_threads());
        (
            process,
            pool.build().ok().map(|pool| &*Box::leak(Box::new(pool))),
        )
    };
    let mut known = lock(&POOL);
    known.take_if(|known| known.0 != process);
    if let (_, Some(pool)) = known.get_or_insert_with(start) {
        pool.spawn(work);
    }
}

/// A tile cut into equal boxes.
struct Pieces {
    tile: Tile,
    size: [u64; 3],
    /// The axes, from the one along which pieces follow each other.
    order: [usize; 3],
    per_axis: [u64; 3],
    count: u64,
}

impl Pieces {
    fn new(tile: Tile, grain: Grain, threads: u64) -> Self {
        let (lengths, share) = (tile.size(), tile.count().div_ceil(threads));
        let mut unit = [grain.size[0], grain.size[1], 1];
        if share >= 4 * VECTOR_ITEMS && !grain.downwards {
            unit[0] = unit[0].max(VECTOR_ITEMS);
        }
        // Every thread gets a piece, even if that leaves lanes idle.
        for axis in [1, 0] {
            while unit[axis] > 1
                && unit[0].min(lengths[0]) * unit[1].min(lengths[1])
                    > share.saturating_add(share / 2)
            {
                unit[axis] /= 2;
            }
        }
        let order = if grain.downwards {
            [1, 0, 2]
        } else {
            [0, 1, 2]
        };
        let mut size = [0, 1, 2].map(|axis| unit[axis].min(lengths[axis]));
        let mut units = share
            .div_ceil(PIECES_PER_THREAD)
            .div_ceil(size[0] * size[1]);
        for axis in order {
            let available = lengths[axis].div_ceil(size[axis]);
            size[axis] = size[axis].saturating_mul(units.clamp(1, available));
            units /= available;
        }
        let per_axis = [0, 1, 2].map(|axis| lengths[axis].div_ceil(size[axis]));
        Pieces {
            tile,
            size,
            order,
            per_axis,
            count: per_axis.iter().product(),
        }
    }

    fn get(&self, mut index: u64) -> Tile {
        let mut piece = self.tile;
        for axis in self.order {
            piece.start[axis] += index % self.per_axis[axis] * self.size[axis];
            piece.end[axis] =
                piece.end[axis].min(piece.start[axis].saturating_add(self.size[axis]));
            index /= self.per_axis[axis];
        }
        piece
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const WIDE: Grain = Grain {
        size: [64, 4],
        downwards: false,
    };

    #[test]
    fn pieces_cover_a_tile_once() {
        for size in [
            [1, 1, 1],
            [1000, 1, 1],
            [7, 300, 1],
            [5000, 3, 1],
            [9, 8, 70],
            [1, 1, 513],
        ] {
            let tile = Tile {
                start: [3, 2, 1],
                end: [3 + size[0], 2 + size[1], 1 + size[2]],
            };
            for grain in [
                Grain::ITEM,
                WIDE,
                Grain {
                    downwards: true,
                    ..WIDE
                },
            ] {
                let pieces = Pieces::new(tile, grain, 3);
                let mut seen = std::collections::HashSet::new();
                for Tile { start, end } in (0..pieces.count).map(|index| pieces.get(index)) {
                    assert!(
                        (0..3)
                            .all(|axis| tile.start[axis] <= start[axis]
                                && end[axis] <= tile.end[axis])
                    );
                    for z in start[2]..end[2] {
                        for y in start[1]..end[1] {
                            assert!((start[0]..end[0]).all(|x| seen.insert([x, y, z])));
                        }
                    }
                }
                assert_eq!(seen.len() as u64, tile.count());
            }
        }
    }

    #[test]
    fn pieces_are_whole_gangs() {
        let tile = Tile::of_size([1000, 1000, 1]);
        assert_eq!(Pieces::new(tile, WIDE, 2).get(0).size(), [1000, 4, 1]);
        let tall = Pieces::new(
            tile,
            Grain {
                downwards: true,
                ..WIDE
            },
            2,
        );
        assert_eq!(
            (tall.get(0).size(), tall.get(1).start),
            ([64, 124, 1], [0, 124, 0])
        );
    }

    #[test]
    fn few_items_still_reach_every_thread() {
        for items in [4, 40, 100, 300] {
            assert!(
                Pieces::new(Tile::of_size([items, 1, 1]), WIDE, 4).count >= 3,
                "{items}"
            );
        }
    }

    fn count_items(items: u64) -> u64 {
        let total = AtomicU64::new(0);
        spread(Tile::of_size([items, 1, 1]), Grain::ITEM, &|piece| {
            total.fetch_add(piece.count(), Relaxed);
            ControlFlow::Continue(())
        });
        total.into_inner()
    }

    #[test]
    fn a_loop_does_not_wait_for_a_busy_pool() {
        // The pool's other thread stays at the barrier until the loop is over, and both then leave together.
        let (pool, barrier) = (
            rayon::ThreadPoolBuilder::new()
                .num_threads(2)
                .build()
                .unwrap(),
            std::sync::Barrier::new(2),
        );
        let counts = pool.broadcast(|thread| {
            let count = (thread.index() == 0).then(|| count_items(1 << 20));
            barrier.wait();
            count
        });
        assert_eq!(counts, [Some(1 << 20), None]);
    }

    #[test]
    fn loops_run_inside_rayon_and_from_many_threads_at_once() {
        use rayon::prelude::*;
        std::thread::scope(|scope| {
            for _ in 0..8 {
                scope.spawn(|| {
                    (1..50u64)
                        .into_par_iter()
                        .for_each(|step| assert_eq!(count_items(step << 14), step << 14))
                });
            }
        });
    }

    #[test]
    fn the_largest_range_ends_where_it_should() {
        let pieces = Pieces::new(Tile::of_size([u64::MAX, 1, 1]), WIDE, 2);
        assert_eq!(pieces.get(pieces.count - 1).end[0], u64::MAX);
    }
}
