/* Does with a model what an app would: loads it, looks at it, prepares it and runs it. */
#include "fuzz.h"
#include "graph/op.h"
#include "graph/work.h"
#include "runtime/model.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/time.h>

/* A sound model may compute for as long as it likes. One that would is prepared and not run,
 * and a loop is cancelled when the session first asks. */
#define MOST_WORK 3e5
enum { MOST_METHODS = 3, MOST_TENSORS = 32, MOST_INPUT_BYTES = 1 << 18 };

/* The ways to take a model. Fuzzing picks one for each input, and a replay tries each. */
enum { ON_REFERENCE = 1, THROUGH_READER = 2, WAYS = 4 };

/* In processor time, so that a busy machine makes no findings. */
enum { TICK_MICROSECONDS = 50000, MOST_TICKS = 200 };

static volatile sig_atomic_t ticks;

static void tick(int number)
{
    (void)number;
    fuzz_require(++ticks < MOST_TICKS, "the model has taken ten seconds");
}

static void set_clock(long microseconds)
{
    struct timeval period = {0, microseconds};
    ticks = 0;
    sigaction(SIGPROF, &(struct sigaction){.sa_handler = tick, .sa_flags = SA_RESTART}, NULL);
    setitimer(ITIMER_PROF, &(struct itimerval){period, period}, NULL);
}

static void touch_text(const char *text)
{
    fuzz_touch(text, strlen(text) + 1);
}

static void touch_info(const pteron_tensor_info *info)
{
    fuzz_require(info->rank >= 0 && info->rank <= PTERON_MAX_RANK, "a rank is impossible");
    touch_text(info->name);
    fuzz_touch(info->mean, info->channels * sizeof *info->mean);
    fuzz_touch(info->std, info->channels * sizeof *info->std);
    for (size_t i = 0; i < info->label_count; i++)
        touch_text(info->labels[i]);
}

static void touch_tensors(const pteron_tensor *tensors, size_t count)
{
    for (size_t i = 0; i < count; i++)
        fuzz_touch(tensors[i].data, pteron_tensor_bytes(&tensors[i]));
}

static void touch_descriptions(const pteron_model *model)
{
    const pteron_method_info *method;
    for (size_t i = 0; (method = pteron_model_method(model, i)); i++) {
        touch_text(method->name);
        for (size_t k = 0; k < method->input_count; k++)
            touch_info(method->inputs[k]);
        for (size_t k = 0; k < method->output_count; k++)
            touch_info(method->outputs[k]);
    }
    const pteron_test_info *test;
    for (size_t i = 0; (test = pteron_model_test(model, i)); i++) {
        touch_text(test->method);
        touch_tensors(test->inputs, test->input_count);
        touch_tensors(test->outputs, test->output_count);
    }
}

static double work_of(const pt_block *block, pt_env *env)
{
    double work = 0;
    PT_EACH_NODE(node, block) {
        work += pt_has_trait(node, PT_TRAIT_KERNEL) ? pt_node_work(node, env) : 0;
        for (size_t i = 0; i < PT_COUNT(node->blocks) && node->blocks[i]; i++)
            work += work_of(node->blocks[i], env);
    }
    return work;
}

/* At the declared extents. One that depends on contents is taken to be small. */
static bool is_light(pt_graph *g)
{
    pt_env env = {PT_SCRATCH(g, int64_t, g->scalar_count), PT_SCRATCH(g, uint64_t, g->scalar_count),
                  1};
    if (!env.values || !env.stamps)
        return false;
    for (size_t i = 0; i < g->input_extents.count; i++)
        pt_env_bind(&env, g->input_extents.at[i]->symbol, g->input_extents.at[i]->declared);
    return work_of(g->body, &env) <= MOST_WORK;
}

/* Numbers from 0 to 2 are sound as indices and lengths more often than others are. */
static bool make_input(const pteron_tensor_info *info, bool shrinks, pteron_tensor *out)
{
    *out = (pteron_tensor){NULL, info->dtype, info->rank};
    for (int axis = 0; axis < info->rank; axis++)
        out->shape[axis] = info->shape[axis] - (shrinks && info->dynamic_axes >> axis & 1);
    size_t size = pteron_tensor_bytes(out), width = pt_dtype_size(info->dtype);
    if (size > MOST_INPUT_BYTES || !width)
        return false;
    uint8_t *bytes = out->data = calloc(size, 1);
    bool is_whole = pt_is_integer(info->dtype) || info->dtype == PTERON_BOOL;
    for (size_t i = 0; bytes && i < size / width; i++) {
        if (is_whole)
            bytes[i * width] = (i + shrinks) % (info->dtype == PTERON_BOOL ? 2 : 3);
        else
            bytes[i * width + width - 1] = (uint8_t)(i % 3 ? 0x3e + i % 4 : 0xbf);
    }
    return bytes != NULL;
}

