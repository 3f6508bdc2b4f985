#version 450
/* One subgroup multiplies small whole numbers as direct.glsl describes, packs halves and takes
 * exponentials. A lane writes 1 if all its results are right. */
#include "direct.glsl"

float factor(int line, int step)
{
    return (line * 5 + step * 3 + line * step * 7) % 17 - 8;
}

uint factors(int line, int word)
{
    int step = 4 * mate + 2 * word;
    return packHalf2x16(vec2(factor(line, step), factor(line, step + 1)));
}

bool multiplies()
{
    const int COLUMN = 2 * TEAMS; /* The line of the right's first. */
    vec4 before = vec4(4 * lane) + vec4(0, 1, 2, 3), wanted = before;
    for (int step = 0; step < 4 * MATES; step++)
        EACH(i, 4)
            wanted[i] += factor(team + i / 2 * TEAMS, step) *
                         factor(COLUMN + 2 * mate + i % 2, step);
    uvec4 left = uvec4(factors(team, 0), factors(TEAMS + team, 0), factors(team, 1),
                       factors(TEAMS + team, 1));
    uvec2 right = uvec2(factors(COLUMN + team, 0), factors(COLUMN + team, 1));
    return multiply(left, right, before) == wanted;
}

/* From 2,048 to 4,096 the halves are the even numbers. */
bool rounds_to_nearest()
{
    uint below = 0x6800 + lane, even = below + (below & 1);
    vec4 values = 2048 + 2 * lane + vec4(0.5, 1, 1.5, 1e5);
    return pack_halves(values) == uvec2(below | even << 16, below + 1 | 0x7c00u << 16);
}

/* The index is 0, which a compiler cannot know. */
bool keeps_special_values()
{
    vec2 powers = exp(uintBitsToFloat(uvec2(0xff800000, 0x7fc00000) + group_index()));
    return powers.x == 0 && floatBitsToUint(powers.y) << 1 > 0xff000000;
}

void main()
{
    find_place();
    bool is_right = multiplies();
    words0[lane] = uint(is_right && rounds_to_nearest() && keeps_special_values());
}
