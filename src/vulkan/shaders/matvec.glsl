/* A product of few rows. A workgroup puts one row of x in shared memory, and each of its teams
 * shares the depth of four columns, whose weights lie together and are read once.
 *
 * Such a product takes about as long as its chain of dependent loads, so the first weights are
 * asked for before x is needed. While they travel, a workgroup has the time to normalize and
 * quantize the row for itself, which saves the dispatches that would have done so. */
#include "common.glsl"
#include "known.glsl"
#include "real_product.glsl"

#include "attention_parts.glsl"
#include "held.glsl"
#include "qparams.glsl"

#define GAIN MAP_OPERANDS[MATVEC_GAIN - OPERAND_MAP]
#define SHIFT MAP_OPERANDS[MATVEC_SHIFT - OPERAND_MAP]
#define TWIN_W MAP_OPERANDS[MATVEC_TWIN_W - OPERAND_MAP]
#define TWIN_BIAS MAP_OPERANDS[MATVEC_TWIN_BIAS - OPERAND_MAP]
#define TWIN_SCALE MAP_OPERANDS[MATVEC_TWIN_SCALE - OPERAND_MAP]
#define TWIN_ZERO MAP_OPERANDS[MATVEC_TWIN_ZERO - OPERAND_MAP]

OPTION(STEP, MATVEC_OPTION_STEP, 1);
OPTION(TURN, MATVEC_OPTION_TURN, 1);
OPTION(PARTS, MATVEC_OPTION_PARTS, 0);
OPTION(HEAD_WIDTH, MATVEC_OPTION_HEAD_WIDTH, 4);
OPTION(NORM, MATVEC_OPTION_NORM, 0);
OPTION(EPSILON, MATVEC_OPTION_EPSILON, 0);
OPTION(QUANTIZES, MATVEC_OPTION_QUANTIZES, 0);
OPTION(SYMMETRIC, MATVEC_OPTION_SYMMETRIC, 0);
OPTION(LOW, MATVEC_OPTION_LOW, 0);
OPTION(HIGH, MATVEC_OPTION_HIGH, 0);
OPTION(LEAST_SCALE, MATVEC_OPTION_LEAST_SCALE, 0);
OPTION(HAS_TWIN, MATVEC_OPTION_TWIN, 0);

/* ---- The row, which the whole workgroup holds ---- */

shared vec4 staged[MOST_HELD * GROUP_SIZE];

Row from;
vec4 gains[MOST_HELD], shifts[MOST_HELD];
vec2 norm;
Qparams qparams;

void hold(int first)
{
    EACH_HELD(i) {
        int k = source_of(first, i);
        if (PARTS != 0) {
            int head = from.start + k, column = peel(head, HEAD_WIDTH);
            held[i] = merge_parts(X, head, column, HEAD_WIDTH, PARTS);
        } else {
            held[i] = load_x(from, k, DEPTH);
        }
        gains[i] = NORM != 0 && GAIN != 0 ? load_reals(GAIN, k) : vec4(1);
        shifts[i] = NORM != 0 && SHIFT != 0 ? load_reals(SHIFT, k) : vec4(0);
    }
}

/* Past the row's end these repeat its last vector, which leaves its range as it is. */
vec4 normalized(int i)
{
    return NORM != 0 ? (held[i] - norm.x) * norm.y * gains[i] + shifts[i] : held[i];
}

void measure_row()
{
    if (NORM != 0)
        norm = measure_norm(NORM == MATVEC_RMS_NORM, intBitsToFloat(EPSILON));
    if (QUANTIZES == 0)
        return;
    vec2 range = vec2(uintBitsToFloat(0x80000000), 0);
    EACH_CHUNK(first) {
        EACH_HELD(i)
            range = widened(range, normalized(i));
    }
    range = merge_by(RANGES, vec4(range, 0, 0)).xy;
    qparams = choose_qparams(range, intBitsToFloat(LOW), intBitsToFloat(HIGH),
                             intBitsToFloat(LEAST_SCALE), SYMMETRIC != 0);
}

float level_of(float value)
{
    precise float level = roundEven(value * qparams.inverse) + qparams.zero;
    return clamp(is_nan(level) ? 0 : level, intBitsToFloat(LOW), intBitsToFloat(HIGH));
}

void stage()
{
    if (IS_LONG != 0)
        barrier();
    EACH_HELD(i) {
        vec4 values = normalized(i);
        [[unroll]] for (int n = 0; n < 4; n++)
            values[n] = QUANTIZES != 0 ? level_of(values[n]) - qparams.zero : values[n];
        staged[i * GROUP_SIZE + local_index()] = values;
    }
    barrier();
}

/* ---- The weights, a step at a time: STEP rows of four columns ---- */

/* Nothing is converted as it is loaded, since that would be to wait for it. */
struct Step {
    uvec4 bits; /* As they are stored, or four floats if the step is one row. */
    uvec4 scale;
    vec4 zero;
};

#define HAS_HALF_SCALES IS_AMONG(DTYPE(W_SCALE), 1 << PTERON_FLOAT16 | 1 << PTERON_BFLOAT16)

uvec4 load_scales(uint scale, int position)
{
    int pair = (starts[scale & 15] + position) >> 2;
    return HAS_HALF_SCALES ? load_pair(scale, pair).xxyy
                           : floatBitsToUint(load_reals(scale, position));
}

float scale_of(Step step, int column)
{
    return HAS_HALF_SCALES ? real_of(DTYPE(W_SCALE), step.scale[column] >> 16 * (column & 1))
                           : uintBitsToFloat(step.scale[column]);
}

