#include "runtime/shadow.h"

#include "graph/constant.h"
#include "runtime/rounding.h"

/* A copy on the host of all that a place holds. */
typedef struct copy {
    pt_place place;
    void *data;
    size_t size;
} copy;
typedef PT_LIST(copy) copies;

/* A result that the device must have stored. */
typedef struct result {
    const pt_launch *launch;
    const pt_operand *operand;
    pt_comparison comparison;
} result;

typedef struct shadow {
    const pt_excerpt *excerpt;
    copies inputs; /* As they were before the device ran. */
    PT_LIST(result) results;
    pteron_error *err;
} shadow;

/* One pass of the reference over the excerpt. */
typedef struct pass {
    const shadow *shadow;
    pt_shaker *shaker; /* Or NULL. */
    pt_arena arena;
    copies values;
} pass;

static pteron_status fail_memory(const shadow *s)
{
    return pt_fail(s->err, PTERON_NO_MEMORY, "out of memory while checking %s",
                   s->excerpt->plan.launches->step->node->origin);
}

/* The latest, since a result may take the place of an input. */
static const copy *find(const copies *list, const pt_place *place)
{
    for (size_t i = list->count; i-- > 0;) {
        const pt_place *other = &list->at[i].place;
        if (other->pool == place->pool && other->index == place->index &&
            other->offset == place->offset && other->size == place->size)
            return &list->at[i];
    }
    return NULL;
}

/* ---- The device's side ---- */

static bool is_stored(const pt_place *place)
{
    return place->pool == PT_IN_BUFFER || place->pool == PT_IN_PORT;
}

static pteron_status fetch(const shadow *s, const pt_operand *operand, pt_arena *arena, void **data)
{
    *data = pt_arena_allocate(arena, 1, operand->place.size);
    return *data ? pt_excerpt_read(s->excerpt, &operand->place, *data, s->err) : fail_memory(s);
}

/* A device may keep a float32 value in halves. The reference has it as the graph does. */
static bool widen(copy *halves, pt_arena *arena)
{
    const uint16_t *from = halves->data;
    size_t count = halves->size / sizeof *from;
    float *to = halves->data = PT_NEW(arena, float, count);
    for (size_t i = 0; to && i < count; i++)
        to[i] = pt_f16_to_f32(from[i]);
    halves->size = count * sizeof *to;
    return to;
}

static pteron_status fetch_inputs(shadow *s, const pt_launch *launch, pt_arena *arena)
{
    for (uint32_t i = 0; i < launch->step->node->input_count; i++) {
        const pt_operand *in = &launch->in[i];
        copy fetched = {in->place, NULL, in->place.size};
        if (!is_stored(&in->place) || find(&s->inputs, &in->place))
            continue;
        PT_TRY(fetch(s, in, arena, &fetched.data));
        if (in->tensor.dtype != launch->step->node->in[i]->dtype && !widen(&fetched, arena))
            return fail_memory(s);
        if (!PT_PUSH(arena, &s->inputs, fetched))
            return fail_memory(s);
    }
    return PTERON_OK;
}

static bool quantizes(const pt_node *node)
{
    for (uint32_t i = 0; node->map && i < node->map->step_count; i++)
        if (node->map->steps[i].fn == PT_FN_QUANTIZE)
            return true;
    return false;
}

/* Joined steps may leave unwritten what only they read, even where it has memory. */
static pteron_status fetch_results(shadow *s, size_t index, pt_arena *arena)
{
    const pt_plan *plan = &s->excerpt->plan;
    const pt_launch *launch = &plan->launches[index];
    const pt_node *node = launch->step->node;
    if (plan->launch_count > 1 && launch->step->last_reader < plan->launch_count - index)
        return PTERON_OK;
    for (const pt_operand *out = launch->out; out < launch->out + node->output_count; out++) {
        result r = {launch, out, {out->tensor, out->tensor, plan->options->precision}};
        r.comparison.want.dtype = node->out[out - launch->out].dtype;
        r.comparison.is_quantized = quantizes(node) || node->op == PT_OP_CHOOSE_QPARAMS;
        if (!is_stored(&out->place))
            continue;
        PT_TRY(fetch(s, out, arena, &r.comparison.got.data));
        if (!PT_PUSH(arena, &s->results, r))
            return fail_memory(s);
    }
    return PTERON_OK;
}

/* ---- The reference's side ---- */

static copy source_of(const pass *p, const pt_value *value, const pt_place *place)
{
    const copy *found = find(&p->values, place);
    found = found ? found : find(&p->shadow->inputs, place);
    const pt_value *root = pt_root(value);
    return found ? *found : (copy){*place, (void *)root->node->data, pt_static_bytes(root)};
}

/* Each read is shaken afresh, so that the values between joined steps are shaken too. */
static bool make_input(pass *p, const pt_value *value, const pt_operand *operand, pt_tensor *in)
{
    copy source = source_of(p, value, &operand->place);
    *in = operand->tensor;
    in->dtype = value->dtype;
    in->data = p->shaker ? pt_arena_copy(&p->arena, source.data, source.size) : source.data;
    if (p->shaker && in->data)
        pt_shake(p->shaker, in->dtype, in->data, source.size);
    return in->data || !p->shaker;
}

