/* A row that a team of threads sweeps several times, a chunk of vectors at a time. A row that is one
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

bool merges_ranges = false; /* Which are a minimum and a maximum. */

vec4 merge(vec4 a, vec4 b)
{
    return merges_ranges ? vec4(minimum(a.x, b.x), maximum(a.y, b.y), 0, 0) : a + b;
}

float team_sum(vec4 values)
{
    return merge_lanes(vec4(dot(values, vec4(1)), 0, 0, 0), team.lane, team.lanes, 1).x;
}

vec2 widened(vec2 range, vec4 values)
{
    float low = minimum(minimum(values.x, values.y), minimum(values.z, values.w));
    float high = maximum(maximum(values.x, values.y), maximum(values.z, values.w));
    return vec2(minimum(range.x, low), maximum(range.y, high));
}

vec2 team_range(vec2 range)
{
    merges_ranges = true;
    range = merge_lanes(vec4(range, 0, 0), team.lane, team.lanes, 1).xy;
    merges_ranges = false;
    return range;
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
