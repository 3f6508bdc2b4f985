/* Fits a sound to a model's input, if that takes samples. */
#include "input.h"
#include "sound.h"
#include "tensor.h"

#include <string.h>

/* Half a second at 16 kHz. Features that are laid out in one row are fewer than this. */
enum { LEAST_SAMPLES = 8000, NO_AXIS = -1 };

/* The only axis that is longer than 1, or else the last that can be. */
static int find_time_axis(const pteron_tensor_info *info)
{
    int longer = NO_AXIS, dynamic = NO_AXIS;
    for (int i = 0; i < info->rank; i++) {
        if (info->shape[i] != 1 && longer != NO_AXIS)
            return NO_AXIS;
        if (info->shape[i] != 1)
            longer = i;
        if (is_dynamic(info, i))
            dynamic = i;
    }
    return longer != NO_AXIS ? longer : dynamic;
}

static bool takes_samples(const pteron_tensor_info *info, int axis, const sound *s)
{
    if (axis == NO_AXIS || numbers_per_element(info->dtype) != 1)
        return false;
    if (!is_float(info->dtype) && info->scale == 0)
        return info->dtype == PTERON_INT16;
    return info->sample_rate || is_dynamic(info, axis) || info->shape[axis] >= LEAST_SAMPLES ||
           info->shape[axis] == (int64_t)s->frame_count;
}

static pteron_tensor tensor_for(const pteron_tensor_info *info, int axis, int64_t frames)
{
    int64_t shape[PTERON_MAX_RANK];
    memcpy(shape, info->shape, sizeof shape);
    if (is_dynamic(info, axis))
        shape[axis] = frames < info->bound[axis] ? frames : info->bound[axis];
    return new_tensor(info->dtype, info->rank, shape);
}

input input_from_sound(const file *f, const pteron_tensor_info *info)
{
    sound s = read_sound(f);
    int axis = find_time_axis(info);
    if (!takes_samples(info, axis, &s))
        refuse("'%s' is sound, but %s, which looks like features such as a spectrogram and not "
               "like samples: compute what the model was trained on, and pass it as a .npy file",
               f->path, input_phrase(info).text);
    if (info->sample_rate && info->sample_rate != s.sample_rate)
        refuse("'%s' is sampled at %" PRIu32 " Hz, and the model wants %" PRIu32 ": resample it",
               f->path, s.sample_rate, info->sample_rate);
    if (!s.frame_count)
        refuse("'%s' holds no samples", f->path);

    input in = {tensor_for(info, axis, (int64_t)s.frame_count)};
    bool is_pcm = !is_float(info->dtype) && info->scale == 0;
    double full_scale = is_pcm ? -INT16_MIN : 1;
    size_t count = element_count(&in.tensor);
    for (size_t i = 0; i < count; i++)
        set_real(&in.tensor, info, i, i < s.frame_count ? full_scale * mono_sample(&s, i) : 0);

    append(&in.origin, "%.250s, %zu samples at %" PRIu32 " Hz", f->path, s.frame_count,
           s.sample_rate);
    if (!info->sample_rate)
        append(&in.origin, " (the model states no rate)");
    if (s.channels > 1)
        append(&in.origin, ", %" PRIu32 " channels averaged", s.channels);
    if (count != s.frame_count)
        append(&in.origin, ", %s to %zu", count < s.frame_count ? "cut" : "padded with silence",
               count);
    append(&in.origin, ", as %s%s", is_pcm ? "16-bit integers" : "-1 to 1",
           info->scale != 0 ? ", quantized" : "");
    return in;
}
