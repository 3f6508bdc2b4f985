/* ExecuTorch's operators for language models. Their tensors are [batch, tokens, heads, depth]. */
#include "format/aten/operator.h"

#include <math.h>

enum { TOKENS = 1, HEADS };

static pt_value *heads_first(pt_graph *g, pt_value *x)
{
    return pt_swap_axes(g, x, TOKENS, HEADS);
}

/* ---- Caches ---- */

static void require_room(pt_graph *g, pt_int position, pt_int tokens, pt_int capacity)
{
    pt_require_range(g, position, pt_int_of(g, 0), pt_int_sub(g, capacity, tokens),
                     "the position in the cache");
}

static void write_cache(pt_aten_call *call, size_t cache, size_t values, pt_int position)
{
    pt_graph *g = call->g;
    pt_value *old = pt_arg_ranked(call, cache, 4, 4);
    pt_value *part = pt_arg_as(call, values, old->dtype);
    require_room(g, position, pt_dim(g, part, TOKENS), pt_dim(g, old, TOKENS));
    pt_value *updated = pt_update_slice(g, old, TOKENS, position, 1, part);
    if (pt_graph_ok(g))
        call->args[cache].tensor = updated;
}

/* The results of these two are only there to be depended on. */
static pt_value *update_cache(pt_aten_call *call)
{
    write_cache(call, 1, 0, pt_arg_int(call, 2, 0));
    return pt_result_blank(call, 0);
}

static pt_value *update_cache_with_indices(pt_aten_call *call)
{
    pt_graph *g = call->g;
    pt_value *old = pt_arg_ranked(call, 1, 4, 4);
    pt_value *places[] = {pt_aten_along(g, pt_iota(g, pt_dim(g, old, 0)), 0, 2),
                          pt_arg_ranked(call, 3, 2, 2)};
    pt_value *updated =
        pt_scatter(g, old, 0, places, 2, false, pt_arg_as(call, 0, old->dtype), PT_COMBINE_SET);
    if (pt_graph_ok(g))
        call->args[1].tensor = updated;
    return pt_result_blank(call, 0);
}

/* ---- Attention ---- */

/* Of q, k and v with their heads first. The mask, the dropout rate, whether it is causal and the
 * scale are the arguments from `first` on. */
static pt_value *attend(const pt_aten_call *call, pt_value *const *qkv, pt_int position,
                        size_t first)
{
    enum { MASK, DROPOUT, CAUSAL, SCALE };
    pt_graph *g = call->g;
    int64_t depth = pt_require_static(g, pt_dim(g, qkv[0], -1), "the depth of a head");
    pt_attention_attrs attrs = {
        .scale = (float)pt_arg_real(call, first + SCALE, 1 / sqrt((double)depth))};
    pt_value *mask = pt_arg_optional(call, first + MASK);
    bool is_causal = pt_arg_flag(call, first + CAUSAL, false);
    pt_int keys = pt_dim(g, qkv[1], -2), queries = pt_dim(g, qkv[0], -2);
    if (!mask)
        require_room(g, position, queries, keys);

    /* With no mask, the part of the cache after the last query is unseen, causal or not. */
    if (!mask && !is_causal)
        mask = pt_binary(g, PT_FN_LT, pt_iota(g, keys),
                         pt_int_tensor(g, pt_int_add(g, position, queries)));
    return pt_attention(g, qkv[0], qkv[1], qkv[2], mask, is_causal ? position : NULL, attrs);
}

static pt_value *float_heads(const pt_aten_call *call, size_t i)
{
    return heads_first(call->g, pt_arg_as(call, i, PTERON_FLOAT32));
}

static pt_value *attention(pt_aten_call *call)
{
    pt_value *qkv[] = {float_heads(call, 0), float_heads(call, 1), float_heads(call, 2)};
    return heads_first(call->g, attend(call, qkv, pt_arg_int(call, 3, 0), 4));
}

static pt_value *attention_with_cache(pt_aten_call *call)
{
    enum { KEYS = 1, VALUES, KEY_CACHE, VALUE_CACHE, POSITION, MASK = 7 };
    pt_int position = pt_arg_int(call, POSITION, 0);
    write_cache(call, KEY_CACHE, KEYS, position);
    write_cache(call, VALUE_CACHE, VALUES, position);
    pt_value *qkv[] = {float_heads(call, 0), float_heads(call, KEY_CACHE),
                       float_heads(call, VALUE_CACHE)};
    return heads_first(call->g, attend(call, qkv, position, MASK));
}

