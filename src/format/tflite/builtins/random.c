/* Random numbers. A file's seeds fix the numbers that LiteRT draws, so these are its generators:
 * the counter-based ones of Salmon and others (2011).
 *
 * A generator's state is three uint64: its key, a counter, and the counter's upper half. */
#include "format/tflite/import.h"
#include "format/tflite/operator.h"

#include <math.h>

enum { KEY, COUNTER, UPPER_COUNTER, STATE_LENGTH };
enum { PHILOX_WORDS = 4, THREEFRY_WORDS = 2 };

static void philox(const uint64_t *state, uint32_t *x)
{
    uint32_t key[2];
    memcpy(key, &state[KEY], sizeof key);
    memcpy(x, &state[COUNTER], PHILOX_WORDS * sizeof *x);
    for (int round = 0; round < 10; round++) {
        uint64_t a = (uint64_t)0xD2511F53 * x[0], b = (uint64_t)0xCD9E8D57 * x[2];
        x[0] = (uint32_t)(b >> 32) ^ x[1] ^ key[0];
        x[1] = (uint32_t)b;
        x[2] = (uint32_t)(a >> 32) ^ x[3] ^ key[1];
        x[3] = (uint32_t)a;
        key[0] += 0x9E3779B9;
        key[1] += 0xBB67AE85;
    }
}

static void threefry(const uint64_t *state, uint32_t *x)
{
    static const int rotations[] = {13, 15, 26, 6, 17, 29, 16, 24};
    uint32_t keys[3] = {(uint32_t)state[KEY], (uint32_t)(state[KEY] >> 32)};
    keys[2] = 0x1BD11BDA ^ keys[0] ^ keys[1];
    x[0] = (uint32_t)state[COUNTER] + keys[0];
    x[1] = (uint32_t)(state[COUNTER] >> 32) + keys[1];
    for (uint32_t round = 0; round < 20; round++) {
        int by = rotations[round % PT_COUNT(rotations)];
        x[0] += x[1];
        x[1] = (x[1] << by | x[1] >> (32 - by)) ^ x[0];
        if (round % 4 == 3) {
            uint32_t injection = round / 4 + 1;
            x[0] += keys[injection % 3];
            x[1] += keys[(injection + 1) % 3] + injection;
        }
    }
}

typedef struct generator {
    void (*block)(const uint64_t *state, uint32_t *words);
    size_t words;
} generator;

static pteron_status fill_with_bits(void *context, const pteron_tensor *in, size_t input_count,
                                    pteron_tensor *out, size_t output_count, pteron_error *err)
{
    (void)input_count, (void)output_count, (void)err;
    const generator *source = context;
    uint64_t state[STATE_LENGTH];
    memcpy(state, in->data, sizeof state);
    size_t size = pteron_tensor_bytes(out), block_size = source->words * sizeof(uint32_t);
    for (size_t at = 0; at < size; at += block_size, state[COUNTER]++) {
        uint32_t words[PHILOX_WORDS];
        source->block(state, words);
        memcpy((uint8_t *)out->data + at, words, size - at < block_size ? size - at : block_size);
    }
    return PTERON_OK;
}

static pt_value *draw(pt_graph *g, generator source, pt_value *state, pteron_dtype dtype,
                      pt_shape shape)
{
    generator *context = PT_KEEP(g, generator, 1);
    if (!context)
        return g->stand_in;
    *context = source;
    return pt_tfl_call(g, fill_with_bits, context, &state, 1, dtype, shape);
}

static pt_value *advanced(pt_graph *g, pt_value *state, pt_int blocks)
{
    pt_value *step = pt_to_rank(g, pt_int_as(g, blocks, PTERON_UINT64), 1);
    return pt_add(g, state, pt_pad_axis(g, step, 0, g->one, g->one, NULL));
}

static pt_int in_blocks(pt_graph *g, pt_int words, size_t block)
{
    return pt_int_ceil_div(g, words, pt_int_of(g, (int64_t)block));
}

static pt_value *rng_bit_generator(pt_graph *g, const pt_tfl_op *op)
{
    enum { ALGORITHM, ALGORITHM_THREEFRY = 2 };
    generator source = pt_fb_u8(op->options, ALGORITHM) == ALGORITHM_THREEFRY
                           ? (generator){threefry, THREEFRY_WORDS}
                           : (generator){philox, PHILOX_WORDS};
    pt_value *given = pt_tfl_require_dtype(g, pt_tfl_input(op, 0), PTERON_UINT64);
    pt_int zero = pt_int_of(g, 0), length = pt_int_of(g, STATE_LENGTH);
    /* A state of two has its key for the upper half. */
    pt_value *state = pt_concat_two(g, pt_tfl_require_rank(g, given, 1), given, 0);
    state = pt_slice(g, state, 0, zero, length, 1);

    pt_tfl_tensor *result = pt_tfl_result(op, 1);
    pt_value *bits = draw(g, source, state, result->dtype, pt_tfl_declared_shape(result));
    pt_int words = pt_int_affine(g, pt_count(g, bits), pteron_dtype_bits(result->dtype) / 32, 0);
    pt_tfl_yield(op, 1, bits);
    return pt_slice(g, advanced(g, state, in_blocks(g, words, source.words)), 0, zero,
                    given->shape.dim[0], 1);
}

/* Pairs of words, [count, 2], from an operator's own stream, which then moves on by `blocks`. With
 * no seeds LiteRT asks the system for some. Here the operator's place in the file stands in. */
