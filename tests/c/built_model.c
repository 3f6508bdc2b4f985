#include "built_model.h"

#include "runtime/model.h"

typedef struct recipe {
    void (*build)(pt_graph *g);
} recipe;

static void follow(pt_graph *g, const void *context)
{
    g->origin = "test";
    ((const recipe *)context)->build(g);
}

static void import(const pt_model_file *file, size_t method, pt_reading *reading, pt_graph *g)
{
    (void)method, (void)reading;
    follow(g, file->parsed);
}

static void describe(const pt_value *value, pteron_tensor_info *info)
{
    info->dtype = value->dtype;
    info->rank = value->shape.rank;
    for (int axis = 0; axis < info->rank; axis++) {
        info->shape[axis] = info->bound[axis] = value->shape.dim[axis]->high;
        info->dynamic_axes |= (uint32_t)!pt_is_static(value->shape.dim[axis]) << axis;
    }
}

pteron_model *test_built_model(void (*build)(pt_graph *g))
{
    static const pt_format format = {"test", .import = import};
    pteron_allocator allocator = pt_allocator_or_default(NULL);
    pteron_model *model = pt_allocate_zeroed(&allocator, 1, sizeof *model);
    pt_model_file *file = &model->file;
    atomic_init(&model->holders, 1);
    model->format = &format;
    file->arena.allocator = allocator;
    model->pieces = (pt_pieces){PT_MUTEX_INIT, {allocator}};
    file->parsed = pt_arena_copy(&file->arena, &(recipe){build}, sizeof(recipe));

    pt_graph *g;
    TEST_OK(pt_graph_create(&allocator, follow, file->parsed, &g, &err));
    size_t inputs = g->body->parameters.count, outputs = g->body->results.count;
    pteron_tensor_info *infos =
        pt_model_add_method(file, (pt_bytes){(const uint8_t *)"forward", 7}, inputs, outputs);
    for (size_t i = 0; i < inputs + outputs; i++)
        describe(i < inputs ? g->body->parameters.at[i] : g->body->results.at[i - inputs],
                 &infos[i]);
    pt_graph_free(g);
    TEST_OK(
        pt_carries_add(&model->carries, file, &(pteron_model_options){0}, &model->methods, &err));
    return model;
}
