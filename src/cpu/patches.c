/* Filling in the tables of pointers to x. */
#include "cpu/patches.h"

static bool is_pointwise(const pt_geometry *g)
{
    for (const pt_axis_geometry *axis = g->axes; axis < g->axes + PT_SPATIAL; axis++)
        if (axis->size != 1 || axis->stride != 1 || axis->before || axis->after)
            return false;
    return true;
}

static bool has_even_pixels(const pt_tensor *x, int64_t *step)
{
    pt_grid pixels = pt_grid_over(x->rank - 1, x->shape);
    pt_grid_add(&pixels, x->stride);
    pt_grid_merge(&pixels);
    *step = pixels.rank ? pixels.stride[0][0] : 0;
    return pixels.rank <= 1;
}

static void lay_out_conv(const pt_conv_attrs *attrs, bool by_image, pt_patches *p)
{
    p->g = pt_conv_geometry(attrs, p->x, p->out);
    const pt_axis_geometry *across = &p->g.axes[PT_WIDTH];
    p->taps = p->g.axes[PT_DEPTH].size * p->g.axes[PT_HEIGHT].size * across->size;
    p->depth = p->g.channels / attrs->groups;
    p->sheets = by_image ? p->g.images : 1;
    p->height = pt_line_count(&p->g) * across->outputs / p->sheets;
    if (attrs->transposed) {
        p->kind = PT_PATCH_TRANSPOSED;
        p->sheets = pt_line_count(&p->g) * pt_min(across->stride, across->outputs);
        p->height = pt_ceil_div(across->outputs, pt_max(across->stride, 1));
    } else if (is_pointwise(&p->g) && has_even_pixels(p->x, &p->row_step)) {
        p->kind = PT_PATCH_ROWS;
    } else if (pt_joins_taps(attrs, p->x->rank, p->depth) && across->dilation == 1 &&
               across->step == p->depth) {
        p->kind = PT_PATCH_LINES;
        p->taps /= across->size;
        p->depth *= across->size;
    } else {
        p->kind = PT_PATCH_TAPS;
    }
}

pt_patches pt_patches_of(const pt_node *node, const pt_tensor *x, const pt_tensor *out,
                         bool by_image)
{
    pt_patches p = {PT_PATCH_ROWS, x, out, (int64_t)pt_dtype_size(x->dtype)};
    if (node->op == PT_OP_CONV) {
        lay_out_conv(&node->attrs.conv, by_image, &p);
        return p;
    }
    p.row_step = x->stride[x->rank - 2];
    p.sheets = pt_extent_of(out, 0, out->rank - 2);
    p.height = out->shape[out->rank - 2];
    p.taps = 1;
    p.depth = x->shape[x->rank - 1];
    return p;
}

static int64_t padding_bytes(const pt_patches *p)
{
    return p->kind == PT_PATCH_ROWS ? 0 : pt_max(p->g.channels, p->depth) * p->element_size;
}

void pt_patches_reserve(pt_patches *p, int64_t pitch, size_t *size)
{
    p->pitch = pitch;
    p->table = pt_reserve(size, p->taps * pitch * (int64_t)sizeof(void *));
    p->tap_numbers = pt_reserve(size, p->kind == PT_PATCH_TRANSPOSED ? p->taps * 8 : 0);
    p->padding = pt_reserve(size, padding_bytes(p));
    p->edges = pt_reserve(size, p->kind == PT_PATCH_LINES ? p->taps * pitch * padding_bytes(p) : 0);
}

typedef struct filler {
    const pt_patches *p;
    const char *x, *padding;
    const void **table;
    char *edges; /* The next free room for a piece that is only partly inside the input. */
} filler;

static const char *input_at(const filler *f, int64_t position)
{
    return f->x + position * f->p->element_size;
}

static void fill_rows(const filler *f, int64_t sheet, int64_t first, int64_t count)
{
    const pt_patches *p = f->p;
    int64_t start = p->g.images
                        ? sheet * p->height * p->row_step
                        : pt_position_of(sheet, p->x->rank - 2, p->out->shape, p->x->stride);
    const char *row = input_at(f, start + first * p->row_step);
    int64_t step = p->row_step * p->element_size;
    for (int64_t i = 0; i < count; i++)
        f->table[i] = row + i * step;
}

/* x's line at a depth and a height, or NULL if that is padding. */
static const char *input_line(const filler *f, int64_t image, int64_t z, int64_t y)
{
    const pt_geometry *g = &f->p->g;
    if (!pt_is_inside(&g->axes[PT_DEPTH], z) || !pt_is_inside(&g->axes[PT_HEIGHT], y))
        return NULL;
    return input_at(f, image * g->image_step + z * g->axes[PT_DEPTH].step +
                           y * g->axes[PT_HEIGHT].step);
}

/* Points at the pixels from `input` on, `stride` apart. */
static void point_along(const filler *f, const char *line, int64_t input, int64_t stride,
                        int64_t count, const void **table)
{
    const pt_axis_geometry *across = &f->p->g.axes[PT_WIDTH];
    int64_t first = 0, end = line ? count : 0, step = across->step * f->p->element_size;
    while (first < count && (first >= end || input + first * stride < 0))
        table[first++] = f->padding;
    while (end > first && input + (end - 1) * stride >= across->inputs)
        table[--end] = f->padding;
#pragma GCC unroll 4
    for (int64_t i = first; i < end; i++)
        table[i] = line + (input + i * stride) * step;
}

