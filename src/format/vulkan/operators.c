/* The Vulkan delegate's own operators on floats, most of which are two of ATen's fused. */
#include "format/vulkan/payload.h"

#include <float.h>
#include <math.h>

enum { CONVOLUTION_ARGS = 9 };

static pt_value *as_float(const pt_aten_call *call, size_t i)
{
    return pt_arg_as(call, i, PTERON_FLOAT32);
}

static pt_value *prepack(pt_aten_call *call)
{
    return pt_arg_tensor(call, 0);
}

/* The variant is the number. */
static pt_value *filled_like(pt_aten_call *call)
{
    return pt_filled(call->g, pt_compute_dtype(pt_result_dtype(call)), call->variant,
                     pt_arg_tensor(call, 0)->shape);
}

static pt_value *select_as_integer(pt_aten_call *call)
{
    pt_aten_value element =
        pt_aten_of_tensor(pt_aten_apply(call, "aten::select", call->args, call->arg_count));
    return pt_aten_apply(call, "aten::_local_scalar_dense", &element, 1);
}

/* The (x, y) of each cell of the last two axes, row by row. */
static pt_value *grid_priors(pt_aten_call *call)
{
    enum { STRIDE = 1, OFFSET };
    pt_graph *g = call->g;
    pt_value *x = pt_arg_ranked(call, 0, 2, PT_MAX_RANK);
    pt_shape cells = {3, {pt_dim(g, x, -2), pt_dim(g, x, -1), g->one}};
    pt_value *coordinates[2];
    for (int axis = 0; axis < 2; axis++) {
        pt_value *index = pt_cast(g, pt_iota(g, cells.dim[axis]), PTERON_FLOAT32);
        pt_value *place = pt_arg_scale(call, STRIDE, pt_add(g, index, as_float(call, OFFSET)));
        coordinates[1 - axis] = pt_broadcast(g, pt_aten_along(g, place, axis, 3), &cells);
    }
    return pt_flatten(g, pt_concat(g, coordinates, 2, -1), 0, 1);
}

/* ---- Fused pairs. The variant is the arithmetic, where there is any. ---- */

/* The bounds are the arguments from `first` on. A ReLU's upper one is the largest double. */
static pt_value *clamped(const pt_aten_call *call, pt_value *x, size_t first)
{
    double high = pt_arg_real(call, first + 1, INFINITY);
    return pt_clamp(call->g, x, pt_arg_real(call, first, -INFINITY),
                    high == DBL_MAX ? INFINITY : high);
}

static pt_value *operand(const pt_aten_call *call, size_t i)
{
    return pt_arg_as(call, i, pt_result_dtype(call));
}

static pt_value *convolved(const pt_aten_call *call)
{
    return pt_aten_apply(call, "aten::convolution", call->args, call->arg_count);
}

static pt_value *convolve_and_clamp(pt_aten_call *call)
{
    return clamped(call, convolved(call), CONVOLUTION_ARGS);
}

static pt_value *convolve_and_combine(pt_aten_call *call)
{
    return pt_binary(call->g, call->variant, convolved(call), operand(call, CONVOLUTION_ARGS));
}

static pt_value *combine_and_clamp(pt_aten_call *call)
{
    return clamped(call, pt_binary(call->g, call->variant, operand(call, 0), operand(call, 1)), 2);
}

static pt_value *clamp_and_combine(pt_aten_call *call)
{
    return pt_binary(call->g, call->variant, clamped(call, operand(call, 0), 1), operand(call, 3));
}

/* ---- Transformers ---- */

static pt_value *rms_norm(pt_aten_call *call)
{
    pt_graph *g = call->g;
    pt_value *x = as_float(call, 0);
    pt_norm_attrs attrs = {.epsilon = (float)pt_arg_real(call, 2, 0), .rms = true};
    return pt_mul(g, pt_norm(g, x, 1U << pt_axis(g, -1, x->shape.rank), attrs), as_float(call, 1));
}

/* Of tensors that are [batch, heads, tokens, depth]. */
static pt_value *attention(pt_aten_call *call)
{
    enum { MASK = 3, SCALE, RANK = 4 };
    pt_graph *g = call->g;
    pt_value *qkv[3];
    for (size_t i = 0; i < PT_COUNT(qkv); i++)
        qkv[i] = pt_to_rank(g, as_float(call, i), RANK);
    int64_t depth = pt_require_static(g, pt_dim(g, qkv[0], -1), "the depth of a head");
    pt_attention_attrs attrs = {.scale = (float)pt_arg_real(call, SCALE, 1 / sqrt((double)depth))};
    return pt_attention(g, qkv[0], qkv[1], qkv[2], pt_arg_optional(call, MASK), NULL, attrs);
}

