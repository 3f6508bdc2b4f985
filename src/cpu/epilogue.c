/* Splitting an epilogue into its tail and the rest, and running the rest. */
#include "cpu/epilogue.h"

#include <math.h>

/* ---- Matching ---- */

/* A walk from operand 0 along steps that are each the only user of the one before. */
typedef struct chain {
    const pt_node *node;
    const pt_map *map;
    int at; /* The register that it has reached. */
} chain;

static int first_operand_input(const pt_node *node)
{
    return (int)pt_op_row(node->op)->max_inputs - 1;
}

static bool is_at_end(const chain *c)
{
    return !c->map || c->at == PT_MAP_FIRST_STEP + (int)c->map->step_count - 1;
}

static const pt_map_step *next_step(const chain *c)
{
    const pt_map_step *user = NULL;
    int uses = 0;
    for (uint32_t i = 0; !is_at_end(c) && i < c->map->step_count; i++)
        for (int arg = 0; arg < pt_fn_arity((pt_fn)c->map->steps[i].fn); arg++)
            if (c->map->steps[i].arg[arg] == c->at) {
                user = &c->map->steps[i];
                uses++;
            }
    return uses == 1 ? user : NULL;
}

static void advance(chain *c, const pt_map_step *step)
{
    c->at = PT_MAP_FIRST_STEP + (int)(step - c->map->steps);
}

/* The value of an immediate. Anything else gives NaN, which no match accepts. */
static float immediate(const chain *c, int reg)
{
    if (reg < PT_MAP_FIRST_IMMEDIATE || reg >= PT_MAP_FIRST_STEP)
        return NAN;
    pt_number number = c->map->immediates[reg - PT_MAP_FIRST_IMMEDIATE];
    return pt_is_float((pteron_dtype)c->map->dtypes[reg]) ? (float)number.f : (float)number.i;
}

static bool is_byte(const chain *c, int reg)
{
    return c->map->dtypes[reg] == PTERON_INT8 || c->map->dtypes[reg] == PTERON_UINT8;
}

static float clamped(float a, float low, float high)
{
    return fminf(fmaxf(a, low), high);
}

/* Narrows low and high by any clamps that come next. */
static void match_clamps(chain *c, float *low, float *high)
{
    for (const pt_map_step *step; (step = next_step(c)); advance(c, step)) {
        float other = immediate(c, step->arg[step->arg[0] == c->at]), least = NAN, most = NAN;
        if (step->fn == PT_FN_MIN || step->fn == PT_FN_MAX) {
            least = step->fn == PT_FN_MAX ? other : -INFINITY;
            most = step->fn == PT_FN_MIN ? other : INFINITY;
        } else if (step->fn == PT_FN_CLAMP) {
            least = immediate(c, step->arg[1]);
            most = immediate(c, step->arg[2]);
        }
        if (isnan(least) || isnan(most))
            return;
        *low = clamped(*low, least, most);
        *high = clamped(*high, least, most);
    }
}

/* A quantize to 8 bits and the clamps after it, of a value that is to be kept from low to high. */
static bool match_quantizer(chain *c, float low, float high, pt_quantizer *out)
{
    const pt_map_step *step = next_step(c);
    if (!step || step->fn != PT_FN_QUANTIZE)
        return false;
    float multiplier = immediate(c, step->arg[1]), zero = immediate(c, step->arg[2]);
    advance(c, step);
    if (!is_byte(c, c->at) || !isnormal(multiplier) || multiplier < 0 ||
        !(fabsf(zero) <= 0x1p13F) || zero != rintf(zero))
        return false;
    pteron_dtype dtype = (pteron_dtype)c->map->dtypes[c->at];
    float least = (float)pt_dtype_min(dtype), most = (float)pt_dtype_max(dtype);
    low = clamped(rintf(low * multiplier) + zero, least, most);
    high = clamped(rintf(high * multiplier) + zero, least, most);
    match_clamps(c, &low, &high);
    *out = (pt_quantizer){multiplier, low - zero, high - zero, (int32_t)zero};
    return true;
}

/* Clamps, a quantize, and the dequantize that undoes it. */
static void match_rounding(chain *c, pt_tail *tail)
{
    chain trial = *c;
    float low = -INFINITY, high = INFINITY;
    match_clamps(&trial, &low, &high);
    if (!match_quantizer(&trial, low, high, &tail->rounding))
        return;
    const pt_map_step *step = next_step(&trial);
    if (!step || step->fn != PT_FN_DEQUANTIZE || isnan(immediate(c, step->arg[1])) ||
        immediate(c, step->arg[2]) != (float)tail->rounding.zero)
        return;
    tail->rounds = true;
    tail->rounded_scale = immediate(c, step->arg[1]);
    advance(c, step);
}

static void match_addend(chain *c, pt_tail_kind kind, pt_tail *tail)
{
    const pt_map_step *step = next_step(c);
    if (!step || step->fn != PT_FN_ADD)
        return;
    int reg = step->arg[step->arg[0] == c->at];
    if (reg >= PT_MAP_FIRST_STEP && kind == PT_TAIL_QUANTIZE) {
        const pt_map_step *source = &c->map->steps[reg - PT_MAP_FIRST_STEP];
        reg = source->arg[0];
        tail->addend_scale = immediate(c, source->arg[1]);
        tail->addend_zero = immediate(c, source->arg[2]);
        if (source->fn != PT_FN_DEQUANTIZE || !is_byte(c, reg) ||
            isnan(tail->addend_scale + tail->addend_zero))
            return;
    }
    if (reg == 0 || reg >= PT_MAP_FIRST_IMMEDIATE)
        return;
    const pt_shape *shape = &c->node->in[first_operand_input(c->node) + reg]->shape;
    if (shape->dim[shape->rank - 1] != c->node->out->shape.dim[shape->rank - 1])
        return;
    tail->addend = reg;
    tail->addend_dtype = (pteron_dtype)c->map->dtypes[reg];
    advance(c, step);
}

