/* A row that a team of threads sweeps several times, a chunk of vectors at a time. A row of one
 * chunk is loaded once, all at once, and stays in registers. Needs real.glsl.
 *
 * The includer sets `team`, defines `hold` to fill `held`, and calls `begin_row`. */

OPTION(HELD, HELD_OPTION_VECTORS, 1);
OPTION(IS_LONG, HELD_OPTION_LONG, 0);

struct Team {
    int lane, lanes, columns;
} team;

vec4 held[MOST_HELD];

void hold(int first);

void begin_row()
{
    if (IS_LONG == 0)
        hold(0);
}

bool reach_chunk(int first)
{
    if (IS_LONG == 0)
        return first == 0;
    if (first < team.columns)
        hold(first);
    return first < team.columns;
}

#define CHUNK (4 * HELD * team.lanes)
#define EACH_CHUNK(first) for (int first = 0; reach_chunk(first); first += CHUNK)
#define EACH_HELD(i) [[unroll]] for (int i = 0; i < HELD; i++)

/* Where a thread's vector is in the row, and where to load it from, which is inside the row. */
int column_of(int first, int i)
{
    return first + 4 * (i * team.lanes + team.lane);
}

int source_of(int first, int i)
{
    return min(column_of(first, i), (team.columns - 1) & ~3);
}

vec4 filled_past_end(int first, int i, vec4 values, float fill)
{
    ivec4 columns = column_of(first, i) + ivec4(0, 1, 2, 3);
    return mix(vec4(fill), values, lessThan(columns, ivec4(team.columns)));
}

/* ---- The team's sums and extremes ---- */

#define Partial vec4
#include "lanes.glsl"

const int SUMS = 0, PEAKS = 1, RANGES = 2;
int merges = SUMS;

/* A range is a minimum that has its sign bit set and a maximum that has not. So each is the
 * greatest as one kind of integer, and a NaN reaches one of the two. */
vec2 joined_range(vec2 a, vec2 b)
{
    return vec2(uintBitsToFloat(max(floatBitsToUint(a.x), floatBitsToUint(b.x))),
                intBitsToFloat(max(floatBitsToInt(a.y), floatBitsToInt(b.y))));
}

vec2 widened(vec2 range, vec4 values)
{
    return joined_range(joined_range(joined_range(range, values.xx), values.yy),
                        joined_range(values.zz, values.ww));
}

vec4 merge(vec4 a, vec4 b)
{
    return merges == RANGES  ? vec4(joined_range(a.xy, b.xy), 0, 0)
           : merges == PEAKS ? vec4(maximum(a.x, b.x), 0, 0, 0)
                             : a + b;
}

vec4 merge_by(int how, vec4 values)
{
    merges = how;
    values = merge_lanes(values, team.lane, team.lanes, 1);
    merges = SUMS;
    return values;
}

float team_sum(vec4 values)
{
    return merge_by(SUMS, vec4(dot(values, vec4(1)), 0, 0, 0)).x;
}

float sum_about(float mean, bool of_squares)
{
    vec4 sums = vec4(0);
    EACH_CHUNK(first) {
        EACH_HELD(i) {
            vec4 values = filled_past_end(first, i, held[i] - mean, 0);
            sums += of_squares ? values * values : values;
        }
    }
    return team_sum(sums);
}

/* A norm subtracts the first and multiplies by the second. The variance is taken about the mean, in
 * a second sweep, so that a large mean does not cancel it. */
vec2 measure_norm(bool is_rms, float epsilon)
{
    float mean = is_rms ? 0 : divide(sum_about(0, false), team.columns);
    return vec2(mean, inversesqrt(sum_about(mean, true) / team.columns + epsilon));
}
