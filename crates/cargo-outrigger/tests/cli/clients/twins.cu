// The reference for the kernel ABI: nvcc's twin of each kernel of the example `abi`. Each keeps its arguments in `seen`.
#include <string.h>

struct S_u8 { unsigned char f0; };
struct S_u8_u8 { unsigned char f0; unsigned char f1; };
struct S_u8_u16 { unsigned char f0; unsigned short f1; };
struct S_u8_u8_u32 { unsigned char f0; unsigned char f1; unsigned int f2; };
struct S_f32x2 { float f0; float f1; };
struct S_f32x3 { float f0; float f1; float f2; };
struct S_u64_u8 { unsigned long long f0; unsigned char f1; };
struct S_u8a5 { unsigned char a[5]; };
struct alignas(32) S_align32 { unsigned int f0; };
struct S_empty {  };
struct S_nested { unsigned char f0; S_u8_u16 f1; S_u64_u8 f2; };
union U_mixed { unsigned char f0; unsigned int f1; double f2; };
struct S_ptr_len { float * f0; unsigned long long f1; };
struct S_u8_i128 { unsigned char f0; __int128 f1; };
struct alignas(16) S_align16 { float f0; };
struct alignas(64) S_align64 { unsigned int f0; };
struct __attribute__((packed)) S_packed { unsigned char a; unsigned int b; };

__device__ unsigned char seen[256];

template <class... T> __device__ void keep(const T &...arguments) {
    unsigned char *next = seen;
    ((memcpy(next, &arguments, sizeof arguments), next += sizeof arguments), ...);
}

#define KERNEL extern "C" __global__ void
KERNEL read_seen(unsigned char *out) { out[threadIdx.x] = seen[threadIdx.x]; }

KERNEL k_u8(unsigned char a0) { keep(a0); }
KERNEL k_i8(signed char a0) { keep(a0); }
KERNEL k_u16(unsigned short a0) { keep(a0); }
KERNEL k_i16(short a0) { keep(a0); }
KERNEL k_u32(unsigned int a0) { keep(a0); }
KERNEL k_i32(int a0) { keep(a0); }
KERNEL k_u64(unsigned long long a0) { keep(a0); }
KERNEL k_i64(long long a0) { keep(a0); }
KERNEL k_i128(__int128 a0) { keep(a0); }
KERNEL k_u128(unsigned __int128 a0) { keep(a0); }
KERNEL k_bool(bool a0) { keep(a0); }
KERNEL k_f32(float a0) { keep(a0); }
KERNEL k_f64(double a0) { keep(a0); }
KERNEL k_ptr(float * a0) { keep(a0); }
KERNEL k_S_u8(S_u8 a0) { keep(a0); }
KERNEL k_S_u8_u8(S_u8_u8 a0) { keep(a0); }
KERNEL k_S_u8_u16(S_u8_u16 a0) { keep(a0); }
KERNEL k_S_u8_u8_u32(S_u8_u8_u32 a0) { keep(a0); }
KERNEL k_S_f32x2(S_f32x2 a0) { keep(a0); }
KERNEL k_S_f32x3(S_f32x3 a0) { keep(a0); }
KERNEL k_S_u64_u8(S_u64_u8 a0) { keep(a0); }
KERNEL k_S_u8a5(S_u8a5 a0) { keep(a0); }
KERNEL k_S_align32(S_align32 a0) { keep(a0); }
KERNEL k_S_empty(S_empty a0) { keep(a0); }
KERNEL k_S_nested(S_nested a0) { keep(a0); }
KERNEL k_U_mixed(U_mixed a0) { keep(a0); }
KERNEL k_S_ptr_len(S_ptr_len a0) { keep(a0); }
KERNEL k_S_u8_i128(S_u8_i128 a0) { keep(a0); }
KERNEL k_S_align16(S_align16 a0) { keep(a0); }
KERNEL k_S_align64(S_align64 a0) { keep(a0); }
KERNEL k_S_packed(S_packed a0) { keep(a0); }
KERNEL k_mix0(unsigned char a0, unsigned short a1, unsigned int a2, unsigned long long a3) { keep(a0, a1, a2, a3); }
KERNEL k_mix1(unsigned char a0, unsigned long long a1, unsigned char a2, float a3) { keep(a0, a1, a2, a3); }
KERNEL k_mix2(bool a0, signed char a1, short a2, double a3, float * a4) { keep(a0, a1, a2, a3, a4); }
KERNEL k_mix3(unsigned char a0, S_u8 a1, S_u8_u8 a2, S_u8a5 a3, S_u8_u16 a4) { keep(a0, a1, a2, a3, a4); }
KERNEL k_mix4(unsigned char a0, __int128 a1, unsigned char a2) { keep(a0, a1, a2); }
KERNEL k_mix5(S_f32x3 a0, double a1, S_u64_u8 a2, unsigned char a3) { keep(a0, a1, a2, a3); }
KERNEL k_mix6(unsigned char a0, S_align32 a1, unsigned char a2) { keep(a0, a1, a2); }
KERNEL k_mix7(unsigned int a0, S_empty a1, unsigned int a2) { keep(a0, a1, a2); }
KERNEL k_mix8(unsigned char a0, S_empty a1, unsigned char a2) { keep(a0, a1, a2); }
KERNEL k_mix9(unsigned short a0, S_nested a1, U_mixed a2, bool a3) { keep(a0, a1, a2, a3); }
KERNEL k_mix10(int a0, float * a1, float * a2, float * a3) { keep(a0, a1, a2, a3); }
KERNEL k_mix11(unsigned char a0, S_packed a1, unsigned short a2) { keep(a0, a1, a2); }
KERNEL k_mix12(unsigned char a0, S_align16 a1, unsigned char a2) { keep(a0, a1, a2); }
KERNEL k_mix13(unsigned char a0, S_align64 a1, unsigned char a2) { keep(a0, a1, a2); }
