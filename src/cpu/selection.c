/* Which of two equal keys comes first follows from every swap made on the way, so the choices below
 * are not free: a heap when few are kept, and otherwise quickselect and then quicksort, with the
 * pivots and thresholds of the GNU C++ library, which PyTorch is built with. */
#include "cpu/selection.h"

enum { HEAP_RATIO = 64, SHORT_SELECTION = 3, SHORT_SORT = 16 };

static void swap(pt_ranked *a, pt_ranked *b)
{
    pt_ranked held = *a;
    *a = *b;
    *b = held;
}

/* ---- A heap with the greatest key on top ---- */

/* Fills the hole at `top` with `item`: the hole sinks to a leaf, and the item rises from there. */
static void refill(pt_ranked *heap, int64_t size, int64_t top, pt_ranked item)
{
    int64_t hole = top;
    for (int64_t left = 2 * hole + 1; left < size; left = 2 * hole + 1) {
        int64_t child = left + (left + 1 < size && heap[left + 1].key >= heap[left].key);
        heap[hole] = heap[child];
        hole = child;
    }
    for (; hole > top && heap[(hole - 1) / 2].key < item.key; hole = (hole - 1) / 2)
        heap[hole] = heap[(hole - 1) / 2];
    heap[hole] = item;
}

static void exchange_top(pt_ranked *heap, int64_t size, pt_ranked *outside)
{
    pt_ranked item = *outside;
    *outside = heap[0];
    refill(heap, size, 0, item);
}

static void gather_in_heap(pt_ranked *items, int64_t count, int64_t kept)
{
    for (int64_t parent = kept / 2 - 1; parent >= 0; parent--)
        refill(items, kept, parent, items[parent]);
    for (int64_t i = kept; i < count; i++)
        if (items[i].key < items[0].key)
            exchange_top(items, kept, &items[i]);
}

static void heap_sort(pt_ranked *items, int64_t count, int64_t kept)
{
    gather_in_heap(items, count, kept);
    for (int64_t size = kept - 1; size > 0; size--)
        exchange_top(items, size, &items[size]);
}

/* ---- Partitions ---- */

static pt_ranked *median(pt_ranked *a, pt_ranked *b, pt_ranked *c)
{
    if (a->key < b->key)
        return b->key < c->key ? b : a->key < c->key ? c : a;
    return a->key < c->key ? a : b->key < c->key ? c : b;
}

/* Returns a count of items such that none of them is greater than any after. */
static int64_t partition(pt_ranked *items, int64_t count)
{
    swap(items, median(&items[1], &items[count / 2], &items[count - 1]));
    for (int64_t low = 1, high = count - 1;; low++, high--) {
        while (items[low].key < items[0].key)
            low++;
        while (items[0].key < items[high].key)
            high--;
        if (low >= high)
            return low;
        swap(&items[low], &items[high]);
    }
}

static void insertion_sort(pt_ranked *items, int64_t count)
{
    for (int64_t next = 1; next < count; next++)
        for (int64_t i = next; i > 0 && items[i].key < items[i - 1].key; i--)
            swap(&items[i], &items[i - 1]);
}

/* The partitions allowed before a heap takes over, which bounds the time on any input. */
static int patience_for(int64_t count)
{
    int patience = 0;
    for (; count > 1; count /= 2)
        patience += 2;
    return patience;
}

static void quicksort(pt_ranked *items, int64_t count, int patience)
{
    if (count <= SHORT_SORT) {
        insertion_sort(items, count);
    } else if (patience == 0) {
        heap_sort(items, count, count);
    } else {
        int64_t cut = partition(items, count);
        quicksort(items, cut, patience - 1);
        quicksort(items + cut, count - cut, patience - 1);
    }
}

/* Puts item number `wanted` of the order in its place, with none greater before it. */
static void quickselect(pt_ranked *items, int64_t count, int64_t wanted, int patience)
{
    if (count <= SHORT_SELECTION) {
        insertion_sort(items, count);
    } else if (patience == 0) {
        gather_in_heap(items, count, wanted + 1);
        swap(items, &items[wanted]);
    } else {
        int64_t cut = partition(items, count);
        if (cut <= wanted)
            quickselect(items + cut, count - cut, wanted - cut, patience - 1);
        else
            quickselect(items, cut, wanted, patience - 1);
    }
}

void pt_select_least(pt_ranked *items, int64_t count, int64_t kept)
{
    if (kept <= count / HEAP_RATIO) {
        heap_sort(items, count, kept);
        return;
    }
    quickselect(items, count, kept - 1, patience_for(count));
    quicksort(items, kept - 1, patience_for(kept - 1));
}