static void run(pteron_session *session, const pteron_method_info *method, bool shrinks)
{
    pteron_tensor inputs[MOST_TENSORS] = {0}, outputs[MOST_TENSORS];
    pteron_error err;
    bool is_ready = method->input_count <= MOST_TENSORS && method->output_count <= MOST_TENSORS;
    for (size_t i = 0; is_ready && i < method->input_count; i++)
        is_ready = make_input(method->inputs[i], shrinks, &inputs[i]);
    if (is_ready &&
        fuzz_succeeded(pteron_session_run(session, method->name, inputs, method->input_count,
                                          outputs, method->output_count, &err),
                       &err))
        touch_tensors(outputs, method->output_count);
    for (size_t i = 0; i < MOST_TENSORS; i++)
        free(inputs[i].data);
}

static void try_method(pteron_model *model, const pteron_method_info *method,
                       pteron_session *session, const pteron_allocator *allocator)
{
    pt_graph *g;
    pteron_error err;
    const pteron_method_info *first_of_name;
    pteron_model_find_method(model, method->name, &first_of_name, NULL);
    if (first_of_name != method ||
        !fuzz_succeeded(pt_model_import(model, method, allocator, &g, &err), &err))
        return;
    bool runs = is_light(g), varies = g->input_extents.count || g->states.count;
    pt_graph_free(g);
    if (!fuzz_succeeded(pteron_session_prepare(session, method->name, &err), &err) || !runs)
        return;
    run(session, method, false);
    if (varies)
        run(session, method, true);
}

static int cancel_at_once(void *context)
{
    (void)context;
    return 1;
}

static void try_methods(pteron_model *model, const pteron_allocator *allocator, unsigned way)
{
    pteron_device_options on = {sizeof on, allocator, way & ON_REFERENCE ? "reference" : "cpu", 1};
    pteron_session_options options = {sizeof options, .should_cancel = cancel_at_once};
    pteron_session *session = NULL;
    pteron_error err;
    if (fuzz_succeeded(pteron_device_open(&on, &options.device, &err), &err) &&
        fuzz_succeeded(pteron_session_create(model, &options, &session, &err), &err))
        for (size_t i = 0; i < MOST_METHODS && pteron_model_method(model, i); i++)
            try_method(model, pteron_model_method(model, i), session, allocator);
    pteron_session_free(session);
    pteron_device_free(options.device);
}

/* Serves a model's files, and fails one read. */
typedef struct storage {
    pt_bytes file;
    int *reads_to_go;
} storage;

static pteron_status read_part(void *context, uint64_t offset, void *data, size_t size,
                               pteron_error *err)
{
    (void)err;
    const storage *s = context;
    fuzz_require(size && offset < s->file.size && size <= s->file.size - offset,
                 "a read is empty or lies outside the file");
    if (--*s->reads_to_go == 0)
        return PTERON_IO_ERROR;
    memcpy(data, s->file.data + offset, size);
    return PTERON_OK;
}

static pteron_reader reader_of(storage *s, unsigned way)
{
    pteron_reader reader = {sizeof reader, s->file.size, .context = s};
    if (way & THROUGH_READER)
        reader.read = read_part;
    else
        reader.bytes = s->file.data;
    return reader;
}

/* Whether it came to read number `failing`, which counts from 1. */
static bool take(const fuzz_model *from, unsigned way, int failing)
{
    fuzz_heap heap = {0};
    pteron_allocator allocator = fuzz_allocator(&heap);
    int reads_to_go = failing;
    pteron_reader file = reader_of(&(storage){from->file, &reads_to_go}, way);
    pteron_reader data = reader_of(&(storage){from->data, &reads_to_go}, way);
    pteron_model_options options = {sizeof options, &allocator,
                                    .data_readers = (const pteron_reader *[]){&data},
                                    .data_reader_count = from->data.size != 0};
    pteron_model *model;
    pteron_error err;
    set_clock(TICK_MICROSECONDS);
    if (fuzz_succeeded(from->folder ? pteron_model_load(from->folder, &options, &model, &err)
                                    : pteron_model_load_reader(&file, &options, &model, &err),
                       &err)) {
        touch_descriptions(model);
        try_methods(model, &allocator, way);
    }
    pteron_model_free(model);
    set_clock(0);
    fuzz_require(heap.bytes == 0, "memory has leaked");
    return reads_to_go <= 0;
}

void fuzz_exercise(const fuzz_model *model)
{
#ifdef FUZZ_REPLAYS
    take(model, ON_REFERENCE, 0);
    for (int failing = 1; take(model, THROUGH_READER, failing); failing++)
        continue;
#else
    /* Each of the less usual ways a quarter of the time, and seldom a read that fails. */
    uint64_t hash = pt_hash(0, model->file.data, model->file.size);
    take(model, (hash & hash >> 8) % WAYS, (int)(hash >> 16 & 31));
#endif
}
