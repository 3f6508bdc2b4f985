#include "difference.h"

#include "summary.h"
#include "tensor.h"

#include <math.h>
#include <string.h>

static const double FULL_TOLERANCE = 1e-3, HALF_TOLERANCE = 3e-2, SMALL = 0.01;

const pteron_tensor_info NOT_QUANTIZED = {0};

/* An element may be off by absolute + relative * |want|. */
typedef struct tolerance {
    double relative, absolute;
} tolerance;

static int next_longer_axis(const pteron_tensor *t, int axis)
{
    while (axis < t->rank && t->shape[axis] == 1)
        axis++;
    return axis;
}

bool are_alike(const pteron_tensor *a, const pteron_tensor *b)
{
    int i = next_longer_axis(a, 0), k = next_longer_axis(b, 0);
    while (i < a->rank && k < b->rank && a->shape[i] == b->shape[k]) {
        i = next_longer_axis(a, i + 1);
        k = next_longer_axis(b, k + 1);
    }
    return i == a->rank && k == b->rank &&
           numbers_per_element(a->dtype) == numbers_per_element(b->dtype);
}

static double real_at(described d, size_t index)
{
    return get_real(d.tensor, d.info, index);
}

/* An error is measured against the tensor's usual size too, since a sum that nearly cancels keeps
 * the rounding of its terms. */
static double usual_size(described d)
{
    double sum = 0;
    size_t finite = 0;
    for (size_t i = 0, count = number_count(d.tensor); i < count; i++)
        if (isfinite(real_at(d, i))) {
            sum += fabs(real_at(d, i));
            finite++;
        }
    return finite ? sum / (double)finite : 0;
}

static bool is_real(described d)
{
    return is_float(d.tensor->dtype) || d.info->scale != 0;
}

static bool is_half(described d)
{
    return d.tensor->dtype == PTERON_FLOAT16 || d.tensor->dtype == PTERON_BFLOAT16;
}

static tolerance tolerance_for(described got, described want, const options *o)
{
    bool has_halves = is_half(got) || is_half(want) || o->precision != PTERON_PRECISION_F32;
    double usual = !is_real(got) && !is_real(want) ? 0
                   : has_halves                    ? HALF_TOLERANCE
                                                   : FULL_TOLERANCE;
    tolerance t = {o->rtol.is_given ? o->rtol.value : usual, o->atol.value};
    double step = o->rtol.is_given ? 0 : fmaxf(got.info->scale, want.info->scale);
    if (!o->atol.is_given)
        t.absolute = t.relative * (usual_size(want) + SMALL) + step;
    return t;
}

/* At least 1 for two integers that differ, even where a double cannot tell them apart. */
static double distance(described got, described want, size_t index)
{
    double a = real_at(got, index), b = real_at(want, index);
    if (!is_real(got) && !is_real(want) && got.tensor->dtype == want.tensor->dtype) {
        size_t width = (size_t)pteron_dtype_bits(want.tensor->dtype) / 8, at = index * width;
        const char *first = got.tensor->data, *second = want.tensor->data;
        return memcmp(first + at, second + at, width) == 0 ? 0 : fmax(fabs(a - b), 1);
    }
    if (a == b || (isnan(a) && isnan(b)))
        return 0;
    return isfinite(a) && isfinite(b) ? fabs(a - b) : INFINITY;
}

difference find_difference(described got, described want, const options *o)
{
    difference d = {{""}};
    if (!are_alike(got.tensor, want.tensor)) {
        append(&d.fault, "got %s, want %s", tensor_type(got.tensor).text,
               tensor_type(want.tensor).text);
        return d;
    }
    tolerance t = tolerance_for(got, want, o);
    size_t count = number_count(want.tensor), wrong = 0, first = 0;
    double norm = 0;
    for (size_t i = 0; i < count; i++) {
        double off = distance(got, want, i),
               size = isfinite(real_at(want, i)) ? fabs(real_at(want, i)) : 0;
        if (off > t.absolute + t.relative * size && wrong++ == 0)
            first = i;
        d.largest = fmax(d.largest, off);
        d.relative = hypot(d.relative, off);
        norm = hypot(norm, size);
    }
    d.relative = d.relative > 0 ? d.relative / norm : 0;
    if (wrong)
        append(&d.fault, "%zu of %zu differ; element %zu is %.9g, want %.9g", wrong, count, first,
               real_at(got, first), real_at(want, first));
    return d;
}

bool print_difference(described got, described want, const options *o)
{
    difference d = find_difference(got, want, o);
    print_heading(got.info, got.tensor);
    if (are_alike(got.tensor, want.tensor))
        printf("largest error %.3g, relative L2 error %.3g: ", d.largest, d.relative);
    puts(d.fault.text[0] ? d.fault.text : "matches");
    return !d.fault.text[0];
}
