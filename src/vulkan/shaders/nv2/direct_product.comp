#version 450
/* A product in tiles, whose factors go from memory straight to the matrix units.
 *
 * The weights are the left factor, and lie as the lanes want them: for each panel of columns and
 * each stretch of the depth, four vectors a lane. A panel's columns are so ordered that a lane ends
 * with four neighbours, in two rows of each band of TEAMS. Weights that a matvec reads too lie as
 * that wants them, and are put in order as they are loaded.
 *
 * A tile's subgroups form a grid over its rows, its columns and the depth. None waits for another
 * until those along the depth add up their sums. A tile's share of the depth is a single turn. */
#include "direct.glsl"

OPTION(AHEAD, MATRIX_OPTION_AHEAD, 1);      /* The stretches whose loads a driver may put first. */
OPTION(ROUND, DIRECT_OPTION_ROUND, 1);      /* The bands that are finished together. */
OPTION(X_IN_OCTETS, DIRECT_OPTION_X_OCTETS, 0);
OPTION(W_IN_PANELS, DIRECT_OPTION_W_PANELS, 0);
OPTION(FIXED_DEPTH, DIRECT_OPTION_DEPTH, 1);
OPTION(FIXED_COLUMNS, DIRECT_OPTION_COLUMNS, 1);

#include "real_product.glsl"

const int PANEL = 4 * TEAMS, PANELS = (FIXED_COLUMNS + PANEL - 1) / PANEL;
const int STRETCHES = (FIXED_DEPTH + STRETCH - 1) / STRETCH;
const bool HAS_EDGE = FIXED_DEPTH % TURN != 0;

/* A subgroup's. A lane's results are fours of columns. */
const int OWN_BANDS = TILE_ROWS / DOWN / TEAMS, OWN_PANELS = TILE_COLUMNS / ACROSS / PANEL;
const int OWN_STRETCHES = TURN / DEEP / STRETCH;

const int MOST_BANDS = 5, MOST_PANELS = 2;

Tile tile;
Row rows[MOST_BANDS];
int x_starts[MOST_BANDS], w_starts[MOST_PANELS]; /* In vectors. */
vec4 sums[MOST_BANDS][MOST_PANELS][2];

/* ---- Summing. Past the last row, panel or stretch, loads repeat that one. ---- */

void find_factors()
{
    EACH(b, OWN_BANDS) {
        int row = tile.row + (down * OWN_BANDS + b) * TEAMS + team;
        rows[b] = row_of(tile.matrix, min(row, ROWS - 1));
        x_starts[b] = vector_of(X, rows[b].start);
    }
    EACH(p, OWN_PANELS) {
        int panel = min(int(uint(tile.quad) / TEAMS) + across * OWN_PANELS + p, PANELS - 1);
        int quad = min(panel * TEAMS + team, QUADS - 1);
        if (W_IN_PANELS != 0)
            w_starts[p] = vector_of(W, w_position(tile.matrix, 0, quad));
        else
            w_starts[p] = vector_of(W, SIBLINGS != 0 ? tile.matrix.w : 0) +
                          (tile.matrix.group * PANELS + panel) * STRETCHES * 4 * LANES + lane;
    }
}

void load_w_stretch(int p, int stretch, out uvec4 w[4])
{
    if (W_IN_PANELS == 0) {
        stretch = HAS_EDGE ? min(stretch, STRETCHES - 1) : stretch;
        EACH(i, 4)
            w[i] = load_vector(W, w_starts[p] + (4 * stretch + i) * LANES);
        return;
    }
    int octet = HAS_EDGE ? min(stretch * MATES + mate, DEPTH / 8 - 1) : stretch * MATES + mate;
    EACH(i, 4) {
        uvec4 steps = load_vector(W, w_starts[p] + 4 * octet + i); /* Two, of four columns. */
        EACH(column, 4)
            w[i / 2 * 2 + column / 2][i % 2 * 2 + column % 2] =
                paired(steps[column / 2], steps[2 + column / 2], column % 2);
    }
}

uvec4 gather_x(int b, int stretch)
{
    vec4 quads[2];
    EACH(i, 2)
        quads[i] = load_x(rows[b], stretch * STRETCH + 8 * mate + 4 * i, DEPTH);
    return uvec4(pack_halves(quads[0]), pack_halves(quads[1]));
}

