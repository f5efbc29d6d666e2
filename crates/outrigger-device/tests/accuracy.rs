//! Holds each function that `std`'s float methods reach on a device to the 2 ulp that the manual promises.

use outrigger_device::substitutes::OUTRIGGER_SUPPORT;

const SAMPLES: u64 = 30_000;

fn scramble(x: u64) -> u64 {
    let x = x.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let x = (x ^ x >> 29).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    x ^ x >> 32
}

/// Special values, all sizes, the ranges up to where results overflow, and the neighbours of 1.
fn sample(seed: u64, any: impl Fn(u64) -> f64) -> f64 {
    const SPECIAL: [f64; 6] = [0.0, 1.0, 2.0, 10.0, f64::INFINITY, f64::NAN];
    let (choice, bits) = (scramble(seed), scramble(scramble(seed)));
    let unit = (bits >> 11) as f64 / (1u64 << 53) as f64;
    let size = match choice % 10 {
        0 => SPECIAL[bits as usize % SPECIAL.len()],
        1 => any(bits),
        2 => (unit * 40.0 - 30.0).exp2(),
        3 => 1.0 + (unit - 0.5) / f64::from(1 << (bits % 20)),
        kind => unit * [1.0, 1.0, 4.0, 30.0, 110.0, 760.0][kind as usize - 4],
    };
    if choice >> 62 == 0 { -size } else { size }
}

fn listed(name: &str) -> *const () {
    let mut all = OUTRIGGER_SUPPORT.iter().copied().flatten();
    all.find(|one| one.name == name).expect(name).function
}

macro_rules! audit {
    ($test:ident, $float:ident, $suffix:literal, $any:expr) => {
        #[test]
        fn $test() {
            type F = $float;
            let find = |name: &str| listed(&format!("{name}{}", $suffix));
            // SAFETY: the table lists Rust functions with the signatures of C's.
            let unary = |name| unsafe { std::mem::transmute::<*const (), fn(F) -> F>(find(name)) };
            let binary = |name| {
                // SAFETY: as above.
                unsafe { std::mem::transmute::<*const (), fn(F, F) -> F>(find(name)) }
            };
            let check =
                |name: &str, most, ours: &dyn Fn(F, F) -> F, reference: &dyn Fn(F, F) -> F| {
                    for seed in 0..SAMPLES {
                        let [x, y] = [0, 1].map(|part| sample(2 * seed + part, $any) as F);
                        let (got, want) = (ours(x, y), reference(x, y));
                        assert!(
                            got.to_bits().abs_diff(want.to_bits()) <= most
                                || (got.is_nan() && want.is_nan()),
                            "{name} of {x:e}, {y:e}: {got:e}, not {want:e}"
                        );
                    }
                };
            let wide = |x: F| x as f64;

            for (name, reference) in UNARY {
                let ours = unary(name);
                check(name, 2, &|x, _| ours(x), &|x, _| reference(wide(x)) as F);
            }
            for (name, most, reference) in BINARY {
                check(name, most.into(), &binary(name), &|x, y| {
                    reference(wide(x), wide(y)) as F
                });
            }
            let precise = unary("outrigger.precise_log");
            check("log(base)", 2, &|x, y| precise(x) / precise(y), &|x, y| {
                wide(x).log(wide(y)) as F
            });

            // These three are formulas in `std`, which a device follows as the host does.
            let (ln, ln_1p, hypot) = (unary("log"), unary("log1p"), binary("hypot"));
            let asinh = |x: F| ln_1p(x + x / (hypot(1.0, 1.0 / x) + 1.0 / x));
            check("asinh", 2, &|x, _| asinh(x.abs()), &|x, _| {
                let x = x.abs();
                (x + x / (F::hypot(1.0, 1.0 / x) + 1.0 / x)).ln_1p()
            });
            let acosh = |x: F| x + (x - 1.0).sqrt() * (x + 1.0).sqrt();
            check("acosh", 2, &|x, _| ln(acosh(x)), &|x, _| acosh(x).ln());
            let atanh = |x: F| 2.0 * x / (1.0 - x);
            check("atanh", 2, &|x, _| 0.5 * ln_1p(atanh(x)), &|x, _| {
                0.5 * atanh(x).ln_1p()
            });
        }
    };
}

type Unary = fn(f64) -> f64;
type Binary = fn(f64, f64) -> f64;

#[rustfmt::skip]
const UNARY: [(&str, Unary); 18] = [
    ("exp", f64::exp), ("exp2", f64::exp2), ("exp10", |x| std::hint::black_box(10f64).powf(x)), ("expm1", f64::exp_m1),
    ("log", f64::ln), ("log2", f64::log2), ("log10", f64::log10), ("log1p", f64::ln_1p),
    ("sin", f64::sin), ("cos", f64::cos), ("tan", f64::tan), ("asin", f64::asin), ("acos", f64::acos), ("atan", f64::atan),
    ("sinh", f64::sinh), ("cosh", f64::cosh), ("tanh", f64::tanh), ("cbrt", f64::cbrt),
];
const BINARY: [(&str, u8, Binary); 4] = [
    ("pow", 2, f64::powf),
    ("atan2", 2, f64::atan2),
    ("hypot", 2, f64::hypot),
    ("fmod", 0, |x, y| x % y),
];

audit!(
    f32_functions_are_within_two_ulp_of_the_rounded_result,
    f32,
    "f",
    |bits| f32::from_bits(bits as u32).into()
);
audit!(
    f64_functions_are_within_two_ulp_of_the_hosts,
    f64,
    "",
    f64::from_bits
);

/// Samples meet these faults too rarely.
#[test]
fn the_worst_cases_that_were_found_are_right() {
    // SAFETY: the table lists Rust functions with the signatures of C's.
    let [tanh, exp10, ln] = ["tanh", "exp10", "outrigger.precise_log"]
        .map(|name| unsafe { std::mem::transmute::<*const (), Unary>(listed(name)) });
    for (got, want) in [
        (tanh(0.244_054_854_905_424_1), 0.239_322_054_581_405_3),
        (tanh(0.543_895_095_987_756_6), 0.495_930_743_984_867_97),
        (exp10(5.958_356_830_400_584), 908_566.731_413_424_6),
        (
            ln(9.008_658_396_042_106) / ln(0.010_096_425_897_895_5),
            9.008_658_396_042_106f64.log(0.010_096_425_897_895_5),
        ),
    ] {
        assert!(
            got.to_bits().abs_diff(f64::to_bits(want)) <= 1,
            "{got:e}, not {want:e}"
        );
    }
}
