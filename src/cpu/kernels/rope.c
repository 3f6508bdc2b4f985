/* Rotary position embedding, a row at a time. */
#include "cpu/kernel.h"
#include "cpu/strided.h"

typedef struct rope_state {
    const pt_tensor *in, *out;
    bool interleaved;
} rope_state;

static bool rope_claim(const pt_node *node, pt_claim *claim)
{
    (void)node;
    *claim = (pt_claim){"rope", .strided_rows = PT_ALL_INPUTS, .overwrites = 1};
    return true;
}

static const float *row_of(const rope_state *s, const pt_tensor *t, int64_t row)
{
    return (const float *)t->data + t->offset +
           pt_position_of(row, t->rank - 1, s->out->shape, t->stride);
}

static void rotate_rows(const void *state, int64_t first, int64_t end, void *workspace)
{
    (void)workspace;
    const rope_state *s = state;
    int last = s->out->rank - 1;
    int64_t pairs = s->out->shape[last] / 2;
    int64_t step = s->interleaved ? 2 : 1, gap = s->interleaved ? 1 : pairs;
    bool by_pair = s->in[1].shape[last] == pairs;
    int64_t table_step = by_pair ? 1 : step, table_gap = by_pair ? 0 : gap;
    for (int64_t row = first; row < end; row++) {
        const float *x = row_of(s, s->in, row);
        const float *cos = row_of(s, &s->in[1], row), *sin = row_of(s, &s->in[2], row);
        float *out = (float *)s->out->data + row * 2 * pairs;
        for (int64_t i = 0, entry = 0; i < pairs * step; i += step, entry += table_step) {
            float a = x[i], b = x[i + gap];
            out[i] = a * cos[entry] - b * sin[entry];
            out[i + gap] = b * cos[entry + table_gap] + a * sin[entry + table_gap];
        }
    }
}

static void rope_record(pt_recorder *r, void *state)
{
    *(rope_state *)state = (rope_state){r->in, r->out, r->node->attrs.interleaved};
    pt_record_job(r, rotate_rows, state, pt_extent_of(r->out, 0, r->out->rank - 1),
                  (double)pt_tensor_count(r->out) * 0.8, 0);
}

const pt_kernel pt_kernel_rope = {rope_claim, NULL, rope_record, 0, sizeof(rope_state)};
