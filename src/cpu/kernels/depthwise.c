/* Convolution in which each output channel reads one input channel.
 *
 * An item is a block of the result's lines, or of spans of long ones, for a band of channels narrow
 * enough that the lines under the kernel stay in the second-level cache. Quantized input is
 * converted, a line at a time, into a ring of float lines, where sums of products of bytes are
 * still exact. So is the input of a conv with a multiplier, whose channels are repeated there. */
#include "cpu/filters.h"
#include "cpu/geometry.h"
#include "cpu/levels.h"
#include "cpu/product.h"

enum { LONGEST_SPAN = 128, BAND_BYTES = 160 << 10, SHARED_BAND_BYTES = 24 << 10 };

typedef struct depthwise_state {
    const pt_isa *isa;
    const pt_tensor *in;
    pt_filters w;
    pt_geometry g;
    pt_finisher finisher;
    int64_t multiplier, band, span, spans;
    int64_t columns, blocks; /* The first counts bands times spans. */
    bool by_channels;
    int64_t ring_height, ring_width;         /* Both 0 if x is read where it lies. */
    size_t lines, held, ring, sums, staging; /* In the workspace. */
} depthwise_state;

static pt_tail_kind tail_kind(const pt_node *node)
{
    return node->in[PT_PRODUCT_X_SCALE] ? PT_TAIL_QUANTIZE : PT_TAIL_CLAMP;
}

static bool depthwise_claim(const pt_node *node, pt_claim *claim)
{
    const pt_shape *w = &node->in[PT_PRODUCT_W]->shape;
    claim->kernel = node->in[PT_PRODUCT_X_SCALE] ? "depthwise_int8" : "depthwise";
    pt_epilogue_claim(node, tail_kind(node), claim);
    return pt_product_claim(node, claim) && !node->attrs.conv.transposed &&
           node->attrs.conv.groups > 1 && pt_int_is(w->dim[w->rank - 1], 1);
}

/* ---- Packing ---- */

static int64_t padded_channels(const pt_filters *w)
{
    return (w->channels + w->lanes - 1) & -w->lanes;
}

static float *scales_at(const pt_filters *w, int64_t channel)
{
    return pt_filters_at(w, padded_channels(w)) + channel;
}

static float *biases_at(const pt_filters *w, int64_t channel)
{
    return scales_at(w, padded_channels(w)) + channel;
}

static void pack_vector(const pt_filters *w, int64_t channel)
{
    const pt_tensor *source = &w->in[PT_PRODUCT_W];
    int64_t count = pt_min(w->lanes, w->channels - channel);
    float *row = pt_filters_at(w, channel), *scales = scales_at(w, channel), zeros[PT_MAX_LANES];
    memset(row, 0, (size_t)((1 + w->taps) * w->lanes) * sizeof *row);
    memset(scales, 0, (size_t)w->lanes * sizeof *row);
    memset(biases_at(w, channel), 0, (size_t)w->lanes * sizeof *row);
    pt_product_parameters(w->in, PT_PRODUCT_W_SCALE, 0, channel, count, scales);
    pt_product_parameters(w->in, PT_PRODUCT_W_ZERO, 0, channel, count, zeros);
    pt_product_parameters(w->in, PT_PRODUCT_BIAS, 0, channel, count,
                          w->is_quantized ? biases_at(w, channel) : row);
    for (int64_t tap = 0; tap < w->taps; tap++) {
        int64_t position =
            source->offset + channel * source->stride[0] +
            pt_position_of(tap, source->rank - 2, source->shape + 1, source->stride + 1);
        row += w->lanes;
        pt_load_floats((pt_run){source, position, source->stride[0], count}, row);
        for (int64_t i = 0; i < count; i++)
            row[i] = (row[i] - zeros[i]) * (w->is_quantized ? 1 : scales[i]);
    }
}

