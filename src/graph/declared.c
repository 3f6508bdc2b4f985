#include "graph/declared.h"

#include "graph/build.h"

#include <math.h>

pt_value *pt_as_declared(pt_graph *g, pt_value *x, pteron_dtype dtype)
{
    if (!g->declared || !x || x->dtype != PTERON_FLOAT32 || !pt_is_half(dtype))
        return x;
    return pt_widen(g, pt_cast(g, x, dtype));
}

static double first_overflow(const pt_tensor *t)
{
    int64_t index[PT_MAX_RANK] = {0};
    for (bool more = pt_tensor_count(t) > 0; more; more = pt_index_next(index, t->shape, t->rank)) {
        double number = pt_tensor_load_real(t, pt_tensor_position(t, index));
        if (isfinite(number) && isinf(pt_f16_to_f32(pt_f32_to_f16((float)number))))
            return number;
    }
    return 0;
}

void pt_declared_watch(pt_declared *declared, const pt_node *node, const pt_tensor *in,
                       const char *origin)
{
    if (!declared || !pt_is_one_step(node, PT_FN_CAST) || !pt_is_half(node->out->dtype))
        return;
    declared->roundings++;
    if (declared->overflow != 0 || node->out->dtype != PTERON_FLOAT16)
        return;
    pt_number immediate = node->map->immediates[0];
    pteron_dtype of_immediate =
        pt_is_float(node->map->dtypes[PT_MAP_FIRST_IMMEDIATE]) ? PTERON_FLOAT64 : PTERON_INT64;
    declared->overflow =
        first_overflow(node->input_count ? in : &(pt_tensor){&immediate, of_immediate});
    if (declared->overflow != 0)
        pt_append(declared->origin, sizeof declared->origin, "%s", origin);
}
