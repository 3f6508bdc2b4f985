/* Softmax, or its logarithm, with a team of threads for each row. */
#include "common.glsl"
#include "known.glsl"
#include "real.glsl"

#include "epilogue.glsl"
#include "held.glsl"
#include "transcendental.glsl"

OPTION(LOG, SOFTMAX_OPTION_LOG, 0);
OPTION(SAFE, SOFTMAX_OPTION_SAFE, 0);

int row;

void hold(int first)
{
    EACH_HELD(i) {
        int column = source_of(first, i);
        vec4 values =
            load_some(X, WIDE_RESULT != 0, row * team.columns + column, team.columns - column);
        held[i] = filled_past_end(first, i, values, -INFINITY);
    }
}

float find_peak()
{
    float peak = -INFINITY;
    EACH_CHUNK(first) {
        EACH_HELD(i) {
            [[unroll]] for (int n = 0; n < 4; n++)
                peak = maximum(peak, held[i][n]);
        }
    }
    return merge_by(PEAKS, vec4(peak, 0, 0, 0)).x;
}

float sum_weights(float peak)
{
    vec4 sums = vec4(0);
    EACH_CHUNK(first) {
        EACH_HELD(i) {
            [[unroll]] for (int n = 0; n < 4; n++)
                sums[n] += decay(held[i][n] - peak);
        }
    }
    return team_sum(sums);
}

vec4 shares_of(vec4 values, float peak, float total)
{
    [[unroll]] for (int n = 0; n < 4; n++) {
        precise float below = values[n] - peak;
        precise float share = LOG != 0 ? below - total : exponential(below) / total;
        values[n] = SAFE != 0 && is_minus_infinity(peak) ? 0 : share;
    }
    return values;
}

void main()
{
    int lanes = ARG(ROW_ARG_LANES), own_row = global_index();
    team = Team(peel(own_row, lanes), lanes, ARG(ROW_ARG_LENGTH));
    row = min(own_row, ARG(ARG_COUNT) - 1);
    begin_row();
    float peak = find_peak(), sum = sum_weights(peak), total = LOG != 0 ? logarithm(sum) : sum;
    EACH_CHUNK(first) {
        EACH_HELD(i) {
            int column = column_of(first, i);
            if (own_row == row && column < team.columns)
                store_some(row * team.columns + column, team.columns - column,
                           shares_of(held[i], peak, total));
        }
    }
}
