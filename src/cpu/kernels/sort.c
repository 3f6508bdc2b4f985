/* Sort and top-k. Elements become unsigned keys, which a stable merge sort orders. To keep only the
 * first k, candidates gather in a buffer that is sorted and cut back whenever it fills. */
#include "cpu/kernel.h"
#include "cpu/numbers.h"
#include "cpu/selection.h"
#include "cpu/strided.h"

#include <math.h>

typedef pt_ranked entry;

typedef struct sort_state {
    const pt_tensor *in, *out;
    int64_t length, kept, capacity;
    uint64_t flip; /* Of every key, for descending order. */
    bool is_unstable;
} sort_state;

static bool sort_claim(const pt_node *node, pt_claim *claim)
{
    (void)node;
    claim->kernel = "sort";
    return true;
}

/* The two zeros get one key, and every NaN the greatest. */
static uint64_t key_of(pt_number number, pteron_dtype dtype)
{
    const uint64_t sign = (uint64_t)1 << 63;
    if (!pt_is_float(dtype))
        return (uint64_t)number.i ^ (dtype == PTERON_UINT64 ? 0 : sign);
    uint64_t bits = (uint64_t)(pt_number){.f = number.f + 0.0}.i;
    return isnan(number.f) ? UINT64_MAX : bits ^ (sign | -(bits >> 63));
}

static void merge(const entry *left, const entry *right, const entry *end, entry *out)
{
    const entry *middle = right;
    while (left < middle && right < end) {
        bool takes_right = right->key < left->key;
        *out++ = *(takes_right ? right : left);
        right += takes_right;
        left += !takes_right;
    }
    while (left < middle)
        *out++ = *left++;
    while (right < end)
        *out++ = *right++;
}

/* Both have room for `count`. They may trade places. */
static void sort_entries(entry **entries, entry **spare, int64_t count)
{
    for (int64_t run = 1; run < count; run *= 2) {
        entry *from = *entries, *to = *spare;
        for (int64_t at = 0; at < count; at += 2 * run)
            merge(from + at, from + pt_min(at + run, count), from + pt_min(at + 2 * run, count),
                  to + at);
        *entries = to;
        *spare = from;
    }
}

static const entry *order_row(const sort_state *s, int64_t start, entry *entries)
{
    pt_number numbers[PT_NUMBERS_AT_ONCE];
    entry *spare = entries + s->capacity;
    uint64_t worst = UINT64_MAX; /* No later element with a greater key can be kept. */
    int64_t count = 0;
    for (int64_t at = 0; at < s->length; at += PT_NUMBERS_AT_ONCE) {
        pt_run run = {s->in, start + at, 1, pt_min(PT_NUMBERS_AT_ONCE, s->length - at)};
        pt_load_numbers(run, numbers);
        for (int64_t i = 0; i < run.count; i++) {
            if (count == s->capacity) {
                sort_entries(&entries, &spare, count);
                count = s->kept;
                worst = entries[count - 1].key;
            }
            entries[count] = (entry){key_of(numbers[i], s->in->dtype) ^ s->flip, at + i};
            count += entries[count].key <= worst;
        }
    }
    if (s->is_unstable)
        pt_select_least(entries, count, s->kept);
    else
        sort_entries(&entries, &spare, count);
    return entries;
}

static void sort_rows(const void *state, int64_t first, int64_t end, void *workspace)
{
    const sort_state *s = state;
    size_t size = pt_dtype_size(s->in->dtype);
    for (int64_t row = first; row < end; row++) {
        int64_t start = s->in->offset + row * s->length;
        const entry *sorted = order_row(s, start, workspace);
        for (int64_t i = 0, at = row * s->kept; i < s->kept; i++, at++) {
            memcpy((char *)s->out[0].data + at * (int64_t)size,
                   (const char *)s->in->data + (start + sorted[i].index) * (int64_t)size, size);
            ((int64_t *)s->out[1].data)[at] = sorted[i].index;
        }
    }
}

static void sort_record(pt_recorder *r, void *state)
{
    enum { LEAST_ROOM = 32 };
    sort_state *s = state;
    int last = r->in->rank - 1;
    *s = (sort_state){r->in, r->out, r->in->shape[last], r->out->shape[last],
                      .flip = r->node->attrs.sort.descending ? UINT64_MAX : 0};
    s->is_unstable = r->node->attrs.sort.unstable;
    s->capacity = s->is_unstable ? s->length : pt_min(s->length, 2 * s->kept + LEAST_ROOM);
    int64_t rows = pt_extent_of(r->in, 0, last);
    pt_record_job(r, sort_rows, s, rows, (double)rows * (double)(2 * s->length + 20 * s->capacity),
                  pt_size(2 * s->capacity * (int64_t)sizeof(entry)));
}

const pt_kernel pt_kernel_sort = {sort_claim, NULL, sort_record, 0, sizeof(sort_state)};
