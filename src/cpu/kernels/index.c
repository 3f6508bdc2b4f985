/* Gather and scatter. x is seen as [outer, indexed..., inner], and what is picked from it as
 * [outer, picks, inner]. The indices are first checked, and turned into positions in x. */
#include "cpu/kernel.h"
#include "cpu/numbers.h"
#include "cpu/strided.h"

typedef struct index_state {
    const pt_axis_attrs *attrs;
    const pt_tensor *x, *picked, *indices;
    int index_count;
    int64_t pick_shape[PT_MAX_RANK];
    int64_t outer, picks, inner, slab; /* The last counts x's elements for each of `outer`. */
    int64_t *positions;
    pt_combiner combiner;
} index_state;

/* Adds one row of an index, along its last axis, to as many positions. */
static bool add_positions(const index_state *s, int which, int64_t start, int64_t count,
                          int64_t *positions)
{
    const pt_tensor *index = &s->indices[which];
    int axis = s->attrs->axis + which;
    int64_t extent = s->x->shape[axis], stride = s->x->stride[axis];
    int64_t step = index->rank ? index->stride[index->rank - 1] : 0;
    for (int64_t i = 0, at = index->offset + start; i < count; i++, at += step) {
        int64_t found = index->dtype == PTERON_INT32 ? ((const int32_t *)index->data)[at]
                                                     : ((const int64_t *)index->data)[at];
        found += found < 0 && s->attrs->wraps ? extent : 0;
        if (found < 0 || found >= extent)
            return false;
        positions[i] += found * stride;
    }
    return true;
}

static bool resolve_indices(const void *state)
{
    const index_state *s = state;
    int rank = s->indices->rank;
    int64_t length = rank ? s->pick_shape[rank - 1] : 1;
    memset(s->positions, 0, (size_t)s->picks * sizeof *s->positions);
    for (int64_t row = 0; row * length < s->picks; row++)
        for (int i = 0; i < s->index_count; i++)
            if (!add_positions(s, i,
                               pt_position_of(row, rank - 1, s->pick_shape, s->indices[i].stride),
                               length, s->positions + row * length))
                return false;
    return true;
}

static void begin(pt_recorder *r, index_state *s, const pt_tensor *x, const pt_tensor *picked,
                  int first_index)
{
    *s = (index_state){&r->node->attrs.along, x, picked, r->in + first_index,
                       (int)r->node->input_count - first_index};
    int axis = s->attrs->axis, rank = s->indices->rank;
    memcpy(s->pick_shape, picked->shape + axis, (size_t)rank * sizeof *s->pick_shape);
    s->outer = pt_extent_of(x, 0, axis);
    s->picks = pt_extent_of(picked, axis, axis + rank);
    s->inner = pt_extent_of(x, axis + s->index_count, x->rank);
    s->slab = pt_extent_of(x, axis, x->rank);
    s->positions = pt_record_scratch(r, pt_size(s->picks * (int64_t)sizeof *s->positions));
    if (s->picks)
        pt_record_check(r, resolve_indices, s);
}

/* Copies `count` picks of `size` bytes between x, from `slab` on, and adjacent places. */
static inline __attribute__((always_inline)) void move_sized(char *slab, int64_t element_size,
                                                             const int64_t *positions, char *picked,
                                                             int64_t count, size_t size,
                                                             bool gathers)
{
    for (int64_t i = 0; i < count; i++, picked += size) {
        char *place = slab + positions[i] * element_size;
        memcpy(gathers ? picked : place, gathers ? place : picked, size);
    }
}

/* Items count [outer, picks]. */
static void move_picks(const index_state *s, int64_t first, int64_t end, bool gathers)
{
    int64_t element_size = (int64_t)pt_dtype_size(s->x->dtype), size = s->inner * element_size;
    for (int64_t item = first, count; item < end; item += count) {
        const int64_t *positions = s->positions + item % s->picks;
        char *slab = (char *)pt_tensor_start(s->x) + item / s->picks * s->slab * element_size;
        char *picked = (char *)pt_tensor_start(s->picked) + item * size;
        count = pt_min(s->picks - item % s->picks, end - item);
        if (size == 1)
            move_sized(slab, element_size, positions, picked, count, 1, gathers);
        else if (size == 4)
            move_sized(slab, element_size, positions, picked, count, 4, gathers);
        else
            move_sized(slab, element_size, positions, picked, count, (size_t)size, gathers);
    }
}

