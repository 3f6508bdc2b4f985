/* A depthwise conv with the conv that feeds it, and the pointwise conv or the mean that follows it.
 * The tensors on either side of it are a mobile network's widest, and here they are never stored.
 *
 * A large picture is cut into bands of lines. The first conv fills a ring of lines, from which a
 * thread that goes on to the next band keeps those that both need. A small picture has too few
 * lines to share so, and is cut by channels. A pointwise conv, which needs them all, then follows
 * as a job of its own. */
#include "cpu/filters.h"
#include "cpu/join.h"
#include "cpu/multiply.h"
#include "cpu/product.h"

enum {
    CHUNK = 64, /* The channels that go through the first two convs together. */
    WIDEST_PICTURE = 1024,
    SMALL_PICTURE = 64, /* In pixels of the result. A larger one is summed a line at a time. */
};

typedef struct separable {
    const pt_isa *isa;
    bool expands, projects;
    pt_float_blocks expand, project;

    const pt_tensor *x;
    const pt_filters *w;
    pt_geometry g;
    pt_finisher finisher;
    pt_depthwise call;
    pt_depthwise_line convolve;

    const pt_tensor *mean; /* Or NULL. */
    float *line_sums;      /* For the mean of a large picture. */

    int64_t bands, groups, chunk; /* An item has all of the chunks unless there are groups. */
    int64_t ring_lines, pitch;    /* The second is between the pixels of a band's result. */
    size_t finishing, lines, slots, ring, band, table; /* In the workspace. */
} separable;

/* It lies at the start of the workspace. */
typedef struct progress {
    int64_t next_item;
    int64_t end, count, slot; /* The lines that were last added to the ring, and where. */
    pt_item item;             /* Of the first conv. Its sheet is the image. */
} progress;

typedef struct band {
    const separable *s;
    char *workspace;
    int64_t image, first, end; /* Its lines. */
    int64_t channel, end_channel;
} band;

/* ---- Claiming ---- */

static bool is_depthwise(const pt_node *node)
{
    pt_tensor in[PT_PRODUCT_INPUTS];
    return node->op == PT_OP_CONV && node->out->shape.rank == 4 &&
           pt_kernel_for(node) == &pt_kernel_depthwise && node->out->dtype == PTERON_FLOAT32 &&
           node->in[PT_PRODUCT_X]->dtype == PTERON_FLOAT32 && pt_product_constants(node, in) &&
           in[PT_PRODUCT_W].shape[0] == node->attrs.conv.groups;
}

static bool is_mean_of(const pt_node *node, const pt_value *x)
{
    const pt_axis_attrs *along = &node->attrs.along;
    return node->op == PT_OP_REDUCE && node->in[0] == x && along->combine == PT_COMBINE_MEAN &&
           along->axis == 1 && along->count == 2;
}

static size_t separable_claim(const pt_step *steps, size_t count)
{
    size_t at = pt_is_dense_conv(steps->node) && pt_feeds_next(steps);
    const pt_step *middle = &steps[at];
    if (!is_depthwise(middle->node))
        return 0;
    bool goes_on =
        at + 1 < count && ((pt_is_pointwise_conv(middle[1].node) && pt_feeds_next(middle)) ||
                           is_mean_of(middle[1].node, middle->node->out));
    return at + 1 + goes_on;
}

/* ---- Running ---- */

/* With one band, a chunk's lines are done with before the next chunk's come. */
static float *ring_at(const band *b, int64_t channel, int64_t slot)
{
    const separable *s = b->s;
    int64_t line = (s->bands > 1 ? channel / s->chunk * s->ring_lines : 0) + slot;
    return (float *)(b->workspace + s->ring) + line * s->g.axes[PT_WIDTH].inputs * s->chunk;
}

/* Finds room in the ring for the lines that a band adds, and points the first conv at them. */
static void begin_expanding(const band *b, bool follows)
{
    const separable *s = b->s;
    const pt_axis_geometry *down = &s->g.axes[PT_HEIGHT];
    progress *done = (progress *)b->workspace;
    int64_t first = pt_max(pt_input_at(down, b->first, 0), follows ? done->end : 0);
    int64_t last = pt_input_at(down, b->end - 1, down->size - 1); /* It may be padding. */
    int64_t end = pt_min(pt_max(last + 1, 0), down->inputs);
    int64_t count = pt_max(end - first, 0), slot = follows ? done->slot + done->count : 0;
    *done =
        (progress){0,
                   end,
                   count,
                   slot + count > s->ring_lines ? 0 : slot,
                   {.all = &s->expand.blocks, b->workspace, .sheet = b->image, .has_new_x = true}};
    for (int64_t i = 0; i < count; i++)
        ((int64_t *)(b->workspace + s->slots))[first + i] = done->slot + i;
    int64_t width = s->g.axes[PT_WIDTH].inputs, row = (b->image * down->inputs + first) * width;
    if (count)
        done->item.rows = pt_patches_fill(&s->expand.blocks.patches, 0, row, row + count * width, 0,
                                          b->workspace);
}

