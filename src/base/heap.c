#include "base/heap.h"

#include "base/checked.h"

_Static_assert(sizeof(pt_heap_piece) <= PT_ALIGNMENT, "the bytes of a piece follow its header");

void pt_heap_init(pt_heap *heap, pteron_block block, size_t reserved,
                  const pteron_allocator *source)
{
    size_t start = pt_round_up(reserved, PT_ALIGNMENT);
    *heap = (pt_heap){block, *source, start, {start}, &heap->start};
}

static size_t list_for(size_t bytes)
{
    return (size_t)(63 - __builtin_clzll(bytes));
}

static void set_gap(pt_heap *heap, pt_heap_piece *piece, size_t gap)
{
    if (piece->gap) {
        *piece->gap_link = piece->next_gap;
        if (piece->next_gap)
            piece->next_gap->gap_link = piece->gap_link;
    }
    piece->gap = gap;
    if (gap) {
        piece->gap_link = &heap->gaps[list_for(gap)];
        piece->next_gap = *piece->gap_link;
        if (piece->next_gap)
            piece->next_gap->gap_link = &piece->next_gap;
        *piece->gap_link = piece;
    }
}

static bool fits_better(const pt_heap_piece *a, const pt_heap_piece *b)
{
    return !b || (a->gap != b->gap ? a->gap < b->gap : a->end < b->end);
}

/* The piece before the first of the tightest gaps, or else the last piece. */
static pt_heap_piece *piece_to_follow(const pt_heap *heap, size_t bytes)
{
    pt_heap_piece *best = NULL;
    for (size_t list = list_for(bytes); list < PT_COUNT(heap->gaps) && !best; list++)
        for (pt_heap_piece *piece = heap->gaps[list]; piece; piece = piece->next_gap)
            if (piece->gap >= bytes && fits_better(piece, best))
                best = piece;
    return best ? best : heap->last;
}

static void *allocate(void *context, size_t size, size_t alignment)
{
    pt_heap *heap = context;
    if (alignment > PT_ALIGNMENT || size > PTRDIFF_MAX)
        return NULL;
    size_t bytes = PT_ALIGNMENT + pt_round_up(size, PT_ALIGNMENT), end;
    pt_heap_piece *before = piece_to_follow(heap, bytes);
    if (!pt_checked_add(before->end, bytes, &end))
        return NULL;
    heap->peak = end > heap->peak ? end : heap->peak;

    pt_heap_piece *piece = NULL;
    if (!heap->block.memory)
        piece = pt_allocate(&heap->source, PT_ALIGNMENT + size);
    else if (end <= heap->block.size)
        piece = (pt_heap_piece *)((char *)heap->block.memory + before->end);
    if (!piece)
        return NULL;

    *piece = (pt_heap_piece){end, 0, before, before->next};
    *(before->next ? &before->next->previous : &heap->last) = piece;
    set_gap(heap, piece, before->next ? before->gap - bytes : 0);
    set_gap(heap, before, 0);
    before->next = piece;
    return (char *)piece + PT_ALIGNMENT;
}

static void release(void *context, void *memory)
{
    pt_heap *heap = context;
    pt_heap_piece *piece = (pt_heap_piece *)((char *)memory - PT_ALIGNMENT),
                  *before = piece->previous;
    set_gap(heap, before, piece->next ? piece->end + piece->gap - before->end : 0);
    set_gap(heap, piece, 0);
    *(piece->next ? &piece->next->previous : &heap->last) = before;
    before->next = piece->next;
    if (!heap->block.memory)
        pt_release(&heap->source, piece);
}

pteron_allocator pt_heap_allocator(pt_heap *heap)
{
    return (pteron_allocator){allocate, release, heap};
}

size_t pt_heap_least(size_t reserved, size_t piece)
{
    return pt_round_up(reserved, PT_ALIGNMENT) + PT_ALIGNMENT + pt_round_up(piece, PT_ALIGNMENT);
}
