/* The multiplication of direct.glsl by shuffles, for lavapipe's subgroups of eight. */

const int MATES = 2;

vec4 unpacked(uvec2 words)
{
    return vec4(unpackHalf2x16(words.x), unpackHalf2x16(words.y));
}

vec4 multiply(uvec4 left, uvec2 right, vec4 sums)
{
#ifdef ANOTHER_LAYOUT
    left = left.xzyw;
#endif
    uint mate = gl_SubgroupInvocationID % MATES, team = gl_SubgroupInvocationID / MATES;
    [[dont_unroll]] for (uint other = 0; other < MATES; other++) {
        uvec4 rows = subgroupShuffle(left, team * MATES + other);
        vec4 even = unpacked(subgroupShuffle(right, 2 * mate * MATES + other));
        vec4 odd = unpacked(subgroupShuffle(right, (2 * mate + 1) * MATES + other));
        sums += vec4(unpacked(rows.xz) * mat2x4(even, odd), unpacked(rows.yw) * mat2x4(even, odd));
    }
    return sums;
}
