/* Buffers on any back end. Where it uses host memory, a buffer is the address of its bytes. */
#ifndef PT_PLAN_BUFFER_H
#define PT_PLAN_BUFFER_H

#include "plan/backend.h"

/* Where buffers come from. `allocator` is used only if the back end uses host memory. */
typedef struct pt_buffer_source {
    pt_backend *backend;
    pteron_allocator allocator;
    pt_buffer_use use;
} pt_buffer_source;

/* Its room is `size`, rounded up to the back end's alignment. On failure *out is NULL. */
pteron_status pt_buffer_create(const pt_buffer_source *source, size_t size, pt_buffer **out,
                               pteron_error *err);
void pt_buffer_free(const pt_buffer_source *source, pt_buffer *buffer, size_t size); /* Or NULL. */

/* These are as in pt_buffer_ops, and also take a size of 0. */
void *pt_buffer_host(pt_backend *backend, pt_buffer *buffer);
pteron_status pt_buffer_write(pt_backend *backend, pt_buffer_part to, const void *data,
                              pteron_write_mode mode, pteron_error *err);
pteron_status pt_buffer_read(pt_backend *backend, pt_buffer_part from, void *data,
                             pteron_error *err);

/* Writes `data`, or zeros if that is NULL, and waits. */
pteron_status pt_buffer_fill(pt_backend *backend, pt_buffer_part to, const void *data,
                             pteron_error *err);

#endif