static void pack_vectors(const void *state, int64_t first, int64_t end, void *workspace)
{
    (void)workspace;
    const pt_filters *w = state;
    for (int64_t vector = first; vector < end; vector++)
        pack_vector(w, vector * w->lanes);
}

static pt_packer filters_of(const pt_isa *isa, const pt_node *node, const pt_tensor *in,
                            pt_filters *w)
{
    const pt_tensor *source = &in[PT_PRODUCT_W];
    *w = (pt_filters){isa->floats->lanes, node->in[PT_PRODUCT_X_SCALE] != NULL, source->shape[0],
                      pt_extent_of(source, 1, source->rank), in};
    return (pt_packer){pack_vectors, w, &w->data, padded_channels(w) / w->lanes,
                       pt_size(padded_channels(w) * (3 + w->taps) * 4)};
}

static pteron_status depthwise_prepare(pt_preparer *p, void *prepared)
{
    pt_prepared_depthwise *own = prepared;
    PT_TRY(pt_epilogue_prepare(p, tail_kind(p->node), &own->epilogue));
    pt_tensor in[PT_PRODUCT_INPUTS];
    if (!pt_product_constants(p->node, in))
        return PTERON_OK;
    pt_packer packer = filters_of(p->isa, p->node, in, &own->w);
    pteron_status status = pt_product_prepare(p, &own->w, offsetof(pt_filters, in), &packer);
    own->w.in = NULL;
    return status;
}

/* ---- Running ---- */

/* One band and one span, down a block of lines. */
typedef struct column {
    const depthwise_state *s;
    char *workspace;
    int64_t channel, channels;
    int64_t pixel, pixels; /* Of the result. */
    int64_t input, inputs; /* The pixels of x that it reads. */
    pt_depthwise call;
    pt_depthwise_line convolve;
} column;

static column column_at(const depthwise_state *s, int64_t number, char *workspace)
{
    const pt_axis_geometry *across = &s->g.axes[PT_WIDTH];
    column c = {s, workspace, .channel = number / s->spans * s->band,
                .pixel = number % s->spans * s->span};
    c.channels = pt_min(s->band, s->w.channels - c.channel);
    c.pixels = pt_min(s->span, across->outputs - c.pixel);
    int64_t end = pt_input_at(across, c.pixel + c.pixels - 1, across->size - 1) + 1;
    c.input = pt_max(pt_input_at(across, c.pixel, 0), 0);
    c.inputs = pt_max(pt_min(end, across->inputs) - c.input, 0);
    const pt_tail *tail = &s->finisher.epilogue->tail;
    c.call = (pt_depthwise){
        .lines = (const float **)(workspace + s->lines),
        .line_count = s->w.taps / across->size,
        .width = c.inputs,
        .pixel_stride = s->ring_height ? s->band : across->step,
        .size = across->size,
        .stride = across->stride,
        .dilation = across->dilation,
        .first = pt_input_at(across, c.pixel, 0) - c.input,
        .pixels = c.pixels,
        .channels = c.channels,
        .w = pt_filters_at(&s->w, c.channel),
        .clamps = tail->clamps && !s->w.is_quantized,
        .low = tail->low,
        .high = tail->high,
    };
    c.convolve = s->isa->depthwise->choose(&c.call);
    memset(workspace + s->held, -1, (size_t)(s->ring_height * s->g.axes[PT_DEPTH].size) * 8);
    return c;
}

static void convert_line(const column *c, int64_t position, int64_t image, float *out)
{
    const depthwise_state *s = c->s;
    const pt_tensor *x = &s->in[PT_PRODUCT_X];
    int64_t step = s->g.axes[PT_WIDTH].step;
    float zero = pt_product_input_zero(s->in, image);
    if (s->multiplier == 1) {
        s->isa->rescale->center((const uint8_t *)x->data + position + c->channel,
                                x->dtype == PTERON_INT8, zero, c->inputs, c->channels, step, out,
                                s->band);
        return;
    }
    int64_t first = c->channel / s->multiplier;
    int64_t count = (c->channel + c->channels - 1) / s->multiplier + 1 - first;
    for (int64_t pixel = 0; pixel < c->inputs; pixel++, out += s->band) {
        pt_load_floats((pt_run){x, position + pixel * step + first, 1, count}, out);
        for (int64_t i = count, end = c->channels; i--;) { /* From the end, to spread in place. */
            float value = out[i] - zero;
            for (int64_t start = pt_max((first + i) * s->multiplier - c->channel, 0); end > start;)
                out[--end] = value;
        }
    }
}

