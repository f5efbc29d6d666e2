//! The product on tensor cores.
//!
//! Each warp has up to 4 by 4 *tiles* of 16 by 16 sums. A *step* takes 64 bytes of the shared axis from each row of the
//! left matrix and each column of the right one, and is one thread loop, so it has one barrier. In it the threads multiply
//! one *stage* of a ring in shared memory, and start the copies into the stage that is used two steps later.
//!
//! A step has two halves. The second is loaded into registers and multiplied in the next step, so the cores have work
//! while the first loads after a barrier are on their way.
//!
//! Matrices that cannot be copied in the background have a loop of their own, whose code would cost the other registers.

use std::hint::select_unpredictable;

use outrigger_abi::intrinsic::{self, Fragment};

use super::operand::{Operand, STEP, TILE};
use super::{Block, Factor, Matrix, PADDING, Sum, Sums};

const WARP: usize = 32;
const MOST_WARPS: usize = 8;
const MOST_TILES: usize = 4;
/// One is multiplied, and [`intrinsic::await_copies`] leaves one on its way.
const STAGES: usize = 3;

/// One thread's sums, for each row and column of tiles. In a tile it has four pairs: two in the left half, which lie 8
/// rows apart, and two in the right half.
pub type Own<S> = [[[[S; 2]; 4]; MOST_TILES]; MOST_TILES];

/// Two sums that take one store.
#[repr(C, align(8))]
struct Pair<S>([S; 2]);

/// One word of each bank of shared memory.
#[repr(C, align(128))]
struct Banks([u32; 32]);

/// One thread's share of the factors of half a step.
#[derive(Clone, Copy, Default)]
struct Half {
    left: [Fragment; MOST_TILES],
    right: [Fragment; MOST_TILES],
}

impl<S: Sum, const WIDTH: usize, const HEIGHT: usize> Sums<'_, S, WIDTH, HEIGHT> {
    /// The tiles of one warp, across and down. The nearer they are to a square, the fewer factors it loads.
    const TILES: [usize; 2] = {
        let (mut tiles, mut warps) = ([WIDTH / TILE, HEIGHT / TILE], 1);
        while warps < MOST_WARPS && tiles[0] * tiles[1] > 1 {
            tiles[(tiles[1] > tiles[0]) as usize] /= 2;
            warps *= 2;
        }
        assert!(tiles[0] <= MOST_TILES && tiles[1] <= MOST_TILES);
        tiles
    };
    const WARPS_ACROSS: usize = WIDTH / TILE / Self::TILES[0];
    pub(super) const THREADS: usize = WARP * Self::WARPS_ACROSS * (HEIGHT / TILE / Self::TILES[1]);
    /// The bytes of a stage.
    const STAGE: usize = (HEIGHT + WIDTH) * STEP;

    #[inline]
    pub(super) fn clear_cores<const N: usize>(&mut self, block: &Block<N>) {
        let zeros = [[[[S::default(); 2]; 4]; MOST_TILES]; MOST_TILES];
        // SAFETY: each thread writes its own element.
        unsafe { block.threads([Self::THREADS], |[t]| self.own_tiles(t).write(zeros)) }
    }

    #[inline]
    pub(super) fn add_on_cores<T: Factor<Sum = S>, const N: usize, const L: bool, const R: bool>(
        &mut self,
        block: &Block<N>,
        left: Matrix<T, L>,
        right: Matrix<T, R>,
    ) {
        let ring = block.uninitialised::<Banks, 1>([STAGES * Self::STAGE / size_of::<Banks>()]);
        let halves = block.uninitialised::<[Half; 2], 1>([Self::THREADS]);
        let own_halves = |thread| halves.own([thread]).cast::<Half>();
        let product = Product::<T, WIDTH, HEIGHT, L, R> {
            steps: left.size()[0].div_ceil(STEP / size_of::<T>()),
            left: Operand::new(left.0),
            right: Operand::new(right.0),
            ring: ring.start.cast(),
        };
        if !(product.left.can_fetch() && product.right.can_fetch()) {
            for step in 0..product.steps {
                // SAFETY: the stage is filled before it is read, by whole warps that all load and multiply.
                unsafe {
                    product.left.copy(block, product.stage(0)[0], step);
                    product.right.copy(block, product.stage(0)[1], step);
                    block.threads([Self::THREADS], |[thread]| {
                        let (sums, half) = (self.own_tiles(thread), own_halves(thread));
                        unrolled!(number in 2, {
                            product.load(thread, 0, number, half);
                            Self::multiply::<T>(sums, half);
                        });
                    });
                }
            }
            return;
        }
        // SAFETY: a step reads one stage and fills another, in which each chunk is one thread's. `await_copies` ends the
        // copies into the next step's stage before the barrier between the two. The loops have whole warps, and all
        // threads load and multiply alike.
        unsafe {
            block.threads([Self::THREADS], |[thread]| {
                own_halves(thread).add(1).write(Half::default());
                for step in 0..STAGES - 1 {
                    product.fetch(thread, step, step);
                    intrinsic::await_copies();
                }
            });
            let (mut current, mut free) = (0, STAGES - 1);
            for step in 0..product.steps {
                block.threads([Self::THREADS], |[thread]| {
                    let (sums, halves) = (self.own_tiles(thread), own_halves(thread));
                    product.load(thread, current, 0, halves);
                    product.fetch(thread, step.wrapping_add(STAGES - 1), free);
                    Self::multiply::<T>(sums, halves.add(1));
                    product.load(thread, current, 1, halves.add(1));
                    Self::multiply::<T>(sums, halves);
                    intrinsic::await_copies();
                });
                (free, current) = (current, current.wrapping_add(1));
                current *= usize::from(current < STAGES);
            }
            block.threads([Self::THREADS], |[thread]| {
                Self::multiply::<T>(self.own_tiles(thread), own_halves(thread).add(1))
            });
        }
    }

    /// # Safety
    ///
    /// Both must be the thread's own, and the whole warp must call this.
    #[inline(always)]
    unsafe fn multiply<T: Factor>(sums: *mut Own<S>, half: *const Half) {
        unrolled!(j in Self::TILES[1], {
            unrolled!(i in Self::TILES[0], {
                // SAFETY: the caller vouches for it.
                unsafe {
                    let (left, right) = (&raw const (*half).left[j], &raw const (*half).right[i]);
                    intrinsic::multiply_tile((&raw mut (*sums)[j][i]).cast(), left, right, T::KIND);
                }
            });
        });
    }

    /// A strip is one row of tiles.
    ///
    /// # Safety
    ///
    /// `strip` must have room for a strip, and nothing else may use it.
    #[inline]
    pub(super) unsafe fn copy_from_cores<const N: usize>(
        &self,
        block: &Block<N>,
        number: usize,
        strip: *mut S,
    ) {
        // SAFETY: each sum has a place of its own.
        unsafe {
            block.threads([Self::THREADS], |[t]| {
                let ([x, y], lane, sums) = (Self::first_tile(t), t % WARP, self.own_tiles(t));
                let wanted = number.wrapping_sub(y);
                if wanted >= Self::TILES[1] {
                    return;
                }
                let first = strip.add(lane / 4 * (WIDTH + PADDING) + x * TILE + lane % 4 * 2);
                unrolled!(i in Self::TILES[0], {
                    for pair in 0..4 {
                        // Registers cannot be indexed.
                        let mut two = (*sums)[0][i][pair];
                        unrolled!(j in Self::TILES[1], {
                            let other = (*sums)[j][i][pair];
                            two = [0, 1].map(|side| select_unpredictable(j == wanted, other[side], two[side]));
                        });
                        let row = first.add(pair % 2 * 8 * (WIDTH + PADDING));
                        row.add(i * TILE + pair / 2 * 8).cast::<Pair<S>>().write(Pair(two));
                    }
                });
            });
        }
    }

    #[inline]
    fn own_tiles(&self, thread: usize) -> *mut Own<S> {
        self.cores.own([thread]).cast()
    }

    /// Of a thread's warp.
    #[inline]
    fn first_tile(thread: usize) -> [usize; 2] {
        let warp = thread / WARP;
        [
            warp % Self::WARPS_ACROSS * Self::TILES[0],
            warp / Self::WARPS_ACROSS * Self::TILES[1],
        ]
    }
}

