#include "input.h"

#include "foreign.h"
#include "npy.h"
#include "npz.h"
#include "picture.h"
#include "sound.h"
#include "tensor.h"

#include <math.h>

input input_from_file(const file *f, const pteron_method_info *method, size_t index,
                      const char *format, const options *o)
{
    if (is_picture(f))
        return input_from_picture(f, method->inputs[index], format, o);
    if (is_sound(f))
        return input_from_sound(f, method->inputs[index]);
    if (is_npz(f))
        return array_from_archive(f, inputs_of(method), index,
                                  o->operands.count - 1 < method->input_count);
    if (!is_npy(f))
        refuse("'%s' is %s, want a .npy or .npz file, a PNG or JPEG picture, or a .wav file",
               f->path, what_it_is(f));
    input in = {read_npy(f)};
    append(&in.origin, "%s", f->path);
    return in;
}

input input_of_zeros(const pteron_tensor_info *info)
{
    input in = {new_tensor(info->dtype, info->rank, info->shape), {"zeros, as no input was given"}};
    if (info->scale != 0)
        for (size_t i = 0, count = number_count(&in.tensor); i < count; i++)
            set_real(&in.tensor, info, i, 0);
    return in;
}

/* From 0 up to 1, out of the high bits of Knuth's 64-bit linear congruential generator. */
static double next_uniform(uint64_t *state)
{
    *state = *state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return ldexp((double)(*state >> 11), -53);
}

/* An integer that is not quantized may be an index, which 0 and 1 keep in range. */
input input_of_noise(const pteron_tensor_info *info, uint64_t seed)
{
    input in = {new_tensor(info->dtype, info->rank, info->shape)};
    double low = 0, high = 1;
    if (is_float(info->dtype)) {
        low = -1;
    } else if (info->scale != 0) {
        low = info->dtype == PTERON_UINT8 ? 0 : INT8_MIN;
        high = low + UINT8_MAX;
    }
    for (size_t i = 0, count = number_count(&in.tensor); i < count; i++)
        set_number(&in.tensor, i, low + (high - low) * next_uniform(&seed));
    append(&in.origin, "seeded random values from %g to %g, as no input was given", low, high);
    return in;
}
