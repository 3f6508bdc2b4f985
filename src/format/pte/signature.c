/* Describes the inputs and outputs of a method. */
#include "format/pte/program.h"

static pteron_status describe_tensor(pt_fb_table table, pteron_tensor_info *info, pteron_error *err)
{
    pt_pte_tensor tensor;
    PT_TRY(pt_pte_parse_tensor(table, &tensor, err));
    info->dtype = tensor.declared.dtype;
    info->rank = tensor.declared.rank;
    for (int axis = 0; axis < info->rank; axis++) {
        info->shape[axis] = tensor.declared.shape[axis];
        info->bound[axis] = tensor.is_unbounded ? INT64_MAX : info->shape[axis];
        if (!tensor.declared.is_static && info->bound[axis] > 1)
            info->dynamic_axes |= 1U << axis;
    }
    return PTERON_OK;
}

typedef struct method {
    const char *name;
    pt_fb_vector values;
    const bool *is_mentioned; /* NULL unless an input is None. */
} method;

static pteron_status describe(const method *m, uint64_t index, pteron_tensor_info *info,
                              pteron_error *err)
{
    static const struct {
        pteron_kind kind;
        pteron_dtype dtype;
        int32_t rank;
    } others[] = {
        [VALUE_NULL] = {PTERON_KIND_NONE, PTERON_UINT8, 1},
        [VALUE_INT] = {PTERON_KIND_SCALAR, PTERON_INT64, 0},
        [VALUE_BOOL] = {PTERON_KIND_SCALAR, PTERON_BOOL, 0},
        [VALUE_DOUBLE] = {PTERON_KIND_SCALAR, PTERON_FLOAT64, 0},
        [VALUE_STRING] = {PTERON_KIND_STRING, PTERON_UINT8, 1},
    };
    if (index >= m->values.count)
        return pt_fail(err, PTERON_BAD_MODEL, "value %" PRIu64 " is out of range: there are %zu",
                       index, m->values.count);
    pt_fb_table value = pt_fb_child_at(m->values, (size_t)index);
    pt_fb_table table = pt_fb_child(value, UNION_TABLE);
    uint8_t tag = pt_fb_u8(value, UNION_TAG);
    if (tag == VALUE_TENSOR)
        return describe_tensor(table, info, err);
    if (!tag || tag >= PT_COUNT(others))
        return pt_fail(err, PTERON_UNSUPPORTED,
                       "the value is of kind %d, wanted a tensor, a number, a string or None", tag);

    /* The exporter has no value to give an integer input that stays symbolic, and writes None. */
    if (tag == VALUE_NULL && m->is_mentioned && m->is_mentioned[index])
        tag = VALUE_INT;
    info->kind = others[tag].kind;
    info->dtype = others[tag].dtype;
    info->rank = others[tag].rank;
    if (tag == VALUE_STRING)
        info->shape[0] = info->bound[0] = (int64_t)pt_fb_string(table, VALUE_CONTENTS).size;
    return PTERON_OK;
}

static pteron_status describe_all(const method *m, pt_fb_vector indices, pteron_tensor_info *infos,
                                  pteron_error *err)
{
    for (size_t i = 0; i < indices.count; i++) {
        pteron_status status = describe(m, pt_fb_uint_at(indices, i), &infos[i], err);
        if (status != PTERON_OK) {
            pt_error_prefix(err, "%s of method '%s'", infos[i].name, m->name);
            return status;
        }
    }
    return PTERON_OK;
}

static bool has_none(pt_fb_vector values, pt_fb_vector indices)
{
    for (size_t i = 0; i < indices.count; i++) {
        size_t index = (size_t)pt_fb_uint_at(indices, i);
        if (index < values.count &&
            pt_fb_u8(pt_fb_child_at(values, index), UNION_TAG) == VALUE_NULL)
            return true;
    }
    return false;
}

pteron_status pt_pte_add_method(pt_model_file *file, pt_fb_table plan, uint64_t *work_left,
                                pteron_error *err)
{
    PT_TRY(pt_pte_check_name(pt_fb_string(plan, PLAN_NAME), err));
    pt_fb_vector in = pt_fb_list(plan, PLAN_INPUTS, 4), out = pt_fb_list(plan, PLAN_OUTPUTS, 4);
    pteron_tensor_info *inputs =
        pt_model_add_method(file, pt_fb_string(plan, PLAN_NAME), in.count, out.count);
    if (!inputs)
        return pt_fail_memory(err, (in.count + out.count) * sizeof *inputs);

    method m = {file->methods.at[file->methods.count - 1].name, pt_fb_tables(plan, PLAN_VALUES)};
    if (has_none(m.values, in)) {
        m.is_mentioned = pt_pte_find_mentions(&file->arena, plan, work_left);
        if (!m.is_mentioned)
            return pt_fail_memory(err, m.values.count);
    }
    pteron_tensor_info *outputs = inputs + in.count;
    PT_TRY(describe_all(&m, in, inputs, err));
    PT_TRY(describe_all(&m, out, outputs, err));

    pt_fb_table trees = pt_fb_child(plan, PLAN_TREES);
    if (!pt_pte_name_from_tree(&file->arena, pt_fb_string(trees, TREES_INPUTS), inputs, in.count) ||
        !pt_pte_name_from_tree(&file->arena, pt_fb_string(trees, TREES_OUTPUTS), outputs,
                               out.count))
        return pt_fail(err, PTERON_NO_MEMORY, "out of memory for the names of method '%s'", m.name);
    return PTERON_OK;
}
