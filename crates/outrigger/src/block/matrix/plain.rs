//! The product on any device. Each thread has four rows and four columns of the sums.
//!
//! Its columns lie a quarter of the width apart, so that neighbouring threads read neighbouring items.

use std::array::from_fn;

use super::{Block, Factor, Matrix, PADDING, STRIP, Sum, Sums};

const PART: usize = 4;
/// How far along the shared axis one round goes.
const DEPTH: usize = 16;

/// One thread's sums.
pub type Own<S> = [[S; PART]; PART];

impl<S: Sum, const WIDTH: usize, const HEIGHT: usize> Sums<'_, S, WIDTH, HEIGHT> {
    pub(super) const PARTS: [usize; 2] = [WIDTH / PART, HEIGHT / PART];

    #[inline]
    pub(super) fn clear_plain<const N: usize>(&mut self, block: &Block<N>) {
        let zeros = [[S::default(); PART]; PART];
        // SAFETY: each thread writes its own element.
        unsafe { block.threads(Self::PARTS, |index| self.own_part(index).write(zeros)) }
    }

    #[inline]
    pub(super) fn add_plainly<T: Factor<Sum = S>, const N: usize, const L: bool, const R: bool>(
        &mut self,
        block: &Block<N>,
        left: Matrix<T, L>,
        right: Matrix<T, R>,
    ) {
        for round in 0..left.size()[0].div_ceil(DEPTH) {
            let deep = move |k: usize| round.wrapping_mul(DEPTH).wrapping_add(k);
            let left = block.shared_from([DEPTH, HEIGHT], |[k, y]| left.at([deep(k), y]).widen());
            let right = block.shared_from([WIDTH, DEPTH], |[x, k]| right.at([x, deep(k)]).widen());
            let (left, right) = (left.start, right.start);
            // SAFETY: each thread changes its own sums, which have been cleared, and reads within the two arrays.
            unsafe {
                block.threads(Self::PARTS, |[x, y]| {
                    let own = self.own_part([x, y]);
                    let mut sums = own.read();
                    for k in 0..DEPTH {
                        let column: [S; PART] = from_fn(|j| *left.add((PART * y + j) * DEPTH + k));
                        let row: [S; PART] =
                            from_fn(|i| *right.add(k * WIDTH + Self::column(x, i)));
                        sums = from_fn(|j| from_fn(|i| sums[j][i].plus_product(column[j], row[i])));
                    }
                    own.write(sums);
                });
            }
        }
    }

    /// # Safety
    ///
    /// `strip` must have room for a strip, and nothing else may use it.
    #[inline]
    pub(super) unsafe fn copy_plain<const N: usize>(
        &self,
        block: &Block<N>,
        number: usize,
        strip: *mut S,
    ) {
        // SAFETY: each sum has a place of its own.
        unsafe {
            block.threads(Self::PARTS, |[x, y]| {
                if PART * y / STRIP == number {
                    let sums = self.own_part([x, y]).read();
                    for (j, row) in sums.into_iter().enumerate() {
                        let start = strip.add((PART * y % STRIP + j) * (WIDTH + PADDING));
                        (0..PART).for_each(|i| start.add(Self::column(x, i)).write(row[i]));
                    }
                }
            });
        }
    }

    #[inline]
    fn own_part(&self, index: [usize; 2]) -> *mut Own<S> {
        self.plain.own(index).cast()
    }

    #[inline]
    fn column(x: usize, i: usize) -> usize {
        x + i * (WIDTH / PART)
    }
}
