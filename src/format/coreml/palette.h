/* Expands palettized weights. A gather says the same, and takes far longer to fold. */
#ifndef PT_FORMAT_COREML_PALETTE_H
#define PT_FORMAT_COREML_PALETTE_H

#include "graph/build.h"

/* Field `index` of a stream of fields of 1 to 8 bits, lowest first. It must lie in the stream. */
static inline unsigned pt_mil_field(const uint8_t *stream, uint64_t index, unsigned bits)
{
    uint64_t first = index * bits, last = first + bits - 1;
    unsigned pair = stream[first / 8] | (unsigned)stream[last / 8] << 8;
    return pair >> first % 8 & ((1U << bits) - 1);
}

/* The vector that each index picks, on a new last axis and in the table's dtype. The table is
 * [blocks..., entries, vector], with a count of blocks for each axis of the indices.
 *
 * NULL unless both are plain constants that fit each other. */
pt_value *pt_mil_expand_palettes(pt_graph *g, const pt_value *table, const pt_value *indices);

#endif
