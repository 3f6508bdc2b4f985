#include "base/sort.h"

#include <stdint.h>

/* No item is greater than its parent. */
typedef struct heap {
    uint8_t *items;
    size_t count, size;
    int (*compare)(const void *left, const void *right);
} heap;

static uint8_t *item(const heap *h, size_t index)
{
    return h->items + index * h->size;
}

static void swap(const heap *h, size_t first, size_t second)
{
    uint8_t *a = item(h, first), *b = item(h, second);
    for (size_t i = 0; i < h->size; i++) {
        uint8_t held = a[i];
        a[i] = b[i];
        b[i] = held;
    }
}

static void sink(const heap *h, size_t parent)
{
    while (parent < h->count / 2) {
        size_t child = 2 * parent + 1;
        if (child + 1 < h->count && h->compare(item(h, child), item(h, child + 1)) < 0)
            child++;
        if (h->compare(item(h, parent), item(h, child)) >= 0)
            return;
        swap(h, parent, child);
        parent = child;
    }
}

void pt_heap_sort(void *items, size_t count, size_t size,
                  int (*compare)(const void *left, const void *right))
{
    heap h = {items, count, size, compare};
    for (size_t parent = count / 2; parent > 0; parent--)
        sink(&h, parent - 1);
    while (h.count > 1) {
        swap(&h, 0, --h.count);
        sink(&h, 0);
    }
}