/* Each of q, k and v has a zero point and then a scale for each token and head. With no mask, only
 * the used part of a cache is dequantized, in strides so that few positions need a new plan. */
static pt_value *quantized_attention(pt_aten_call *call)
{
    enum { POSITION = 3, MASK, QPARAMS = 8, HAS_HEADS_FIRST = 14, STRIDE = 256 };
    pt_graph *g = call->g;
    int tokens = pt_arg_flag(call, HAS_HEADS_FIRST, false) ? HEADS : TOKENS;
    pt_int position = pt_arg_int(call, POSITION, 0);
    pt_int used = pt_int_add(g, position, pt_dim(g, pt_arg_tensor(call, 0), tokens));
    used = pt_int_affine(g, pt_int_ceil_div(g, used, pt_int_of(g, STRIDE)), STRIDE, 0);
    used = pt_int_max(g, used, pt_int_of(g, STRIDE));
    pt_value *qkv[3];
    for (size_t i = 0; i < PT_COUNT(qkv); i++) {
        pt_value *parts[] = {pt_arg_ranked(call, i, 4, 4), pt_arg_tensor(call, QPARAMS + 2 * i + 1),
                             pt_arg_tensor(call, QPARAMS + 2 * i)};
        for (size_t j = 0; j < PT_COUNT(parts) && i > 0 && !pt_arg_optional(call, MASK); j++)
            parts[j] =
                pt_aten_head(g, parts[j], tokens, pt_int_min(g, used, pt_dim(g, parts[j], tokens)));
        qkv[i] = pt_swap_axes(g, pt_dequantize(g, parts[0], parts[1], parts[2]), tokens, HEADS);
    }
    return pt_swap_axes(g, attend(call, qkv, position, MASK), tokens, HEADS);
}

/* ---- The Walsh-Hadamard transform ---- */

/* Orthonormal, of a size that is a power of two. */
static pt_value *hadamard_matrix(pt_graph *g, int64_t size)
{
    float *entries = PT_KEEP(g, float, (size_t)(size * size));
    float unit = 1 / sqrtf((float)size);
    for (int64_t i = 0; i < size * size && entries; i++)
        entries[i] = __builtin_parityll((uint64_t)(i / size & i % size)) ? -unit : unit;
    pt_shape shape = pt_shape_of(g, 2, (int64_t[]){size, size});
    return pt_constant_kept(
        g, PTERON_FLOAT32, &shape,
        (pt_bytes){(const uint8_t *)entries, (size_t)(size * size) * sizeof *entries});
}

/* The matrix is a Kronecker product of small ones. Each turn multiplies by one along the fastest
 * digit of the index, and then makes that digit the slowest. */
static pt_value *hadamard_transform(pt_aten_call *call)
{
    enum { LARGEST_FACTOR = 64 };
    pt_graph *g = call->g;
    pt_value *x = pt_arg_as(call, 0, PTERON_FLOAT32);
    int64_t length = pt_require_static(g, pt_dim(g, x, -1), "the transform's length");
    if (length <= 0 || length & (length - 1))
        return pt_unsupported(g, "the transform's length is %" PRId64 ", wanted a power of two",
                              length);
    pt_value *y = x;
    pt_int rows = pt_int_floor_div(g, pt_count(g, x), pt_int_of(g, length));
    for (int64_t left = length; left > 1; left /= LARGEST_FACTOR) {
        int64_t factor = left < LARGEST_FACTOR ? left : LARGEST_FACTOR;
        y = pt_aten_resized(g, y, 3,
                            (pt_int[]){rows, pt_int_of(g, length / factor), pt_int_of(g, factor)});
        y = pt_swap_axes(g, pt_linear(g, y, hadamard_matrix(g, factor), NULL), 1, 2);
    }
    return pt_reshape(g, y, &x->shape);
}

const pt_aten_op pt_aten_llm_ops[] = {
    {"llama::custom_quantized_sdpa", quantized_attention},
    {"llama::custom_sdpa", attention},
    {"llama::fast_hadamard_transform", hadamard_transform},
    {"llama::sdpa_with_kv_cache", attention_with_cache, .mutates = PT_ARG(3) | PT_ARG(4)},
    {"llama::update_cache", update_cache, .mutates = PT_ARG(1)},
    {"llama::update_cache_with_indices", update_cache_with_indices, .mutates = PT_ARG(1)},
    {NULL},
};