/* A team's octets are of one tap if the channels are whole stretches, which saves divisions. */
uvec4 load_x_octet(int b, int stretch)
{
    bool shares_tap = CHANNELS % STRETCH == 0;
    int octet = stretch * MATES + mate;
    bool is_there = !HAS_EDGE || octet < DEPTH / 8;
    if (AXES != 0) {
        int tap = shares_tap ? stretch : octet;
        octet = shares_tap ? peel(tap, CHANNELS / STRETCH) * MATES + mate : peel(tap, CHANNELS / 8);
        octet += pixel_offset(shift_of(tap)) >> 3;
        is_there = is_there && is_inside(rows[b].corner + shift_of(tap));
    }
    Octet x = Octet(uvec4(0), uvec4(0), true);
    if (is_there) /* This becomes the load's predicate, which costs less than a choice after it. */
        x = octet_at(X, x_starts[b] + (IN_HALVES(X) ? octet : 2 * octet), true);
    return halves_of(x, IN_HALVES(X));
}

void add_stretch(int stretch)
{
    uvec4 w[MOST_PANELS][4], x[MOST_BANDS];
    EACH(p, OWN_PANELS)
        load_w_stretch(p, stretch, w[p]);
    EACH(b, OWN_BANDS)
        x[b] = X_IN_OCTETS != 0 ? load_x_octet(b, stretch) : gather_x(b, stretch);
    EACH(i, 4)
        EACH(p, OWN_PANELS)
            EACH(b, OWN_BANDS)
                sums[b][p][i % 2] = multiply(w[p][i], half_of(x[b], i / 2), sums[b][p][i % 2]);
}

void sum()
{
    EACH(b, OWN_BANDS)
        EACH(p, OWN_PANELS)
            sums[b][p][0] = sums[b][p][1] = vec4(0);
    int first = (SPLIT != 0 ? int(uint(tile.begin) / STRETCH) : 0) + deep * OWN_STRETCHES;
    [[dont_unroll]] for (int done = 0; done < OWN_STRETCHES; done += AHEAD)
        EACH(i, AHEAD)
            add_stretch(first + done + i);
}

/* ---- Finishing, in rounds. The subgroups along the depth take turns at a round's results. ---- */

const int RESULTS = 2 * ROUND * OWN_PANELS, SHARE = (RESULTS + DEEP - 1) / DEEP;
Ending endings[2 * MOST_BANDS * MOST_PANELS];

vec4 sums_of(int result)
{
    int second = peel(result, 2), p = peel(result, OWN_PANELS);
    vec4 low = sums[result][p][0], high = sums[result][p][1];
    return second == 0 ? vec4(low.xz, high.xz) : vec4(low.yw, high.yw);
}

/* A result's row and its four columns in the tile, in the round that begins with that band. */
ivec2 place_of(int band, int result)
{
    int second = peel(result, 2), p = peel(result, OWN_PANELS);
    return ivec2((down * OWN_BANDS + band + result) * TEAMS + 2 * mate + second,
                 (across * OWN_PANELS + p) * TEAMS + team);
}

void load_endings(int band)
{
    EACH(i, SHARE) {
        ivec2 at = place_of(band, i * DEEP + deep) + ivec2(tile.row, tile.quad);
        endings[i] = load_ending(tile.matrix, min(at.x, ROWS - 1), min(at.y, QUADS - 1));
    }
}

void finish_round(int band)
{
    if (DEEP > 1) {
        if (ROUND < OWN_BANDS)
            barrier();
        EACH(result, RESULTS)
            handed[handed_at(deep, result, RESULTS)] = sums_of(result);
        barrier();
    }
    EACH(i, SHARE) {
        int result = i * DEEP + deep;
        if (result >= min(RESULTS, 2 * (OWN_BANDS - band) * OWN_PANELS))
            continue;
        vec4 total = DEEP > 1 ? handed[handed_at(0, result, RESULTS)] : sums_of(i);
        EACH(other, DEEP - 1)
            total += handed[handed_at(other + 1, result, RESULTS)];
        ivec2 at = place_of(band, result);
        finish_in_tile(tile, at.x, at.y, endings[i], floatBitsToUint(total));
    }
}

/* A round never indexes the sums, which would move them from registers to memory. */
void bring_next_sums()
{
    EACH(b, OWN_BANDS - ROUND)
        EACH(p, OWN_PANELS)
            sums[b][p] = sums[b + ROUND][p];
}

void main()
{
    if (group_index() >= group_count)
        return;
    const bool ENDS_EARLY = ROUND == OWN_BANDS && SHARE <= 4; /* It has the registers for that. */
    find_place();
    tile = tile_of(TILE_ROWS, TILE_COLUMNS / 4);
    find_factors();
    if (ENDS_EARLY)
        load_endings(0);
    sum();
    [[dont_unroll]] for (int band = 0; band < OWN_BANDS; band += ROUND) {
        if (!ENDS_EARLY)
            load_endings(band);
        finish_round(band);
        bring_next_sums();
    }
}
