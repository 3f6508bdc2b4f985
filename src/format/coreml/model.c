/* Core ML models that stand alone: each function is a method, described by the model's features. */
#include "base/checked.h"
#include "base/file.h"
#include "format/coreml/lower.h"
#include "format/coreml/package.h"

enum { CHANNEL_AXIS = 1 };

/* A program scales its own pixels. */
static const float no_mean[3] = {0, 0, 0}, no_std[3] = {1, 1, 1};

static bool recognizes(const pt_model_file *file)
{
    return file->folder || pt_coreml_is_specification(file->head);
}

static pteron_status map_file(void *context, const char *path, pt_bytes *out, pteron_error *err)
{
    pt_model_file *file = context;
    PT_TRY(pt_file_map_inside(file->folder, path, out, err));
    if (PT_PUSH(&file->arena, &file->mappings, *out))
        return PTERON_OK;
    pt_file_unmap(*out);
    *out = (pt_bytes){0};
    return pt_fail_memory(err, sizeof *out);
}

/* ---- Describing methods ---- */

static void describe_input(const pt_coreml_feature *feature, pteron_tensor_info *info)
{
    info->rank = feature->rank;
    for (int axis = 0; axis < feature->rank; axis++) {
        info->shape[axis] = feature->shape[axis];
        info->bound[axis] = feature->high[axis];
        info->dynamic_axes |= (uint32_t)(feature->low[axis] != feature->high[axis]) << axis;
    }
    if (feature->is_image) {
        info->channels = (uint32_t)feature->shape[CHANNEL_AXIS];
        info->mean = no_mean;
        info->std = no_std;
    }
}

/* The description has no shape for an output that is flexible, but the program has its rank. */
static void describe_output(const pt_mil_type *type, pteron_tensor_info *info)
{
    info->rank = (int32_t)pt_max(type->rank, 1);
    for (int axis = 0; axis < info->rank; axis++) {
        int64_t extent = type->rank ? type->shape[axis] : 1;
        bool varies = type->rank == PT_MIL_UNKNOWN || extent == PT_MIL_UNKNOWN;
        info->shape[axis] = varies ? 1 : extent;
        info->bound[axis] = varies ? INT64_MAX : extent;
        info->dynamic_axes |= (uint32_t)varies << axis;
    }
}

static void describe_label(const pt_mil_literal *classes, pteron_tensor_info *info)
{
    if (!classes->strings) {
        info->kind = PTERON_KIND_SCALAR;
        info->dtype = PTERON_INT64;
        return;
    }
    info->kind = PTERON_KIND_STRING;
    info->dtype = PTERON_UINT8;
    describe_output(&(pt_mil_type){.rank = PT_MIL_UNKNOWN}, info);
}

static const char *label_text(pt_arena *arena, const pt_mil_literal *classes, size_t index)
{
    if (classes->strings)
        return pt_arena_string(arena, classes->strings[index]);
    uint64_t number = pt_bytes_uint(classes->data, index * sizeof number, sizeof number);
    return pt_arena_format(arena, "%" PRId64, (int64_t)number);
}

static bool describe_probabilities(pt_arena *arena, const pt_mil_literal *classes,
                                   pteron_tensor_info *info)
{
    const char **labels = PT_NEW(arena, const char *, classes->count);
    for (size_t i = 0; labels && i < classes->count; i++) {
        labels[i] = label_text(arena, classes, i);
        if (!labels[i])
            return false;
    }
    info->dtype = PTERON_FLOAT32;
    info->labels = labels;
    info->label_count = classes->count;
    describe_output(&(pt_mil_type){.rank = 1, .shape = {(int64_t)classes->count}}, info);
    return labels != NULL;
}

/* A classifier ends with the operation that has its classes. */
static const pt_mil_literal *find_classes(const pt_mil_block *body)
{
    const pt_mil_operation *last =
        body->operations.count ? body->operations.at[body->operations.count - 1] : NULL;
    const pt_mil_argument *classes = last ? pt_mil_find_argument(last, "classes") : NULL;
    const pt_mil_literal *literal = classes ? classes->literal : NULL;
    return literal && literal->type.kind == PT_MIL_LIST && !literal->file ? literal : NULL;
}

static bool index_types(pt_arena *arena, const pt_mil_variables *variables, pt_table *types)
{
    for (size_t i = 0; i < variables->count; i++)
        if (!pt_names_put(types, arena, variables->at[i]->name, &variables->at[i]->type))
            return false;
    return true;
}

