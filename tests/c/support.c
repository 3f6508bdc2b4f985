#include "support.h"

#include "base/checked.h"
#include "runtime/steps.h"

#include <math.h>
#include <stdlib.h>

enum { MAX_TENSORS = PT_COUNT(((test_run *)0)->inputs) };

typedef struct input_recipe {
    double low, high;
    const void *elements; /* A copy, in the graph. */
} input_recipe;

typedef struct test_internals {
    test_build build;
    const void *context;
    uint64_t seed;
    pt_context session;
    pt_executable *executable;
    input_recipe recipes[MAX_TENSORS];
} test_internals;

/* ---- Numbers ---- */

static uint64_t next(test_rng *rng)
{
    rng->state++;
    return pt_hash(0, &rng->state, sizeof rng->state);
}

int64_t test_int(test_rng *rng, int64_t low, int64_t high)
{
    uint64_t span = (uint64_t)high - (uint64_t)low + 1;
    return (int64_t)((uint64_t)low + (span ? next(rng) % span : next(rng)));
}

double test_real(test_rng *rng, double low, double high)
{
    return low + (high - low) * (double)(next(rng) >> 11) * 0x1p-53;
}

static test_rng seeded(uint64_t seed, uint64_t stream)
{
    return (test_rng){pt_hash(stream, &seed, sizeof seed)};
}

static int64_t whole(double bound)
{
    return bound >= 0x1p63 ? INT64_MAX : bound <= -0x1p63 ? INT64_MIN : (int64_t)bound;
}

static void fill(test_rng *rng, const pt_tensor *t, double low, double high)
{
    for (int64_t i = 0, count = pt_tensor_count(t); i < count; i++) {
        if (pt_is_float(t->dtype))
            pt_tensor_store(t, i, (pt_number){.f = test_real(rng, low, high)});
        else
            pt_tensor_store(t, i, (pt_number){.i = test_int(rng, whole(low), whole(high))});
    }
}

/* ---- Building ---- */

const pt_shape *test_shape(test_builder *t, size_t rank, const int64_t *extents)
{
    pt_shape *shape = PT_SCRATCH(t->g, pt_shape, 1);
    if (!shape)
        return &t->g->stand_in->shape;
    *shape = pt_shape_of(t->g, rank, extents);
    return shape;
}

static pt_value *add_input(test_builder *t, pteron_dtype dtype, const pt_shape *shape,
                           input_recipe recipe)
{
    assert_true(t->run->input_count < MAX_TENSORS);
    t->run->internals->recipes[t->run->input_count++] = recipe;
    return pt_input(t->g, dtype, shape);
}

pt_value *test_input(test_builder *t, pteron_dtype dtype, const pt_shape *shape, double low,
                     double high)
{
    return add_input(t, dtype, shape, (input_recipe){low, high});
}

static pt_tensor static_tensor(pteron_dtype dtype, const pt_shape *shape, size_t *size)
{
    pt_tensor t = pt_value_tensor(&(pt_value){.dtype = dtype, .shape = *shape}, NULL);
    assert_true(pt_dense_bytes(dtype, t.rank, t.shape, size));
    return t;
}

pt_value *test_input_of(test_builder *t, pteron_dtype dtype, const pt_shape *shape,
                        const void *elements)
{
    size_t size;
    static_tensor(dtype, shape, &size);
    const void *copy = pt_arena_copy(&t->g->keep, elements, size);
    pt_graph_check_memory(t->g, copy != NULL);
    return add_input(t, dtype, shape, (input_recipe){.elements = copy});
}

pt_value *test_constant(test_builder *t, pteron_dtype dtype, const pt_shape *shape, double low,
                        double high)
{
    size_t size;
    pt_tensor constant = static_tensor(dtype, shape, &size);
    constant.data = PT_KEEP(t->g, uint8_t, size);
    if (!constant.data)
        return t->g->stand_in;
    fill(&t->rng, &constant, low, high);
    return pt_constant_kept(t->g, dtype, shape, (pt_bytes){constant.data, size});
}

pt_int test_extent(test_builder *t, int64_t low, int64_t high, int64_t declared)
{
    return pt_open_extent(t->g, low, high, declared);
}

