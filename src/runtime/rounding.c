#include "runtime/rounding.h"

#include "graph/ops/reference.h"

#include <float.h>
#include <math.h>
#include <string.h>

enum { SPREADS_ALLOWED = 4, MOST_MEAN_OVER_QUARTILE = 16, EXPONENTS = 256 };

/* An element may be off by `tolerance` times the sum of its size, the usual size and SMALL. */
static const struct {
    double tolerance, shake;
} allowances[] = {
    [PTERON_PRECISION_F32] = {1e-3, 0x1p-16},
    [PTERON_PRECISION_F16] = {1e-2, 0x1p-10},
    [PTERON_PRECISION_BF16] = {5e-2, 0x1p-7},
};
static const double SMALL = 1e-3;

/* ---- Shaking ---- */

static bool coin(uint64_t number)
{
    const uint64_t odd = UINT64_C(0x9e3779b97f4a7c15);
    number *= odd;
    return ((number ^ number >> 32) * odd) >> 63;
}

void pt_shake(pt_shaker *shaker, pteron_dtype dtype, void *data, size_t bytes)
{
    if (dtype != PTERON_FLOAT32 && dtype != PTERON_FLOAT64)
        return;
    pt_tensor t = {data, dtype};
    double step = allowances[shaker->precision].shake * (shaker->turn % 2 ? -1 : 1);
    double largest = dtype == PTERON_FLOAT32 ? FLT_MAX : DBL_MAX;
    for (int64_t i = 0; i < (int64_t)(bytes / pt_dtype_size(dtype)); i++) {
        bool is_up = coin(++shaker->count * PT_SHAKES + (uint64_t)shaker->turn / 2);
        double shaken = pt_tensor_load(&t, i).f * (1 + (is_up ? step : -step));
        if (fabs(shaken) <= largest)
            pt_tensor_store(&t, i, (pt_number){.f = shaken});
    }
}

static bool are_tied(pteron_dtype dtype, pt_number a, pt_number b)
{
    return pt_is_float(dtype) ? a.f == b.f || (isnan(a.f) && isnan(b.f)) : a.i == b.i;
}

void pt_shake_ties(const pt_shaker *shaker, const pt_node *node, const pt_tensor *in,
                   const pt_tensor *out)
{
    if (node->op != PT_OP_SORT || !node->attrs.sort.unstable || !pt_tensor_count(out))
        return;
    int last = in->rank - 1;
    int64_t index[PT_MAX_RANK] = {0}, step = shaker->turn % 2 ? -1 : 1;
    do {
        pt_row row = pt_row_at(in, last, index), places = pt_row_at(&out[1], last, index);
        for (int64_t i = 0; i < places.length; i++) {
            pt_number kept = pt_row_load(row, pt_row_load(places, i).i);
            int64_t place = step > 0 ? 0 : row.length - 1;
            while (!are_tied(in->dtype, pt_row_load(row, place), kept))
                place += step;
            pt_row_store(places, i, (pt_number){.i = place});
        }
    } while (pt_row_next(in, last, index));
}

/* ---- Comparing ---- */

static bool have_one_shape(const pt_tensor *a, const pt_tensor *b)
{
    return a->rank == b->rank &&
           memcmp(a->shape, b->shape, (size_t)a->rank * sizeof *a->shape) == 0;
}

/* At least 1 for two integers that differ, even where a double cannot tell them apart. */
static double distance(const pt_tensor *a, const pt_tensor *b, int64_t i)
{
    double x = pt_tensor_load_real(a, i), y = pt_tensor_load_real(b, i);
    if (!pt_is_float(a->dtype))
        return pt_tensor_load(a, i).i == pt_tensor_load(b, i).i ? 0 : fmax(fabs(x - y), 1);
    if (x == y || (isnan(x) && isnan(y)))
        return 0;
    return isfinite(x) && isfinite(y) ? fabs(x - y) : INFINITY;
}

/* The mean magnitude, since a sum that nearly cancels keeps the rounding of its terms. It is held
 * near the lower quartile, or a mask's huge numbers would hide any error in the rest. */