static pteron_status describe_outputs(pt_arena *arena, const pt_coreml_signature *signature,
                                      const pt_mil_block *body, pteron_tensor_info *infos,
                                      pteron_error *err)
{
    pt_table types = {0};
    bool got = index_types(arena, &body->parameters, &types);
    for (size_t i = 0; got && i < body->operations.count; i++)
        got = index_types(arena, &body->operations.at[i]->results, &types);

    const pt_mil_literal *classes = find_classes(body);
    for (size_t i = 0; got && i < signature->outputs.count; i++) {
        pt_bytes name = signature->outputs.at[i]->name;
        const pt_mil_type *type = pt_names_get(&types, name);
        if (!type)
            return pt_fail(err, PTERON_BAD_MODEL, "nothing defines the output '%.*s'",
                           PT_NAME(name));
        if (classes && pt_name_same(name, signature->label))
            describe_label(classes, &infos[i]);
        else if (classes && pt_name_same(name, signature->probabilities))
            got = describe_probabilities(arena, classes, &infos[i]);
        else
            describe_output(type, &infos[i]);
    }
    return got ? PTERON_OK : pt_fail_memory(err, sizeof types);
}

static const pt_coreml_feature *feature_at(const pt_coreml_signature *signature, size_t index)
{
    size_t inputs = signature->inputs.count;
    return index < inputs ? signature->inputs.at[index] : signature->outputs.at[index - inputs];
}

static pteron_status add_method(pt_model_file *file, const pt_coreml_signature *signature,
                                const pt_mil_function *function, pteron_error *err)
{
    size_t inputs = signature->inputs.count, count = inputs + signature->outputs.count;
    pteron_tensor_info *infos = pt_model_add_method(file, signature->name, inputs, count - inputs);
    if (!infos)
        return pt_fail_memory(err, count * sizeof *infos);
    for (size_t i = 0; i < count; i++) {
        const pt_coreml_feature *feature = feature_at(signature, i);
        infos[i].dtype = feature->dtype;
        infos[i].name = pt_arena_string(&file->arena, feature->name);
        if (!infos[i].name)
            return pt_fail_memory(err, feature->name.size);
        if (i < inputs)
            describe_input(feature, &infos[i]);
    }
    PT_TRY(describe_outputs(&file->arena, signature, &function->body, infos + inputs, err));
    for (size_t i = 0; i < count; i++)
        if (!infos[i].dtype)
            return pt_fail(err, PTERON_UNSUPPORTED,
                           "the feature '%s' is not an array, an image or a classifier's output",
                           infos[i].name);
    return PTERON_OK;
}

/* Inputs go in the order of the function's parameters, which the compiler sorts by name. */
static pteron_status order_inputs(pt_arena *arena, const pt_mil_block *body,
                                  pt_coreml_features *inputs, pteron_error *err)
{
    pt_table features = {0};
    pt_coreml_features ordered = {0};
    bool got = true;
    for (size_t i = 0; got && i < inputs->count; i++)
        got = pt_names_put(&features, arena, inputs->at[i]->name, inputs->at[i]);
    for (size_t i = 0; got && i < body->parameters.count; i++) {
        const pt_mil_variable *parameter = body->parameters.at[i];
        pt_coreml_feature *feature = pt_names_get(&features, parameter->name);
        if (!feature && parameter->type.kind != PT_MIL_STATE)
            return pt_fail(err, PTERON_BAD_MODEL, "nothing describes the input '%.*s'",
                           PT_NAME(parameter->name));
        got = !feature || PT_PUSH(arena, &ordered, feature);
    }
    *inputs = ordered;
    return got ? PTERON_OK : pt_fail_memory(err, sizeof features);
}

static pteron_status open_model(pt_model_file *file, pteron_error *err)
{
    pt_coreml_model *model = PT_NEW(&file->arena, pt_coreml_model, 1);
    if (!model)
        return pt_fail_memory(err, sizeof *model);
    file->parsed = model;
    pt_coreml_folder folder = {map_file, file};
    pt_bytes alone = pt_span_read(file->span, file->opening);
    PT_TRY(file->folder ? pt_coreml_open_folder(&file->arena, &folder, model, err)
                        : pt_coreml_open_specification(&file->arena, alone, model, err));
    if (model->signatures.count > model->program.functions.count)
        return pt_fail(err, PTERON_BAD_MODEL,
                       "%zu functions are described, and the program has %zu",
                       model->signatures.count, model->program.functions.count);
    for (size_t i = 0; i < model->signatures.count; i++) {
        pt_coreml_signature *signature = &model->signatures.at[i];
        const pt_mil_function *function = pt_names_get(&model->program.functions, signature->name);
        if (!function)
            return pt_fail(err, PTERON_BAD_MODEL, "the program has no function '%.*s'",
                           PT_NAME(signature->name));
        PT_TRY(order_inputs(&file->arena, &function->body, &signature->inputs, err));
        PT_TRY(add_method(file, signature, function, err));
    }
    return PTERON_OK;
}

