#include "runtime/model.h"

#include "base/file.h"
#include "format/foreign.h"
#include "runtime/options.h"
#include "runtime/resize.h"

static const pt_format *const formats[] = {
#ifdef PT_WITH_PTE
    &pt_format_pte,
#endif
#ifdef PT_WITH_TFLITE
    &pt_format_tflite,
#endif
#ifdef PT_WITH_COREML
    &pt_format_coreml,
#endif
    NULL,
};

static pteron_status fail_memory(pteron_error *err)
{
    return pt_fail(err, PTERON_NO_MEMORY, "out of memory while loading the model");
}

static pteron_status map_file(pt_model_file *file, const char *path, pt_bytes *bytes,
                              pteron_error *err)
{
    PT_TRY(pt_file_map(path, bytes, err));
    if (PT_PUSH(&file->arena, &file->mappings, *bytes))
        return PTERON_OK;
    pt_file_unmap(*bytes);
    return fail_memory(err);
}

/* `unnamed` is what errors call the file if the app does not say. */
static pteron_status open_reader(pteron_model *model, const pteron_reader *given,
                                 const char *unnamed, pt_data_file *out, pteron_error *err)
{
    pt_arena *arena = &model->file.arena;
    pt_source source = {.pieces = &model->pieces};
    pteron_reader *reader = &source.reader;
    PT_TRY(pt_options_read(reader, sizeof *reader, given, err));
    out->name = reader->name = pt_arena_format(arena, "%s", reader->name ? reader->name : unnamed);
    if (!out->name)
        return fail_memory(err);
    if (!reader->read == !reader->bytes)
        return pt_fail(err, PTERON_BAD_ARGUMENT,
                       "the reader of %s must have either `read` or `bytes`", out->name);
    if (reader->length > PTRDIFF_MAX)
        return pt_fail(err, PTERON_NO_MEMORY, "%s is larger than the address space", out->name);
    out->span = (pt_span){{reader->bytes, (size_t)reader->length}};
    if (reader->bytes)
        return PTERON_OK;
    out->span.source = pt_arena_copy(arena, &source, sizeof source);
    return out->span.source ? PTERON_OK : fail_memory(err);
}

static pteron_status add_data_files(pteron_model *model, const pteron_model_options *options,
                                    pteron_error *err)
{
    pt_model_file *file = &model->file;
    for (size_t i = 0; i < options->data_count; i++) {
        if (!options->data_paths || !options->data_paths[i])
            return pt_fail(err, PTERON_BAD_ARGUMENT, "the path of data file %zu is NULL", i);
        pt_data_file data = {pt_arena_format(&file->arena, "%s", options->data_paths[i])};
        PT_TRY(map_file(file, options->data_paths[i], &data.span.bytes, err));
        if (!data.name || !PT_PUSH(&file->arena, &file->data_files, data))
            return fail_memory(err);
    }
    for (size_t i = 0; i < options->data_reader_count; i++) {
        pt_data_file data;
        pt_text unnamed = {""};
        pt_append(unnamed.text, sizeof unnamed.text, "data file %zu", file->data_files.count);
        PT_TRY(open_reader(model, options->data_readers ? options->data_readers[i] : NULL,
                           unnamed.text, &data, err));
        if (!PT_PUSH(&file->arena, &file->data_files, data))
            return fail_memory(err);
    }
    return PTERON_OK;
}

static pteron_status add_custom_ops(pt_model_file *file, const pteron_model_options *options,
                                    pteron_error *err)
{
    for (size_t i = 0; i < options->custom_op_count; i++) {
        pteron_custom_op op = options->custom_ops ? options->custom_ops[i] : (pteron_custom_op){0};
        if (!op.name || !op.function)
            return pt_fail(err, PTERON_BAD_ARGUMENT,
                           "custom operator %zu lacks a name or a function", i);
        op.name = pt_arena_format(&file->arena, "%s", op.name);
        if (!op.name || !PT_PUSH(&file->arena, &file->custom_ops, op))
            return fail_memory(err);
    }
    return PTERON_OK;
}

