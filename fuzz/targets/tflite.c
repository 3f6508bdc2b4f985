/* A .tflite file, with its metadata and the archive that may follow it. */
#include "fuzz.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    pt_bytes file = fuzz_next_file(&(pt_bytes){data, size});
    fuzz_exercise(&(fuzz_model){file});
    free((void *)file.data);
    return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t most, unsigned seed)
{
    return fuzz_mutate_file(data, size, most, seed);
}
