/* Reduce, arg-reduce and scan, over a dense tensor seen as [outer, length, inner]. */
#include "cpu/kernel.h"
#include "cpu/numbers.h"
#include "cpu/strided.h"

#include <math.h>

/* An item is a part of the length, for a band of the inner axis. Only float32 reductions have more
 * than one part. How many depends on the shape alone, and so then does the order of the sums. */
typedef struct sweep {
    const pt_isa *isa;
    const pt_tensor *in, *out;
    pt_combine combine;
    pt_combiner combiner;
    int64_t outer, length, inner;
    int64_t parts, part_length, bands;
    double divisor;
} sweep;

typedef struct sweep_item {
    int64_t from, length; /* The position of its first element, and the rows that it has. */
    int64_t to, width;    /* The position of its first result in [outer, parts, inner]. */
} sweep_item;

static sweep sweep_of(const pt_recorder *r, int axes)
{
    const pt_axis_attrs *along = &r->node->attrs.along;
    const pt_tensor *x = r->in;
    sweep s = {r->isa, x, r->out, along->combine, pt_combiner_of(along->combine, x->dtype)};
    s.outer = pt_extent_of(x, 0, along->axis);
    s.length = s.part_length = pt_extent_of(x, along->axis, along->axis + axes);
    s.inner = pt_extent_of(x, along->axis + axes, x->rank);
    s.parts = 1;
    s.bands = pt_ceil_div(s.inner, PT_NUMBERS_AT_ONCE);
    s.divisor = 1;
    return s;
}

static sweep_item locate(const sweep *s, int64_t item)
{
    if (s->bands == 1 && s->parts == 1) /* Items may be so short that dividing would dominate. */
        return (sweep_item){s->in->offset + item * s->length * s->inner, s->length, item * s->inner,
                            s->inner};
    int64_t column = item % s->bands * PT_NUMBERS_AT_ONCE, row = item / s->bands;
    int64_t start = row % s->parts * s->part_length;
    return (sweep_item){s->in->offset + (row / s->parts * s->length + start) * s->inner + column,
                        pt_min(s->part_length, s->length - start), row * s->inner + column,
                        pt_min(PT_NUMBERS_AT_ONCE, s->inner - column)};
}

static void record_sweep(pt_recorder *r, pt_work run, const sweep *s, double element_nanoseconds)
{
    double elements = (double)s->outer * (double)s->inner * (double)pt_max(s->length, 1);
    pt_record_job(r, run, s, s->outer * s->parts * s->bands, elements * element_nanoseconds, 0);
}

static bool sweep_claim(const pt_node *node, pt_claim *claim)
{
    claim->kernel = pt_op_row(node->op)->name;
    claim->overwrites = node->op == PT_OP_SCAN;
    return true;
}

/* Loads as much as fits of one column of an item, from row `row` on. Returns how much that is. */
static int64_t load_down(const sweep *s, const sweep_item *item, int64_t column, int64_t row,
                         pt_number *numbers)
{
    int64_t count = pt_min(PT_NUMBERS_AT_ONCE, item->length - row);
    pt_load_numbers((pt_run){s->in, item->from + row * s->inner + column, s->inner, count},
                    numbers);
    return count;
}

/* ---- Reduce and scan ---- */

static void reduce_floats(const void *state, int64_t first, int64_t end, void *workspace)
{
    (void)workspace;
    const sweep *s = state;
    pt_combine combine = s->combine == PT_COMBINE_MEAN ? PT_COMBINE_SUM : s->combine;
    float scale = (float)(1 / s->divisor);
    for (int64_t i = first; i < end; i++) {
        sweep_item item = locate(s, i);
        const float *x = (const float *)s->in->data + item.from;
        float *out = (float *)s->out->data + item.to;
        if (s->inner == 1)
            *out = (float)(s->isa->rows->reduce(x, item.length, combine) / s->divisor);
        else
            s->isa->rows->fold(&(pt_fold){x,
                                          PTERON_FLOAT32,
                                          combine,
                                          {1, 1, item.length},
                                          {0, 0, s->inner},
                                          item.width,
                                          scale,
                                          out});
    }
}

/* Leaves the item's totals, and for a scan also stores each running result. */
static void combine_item(const sweep *s, const sweep_item *item, bool scans, pt_number *totals)
{
    pt_number next[PT_NUMBERS_AT_ONCE];
    for (int64_t i = 0; i < item->width; i++)
        totals[i] = s->combiner.identity;
    for (int64_t row = 0, rows = 1; row < item->length; row += rows) {
        pt_run run = {s->in, item->from + row * s->inner, 1, item->width};
        if (s->inner == 1) {
            run.count = rows = load_down(s, item, 0, row, next);
            *totals = s->combiner.along(*totals, next, rows);
        } else {
            pt_load_numbers(run, next);
            s->combiner.each(totals, next, item->width);
        }
        if (scans)
            pt_store_numbers((pt_run){s->out, run.position - s->in->offset, 1, run.count},
                             s->inner == 1 ? next : totals);
    }
}

static void reduce_numbers(const void *state, int64_t first, int64_t end, void *workspace)
{
    (void)workspace;
    const sweep *s = state;
    pt_number totals[PT_NUMBERS_AT_ONCE];
    for (int64_t i = first; i < end; i++) {
        sweep_item item = locate(s, i);
        combine_item(s, &item, false, totals);
        for (int64_t j = 0; s->combine == PT_COMBINE_MEAN && j < item.width; j++)
            totals[j].f /= s->divisor;
        pt_store_numbers((pt_run){s->out, item.to, 1, item.width}, totals);
    }
}