static double usual_size(const pt_tensor *t)
{
    int64_t by_exponent[EXPONENTS] = {0}, counted = 0, count = pt_tensor_count(t);
    double sum = 0;
    for (int64_t i = 0; i < count; i++) {
        double size = fabs(pt_tensor_load_real(t, i));
        if (!isnormal(size))
            continue;
        by_exponent[(int)fmin(fmax(logb(size) + FLT_MAX_EXP, 0), EXPONENTS - 1)]++;
        sum += size;
        counted++;
    }
    int quartile = 0;
    for (int64_t seen = by_exponent[0]; 4 * seen < counted; seen += by_exponent[quartile])
        quartile++;
    double most = ldexp(MOST_MEAN_OVER_QUARTILE, quartile - FLT_MAX_EXP);
    return counted ? fmin(sum / (double)counted, most) : 0;
}

void pt_comparison_admit(pt_comparison *c, const pt_tensor *shaken)
{
    if (!have_one_shape(shaken, &c->want)) {
        c->spread = INFINITY;
        return;
    }
    for (int64_t i = 0, count = pt_tensor_count(shaken); i < count; i++) {
        double moved = distance(shaken, &c->want, i);
        c->spread = fmax(c->spread, moved);
        if (c->spreads)
            c->spreads[i] = fmax(c->spreads[i], moved);
    }
}

static double tolerance_of(const pt_comparison *c)
{
    double of_type = c->want.dtype == PTERON_FLOAT16 ? allowances[PTERON_PRECISION_F16].tolerance
                     : c->want.dtype == PTERON_BFLOAT16
                         ? allowances[PTERON_PRECISION_BF16].tolerance
                         : 0;
    return fmax(allowances[c->precision].tolerance, of_type);
}

static void describe(const pt_comparison *c, int64_t first, int64_t wrong, pt_text *how)
{
    const pt_tensor *want = &c->want;
    int64_t count = pt_tensor_count(want), index[PT_MAX_RANK];
    pt_index_of(index, want->shape, want->rank, first);
    pt_append(how->text, sizeof how->text,
              "%" PRId64 " of the %" PRId64 " elements of %s differ, and [", wrong, count,
              pt_type_text(want->dtype, want->rank, want->shape).text);
    for (int axis = 0; axis < want->rank; axis++)
        pt_append(how->text, sizeof how->text, "%s%" PRId64, axis ? ", " : "", index[axis]);
    pt_append(how->text, sizeof how->text, "] is %.9g, wanted %.9g",
              pt_tensor_load_real(&c->got, first), pt_tensor_load_real(want, first));
}

bool pt_comparison_fails(const pt_comparison *c, pt_text *how)
{
    const pt_tensor *got = &c->got, *want = &c->want;
    *how = (pt_text){""};
    if (!have_one_shape(got, want)) {
        pt_append(how->text, sizeof how->text, "got %s, wanted %s",
                  pt_type_text(got->dtype, got->rank, got->shape).text,
                  pt_type_text(want->dtype, want->rank, want->shape).text);
        return isfinite(c->spread);
    }
    bool is_float = pt_is_float(want->dtype);
    double tolerance = tolerance_of(c), usual = is_float ? usual_size(want) + SMALL : 0;
    int64_t first = 0, wrong = 0, explained = 0;
    double worst = 0;
    for (int64_t i = pt_tensor_count(want); i-- > 0;) {
        double size = fabs(pt_tensor_load_real(want, i)), off = distance(got, want, i);
        double close =
            is_float ? tolerance * ((isfinite(size) ? size : 0) + usual) : c->is_quantized;
        if (off <= close + SPREADS_ALLOWED * (c->spreads ? c->spreads[i] : c->spread)) {
            explained += off > close;
            continue;
        }
        first = i;
        wrong++;
        worst = fmax(worst, off - close);
    }
    /* Where rounding decides many elements, the shakes will have missed a few of them. */
    if (wrong * PT_SHAKES <= explained && worst <= SPREADS_ALLOWED * c->spread)
        return false;
    describe(c, first, wrong, how);
    return true;
}

double pt_relative_error(const pt_tensor *got, const pt_tensor *want)
{
    if (!have_one_shape(got, want))
        return INFINITY;
    double error = 0, norm = 0;
    for (int64_t i = 0, count = pt_tensor_count(want); i < count; i++) {
        double number = pt_tensor_load_real(want, i);
        error = hypot(error, distance(got, want, i));
        norm = isfinite(number) ? hypot(norm, number) : norm;
    }
    return error == 0 ? 0 : error / norm;
}