static int64_t position_in_x(const index_state *s, int64_t item)
{
    return s->x->offset + item / s->picks * s->slab + s->positions[item % s->picks];
}

static double move_nanoseconds(const index_state *s)
{
    return (double)s->outer * (double)s->picks * (1 + (double)s->inner * 0.15);
}

/* ---- Gather ---- */

static bool gather_claim(const pt_node *node, pt_claim *claim)
{
    *claim = (pt_claim){"gather", .strided = PT_ALL_INPUTS << 1};
    (void)node;
    return true;
}

static void gather_picks(const void *state, int64_t first, int64_t end, void *workspace)
{
    (void)workspace;
    const index_state *s = state;
    if (!pt_is_packed(s->x->dtype)) {
        move_picks(s, first, end, true);
        return;
    }
    for (int64_t item = first; item < end; item++)
        pt_load_bytes((pt_run){s->x, position_in_x(s, item), 1, s->inner},
                      (uint8_t *)s->picked->data + item * s->inner);
}

static void gather_record(pt_recorder *r, void *state)
{
    index_state *s = state;
    begin(r, s, r->in, r->out, 1);
    pt_record_job(r, gather_picks, s, s->outer * s->picks, move_nanoseconds(s), 0);
}

/* ---- Scatter ---- */

static bool scatter_claim(const pt_node *node, pt_claim *claim)
{
    *claim = (pt_claim){"scatter", .strided = PT_ALL_INPUTS << 2};
    (void)node;
    return true;
}

static void combine_pick(const index_state *s, int64_t item)
{
    pt_number so_far[PT_NUMBERS_AT_ONCE], next[PT_NUMBERS_AT_ONCE];
    for (int64_t at = 0; at < s->inner; at += PT_NUMBERS_AT_ONCE) {
        pt_run place = {s->x, position_in_x(s, item) + at, 1,
                        pt_min(PT_NUMBERS_AT_ONCE, s->inner - at)};
        pt_load_numbers(place, so_far);
        pt_load_numbers(
            (pt_run){s->picked, s->picked->offset + item * s->inner + at, 1, place.count}, next);
        s->combiner.each(so_far, next, place.count);
        pt_store_numbers(place, so_far);
    }
}

/* Sums of floats are the usual case, and their picks are often single elements. */
static void add_picks(const index_state *s, int64_t slab)
{
    float *x = (float *)s->x->data + slab * s->slab;
    const float *next =
        (const float *)s->picked->data + s->picked->offset + slab * s->picks * s->inner;
    for (int64_t pick = 0; pick < s->picks; pick++)
        for (int64_t i = 0; i < s->inner; i++)
            x[s->positions[pick] + i] += *next++;
}

/* Picks may repeat, so threads share only the outer axis. */
static void scatter_slabs(const void *state, int64_t first, int64_t end, void *workspace)
{
    (void)workspace;
    const index_state *s = state;
    if (s->attrs->combine == PT_COMBINE_SET) {
        move_picks(s, first * s->picks, end * s->picks, false);
    } else if (s->attrs->combine == PT_COMBINE_SUM && s->x->dtype == PTERON_FLOAT32) {
        for (int64_t slab = first; slab < end; slab++)
            add_picks(s, slab);
    } else {
        for (int64_t item = first * s->picks; item < end * s->picks; item++)
            combine_pick(s, item);
    }
}

static void scatter_record(pt_recorder *r, void *state)
{
    index_state *s = state;
    begin(r, s, r->out, &r->in[1], 2);
    s->combiner = pt_combiner_of(s->attrs->combine, r->out->dtype);
    pt_record_job(r, scatter_slabs, s, s->outer, move_nanoseconds(s), 0);
}

const pt_kernel pt_kernel_gather = {gather_claim, NULL, gather_record, 0, sizeof(index_state)};
const pt_kernel pt_kernel_scatter = {scatter_claim, NULL, scatter_record, 0, sizeof(index_state)};
