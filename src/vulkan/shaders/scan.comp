#version 450
/* Scans each part of an axis, going on from the scanned totals of the parts before it. */
#include "common.glsl"
#include "real.glsl"

#include "number.glsl"

OPERAND(EARLIER, ALONG_EARLIER);
OPTION(COMBINE, ALONG_OPTION_COMBINE, 0);

void main()
{
    int outer = global_index(), length = args[ALONG_ARG_LENGTH], inner = args[ALONG_ARG_INNER];
    if (outer >= args[ARG_COUNT])
        return;
    int within = peel(outer, inner), part = peel(outer, args[ALONG_ARG_PARTS]);
    int begin = part * args[ALONG_ARG_PART_LENGTH];
    number running = part > 0 ? load(EARLIER, global_index() - inner) : identity(DTYPE(X), COMBINE);
    for (int i = begin; i < min(begin + args[ALONG_ARG_PART_LENGTH], length); i++) {
        int position = (outer * length + i) * inner + within;
        running = combine(DTYPE(X), COMBINE, running, load(X, position));
        store(position, running);
    }
}