Step load_step(uint w, uint scale, uint zero, Matrix m, int k, int quad)
{
    int position = w_position(m, k, quad), parameter = parameter_position(m, k, quad);
    int vector = (starts[w & 15] + position) >> (7 - width_of(DTYPE(w)));
    return Step(STEP > 1 ? load_vector(w, vector) : floatBitsToUint(load_reals(w, position)),
                BLOCKED != 0 ? load_scales(scale, parameter) : uvec4(0),
                zero != 0 ? load_reals(zero, parameter) : w_zero_of(parameter));
}

/* An integer's bits are put in the mantissa of a float whose unit falls on the lowest of them, and
 * taking off that float's base leaves the number. This spares a shift and a slow conversion. */
float unpack_weight(Step step, int row, int column)
{
    const uint dtype = DTYPE(W);
    if (STEP == 1)
        return uintBitsToFloat(step.bits[column]) - step.zero[column];
    int bits = 1 << width_of(dtype), at = (4 * row + column) * bits, low = at & 15;
    uint word = step.bits[at >> 5] >> (at & 16);
    if (IS_AMONG(dtype, FLOATS))
        return real_of(dtype, word) - step.zero[column];
    uint bias = IS_AMONG(dtype, SIGNED) ? 1u << (bits - 1) : 0;
    float base = power_of_two(23 - low);
    uint mantissa = word & ((1u << bits) - 1) << low;
    precise float offset = base + bias + step.zero[column];
    precise float weight =
        uintBitsToFloat(mantissa ^ (floatBitsToUint(base) | bias << low)) - offset;
    return weight;
}

/* `k` counts from the start of the chunk. */
vec4 multiply(Step step, int k)
{
    vec4 sums = vec4(0);
    [[unroll]] for (int row = 0; row < STEP; row++) {
        float x = STEP < 4 ? staged[k >> 2][(k & 3) + row] : staged[(k >> 2) + row / 4][row & 3];
        [[unroll]] for (int column = 0; column < 4; column++)
            sums[column] = fma(unpack_weight(step, row, column), x, sums[column]);
    }
    [[unroll]] for (int column = 0; column < 4; column++)
        sums[column] *= BLOCKED != 0 ? scale_of(step, column) : 1;
    return sums;
}

Step steps[LOADS_IN_FLIGHT], twin_steps[LOADS_IN_FLIGHT];

void load_turn(Matrix m, int k, int gap, int quad)
{
    [[unroll]] for (int i = 0; i < TURN; i++) {
        int at = min(k + i * gap, DEPTH - STEP);
        steps[i] = load_step(W, W_SCALE, W_ZERO, m, at, quad);
        if (HAS_TWIN != 0)
            twin_steps[i] = load_step(TWIN_W, TWIN_SCALE, TWIN_ZERO, m, at, quad);
    }
}

/* The twin is a second product of the same row, which only this one's epilogue reads. */
Ending load_twin_ending(Matrix m, int quad)
{
    int parameter = parameter_position(m, 0, quad);
    Ending ending;
    ending.scale = BLOCKED == 0 && TWIN_SCALE != 0 ? load_reals(TWIN_SCALE, parameter) : vec4(1);
    ending.bias = TWIN_BIAS != 0 ? load_reals(TWIN_BIAS, parameter) : vec4(0);
    return ending;
}

void main()
{
    int index = group_index();
    if (index >= group_count)
        return;
    int lanes = ARG(PRODUCT_ARG_LANES), lane = local_index() & (lanes - 1), gap = STEP * lanes;
    int row = ROWS > 1 ? peel(index, ROWS) : 0, teams = GROUP_SIZE / lanes;
    int own_quad = peel_tile(index, QUADS, teams) + local_index() / lanes;
    int quad = min(own_quad, QUADS - 1);
    Matrix m = matrix_of(AXES == 0 && ARG(ARG_RANK) == 0 ? 0 : index);
    from = row_of(m, row);
    team = Team(local_index(), GROUP_SIZE, DEPTH);
    begin_row();
    Ending ending = load_ending(m, row, quad), twin_ending;
    if (HAS_TWIN != 0)
        twin_ending = load_twin_ending(m, quad);
    if (IS_LONG == 0)
        load_turn(m, STEP * lane, gap, quad);
    measure_row();

    vec4 sums = vec4(0), twin_sums = vec4(0);
    EACH_CHUNK(first) {
        stage();
        int length = min(DEPTH - first, CHUNK);
        for (int done = 0; done < length; done += TURN * gap) {
            int k = done + STEP * lane;
            if (IS_LONG != 0 || done > 0)
                load_turn(m, first + k, gap, quad);
            [[unroll]] for (int i = 0; i < TURN; i++) {
                int at = min(k + i * gap, length - STEP);
                bvec4 counts = bvec4(k + i * gap < length);
                sums += mix(vec4(0), multiply(steps[i], at), counts);
                if (HAS_TWIN != 0)
                    twin_sums += mix(vec4(0), multiply(twin_steps[i], at), counts);
            }
        }
    }

    float scale = QUANTIZES != 0 ? qparams.scale : 1;
    sums = scale * merge_lanes(sums, lane, lanes, 1);
    if (HAS_TWIN != 0)
        ending.outlet.operands[1] =
            scale * merge_lanes(twin_sums, lane, lanes, 1) * twin_ending.scale + twin_ending.bias;
    if (lane == 0 && own_quad < QUADS)
        finish(ending, sums);
}
