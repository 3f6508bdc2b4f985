#include "graph/work.h"

#include "graph/op.h"

#include <math.h>

static double extent(const pt_value *v, int axis, pt_env *env)
{
    return (double)pt_env_value(env, v->shape.dim[axis < 0 ? v->shape.rank + axis : axis]);
}

/* An empty axis counts as 1, since the loops around it may still turn. */
static double elements(const pt_value *v, pt_env *env)
{
    double count = 1;
    for (int axis = 0; axis < v->shape.rank; axis++)
        count *= fmax(extent(v, axis, env), 1);
    return count;
}

static double pool_taps(const pt_node *node, pt_env *env)
{
    const pt_pool_attrs *pool = &node->attrs.pool;
    double taps = 1;
    for (int axis = 1; axis < node->out->shape.rank - 1; axis++) {
        double input = extent(node->in[0], axis, env);
        taps *= pool->adaptive ? input / fmax(extent(node->out, axis, env), 1) + 1
                               : fmin(pool->window.size[axis - 1], input);
    }
    return taps;
}

static double fft_taps(int64_t length)
{
    int64_t odd_part = length > 0 ? length / (length & -length) : 0;
    return (double)odd_part + log2((double)length + 1);
}

/* The terms that go into each element of the first result. */
static double taps(const pt_node *node, pt_env *env)
{
    pt_value *const *in = node->in;
    switch (node->op) {
    case PT_OP_CONV: return elements(in[1], env) / fmax(extent(in[1], 0, env), 1);
    case PT_OP_MATMUL: return extent(in[0], -1, env);
    case PT_OP_ATTENTION: return extent(in[1], -2, env) * (extent(in[1], -1, env) + 1);
    case PT_OP_POOL: return pool_taps(node, env);
    case PT_OP_FFT: return fft_taps(pt_env_value(env, in[0]->shape.dim[in[0]->shape.rank - 2]));
    case PT_OP_SORT: return 4 * log2(extent(in[0], -1, env) + 1);
    case PT_OP_RESIZE: return exp2(node->out->shape.rank - 2);
    default: return 0;
    }
}

double pt_node_work(const pt_node *node, pt_env *env)
{
    if (!node->output_count)
        return 0;
    double work = elements(node->out, env) * (1 + taps(node, env));
    uint32_t first_read = node->op == PT_OP_GATHER; /* It reads only what it picks of its source. */
    for (uint32_t i = first_read; i < node->input_count; i++)
        work += node->in[i] ? elements(node->in[i], env) : 0;
    return work;
}
