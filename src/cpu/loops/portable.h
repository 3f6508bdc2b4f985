/* Vectors in plain C, which the compiler maps to whatever 128-bit registers the target always has.
 * loops/simd.h says what each function does. */
#ifndef PT_CPU_LOOPS_PORTABLE_H
#define PT_CPU_LOOPS_PORTABLE_H

#define PT_FOR_ISA(name) name##_portable

#define PANEL_VECTORS 2
#define DOT_PARTS 2
#define HAS_NARROW_PARTIALS

enum { LANES = 4, DOT_TAKES_SIGNED = false };

typedef float vf __attribute__((vector_size(16)));
typedef int32_t vi __attribute__((vector_size(16)));
typedef uint32_t vu __attribute__((vector_size(16)));
typedef int16_t v_shorts __attribute__((vector_size(16)));
typedef uint16_t v_unsigned_shorts __attribute__((vector_size(16)));

INLINE vf v_splat(float a)
{
    return (vf){a, a, a, a};
}

INLINE vi v_splat_int(int32_t a)
{
    return (vi){a, a, a, a};
}

/* These two are calls, since a copy of any length would take more code than the loops around it. */
static __attribute__((noinline, unused)) vf v_load_some(const void *from, int64_t count)
{
    vf v = {0};
    memcpy(&v, from, (size_t)count * sizeof(float));
    return v;
}

static __attribute__((noinline, unused)) void v_store_some(void *to, vf v, int64_t count)
{
    memcpy(to, &v, (size_t)count * sizeof(float));
}

INLINE vi v_load_int8(const int8_t *from)
{
    return (vi){from[0], from[1], from[2], from[3]};
}

INLINE vi v_load_uint8(const uint8_t *from)
{
    return (vi){from[0], from[1], from[2], from[3]};
}

INLINE void v_store_bytes(uint8_t *to, vi v)
{
    for (int i = 0; i < LANES; i++)
        to[i] = (uint8_t)v[i];
}

static __attribute__((noinline, unused)) vi v_saturate_bytes(const vi *four, int16_t shift)
{
    int32_t lanes[4 * LANES];
    uint8_t bytes[4 * LANES];
    memcpy(lanes, four, sizeof lanes);
    for (int i = 0; i < 4 * LANES; i++) {
        int32_t level = lanes[i] + shift;
        bytes[i] = (uint8_t)(level < 0 ? 0 : level > UINT8_MAX ? UINT8_MAX : level);
    }
    vi v;
    memcpy(&v, bytes, sizeof v);
    return v;
}

INLINE vi v_min_bytes(vi a, vi b)
{
    typedef uint8_t bytes __attribute__((vector_size(16)));
    vi is_less = (vi)((bytes)a < (bytes)b);
    return (is_less & a) | (~is_less & b);
}

INLINE void v_stack(const vi *bytes, vi *words)
{
    for (int i = 0; i < 4 * LANES; i++)
        UNROLLED
    for (int row = 0; row < 4; row++)
        ((uint8_t *)words)[4 * i + row] = ((const uint8_t *)&bytes[row])[i];
}

INLINE vf v_load_halves(const uint16_t *from)
{
    return (vf){pt_f16_to_f32(from[0]), pt_f16_to_f32(from[1]), pt_f16_to_f32(from[2]),
                pt_f16_to_f32(from[3])};
}

INLINE void v_store_halves(uint16_t *to, vf v)
{
    for (int i = 0; i < LANES; i++)
        to[i] = pt_f32_to_f16(v[i]);
}

INLINE vf v_fma(vf a, vf b, vf c)
{
    return a * b + c;
}

INLINE vf v_min(vf a, vf b)
{
    return (vf)(((a < b) & (vi)a) | (~(a < b) & (vi)b));
}

INLINE vf v_max(vf a, vf b)
{
    return (vf)(((a > b) & (vi)a) | (~(a > b) & (vi)b));
}

/* From 2^23 up, floats are whole numbers, so adding that much rounds. */
INLINE vf v_round(vf a)
{
    vf size = (vf)((vi)a & INT32_MAX);
    vf shift = (vf)((size < 0x1p23F) & (vi)v_splat(0x1p23F));
    vf shifted = size + shift;
    return (vf)((vi)(shifted - shift) | ((vi)a & INT32_MIN));
}

INLINE vi v_round_int(vf a)
{
    return (vi)((vu)(v_max(v_splat(-0x1p22F), a) + 0x1.8p23F) - (vu)v_splat(0x1.8p23F));
}

INLINE vf v_sqrt(vf a)
{
    return (vf){sqrtf(a[0]), sqrtf(a[1]), sqrtf(a[2]), sqrtf(a[3])};
}

INLINE bool v_any(vi mask)
{
    return (mask[0] | mask[1] | mask[2] | mask[3]) != 0;
}

/* A part is the even bytes or the odd ones, widened to 16 bits, which hold any of their products.
 */
INLINE vi v_x_part(vi bytes, int part)
{
    return (vi)(part ? (v_unsigned_shorts)bytes >> 8 : (v_unsigned_shorts)bytes & 0xff);
}

INLINE vi v_w_part(vi bytes, int part)
{
    return (vi)((v_shorts)((v_unsigned_shorts)bytes << (part ? 0 : 8)) >> 8);
}

INLINE vi v_widen_partial(vi partial)
{
    return ((vi)((vu)partial << 16) >> 16) + (partial >> 16);
}

INLINE vi v_dot(vi sum, vi x, vi w)
{
    return (vi)((vu)sum + (vu)v_widen_partial((vi)((v_shorts)x * (v_shorts)w)));
}

INLINE vi v_dot_nibbles(vi partial, vi x, vi w)
{
    return (vi)((v_shorts)partial + (v_shorts)v_x_part(w, 0) * (v_shorts)v_w_part(x, 0) +
                (v_shorts)v_x_part(w, 1) * (v_shorts)v_w_part(x, 1));
}

#endif
