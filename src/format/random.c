#include "format/random.h"

#include <math.h>

/* MurmurHash3's finalizer, in which each bit of x reaches every bit of the result. */
static pt_value *mix(pt_graph *g, pt_value *x)
{
    static const struct {
        int shift;
        uint32_t multiplier;
    } rounds[] = {{16, 0x85ebca6b}, {13, 0xc2b2ae35}, {16, 1}};
    for (size_t i = 0; i < PT_COUNT(rounds); i++) {
        x = pt_binary(g, PT_FN_XOR, x, pt_binary_real(g, PT_FN_SHR, x, rounds[i].shift));
        x = pt_binary_real(g, PT_FN_MUL, x, rounds[i].multiplier);
    }
    return x;
}

/* A hash of each element's place and of the number of draws so far. */
pt_value *pt_random_bits(pt_graph *g, const pt_shape *shape)
{
    pt_shape scalar = pt_shape_of(g, 0, NULL);
    const pt_state *draws = pt_state_declare(g, "random.draws", PTERON_UINT32, &scalar, NULL);
    pt_value *draw = pt_binary_real(g, PT_FN_ADD, pt_state_read(g, draws), 1);
    pt_state_write(g, draws, draw);
    pt_value *key = mix(g, draw);
    pt_value *places =
        pt_cast(g, pt_iota(g, pt_shape_product(g, shape, 0, shape->rank)), PTERON_UINT32);
    pt_value *bits = mix(g, pt_binary(g, PT_FN_XOR, mix(g, pt_add(g, places, key)), key));
    return pt_reshape(g, bits, shape);
}

pt_value *pt_random_fractions(pt_graph *g, const pt_shape *shape, pteron_dtype dtype)
{
    int digits = 24;
    if (pt_is_half(dtype))
        digits = dtype == PTERON_FLOAT16 ? 11 : 8;
    pt_value *top = pt_binary_real(g, PT_FN_SHR, pt_random_bits(g, shape), 32 - digits);
    return pt_binary_real(g, PT_FN_MUL, pt_cast(g, top, PTERON_FLOAT32), ldexp(1, -digits));
}

/* The Box-Muller transform. */
pt_value *pt_random_normal(pt_graph *g, const pt_shape *shape)
{
    pt_value *u = pt_unary(g, PT_FN_NEG, pt_random_fractions(g, shape, PTERON_FLOAT32));
    pt_value *radius =
        pt_unary(g, PT_FN_SQRT, pt_binary_real(g, PT_FN_MUL, pt_unary(g, PT_FN_LOG1P, u), -2));
    pt_value *turn = pt_random_fractions(g, shape, PTERON_FLOAT32);
    return pt_mul(g, radius, pt_unary(g, PT_FN_COS, pt_binary_real(g, PT_FN_MUL, turn, 2 * M_PI)));
}

/* A draw's index is the number of cumulative probabilities that it is not below. */
pt_value *pt_random_categories(pt_graph *g, pt_value *logits, pt_int count)
{
    pt_value *sums =
        pt_scan(g, pt_softmax(g, logits, -1, (pt_softmax_attrs){0}), PT_COMBINE_SUM, -1);
    int last = pt_axis(g, -1, sums->shape.rank);
    pt_value *total = pt_reduce(g, sums, PT_COMBINE_MAX, 1U << last, true);
    pt_shape shape = sums->shape;
    shape.dim[last] = count;
    pt_value *draws = pt_cast(g, pt_random_fractions(g, &shape, PTERON_FLOAT32), sums->dtype);
    pt_value *passed = pt_binary(g, PT_FN_LE, pt_unsqueeze(g, pt_div(g, sums, total), -2),
                                 pt_unsqueeze(g, draws, -1));
    return pt_reduce(g, pt_cast(g, passed, PTERON_INT64), PT_COMBINE_SUM, 2U << last, false);
}
