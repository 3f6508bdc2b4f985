/* Opens a .tflite file: its signatures become methods. */

#include "format/tflite/import.h"
#include "format/tflite/metadata.h"

enum { SCHEMA_VERSION = 3 };
enum { NAMED_TENSOR_NAME, NAMED_TENSOR_INDEX };

/* Tables may share their parts, so a small file could otherwise describe an enormous model. */
enum { MAX_METHODS = 256, MAX_METHOD_TENSORS = 2048, MAX_NAME = 1024 };

static bool recognizes(const pt_model_file *file)
{
    return pt_bytes_match(file->head, 4, "TFL3");
}

/* A file without signatures has one method, for which this table is absent: subgraph 0. */
static pt_fb_table signature_of(pt_fb_table model, size_t method)
{
    pt_fb_vector signatures = pt_fb_tables(model, MODEL_SIGNATURES);
    return signatures.count ? pt_fb_child_at(signatures, method) : (pt_fb_table){0};
}

static pt_bytes shortened(pt_bytes name)
{
    return (pt_bytes){name.data, name.size < MAX_NAME ? name.size : MAX_NAME};
}

/* The signature's name for a tensor, or else the tensor's own. */
static pt_bytes name_of(pt_fb_vector named, uint64_t index, pt_fb_table tensor)
{
    for (size_t i = 0; i < named.count && i < MAX_METHOD_TENSORS; i++)
        if (pt_fb_u32(pt_fb_child_at(named, i), NAMED_TENSOR_INDEX) == index)
            return pt_fb_string(pt_fb_child_at(named, i), NAMED_TENSOR_NAME);
    return pt_fb_string(tensor, TENSOR_NAME);
}

static pteron_status describe(pt_fb_table tensor, pteron_tensor_info *info, pteron_error *err)
{
    info->dtype = pt_tfl_dtype(tensor);
    if (!info->dtype) { /* The file can be listed. Importing names all that it lacks. */
        info->kind =
            pt_fb_u8(tensor, TENSOR_TYPE) == TYPE_STRING ? PTERON_KIND_STRING : PTERON_KIND_NONE;
        info->dtype = PTERON_UINT8;
        info->rank = 1;
        return PTERON_OK;
    }
    pt_fb_vector shape = pt_fb_list(tensor, TENSOR_SHAPE, 4);
    if (shape.count > PT_MAX_RANK)
        return pt_fail(err, PTERON_UNSUPPORTED, "'%s' has rank %zu, wanted at most %d", info->name,
                       shape.count, PT_MAX_RANK);
    info->rank = (int32_t)shape.count;
    for (size_t axis = 0; axis < shape.count; axis++) {
        bool is_open = pt_tfl_axis_is_open(tensor, axis);
        info->shape[axis] = pt_tfl_declared_extent(tensor, axis);
        info->bound[axis] = is_open ? INT64_MAX : info->shape[axis];
        info->dynamic_axes |= (uint32_t)is_open << axis;
    }
    pt_tfl_coding coding = pt_tfl_coding_of(tensor);
    info->scale = coding.scale;
    info->zero_point = coding.zero;
    return PTERON_OK;
}

static pteron_status describe_all(pt_model_file *file, pt_fb_vector tensors, pt_fb_vector indices,
                                  pt_fb_vector named, pteron_tensor_info *infos, pteron_error *err)
{
    for (size_t i = 0; i < indices.count; i++) {
        uint64_t index = pt_fb_uint_at(indices, i);
        pt_fb_table tensor = pt_fb_child_at(tensors, (size_t)index);
        pt_bytes name = shortened(name_of(named, index, tensor));
        if (name.size)
            infos[i].name = pt_arena_string(&file->arena, name);
        infos[i].stored_name =
            pt_arena_string(&file->arena, shortened(pt_fb_string(tensor, TENSOR_NAME)));
        infos[i].stored_index = (uint32_t)index;
        if (!infos[i].name || !infos[i].stored_name)
            return pt_fail_memory(err, name.size);
        PT_TRY(describe(tensor, &infos[i], err));
    }
    return PTERON_OK;
}

