#include "runtime/resize.h"

static void resize_input(const pteron_method_info *method, size_t input,
                         const pteron_resize *resize)
{
    pteron_tensor_info *info = (pteron_tensor_info *)method->inputs[input];
    info->rank = resize->rank;
    info->dynamic_axes = 0;
    for (int axis = 0; axis < PTERON_MAX_RANK; axis++)
        info->shape[axis] = info->bound[axis] = axis < resize->rank ? resize->shape[axis] : 0;

    for (size_t i = 0; i < method->output_count; i++) {
        info = (pteron_tensor_info *)method->outputs[i];
        info->dynamic_axes = (1U << info->rank) - 1;
        for (int axis = 0; axis < info->rank; axis++)
            info->bound[axis] = INT64_MAX;
    }
}

static pteron_status apply(pt_model_file *file, const pteron_resize *resize, pteron_error *err)
{
    pteron_tensor type = {NULL, PTERON_UINT8, resize->rank};
    memcpy(type.shape, resize->shape, sizeof type.shape);
    if (pteron_tensor_bytes(&type) == SIZE_MAX)
        return pt_fail(err, PTERON_BAD_ARGUMENT, "'%s' cannot be resized to an impossible shape",
                       resize->input);
    bool is_found = false;
    for (size_t m = 0; m < file->methods.count; m++) {
        const pteron_method_info *method = &file->methods.at[m];
        bool is_meant = !resize->method || strcmp(resize->method, method->name) == 0;
        for (size_t i = 0; is_meant && i < method->input_count; i++) {
            if (strcmp(method->inputs[i]->name, resize->input) == 0) {
                resize_input(method, i, resize);
                is_found = true;
            }
        }
    }
    return is_found ? PTERON_OK
                    : pt_fail(err, PTERON_BAD_ARGUMENT, "there is no input '%s' to resize",
                              resize->input);
}

pteron_status pt_resizes_apply(pt_model_file *file, const pt_format *format,
                               const pteron_model_options *options, pteron_error *err)
{
    if (options->resize_count && strcmp(format->name, "tflite") != 0)
        return pt_fail(err, PTERON_UNSUPPORTED,
                       "the format is %s, and only a .tflite file's inputs can be resized",
                       format->name);
    for (size_t i = 0; i < options->resize_count; i++) {
        if (!options->resizes || !options->resizes[i].input)
            return pt_fail(err, PTERON_BAD_ARGUMENT, "resize %zu names no input", i);
        PT_TRY(apply(file, &options->resizes[i], err));
    }
    return PTERON_OK;
}
