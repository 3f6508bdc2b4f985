/* Layer or RMS norm with its epilogue, with a team of threads for each row. */
#include "common.glsl"
#include "known.glsl"
#include "real.glsl"

#include "epilogue.glsl"
#include "held.glsl"

OPTION(RMS, NORM_OPTION_RMS, 0);

int row;
Outlet outlets[MOST_HELD];

void hold(int first)
{
    EACH_HELD(i) {
        int column = source_of(first, i), count = team.columns - column;
        held[i] = load_some(X, WIDE_RESULT != 0, row * team.columns + column, count);
        outlets[i] = open_outlet(row, column, team.columns, count);
    }
}

void main()
{
    int lanes = ARG(ROW_ARG_LANES), own_row = global_index();
    team = Team(peel(own_row, lanes), lanes, ARG(ROW_ARG_LENGTH));
    row = min(own_row, ARG(ARG_COUNT) - 1);
    begin_row();
    vec2 norm = measure_norm(RMS != 0, intBitsToFloat(ARG(ROW_ARG_EPSILON)));
    EACH_CHUNK(first) {
        EACH_HELD(i) {
            if (own_row == row && column_of(first, i) < team.columns)
                store_through_epilogue(outlets[i], (held[i] - norm.x) * norm.y);
        }
    }
}
