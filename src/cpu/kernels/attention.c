/* Attention, without a matrix of scores.
 *
 * A band of queries meets the keys a block at a time, with a running softmax. Everything is held
 * transposed, with a column for each query: the band is then the only thing to pack, keys are read
 * where they lie, and the softmax works across lanes and never along them. With only a few queries,
 * as when decoding, each takes its dot products with the keys directly. */
#include "cpu/attention.h"
#include "cpu/strided.h"

#include <math.h>

enum { NARROW_BAND = 64, WIDE_BAND = 256, KEY_BLOCK = 96, FEW_QUERIES = 4 };

typedef struct attention_state {
    pt_attention_operands is;
    int64_t band, bands;
    size_t packed, sums, scores, block; /* In the workspace. */
} attention_state;

/* Some queries of one head. The fields named for operands are positions in them. */
typedef struct band {
    int64_t first, count;
    int64_t last_key; /* That the first query sees. Each of the others sees one more. */
    int64_t q, k, v, mask, out;
} band;

static bool attention_claim(const pt_node *node, pt_claim *claim)
{
    (void)node;
    claim->kernel = "attention";
    claim->strided_rows = 1U << PT_ATTENTION_Q | 1U << PT_ATTENTION_K | 1U << PT_ATTENTION_V;
    claim->strided = 1U << PT_ATTENTION_MASK | 1U << PT_ATTENTION_POSITION;
    return true;
}

static const char *attention_rename(const pt_machine *machine, const pt_node *node)
{
    return pt_attention_loops_for(machine, node) ? "attention_sliced" : NULL;
}

static pteron_status attention_prepare(pt_preparer *p, void *prepared)
{
    *(const pt_slice_loops **)prepared =
        pt_attention_loops_for(&(pt_machine){p->isa, p->precision}, p->node);
    return PTERON_OK;
}

static band band_at(const attention_state *s, int64_t item)
{
    int64_t first = item % s->bands * s->band, head = item / s->bands % s->is.heads;
    int64_t batch = item / s->bands / s->is.heads,
            key_head = head / (s->is.heads / s->is.k->shape[PT_HEADS]);
    int64_t position =
        s->is.position->dtype ? *(const int64_t *)pt_tensor_start(s->is.position) : s->is.keys;
    return (band){first,
                  pt_min(s->band, s->is.queries - first),
                  pt_max(pt_min(position, s->is.keys), -s->is.queries) + first,
                  pt_token_position(s->is.q, batch, head, first),
                  pt_token_position(s->is.k, batch, key_head, 0),
                  pt_token_position(s->is.v, batch, key_head, 0),
                  pt_token_position(s->is.mask, batch, head, first),
                  ((batch * s->is.queries + first) * s->is.heads + head) * s->is.values};
}

static int64_t visible_keys(const attention_state *s, int64_t last_key)
{
    return pt_max(pt_min(last_key + 1, s->is.keys), 0);
}

static const float *floats_at(const pt_tensor *t, int64_t position)
{
    return (const float *)t->data + position;
}

/* ---- One query at a time ---- */

static void attend_singly(const void *state, int64_t first, int64_t end, void *workspace)
{
    const attention_state *s = state;
    const pt_row_loops *loops = s->is.isa->rows;
    float *weights = workspace;
    for (int64_t item = first; item < end; item++) {
        band b = band_at(s, item);
        int64_t keys = visible_keys(s, b.last_key);
        float *out = (float *)s->is.out->data + b.out;
        if (keys == 0) {
            memset(out, 0, (size_t)s->is.values * sizeof *out);
            continue;
        }
        loops->score(floats_at(s->is.q, b.q), floats_at(s->is.k, b.k), s->is.k->stride[PT_TOKENS],
                     keys, s->is.depth, s->is.attrs.scale, weights);
        for (int64_t key = 0; s->is.mask->dtype && key < keys; key++)
            weights[key] += *floats_at(s->is.mask, b.mask + key * s->is.mask->stride[PT_FEATURES]);
        loops->softmax(weights, keys, (pt_softmax_attrs){.safe = s->is.attrs.safe}, weights);
        loops->blend(weights, floats_at(s->is.v, b.v), NULL, s->is.v->stride[PT_TOKENS], keys,
                     s->is.values, out);
    }
}

/* ---- Bands ---- */

/* A panel's worth of a band's queries. Each matrix has `width` columns. */
typedef struct panel {
    int64_t first, count, width; /* The first is counted in the band. */
    float *packed, *sums, *maxima, *totals;
} panel;

