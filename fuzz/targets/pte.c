/* ExecuTorch's containers and its portable operators: a .pte or a .bpte, then perhaps a .ptd. */
#include "fuzz.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    pt_bytes rest = {data, size}, program = fuzz_next_file(&rest), weights = fuzz_next_file(&rest);
    fuzz_exercise(&(fuzz_model){program, weights});
    free((void *)program.data);
    free((void *)weights.data);
    return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t most, unsigned seed)
{
    return fuzz_mutate_file(data, size, most, seed);
}
