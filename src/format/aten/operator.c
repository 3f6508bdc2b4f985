/* Reading arguments, promoting their types, and the helpers that families of operators share. */
#include "format/aten/operator.h"

#include <string.h>

/* ---- Kinds ---- */

const pt_aten_value *pt_arg(const pt_aten_call *call, size_t i)
{
    static const pt_aten_value none = {PT_ATEN_NONE};
    return i < call->arg_count ? &call->args[i] : &none;
}

bool pt_arg_given(const pt_aten_call *call, size_t i)
{
    return pt_arg(call, i)->kind != PT_ATEN_NONE;
}

bool pt_overload_has(const pt_aten_call *call, const char *word)
{
    return call->overload && strstr(call->overload, word);
}

static pt_value *wrong_kind(const pt_aten_call *call, size_t i, const char *wanted)
{
    static const char *const kinds[] = {
        [PT_ATEN_NONE] = "None",   [PT_ATEN_TENSOR] = "a tensor", [PT_ATEN_INT] = "an integer",
        [PT_ATEN_BOOL] = "a bool", [PT_ATEN_DOUBLE] = "a double", [PT_ATEN_STRING] = "a string",
        [PT_ATEN_LIST] = "a list",
    };
    return pt_invalid(call->g, "argument %zu is %s, wanted %s", i, kinds[pt_arg(call, i)->kind],
                      wanted);
}

/* ---- Promotion ---- */

static int category(pteron_dtype t)
{
    if (pt_is_float(t))
        return 3;
    return pt_is_integer(t) ? 2 : t == PTERON_BOOL;
}

/* The narrowest signed type that holds both, as far as there is one. */
static pteron_dtype promote_mixed_signs(pteron_dtype is_signed, pteron_dtype is_unsigned)
{
    if (pteron_dtype_bits(is_signed) > pteron_dtype_bits(is_unsigned))
        return is_signed;
    if (is_unsigned == PTERON_UINT8)
        return PTERON_INT16;
    return is_unsigned == PTERON_UINT16 ? PTERON_INT32 : PTERON_INT64;
}

static pteron_dtype promote(pteron_dtype a, pteron_dtype b)
{
    if (category(a) != category(b))
        return category(a) > category(b) ? a : b;
    if (a != b && pt_is_half(a) && pt_is_half(b))
        return PTERON_FLOAT32;
    if (pt_is_integer(a) && (pt_dtype_min(a) < 0) != (pt_dtype_min(b) < 0))
        return pt_dtype_min(a) < 0 ? promote_mixed_signs(a, b) : promote_mixed_signs(b, a);
    return pteron_dtype_bits(a) > pteron_dtype_bits(b) ? a : b;
}

/* Tensors with axes decide. Those of rank 0, and then numbers, count only if they are of a higher
 * category. */
pteron_dtype pt_arg_promoted(const pt_aten_call *call, uint32_t which)
{
    enum { WITH_AXES, RANK_0, NUMBER, TIERS };
    static const pteron_dtype of_number[PT_ATEN_LIST + 1] = {
        [PT_ATEN_INT] = PTERON_INT64,
        [PT_ATEN_BOOL] = PTERON_BOOL,
        [PT_ATEN_DOUBLE] = PTERON_FLOAT32,
    };
    pteron_dtype tiers[TIERS] = {PTERON_NO_DTYPE};
    for (size_t i = 0; which >> i; i++) {
        const pt_aten_value *arg = pt_arg(call, i);
        if (!(which & PT_ARG(i)))
            continue;
        if (arg->kind == PT_ATEN_TENSOR) {
            int tier = arg->tensor->shape.rank ? WITH_AXES : RANK_0;
            tiers[tier] = promote(tiers[tier], arg->dtype);
        } else {
            tiers[NUMBER] = promote(tiers[NUMBER], of_number[arg->kind]);
        }
    }
    pteron_dtype result = PTERON_NO_DTYPE;
    for (int tier = 0; tier < TIERS; tier++)
        if (category(tiers[tier]) > category(result))
            result = tiers[tier];
    return result;
}

/* ---- Tensors ---- */

pt_value *pt_arg_tensor(const pt_aten_call *call, size_t i)
{
    const pt_aten_value *arg = pt_arg(call, i);
    return arg->kind == PT_ATEN_TENSOR ? arg->tensor : wrong_kind(call, i, "a tensor");
}

pt_value *pt_arg_ranked(const pt_aten_call *call, size_t i, int least_rank, int greatest_rank)
{
    pt_value *x = pt_arg_tensor(call, i);
    if (x->shape.rank >= least_rank && x->shape.rank <= greatest_rank)
        return x;
    if (least_rank == greatest_rank)
        return pt_invalid(call->g, "argument %zu is %s, wanted rank %d", i, pt_value_text(x).text,
                          least_rank);
    return pt_invalid(call->g, "argument %zu is %s, wanted a rank from %d to %d", i,
                      pt_value_text(x).text, least_rank, greatest_rank);
}