static void import(pt_graph *g, const void *context)
{
    test_run *run = (test_run *)context;
    test_builder t = {g, seeded(run->internals->seed, 0), run->internals->context, run};
    run->input_count = 0;
    g->origin = "test";
    run->internals->build(&t);
    run->output_count = g->body->results.count;
    assert_true(run->output_count <= MAX_TENSORS);
}

/* ---- Running ---- */

pteron_device *test_device(const char *name, uint32_t threads)
{
    pteron_device_options options = {sizeof options, .name = name, .threads = threads};
    pteron_device *device;
    pteron_error err;
    if (pteron_device_open(&options, &device, &err) != PTERON_OK)
        fail_msg("%s", err.message);
    return device;
}

void test_choose_inputs(test_run *run, int round)
{
    test_rng rng = seeded(run->internals->seed, 1 + (uint64_t)round);
    const pt_graph *g = run->graph;
    pt_env env = {calloc(g->scalar_count, sizeof(int64_t)),
                  calloc(g->scalar_count, sizeof(uint64_t)), 1};
    for (size_t i = 0; i < g->input_extents.count; i++) {
        const pt_input_extent *extent = g->input_extents.at[i];
        int64_t random = test_int(&rng, extent->symbol->low, extent->symbol->high);
        pt_env_bind(&env, extent->symbol, round ? random : extent->declared);
    }
    for (size_t i = 0; i < run->input_count; i++) {
        const input_recipe *recipe = &run->internals->recipes[i];
        pt_tensor t = pt_value_tensor(g->body->parameters.at[i], &env);
        pteron_tensor *input = &run->inputs[i];
        free(input->data);
        *input = (pteron_tensor){NULL, t.dtype, t.rank};
        memcpy(input->shape, t.shape, sizeof t.shape);
        size_t size = pteron_tensor_bytes(input);
        t.data = input->data = malloc(size ? size : 1);
        if (recipe->elements)
            memcpy(t.data, recipe->elements, size);
        else
            fill(&rng, &t, recipe->low, recipe->high);
    }
    free(env.values);
    free(env.stamps);
}

test_run *test_prepare_with(pteron_precision precision, pteron_device *device, test_build build,
                            const void *context, uint64_t seed)
{
    test_run *run = calloc(1, sizeof *run);
    test_internals *internals = run->internals = calloc(1, sizeof *internals);
    *internals = (test_internals){build, context, seed};
    pt_context_init(&internals->session,
                    &(pteron_session_options){.device = device, .precision = precision}, NULL);
    pt_graph *g;
    if (pt_graph_create(&device->allocator, import, run, &g, &run->error) == PTERON_OK &&
        pt_executable_create(&internals->session, g, &internals->executable, &run->error) ==
            PTERON_OK) {
        run->graph = g;
        test_choose_inputs(run, 0);
    }
    return run;
}

test_run *test_prepare(pteron_device *device, test_build build, const void *context, uint64_t seed)
{
    return test_prepare_with(PTERON_PRECISION_F32, device, build, context, seed);
}

pteron_status test_execute(test_run *run)
{
    if (!run->graph)
        return run->error.status;
    run->error = (pteron_error){PTERON_OK};
    return pt_executable_run(run->internals->executable, NULL, run->inputs, run->outputs,
                             &run->error);
}

void test_run_free(test_run *run)
{
    for (size_t i = 0; i < MAX_TENSORS; i++)
        free(run->inputs[i].data);
    pt_executable_free(run->internals->executable);
    pt_context_free(&run->internals->session);
    free(run->internals);
    free(run);
}

const pt_executable *test_executable(const test_run *run)
{
    return run->internals->executable;
}

const pteron_step_info *test_step(const test_run *run, size_t index)
{
    return run->graph ? pt_executable_step(run->internals->executable, index) : NULL;
}

size_t test_count_steps(const test_run *run, const char *op)
{
    size_t count = 0;
    for (size_t i = 0; test_step(run, i); i++)
        count += !op || strcmp(test_step(run, i)->op, op) == 0;
    return count;
}

static pt_tensor output_tensor(const test_run *run, size_t output)
{
    const pteron_tensor *t = &run->outputs[output];
    return pt_tensor_dense(t->data, t->dtype, t->rank, t->shape);
}

