/* Depthwise convolution of 8-bit x by constant 8-bit weights, with exact sums.
 *
 * An item is a block of the result's lines, for a span of pixels and a band of channels. For each
 * line, the lines of x under the kernel are stacked by fours into words, with the padding in place,
 * so that one dot product does a column of four taps and no loop meets an edge. */
#include "cpu/geometry.h"
#include "cpu/levels.h"
#include "cpu/product.h"
#include "cpu/quantized.h"

#include <string.h>

enum {
    BAND_MULTIPLE = PT_WORD_BYTES * PT_MAX_LANES, /* Whole vectors of bytes, and whole panels. */
    WIDEST_BAND = 4 * BAND_MULTIPLE,
    STACKED_BYTES = 16 << 10, /* They stay in the first-level cache. */

    /* These bound the stacks, whose padding is stored. */
    LONGEST_REACH = 256,
    LONGEST_STRIDE = 4,
    MOST_TAPS = 1024,
};

/* A weight less its zero may need nine bits, and is then the sum of several bytes. Each stack has a
 * row of words for each such layer of bytes and each column of the kernel. Where the stacks have
 * room for the next line's inputs too, a second set of weights serves that line. */
typedef struct filters {
    int64_t lanes, panel, channels, height, width, layers; /* The recipe, */
    int64_t descent; /* and the rows that the second set lies lower, or 0 if there is none. */
    const pt_tensor *in;
    char *data; /* The sums, the scales and the biases of the channels, and then the panels. */
} filters;

typedef struct prepared_stacked {
    pt_epilogue epilogue;
    filters w;
    pt_sink sink;
} prepared_stacked;

struct pt_integer_depthwise {
    const pt_isa *isa;
    const pt_tensor *in;
    const prepared_stacked *own;
    pt_geometry g;
    pt_finisher finisher;
    int shift;
    int64_t band, span, spans;
    int64_t columns, blocks; /* The first counts bands times spans. */
    bool by_channels;
    int64_t stack_words;                            /* Of one part of one stack. */
    size_t offsets, padding, stacks, sums, staging; /* In the workspace. */
};

static bool stacked_claim(const pt_node *node, pt_claim *claim)
{
    pt_tensor in[PT_PRODUCT_INPUTS];
    if (!node->in[PT_PRODUCT_X_SCALE] || !pt_product_constants(node, in))
        return false;
    const pt_conv_attrs *attrs = &node->attrs.conv;
    const pt_tensor *w = &in[PT_PRODUCT_W];
    int across = w->rank - 3;
    int64_t width = w->shape[w->rank - 2], taps = pt_extent_of(w, 1, w->rank);
    claim->kernel = "depthwise_int8";
    pt_epilogue_claim(node, PT_TAIL_QUANTIZE, claim);

    /* With a width of 1, the geometry might trade the axes that the weights are packed for. */
    return pt_product_claim(node, claim) && !attrs->transposed && attrs->groups > 1 &&
           w->shape[0] == attrs->groups && w->shape[w->rank - 1] == 1 &&
           (w->dtype == PTERON_INT8 || w->dtype == PTERON_UINT8) && width > 1 && taps > 0 &&
           taps <= MOST_TAPS && width * attrs->window.dilation[across] <= LONGEST_REACH &&
           attrs->window.stride[across] <= LONGEST_STRIDE &&
           pt_zeros_are_levels(node->in[PT_PRODUCT_X], node->in[PT_PRODUCT_X_ZERO]) &&
           pt_zeros_are_levels(node->in[PT_PRODUCT_W], node->in[PT_PRODUCT_W_ZERO]);
}

/* ---- Packing ---- */

static int64_t padded_channels(const filters *w)
{
    return (w->channels + w->lanes - 1) & -w->lanes;
}

static int64_t stack_count(const filters *w)
{
    return pt_ceil_div(w->height, PT_WORD_BYTES);
}

static int64_t word_rows(const filters *w)
{
    return stack_count(w) * w->layers * w->width;
}

static pt_column_terms terms_at(const filters *w, int64_t channel)
{
    const float *sums = (const float *)w->data + channel;
    int64_t padded = padded_channels(w);
    return (pt_column_terms){(const int32_t *)w->data + channel, sums + padded, sums + 2 * padded,
                             w->channels - channel, w->height * w->width};
}

static int64_t set_words(const filters *w)
{
    return padded_channels(w) * word_rows(w);
}

static uint32_t *panel_at(const filters *w, int64_t set, int64_t channel)
{
    return (uint32_t *)w->data + PT_TERMS * padded_channels(w) + set * set_words(w) +
           channel * word_rows(w);
}

