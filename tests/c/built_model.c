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
    pt_tensor t = pt_value_tensor(value, NULL);
    info->dtype = t.dtype;
    info->rank = t.rank;
    memcpy(info->shape, t.shape, sizeof t.shape);
    memcpy(info->bound, t.shape, sizeof t.shape);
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
