/* LSH_PROJECTION, and the hash that defines it: FarmHash's Fingerprint64. */
#include "format/tflite/operator.h"

#define K0 UINT64_C(0xc3a5c85c97cb3127)
#define K1 UINT64_C(0xb492b66fbe98f273)
#define K2 UINT64_C(0x9ae16a3b2f90404f)

enum { CHUNK = 64 };

static uint64_t word(pt_bytes key, size_t at)
{
    return pt_bytes_uint(key, at, 8);
}

static uint64_t rotate(uint64_t x, int by)
{
    return x >> by | x << (64 - by);
}

static uint64_t fold(uint64_t x)
{
    return x ^ x >> 47;
}

static uint64_t mix(uint64_t u, uint64_t v, uint64_t multiplier)
{
    return fold((v ^ fold((u ^ v) * multiplier)) * multiplier) * multiplier;
}

/* Of 4 to 64 bytes. */
static uint64_t short_fingerprint(pt_bytes key)
{
    size_t n = key.size;
    uint64_t m = K2 + 2 * n;
    if (n < 8)
        return mix(n + (pt_bytes_uint(key, 0, 4) << 3), pt_bytes_uint(key, n - 4, 4), m);
    if (n <= 16) {
        uint64_t first = word(key, 0) + K2, last = word(key, n - 8);
        return mix(rotate(last, 37) * m + first, (rotate(first, 25) + last) * m, m);
    }
    uint64_t a = word(key, 0) * (n <= 32 ? K1 : K2), b = word(key, 8), c = word(key, n - 8) * m;
    uint64_t ends = rotate(a + b, 43) + rotate(c, 30) + word(key, n - 16) * K2;
    uint64_t hash = mix(ends, a + rotate(b + K2, 18) + c, m);
    if (n <= 32)
        return hash;
    uint64_t d = word(key, 16) * m, e = word(key, 24), f = (ends + word(key, n - 32)) * m;
    return mix(rotate(d + e, 43) + rotate(f, 30) + (hash + word(key, n - 24)) * m,
               d + rotate(e + a, 18) + f, m);
}

typedef struct hash_state {
    uint64_t x, y, z, v[2], w[2];
} hash_state;

static void absorb_half(uint64_t *pair, pt_bytes key, size_t at, uint64_t a, uint64_t b)
{
    uint64_t first = a + word(key, at), last = word(key, at + 24);
    uint64_t sum = first + word(key, at + 8) + word(key, at + 16);
    pair[0] = sum + last;
    pair[1] = rotate(b + first + last, 21) + rotate(sum, 44) + first;
}

static void absorb(hash_state *s, pt_bytes key, size_t at, uint64_t m, uint64_t weight)
{
    uint64_t x = (rotate(s->x + s->y + s->v[0] + word(key, at + 8), 37) * m) ^ (s->w[1] * weight);
    s->y =
        rotate(s->y + s->v[1] + word(key, at + 48), 42) * m + s->v[0] * weight + word(key, at + 40);
    s->x = rotate(s->z + s->w[0], 33) * m;
    s->z = x;
    absorb_half(s->v, key, at, s->v[1] * m, x + s->w[0]);
    absorb_half(s->w, key, at + CHUNK / 2, s->x + s->w[1], s->y + word(key, at + 16));
}

static uint64_t fingerprint(pt_bytes key)
{
    if (key.size <= CHUNK)
        return short_fingerprint(key);
    hash_state s = {.x = 81 * K2 + word(key, 0), .y = 81 * K1 + 113};
    s.z = fold(s.y * K2 + 113) * K2;
    for (size_t at = 0; at + CHUNK < key.size; at += CHUNK)
        absorb(&s, key, at, K1, 1);
    uint64_t m = K1 + 2 * (s.z & 0xff);
    s.w[0] += (key.size - 1) % CHUNK;
    s.v[0] += s.w[0];
    s.w[0] += s.v[0];
    absorb(&s, key, key.size - CHUNK, m, 9);
    return mix(mix(s.v[0], s.w[0], m) + fold(s.y) * K0 + s.z, mix(s.v[1], s.w[1], m) + s.x, m);
}

