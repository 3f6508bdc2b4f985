#include "runtime/arrival.h"

bool pt_arrive(pt_env *env, const pt_type *type, const pteron_tensor *tensor)
{
    if (tensor->dtype != type->dtype || tensor->rank != type->shape.rank)
        return false;
    bool fits = pteron_tensor_bytes(tensor) != SIZE_MAX;
    for (int axis = 0; axis < tensor->rank; axis++) {
        pt_int wanted = type->shape.dim[axis];
        int64_t found = tensor->shape[axis];
        if (type->open_axes >> axis & 1)
            pt_env_bind(env, wanted, found);
        fits &= found >= wanted->low && found <= wanted->high && found == pt_env_value(env, wanted);
    }
    return fits;
}

static bool is_open(const pt_type *type, pt_int extent)
{
    for (int axis = 0; axis < type->shape.rank; axis++)
        if (type->open_axes >> axis & 1 && type->shape.dim[axis] == extent)
            return true;
    return false;
}

pt_text pt_arrival_text(pt_env *env, const pt_type *type)
{
    pt_text t = {""};
    pt_append(t.text, sizeof t.text, "%s[", pteron_dtype_name(type->dtype));
    for (int axis = 0; axis < type->shape.rank; axis++) {
        pt_int extent = type->shape.dim[axis];
        pt_append(t.text, sizeof t.text, "%s", axis ? ", " : "");
        if (!is_open(type, extent))
            pt_append(t.text, sizeof t.text, "%" PRId64, pt_env_value(env, extent));
        else if (!(type->open_axes >> axis & 1))
            pt_append(t.text, sizeof t.text, "the same");
        else if (extent->high == INT64_MAX)
            pt_append(t.text, sizeof t.text, "%" PRId64 " or more", extent->low);
        else
            pt_append(t.text, sizeof t.text, "%" PRId64 "..%" PRId64, extent->low, extent->high);
    }
    pt_append(t.text, sizeof t.text, "]");
    return t;
}

pteron_status pt_arrive_input(pt_env *env, const pt_type *type, const pteron_tensor *input,
                              size_t index, const pteron_tensor_info *info, pteron_tensor *seen,
                              pteron_error *err)
{
    const char *name = info ? info->name : "";
    pt_type declared = *type;
    if (info && pt_is_complex(info->dtype)) {
        declared.dtype = info->dtype;
        declared.shape.rank--;
    }
    if (!pt_arrive(env, &declared, input))
        return pt_fail(err, PTERON_BAD_INPUT, "input %zu ('%s') is %s, wanted %s", index, name,
                       pt_type_text(input->dtype, input->rank, input->shape).text,
                       pt_arrival_text(env, &declared).text);
    *seen = *input;
    if (declared.dtype != type->dtype) {
        seen->dtype = type->dtype;
        seen->shape[seen->rank++] = 2;
    }
    return PTERON_OK;
}
