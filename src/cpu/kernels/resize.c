/* Resizing, a line of the result at a time. Linear blends the lines around it, and then the pixels.
 */
#include "cpu/geometry.h"
#include "cpu/kernel.h"
#include "cpu/strided.h"

#include <math.h>

/* The input at or before a sample, and how far the sample is towards the next. */
typedef struct sample {
    int64_t input;
    float fraction;
} sample;

typedef struct resize_state {
    const pt_row_loops *loops;
    const pt_tensor *x, *out;
    pt_geometry g;
    sample *samples[PT_SPATIAL];
} resize_state;

static bool resize_claim(const pt_node *node, pt_claim *claim)
{
    pteron_dtype dtype = node->in[0]->dtype;
    claim->kernel = "resize";
    return dtype != PTERON_FLOAT64;
}

static sample sample_of(const pt_resize_attrs *attrs, const pt_axis_geometry *axis, float ratio,
                        int64_t output)
{
    double position =
        pt_resize_position(attrs, PTERON_FLOAT32, ratio, axis->inputs, axis->outputs, output);
    return (sample){(int64_t)position, (float)(position - floor(position))};
}

static int64_t line_position(const resize_state *s, const pt_line *line)
{
    int64_t position = s->x->offset + line->image * s->g.image_step;
    for (int i = 0; i < PT_WIDTH; i++)
        position += s->samples[i][line->at[i]].input * s->g.axes[i].step;
    return position;
}

static void copy_nearest(const void *state, int64_t first, int64_t end, void *workspace)
{
    (void)workspace;
    const resize_state *s = state;
    int64_t size = (int64_t)pt_dtype_size(s->x->dtype), pixel = s->g.channels * size;
    int64_t width = s->g.axes[PT_WIDTH].outputs;
    const char *previous = NULL;
    for (int64_t number = first; number < end; number++) {
        pt_line line = pt_line_at(&s->g, number);
        const char *from = (const char *)s->x->data + line_position(s, &line) * size;
        char *to = (char *)s->out->data + number * width * pixel;
        bool repeats = number > first && from == previous;
        if (repeats)
            memcpy(to, to - width * pixel, (size_t)(width * pixel));
        for (int64_t x = 0; !repeats && x < width; x++)
            memcpy(to + x * pixel, from + s->samples[PT_WIDTH][x].input * pixel, (size_t)pixel);
        previous = from;
    }
}

/* A neighbour with no weight is left out, since it may be outside the input or infinite. */
static void blend_lines(const resize_state *s, const pt_line *line, float *out)
{
    float weights[4] = {1};
    int64_t offsets[4] = {line_position(s, line)}, count = 1;
    for (int i = 0; i < PT_WIDTH; i++) {
        float fraction = s->samples[i][line->at[i]].fraction;
        for (int64_t j = 0; fraction != 0 && j < count; j++) {
            offsets[count + j] = offsets[j] + s->g.axes[i].step;
            weights[count + j] = weights[j] * fraction;
            weights[j] *= 1 - fraction;
        }
        count *= fraction != 0 ? 2 : 1;
    }
    s->loops->blend(weights, s->x->data, offsets, 0, count,
                    s->g.axes[PT_WIDTH].inputs * s->g.channels, out);
}

static void blend_pixels(const resize_state *s, const float *line, float *out)
{
    enum { FEW_CHANNELS = 4 };
    int64_t channels = s->g.channels;
    for (int64_t x = 0; x < s->g.axes[PT_WIDTH].outputs; x++, out += channels) {
        sample at = s->samples[PT_WIDTH][x];
        const float *from = line + at.input * channels, weights[] = {1 - at.fraction, at.fraction};
        if (channels > FEW_CHANNELS)
            s->loops->blend(weights, from, NULL, channels, 1 + (at.fraction != 0), channels, out);
        for (int64_t c = 0; channels <= FEW_CHANNELS && c < channels; c++)
            out[c] =
                from[c] * weights[0] + (at.fraction != 0 ? from[channels + c] * weights[1] : 0);
    }
}

static void interpolate(const void *state, int64_t first, int64_t end, void *workspace)
{
    const resize_state *s = state;
    int64_t length = s->g.axes[PT_WIDTH].outputs * s->g.channels;
    for (int64_t number = first; number < end; number++) {
        pt_line line = pt_line_at(&s->g, number);
        blend_lines(s, &line, workspace);
        blend_pixels(s, workspace, (float *)s->out->data + number * length);
    }
}

static void resize_record(pt_recorder *r, void *state)
{
    resize_state *s = state;
    const pt_resize_attrs *attrs = &r->node->attrs.resize;
    *s = (resize_state){r->isa->rows, r->in, r->out, pt_geometry_of(NULL, r->in, r->out)};
    for (int i = 0; i < PT_SPATIAL; i++) {
        const pt_axis_geometry *axis = &s->g.axes[i];
        int given = i - (PT_SPATIAL + 2 - r->in->rank);
        s->samples[i] = pt_record_allocate(r, (size_t)axis->outputs, sizeof(sample));
        for (int64_t output = 0; s->samples[i] && given >= 0 && output < axis->outputs; output++)
            s->samples[i][output] = sample_of(attrs, axis, attrs->ratio[given], output);
    }
    bool is_linear = attrs->interpolation == PT_LINEAR;
    double pixels = (double)pt_extent_of(r->out, 0, r->out->rank - 1);
    pt_record_job(r, is_linear ? interpolate : copy_nearest, s, pt_line_count(&s->g),
                  pixels * (3 + (double)s->g.channels * 0.2),
                  is_linear ? pt_size(s->g.axes[PT_WIDTH].inputs * s->g.channels * 4) : 0);
}

const pt_kernel pt_kernel_resize = {resize_claim, NULL, resize_record, 0, sizeof(resize_state)};
