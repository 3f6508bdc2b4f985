/* NumPy's .npz files: zip archives of .npy files, stored or deflated. */
#ifndef CLI_NPZ_H
#define CLI_NPZ_H

#include "file.h"
#include "pteron.h"

typedef struct array_entry {
    char *name; /* Without ".npy". */
    uint32_t flags, method, checksum;
    uint64_t size, packed_size, header_at;
} array_entry;

typedef struct archive {
    const file *source;
    array_entry *arrays; /* In the order that they were saved in. */
    size_t count;
} archive;

/* True of any zip archive. open_npz refuses those that hold no arrays. */
bool is_npz(const file *f);

/* The result borrows the file. */
archive open_npz(const file *f);
void close_npz(archive *a);

/* As read_npy gives it. */
pteron_tensor read_npz_array(const archive *a, const array_entry *array);

#endif
