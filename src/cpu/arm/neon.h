/* Vectors for AArch64, with the dot-product extension where PT_SIMD_DOT is defined. loops/simd.h
 * says what each function does. */
#ifndef PT_CPU_ARM_NEON_H
#define PT_CPU_ARM_NEON_H

#include <arm_neon.h>

/* 24 sums, 4 vectors of weights and a broadcast take 29 of the 32 registers. Integer products
 * without the extension need two more. */
#define PANEL_VECTORS 4
#define DOT_PARTS 1

enum { LANES = 4, DOT_TAKES_SIGNED = true };

typedef float vf __attribute__((vector_size(16)));
typedef int32_t vi __attribute__((vector_size(16)));
typedef uint32_t vu __attribute__((vector_size(16)));

INLINE vf v_splat(float a)
{
    return (vf){a, a, a, a};
}

INLINE vi v_splat_int(int32_t a)
{
    return (vi){a, a, a, a};
}

INLINE float float_at(const void *from, int index)
{
    float element;
    memcpy(&element, (const char *)from + index * sizeof element, sizeof element);
    return element;
}

INLINE vf v_load_some(const void *from, int64_t count)
{
    vf v = {float_at(from, 0)};
    UNROLLED
    for (int i = 1; i < LANES; i++)
        if (i < count)
            v[i] = float_at(from, i);
    return v;
}

INLINE void v_store_some(void *to, vf v, int64_t count)
{
    UNROLLED
    for (int i = 0; i < LANES; i++)
        if (i < count)
            memcpy((char *)to + i * sizeof(float), &(float){v[i]}, sizeof(float));
}

INLINE uint8x8_t load_four_bytes(const void *from)
{
    return vreinterpret_u8_f32(vdup_n_f32(float_at(from, 0)));
}

INLINE vi v_load_int8(const void *from)
{
    return (vi)vmovl_s16(vget_low_s16(vmovl_s8(vreinterpret_s8_u8(load_four_bytes(from)))));
}

INLINE vi v_load_uint8(const void *from)
{
    return (vi)vmovl_u16(vget_low_u16(vmovl_u8(load_four_bytes(from))));
}

INLINE void v_store_bytes(void *to, vi v)
{
    v_store_some(to, (vf)vqtbl1q_u8((uint8x16_t)v, (uint8x16_t)v_splat_int(0x0c080400)), 1);
}

INLINE vi v_saturate_bytes(const vi *four, int16_t shift)
{
    int16x8_t low = vqmovn_high_s32(vqmovn_s32((int32x4_t)four[0]), (int32x4_t)four[1]);
    int16x8_t high = vqmovn_high_s32(vqmovn_s32((int32x4_t)four[2]), (int32x4_t)four[3]);
    int16x8_t shifts = vdupq_n_s16(shift);
    return (vi)vqmovun_high_s16(vqmovun_s16(vqaddq_s16(low, shifts)), vqaddq_s16(high, shifts));
}

INLINE vi v_min_bytes(vi a, vi b)
{
    return (vi)vminq_u8((uint8x16_t)a, (uint8x16_t)b);
}

INLINE void v_stack(const vi *bytes, vi *words)
{
    uint8x16x2_t low = vzipq_u8((uint8x16_t)bytes[0], (uint8x16_t)bytes[1]);
    uint8x16x2_t high = vzipq_u8((uint8x16_t)bytes[2], (uint8x16_t)bytes[3]);
    UNROLLED
    for (int i = 0; i < 2; i++) {
        words[2 * i] = (vi)vzip1q_u16((uint16x8_t)low.val[i], (uint16x8_t)high.val[i]);
        words[2 * i + 1] = (vi)vzip2q_u16((uint16x8_t)low.val[i], (uint16x8_t)high.val[i]);
    }
}

INLINE vf v_load_halves(const void *from)
{
    return (vf)vcvt_f32_f16(vreinterpret_f16_u8(vld1_u8(from)));
}

INLINE void v_store_halves(void *to, vf v)
{
    vst1_u8(to, vreinterpret_u8_f16(vcvt_f16_f32((float32x4_t)v)));
}

INLINE vf v_fma(vf a, vf b, vf c)
{
    return (vf)vfmaq_f32((float32x4_t)c, (float32x4_t)a, (float32x4_t)b);
}

/* fmin keeps a NaN from either side, so a's is dropped first. Usually a is a bound, and that is
 * done once for a whole loop. */
INLINE vf v_min(vf a, vf b)
{
    return (vf)vminq_f32(vminnmq_f32((float32x4_t)a, vdupq_n_f32(INFINITY)), (float32x4_t)b);
}

INLINE vf v_max(vf a, vf b)
{
    return (vf)vmaxq_f32(vmaxnmq_f32((float32x4_t)a, vdupq_n_f32(-INFINITY)), (float32x4_t)b);
}

INLINE vf v_round(vf a)
{
    return (vf)vrndnq_f32((float32x4_t)a);
}

INLINE vi v_round_int(vf a)
{
    return (vi)vcvtnq_s32_f32((float32x4_t)a);
}

INLINE vf v_sqrt(vf a)
{
    return (vf)vsqrtq_f32((float32x4_t)a);
}

INLINE bool v_any(vi mask)
{
    return vmaxvq_u32((uint32x4_t)mask) != 0;
}

#ifdef PT_SIMD_DOT

#define PT_FOR_ISA(name) name##_neondot

INLINE vi v_dot(vi sum, vi x, vi w)
{
    return (vi)vdotq_s32((int32x4_t)sum, (int8x16_t)x, (int8x16_t)w);
}

/* The instruction takes a lane of x, which saves a broadcast. */
#define HAS_WORD_DOTS

INLINE vi v_load_word(const void *from)
{
    return (vi)(vf){float_at(from, 0)};
}

INLINE vi v_dot_word(vi sum, vi word, vi w)
{
    return (vi)vdotq_laneq_s32((int32x4_t)sum, (int8x16_t)w, (int8x16_t)word, 0);
}

#else

#define PT_FOR_ISA(name) name##_neon
#define HAS_NARROW_PARTIALS

/* Puts each lane's first two bytes in the low half and its last two in the high one, so that the
 * pairs of a widening multiply's products are in their lanes' order. The compiler does this once
 * for each operand of a tile. */
INLINE int8x16_t split_pairs(vi bytes)
{
    const uint8x16_t order = {0, 1, 4, 5, 8, 9, 12, 13, 2, 3, 6, 7, 10, 11, 14, 15};
    return vqtbl1q_s8((int8x16_t)bytes, order);
}

/* Two products of -128 would overflow 16 bits together, so each half is widened by itself. */
INLINE vi v_dot(vi sum, vi x, vi w)
{
    int8x16_t a = split_pairs(x), b = split_pairs(w);
    int32x4_t half = vpadalq_s16((int32x4_t)sum, vmull_s8(vget_low_s8(a), vget_low_s8(b)));
    return (vi)vpadalq_s16(half, vmull_high_s8(a, b));
}

INLINE vi v_dot_nibbles(vi partial, vi x, vi w)
{
    int8x16_t a = split_pairs(x), b = split_pairs(w);
    return (vi)vmlal_high_s8(vmlal_s8((int16x8_t)partial, vget_low_s8(a), vget_low_s8(b)), a, b);
}

INLINE vi v_widen_partial(vi partial)
{
    return (vi)vpaddlq_s16((int16x8_t)partial);
}

#endif

#endif
