/* Attention on the loops that stage x, for many queries that see all of the keys.
 *
 * A thread packs a head's keys and values as if they were weights. A band of queries is then two
 * products with a softmax between them, and only that band's scores exist at a time. */
#include "cpu/attention.h"
#include "cpu/slices.h"
#include "cpu/strided.h"

enum { BAND = 48, FEWEST_TOKENS = 48, FEWEST_FEATURES = 48 };

/* One side's panels, which all have the full width. */
typedef struct side {
    pt_panels panels; /* With no data. */
    size_t packed;    /* In the workspace. */
} side;

typedef struct sliced_state {
    pt_attention_operands is;
    const pt_slice_loops *loops;
    side keys, values;
    int64_t bands, pitch;         /* The second is that of the scores. */
    size_t plain, staged, scores; /* In the workspace. */
} sliced_state;

const pt_slice_loops *pt_attention_loops_for(const pt_machine *machine, const pt_node *node)
{
    const pt_shape *q = &node->in[PT_ATTENTION_Q]->shape, *v = &node->in[PT_ATTENTION_V]->shape;
    if (node->in[PT_ATTENTION_POSITION] || q->dim[PT_TOKENS]->high < FEWEST_TOKENS ||
        v->dim[PT_TOKENS]->high < FEWEST_TOKENS || q->dim[PT_FEATURES]->low < FEWEST_FEATURES ||
        v->dim[PT_FEATURES]->low < FEWEST_FEATURES)
        return NULL;
    bool rounds = machine->precision == PTERON_PRECISION_BF16 && machine->isa->bfloats;
    return rounds ? machine->isa->bfloats : machine->isa->paired;
}

/* Multiplies each row by its factor, of which there are PT_MAX_LANES copies. */
static void scale_rows(const sliced_state *s, pt_span rows, int64_t count, int64_t columns,
                       pt_span factors)
{
    s->is.isa->maps->floats.apply[PT_FN_MUL](&(pt_pass){count, columns, rows, {rows, factors}});
}

static void pack_side(const sliced_state *s, const side *own, pt_matrix from, float scale,
                      char *workspace)
{
    pt_panels panels = own->panels;
    const pt_panel_layout *l = &panels.layout;
    float *plain = (float *)(workspace + s->plain), scales[PT_MAX_LANES];
    for (int i = 0; i < PT_MAX_LANES; i++)
        scales[i] = scale;
    panels.data = workspace + own->packed;
    for (int64_t column = 0; column < l->columns; column += l->panel) {
        pt_panel panel = pt_panel_at(&panels, 0, column);
        if (panel.columns < panel.width)
            memset(plain, 0, (size_t)(l->depth * panel.width) * sizeof *plain);
        pt_copy_matrix((pt_matrix){plain, 0, panel.width, 1}, from, l->depth, panel.columns, 4);
        if (scale != 1)
            scale_rows(s, (pt_span){(char *)plain}, 1, l->depth * panel.width,
                       (pt_span){(char *)scales, 0, true});
        pt_slices_pack(&panels, &panel, plain);
        from.position += l->panel * from.column;
    }
}

static void pack_head(const sliced_state *s, int64_t batch, int64_t head, char *workspace)
{
    const pt_tensor *k = s->is.k, *v = s->is.v;
    pack_side(s, &s->keys,
              (pt_matrix){k->data, pt_token_position(k, batch, head, 0), 1, k->stride[PT_TOKENS]},
              s->is.attrs.scale, workspace);
    pack_side(s, &s->values,
              (pt_matrix){v->data, pt_token_position(v, batch, head, 0), v->stride[PT_TOKENS], 1},
              1, workspace);
}

/* `call` has the count of the rows, the addend and the result. */
static void multiply(const sliced_state *s, const side *own, const float *x, int64_t stride,
                     pt_gemm call, char *workspace)
{
    const void *rows[BAND];
    for (int64_t i = 0; i < call.x.count; i++)
        rows[i] = x + i * stride;
    pt_panels panels = own->panels;
    panels.data = workspace + own->packed;
    call.x = (pt_rows){rows, 0, call.x.count, BAND, 1, panels.layout.depth};
    pt_slices_multiply(&panels, &call, (float *)(workspace + s->staged));
}

