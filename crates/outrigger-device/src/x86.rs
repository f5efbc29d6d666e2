//! The SSE and SSE2 instructions that LLVM has no portable form for, as Intel's manual defines them.

#![expect(
    improper_ctypes_definitions,
    reason = "only System V's ABI passes vectors by value, as the intrinsics do"
)]

use std::arch::x86_64::__m128i as Vector;
use std::array::from_fn;
use std::mem::transmute;

/// Defines functions on vectors in terms of arrays of lanes.
macro_rules! lanewise {
    ($($name:ident($($vector:ident: $lanes:ty),* $(; $scalar:ident)?) -> $result:ty = $body:expr;)*) => {$(
        pub extern "sysv64" fn $name($($vector: Vector,)* $($scalar: u8)?) -> Vector {
            // SAFETY: any 128 bits are an array of numbers.
            $(let $vector = unsafe { transmute::<Vector, $lanes>($vector) };)*
            let result: $result = $body;
            // SAFETY: and the other way round.
            unsafe { transmute::<$result, Vector>(result) }
        }
    )*};
}

lanewise! {
    max_ps(a: [f32; 4], b: [f32; 4]) -> [f32; 4] = from_fn(|i| max(a[i], b[i]));
    min_ps(a: [f32; 4], b: [f32; 4]) -> [f32; 4] = from_fn(|i| min(a[i], b[i]));
    max_ss(a: [f32; 4], b: [f32; 4]) -> [f32; 4] = [max(a[0], b[0]), a[1], a[2], a[3]];
    min_ss(a: [f32; 4], b: [f32; 4]) -> [f32; 4] = [min(a[0], b[0]), a[1], a[2], a[3]];
    max_pd(a: [f64; 2], b: [f64; 2]) -> [f64; 2] = from_fn(|i| max(a[i], b[i]));
    min_pd(a: [f64; 2], b: [f64; 2]) -> [f64; 2] = from_fn(|i| min(a[i], b[i]));
    max_sd(a: [f64; 2], b: [f64; 2]) -> [f64; 2] = [max(a[0], b[0]), a[1]];
    min_sd(a: [f64; 2], b: [f64; 2]) -> [f64; 2] = [min(a[0], b[0]), a[1]];
    cmp_ps(a: [f32; 4], b: [f32; 4]; test) -> [i32; 4] = from_fn(|i| compare(a[i], b[i], test).into());
    cmp_pd(a: [f64; 2], b: [f64; 2]; test) -> [i64; 2] = from_fn(|i| compare(a[i], b[i], test).into());
    cmp_ss(a: [i32; 4], b: [f32; 4]; test) -> [i32; 4] = [compare(f32::from_bits(a[0] as u32), b[0], test).into(), a[1], a[2], a[3]];
    cmp_sd(a: [i64; 2], b: [f64; 2]; test) -> [i64; 2] = [compare(f64::from_bits(a[0] as u64), b[0], test).into(), a[1]];
    // The manual only bounds the error of these two.
    rcp_ps(a: [f32; 4]) -> [f32; 4] = a.map(f32::recip);
    rsqrt_ps(a: [f32; 4]) -> [f32; 4] = a.map(|x| x.sqrt().recip());
    cvttps2dq(a: [f32; 4]) -> [i32; 4] = a.map(truncate);
    cvtps2dq(a: [f32; 4]) -> [i32; 4] = a.map(|x| truncate(x.round_ties_even()));
    packsswb(a: [i16; 8], b: [i16; 8]) -> [i8; 16] = from_fn(|i| [a, b][i / 8][i % 8].clamp(-128, 127) as i8);
    packuswb(a: [i16; 8], b: [i16; 8]) -> [u8; 16] = from_fn(|i| [a, b][i / 8][i % 8].clamp(0, 255) as u8);
    packssdw(a: [i32; 4], b: [i32; 4]) -> [i16; 8] = from_fn(|i| [a, b][i / 4][i % 4].clamp(-32_768, 32_767) as i16);
    pmadd_wd(a: [[i16; 2]; 4], b: [[i16; 2]; 4]) -> [i32; 4] =
        from_fn(|i| (i32::from(a[i][0]) * i32::from(b[i][0])).wrapping_add(i32::from(a[i][1]) * i32::from(b[i][1])));
    psad_bw(a: [[u8; 8]; 2], b: [[u8; 8]; 2]) -> [u64; 2] = from_fn(|i| (0..8).map(|j| u64::from(a[i][j].abs_diff(b[i][j]))).sum());
    pavg_b(a: [u8; 16], b: [u8; 16]) -> [u8; 16] = from_fn(|i| (u16::from(a[i]) + u16::from(b[i])).div_ceil(2) as u8);
    pavg_w(a: [u16; 8], b: [u16; 8]) -> [u16; 8] = from_fn(|i| (u32::from(a[i]) + u32::from(b[i])).div_ceil(2) as u16);
    pmulh_w(a: [i16; 8], b: [i16; 8]) -> [i16; 8] = from_fn(|i| ((i32::from(a[i]) * i32::from(b[i])) >> 16) as i16);
    pmulhu_w(a: [u16; 8], b: [u16; 8]) -> [u16; 8] = from_fn(|i| ((u32::from(a[i]) * u32::from(b[i])) >> 16) as u16);
    psll_w(a: [u16; 8], by: [u64; 2]) -> [u16; 8] = a.map(|x| x.unbounded_shl(count(by)));
    psll_d(a: [u32; 4], by: [u64; 2]) -> [u32; 4] = a.map(|x| x.unbounded_shl(count(by)));
    psll_q(a: [u64; 2], by: [u64; 2]) -> [u64; 2] = a.map(|x| x.unbounded_shl(count(by)));
    psrl_w(a: [u16; 8], by: [u64; 2]) -> [u16; 8] = a.map(|x| x.unbounded_shr(count(by)));
    psrl_d(a: [u32; 4], by: [u64; 2]) -> [u32; 4] = a.map(|x| x.unbounded_shr(count(by)));
    psrl_q(a: [u64; 2], by: [u64; 2]) -> [u64; 2] = a.map(|x| x.unbounded_shr(count(by)));
    psra_w(a: [i16; 8], by: [u64; 2]) -> [i16; 8] = a.map(|x| x.unbounded_shr(count(by)));
    psra_d(a: [i32; 4], by: [u64; 2]) -> [i32; 4] = a.map(|x| x.unbounded_shr(count(by)));
}