static int64_t descent_of(const pt_window *window, const pt_tensor *w)
{
    int64_t spare = -w->shape[1] & (PT_WORD_BYTES - 1);
    return w->rank == 4 && window->dilation[0] == 1 && window->stride[0] <= spare
               ? window->stride[0]
               : 0;
}

static int64_t count_layers(const pt_tensor *in)
{
    pteron_dtype dtype = in[PT_PRODUCT_W].dtype;
    int64_t layers = 1;
    for (int64_t channel = 0; channel < in[PT_PRODUCT_W].shape[0]; channel++) {
        float zero;
        pt_product_parameters(in, PT_PRODUCT_W_ZERO, 0, channel, 1, &zero);
        layers = pt_max(layers, pt_ceil_div(pt_dtype_max(dtype) - (int64_t)zero, INT8_MAX));
        layers = pt_max(layers, pt_ceil_div((int64_t)zero - pt_dtype_min(dtype), -INT8_MIN));
    }
    return layers;
}

/* Each set writes the same terms. */
static void pack_panel(const filters *w, int64_t set, int64_t channel)
{
    const pt_tensor *source = &w->in[PT_PRODUCT_W];
    int64_t count = pt_min(w->panel, w->channels - channel);
    int64_t row_bytes = PT_WORD_BYTES * pt_min(w->panel, padded_channels(w) - channel);
    pt_column_terms terms = terms_at(w, channel);
    int32_t *sums = memset((void *)terms.sums, 0, (size_t)row_bytes);
    int8_t *panel = memset(panel_at(w, set, channel), 0, (size_t)(word_rows(w) * row_bytes));
    float zeros[BAND_MULTIPLE], levels[BAND_MULTIPLE];
    pt_product_parameters(w->in, PT_PRODUCT_W_ZERO, 0, channel, count, zeros);
    pt_product_parameters(w->in, PT_PRODUCT_W_SCALE, 0, channel, count,
                          memset((void *)terms.scales, 0, (size_t)row_bytes));
    pt_product_parameters(w->in, PT_PRODUCT_BIAS, 0, channel, count,
                          memset((void *)terms.biases, 0, (size_t)row_bytes));
    for (int64_t tap = 0; tap < w->height * w->width; tap++) {
        int64_t position =
            source->offset + channel * source->stride[0] +
            pt_position_of(tap, source->rank - 2, source->shape + 1, source->stride + 1);
        pt_load_floats((pt_run){source, position, source->stride[0], count}, levels);
        int64_t y = tap / w->width + set * w->descent;
        int64_t row = y / PT_WORD_BYTES * w->layers * w->width + tap % w->width;
        for (int64_t c = 0; c < count; c++) {
            int8_t *byte = panel + row * row_bytes + PT_WORD_BYTES * c + y % PT_WORD_BYTES;
            int32_t rest = (int32_t)(levels[c] - zeros[c]);
            sums[c] += rest;
            for (int64_t at = 0; rest; rest -= byte[at], at += w->width * row_bytes)
                byte[at] = (int8_t)pt_min(pt_max(rest, INT8_MIN), INT8_MAX);
        }
    }
}

static void pack_panels(const void *state, int64_t first, int64_t end, void *workspace)
{
    (void)workspace;
    const filters *w = state;
    for (int64_t panel = first; panel < end; panel++)
        for (int64_t set = 0; set < 1 + (w->descent > 0); set++)
            pack_panel(w, set, panel * w->panel);
}

static pteron_status stacked_prepare(pt_preparer *p, void *prepared)
{
    prepared_stacked *own = prepared;
    PT_TRY(pt_epilogue_prepare(p, PT_TAIL_QUANTIZE, &own->epilogue));
    pt_tensor in[PT_PRODUCT_INPUTS];
    pt_product_constants(p->node, in);
    const pt_tensor *source = &in[PT_PRODUCT_W];
    filters w = {p->isa->floats->lanes,
                 p->isa->floats->panel,
                 source->shape[0],
                 pt_extent_of(source, 1, source->rank - 2),
                 source->shape[source->rank - 2],
                 count_layers(in),
                 descent_of(&p->node->attrs.conv.window, source),
                 in};
    int64_t words = PT_TERMS * padded_channels(&w) + (1 + (w.descent > 0)) * set_words(&w);
    pt_packer packer = {pack_panels, &w, &w.data, pt_ceil_div(w.channels, w.panel),
                        pt_size(words * PT_WORD_BYTES)};
    PT_TRY(pt_product_prepare(p, &w, offsetof(filters, in), &packer));
    own->w = w;
    own->w.in = NULL;
    if (!pt_only_quantizes(&own->epilogue.tail))
        return PTERON_OK;
    return pt_sink_prepare(p, &own->epilogue.tail.quantizer, terms_at(&w, 0), &own->sink);
}

