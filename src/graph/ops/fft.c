/* The discrete Fourier transform. */
#include "graph/ops/reference.h"
#include "graph/ops/rules.h"

#include <math.h>

static void fft_infer(pt_graph *g, pt_node *node)
{
    const pt_value *x = node->in[0];
    if (!pt_check_class(g, x->dtype, PT_CLASS_FLOAT, "the operand of an FFT") ||
        !pt_check_rank(g, x, 2, PT_MAX_RANK, "the operand of an FFT"))
        return;
    pt_require_equal(g, pt_dim(g, x, -1), pt_int_of(g, 2), "the count of a complex number's parts");
    node->out->dtype = x->dtype;
    node->out->shape = x->shape;
}

typedef struct phasor {
    double real, imaginary;
} phasor;

typedef struct sequence {
    pt_row real, imaginary;
} sequence;

static sequence sequence_at(const pt_tensor *t, const int64_t *index)
{
    pt_row real = pt_row_at(t, t->rank - 2, index);
    pt_row imaginary = real;
    imaginary.start += t->stride[t->rank - 1];
    return (sequence){real, imaginary};
}

static phasor load(const sequence *s, int64_t i)
{
    return (phasor){pt_row_load(s->real, i).f, pt_row_load(s->imaginary, i).f};
}

static void store(const sequence *s, int64_t i, double real, double imaginary)
{
    pt_row_store(s->real, i, (pt_number){.f = real});
    pt_row_store(s->imaginary, i, (pt_number){.f = imaginary});
}

static phasor times(phasor a, phasor b)
{
    return (phasor){a.real * b.real - a.imaginary * b.imaginary,
                    a.real * b.imaginary + a.imaginary * b.real};
}

/* `turn` is a whole turn, with the sign of the transform's exponent. */
static phasor root_of_unity(double turn, int64_t k, int64_t n)
{
    double angle = turn * (double)k / (double)n;
    return (phasor){cos(angle), sin(angle)};
}

/* `i` with its bits in reverse order, as a number below `limit`, which is a power of two. */
static int64_t reverse_bits(int64_t i, int64_t limit)
{
    int64_t reversed = 0;
    for (; limit > 1; limit /= 2, i /= 2)
        reversed = 2 * reversed + i % 2;
    return reversed;
}

/* Deals `from` out into so many parts and transforms each by the definition, into the block of `to`
 * where the butterflies want it. */
static void transform_parts(const sequence *from, const sequence *to, int64_t parts, double turn)
{
    int64_t length = from->real.length / parts;
    for (int64_t k = 0; k < length; k++) {
        phasor root = root_of_unity(turn, k, length);
        for (int64_t part = 0; part < parts; part++) {
            phasor sum = load(from, part + (length - 1) * parts);
            for (int64_t i = length - 2; i >= 0; i--) { /* Horner's rule. */
                phasor turned = times(sum, root);
                phasor term = load(from, part + i * parts);
                sum = (phasor){turned.real + term.real, turned.imaginary + term.imaginary};
            }
            store(to, reverse_bits(part, parts) * length + k, sum.real, sum.imaginary);
        }
    }
}

/* Joins each pair of transforms of length `half` into one. */
static void butterflies(const sequence *s, int64_t half, double turn)
{
    for (int64_t k = 0; k < half; k++) {
        phasor root = root_of_unity(turn, k, 2 * half);
        for (int64_t i = k; i < s->real.length; i += 2 * half) {
            phasor even = load(s, i);
            phasor odd = times(load(s, i + half), root);
            store(s, i, even.real + odd.real, even.imaginary + odd.imaginary);
            store(s, i + half, even.real - odd.real, even.imaginary - odd.imaginary);
        }
    }
}

/* Cooley and Tukey's, for the factors of two in n. With an odd rest m it takes n (m + log n). */
static pteron_status fft_reference(const pt_node *node, const pt_tensor *in, const pt_tensor *out,
                                   pteron_error *err)
{
    (void)err;
    int64_t n = in->shape[in->rank - 2];
    int64_t parts = n & -n;
    double turn = node->attrs.inverse ? 2 * M_PI : -2 * M_PI;
    int64_t index[PT_MAX_RANK] = {0};
    do {
        sequence from = sequence_at(in, index);
        sequence to = sequence_at(out, index);
        transform_parts(&from, &to, parts, turn);
        for (int64_t half = n / parts; half < n; half *= 2)
            butterflies(&to, half, turn);
    } while (pt_index_next(index, in->shape, in->rank - 2));
    return PTERON_OK;
}

const pt_op_info pt_op_fft = {
    .name = "fft",
    .min_inputs = 1,
    .max_inputs = 1,
    .traits = PT_TRAIT_KERNEL,
    .attrs_size = sizeof(int32_t),
    .infer = fft_infer,
    .reference = fft_reference,
};

pt_value *pt_fft(pt_graph *g, pt_value *x, int64_t axis, bool inverse)
{
    if (!pt_check_rank(g, x, 2, PT_MAX_RANK, "the operand of an FFT"))
        return g->stand_in;
    int along = pt_axis(g, axis, x->shape.rank - 1);
    pt_node spec = {.op = PT_OP_FFT, .attrs.inverse = inverse};
    return pt_move_axis(g, pt_emit_on(g, spec, pt_move_axis(g, x, along, -2)), -2, along);
}
