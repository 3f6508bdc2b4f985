/* The files that the command reads for itself: arrays, archives, pictures, sounds and labels. This
 * stands in for cli/report.c, so that a refusal comes back here, and for cli/checksum.c, since no
 * mutation would get past a checksum. */
#include "checksum.h"
#include "fuzz.h"
#include "input.h"
#include "labels.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_BLOCKS = 256, MOST_BYTES = 1 << 20 };

static jmp_buf refused;
static void *blocks[MOST_BLOCKS];
static size_t block_count;

void refuse(const char *format, ...)
{
    char line[256];
    va_list args;
    va_start(args, format);
    vsnprintf(line, sizeof line, format, args);
    va_end(args);
    while (block_count)
        free(blocks[--block_count]);
    longjmp(refused, 1);
}

void *allocate(size_t count, size_t size)
{
    if (block_count == MOST_BLOCKS || (size && count > MOST_BYTES / size))
        refuse("out of memory");
    return blocks[block_count++] = calloc(count ? count : 1, size ? size : 1);
}

void release(const void *memory)
{
    for (size_t i = 0; i < block_count; i++)
        if (blocks[i] == memory)
            blocks[i] = blocks[--block_count];
    free((void *)memory);
}

void check_sum(const char *path, const uint8_t *bytes, size_t size, uint32_t stated)
{
    (void)path, (void)stated;
    fuzz_touch(bytes, size);
}

static const pteron_tensor_info *const inputs[] = {
    &(pteron_tensor_info){"colour", .dtype = PTERON_FLOAT32, .rank = 4, .shape = {1, 3, 4, 5}},
    &(pteron_tensor_info){"grey", .dtype = PTERON_UINT8, .rank = 2, .dynamic_axes = 3,
                          .shape = {1, 1}, .bound = {16, 16}},
    &(pteron_tensor_info){"samples", .dtype = PTERON_INT16, .rank = 1, .shape = {64}},
};
static const pteron_method_info method = {"forward", COUNT(inputs), .inputs = inputs};

static void read_as_input(const file *f, size_t index)
{
    if (setjmp(refused))
        return;
    options o = {.operands.count = 1 + method.input_count};
    input in = input_from_file(f, &method, index, "pte", &o);
    fuzz_touch(in.tensor.data, pteron_tensor_bytes(&in.tensor));
    release(in.tensor.data);
}

static void read_as_labels(const file *f)
{
    if (setjmp(refused))
        return;
    labels l = read_labels(f);
    for (size_t i = 0; i < l.count; i++)
        fuzz_require(!strpbrk(l.names[i], "\r\n"), "a label is more than one line");
    release(l.names);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    file f = {"input", calloc(size + 1, 1), size};
    if (size)
        memcpy(f.bytes, data, size);
    for (size_t i = 0; i <= method.input_count; i++) {
        if (i < method.input_count)
            read_as_input(&f, i);
        else
            read_as_labels(&f);
        fuzz_require(block_count == 0, "memory was not released");
    }
    free(f.bytes);
    return 0;
}
