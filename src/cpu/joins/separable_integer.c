/* A quantized depthwise conv with the conv that feeds it and the pointwise conv that follows it.
 * The wide tensors between them stay in one thread's memory, and so never pass between cores.
 *
 * An item is a band of lines, which are bytes and so can be many. A thread that goes on to the next
 * band keeps the lines that both read. A picture with too few lines to share is cut by channels,
 * and the pointwise conv, which needs them all, then follows as a job of its own. */
#include "cpu/geometry.h"
#include "cpu/join.h"
#include "cpu/quantized.h"

#include <string.h>

enum {
    BAND_BYTES = 96 << 10, /* Of x's lines, which stay in the second-level cache. */
    CHUNK = 128,           /* The channels of an item that has a whole picture. */
};

typedef struct separable {
    const pt_integer_gemm *expand, *project; /* Either may be NULL. */
    const pt_integer_depthwise *depthwise;
    pt_geometry g;
    int64_t bands, chunks, pitch; /* One of the counts is 1. The pitch is a chunk's channels. */
    size_t inputs, results;       /* In the workspace. */
} separable;

/* It lies at the start of the workspace. */
typedef struct progress {
    int64_t next_item;
    int64_t first, end; /* The lines of x that are held. */
} progress;

static bool is_conv_of(const pt_node *node, const pt_kernel *kernel)
{
    return node->op == PT_OP_CONV && node->out->shape.rank == 4 && pt_kernel_for(node) == kernel;
}

static bool is_pointwise(const pt_node *node)
{
    const pt_shape *w = &node->in[PT_PRODUCT_W]->shape;
    return pt_int_is(w->dim[1], 1) && pt_int_is(w->dim[2], 1);
}

static size_t separable_claim(const pt_step *steps, size_t count)
{
    size_t at = is_conv_of(steps->node, &pt_kernel_gemm_integer) && pt_feeds_only_next(steps);
    const pt_step *middle = &steps[at];
    if (!is_conv_of(middle->node, &pt_kernel_depthwise_integer))
        return 0;
    return at + 1 +
           (at + 1 < count && is_conv_of(middle[1].node, &pt_kernel_gemm_integer) &&
            is_pointwise(middle[1].node) && pt_feeds_only_next(middle));
}

/* ---- Running ---- */

static pt_region lines_of(int64_t first, int64_t end, int64_t width, const pt_region *channels)
{
    return (pt_region){first * width, 1, (end - first) * width, channels->column,
                       channels->columns};
}

static pt_aside aside_for(const separable *s, char *memory, const pt_region *region)
{
    return (pt_aside){(uint8_t *)memory, -region->row * s->pitch - region->column, s->pitch};
}

/* Computes the lines of x under the result's lines from `first` to `end`. */
static pt_aside expand_band(const separable *s, int64_t image, int64_t first, int64_t end,
                            const pt_region *channels, char *workspace)
{
    const pt_axis_geometry *down = &s->g.axes[PT_HEIGHT], *across = down + 1;
    progress *held = (progress *)workspace;
    int64_t top = pt_min(pt_max(pt_input_at(down, first, 0), 0), down->inputs);
    int64_t bottom =
        pt_min(pt_max(pt_input_at(down, end - 1, down->size - 1) + 1, top), down->inputs);
    int64_t kept = pt_max(held->end - top, 0), line_bytes = across->inputs * s->pitch;
    char *lines = workspace + s->inputs;
    if (kept)
        memmove(lines, lines + (top - held->first) * line_bytes, (size_t)(kept * line_bytes));
    held->first = top;
    held->end = bottom;

    int64_t start = image * down->inputs;
    pt_region all = lines_of(start + top, start + bottom, across->inputs, channels);
    pt_aside x = aside_for(s, lines, &all);
    pt_integer_gemm_run(s->expand,
                        lines_of(start + top + kept, start + bottom, across->inputs, channels),
                        (pt_aside){0}, x, workspace);
    return x;
}

static void convolve_item(const separable *s, int64_t item, char *workspace)
{
    const pt_axis_geometry *down = &s->g.axes[PT_HEIGHT], *across = down + 1;
    int64_t image = item / (s->bands * s->chunks), band = item % s->bands;
    int64_t first = down->outputs * band / s->bands, end = down->outputs * (band + 1) / s->bands;
    pt_region region = {.column = item % s->chunks * s->pitch};
    region.columns = pt_min(s->pitch, s->g.channels - region.column);
    region = lines_of(image * down->outputs + first, image * down->outputs + end, across->outputs,
                      &region);

    progress *held = (progress *)workspace;
    if (held->next_item != item || band == 0)
        held->end = 0;
    held->next_item = item + 1;
    pt_aside x = s->expand ? expand_band(s, image, first, end, &region, workspace) : (pt_aside){0};
    pt_aside out = s->project ? aside_for(s, workspace + s->results, &region) : (pt_aside){0};
    pt_integer_depthwise_run(s->depthwise, region, x, out, workspace);
    region.columns = INT64_MAX;
    if (s->project)
        pt_integer_gemm_run(s->project, region, out, (pt_aside){0}, workspace);
}