static void expand_chunk(const band *b, int64_t channel, int64_t channels)
{
    progress *done = (progress *)b->workspace;
    pt_item *it = &done->item;
    it->first = channel;
    it->end = channel + channels;
    it->aside = (pt_target){ring_at(b, channel, done->slot), b->s->chunk};
    if (done->count)
        pt_multiply(it);
    it->has_new_x = false;
}

static const float *input_line(const band *b, const float *ring, int64_t channel, int64_t y)
{
    const separable *s = b->s;
    const pt_axis_geometry *down = &s->g.axes[PT_HEIGHT];
    if (!pt_is_inside(down, y))
        return NULL;
    if (s->expands)
        return ring + ((const int64_t *)(b->workspace + s->slots))[y] * s->g.axes[PT_WIDTH].inputs *
                          s->chunk;
    return (const float *)s->x->data +
           (s->x->offset + b->image * s->g.image_step + y * down->step + channel);
}

static pt_region region_of(const band *b, int64_t channel, int64_t channels)
{
    int64_t height = b->s->g.axes[PT_HEIGHT].outputs, width = b->s->g.axes[PT_WIDTH].outputs;
    return (pt_region){(b->image * height + b->first) * width, 1, (b->end - b->first) * width,
                       channel, channels};
}

static void add_up(const separable *s, const float *x, int64_t count, int64_t stride,
                   int64_t channels, bool is_all, float *out)
{
    double pixels = (double)(s->g.axes[PT_HEIGHT].outputs * s->g.axes[PT_WIDTH].outputs);
    s->isa->rows->fold(&(pt_fold){x,
                                  PTERON_FLOAT32,
                                  PT_COMBINE_SUM,
                                  {1, 1, count},
                                  {0, 0, stride},
                                  channels,
                                  is_all ? (float)(1 / pixels) : 1,
                                  out});
}

static void sum_band(const band *b, const pt_region *region, pt_target x)
{
    const separable *s = b->s;
    int64_t height = s->g.axes[PT_HEIGHT].outputs, width = s->g.axes[PT_WIDTH].outputs;
    if (!s->line_sums) {
        add_up(s, x.data, region->rows, x.stride, region->columns, true,
               (float *)s->mean->data + b->image * s->g.channels + region->column);
        return;
    }
    for (int64_t y = b->first; y < b->end; y++)
        add_up(s, (const float *)x.data + (y - b->first) * width * x.stride, width, x.stride,
               region->columns, false,
               s->line_sums + (b->image * height + y) * s->g.channels + region->column);
}

static void sum_lines(const void *state, int64_t first, int64_t end, void *workspace)
{
    (void)workspace;
    const separable *s = state;
    int64_t height = s->g.axes[PT_HEIGHT].outputs, channels = s->g.channels;
    for (int64_t image = first; image < end; image++)
        add_up(s, s->line_sums + image * height * channels, height, channels, channels, true,
               (float *)s->mean->data + image * channels);
}

static pt_depthwise line_call(const separable *s)
{
    const pt_axis_geometry *across = &s->g.axes[PT_WIDTH];
    const pt_tail *tail = &s->finisher.epilogue->tail;
    return (pt_depthwise){
        .line_count = s->g.axes[PT_HEIGHT].size,
        .width = across->inputs,
        .pixel_stride = s->expands ? s->chunk : across->step,
        .size = across->size,
        .stride = across->stride,
        .dilation = across->dilation,
        .first = -across->before,
        .pixels = across->outputs,
        .clamps = tail->clamps,
        .low = tail->low,
        .high = tail->high,
    };
}

