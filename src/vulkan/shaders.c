#include "vulkan/shaders.h"

#include "modules.inc"

/* shrink.cmake writes each word as a byte below these, or else as one of them with a number n in
 * its low four bits, and what follows. */
enum {
    COMMON_WORD = 0xc0, /* Number n of the table. */
    TWELVE_BITS = 0xd0, /* n and the next byte. */
    INSTRUCTION = 0xe0, /* The first word of n, with the next byte as its opcode. */
    WHOLE_BYTES = 0xf0, /* The next n bytes, the highest first. */
};

static uint32_t next_word(const uint8_t **at)
{
    uint32_t first = *(*at)++;
    uint32_t n = first & 15;
    if (first < TWELVE_BITS)
        return first < COMMON_WORD ? first : common_words[n];
    if (first < WHOLE_BYTES)
        return n << (first < INSTRUCTION ? 8 : 16) | *(*at)++;
    uint32_t word = 0;
    while (n--)
        word = word << 8 | *(*at)++;
    return word;
}

size_t pt_vk_expand_module(const pt_vk_module *module, uint32_t *words)
{
    size_t count = 0;
    for (const uint8_t *at = module->bytes; at < module->bytes + module->size;)
        words[count++] = next_word(&at);
    return count;
}
