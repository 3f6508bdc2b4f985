/* Vectors for AVX-512 F, BW, DQ and VL, with VNNI where PT_SIMD_VNNI is defined. loops/simd.h says
 * what each function does. */
#ifndef PT_CPU_X86_AVX512_H
#define PT_CPU_X86_AVX512_H

#include <immintrin.h>

/* 24 sums, 4 vectors of weights and a broadcast take 29 of the 32 registers. */
#define PANEL_VECTORS 4

enum { LANES = 16 };

typedef float vf __attribute__((vector_size(64)));
typedef int32_t vi __attribute__((vector_size(64)));
typedef uint32_t vu __attribute__((vector_size(64)));

INLINE vf v_splat(float a)
{
    return _mm512_set1_ps(a);
}

INLINE vi v_splat_int(int32_t a)
{
    return (vi)_mm512_set1_epi32(a);
}

INLINE vf v_load_some(const void *from, int64_t count)
{
    return _mm512_maskz_loadu_ps((__mmask16)((1U << count) - 1), from);
}

INLINE void v_store_some(void *to, vf v, int64_t count)
{
    _mm512_mask_storeu_ps(to, (__mmask16)((1U << count) - 1), v);
}

INLINE vi v_load_int8(const void *from)
{
    return (vi)_mm512_cvtepi8_epi32(_mm_loadu_si128(from));
}

INLINE vi v_load_uint8(const void *from)
{
    return (vi)_mm512_cvtepu8_epi32(_mm_loadu_si128(from));
}

INLINE void v_store_bytes(void *to, vi v)
{
    _mm_storeu_si128(to, _mm512_cvtepi32_epi8((__m512i)v));
}

#define HAS_BYTE_MASKS

INLINE vi v_load_some_bytes(const void *from, bool is_signed, int64_t count)
{
    __m128i bytes = _mm_maskz_loadu_epi8((__mmask16)((1U << count) - 1), from);
    return (vi)(is_signed ? _mm512_cvtepi8_epi32(bytes) : _mm512_cvtepu8_epi32(bytes));
}

INLINE void v_store_some_bytes(void *to, vi v, int64_t count)
{
    _mm_mask_storeu_epi8(to, (__mmask16)((1U << count) - 1), _mm512_cvtepi32_epi8((__m512i)v));
}

INLINE vi v_pack_bytes(const vi *four)
{
    __m512i low = _mm512_set1_epi16(0xff);
    __m512i bytes =
        _mm512_packus_epi16(_mm512_packs_epi32((__m512i)four[0], (__m512i)four[1]) & low,
                            _mm512_packs_epi32((__m512i)four[2], (__m512i)four[3]) & low);
    return (vi)_mm512_permutexvar_epi32(
        (__m512i)(vi){0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15}, bytes);
}

INLINE vf v_load_halves(const void *from)
{
    return _mm512_cvtph_ps(_mm256_loadu_si256(from));
}

INLINE void v_store_halves(void *to, vf v)
{
    _mm256_storeu_si256(to, _mm512_cvtps_ph(v, _MM_FROUND_TO_NEAREST_INT));
}

INLINE vf v_fma(vf a, vf b, vf c)
{
    return _mm512_fmadd_ps(a, b, c);
}

INLINE vf v_min(vf a, vf b)
{
    return _mm512_min_ps(a, b);
}

INLINE vf v_max(vf a, vf b)
{
    return _mm512_max_ps(a, b);
}

INLINE vf v_round(vf a)
{
    return _mm512_roundscale_ps(a, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC);
}

INLINE vi v_round_int(vf a)
{
    return (vi)_mm512_cvtps_epi32(a);
}

INLINE vf v_sqrt(vf a)
{
    return _mm512_sqrt_ps(a);
}

INLINE bool v_any(vi mask)
{
    return _mm512_movepi32_mask((__m512i)mask) != 0;
}

#ifdef PT_SIMD_VNNI

#define PT_FOR_ISA(name) name##_avx512vnni

enum { DOT_PARTS = 1 };

INLINE vi v_unsigned_part(vi bytes, int part)
{
    (void)part;
    return bytes;
}

INLINE vi v_signed_part(vi bytes, int part)
{
    return v_unsigned_part(bytes, part);
}

INLINE vi v_dot(vi sum, vi u, vi s)
{
    return (vi)_mm512_dpbusd_epi32((__m512i)sum, (__m512i)u, (__m512i)s);
}

INLINE vi v_dot_nibbles(vi partial, vi u, vi s)
{
    return v_dot(partial, u, s);
}

INLINE vi v_widen_partial(vi partial)
{
    return partial;
}

#else

#define PT_FOR_ISA(name) name##_avx512

enum { DOT_PARTS = 2 };

/* A part is the even bytes or the odd ones, widened to 16 bits: vpmaddubsw would saturate. */
INLINE vi v_unsigned_part(vi bytes, int part)
{
    return part ? (vi)_mm512_srli_epi16((__m512i)bytes, 8) : bytes & 0x00ff00ff;
}

INLINE vi v_signed_part(vi bytes, int part)
{
    return (vi)_mm512_srai_epi16(part ? (__m512i)bytes : _mm512_slli_epi16((__m512i)bytes, 8), 8);
}

/* Keeps the compiler from putting the sum off, and spilling the products that wait for it. */
INLINE vi settled(vi sum)
{
    __asm__ volatile("" : "+v"(sum));
    return sum;
}

INLINE vi v_dot(vi sum, vi u, vi s)
{
    return settled(sum + (vi)_mm512_madd_epi16((__m512i)u, (__m512i)s));
}

INLINE vi v_dot_nibbles(vi partial, vi u, vi s)
{
    return settled(
        (vi)_mm512_add_epi16((__m512i)partial, _mm512_maddubs_epi16((__m512i)u, (__m512i)s)));
}

INLINE vi v_widen_partial(vi partial)
{
    return (vi)_mm512_madd_epi16((__m512i)partial, _mm512_set1_epi16(1));
}

#endif

#endif
