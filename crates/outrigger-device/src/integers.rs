//! What the host gets from its C library and from `compiler_builtins`.

/// `memcmp`.
///
/// # Safety
///
/// Both pointers must be readable for `length` bytes.
pub unsafe fn compare_bytes(left: *const u8, right: *const u8, length: usize) -> i32 {
    // SAFETY: the caller vouches for the length.
    let difference =
        |index| unsafe { i32::from(*left.add(index)).wrapping_sub(i32::from(*right.add(index))) };
    (0..length)
        .map(difference)
        .find(|&difference| difference != 0)
        .unwrap_or(0)
}

macro_rules! conversions {
    ($float:ident, $bits:ident, $to_unsigned:ident, $to_signed:ident, $from_unsigned:ident, $from_signed:ident) => {
        pub fn $to_unsigned(x: $float) -> u128 {
            const FRACTION: u32 = $float::MANTISSA_DIGITS - 1;
            let exponent =
                ((x.to_bits() >> FRACTION) as u32).wrapping_sub($float::MAX_EXP as u32 - 1);
            let significand = u128::from(x.to_bits() & ((1 << FRACTION) - 1) | 1 << FRACTION);
            match exponent {
                _ if x.is_nan() || x < 1.0 => 0,
                ..FRACTION => significand.wrapping_shr(FRACTION.wrapping_sub(exponent)),
                FRACTION..128 => significand.wrapping_shl(exponent.wrapping_sub(FRACTION)),
                _ => u128::MAX,
            }
        }

        pub fn $to_signed(x: $float) -> i128 {
            let magnitude = $to_unsigned(x.abs());
            if x < 0.0 {
                0i128.saturating_sub_unsigned(magnitude)
            } else {
                0i128.saturating_add_unsigned(magnitude)
            }
        }

        pub fn $from_unsigned(x: u128) -> $float {
            // The top 64 bits round as the whole does, if their last one also stands for all that were dropped.
            let dropped = 64u32.saturating_sub(x.leading_zeros());
            let top = x.wrapping_shr(dropped) as u64 | u64::from(x.trailing_zeros() < dropped);
            let exponent = dropped.wrapping_add($float::MAX_EXP as u32 - 1);
            top as $float
                * $float::from_bits($bits::from(exponent) << ($float::MANTISSA_DIGITS - 1))
        }

        pub fn $from_signed(x: i128) -> $float {
            let magnitude = $from_unsigned(x.unsigned_abs());
            if x < 0 { -magnitude } else { magnitude }
        }
    };
}

conversions!(f32, u32, f32_to_u128, f32_to_i128, u128_to_f32, i128_to_f32);
conversions!(f64, u64, f64_to_u128, f64_to_i128, u128_to_f64, i128_to_f64);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn conversions_match_the_hosts() {
        // Ties, their neighbours and the extremes, at every magnitude.
        let patterns = [
            0,
            1,
            3,
            (1 << 24) + 1,
            (1 << 25) + 3,
            (1 << 53) + 1,
            (1 << 54) + 3,
            u128::MAX,
        ];
        for x in patterns
            .into_iter()
            .flat_map(|bits| (0..128).map(move |shift| bits << shift))
        {
            for x in [x.wrapping_sub(1), x, x.wrapping_add(1)] {
                assert_eq!((u128_to_f32(x), u128_to_f64(x)), (x as f32, x as f64));
                assert_eq!(
                    (i128_to_f32(x as i128), i128_to_f64(x as i128)),
                    (x as i128 as f32, x as i128 as f64)
                );
                for real in [
                    x as f64,
                    x as f64 / -3.0,
                    x as f64 * 1.5,
                    f64::NAN,
                    f64::NEG_INFINITY,
                ] {
                    assert_eq!(
                        (f64_to_u128(real), f64_to_i128(real)),
                        (real as u128, real as i128)
                    );
                    assert_eq!(
                        (f32_to_u128(real as f32), f32_to_i128(real as f32)),
                        (real as f32 as u128, real as f32 as i128)
                    );
                }
            }
        }
    }
}