static void convolve(const void *state, int64_t first, int64_t end, void *workspace)
{
    for (int64_t item = first; item < end; item++)
        convolve_item(state, item, workspace);
}

/* ---- Recording ---- */

/* Each thread expands the lines that it shares with the next a second time, and reads all of the
 * weights. */
static bool has_lines_to_share(const pt_geometry *g, int64_t threads)
{
    enum { LINES_PER_OVERLAP = 3, FEWEST_PIXELS = 36 };
    const pt_axis_geometry *down = &g->axes[PT_HEIGHT];
    int64_t lines = g->images * down->outputs / threads;
    int64_t overlap = pt_reach_of(down, 1) - down->stride;
    return threads == 1 || (lines * g->axes[PT_WIDTH].outputs >= FEWEST_PIXELS &&
                            lines * down->stride >= LINES_PER_OVERLAP * overlap);
}

/* False if the steps are better off apart. */
static bool cut(separable *s, int64_t threads)
{
    enum { MOST_BYTES = 8 * BAND_BYTES };
    const pt_axis_geometry *down = &s->g.axes[PT_HEIGHT], *across = down + 1;
    s->bands = s->chunks = 1;
    s->pitch = s->g.channels;
    if (has_lines_to_share(&s->g, threads)) {
        int64_t bytes = down->inputs * across->inputs * s->pitch;
        int64_t sharers = s->g.images % threads ? threads : 1;
        int64_t wanted = pt_ceil_div(bytes, BAND_BYTES * sharers) * sharers;
        s->bands = pt_max(pt_min(wanted, down->outputs), 1);
    } else {
        s->pitch = CHUNK;
        s->chunks = pt_ceil_div(s->g.channels, CHUNK);
    }
    int64_t lines = pt_min(pt_reach_of(down, pt_ceil_div(down->outputs, s->bands)), down->inputs);
    return lines * across->inputs * s->pitch <= MOST_BYTES &&
           s->g.images * s->bands * s->chunks >= threads;
}

static void reserve_lines(separable *s, size_t *size)
{
    const pt_axis_geometry *down = &s->g.axes[PT_HEIGHT], *across = down + 1;
    int64_t height = pt_ceil_div(down->outputs, s->bands);
    int64_t read = pt_min(pt_reach_of(down, height + 1), down->inputs);
    s->inputs = pt_reserve(size, s->expand ? read * across->inputs * s->pitch : 0);
    s->results = pt_reserve(size, s->project ? height * across->outputs * s->pitch : 0);
}

static bool can_join(const pt_recorder *members, size_t count, const pt_recorder *depthwise)
{
    return !pt_has_empty_member(members, count) && pt_integer_depthwise_works_aside(depthwise) &&
           (depthwise == members || pt_integer_gemm_writes_aside(members));
}

static void separable_record(pt_recorder *members, size_t count, void *state)
{
    separable *s = state;
    bool expands = !is_conv_of(members->node, &pt_kernel_depthwise_integer);
    pt_recorder *r = &members[expands], *after = r + 1 < members + count ? r + 1 : NULL;
    s->g = pt_conv_geometry(&r->node->attrs.conv, r->in, r->out);
    if (!can_join(members, count, r) || !cut(s, r->threads)) {
        pt_record_apart(members, count);
        return;
    }
    bool has_all_channels = s->pitch == s->g.channels;
    bool projects = after && has_all_channels && pt_integer_gemm_reads_aside(after);
    if (after && !projects)
        pt_record_store(r);
    pt_join_costs costs = {0};
    pt_reserve(&costs.workspace, sizeof(progress));
    s->expand = expands ? pt_integer_gemm_join(members, &costs) : NULL;
    s->depthwise = pt_integer_depthwise_join(r, has_all_channels ? 0 : CHUNK, &costs);
    s->project = projects ? pt_integer_gemm_join(after, &costs) : NULL;
    reserve_lines(s, &costs.workspace);
    pt_record_job(r, convolve, s, s->g.images * s->bands * s->chunks, costs.nanoseconds,
                  costs.workspace);
    if (after && !projects)
        pt_record_apart(after, 1);
}

const pt_join pt_join_separable_integer = {"separable_int8", separable_claim, separable_record,
                                           sizeof(separable)};
