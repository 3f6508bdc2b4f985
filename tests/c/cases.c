/* What the families of graphs share. */
#include "cases.h"

#include <math.h>
#include <string.h>

const test_family *test_family_named(const char *name)
{
    const test_family *const lists[] = {test_product_families, test_kernel_families,
                                        test_host_families};
    for (size_t i = 0; i < PT_COUNT(lists); i++)
        for (const test_family *family = lists[i]; family->name; family++)
            if (strcmp(family->name, name) == 0)
                return family;
    fail_msg("there is no family named %s", name);
    return NULL;
}

void test_compare_family(pteron_device *device, const test_family *family, int seeds)
{
    for (int seed = 0; seed < seeds; seed++)
        test_compare(device, &(test_comparison){.build = family->build,
                                                .seed = (uint64_t)seed,
                                                .rounds = 2,
                                                .tolerance = family->tolerance,
                                                .steps = family->steps,
                                                .allow_fallback = family->uses_float64,
                                                .precision = family->precision});
}

int64_t test_between(test_builder *t, int64_t low, int64_t high)
{
    return test_int(&t->rng, low, high);
}

bool test_one_in(test_builder *t, int64_t chances)
{
    return test_between(t, 1, chances) == 1;
}

pt_int test_any_extent(test_builder *t, int64_t low, int64_t high)
{
    int64_t declared = test_between(t, low, high);
    bool varies = test_one_in(t, 4) && low < high && declared > 1;
    return varies ? test_extent(t, low, high, declared) : pt_int_of(t->g, declared);
}

pt_value *test_viewed_input(test_builder *t, pteron_dtype dtype, const pt_shape *shape, double low,
                            double high)
{
    enum { PLAIN, SWAPPED, SLICED, FLIPPED };
    int64_t view = shape->rank ? PICK(t, PLAIN, PLAIN, SWAPPED, SLICED, FLIPPED) : PLAIN;
    int axis = view == PLAIN ? 0 : (int)test_between(t, 0, shape->rank - 1);
    pt_shape whole = *shape;
    if (view == SWAPPED) {
        int other = (int)test_between(t, 0, shape->rank - 1);
        whole.dim[axis] = shape->dim[other];
        whole.dim[other] = shape->dim[axis];
        return pt_swap_axes(t->g, test_input(t, dtype, &whole, low, high), axis, other);
    }
    if (view == SLICED && pt_is_static(shape->dim[axis])) {
        int64_t step = test_between(t, 1, 2);
        whole.dim[axis] = pt_int_affine(t->g, shape->dim[axis], step, 3);
        return pt_slice(t->g, test_input(t, dtype, &whole, low, high), axis, pt_int_of(t->g, 1),
                        shape->dim[axis], step);
    }
    pt_value *x = test_input(t, dtype, shape, low, high);
    return view == FLIPPED ? pt_flip(t->g, x, axis) : x;
}

/* With x's extents on the last axis, on the others, on both or on neither. */
static pt_value *operand_like(test_builder *t, const pt_value *x, bool has_rows, bool has_columns)
{
    pt_shape shape = x->shape;
    for (int axis = 0; axis < shape.rank; axis++)
        if (!(axis == shape.rank - 1 ? has_columns : has_rows))
            shape.dim[axis] = pt_int_of(t->g, 1);
    for (int axis = 0; axis < shape.rank; axis++) {
        bool can_be_input = pt_is_static(shape.dim[axis]) || shape.dim[axis]->input;
        if (!can_be_input)
            return pt_unary(t->g, PT_FN_SIGMOID, (pt_value *)x);
    }
    /* The result of a step, so that its memory can be taken. */
    return pt_scan(t->g, test_input(t, PTERON_FLOAT32, &shape, -0.2, 0.2), PT_COMBINE_MAX, -1);
}

pt_value *test_any_epilogue(test_builder *t, pt_value *x)
{
    pt_graph *g = t->g;
    switch (test_between(t, 0, 10)) {
    case 0: return pt_clamp(g, x, 0, INFINITY);
    case 1: return pt_clamp(g, x, -0.5, 0.75);
    case 2: return pt_add(g, operand_like(t, x, true, true), x);
    case 3: return pt_clamp(g, pt_add(g, x, operand_like(t, x, true, true)), 0, 6);
    case 4: return pt_unary(g, (pt_fn)PICK(t, PT_FN_HARDSWISH, PT_FN_SILU, PT_FN_GELU), x);
    case 5:
        x = pt_mul(g, x, operand_like(t, x, false, true));
        return pt_add(g, x, operand_like(t, x, false, true));
    case 6:
        x = pt_add(g, x, operand_like(t, x, false, true));
        return pt_sub(g, pt_unary(g, PT_FN_TANH, x), operand_like(t, x, true, false));
    case 7:
        return pt_quantize(g, pt_clamp(g, x, 0, 6), pt_real(g, PTERON_FLOAT32, 0.02),
                           pt_real(g, PTERON_FLOAT32, -100), PTERON_INT8, -128, 127);
    case 8: {
        pt_value *leaked = pt_mul(g, x, operand_like(t, x, false, true)),
                 *zero = pt_real(g, PTERON_FLOAT32, 0);
        if (test_one_in(t, 2))
            return pt_where(g, pt_binary(g, PT_FN_LT, x, zero), leaked, x);
        return pt_where(g, pt_binary(g, PT_FN_LE, zero, x), x, leaked);
    }
    default: return x;
    }
}