/* ---- Running ---- */

/* One band and one span, down a block of lines. */
typedef struct column {
    const pt_integer_depthwise *s;
    char *workspace;
    pt_aside x, out;
    int64_t channel, channels;
    int64_t pixel;                /* Of the result. */
    int64_t input, before, reach; /* The first of x that it reads, and in the stacks. */
    int64_t image;                /* Whose zero the padding holds. */
    bool has_next;                /* The stacks hold the next line's inputs too. */
    pt_stack stack;
    pt_stacked_line line;
} column;

static column column_at(const pt_integer_depthwise *s, int64_t number, char *workspace)
{
    const pt_axis_geometry *across = &s->g.axes[PT_WIDTH];
    const filters *w = &s->own->w;
    column c = {s, workspace, .channel = number / s->spans * s->band,
                .pixel = number % s->spans * s->span, .image = -1};
    c.channels = pt_min(s->band, w->channels - c.channel);
    int64_t pixels = pt_min(s->span, across->outputs - c.pixel);
    int64_t first = pt_input_at(across, c.pixel, 0), plane = stack_count(w) * s->stack_words;
    c.reach = pt_reach_of(across, pixels);
    c.input = pt_max(first, 0);
    c.before = pt_min(c.input - first, c.reach);
    c.stack = (pt_stack){.pixels = pt_max(pt_min(first + c.reach, across->inputs) - c.input, 0),
                         .channels = c.channels,
                         .flip = (uint8_t)s->shift,
                         .plane = plane};

    int32_t *offsets = (int32_t *)(workspace + s->offsets), *offset = offsets;
    for (int64_t stack = 0; stack < stack_count(w); stack++)
        for (int64_t layer = 0; layer < w->layers; layer++)
            for (int64_t x = 0; x < w->width; x++)
                *offset++ = (int32_t)(stack * s->stack_words + x * across->dilation * c.channels);
    c.line = (pt_stacked_line){(const uint32_t *)(workspace + s->stacks),
                               NULL,
                               offsets,
                               word_rows(w),
                               plane,
                               pixels,
                               across->stride * c.channels};
    return c;
}

static uint32_t *stack_at(const column *c, int64_t stack, int64_t pixel)
{
    return (uint32_t *)(c->workspace + c->s->stacks) + stack * c->s->stack_words +
           pixel * c->channels;
}

/* Fills a line with x's zero, and the two ends of each stack with words made from that. */
static void write_padding(column *c, int64_t image)
{
    const pt_integer_depthwise *s = c->s;
    uint8_t *zeros = memset(c->workspace + s->padding, (int)pt_product_input_zero(s->in, image),
                            (size_t)(c->reach * c->channels));
    pt_stack end = c->stack;
    for (int i = 0; i < PT_WORD_BYTES; i++) {
        end.lines[i] = zeros;
        end.steps[i] = c->channels;
    }
    const int64_t starts[] = {0, c->before + c->stack.pixels}, ends[] = {c->before, c->reach};
    for (int64_t i = 0; i < 2 * stack_count(&s->own->w); i++) {
        end.pixels = ends[i % 2] - starts[i % 2];
        end.words = stack_at(c, i / 2, starts[i % 2]);
        if (end.pixels)
            s->isa->stacked->stack(&end);
    }
    c->image = image;
}

/* The column's first byte in a line of x. */
static const uint8_t *input_at(const column *c, int64_t image, int64_t depth, int64_t height)
{
    const pt_geometry *g = &c->s->g;
    const pt_axis_geometry *deep = &g->axes[PT_DEPTH], *down = deep + 1, *across = deep + 2;
    if (c->x.data) {
        int64_t pixel = (image * down->inputs + height) * across->inputs + c->input;
        return c->x.data + (c->x.origin + pixel * c->x.pitch + c->channel);
    }
    const pt_tensor *x = &c->s->in[PT_PRODUCT_X];
    return (const uint8_t *)x->data + (x->offset + image * g->image_step + depth * deep->step +
                                       height * down->step + c->input * across->step + c->channel);
}