/* The line of x under tap `z` of the kernel's depth, at height `y`. */
static const float *input_line(const column *c, const pt_line *line, int64_t z, int64_t y)
{
    const depthwise_state *s = c->s;
    const pt_tensor *x = &s->in[PT_PRODUCT_X];
    const pt_axis_geometry *deep = &s->g.axes[PT_DEPTH], *down = deep + 1, *across = deep + 2;
    int64_t depth = pt_input_at(deep, line->at[PT_DEPTH], z);
    if (!pt_is_inside(deep, depth) || !pt_is_inside(down, y) || c->inputs == 0)
        return NULL;
    int64_t position = x->offset + line->image * s->g.image_step + depth * deep->step +
                       y * down->step + c->input * across->step;
    if (!s->ring_height)
        return (const float *)x->data + position + c->channel;

    int64_t slot = z * s->ring_height + y % s->ring_height;
    int64_t *held = (int64_t *)(c->workspace + s->held) + slot;
    int64_t wanted = (line->image * deep->inputs + depth) * down->inputs + y;
    float *converted = (float *)(c->workspace + s->ring) + slot * s->ring_width * s->band;
    if (*held != wanted)
        convert_line(c, position, line->image, converted);
    *held = wanted;
    return converted;
}

static void rescale_line(const column *c, int64_t image, const pt_region *region, pt_target out)
{
    const depthwise_state *s = c->s;
    pt_rescale call = {
        .sums = c->workspace + s->sums,
        .are_floats = true,
        .w_scales = scales_at(&s->w, c->channel),
        .bias = biases_at(&s->w, c->channel),
        .x_scales = &(float){pt_product_input_scale(s->in, image)},
        .x_zeros = &(float){0},
        .sums_stride = s->band,
    };
    pt_finish_sums(s->isa, &s->finisher, region, &call, out, c->workspace);
}

static void convolve_line(column *c, int64_t number)
{
    const depthwise_state *s = c->s;
    const pt_axis_geometry *deep = &s->g.axes[PT_DEPTH], *down = deep + 1, *across = deep + 2;
    const float **lines = (const float **)(c->workspace + s->lines);
    pt_line line = pt_line_at(&s->g, number);
    for (int64_t z = 0; z < deep->size; z++)
        for (int64_t y = 0; y < down->size; y++)
            lines[z * down->size + y] =
                input_line(c, &line, z, pt_input_at(down, line.at[PT_HEIGHT], y));

    pt_region region = {number * across->outputs + c->pixel, 1, c->pixels, c->channel, c->channels};
    pt_target out =
        pt_finisher_target(&s->finisher, &region, (pt_target){c->workspace + s->staging, s->band});
    pt_target sums = s->w.is_quantized ? (pt_target){c->workspace + s->sums, s->band} : out;
    c->call.out = sums.data;
    c->call.out_stride = sums.stride;
    c->convolve(&c->call);
    if (s->w.is_quantized)
        rescale_line(c, line.image, &region, out);
    else
        pt_finish(&s->finisher, &region, out, c->workspace);
}

static void convolve(const void *state, int64_t first, int64_t end, void *workspace)
{
    const depthwise_state *s = state;
    int64_t lines = pt_line_count(&s->g);
    for (int64_t item = first; item < end; item++) {
        int64_t block = s->by_channels ? item % s->blocks : item / s->columns;
        column c = column_at(s, s->by_channels ? item / s->blocks : item % s->columns, workspace);
        for (int64_t line = lines * block / s->blocks; line < lines * (block + 1) / s->blocks;
             line++)
            convolve_line(&c, line);
    }
}