double test_element(const test_run *run, size_t output, int64_t index)
{
    pt_tensor t = output_tensor(run, output);
    assert_true(index < pt_tensor_count(&t));
    return pt_tensor_load_real(&t, index);
}

/* ---- Comparing ---- */

static double mean_magnitude(const pt_tensor *t)
{
    double sum = 0, finite = 0;
    for (int64_t i = 0, count = pt_tensor_count(t); i < count; i++) {
        double value = pt_tensor_load_real(t, i);
        sum += isfinite(value) ? fabs(value) : 0;
        finite += isfinite(value) != 0;
    }
    return finite ? sum / finite : 0;
}

static bool is_close(pteron_dtype dtype, pt_number got, pt_number wanted, double mean,
                     const test_comparison *c)
{
    if (!pt_is_float(dtype))
        return (uint64_t)pt_max(got.i, wanted.i) - (uint64_t)pt_min(got.i, wanted.i) <=
               (uint64_t)c->steps;
    if (!isfinite(wanted.f))
        return isnan(wanted.f) ? isnan(got.f) : got.f == wanted.f;
    return fabs(got.f - wanted.f) <= c->tolerance * (fabs(wanted.f) + mean);
}

static pteron_status compare_output(const test_run *run, const test_run *reference, size_t output,
                                    const test_comparison *c, pteron_error *err)
{
    pt_tensor got = output_tensor(run, output), wanted = output_tensor(reference, output);
    pt_text type = pt_type_text(got.dtype, got.rank, got.shape);
    pt_text wanted_type = pt_type_text(wanted.dtype, wanted.rank, wanted.shape);
    if (strcmp(type.text, wanted_type.text) != 0)
        return pt_fail(err, PTERON_BAD_MODEL, "output %zu is %s, wanted %s", output, type.text,
                       wanted_type.text);
    double mean = mean_magnitude(&wanted);
    for (int64_t i = 0, count = pt_tensor_count(&got); i < count; i++)
        if (!is_close(got.dtype, pt_tensor_load(&got, i), pt_tensor_load(&wanted, i), mean, c))
            return pt_fail(err, PTERON_BAD_MODEL,
                           "element %" PRId64 " of output %zu, %s, is %.9g, wanted %.9g", i, output,
                           type.text, pt_tensor_load_real(&got, i),
                           pt_tensor_load_real(&wanted, i));
    return PTERON_OK;
}

static pteron_status compare_round(test_run *run, test_run *reference, int round,
                                   const test_comparison *c, pteron_error *err)
{
    test_run *both[] = {reference, run};
    for (size_t i = 0; i < PT_COUNT(both); i++) {
        if (round)
            test_choose_inputs(both[i], round);
        if (test_execute(both[i]) != PTERON_OK)
            return pt_fail(err, PTERON_BAD_MODEL, "on the %s: %s", i ? "device" : "reference",
                           both[i]->error.message);
    }
    for (size_t i = 0; i < run->output_count; i++)
        PT_TRY(compare_output(run, reference, i, c, err));
    const char *kind = run->internals->session.device->main->kind;
    for (size_t i = 0; !c->allow_fallback && test_step(run, i); i++)
        if (strcmp(test_step(run, i)->device, kind) != 0)
            return pt_fail(err, PTERON_BAD_MODEL, "a %s fell back", test_step(run, i)->op);
    return PTERON_OK;
}

static void print_line(void *context, const char *line)
{
    (void)context;
    print_error("%s\n", line);
}

void test_print(const test_run *run)
{
    if (run->graph)
        pt_graph_print(run->graph, print_line, NULL);
}

void test_compare(pteron_device *device, const test_comparison *c)
{
    pteron_device *oracle = test_device("reference", 1);
    test_run *reference = test_prepare(oracle, c->build, c->context, c->seed);
    test_run *run = test_prepare_with(c->precision, device, c->build, c->context, c->seed);
    pteron_error err = {PTERON_OK};
    int round = 0;
    while (compare_round(run, reference, round, c, &err) == PTERON_OK && round + 1 < c->rounds)
        round++;
    if (err.status != PTERON_OK)
        test_print(run);
    test_run_free(run);
    test_run_free(reference);
    pteron_device_free(oracle);
    if (err.status != PTERON_OK)
        fail_msg("seed %" PRIu64 ", round %d: %s", c->seed, round, err.message);
}