pt_value *pt_arg_vector(const pt_aten_call *call, size_t i)
{
    pt_value *x = pt_arg_tensor(call, i);
    return x->shape.rank ? x : pt_to_rank(call->g, x, 1);
}

pt_value *pt_arg_optional(const pt_aten_call *call, size_t i)
{
    if (!pt_arg_given(call, i))
        return NULL;
    pt_value *x = pt_arg_tensor(call, i);

    /* How the exporter writes None where the schema asks for a tensor. */
    bool is_none = x->dtype == PTERON_UINT8 && x->shape.rank == 1 && pt_int_is(x->shape.dim[0], 0);
    return is_none ? NULL : x;
}

pt_value *pt_arg_as(const pt_aten_call *call, size_t i, pteron_dtype dtype)
{
    const pt_aten_value *arg = pt_arg(call, i);
    pteron_dtype computed = pt_compute_dtype(dtype);
    if (arg->kind == PT_ATEN_INT || arg->kind == PT_ATEN_BOOL)
        return pt_int_as(call->g, arg->integer, computed);
    if (arg->kind == PT_ATEN_DOUBLE && !arg->tensor)
        return pt_real(call->g, computed, arg->real);
    if (arg->kind == PT_ATEN_DOUBLE || arg->kind == PT_ATEN_TENSOR)
        return pt_cast(call->g, arg->tensor, computed);
    return wrong_kind(call, i, "a tensor or a number");
}

pt_value *pt_arg_cast(const pt_aten_call *call, size_t i, pteron_dtype dtype)
{
    const pt_aten_value *arg = pt_arg(call, i);
    pt_value *x = pt_arg_as(call, i, dtype);
    if (!pt_is_half(dtype) || (arg->kind == PT_ATEN_TENSOR && arg->dtype == dtype))
        return x;
    return pt_widen(call->g, pt_cast(call->g, x, dtype));
}

pt_value *pt_arg_or(const pt_aten_call *call, size_t i, pteron_dtype dtype, double otherwise)
{
    if (pt_arg_given(call, i))
        return pt_arg_as(call, i, dtype);
    return pt_real(call->g, pt_compute_dtype(dtype), otherwise);
}

pt_value *pt_arg_scale(const pt_aten_call *call, size_t i, pt_value *x)
{
    return pt_mul(call->g, x, pt_arg_or(call, i, x->dtype, 1));
}

/* ---- Numbers ---- */

pt_int pt_arg_int(const pt_aten_call *call, size_t i, int64_t otherwise)
{
    const pt_aten_value *arg = pt_arg(call, i);
    if (arg->kind == PT_ATEN_NONE)
        return pt_int_of(call->g, otherwise);
    if (arg->kind == PT_ATEN_INT || arg->kind == PT_ATEN_BOOL)
        return arg->integer;
    if (arg->kind != PT_ATEN_DOUBLE)
        wrong_kind(call, i, "an integer");
    return pt_item(call->g, pt_arg_as(call, i, PTERON_INT64), 0);
}

int64_t pt_arg_static(const pt_aten_call *call, size_t i, int64_t otherwise)
{
    return pt_require_static(call->g, pt_arg_int(call, i, otherwise), "an attribute");
}

double pt_arg_real(const pt_aten_call *call, size_t i, double otherwise)
{
    const pt_aten_value *arg = pt_arg(call, i);
    if (arg->kind == PT_ATEN_NONE)
        return otherwise;
    if (arg->kind != PT_ATEN_DOUBLE)
        return (double)pt_arg_static(call, i, 0);
    if (arg->tensor)
        pt_unsupported(call->g, "argument %zu is known only at run time, wanted a constant", i);
    return arg->real;
}

bool pt_arg_flag(const pt_aten_call *call, size_t i, bool otherwise)
{
    return pt_arg_static(call, i, otherwise) != 0;
}

int pt_arg_axis(const pt_aten_call *call, size_t i, const pt_value *x, int64_t otherwise)
{
    return pt_axis(call->g, pt_arg_static(call, i, otherwise), x->shape.rank);
}

int pt_arg_mode(const pt_aten_call *call, size_t i, int count)
{
    int64_t mode = pt_arg_static(call, i, 0);
    if (mode >= 0 && mode < count)
        return (int)mode;
    pt_invalid(call->g, "argument %zu is %" PRId64 ", wanted 0 to %d", i, mode, count - 1);
    return 0;
}

int pt_arg_choice(const pt_aten_call *call, size_t i, const char *const *choices)
{
    const pt_aten_value *arg = pt_arg(call, i);
    if (arg->kind != PT_ATEN_STRING) {
        if (arg->kind != PT_ATEN_NONE)
            wrong_kind(call, i, "a string");
        return 0;
    }
    pt_text wanted = {{0}};
    for (int choice = 0; choices[choice]; choice++) {
        if (strcmp(arg->string, choices[choice]) == 0)
            return choice;
        pt_append(wanted.text, sizeof wanted.text, "%s'%s'", choice ? ", " : "", choices[choice]);
    }
    pt_invalid(call->g, "argument %zu is '%s', wanted one of %s", i, arg->string, wanted.text);
    return 0;
}

