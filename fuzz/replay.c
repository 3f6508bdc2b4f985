/* Stands in for libFuzzer: hands a target each file that is named, once. */
#include "base/file.h"
#include "fuzz.h"

#include <stdio.h>

/* NOLINTNEXTLINE(readability-non-const-parameter) */
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t most)
{
    (void)data, (void)most;
    return size;
}

int main(int count, char **arguments)
{
    for (int i = 1; i < count; i++) {
        pt_bytes input;
        pteron_error err;
        fuzz_require(pt_file_map(arguments[i], &input, &err) == PTERON_OK, err.message);
        fprintf(stderr, "%s\n", arguments[i]);
        LLVMFuzzerTestOneInput(input.data, input.size);
        pt_file_unmap(input);
    }
    return count < 2;
}