static void stack_lines(column *c, const pt_line *line)
{
    const pt_integer_depthwise *s = c->s;
    const pt_axis_geometry *deep = &s->g.axes[PT_DEPTH], *down = deep + 1;
    int64_t step = c->x.data ? c->x.pitch : s->g.axes[PT_WIDTH].step;
    for (int64_t stack = 0, z = 0, y = 0; z < deep->size; stack++) {
        for (int i = 0; i < PT_WORD_BYTES; i++) {
            int64_t depth = pt_input_at(deep, line->at[PT_DEPTH], z);
            int64_t height = pt_input_at(down, line->at[PT_HEIGHT], y);
            bool is_real =
                z < deep->size && pt_is_inside(deep, depth) && pt_is_inside(down, height);
            c->stack.lines[i] = is_real ? input_at(c, line->image, depth, height)
                                        : (const uint8_t *)c->workspace + s->padding;
            c->stack.steps[i] = is_real ? step : c->channels;
            if (++y == down->size + s->own->w.descent) {
                y = 0;
                z++;
            }
        }
        c->stack.words = stack_at(c, stack, c->before);
        s->isa->stacked->stack(&c->stack);
    }
}

static void rescale_line(const column *c, const pt_region *region, pt_target out)
{
    const pt_integer_depthwise *s = c->s;
    pt_column_terms terms = terms_at(&s->own->w, c->channel);
    pt_rescale call = {
        .sums = c->workspace + s->sums,
        .w_sums = terms.sums,
        .w_scales = terms.scales,
        .bias = terms.biases,
        .x_scales = &(float){pt_product_input_scale(s->in, c->image)},
        .x_zeros = &(float){pt_product_input_zero(s->in, c->image) + (float)s->shift},
        .sums_stride = s->band,
    };
    pt_finish_sums(s->isa, &s->finisher, region, &call, out, c->workspace);
}

static pt_target target_of(const column *c, const pt_region *region)
{
    const pt_aside *out = &c->out;
    if (out->data)
        return (pt_target){out->data + (out->origin + region->row * out->pitch + region->column),
                           out->pitch};
    return pt_finisher_target(&c->s->finisher, region,
                              (pt_target){c->workspace + c->s->staging, c->s->band});
}

static void convolve_line(column *c, int64_t number)
{
    const pt_integer_depthwise *s = c->s;
    pt_line line = pt_line_at(&s->g, number);
    if (line.image != c->image)
        write_padding(c, line.image);
    if (c->stack.pixels && !c->has_next)
        stack_lines(c, &line);
    c->line.w = panel_at(&s->own->w, c->has_next, c->channel);
    c->has_next =
        !c->has_next && s->own->w.descent && line.at[PT_HEIGHT] + 1 < s->g.axes[PT_HEIGHT].outputs;

    pt_region region = {number * s->g.axes[PT_WIDTH].outputs + c->pixel, 1, c->line.pixels,
                        c->channel, c->channels};
    pt_target out = target_of(c, &region);
    c->line.sink = s->own->sink.terms
                       ? pt_sink_at(s->own->sink, &region, out)
                       : pt_sink_of_sums(c->workspace + s->sums, c->channels, s->band);
    if (c->channels > s->own->w.panel)
        c->line.sink.loose_rows = 0; /* The next pixel's first panel is written already. */
    s->isa->stacked->convolve(&c->line);
    if (!s->own->sink.terms)
        rescale_line(c, &region, out);
}

static void convolve(const void *state, int64_t first, int64_t end, void *workspace)
{
    const pt_integer_depthwise *s = state;
    int64_t lines = pt_line_count(&s->g);
    for (int64_t item = first; item < end; item++) {
        int64_t block = s->by_channels ? item % s->blocks : item / s->columns;
        column c = column_at(s, s->by_channels ? item / s->blocks : item % s->columns, workspace);
        for (int64_t line = lines * block / s->blocks, stop = lines * (block + 1) / s->blocks;
             line < stop; line++)
            convolve_line(&c, line);
    }
}

/* ---- Recording ---- */