static void attend_band(const sliced_state *s, int64_t batch, int64_t head, int64_t first,
                        char *workspace)
{
    const pt_attention_operands *is = &s->is;
    float *scores = (float *)(workspace + s->scores), shares[BAND][PT_MAX_LANES];
    int64_t count = pt_min(BAND, is->queries - first);
    pt_gemm call = {.x.count = count, .out = scores, .out_stride = s->pitch};
    if (is->mask->dtype) {
        call.addend =
            (const float *)is->mask->data + pt_token_position(is->mask, batch, head, first);
        call.addend_stride = is->mask->stride[PT_TOKENS];
    }
    multiply(s, &s->keys, (const float *)is->q->data + pt_token_position(is->q, batch, head, first),
             is->q->stride[PT_TOKENS], call, workspace);
    for (int64_t i = 0; i < count; i++) {
        float total = is->isa->rows->exponentiate(scores + i * s->pitch, is->keys);
        float share = total == 0 && is->attrs.safe ? 0 : 1 / total;
        for (int lane = 0; lane < PT_MAX_LANES; lane++)
            shares[i][lane] = share;
    }
    float *out =
        (float *)is->out->data + ((batch * is->queries + first) * is->heads + head) * is->values;
    call = (pt_gemm){.x.count = count, .out = out, .out_stride = is->heads * is->values};
    multiply(s, &s->values, scores, s->pitch, call, workspace);
    scale_rows(s, (pt_span){(char *)out, call.out_stride * 4}, count, is->values,
               (pt_span){(char *)shares, sizeof *shares, true});
}

static void attend(const void *state, int64_t first, int64_t end, void *workspace)
{
    const sliced_state *s = state;
    int64_t *packed = workspace; /* The head of keys, counted over the batch and from 1. */
    int64_t sharers = s->is.heads / s->is.k->shape[PT_HEADS];
    for (int64_t item = first; item < end; item++) {
        int64_t number = item / s->bands, batch = number / s->is.heads, head = number % s->is.heads;
        if (*packed != number / sharers + 1)
            pack_head(s, batch, head / sharers, workspace);
        *packed = number / sharers + 1;
        attend_band(s, batch, head, item % s->bands * BAND, workspace);
    }
}

static side side_of(const sliced_state *s, int64_t depth, int64_t columns, size_t *size)
{
    side own = {.panels.layout = {.lanes = s->is.isa->floats->lanes,
                                  .matrices = 1,
                                  .columns = columns,
                                  .depth = depth,
                                  .bits = 32}};
    pt_slices_lay_out(&own.panels, s->loops);
    own.packed = pt_reserve(size, own.panels.layout.matrix_bytes);
    return own;
}

bool pt_attention_record_sliced(pt_recorder *r, const pt_attention_operands *is,
                                const pt_slice_loops *loops)
{
    if (is->queries < FEWEST_TOKENS || is->keys < FEWEST_TOKENS ||
        (is->mask->dtype && is->mask->stride[PT_FEATURES] != 1))
        return false;
    sliced_state *s = pt_record_allocate(r, 1, sizeof *s);
    if (!s)
        return true;
    *s = (sliced_state){*is, loops, .bands = pt_ceil_div(is->queries, BAND),
                        .pitch = pt_spread_pitch(is->keys)};
    size_t size = 0;
    pt_reserve(&size, sizeof(int64_t));
    s->keys = side_of(s, is->depth, is->keys, &size);
    s->values = side_of(s, is->keys, is->values, &size);
    s->staged = pt_reserve(&size, BAND * PT_STAGED_PITCH * 4);
    s->plain = s->scores = pt_reserve(&size, pt_max(BAND * s->pitch, is->depth * loops->panel) * 4);
    int64_t heads = is->q->shape[PT_BATCH] * is->heads;
    double products =
        (double)(heads * is->queries) * (double)is->keys * (double)(is->depth + is->values);
    pt_record_job(r, attend, s, heads * s->bands, products * 0.02, size);
    return true;
}