static pteron_status open_format(pteron_model *model, pteron_error *err)
{
    const pt_format *const *format = formats;
    while (*format && !(*format)->recognizes(&model->file))
        format++;
    if (!*format)
        return pt_refuse_foreign(&model->file, err);
    model->format = *format;
    PT_TRY(model->format->open(&model->file, err));
    if (model->file.methods.count == 0)
        return pt_fail(err, PTERON_BAD_MODEL, "the model has no methods, wanted at least one");
    return PTERON_OK;
}

static pteron_status read_methods(pteron_model *model, pteron_error *err)
{
    pt_reading reading = {0};
    model->file.opening = &reading;
    model->file.head = pt_span_head(model->file.span, &reading);
    pteron_status status = open_format(model, err);
    model->file.opening = NULL;
    pteron_status failure = reading.failure.status;
    return failure ? pt_fail(err, failure, "%s", reading.failure.message) : status;
}

/* Where a model comes from. Only one is set. */
typedef struct origin {
    const char *path;
    const pteron_reader *reader;
    pt_bytes bytes;
} origin;

static pteron_status find_file(pteron_model *model, const origin *from, pteron_error *err)
{
    pt_model_file *file = &model->file;
    pt_data_file found = {.span.bytes = from->bytes};
    if (from->reader) {
        PT_TRY(open_reader(model, from->reader, "the model", &found, err));
    } else if (from->path && pt_path_is_folder(from->path)) {
        file->folder = pt_arena_format(&file->arena, "%s", from->path);
        if (!file->folder)
            return fail_memory(err);
    } else if (from->path) {
        PT_TRY(map_file(file, from->path, &found.span.bytes, err));
    }
    file->span = found.span;
    return PTERON_OK;
}

static pteron_status read_model(pteron_model *model, const origin *from,
                                const pteron_model_options *options, pteron_error *err)
{
    PT_TRY(find_file(model, from, err));
    PT_TRY(add_data_files(model, options, err));
    PT_TRY(add_custom_ops(&model->file, options, err));
    pteron_status status = read_methods(model, err);
    if (status == PTERON_OK)
        status = pt_resizes_apply(&model->file, model->format, options, err);
    if (status == PTERON_OK)
        status = pt_carries_add(&model->carries, &model->file, options, &model->methods, err);
    if (status != PTERON_OK && from->path)
        pt_error_prefix(err, "%s", from->path);
    return status;
}

static pteron_status load(const origin *from, const pteron_model_options *options,
                          pteron_model **out, pteron_error *err)
{
    pteron_model_options o;
    PT_TRY(pt_options_read(&o, sizeof o, options, err));
    PT_TRY(pt_allocator_check(o.allocator, err));
    pteron_allocator allocator = pt_allocator_or_default(o.allocator);
    pteron_model *model = pt_allocate_zeroed(&allocator, 1, sizeof *model);
    if (!model)
        return fail_memory(err);
    atomic_init(&model->holders, 1);
    model->file.arena.allocator = allocator;
    model->pieces = (pt_pieces){PT_MUTEX_INIT, {allocator}};
    pteron_status status = read_model(model, from, &o, err);
    if (status == PTERON_OK)
        *out = model;
    else
        pteron_model_free(model);
    return status;
}

pteron_status pteron_model_load(const char *path, const pteron_model_options *options,
                                pteron_model **out, pteron_error *err)
{
    PT_REQUIRE(out, err);
    *out = NULL;
    PT_REQUIRE(path, err);
    return load(&(origin){.path = path}, options, out, err);
}

pteron_status pteron_model_load_bytes(const void *bytes, size_t size,
                                      const pteron_model_options *options, pteron_model **out,
                                      pteron_error *err)
{
    PT_REQUIRE(out, err);
    *out = NULL;
    if (size)
        PT_REQUIRE(bytes, err);
    return load(&(origin){.bytes = {bytes, size}}, options, out, err);
}

pteron_status pteron_model_load_reader(const pteron_reader *reader,
                                       const pteron_model_options *options, pteron_model **out,
                                       pteron_error *err)
{
    PT_REQUIRE(out, err);
    *out = NULL;
    PT_REQUIRE(reader, err);
    return load(&(origin){.reader = reader}, options, out, err);
}