static panel panel_at(const attention_state *s, const band *b, int64_t first, char *workspace)
{
    int64_t count = pt_min(s->is.isa->floats->panel, b->count - first);
    int64_t width = (int64_t)pt_round_up((size_t)count, (size_t)s->is.isa->floats->lanes);
    float *sums = (float *)(workspace + s->sums) + first * (s->is.values + 2);
    return (panel){first,
                   count,
                   width,
                   (float *)(workspace + s->packed) + first * s->is.depth,
                   sums,
                   sums + s->is.values * width,
                   sums + (s->is.values + 1) * width};
}

/* Multiplies each column by its factor, using the map's own pass. */
static void scale_columns(const attention_state *s, float *matrix, int64_t rows, int64_t width,
                          float *factors)
{
    pt_span all = {(char *)matrix, width * 4, false};
    s->is.isa->maps->floats.apply[PT_FN_MUL](
        &(pt_pass){rows, width, all, {all, {(char *)factors, 0, false}}});
}

static void begin_panel(const attention_state *s, const band *b, const panel *p)
{
    int64_t step = s->is.q->stride[PT_TOKENS];
    if (p->count < p->width)
        memset(p->packed, 0, (size_t)(s->is.depth * p->width) * sizeof(float));
    pt_copy_matrix((pt_matrix){p->packed, 0, p->width, 1},
                   (pt_matrix){s->is.q->data, b->q + p->first * step, 1, step}, s->is.depth,
                   p->count, 4);
    for (int64_t i = 0; i < p->width; i++)
        p->maxima[i] = s->is.attrs.scale;
    scale_columns(s, p->packed, s->is.depth, p->width, p->maxima);
    memset(p->sums, 0, (size_t)((s->is.values + 2) * p->width) * sizeof(float));
    for (int64_t i = 0; i < p->width; i++)
        p->maxima[i] = -INFINITY;
}

static void end_panel(const attention_state *s, const band *b, const panel *p)
{
    for (int64_t i = 0; i < p->width; i++) {
        bool gives_zeros = s->is.attrs.safe || visible_keys(s, b->last_key + p->first + i) == 0;
        p->totals[i] = p->totals[i] == 0 && gives_zeros ? 0 : 1 / p->totals[i];
    }
    scale_columns(s, p->sums, s->is.values, p->width, p->totals);
    int64_t step = s->is.heads * s->is.values;
    pt_copy_matrix((pt_matrix){s->is.out->data, b->out + p->first * step, step, 1},
                   (pt_matrix){p->sums, 0, 1, p->width}, p->count, s->is.values, 4);
}

/* A block of keys, and the rows of the transpose of its values. */
typedef struct key_block {
    int64_t first, count;
    const void *keys[KEY_BLOCK];
    const void **features;
} key_block;

static void attend_block(const attention_state *s, const band *b, const panel *p,
                         const key_block *block, float *scores)
{
    int64_t last_key = b->last_key + p->first;
    int64_t keys = pt_min(block->count, visible_keys(s, last_key + p->count - 1) - block->first);
    if (keys <= 0)
        return;
    int64_t by_key = s->is.mask->stride[PT_FEATURES], by_query = s->is.mask->stride[PT_TOKENS];
    int64_t start = b->mask + p->first * by_query + block->first * by_key;
    bool masks_keys = s->is.mask->dtype && by_query == 0 && by_key == 1;
    bool masks_scores = s->is.mask->dtype && !masks_keys;
    if (masks_scores) {
        if (p->count < p->width)
            memset(scores, 0, (size_t)(keys * p->width) * sizeof *scores);
        pt_copy_matrix((pt_matrix){scores, 0, p->width, 1},
                       (pt_matrix){s->is.mask->data, start, by_key, by_query}, keys, p->count, 4);
    }
    pt_gemm call = {
        .x = {block->keys, .count = keys, .taps = 1, .depth = s->is.depth},
        .columns = p->width,
        .w = p->packed,
        .addend = masks_scores ? scores : NULL,
        .out = scores,
        .addend_stride = p->width,
        .out_stride = p->width,
    };
    s->is.isa->floats->gemm(&call);
    s->is.isa->rows->weigh(&(pt_weigh){scores, p->sums, p->maxima, p->totals, keys, s->is.values,
                                       p->width, last_key - block->first,
                                       masks_keys ? floats_at(s->is.mask, start) : NULL});
    call.x = (pt_rows){block->features, .count = s->is.values, .taps = 1, .depth = keys};
    call.w = scores;
    call.addend = call.out = p->sums;
    s->is.isa->floats->gemm(&call);
}

