//! The functions that loops and whole programs share.

#[cfg(target_arch = "x86_64")]
use crate::x86;
use crate::{heap, integers, math, precise, rpc, trigonometry};

crate::substitutes! {
    /// An LLVM math intrinsic, such as `llvm.sin.f32`, goes by its C name.
    static OUTRIGGER_SUPPORT;
    {
        "expf" => math::expf, "exp2f" => math::exp2f, "logf" => math::logf, "log2f" => math::log2f,
        "log10f" => math::log10f, "sinf" => trigonometry::sinf, "cosf" => trigonometry::cosf, "tanhf" => math::tanhf,
        "exp" => math::exp, "log" => math::log,
        "outrigger.precise_logf" => precise::narrow::ln, "outrigger.precise_log" => precise::wide::ln,
        "llvm.powi.f32.i32" => math::powi_f32, "llvm.powi.f64.i32" => math::powi_f64,

        "acosf" => libm::acosf, "acoshf" => libm::acoshf, "asinf" => math::asinf, "asinhf" => libm::asinhf,
        "atanf" => libm::atanf, "atan2f" => libm::atan2f, "atanhf" => libm::atanhf, "cbrtf" => math::cbrtf,
        "coshf" => libm::coshf, "erff" => libm::erff, "erfcf" => libm::erfcf, "exp10f" => math::exp10f,
        "expm1f" => libm::expm1f, "fdimf" => libm::fdimf, "fmodf" => libm::fmodf, "hypotf" => math::hypotf,
        "ldexpf" => libm::ldexpf, "llvm.ldexp.f32.i32" => libm::ldexpf, "log1pf" => libm::log1pf,
        "powf" => libm::powf, "sinhf" => libm::sinhf, "tanf" => trigonometry::tanf, "tgammaf" => libm::tgammaf,

        "acos" => libm::acos, "acosh" => libm::acosh, "asin" => libm::asin, "asinh" => libm::asinh,
        "atan" => libm::atan, "atan2" => libm::atan2, "atanh" => libm::atanh, "cbrt" => libm::cbrt,
        "cos" => trigonometry::cos, "cosh" => libm::cosh, "erf" => libm::erf, "erfc" => libm::erfc, "exp10" => math::exp10,
        "exp2" => libm::exp2, "expm1" => libm::expm1, "fdim" => libm::fdim, "fmod" => libm::fmod,
        "hypot" => libm::hypot, "ldexp" => libm::ldexp, "llvm.ldexp.f64.i32" => libm::ldexp, "log10" => libm::log10,
        "log1p" => libm::log1p, "log2" => libm::log2, "pow" => libm::pow, "sin" => trigonometry::sin, "sinh" => libm::sinh,
        "tan" => trigonometry::tan, "tanh" => precise::tanh, "tgamma" => libm::tgamma,

        // Microsoft's names.
        "_hypotf" => math::hypotf, "_hypot" => libm::hypot,
    }
    {
        "memcmp" => integers::compare_bytes, "bcmp" => integers::compare_bytes,
        "llvm.fptoui.sat.i128.f32" => integers::f32_to_u128, "llvm.fptoui.sat.i128.f64" => integers::f64_to_u128,
        "llvm.fptosi.sat.i128.f32" => integers::f32_to_i128, "llvm.fptosi.sat.i128.f64" => integers::f64_to_i128,
        "uitofp.f32.i128" => integers::u128_to_f32, "uitofp.f64.i128" => integers::u128_to_f64,
        "sitofp.f32.i128" => integers::i128_to_f32, "sitofp.f64.i128" => integers::i128_to_f64,

        "outrigger.alloc" => heap::allocate, "outrigger.alloc_zeroed" => heap::allocate_zeroed,
        "outrigger.realloc" => heap::reallocate, "outrigger.dealloc" => heap::free, "outrigger.write" => rpc::print,
        "outrigger.realloc_any" => heap::reallocate_any, "outrigger.dealloc_any" => heap::free_any,
    }
    #[cfg(target_arch = "x86_64")]
    {
        "llvm.x86.sse.max.ps" => x86::max_ps, "llvm.x86.sse.min.ps" => x86::min_ps,
        "llvm.x86.sse.max.ss" => x86::max_ss, "llvm.x86.sse.min.ss" => x86::min_ss,
        "llvm.x86.sse2.max.pd" => x86::max_pd, "llvm.x86.sse2.min.pd" => x86::min_pd,
        "llvm.x86.sse2.max.sd" => x86::max_sd, "llvm.x86.sse2.min.sd" => x86::min_sd,
        "llvm.x86.sse.cmp.ps" => x86::cmp_ps, "llvm.x86.sse.cmp.ss" => x86::cmp_ss,
        "llvm.x86.sse2.cmp.pd" => x86::cmp_pd, "llvm.x86.sse2.cmp.sd" => x86::cmp_sd,
        "llvm.x86.sse.rcp.ps" => x86::rcp_ps, "llvm.x86.sse.rsqrt.ps" => x86::rsqrt_ps,
        "llvm.x86.sse2.cvttps2dq" => x86::cvttps2dq, "llvm.x86.sse2.cvtps2dq" => x86::cvtps2dq,
        "llvm.x86.sse.cvttss2si" => x86::cvttss2si, "llvm.x86.sse.cvtss2si" => x86::cvtss2si,
        "llvm.x86.sse2.packsswb.128" => x86::packsswb, "llvm.x86.sse2.packssdw.128" => x86::packssdw,
        "llvm.x86.sse2.packuswb.128" => x86::packuswb, "llvm.x86.sse2.pmadd.wd" => x86::pmadd_wd,
        "llvm.x86.sse2.psad.bw" => x86::psad_bw, "llvm.x86.sse2.pavg.b" => x86::pavg_b,
        "llvm.x86.sse2.pavg.w" => x86::pavg_w, "llvm.x86.sse2.pmulh.w" => x86::pmulh_w,
        "llvm.x86.sse2.pmulhu.w" => x86::pmulhu_w, "llvm.x86.sse2.psll.w" => x86::psll_w,
        "llvm.x86.sse2.psll.d" => x86::psll_d, "llvm.x86.sse2.psll.q" => x86::psll_q,
        "llvm.x86.sse2.psrl.w" => x86::psrl_w, "llvm.x86.sse2.psrl.d" => x86::psrl_d,
        "llvm.x86.sse2.psrl.q" => x86::psrl_q, "llvm.x86.sse2.psra.w" => x86::psra_w,
        "llvm.x86.sse2.psra.d" => x86::psra_d, "llvm.x86.sse2.pause" => x86::pause,
    }
}
