/* Vectors for AVX-512 F, BW, DQ and VL, with VNNI where PT_SIMD_VNNI is defined. loops/simd.h says
 * what each function does. */
#ifndef PT_CPU_X86_AVX512_H
#define PT_CPU_X86_AVX512_H

#include <immintrin.h>

/* 24 sums, 4 vectors of weights and a broadcast take 29 of the 32 registers. */
#define PANEL_VECTORS 4

enum { LANES = 16, DOT_TAKES_SIGNED = false };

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

/* Packs and unpacks work within quarters. This takes word j of quarter i to word i of quarter j. */
INLINE __m512i transpose_words(__m512i words)
{
    return _mm512_permutexvar_epi32(
        (__m512i)(vi){0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15}, words);
}

INLINE vi v_saturate_bytes(const vi *four, int16_t shift)
{
    __m512i shifts = _mm512_set1_epi16(shift);
    __m512i low = _mm512_adds_epi16(_mm512_packs_epi32((__m512i)four[0], (__m512i)four[1]), shifts);
    __m512i high =
        _mm512_adds_epi16(_mm512_packs_epi32((__m512i)four[2], (__m512i)four[3]), shifts);
    return (vi)transpose_words(_mm512_packus_epi16(low, high));
}

INLINE vi v_min_bytes(vi a, vi b)
{
    return (vi)_mm512_min_epu8((__m512i)a, (__m512i)b);
}

INLINE void v_stack(const vi *bytes, vi *words)
{
    __m512i rows[4];
    UNROLLED
    for (int i = 0; i < 4; i++)
        rows[i] = transpose_words((__m512i)bytes[i]);
    __m512i low = _mm512_unpacklo_epi8(rows[0], rows[1]),
            high = _mm512_unpacklo_epi8(rows[2], rows[3]);
    words[0] = (vi)_mm512_unpacklo_epi16(low, high);
    words[1] = (vi)_mm512_unpackhi_epi16(low, high);
    low = _mm512_unpackhi_epi8(rows[0], rows[1]);
    high = _mm512_unpackhi_epi8(rows[2], rows[3]);
    words[2] = (vi)_mm512_unpacklo_epi16(low, high);
    words[3] = (vi)_mm512_unpackhi_epi16(low, high);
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
#define DOT_PARTS 1

INLINE vi v_dot(vi sum, vi x, vi w)
{
    return (vi)_mm512_dpbusd_epi32((__m512i)sum, (__m512i)x, (__m512i)w);
}

#else

#define PT_FOR_ISA(name) name##_avx512
#define DOT_PARTS 2
#define HAS_NARROW_PARTIALS

/* A part is the even bytes or the odd ones, widened to 16 bits: vpmaddubsw would saturate. */
INLINE vi v_x_part(vi bytes, int part)
{
    return part ? (vi)_mm512_srli_epi16((__m512i)bytes, 8) : bytes & 0x00ff00ff;
}

INLINE vi v_w_part(vi bytes, int part)
{
    return (vi)_mm512_srai_epi16(part ? (__m512i)bytes : _mm512_slli_epi16((__m512i)bytes, 8), 8);
}

/* These add in assembly, which keeps each sum in its register. The compiler would put the additions
 * off, and spill the products that wait for them. */
INLINE vi v_dot(vi sum, vi x, vi w)
{
    __m512i products = _mm512_madd_epi16((__m512i)x, (__m512i)w);
    __asm__ volatile("vpaddd %1, %0, %0" : "+v"(sum) : "v"(products));
    return sum;
}

INLINE vi v_dot_nibbles(vi partial, vi x, vi w)
{
    __m512i products = _mm512_maddubs_epi16((__m512i)w, (__m512i)x);
    __asm__ volatile("vpaddw %1, %0, %0" : "+v"(partial) : "v"(products));
    return partial;
}

INLINE vi v_widen_partial(vi partial)
{
    return (vi)_mm512_madd_epi16((__m512i)partial, _mm512_set1_epi16(1));
}

#endif

#endif
