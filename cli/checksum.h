/* The CRC-32 of zip and PNG. It has a file of its own so that a fuzzer can do without it. */
#ifndef CLI_CHECKSUM_H
#define CLI_CHECKSUM_H

#include <stddef.h>
#include <stdint.h>

/* Refuses the file at `path` unless these bytes of it have the sum that it states. */
void check_sum(const char *path, const uint8_t *bytes, size_t size, uint32_t stated);

#endif
