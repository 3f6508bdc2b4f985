#include "checksum.h"

#include "report.h"

static const uint32_t POLYNOMIAL = 0xedb88320;

static uint32_t checksum(const uint8_t *bytes, size_t size)
{
    static uint32_t of_byte[UINT8_MAX + 1];
    if (!of_byte[1])
        for (uint32_t byte = 0; byte <= UINT8_MAX; byte++) {
            of_byte[byte] = byte;
            for (int bit = 0; bit < 8; bit++)
                of_byte[byte] = of_byte[byte] >> 1 ^ (of_byte[byte] & 1 ? POLYNOMIAL : 0);
        }
    uint32_t sum = UINT32_MAX;
    for (size_t i = 0; i < size; i++)
        sum = sum >> 8 ^ of_byte[(sum ^ bytes[i]) & UINT8_MAX];
    return ~sum;
}

void check_sum(const char *path, const uint8_t *bytes, size_t size, uint32_t stated)
{
    uint32_t sum = checksum(bytes, size);
    if (sum != stated)
        refuse("'%s' is damaged: a part has the checksum %08" PRIx32 ", want %08" PRIx32, path, sum,
               stated);
}
