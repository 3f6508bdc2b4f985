#include "summary.h"

#include "tensor.h"

#include <math.h>
#include <string.h>

enum { MOST_IN_FULL = 12, SHOWN_OF_MORE = 4 };

void print_heading(const pteron_tensor_info *info, const pteron_tensor *t)
{
    print_text(stdout, info->name);
    printf(" %s: ", tensor_type(t).text);
}

/* The 64-bit integers are printed from the tensor, since a double would round them. */
static void print_element(const pteron_tensor_info *info, const pteron_tensor *t, size_t index)
{
    if (numbers_per_element(t->dtype) == 2)
        printf("%.6g%+.6gj", get_number(t, 2 * index), get_number(t, 2 * index + 1));
    else if (is_float(t->dtype) || info->scale != 0)
        printf("%.6g", get_real(t, info, index));
    else if (t->dtype == PTERON_BOOL)
        fputs(get_number(t, index) != 0 ? "true" : "false", stdout);
    else if (t->dtype == PTERON_INT64)
        printf("%" PRId64, ((const int64_t *)t->data)[index]);
    else if (t->dtype == PTERON_UINT64)
        printf("%" PRIu64, ((const uint64_t *)t->data)[index]);
    else
        printf("%.0f", get_number(t, index));
}

static void print_statistics(const pteron_tensor_info *info, const pteron_tensor *t)
{
    size_t count = number_count(t), nans = 0;
    double least = NAN, most = NAN, sum = 0;
    for (size_t i = 0; i < count; i++) {
        double value = get_real(t, info, i);
        least = fmin(least, value);
        most = fmax(most, value);
        nans += isnan(value) != 0;
        sum += isnan(value) ? 0 : value;
    }
    if (nans < count)
        printf(", min %.6g, max %.6g, mean %.6g", least, most, sum / (double)(count - nans));
    if (nans)
        printf(", %zu NaN", nans);
}

static void print_values(const pteron_tensor_info *info, const pteron_tensor *t)
{
    size_t count = element_count(t), shown = count > MOST_IN_FULL ? SHOWN_OF_MORE : count;
    fputs(t->rank ? "[" : "", stdout);
    for (size_t i = 0; i < shown; i++) {
        fputs(i ? ", " : "", stdout);
        print_element(info, t, i);
    }
    printf("%s%s", shown < count ? ", ..." : "", t->rank ? "]" : "");
    if (shown < count)
        print_statistics(info, t);
    if (info->scale != 0)
        printf(" (real values; scale %g, zero point %" PRId32 ")", info->scale, info->zero_point);
}

static void print_string(const pteron_tensor *t)
{
    size_t length = element_count(t);
    char *text = allocate(length + 1, 1);
    print_json(stdout, length ? memcpy(text, t->data, length) : text);
    release(text);
}

void print_summary(const pteron_tensor_info *info, const pteron_tensor *t)
{
    print_heading(info, t);
    if (info->kind == PTERON_KIND_NONE)
        fputs("none", stdout);
    else if (info->kind == PTERON_KIND_STRING)
        print_string(t);
    else
        print_values(info, t);
    putchar('\n');
}

void print_values_as_json(const pteron_tensor_info *info, const pteron_tensor *t)
{
    putchar('[');
    for (size_t i = 0, count = number_count(t); i < count; i++) {
        fputs(i ? ", " : "", stdout);
        if (is_float(t->dtype) || info->scale != 0)
            print_json_number(get_real(t, info, i));
        else
            print_element(info, t, i);
    }
    putchar(']');
}