static chain match_tail(const pt_node *node, pt_tail_kind kind, pt_tail *tail)
{
    chain c = {node, node->map, 0};
    *tail = (pt_tail){.low = -INFINITY, .high = INFINITY};
    if (kind >= PT_TAIL_QUANTIZE)
        match_rounding(&c, tail);
    if (kind >= PT_TAIL_ADD)
        match_addend(&c, kind, tail);
    if (kind >= PT_TAIL_CLAMP)
        match_clamps(&c, &tail->low, &tail->high);
    tail->clamps = tail->low != -INFINITY || tail->high != INFINITY;
    chain trial = c;
    tail->quantizes = kind >= PT_TAIL_QUANTIZE &&
                      match_quantizer(&trial, tail->low, tail->high, &tail->quantizer) &&
                      is_at_end(&trial);
    return tail->quantizes ? trial : c;
}

void pt_epilogue_claim(const pt_node *node, pt_tail_kind kind, pt_claim *claim)
{
    pt_tail tail;
    chain c = match_tail(node, kind, &tail);
    if (tail.addend && is_at_end(&c))
        claim->overwrites |= 1U << (first_operand_input(node) + tail.addend);
}

pteron_status pt_epilogue_prepare(pt_preparer *p, pt_tail_kind kind, pt_epilogue *out)
{
    chain c = match_tail(p->node, kind, &out->tail);
    if (is_at_end(&c))
        return PTERON_OK;
    out->rest = pt_program_compile(p->arena, p->isa, c.map, c.at);
    return out->rest ? PTERON_OK : pt_fail_memory(p->err, sizeof *c.map);
}

/* ---- Running ---- */

pt_finisher pt_finisher_of(const pt_recorder *r, const pt_epilogue *epilogue)
{
    int last = r->out->rank - 1;
    pt_finisher f = {
        .epilogue = epilogue,
        .out = r->out,
        .operands = r->in + first_operand_input(r->node),
        .operand_count = r->node->map ? r->node->map->operand_count : 0,
        .columns = r->out->shape[last],
        .out_size = (int64_t)pt_dtype_size(r->out->dtype),
        .needs_staging = epilogue->rest && r->out->dtype != PTERON_FLOAT32,
        .workspace = epilogue->rest ? pt_program_workspace(epilogue->rest) : 0,
        .nanoseconds = epilogue->rest ? pt_program_nanoseconds(epilogue->rest) : 0,
    };
    for (int i = 1; i < f.operand_count; i++) {
        const pt_tensor *operand = &f.operands[i];
        f.column_strides[i] = operand->shape[last] > 1;
        f.row_strides[i] = pt_extent_of(operand, 0, last) > 1 ? operand->shape[last] : 0;
    }
    return f;
}

static pt_matrix operand_matrix(const pt_finisher *f, int operand, const pt_region *region)
{
    const pt_tensor *t = &f->operands[operand];
    int64_t row = f->row_strides[operand], column = f->column_strides[operand];
    return (pt_matrix){t->data, t->offset + region->row * row + region->column * column,
                       row * region->row_step, column};
}

static pt_matrix result_matrix(const pt_finisher *f, const pt_region *region)
{
    return (pt_matrix){f->out->data, region->row * f->columns + region->column,
                       f->columns * region->row_step, 1};
}

pt_target pt_finisher_target(const pt_finisher *f, const pt_region *region, pt_target staging)
{
    if (f->needs_staging)
        return staging;
    pt_matrix m = result_matrix(f, region);
    return (pt_target){(char *)m.data + m.position * f->out_size, m.row};
}

pt_target pt_finisher_addend(const pt_finisher *f, const pt_region *region)
{
    const pt_tail *tail = &f->epilogue->tail;
    if (!tail->addend)
        return (pt_target){0};
    pt_matrix m = operand_matrix(f, tail->addend, region);
    int64_t size = tail->addend_dtype == PTERON_FLOAT32 ? 4 : 1;
    return (pt_target){(char *)m.data + m.position * size, m.row};
}

static void run_rest(const pt_finisher *f, const pt_region *region, pt_target target, pt_matrix out,
                     void *workspace)
{
    pt_matrix operands[PT_MAP_OPERANDS];
    operands[0] = (pt_matrix){target.data, 0, target.stride, 1};
    for (int i = 1; i < f->operand_count; i++)
        operands[i] = operand_matrix(f, i, region);
    pt_program_run(f->epilogue->rest, region->rows, region->columns, out, operands, workspace);
}

void pt_finish(const pt_finisher *f, const pt_region *region, pt_target target, void *workspace)
{
    if (f->epilogue->rest)
        run_rest(f, region, target, result_matrix(f, region), workspace);
}

void pt_finish_aside(const pt_finisher *f, const pt_region *region, pt_target target,
                     void *workspace)
{
    if (f->epilogue->rest)
        run_rest(f, region, target, (pt_matrix){target.data, 0, target.stride, 1}, workspace);
}
