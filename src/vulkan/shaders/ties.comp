#version 450
/* Takes the kept indices of a row from its stable order. If equal elements are among them, it gives
 * them as PyTorch would, which follows from every swap of a serial selection. So one thread makes
 * the swaps of cpu/selection.c in shared memory, with each element's rank for its key. */
#include "common.glsl"
#include "real.glsl"

#include "number.glsl"
#include "order.glsl"

const int SHORT_SELECTION = 3, SHORT_SORT = 16, MOST_PATIENCE = 2 * 11;

shared ivec2 items[TIES_ITEMS]; /* A rank and an index. */
shared bool has_ties, is_exhausted;

int comparisons = 0;

/* Past this the stable order stands, which is right too. */
bool has_time()
{
    return comparisons <= args[TIES_ARG_COMPARISONS];
}

bool is_before(ivec2 a, ivec2 b)
{
    comparisons++;
    return a.x < b.x;
}

void swap(int a, int b)
{
    ivec2 held = items[a];
    items[a] = items[b];
    items[b] = held;
}

/* ---- A heap from `base` on, with the greatest rank on top ---- */

void refill(int base, int size, int top, ivec2 item)
{
    int hole = top;
    for (int left = 2 * hole + 1; left < size; left = 2 * hole + 1) {
        int child = left;
        if (left + 1 < size && !is_before(items[base + left + 1], items[base + left]))
            child++;
        items[base + hole] = items[base + child];
        hole = child;
    }
    for (; hole > top && is_before(items[base + (hole - 1) / 2], item); hole = (hole - 1) / 2)
        items[base + hole] = items[base + (hole - 1) / 2];
    items[base + hole] = item;
}

void exchange_top(int base, int size, int outside)
{
    ivec2 item = items[base + outside];
    items[base + outside] = items[base];
    refill(base, size, 0, item);
}

void make_heap(int base, int size)
{
    for (int parent = size / 2 - 1; parent >= 0 && has_time(); parent--)
        refill(base, size, parent, items[base + parent]);
}

void admit_to_heap(int base, int size, int count)
{
    for (int i = size; i < count && has_time(); i++) {
        if (is_before(items[base + i], items[base]))
            exchange_top(base, size, i);
    }
}

void drain_heap(int base, int size)
{
    while (--size > 0 && has_time())
        exchange_top(base, size, size);
}

/* ---- Partitions of the items from `first` to before `end` ---- */

int median(int a, int b, int c)
{
    int low = is_before(items[a], items[b]) ? a : b, high = a + b - low;
    return is_before(items[high], items[c]) ? high : is_before(items[low], items[c]) ? c : low;
}

int partition_items(int first, int end)
{
    swap(first, median(first + 1, first + (end - first) / 2, end - 1));
    int low = first + 1;
    for (int high = end - 1;; low++, high--) {
        while (is_before(items[low], items[first]))
            low++;
        while (is_before(items[first], items[high]))
            high--;
        if (low >= high)
            break;
        swap(low, high);
    }
    return low;
}

void insertion_sort(int first, int end)
{
    for (int next = first + 1; next < end; next++) {
        for (int i = next; i > first && is_before(items[i], items[i - 1]); i--)
            swap(i, i - 1);
    }
}

int patience_for(int count)
{
    return 2 * max(findMSB(count), 0);
}

void quicksort(int count)
{
    ivec3 left[MOST_PATIENCE + 1]; /* Ranges to sort, each with its patience. */
    left[0] = ivec3(0, count, patience_for(count));
    for (int last = 0; last >= 0 && has_time();) {
        int first = left[last].x, end = left[last].y, patience = left[last--].z;
        if (end - first <= SHORT_SORT) {
            insertion_sort(first, end);
        } else if (patience == 0) {
            make_heap(first, end - first);
            drain_heap(first, end - first);
        } else {
            int cut = partition_items(first, end);
            left[++last] = ivec3(cut, end, patience - 1);
            left[++last] = ivec3(first, cut, patience - 1);
        }
    }
}

void quickselect(int count, int wanted)
{
    int first = 0, end = count;
    for (int patience = patience_for(count); end - first > SHORT_SELECTION; patience--) {
        if (patience == 0) {
            make_heap(first, wanted - first + 1);
            admit_to_heap(first, wanted - first + 1, end - first);
            swap(first, wanted);
            return;
        }
        if (!has_time())
            return;
        int cut = partition_items(first, end);
        first = cut <= wanted ? cut : first;
        end = cut <= wanted ? end : cut;
    }
    insertion_sort(first, end);
}

/* ---- A row ---- */

/* How many elements precede it. */
int rank_of(int row, int index)
{
    number key = load(X, row + index);
    int low = 0, high = args[SORT_ARG_LENGTH];
    while (low < high) {
        int middle = (low + high) >> 1;
        if (precedes(load(X, row + ordered(row, middle)), key))
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* A row that is longer than shared memory passes through it, behind the heap. */
void select_kept(int row, int length, int kept)
{
    bool uses_heap = kept <= length / TIES_HEAP_RATIO, leads = local_index() == 0;
    for (int done = 0, held = 0; done < length; held = kept) {
        int count = min(length - done, TIES_ITEMS - held);
        for (int i = local_index(); i < count; i += GROUP_SIZE)
            items[held + i] = ivec2(rank_of(row, done + i), done + i);
        barrier();
        if (leads && uses_heap && done == 0)
            make_heap(0, kept);
        if (leads && uses_heap)
            admit_to_heap(0, kept, held + count);
        barrier();
        done += count;
    }
    if (leads && uses_heap) {
        drain_heap(0, kept);
    } else if (leads) {
        quickselect(length, kept - 1);
        quicksort(kept - 1);
    }
    if (leads)
        is_exhausted = !has_time();
    barrier();
}

void main()
{
    int length = args[SORT_ARG_LENGTH], kept = args[SORT_ARG_KEPT], row = group_index() * length;
    if (group_index() >= group_count)
        return;
    if (local_index() == 0)
        has_ties = false;
    barrier();
    for (int i = local_index(); i < min(kept, length - 1); i += GROUP_SIZE) {
        if (!precedes(load(X, row + ordered(row, i)), load(X, row + ordered(row, i + 1))))
            has_ties = true;
    }
    barrier();
    if (has_ties)
        select_kept(row, length, kept);
    bool is_selected = has_ties && !is_exhausted;
    for (int i = local_index(); i < kept; i += GROUP_SIZE)
        store(row + i, from_int(is_selected ? items[i].y : ordered(row, i)));
}