static void attend_band(const attention_state *s, const band *b, key_block *block, char *workspace)
{
    panel panels[WIDE_BAND / 4];
    int count = 0;
    for (int64_t first = 0; first < b->count; first += s->is.isa->floats->panel) {
        panels[count] = panel_at(s, b, first, workspace);
        begin_panel(s, b, &panels[count++]);
    }
    int64_t keys = visible_keys(s, b->last_key + b->count - 1);
    /* The blocks are the same for every band, so that results do not depend on the bands' size. */
    int64_t all = visible_keys(s, b->last_key - b->first + s->is.queries - 1);
    int64_t size = all ? pt_ceil_div(all, pt_ceil_div(all, KEY_BLOCK)) : 0;
    for (block->first = 0; block->first < keys; block->first += size) {
        block->count = pt_min(size, keys - block->first);
        for (int64_t i = 0; i < block->count; i++)
            block->keys[i] =
                floats_at(s->is.k, b->k + (block->first + i) * s->is.k->stride[PT_TOKENS]);
        int64_t step = s->is.v->stride[PT_TOKENS];
        pt_copy_matrix((pt_matrix){workspace + s->block, 0, KEY_BLOCK, 1},
                       (pt_matrix){s->is.v->data, b->v + block->first * step, 1, step},
                       s->is.values, block->count, 4);
        for (int i = 0; i < count; i++)
            attend_block(s, b, &panels[i], block, (float *)(workspace + s->scores));
    }
    for (int i = 0; i < count; i++)
        end_panel(s, b, &panels[i]);
}

static void attend_bands(const void *state, int64_t first, int64_t end, void *workspace)
{
    const attention_state *s = state;
    key_block block = {.features = workspace};
    for (int64_t i = 0; i < s->is.values; i++)
        block.features[i] = (const float *)((char *)workspace + s->block) + i * KEY_BLOCK;
    for (int64_t item = first; item < end; item++) {
        band b = band_at(s, item);
        attend_band(s, &b, &block, workspace);
    }
}

/* A wider band reads the keys and values fewer times, as long as it leaves every thread some. */
static int64_t choose_band(int64_t heads, int64_t queries, int64_t threads)
{
    enum { ITEMS_PER_THREAD = 6 };
    int64_t size = WIDE_BAND;
    while (size > NARROW_BAND &&
           (size / 2 >= queries || heads * pt_ceil_div(queries, size) < ITEMS_PER_THREAD * threads))
        size /= 2;
    return size;
}

static void attention_record(pt_recorder *r, void *state)
{
    attention_state *s = state;
    const pt_tensor *q = &r->in[PT_ATTENTION_Q], *v = &r->in[PT_ATTENTION_V];
    s->is = (pt_attention_operands){
        .isa = r->isa,
        .attrs = r->node->attrs.attention,
        .q = q,
        .k = &r->in[PT_ATTENTION_K],
        .v = v,
        .mask = &r->in[PT_ATTENTION_MASK],
        .position = &r->in[PT_ATTENTION_POSITION],
        .out = r->out,
        .heads = q->shape[PT_HEADS],
        .queries = q->shape[PT_TOKENS],
        .keys = v->shape[PT_TOKENS],
        .depth = q->shape[PT_FEATURES],
        .values = v->shape[PT_FEATURES],
    };
    const pt_slice_loops *loops = *(const pt_slice_loops *const *)r->prepared;
    if (loops && pt_attention_record_sliced(r, &s->is, loops))
        return;
    bool is_few = s->is.queries < FEW_QUERIES;
    int64_t heads = q->shape[PT_BATCH] * s->is.heads;
    s->band = is_few ? 1 : choose_band(heads, s->is.queries, r->threads);
    s->bands = pt_ceil_div(s->is.queries, s->band);
    size_t size = 0;
    pt_reserve(&size, is_few ? s->is.keys * 4 : s->is.values * (int64_t)sizeof(void *));
    if (!is_few) {
        s->packed = pt_reserve(&size, s->band * s->is.depth * 4);
        s->sums = pt_reserve(&size, s->band * (s->is.values + 2) * 4);
        s->scores = pt_reserve(&size, KEY_BLOCK * r->isa->floats->panel * 4);
        s->block = pt_reserve(&size, KEY_BLOCK * s->is.values * 4);
    }

    double products =
        (double)(heads * s->is.queries) * (double)s->is.keys * (double)(s->is.depth + s->is.values);
    pt_record_job(r, is_few ? attend_singly : attend_bands, s, heads * s->bands,
                  products * (is_few ? 0.1 : 0.03), size);
}

const pt_kernel pt_kernel_attention = {attention_claim,         attention_prepare,
                                       attention_record,        sizeof(pt_slice_loops *),
                                       sizeof(attention_state), attention_rename};