void pteron_model_free(pteron_model *model)
{
    if (!model || atomic_fetch_sub(&model->holders, 1) != 1)
        return;
    pteron_allocator allocator = model->file.arena.allocator;
    for (size_t i = 0; i < model->file.mappings.count; i++)
        pt_file_unmap(model->file.mappings.at[i]);
    pt_pieces_free(&model->pieces);
    pt_arena_free(&model->file.arena);
    pt_release(&allocator, model);
}

const char *pteron_model_format(const pteron_model *model)
{
    return model ? model->format->name : NULL;
}

const pteron_method_info *pteron_model_method(const pteron_model *model, size_t index)
{
    return model && index < model->file.methods.count ? &model->methods[index] : NULL;
}

const pteron_test_info *pteron_model_test(const pteron_model *model, size_t index)
{
    return model && index < model->file.tests.count ? &model->file.tests.at[index] : NULL;
}

pteron_status pteron_model_find_method(const pteron_model *model, const char *name,
                                       const pteron_method_info **out, pteron_error *err)
{
    PT_REQUIRE(model, err);
    PT_REQUIRE(out, err);
    const pteron_method_info *methods = model->methods;
    for (size_t i = 0; i < model->file.methods.count; i++) {
        *out = &methods[i];
        if (strcmp(methods[i].name, name ? name : "forward") == 0)
            return PTERON_OK;
    }
    *out = name ? NULL : methods;
    if (*out)
        return PTERON_OK;
    char names[sizeof err->message] = "";
    for (size_t i = 0; i < model->file.methods.count && i < sizeof names; i++)
        pt_append(names, sizeof names, "%s'%s'", i ? ", " : "", methods[i].name);
    return pt_fail(err, PTERON_BAD_ARGUMENT, "the model has no method '%s', only %s", name, names);
}

/* ---- Importing ---- */

typedef struct import_job {
    const pteron_model *model;
    size_t method;
    struct pt_declared *declared;
} import_job;

static void check_declared(pt_graph *g, const char *role, pt_value *const *values, size_t count,
                           const pteron_tensor_info *const *infos, size_t declared_count)
{
    if (count != declared_count)
        pt_invalid(g, "the method has %zu %ss, and declares %zu", count, role, declared_count);
    for (size_t i = 0; i < count && pt_graph_ok(g); i++) {
        const pt_shape *shape = &values[i]->shape;
        pteron_dtype dtype = infos[i]->dtype;
        bool is_pair = shape->rank > 0 && pt_int_is(shape->dim[shape->rank - 1], 2);
        if (pt_is_complex(dtype) ? !is_pair || values[i]->dtype != pt_compute_dtype(dtype)
                                 : values[i]->dtype != dtype)
            pt_invalid(g, "%s %zu is %s, and is declared %s", role, i,
                       pt_value_text(values[i]).text, pteron_dtype_name(dtype));
        if (pt_is_packed(dtype))
            pt_unsupported(g, "%s %zu is %s, wanted elements of whole bytes", role, i,
                           pteron_dtype_name(dtype));
    }
}

static void import(pt_graph *g, const void *context)
{
    const import_job *job = context;
    const pt_model_file *file = &job->model->file;
    const pteron_method_info *method = &file->methods.at[job->method];
    g->declared = job->declared;
    g->mappings = file->mappings.at;
    g->mapping_count = file->mappings.count;
    g->file_size = pt_model_size(file);
    pt_reading reading = {0};
    job->model->format->import(file, job->method, &reading, g);
    if (reading.failure.status) {
        g->error = reading.failure;
        g->has_learned = false; /* Another round would only hide it. */
    }
    const pt_block *body = g->body;
    g->origin = method->name;
    check_declared(g, "input", body->parameters.at, body->parameters.count, method->inputs,
                   method->input_count);
    check_declared(g, "output", body->results.at, body->results.count, method->outputs,
                   method->output_count);
    pt_carries_apply(&job->model->carries, method, g);
}

pteron_status pt_model_import_as(const pteron_model *model, const pteron_method_info *method,
                                 struct pt_declared *declared, const pteron_allocator *allocator,
                                 pt_graph **out, pteron_error *err)
{
    import_job job = {model, (size_t)(method - model->methods), declared};
    return pt_graph_create(allocator, import, &job, out, err);
}
