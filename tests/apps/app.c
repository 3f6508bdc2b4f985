#include "app.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define TOLERANCE 0.01 /* Relative L2. Some of the files keep their weights as halves. */

void app_fail(const char *what, int line)
{
    (void)fprintf(stderr, "line %d: %s\n", line, what);
    _Exit(EXIT_FAILURE);
}

pteron_block app_block(size_t size)
{
    pteron_block block = {NULL, size};
    REQUIRE(posix_memalign(&block.memory, PTERON_ALIGNMENT, size ? size : 1) == 0);
    return block;
}

static pteron_block read_beside(const char *path)
{
    char name[4096];
    (void)snprintf(name, sizeof name, "%s.call", path);
    FILE *file = fopen(name, "rb");
    REQUIRE(file && fseek(file, 0, SEEK_END) == 0);
    pteron_block contents = app_block((size_t)ftell(file));
    rewind(file);
    REQUIRE(fread(contents.memory, 1, contents.size, file) == contents.size && fclose(file) == 0);
    return contents;
}

app_call app_call_read(const char *path)
{
    pteron_error err;
    pteron_model *model;
    const pteron_method_info *method;
    SUCCEED(pteron_model_load(path, NULL, &model, &err), &err);
    SUCCEED(pteron_model_find_method(model, NULL, &method, &err), &err);
    REQUIRE(method->input_count <= APP_MOST_TENSORS && method->output_count <= APP_MOST_TENSORS);
    pteron_block contents = read_beside(path);
    app_call call = {path, .input_count = method->input_count, method->output_count,
                     .file = contents.memory};
    size_t at = 0;
    for (size_t i = 0; i < call.input_count; i++) {
        const pteron_tensor_info *info = method->inputs[i];
        call.inputs[i] = (pteron_tensor){call.file + at, info->dtype, info->rank};
        memcpy(call.inputs[i].shape, info->shape, sizeof info->shape);
        at += pteron_tensor_bytes(&call.inputs[i]);
    }
    REQUIRE(at < contents.size);
    call.wanted = (const float *)(call.file + at);
    call.wanted_bytes = contents.size - at;
    pteron_model_free(model);
    return call;
}

void app_call_free(app_call *call)
{
    free(call->file);
}

pteron_status app_run(pteron_session *session, const app_call *call, pteron_error *err)
{
    pteron_tensor outputs[APP_MOST_TENSORS];
    pteron_status status = pteron_session_run(session, NULL, call->inputs, call->input_count,
                                              outputs, call->output_count, err);
    if (status != PTERON_OK)
        return status;
    REQUIRE(outputs->dtype == PTERON_FLOAT32 && pteron_tensor_bytes(outputs) == call->wanted_bytes);
    double error = 0, norm = 0;
    for (size_t i = 0; i < call->wanted_bytes / sizeof(float); i++) {
        double wanted = call->wanted[i], off = ((const float *)outputs->data)[i] - wanted;
        error += off * off;
        norm += wanted * wanted;
    }
    REQUIRE(error <= TOLERANCE * TOLERANCE * norm);
    return PTERON_OK;
}

static void *allocate(void *context, size_t size, size_t alignment)
{
    app_counter *counter = context;
    long call = ++counter->calls, failing = counter->failing_call;
    REQUIRE(alignment <= PTERON_ALIGNMENT);
    if (failing && (call == failing || (call > failing && counter->stays_failed)))
        return NULL;
    counter->live++;
    return app_block(size).memory;
}

static void release(void *context, void *memory)
{
    ((app_counter *)context)->live--;
    free(memory);
}

pteron_allocator app_counting_allocator(app_counter *counter)
{
    return (pteron_allocator){allocate, release, counter};
}