/// What the steps of one product share.
struct Product<'a, T, const WIDTH: usize, const HEIGHT: usize, const L: bool, const R: bool> {
    left: Operand<'a, T, HEIGHT, true, L>,
    right: Operand<'a, T, WIDTH, false, R>,
    ring: *mut u8,
    steps: usize,
}

impl<T: Factor, const WIDTH: usize, const HEIGHT: usize, const L: bool, const R: bool>
    Product<'_, T, WIDTH, HEIGHT, L, R>
{
    /// Where a stage has its left factors, and its right ones.
    #[inline(always)]
    fn stage(&self, number: usize) -> [*mut u8; 2] {
        let offset = number.wrapping_mul(Sums::<T::Sum, WIDTH, HEIGHT>::STAGE);
        let start = self.ring.wrapping_add(offset);
        [start, start.wrapping_add(HEIGHT * STEP)]
    }

    /// # Safety
    ///
    /// As for [`Operand::fetch`].
    #[inline(always)]
    unsafe fn fetch(&self, thread: usize, step: usize, stage: usize) {
        let ([left, right], threads) = (self.stage(stage), Sums::<T::Sum, WIDTH, HEIGHT>::THREADS);
        if step < self.steps {
            // SAFETY: the caller vouches for it.
            unsafe {
                self.left.fetch(left, step, thread, threads);
                self.right.fetch(right, step, thread, threads);
            }
        }
    }

    /// # Safety
    ///
    /// As for [`Operand::load`], and `to` must be the thread's own.
    #[inline(always)]
    unsafe fn load(&self, thread: usize, stage: usize, half: usize, to: *mut Half) {
        let ([left, right], lane) = (self.stage(stage), thread % WARP);
        let [x, y] = Sums::<T::Sum, WIDTH, HEIGHT>::first_tile(thread);
        let [across, down] = Sums::<T::Sum, WIDTH, HEIGHT>::TILES;
        // SAFETY: the caller vouches for it.
        unsafe {
            unrolled!(j in down, {
                self.left.load(&raw mut (*to).left[j], left, [y, j], half, lane);
            });
            unrolled!(i in across, {
                self.right.load(&raw mut (*to).right[i], right, [x, i], half, lane);
            });
        }
    }
}