/* A block reads some lines that its neighbours read too, and so should not be short. */
static int64_t count_blocks(const depthwise_state *s, int64_t threads, int64_t tiles)
{
    enum { SHORTEST_BLOCK = 7 };
    int64_t lines = pt_line_count(&s->g), sharers = pt_max(pt_min(threads, tiles), 1);
    int64_t each = pt_min(tiles / pt_max(s->columns, 1), lines / SHORTEST_BLOCK) / sharers;
    return pt_min(pt_max(each, 1) * sharers, lines);
}

/* Without the padding. */
static int64_t reach_of(const pt_axis_geometry *axis, int64_t outputs)
{
    return pt_max(pt_min(pt_reach_of(axis, outputs), axis->inputs), 1);
}

static size_t lay_out(depthwise_state *s)
{
    const pt_axis_geometry *deep = &s->g.axes[PT_DEPTH], *down = deep + 1, *across = deep + 2;
    s->spans = pt_ceil_div(across->outputs, LONGEST_SPAN);
    s->span = pt_min(across->outputs, LONGEST_SPAN);
    int64_t pixels = deep->size * down->size * reach_of(across, s->span) + s->span + s->w.taps;
    int64_t widest =
        pt_max((s->by_channels ? SHARED_BAND_BYTES : BAND_BYTES) / 4 / pixels, 4 * PT_MAX_LANES);
    int64_t bands = pt_ceil_div(s->w.channels, widest);
    s->band = (int64_t)pt_round_up((size_t)pt_ceil_div(s->w.channels, bands), PT_MAX_LANES);
    if (s->w.is_quantized || s->multiplier > 1) {
        s->ring_height = reach_of(down, 1);
        s->ring_width = reach_of(across, s->span);
    }
    size_t size = s->finisher.workspace;
    s->lines = pt_reserve(&size, deep->size * down->size * (int64_t)sizeof(float *));
    s->held = pt_reserve(&size, deep->size * s->ring_height * 8);
    s->ring = pt_reserve(&size, deep->size * s->ring_height * s->ring_width * s->band * 4);
    s->sums = pt_reserve(&size, s->w.is_quantized ? s->span * s->band * 4 : 0);
    s->staging = pt_reserve(&size, s->finisher.needs_staging ? s->span * s->band * 4 : 0);
    return size;
}

static void depthwise_record(pt_recorder *r, void *state)
{
    const pt_prepared_depthwise *own = r->prepared;
    depthwise_state *s = state;
    *s = (depthwise_state){r->isa, r->in, own->w,
                           pt_conv_geometry(&r->node->attrs.conv, r->in, r->out),
                           pt_finisher_of(r, &own->epilogue)};
    if (!s->w.data) {
        pt_packer packer = filters_of(r->isa, r->node, r->in, &s->w);
        pt_product_record(r, &packer);
    }
    s->multiplier = s->w.channels / s->g.channels;
    s->by_channels =
        pt_shares_channels(pt_extent_of(r->out, 0, r->out->rank - 1), s->w.channels, r->threads);
    size_t workspace = lay_out(s);
    double each = (double)s->w.taps * 0.025 + 0.1 + s->finisher.nanoseconds;
    double nanoseconds = (double)pt_tensor_count(r->out) * each;
    s->columns = pt_ceil_div(s->w.channels, s->band) * s->spans;
    s->blocks = count_blocks(s, r->threads, pt_tile_count(r->threads, nanoseconds));
    pt_record_job(r, convolve, s, s->blocks * s->columns, nanoseconds, workspace);
}

const pt_kernel pt_kernel_depthwise = {depthwise_claim, depthwise_prepare, depthwise_record,
                                       sizeof(pt_prepared_depthwise), sizeof(depthwise_state)};