/* Replaces a piece that crosses an end of its line with a padded copy. False if it does not. */
static bool mend_edge(filler *f, const char *line, int64_t input, const void **entry)
{
    const pt_axis_geometry *across = &f->p->g.axes[PT_WIDTH];
    int64_t first = pt_max(input, 0), end = pt_min(input + across->size, across->inputs);
    int64_t pixel = across->step * f->p->element_size;
    if (end - first == across->size)
        return false;
    *entry = memcpy(f->edges, f->padding, (size_t)(across->size * pixel));
    if (first < end)
        memcpy(f->edges + (first - input) * pixel, line + first * pixel,
               (size_t)((end - first) * pixel));
    f->edges += across->size * pixel;
    return true;
}

static void mend_edges(filler *f, const char *line, int64_t input, int64_t count,
                       const void **table)
{
    int64_t stride = f->p->g.axes[PT_WIDTH].stride, left = 0;
    while (left < count && mend_edge(f, line, input + left * stride, &table[left]))
        left++;
    while (--count > left && mend_edge(f, line, input + count * stride, &table[count]))
        continue;
}

/* `count` results of one line, from pixel `x` on. */
static void fill_line(filler *f, pt_line at, int64_t x, int64_t count, const void **table)
{
    const pt_patches *p = f->p;
    const pt_axis_geometry *deep = &p->g.axes[PT_DEPTH], *down = deep + 1, *across = deep + 2;
    int64_t pieces = p->kind == PT_PATCH_LINES ? 1 : across->size;
    for (int64_t z = 0; z < deep->size; z++)
        for (int64_t y = 0; y < down->size; y++) {
            const char *line = input_line(f, at.image, pt_input_at(deep, at.at[PT_DEPTH], z),
                                          pt_input_at(down, at.at[PT_HEIGHT], y));
            for (int64_t tap = 0; tap < pieces; tap++, table += p->pitch) {
                point_along(f, line, pt_input_at(across, x, tap), across->stride, count, table);
                if (line && p->kind == PT_PATCH_LINES)
                    mend_edges(f, line, pt_input_at(across, x, 0), count, table);
            }
        }
}

static void fill_windows(filler *f, int64_t first, int64_t count)
{
    int64_t width = f->p->g.axes[PT_WIDTH].outputs;
    for (int64_t done = 0, run; done < count; done += run) {
        int64_t x = (first + done) % width;
        run = pt_min(width - x, count - done);
        fill_line(f, pt_line_at(&f->p->g, (first + done) / width), x, run, f->table + done);
    }
}

/* The input that a tap adds to an output of a transposed conv. False if it falls between two. */
static bool feeds(const pt_axis_geometry *axis, int64_t output, int64_t tap, int64_t *input)
{
    int64_t spread = output + axis->before - tap * axis->dilation;
    *input = spread / axis->stride;
    return spread % axis->stride == 0;
}

/* Returns the count of the taps that take part. */
static int64_t fill_transposed(const filler *f, pt_line at, int64_t x, int64_t count,
                               int64_t *tap_numbers)
{
    const pt_axis_geometry *deep = &f->p->g.axes[PT_DEPTH], *down = deep + 1, *across = deep + 2;
    int64_t taps = 0, z, y, input;
    for (int64_t row = 0; row < deep->size * down->size; row++) {
        if (!feeds(deep, at.at[PT_DEPTH], row / down->size, &z) ||
            !feeds(down, at.at[PT_HEIGHT], row % down->size, &y))
            continue;
        const char *line = input_line(f, at.image, z, y);
        for (int64_t tap = 0; line && tap < across->size; tap++)
            if (feeds(across, x, tap, &input)) {
                point_along(f, line, input, 1, count, f->table + taps * f->p->pitch);
                tap_numbers[taps++] = row * across->size + tap;
            }
    }
    return taps;
}

pt_patch_rows pt_patches_fill(const pt_patches *p, int64_t sheet, int64_t first, int64_t end,
                              uint8_t fill, char *workspace)
{
    filler f = {p, workspace, workspace + p->padding, (const void **)(workspace + p->table),
                workspace + p->edges};
    if (p->x->data) /* An empty x need have no memory. */
        f.x = (const char *)p->x->data + p->x->offset * p->element_size;
    pt_patch_rows rows = {{f.table, 0, end - first, p->pitch, p->taps, p->depth},
                          .region = {sheet * p->height + first, 1, end - first}};
    if (p->kind == PT_PATCH_ROWS) {
        fill_rows(&f, sheet, first, end - first);
        return rows;
    }
    memset(workspace + p->padding, fill, (size_t)padding_bytes(p));
    if (p->kind != PT_PATCH_TRANSPOSED) {
        fill_windows(&f, rows.region.row, end - first);
        return rows;
    }
    const pt_axis_geometry *across = &p->g.axes[PT_WIDTH];
    int64_t phases = pt_min(across->stride, across->outputs), line = sheet / phases;
    int64_t x = sheet % phases + first * across->stride;
    int64_t *tap_numbers = (int64_t *)(workspace + p->tap_numbers);
    rows.x.count = pt_min(end - first, pt_ceil_div(pt_max(across->outputs - x, 0), across->stride));
    rows.x.taps = fill_transposed(&f, pt_line_at(&p->g, line), x, rows.x.count, tap_numbers);
    rows.tap_numbers = tap_numbers;
    rows.region = (pt_region){line * across->outputs + x, across->stride, rows.x.count};
    return rows;
}
