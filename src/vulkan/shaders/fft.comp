#version 450
/* One pass of a Stockham transform, for any radix: it joins `radix` transforms of length `done`.
 * Angles are kept as whole fractions of a turn, so they lose nothing as they grow. */
#include "common.glsl"
#include "real.glsl"

#include "transcendental.glsl"

layout(constant_id = CONSTANT_FIRST_OPTION + FFT_OPTION_SIGN) const float SIGN = -1;

vec2 root_of_unity(int phase, int period)
{
    int quarters = int((4 * uint(phase) + period / 2) / period);
    return circle(quarters, float(4 * phase - quarters * period) / period * (PI / 2));
}

void main()
{
    int outer = global_index(), length = args[FFT_ARG_LENGTH], radix = args[FFT_ARG_RADIX];
    if (outer >= args[ARG_COUNT])
        return;
    int done = args[FFT_ARG_DONE], period = done * radix;
    int frequency = peel(outer, period), block = peel(outer, length / period);
    int at = outer * length + block * done + frequency % done, phase = 0;
    vec2 sum = vec2(0);
    for (int i = 0; i < radix; i++, at += length / radix, phase = (phase + frequency) % period) {
        vec2 w = root_of_unity(phase, period) * vec2(1, SIGN);
        sum += load_float(X, 2 * at) * w + load_float(X, 2 * at + 1) * vec2(-w.y, w.x);
    }
    store_float(2 * global_index(), sum.x);
    store_float(2 * global_index() + 1, sum.y);
}