/* From seeds and rows, the hash of each seed followed by each row. The second output is room for
 * one such key. */
static pteron_status hash_rows(void *context, const pteron_tensor *in, size_t input_count,
                               pteron_tensor *out, size_t output_count, pteron_error *err)
{
    (void)context, (void)input_count, (void)output_count, (void)err;
    const float *seeds = in[0].data;
    int64_t *hashes = out[0].data;
    uint8_t *key = out[1].data;
    size_t size = (size_t)out[1].shape[0], row_size = size - sizeof *seeds;
    for (int64_t seed = 0; seed < out[0].shape[0]; seed++) {
        memcpy(key, &seeds[seed], sizeof *seeds);
        for (int64_t row = 0; row < out[0].shape[1]; row++) {
            memcpy(key + sizeof *seeds, (uint8_t *)in[1].data + (size_t)row * row_size, row_size);
            *hashes++ = (int64_t)fingerprint((pt_bytes){key, size});
        }
    }
    return PTERON_OK;
}

/* Each seed gives one bit: whether the weighted sum of the rows' hashes is positive. */
static pt_value *lsh_projection(pt_graph *g, const pt_tfl_op *op)
{
    enum { KIND, KIND_DENSE = 2 };
    pt_value *seeds = pt_tfl_require_rank(g, pt_tfl_input(op, 0), 2), *x = pt_tfl_input(op, 1);
    pt_int row_length = pt_shape_product(g, &x->shape, 1, x->shape.rank);
    pt_require_at_least(g, row_length, 1, "the length of a row");
    pt_int key_size = pt_int_affine(g, row_length, (int64_t)pt_dtype_size(x->dtype), sizeof(float));
    pt_result_type types[] = {{PTERON_INT64, PT_SHAPE(g, pt_count(g, seeds), pt_dim(g, x, 0))},
                              {PTERON_UINT8, PT_SHAPE(g, key_size)}};
    pt_value *inputs[] = {pt_tfl_require_dtype(g, seeds, PTERON_FLOAT32), x};
    pt_value *results[] = {g->stand_in, g->stand_in};
    pt_call(g, &(pt_callee){hash_rows, NULL, PT_COUNT(types), types}, inputs, PT_COUNT(inputs),
            results);

    pt_value *terms = pt_cast(g, results[0], PTERON_FLOAT64);
    if (pt_tfl_has(op, 2))
        terms = pt_mul(g, terms, pt_cast(g, pt_tfl_input(op, 2), PTERON_FLOAT64));
    pt_value *sums = pt_reduce(g, terms, PT_COMBINE_SUM, pt_last_axis(terms), false);
    pt_value *bits =
        pt_cast(g, pt_binary(g, PT_FN_LT, pt_real(g, PTERON_FLOAT64, 0), sums), PTERON_INT32);
    if (pt_fb_u8(op->options, KIND) == KIND_DENSE)
        return bits;

    /* A row of seeds makes one number, with the row's own index above its bits. */
    pt_value *width = pt_int_as(g, seeds->shape.dim[1], PTERON_INT32);
    pt_value *places = pt_cast(g, pt_flip(g, pt_iota(g, seeds->shape.dim[1]), 0), PTERON_INT32);
    bits = pt_binary(g, PT_FN_SHL, pt_reshape(g, bits, &seeds->shape), places);
    pt_value *rows = pt_cast(g, pt_iota(g, seeds->shape.dim[0]), PTERON_INT32);
    return pt_add(g, pt_reduce(g, bits, PT_COMBINE_SUM, pt_last_axis(bits), false),
                  pt_binary(g, PT_FN_SHL, rows, width));
}

const pt_tfl_row pt_tfl_hashing[] = {
    {"LSH_PROJECTION", lsh_projection},
    {0},
};