static void convolve_chunk(const band *b, int64_t channel, int64_t channels)
{
    const separable *s = b->s;
    const pt_axis_geometry *down = &s->g.axes[PT_HEIGHT];
    const float **lines = (const float **)(b->workspace + s->lines), *ring = ring_at(b, channel, 0);
    pt_region region = region_of(b, channel, channels);
    pt_target out = s->projects ? (pt_target){(float *)(b->workspace + s->band) + channel, s->pitch}
                                : pt_finisher_target(&s->finisher, &region, (pt_target){0});
    pt_depthwise call = s->call;
    call.lines = lines;
    call.channels = channels;
    call.w = pt_filters_at(s->w, channel);
    call.out_stride = out.stride;
    for (int64_t y = b->first; y < b->end; y++) {
        for (int64_t tap = 0; tap < down->size; tap++)
            lines[tap] = input_line(b, ring, channel, pt_input_at(down, y, tap));
        call.out = (float *)out.data + (y - b->first) * call.pixels * out.stride;
        s->convolve(&call);
    }
    pt_finish_aside(&s->finisher, &region, out, b->workspace + s->finishing);
    if (s->mean)
        sum_band(b, &region, out);
}

static void project_band(const band *b)
{
    const separable *s = b->s;
    pt_region region = region_of(b, 0, 0);
    const void **table = (const void **)(b->workspace + s->table);
    for (int64_t i = 0; i < region.rows; i++)
        table[i] = (const float *)(b->workspace + s->band) + i * s->pitch;
    pt_multiply(&(pt_item){
        .all = &s->project.blocks,
        .workspace = b->workspace,
        .rows = {{table, 0, region.rows, region.rows, 1, s->g.channels}, .region = region},
        .end = s->project.blocks.panels.layout.columns,
        .has_new_x = true,
    });
}

static band band_at(const separable *s, int64_t item, char *workspace)
{
    int64_t height = s->g.axes[PT_HEIGHT].outputs, part = item % (s->bands * s->groups);
    band b = {s, workspace, item / (s->bands * s->groups), 0, height, 0, s->g.channels};
    if (s->groups > 1) {
        b.channel = part * s->chunk;
        b.end_channel = pt_min(b.channel + s->chunk, s->g.channels);
    } else {
        b.first = height * part / s->bands;
        b.end = height * (part + 1) / s->bands;
    }
    return b;
}

static void convolve_bands(const void *state, int64_t first, int64_t end, void *workspace)
{
    const separable *s = state;
    progress *done = workspace;
    for (int64_t item = first; item < end; item++) {
        band b = band_at(s, item, workspace);
        if (s->expands && (s->groups == 1 || !done->next_item || done->item.sheet != b.image))
            begin_expanding(&b, done->next_item == item && b.first > 0);
        for (int64_t channel = b.channel; channel < b.end_channel; channel += s->chunk) {
            int64_t channels = pt_min(s->chunk, b.end_channel - channel);
            if (s->expands)
                expand_chunk(&b, channel, channels);
            convolve_chunk(&b, channel, channels);
        }
        if (s->projects)
            project_band(&b);
        done->next_item = item + 1;
    }
}

/* ---- Recording ---- */

/* The lines of x that one band shares with the next. */
static int64_t overlap_of(const pt_axis_geometry *down)
{
    return pt_max(pt_reach_of(down, 1) - down->stride, 0);
}

/* Each thread expands an overlap a second time, and reads all of the weights. */
static bool has_lines_to_share(const separable *s, int64_t threads)
{
    enum { FEWEST_PIXELS = 36 };
    const pt_axis_geometry *down = &s->g.axes[PT_HEIGHT];
    int64_t lines = s->g.images * down->outputs / threads;
    return threads == 1 || (lines * s->g.axes[PT_WIDTH].outputs >= FEWEST_PIXELS &&
                            (!s->expands || 2 * lines * down->stride >= 3 * overlap_of(down)));
}

/* A band has enough pixels to be worth a pass over the weights. */
static int64_t count_bands(const separable *s, int64_t threads)
{
    enum { BAND_PIXELS = 100 };
    int64_t height = s->g.axes[PT_HEIGHT].outputs;
    int64_t bands = pt_ceil_div(height, pt_ceil_div(BAND_PIXELS, s->g.axes[PT_WIDTH].outputs));
    return pt_min(s->g.images % threads ? pt_ceil_div(bands, threads) * threads : bands, height);
}

static void cut(separable *s, int64_t threads)
{
    enum { NARROW_CHUNK = 32 };
    int64_t pixels = s->g.axes[PT_HEIGHT].outputs * s->g.axes[PT_WIDTH].outputs;
    s->chunk = CHUNK;
    s->bands = s->groups = 1;
    bool has_channels = s->g.channels >= threads * NARROW_CHUNK;
    if (s->projects ||
        (pixels > SMALL_PICTURE && (has_lines_to_share(s, threads) || !has_channels))) {
        s->bands = count_bands(s, threads);
        return;
    }
    bool is_uneven = s->g.images * pt_ceil_div(s->g.channels, CHUNK) % threads != 0;
    if (is_uneven && s->expand.blocks.panels.layout.panel <= NARROW_CHUNK)
        s->chunk = NARROW_CHUNK;
    s->groups = pt_ceil_div(s->g.channels, s->chunk);
}

