/* Fits a picture to a model's input: its layout, its size and the range of its values. */
#include "input.h"
#include "resize.h"
#include "tensor.h"

#include <string.h>

typedef struct layout {
    const char *name; /* A letter for each axis. */
    int channels;
    bool is_planar; /* Whether the channels come before the rows. */
} layout;

/* The input is (pixel - mean) / std, with pixels from 0 to 1. */
typedef struct normalisation {
    const char *source;
    double mean[3], std[3];
} normalisation;

static const normalisation IMAGENET = {"ImageNet's", {0.485, 0.456, 0.406}, {0.229, 0.224, 0.225}};
static const normalisation SIGNED_UNIT = {"-1 to 1", {0.5, 0.5, 0.5}, {0.5, 0.5, 0.5}};
static const normalisation UNIT = {"0 to 1", {0, 0, 0}, {1, 1, 1}};

static int axis_of(const layout *l, char letter)
{
    return (int)(strchr(l->name, letter) - l->name);
}

/* Returns the channels that the input has if its axes are these, or 0 if they cannot be. */
static int channels_as(const char *axes, const pteron_tensor_info *info)
{
    if ((int)strlen(axes) != info->rank)
        return 0;
    int channels = 1;
    for (int i = 0; i < info->rank; i++) {
        int64_t extent = info->shape[i];
        if (axes[i] == 'C' && extent != 1 && extent != 3)
            return 0;
        if (axes[i] == 'C')
            channels = (int)extent;
        else if (!is_dynamic(info, i) && (axes[i] == 'N' ? extent != 1 : extent < 2))
            return 0;
    }
    return channels;
}

/* Where the extents allow both, TensorFlow's habit is channels last and the others' is first. */
static layout find_layout(const file *f, const pteron_tensor_info *info, const char *format)
{
    static const char *const PLANAR_FIRST[] = {"NCHW", "NHWC", "CHW", "HWC", "HW"};
    static const char *const PLANAR_LAST[] = {"NHWC", "NCHW", "HWC", "CHW", "HW"};
    const char *const *candidates = strcmp(format, "tflite") == 0 ? PLANAR_LAST : PLANAR_FIRST;
    bool holds_pixels = info->dtype != PTERON_BOOL && numbers_per_element(info->dtype) == 1;
    for (size_t i = 0; holds_pixels && i < COUNT(PLANAR_FIRST); i++) {
        int channels = channels_as(candidates[i], info);
        if (channels)
            return (layout){candidates[i], channels, strstr(candidates[i], "CH")};
    }
    refuse("'%s' is a picture, but %s, which is not one picture of 1 or 3 channels", f->path,
           input_phrase(info).text);
}

/* A .tflite file gives a resizable axis the extent 1, which says nothing of what it expects. */
static int64_t extent_for(const pteron_tensor_info *info, int axis, int own)
{
    if (info->shape[axis] > 1)
        return info->shape[axis];
    return own < info->bound[axis] ? own : info->bound[axis];
}

static pteron_tensor tensor_for(const pteron_tensor_info *info, const layout *l, const picture *p)
{
    int64_t shape[PTERON_MAX_RANK];
    for (int i = 0; i < info->rank; i++) {
        if (l->name[i] == 'H' || l->name[i] == 'W')
            shape[i] = extent_for(info, i, l->name[i] == 'H' ? p->height : p->width);
        else
            shape[i] = l->name[i] == 'C' ? l->channels : 1;
    }
    return new_tensor(info->dtype, info->rank, shape);
}

static double given_or(const channel_numbers *given, int channel, double otherwise)
{
    return given->count ? given->values[channel % given->count] : otherwise;
}

/* Returns one with no source if the input takes the pixels as they are. */
static normalisation find_normalisation(const pteron_tensor_info *info, const layout *l,
                                        const options *o)
{
    normalisation n = {0};
    bool is_real = is_float(info->dtype) || info->scale != 0;
    if (o->mean.count > l->channels || o->std.count > l->channels)
        refuse("--mean and --std take one number here: %s, a grey picture",
               input_phrase(info).text);
    if (o->mean.count || o->std.count) {
        if (!is_real)
            refuse("--mean and --std do not apply: %s and not quantized", input_phrase(info).text);
        n.source = "as given";
        for (int c = 0; c < l->channels; c++) {
            n.mean[c] = given_or(&o->mean, c, 0);
            n.std[c] = given_or(&o->std, c, 1);
        }
    } else if (info->channels && is_real) {
        n.source = "the file's own";
        for (int c = 0; c < l->channels; c++) {
            n.mean[c] = info->mean[(uint32_t)c % info->channels] / 255.0;
            n.std[c] = info->std[(uint32_t)c % info->channels] / 255.0;
        }
    } else if (is_real && pteron_dtype_bits(info->dtype) > 8) {
        n = l->channels == 1 ? UNIT : l->is_planar ? IMAGENET : SIGNED_UNIT;
    }
    return n;
}

static void fill(pteron_tensor *t, const pteron_tensor_info *info, const layout *l,
                 const normalisation *n, const float *pixels)
{
    size_t channels = (size_t)l->channels, area = element_count(t) / channels;
    double shift = t->dtype == PTERON_INT8 ? INT8_MIN : 0;
    for (size_t at = 0; at < area; at++)
        for (size_t c = 0; c < channels; c++) {
            size_t index = l->is_planar ? c * area + at : at * channels + c;
            double pixel = pixels[at * channels + c];
            if (n->source)
                set_real(t, info, index, (pixel / 255 - n->mean[c]) / n->std[c]);
            else
                set_number(t, index, pixel + shift);
        }
}

static void describe_values(phrase *p, const pteron_tensor_info *info, const layout *l,
                            const normalisation *n)
{
    if (!n->source) {
        append(p, ", pixels %s", info->dtype == PTERON_INT8 ? "minus 128" : "as they are");
        return;
    }
    for (int c = 0; c < l->channels; c++)
        append(p, "%s%.4g", c ? "," : ", mean ", n->mean[c]);
    for (int c = 0; c < l->channels; c++)
        append(p, "%s%.4g", c ? "," : " and std ", n->std[c]);
    append(p, " (%s)%s", n->source, info->scale != 0 ? ", quantized" : "");
}

input input_from_picture(const file *f, const pteron_tensor_info *info, const char *format,
                         const options *o)
{
    layout l = find_layout(f, info, format);
    normalisation n = find_normalisation(info, &l, o);
    picture p = read_picture(f, l.channels);
    input in = {tensor_for(info, &l, &p)};
    size_t width = (size_t)in.tensor.shape[axis_of(&l, 'W')];
    size_t height = (size_t)in.tensor.shape[axis_of(&l, 'H')];
    region r = centre_region(&p, width, height);
    float *pixels = resize(&p, r, width, height);
    fill(&in.tensor, info, &l, &n, pixels);
    release(pixels);
    release(p.pixels);

    append(&in.origin, "%.250s, %dx%d", f->path, p.width, p.height);
    if (r.left + r.top >= 0.25)
        append(&in.origin, ", cropped to its central %.0fx%.0f", r.width, r.height);
    if ((size_t)(r.width + 0.5) != width || (size_t)(r.height + 0.5) != height)
        append(&in.origin, ", resized to %zux%zu", width, height);
    append(&in.origin, ", as %s %s", l.name, l.channels == 1 ? "grey" : "RGB");
    describe_values(&in.origin, info, &l, &n);
    return in;
}
