/* Pooling: each result is a fold over the box of its window that lies inside the input. */
#include "cpu/geometry.h"
#include "cpu/kernel.h"
#include "cpu/numbers.h"
#include "cpu/strided.h"

#include <math.h>

/* The taps of one output on one axis. */
typedef struct reach {
    int64_t first, count;
    int64_t weight; /* Its factor of a mean's divisor. */
} reach;

typedef struct pool_state {
    const pt_isa *isa;
    const pt_pool_attrs *attrs;
    const pt_tensor *x, *out;
    pt_geometry g;
    reach *reaches[PT_SPATIAL];
    int64_t bands; /* Of channels. */
    bool has_vector_loop;
    pt_combiner combiner;
} pool_state;

typedef struct box {
    int64_t position, pixel; /* Of its first tap: in x, and in the flattened spatial axes. */
    int64_t counts[PT_SPATIAL];
    double divisor;
    int64_t result, channels;
} box;

static bool pool_claim(const pt_node *node, pt_claim *claim)
{
    *claim = (pt_claim){node->attrs.pool.indices ? "pool_indices" : "pool", .strided_rows = 1};
    return true;
}

/* The taps from `start` on that are before `end`. */
static int64_t taps_before(const pt_axis_geometry *axis, int64_t start, int64_t end)
{
    return pt_min(pt_ceil_div(pt_max(end - start, 0), axis->dilation), axis->size);
}

static reach reach_of(const pt_pool_attrs *attrs, const pt_axis_geometry *axis, int64_t output)
{
    if (attrs->adaptive) {
        int64_t first = output * axis->inputs / axis->outputs;
        int64_t count = pt_ceil_div((output + 1) * axis->inputs, axis->outputs) - first;
        return (reach){first, count, count};
    }
    int64_t start = pt_input_at(axis, output, 0), skipped = taps_before(axis, start, 0);
    int64_t count = pt_max(taps_before(axis, start, axis->inputs) - skipped, 0);
    int64_t padded = taps_before(axis, start, axis->inputs + axis->after);
    return (reach){count ? start + skipped * axis->dilation : 0, count,
                   attrs->counts_padding ? padded : count};
}

static void fold_vectors(const pool_state *s, const box *b)
{
    int64_t size = s->x->dtype == PTERON_FLOAT32 ? 4 : 1;
    bool is_mean = s->attrs->combine == PT_COMBINE_MEAN;
    pt_fold fold = {(const char *)s->x->data + b->position * size,
                    s->x->dtype,
                    is_mean ? PT_COMBINE_SUM : PT_COMBINE_MAX,
                    .channels = b->channels,
                    .scale = is_mean ? 1 / (float)b->divisor : 1,
                    .out = (char *)s->out->data + b->result * size};
    for (int i = 0; i < PT_SPATIAL; i++) {
        fold.counts[i] = b->counts[i];
        fold.strides[i] = s->g.axes[i].step * s->g.axes[i].dilation;
    }
    s->isa->rows->fold(&fold);
}

/* Notes `pixel` for each channel whose maximum has just been beaten, or is a NaN once more. */
static void note_maxima(const pool_state *s, const box *b, const pt_number *before,
                        const pt_number *after, const pt_number *next, int64_t pixel)
{
    int64_t *indices = (int64_t *)s->out[1].data + b->result;
    bool is_real = pt_is_float(s->x->dtype);
    for (int64_t c = 0; c < b->channels; c++)
        if (before[c].i != after[c].i || (is_real && isnan(next[c].f)))
            indices[c] = pixel;
}

