#include "layers.h"

#include <math.h>

/* A half is within 2^-11 of a factor, and these graphs round a few times over. */
#define HALF_TOLERANCE 1e-2

static pt_value *weights(test_builder *t, const pt_shape *shape, int64_t depth)
{
    double size = sqrt(3 / (double)depth);
    return test_constant(t, PTERON_FLOAT32, shape, -size, size);
}

static int64_t channels_of(const pt_value *x)
{
    return x->shape.dim[x->shape.rank - 1]->offset;
}

static pt_value *linear(test_builder *t, pt_value *x, int64_t outputs)
{
    pt_value *w = weights(t, SHAPE(t, outputs, channels_of(x)), channels_of(x));
    return pt_linear(t->g, x, w, test_constant(t, PTERON_FLOAT32, SHAPE(t, outputs), -0.5, 0.5));
}

static pt_value *conv(test_builder *t, pt_value *x, int64_t outputs, int32_t size, int32_t groups)
{
    int64_t each = channels_of(x) / groups;
    int32_t stride = (int32_t)test_between(t, 1, 2);
    pt_conv_attrs attrs = {{.stride = {stride, 1}, .padding = PT_PADDING_SAME_AFTER}, groups};
    return pt_conv(t->g, x, weights(t, SHAPE(t, outputs, size, size, each), size * size * each),
                   NULL, &attrs);
}

void test_picture_layers(test_builder *t)
{
    pt_graph *g = t->g;
    pt_value *planes = test_input(t, PTERON_FLOAT32, SHAPE(t, PICK(t, 1, 2), 3, 19, 14), -1, 1);
    pt_value *x = conv(t, pt_move_axis(g, planes, 1, -1), PICK(t, 16, 24, 20), 3, 1);
    x = pt_pool(g, x, &(pt_pool_attrs){{{2, 2}, {1, 1}}, PT_COMBINE_MAX}, NULL).values;
    x = pt_add(g, x, linear(t, pt_clamp(g, linear(t, x, 32), 0, 6), channels_of(x)));
    x = pt_concat(g, (pt_value *[]){x, linear(t, x, 8)}, 2, 3);
    x = conv(t, conv(t, x, channels_of(x), 3, (int32_t)channels_of(x)), 48, 3, 1);
    pt_output(g, conv(t, x, PICK(t, 16, 10), 3, 2));
}

static pt_value *split_heads(test_builder *t, pt_value *x, int64_t heads)
{
    pt_shape shape = *SHAPE(t, 1, 1, heads, channels_of(x) / heads);
    shape.dim[1] = x->shape.dim[0];
    return pt_swap_axes(t->g, pt_reshape(t->g, x, &shape), 1, 2);
}

void test_token_layers(test_builder *t)
{
    pt_graph *g = t->g;
    int64_t heads = 2, width = heads * PICK(t, 16, 32, 24, 64);
    pt_shape shape = *SHAPE(t, 1, width), keys = *SHAPE(t, 1, 1, 1, 1);
    shape.dim[0] = keys.dim[3] = test_any_extent(t, 5, PICK(t, 40, 150));
    pt_value *stream =
        pt_mul(g, test_input(t, PTERON_FLOAT32, &shape, -1, 1), pt_real(g, PTERON_FLOAT32, 1e6));
    pt_value *mask = pt_where(g, test_input(t, PTERON_BOOL, &keys, 0, 1),
                              pt_real(g, PTERON_FLOAT32, 0), pt_real(g, PTERON_FLOAT32, -1e30));
    pt_value *x = pt_norm(g, stream, 2, (pt_norm_attrs){1e-5F});
    pt_value *in[3];
    for (size_t i = 0; i < PT_COUNT(in); i++)
        in[i] = split_heads(t, linear(t, x, width), heads);
    pt_int position = test_one_in(t, 2) ? pt_int_of(g, 3) : NULL;
    x = pt_attention(g, in[0], in[1], in[2], mask, position, (pt_attention_attrs){0.2F});
    x = linear(t, pt_reshape(g, x, &shape), width);
    stream = pt_add(g, stream, pt_mul(g, x, pt_real(g, PTERON_FLOAT32, 1e6)));
    x = linear(t, pt_norm(g, stream, 2, (pt_norm_attrs){1e-5F, 1}), 64);
    pt_output(g, linear(t, pt_unary(g, PT_FN_GELU, x), 24));
}

void test_residual_layer(test_builder *t)
{
    const test_layer_sizes *s = t->context;
    pt_value *x = test_input(t, PTERON_FLOAT32, SHAPE(t, s->rows, s->depth), -1, 1);
    x = linear(t, pt_unary(t->g, PT_FN_TANH, x), s->columns);
    pt_output(t->g, pt_add(t->g, x, test_input(t, PTERON_FLOAT32, &x->shape, -1, 1)));
}

void test_compare_in_halves(pteron_device *device, test_build build, const void *context,
                            uint64_t seed)
{
    test_compare(device, &(test_comparison){build, context, seed, 2, HALF_TOLERANCE, 1,
                                            .precision = PTERON_PRECISION_F16});
}