/* A band of 0 is any. */
static void choose_columns(pt_integer_depthwise *s, int64_t band)
{
    const pt_axis_geometry *across = &s->g.axes[PT_WIDTH];
    const filters *w = &s->own->w;
    int64_t bands = pt_ceil_div(w->channels, WIDEST_BAND);
    size_t multiple = bands > 1 ? BAND_MULTIPLE : PT_MAX_LANES;
    size_t even = pt_round_up((size_t)pt_ceil_div(w->channels, bands), multiple);
    s->band = pt_max(band ? band : (int64_t)even, PT_MAX_LANES);
    int64_t pixel_bytes = stack_count(w) * s->isa->dots->parts * s->band * PT_WORD_BYTES;
    int64_t longest =
        pt_max(STACKED_BYTES / pt_max(pixel_bytes * across->stride, 1), 3 * PT_TILE_ROWS);
    int64_t fewest = pt_max(pt_ceil_div(across->outputs, longest), 1);
    s->span = pt_max(pt_ceil_div(across->outputs, fewest), 1);
    s->spans = pt_ceil_div(across->outputs, s->span);
    s->columns = pt_ceil_div(w->channels, s->band) * s->spans;
}

static void reserve(pt_integer_depthwise *s, size_t *size)
{
    const filters *w = &s->own->w;
    int64_t elements = pt_reach_of(&s->g.axes[PT_WIDTH], s->span) * s->band;
    s->stack_words = elements + PT_MAX_LANES;
    s->offsets = pt_reserve(size, word_rows(w) * 4);
    s->padding = pt_reserve(size, elements);
    s->stacks = pt_reserve(size, s->isa->dots->parts * stack_count(w) * s->stack_words * 4);
    s->sums = pt_reserve(size, s->own->sink.terms ? 0 : s->span * s->band * 4);
    s->staging = pt_reserve(size, s->finisher.needs_staging ? s->span * s->band * 4 : 0);
}

/* Returns the time that it takes. */
static double begin(pt_recorder *r, int64_t band, pt_integer_depthwise *s)
{
    const prepared_stacked *own = r->prepared;
    *s = (pt_integer_depthwise){r->isa,
                                r->in,
                                own,
                                pt_conv_geometry(&r->node->attrs.conv, r->in, r->out),
                                pt_finisher_of(r, &own->epilogue),
                                pt_level_shift(r->isa, r->in[PT_PRODUCT_X].dtype, 8)};
    choose_columns(s, band);
    double each = (double)(word_rows(&own->w) * r->isa->dots->parts) * 0.04 + 0.12;
    return (double)pt_tensor_count(r->out) * (each + s->finisher.nanoseconds);
}

static void stacked_record(pt_recorder *r, void *state)
{
    enum { SHORTEST_BLOCK = 7 }; /* Lines, over which to spread the cost of starting a column. */
    pt_integer_depthwise *s = state;
    double nanoseconds = begin(r, 0, s);
    int64_t lines = pt_line_count(&s->g), pixels = lines * s->g.axes[PT_WIDTH].outputs;
    s->by_channels = pt_shares_channels(pixels, s->g.channels, r->threads);
    int64_t tiles = pt_tile_count(r->threads, nanoseconds), sharers = pt_min(r->threads, tiles);
    int64_t rounds = pt_min(tiles / s->columns, lines / SHORTEST_BLOCK) / sharers;
    bool has_enough = s->by_channels && s->columns % sharers == 0;
    s->blocks = has_enough ? 1 : pt_min(pt_max(rounds, 1) * sharers, lines);
    size_t size = s->finisher.workspace;
    reserve(s, &size);
    pt_record_job(r, convolve, s, s->blocks * s->columns, nanoseconds, size);
}

const pt_kernel pt_kernel_depthwise_integer = {stacked_claim, stacked_prepare, stacked_record,
                                               sizeof(prepared_stacked),
                                               sizeof(pt_integer_depthwise)};

/* ---- In a join ---- */

bool pt_integer_depthwise_works_aside(const pt_recorder *r)
{
    return ((const prepared_stacked *)r->prepared)->sink.terms != NULL;
}

const pt_integer_depthwise *pt_integer_depthwise_join(pt_recorder *r, int64_t band,
                                                      pt_join_costs *costs)
{
    pt_integer_depthwise *s = pt_record_allocate(r, 1, sizeof *s);
    if (!s)
        return NULL;
    costs->nanoseconds += begin(r, band, s);
    reserve(s, &costs->workspace);
    return s;
}

void pt_integer_depthwise_run(const pt_integer_depthwise *s, pt_region region, pt_aside x,
                              pt_aside out, char *workspace)
{
    int64_t width = s->g.axes[PT_WIDTH].outputs, first = region.row / width;
    int64_t end = pt_ceil_div(region.column + region.columns, s->band) * s->spans;
    for (int64_t number = region.column / s->band * s->spans; number < end; number++) {
        column c = column_at(s, number, workspace);
        c.x = x;
        c.out = out;
        for (int64_t line = first, stop = first + region.rows / width; line < stop; line++)
            convolve_line(&c, line);
    }
}