static size_t lay_out(separable *s)
{
    const pt_axis_geometry *down = &s->g.axes[PT_HEIGHT], *across = down + 1;
    int64_t height = pt_ceil_div(down->outputs, s->bands), pixels = height * across->outputs;
    int64_t added = height * down->stride, read = pt_min(added + overlap_of(down), down->inputs);
    size_t size = 0;
    pt_reserve(&size, sizeof(progress));
    s->finishing = pt_reserve(&size, (int64_t)s->finisher.workspace);
    s->lines = pt_reserve(&size, down->size * (int64_t)sizeof(float *));
    if (s->expands) {
        /* The lines that a band adds are adjacent, which can leave almost as many slots unused. */
        s->ring_lines = pt_min(read + added - 1, down->inputs);
        int64_t rings = s->bands > 1 ? pt_ceil_div(s->g.channels, s->chunk) : 1;
        s->slots = pt_reserve(&size, down->inputs * 8);
        s->ring = pt_reserve(&size, rings * s->ring_lines * across->inputs * s->chunk * 4);
        pt_patches_reserve(&s->expand.blocks.patches, read * across->inputs, &size);
        pt_multiply_whole(&s->expand, read * across->inputs, &size);
    }
    if (s->projects) {
        s->pitch = pt_spread_pitch(s->g.channels);
        s->band = pt_reserve(&size, pixels * s->pitch * 4);
        s->table = pt_reserve(&size, pixels * (int64_t)sizeof(float *));
        pt_multiply_whole(&s->project, pixels, &size);
    }
    return size;
}

/* Returns its time. */
static double begin_conv(pt_recorder *r, pt_blocks *all)
{
    pt_blocks_begin(r, all);
    all->patches = pt_patches_of(r->node, r->in, r->out, false);
    return pt_blocks_nanoseconds(all, pt_multiply_nanoseconds(&all->panels));
}

static bool suits(const pt_recorder *members, size_t count, const pt_recorder *depthwise)
{
    return !pt_has_empty_member(members, count) && depthwise->in->shape[2] > 1 &&
           depthwise->in->shape[2] <= WIDEST_PICTURE;
}

static void separable_record(pt_recorder *members, size_t count, void *state)
{
    separable *s = state;
    s->expands = !is_depthwise(members->node);
    pt_recorder *r = &members[s->expands], *after = r + 1 < members + count ? r + 1 : NULL;
    if (!suits(members, count, r)) {
        pt_record_apart(members, count);
        return;
    }
    const pt_prepared_depthwise *own = r->prepared;
    s->isa = r->isa;
    s->x = r->in;
    s->w = &own->w;
    s->g = pt_conv_geometry(&r->node->attrs.conv, r->in, r->out);
    s->finisher = pt_finisher_of(r, &own->epilogue);
    s->mean = after && after->node->op == PT_OP_REDUCE ? after->out : NULL;
    s->projects = after && !s->mean && has_lines_to_share(s, r->threads);

    double each = (double)s->w->taps * 0.025 + 0.1 + s->finisher.nanoseconds;
    double nanoseconds = (double)pt_tensor_count(r->out) * each;
    nanoseconds += s->expands ? begin_conv(members, &s->expand.blocks) : 0;
    nanoseconds += after && s->projects ? begin_conv(after, &s->project.blocks) : 0;
    if (after && !s->projects)
        pt_record_store(r);
    cut(s, r->threads);
    s->call = line_call(s);
    s->convolve = s->isa->depthwise->choose(&s->call);
    pt_record_job(r, convolve_bands, s, s->g.images * s->bands * s->groups, nanoseconds,
                  lay_out(s));

    int64_t sums = pt_line_count(&s->g) * s->g.channels;
    if (s->mean && pt_extent_of(r->out, 1, 3) > SMALL_PICTURE) {
        s->line_sums = pt_record_scratch(r, (size_t)sums * sizeof(float));
        pt_record_job(r, sum_lines, s, s->g.images, (double)sums * 0.1, 0);
    }
    if (after && !s->projects && !s->mean)
        pt_record_apart(after, 1);
}

const pt_join pt_join_separable = {"separable", separable_claim, separable_record,
                                   sizeof(separable)};
