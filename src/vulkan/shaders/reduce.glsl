/* Reduces each part of an axis to its value, or to the index of its first minimum or maximum. In a
 * later pass of the second kind, the axis holds the indices into x that the pass before found. */
#include "common.glsl"
#include "real.glsl"

#include "number.glsl"

OPERAND(EARLIER, ALONG_EARLIER);
OPTION(COMBINE, ALONG_OPTION_COMBINE, 0);
OPTION(FINDS_INDEX, ALONG_OPTION_INDEX, 0);

#define Partial uvec3 /* A number, and its index. */
#include "lanes.glsl"

uvec3 merge(uvec3 a, uvec3 b)
{
    if (FINDS_INDEX == 0)
        return uvec3(combine(DTYPE(X), COMBINE, a.xy, b.xy), 0);
    uvec3 first = a.z < b.z ? a : b, second = a.z < b.z ? b : a;
    return beats(DTYPE(X), COMBINE, second.xy, first.xy) ? second : first;
}

void main()
{
    int length = args[ALONG_ARG_LENGTH], inner = args[ALONG_ARG_INNER];
    int lanes = args[ALONG_ARG_LANES], teams = GROUP_SIZE / lanes;

    /* Neighbouring threads read neighbouring elements. */
    int gap = inner == 1 ? 1 : teams, lane = local_index() / gap % lanes;
    int team = inner == 1 ? local_index() / lanes : local_index() % teams;
    int index = group_index() * teams + team, outer = index;
    int within = peel(outer, inner), part = peel(outer, args[ALONG_ARG_PARTS]);
    int begin = part * args[ALONG_ARG_PART_LENGTH];
    int end = index < args[ARG_COUNT] ? min(begin + args[ALONG_ARG_PART_LENGTH], length) : 0;

    uvec3 best = uvec3(identity(DTYPE(X), COMBINE), ~0u);
    for (int first = begin + lane; first < end; first += LOADS_IN_FLIGHT * lanes) {
        [[unroll]] for (int i = 0; i < LOADS_IN_FLIGHT; i++) {
            int at = min(first + i * lanes, end - 1);
            if (FINDS_INDEX != 0 && args[ALONG_ARG_HAS_EARLIER] != 0)
                at = int(load(EARLIER, (outer * length + at) * inner + within).x);
            int position = (outer * args[ALONG_ARG_WHOLE_LENGTH] + at) * inner + within;
            uvec3 merged = merge(best, uvec3(load(X, position), at));
            best = mix(best, merged, bvec3(first + i * lanes < end));
        }
    }
    best = merge_lanes(best, lane, lanes, gap);

    if (COMBINE == PT_COMBINE_MEAN)
        best.xy = from_float(divide(as_float(best.xy), args[ALONG_ARG_DIVISOR]));
    if (lane == 0 && index < args[ARG_COUNT])
        store(index, FINDS_INDEX != 0 ? number(best.z, 0) : best.xy);
}