static pt_value *draw_pairs(pt_graph *g, const pt_tfl_op *op, pt_int count, pt_int blocks)
{
    enum { SEED, SECOND_SEED };
    /* The schema has 64 bits for each, and LiteRT keeps 32 with their sign. */
    uint64_t seeds[STATE_LENGTH] = {[KEY] = (uint64_t)pt_fb_i32(op->options, SEED),
                                    [UPPER_COUNTER] =
                                        (uint64_t)pt_fb_i32(op->options, SECOND_SEED)};
    if (!seeds[KEY] && !seeds[UPPER_COUNTER])
        seeds[UPPER_COUNTER] = (uint64_t)op->scope->index << 32 | op->index;
    pt_shape shape = PT_SHAPE(g, pt_int_of(g, STATE_LENGTH));
    pt_value *initial =
        pt_constant_copy(g, PTERON_UINT64, &shape, (pt_bytes){(uint8_t *)seeds, sizeof seeds});
    const char *name = pt_tfl_state_name(op->scope, pt_name_of("random"), op->index);
    const pt_state *stream = pt_state_declare(g, name, PTERON_UINT64, &shape, initial);

    pt_value *state = pt_state_read(g, stream);
    pt_value *pairs = draw(g, (generator){philox, PHILOX_WORDS}, state, PTERON_UINT32,
                           PT_SHAPE(g, count, pt_int_of(g, 2)));
    pt_state_write(g, stream, advanced(g, state, blocks));
    return pairs;
}

/* The lowest bits of each word, as a fraction of 1. */
static pt_value *fraction(pt_graph *g, pt_value *words, int bits, pteron_dtype dtype)
{
    pt_value *low = pt_binary_real(g, PT_FN_AND, words, ldexp(1, bits) - 1);
    return pt_binary_real(g, PT_FN_MUL, pt_cast(g, low, dtype), ldexp(1, -bits));
}

/* Box and Muller's transform of uniform pairs. */
static pt_value *normal_pairs(pt_graph *g, pt_value *uniform)
{
    pt_value *u = pt_clamp(g, pt_element(g, uniform, 1, 0), 1e-7, INFINITY);
    pt_value *radius =
        pt_unary(g, PT_FN_SQRT, pt_binary_real(g, PT_FN_MUL, pt_unary(g, PT_FN_LOG, u), -2));
    pt_value *angle = pt_binary_real(g, PT_FN_MUL, pt_element(g, uniform, 1, 1), 2 * M_PI);
    return pt_join_complex(g, pt_mul(g, pt_unary(g, PT_FN_SIN, angle), radius),
                           pt_mul(g, pt_unary(g, PT_FN_COS, angle), radius));
}

enum { UNIFORM, NORMAL };

static pt_value *random_floats(pt_graph *g, const pt_tfl_op *op)
{
    pt_shape shape = pt_tfl_extents(op, 0);
    pt_int count = pt_shape_product(g, &shape, 0, shape.rank);
    pt_value *words = draw_pairs(g, op, in_blocks(g, count, 2), in_blocks(g, count, PHILOX_WORDS));
    pt_value *pairs = fraction(g, words, 23, PTERON_FLOAT32);
    if (op->row->variant == NORMAL)
        pairs = normal_pairs(g, pairs);
    return pt_reshape(g, pt_slice(g, pt_flatten(g, pairs, 0, 1), 0, pt_int_of(g, 0), count, 1),
                      &shape);
}

static pt_value *multinomial(pt_graph *g, const pt_tfl_op *op)
{
    enum { BLOCKS_SKIPPED = 2048 }; /* For each four samples, as TensorFlow does. */
    pt_value *logits = pt_cast(g, pt_tfl_require_rank(g, pt_tfl_input(op, 0), 2), PTERON_FLOAT64);
    pt_int batch = logits->shape.dim[0], samples = pt_tfl_item(op, 1, 0);
    pt_int fours = pt_int_mul(g, batch, in_blocks(g, samples, 4));
    pt_value *words = draw_pairs(g, op, pt_int_mul(g, batch, samples),
                                 pt_int_affine(g, fours, BLOCKS_SKIPPED, 0));
    pt_value *high = fraction(g, pt_element(g, words, 1, 0), 20, PTERON_FLOAT64);
    pt_value *low = fraction(g, pt_element(g, words, 1, 1), 32, PTERON_FLOAT64);
    pt_value *u = pt_add(g, high, pt_binary_real(g, PT_FN_MUL, low, 0x1p-20));

    pt_value *is_finite = pt_binary_real(g, PT_FN_LT, pt_unary(g, PT_FN_ABS, logits), INFINITY);
    logits = pt_where(g, is_finite, logits, pt_real(g, PTERON_FLOAT64, -INFINITY));
    pt_value *cumulative =
        pt_scan(g, pt_softmax(g, logits, -1, (pt_softmax_attrs){0}), PT_COMBINE_SUM, -1);
    pt_value *passed = pt_binary(g, PT_FN_LE, pt_unsqueeze(g, cumulative, 1),
                                 pt_tfl_reshape(g, u, PT_SHAPE(g, batch, samples, g->one)));
    return pt_reduce(g, pt_cast(g, passed, pt_tfl_result(op, 0)->dtype), PT_COMBINE_SUM,
                     pt_last_axis(passed), false);
}

const pt_tfl_row pt_tfl_random[] = {
    {"RANDOM_UNIFORM", random_floats, UNIFORM},
    {"RANDOM_STANDARD_NORMAL", random_floats, NORMAL},
    {"MULTINOMIAL", multinomial},
    {"STABLEHLO_RNG_BIT_GENERATOR", rng_bit_generator},
    {0},
};