static void fold_numbers(const pool_state *s, const box *b)
{
    pt_number totals[PT_NUMBERS_AT_ONCE], before[PT_NUMBERS_AT_ONCE], next[PT_NUMBERS_AT_ONCE];
    bool has_taps = b->counts[PT_DEPTH] && b->counts[PT_HEIGHT] && b->counts[PT_WIDTH];
    for (int64_t c = 0; c < b->channels; c++) {
        totals[c] = s->combiner.identity;
        if (s->attrs->indices)
            ((int64_t *)s->out[1].data)[b->result + c] = has_taps ? b->pixel : 0;
    }
    for (int64_t tap[PT_SPATIAL] = {0}; has_taps;
         has_taps = pt_index_next(tap, b->counts, PT_SPATIAL)) {
        int64_t position = b->position, pixel = 0;
        for (int i = 0; i < PT_SPATIAL; i++) {
            position += tap[i] * s->g.axes[i].dilation * s->g.axes[i].step;
            pixel = pixel * s->g.axes[i].inputs + tap[i] * s->g.axes[i].dilation;
        }
        memcpy(before, totals, (size_t)b->channels * sizeof *totals);
        pt_load_numbers((pt_run){s->x, position, 1, b->channels}, next);
        s->combiner.each(totals, next, b->channels);
        if (s->attrs->indices)
            note_maxima(s, b, before, totals, next, b->pixel + pixel);
    }
    for (int64_t c = 0; s->attrs->combine == PT_COMBINE_MEAN && c < b->channels; c++)
        totals[c].f /= b->divisor;
    pt_store_numbers((pt_run){s->out, b->result, 1, b->channels}, totals);
}

static void pool_line(const pool_state *s, int64_t number, int64_t channel)
{
    const pt_geometry *g = &s->g;
    pt_line line = pt_line_at(g, number);
    int64_t width = g->axes[PT_WIDTH].outputs;
    for (int64_t x = 0; x < width; x++) {
        box b = {s->x->offset + line.image * g->image_step + channel, .divisor = 1,
                 .result = (number * width + x) * g->channels + channel,
                 .channels = pt_min(PT_NUMBERS_AT_ONCE, g->channels - channel)};
        for (int i = 0; i < PT_SPATIAL; i++) {
            const reach *taps = &s->reaches[i][i == PT_WIDTH ? x : line.at[i]];
            b.position += taps->first * g->axes[i].step;
            b.pixel = b.pixel * g->axes[i].inputs + taps->first;
            b.counts[i] = taps->count;
            b.divisor *= (double)taps->weight;
        }
        b.divisor = s->attrs->divisor ? s->attrs->divisor : b.divisor > 0 ? b.divisor : 1;
        (s->has_vector_loop ? fold_vectors : fold_numbers)(s, &b);
    }
}

static void pool_lines(const void *state, int64_t first, int64_t end, void *workspace)
{
    (void)workspace;
    const pool_state *s = state;
    for (int64_t item = first; item < end; item++)
        pool_line(s, item / s->bands, item % s->bands * PT_NUMBERS_AT_ONCE);
}

static void pool_record(pt_recorder *r, void *state)
{
    pool_state *s = state;
    const pt_pool_attrs *attrs = &r->node->attrs.pool;
    pteron_dtype dtype = r->in->dtype;
    pt_window window = pt_window_resolve(&attrs->window, false, r->in, r->out);
    *s = (pool_state){r->isa, attrs, r->in, r->out,
                      pt_geometry_of(attrs->adaptive ? NULL : &window, r->in, r->out)};
    s->bands = pt_ceil_div(s->g.channels, PT_NUMBERS_AT_ONCE);
    s->combiner = pt_combiner_of(attrs->combine, dtype);
    s->has_vector_loop = !attrs->indices && pt_tensor_count(r->in) &&
                         (dtype == PTERON_FLOAT32 || dtype == PTERON_INT8 || dtype == PTERON_UINT8);
    double taps = (double)s->g.images * (double)s->g.channels;
    for (int i = 0; i < PT_SPATIAL; i++) {
        const pt_axis_geometry *axis = &s->g.axes[i];
        s->reaches[i] = pt_record_allocate(r, (size_t)axis->outputs, sizeof(reach));
        if (!s->reaches[i])
            return;
        for (int64_t output = 0; output < axis->outputs; output++)
            s->reaches[i][output] = reach_of(attrs, axis, output);
        taps *= (double)axis->outputs * (double)pt_max(s->reaches[i][axis->outputs / 2].count, 1);
    }
    pt_record_job(r, pool_lines, s, pt_line_count(&s->g) * s->bands,
                  taps * (s->has_vector_loop ? 0.1 : 1), 0);
}

const pt_kernel pt_kernel_pool = {pool_claim, NULL, pool_record, 0, sizeof(pool_state)};
