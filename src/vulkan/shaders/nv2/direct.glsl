/* What the direct shaders begin with. They know which lane holds which element of a matrix, so they
 * load factors from memory straight into matrices, and finish the sums where those lie.
 *
 * A subgroup's lanes form teams of neighbours. `multiply` adds left times right to the sums, and
 * mate m of team t holds, with two halves to a word:
 *   left   x and z: four steps of the depth in row t. y and w: the same in row TEAMS + t.
 *   right  Those four steps, in column t.
 *   sums   x and y: columns 2m and 2m + 1 of row t. z and w: the same in row TEAMS + t.
 * Each mate has other steps. Which they are is up to the caller, since a sum has no order. */
#extension GL_EXT_control_flow_attributes : require
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_KHR_shader_subgroup_shuffle : require

#include "direct_multiply.glsl"

#include "matrices.glsl"

#include "known.glsl"
#include "octets.glsl"

const int TEAMS = 2 * MATES, LANES = TEAMS * MATES;
const int STRETCH = 8 * MATES; /* Of the depth, in a team's octets: two multiplications' worth. */

OPTION(DOWN, DIRECT_OPTION_DOWN, 1);
OPTION(ACROSS, DIRECT_OPTION_ACROSS, 1);
OPTION(DEEP, DIRECT_OPTION_DEEP, 1);
OPTION(SHARED_VECTORS, DIRECT_OPTION_SHARED, 1);

#define EACH(i, count) [[unroll]] for (int i = 0; i < (count); i++)

int lane, team, mate;
int down, across, deep; /* The subgroup's place in its workgroup. */

/* Where the subgroups along the depth meet. */
shared vec4 handed[SHARED_VECTORS];

void find_place()
{
    team = lane = int(gl_SubgroupInvocationID);
    mate = peel(team, MATES);
    down = int(gl_SubgroupID);
    across = peel(down, ACROSS);
    deep = DEEP == 1 ? 0 : peel(down, DEEP);
    down = DOWN == 1 ? 0 : down;
}

/* Of vector i, among the `count` that this lane hands over in the subgroup at that depth. */
int handed_at(int depth, int i, int count)
{
    return (((down * ACROSS + across) * DEEP + depth) * count + i) * LANES + lane;
}

uvec4 halves_or_zeros(Octet octet, bool has_halves)
{
    return mix(uvec4(0), halves_of(octet, has_halves), bvec4(octet.is_there));
}

/* The low halves of two words, or their high ones. */
uint paired(uint first, uint second, int which)
{
    return packFloat2x16(f16vec2(unpackFloat2x16(first)[which], unpackFloat2x16(second)[which]));
}

uvec2 half_of(uvec4 octet, int which)
{
    return which == 0 ? octet.xy : octet.zw;
}
