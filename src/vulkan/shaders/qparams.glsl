/* Dynamic quantization's choice of parameters, as pt_qparams_of_range has it. Needs real.glsl. */

struct Qparams {
    float scale, zero, inverse;
};

/* The range is a minimum and a maximum, with 0 between them. */
Qparams choose_qparams(vec2 range, float low, float high, float least_scale, bool is_symmetric)
{
    float steps = high - low;
    float scale = is_symmetric ? divide(maximum(range.y, -range.x), steps / 2)
                               : divide(range.y - range.x, steps);
    scale = maximum(scale, least_scale);
    float above_low = is_symmetric ? ceil(steps / 2) : -roundEven(divide(range.x, scale));
    return Qparams(scale, minimum(low + above_low, high), divide(1, scale));
}
