/* A map and the pointwise conv that reads it, as where squeeze-and-excite gates a block's channels.
 * A thread maps the rows that it is about to multiply, so they are never stored. */
#include "cpu/join.h"
#include "cpu/multiply.h"

typedef struct gated {
    pt_float_blocks floats;
    const pt_program *program;
    const pt_tensor *operands;
    uint32_t operand_count;
    int64_t pixels, channels, pitch; /* The first are those of one image. */
    size_t mapping, rows;            /* In the workspace. */
} gated;

static size_t gated_claim(const pt_step *steps, size_t count)
{
    (void)count;
    return steps->node->op == PT_OP_MAP && pt_is_pointwise_conv(steps[1].node) &&
                   pt_feeds_next(steps)
               ? 2
               : 0;
}

/* From one pixel of an image to the next, if they are evenly spaced. */
static int64_t pixel_step(const pt_tensor *t, const pt_tensor *out)
{
    return t->stride[out->shape[2] > 1 ? 2 : 1];
}

static void map_rows(const gated *s, const pt_item *it)
{
    float *mapped = (float *)(it->workspace + s->rows);
    const void **table = (const void **)it->rows.x.pieces;
    for (int64_t i = 0; i < it->rows.x.count; i++)
        table[i] = mapped + i * s->pitch;
    for (int64_t done = 0, count; done < it->rows.x.count; done += count) {
        int64_t row = it->rows.region.row + done, image = row / s->pixels, pixel = row % s->pixels;
        pt_matrix operands[PT_MAP_OPERANDS];
        for (uint32_t i = 0; i < s->operand_count; i++) {
            const pt_tensor *t = &s->operands[i];
            int64_t step = pixel_step(t, s->floats.blocks.in);
            operands[i] = (pt_matrix){t->data, t->offset + image * t->stride[0] + pixel * step,
                                      step, t->stride[3]};
        }
        count = pt_min(s->pixels - pixel, it->rows.x.count - done);
        pt_program_run(s->program, count, s->channels,
                       (pt_matrix){mapped, done * s->pitch, s->pitch, 1}, operands,
                       it->workspace + s->mapping);
    }
}

static void multiply(const void *state, int64_t first, int64_t end, void *workspace)
{
    for (int64_t item = first; item < end; item++) {
        const pt_item *it = pt_item_at(state, item, workspace);
        if (it->has_new_x)
            map_rows(state, it);
        pt_multiply(it);
    }
}

static bool suits(const pt_recorder *map, const pt_recorder *conv)
{
    const pt_tensor *out = map->out;
    for (uint32_t i = 0; i < map->node->input_count; i++)
        if (out->shape[1] > 1 &&
            map->in[i].stride[1] != out->shape[2] * pixel_step(&map->in[i], out))
            return false;
    return pt_tensor_count(out) && pt_tensor_count(conv->out);
}

static void gated_record(pt_recorder *members, size_t count, void *state)
{
    gated *s = state;
    pt_recorder *map = members, *conv = members + 1;
    if (!suits(map, conv)) {
        pt_record_apart(members, count);
        return;
    }
    pt_blocks *all = &s->floats.blocks;
    pt_blocks_begin(conv, all);
    all->patches = pt_patches_of(conv->node, conv->in, conv->out, false);
    s->program = *(const pt_program *const *)map->prepared;
    s->operands = map->in;
    s->operand_count = map->node->input_count;
    s->pixels = pt_extent_of(map->out, 1, 3);
    s->channels = map->out->shape[3];
    s->pitch = pt_spread_pitch(s->channels);

    size_t size;
    double nanoseconds = pt_multiply_cut(&s->floats, conv->threads, &size);
    s->mapping = pt_reserve(&size, (int64_t)pt_program_workspace(s->program));
    s->rows = pt_reserve(&size, all->patches.pitch * s->pitch * 4);
    pt_record_job(conv, multiply, s, pt_item_count(all), nanoseconds, size);
}

const pt_join pt_join_gated = {"gated_gemm", gated_claim, gated_record, sizeof(gated)};
