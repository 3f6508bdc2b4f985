/* The FFT of float32 rows. A vector's worth of rows is transposed into its lanes, and goes through
 * a stage for each factor of the length. */
#include "cpu/kernel.h"
#include "cpu/strided.h"

#include <math.h>

enum { LONGEST = 1 << 16 }; /* The workspace takes 256 bytes for each element of a row. */

typedef struct fourier_state {
    const pt_isa *isa;
    const pt_tensor *in, *out;
    int64_t rows, length;
    const float *twiddles;
} fourier_state;

static bool fourier_claim(const pt_node *node, pt_claim *claim)
{
    const pt_value *x = node->in[0];
    *claim = (pt_claim){"fft", .overwrites = 1};
    return x->dtype == PTERON_FLOAT32 && x->shape.dim[x->shape.rank - 2]->high <= LONGEST;
}

static int64_t next_radix(int64_t left)
{
    if (left % 4 == 0)
        return 4;
    for (int64_t factor = 2; factor * factor <= left; factor++)
        if (left % factor == 0)
            return factor;
    return left;
}

static void transform_rows(const void *state, int64_t first, int64_t end, void *workspace)
{
    const fourier_state *s = state;
    int64_t lanes = s->isa->floats->lanes, floats = 2 * s->length;
    for (int64_t row = first * lanes; row < end * lanes; row += lanes) {
        int64_t rows = pt_min(lanes, s->rows - row);
        float *from = workspace, *to = from + floats * lanes;
        if (rows < lanes)
            memset(from, 0, (size_t)(floats * lanes) * sizeof *from);
        pt_copy_matrix((pt_matrix){from, 0, lanes, 1},
                       (pt_matrix){s->in->data, s->in->offset + row * floats, 1, floats}, floats,
                       rows, 4);
        for (int64_t done = 1, radix; done < s->length; done *= radix) {
            radix = next_radix(s->length / done);
            s->isa->fourier->stage(
                &(pt_fourier_stage){from, to, s->twiddles, s->length, done, radix});
            float *spent = from;
            from = to;
            to = spent;
        }
        pt_copy_matrix((pt_matrix){s->out->data, row * floats, floats, 1},
                       (pt_matrix){from, 0, 1, lanes}, rows, floats, 4);
    }
}

static void fourier_record(pt_recorder *r, void *state)
{
    int64_t length = r->in->shape[r->in->rank - 2], lanes = r->isa->floats->lanes;
    int64_t rows = pt_extent_of(r->in, 0, r->in->rank - 2), groups = pt_ceil_div(rows, lanes);
    float *twiddles = pt_record_allocate(r, (size_t)length, 2 * sizeof(float));
    double turn = (r->node->attrs.inverse ? 2 : -2) * M_PI / (double)length;
    for (int64_t i = 0; twiddles && i < length; i++) {
        twiddles[2 * i] = (float)cos(turn * (double)i);
        twiddles[2 * i + 1] = (float)sin(turn * (double)i);
    }
    *(fourier_state *)state = (fourier_state){r->isa, r->in, r->out, rows, length, twiddles};
    pt_record_job(r, transform_rows, state, groups, (double)(groups * length) * 30,
                  (size_t)(4 * length * lanes) * sizeof(float));
}

const pt_kernel pt_kernel_fourier = {fourier_claim, NULL, fourier_record, 0, sizeof(fourier_state)};
