/* An allocator that remembers the most memory that it had out at once. */
#ifndef CLI_METER_H
#define CLI_METER_H

#include "pteron.h"

#include <stdatomic.h>

typedef struct meter {
    atomic_size_t bytes, peak_bytes;
} meter;

pteron_allocator metered_allocator(meter *m);

#endif