static bool make_result(pass *p, const pt_value *value, const pt_operand *operand, pt_tensor *out)
{
    size_t size = (size_t)pt_tensor_count(&operand->tensor) * pt_dtype_size(value->dtype);
    *out = operand->tensor;
    out->dtype = value->dtype;
    out->data = pt_arena_allocate(&p->arena, 1, size);
    return out->data && PT_PUSH(&p->arena, &p->values, (copy){operand->place, out->data, size});
}

static pteron_status compute_launch(pass *p, const pt_launch *launch, pteron_error *err)
{
    const pt_node *node = launch->step->node;
    pt_tensor *in = PT_NEW(&p->arena, pt_tensor, node->input_count), out[PT_MAX_KERNEL_RESULTS];
    bool ok = in, is_empty = true;
    for (uint32_t i = 0; ok && i < node->input_count; i++)
        ok = !node->in[i] || make_input(p, node->in[i], &launch->in[i], &in[i]);
    for (uint32_t i = 0; ok && i < node->output_count; i++) {
        ok = make_result(p, &node->out[i], &launch->out[i], &out[i]);
        is_empty &= pt_tensor_count(&out[i]) == 0;
    }
    if (!ok)
        return PTERON_NO_MEMORY;
    if (is_empty)
        return PTERON_OK;
    PT_TRY(pt_op_row(node->op)->reference(node, in, out, err));
    if (p->shaker)
        pt_shake_ties(p->shaker, node, in, out);
    return PTERON_OK;
}

/* Fails only for lack of memory or time. A launch that the reference refuses goes in the verdict.
 */
static pteron_status compute(pass *p, pt_verdict *verdict)
{
    const shadow *s = p->shadow;
    const pt_plan *plan = &s->excerpt->plan;
    for (const pt_launch *l = plan->launches; l < plan->launches + plan->launch_count; l++) {
        PT_TRY(pt_stop_check(s->excerpt->request->stop, s->err));
        pteron_error refusal;
        pteron_status status = compute_launch(p, l, &refusal);
        if (status == PTERON_NO_MEMORY)
            return fail_memory(s);
        if (status != PTERON_OK) {
            *verdict = (pt_verdict){l};
            pt_append(verdict->how.text, sizeof verdict->how.text,
                      "it gives a result, wanted the error: %s", refusal.message);
            break;
        }
    }
    return PTERON_OK;
}

/* ---- Judging ---- */

static pt_verdict judge(const shadow *s)
{
    pt_verdict verdict = {0};
    for (size_t i = 0; i < s->results.count && !verdict.wrong; i++)
        if (pt_comparison_fails(&s->results.at[i].comparison, &verdict.how))
            verdict.wrong = s->results.at[i].launch;
    return verdict;
}

static pteron_status admit_shake(shadow *s, int turn)
{
    const pt_stage_options *options = s->excerpt->plan.options;
    pass p = {s, &(pt_shaker){options->precision, turn}, {options->allocator}};
    pt_verdict refusal = {0};
    pteron_status status = compute(&p, &refusal);
    for (size_t i = 0; status == PTERON_OK && !refusal.wrong && i < s->results.count; i++) {
        result *r = &s->results.at[i];
        pt_tensor moved = r->comparison.want;
        moved.data = find(&p.values, &r->operand->place)->data;
        pt_comparison_admit(&r->comparison, &moved);
    }
    pt_arena_free(&p.arena);
    return status;
}

static pteron_status compare(shadow *s, pass *exact, pt_verdict *verdict)
{
    PT_TRY(compute(exact, verdict));
    if (verdict->wrong)
        return PTERON_OK;
    for (size_t i = 0; i < s->results.count; i++) {
        pt_comparison *c = &s->results.at[i].comparison;
        c->want.data = find(&exact->values, &s->results.at[i].operand->place)->data;
        c->spreads = PT_NEW(&exact->arena, double, (size_t)pt_tensor_count(&c->want));
        if (!c->spreads)
            return fail_memory(s);
    }
    *verdict = judge(s);
    for (int turn = 0; turn < PT_SHAKES && verdict->wrong; turn++) {
        PT_TRY(admit_shake(s, turn));
        *verdict = judge(s);
    }
    return PTERON_OK;
}

pteron_status pt_shadow(const pt_excerpt *excerpt, pt_arena *arena, pt_verdict *verdict,
                        pteron_error *err)
{
    shadow s = {excerpt, .err = err};
    *verdict = (pt_verdict){0};
    for (size_t i = 0; i < excerpt->plan.launch_count; i++)
        PT_TRY(fetch_inputs(&s, &excerpt->plan.launches[i], arena));
    PT_TRY(pt_excerpt_run(excerpt, err));
    for (size_t i = 0; i < excerpt->plan.launch_count; i++)
        PT_TRY(fetch_results(&s, i, arena));
    pass exact = {&s, NULL, {arena->allocator}};
    pteron_status status = compare(&s, &exact, verdict);
    pt_arena_free(&exact.arena);
    return status;
}
