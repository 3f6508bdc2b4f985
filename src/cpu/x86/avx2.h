/* Vectors for AVX2 with FMA and F16C, and with AVX-VNNI where PT_SIMD_VNNI is defined. loops/simd.h
 * says what each function does. */
#ifndef PT_CPU_X86_AVX2_H
#define PT_CPU_X86_AVX2_H

#include <immintrin.h>

/* 12 sums, 2 vectors of weights and a broadcast take 15 of the 16 registers. */
#define PANEL_VECTORS 2

enum { LANES = 8, DOT_TAKES_SIGNED = false };

typedef float vf __attribute__((vector_size(32)));
typedef int32_t vi __attribute__((vector_size(32)));
typedef uint32_t vu __attribute__((vector_size(32)));

INLINE vf v_splat(float a)
{
    return _mm256_set1_ps(a);
}

INLINE vi v_splat_int(int32_t a)
{
    return (vi)_mm256_set1_epi32(a);
}

INLINE vf v_load_some(const void *from, int64_t count)
{
    return _mm256_maskload_ps(from, (__m256i)((vi){0, 1, 2, 3, 4, 5, 6, 7} < (int32_t)count));
}

/* In pieces, since a masked store takes dozens of cycles on AMD's processors. */
INLINE void v_store_some(void *to, vf v, int64_t count)
{
    char *at = to;
    __m128 rest = _mm256_castps256_ps128(v);
    if (count >= 4) {
        memcpy(at, &rest, 16);
        rest = _mm256_extractf128_ps(v, 1);
        at += 16;
    }
    if (count == LANES)
        memcpy(at, &rest, 16);
    if (count & 2) {
        memcpy(at, &rest, 8);
        rest = _mm_movehl_ps(rest, rest);
        at += 8;
    }
    if (count & 1)
        memcpy(at, &rest, 4);
}

INLINE vi v_load_int8(const void *from)
{
    return (vi)_mm256_cvtepi8_epi32(_mm_loadl_epi64(from));
}

INLINE vi v_load_uint8(const void *from)
{
    return (vi)_mm256_cvtepu8_epi32(_mm_loadl_epi64(from));
}

INLINE void v_store_bytes(void *to, vi v)
{
    __m256i low_bytes = _mm256_shuffle_epi8((__m256i)v, _mm256_set1_epi32(0x0c080400));
    _mm_storel_epi64(to, _mm_unpacklo_epi32(_mm256_castsi256_si128(low_bytes),
                                            _mm256_extracti128_si256(low_bytes, 1)));
}

INLINE vi v_saturate_bytes(const vi *four, int16_t shift)
{
    __m256i shifts = _mm256_set1_epi16(shift);
    __m256i low = _mm256_adds_epi16(_mm256_packs_epi32((__m256i)four[0], (__m256i)four[1]), shifts);
    __m256i high =
        _mm256_adds_epi16(_mm256_packs_epi32((__m256i)four[2], (__m256i)four[3]), shifts);
    return (vi)_mm256_permutevar8x32_epi32(_mm256_packus_epi16(low, high),
                                           _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
}

INLINE vi v_min_bytes(vi a, vi b)
{
    return (vi)_mm256_min_epu8((__m256i)a, (__m256i)b);
}

/* The unpacks work within halves, so the bytes first go to the half that they will end in. */
INLINE void v_stack(const vi *bytes, vi *words)
{
    __m256i rows[4], order = _mm256_setr_epi32(0, 2, 4, 6, 1, 3, 5, 7);
    UNROLLED
    for (int i = 0; i < 4; i++)
        rows[i] = _mm256_permutevar8x32_epi32((__m256i)bytes[i], order);
    __m256i low = _mm256_unpacklo_epi8(rows[0], rows[1]),
            high = _mm256_unpacklo_epi8(rows[2], rows[3]);
    words[0] = (vi)_mm256_unpacklo_epi16(low, high);
    words[1] = (vi)_mm256_unpackhi_epi16(low, high);
    low = _mm256_unpackhi_epi8(rows[0], rows[1]);
    high = _mm256_unpackhi_epi8(rows[2], rows[3]);
    words[2] = (vi)_mm256_unpacklo_epi16(low, high);
    words[3] = (vi)_mm256_unpackhi_epi16(low, high);
}

INLINE vf v_load_halves(const void *from)
{
    return _mm256_cvtph_ps(_mm_loadu_si128(from));
}

INLINE void v_store_halves(void *to, vf v)
{
    _mm_storeu_si128(to, _mm256_cvtps_ph(v, _MM_FROUND_TO_NEAREST_INT));
}

INLINE vf v_fma(vf a, vf b, vf c)
{
    return _mm256_fmadd_ps(a, b, c);
}

INLINE vf v_min(vf a, vf b)
{
    return _mm256_min_ps(a, b);
}

INLINE vf v_max(vf a, vf b)
{
    return _mm256_max_ps(a, b);
}

INLINE vf v_round(vf a)
{
    return _mm256_round_ps(a, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC);
}

INLINE vi v_round_int(vf a)
{
    return (vi)_mm256_cvtps_epi32(a);
}

INLINE vf v_sqrt(vf a)
{
    return _mm256_sqrt_ps(a);
}

INLINE bool v_any(vi mask)
{
    return _mm256_movemask_ps((vf)mask) != 0;
}

#ifdef PT_SIMD_VNNI

#define PT_FOR_ISA(name) name##_avxvnni
#define DOT_PARTS 1

INLINE vi v_dot(vi sum, vi x, vi w)
{
    return (vi)_mm256_dpbusd_avx_epi32((__m256i)sum, (__m256i)x, (__m256i)w);
}

#else

#define PT_FOR_ISA(name) name##_avx2
#define DOT_PARTS 2
#define HAS_NARROW_PARTIALS

/* A part is the even bytes or the odd ones, widened to 16 bits: vpmaddubsw would saturate. */
INLINE vi v_x_part(vi bytes, int part)
{
    return part ? (vi)_mm256_srli_epi16((__m256i)bytes, 8) : bytes & 0x00ff00ff;
}

INLINE vi v_w_part(vi bytes, int part)
{
    return (vi)_mm256_srai_epi16(part ? (__m256i)bytes : _mm256_slli_epi16((__m256i)bytes, 8), 8);
}

/* These add in assembly, which keeps each sum in its register. The compiler would put the additions
 * off, and spill the products that wait for them. */
INLINE vi v_dot(vi sum, vi x, vi w)
{
    __m256i products = _mm256_madd_epi16((__m256i)x, (__m256i)w);
    __asm__ volatile("vpaddd %1, %0, %0" : "+x"(sum) : "x"(products));
    return sum;
}

INLINE vi v_dot_nibbles(vi partial, vi x, vi w)
{
    __m256i products = _mm256_maddubs_epi16((__m256i)w, (__m256i)x);
    __asm__ volatile("vpaddw %1, %0, %0" : "+x"(partial) : "x"(products));
    return partial;
}

INLINE vi v_widen_partial(vi partial)
{
    return (vi)_mm256_madd_epi16((__m256i)partial, _mm256_set1_epi16(1));
}

#endif

#endif