/* ---- Importing ---- */

static void require_a_choice(pt_graph *g, const pt_coreml_feature *feature, const pt_shape *shape)
{
    pt_int matches = pt_int_of(g, 0);
    for (size_t i = 0; i < feature->choices.count; i++) {
        pt_int match = pt_int_of(g, 1);
        for (int axis = 0; axis < shape->rank; axis++) {
            pt_int extent = pt_int_of(g, feature->choices.at[i][axis]);
            match = pt_int_min(g, match, pt_int_equal(g, shape->dim[axis], extent));
        }
        matches = pt_int_add(g, matches, match);
    }
    pt_require_at_least(g, matches, 1, "the number of enumerated shapes that it matches");
}

static pt_value *make_input(pt_graph *g, const pt_coreml_feature *feature)
{
    pt_shape shape = pt_shape_of(g, 0, NULL);
    for (int axis = 0; axis < feature->rank; axis++) {
        int64_t low = feature->low[axis], high = feature->high[axis];
        pt_shape_push(g, &shape,
                      low == high ? pt_int_of(g, low)
                                  : pt_open_extent(g, low, high, feature->shape[axis]));
    }
    pt_value *x = pt_input(g, feature->dtype, &shape);
    if (feature->choices.count)
        require_a_choice(g, feature, &shape);
    return x;
}

/* Pictures come and go as RGB, whatever order the program wants. */
static pt_value *order_colors(pt_graph *g, const pt_coreml_feature *feature, pt_value *x)
{
    return feature->is_bgr ? pt_flip(g, x, CHANNEL_AXIS) : x;
}

static void make_output(pt_graph *g, const pt_coreml_feature *feature,
                        const pteron_tensor_info *info, pt_value *y)
{
    int64_t extents[PT_MAX_RANK];
    for (int axis = 0; axis < info->rank; axis++)
        extents[axis] = info->dynamic_axes >> axis & 1 ? PT_MIL_UNKNOWN : info->shape[axis];
    pt_graph_at(g, "output '%s'", info->name);
    y = order_colors(g, feature, pt_mil_require_shape(g, y, info->rank, extents));
    pt_output(g, pt_cast(g, y, info->dtype));
}

static void import_method(const pt_model_file *file, size_t method, pt_reading *reading,
                          pt_graph *g)
{
    (void)reading; /* Opening has read the whole program. */
    const pt_coreml_model *model = file->parsed;
    const pt_coreml_signature *signature = &model->signatures.at[method];
    const pteron_method_info *info = &file->methods.at[method];
    const pt_mil_function *function = pt_names_get(&model->program.functions, signature->name);
    pt_missing missing = {0};
    pt_mil_find_missing(function, &missing);
    pt_mil_port *inputs = PT_SCRATCH(g, pt_mil_port, info->input_count + info->output_count);
    if (pt_missing_report(&missing, g, "convert the model without them, for iOS 18 or earlier") ||
        !inputs)
        return;

    pt_mil_port *outputs = inputs + info->input_count;
    for (size_t i = 0; i < info->input_count; i++) {
        const pt_coreml_feature *feature = signature->inputs.at[i];
        pt_graph_at(g, "input '%s'", info->inputs[i]->name);
        inputs[i] = (pt_mil_port){feature->name, order_colors(g, feature, make_input(g, feature))};
    }
    for (size_t i = 0; i < info->output_count; i++)
        outputs[i].name = signature->outputs.at[i]->name;
    pt_mil_lower(&(pt_mil_invocation){g, function, "ML Program", "", inputs, outputs,
                                      info->input_count, info->output_count});
    for (size_t i = 0; i < info->output_count; i++)
        make_output(g, signature->outputs.at[i], info->outputs[i], outputs[i].value);
}

const pt_format pt_format_coreml = {"coreml", recognizes, open_model, import_method};
