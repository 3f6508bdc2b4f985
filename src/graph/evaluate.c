/* Host scalars and layouts at run time, when the symbols have values. */
#include "base/checked.h"
#include "graph/graph.h"

void pt_env_bind(pt_env *env, pt_int symbol, int64_t value)
{
    env->values[symbol->id] = value;
    env->epoch++;
}

static bool apply(pt_int a, int64_t *total, int64_t term, int64_t weight)
{
    switch (a->kind) {
    case PT_SCALAR_SUM:
        return pt_checked_mul(term, weight, &term) && pt_checked_add(*total, term, total);
    case PT_SCALAR_PRODUCT: return pt_checked_mul(*total, term, total);
    case PT_SCALAR_MAX: *total = pt_max(*total, term); return true;
    case PT_SCALAR_MIN: *total = pt_min(*total, term); return true;
    default:
        if (term == 0 || (term == -1 && *total == INT64_MIN))
            return false;
        *total = pt_floor_div(*total, term);
        return true;
    }
}

int64_t pt_env_value(pt_env *env, pt_int a)
{
    if (pt_is_static(a) || !env)
        return a->offset;
    if (a->kind == PT_SCALAR_SYMBOL || env->stamps[a->id] == env->epoch) {
        env->stamps[a->id] = env->epoch;
        return env->values[a->id];
    }
    bool is_sum = a->kind == PT_SCALAR_SUM;
    int64_t total = is_sum ? a->offset : pt_env_value(env, a->terms[0].of);
    for (uint32_t i = is_sum ? 0 : 1; i < a->term_count; i++) {
        if (!apply(a, &total, pt_env_value(env, a->terms[i].of), a->terms[i].weight)) {
            env->fault = true;
            total = 0;
        }
    }
    env->stamps[a->id] = env->epoch;
    return env->values[a->id] = a->kind == PT_SCALAR_POSITIVE ? total > 0 : total;
}

pt_tensor pt_value_tensor(const pt_value *v, pt_env *env)
{
    int64_t shape[PT_MAX_RANK] = {0};
    size_t bytes;
    for (int axis = 0; axis < v->shape.rank; axis++)
        shape[axis] = pt_env_value(env, v->shape.dim[axis]);
    if (env && !pt_dense_bytes(v->dtype, v->shape.rank, shape, &bytes)) {
        env->fault = true;
        memset(shape, 0, sizeof shape);
    }
    pt_tensor t = pt_tensor_dense(NULL, v->dtype, v->shape.rank, shape);
    if (!v->layout || pt_tensor_count(&t) == 0)
        return t;
    t.offset = pt_env_value(env, v->layout->offset);
    for (int axis = 0; axis < t.rank; axis++)
        t.stride[axis] = shape[axis] == 1 ? 0 : pt_env_value(env, v->layout->stride[axis]);
    return t;
}

bool pt_constant_tensor(const pt_value *v, pt_tensor *out)
{
    if (!v || !v->is_fixed || pt_root(v)->node->op != PT_OP_CONSTANT)
        return false;
    *out = pt_value_tensor(v, NULL);
    out->data = (void *)pt_root(v)->node->data;
    return true;
}
