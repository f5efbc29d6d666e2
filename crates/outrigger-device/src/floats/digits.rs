//! The decimal digits of a float, by long division of exact numbers.

use std::cmp::Ordering;
use std::mem::MaybeUninit;

/// No `f64` has more digits that are not 0.
const MOST_DIGITS: usize = 768;
/// Enough for ten times 2^1076.
const MOST_LIMBS: usize = 35;

/// `mantissa * 2^exponent`, above 0.
#[derive(Clone, Copy)]
pub struct Binary {
    pub mantissa: u64,
    pub exponent: i32,
    /// Whether the float below is half as far away as the one above.
    pub is_lopsided: bool,
}

/// Where the digits end.
#[derive(Clone, Copy)]
pub enum Limit {
    /// As soon as they tell the float from its neighbours.
    Shortest,
    /// After so many.
    Digits(i32),
    /// So many places after the point.
    Places(i32),
}

/// `0.ddd * 10^point`.
pub struct Digits {
    all: [MaybeUninit<u8>; MOST_DIGITS],
    pub count: i32,
    pub point: i32,
}

impl Digits {
    pub fn zero() -> Self {
        Digits {
            all: [MaybeUninit::uninit(); MOST_DIGITS],
            count: 0,
            point: 1,
        }
    }

    /// 0 beyond either end.
    pub fn at(&self, index: i32) -> u8 {
        match self.all.get(index as usize) {
            // SAFETY: the digits below the count have been written.
            Some(digit) if index < self.count => unsafe { digit.assume_init() },
            _ => 0,
        }
    }

    /// Makes [`zero`](Self::zero) into a float's digits.
    pub fn fill(&mut self, float: Binary, limit: Limit) {
        let is_shortest = matches!(limit, Limit::Shortest);
        let mut fraction = Fraction::new(float, is_shortest);
        // The logarithm of the leading bit puts the point at its place, or one to the left.
        let leading = float.exponent + 63 - float.mantissa.leading_zeros() as i32;
        self.point = ((leading * 78_913) >> 18) + 1;
        fraction.scale(2, float.exponent - 2);
        fraction.scale(10, -self.point);

        // A tie between two floats is read as the even one, so that one owns the ends of its interval.
        let owns_ends = !is_shortest || float.mantissa.is_multiple_of(2);
        let reaches = |order: Ordering| order.is_gt() || (order.is_eq() && owns_ends);
        let gaps_above = 1 + i32::from(float.is_lopsided);
        match reaches(fraction.sign_of([1, gaps_above, -1])) {
            true => self.point += 1,
            false => fraction.advance(0, [10, 1]),
        }
        let wanted = match limit {
            Limit::Shortest => i32::MAX,
            Limit::Digits(count) => count,
            Limit::Places(places) => self.point + places,
        };
        let mut rounds_up = wanted == 0 && fraction.sign_of([1, 0, -5]).is_gt();
        while self.count < wanted {
            let (mut digit, mut bit) = (0, 8);
            while bit != 0 {
                digit += bit * i32::from(fraction.sign_of([1, 0, -(digit + bit)]).is_ge());
                bit /= 2;
            }
            self.push(digit as u8);
            let will_do = reaches(fraction.sign_of([-1, 1, digit]));
            let next_will_do = reaches(fraction.sign_of([1, gaps_above, -(digit + 1)]));
            if will_do || next_will_do || self.count == wanted {
                let beyond_half = fraction.sign_of([2, 0, -(2 * digit + 1)]);
                rounds_up = match is_shortest {
                    true => next_will_do && (!will_do || beyond_half.is_ge()),
                    false => beyond_half.is_gt() || (beyond_half.is_eq() && digit % 2 == 1),
                };
                break;
            }
            fraction.advance(digit, [10, 1]);
        }
        if rounds_up {
            self.round_up();
        }
    }

    fn push(&mut self, digit: u8) {
        if let Some(place) = self.all.get_mut(self.count as usize) {
            place.write(digit);
            self.count += 1;
        }
    }

    fn round_up(&mut self) {
        while self.at(self.count - 1) == 9 {
            self.count -= 1;
        }
        let last = self.at(self.count - 1);
        match self.count {
            0 => self.point += 1,
            _ => self.count -= 1,
        }
        self.push(last + 1);
    }
}

/// Three long numbers: what is left of the float, the *gap* from it to half way to the float below, and the denominator of both.
struct Fraction {
    limbs: [[u32; 3]; MOST_LIMBS],
    length: usize,
}

impl Fraction {
    /// In quarters of the float's last bit. An exact result has no gap.
    fn new(float: Binary, has_gap: bool) -> Self {
        let (quarters, mut limbs) = (float.mantissa << 2, [[0; 3]; MOST_LIMBS]);
        let gap = u32::from(has_gap) << u32::from(!float.is_lopsided);
        limbs[0] = [quarters as u32, gap, 1];
        limbs[1][0] = (quarters >> 32) as u32;
        Fraction { limbs, length: 2 }
    }

    /// Multiplies it by a power.
    #[inline(never)]
    fn scale(&mut self, base: u32, power: i32) {
        let mut left = power.unsigned_abs();
        while left != 0 {
            let mut factor = 1u32;
            while left != 0 && factor < 1 << 26 {
                (factor, left) = (factor.wrapping_mul(base), left - 1);
            }
            self.advance(0, if power > 0 { [factor, 1] } else { [1, factor] });
        }
    }

    /// Takes a whole number from it, and then multiplies it by a quotient.
    #[inline(never)]
    fn advance(&mut self, whole: i32, factors: [u32; 2]) {
        let ([above, below], mut carries) = (factors.map(i64::from), [0i64; 3]);
        let split = |carry: &mut i64, term: i64, factor| {
            let sum = carry.wrapping_add(term.wrapping_mul(factor));
            *carry = sum >> 32;
            sum as u32
        };
        for limb in self.limbs.iter_mut().take(self.length) {
            let [rest, gap, denominator] = limb.map(i64::from);
            *limb = [
                split(
                    &mut carries[0],
                    rest - i64::from(whole) * denominator,
                    above,
                ),
                split(&mut carries[1], gap, above),
                split(&mut carries[2], denominator, below),
            ];
        }
        if let Some(top) = self.limbs.get_mut(self.length) {
            *top = carries.map(|carry| carry as u32);
            self.length += usize::from(top[0] | top[1] | top[2] != 0);
        }
    }

    /// Compares a sum of small multiples of the three with 0.
    #[inline(never)]
    fn sign_of(&self, [a, b, c]: [i32; 3]) -> Ordering {
        let (mut carry, mut bits) = (0i64, 0);
        for limb in self.limbs.iter().take(self.length) {
            for (&word, factor) in limb.iter().zip([a, b, c]) {
                carry = carry.wrapping_add(i64::from(word) * i64::from(factor));
            }
            (bits, carry) = (bits | carry as u32, carry >> 32);
        }
        carry.cmp(&0).then(bits.cmp(&0))
    }
}
