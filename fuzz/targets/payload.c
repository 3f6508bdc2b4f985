/* The payloads of the XNNPACK, Vulkan, MPS and Core ML delegates. An input is a whole .pte, of
 * which only the segments change, so that every call reaches its payload's importer. */
#include "fuzz.h"

#include <stdlib.h>

enum { SEGMENT_BASE_AT = 24 };

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    pt_bytes file = fuzz_next_file(&(pt_bytes){data, size});
    fuzz_exercise(&(fuzz_model){file});
    free((void *)file.data);
    return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t most, unsigned seed)
{
    (void)most;
    uint64_t base = pt_bytes_uint((pt_bytes){data, size}, SEGMENT_BASE_AT, sizeof base);
    base = base < size ? base : 0;
    fuzz_mutate_in_place(data + base, size - base, seed);
    return size;
}
