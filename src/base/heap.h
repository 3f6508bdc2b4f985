/* An allocator that hands out one block, and knows how large a block it needs.
 *
 * Where a piece goes depends only on the pieces that are in use, and never on the block's size. So
 * the same requests always fit in a block of `peak` bytes, and in no smaller one. A heap with no
 * block works out the same places, but takes each piece from another allocator. */
#ifndef PT_BASE_HEAP_H
#define PT_BASE_HEAP_H

#include "base/memory.h"

/* What comes before the bytes of each piece. */
typedef struct pt_heap_piece {
    size_t end, gap; /* Its end in the block, and the free bytes between that and the next piece. */
    struct pt_heap_piece *previous, *next;
    struct pt_heap_piece *next_gap, **gap_link; /* In the list for the size of its gap. */
} pt_heap_piece;

/* For one thread at a time. It must not move. */
typedef struct pt_heap {
    pteron_block block;
    pteron_allocator source; /* Where the block has no memory. */
    size_t peak;             /* The most that it has needed, whether or not that fitted. */
    pt_heap_piece start, *last;
    pt_heap_piece *gaps[64]; /* List i has the gaps of 2^i bytes, up to twice that. */
} pt_heap;

/* The block is aligned to PT_ALIGNMENT. Its first `reserved` bytes are left alone. */
void pt_heap_init(pt_heap *heap, pteron_block block, size_t reserved,
                  const pteron_allocator *source);

pteron_allocator pt_heap_allocator(pt_heap *heap);

/* The size of a block with room for `reserved` bytes and then one piece. */
size_t pt_heap_least(size_t reserved, size_t piece);

#endif
