#version 450
/* Attention for a tile of queries, all in registers: the scores come out of one multiplication in
 * the lanes that the next wants their weights in.
 *
 * A team has two queries of each band. A tile's subgroups take turns at the keys, and none waits
 * for another until they merge their sums. */
#include "direct.glsl"
#include "real.glsl"

#include "attention.glsl"

OPTION(FEATURES, DIRECT_OPTION_DEPTH, 64); /* Of q and k. */

const int BAND = 2 * TEAMS; /* Of queries, and of the keys in one multiplication by values. */
const int PANEL = 8 * TEAMS;
const int BANDS = TILE_ROWS / BAND, KEY_BANDS = TURN / BAND;
const int STRETCHES = (FEATURES + STRETCH - 1) / STRETCH;
const int PANELS = (TILE_COLUMNS + PANEL - 1) / PANEL;
const int MOST_BANDS = 2, MOST_KEY_BANDS = 4, MOST_STRETCHES = 8, MOST_PANELS = 4;

Head head;
int first_query;
int keys, common_keys; /* That any of the tile's queries sees, and that all do. */
ivec2 seen[MOST_BANDS];
uvec4 q[MOST_BANDS][MOST_STRETCHES][2];
Octet k[2 * MOST_KEY_BANDS][MOST_STRETCHES], v[MOST_KEY_BANDS][MOST_PANELS][4];
vec4 scores[MOST_BANDS][2 * MOST_KEY_BANDS];
vec2 peaks[MOST_BANDS], totals[MOST_BANDS]; /* A total is of the lane's own keys. */
vec4 sums[MOST_BANDS][MOST_PANELS][8];      /* For each column of a team's octet. */

int query_of(int band, int second)
{
    return first_query + band * BAND + second * TEAMS + team;
}

/* ---- Loading. Past the last key, or the last column of the values, loads repeat that one. ---- */

Octet fetch_features(uint operand, int start, int token, int stretch)
{
    int feature = stretch * STRETCH + 8 * mate;
    return load_octet(operand, start + token * stride(operand, 2) + feature,
                      (stretch + 1) * STRETCH <= FEATURES || feature < FEATURES);
}

void load_queries()
{
    EACH(b, BANDS) {
        EACH(second, 2) {
            int query = min(query_of(b, second), QUERIES - 1);
            seen[b][second] = keys_seen(query);
            EACH(s, STRETCHES) {
                Octet loaded = fetch_features(Q, head.q, query, s);
                loaded.is_there = loaded.is_there && query == query_of(b, second);
                uvec4 octet = halves_or_zeros(loaded, IN_HALVES(Q));
                EACH(word, 4)
                    q[b][s][word / 2][word % 2 * 2 + second] = octet[word];
            }
        }
    }
}

/* A lane has the scores of these keys: four in each band of them. */
int key_of(int first, int i)
{
    return first + i / 2 * TEAMS + 2 * mate + i % 2;
}

void fetch(int first)
{
    EACH(i, 2 * KEY_BANDS)
        EACH(s, STRETCHES)
            k[i][s] = fetch_features(K, head.k, min(first + i * TEAMS + team, keys - 1), s);
    EACH(band, KEY_BANDS) {
        EACH(i, 4) {
            int row = head.v + min(key_of(first, 4 * band + i), keys - 1) * stride(V, 2);
            EACH(p, PANELS) {
                int column = min(p * PANEL + 8 * team, TILE_COLUMNS - 8);
                v[band][p][i] = load_octet(V, row + column, true);
            }
        }
    }
}

/* ---- A turn of keys ---- */

void score(int b, int first)
{
    EACH(i, 2 * KEY_BANDS) {
        vec4 products = vec4(0);
        EACH(s, STRETCHES) {
            uvec4 features = halves_or_zeros(k[i][s], IN_HALVES(K));
            EACH(which, 2)
                products = multiply(q[b][s][which], half_of(features, which), products);
        }
        EACH(j, 4) {
            int key = key_of(first, 2 * i + j % 2);
            float mask = load_mask(head, min(query_of(b, j / 2), QUERIES - 1), min(key, keys - 1));
            scores[b][i][j] = MASK != 0 ? SCALE * products[j] + mask : SCALE * products[j];
        }
    }
}

void hide_unseen(int b, int first)
{
    EACH(i, 2 * KEY_BANDS) {
        ivec4 own = key_of(first, 2 * i) + ivec4(0, 1, 0, 1);
        scores[b][i] = mix(vec4(-INFINITY), scores[b][i], lessThan(own, seen[b].xxyy));
    }
}

/* What is taken off scores, with that peak, before their exponential. The probe has seen that
 * give 0 for minus infinity, and NaN for NaN. */
float level_of(float peak)
{
    return mix(peak, 0, is_minus_infinity(peak));
}

vec2 merge_team(vec2 values, bool adds)
{
    [[unroll]] for (int span = 1; span < MATES; span *= 2) {
        vec2 other = subgroupShuffleXor(values, span);
        values = adds ? values + other : max(values, other);
    }
    return values;
}

