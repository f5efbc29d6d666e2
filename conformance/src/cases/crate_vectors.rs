//! Checks crates that use the vector instructions which every processor of their kind has, and those instructions.

use glam::{Mat4, Quat, Vec3A, Vec4};
use outrigger::Device;

use crate::support::{Outcome, bytes, floats, maps};

pub fn check(dev: &Device) -> Outcome {
    let (text, numbers) = (bytes(1, 400), floats(2, 80, -9.0, 9.0));
    maps(dev, "memchr", 70, |i| {
        let (part, byte) = (&text[i..i * 5], text[i * 3]);
        (memchr::memchr(byte, part), memchr::memrchr2(byte, 7, part))
    })?;
    let (turn, view) = (Quat::from_rotation_z(0.3), Mat4::from_rotation_x(0.4));
    maps(dev, "glam", 70, |i| {
        let [a, b] = [0, 4].map(|start| Vec4::from_slice(&numbers[i + start..]));
        let turned = turn * Vec3A::from_vec4(a).cross(Vec3A::from_vec4(b));
        let numbers = [a.dot(b), a.max_element(), b.min_element(), a.element_sum()];
        let rounded = [a.floor(), b.ceil(), a.max(b).trunc(), a.min(b).abs()];
        (turned, view * a, numbers, rounded, a.cmplt(b).bitmask())
    })?;
    #[cfg(target_arch = "aarch64")]
    neon(dev, &text)?;
    Ok(())
}

#[cfg(target_arch = "aarch64")]
#[expect(
    clippy::missing_transmute_annotations,
    reason = "each instruction gives its types"
)]
fn neon(dev: &Device, text: &[u8]) -> Outcome {
    use std::arch::aarch64::*;
    use std::mem::{transmute, transmute_copy};

    // Shifts by less than a lane, limits, and floats with ties and NaNs.
    let edges = [0, 3, -3, 8, -8, 127, -128, -1].map(|byte: i8| byte as u8);
    let special = [0.0, -0.0, f32::NAN, 1.5, f32::INFINITY, -2.5, 1e-3];
    macro_rules! all {
        ($a:ident, $b:ident: $($one:ident)*; $($two:ident)*) => {
            // SAFETY: every aarch64 processor has these, and all their types are plain bits.
            unsafe { [$(bits($one(transmute_copy(&$a))),)* $(bits($two(transmute($a), transmute($b))),)*] }
        };
    }
    fn bits<T: Copy>(value: T) -> [u8; 16] {
        let mut bytes = [0; 16];
        // SAFETY: it is a vector or a number, with no padding and no more than that size.
        unsafe { bytes.as_mut_ptr().cast::<T>().write_unaligned(value) };
        bytes
    }
    maps(dev, "NEON's integers", 200, |i| {
        let pick = |k: usize| [text[k], edges[usize::from(text[k]) % 8]][i % 2];
        let [a, b]: [[u8; 16]; 2] =
            [0, 16].map(|start| std::array::from_fn(|k| pick(i + start + k)));
        all!(a, b: vabsq_s8 vabsq_s32 vpaddlq_s8 vpaddlq_u16 vaddlvq_s8 vaddlvq_u16 vaddlvq_u32 vqmovn_s16 vqmovn_s64
                vqmovun_s32 vqmovn_u16 vmaxvq_s8 vminvq_u16;
            vpaddq_u8 vpmaxq_u8 vpmaxq_s16 vpminq_u32 vpminq_s8 vqaddq_s8 vqaddq_u16 vqsubq_s32 vqsubq_u8 vabdq_s8
                vabdq_u16 vhaddq_s8 vhaddq_u32 vrhaddq_s16 vrhaddq_u8 vshlq_s8 vshlq_u8 vshlq_s32 vshlq_u64 vqtbl1q_u8)
    })?;
    maps(dev, "NEON's products and roundings", 200, |i| {
        let pick = |k: usize| {
            [
                text[k],
                edges[usize::from(text[k]) % 8],
                0x80 * (k % 2) as u8,
            ][i % 3]
        };
        let [a, b]: [[u8; 16]; 2] =
            [0, 16].map(|start| std::array::from_fn(|k| pick(i + start + k)));
        let [c, d]: [[u8; 8]; 2] = [a, b].map(|all| std::array::from_fn(|k| all[k]));
        // SAFETY: every aarch64 processor has these, and all their types are plain bits.
        let narrowed = unsafe {
            let (signed, unsigned) = (transmute(a), transmute(b));
            [
                bits(vrshrn_n_s32::<5>(signed)),
                bits(vqshrn_n_s32::<16>(signed)),
                bits(vqshrun_n_s32::<9>(signed)),
                bits(vqrshrn_n_s32::<1>(signed)),
                bits(vqrshrun_n_s32::<14>(signed)),
                bits(vqshrn_n_u16::<3>(unsigned)),
                bits(vqrshrn_n_u16::<8>(unsigned)),
            ]
        };
        let whole = all!(a, b: vqabsq_s8 vqnegq_s16 vcvtnq_s32_f32 vcvtaq_u32_f32 vcvtmq_s32_f32 vcvtpq_u32_f32;
            vqdmulhq_s16 vqdmulhq_s32 vqrdmulhq_s16 vrshlq_s8 vrshlq_u16 vrshlq_s64);
        (narrowed, whole, all!(c, d: ; vmull_s16 vmull_u32))
    })?;
    maps(dev, "NEON's floats", 200, |i| {
        let pick = |k: usize| special[usize::from(text[k]) % special.len()];
        let [a, b]: [[f32; 4]; 2] =
            [0, 4].map(|start| std::array::from_fn(|k| pick(i + start + k)));
        let results = all!(a, b: vaddvq_f32 vmaxvq_f32 vminvq_f32 vmaxnmvq_f32 vminnmvq_f32;
            vmaxq_f32 vminq_f32 vmaxnmq_f32 vminnmq_f32 vpaddq_f32 vpmaxq_f32 vpminnmq_f32 vabdq_f32);
        // SAFETY: any bits are floats.
        let results = results.map(|bytes| unsafe { transmute::<_, [f32; 4]>(bytes) });
        results.map(|lanes| lanes.map(|x| (!x.is_nan()).then_some(x.to_bits())))
    })
}
