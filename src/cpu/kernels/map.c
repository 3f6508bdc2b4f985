/* Map nodes: the engine, over the blocks of a grid. */
#include "cpu/kernel.h"
#include "cpu/program.h"

typedef struct map_state {
    const pt_program *program;
    const pt_tensor *in, *out;
    pt_grid grid;
} map_state;

static bool map_claim(const pt_node *node, pt_claim *claim)
{
    (void)node;
    *claim = (pt_claim){"map", .strided = PT_ALL_INPUTS, .overwrites = PT_ALL_INPUTS};
    return true;
}

static pteron_status map_prepare(pt_preparer *p, void *prepared)
{
    const pt_program **program = prepared;
    *program = pt_program_compile(p->arena, p->isa, p->node->map, 0);
    return *program ? PTERON_OK : pt_fail_memory(p->err, sizeof *p->node->map);
}

static void map_blocks(const void *state, int64_t first, int64_t end, void *workspace)
{
    const map_state *s = state;
    for (int64_t i = first; i < end; i++) {
        pt_grid_block block = pt_grid_locate(&s->grid, i);
        pt_matrix operands[PT_MAP_OPERANDS];
        for (int j = 0; j + 1 < s->grid.operands; j++)
            operands[j] = pt_grid_matrix(&s->grid, &block, j + 1, s->in[j].data, s->in[j].offset);
        pt_program_run(s->program, block.rows, block.columns,
                       pt_grid_matrix(&s->grid, &block, 0, s->out->data, 0), operands, workspace);
    }
}

static void map_record(pt_recorder *r, void *state)
{
    map_state *s = state;
    *s = (map_state){*(const pt_program *const *)r->prepared, r->in, r->out,
                     pt_grid_over(r->out->rank, r->out->shape)};
    pt_grid_add(&s->grid, r->out->stride);
    for (uint32_t i = 0; i < r->node->input_count; i++)
        pt_grid_add(&s->grid, r->in[i].stride);
    pt_grid_plan(&s->grid);
    pt_record_job(r, map_blocks, s, s->grid.blocks,
                  (double)pt_tensor_count(r->out) * (0.1 + pt_program_nanoseconds(s->program)),
                  pt_program_workspace(s->program));
}

const pt_kernel pt_kernel_map = {map_claim, map_prepare, map_record, sizeof(pt_program *),
                                 sizeof(map_state)};