/* The scores become weights. */
void weigh(int b)
{
    vec2 higher = peaks[b];
    EACH(i, 2 * KEY_BANDS)
        higher = max(higher, max(scores[b][i].xz, scores[b][i].yw));
    higher = merge_team(higher, false);
    vec2 level = vec2(level_of(higher.x), level_of(higher.y)), kept = exp(peaks[b] - level);
    peaks[b] = higher;
    totals[b] *= kept;
    EACH(p, PANELS)
        EACH(column, 8)
            sums[b][p][column] *= kept.xxyy;
    EACH(i, 2 * KEY_BANDS) {
        scores[b][i] = exp(scores[b][i] - level.xxyy);
        totals[b] += scores[b][i].xz + scores[b][i].yw;
    }
}

/* One column of two keys' values. */
uint column_of(Octet first, Octet second, int column)
{
    return paired(halves_of(first, IN_HALVES(V))[column / 2],
                  halves_of(second, IN_HALVES(V))[column / 2], column % 2);
}

void add_values(int band)
{
    EACH(p, PANELS) {
        EACH(column, 8) {
            uvec2 right = uvec2(column_of(v[band][p][0], v[band][p][1], column),
                                column_of(v[band][p][2], v[band][p][3], column));
            EACH(b, BANDS) {
                uvec4 left = uvec4(pack_halves(scores[b][2 * band]),
                                   pack_halves(scores[b][2 * band + 1]));
                sums[b][p][column] = multiply(left, right, sums[b][p][column]);
            }
        }
    }
}

/* ---- Finishing. In each panel a lane has four results for a query, of four columns each. ---- */

const int RESULTS = 2 * 4 * PANELS; /* Of a band, whose peaks and totals are handed after them. */

vec4 sums_of(int b, int result)
{
    int second = peel(result, 2), first_column = 4 * peel(result, 2), octet = peel(result, 2);
    vec4 four;
    EACH(i, 4)
        four[i] = sums[b][result][first_column + i][2 * second + octet];
    return four;
}

void store_result(int b, int result, vec4 four, float total)
{
    int query = query_of(b, peel(result, 2)), quad = peel(result, 4);
    int column = result * PANEL + 16 * mate + 4 * quad;
    if (query < QUERIES && column < TILE_COLUMNS)
        store_four(head, query, column, four, total);
}

/* Of a result's query, in the subgroup at that depth. */
vec2 handed_peak_and_total(int depth, int result)
{
    vec4 both = handed[handed_at(depth, RESULTS, RESULTS + 1)];
    return (result & 1) == 0 ? both.xz : both.yw;
}

void merge_result(int b, int result)
{
    float peak = -INFINITY, total = 0;
    vec4 four = vec4(0);
    EACH(depth, DEEP)
        peak = max(peak, handed_peak_and_total(depth, result).x);
    EACH(depth, DEEP) {
        float weight = exp(handed_peak_and_total(depth, result).x - level_of(peak));
        total += weight * handed_peak_and_total(depth, result).y;
        four += weight * handed[handed_at(depth, result, RESULTS + 1)];
    }
    store_result(b, result, four, total);
}

void finish(int b)
{
    vec2 total = merge_team(totals[b], true);
    if (b > 0)
        barrier();
    EACH(result, RESULTS)
        handed[handed_at(deep, result, RESULTS + 1)] = sums_of(b, result);
    handed[handed_at(deep, RESULTS, RESULTS + 1)] = vec4(peaks[b], total);
    barrier();
    EACH(i, (RESULTS + DEEP - 1) / DEEP)
        if (i * DEEP + deep < RESULTS)
            merge_result(b, i * DEEP + deep);
}

void main()
{
    int index = group_index();
    if (index >= group_count)
        return;
    find_place();
    first_query = peel_tile(index, QUERIES, TILE_ROWS);
    head = head_of(index);
    keys = keys_seen(min(first_query + TILE_ROWS, QUERIES) - 1);
    common_keys = keys_seen(first_query);
    load_queries();
    EACH(b, BANDS) {
        peaks[b] = vec2(-INFINITY);
        totals[b] = vec2(0);
        EACH(p, PANELS)
            EACH(column, 8)
                sums[b][p][column] = vec4(0);
    }

    /* All subgroups take as many turns, or a driver would guard each shuffle against divergence. */
    [[dont_unroll]] for (int done = 0; done < keys; done += DEEP * TURN) {
        int first = done + deep * TURN;
        fetch(first);
        EACH(b, BANDS)
            score(b, first);
        if (done + DEEP * TURN > common_keys)
            EACH(b, BANDS)
                hide_unseen(b, first);
        EACH(b, BANDS)
            weigh(b);
        EACH(band, KEY_BANDS)
            add_values(band);
    }
    EACH(b, BANDS)
        finish(b);
}
