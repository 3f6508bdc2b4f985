#include "runtime/options.h"

#include <string.h>

const char *pteron_version(void)
{
    return PTERON_VERSION;
}

static pteron_status read_size(const void *given, size_t *size, pteron_error *err)
{
    *size = *(const size_t *)given;
    if (*size < sizeof *size)
        return pt_fail(err, PTERON_BAD_ARGUMENT,
                       "the options' size field is %zu, wanted the sizeof of the struct", *size);
    return PTERON_OK;
}

pteron_status pt_options_read(void *options, size_t size, const void *given, pteron_error *err)
{
    size_t given_size;
    memset(options, 0, size);
    if (!given)
        return PTERON_OK;
    PT_TRY(read_size(given, &given_size, err));
    for (size_t i = size; i < given_size; i++)
        if (((const uint8_t *)given)[i])
            return pt_fail(err, PTERON_BAD_ARGUMENT,
                           "the options set a field that Pteron %s does not have", PTERON_VERSION);
    memcpy(options, given, given_size < size ? given_size : size);
    return PTERON_OK;
}

pteron_status pt_options_write(void *out, const void *whole, size_t size, pteron_error *err)
{
    size_t given_size;
    PT_TRY(read_size(out, &given_size, err));
    memset(out, 0, given_size);
    memcpy(out, whole, given_size < size ? given_size : size);
    memcpy(out, &given_size, sizeof given_size);
    return PTERON_OK;
}

pteron_status pt_allocator_check(const pteron_allocator *allocator, pteron_error *err)
{
    if (allocator && (!allocator->allocate || !allocator->release))
        return pt_fail(err, PTERON_BAD_ARGUMENT, "the allocator lacks one of its two functions");
    return PTERON_OK;
}
