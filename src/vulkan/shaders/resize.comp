#version 450
/* Nearest or linear resizing. The host works out each axis's ratio. */
#include "common.glsl"
#include "dense.glsl"
#include "window.glsl"

OPTION(INTERPOLATION, RESIZE_OPTION_INTERPOLATION, 0);
OPTION(SAMPLING, RESIZE_OPTION_SAMPLING, 0);

number element(int image)
{
    int channels = args[SPATIAL_ARG_CHANNELS], channel = peel(image, channels);
    vec3 ratio = intBitsToFloat(table_column(RESIZE_COLUMN_RATIO)), own = vec3(peel_output(image));
    ivec3 last = WINDOW(WINDOW_INPUT) - 1;
    float shift = SAMPLING == PT_SAMPLING_CENTERS ? 0.5 : 0;
    precise vec3 place = (own + shift) * ratio - shift;
    precise vec3 nearest = place + (INTERPOLATION == PT_NEAREST_ROUND ? 0.5 : 0);
    ivec3 low = ivec3(clamp(floor(nearest), vec3(0), vec3(last)));
    if (INTERPOLATION != PT_LINEAR)
        return load(X, input_pixel(image, low) * channels + channel);

    vec3 beyond = clamp(place, vec3(0), vec3(last)) - low;
    float sum = 0;
    for (int corner = 0; corner < (args[ARG_RANK] == 3 ? 8 : 4); corner++) {
        ivec3 side = ivec3(corner >> 2, corner >> 1, corner) & 1;
        vec3 weights = mix(1 - beyond, beyond, bvec3(side));
        int pixel = input_pixel(image, min(low + side, last));
        float weight = weights.x * weights.y * weights.z;
        sum += weight != 0 ? weight * load_float(X, pixel * channels + channel) : 0;
    }
    return from_float(sum);
}
