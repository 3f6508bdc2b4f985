/* What the fuzz targets share. Each is a file of targets/ that defines LLVMFuzzerTestOneInput, and
 * is linked either with libFuzzer or with replay.c. */
#ifndef FUZZ_H
#define FUZZ_H

#include "base/bytes.h"
#include "pteron.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t most, unsigned seed);
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t most);

/* ---- checks.c ---- */

/* Reports a finding and aborts, unless `holds`. */
void fuzz_require(bool holds, const char *what);

/* Reads every byte, so that AddressSanitizer sees whether it may be read. */
void fuzz_touch(const void *data, size_t size);

/* Whether a call succeeded. A failure must leave one line of printable UTF-8. */
bool fuzz_succeeded(pteron_status status, const pteron_error *err);

/* Counts what is in use, and refuses to go past a few megabytes. Zeroed, it is empty. */
typedef struct fuzz_heap {
    size_t bytes;
} fuzz_heap;

pteron_allocator fuzz_allocator(fuzz_heap *heap);

/* An input that stands for several files has this between them. */
#define FUZZ_SEPARATOR "\n--next file--\n"

/* Takes the first file from `rest`, as a copy with nothing after it. The caller frees it. */
pt_bytes fuzz_next_file(pt_bytes *rest);

/* ---- exercise.c ---- */

typedef struct fuzz_model {
    pt_bytes file;
    pt_bytes data;      /* A .ptd file, if not empty. */
    const char *folder; /* If not NULL, it is loaded instead of `file`. */
} fuzz_model;

/* Loads the model, reads all that describes it, then prepares and runs its methods. */
void fuzz_exercise(const fuzz_model *model);

/* ---- mutate.c ---- */

/* Changes a field and moves nothing, which suits formats that hold offsets and lengths. */
void fuzz_mutate_in_place(uint8_t *data, size_t size, unsigned seed);

/* Mostly that, and now and then any of libFuzzer's own. Returns the new size. */
size_t fuzz_mutate_file(uint8_t *data, size_t size, size_t most, unsigned seed);

#endif
