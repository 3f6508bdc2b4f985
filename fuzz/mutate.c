/* Mutations for binary formats. libFuzzer's own mostly insert or erase, which breaks every offset
 * after that place, and so they seldom get past a wire reader. */
#include "base/error.h"
#include "fuzz.h"

#include <float.h>
#include <math.h>

enum { WINDOW = 32, SMALL = 256, TRIES = 8, RESIZING_ODDS = 16 };

static uint32_t below(uint64_t *state, size_t limit)
{
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)((*state >> 33) % limit);
}

static uint64_t edge_integer(uint64_t *state, uint64_t old, size_t width)
{
    uint64_t power = (uint64_t)1 << below(state, 8 * width);
    switch (below(state, 8)) {
    case 0: return below(state, 2) ? power : -power;
    case 1: return ((uint64_t)1 << (8 * width - 1)) - 2 + below(state, 4);
    case 2: return below(state, SMALL);
    case 3:
    case 4: return old + below(state, 5) - 2;
    default: return (uint64_t)below(state, 12) - 3;
    }
}

static uint64_t edge_real(uint64_t *state, size_t width)
{
    static const float edges[] = {0, 1, 0.5F, 3e9F, 1e19F, 1e-12F, FLT_MIN, FLT_MAX, INFINITY, NAN};
    float single = edges[below(state, PT_COUNT(edges))] * (below(state, 3) ? 1.0F : -1.0F);
    double twice = single;
    uint64_t bits = 0;
    memcpy(&bits, width == sizeof single ? (void *)&single : (void *)&twice, width);
    return bits;
}

/* Extents, indices and enumerations are small, and weights seldom look so. */
static size_t find_field(uint64_t *state, pt_bytes bytes, size_t width, bool is_small)
{
    size_t at = 0;
    for (int i = 0; i < TRIES; i++) {
        at = below(state, bytes.size / width) * width;
        int32_t word = (int32_t)pt_bytes_uint(bytes, at, width);
        if (is_small == (word > -SMALL && word < SMALL))
            break;
    }
    return at;
}

void fuzz_mutate_in_place(uint8_t *data, size_t size, unsigned seed)
{
    static const size_t widths[] = {1, 1, 1, 2, 4, 4, 4, 4, 8};
    uint64_t state = seed;
    if (size < WINDOW)
        return;
    if (below(&state, 6) == 0) {
        LLVMFuzzerMutate(data + below(&state, size - WINDOW + 1), WINDOW, WINDOW);
        return;
    }
    size_t width = widths[below(&state, PT_COUNT(widths))];
    bool is_real = width >= sizeof(float) && below(&state, 8) == 0;
    pt_bytes bytes = {data, size};
    size_t at = find_field(&state, bytes, width, !is_real);
    uint64_t bits = is_real ? edge_real(&state, width)
                            : edge_integer(&state, pt_bytes_uint(bytes, at, width), width);
    memcpy(data + at, &bits, width);
}

size_t fuzz_mutate_file(uint8_t *data, size_t size, size_t most, unsigned seed)
{
    if (seed % RESIZING_ODDS == 0)
        return LLVMFuzzerMutate(data, size, most);
    fuzz_mutate_in_place(data, size, seed);
    return size;
}
