/* Softmax, norm and the choice of quantization parameters, a row at a time. */
#include "cpu/epilogue.h"

typedef struct row_state {
    const pt_row_loops *loops;
    const pt_attrs *attrs;
    const pt_tensor *in, *out;
    int64_t length;
    pt_finisher finisher;
    int64_t band; /* The rows that are normalised before the epilogue runs over them. */
    size_t staging;
} row_state;

static bool rows_claim(const pt_node *node, pt_claim *claim)
{
    *claim = (pt_claim){pt_op_row(node->op)->name, .strided_rows = 1, .overwrites = 1};
    return node->in[0]->dtype == PTERON_FLOAT32;
}

static const float *input_row(const row_state *s, int64_t row)
{
    const pt_tensor *x = s->in;
    return (const float *)x->data + x->offset +
           pt_position_of(row, x->rank - 1, x->shape, x->stride);
}

static int64_t begin(const pt_recorder *r, row_state *s)
{
    int last = r->in->rank - 1;
    *s = (row_state){r->isa->rows, &r->node->attrs, r->in, r->out, r->in->shape[last]};
    return pt_extent_of(r->in, 0, last);
}

static void softmax_rows(const void *state, int64_t first, int64_t end, void *workspace)
{
    (void)workspace;
    const row_state *s = state;
    for (int64_t row = first; row < end; row++)
        s->loops->softmax(input_row(s, row), s->length, s->attrs->softmax,
                          (float *)s->out->data + row * s->length);
}

static void softmax_record(pt_recorder *r, void *state)
{
    int64_t rows = begin(r, state);
    pt_record_job(r, softmax_rows, state, rows,
                  (double)rows * 30 + (double)pt_tensor_count(r->out) * 0.4, 0);
}

static pteron_status norm_prepare(pt_preparer *p, void *prepared)
{
    return pt_epilogue_prepare(p, PT_TAIL_NONE, prepared);
}

static void norm_rows(const void *state, int64_t first, int64_t end, void *workspace)
{
    const row_state *s = state;
    pt_target staging = {(char *)workspace + s->staging, s->length};
    for (int64_t row = first; row < end; row += s->band) {
        pt_region region = {row, 1, pt_min(s->band, end - row), 0, s->length};
        pt_target target = pt_finisher_target(&s->finisher, &region, staging);
        for (int64_t i = 0; i < region.rows; i++)
            s->loops->norm(input_row(s, row + i), s->length, s->attrs->norm,
                           (float *)target.data + i * target.stride);
        pt_finish(&s->finisher, &region, target, workspace);
    }
}

static void norm_record(pt_recorder *r, void *state)
{
    enum { BAND_ELEMENTS = 2048 };
    row_state *s = state;
    int64_t rows = begin(r, s);
    s->finisher = pt_finisher_of(r, r->prepared);
    s->band = pt_max(BAND_ELEMENTS / s->length, 1);
    size_t size = s->finisher.workspace;
    s->staging = pt_reserve(&size, s->finisher.needs_staging ? s->band * s->length * 4 : 0);
    double each = 0.2 + s->finisher.nanoseconds;
    pt_record_job(r, norm_rows, s, rows, (double)rows * (30 + (double)s->length * each), size);
}

static bool qparams_claim(const pt_node *node, pt_claim *claim)
{
    *claim = (pt_claim){pt_op_row(node->op)->name, .strided_rows = 1};
    return true;
}

static void qparams_rows(const void *state, int64_t first, int64_t end, void *workspace)
{
    (void)workspace;
    const row_state *s = state;
    for (int64_t row = first; row < end; row++) {
        const float *x = input_row(s, row);
        pt_qparams_of_range(&s->attrs->qparams, s->loops->reduce(x, s->length, PT_COMBINE_MIN),
                            s->loops->reduce(x, s->length, PT_COMBINE_MAX),
                            (float *)s->out->data + row, s->in->shape[0]);
    }
}

static void qparams_record(pt_recorder *r, void *state)
{
    int64_t rows = begin(r, state);
    pt_record_job(r, qparams_rows, state, rows,
                  (double)rows * 50 + (double)pt_tensor_count(r->in) * 0.15, 0);
}

const pt_kernel pt_kernel_choose_qparams = {qparams_claim, NULL, qparams_record, 0,
                                            sizeof(row_state)};
const pt_kernel pt_kernel_softmax = {rows_claim, NULL, softmax_record, 0, sizeof(row_state)};
const pt_kernel pt_kernel_norm = {rows_claim, norm_prepare, norm_record, sizeof(pt_epilogue),
                                  sizeof(row_state)};