pub extern "sysv64" fn cvttss2si(a: Vector) -> i32 {
    first_lane(cvttps2dq(a))
}

pub extern "sysv64" fn cvtss2si(a: Vector) -> i32 {
    first_lane(cvtps2dq(a))
}

pub fn pause() {}

fn first_lane(a: Vector) -> i32 {
    // SAFETY: any 128 bits are an array of numbers.
    unsafe { transmute::<Vector, [i32; 4]>(a)[0] }
}

/// The second operand wins a tie, and if either is a NaN.
fn max<T: PartialOrd>(a: T, b: T) -> T {
    if a > b { a } else { b }
}

fn min<T: PartialOrd>(a: T, b: T) -> T {
    if a < b { a } else { b }
}

/// All ones or all zeros. Bit 2 of the test inverts it, and bit 3 changes what it makes of a NaN.
fn compare<T: PartialOrd>(a: T, b: T, test: u8) -> i8 {
    let unordered = a.partial_cmp(&b).is_none();
    let holds = [a == b, a < b, a <= b, unordered][usize::from(test % 4)];
    -i8::from(holds ^ (test & 4 != 0) ^ (test & 8 != 0 && unordered))
}

/// What does not fit becomes the "integer indefinite".
fn truncate(x: f32) -> i32 {
    if x.abs() < 2_147_483_648.0 {
        x as i32
    } else {
        i32::MIN
    }
}

fn count(by: [u64; 2]) -> u32 {
    by[0].min(64) as u32
}

#[cfg(test)]
mod tests {
    use std::arch::x86_64::*;

    use super::*;

    #[test]
    fn they_match_the_instructions() {
        let words = [
            0,
            1 << 31,
            5,
            0x3fc0_0000,
            0x4020_0000,
            0xcf00_0001,
            0x7fc0_0000,
            0x7ff8_0000,
            0x8000_8000,
            u32::MAX,
        ];
        let vectors = (0..40).map(|seed: usize| {
            from_fn::<u32, 4, _>(|lane| words[(seed + seed / 10 * lane) % words.len()])
        });
        let vectors: Vec<_> = vectors.chain([[7, 0, 9, 9]]).collect();
        macro_rules! same {
            ($($ours:ident($($vector:ident),* $(; $scalar:literal)?) == $theirs:ident,)*) => {$(
                #[allow(clippy::missing_transmute_annotations)]
                // SAFETY: SSE2 is part of x86-64, and all the types are 128 plain bits.
                let results: [u128; 2] = unsafe {
                    [transmute($ours($(transmute($vector),)* $($scalar)?)), transmute($theirs($(transmute($vector)),*))]
                };
                assert_eq!(results[0], results[1], "{} of {:x?}", stringify!($ours), [$($vector),*]);
            )*};
        }
        for (&a, &b) in vectors
            .iter()
            .flat_map(|a| vectors.iter().map(move |b| (a, b)))
        {
            same! {
                max_ps(a, b) == _mm_max_ps, min_ps(a, b) == _mm_min_ps, max_ss(a, b) == _mm_max_ss,
                min_ss(a, b) == _mm_min_ss, max_pd(a, b) == _mm_max_pd, min_pd(a, b) == _mm_min_pd,
                max_sd(a, b) == _mm_max_sd, min_sd(a, b) == _mm_min_sd, cmp_ps(a, b; 0) == _mm_cmpeq_ps,
                cmp_ps(a, b; 5) == _mm_cmpnlt_ps, cmp_ps(a, b; 7) == _mm_cmpord_ps, cmp_pd(a, b; 2) == _mm_cmple_pd,
                cmp_ss(a, b; 4) == _mm_cmpneq_ss, cmp_sd(a, b; 3) == _mm_cmpunord_sd, cvttps2dq(a) == _mm_cvttps_epi32,
                cvtps2dq(a) == _mm_cvtps_epi32, packsswb(a, b) == _mm_packs_epi16, packuswb(a, b) == _mm_packus_epi16,
                packssdw(a, b) == _mm_packs_epi32, pmadd_wd(a, b) == _mm_madd_epi16, psad_bw(a, b) == _mm_sad_epu8,
                pavg_b(a, b) == _mm_avg_epu8, pavg_w(a, b) == _mm_avg_epu16, pmulh_w(a, b) == _mm_mulhi_epi16,
                pmulhu_w(a, b) == _mm_mulhi_epu16, psll_w(a, b) == _mm_sll_epi16, psll_d(a, b) == _mm_sll_epi32,
                psll_q(a, b) == _mm_sll_epi64, psrl_w(a, b) == _mm_srl_epi16, psrl_d(a, b) == _mm_srl_epi32,
                psrl_q(a, b) == _mm_srl_epi64, psra_w(a, b) == _mm_sra_epi16, psra_d(a, b) == _mm_sra_epi32,
            }
        }
    }
}