static pteron_status add_method(pt_model_file *file, pt_fb_table model, pt_fb_table signature,
                                bool *has_metadata, pteron_error *err)
{
    size_t index = pt_fb_u32(signature, SIGNATURE_SUBGRAPH);
    pt_fb_vector subgraphs = pt_fb_tables(model, MODEL_SUBGRAPHS);
    if (index >= subgraphs.count)
        return pt_fail(err, PTERON_BAD_MODEL, "a method runs subgraph %zu, and the file has %zu",
                       index, subgraphs.count);
    pt_fb_table subgraph = pt_fb_child_at(subgraphs, index);
    pt_fb_vector tensors = pt_fb_tables(subgraph, SUBGRAPH_TENSORS);
    pt_fb_vector inputs = pt_fb_list(subgraph, SUBGRAPH_INPUTS, 4);
    pt_fb_vector outputs = pt_fb_list(subgraph, SUBGRAPH_OUTPUTS, 4);
    if (inputs.count + outputs.count > MAX_METHOD_TENSORS)
        return pt_fail(err, PTERON_UNSUPPORTED,
                       "subgraph %zu has %zu inputs and outputs, wanted at most %d", index,
                       inputs.count + outputs.count, MAX_METHOD_TENSORS);

    pt_bytes key = shortened(pt_fb_string(signature, SIGNATURE_KEY));
    pteron_tensor_info *infos =
        pt_model_add_method(file, key.size ? key : pt_name_of("main"), inputs.count, outputs.count);
    if (!infos)
        return pt_fail_memory(err, (inputs.count + outputs.count) * sizeof *infos);
    pteron_method_info *method = &file->methods.at[file->methods.count - 1];
    method->stored_name = key.size ? method->name : NULL;
    method->stored_index = (uint32_t)index;
    PT_TRY(
        describe_all(file, tensors, inputs, pt_fb_tables(signature, SIGNATURE_INPUTS), infos, err));
    PT_TRY(describe_all(file, tensors, outputs, pt_fb_tables(signature, SIGNATURE_OUTPUTS),
                        infos + inputs.count, err));

    if (index != 0 || *has_metadata)
        return PTERON_OK;
    *has_metadata = true;
    if (!pt_tfl_read_metadata(file, infos, inputs.count, outputs.count))
        return pt_fail(err, PTERON_NO_MEMORY, "out of memory: could not keep the metadata");
    return PTERON_OK;
}

static pteron_status add_methods(pt_model_file *file, pt_fb_table model, pteron_error *err)
{
    uint32_t version = pt_fb_u32(model, MODEL_VERSION);
    if (version != SCHEMA_VERSION)
        return pt_fail(err, PTERON_UNSUPPORTED,
                       "the .tflite schema's version is %" PRIu32 ", wanted %d", version,
                       SCHEMA_VERSION);
    size_t count = pt_fb_tables(model, MODEL_SIGNATURES).count;
    if (count > MAX_METHODS)
        return pt_fail(err, PTERON_UNSUPPORTED, "the file has %zu signatures, wanted at most %d",
                       count, MAX_METHODS);
    bool has_metadata = false;
    for (size_t method = 0; method < count || method == 0; method++)
        PT_TRY(add_method(file, model, signature_of(model, method), &has_metadata, err));
    return PTERON_OK;
}

static pteron_status open_model(pt_model_file *file, pteron_error *err)
{
    pt_fb fb = {file->span, file->opening};
    pteron_status status = add_methods(file, pt_fb_root(&fb), err);
    return fb.damaged ? pt_fail(err, PTERON_BAD_MODEL, PT_TFL_DAMAGED) : status;
}

static void import(const pt_model_file *file, size_t method, pt_reading *reading, pt_graph *g)
{
    pt_fb fb = {file->span, reading};
    pt_fb_table model = pt_fb_root(&fb);
    pt_tfl_import(g, file, model, &file->methods.at[method]);
}

const pt_format pt_format_tflite = {"tflite", recognizes, open_model, import};