/* These two take queries and keys [batch, tokens, heads, depth], and then the angles. */
enum { TOKENS = 1, COSINES = 2, SINES, POSITION };

/* The angles are [tokens, depth / 2] or [tokens, heads, depth / 2]. */
static pt_value *rotate_neighbours(pt_aten_call *call)
{
    pt_graph *g = call->g;
    pt_value *angles[2];
    for (size_t i = 0; i < PT_COUNT(angles); i++) {
        pt_value *table = as_float(call, COSINES + i);
        angles[i] = table->shape.rank == 2 ? pt_unsqueeze(g, table, 1) : table;
    }
    pt_result_set(call, 1, pt_rope(g, as_float(call, 1), angles[0], angles[1], true));
    return pt_rope(g, as_float(call, 0), angles[0], angles[1], true);
}

/* The angles are a table [positions, turned], and the rest of the depth passes through. */
static pt_value *halves_rotated(const pt_aten_call *call, size_t which)
{
    pt_graph *g = call->g;
    pt_value *x = as_float(call, which), *angles[2];
    for (size_t i = 0; i < PT_COUNT(angles); i++) {
        pt_value *rows = pt_slice(g, as_float(call, COSINES + i), 0, pt_arg_int(call, POSITION, 0),
                                  pt_dim(g, x, TOKENS), 1);
        angles[i] = pt_unsqueeze(g, rows, 1);
    }
    pt_int turned = pt_dim(g, as_float(call, COSINES), -1);
    pt_value *parts[] = {
        pt_rope(g, pt_aten_head(g, x, -1, turned), angles[0], angles[1], false),
        pt_slice(g, x, -1, turned, pt_int_sub(g, pt_dim(g, x, -1), turned), 1),
    };
    return pt_concat(g, parts, PT_COUNT(parts), -1);
}

static pt_value *rotate_halves(pt_aten_call *call)
{
    pt_result_set(call, 1, halves_rotated(call, 1));
    return halves_rotated(call, 0);
}

/* x is [batch, tokens, depth], and the angles have any shape that holds a (cos, sin) for each pair.
 */
static pt_value *rotate_interleaved(pt_aten_call *call)
{
    pt_graph *g = call->g;
    pt_value *x = as_float(call, 0);
    pt_int extents[] = {pt_dim(g, x, -2), pt_dim(g, x, -1)};
    pt_value *angles = pt_aten_resized(g, as_float(call, 1), 2, extents);
    pt_int pairs = pt_int_floor_div(g, extents[1], pt_int_of(g, 2));
    pt_value *cosine = pt_slice(g, angles, -1, pt_int_of(g, 0), pairs, 2);
    return pt_rope(g, x, cosine, pt_slice(g, angles, -1, g->one, pairs, 2), true);
}

const pt_aten_op pt_etvk_float_ops[] = {
    {"aten::ones_like", filled_like, 1},
    {"aten::zeros_like", filled_like, 0},
    {"et_vk::apply_rotary_emb", rotate_neighbours},
    {"et_vk::apply_rotary_emb_hf", rotate_halves},
    {"et_vk::apply_rotary_emb_interleaved", rotate_interleaved},
    {"et_vk::binary_add_with_clamp", combine_and_clamp, PT_FN_ADD},
    {"et_vk::binary_div_with_clamp", combine_and_clamp, PT_FN_DIV},
    {"et_vk::binary_mul_with_clamp", combine_and_clamp, PT_FN_MUL},
    {"et_vk::binary_sub_with_clamp", combine_and_clamp, PT_FN_SUB},
    {"et_vk::clamp_with_binary_add", clamp_and_combine, PT_FN_ADD},
    {"et_vk::clamp_with_binary_div", clamp_and_combine, PT_FN_DIV},
    {"et_vk::clamp_with_binary_mul", clamp_and_combine, PT_FN_MUL},
    {"et_vk::clamp_with_binary_sub", clamp_and_combine, PT_FN_SUB},
    {"et_vk::conv_with_binary_add", convolve_and_combine, PT_FN_ADD},
    {"et_vk::conv_with_binary_div", convolve_and_combine, PT_FN_DIV},
    {"et_vk::conv_with_binary_mul", convolve_and_combine, PT_FN_MUL},
    {"et_vk::conv_with_binary_sub", convolve_and_combine, PT_FN_SUB},
    {"et_vk::conv_with_clamp", convolve_and_clamp},
    {"et_vk::grid_priors", grid_priors},
    {"et_vk::prepack", prepack},
    {"et_vk::rms_norm", rms_norm},
    {"et_vk::sdpa", attention},
    {"et_vk::select_as_symint", select_as_integer},
    {NULL},
};