/* Any and all along rows: each is a search for the one value that settles it. */
static void reduce_bools(const void *state, int64_t first, int64_t end, void *workspace)
{
    (void)workspace;
    const sweep *s = state;
    bool settling = s->combine == PT_COMBINE_MAX;
    for (int64_t i = first; i < end; i++) {
        const uint8_t *row = (const uint8_t *)s->in->data + s->in->offset + i * s->length;
        ((uint8_t *)s->out->data)[i] =
            (memchr(row, settling, (size_t)s->length) != NULL) == settling;
    }
}

typedef struct reduce_state {
    sweep parts, whole;
    pt_tensor partials;
} reduce_state;

/* A long reduction is done in parts first, which threads can share and which rounds less. */
static void record_parts(pt_recorder *r, reduce_state *s)
{
    enum { PART_ELEMENTS = 16384, LEAST_ROWS = 128, MOST_ROWS = 1024 };
    int64_t rows = pt_min(pt_max(PART_ELEMENTS / s->whole.inner, LEAST_ROWS), MOST_ROWS);
    s->parts = s->whole;
    s->parts.part_length = s->whole.inner == 1 ? PART_ELEMENTS : rows;
    s->parts.parts = pt_ceil_div(s->whole.length, s->parts.part_length);
    if (s->parts.parts <= 2)
        return;
    size_t count = (size_t)(s->whole.outer * s->parts.parts * s->whole.inner);
    s->partials.data = pt_record_scratch(r, count * sizeof(float));
    s->whole.in = s->parts.out = &s->partials;
    s->whole.length = s->whole.part_length = s->parts.parts;
    record_sweep(r, reduce_floats, &s->parts, 0.1);
}

static void reduce_record(pt_recorder *r, void *state)
{
    reduce_state *s = state;
    s->whole = sweep_of(r, r->node->attrs.along.count);
    int64_t length = s->whole.length;
    bool is_vector = r->in->dtype == PTERON_FLOAT32 && length > 0;
    if (is_vector)
        record_parts(r, s);
    if (s->whole.combine == PT_COMBINE_MEAN)
        s->whole.divisor = (double)length;
    if (r->in->dtype == PTERON_BOOL && s->whole.inner == 1 && length > 0)
        record_sweep(r, reduce_bools, &s->whole, 0.05);
    else
        record_sweep(r, is_vector ? reduce_floats : reduce_numbers, &s->whole, is_vector ? 0.1 : 1);
}

static void scan_items(const void *state, int64_t first, int64_t end, void *workspace)
{
    (void)workspace;
    pt_number totals[PT_NUMBERS_AT_ONCE];
    for (int64_t i = first; i < end; i++) {
        sweep_item item = locate(state, i);
        combine_item(state, &item, true, totals);
    }
}

static void scan_record(pt_recorder *r, void *state)
{
    *(sweep *)state = sweep_of(r, 1);
    record_sweep(r, scan_items, state, 1.5);
}

/* ---- Arg-reduce ---- */

static int64_t find_float(const sweep *s, const float *x)
{
    float extreme = s->isa->rows->reduce(x, s->length, s->combine);
    int64_t index = 0;
    while (x[index] != extreme && !isnan(x[index]))
        index++;
    return index;
}

/* The greatest of keys that have the level above the index, both turned to favour the winner. */
static int64_t find_byte(const sweep *s, const uint8_t *x)
{
    enum { INDEX_BITS = 48 };
    uint64_t flip =
        (s->in->dtype == PTERON_INT8 ? 0x80 : 0) ^ (s->combine == PT_COMBINE_MIN ? 0xff : 0);
    uint64_t last = ((uint64_t)1 << INDEX_BITS) - 1;
    int64_t best = 0;
    for (int64_t i = 0; i < s->length; i++)
        best = pt_max(best, (int64_t)((x[i] ^ flip) << INDEX_BITS | (last - (uint64_t)i)));
    return (int64_t)(~(uint64_t)best & last);
}

static int64_t find_extreme(const sweep *s, const sweep_item *item, int64_t column)
{
    if (s->inner == 1 && s->in->dtype == PTERON_FLOAT32)
        return find_float(s, (const float *)s->in->data + item->from);
    if (s->inner == 1 && (s->in->dtype == PTERON_INT8 || s->in->dtype == PTERON_UINT8))
        return find_byte(s, (const uint8_t *)s->in->data + item->from);
    pt_number next[PT_NUMBERS_AT_ONCE], best = s->combiner.identity;
    int64_t index = 0;
    for (int64_t row = 0; row < item->length; row += PT_NUMBERS_AT_ONCE) {
        int64_t count = load_down(s, item, column, row, next), before = best.i, earlier = 0;
        best = s->combiner.along(best, next, count);
        /* The running extreme is final from its own place on. */
        for (int64_t i = 0; i < count; i++)
            earlier += next[i].i != best.i;
        index = best.i == before ? index : row + earlier;
    }
    return index;
}

static void find_extremes(const void *state, int64_t first, int64_t end, void *workspace)
{
    (void)workspace;
    const sweep *s = state;
    for (int64_t i = first; i < end; i++) {
        sweep_item item = locate(s, i);
        for (int64_t column = 0; column < item.width; column++)
            ((int64_t *)s->out->data)[item.to + column] = find_extreme(s, &item, column);
    }
}

static void arg_reduce_record(pt_recorder *r, void *state)
{
    *(sweep *)state = sweep_of(r, 1);
    record_sweep(r, find_extremes, state, 1);
}

const pt_kernel pt_kernel_reduce = {sweep_claim, NULL, reduce_record, 0, sizeof(reduce_state)};
const pt_kernel pt_kernel_scan = {sweep_claim, NULL, scan_record, 0, sizeof(sweep)};
const pt_kernel pt_kernel_arg_reduce = {sweep_claim, NULL, arg_reduce_record, 0, sizeof(sweep)};