/* ---- Lists ---- */

pt_aten_call pt_arg_list(const pt_aten_call *call, size_t i)
{
    pt_aten_call list = {.g = call->g};
    if (!pt_arg_given(call, i))
        return list;
    pt_aten_value *arg = &call->args[i];
    list.args = arg->kind == PT_ATEN_LIST ? arg->items : arg;
    list.arg_count = arg->kind == PT_ATEN_LIST ? arg->count : 1;
    return list;
}

pt_shape pt_arg_shape(const pt_aten_call *call, size_t i)
{
    pt_aten_call list = pt_arg_list(call, i);
    pt_shape shape = pt_shape_of(call->g, 0, NULL);
    for (size_t item = 0; item < list.arg_count && pt_graph_ok(call->g); item++)
        pt_shape_push(call->g, &shape, pt_arg_int(&list, item, 0));
    return shape;
}

uint32_t pt_arg_axes(const pt_aten_call *call, size_t i, const pt_value *x)
{
    pt_aten_call list = pt_arg_list(call, i);
    uint32_t axes = 0;
    for (size_t item = 0; item < list.arg_count; item++)
        axes |= 1U << pt_arg_axis(&list, item, x, 0);
    return axes & pt_aten_all_axes(x);
}

void pt_arg_spatial(const pt_aten_call *call, size_t i, int count, int32_t *out)
{
    pt_aten_call list = pt_arg_list(call, i);
    if (list.arg_count > 1 && list.arg_count != (size_t)count)
        pt_invalid(call->g, "argument %zu has %zu entries, wanted 1 or %d", i, list.arg_count,
                   count);
    for (int axis = 0; axis < count && list.arg_count; axis++) {
        int64_t entry = pt_arg_static(&list, list.arg_count > 1 ? (size_t)axis : 0, 0);
        if (entry >= 0 && entry <= INT32_MAX)
            out[axis] = (int32_t)entry;
        else
            pt_invalid(call->g, "argument %zu holds %" PRId64 ", wanted 0 to %d", i, entry,
                       INT32_MAX);
    }
}

/* ---- Results ---- */

pteron_dtype pt_result_dtype(const pt_aten_call *call)
{
    if (call->result_count && call->declared[0].dtype)
        return call->declared[0].dtype;
    return pt_invalid(call->g, "the call has no tensor result, wanted one")->dtype;
}

void pt_result_set(pt_aten_call *call, size_t i, pt_value *x)
{
    if (i < call->result_count)
        call->results[i] = (pt_aten_value){.kind = PT_ATEN_TENSOR, .dtype = x->dtype, .tensor = x};
}

pt_value *pt_result_blank(const pt_aten_call *call, size_t i)
{
    if (i >= call->result_count || !call->declared[i].dtype)
        return pt_real(call->g, PTERON_FLOAT32, 0);
    const pt_aten_declared *declared = &call->declared[i];
    pt_shape shape = pt_shape_of(call->g, (size_t)declared->rank, declared->shape);
    return pt_filled(call->g, pt_compute_dtype(declared->dtype), 0, shape);
}

/* ---- Shared by the families ---- */

pt_value *pt_aten_flat(pt_graph *g, pt_value *x)
{
    return pt_aten_resized(g, x, 1, (pt_int[]){pt_count(g, x)});
}

pt_value *pt_aten_head(pt_graph *g, pt_value *x, int64_t axis, pt_int count)
{
    return pt_slice(g, x, axis, pt_int_of(g, 0), count, 1);
}

pt_value *pt_aten_resized(pt_graph *g, pt_value *x, int rank, const pt_int *extents)
{
    pt_shape shape = pt_shape_from(g, (size_t)rank, extents);
    return pt_reshape(g, x, &shape);
}

pt_value *pt_aten_along(pt_graph *g, pt_value *vector, int axis, int rank)
{
    pt_shape shape = pt_shape_of(g, 0, NULL);
    pt_shape_push(g, &shape, pt_count(g, vector));
    for (int later = axis + 1; later < rank; later++)
        pt_shape_push(g, &shape, pt_int_of(g, 1));
    return pt_reshape(g, vector, &shape);
}

pt_int pt_aten_reduced_count(pt_graph *g, const pt_value *x, uint32_t axes)
{
    pt_int count = pt_int_of(g, 1);
    for (int axis = 0; axis < x->shape.rank; axis++)
        if (axes >> axis & 1)
            count = pt_int_mul(g, count, x->shape.dim[axis]);
    return count;
}

pt_value *pt_aten_marks_passed(pt_graph *g, pt_value *marks, pt_int count)
{
    pt_shape places = pt_shape_of(g, 0, NULL);
    pt_shape_push(g, &places, pt_int_affine(g, count, 1, 1));
    pt_value *hits = pt_scatter(g, pt_filled(g, PTERON_INT64, 0, places), 0, &marks, 1, false,
                                pt_integer(g, PTERON_INT64, 1), PT_COMBINE_SUM);
    return pt_aten_head(g, pt_scan(g, hits, PT_COMBINE_SUM, 0), 0, count);
}
