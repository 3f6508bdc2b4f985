/* Parts of a model's files, which are either in memory or still to be asked of the app's reader. */
#ifndef PT_BASE_SPAN_H
#define PT_BASE_SPAN_H

#include "base/table.h"
#include "base/thread.h"

/* All that a model's readers have delivered, which stays where it is until it is freed. Threads may
 * share it. To make one, zero it and set `mutex` and the arena's allocator. */
typedef struct pt_pieces {
    pt_mutex mutex;
    pt_arena arena;
    pt_table table;
    struct pt_piece *newest;
} pt_pieces;

void pt_pieces_free(pt_pieces *pieces);

/* A file behind a reader. */
typedef struct pt_source {
    pteron_reader reader;
    pt_pieces *pieces;
    uint64_t delivered; /* In bytes. */
} pt_source;

/* Zeroed, it is empty. */
typedef struct pt_span {
    pt_bytes bytes;    /* Has a size and no data, if there is a source. */
    pt_source *source; /* NULL for memory. */
    size_t offset;     /* In the source. */
} pt_span;

/* Narrows `whole` to a part of it. False, with *part empty, if the part does not lie inside. */
bool pt_span_part(pt_span whole, uint64_t offset, uint64_t size, pt_span *part);

/* One thread's pass over a model. Zeroed, it has met no failure.
 *
 * The first failure sticks, and from then on what had not been delivered by that time is empty,
 * even if another thread reads it. So whoever reads a place twice finds the same there. */
typedef struct pt_reading {
    pteron_error failure;
    size_t pieces_before;
} pt_reading;

/* The span's contents, or nothing if they cannot be read. They last as long as the model. */
pt_bytes pt_span_read(pt_span span, pt_reading *reading);

/* The same for its first bytes, which tell what kind of file it is. */
pt_bytes pt_span_head(pt_span span, pt_reading *reading);

#endif
