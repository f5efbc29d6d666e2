//! What items can be sorted by.

use std::cmp::{Ordering, Reverse};
use std::marker::PhantomData;
use std::mem::transmute_copy;

use crate::numbers::{is_signed, is_unsigned};

/// A key for [`Device::sort_by_key`](crate::Device::sort_by_key): an integer, `bool`, `char`, a float in the order of
/// `total_cmp`, or a string. So are `Reverse`, `Option`, references, tuples, arrays, slices and `Vec`s of keys.
pub trait SortKey: Key {}

impl<K: Key + ?Sized> SortKey for K {}

pub trait Key: Send + Sync {
    /// How many bits tell its order. More than 64 mean that it must be compared.
    const BITS: u32;

    /// Those bits, if they fit.
    fn bits(&self) -> u64;

    fn order(&self, other: &Self) -> Ordering;
}

macro_rules! numbers {
    ($($($key:ty),* => |$value:ident| $bits:expr;)*) => {$($(
        impl Key for $key {
            const BITS: u32 = 8 * size_of::<$key>() as u32;

            #[inline]
            #[allow(clippy::unnecessary_cast)]
            fn bits(&self) -> u64 {
                let $value = *self;
                $bits as u64
            }

            #[inline]
            fn order(&self, other: &Self) -> Ordering {
                let ordered = |$value: $key| $bits;
                ordered(*self).cmp(&ordered(*other))
            }
        }
    )*)*};
}

numbers! {
    bool, char, u8, u16, u32, u64, u128, usize => |key| key;
    i8, i16, i32, i64, i128, isize => |key| key.abs_diff(Self::MIN);
    f32 => |key| key.to_bits() ^ if key.is_sign_negative() { !0 } else { 1 << 31 };
    f64 => |key| key.to_bits() ^ if key.is_sign_negative() { !0 } else { 1 << 63 };
}

/// A key's bits, and then another's.
#[inline]
fn append<K: Key>(bits: u64, next: &K) -> u64 {
    bits.unbounded_shl(K::BITS) | next.bits()
}

macro_rules! compounds {
    ($([$($generics:tt)*] $key:ty: $count:expr, |$one:ident| $bits:expr, |$other:ident| $order:expr;)*) => {$(
        impl<$($generics)*> Key for $key {
            const BITS: u32 = $count;

            #[inline]
            #[allow(unused_variables)]
            fn bits(&self) -> u64 {
                let $one = self;
                $bits
            }

            #[inline]
            fn order(&self, $other: &Self) -> Ordering {
                let $one = self;
                $order
            }
        }
    )*};
}

compounds! {
    [K: Key + ?Sized] &K: K::BITS, |key| K::bits(key), |other| K::order(key, other);
    [K: Key] Reverse<K>: K::BITS,
        |key| key.0.bits() ^ !u64::MAX.unbounded_shl(K::BITS), |other| other.0.order(&key.0);
    [K: Key] Option<K>: K::BITS.saturating_add(1),
        |key| key.as_ref().map_or(0, |key| append(1, key)),
        |other| match (key, other) {
            (Some(key), Some(other)) => key.order(other),
            _ => key.is_some().cmp(&other.is_some()),
        };
    [K: Key, const N: usize] [K; N]: K::BITS.saturating_mul(if N > 64 { 65 } else { N as u32 }),
        |key| key.iter().fold(0, append), |other| key[..].order(other);
    [K: Key] [K]: u32::MAX, |key| 0, |other| {
        let mut pairs = key.iter().zip(other).map(|(key, other)| key.order(other));
        pairs.find(|order| order.is_ne()).unwrap_or(key.len().cmp(&other.len()))
    };
    [K: Key] Vec<K>: u32::MAX, |key| 0, |other| key[..].order(other);
    [] str: u32::MAX, |key| 0, |other| key.cmp(other);
    [] String: u32::MAX, |key| 0, |other| key.cmp(other);
}

macro_rules! tuple {
    ($($key:ident $index:tt),*) => {
        compounds! {
            [$($key: Key),*] ($($key,)*): 0u32$(.saturating_add($key::BITS))*,
                |key| {
                    let bits = 0;
                    $(let bits = append(bits, &key.$index);)*
                    bits
                },
                |other| Ordering::Equal$(.then_with(|| key.$index.order(&other.$index)))*;
        }
    };
}

for_tuples!(tuple);

/// Shows that a type of which only `Ord` is known is an integer of up to 64 bits.
pub struct IntegerKey<K> {
    sign: u64,
    key: PhantomData<fn(K)>,
}

impl<K> IntegerKey<K> {
    /// Other types need no code.
    pub const IS_POSSIBLE: bool =
        matches!(size_of::<K>(), 1 | 2 | 4 | 8) && align_of::<K>() == size_of::<K>();

    pub fn new() -> Option<Self> {
        (Self::IS_POSSIBLE && (is_unsigned::<K>() || is_signed::<K>())).then(|| IntegerKey {
            sign: u64::from(is_signed::<K>()) << (8 * size_of::<K>() - 1),
            key: PhantomData,
        })
    }

    /// Unsigned, and in the key's order.
    #[inline]
    pub fn bits(&self, key: &K) -> u64 {
        // SAFETY: it is an integer of that size.
        let bits = unsafe {
            match size_of::<K>() {
                1 => transmute_copy::<K, u8>(key).into(),
                2 => transmute_copy::<K, u16>(key).into(),
                4 => transmute_copy::<K, u32>(key).into(),
                _ => transmute_copy::<K, u64>(key),
            }
        };
        bits ^ self.sign
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bits_and_comparisons_give_the_order_of_ord() {
        fn check<K: Key + Ord + std::fmt::Debug>(key: impl Fn(i8, u8) -> K) {
            let numbers = [i8::MIN, -1, 0, 1, i8::MAX];
            let keys = numbers.map(|a| numbers.map(|b| key(a, b as u8)));
            for one in keys.as_flattened() {
                for other in keys.as_flattened() {
                    assert_eq!(one.order(other), one.cmp(other), "{one:?} {other:?}");
                    assert!(K::BITS > 64 || one.bits().cmp(&other.bits()) == one.cmp(other));
                    assert_eq!(one.bits().unbounded_shr(K::BITS), 0);
                }
            }
        }
        check(|a, b| (a, b));
        check(|a, b| (Reverse(i32::from(a) << 24), Reverse(u32::from(b))));
        check(|a, _| Reverse(i64::from(a) << 56));
        check(|a, b| ((a != 0).then_some(a), [b, !b]));
        check(|a, b| (i128::from(a) << 120, b.to_string()));
        check(|a, b| vec![a; usize::from(b % 3)]);
    }
}
